//! SHA-256 identities.

use std::{
    fmt,
    io::{self, BufRead},
    str::FromStr,
};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sha2::{Digest as _, Sha256};

/// A SHA-256 identity, displayed and serialized as 64 hex digits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest([u8; 32]);

impl Digest {
    /// The digest of some bytes.
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Sha256::new_with_prefix(bytes).into()
    }

    /// The digest of a value's JSON, with the keys of every object sorted.
    ///
    /// This is not RFC 8785, which rounds integers to doubles and so gives two different 64-bit
    /// inputs the same identity.
    pub fn of_json(value: &impl Serialize) -> serde_json::Result<Self> {
        let mut json = serde_json::to_value(value)?;
        json.sort_all_objects();
        serde_json::to_vec(&json).map(Self::of)
    }

    pub(crate) const fn from_bytes(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }

    pub(crate) fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }

    /// Copies all of `from` into `to`, and returns its digest and its length.
    pub(crate) fn of_copy(from: impl io::Read, mut to: impl io::Write) -> io::Result<(Self, u64)> {
        let (mut from, mut hasher, mut length) = (
            io::BufReader::with_capacity(1 << 16, from),
            Sha256::new(),
            0,
        );
        while let piece @ [_, ..] = from.fill_buf()? {
            hasher.update(piece);
            to.write_all(piece)?;
            let read = piece.len();
            from.consume(read);
            length += read as u64;
        }
        Ok((hasher.into(), length))
    }

    /// One digest for an ordered list of digests.
    pub(crate) fn of_all(parts: impl IntoIterator<Item = Self>) -> Self {
        let hash = |hasher: Sha256, part: Self| hasher.chain_update(part.0);
        parts.into_iter().fold(Sha256::new(), hash).into()
    }
}

impl From<Sha256> for Digest {
    fn from(hasher: Sha256) -> Self {
        Self(hasher.finalize().into())
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut digits = [0; 64];
        hex::encode_to_slice(self.0, &mut digits).map_err(|_| fmt::Error)?;
        f.pad(str::from_utf8(&digits).map_err(|_| fmt::Error)?)
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Digest {
    type Err = crate::NameError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        hex::FromHex::from_hex(text)
            .map(Self)
            .map_err(|_| crate::NameError::new("digest", text, "it must be 64 hex digits"))
    }
}

impl Serialize for Digest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?
            .parse()
            .map_err(serde::de::Error::custom)
    }
}
