//! `#[actor]`.

mod expand;
mod parse;
mod text;

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Expr, Ident, ItemStruct, LitStr, Type};

use self::text::Text;
use crate::errors::{Errors, error};

/// An actor as it was declared. What was wrong is reported already, and is left out or replaced,
/// so that the rest of the user's file still sees an actor.
struct Actor {
    item: ItemStruct,
    /// The type inside a newtype. `None` if the struct is its own input.
    wrapped: Option<Type>,
    id: String,
    version: String,
    output: Option<Type>,
    instructions: Option<Text>,
    resources: Vec<(LitStr, Expr)>,
    /// The names of the capabilities' marker types.
    requires: Vec<Ident>,
    artifacts: Vec<(LitStr, Text)>,
    computed_artifacts: Option<Expr>,
}

pub fn expand(options: TokenStream, item: TokenStream) -> TokenStream {
    let Ok(parsed) = syn::parse2::<ItemStruct>(item.clone()) else {
        let help = "an actor is a struct whose value is its input, as in `struct Reviewer { path: String }`";
        let problem =
            error(quote!(#[actor]), "`#[actor]` goes on a struct", help).into_compile_error();
        return quote!(#problem #item);
    };
    let mut errors = Errors::default();
    let mut tokens = Actor::parse(options, parsed, &mut errors).expand();
    tokens.extend(errors.into_items());
    tokens
}
