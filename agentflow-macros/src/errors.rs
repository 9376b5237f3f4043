//! Collects mistakes, so that one `cargo check` shows them all.

use std::fmt::Display;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

/// The mistakes found so far.
#[derive(Default)]
pub struct Errors(Vec<syn::Error>);

impl Errors {
    /// Reports what is wrong at `tokens`, and what to do about it.
    pub fn add(&mut self, tokens: impl ToTokens, problem: impl Display, help: impl Display) {
        self.0.push(error(tokens, problem, help));
    }

    pub fn push(&mut self, error: syn::Error) {
        self.0.push(error);
    }

    /// The value of `result`, or `None` once its error is recorded.
    pub fn check<T>(&mut self, result: syn::Result<T>) -> Option<T> {
        result.map_err(|error| self.0.extend(error)).ok()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The errors as items.
    pub fn into_items(self) -> TokenStream {
        self.0.iter().map(syn::Error::to_compile_error).collect()
    }

    /// The errors as one expression. rustc gives it a type that fits anywhere, so the code around
    /// it is still checked and reports nothing more about it.
    pub fn into_expression(self) -> TokenStream {
        let errors = self.0.iter().map(syn::Error::to_compile_error);
        quote!((#(#errors,)*).0)
    }
}

/// An error that says what is wrong at `tokens`, and what to do about it.
pub fn error(tokens: impl ToTokens, problem: impl Display, help: impl Display) -> syn::Error {
    syn::Error::new_spanned(tokens, format!("{problem}\nhelp: {help}"))
}

/// The one of `known` that `name` is probably a misspelling of.
pub fn nearest<'a>(name: &str, known: &[&'a str]) -> Option<&'a str> {
    let distance = |other: &str| strsim::damerau_levenshtein(&name.to_lowercase(), other);
    let nearest = known.iter().copied().min_by_key(|other| distance(other));
    nearest.filter(|other| distance(other) <= name.len().max(other.len()).div_ceil(3))
}

/// Help for a name that is not among `known`: the nearest one, or else all of them.
pub fn suggest(name: &str, known: &[&str]) -> String {
    match nearest(name, known) {
        Some(other) => format!("did you mean `{other}`?"),
        None if known.is_empty() => "remove it".into(),
        None => format!("choose from `{}`", known.join("`, `")),
    }
}
