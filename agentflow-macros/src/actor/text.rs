//! Instructions and artifact paths: text whose placeholders are the input's fields.

use proc_macro2::{Span, TokenStream};
use syn::{Fields, Ident, LitStr, ext::IdentExt};

use crate::{
    errors::{Errors, error, suggest},
    options::ungrouped,
    template::{self, Placeholder},
};

/// A format string over an actor's input.
pub struct Text {
    pub template: LitStr,
    /// The fields that it names.
    pub fields: Vec<Ident>,
    /// Whether it has `{0}`, which is the value inside a newtype.
    pub has_whole: bool,
    /// The `include_str!` that it came from. Emitting it makes Cargo watch the file.
    pub include: Option<syn::Macro>,
}

impl Text {
    pub fn empty() -> Self {
        Self::literal(LitStr::new("", Span::call_site()))
    }

    fn literal(template: LitStr) -> Self {
        Self {
            template,
            fields: Vec::new(),
            has_whole: false,
            include: None,
        }
    }

    /// Reads `"…"` or `include_str!("…")`.
    pub fn parse(tokens: TokenStream, fields: &Fields, errors: &mut Errors) -> Option<Self> {
        let tokens = ungrouped(tokens);
        if let Ok(template) = syn::parse2(tokens.clone()) {
            return Self::new(template, None, fields, errors);
        }
        let include = syn::parse2::<syn::Macro>(tokens.clone()).ok();
        let include = include.filter(|call| call.path.is_ident("include_str"));
        let Some(path) = include.as_ref().and_then(|call| call.parse_body().ok()) else {
            let help = "write `\"…\"` or `include_str!(\"file.md\")`; to compute them, remove this option and implement `Instructions`";
            errors.add(
                tokens,
                "the instructions must be known at compile time",
                help,
            );
            return None;
        };
        let template = LitStr::new(&errors.check(read(&path))?, path.span());
        let text = Self::new(template, Some(&path.value()), fields, errors)?;
        Some(Self { include, ..text })
    }

    /// Checks the placeholders of `template`, which is the content of `file` if there is one.
    pub fn new(
        template: LitStr,
        file: Option<&str>,
        fields: &Fields,
        errors: &mut Errors,
    ) -> Option<Self> {
        let value = template.value();
        let mut text = Self::literal(template);
        for placeholder in template::placeholders(&value) {
            if let Err((problem, help)) = text.add(&placeholder, fields) {
                let place = file.map(|file| format!("{file}, line {}: ", placeholder.line));
                errors.add(&text.template, place.unwrap_or_default() + &problem, help);
                return None;
            }
        }
        Some(text)
    }

    /// Notes what `placeholder` refers to, or says what is wrong with it and what to do.
    fn add(&mut self, placeholder: &Placeholder, fields: &Fields) -> Result<(), (String, String)> {
        const ESCAPE: &str = "for a literal brace, write `{{` or `}}`";
        let written = placeholder.text;
        let Some(arguments) = placeholder.arguments() else {
            return Err((
                format!("this text has an unmatched `{written}`"),
                ESCAPE.into(),
            ));
        };
        let is_newtype = matches!(fields, Fields::Unnamed(_));
        let names = fields.iter().filter_map(|field| field.ident.as_ref());
        let names: Vec<_> = names.map(|name| name.unraw().to_string()).collect();
        let no_field = |help| {
            (
                format!("`{written}` names no field of this actor's input"),
                help,
            )
        };
        for argument in arguments {
            if argument == "0" && is_newtype {
                self.has_whole = true;
                continue;
            }
            let Some(field) = template::identifier(argument, self.template.span()) else {
                return Err(no_field(format!(
                    "a placeholder is the name of one field; {ESCAPE}"
                )));
            };
            // The fields inside a newtype are out of sight, so rustc checks those.
            if !is_newtype && !names.iter().any(|name| name == argument) {
                let names: Vec<_> = names.iter().map(String::as_str).collect();
                return Err(no_field(suggest(argument, &names)));
            }
            if !self.fields.contains(&field) {
                self.fields.push(field);
            }
        }
        Ok(())
    }
}

/// Reads the file that `include_str!(path)` names, the same however an editor saved it.
fn read(path: &LitStr) -> syn::Result<String> {
    // An editor's language server may not say which file it is expanding. It needs no text.
    let source = proc_macro::is_available().then(|| path.span().unwrap().local_file());
    let Some(source) = source.flatten() else {
        return Ok(String::new());
    };
    let file = source.with_file_name("").join(path.value());
    let text = std::fs::read_to_string(file).map_err(|cause| {
        let problem = format!("cannot read {:?}: {cause}", path.value());
        error(
            path,
            problem,
            "name a UTF-8 file, relative to this source file",
        )
    })?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}
