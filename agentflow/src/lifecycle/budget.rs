//! Token and cost budgets.

use crate::trace::{FailureClass, NodeFailure, Usage};

/// What a node or a run may spend, and what it has.
#[derive(Debug, Clone)]
pub(super) struct Budget {
    /// "node" or "run".
    of: &'static str,
    max_tokens: Option<u64>,
    max_cost_usd: Option<f64>,
    tokens: u64,
    cost_usd: f64,
}

impl Budget {
    pub(super) fn new(
        of: &'static str,
        max_tokens: Option<u64>,
        max_cost_usd: Option<f64>,
    ) -> Self {
        Self {
            of,
            max_tokens,
            max_cost_usd,
            tokens: 0,
            cost_usd: 0.0,
        }
    }

    /// Counts what was reported. Preflight has refused a cost budget where the cost is unknown.
    pub(super) fn spend(&mut self, usage: Usage) {
        self.tokens = self.tokens.saturating_add(usage.total_tokens());
        self.cost_usd += usage.cost_usd.unwrap_or_default();
    }

    pub(super) fn check(&self) -> Result<(), NodeFailure> {
        let Self {
            of,
            tokens,
            cost_usd,
            ..
        } = *self;
        let message = match (self.max_tokens, self.max_cost_usd) {
            (Some(most), _) if tokens > most => {
                format!("the {of} has used {tokens} tokens, and its `max_tokens` is {most}")
            }
            (_, Some(most)) if cost_usd > most => {
                format!("the {of} has cost ${cost_usd:.4}, and its `max_cost_usd` is {most}")
            }
            _ => return Ok(()),
        };
        Err(NodeFailure::new(FailureClass::Budget, message))
    }
}
