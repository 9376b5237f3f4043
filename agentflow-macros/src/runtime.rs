//! How an expansion names the `agentflow` crate, and where its tokens claim to be.

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::{Ident, Span, TokenStream};
use quote::quote_spanned;

/// The `agentflow` crate, under the name that the user's manifest gives it.
pub struct Runtime(String);

impl Runtime {
    pub fn find() -> Self {
        match crate_name("agentflow") {
            Ok(FoundCrate::Name(name)) => Self(name),
            Ok(FoundCrate::Itself) | Err(_) => Self("agentflow".into()),
        }
    }

    /// The path of the crate's root.
    pub fn root(&self, span: Span) -> TokenStream {
        let name = Ident::new(&self.0, span);
        quote_spanned!(span=> ::#name)
    }

    /// The path of the module that holds what only expansions use.
    pub fn support(&self, span: Span) -> TokenStream {
        let root = self.root(span);
        quote_spanned!(span=> #root::macro_support)
    }

    /// The path of a re-exported crate, as serde's and schemars' `crate` options take it.
    pub fn reexport(&self, name: &str) -> String {
        format!("::{}::macro_support::{name}", self.0)
    }
}

/// A span for generated code that stands for the user's tokens at `span`.
///
/// Errors point at the user's tokens, while lints and name resolution see a macro's own code.
pub fn generated_at(span: Span) -> Span {
    Span::mixed_site().located_at(span)
}
