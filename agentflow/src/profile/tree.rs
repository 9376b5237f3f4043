//! Reads the files of a skill or an extension, within limits.

use std::{
    collections::BTreeMap,
    fmt::Display,
    fs::{self, File},
    io::{self, Read},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use rustix::fs::{Mode, OFlags};

use super::FileContent;
use crate::{Problem, RelativePath};

const MAX_FILES: usize = 256;
const MAX_BYTES: u64 = 8 << 20;
const MAX_DIRECTORIES: usize = 4096;

/// What tools leave in a directory, which is no part of its content.
const LITTER: [&str; 2] = [".git", ".DS_Store"];

pub(super) type Files = BTreeMap<RelativePath, FileContent>;

/// A problem with a file on the host.
pub(super) fn refuse(path: &Path, reason: impl Display) -> Problem {
    Problem::new(
        path.display().to_string().replace(char::is_control, "?"),
        reason,
    )
}

/// A file's text without its byte-order mark.
pub(super) fn text<'a>(path: &Path, bytes: &'a [u8]) -> Result<&'a str, Problem> {
    let text =
        str::from_utf8(bytes).map_err(|_| refuse(path, "it is not UTF-8; save it as UTF-8"))?;
    Ok(text.strip_prefix('\u{feff}').unwrap_or(text))
}

/// Reads a directory's files by relative path, or one file under its own name.
pub(super) fn read(root: &Path) -> Result<Files, Problem> {
    let mut walk = Walk {
        root,
        base: if root.is_dir() {
            root
        } else {
            root.parent().unwrap_or(root)
        },
        files: Files::new(),
        bytes: 0,
        directories: 0,
    };
    walk.visit(root)?;
    Ok(walk.files)
}

struct Walk<'a> {
    root: &'a Path,
    base: &'a Path,
    files: Files,
    bytes: u64,
    directories: usize,
}

impl Walk<'_> {
    fn visit(&mut self, path: &Path) -> Result<(), Problem> {
        let unreadable = |error: io::Error| refuse(path, format_args!("can't read it: {error}"));
        let metadata = fs::symlink_metadata(path).map_err(unreadable)?;
        if metadata.is_symlink() {
            return Err(refuse(
                path,
                "it is a symbolic link; put the file itself here",
            ));
        }
        if metadata.is_dir() {
            self.directories += 1;
            self.within(self.directories <= MAX_DIRECTORIES, "4096 directories")?;
            for entry in fs::read_dir(path).map_err(unreadable)? {
                let entry = entry.map_err(unreadable)?;
                if !LITTER.iter().any(|name| entry.file_name() == *name) {
                    self.visit(&entry.path())?;
                }
            }
            return Ok(());
        }
        if !metadata.is_file() {
            return Err(refuse(path, "it is not a regular file; remove it"));
        }

        let name = path.strip_prefix(self.base).ok().and_then(Path::to_str);
        let name = name.ok_or_else(|| refuse(path, "its name is not UTF-8; rename it"))?;
        let name = RelativePath::new(name).map_err(|error| refuse(path, error))?;
        self.within(self.files.len() < MAX_FILES, "256 files")?;
        let room = MAX_BYTES - self.bytes;
        self.within(metadata.len() <= room, "8 MiB")?;
        let bytes = read_at_most(path, room + 1).map_err(unreadable)?;
        self.bytes += bytes.len() as u64;
        self.within(self.bytes <= MAX_BYTES, "8 MiB")?;
        let executable = metadata.permissions().mode() & 0o111 != 0;
        self.files.insert(name, FileContent { bytes, executable });
        Ok(())
    }

    fn within(&self, holds: bool, limit: &str) -> Result<(), Problem> {
        let reason = format_args!("it holds more than {limit}; put large parts in the agent image");
        if holds {
            Ok(())
        } else {
            Err(refuse(self.root, reason))
        }
    }
}

/// The flags keep a link or a pipe that was swapped in after the check from being followed.
fn read_at_most(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    let mut bytes = Vec::new();
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}
