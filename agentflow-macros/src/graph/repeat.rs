//! Reads a `loop`: the values that it carries, its nodes, and the statements between them.

use std::rc::Rc;

use proc_macro2::Span;
use quote::{quote, quote_spanned};
use syn::{
    Expr, ExprLoop, Ident, Lifetime, Stmt, parse_quote, spanned::Spanned, visit_mut::VisitMut,
};

use super::{
    ast::{Code, Loop, Stage},
    code::misplaced_exit,
    exits,
    names::{FreeNames, key},
    options::is_node_attribute,
    parse::{Locals, Reader},
    scope::{Meaning, Source, SourceKind},
    statement::{Let, Statement, unnamed},
    strays::Strays,
};
use crate::{options::Setting, runtime::generated_at};

/// A `let mut`.
pub struct Carried {
    name: Ident,
    /// The same `let`, without the `mut`.
    statement: Stmt,
}

/// The loop whose round is being read.
struct Round {
    label: Option<Lifetime>,
    carried: Rc<Source>,
    has_break: bool,
}

impl Reader<'_> {
    /// Keeps a `let mut` for the next loop.
    pub(super) fn carry(&mut self, binding: Let, locals: &mut Locals) {
        let Let {
            attributes,
            name,
            stated,
            value,
            ..
        } = binding;
        if let Some(attribute) = attributes
            .iter()
            .find(|attribute| is_node_attribute(attribute))
        {
            let help = "move it down to the `let` of the loop";
            self.errors.add(
                attribute,
                "a `let mut` is not a node, so it takes no options",
                help,
            );
        }
        self.scope.set(&name, Meaning::Carried);
        let stated = stated.map(|stated| quote!(: #stated));
        let statement = parse_quote!(let #name #stated = #value;);
        locals.carried.push(Carried { name, statement });
    }

    /// A `let mut` is evaluated when its loop starts, so what it reads must not change before that.
    pub(super) fn refuse_stale_first_values(&mut self, statements: &[Statement]) {
        let mut changed = Vec::new();
        for statement in statements.iter().rev() {
            match statement {
                Statement::Expr { expr, .. } => {
                    let names = FreeNames::of_statements(&[Stmt::Expr(
                        expr.clone(),
                        Some(Default::default()),
                    )]);
                    changed.extend(names.assigned.iter().chain(&names.altered).map(key));
                }
                Statement::Let(binding) if binding.mutability.is_some() => {
                    let mut names = FreeNames::of_expr(&binding.value).mentions.into_iter();
                    if let Some(stale) = names.find(|read| changed.contains(&key(&read.name))) {
                        self.errors.add(
                            &stale.name,
                            format!(
                                "`{}` gets a new value between this `let mut` and its loop",
                                stale.name
                            ),
                            "move the `let mut` down to just above the loop",
                        );
                    }
                }
                Statement::Let(binding) if matches!(binding.value, Expr::Loop(_)) => {
                    changed.clear()
                }
                Statement::Let(binding) => changed.push(key(&binding.name)),
            }
        }
    }

    pub(super) fn repeat(
        &mut self,
        repeat: ExprLoop,
        max_rounds: Option<Setting>,
        locals: &mut Locals,
    ) -> Loop {
        let max_rounds = max_rounds.map(|setting| self.option_value(&setting));
        let max_rounds = max_rounds.and_then(|value| self.errors.check(value));
        let (names, first) = self.first_values(repeat.loop_token.span, locals);
        let mut inner = Locals {
            taken: names.iter().map(key).collect(),
            ..Locals::default()
        };
        let carried = self.scope.source(names, SourceKind::Owned);
        self.scope.enter();
        self.scope.bind(&carried);

        let errors_before = self.errors.len();
        let mut round = Round {
            label: repeat.label.map(|label| label.name),
            carried,
            has_break: false,
        };
        let mut stages = Vec::new();
        let mut step = Vec::new();
        for statement in self.enter(repeat.body) {
            match statement {
                Statement::Let(binding) => {
                    stages.extend(self.step(std::mem::take(&mut step), &mut round, false));
                    stages.extend(
                        self.binding(*binding, &mut inner)
                            .map(|node| Stage::Node(Box::new(node))),
                    );
                }
                Statement::Expr {
                    attributes, expr, ..
                } if attributes.iter().any(is_node_attribute) => {
                    self.errors.push(unnamed(&expr));
                }
                Statement::Expr {
                    expr, semicolon, ..
                } => step.push(Stmt::Expr(expr, semicolon)),
            }
        }
        stages.extend(self.step(step, &mut round, true));
        self.scope.leave();
        self.scope.leave();

        if !round.has_break && self.errors.len() == errors_before {
            let help = "end it when its work is done, as in `if tests.success() { break patch; }`";
            self.errors.add(
                repeat.loop_token,
                "this `loop` has no `break`, so it could only fail",
                help,
            );
        }
        Loop {
            max_rounds: max_rounds.unwrap_or(Expr::PLACEHOLDER),
            carried: round.carried,
            first,
            round: stages,
        }
    }

    /// Takes the waiting `let mut`s, and returns their names and the code that evaluates them.
    fn first_values(&mut self, span: Span, locals: &mut Locals) -> (Vec<Ident>, Code) {
        let (names, mut statements): (Vec<_>, Vec<_>) = locals
            .carried
            .drain(..)
            .map(|carried| (carried.name, carried.statement))
            .unzip();
        names.iter().for_each(|name| self.scope.unset(name));
        let uses = self.uses(&FreeNames::of_statements(&statements), &[]);
        for name in &names {
            self.scope.set(name, Meaning::Carried);
            // The next loop may carry a value of the same name.
            locals.taken.remove(&key(name));
        }
        exits::in_statements(&mut statements, |exit| {
            self.errors.push(misplaced_exit(exit))
        });
        statements
            .iter_mut()
            .for_each(|statement| Strays(self.runtime).visit_stmt_mut(statement));
        (
            names,
            Code {
                tokens: quote!(#(#statements)*),
                uses,
                span,
            },
        )
    }

    /// Turns the statements between two nodes into the body of a closure that decides how the
    /// loop goes on. It returns early for a `break`.
    fn step(
        &mut self,
        mut statements: Vec<Stmt>,
        round: &mut Round,
        is_last: bool,
    ) -> Option<Stage> {
        let span = statements.first()?.span();
        let mut uses = self.uses(&FreeNames::of_statements(&statements), &round.carried.names);
        uses.carry(&round.carried);

        let skip = Lifetime::new("'__step", Span::mixed_site());
        let mut skips = false;
        for statement in &mut statements {
            let names = FreeNames::of_statements(std::slice::from_ref(statement));
            let is_carried = |name: &Ident| {
                round
                    .carried
                    .names
                    .iter()
                    .any(|other| key(other) == key(name))
            };
            let mut has_effect = !names.assigned.is_empty() || names.altered.iter().any(is_carried);
            let Stmt::Expr(expr, _) = statement else {
                continue;
            };
            exits::in_expr(expr, |exit| {
                has_effect = true;
                let is_ours = |label: &Option<Lifetime>| label.is_none() || *label == round.label;
                match exit {
                    Expr::Break(end) if is_ours(&end.label) => {
                        round.has_break = true;
                        let mut value = end.expr.take().map_or_else(|| parse_quote!(()), |value| *value);
                        Strays(self.runtime).refuse_in_value(&mut value);
                        let span = generated_at(end.break_token.span);
                        *exit = Expr::Verbatim(quote_spanned!(span=> return ::std::ops::ControlFlow::Break(#value)));
                    }
                    Expr::Continue(next) if is_ours(&next.label) && is_last => {
                        skips = true;
                        *exit = Expr::Verbatim(quote!(break #skip));
                    }
                    Expr::Break(end) => self.errors.add(
                        &end.label,
                        "a `break` ends only the `loop` that it stands in",
                        "break out of this loop with a value, and let the outer loop test that value",
                    ),
                    _ => self.errors.push(misplaced_exit(exit)),
                }
            });
            if !has_effect && !matches!(expr, Expr::Macro(_)) {
                self.errors.push(unnamed(expr));
            }
            Strays(self.runtime).visit_stmt_mut(statement);
        }
        let label = skips.then(|| quote!(#skip:));
        Some(Stage::Step(Code {
            tokens: quote!(let () = #label { #(#statements)* };),
            uses,
            span,
        }))
    }
}
