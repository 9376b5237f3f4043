//! Which files belong in a snapshot.

use std::{
    cell::OnceCell,
    collections::BTreeSet,
    fs::File,
    io::Read,
    ops::Bound,
    path::{Path, PathBuf},
};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::dir::Dir;

/// The rules that hold for a whole run. Paths are relative to the workspace.
#[derive(Default)]
pub(super) struct Rules {
    /// Never part of a snapshot: the store, secret files and caches.
    pub excluded: BTreeSet<PathBuf>,
    /// Part of a snapshot with all that they hold, even when ignored.
    pub included: BTreeSet<PathBuf>,
    pub outer: OuterRules,
}

/// Patterns from outside the workspace, the strongest first, each with the workspace's path as it
/// sees it.
#[derive(Default)]
pub(super) struct OuterRules(pub Vec<(PathBuf, Gitignore)>);

impl OuterRules {
    pub fn ignore(&self, path: &Path, is_dir: bool) -> bool {
        let verdicts = self.0.iter().filter(|(_, patterns)| !patterns.is_empty());
        verdicts
            .filter_map(|(prefix, patterns)| verdict(patterns, &prefix.join(path), is_dir))
            .next()
            .unwrap_or(false)
    }
}

/// Whether `path` is one of `paths`, or a directory on the way to one.
pub(super) fn leads_to(paths: &BTreeSet<PathBuf>, path: &Path) -> bool {
    let mut from_here = paths.range::<Path, _>((Bound::Included(path), Bound::Unbounded));
    from_here.next().is_some_and(|next| next.starts_with(path))
}

/// One directory of a walk. Its `.gitignore` is read only if a new file turns up.
pub(super) struct Level<'a> {
    pub dir: &'a Dir,
    pub path: &'a Path,
    parent: Option<&'a Level<'a>>,
    patterns: OnceCell<Gitignore>,
    ignored: OnceCell<bool>,
}

impl<'a> Level<'a> {
    pub fn new(dir: &'a Dir, path: &'a Path, parent: Option<&'a Level<'a>>) -> Self {
        Self {
            dir,
            path,
            parent,
            patterns: OnceCell::new(),
            ignored: OnceCell::new(),
        }
    }

    /// Whether git would ignore `path`, which is in this directory.
    pub fn ignores(&self, outer: &OuterRules, path: &Path, is_dir: bool) -> bool {
        let by_parent = |parent: &Level| parent.ignores(outer, self.path, true);
        *self
            .ignored
            .get_or_init(|| self.parent.is_some_and(by_parent))
            || std::iter::successors(Some(self), |level| level.parent)
                .find_map(|level| level.verdict(path, is_dir))
                .unwrap_or_else(|| outer.ignore(path, is_dir))
    }

    fn verdict(&self, path: &Path, is_dir: bool) -> Option<bool> {
        let read = || patterns(self.dir.open_file(".gitignore".as_ref()).ok().flatten());
        let patterns = Some(self.patterns.get_or_init(read)).filter(|own| !own.is_empty())?;
        verdict(patterns, path.strip_prefix(self.path).ok()?, is_dir)
    }
}

fn verdict(patterns: &Gitignore, path: &Path, is_dir: bool) -> Option<bool> {
    let found = patterns.matched(path, is_dir);
    (!found.is_none()).then(|| found.is_ignore())
}

/// Reads an ignore file. As in git, what can't be read or parsed matches nothing.
pub(super) fn patterns(file: Option<File>) -> Gitignore {
    const LONGEST: u64 = 1 << 20;
    let mut bytes = Vec::new();
    if file.is_none_or(|file| file.take(LONGEST).read_to_end(&mut bytes).is_err()) {
        return Gitignore::empty();
    }
    let text = String::from_utf8_lossy(&bytes);
    let mut builder = GitignoreBuilder::new(".");
    for line in text.trim_start_matches('\u{feff}').lines() {
        // Braces are plain characters to git, and alternatives to this library.
        let literal = line.replace("\\{", "{").replace("\\}", "}");
        let _ = builder.add_line(None, &literal.replace('{', "\\{").replace('}', "\\}"));
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}
