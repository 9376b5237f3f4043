//! Finds the expressions that leave a piece of Rust: `break`, `continue`, `return`, `?`, `.await`.

use syn::{
    Expr, Label, Lifetime, Stmt,
    visit_mut::{self, VisitMut},
};

/// Calls `found` on each expression whose target lies outside `statements`, innermost first.
pub fn in_statements(statements: &mut [Stmt], found: impl FnMut(&mut Expr)) {
    let mut exits = Exits::new(found);
    statements
        .iter_mut()
        .for_each(|statement| exits.visit_stmt_mut(statement));
}

/// The same for one expression.
pub fn in_expr(expr: &mut Expr, found: impl FnMut(&mut Expr)) {
    Exits::new(found).visit_expr_mut(expr);
}

struct Exits<F> {
    found: F,
    /// How many ordinary loops enclose the visitor.
    loops: usize,
    labels: Vec<Lifetime>,
}

impl<F: FnMut(&mut Expr)> Exits<F> {
    fn new(found: F) -> Self {
        Self {
            found,
            loops: 0,
            labels: Vec::new(),
        }
    }

    fn leaves(&self, label: Option<&Lifetime>) -> bool {
        label.map_or(self.loops == 0, |label| !self.labels.contains(label))
    }
}

impl<F: FnMut(&mut Expr)> VisitMut for Exits<F> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let (is_loop, label): (bool, Option<&Label>) = match &*expr {
            Expr::Closure(_) | Expr::Async(_) => return,
            Expr::ForLoop(each) => (true, each.label.as_ref()),
            Expr::While(repeat) => (true, repeat.label.as_ref()),
            Expr::Loop(repeat) => (true, repeat.label.as_ref()),
            Expr::Block(block) => (false, block.label.as_ref()),
            _ => (false, None),
        };
        let outer = (self.loops, self.labels.len());
        self.loops += usize::from(is_loop);
        self.labels.extend(label.map(|label| label.name.clone()));
        visit_mut::visit_expr_mut(self, expr);
        self.loops = outer.0;
        self.labels.truncate(outer.1);

        let leaves = match &*expr {
            Expr::Break(exit) => self.leaves(exit.label.as_ref()),
            Expr::Continue(exit) => self.leaves(exit.label.as_ref()),
            Expr::Return(_) | Expr::Try(_) | Expr::Await(_) => true,
            _ => false,
        };
        if leaves {
            (self.found)(expr);
        }
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
}
