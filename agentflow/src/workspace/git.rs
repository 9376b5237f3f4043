//! What a workspace takes from the user's repository: its ignore rules and its history.
//!
//! Git runs only before the first node starts, only to read the user's repository, and never in a
//! directory that an agent has had. None of the commands runs a hook or a filter.

use std::{
    collections::{BTreeSet, HashMap},
    ffi::OsStr,
    fs::{self, File},
    io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use super::{
    Result, WorkspaceError,
    dir::{self, Dir, Moment, Stat},
    error::At,
    rules::{OuterRules, patterns},
};

pub(super) struct Repository {
    top: PathBuf,
    /// The workspace, relative to `top`.
    prefix: PathBuf,
    /// The `.git` directory that holds the objects, which a linked worktree shares.
    common: PathBuf,
}

impl Repository {
    /// The repository that `directory` is, or is a part of.
    pub fn around(directory: &Path) -> Result<Option<Self>> {
        let directory = directory.canonicalize().at(directory)?;
        let is_top = |top: &&Path| top.join(".git").is_file() || top.join(".git/HEAD").exists();
        let Some(top) = directory.ancestors().find(is_top) else {
            return Ok(None);
        };
        let common = git(top, &["rev-parse", "--git-common-dir"])?;
        let repository = Self {
            top: top.into(),
            prefix: directory.iter().skip(top.iter().count()).collect(),
            common: top.join(OsStr::from_bytes(common.trim_ascii_end())),
        };
        // A directory that its repository ignores is no part of it.
        let ignored = |inner: &Path| {
            let (parent, name) = (inner.parent()?, inner.file_name()?);
            Some(
                repository
                    .rules_in(parent, true)
                    .ignore(name.as_ref(), true),
            )
        };
        let is_part = !repository
            .prefix
            .ancestors()
            .any(|inner| ignored(inner) == Some(true));
        Ok(is_part.then_some(repository))
    }

    /// The ignore rules that the workspace's own files don't hold.
    pub fn outer_rules(&self) -> OuterRules {
        self.rules_in(&self.prefix, false)
    }

    fn rules_in(&self, directory: &Path, with_own: bool) -> OuterRules {
        let around = directory.ancestors().skip(usize::from(!with_own));
        let around = around.map(|outer| {
            let prefix = directory.iter().skip(outer.iter().count()).collect();
            (prefix, self.top.join(outer).join(".gitignore"))
        });
        let excludes = [self.common.join("info/exclude")]
            .into_iter()
            .chain(ignore::gitignore::gitconfig_excludes_path());
        let files = around.chain(excludes.map(|file| (directory.to_owned(), file)));
        OuterRules(
            files
                .map(|(prefix, file)| (prefix, patterns(File::open(file).ok())))
                .collect(),
        )
    }

    /// The workspace's files that git tracks, which no rule ignores.
    pub fn tracked(&self) -> Result<BTreeSet<PathBuf>> {
        let listing = git(&self.top, &["ls-files", "-z", "--recurse-submodules"])?;
        let paths = listing.split(|&byte| byte == 0).map(OsStr::from_bytes);
        let inside = paths.filter_map(|path| Path::new(path).strip_prefix(&self.prefix).ok());
        Ok(inside.map(PathBuf::from).collect())
    }

    /// Makes in `directory` a repository with this one's branches, tags and commits, and none of
    /// its config, remotes, hooks or stashes. `None` if the workspace is only a part of this one.
    pub fn history(&self, directory: PathBuf) -> Result<Option<History>> {
        if self.prefix != Path::new("") {
            return Ok(None);
        }
        let ask = |args: &[&str]| -> Result<String> {
            Ok(String::from_utf8_lossy(&git(&self.top, args)?)
                .trim_end()
                .into())
        };
        let history = History {
            commit: ask(&["rev-parse", "--revs-only", "HEAD"])?,
            directory,
        };
        let head = match ask(&["branch", "--show-current"])?.as_str() {
            "" => format!("{}\n", history.commit),
            branch => format!("ref: refs/heads/{branch}\n"),
        };
        let format = "--format=%(objectname) %(refname)";
        let refs = [
            "for-each-ref",
            format,
            "refs/heads",
            "refs/tags",
            "refs/remotes",
        ];
        let hash = format!(
            "--object-format={}",
            ask(&["rev-parse", "--show-object-format"])?
        );

        let top = &history.directory;
        let write =
            |name: &str, bytes: &[u8]| fs::write(top.join(".git").join(name), bytes).at(top);
        fs::create_dir_all(top).at(top)?;
        git(top, &["init", "--quiet", "--template=", &hash])?;
        git(top, &["config", "user.name", "agentflow"])?;
        git(top, &["config", "user.email", "agentflow@localhost"])?;
        write("HEAD", head.as_bytes())?;
        write("packed-refs", &git(&self.top, &refs)?)?;
        if let Ok(shallow) = fs::read(self.common.join("shallow")) {
            write("shallow", &shallow)?;
        }

        // The user's objects are borrowed just long enough to pack the reachable ones. A partial
        // clone lacks some of them.
        let borrowed = "objects/info/alternates";
        write(borrowed, self.common.join("objects").as_os_str().as_bytes())?;
        let pack = [
            "pack-objects",
            "--quiet",
            "--all",
            "--window=0",
            "--missing=allow-any",
        ];
        git(
            top,
            &[
                &pack[..],
                &["--delta-base-offset", ".git/objects/pack/pack"],
            ]
            .concat(),
        )?;
        if !history.commit.is_empty() {
            git(top, &["read-tree", "HEAD"])?;
        }
        fs::remove_file(top.join(".git").join(borrowed)).at(top)?;
        Ok(Some(history))
    }
}

fn git(top: &Path, args: &[impl AsRef<OsStr>]) -> Result<Vec<u8>> {
    let failed = |reason| WorkspaceError::Git {
        path: top.into(),
        reason,
    };
    let output = Command::new("git")
        .current_dir(top)
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .env("GIT_DEFAULT_REF_FORMAT", "files")
        .env("GIT_ALLOW_PROTOCOL", "")
        .args(["--git-dir=.git", "--no-optional-locks"])
        .args(["-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null"])
        .args(["-c", "core.bare=false", "-c", "pack.compression=1"])
        .args(args)
        .stdin(Stdio::null())
        .output()
        .map_err(|error| failed(format!("git did not start ({error}); install it")))?;
    if !output.status.success() {
        return Err(failed(
            String::from_utf8_lossy(&output.stderr).trim().into(),
        ));
    }
    Ok(output.stdout)
}

/// A `.git` directory to put into each copy. It refers to nothing outside itself, so it also works
/// in a container, and is copied rather than linked, so one node can't change it for another.
pub(super) struct History {
    directory: PathBuf,
    /// The commit that is checked out. Empty in a repository that has none.
    pub commit: String,
}

/// The files that were put into one copy's `.git`.
pub(super) type Installed = HashMap<PathBuf, Stat>;

impl History {
    /// Whether any commit has had this file.
    pub fn mentions(&self, path: &Path) -> Result<bool> {
        let search = [
            "--literal-pathspecs",
            "rev-list",
            "-1",
            "--all",
            "--full-history",
            "--",
        ];
        let args = [&search.map(OsStr::new)[..], &[path.as_os_str()]].concat();
        Ok(!git(&self.directory, &args)?.is_empty())
    }

    /// Gives a copy a fresh `.git`, keeping the files that are untouched since `handed_out`.
    pub fn install(&self, copy: &Dir, installed: &mut Installed, handed_out: Moment) -> Result<()> {
        installed.retain(|_, stat| stat.changed < handed_out);
        mirror(
            &Dir::open(&self.directory)?,
            copy,
            ".git".as_ref(),
            installed,
        )
    }
}

fn mirror(from: &Dir, to: &Dir, name: &OsStr, installed: &mut Installed) -> Result<()> {
    const MODE: u16 = 0o755;
    let found = to.stat(name)?;
    if let Some(mut source) = from.open_file(name)? {
        let path = to.path().join(name);
        if found.is_none() || found.as_ref() != installed.get(&path) {
            to.remove(name)?;
            let stat = to.create(name, 0o644, |file| {
                io::copy(&mut source, file).map(drop).at(&path)
            })?;
            installed.insert(path, stat);
        }
        return Ok(());
    }
    let to = if found.is_some_and(|found| found.kind.is_dir() && found.mode == MODE) {
        to.child(name)?
    } else {
        to.remove(name)?;
        to.create_dir(name, MODE)?
    };
    let from = from.child(name)?;
    let wanted = from.names()?;
    for stray in to.names()?.iter().filter(|name| !wanted.contains(name)) {
        to.remove(stray)?;
    }
    wanted
        .iter()
        .try_for_each(|name| mirror(&from, &to, name, installed))
}

impl Drop for History {
    fn drop(&mut self) {
        dir::discard(&self.directory);
    }
}
