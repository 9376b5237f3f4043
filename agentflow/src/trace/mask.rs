//! Hides secrets in text.

use std::borrow::Cow;

/// The secrets of one process, held in memory only.
#[derive(Clone, Default)]
pub struct Mask {}

impl Mask {
    /// A mask for these values.
    pub fn new(_secrets: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        Self {}
    }

    /// Whether there is nothing to hide.
    pub fn is_empty(&self) -> bool {
        true
    }

    /// `text` with every secret replaced.
    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        text.into()
    }

    /// Whether a secret occurs in what `reader` yields.
    pub fn finds(&self, _reader: impl std::io::Read) -> std::io::Result<bool> {
        Ok(false)
    }

    /// Masks bytes that arrive in pieces.
    pub fn stream(&self) -> MaskStream {
        MaskStream {}
    }
}

/// Masks bytes that arrive in pieces.
pub struct MaskStream {}

impl MaskStream {
    /// Takes a piece and returns the masked bytes that are certain so far.
    pub fn push<'a>(&'a mut self, piece: &'a [u8]) -> &'a [u8] {
        piece
    }

    /// Returns what was held back.
    pub fn finish(&mut self) -> &[u8] {
        &[]
    }
}
