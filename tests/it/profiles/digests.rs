//! What a profile's identity does and does not depend on.

use std::collections::BTreeSet;

use agentflow::{
    AgentProfile,
    profile::{Codex, McpServer, Prices, Provider, ReasoningEffort, SecretRef, WireApi},
};
use proptest::{collection::btree_map, prelude::*, test_runner::RngSeed};

use super::{Folder, SKILL};

/// The example in the manual.
fn example() -> &'static str {
    let (_, rest) = include_str!("../../../docs/profiles.md")
        .split_once("```toml\n")
        .unwrap();
    rest.split_once("```").unwrap().0
}

fn load(profile: &str, skill: &str) -> AgentProfile {
    let folder = Folder::new();
    folder.write("skills/review/SKILL.md", skill);
    AgentProfile::load(folder.write("review.toml", profile)).unwrap()
}

#[test]
fn the_file_and_the_builder_give_one_digest() {
    let folder = Folder::new();
    folder.write("elsewhere/SKILL.md", SKILL);
    let gateway = Provider::builder("gateway", "https://gateway.example/v1", WireApi::Responses)
        .api_key_env("PROVIDER_KEY")
        .header("x-team", "docs");
    let tracker = McpServer::streamable_http("tracker", "https://tracker.example/mcp")
        .bearer_token_env_var("TRACKER_TOKEN")
        .secret_env("TRACKER_TOKEN", SecretRef::new("/run/secrets/tracker"))
        .startup_timeout_sec(20)
        .tool_timeout_sec(120);
    let built = AgentProfile::builder("review", Codex)
        .model("example-model")
        .read_only()
        .timeout_seconds(600)
        .skill(folder.path("elsewhere"))
        .provider(gateway)
        .reasoning_effort(ReasoningEffort::High)
        .disable_web_search()
        .prices(Prices {
            input: 1.25,
            cached_input: Some(0.125),
            output: 10.0,
        })
        .secret_env("PROVIDER_KEY", SecretRef::new("/run/secrets/provider"))
        .mcp(tracker)
        .mcp(
            McpServer::stdio("files", "mcp-files")
                .arg("/workspace")
                .env("LOG", "warn"),
        )
        .build()
        .unwrap();
    assert_eq!(load(example(), SKILL).digest(), built.digest());

    let json = serde_json::to_string(&built).unwrap();
    assert_eq!(serde_json::from_str::<AgentProfile>(&json).unwrap(), built);
}

#[test]
fn line_endings_and_byte_order_marks_do_not_count() {
    assert_eq!(
        load(example(), &SKILL.replace('\n', "\r")),
        load(example(), SKILL)
    );
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(
        load(&windows(example()), &windows(SKILL)),
        load(example(), SKILL)
    );
}

#[test]
fn every_setting_and_every_content_counts() {
    let edits = [
        ("\"review\"", "\"other (№ 2)\""),
        ("example-model", "other"),
        ("\"read_only\"", "\"read_write\""),
        ("600", "601"),
        ("\"docs\"", "\"ops\""),
        ("\"high\"", "\"low\""),
        ("0.125", "0.25"),
        ("secrets/tracker", "secrets/other"),
        ("= 120", "= 120.5"),
        ("\"warn\"", "\"info\""),
    ];
    let edited = edits.map(|(from, to)| load(&example().replace(from, to), SKILL));
    let others = [
        load(example(), SKILL),
        load(example(), &SKILL.replace("twice", "once")),
    ];
    let digests = BTreeSet::from_iter(edited.iter().chain(&others).map(AgentProfile::digest));
    assert_eq!(digests.len(), edits.len() + others.len());
}

#[test]
fn an_extension_counts_by_its_content() {
    let digest = |directory: &str, source: &str| {
        let folder = Folder::new();
        folder.write(&format!("{directory}/index.js"), source);
        folder
            .load("pi", &format!("extensions = ['{directory}']"))
            .unwrap()
            .digest()
    };
    assert_eq!(digest("a", "1"), digest("b/c", "1"));
    assert_ne!(digest("a", "1"), digest("a", "2"));

    let of_file = |name: &str| {
        let folder = Folder::new();
        folder.write(name, "1");
        folder
            .load("pi", &format!("extensions = ['{name}']"))
            .unwrap()
            .digest()
    };
    assert_eq!(of_file("a.js"), of_file("b.js"));
    assert_ne!(of_file("a.js"), of_file("a.ts"));
}

type Pairs = Vec<(String, String)>;

/// The same pairs, sorted and shuffled.
fn two_orders() -> impl Strategy<Value = (Pairs, Pairs)> {
    let pairs = btree_map("[a-z]{1,4}[0-9]", "[a-z0-9]{1,8}", 0..8).prop_map(Vec::from_iter);
    pairs.prop_flat_map(|pairs| (Just(pairs.clone()), Just(pairs).prop_shuffle()))
}

fn built(pairs: &Pairs) -> AgentProfile<Codex> {
    let mut profile = AgentProfile::builder("p", Codex);
    let mut provider = Provider::builder("p", "http://p", WireApi::Responses);
    let mut server = McpServer::stdio("s", "s");
    for (name, value) in pairs {
        profile = profile.secret_env(name, SecretRef::new(format!("/{value}")));
        provider = provider.header(name, value);
        server = server.env(name, value);
    }
    profile.provider(provider).mcp(server).build().unwrap()
}

fn written(pairs: &Pairs) -> AgentProfile {
    let table = |line: fn(&(String, String)) -> String| pairs.iter().map(line).collect::<String>();
    let plain = table(|(name, value)| format!("{name} = '{value}'\n"));
    let secrets = table(|(name, value)| format!("{name}.path = '/{value}'\n"));
    let keys = format!(
        "[secret_env]\n{secrets}\
         [provider]\nname = 'p'\nbase_url = 'http://p'\nwire_api = 'responses'\n\
         [provider.headers]\n{plain}\
         [[mcps]]\nname = 's'\ntransport = 'stdio'\ncommand = 's'\n[mcps.env]\n{plain}"
    );
    Folder::new().load("codex", &keys).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_order_of_a_map_does_not_count((sorted, shuffled) in two_orders()) {
        let digest = built(&sorted).digest();
        prop_assert_eq!(built(&shuffled).digest(), digest);
        prop_assert_eq!(written(&shuffled).digest(), digest);
    }
}
