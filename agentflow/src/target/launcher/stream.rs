//! Takes one of the launcher's output streams apart at its markers.

use bytes::Bytes;
use memchr::memmem::Finder;

/// The part of a stream that the next byte belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::target) enum Part {
    Records,
    Output,
    ExitCode,
    End,
}

pub(in crate::target) struct Stream {
    marker: Finder<'static>,
    /// The end of the last chunk, if it may be the start of a marker.
    held: Bytes,
    pub part: Part,
    pub records: Vec<u8>,
    pub exit_code: Vec<u8>,
}

impl Stream {
    pub fn new(marker: &[u8]) -> Self {
        Self {
            marker: Finder::new(marker).into_owned(),
            held: Bytes::new(),
            part: Part::Records,
            records: Vec::new(),
            exit_code: Vec::new(),
        }
    }

    /// Takes a chunk, and returns what the process itself wrote of it.
    pub fn push(&mut self, mut chunk: Bytes) -> Bytes {
        if !self.held.is_empty() {
            chunk = [std::mem::take(&mut self.held), chunk].concat().into();
        }
        let length = self.marker.needle().len();
        let mut output = Bytes::new();
        while let Some(found) = self.marker.find(&chunk) {
            self.take(chunk.split_to(found), &mut output);
            chunk = chunk.split_off(length);
            self.part = match self.part {
                Part::Records => Part::Output,
                Part::Output => Part::ExitCode,
                Part::ExitCode | Part::End => Part::End,
            };
        }
        let undecided = (chunk.len().saturating_sub(length)..chunk.len())
            .find(|&start| self.marker.needle().starts_with(&chunk[start..]));
        if let Some(start) = undecided {
            self.held = chunk.split_off(start);
        }
        self.take(chunk, &mut output);
        output
    }

    fn take(&mut self, bytes: Bytes, output: &mut Bytes) {
        match self.part {
            Part::Records => self.records.extend_from_slice(&bytes),
            Part::Output => *output = bytes,
            Part::ExitCode => self.exit_code.extend_from_slice(&bytes),
            Part::End => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_chunks_make_no_difference() {
        let whole = b"=key\0<mark>out<ma<<mar<mark>137<mark>";
        for size in 1..=whole.len() {
            let mut stream = Stream::new(b"<mark>");
            let output: Vec<u8> = whole
                .chunks(size)
                .flat_map(|chunk| stream.push(Bytes::copy_from_slice(chunk)))
                .collect();
            assert_eq!(output, b"out<ma<<mar");
            assert_eq!(stream.records, b"=key\0");
            assert_eq!(stream.exit_code, b"137");
            assert_eq!(stream.part, Part::End);
        }
    }
}
