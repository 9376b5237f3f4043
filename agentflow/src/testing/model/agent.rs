//! Turns steps into replies for the agents that call tools: Codex, Claude Code and Pi.

use serde_json::{Value, json};

use super::{ModelRequest, conversation::Item, lower::lower, script::Say, wire::Reply};
use crate::backend::schema::OUTPUT_TOOL;

/// The longest that a shell tool is asked to wait, in milliseconds.
const PATIENCE: u32 = 600_000;

/// Whether an agent added this text of its own to the user's side of the conversation.
pub(super) fn is_preamble(text: &str) -> bool {
    let tags = ["<system-reminder>", "<environment_context>", "<skill>"];
    tags.iter().any(|tag| text.starts_with(tag))
}

/// How many of the script's replies the conversation has had. A call's id holds its place.
pub(super) fn place(request: &ModelRequest) -> usize {
    request.history().iter().fold(0, |place, item| match item {
        Item::Call { id, .. } => place_of(id).unwrap_or(place) + 1,
        Item::Assistant(text) if text != CUT_SHORT && text != FILLER => place + 1,
        _ => place,
    })
}

/// The text of a reply that is cut, which is not one of the script's replies.
pub(super) const CUT_SHORT: &str = "This reply is cut short.";

/// What Claude Code puts in the model's mouth when it resumes a session that ended with a tool.
const FILLER: &str = "No response requested.";

fn place_of(id: &str) -> Option<usize> {
    id.strip_prefix("call_step")?
        .split('_')
        .next()?
        .parse()
        .ok()
}

fn call(place: usize, name: &str, namespace: Option<&str>, arguments: Value) -> Reply {
    Reply::Call {
        id: format!("call_step{place}_{:016x}", fastrand::u64(..)),
        name: name.into(),
        namespace: namespace.map(Into::into),
        arguments,
    }
}

/// A reply that the last step still needs: Codex hands back a command that has not ended.
pub(super) fn follow_up(request: &ModelRequest) -> Option<Reply> {
    let [.., Item::Call { id, .. }, Item::Result(result)] = request.history() else {
        return None;
    };
    let (status, _) = split_status(result)?;
    let session = status
        .lines()
        .find_map(|line| line.strip_prefix("Process running with session ID "));
    let session: u64 = session?.parse().ok()?;
    let poll = json!({ "session_id": session, "chars": "", "yield_time_ms": PATIENCE });
    Some(call(place_of(id)?, "write_stdin", None, poll))
}

/// Codex puts lines about a command's status before its output.
fn split_status(result: &str) -> Option<(&str, &str)> {
    let (status, output) = result.split_once("\nOutput:")?;
    let is_status = status.lines().any(|line| line.starts_with("Wall time"));
    is_status.then(|| (status, output.strip_prefix('\n').unwrap_or(output)))
}

/// The output of the last step that called a tool, other than to answer.
pub(super) fn last_output(request: &ModelRequest) -> Option<String> {
    let mut last: Option<(Option<usize>, String)> = None;
    let mut caller = None;
    for item in request.history() {
        match item {
            Item::Call { id, name } => caller = (name != OUTPUT_TOOL).then(|| place_of(id)),
            Item::Result(result) if let Some(place) = caller => {
                let output = split_status(result).map_or(result.as_str(), |(_, output)| output);
                // Claude Code appends notes of its own.
                let output = output
                    .split("\n<system-reminder>")
                    .next()
                    .unwrap_or_default();
                let polled = last
                    .take()
                    .filter(|(earlier, _)| place.is_some() && *earlier == place);
                last = Some((place, polled.unwrap_or_default().1 + output));
            }
            _ => {}
        }
    }
    last.map(|(_, output)| output.trim().into())
}

pub(super) fn reply(request: &ModelRequest, place: usize, say: Say) -> Reply {
    let client = request.header("user-agent").unwrap_or_default();
    let (is_codex, is_claude) = (client.starts_with("codex"), client.starts_with("claude"));
    let tools = request.tools();
    let offers = |name: &str| {
        tools
            .iter()
            .any(|tool| tool.rsplit("__").next() == Some(name))
    };
    // Newer Codex models reach every tool from JavaScript, through the one tool `exec`.
    let in_code_mode = is_codex && offers("exec");
    let script = |source: &str, input: Value| {
        let pragma = json!({ "yield_time_ms": PATIENCE });
        let program = format!("// @exec: {pragma}\nconst input = {input};\n{source}");
        call(place, "exec", None, program.into())
    };

    match say {
        Say::Shell(command) if in_code_mode => {
            script(include_str!("shell.js"), json!({ "cmd": command }))
        }
        Say::Shell(command) if is_codex => {
            call(place, "exec_command", None, json!({ "cmd": command }))
        }
        Say::Shell(command) if is_claude => call(
            place,
            "Bash",
            None,
            json!({ "command": command, "timeout": PATIENCE }),
        ),
        Say::Shell(command) => call(place, "bash", None, json!({ "command": command })),
        Say::Tool(name, arguments) if in_code_mode && !offers(&name) => script(
            include_str!("tool.js"),
            json!({ "name": name.replace('-', "_"), "args": arguments }),
        ),
        Say::Tool(name, arguments) if is_codex && name.starts_with("mcp__") => {
            let name = name.replace('-', "_");
            let (namespace, tool) = name.rsplit_once("__").unwrap_or_default();
            call(place, tool, Some(namespace), arguments)
        }
        Say::Tool(name, arguments) => call(place, &name, None, arguments),
        Say::Text(text) | Say::Verbatim(text) => Reply::Text(text),
        Say::Answer(value) => match (request.output_schema(), value) {
            (Some(schema), value) if offers(OUTPUT_TOOL) => {
                call(place, OUTPUT_TOOL, None, lower(value, schema))
            }
            (Some(schema), value) => Reply::Text(lower(value, schema).to_string()),
            (None, Value::String(text)) => Reply::Text(text),
            (None, value) => Reply::Text(value.to_string()),
        },
    }
}
