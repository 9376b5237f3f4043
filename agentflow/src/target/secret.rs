//! What a secret file must be. `launcher.sh` applies the same rules inside a container.

use std::{fmt, fs, io, path::Path};

use crate::trace::{FailureClass, NodeFailure};

/// The largest secret, in bytes. Linux starts no process with a variable of twice this size.
pub(super) const LARGEST: u64 = 64 * 1024;

/// Why a secret file can't be used.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Fault {
    Missing,
    NotAFile,
    Unreadable,
    Empty,
    NotText,
    TooLarge,
}

impl Fault {
    pub fn of(self, file: impl fmt::Display) -> NodeFailure {
        let reason = match self {
            Self::Missing => "does not exist; create it before the node starts",
            Self::NotAFile => "is not a regular file",
            Self::Unreadable => "can't be read; give the invoking user access to it",
            Self::Empty => "is empty; put the secret in it",
            Self::NotText => "is UTF-16 or binary; save it as UTF-8",
            Self::TooLarge => &format!("is larger than {} KiB", LARGEST / 1024),
        };
        let message = format_args!("the secret file {file} {reason}");
        NodeFailure::new(FailureClass::Secret, message)
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => Self::Missing,
            _ => Self::Unreadable,
        }
    }
}

/// Checks what can be told without opening the file.
pub(super) fn inspect(path: &Path) -> Result<(), Fault> {
    match fs::metadata(path)? {
        file if !file.is_file() => Err(Fault::NotAFile),
        file if file.len() > LARGEST => Err(Fault::TooLarge),
        _ => Ok(()),
    }
}

/// The secret in a file, without a byte-order mark or line ends after it.
pub(super) fn read(path: &Path) -> Result<Vec<u8>, Fault> {
    inspect(path)?;
    let bytes = fs::read(path)?;
    let mut value = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    while let [rest @ .., b'\r' | b'\n'] = value {
        value = rest;
    }
    if value.contains(&0) {
        Err(Fault::NotText)
    } else if value.trim_ascii().is_empty() {
        Err(Fault::Empty)
    } else {
        Ok(value.to_vec())
    }
}
