//! Turns steps into replies for Terminus 2, which types into a terminal and has no tool calls.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
};

use serde_json::{Value, json};

use super::{ModelRequest, agent::CUT_SHORT, conversation::Item, script::Say, wire::Reply};

const OPENING: &str = "You are an AI assistant tasked with solving command-line tasks";
const PLAN: &str = "Follow the script at step ";
const RUNNING: &str = "A command is running.";

/// The task inside Terminus's opening message.
pub(super) fn task(message: &str) -> Option<&str> {
    let (_, rest) = message
        .strip_prefix(OPENING)?
        .split_once("\nTask Description:\n")?;
    Some(rest.rsplit_once("\n\nCurrent terminal state:")?.0)
}

pub(super) fn is_caller(request: &ModelRequest) -> bool {
    matches!(request.history().first(), Some(Item::User(text)) if task(text).is_some())
}

/// The model's replies so far, each with its index in the history. One that is not JSON is null.
fn replies(request: &ModelRequest) -> impl Iterator<Item = (usize, Value)> {
    let history = request.history().iter().enumerate();
    history.filter_map(|(index, item)| match item {
        Item::Assistant(text) if text != CUT_SHORT => {
            Some((index, serde_json::from_str(text).unwrap_or_default()))
        }
        _ => None,
    })
}

fn place_of(reply: &Value) -> Option<usize> {
    reply["plan"].as_str()?.strip_prefix(PLAN)?.parse().ok()
}

/// Where each task's last session stopped.
///
/// Terminus can't continue a session, so a repair turn is a new one whose task extends the first.
#[derive(Default)]
pub(super) struct Sessions(Mutex<HashMap<String, usize>>);

impl Sessions {
    /// How many of the script's replies this task has had. A reply's plan holds its place.
    pub(super) fn place(&self, request: &ModelRequest) -> usize {
        let start =
            self.with_first_task(request, |is_repair, next| if is_repair { *next } else { 0 });
        replies(request).fold(start, |place, (_, reply)| {
            place_of(&reply).unwrap_or(place) + 1
        })
    }

    fn with_first_task<T>(
        &self,
        request: &ModelRequest,
        f: impl FnOnce(bool, &mut usize) -> T,
    ) -> T {
        let mut sessions = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let task = request.prompt();
        let mut beginnings = task.match_indices("\n\n").map(|(end, _)| &task[..end]);
        let first = beginnings.find(|beginning| sessions.contains_key(*beginning));
        f(
            first.is_some(),
            sessions.entry(first.unwrap_or(task).into()).or_default(),
        )
    }

    pub(super) fn reply(&self, request: &ModelRequest, place: usize, say: Say) -> Reply {
        let answer = match say {
            Say::Verbatim(text) => return Reply::Text(text),
            Say::Tool(_, command) => return typing(place, "Keys are typed.", command),
            Say::Shell(command) => return typing(place, RUNNING, keys(&marked(place, &command))),
            Say::Text(text) => text.into(),
            Say::Answer(value) => value,
        };
        self.with_first_task(request, |_, next| *next = place + 1);
        let mut reply = turn(place, "The task is done.", json!([]));
        reply["task_complete"] = true.into();
        reply["answer"] = answer;
        Reply::Text(reply.to_string())
    }
}

/// A reply that the last step still needs: a confirmation, or more time for its command.
pub(super) fn follow_up(request: &ModelRequest) -> Option<Reply> {
    let (_, last) = replies(request).last()?;
    let place = place_of(&last)?;
    if last["task_complete"] == true {
        return Some(Reply::Text(last.to_string()));
    }
    let has_ended = screens(request, place).contains(&marker(place, "end"));
    (last["analysis"] == RUNNING && !has_ended).then(|| typing(place, RUNNING, keys("")))
}

/// What the last command printed.
pub(super) fn last_output(request: &ModelRequest) -> Option<String> {
    let typed = replies(request).filter(|(_, reply)| reply["task_complete"] == false);
    let place = place_of(&typed.last()?.1)?;
    let screens = screens(request, place);
    let output = screens.rsplit(&marker(place, "begin")).next()?;
    Some(output.split(&marker(place, "end")).next()?.trim().into())
}

/// What the terminal showed after each reply of this step.
fn screens(request: &ModelRequest, place: usize) -> String {
    let of_step = replies(request).filter(|(_, reply)| place_of(reply) == Some(place));
    let screens = of_step.filter_map(|(index, _)| match request.history().get(index + 1)? {
        Item::User(screen) => Some(screen.as_str()),
        _ => None,
    });
    screens.collect()
}

fn turn(place: usize, analysis: &str, commands: Value) -> Value {
    json!({
        "analysis": analysis,
        "plan": format!("{PLAN}{place}"),
        "commands": commands,
        "task_complete": false,
    })
}

fn typing(place: usize, analysis: &str, command: Value) -> Reply {
    Reply::Text(turn(place, analysis, json!([command])).to_string())
}

fn keys(keystrokes: &str) -> Value {
    json!({ "keystrokes": keystrokes, "duration": 0.5 })
}

fn marker(place: usize, edge: &str) -> String {
    format!("[step {place} {edge}]")
}

/// One line that runs the command between two markers, which its own echo doesn't contain.
fn marked(place: usize, command: &str) -> String {
    // An interactive shell acts on a tab or a `!`, so nothing special is typed as it is.
    let escape = |byte: u8| match byte {
        b' '..=b'~' if !b"'\\!".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\x{byte:02x}"),
    };
    let command: String = command.bytes().map(escape).collect();
    let print = |edge| format!("printf '\\n{}\\n' {edge}", marker(place, "%s"));
    format!(
        "{}; bash -c $'{command}'; {}\n",
        print("begin"),
        print("end")
    )
}
