//! Hides secrets in text.

mod forms;

use std::{borrow::Cow, fmt, io, sync::Arc};

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

/// The secrets of one process, held in memory only.
///
/// A secret is found as it is, escaped for JSON once or twice, quoted for a shell, and in
/// percent, base64 and hex encoding. Each line of a longer secret is found alone too. Masking a
/// line of JSON leaves a line of JSON.
///
/// ```
/// let mask = agentflow::trace::Mask::new(["sk-example-key"]);
/// assert_eq!(mask.text("KEY=sk-example-key"), "KEY=[masked]");
/// ```
#[derive(Clone, Default)]
pub struct Mask(Option<Arc<Matcher>>);

impl Mask {
    /// What stands in a secret's place.
    pub const MARKER: &str = "[masked]";

    /// The fewest bytes that count as a secret. A shorter value is a placeholder for a keyless
    /// server, and would match ordinary text.
    pub const SHORTEST: usize = 8;

    /// A mask for these values.
    ///
    /// # Panics
    ///
    /// If the values are hundreds of megabytes long.
    pub fn new(secrets: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        Self::of_forms(
            secrets
                .into_iter()
                .flat_map(|secret| forms::of(secret.as_ref()))
                .collect(),
        )
    }

    /// A mask for the secrets of both.
    pub(crate) fn union(&self, other: &Self) -> Self {
        match (&self.0, &other.0) {
            (Some(own), Some(other)) if own.forms != other.forms => {
                Self::of_forms([&own.forms[..], &other.forms].concat())
            }
            (None, _) => other.clone(),
            _ => self.clone(),
        }
    }

    fn of_forms(mut forms: Vec<Vec<u8>>) -> Self {
        forms.sort();
        forms.dedup();
        Self((!forms.is_empty()).then(|| Arc::new(Matcher::new(forms))))
    }

    /// Whether there is nothing to hide.
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// `text` with every secret replaced.
    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match &self.0 {
            Some(matcher) if matcher.automaton.is_match(text) => {
                let mut masked = Vec::new();
                matcher.replace(text.as_bytes(), End::Final, &[], &mut masked);
                String::from_utf8_lossy(&masked).into_owned().into()
            }
            _ => text.into(),
        }
    }

    /// Whether a secret occurs in what `reader` yields.
    pub fn finds(&self, mut reader: impl io::Read) -> io::Result<bool> {
        use io::Read;
        let Some(matcher) = &self.0 else {
            return Ok(false);
        };
        let mut window = Vec::new();
        while reader.by_ref().take(1 << 16).read_to_end(&mut window)? > 0 {
            if matcher.automaton.is_match(&window) {
                return Ok(true);
            }
            window.drain(..matcher.undecided(&window, 0));
        }
        Ok(false)
    }

    /// Masks bytes that arrive in pieces.
    pub fn stream(&self) -> MaskStream {
        MaskStream {
            mask: self.clone(),
            ..MaskStream::default()
        }
    }
}

impl fmt::Debug for Mask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mask").finish_non_exhaustive()
    }
}

/// Masks bytes that arrive in pieces. It holds back only what may be the start of a secret.
#[derive(Default)]
pub struct MaskStream {
    mask: Mask,
    held: Vec<u8>,
    masked: Vec<u8>,
    /// The last bytes that were returned, which may have opened a JSON escape.
    before: Vec<u8>,
}

impl MaskStream {
    /// Takes a piece and returns the masked bytes that are certain so far.
    pub fn push<'a>(&'a mut self, piece: &'a [u8]) -> &'a [u8] {
        self.advance(piece, End::Open)
    }

    /// Goes on with a mask that has more secrets.
    pub(crate) fn widen(&mut self, mask: &Mask) {
        self.mask = mask.clone();
    }

    /// Returns what was held back.
    pub fn finish(&mut self) -> &[u8] {
        self.advance(&[], End::Final)
    }

    fn advance<'a>(&'a mut self, piece: &'a [u8], end: End) -> &'a [u8] {
        let Some(matcher) = &self.mask.0 else {
            return piece;
        };
        let certain = if self.held.is_empty() && !matcher.automaton.is_match(piece) {
            let (certain, rest) = piece.split_at(matcher.undecided(piece, 0));
            self.held.extend_from_slice(rest);
            certain
        } else {
            self.held.extend_from_slice(piece);
            self.masked.clear();
            let used = matcher.replace(&self.held, end, &self.before, &mut self.masked);
            self.held.drain(..used);
            &self.masked
        };
        self.before = last_bytes(&self.before, certain);
        certain
    }
}

impl fmt::Debug for MaskStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MaskStream").finish_non_exhaustive()
    }
}

/// Whether more bytes may follow.
#[derive(Clone, Copy)]
enum End {
    Open,
    Final,
}

struct Matcher {
    automaton: AhoCorasick,
    /// The automaton's patterns, sorted.
    forms: Vec<Vec<u8>>,
    /// Whether a pattern starts with each byte.
    starts: [bool; 256],
}

impl Matcher {
    fn new(forms: Vec<Vec<u8>>) -> Self {
        // A DFA takes up to a kilobyte for each byte of its patterns.
        let is_large = forms.iter().map(Vec::len).sum::<usize>() > 8 * 1024;
        let automaton = AhoCorasick::builder()
            .kind(is_large.then_some(AhoCorasickKind::ContiguousNFA))
            .match_kind(MatchKind::LeftmostLongest)
            .build(&forms)
            .expect("secrets are far smaller than the automaton's limit");
        let mut starts = [false; 256];
        for form in &forms {
            starts[usize::from(form[0])] = true;
        }
        Self {
            automaton,
            forms,
            starts,
        }
    }

    /// The first position, at or after `from`, from which more bytes could complete a secret.
    fn undecided(&self, bytes: &[u8], from: usize) -> usize {
        let earliest = bytes.len().saturating_sub(self.automaton.max_pattern_len());
        (from.max(earliest)..bytes.len())
            .filter(|&start| self.starts[usize::from(bytes[start])])
            .find(|&start| {
                let tail = &bytes[start..];
                let next = self.forms.partition_point(|form| form.as_slice() <= tail);
                self.forms
                    .get(next)
                    .is_some_and(|form| form.starts_with(tail))
            })
            .unwrap_or(bytes.len())
    }

    /// Appends the certain part of `bytes` to `masked`, and returns how long that part was.
    fn replace(&self, bytes: &[u8], end: End, before: &[u8], masked: &mut Vec<u8>) -> usize {
        let undecided = |from| match end {
            End::Open => self.undecided(bytes, from),
            End::Final => bytes.len(),
        };
        let (mut copied, mut certain) = (0, undecided(0));
        for found in self.automaton.find_iter(bytes) {
            if found.start() >= certain {
                break;
            }
            masked.extend_from_slice(&bytes[copied..found.start()]);
            let form = &bytes[found.range()];
            masked.extend_from_slice(escape_filler(&last_bytes(before, masked), form));
            write_replacement(form, masked);
            copied = found.end();
            if copied > certain {
                certain = undecided(copied);
            }
        }
        masked.extend_from_slice(&bytes[copied..certain]);
        certain
    }
}

/// As much of the end of `earlier` and `later` as an unfinished JSON escape can take.
fn last_bytes(earlier: &[u8], later: &[u8]) -> Vec<u8> {
    let longest = br"\u000".len();
    let later = &later[later.len().saturating_sub(longest)..];
    let earlier = &earlier[(earlier.len() + later.len()).saturating_sub(longest)..];
    [earlier, later].concat()
}

/// What completes a JSON escape that `before` opens and that the start of `form` would have
/// closed. `f` is both an escape and a hex digit.
fn escape_filler(before: &[u8], form: &[u8]) -> &'static [u8] {
    let Some(backslash) = memchr::memrchr(b'\\', before) else {
        return b"";
    };
    match &before[backslash + 1..] {
        [] if b"/bfnrtu".contains(&form[0]) => b"f",
        [b'u', digits @ ..] if digits.iter().chain(&form[..1]).all(u8::is_ascii_hexdigit) => {
            &b"ffff"[digits.len()..]
        }
        _ => b"",
    }
}

/// Writes what stands for `form`, in a shape that is valid wherever in JSON `form` was.
fn write_replacement(form: &[u8], masked: &mut Vec<u8>) {
    let mut escaped = false;
    let parts = Vec::from_iter(form.split(|&byte| {
        let is_quote = byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        is_quote
    }));
    // A secret may be a number, or a piece of JSON in which every other part is between strings.
    let first_outside = match parts[..] {
        [whole] => whole.iter().all(u8::is_ascii_digit).then_some(0),
        _ => (0..2).find(|&first| {
            parts[first..]
                .iter()
                .step_by(2)
                .all(|p| is_outside_strings(p))
        }),
    };
    let Some(first_outside) = first_outside else {
        return masked.extend_from_slice(Mask::MARKER.as_bytes());
    };
    for (index, part) in parts.iter().enumerate() {
        if index > 0 {
            masked.push(b'"');
        }
        if index % 2 == first_outside {
            masked.extend(
                part.iter()
                    .map(|&c| if c.is_ascii_digit() { b'9' } else { c }),
            );
        } else {
            masked.extend_from_slice(Mask::MARKER.as_bytes());
        }
    }
}

fn is_outside_strings(json: &[u8]) -> bool {
    json.split(|byte| byte.is_ascii_digit() || b"{}[],: \t+-.".contains(byte))
        .all(|word| matches!(word, b"" | b"e" | b"E" | b"true" | b"false" | b"null"))
}

#[cfg(test)]
mod tests;
