//! Turns steps into replies for Terminus 2, which types into a terminal and has no tool calls.

use serde::Serialize;
use serde_json::{Value, json};

use super::{ModelRequest, agent::CUT_SHORT, conversation::Item, script::Say, wire::Reply};

const OPENING: &str = "You are an AI assistant tasked with solving command-line tasks";
const ANSWER_REQUEST: &str = "\n\nWhen you set \"task_complete\" to true, add";
const PLAN: &str = "Follow the script at step ";
const RUNNING: &str = "A command is running.";

/// The task inside Terminus's opening message.
pub(super) fn task(message: &str) -> Option<&str> {
    let (_, rest) = message
        .strip_prefix(OPENING)?
        .split_once("\nTask Description:\n")?;
    let ends = [ANSWER_REQUEST, "\n\nCurrent terminal state:"];
    Some(ends.iter().find_map(|end| rest.rsplit_once(end))?.0)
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

/// How many of the script's replies the conversation has had. A reply's plan holds its place.
pub(super) fn place(request: &ModelRequest) -> usize {
    replies(request).fold(0, |place, (_, reply)| place_of(&reply).unwrap_or(place) + 1)
}

pub(super) fn reply(place: usize, say: Say) -> Reply {
    let answer = match say {
        Say::Verbatim(text) => return Reply::Text(text),
        Say::Tool(_, command) => return typing(place, "Keys are typed.", command),
        Say::Shell(command) => return typing(place, RUNNING, keys(&marked(place, &command))),
        Say::Text(text) => text.into(),
        Say::Answer(value) => value,
    };
    turn(place, "The task is done.", Vec::new(), Some(answer))
}

/// A reply that the last step still needs: a confirmation, or more time for its command.
pub(super) fn follow_up(request: &ModelRequest) -> Option<Reply> {
    let (index, last) = replies(request).last()?;
    let place = place_of(&last)?;
    if last["task_complete"] == true {
        let times_said = replies(request).filter(|(_, reply)| *reply == last).count();
        return (times_said == 1).then(|| reply(place, Say::Answer(last["answer"].clone())));
    }
    let has_ended = screen_after(request, index)?.contains(&marker(place, "end"));
    (last["analysis"] == RUNNING && !has_ended).then(|| typing(place, RUNNING, keys("")))
}

/// What the last command printed, as far as the terminal still shows it.
pub(super) fn last_output(request: &ModelRequest) -> Option<String> {
    let typed = replies(request).filter(|(_, reply)| reply["task_complete"] == false);
    let (index, reply) = typed.last()?;
    let [begin, end] = ["begin", "end"].map(|edge| Some(marker(place_of(&reply)?, edge)));
    let (_heading, screen) = screen_after(request, index)?.split_once(":\n")?;
    let output = screen.rsplit(&begin?).next()?;
    Some(output.split(&end?).next()?.trim().into())
}

fn screen_after(request: &ModelRequest, index: usize) -> Option<&str> {
    match request.history().get(index + 1)? {
        Item::User(screen) => Some(screen),
        _ => None,
    }
}

fn turn(place: usize, analysis: &str, commands: Vec<Value>, answer: Option<Value>) -> Reply {
    /// Terminus warns of fields in any other order.
    #[derive(Serialize)]
    struct Turn<'a> {
        analysis: &'a str,
        plan: String,
        commands: Vec<Value>,
        task_complete: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        answer: Option<Value>,
    }
    let turn = Turn {
        analysis,
        plan: format!("{PLAN}{place}"),
        commands,
        task_complete: answer.is_some(),
        answer,
    };
    Reply::Text(serde_json::to_string(&turn).expect("a turn holds only JSON"))
}

fn typing(place: usize, analysis: &str, command: Value) -> Reply {
    turn(place, analysis, vec![command], None)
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
