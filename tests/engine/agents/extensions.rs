//! Pi's extensions.

use agentflow::{Digest, testing::Step, trace::FailureClass};
use serde_json::{Value, json};

use super::trial::Trial;

/// An extension whose one tool answers with `expression`.
fn extension(tool: &str, expression: &str) -> String {
    format!(
        r#"export default (pi) => pi.registerTool({{
            name: "{tool}", label: "{tool}", description: "A test.",
            parameters: {{ type: "object", properties: {{}} }},
            execute: async () => ({{ content: [{{ type: "text", text: {expression} }}], details: {{}} }}),
        }});"#
    )
}

#[tokio::test]
async fn pi_calls_a_tool_of_each_form_of_extension() {
    let calls = ["single", "indexed", "packaged"].map(|tool| Step::tool(tool, json!({})));
    let trial = Trial::new(calls).await;
    let source = extension("single", "'from a file' as string");
    let single = trial.file("single.ts", &source);

    let import = "import { words } from './lib/words.js';\n";
    let index = trial.file(
        "indexed/index.js",
        &(import.to_owned() + &extension("indexed", "words")),
    );
    trial.file(
        "indexed/lib/words.js",
        "export const words = 'from an index';",
    );
    // Given the directory, Pi would pass over an index that has `skills/` beside it.
    trial.file("indexed/skills/notes.md", "");

    let package = trial.file(
        "packaged/package.json",
        r#"{ "pi": { "extensions": ["src/main.ts"] } }"#,
    );
    trial.file(
        "packaged/src/main.ts",
        &extension("packaged", "'from a package'"),
    );

    let profile = (trial.profile("pi").extension(&single))
        .extension(index.parent().unwrap())
        .extension(package.parent().unwrap());
    let outcome = trial.ask(profile.read_only(), "Go.").await;
    assert_eq!(
        trial.tool_results(),
        ["from a file", "from an index", "from a package"]
    );

    let manifest: Value = serde_json::from_str(&outcome.kept("extensions/manifest.json")).unwrap();
    let entry = &manifest["extensions"][0];
    let files = json!({ "single.ts": Digest::of(source) });
    let target = format!(
        "/agentflow/runtime/extensions/{}",
        Digest::of_json(&files).unwrap()
    );
    assert_eq!(entry["source"], json!(single));
    assert_eq!(entry["files"], files);
    assert_eq!(entry["entries"], json!([format!("{target}/single.ts")]));
    assert_eq!(manifest["extensions"].as_array().unwrap().len(), 3);
}

#[tokio::test]
async fn an_extension_that_does_not_load_fails_the_node() {
    let trial = Trial::new([Step::text("ok")]).await;
    let broken = trial.file(
        "broken.js",
        "export default () => { throw new Error('no luck'); };",
    );
    let outcome = trial
        .ask(trial.profile("pi").extension(broken), "Go.")
        .await;
    outcome.assert_failure(FailureClass::Agent, "no luck");
}

#[tokio::test]
async fn the_answer_is_kept_when_an_extension_keeps_pi_from_exiting() {
    let trial = Trial::new([Step::text("ok")]).await;
    let timer = trial.file(
        "timer.js",
        "export default () => { setInterval(() => {}, 1000); };",
    );
    assert_eq!(
        trial
            .ask(trial.profile("pi").extension(timer), "Go.")
            .await
            .output(),
        "ok"
    );
}
