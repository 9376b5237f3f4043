use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{ModelRequest, Script, Step, lower::lower, script::Fault, server::Server, wire::Reply};

/// A Chat Completions client that keeps its history as an agent does.
struct Client<'a> {
    server: &'a Server,
    messages: Vec<Value>,
}

impl<'a> Client<'a> {
    fn new(server: &'a Server, prompt: &str) -> Self {
        let messages = vec![json!({ "role": "user", "content": prompt })];
        Self { server, messages }
    }

    fn terminus(server: &'a Server, task: &str) -> Self {
        let prompt = format!(
            "You are an AI assistant tasked with solving command-line tasks.\n\
             Task Description:\n{task}\n\nCurrent terminal state:\n$"
        );
        Self::new(server, &prompt)
    }

    /// Asks once and describes the reply. `then` is the tool's result or the user's next message.
    fn ask(&mut self, then: &str) -> String {
        let body = json!({ "messages": self.messages });
        let request = ModelRequest::new("/v1/chat/completions".into(), [].into(), body);
        match self.server.decide(&request).1 {
            Ok(Reply::Text(text)) => {
                self.messages
                    .push(json!({ "role": "assistant", "content": text }));
                self.messages
                    .push(json!({ "role": "user", "content": then }));
                text
            }
            Ok(Reply::Call {
                id,
                name,
                arguments,
                ..
            }) => {
                let call = json!({ "id": id, "function": { "name": name } });
                self.messages
                    .push(json!({ "role": "assistant", "tool_calls": [call] }));
                self.messages
                    .push(json!({ "role": "tool", "content": then }));
                format!("{name} {arguments}")
            }
            Err(Fault::Status(status, message)) => format!("{status}: {message}"),
            Err(fault) => format!("{fault:?}"),
        }
    }

    fn ask_json(&mut self, then: &str) -> Value {
        serde_json::from_str(&self.ask(then)).unwrap()
    }
}

fn server(script: Script) -> Server {
    Server::new(script, CancellationToken::new())
}

#[test]
fn interleaved_conversations_keep_their_places() {
    let echo = Step::from_result(|result| Step::text(result));
    let server = server(Script::new().when("count", [Step::shell("wc"), echo]));
    let [mut first, mut second] = ["count", "count"].map(|prompt| Client::new(&server, prompt));
    assert_eq!(first.ask("1\n"), r#"bash {"command":"wc"}"#);
    assert_eq!(second.ask("2\n"), r#"bash {"command":"wc"}"#);
    assert_eq!(second.ask(""), "2");
    assert_eq!(first.ask(""), "1");
}

#[test]
fn a_fault_is_counted_for_each_prompt_across_attempts() {
    let server = server(Script::new().otherwise([Step::cut().times(2), Step::text("fine")]));
    let ask = |prompt| Client::new(&server, prompt).ask("");
    assert_eq!(
        ["a", "b", "a", "a", "b", "b"].map(ask),
        ["Cut", "Cut", "Cut", "fine", "Cut", "fine"]
    );
}

#[test]
fn a_rule_ends_by_repeating_its_last_answer_or_fault() {
    let script = Script::new()
        .when("answer", [Step::text("wrong"), Step::text("right")])
        .when("fault", [Step::stall()])
        .when("tool", [Step::shell("ls")]);
    let server = server(script);
    let thrice = |prompt| {
        let mut client = Client::new(&server, prompt);
        [(); 3].map(|()| client.ask("again"))
    };
    assert_eq!(thrice("answer"), ["wrong", "right", "right"]);
    assert_eq!(thrice("fault"), ["Stall"; 3]);
    assert_eq!(thrice("tool")[1], "Done.");
    assert_eq!(
        thrice("other")[0],
        r#"400: no rule of the script matches "other""#
    );
}

#[test]
fn terminus_waits_confirms_and_goes_on_in_a_repair_turn() {
    let echo = Step::from_result(|result| Step::text(result));
    let server = server(Script::new().otherwise([Step::shell("wc"), echo, Step::answer(7)]));
    let mut first = Client::terminus(&server, "count");
    first.ask("[step 0 begin]\n");
    assert_eq!(
        first.ask_json("Output:\n[step 0 begin]\n3\n[step 0 end]\n$")["commands"][0]["keystrokes"],
        ""
    );
    assert_eq!(first.ask_json("Are you sure?")["answer"], "3");
    assert_eq!(first.ask_json("That was no number.")["answer"], "3");
    assert_eq!(first.ask_json("")["answer"], 7);

    let mut retry = Client::terminus(&server, "count");
    assert_eq!(retry.ask_json("")["task_complete"], false);
}

#[test]
fn a_wrong_answer_stays_wrong() {
    let schema = json!({
        "type": "object", "required": ["count"], "properties": { "count": { "type": "integer" } },
    });
    for wrong in [json!({}), json!({ "count": "many" }), json!([1])] {
        assert_eq!(lower(wrong.clone(), &schema), wrong);
    }
}
