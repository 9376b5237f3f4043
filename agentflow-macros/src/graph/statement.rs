//! The statements that a body can hold, told apart by their syntax alone.

use proc_macro2::{Span, TokenTree};
use quote::{ToTokens, quote};
use syn::{
    Attribute, Expr, ExprIf, Ident, Local, Pat, Stmt, Token, Type,
    parse::{ParseStream, Parser},
    token,
};

use super::options::is_node_attribute;
use crate::errors::error;

/// The parts of `let name: Type = value;`.
pub struct Let {
    pub attributes: Vec<Attribute>,
    pub mutability: Option<Token![mut]>,
    pub name: Ident,
    pub stated: Option<Type>,
    pub value: Expr,
}

impl Let {
    fn parse(local: Local) -> syn::Result<Self> {
        let (pattern, stated) = match local.pat {
            Pat::Type(typed) => (*typed.pat, Some(*typed.ty)),
            pattern => (pattern, None),
        };
        let Pat::Ident(syn::PatIdent {
            by_ref: None,
            subpat: None,
            mutability,
            ident: name,
            ..
        }) = pattern
        else {
            let help =
                "give it one name, which is its id, and take its output apart where you use it";
            return Err(error(
                pattern,
                "a node is bound to a name, not to a pattern",
                help,
            ));
        };
        let Some(init) = local.init else {
            return Err(error(
                &name,
                format!("`{name}` has no value"),
                format!("write `let {name} = …;`"),
            ));
        };
        if let Some((keyword, _)) = init.diverge {
            let help = "to get a node's failure as a value, mark it `#[node(fallible)]`";
            return Err(error(keyword, "a node has no `else`", help));
        }
        Ok(Self {
            attributes: local.attrs,
            mutability,
            name,
            stated,
            value: ungroup(*init.expr),
        })
    }
}

/// A statement of a body, sorted by what it can be there.
pub enum Statement {
    Let(Box<Let>),
    Expr {
        attributes: Vec<Attribute>,
        expr: Expr,
        semicolon: Option<Token![;]>,
    },
}

impl Statement {
    /// The error for a `#[cfg]` on anything but a node, which alone keeps its attributes.
    pub fn misplaced_cfg(&self) -> Option<syn::Error> {
        let attributes = match self {
            Self::Let(binding) => binding.mutability.map(|_| &binding.attributes)?,
            Self::Expr { attributes, .. } => attributes,
        };
        let cfg = attributes
            .iter()
            .find(|attribute| attribute.path().is_ident("cfg"))?;
        Some(error(
            cfg,
            "`#[cfg]` can leave out only the `let` of a node",
            "test `cfg!(…)` in a condition",
        ))
    }
}

pub fn sort(statement: Stmt) -> syn::Result<Statement> {
    let (expr, semicolon) = match statement {
        Stmt::Local(local) => return Let::parse(local).map(Box::new).map(Statement::Let),
        Stmt::Item(item) => {
            return Err(error(
                item,
                "a graph's body holds only nodes",
                "move this above `graph!`",
            ));
        }
        Stmt::Expr(expr, semicolon) => (expr, semicolon),
        Stmt::Macro(call) => (
            Expr::Macro(syn::ExprMacro {
                attrs: call.attrs,
                mac: call.mac,
            }),
            call.semi_token,
        ),
    };
    // Each kind of expression keeps its attributes in a field of its own, but all print them first.
    let tokens = expr.to_token_stream();
    let (attributes, expr) = match tokens.clone().into_iter().next() {
        Some(TokenTree::Punct(first)) if first.as_char() == '#' => {
            (|input: ParseStream| Ok((Attribute::parse_outer(input)?, input.parse()?)))
                .parse2(tokens)?
        }
        _ => (Vec::new(), expr),
    };
    Ok(Statement::Expr {
        attributes,
        expr: ungroup(expr),
        semicolon,
    })
}

/// Looks through the invisible group that `macro_rules!` puts around an expression.
fn ungroup(expr: Expr) -> Expr {
    match expr {
        Expr::Group(group) => ungroup(*group.expr),
        other => other,
    }
}

pub fn unit(span: Span) -> Expr {
    Expr::Tuple(syn::ExprTuple {
        attrs: Vec::new(),
        paren_token: token::Paren(span),
        elems: Default::default(),
    })
}

pub fn is_control(expr: &Expr) -> bool {
    matches!(
        expr,
        Expr::Async(_) | Expr::ForLoop(_) | Expr::If(_) | Expr::Loop(_) | Expr::While(_)
    )
}

/// Whether a last expression was surely meant to run as a node.
pub fn must_be_node(attributes: &[Attribute], expr: &Expr) -> bool {
    let is_plain_choice = matches!(expr, Expr::If(branch) if !lacks_else(branch));
    attributes.iter().any(is_node_attribute) || is_control(expr) && !is_plain_choice
}

pub fn lacks_else(branch: &ExprIf) -> bool {
    match branch
        .else_branch
        .as_ref()
        .map(|(_, otherwise)| &**otherwise)
    {
        Some(Expr::If(chained)) => lacks_else(chained),
        other => other.is_none(),
    }
}

pub fn let_in_condition(condition: &Expr) -> Option<Token![let]> {
    match condition {
        Expr::Let(binding) => Some(binding.let_token),
        Expr::Binary(both) => {
            let_in_condition(&both.left).or_else(|| let_in_condition(&both.right))
        }
        _ => None,
    }
}

pub fn no_while(repeat: &syn::ExprWhile) -> syn::Error {
    let help = "write `#[node(max_rounds = 5)] let name = loop { … };` and end it with `break`";
    error(repeat.while_token, "a graph has no `while`", help)
}

/// The error for a statement that could only be a node, yet has no name.
pub fn unnamed(expr: &Expr) -> syn::Error {
    let start = match expr {
        Expr::While(repeat) => return no_while(repeat),
        Expr::Assign(assign) => {
            let help = "define a new node with `let`; only the body of a `loop` can assign, to a `let mut`";
            return error(assign.eq_token, "a graph's values do not change", help);
        }
        control if is_control(control) => control.to_token_stream().into_iter().take(1).collect(),
        other => quote!(#other),
    };
    error(
        start,
        "this has no name, so it would not run as a node",
        "write `let name = …;`",
    )
}
