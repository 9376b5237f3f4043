//! The options of a graph and of its nodes.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Attribute, Expr, Ident, Meta};

use super::{
    ast::{Arguments, Settings},
    names::{FreeNames, key},
    parse::Reader,
    scope::{Meaning, SourceKind, used_too_early},
};
use crate::{
    errors::{error, suggest},
    options::{Form, Known, Options, Setting, parse_list},
};

const PROFILE: Known = Known::new("profile", Form::Value, "profile = &codex");
const TARGET: Known = Known::new("target", Form::Value, "target = &docker");
const CONCURRENCY: Known = Known::new("concurrency", Form::Value, "concurrency = 4");
const MAX_TOKENS: Known = Known::new("max_tokens", Form::Value, "max_tokens = 500_000");
const MAX_COST_USD: Known = Known::new("max_cost_usd", Form::Value, "max_cost_usd = 2.5");

const GRAPH_OPTIONS: &[Known] = &[
    PROFILE,
    TARGET,
    Known::new("workspace", Form::Value, r#"workspace = "./repo""#),
    CONCURRENCY,
    Known::new(
        "profile_concurrency",
        Form::Lists,
        r#"profile_concurrency("default", 2)"#,
    ),
    Known::new("fail_fast", Form::Switch, "fail_fast"),
    MAX_TOKENS,
    MAX_COST_USD,
];

const NODE_OPTIONS: &[Known] = &[
    PROFILE,
    TARGET,
    Known::new("after", Form::List, "after(first, second)"),
    Known::new("workspace", Form::List, "workspace(writer)"),
    Known::new("fallible", Form::Flag, "fallible"),
    Known::new("retries", Form::Value, "retries = 2"),
    Known::new("repairs", Form::Value, "repairs = 2"),
    Known::new(
        "idle_timeout",
        Form::Value,
        "idle_timeout = Duration::from_secs(60)",
    ),
    Known::new(
        "post_result_timeout",
        Form::Value,
        "post_result_timeout = Duration::from_secs(5)",
    ),
    MAX_TOKENS,
    MAX_COST_USD,
    Known::new("version", Form::Value, r#"version = "2""#),
    CONCURRENCY,
    Known::new("unroll", Form::Flag, "unroll"),
    Known::new("max_rounds", Form::Value, "max_rounds = 5"),
];

/// What `option` is for, if that is not a node such as `work`.
fn misplaced(option: &str, work: &Expr, is_call: bool) -> Option<&'static str> {
    let is_task = matches!(work, Expr::Async(_));
    match option {
        "concurrency" | "unroll" if !matches!(work, Expr::ForLoop(_)) => Some("a `for`"),
        "max_rounds" if !matches!(work, Expr::Loop(_)) => Some("a `loop`"),
        "profile" if is_task || is_call => Some("an actor"),
        "target" if is_task || is_call => Some("an actor or a command"),
        "repairs" | "post_result_timeout" | "max_tokens" | "max_cost_usd" if is_task => {
            Some("an actor")
        }
        "idle_timeout" if is_task => Some("an actor or a command"),
        _ => None,
    }
}

pub fn is_node_attribute(attribute: &Attribute) -> bool {
    attribute.path().is_ident("node")
}

impl Reader<'_> {
    pub(super) fn graph_settings(&mut self, given: Vec<Setting>) -> Settings {
        let options = Options::check(given, "a graph", GRAPH_OPTIONS, self.errors);
        self.settings(&options, |_, setting| {
            let arguments = match setting.name.to_string().as_str() {
                "fail_fast" if setting.value.is_empty() => quote!(true),
                "profile_concurrency" => {
                    let arguments = setting.parse_list::<Expr>()?;
                    if arguments.len() != 2 {
                        let problem = "`profile_concurrency` takes a profile's name and a number";
                        return Err(error(
                            &setting.name,
                            problem,
                            r#"write `profile_concurrency("default", 2)`"#,
                        ));
                    }
                    quote!(#(#arguments),*)
                }
                _ => setting.parse_value::<Expr>()?.into_token_stream(),
            };
            Ok(Arguments::Rust(arguments))
        })
    }

    /// The options in the `#[node(…)]`s among `attributes` that suit a node such as `work`.
    pub(super) fn node_options(
        &mut self,
        attributes: &[Attribute],
        work: &Expr,
        is_call: bool,
    ) -> Options {
        let mut given = Vec::new();
        let mut is_readable = true;
        for attribute in attributes
            .iter()
            .filter(|attribute| is_node_attribute(attribute))
        {
            let settings = match &attribute.meta {
                Meta::List(list) => parse_list::<Setting>(list.tokens.clone()),
                other => Err(error(
                    other,
                    "`node` takes its options in parentheses",
                    "write `#[node(retries = 2)]`",
                )),
            };
            match self.errors.check(settings) {
                Some(settings) => given.extend(settings),
                None => is_readable = false,
            }
        }
        given.retain(|Setting { name, .. }| {
            let purpose = misplaced(&name.to_string(), work, is_call);
            if let Some(purpose) = purpose {
                let help = format!("remove it, or move it to {purpose}");
                self.errors
                    .add(name, format!("`{name}` has no effect on this node"), help);
            }
            purpose.is_none()
        });
        let mut options = Options::check(given, "a node", NODE_OPTIONS, self.errors);
        options.has_errors |= !is_readable;
        options
    }

    pub(super) fn node_settings(&mut self, options: &Options) -> Settings {
        self.settings(options, |this, setting| {
            match setting.name.to_string().as_str() {
                "after" | "workspace" => {
                    let names = setting.parse_list::<Ident>().map_err(|_| {
                        let problem = format!("`{}` takes the names of nodes", setting.name);
                        error(
                            &setting.value,
                            problem,
                            format!("write `{}(first, second)`", setting.name),
                        )
                    })?;
                    let handles = names.iter().map(|name| this.node_handle(name));
                    handles.collect::<syn::Result<_>>().map(Arguments::Nodes)
                }
                "fallible" => Ok(Arguments::Rust(TokenStream::new())),
                _ => Ok(Arguments::Rust(
                    this.option_value(setting)?.into_token_stream(),
                )),
            }
        })
    }

    fn settings(
        &mut self,
        options: &Options,
        arguments: impl Fn(&Self, &Setting) -> syn::Result<Arguments>,
    ) -> Settings {
        let mut settings = Settings::default();
        for setting in options.iter() {
            let read = match setting.name.to_string().as_str() {
                "profile" => self
                    .option_value(setting)
                    .map(|value| settings.profile = Some(value)),
                "target" => self
                    .option_value(setting)
                    .map(|value| settings.target = Some(value)),
                _ => arguments(self, setting)
                    .map(|arguments| settings.calls.push((setting.name.clone(), arguments))),
            };
            self.errors.check(read);
        }
        settings
    }

    pub(super) fn option_value(&self, setting: &Setting) -> syn::Result<Expr> {
        let value = setting.parse_value()?;
        let help = "use a value from outside the graph, or the item of a `#[node(unroll)] for`";
        self.check_known_early(&value, &format!("`{}`", setting.name), help)?;
        Ok(value)
    }

    /// Refuses an expression that is evaluated while the graph is built, yet needs it to run.
    pub(super) fn check_known_early(&self, expr: &Expr, what: &str, help: &str) -> syn::Result<()> {
        for mention in FreeNames::of_expr(expr).mentions {
            let name = &mention.name;
            if mention.is_certain
                && matches!(
                    self.scope.get(name),
                    Some(Meaning::Value(_) | Meaning::Carried)
                )
            {
                let problem = format!(
                    "`{name}` is not known until the graph runs, but {what} is fixed when it is built"
                );
                return Err(error(name, problem, help));
            }
        }
        Ok(())
    }

    fn node_handle(&self, name: &Ident) -> syn::Result<Ident> {
        match self.scope.get(name) {
            Some(Meaning::Value(source)) if source.kind == SourceKind::Node => {
                Ok(source.handle.clone())
            }
            Some(Meaning::Later) => Err(used_too_early(name)),
            _ => {
                let problem = format!("no earlier node is named `{name}`");
                Err(error(
                    name,
                    problem,
                    suggest(&key(name), &self.scope.node_names()),
                ))
            }
        }
    }
}
