//! What changed between two snapshots, for people to read.

use std::{fmt, os::unix::ffi::OsStrExt, path::Path};

use serde::{Deserialize, Serialize};
use similar::TextDiff;

use super::{
    Result, SnapshotId, Snapshots,
    objects::{Batch, NOTHING},
    tree::{Entry, Kind},
};

/// The most patch text that one diff holds.
const LONGEST: usize = 8 << 20;

/// The files that differ between two snapshots. It displays as a patch in git's format.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Diff {
    /// Every changed file and symlink, in order of path.
    pub files: Vec<ChangedFile>,
    /// Whether the lines of some files were left out, because a diff holds 8 MiB of them at most.
    pub truncated: bool,
}

/// One file of a [`Diff`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ChangedFile {
    /// Its path in the workspace. One with control characters, quotes, backslashes or bytes that
    /// are not UTF-8 is quoted, as git does.
    pub path: String,
    /// What happened to it.
    pub kind: ChangeKind,
    /// Whether it is not UTF-8 text or is over 8 MiB, so that its patch is only a header.
    pub is_binary: bool,
    /// Its part of the patch.
    pub patch: String,
}

/// What happened to a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    /// It is new.
    Added,
    /// Its content, mode or type changed.
    Modified,
    /// It is gone.
    Deleted,
}

impl Diff {
    /// Whether no file changed.
    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }
}

impl fmt::Display for Diff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.files
            .iter()
            .try_for_each(|file| f.write_str(&file.patch))
    }
}

impl Snapshots {
    pub fn diff(&self, from: SnapshotId, to: SnapshotId) -> Result<Diff> {
        let mut writer = Patches {
            batch: self.batch(),
            room: Some(LONGEST),
            met_binary: false,
        };
        let mut files = Vec::new();
        for change in writer
            .batch
            .changes(self.get(from)?.tree, self.get(to)?.tree)?
        {
            let [before, after] = [change.before, change.after].map(|e| e.filter(|e| !e.is_dir()));
            let kind = match (before, after) {
                (None, None) => continue,
                (None, Some(_)) => ChangeKind::Added,
                (Some(_), None) => ChangeKind::Deleted,
                (Some(_), Some(_)) => ChangeKind::Modified,
            };
            let path = &change.path;
            // Git writes a file that became a link as a deletion and an addition.
            let patch = if before.zip(after).is_some_and(|(a, b)| a.kind != b.kind) {
                writer.patch(path, before, None)? + &writer.patch(path, None, after)?
            } else {
                writer.patch(path, before, after)?
            };
            let path = quote(path);
            let is_binary = std::mem::take(&mut writer.met_binary);
            files.push(ChangedFile {
                path,
                kind,
                is_binary,
                patch,
            });
        }
        let truncated = writer.room.is_none();
        Ok(Diff { files, truncated })
    }
}

struct Patches<'a> {
    batch: Batch<'a>,
    /// How much more text fits. `None` once some did not.
    room: Option<usize>,
    met_binary: bool,
}

impl Patches<'_> {
    fn patch(
        &mut self,
        path: &Path,
        before: Option<Entry>,
        after: Option<Entry>,
    ) -> Result<String> {
        let [a, b] = ["a", "b"].map(|side| quote(&Path::new(side).join(path)));
        let mode = |entry: Entry| match entry.kind {
            Kind::Link => 0o120_000,
            _ => 0o100_000 | entry.mode,
        };
        let modes = match (before.map(mode), after.map(mode)) {
            (None, Some(new)) => format!("new file mode {new:o}\n"),
            (Some(old), None) => format!("deleted file mode {old:o}\n"),
            (Some(old), Some(new)) if old != new => format!("old mode {old:o}\nnew mode {new:o}\n"),
            _ => String::new(),
        };
        let header = format!("diff --git {a} {b}\n{modes}");

        let [old, new] = [before, after].map(|entry| entry.map_or(*NOTHING, |e| e.content));
        if old == new {
            return Ok(header);
        }
        let a = before.map_or("/dev/null", |_| &a);
        let b = after.map_or("/dev/null", |_| &b);
        if let Some(room) = self.room {
            let text = |file| -> Result<_> {
                let bytes = self.batch.read_text(file)?;
                Ok(bytes.and_then(|bytes| String::from_utf8(bytes).ok()))
            };
            let (Some(old), Some(new)) = (text(old)?, text(new)?) else {
                self.met_binary = true;
                return Ok(format!("{header}Binary files {a} and {b} differ\n"));
            };
            let lines = hunks(&old, &new);
            self.room = room.checked_sub(lines.len());
            if self.room.is_some() {
                return Ok(format!("{header}--- {a}\n+++ {b}\n{lines}"));
            }
        }
        Ok(format!(
            "{header}Files {a} and {b} differ (not shown: the diff is too long)\n"
        ))
    }
}

/// Only a line feed ends a line here. `similar` would also take a lone carriage return for one,
/// which no reader of patches does.
fn hunks(old: &str, new: &str) -> String {
    let [old, new] = [old, new].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let diff = TextDiff::configure().diff_slices(&old, &new);
    let mut text = String::new();
    for hunk in diff.unified_diff().iter_hunks() {
        text += &format!("{}\n", hunk.header());
        for change in hunk.iter_changes() {
            text += &format!("{}{}", change.tag(), change.value());
            if !text.ends_with('\n') {
                text += "\n\\ No newline at end of file\n";
            }
        }
    }
    text
}

fn quote(path: &Path) -> String {
    let special = |c: char| c.is_control() || c == '"' || c == '\\';
    if let Some(plain) = path.to_str().filter(|path| !path.contains(special)) {
        return plain.into();
    }
    let escape = |&byte: &u8| match byte {
        b'"' | b'\\' | b'\t' | b'\n' => byte.escape_ascii().to_string(),
        b' '..=b'~' => char::from(byte).into(),
        _ => format!("\\{byte:03o}"),
    };
    let escaped: String = path.as_os_str().as_bytes().iter().map(escape).collect();
    format!("\"{escaped}\"")
}
