//! Reads the plain Rust inside a graph: input expressions, `async` blocks and results.

use quote::{ToTokens, quote, quote_spanned};
use syn::{Expr, ExprAsync, Ident, Stmt, spanned::Spanned};

use super::{
    ast::{Code, Work},
    exits,
    names::{FreeNames, as_name, key},
    parse::Reader,
    scope::Uses,
    strays::{Strays, may_be_node},
};
use crate::{errors::error, runtime::generated_at};

impl Reader<'_> {
    /// An expression that is evaluated once the nodes that it names have finished.
    pub(super) fn expression(&mut self, expr: Expr) -> Code {
        let uses = self.uses(&FreeNames::of_expr(&expr), &[]);
        self.pure(expr, uses, false)
    }

    /// An actor, a command or a graph. With no inputs it is evaluated while the graph is built,
    /// where `?` passes on the error of a function that builds a graph.
    pub(super) fn leaf(&mut self, mut expr: Expr) -> Work {
        let uses = self.uses(&FreeNames::of_expr(&expr), &[]);
        let mut tries = false;
        exits::in_expr(&mut expr, |exit| tries |= matches!(exit, Expr::Try(_)));
        // A condition may be all that keeps `topic.unwrap()` from panicking.
        let must_wait = self.is_conditional && may_be_node(&expr) && !matches!(expr, Expr::Path(_));
        let is_known = uses.inputs.is_empty() && (tries || !must_wait);
        Work::Leaf {
            code: self.pure(expr, uses, is_known),
            is_known,
        }
    }

    /// The last expression of a body.
    pub(super) fn result(&mut self, mut expr: Expr) -> Code {
        let code = self.expression(expr.clone());
        Strays(self.runtime).refuse_in_value(&mut expr);
        Code {
            tokens: expr.into_token_stream(),
            ..code
        }
    }

    fn pure(&mut self, mut expr: Expr, uses: Uses, may_try: bool) -> Code {
        exits::in_expr(&mut expr, |exit| {
            if !(may_try && matches!(exit, Expr::Try(_))) {
                self.errors.push(misplaced_exit(exit));
            }
        });
        let tokens = expr.into_token_stream();
        Code {
            span: tokens.span(),
            tokens,
            uses,
        }
    }

    /// The statements of an `async` node. `has_type` says whether its `let` states a type.
    pub(super) fn task(&mut self, task: ExprAsync, has_type: bool) -> Code {
        let mut statements = task.block.stmts;
        let uses = self.uses(&FreeNames::of_statements(&statements), &[]);
        let mut returns = false;
        exits::in_statements(&mut statements, |exit| match exit {
            Expr::Return(early) => {
                returns = true;
                let value = early
                    .expr
                    .as_ref()
                    .map_or_else(|| quote!(()), ToTokens::to_token_stream);
                let span = generated_at(early.return_token.span);
                *exit =
                    Expr::Verbatim(quote_spanned!(span=> return ::std::result::Result::Ok(#value)));
            }
            Expr::Break(_) | Expr::Continue(_) => self.errors.push(misplaced_exit(exit)),
            _ => {}
        });
        // With nothing to tell its error type, this `Ok` can only be a habit from `async fn`.
        if let Some(Stmt::Expr(Expr::Call(call), None)) = statements.last()
            && as_name(&call.func).is_some_and(|name| name == "Ok")
            && !returns
            && !has_type
        {
            let help =
                "remove the `Ok`; the last expression is the node's value, and `?` fails the node";
            self.errors.add(
                &call.func,
                "an `async` node does not wrap its value in `Ok`",
                help,
            );
        }
        Code {
            tokens: quote!(#(#statements)*),
            uses,
            span: task.async_token.span,
        }
    }

    /// Resolves `names`, of which only `assignable` may be assigned to.
    pub(super) fn uses(&mut self, names: &FreeNames, assignable: &[Ident]) -> Uses {
        let is_assignable = |name| assignable.iter().any(|other| key(other) == key(name));
        if let Some(name) = names.assigned.iter().find(|&name| !is_assignable(name)) {
            self.errors.add(
                name,
                format!("`{name}` cannot be assigned to here"),
                format!(
                    "a node returns its result; to change a value from round to round, put `let mut {name} = …;` before a `loop` and assign to it between that loop's nodes"
                ),
            );
            return Uses::default();
        }
        self.scope.resolve(names, self.errors)
    }
}

/// The error for an exit that has nowhere to go.
pub fn misplaced_exit(exit: &Expr) -> syn::Error {
    const IN_A_LOOP: &str =
        "it belongs between the nodes of a `loop`, as in `if tests.success() { break patch; }`";
    const IN_A_TASK: &str = "compute the value in an `async { … }` node, and use that node here";
    match exit {
        Expr::Break(exit) => error(exit.break_token, "`break` cannot be used here", IN_A_LOOP),
        Expr::Continue(exit) => error(
            exit.continue_token,
            "`continue` cannot be used here",
            "it belongs after the last node of a `loop`; to skip nodes, put them in a `let name = if … { … };`",
        ),
        Expr::Try(exit) => error(
            exit.question_token,
            "only an `async` node can fail with `?`",
            IN_A_TASK,
        ),
        Expr::Await(exit) => error(
            exit.await_token,
            "only an `async` node can `.await`",
            IN_A_TASK,
        ),
        other => error(
            other,
            "`return` cannot leave a graph",
            "a body yields its last expression, and a `loop` yields with `break`",
        ),
    }
}
