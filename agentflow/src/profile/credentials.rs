//! Keeps credentials in secret files.
//!
//! A profile is stored with every run and only secret files are masked, so a credential written
//! into a profile would leak.

use std::collections::BTreeMap;

use url::Url;

use super::{
    McpTransport, ProfileSpec, SecretRef,
    check::{Findings, Verdict},
};
use crate::{EnvName, name::require};

pub(super) const TWO_FILES: &str =
    "this variable is given two different files; use one file, or two variables";

/// Checks the secret files, and that each credential variable has one.
pub(super) fn check(spec: &ProfileSpec, found: &mut Findings) {
    let servers = spec.mcps.iter().enumerate();
    let tables = servers.map(|(index, server)| (format!("mcps[{index}]."), &server.secret_env));
    let mut files = BTreeMap::new();
    for (table, secrets) in [(String::new(), &spec.secret_env)]
        .into_iter()
        .chain(tables)
    {
        for (variable, file) in secrets {
            let agrees = *files.entry(variable).or_insert(file) == file;
            let is_free = !["HOME", "PATH"].contains(&variable.as_str());
            let verdict = secret_path(file)
                .and(require(
                    is_free,
                    "the runtime sets this variable; choose another",
                ))
                .and(require(agrees, TWO_FILES));
            found.note(format!("{table}secret_env.{variable}"), verdict);
        }
    }

    let mut supplied = |key: String, variable: &EnvName, own: &BTreeMap<EnvName, SecretRef>| {
        if !own.contains_key(variable) && !spec.secret_env.contains_key(variable) {
            found.note(key, Err(unsupplied(variable)));
        }
    };
    if let Some(variable) = spec.provider.as_ref().and_then(|p| p.api_key_env.as_ref()) {
        supplied("provider.api_key_env".into(), variable, &spec.secret_env);
    }
    for (index, server) in spec.mcps.iter().enumerate() {
        if let McpTransport::StreamableHttp {
            env_http_headers,
            bearer_token_env_var,
            ..
        } = &server.transport
        {
            if let Some(variable) = bearer_token_env_var {
                let key = format!("mcps[{index}].bearer_token_env_var");
                supplied(key, variable, &server.secret_env);
            }
            for (header, variable) in env_http_headers {
                let key = format!("mcps[{index}].env_http_headers.{}", header.escape_debug());
                supplied(key, variable, &server.secret_env);
            }
        }
    }
}

fn unsupplied(variable: &EnvName) -> String {
    // Tokens such as `ghp_…` are valid variable names, so only an upper-case name is quoted.
    let is_a_name = !variable.as_str().contains(char::is_lowercase);
    let name = if is_a_name { variable.as_str() } else { "NAME" };
    format!(
        "no secret supplies this variable, and the host's environment is never read; \
         add `{name} = {{ path = \"/run/secrets/…\" }}` to `secret_env`"
    )
}

fn secret_path(file: &SecretRef) -> Verdict {
    let is_plain =
        |part: &str| !matches!(part, "" | "." | "..") && !part.contains(char::is_control);
    let parts = file.path().strip_prefix('/');
    require(
        parts.is_some_and(|parts| parts.split('/').all(is_plain)),
        "a secret is the absolute path of a file where the agent runs, with no `.` or `..`, \
         such as `/run/secrets/provider`",
    )
}

pub(super) fn not_in_header(name: &str, value: &str) -> Verdict {
    require(
        !names_a_credential(name) && !is_authorization(value),
        "this header holds a credential, which would be stored with every run; put it in a secret \
         file and name its variable in `api_key_env`, `bearer_token_env_var` or `env_http_headers`",
    )
}

pub(super) fn not_in_variable(name: &str, value: &str) -> Verdict {
    let in_url = Url::parse(value).is_ok_and(|url| url.password().is_some());
    let is_switch = ["", "0", "1", "true", "false", "none"].contains(&value);
    require(
        is_switch || !(names_a_credential(name) || is_authorization(value) || in_url),
        "this variable holds a credential, which would be stored with every run; \
         move it to `secret_env`",
    )
}

pub(super) fn not_in_url(url: &Url) -> Verdict {
    let in_query = url.query_pairs().any(|(name, _)| names_a_credential(&name));
    require(
        url.username().is_empty() && url.password().is_none() && !in_query,
        "this URL holds a credential, which would be stored with every run; \
         put it in a secret file and send it as a header",
    )
}

fn is_authorization(value: &str) -> bool {
    let scheme = value.trim_start().split_once(' ');
    scheme.is_some_and(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
}

fn names_a_credential(name: &str) -> bool {
    const ENDINGS: &[&str] = &[
        "auth",
        "authentication",
        "authorization",
        "cookie",
        "credential",
        "credentials",
        "jwt",
        "passwd",
        "password",
        "secret",
        "signature",
        "token",
    ];
    // These keys identify a thing and unlock nothing.
    const PLAIN_KEYS: &[&str] = &[
        "cachekey",
        "idempotencykey",
        "partitionkey",
        "projectkey",
        "publickey",
        "routingkey",
        "sortkey",
        "spacekey",
    ];
    let name = name.to_ascii_lowercase().replace(['-', '_', '.'], "");
    let ends_with_any = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    name == "sig" || ends_with_any(ENDINGS) || name.ends_with("key") && !ends_with_any(PLAIN_KEYS)
}
