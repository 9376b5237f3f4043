//! What a check finds wrong, before anything runs.

use std::fmt;

use serde::{Deserialize, Serialize};

/// One thing that is wrong, and where.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    /// Where it is, outermost first: a file, a node, a key.
    pub location: Vec<String>,
    /// What is wrong, and what to do next.
    pub reason: String,
}

impl Problem {
    /// A problem with one key or field.
    pub fn new(key: impl fmt::Display, reason: impl fmt::Display) -> Self {
        Self {
            location: vec![key.to_string()],
            reason: reason.to_string(),
        }
    }

    /// The same problem, seen from something that contains it.
    #[must_use]
    pub fn within(mut self, outer: impl fmt::Display) -> Self {
        self.location.insert(0, outer.to_string());
        self
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.location
            .iter()
            .try_for_each(|part| write!(f, "{part}: "))?;
        f.write_str(&self.reason)
    }
}

/// Suggests the known name that `given` is probably a misspelling of.
pub(crate) fn did_you_mean(
    given: &str,
    known: impl IntoIterator<Item: AsRef<str>>,
) -> Option<String> {
    let given = given.to_lowercase();
    let scored = known
        .into_iter()
        .map(|name| (strsim::jaro_winkler(&given, name.as_ref()), name));
    let (score, name) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (score > 0.8).then(|| format!("did you mean `{}`?", name.as_ref()))
}

/// Everything that one check found wrong.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problems(Vec<Problem>);

impl Problems {
    /// `Ok` if there are none.
    pub fn check(problems: impl IntoIterator<Item = Problem>) -> Result<(), Self> {
        let problems = Vec::from_iter(problems);
        if problems.is_empty() {
            Ok(())
        } else {
            Err(Self(problems))
        }
    }

    /// The same problems, seen from something that contains them.
    #[must_use]
    pub fn within(self, outer: impl fmt::Display) -> Self {
        Self(self.into_iter().map(|one| one.within(&outer)).collect())
    }
}

impl From<Problem> for Problems {
    fn from(problem: Problem) -> Self {
        Self(vec![problem])
    }
}

impl std::ops::Deref for Problems {
    type Target = [Problem];

    fn deref(&self) -> &[Problem] {
        &self.0
    }
}

impl IntoIterator for Problems {
    type Item = Problem;
    type IntoIter = std::vec::IntoIter<Problem>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let [only] = self.0.as_slice() {
            return only.fmt(f);
        }
        write!(f, "{} problems:", self.0.len())?;
        self.0
            .iter()
            .try_for_each(|problem| write!(f, "\n  - {problem}"))
    }
}

// `fn main() -> Result<…>` prints its error with `Debug`.
impl fmt::Debug for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Problem {}

impl std::error::Error for Problems {}
