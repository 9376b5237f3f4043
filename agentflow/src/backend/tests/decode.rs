//! Endings that the real agents can't be driven to on demand, from lines that they have printed.

use serde_json::{Value, json};

use super::*;
use crate::trace::FailureClass;

fn decode(agent: &str, lines: &[Value], code: Option<i32>) -> Result<Answer, NodeFailure> {
    let (profile, layout) = (custom(agent).build().unwrap(), host(false));
    let mut decoder = adapter(profile.spec()).decode(&request(&profile, &layout));
    let mut events = Vec::new();
    decoder.line("a warning that is not JSON", &mut events)?;
    assert!(matches!(events[..], [Event::Notice { .. }]));
    for line in lines {
        decoder.line(&line.to_string(), &mut events)?;
    }
    let exit = code.map(|code| Exit {
        code,
        out_of_memory: code == 137,
    });
    let stderr = "last words\n";
    decoder.finish(&Ending { exit, stderr })
}

/// A turn whose answer is `done`. Its last line is the terminal event.
fn turn(agent: &str) -> Vec<Value> {
    let text = json!([{ "type": "text", "text": "done" }]);
    match agent {
        "codex" => vec![
            json!({ "type": "item.completed", "item": { "type": "agent_message", "text": "hm" } }),
            json!({ "type": "error", "message": "Reconnecting... 1/5 (stream disconnected)" }),
            json!({ "type": "item.completed", "item": { "type": "agent_message", "text": "done" } }),
            json!({ "type": "turn.completed" }),
        ],
        "claude" => vec![
            json!({ "type": "assistant", "message": { "content": text } }),
            json!({ "type": "result", "subtype": "success", "result": "done" }),
        ],
        "pi" => vec![
            json!({ "type": "message_end", "message": { "role": "assistant", "content": text, "stopReason": "stop" } }),
            json!({ "type": "agent_settled", "aborted": false }),
        ],
        _ => vec![json!({ "completed": { "answer": ["done"], "analysis": "" } })],
    }
}

#[test]
fn a_turn_needs_its_terminal_event_and_an_exit_that_agrees() {
    for agent in AGENTS {
        let lines = turn(agent);
        for exit in [Some(0), None] {
            assert_eq!(
                decode(agent, &lines, exit).unwrap().value,
                Ok("done".into())
            );
        }
        let cut = &lines[..lines.len() - 1];
        for (lines, code, class, words) in [
            (
                cut,
                0,
                FailureClass::Agent,
                "ended without finishing\nlast words",
            ),
            (&lines, 1, FailureClass::Agent, "exited with code 1"),
            (cut, 137, FailureClass::OutOfMemory, "ran out of memory"),
            (&[], 127, FailureClass::Infrastructure, "is it installed"),
        ] {
            let failure = decode(agent, lines, Some(code)).unwrap_err();
            assert_eq!(
                (failure.class, failure.transient),
                (class, false),
                "{agent}"
            );
            assert!(failure.message.contains(words), "{failure}");
        }
    }
}

#[test]
fn commentary_before_a_tool_call_is_not_the_answer() {
    let mut lines = turn("codex");
    let command = json!({ "type": "command_execution", "command": "ls" });
    lines.insert(3, json!({ "type": "item.started", "item": command }));
    assert!(decode("codex", &lines, Some(0)).unwrap().value.is_err());
}

#[test]
fn a_status_in_the_providers_words_is_not_taken_for_its_own() {
    let body = r#"{"error":{"message":"unexpected status 503 upstream"}}"#;
    let failed = json!({ "type": "turn.failed", "error": { "message": body } });
    let failure = decode("codex", &[failed], Some(1)).unwrap_err();
    assert_eq!(
        (failure.class, failure.transient),
        (FailureClass::Provider, false)
    );
}

#[test]
fn a_reply_that_claude_had_the_model_resume_comes_back_whole() {
    let message = |role, text| json!({ "type": role, "message": { "content": [{ "type": "text", "text": text }] } });
    let resume = || message("user", "Output token limit hit. Resume directly");
    let earlier = [
        message("assistant", "Looking."),
        resume(),
        json!({ "type": "user", "message": { "content": [{ "type": "tool_result" }] } }),
        message("assistant", "All "),
        resume(),
    ];
    let answer = decode("claude", &[&earlier, &turn("claude")[..]].concat(), Some(0));
    assert_eq!(answer.unwrap().value, Ok("All done".into()));
}

#[test]
fn limits_and_missing_sandboxes_are_final() {
    use FailureClass::{Infrastructure, Limit};
    let incomplete = "Incomplete response returned, reason: max_output_tokens";
    let bwrap = json!({
        "type": "command_execution", "status": "failed",
        "aggregated_output": "bwrap: No permissions to create a new namespace",
    });
    let cut = json!({ "role": "assistant", "content": [], "stopReason": "length" });
    #[rustfmt::skip]
    let cases = [
        ("codex", Limit, vec![json!({ "type": "turn.failed", "error": { "message": incomplete } })]),
        ("codex", Infrastructure, vec![json!({ "type": "item.completed", "item": bwrap })]),
        ("claude", Limit, vec![
            json!({ "type": "assistant", "error": "max_output_tokens" }),
            json!({ "type": "result", "subtype": "success", "is_error": true, "terminal_reason": "api_error" }),
        ]),
        ("claude", Infrastructure, vec![
            json!({ "type": "result", "is_error": true, "errors": ["Sandbox required but unavailable"] }),
        ]),
        ("pi", Limit, vec![json!({ "type": "message_end", "message": cut }), json!({ "type": "agent_settled" })]),
    ];
    for (agent, class, lines) in cases {
        let failure = decode(agent, &lines, Some(0)).unwrap_err();
        assert_eq!(
            (failure.class, failure.transient),
            (class, false),
            "{agent}"
        );
    }
}
