//! Copies files out of a runtime directory, through the mask and within limits.

use std::{
    fs,
    io::{self, BufRead, BufReader, Read, Write},
    path::{Component, Path, PathBuf},
};

use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use rustix::fs::OFlags;

use super::tree;
use crate::{RelativePath, trace::Mask};

/// The most that one export copies.
const MOST_BYTES: u64 = 256 << 20;
const MOST_FILES: usize = 10_000;
/// The longest path that is copied, which also bounds the depth of the walk.
const LONGEST_PATH: usize = 512;

/// The file that names what was over a limit, and how many names it holds.
pub(crate) const LEFT_OUT: &str = "left-out.txt";
const MOST_NAMED: usize = 100;

/// One call of [`Sandbox::export`](crate::target::Sandbox::export), fed from a directory or file
/// by file. What is over a limit is left out and named, since it is no reason to fail the node.
pub(crate) struct Export {
    paths: Option<Vec<RelativePath>>,
    destination: PathBuf,
    mask: Mask,
    bytes: u64,
    files: usize,
    left_out: Vec<String>,
}

impl Export {
    /// Copies what is under `paths`, or everything, into `destination`.
    pub fn new(paths: Option<&[RelativePath]>, destination: &Path, mask: &Mask) -> Self {
        Self {
            paths: paths.map(Vec::from),
            destination: destination.into(),
            mask: mask.clone(),
            bytes: 0,
            files: 0,
            left_out: Vec::new(),
        }
    }

    /// Offers one regular file. Its `path` is relative to the runtime directory and not trusted.
    pub fn file(&mut self, path: &Path, length: u64, content: impl Read) -> io::Result<()> {
        let is_inside = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        let path = path.strip_prefix(".").unwrap_or(path);
        if !path.components().all(is_inside) || !self.wants(|wanted| path.starts_with(wanted)) {
            return Ok(());
        }
        let name = self.name(path);
        if name.len() > LONGEST_PATH || self.files == MOST_FILES || length > MOST_BYTES - self.bytes
        {
            self.leave_out(path);
            return Ok(());
        }
        self.files += 1;
        self.bytes += length;
        let mut content = content.take(length);
        match self.copy(&name, &mut content) {
            // Masking can make a name too long, or the same as that of a directory.
            Err(error) if is_about_the_name(&error) => self.leave_out(path),
            Ok(()) if content.limit() == 0 => {}
            // Half a file would pass for a whole one, and may end in half a secret.
            cut_short => {
                _ = fs::remove_file(self.destination.join(&name));
                return cut_short.and(Err(io::ErrorKind::UnexpectedEof.into()));
            }
        }
        Ok(())
    }

    /// Offers the regular files under `directory`, which is at `path` in the runtime directory.
    pub(super) fn directory(&mut self, directory: &Dir, path: &Path) -> io::Result<()> {
        for entry in directory.entries()? {
            let entry = entry?;
            let (name, metadata) = (entry.file_name(), entry.metadata()?);
            let path = path.join(&name);
            if !self.wants(|wanted| path.starts_with(wanted) || wanted.starts_with(&path)) {
                continue;
            }
            if self.files == MOST_FILES || path.as_os_str().len() > LONGEST_PATH {
                self.leave_out(&path);
            } else if metadata.is_file() {
                tree::unlock(directory, &name, &metadata, 0o400)?;
                // Opening a FIFO that took the file's place would otherwise never return.
                let flags = OFlags::NONBLOCK.bits().cast_signed();
                let file = entry.open_with(OpenOptions::new().read(true).custom_flags(flags))?;
                self.file(&path, metadata.len(), file)?;
            } else if let Some(inner) = tree::enter(directory, &name)? {
                self.directory(&inner, &path)?;
            }
        }
        Ok(())
    }

    /// Records what was left out.
    pub fn finish(self) -> io::Result<()> {
        if self.left_out.is_empty() {
            return Ok(());
        }
        let text = format!(
            "At most {} MiB in {MOST_FILES} files are kept, with paths of up to {LONGEST_PATH} \
             bytes. The first that were left out:\n{}\n",
            MOST_BYTES >> 20,
            self.left_out.join("\n"),
        );
        match self.copy(LEFT_OUT, text.as_bytes()) {
            Err(error) if is_about_the_name(&error) => Ok(()),
            other => other,
        }
    }

    fn wants(&self, covers: impl Fn(&Path) -> bool) -> bool {
        let covers = |wanted: &RelativePath| covers(Path::new(wanted.as_str()));
        self.paths
            .as_ref()
            .is_none_or(|paths| paths.iter().any(covers))
    }

    /// A name can hold a secret too.
    fn name(&self, path: &Path) -> String {
        self.mask.text(&path.to_string_lossy()).into_owned()
    }

    fn leave_out(&mut self, path: &Path) {
        if self.left_out.len() < MOST_NAMED {
            self.left_out.push(format!("{:?}", self.name(path)));
        }
    }

    fn copy(&self, name: &str, content: impl Read) -> io::Result<()> {
        let path = self.destination.join(name);
        fs::create_dir_all(path.parent().unwrap_or(&self.destination))?;
        let mut copy = fs::File::create(path)?;
        let mut content = BufReader::with_capacity(1 << 16, content);
        let mut masking = self.mask.stream();
        while let piece @ [_, ..] = content.fill_buf()? {
            let length = piece.len();
            copy.write_all(masking.push(piece))?;
            content.consume(length);
        }
        copy.write_all(masking.finish())
    }
}

fn is_about_the_name(error: &io::Error) -> bool {
    use io::ErrorKind::{AlreadyExists, InvalidFilename, IsADirectory, NotADirectory};
    matches!(
        error.kind(),
        AlreadyExists | InvalidFilename | IsADirectory | NotADirectory
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_is_cut_short_is_not_kept() {
        let root = tempfile::tempdir().unwrap();
        let mut export = Export::new(None, root.path(), &Mask::default());
        export.file("cut".as_ref(), 3, &b"xy"[..]).unwrap_err();
        assert_eq!(fs::read_dir(&root).unwrap().count(), 0);
    }

    #[test]
    fn a_path_that_leads_out_is_passed_over() {
        let root = tempfile::tempdir().unwrap();
        let mut export = Export::new(None, &root.path().join("out"), &Mask::default());
        let absolute = root.path().join("absolute");
        for path in ["../up".as_ref(), absolute.as_path(), "./in".as_ref()] {
            export.file(path, 1, &b"xy"[..]).unwrap();
        }
        export.finish().unwrap();
        assert_eq!(fs::read_dir(&root).unwrap().count(), 1);
        assert_eq!(fs::read(root.path().join("out/in")).unwrap(), b"x");
    }
}
