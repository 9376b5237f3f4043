//! What reads a process's output once it is masked.

use std::collections::VecDeque;

use crate::trace::NodeFailure;

/// How much of each stream a command yields.
const TAIL: usize = 4 << 20;

/// Takes a process's standard output, masked.
pub(super) trait Listener: Send {
    /// An error ends the process.
    fn hear(&mut self, bytes: &[u8]) -> Result<(), NodeFailure>;

    /// Whether the process has said all that matters, and only has to exit.
    fn is_done(&self) -> bool {
        false
    }

    /// See [`Decoder::fragments`](crate::backend::Decoder::fragments).
    fn fragments(&self) -> &'static [&'static str] {
        &[]
    }
}

/// Drops the lines that begin in certain ways, from bytes that arrive in pieces.
#[derive(Default)]
pub(super) struct Sieve {
    beginnings: &'static [&'static str],
    /// Whether the current line is kept, once enough of it has arrived to tell.
    keeps: Option<bool>,
    undecided: Vec<u8>,
    kept: Vec<u8>,
}

impl Sieve {
    pub(super) fn new(beginnings: &'static [&'static str]) -> Self {
        Self {
            beginnings,
            ..Self::default()
        }
    }

    pub(super) fn push<'a>(&'a mut self, bytes: &'a [u8]) -> &'a [u8] {
        if self.beginnings.is_empty() {
            return bytes;
        }
        self.kept.clear();
        let beginnings = || self.beginnings.iter().map(|text| text.as_bytes());
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            let line = &mut self.undecided;
            line.extend_from_slice(piece);
            if self.keeps.is_none() {
                let is_dropped = beginnings().any(|beginning| line.starts_with(beginning));
                if !is_dropped && beginnings().any(|beginning| beginning.starts_with(line)) {
                    continue;
                }
                self.keeps = Some(!is_dropped);
            }
            if self.keeps == Some(true) {
                self.kept.extend_from_slice(line);
            }
            line.clear();
            self.keeps.take_if(|_| piece.ends_with(b"\n"));
        }
        &self.kept
    }
}

/// The end of a stream.
#[derive(Default)]
pub(super) struct Tail {
    bytes: VecDeque<u8>,
    dropped: u64,
}

impl Listener for Tail {
    fn hear(&mut self, bytes: &[u8]) -> Result<(), NodeFailure> {
        let kept = &bytes[bytes.len().saturating_sub(TAIL)..];
        let excess = (self.bytes.len() + kept.len()).saturating_sub(TAIL);
        self.dropped += (excess + bytes.len() - kept.len()) as u64;
        self.bytes.drain(..excess);
        self.bytes.extend(kept);
        Ok(())
    }
}

impl Tail {
    pub(super) fn into_text(mut self) -> String {
        let text = String::from_utf8_lossy(self.bytes.make_contiguous());
        match self.dropped {
            0 => text.into_owned(),
            dropped => format!("[the first {dropped} bytes are only in the attempt's log]\n{text}"),
        }
    }
}

/// The last lines of a text, as many as a message can quote.
pub(super) fn last_lines(text: &str) -> &str {
    let text = text.trim_end();
    let end = &text[text.ceil_char_boundary(text.len().saturating_sub(4096))..];
    end.rmatch_indices('\n')
        .nth(19)
        .map_or(end, |(newline, _)| &end[newline + 1..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sieve_drops_the_same_lines_however_they_are_cut() {
        let text = b"part 1\npar\n\nwhole part\npiece\npart\nlast";
        for size in 1..=text.len() {
            let (mut sieve, mut kept) = (Sieve::new(&["part", "piece"]), Vec::new());
            for piece in text.chunks(size) {
                kept.extend_from_slice(sieve.push(piece));
            }
            assert_eq!(kept, b"par\n\nwhole part\nlast");
        }
    }

    #[test]
    fn a_tail_says_how_much_it_dropped() {
        let mut tail = Tail::default();
        for piece in [vec![b'a'; 3], vec![b'b'; TAIL + 2], vec![b'c'; 4]] {
            tail.hear(&piece).unwrap();
        }
        let expected = format!(
            "[the first 9 bytes are only in the attempt's log]\n{}cccc",
            "b".repeat(TAIL - 4)
        );
        assert!(tail.into_text() == expected);
    }
}
