//! Classes the ways in which an agent's turn fails.

use std::fmt::Display;

use super::Ending;
use crate::{
    NameError,
    trace::{FailureClass, NodeFailure},
};

/// The most bytes of an agent's own words that a failure quotes. The log has the rest.
const QUOTE_BYTES: usize = 2000;

impl NodeFailure {
    /// A model request that the provider answered with this HTTP status, or did not answer.
    ///
    /// ```
    /// use agentflow::{NodeFailure, trace::FailureClass};
    ///
    /// let refused = NodeFailure::from_provider(Some(401), "invalid key");
    /// assert_eq!((refused.class, refused.transient), (FailureClass::Authentication, false));
    /// assert!(NodeFailure::from_provider(Some(503), "overloaded").transient);
    /// assert!(!NodeFailure::from_provider(Some(400), "no such model").transient);
    /// ```
    pub fn from_provider(status: Option<u16>, message: &str) -> Self {
        let message = &message[..message.floor_char_boundary(QUOTE_BYTES)];
        match status {
            Some(401 | 403) => Self::new(FailureClass::Authentication, message),
            Some(429) => Self::new(FailureClass::RateLimit, message),
            Some(408 | 409 | 500..) | None => Self::new(FailureClass::Provider, message),
            Some(_) => Self::new(FailureClass::Provider, message).transient(false),
        }
    }
}

/// Lets [`Adapter::prepare`](super::Adapter::prepare) name variables and files with `?`.
impl From<NameError> for NodeFailure {
    fn from(error: NameError) -> Self {
        Self::new(FailureClass::Exception, error)
    }
}

impl Ending<'_> {
    /// What the agent's terminal event said, if it printed one and the exit agrees.
    ///
    /// With no `outcome`, or a good one and a non-zero exit code, the turn failed, and the failure
    /// quotes the end of the standard error.
    pub fn confirm<T>(
        &self,
        agent: impl Display,
        outcome: Option<Result<T, NodeFailure>>,
    ) -> Result<T, NodeFailure> {
        match outcome {
            Some(Ok(value)) if self.exit.is_none_or(|exit| exit.code == 0) => Ok(value),
            Some(Err(failure)) => Err(failure),
            _ => Err(self.unfinished(agent)),
        }
    }

    fn unfinished(&self, agent: impl Display) -> NodeFailure {
        let (class, how) = match self.exit {
            Some(exit) if exit.out_of_memory => (
                FailureClass::OutOfMemory,
                "ran out of memory; raise the target's limit".into(),
            ),
            Some(exit) if matches!(exit.code, 126 | 127) => (
                FailureClass::Infrastructure,
                "could not be started; is it installed on the target?".into(),
            ),

            Some(exit) if exit.code != 0 => (
                FailureClass::Agent,
                format!("exited with code {}", exit.code),
            ),
            _ => (FailureClass::Agent, "ended without finishing".into()),
        };
        let mut failure = NodeFailure::new(class, format_args!("{agent} {how}")).transient(false);
        failure.exit_code = self.exit.map(|exit| exit.code);
        if !self.last_words().is_empty() {
            failure.message = format!("{}\n{}", failure.message, self.last_words());
        }
        failure
    }

    /// The end of the standard error.
    pub(super) fn last_words(&self) -> &str {
        let text = self.stderr.trim();
        &text[text.ceil_char_boundary(text.len().saturating_sub(QUOTE_BYTES))..]
    }
}

/// The HTTP error status that `text` starts with.
pub(super) fn leading_status(text: &str) -> Option<u16> {
    let digits = text.split(|c: char| !c.is_ascii_digit()).next()?;
    let status = digits.parse().ok()?;
    (400..600).contains(&status).then_some(status)
}
