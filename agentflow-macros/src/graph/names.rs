//! Finds the variables that a piece of Rust uses without declaring them.

use std::collections::HashSet;

use syn::{
    BinOp, Block, Expr, Ident, Pat, Stmt,
    ext::IdentExt,
    visit::{self, Visit},
};

/// The standard library's methods whose last argument is a function.
#[rustfmt::skip]
const TAKES_A_FUNCTION: &[&str] = &[
    "all", "and_then", "any", "filter", "filter_map", "find_map", "flat_map", "fold", "for_each",
    "inspect", "inspect_err", "is_err_and", "is_none_or", "is_ok_and", "is_some_and", "map",
    "map_err", "map_or", "map_or_else", "map_while", "max_by", "max_by_key", "min_by", "min_by_key",
    "ok_or_else", "or_else", "or_insert_with", "partition", "position", "reduce", "retain",
    "skip_while", "sort_by", "sort_by_key", "sort_unstable_by", "sort_unstable_by_key",
    "take_while", "then", "try_fold", "try_for_each", "unwrap_or_else",
];

/// One use of a variable.
pub struct Mention {
    pub name: Ident,
    /// `false` where it may be a function, or a mere word in a macro whose syntax is unknown.
    pub is_certain: bool,
}

/// The free variables of the code that has been visited.
#[derive(Default)]
pub struct FreeNames {
    /// Every use, in source order.
    pub mentions: Vec<Mention>,
    /// Those that are assigned to.
    pub assigned: Vec<Ident>,
    /// Those that are assigned to in part, borrowed mutably, or have a method called for its effect.
    pub altered: Vec<Ident>,
    /// Whether it may use a variable in a way that is not among the mentions.
    pub may_hide: bool,
    /// The names that are declared where the visitor stands.
    declared: Vec<String>,
}

/// A variable's name as text, the same with and without `r#`.
pub fn key(name: &Ident) -> String {
    name.unraw().to_string()
}

/// Whether `name` is spelled like a constant, a unit struct or a variant.
pub fn is_capitalized(name: &Ident) -> bool {
    key(name)
        .trim_start_matches('_')
        .starts_with(char::is_uppercase)
}

/// The variables that `pattern` declares.
pub fn bindings(pattern: &Pat) -> Vec<Ident> {
    #[derive(Default)]
    struct Bindings(Vec<Ident>);

    impl Visit<'_> for Bindings {
        fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
            if !is_capitalized(&pattern.ident) {
                self.0.push(pattern.ident.clone());
            }
            visit::visit_pat_ident(self, pattern);
        }

        fn visit_expr(&mut self, _guard: &Expr) {}
    }

    let mut found = Bindings::default();
    found.visit_pat(pattern);
    // Each alternative of an or-pattern declares the same names.
    let mut seen = HashSet::new();
    found.0.retain(|name| seen.insert(key(name)));
    found.0
}

/// The name that `expr` consists of.
pub fn as_name(expr: &Expr) -> Option<&Ident> {
    match expr {
        Expr::Path(path) if path.qself.is_none() => path.path.get_ident(),
        Expr::Group(group) => as_name(&group.expr),
        _ => None,
    }
}

/// The variable that an expression such as `*a.b[0].c()` starts from.
fn root(expr: &Expr) -> Option<&Ident> {
    match expr {
        Expr::Field(field) => root(&field.base),
        Expr::Index(index) => root(&index.expr),
        Expr::MethodCall(call) => root(&call.receiver),
        Expr::Paren(inner) => root(&inner.expr),
        Expr::Unary(unary) => root(&unary.expr),
        _ => as_name(expr),
    }
}

fn is_compound_assignment(operator: &BinOp) -> bool {
    use BinOp::*;
    matches!(
        operator,
        AddAssign(_)
            | SubAssign(_)
            | MulAssign(_)
            | DivAssign(_)
            | RemAssign(_)
            | BitXorAssign(_)
            | BitAndAssign(_)
            | BitOrAssign(_)
            | ShlAssign(_)
            | ShrAssign(_)
    )
}

impl FreeNames {
    pub fn of_expr(expr: &Expr) -> Self {
        let mut names = Self::default();
        names.visit_expr(expr);
        names
    }

    pub fn of_statements(statements: &[Stmt]) -> Self {
        let mut names = Self::default();
        names.visit_statements(statements);
        names
    }

    pub(super) fn mention(&mut self, name: &Ident, is_certain: bool) {
        if self.is_free(name) {
            let name = name.clone();
            self.mentions.push(Mention { name, is_certain });
        }
    }

    pub(super) fn declare(&mut self, name: &Ident) {
        self.declared.push(key(name));
    }

    /// Runs `visit`, and then forgets what it declared.
    pub(super) fn scoped(&mut self, visit: impl FnOnce(&mut Self)) {
        let outer = self.declared.len();
        visit(self);
        self.declared.truncate(outer);
    }

    fn is_free(&self, name: &Ident) -> bool {
        !self.declared.contains(&key(name))
    }

    fn alter(&mut self, place: &Expr) {
        self.altered
            .extend(root(place).filter(|name| self.is_free(name)).cloned());
    }

    fn assign(&mut self, place: &Expr) {
        match (place, as_name(place)) {
            (Expr::Tuple(places), _) => places.elems.iter().for_each(|place| self.assign(place)),
            (_, Some(name)) if self.is_free(name) => self.assigned.push(name.clone()),
            _ => self.alter(place),
        }
    }

    fn visit_statements(&mut self, statements: &[Stmt]) {
        // A function can be named before the statement that defines it.
        for statement in statements {
            if let Stmt::Item(syn::Item::Fn(function)) = statement {
                self.declare(&function.sig.ident);
            }
        }
        for statement in statements {
            match statement {
                Stmt::Expr(expr, _) => self.visit_effect(expr),
                _ => self.visit_stmt(statement),
            }
        }
    }

    /// Visits an expression that may be there for its effect.
    fn visit_effect(&mut self, expr: &Expr) {
        if let Expr::MethodCall(_) = expr {
            self.alter(expr);
        }
        self.visit_expr(expr);
    }
}

impl Visit<'_> for FreeNames {
    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Path(_) => {
                if let Some(name) = as_name(expr) {
                    self.mention(name, true);
                }
            }
            // What is called by name is a function. A copy of a generic one would fix its types.
            Expr::Call(call) if let Some(function) = as_name(&call.func) => {
                self.may_hide |= !is_capitalized(function);
                call.args
                    .iter()
                    .for_each(|argument| self.visit_expr(argument));
            }
            // The same goes for what `map` and its like are given, unless that is a name of the graph.
            Expr::MethodCall(call)
                if TAKES_A_FUNCTION.iter().any(|method| call.method == method)
                    && let Some(function) = call.args.last().and_then(as_name) =>
            {
                self.visit_expr(&call.receiver);
                call.args
                    .iter()
                    .take(call.args.len() - 1)
                    .for_each(|argument| self.visit_expr(argument));
                self.mention(function, false);
                self.may_hide = true;
            }
            Expr::Closure(_) | Expr::While(_) => self.scoped(|this| visit::visit_expr(this, expr)),
            Expr::Let(binding) => {
                self.visit_expr(&binding.expr);
                self.visit_pat(&binding.pat);
            }
            Expr::If(branch) => {
                self.scoped(|this| {
                    this.visit_expr(&branch.cond);
                    this.visit_block(&branch.then_branch);
                });
                if let Some((_, otherwise)) = &branch.else_branch {
                    self.visit_expr(otherwise);
                }
            }
            Expr::ForLoop(each) => {
                self.visit_expr(&each.expr);
                self.scoped(|this| {
                    this.visit_pat(&each.pat);
                    this.visit_block(&each.body);
                });
            }
            _ => {
                match expr {
                    Expr::Assign(assign) => self.assign(&assign.left),
                    Expr::Binary(binary) if is_compound_assignment(&binary.op) => {
                        self.assign(&binary.left);
                    }
                    Expr::Reference(borrow) if borrow.mutability.is_some() => {
                        self.alter(&borrow.expr);
                    }
                    _ => {}
                }
                visit::visit_expr(self, expr);
            }
        }
    }

    fn visit_block(&mut self, block: &Block) {
        self.scoped(|this| this.visit_statements(&block.stmts));
    }

    fn visit_local(&mut self, local: &syn::Local) {
        if let Some(init) = &local.init {
            self.visit_local_init(init);
        }
        self.visit_pat(&local.pat);
    }

    fn visit_arm(&mut self, arm: &syn::Arm) {
        self.scoped(|this| {
            this.visit_pat(&arm.pat);
            this.visit_effect(&arm.body);
        });
    }

    fn visit_pat(&mut self, pattern: &Pat) {
        bindings(pattern).iter().for_each(|name| self.declare(name));
        if let Pat::Guard(guarded) = pattern {
            self.visit_expr(&guarded.guard);
        }
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_macro_arguments(call);
    }

    // None of these can refer to a local variable.
    fn visit_item(&mut self, _: &syn::Item) {}
    fn visit_type(&mut self, _: &syn::Type) {}
    fn visit_attribute(&mut self, _: &syn::Attribute) {}
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The free names of `code`, with a `?` after the uncertain ones.
    fn free(code: &str) -> String {
        let names = FreeNames::of_expr(&syn::parse_str(code).unwrap());
        let show = |m: &Mention| format!("{}{}", key(&m.name), if m.is_certain { "" } else { "?" });
        names
            .mentions
            .iter()
            .map(show)
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn only_variables_count() {
        for (code, expected) in [
            ("Role { a, b: c.d, ..e }", "a c e"),
            ("f(a).g(b, m::c, (h)(r#type))", "a b h type"),
            ("a.map(|b| b + c).chain(b)", "a c b"),
            ("{ let a = a + 1; let b = a; b + c }", "a c"),
            ("{ let Some(a) = b else { return a }; a }", "b a"),
            ("if let Some(a) = b && a > c { a } else { a }", "b c a"),
            ("match a { X { b, c: d } if b > c => d, _ => b }", "a c b"),
            ("for a in a { a; } ", "a"),
            ("while let Some(a) = b { a; }", "b"),
            ("a.map(b).fold(c, d).get(e)", "a b? c d? e"),
            ("{ a.map(f); fn f(b: u8) { b; } }", "a"),
        ] {
            assert_eq!(free(code), expected, "{code}");
        }
    }

    #[test]
    fn macros_are_read_by_their_syntax() {
        for (code, expected) in [
            (
                r#"format!("{a} {{b}} {c:d$} {e} {}", "{f}", e = g)"#,
                "a c d g",
            ),
            (r#"{ assert_eq!(a, "{b}", "{c}"); }"#, "a c"),
            (r#"writeln!(a, "{b}")"#, "a b"),
            (r#"vec!["{a}", b]"#, "b"),
            ("vec![a; b]", "a b"),
            ("matches!(a, Some(b) | X { b } if b > c,)", "a c"),
            (
                r#"json!({"a": b.c, d: [null, {"e": "{f}"}, g::<h, i>(j)]})"#,
                "b d j",
            ),
            ("stringify!(a)", ""),
            (r#"unknown!("{a}", b, c = d, |e| e)"#, "a? b d"),
            (
                r#"unknown!(a.b => c::d, e: f(g) "{h}" 'i 0..j if)"#,
                "a? g? h? j?",
            ),
        ] {
            assert_eq!(free(code), expected, "{code}");
        }
    }
}
