//! Values that no backend takes.

use agentflow::{
    AgentProfile,
    profile::{Codex, SecretRef},
};

use super::{Folder, assert_refused};

const PROVIDER: &str = "[provider]\nname = 'p'\nwire_api = 'responses'\n";
const HTTP: &str = "[[mcps]]\nname = 's'\ntransport = 'streamable_http'\n";
const STDIO: &str = "[[mcps]]\nname = 's'\ntransport = 'stdio'\ncommand = 's'\n";

#[test]
fn a_literal_credential_is_refused_and_never_quoted() {
    let folder = Folder::new();
    let provider = &format!("{PROVIDER}base_url = 'https://p'\n");
    let http = &format!("{HTTP}url = 'https://s'\n");
    for (table, keys, key) in [
        (
            PROVIDER,
            "base_url = 'https://me:hunter2@p/v1'",
            "provider.base_url",
        ),
        (
            PROVIDER,
            "base_url = 'https://hunter2@p/v1'",
            "provider.base_url",
        ),
        (
            PROVIDER,
            "base_url = 'https://p/v1?api%2Dkey=hunter2'",
            "provider.base_url",
        ),
        (
            provider,
            "headers.Authorization = 'hunter2'",
            "provider.headers.Authorization",
        ),
        (
            provider,
            "headers.X-API-Key = 'hunter2'",
            "provider.headers.X-API-Key",
        ),
        (
            provider,
            "headers.x-team = 'Bearer hunter2'",
            "provider.headers.x-team",
        ),
        (
            provider,
            "api_key_env = 'sk-hunter2'",
            "provider.api_key_env",
        ),
        (
            provider,
            "api_key_env = 'ghp_hunter2'",
            "provider.api_key_env",
        ),
        (provider, "api_key = 'hunter2'", "provider.api_key"),
        (
            provider,
            "headers = 'x-api-key: hunter2'",
            "provider.headers",
        ),
        (provider, "api_key_env = hunter2", "line 7, column 15"),
        (
            HTTP,
            "url = 'https://s/mcp?access_token=hunter2'",
            "mcps[0].url",
        ),
        (http, "headers.cookie = 'hunter2'", "mcps[0].headers.cookie"),
        (
            http,
            "env_http_headers.x-key = 'sk-hunter2'",
            "mcps[0].env_http_headers.x-key",
        ),
        (
            STDIO,
            "env.GITHUB_TOKEN = 'hunter2'",
            "mcps[0].env.GITHUB_TOKEN",
        ),
        (
            STDIO,
            "env.DB = 'postgres://me:hunter2@db'",
            "mcps[0].env.DB",
        ),
        ("", "secret_env.KEY = 'hunter2'", "secret_env.KEY"),
        ("", "secret_env.KEY.path = 'hunter2'", "secret_env.KEY"),
    ] {
        let result = folder.load("codex", &format!("{table}{keys}"));
        assert!(!format!("{result:?}").contains("hunter2"), "{result:?}");
        assert_refused(result, key, "");
    }
}

#[test]
fn what_only_resembles_a_credential_is_accepted() {
    let keys = format!(
        "{PROVIDER}base_url = 'https://p/v1?api-version=1'\n\
         headers = {{ Idempotency-Key = 'a', x-max-tokens = '5' }}\n\
         {STDIO}env = {{ TOKEN_FILE = '/t', JIRA_PROJECT_KEY = 'AB', USE_AUTH = 'false' }}"
    );
    Folder::new().load("codex", &keys).unwrap();
}

#[test]
fn each_credential_variable_has_exactly_one_file() {
    let folder = Folder::new();
    let refused =
        |keys: String, key, reason| assert_refused(folder.load("codex", &keys), key, reason);
    let unsupplied = "add `KEY = { path";
    refused(
        format!("{PROVIDER}base_url = 'http://p'\napi_key_env = 'KEY'"),
        "provider.api_key_env",
        unsupplied,
    );
    let http = format!("{HTTP}url = 'http://s'\n");
    refused(
        format!("{http}bearer_token_env_var = 'KEY'"),
        "mcps[0].bearer_token_env_var",
        unsupplied,
    );
    refused(
        format!("{http}env_http_headers.x-a = 'KEY'"),
        "mcps[0].env_http_headers.x-a",
        unsupplied,
    );

    let twice = |path| format!("secret_env.KEY.path = '/a'\n{STDIO}secret_env.KEY.path = '{path}'");
    refused(twice("/b"), "mcps[0].secret_env.KEY", "two different files");
    folder.load("codex", &twice("/a")).unwrap();
    let builder = AgentProfile::builder("p", Codex)
        .secret_env("KEY", SecretRef::new("/a"))
        .secret_env("KEY", SecretRef::new("/b"));
    assert_refused(builder.build(), "secret_env.KEY", "two different files");
}

#[test]
fn pi_token_limits_need_a_provider_and_a_model() {
    let folder = Folder::new();
    let provider = format!("{PROVIDER}base_url = 'http://p'");
    for limit in [
        "model_settings.context_window",
        "model_settings.max_output_tokens",
    ] {
        for rest in ["", "model = 'm'", &provider] {
            let result = folder.load("pi", &format!("{limit} = 9000\n{rest}"));
            assert_refused(result, limit, "custom provider and a named model");
        }
    }
}

#[test]
fn a_value_out_of_range_is_refused() {
    let folder = Folder::new();
    let http = format!("{HTTP}url = 'http://s'\n");
    for (agent, keys, key) in [
        ("codex", "timeout_seconds = 0", "timeout_seconds"),
        ("codex", "timeout_seconds = -1", "timeout_seconds"),
        (
            "codex",
            "timeout_seconds = 9223372036854775807",
            "timeout_seconds",
        ),
        ("codex", "model = ''", "model"),
        ("codex", "model = '--yolo'", "model"),
        ("codex", r#"extra_args = ["a\u0000"]"#, "extra_args[0]"),
        ("codex", "secret_env.PATH.path = '/a'", "secret_env.PATH"),
        ("codex", "secret_env.A.path = '/run/../a'", "secret_env.A"),
        (
            "codex",
            "prices = { input = -1, output = 1 }",
            "prices.input",
        ),
        (
            "pi",
            "model_settings.temperature = nan",
            "model_settings.temperature",
        ),
        (
            "claude",
            "model_settings.max_turns = 0",
            "model_settings.max_turns",
        ),
        (
            "terminus",
            "model_settings = { context_window = 9, max_output_tokens = 9 }",
            "model_settings.max_output_tokens",
        ),
        (
            "codex",
            &format!("{PROVIDER}base_url = 'localhost:80'"),
            "provider.base_url",
        ),
        (
            "codex",
            &format!("{PROVIDER}base_url = 'file:///etc'"),
            "provider.base_url",
        ),
        ("codex", &format!("{STDIO}{STDIO}"), "mcps[1].name"),
        ("codex", &STDIO.replacen("'s'", "'a.b'", 1), "mcps[0].name"),
        (
            "codex",
            &format!("{STDIO}tool_timeout_sec = inf"),
            "mcps[0].tool_timeout_sec",
        ),
        (
            "codex",
            &format!(r#"{http}headers.a = "1\r\nb: 2""#),
            "mcps[0].headers.a",
        ),
        (
            "codex",
            &format!("{http}headers = {{ A = '1', a = '2' }}"),
            "mcps[0].headers.a",
        ),
    ] {
        assert_refused(folder.load(agent, keys), key, "");
    }
}

#[test]
fn a_deserialized_profile_is_checked_again() {
    let profile = AgentProfile::builder("p", Codex)
        .read_only()
        .build()
        .unwrap();
    let json = serde_json::to_string(&profile).unwrap();
    for (from, to, reason) in [
        ("1800", "0", "timeout_seconds"),
        ("codex", "terminus", "read-only"),
    ] {
        let error = serde_json::from_str::<AgentProfile>(&json.replace(from, to)).unwrap_err();
        assert!(error.to_string().contains(reason), "{error}");
    }
}
