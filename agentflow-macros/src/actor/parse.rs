//! Reads and checks the options of `#[actor(…)]`.

use proc_macro2::{TokenStream, TokenTree};
use quote::quote;
use syn::{Expr, Fields, Ident, ItemStruct, LitStr, Type};

use super::{Actor, Text};
use crate::{
    errors::{Errors, error, suggest},
    options::{Form, Known, Options, Setting, parse_list},
};

const OPTIONS: &[Known] = &[
    Known::new("id", Form::Value, r#"id = "example.writer""#),
    Known::new("version", Form::Value, r#"version = "1""#),
    Known::new("output", Form::Value, "output = Report"),
    Known::new(
        "instructions",
        Form::Value,
        r#"instructions = "Review {path}.""#,
    ),
    Known::new("resource", Form::Lists, RESOURCE),
    Known::new("requires", Form::List, "requires(read_write)"),
    Known::new("artifact", Form::Lists, ARTIFACT),
    Known::new("artifacts", Form::Value, "artifacts = some_fn"),
];

const RESOURCE: &str = r#"resource(name = "style.md", text = include_str!("style.md"))"#;
const ARTIFACT: &str = r#"artifact(name = "article", path = "article.md")"#;

/// What `requires(…)` takes. Each has a marker type in `agentflow::profile::cap`.
const CAPABILITIES: &[&str] = &[
    "read_write",
    "read_only",
    "mcp",
    "mcp_startup_timeout",
    "mcp_tool_timeout",
    "skills",
    "extensions",
    "extra_args",
    "local_target",
    "web_search",
    "reasoning_effort",
    "context_window",
    "max_output_tokens",
    "temperature",
    "max_turns",
    "responses",
    "chat_completions",
    "anthropic_messages",
    "google_generative_ai",
];

impl Actor {
    pub(super) fn parse(tokens: TokenStream, item: ItemStruct, errors: &mut Errors) -> Self {
        let options = match errors.check(parse_list(tokens.clone())) {
            Some(settings) => Options::check(settings, "an actor", OPTIONS, errors),
            None => Options::unreadable(),
        };
        let mut actor = Self {
            wrapped: errors.check(wrapped_type(&item)).flatten(),
            id: identity(
                &options,
                "id",
                &item.ident.to_string().to_lowercase(),
                errors,
            ),
            version: identity(&options, "version", "1", errors),
            output: None,
            instructions: None,
            resources: Vec::new(),
            requires: Vec::new(),
            artifacts: Vec::new(),
            computed_artifacts: None,
            item,
        };
        for setting in options.iter() {
            let applied = actor.apply(setting, &options, errors);
            errors.check(applied);
        }
        // Instructions that were given wrongly are reported. They must not count as missing too.
        let is_instructions =
            |token| matches!(token, TokenTree::Ident(word) if word == "instructions");
        if options.get("instructions").is_some() || tokens.into_iter().any(is_instructions) {
            actor.instructions.get_or_insert_with(Text::empty);
        }
        actor
    }

    fn apply(&mut self, setting: &Setting, all: &Options, errors: &mut Errors) -> syn::Result<()> {
        match setting.name.to_string().as_str() {
            "output" => {
                let help = "name the type of the agent's answer, as in `output = Report`";
                let output = setting.parse_value();
                self.output =
                    Some(output.map_err(|_| error(&setting.value, "expected a type", help))?);
            }
            "instructions" => {
                self.instructions = Text::parse(setting.value.clone(), &self.item.fields, errors);
            }
            "resource" => {
                if all.get("instructions").is_none() && !all.has_errors {
                    let help = "add `instructions = \"…\"`, or call `InstructionBundle::resource` in your `impl Instructions`";
                    return Err(error(
                        &setting.name,
                        "a resource needs instructions to go with",
                        help,
                    ));
                }
                if let Some((name, text)) = named_pair(setting, "text", RESOURCE, errors)? {
                    check_path(&name, "resource name", "the bundle")?;
                    check_unique(
                        &name,
                        self.resources.iter().map(|(name, _)| name),
                        "resource",
                    )?;
                    self.resources.push((name, text.parse_value::<Expr>()?));
                }
            }
            "requires" => {
                for name in setting.parse_list::<Ident>()? {
                    let marker = errors.check(self.marker(&name));
                    self.requires.extend(marker);
                }
            }
            "artifact" => {
                if let Some((name, path)) = named_pair(setting, "path", ARTIFACT, errors)? {
                    let path = string(&path, "report.md")?;
                    check_word(&name, "artifact name")?;
                    check_unique(
                        &name,
                        self.artifacts.iter().map(|(name, _)| name),
                        "artifact",
                    )?;
                    check_path(&path, "artifact path", "the workspace")?;
                    let path = Text::new(path, None, &self.item.fields, errors);
                    self.artifacts.extend(path.map(|path| (name, path)));
                }
            }
            "artifacts" => self.computed_artifacts = Some(setting.parse_value()?),
            _ => {}
        }
        Ok(())
    }

    /// The marker type of a capability that is not required yet.
    fn marker(&self, name: &Ident) -> syn::Result<Ident> {
        let text = name.to_string();
        if !CAPABILITIES.contains(&text.as_str()) {
            let problem = format!("there is no capability `{name}`");
            return Err(error(name, problem, suggest(&text, CAPABILITIES)));
        }
        let words = text
            .split('_')
            .map(|word| word[..1].to_uppercase() + &word[1..]);
        let marker = Ident::new(&words.collect::<String>(), name.span());
        if self.requires.contains(&marker) {
            return Err(error(
                name,
                format!("`{name}` is required twice"),
                "remove one of the two",
            ));
        }
        Ok(marker)
    }
}

fn wrapped_type(item: &ItemStruct) -> syn::Result<Option<Type>> {
    match &item.fields {
        Fields::Unnamed(fields) if fields.unnamed.len() == 1 => {
            Ok(Some(fields.unnamed[0].ty.clone()))
        }
        Fields::Unnamed(fields) => Err(error(
            fields,
            "an actor has named fields, or wraps exactly one input type",
            "give these fields names",
        )),
        Fields::Named(_) | Fields::Unit => Ok(None),
    }
}

/// The required `id` or `version`.
fn identity(options: &Options, name: &str, example: &str, errors: &mut Errors) -> String {
    let Some(setting) = options.get(name) else {
        if !options.has_errors {
            let help = format!(
                "add `{name} = {example:?}`; runs record it, and a resumed run compares it"
            );
            errors.add(
                quote!(#[actor]),
                format!("this actor has no `{name}`"),
                help,
            );
        }
        return String::new();
    };
    let checked = string(setting, example).and_then(|text| {
        check_word(&text, &format!("actor {name}"))?;
        Ok(text.value())
    });
    errors.check(checked).unwrap_or_default()
}

fn string(setting: &Setting, example: &str) -> syn::Result<LitStr> {
    setting.parse_value().map_err(|_| {
        let name = &setting.name;
        let help = format!("write it in quotes, as in `{name} = {example:?}`");
        error(
            &setting.value,
            format!("`{name}` must be a string literal"),
            help,
        )
    })
}

/// Reads `(name = "…", other = …)`. `None` if a mistake in it was reported.
fn named_pair(
    setting: &Setting,
    other: &'static str,
    example: &'static str,
    errors: &mut Errors,
) -> syn::Result<Option<(LitStr, Setting)>> {
    let known = ["name", other].map(|name| Known::new(name, Form::Value, example));
    let owner = format!("`{}(…)`", setting.name);
    let mut options = Options::check(setting.parse_list()?, &owner, &known, errors);
    match (options.take("name"), options.take(other)) {
        _ if options.has_errors => Ok(None),
        (Some(name), Some(value)) => Ok(Some((string(&name, "report")?, value))),
        _ => Err(error(
            &setting.name,
            format!("{owner} needs both `name` and `{other}`"),
            format!("write `{example}`"),
        )),
    }
}

fn check_word(text: &LitStr, kind: &str) -> syn::Result<()> {
    let word = text.value();
    let is_valid = (1..=128).contains(&word.len())
        && !word.starts_with(['.', '-'])
        && word
            .chars()
            .all(|c| c.is_alphanumeric() || "_-.".contains(c));
    if is_valid {
        return Ok(());
    }
    let help = "use 1 to 128 letters, digits, `_`, `-` and `.`, and don't start with `.` or `-`";
    Err(error(text, format!("{word:?} is not a valid {kind}"), help))
}

/// Refuses a path that is wrong whatever its placeholders turn out to be. The finished path is
/// checked again when the actor is bound.
fn check_path(text: &LitStr, kind: &str, root: &str) -> syn::Result<()> {
    let path = text.value();
    let has_part = |wrong: &[&str]| path.split('/').any(|part| wrong.contains(&part));
    let problem = if path.starts_with('/') {
        "is absolute".into()
    } else if has_part(&[".."]) {
        format!("escapes {root}")
    } else if path.contains('\\') {
        "has a backslash".into()
    } else if has_part(&["", "."]) {
        "has an empty or `.` part".into()
    } else {
        return Ok(());
    };
    let help = format!("write a path inside {root}, such as \"notes/report.md\"");
    Err(error(text, format!("the {kind} {path:?} {problem}"), help))
}

fn check_unique<'a>(
    name: &LitStr,
    mut earlier: impl Iterator<Item = &'a LitStr>,
    kind: &str,
) -> syn::Result<()> {
    if earlier.any(|other| other.value() == name.value()) {
        let problem = format!("there is already one {kind} named {:?}", name.value());
        return Err(error(name, problem, "rename one of the two"));
    }
    Ok(())
}
