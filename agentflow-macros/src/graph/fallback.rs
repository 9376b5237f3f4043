//! What a graph with mistakes expands to, beside the errors.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{
    Expr, Ident, Stmt,
    visit::{self, Visit},
};

use super::{header::Header, names::as_name};

/// An expression that reports `errors`, and still names the types and functions that the graph
/// does. Without that, rustc would call their imports unused.
pub fn expression(errors: TokenStream, header: Option<&Header>) -> TokenStream {
    let mut paths = Paths::default();
    if let Some(header) = header {
        header
            .settings
            .iter()
            .flat_map(|setting| setting.parse_value())
            .for_each(|value| paths.visit_expr(&value));
        paths.visit_block(&header.body);
    }
    let is_local =
        |function: &&Expr| as_name(function).is_some_and(|name| paths.locals.contains(name));
    let functions = paths
        .functions
        .iter()
        .filter(|function| !is_local(function));
    let structs = &paths.structs;
    // A method of an erroneous value takes any arguments, and its result fits anywhere.
    quote!(#errors.ignore(#(&#functions,)* #(|#structs { .. }| (),)*))
}

#[derive(Default)]
struct Paths {
    functions: Vec<Expr>,
    structs: Vec<syn::Path>,
    locals: Vec<Ident>,
}

impl Visit<'_> for Paths {
    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Call(call) if matches!(*call.func, Expr::Path(_)) => {
                self.functions.push((*call.func).clone())
            }
            Expr::Struct(literal) if literal.qself.is_none() => {
                self.structs.push(literal.path.clone())
            }
            _ => {}
        }
        visit::visit_expr(self, expr);
    }

    fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
        self.locals.push(pattern.ident.clone());
    }

    fn visit_block(&mut self, block: &syn::Block) {
        // What a block declares for itself could not be found outside it.
        if !block
            .stmts
            .iter()
            .any(|statement| matches!(statement, Stmt::Item(_)))
        {
            visit::visit_block(self, block);
        }
    }
}
