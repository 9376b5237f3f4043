//! Lowers an output type's schema to what an agent accepts, and raises the answer back.
//!
//! | In the output type | What the agent is asked for |
//! |---|---|
//! | A root that is not a struct | An object whose one property is [`WRAPPER`] |
//! | A tuple | An object with `item0`, `item1` and so on |
//! | An enum | `anyOf`, with flattened and tag fields merged into each variant |
//! | An optional field, if [`Dialect::Strict`] | A required field that may be null |
//! | A map, if [`Dialect::Strict`] | An object whose `entries` are `key` and `value` pairs |
//! | A 64-bit integer, if [`Dialect::Tool`] | A number, or digits in a string past 2^53 |
//!
//! A lowered schema may allow more than the original, which the orchestrator checks afterwards.

mod emit;
mod raise;
mod shape;
#[cfg(test)]
mod tests;

use schemars::Schema;
use serde_json::Value;

use self::shape::{Shape, Shapes};
use super::Request;
use crate::{
    Problem, Problems,
    trace::{FailureClass, NodeFailure},
};

/// The property that holds an answer which is not a struct.
pub(crate) const WRAPPER: &str = "agentflow_value";

/// The tool through which an agent of [`Dialect::Tool`] answers. Claude Code chose the name.
pub(crate) const OUTPUT_TOOL: &str = "StructuredOutput";

/// The largest integer that a JavaScript number holds exactly.
const MAX_SAFE_INTEGER: i64 = (1 << 53) - 1;

/// A subset of JSON Schema.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    /// OpenAI's strict mode, in which every object is closed and every property required.
    Strict,
    /// The parameters of a tool in a JavaScript agent. Claude Code reads them as draft 7 and its
    /// provider as draft 2020-12, so only what means the same in both is used.
    Tool,
}

/// A schema in one dialect, and the way back from it.
pub(super) struct Lowered {
    shapes: Shapes,
    dialect: Dialect,
    schema: Value,
}

impl Lowered {
    /// Lowers `schema`, or names each field that the dialect can't express.
    pub fn new(schema: &Schema, dialect: Dialect) -> Result<Self, Problems> {
        let shapes = Shapes::parse(schema);
        let schema = emit::schema(&shapes, dialect)?;
        Ok(Self {
            shapes,
            dialect,
            schema,
        })
    }

    /// Lowers the request's schema, if it has one.
    pub fn for_request(
        request: &Request<'_>,
        dialect: Dialect,
    ) -> Result<Option<Self>, NodeFailure> {
        let lowered = request.output.map(|schema| Self::new(schema, dialect));
        (lowered.transpose())
            .map_err(|problems| NodeFailure::new(FailureClass::Exception, problems))
    }

    /// What [`new`](Self::new) would refuse.
    pub fn problems(
        schema: Option<&Schema>,
        dialect: Dialect,
    ) -> impl Iterator<Item = Problem> + use<> {
        let refused = schema.and_then(|schema| Self::new(schema, dialect).err());
        refused.into_iter().flatten()
    }

    /// The schema to give to the agent.
    pub fn schema(&self) -> &Value {
        &self.schema
    }

    /// Raises the arguments of [`OUTPUT_TOOL`], if it was called.
    pub fn raise_call(&self, arguments: Option<Value>) -> Result<Value, String> {
        let missing = || format!("the turn ended without a valid call of the {OUTPUT_TOOL} tool");
        self.raise(arguments.ok_or_else(missing)?)
    }

    /// Brings an answer into the original shape. A part that fits neither shape is left as it is,
    /// for validation to report.
    pub fn raise(&self, mut answer: Value) -> Result<Value, String> {
        if self.shapes.root_struct().is_none()
            && let Some(value) = answer.get_mut(WRAPPER)
        {
            answer = value.take();
        }
        self.raise_node(&self.shapes.root, answer)
    }
}

impl Shapes {
    /// The root, if it can be a tool's parameters as it is.
    fn root_struct(&self) -> Option<&Shape> {
        // Anthropic refuses other names at the top of a tool's schema.
        let is_plain = |name: &str| {
            let allowed = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
            (1..=64).contains(&name.len()) && name.chars().all(allowed)
        };
        match self.alternatives(&self.root)[..] {
            [shape @ Shape::Struct { fields, rest: None }] => fields
                .iter()
                .all(|field| is_plain(&field.name))
                .then_some(shape),
            _ => None,
        }
    }
}

/// The property that stands for one place in a tuple.
fn item_name(index: usize) -> String {
    format!("item{index}")
}
