//! The rules that a profile's values obey on every backend.

use std::{collections::BTreeSet, fmt::Display};

use url::Url;

use super::{McpServer, McpTransport, ProfileSpec, credentials};
use crate::{Problem, name::require};

/// Thirty days. Far larger values overflow the timers of agents and of the runtime.
const MAX_TIMEOUT_SECONDS: u64 = 30 * 24 * 60 * 60;

pub(super) type Verdict = Result<(), &'static str>;

/// The problems found so far. No reason quotes a value, which might be a misplaced secret.
#[derive(Default)]
pub(super) struct Findings(Vec<Problem>);

impl Findings {
    pub(super) fn note(&mut self, key: impl Display, verdict: Result<(), impl Display>) {
        let problem = verdict.err().map(|reason| Problem::new(key, reason));
        self.0.extend(problem);
    }
}

/// Everything that is wrong with the settings, whatever the backend.
pub(super) fn settings(spec: &ProfileSpec) -> Vec<Problem> {
    let mut found = Findings::default();
    found.note("name", label(&spec.name));
    found.note("model", spec.model.as_deref().map_or(Ok(()), model));
    let in_range = (1..=MAX_TIMEOUT_SECONDS).contains(&spec.timeout_seconds);
    let rule = "it must be from 1 to 2592000 (30 days)";
    found.note("timeout_seconds", require(in_range, rule));
    numbers(spec, &mut found);
    if let Some(provider) = &spec.provider {
        found.note("provider.name", label(&provider.name));
        found.note("provider.base_url", url(&provider.base_url));
        let literal = provider.headers.iter().map(|(k, v)| (k, Some(v)));
        let key = |name: &str, _| format!("provider.headers.{}", name.escape_debug());
        headers(literal, key, &mut found);
    }
    let mut names = BTreeSet::new();
    for (index, server) in spec.mcps.iter().enumerate() {
        let key = format!("mcps[{index}]");
        let rule = "another server has this name; rename one";
        found.note(
            format!("{key}.name"),
            require(names.insert(&server.name), rule),
        );
        mcp(server, &key, &mut found);
    }
    let mut names = BTreeSet::new();
    for (index, skill) in spec.skills.iter().enumerate() {
        let is_new = names.insert(skill.name.to_lowercase());
        let rule = "another skill has the same `name` in its SKILL.md; rename one";
        let verdict = skill.check().and(require(is_new, rule));
        found.note(format!("skills[{index}]"), verdict);
    }
    let mut contents = BTreeSet::new();
    for (index, extension) in spec.extensions.iter().enumerate() {
        let is_new = contents.insert(&extension.files);
        let rule = "the same extension is listed twice; remove one";
        let verdict = extension.check().and(require(is_new, rule));
        found.note(format!("extensions[{index}]"), verdict);
    }
    for (index, arg) in spec.extra_args.iter().enumerate() {
        found.note(format!("extra_args[{index}]"), argument(arg));
    }
    credentials::check(spec, &mut found);
    found.0
}

fn numbers(spec: &ProfileSpec, found: &mut Findings) {
    let settings = &spec.model_settings;
    for (key, count) in [
        ("context_window", settings.context_window),
        ("max_output_tokens", settings.max_output_tokens),
        ("max_turns", settings.max_turns.map(u64::from)),
    ] {
        let in_range = count.is_none_or(|count| (1..=1_000_000_000).contains(&count));
        let rule = "it must be from 1 to 1000000000";
        found.note(format!("model_settings.{key}"), require(in_range, rule));
    }
    if let Some((output, window)) = settings.max_output_tokens.zip(settings.context_window) {
        let rule = "it must be less than `context_window`, which also holds the prompt";
        found.note(
            "model_settings.max_output_tokens",
            require(output < window, rule),
        );
    }
    let in_range = settings
        .temperature
        .is_none_or(|t| (0.0..=2.0).contains(&t));
    let rule = "it must be from 0 to 2";
    found.note("model_settings.temperature", require(in_range, rule));
    if let Some(prices) = spec.prices {
        for (key, price) in [
            ("input", Some(prices.input)),
            ("cached_input", prices.cached_input),
            ("output", Some(prices.output)),
        ] {
            let is_price = price.is_none_or(|price| price.is_finite() && price >= 0.0);
            let rule = "it must be US dollars per million tokens, and not negative";
            found.note(format!("prices.{key}"), require(is_price, rule));
        }
    }
}

fn mcp(server: &McpServer, key: &str, found: &mut Findings) {
    // The name becomes part of tool names such as `mcp__name__tool`, which providers restrict.
    let is_name = (1..=48).contains(&server.name.len())
        && !server.name.contains("__")
        && (server.name.chars()).all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    let rule = "use 1 to 48 ASCII letters, digits, `-` and single `_`";
    found.note(format!("{key}.name"), require(is_name, rule));
    for (field, seconds) in [
        ("startup_timeout_sec", server.startup_timeout_sec),
        ("tool_timeout_sec", server.tool_timeout_sec),
    ] {
        let in_range = seconds.is_none_or(|seconds| seconds > 0.0 && seconds <= 86_400.0);
        let rule = "it must be more than 0 and at most 86400 (a day)";
        found.note(format!("{key}.{field}"), require(in_range, rule));
    }
    match &server.transport {
        McpTransport::Stdio { command, args, env } => {
            let verdict = require(!command.trim().is_empty(), "it is empty; name a program");
            found.note(format!("{key}.command"), verdict.and(argument(command)));
            for (index, arg) in args.iter().enumerate() {
                found.note(format!("{key}.args[{index}]"), argument(arg));
            }
            for (name, value) in env {
                let rule = "`secret_env` sets this variable too; remove one";
                let verdict = require(!server.secret_env.contains_key(name), rule)
                    .and(credentials::not_in_variable(name.as_str(), value))
                    .and(argument(value));
                found.note(format!("{key}.env.{name}"), verdict);
            }
        }
        McpTransport::StreamableHttp {
            url: address,
            headers: literal,
            env_http_headers,
            bearer_token_env_var,
        } => {
            found.note(format!("{key}.url"), url(address));
            let literal = literal.iter().map(|(name, value)| (name, Some(value)));
            let secret = env_http_headers.keys().map(|name| (name, None));
            let header_key = |name: &str, is_literal| {
                let table = if is_literal {
                    "headers"
                } else {
                    "env_http_headers"
                };
                format!("{key}.{table}.{}", name.escape_debug())
            };
            headers(literal.chain(secret), header_key, found);
            let twice = bearer_token_env_var.is_some()
                && (env_http_headers.keys()).any(|name| name.eq_ignore_ascii_case("authorization"));
            let rule = "`env_http_headers` sets `Authorization` too; remove one";
            found.note(format!("{key}.bearer_token_env_var"), require(!twice, rule));
        }
    }
}

/// Checks header names, and the values of those that are literal.
fn headers<'a>(
    headers: impl Iterator<Item = (&'a String, Option<&'a String>)>,
    key: impl Fn(&str, bool) -> String,
    found: &mut Findings,
) {
    let mut seen = BTreeSet::new();
    for (name, value) in headers {
        let is_token = |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c);
        let is_name = !name.is_empty() && name.chars().all(is_token);
        let is_new = seen.insert(name.to_ascii_lowercase());
        let verdict = require(is_name, "this is not a valid HTTP header name")
            .and(require(
                is_new,
                "this header is set twice, since case doesn't count",
            ))
            .and(value.map_or(Ok(()), |value| {
                let is_text = value.chars().all(|c| matches!(c, ' '..='~'));
                require(
                    is_text,
                    "a header's value must be one line of printable ASCII",
                )?;
                credentials::not_in_header(name, value)
            }));
        found.note(key(name, value.is_some()), verdict);
    }
}

fn url(text: &str) -> Verdict {
    const RULE: &str = "it must be a URL that starts with `http://` or `https://`, with no spaces";
    // The parser forgives what an agent, which gets the text as it is, may not.
    let is_plain = !text.contains(|c: char| c.is_whitespace() || c.is_control() || c == '\\');
    require(is_plain && text.contains("://"), RULE)?;
    let url = Url::parse(text).map_err(|_| RULE)?;
    require(matches!(url.scheme(), "http" | "https"), RULE)?;
    require(
        url.fragment().is_none(),
        "a `#` part is never sent; remove it",
    )?;
    credentials::not_in_url(&url)
}

fn label(name: &str) -> Verdict {
    require(!name.trim().is_empty(), "it is empty; give it a name")?;
    let is_label = name.len() <= 128 && !name.contains(char::is_control);
    require(is_label, "it must be one line of at most 128 bytes")
}

fn model(model: &str) -> Verdict {
    require(
        !model.is_empty(),
        "it is empty; leave it out for the agent's default",
    )?;
    require(!model.starts_with('-'), "it must not start with `-`")?;
    let is_word = !model.contains(|c: char| c.is_whitespace() || c.is_control());
    require(is_word, "it must not hold spaces or control characters")
}

fn argument(text: &str) -> Verdict {
    require(
        !text.contains('\0'),
        "no process can be given a NUL character",
    )
}
