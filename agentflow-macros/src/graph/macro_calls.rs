//! Finds the variables in a macro's arguments, which Rust's grammar says nothing about.

use proc_macro2::{Spacing, TokenStream, TokenTree};
use syn::{
    Expr, ExprLit, Ident, Lit, LitStr, Pat, Token,
    parse::{ParseStream, Parser},
    token,
    visit::Visit,
};

use super::names::{FreeNames, as_name};
use crate::{options::parse_list, template};

/// What is known about a macro's arguments.
enum Syntax {
    /// Expressions, with a format string at this position.
    Format(usize),
    /// The elements of an array.
    Array,
    /// An expression and a pattern.
    Matches,
    /// JSON with expressions in it.
    Json,
    /// Nothing that is evaluated.
    Inert,
    Unknown,
}

impl Syntax {
    fn of(name: &str) -> Self {
        match name {
            "format" | "format_args" | "print" | "println" | "eprint" | "eprintln" | "panic"
            | "todo" | "unimplemented" | "unreachable" | "anyhow" | "bail" | "eyre"
            | "formatdoc" | "trace" | "debug" | "info" | "warn" | "error" => Self::Format(0),
            "write" | "writeln" | "assert" | "debug_assert" | "ensure" => Self::Format(1),
            "assert_eq" | "assert_ne" | "debug_assert_eq" | "debug_assert_ne" => Self::Format(2),
            "vec" => Self::Array,
            "matches" => Self::Matches,
            "json" => Self::Json,
            "cfg" | "concat" | "env" | "include" | "include_bytes" | "include_str" | "indoc"
            | "offset_of" | "option_env" | "stringify" => Self::Inert,
            _ => Self::Unknown,
        }
    }
}

impl FreeNames {
    pub(super) fn visit_macro_arguments(&mut self, call: &syn::Macro) {
        let name = call.path.segments.last().map(|last| last.ident.to_string());
        let tokens = call.tokens.clone();
        let syntax = Syntax::of(&name.unwrap_or_default());
        self.may_hide |= matches!(syntax, Syntax::Unknown);
        let understood = match syntax {
            Syntax::Format(position) => self.visit_expressions(tokens, Some(position)),
            Syntax::Unknown => self.visit_expressions(tokens, None),
            Syntax::Array => syn::parse2(quote::quote!([#tokens])).map(|all| self.visit_expr(&all)),
            Syntax::Matches => (|input: ParseStream| self.visit_matches(input)).parse2(tokens),
            Syntax::Json => (|input: ParseStream| self.visit_json(input)).parse2(tokens),
            Syntax::Inert => Ok(()),
        };
        if understood.is_err() {
            self.may_hide = true;
            self.visit_tokens(call.tokens.clone());
        }
    }

    /// Visits `a, b, name = c`. If no format string is known, any string may be one.
    fn visit_expressions(&mut self, tokens: TokenStream, format: Option<usize>) -> syn::Result<()> {
        let arguments: Vec<Expr> = parse_list(tokens)?;
        for (position, argument) in arguments.iter().enumerate() {
            match (argument, named(argument)) {
                (_, Some((_, value))) => self.visit_expr(value),
                (
                    Expr::Lit(ExprLit {
                        lit: Lit::Str(text),
                        ..
                    }),
                    _,
                ) => {
                    // Loggers take fields before the format string.
                    let is_first = || {
                        !arguments[..position]
                            .iter()
                            .skip(format.unwrap_or(0))
                            .any(is_string)
                    };
                    if format.is_none_or(|earliest| position >= earliest && is_first()) {
                        self.scoped(|this| {
                            let given = arguments[position..].iter().filter_map(named);
                            given.for_each(|(name, _)| this.declare(name));
                            this.visit_format_string(text, format.is_some());
                        });
                    }
                }
                _ => self.visit_expr(argument),
            }
        }
        Ok(())
    }

    fn visit_format_string(&mut self, text: &LitStr, is_certain: bool) {
        let value = text.value();
        let placeholders = template::placeholders(&value);
        for argument in placeholders.iter().filter_map(|p| p.arguments()).flatten() {
            if let Some(name) = template::identifier(argument, text.span()) {
                self.mention(&name, is_certain);
            }
        }
    }

    fn visit_matches(&mut self, input: ParseStream) -> syn::Result<()> {
        self.visit_expr(&input.parse()?);
        input.parse::<Token![,]>()?;
        let pattern = Pat::parse_multi_with_leading_vert(input)?;
        let guard = match input.parse::<Option<Token![if]>>()? {
            Some(_) => Some(input.parse::<Expr>()?),
            None => None,
        };
        input.parse::<Option<Token![,]>>()?;
        self.scoped(|this| {
            this.visit_pat(&pattern);
            guard.iter().for_each(|guard| this.visit_expr(guard));
        });
        Ok(())
    }

    /// Visits keys and values alike, since either may be an expression.
    fn visit_json(&mut self, input: ParseStream) -> syn::Result<()> {
        while !input.is_empty() {
            if input.peek(token::Brace) || input.peek(token::Bracket) {
                let inner = input.parse::<proc_macro2::Group>()?.stream();
                (|input: ParseStream| self.visit_json(input)).parse2(inner)?;
            } else {
                let value: Expr = input.parse()?;
                if as_name(&value).is_none_or(|name| name != "null") {
                    self.visit_expr(&value);
                }
            }
            if input.parse::<Option<Token![:]>>()?.is_none() && !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        Ok(())
    }

    /// The last resort: every word that does not look like a field, a path or a function.
    fn visit_tokens(&mut self, tokens: TokenStream) {
        let tokens = Vec::from_iter(tokens);
        for (index, token) in tokens.iter().enumerate() {
            match token {
                TokenTree::Group(group) => self.visit_tokens(group.stream()),
                TokenTree::Literal(literal) => {
                    if let Lit::Str(text) = Lit::new(literal.clone()) {
                        self.visit_format_string(&text, false);
                    }
                }
                TokenTree::Ident(word) => {
                    let is_keyword = syn::parse2::<Ident>(token.clone().into()).is_err();
                    if !is_keyword && stands_alone(&tokens[..index], &tokens[index + 1..]) {
                        self.mention(word, false);
                    }
                }
                TokenTree::Punct(_) => {}
            }
        }
    }
}

/// The two sides of `name = value`.
fn named(argument: &Expr) -> Option<(&Ident, &Expr)> {
    let Expr::Assign(assign) = argument else {
        return None;
    };
    Some((as_name(&assign.left)?, &assign.right))
}

fn is_string(expr: &Expr) -> bool {
    matches!(
        expr,
        Expr::Lit(ExprLit {
            lit: Lit::Str(_),
            ..
        })
    )
}

/// Whether a word between these tokens could be a variable.
fn stands_alone(before: &[TokenTree], after: &[TokenTree]) -> bool {
    let punct = |token: Option<&TokenTree>| match token {
        Some(TokenTree::Punct(punct)) => Some((punct.as_char(), punct.spacing())),
        _ => None,
    };
    let mut before = before.iter().rev();
    let is_member = match (punct(before.next()), punct(before.next())) {
        (Some(('.', _)), Some(('.', Spacing::Joint))) => false,
        (Some(('.' | '\'', _)), _) | (Some((':', _)), Some((':', Spacing::Joint))) => true,
        _ => false,
    };
    let is_head = match after.first() {
        Some(TokenTree::Group(group)) => group.delimiter() == proc_macro2::Delimiter::Parenthesis,
        next => matches!(punct(next), Some((':', _) | ('!', Spacing::Alone))),
    };
    !is_member && !is_head
}
