//! `graph!`.

mod ast;
mod closure;
mod code;
mod exits;
mod expand;
mod macro_calls;
mod names;
mod options;
mod parse;
mod repeat;
mod scope;

use proc_macro2::TokenStream;

use self::expand::Emitter;
use crate::{errors::Errors, runtime::Runtime};

pub fn expand(input: TokenStream) -> TokenStream {
    let runtime = &Runtime::find();
    let mut errors = Errors::default();
    match parse::graph(input, runtime, &mut errors) {
        Some(graph) if errors.is_empty() => Emitter { runtime }.graph(&graph),
        _ => errors.into_expression(),
    }
}
