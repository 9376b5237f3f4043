//! `graph!`.

mod ast;
mod closure;
mod code;
mod exits;
mod expand;
mod fallback;
mod header;
mod macro_calls;
mod names;
mod options;
mod parse;
mod repeat;
mod scope;
mod statement;
mod strays;

use proc_macro2::TokenStream;
use syn::parse::Parser;

use self::expand::Emitter;
use crate::{errors::Errors, runtime::Runtime};

pub fn expand(input: TokenStream) -> TokenStream {
    let runtime = &Runtime::find();
    let mut errors = Errors::default();
    let header = || header::parse.parse2(input.clone());
    match errors
        .check(header())
        .map(|header| parse::graph(header, runtime, &mut errors))
    {
        Some(graph) if errors.is_empty() => Emitter { runtime }.graph(&graph),
        _ => fallback::expression(errors.into_expression(), header().ok().as_ref()),
    }
}
