//! A directory that is used by its descriptor, one name at a time, so that no symlink is followed.

use std::{
    ffi::{OsStr, OsString},
    fs::File,
    io,
    os::{
        fd::OwnedFd,
        unix::ffi::{OsStrExt, OsStringExt},
    },
    path::{Path, PathBuf},
};

use rustix::{
    fs::{self, AtFlags, FileType, Mode, OFlags},
    io::Errno,
};

use super::{Result, error::At};

const DIRECTORY: OFlags = OFlags::DIRECTORY.union(OFlags::CLOEXEC);

pub(super) struct Dir {
    fd: OwnedFd,
    path: PathBuf,
}

/// What `lstat` says. Any change to a file changes this, unless it falls in the same clock tick.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Stat {
    pub kind: FileType,
    /// The permission bits, with setuid, setgid and sticky.
    pub mode: u16,
    pub size: u64,
    inode: u64,
    pub changed: Moment,
}

/// Seconds and nanoseconds on a file system's clock.
pub(super) type Moment = (i64, i64);

impl From<fs::Stat> for Stat {
    #[allow(clippy::unnecessary_cast, reason = "the types differ between systems")]
    fn from(stat: fs::Stat) -> Self {
        Self {
            kind: FileType::from_raw_mode(stat.st_mode),
            mode: stat.st_mode as u16 & 0o7777,
            size: stat.st_size as u64,
            inode: stat.st_ino as u64,
            changed: (stat.st_ctime as i64, stat.st_ctime_nsec as i64),
        }
    }
}

fn bits(mode: u16) -> Mode {
    Mode::from_raw_mode(mode as fs::RawMode)
}

impl Dir {
    /// Opens a path that the user or this crate chose, and that may itself be a symlink.
    pub fn open(path: &Path) -> Result<Self> {
        let fd = fs::open(path, DIRECTORY, Mode::empty()).at(path)?;
        let path = path.into();
        Ok(Self { fd, path })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Adds the path of `name` to an error.
    pub fn about<T>(&self, name: &OsStr, result: Result<T, impl Into<io::Error>>) -> Result<T> {
        result.or_else(|error| Err(error).at(&self.path.join(name)))
    }

    pub fn child(&self, name: &OsStr) -> Result<Self> {
        let path = self.path.join(name);
        let flags = DIRECTORY | OFlags::NOFOLLOW;
        let fd = fs::openat(&self.fd, name, flags, Mode::empty()).at(&path)?;
        Ok(Self { fd, path })
    }

    /// The directory that holds `path`, and its name there. `None` if anything on the way is not
    /// a real directory.
    pub fn parent_of<'p>(&self, path: &'p Path) -> Result<Option<(Self, &'p OsStr)>> {
        let mut names = path.iter();
        let Some(last) = names.next_back() else {
            return Ok(None);
        };
        let mut dir = self.child(".".as_ref())?;
        for name in names {
            if !dir.stat(name)?.is_some_and(|stat| stat.kind.is_dir()) {
                return Ok(None);
            }
            dir = dir.child(name)?;
        }
        Ok(Some((dir, last)))
    }

    pub fn names(&self) -> Result<Vec<OsString>> {
        let mut names = Vec::new();
        for entry in fs::Dir::read_from(&self.fd).at(&self.path)? {
            match entry.at(&self.path)?.file_name().to_bytes() {
                b"." | b".." => {}
                name => names.push(OsStr::from_bytes(name).into()),
            }
        }
        Ok(names)
    }

    /// `None` if nothing has that name.
    pub fn stat(&self, name: &OsStr) -> Result<Option<Stat>> {
        match fs::statat(&self.fd, name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT) => Ok(None),
            stat => self.about(name, stat).map(|stat| Some(stat.into())),
        }
    }

    /// `None` unless `name` is a regular file.
    pub fn open_file(&self, name: &OsStr) -> Result<Option<File>> {
        if self.stat(name)?.is_some_and(|stat| stat.kind.is_file()) {
            self.read(name).map(Some)
        } else {
            Ok(None)
        }
    }

    /// Opens what was just seen to be a regular file. Should it be a pipe by now, nothing waits.
    pub fn read(&self, name: &OsStr) -> Result<File> {
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let fd = fs::openat(&self.fd, name, flags, Mode::empty());
        self.about(name, fd).map(File::from)
    }

    pub fn read_link(&self, name: &OsStr) -> Result<Vec<u8>> {
        let target = fs::readlinkat(&self.fd, name, Vec::new());
        self.about(name, target).map(std::ffi::CString::into_bytes)
    }

    /// Makes a file that did not exist, with exactly this mode.
    pub fn create(
        &self,
        name: &OsStr,
        mode: u16,
        fill: impl FnOnce(&mut File) -> Result<()>,
    ) -> Result<Stat> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let fd = fs::openat(&self.fd, name, flags, bits(mode));
        let mut file = File::from(self.about(name, fd)?);
        fill(&mut file)?;
        let stat = || self.about(name, fs::fstat(&file)).map(Stat::from);
        match stat()? {
            made if made.mode == mode => Ok(made),
            _cut_by_umask => {
                self.about(name, fs::fchmod(&file, bits(mode)))?;
                stat()
            }
        }
    }

    pub fn create_link(&self, name: &OsStr, target: Vec<u8>) -> Result<()> {
        let target = OsString::from_vec(target);
        self.about(name, fs::symlinkat(target, &self.fd, name))
    }

    /// Makes a directory that did not exist, with exactly this mode.
    pub fn create_dir(&self, name: &OsStr, mode: u16) -> Result<Self> {
        self.about(name, fs::mkdirat(&self.fd, name, bits(mode)))?;
        let dir = self.child(name)?;
        dir.set_own_mode(mode)?;
        Ok(dir)
    }

    pub fn set_own_mode(&self, mode: u16) -> Result<()> {
        fs::fchmod(&self.fd, bits(mode)).at(&self.path)
    }

    /// Changes the mode of what was just seen not to be a symlink.
    pub fn set_mode(&self, name: &OsStr, mode: u16) -> Result<()> {
        let changed = fs::chmodat(&self.fd, name, bits(mode), AtFlags::empty());
        self.about(name, changed)
    }

    /// Gives the owner the access that reading `name`, or emptying it, takes.
    pub fn unlock(&self, name: &OsStr, stat: Stat) -> Result<()> {
        let needed = match stat.kind {
            FileType::Directory => 0o700,
            FileType::RegularFile => 0o400,
            _ => 0,
        };
        if stat.mode & needed == needed {
            return Ok(());
        }
        self.set_mode(name, stat.mode | needed)
    }

    /// A time such that any later change to a file here leaves `changed` at it or after it.
    pub fn now(&self) -> Result<Moment> {
        // On tmpfs a write through a memory map changes no time, so no file's time proves anything.
        #[cfg(target_os = "linux")]
        {
            const TMPFS: fs::FsWord = 0x0102_1994;
            if fs::fstatfs(&self.fd).at(&self.path)?.f_type == TMPFS {
                return Ok(Moment::default());
            }
        }
        let stat = || fs::fstat(&self.fd).at(&self.path).map(Stat::from);
        self.set_own_mode(stat()?.mode)?;
        Ok(stat()?.changed)
    }

    pub fn check_writable(&self) -> Result<()> {
        fs::accessat(&self.fd, ".", fs::Access::WRITE_OK, AtFlags::empty()).at(&self.path)
    }

    pub fn rename(&self, from: &OsStr, into: &Self, to: &OsStr) -> Result<()> {
        into.about(to, fs::renameat(&self.fd, from, &into.fd, to))
    }

    /// Whether the path that was opened still names this directory.
    pub fn is_at_its_path(&self) -> bool {
        let identity = |stat: fs::Stat| (stat.st_dev, stat.st_ino);
        let named = fs::lstat(&self.path).map(identity);
        named.is_ok() && named == fs::fstat(&self.fd).map(identity)
    }

    pub fn remove_file(&self, name: &OsStr) -> Result<()> {
        self.about(name, fs::unlinkat(&self.fd, name, AtFlags::empty()))
    }

    /// Removes a directory unless something is in it.
    pub fn remove_if_empty(&self, name: &OsStr) -> Result<()> {
        match fs::unlinkat(&self.fd, name, AtFlags::REMOVEDIR) {
            Err(Errno::NOTEMPTY) => Ok(()),
            removed => self.about(name, removed),
        }
    }

    /// Removes whatever has this name. Unlike `remove_dir_all`, it gets past modes that shut the
    /// owner out, and past nesting that would exhaust the stack or the descriptors.
    pub fn remove(&self, name: &OsStr) -> Result<()> {
        let mut todo = vec![name.to_owned()];
        while let Some(name) = todo.pop() {
            self.remove_down_to(32, &name, self, &mut todo)?;
        }
        Ok(())
    }

    /// What lies deeper than `depth` is moved up into `top` and added to `todo`.
    fn remove_down_to(
        &self,
        depth: u8,
        name: &OsStr,
        top: &Self,
        todo: &mut Vec<OsString>,
    ) -> Result<()> {
        let Some(stat) = self.stat(name)? else {
            return Ok(());
        };
        if !stat.kind.is_dir() {
            return self.remove_file(name);
        }
        self.unlock(name, stat)?;
        if depth == 0 {
            let moved = temporary_name();
            self.rename(name, top, &moved)?;
            todo.push(moved);
            return Ok(());
        }
        let dir = self.child(name)?;
        for inner in dir.names()? {
            dir.remove_down_to(depth - 1, &inner, top, todo)?;
        }
        self.about(name, fs::unlinkat(&self.fd, name, AtFlags::REMOVEDIR))
    }
}

/// The canonical form of a path whose last parts may not exist yet.
pub(crate) fn resolve(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    path.ancestors().find_map(|existing| {
        let mut resolved = existing.canonicalize().ok()?;
        resolved.extend(path.strip_prefix(existing).ok()?);
        Some(resolved)
    })
}

pub(super) fn temporary_name() -> OsString {
    format!(".agentflow-{:016x}", fastrand::u64(..)).into()
}

/// Removes a directory that this crate made. A failure is only logged, since no work depends on it.
pub(crate) fn discard(path: &Path) {
    if let (Some(parent), Some(name)) = (path.parent(), path.file_name())
        && parent.exists()
        && let Err(error) = Dir::open(parent).and_then(|parent| parent.remove(name))
    {
        tracing::warn!(%error, "a workspace directory could not be removed");
    }
}
