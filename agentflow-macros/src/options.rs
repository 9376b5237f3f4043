//! The option lists of `#[actor(…)]`, `#[node(…)]` and `graph!`.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use syn::{
    Expr, Ident, Token,
    ext::IdentExt,
    parse::{Parse, ParseStream, Parser, discouraged::Speculative},
    punctuated::Punctuated,
};

use crate::errors::{Errors, error, nearest, suggest};

/// Settings that people look for on a node, and that only a profile can change.
const PROFILE_FIELDS: &[&str] = &[
    "agent",
    "context_window",
    "extension",
    "extensions",
    "extra_args",
    "max_output_tokens",
    "max_turns",
    "mcp",
    "mcps",
    "model",
    "model_settings",
    "prices",
    "provider",
    "reasoning_effort",
    "secret_env",
    "skill",
    "skills",
    "temperature",
    "timeout",
    "timeout_seconds",
    "tools",
    "web_search",
];

/// The same for a target.
const TARGET_FIELDS: &[&str] = &[
    "cpus",
    "image",
    "inherit_credentials",
    "memory",
    "mount",
    "mounts",
    "network",
    "secret",
];

/// How an option is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// `name`
    Flag,
    /// `name`, or `name = condition`
    Switch,
    /// `name = value`
    Value,
    /// `name(…)`
    List,
    /// `name(…)`, any number of times
    Lists,
}

/// An option that some macro takes.
pub struct Known {
    pub name: &'static str,
    form: Form,
    example: &'static str,
}

impl Known {
    /// The option that `example` shows. Errors quote the example.
    pub const fn new(name: &'static str, form: Form, example: &'static str) -> Self {
        Self {
            name,
            form,
            example,
        }
    }
}

/// One option, as the user wrote it.
pub struct Setting {
    pub name: Ident,
    form: Form,
    /// What follows the `=`, or stands between the parentheses.
    pub value: TokenStream,
}

impl Parse for Setting {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let name = Ident::parse_any(input).map_err(|cause| {
            let message =
                "expected an option\nhelp: write options as `name = value`, with commas between";
            syn::Error::new(cause.span(), message)
        })?;
        let (form, value) = if input.parse::<Option<Token![=]>>()?.is_some() {
            (Form::Value, value_tokens(input)?)
        } else if input.peek(syn::token::Paren) {
            (Form::List, input.parse::<Group>()?.stream())
        } else {
            (Form::Flag, TokenStream::new())
        };
        Ok(Self { name, form, value })
    }
}

/// Takes an expression or a type. Either may hold commas, so only a parser can find its end.
fn value_tokens(input: ParseStream) -> syn::Result<TokenStream> {
    let mut end = input.fork();
    if !(end.parse::<syn::Type>().is_ok() && (end.is_empty() || end.peek(Token![,]))) {
        end = input.fork();
        end.parse::<Expr>()?;
    }
    let mut tokens = TokenStream::new();
    let mut cursor = input.cursor();
    while cursor < end.cursor()
        && let Some((token, rest)) = cursor.token_tree()
    {
        tokens.extend([token]);
        cursor = rest;
    }
    input.advance_to(&end);
    Ok(tokens)
}

impl Setting {
    /// The value as a `T`.
    pub fn parse_value<T: Parse>(&self) -> syn::Result<T> {
        syn::parse2(self.value.clone())
    }

    /// The comma-separated `T`s between the parentheses.
    pub fn parse_list<T: Parse>(&self) -> syn::Result<Vec<T>> {
        parse_list(self.value.clone())
    }
}

/// Parses comma-separated `T`s.
pub fn parse_list<T: Parse>(tokens: TokenStream) -> syn::Result<Vec<T>> {
    let list = Punctuated::<T, Token![,]>::parse_terminated.parse2(tokens)?;
    Ok(list.into_iter().collect())
}

/// Looks through the invisible groups that `macro_rules!` puts around its arguments.
pub fn ungrouped(tokens: TokenStream) -> TokenStream {
    match &Vec::from_iter(tokens.clone())[..] {
        [TokenTree::Group(group)] if group.delimiter() == Delimiter::None => {
            ungrouped(group.stream())
        }
        _ => tokens,
    }
}

/// Options that are known, in the right form, and not repeated.
#[derive(Default)]
pub struct Options {
    settings: Vec<Setting>,
    /// Whether something was left out as wrong. It may have been meant as a required option.
    pub has_errors: bool,
}

impl Options {
    /// What is left of a list that could not be parsed.
    pub fn unreadable() -> Self {
        Self {
            settings: Vec::new(),
            has_errors: true,
        }
    }

    /// Keeps the settings that `owner`, such as "a node", takes, and reports the others.
    pub fn check(given: Vec<Setting>, owner: &str, known: &[Known], errors: &mut Errors) -> Self {
        let mut options = Self::default();
        let names: Vec<_> = known.iter().map(|option| option.name).collect();
        for mut setting in given {
            if errors
                .check(options.admit(&setting, owner, known))
                .is_none()
            {
                options.has_errors = true;
                // Reading a misspelled option as it was meant keeps more errors from following.
                let Some(meant) = nearest(&setting.name.to_string(), &names) else {
                    continue;
                };
                setting.name = Ident::new(meant, setting.name.span());
                if options.admit(&setting, owner, known).is_err() {
                    continue;
                }
            }
            options.settings.push(setting);
        }
        options
    }

    fn admit(&self, setting: &Setting, owner: &str, known: &[Known]) -> syn::Result<()> {
        let name = &setting.name;
        let Some(option) = known.iter().find(|option| name == option.name) else {
            return Err(unknown(name, owner, known));
        };
        let fits = match option.form {
            Form::Switch => setting.form != Form::List,
            Form::Lists => setting.form == Form::List,
            form => setting.form == form,
        };
        if !fits {
            let problem = match option.form {
                Form::Flag => "takes no value",
                Form::Switch => "takes no list",
                Form::Value => "takes a value after `=`",
                Form::List | Form::Lists => "takes a list in parentheses",
            };
            let help = format!("write `{}`", option.example);
            return Err(error(name, format!("`{name}` {problem}"), help));
        }
        if option.form != Form::Lists && self.get(option.name).is_some() {
            let help = match option.form {
                Form::List => "put everything in one list",
                _ => "remove one of the two",
            };
            return Err(error(name, format!("`{name}` is given twice"), help));
        }
        Ok(())
    }

    pub fn get(&self, name: &str) -> Option<&Setting> {
        self.iter().find(|setting| setting.name == name)
    }

    pub fn take(&mut self, name: &str) -> Option<Setting> {
        let index = self.iter().position(|setting| setting.name == name)?;
        Some(self.settings.remove(index))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Setting> {
        self.settings.iter()
    }
}

fn unknown(name: &Ident, owner: &str, known: &[Known]) -> syn::Error {
    let text = name.to_string();
    if PROFILE_FIELDS.contains(&text.as_str()) {
        return error(
            name,
            format!("`{name}` belongs to the profile, not to {owner}"),
            "make a new profile with this setting, and choose it with `#[node(profile = &other)]`",
        );
    }
    if TARGET_FIELDS.contains(&text.as_str()) {
        return error(
            name,
            format!("`{name}` belongs to the target, not to {owner}"),
            "make a new target with this setting, and choose it with `#[node(target = &other)]`",
        );
    }
    let names: Vec<_> = known.iter().map(|option| option.name).collect();
    error(
        name,
        format!("{owner} has no option `{name}`"),
        suggest(&text, &names),
    )
}
