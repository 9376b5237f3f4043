//! The arguments of `graph!`: a name, options, perhaps parameters, and a body.

use syn::{Block, Expr, Ident, Pat, Token, Type, parse::ParseStream, token};

use crate::{errors::error, options::Setting};

const SHAPE: &str = "write `graph!(\"name\", option = value, { let node = …; node })`";

/// The arguments of `graph!`.
pub struct Header {
    pub name: Expr,
    pub settings: Vec<Setting>,
    pub parameters: Vec<(Ident, Type)>,
    pub body: Block,
}

pub fn parse(input: ParseStream) -> syn::Result<Header> {
    let at_body = || input.peek(token::Brace) || input.peek(Token![|]);
    let expected = |what| syn::Error::new(input.span(), format!("{what}\nhelp: {SHAPE}"));
    if input.is_empty() || at_body() || input.peek2(Token![=]) {
        return Err(expected("a graph starts with its name"));
    }
    let name = input.parse()?;
    let mut settings = Vec::new();
    loop {
        if !input.is_empty() {
            input.parse::<Token![,]>()?;
        }
        if input.is_empty() {
            return Err(expected("this graph has no body"));
        }
        if at_body() {
            break;
        }
        settings.push(input.parse()?);
    }
    let (parameters, body) = if input.peek(token::Brace) {
        (Vec::new(), input.parse()?)
    } else {
        let closure: syn::ExprClosure = input.parse()?;
        let Expr::Block(body) = *closure.body else {
            return Err(error(
                closure.body,
                "a graph's body is a block",
                "put it in braces",
            ));
        };
        (
            closure
                .inputs
                .into_iter()
                .map(parameter)
                .collect::<syn::Result<_>>()?,
            body.block,
        )
    };
    input.parse::<Option<Token![,]>>()?;
    if !input.is_empty() {
        return Err(expected("the body is the last part of a graph"));
    }
    Ok(Header {
        name,
        settings,
        parameters,
        body,
    })
}

fn parameter(pattern: Pat) -> syn::Result<(Ident, Type)> {
    if let Pat::Type(typed) = &pattern
        && let Pat::Ident(name) = &*typed.pat
    {
        return Ok((name.ident.clone(), (*typed.ty).clone()));
    }
    Err(error(
        pattern,
        "a graph's parameter is a name with a type",
        "write `|path: String| { … }`",
    ))
}
