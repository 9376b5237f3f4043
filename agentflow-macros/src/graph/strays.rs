//! Catches actors and commands in plain Rust, where they are only values and would never run.

use quote::quote_spanned;
use syn::{
    Expr, Ident, Stmt,
    spanned::Spanned,
    visit_mut::{self, VisitMut},
};

use super::names::is_capitalized;
use crate::runtime::{Runtime, generated_at};

/// Wraps what may be a node in a check that rustc fails if it is one.
pub struct Strays<'a>(pub &'a Runtime);

impl Strays<'_> {
    /// Checks `value`, and the statements inside it.
    pub fn refuse_in_value(&mut self, value: &mut Expr) {
        self.visit_expr_mut(value);
        self.refuse(value);
    }

    fn refuse(&self, value: &mut Expr) {
        if let Expr::Tuple(tuple) = value {
            tuple.elems.iter_mut().for_each(|part| self.refuse(part));
        } else if let Expr::Paren(meant) = value
            && may_be_node(&meant.expr)
        {
            // These parentheses say that the value is meant, so rustc must not call them unused.
            meant.paren_token = syn::token::Paren(generated_at(meant.paren_token.span.join()));
        } else if may_be_node(value) {
            let span = generated_at(value.span());
            let support = self.0.support(span);
            *value = Expr::Verbatim(quote_spanned! {span=>
                match (#value,) { (__value,) => #support::Probe::of(&__value).plain(__value) }
            });
        }
    }
}

impl VisitMut for Strays<'_> {
    fn visit_stmt_mut(&mut self, statement: &mut Stmt) {
        visit_mut::visit_stmt_mut(self, statement);
        match statement {
            Stmt::Local(syn::Local {
                init: Some(init), ..
            }) if init.diverge.is_none() => self.refuse(&mut init.expr),
            Stmt::Expr(expr, _) => self.refuse(expr),
            _ => {}
        }
    }

    fn visit_arm_mut(&mut self, arm: &mut syn::Arm) {
        self.refuse_in_value(&mut arm.body);
    }

    // An actor that a closure returns is on its way into a collection, as data.
    fn visit_expr_closure_mut(&mut self, _: &mut syn::ExprClosure) {}
}

/// Whether `expr` is written the way that actors and commands are.
pub fn may_be_node(expr: &Expr) -> bool {
    let ends_with = |function: &Expr, test: &dyn Fn(&[&Ident]) -> bool| match function {
        Expr::Path(path) => test(&Vec::from_iter(
            path.path.segments.iter().map(|part| &part.ident),
        )),
        _ => false,
    };
    let mut start = expr;
    while let Expr::MethodCall(call) = start {
        start = &call.receiver;
    }
    let is_constructor = |path: &[&Ident]| match path {
        [.., name, function] if *function == "new" => is_capitalized(name),
        _ => path.last().is_some_and(|name| is_capitalized(name)),
    };
    let is_command = |path: &[&Ident]| matches!(path, [.., name, _] if *name == "Command");
    match (expr, start) {
        (Expr::Struct(_), _) => true,
        (Expr::Path(_), _) => ends_with(expr, &is_constructor),
        (Expr::Call(call), _) if ends_with(&call.func, &is_constructor) => true,
        (_, Expr::Call(call)) => ends_with(&call.func, &is_command),
        _ => false,
    }
}
