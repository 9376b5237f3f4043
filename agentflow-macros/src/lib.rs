//! The macros of agentflow. Use them through the `agentflow` crate, which documents them.
//!
//! Each macro parses its input into a tree that keeps the user's tokens, reports what it can see
//! to be wrong, and emits calls to the public builder. Types are left to rustc, under spans that
//! point at the user's code.

mod actor;
mod derive;
mod errors;
mod graph;
#[cfg(test)]
mod mangle;
mod options;
mod runtime;
mod template;

use proc_macro::TokenStream;

use crate::derive::Derive;

/// It derives `Serialize`, `Deserialize` and `JsonSchema` for a struct that is its own input.
#[proc_macro_attribute]
pub fn actor(options: TokenStream, item: TokenStream) -> TokenStream {
    actor::expand(options.into(), item.into()).into()
}

/// It expands to calls of `Graph::builder` and `NodeBuilder`.
#[proc_macro]
pub fn graph(input: TokenStream) -> TokenStream {
    graph::expand(input.into()).into()
}

/// Serde's `Serialize` derive, for crates that don't depend on serde themselves.
#[proc_macro_derive(Serialize, attributes(serde))]
pub fn serialize(item: TokenStream) -> TokenStream {
    Derive::Serialize.forward(item.into()).into()
}

/// Serde's `Deserialize` derive, for crates that don't depend on serde themselves.
#[proc_macro_derive(Deserialize, attributes(serde))]
pub fn deserialize(item: TokenStream) -> TokenStream {
    Derive::Deserialize.forward(item.into()).into()
}

/// Schemars' `JsonSchema` derive, for crates that don't depend on schemars themselves.
#[proc_macro_derive(JsonSchema, attributes(schemars, serde, validate, garde))]
pub fn json_schema(item: TokenStream) -> TokenStream {
    Derive::JsonSchema.forward(item.into()).into()
}

/// Removes the copy of an item that the derives above hand to serde and schemars.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn discard(_options: TokenStream, _item: TokenStream) -> TokenStream {
    TokenStream::new()
}
