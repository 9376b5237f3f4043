//! Writes a reply in each protocol, whole and as server-sent events.

use serde_json::{Value, json};

use crate::{profile::WireApi, trace::Usage};

/// What the model says in one turn.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Reply {
    Text(String),
    /// A call whose `arguments` are a string goes to a free-form tool, where the protocol has those.
    Call {
        id: String,
        name: String,
        namespace: Option<String>,
        arguments: Value,
    },
}

/// One reply in both of a protocol's forms.
pub(super) struct Encoded {
    pub(super) whole: Value,
    pub(super) events: Vec<String>,
}

pub(super) fn encode(wire_api: WireApi, reply: &Reply, model: &Value, usage: Usage) -> Encoded {
    let serial = format!("{:016x}", fastrand::u64(..));
    match wire_api {
        WireApi::Responses => responses(reply, model, usage, &serial),
        WireApi::AnthropicMessages => messages(reply, model, usage, &serial),
        WireApi::ChatCompletions => chat(reply, model, usage, &serial),
        WireApi::GoogleGenerativeAi => generate_content(reply, usage),
    }
}

/// An error body that the clients of every protocol read.
pub(super) fn error(status: u16, message: &str) -> Value {
    let kind = match status {
        401 => "authentication_error",
        403 => "permission_error",
        404 => "not_found_error",
        429 => "rate_limit_error",
        500.. => "api_error",
        _ => "invalid_request_error",
    };
    json!({ "type": "error", "error": { "type": kind, "code": status, "message": message } })
}

fn named(events: Vec<Value>) -> Vec<String> {
    let frame = |event: &Value| {
        let name = event["type"].as_str().unwrap_or_default();
        format!("event: {name}\ndata: {event}\n\n")
    };
    events.iter().map(frame).collect()
}

/// `base` with the members of `changes` set.
fn with(base: &Value, changes: Value) -> Value {
    let members = [base, &changes].into_iter().filter_map(Value::as_object);
    Value::Object(members.flat_map(Clone::clone).collect())
}

fn responses(reply: &Reply, model: &Value, usage: Usage, serial: &str) -> Encoded {
    let item = match reply {
        Reply::Text(text) => json!({
            "type": "message", "id": format!("msg_{serial}"), "role": "assistant",
            "content": [{ "type": "output_text", "text": text, "annotations": [] }],
        }),
        Reply::Call {
            id,
            name,
            namespace,
            arguments,
        } => {
            let mut item = match arguments {
                Value::String(input) => {
                    json!({ "type": "custom_tool_call", "id": format!("ctc_{serial}"), "input": input })
                }
                _ => json!({
                    "type": "function_call", "id": format!("fc_{serial}"),
                    "arguments": arguments.to_string(),
                }),
            };
            if let Some(namespace) = namespace {
                item["namespace"] = namespace.as_str().into();
            }
            with(&item, json!({ "call_id": id, "name": name }))
        }
    };
    let item = with(&item, json!({ "status": "completed" }));
    let begun = json!({
        "id": format!("resp_{serial}"), "object": "response", "created_at": 0, "model": model,
        "status": "in_progress", "output": [],
    });
    let whole = with(
        &begun,
        json!({
            "status": "completed",
            "output": [item],
            "usage": {
                "input_tokens": usage.input_tokens,
                "input_tokens_details": { "cached_tokens": usage.cached_input_tokens },
                "output_tokens": usage.output_tokens,
                "output_tokens_details": { "reasoning_tokens": 0 },
                "total_tokens": usage.total_tokens(),
            },
        }),
    );
    let events = named(vec![
        json!({ "type": "response.created", "response": begun }),
        json!({ "type": "response.output_item.added", "output_index": 0, "item": item }),
        json!({ "type": "response.output_item.done", "output_index": 0, "item": item }),
        json!({ "type": "response.completed", "response": whole }),
    ]);
    Encoded { whole, events }
}

fn chat(reply: &Reply, model: &Value, usage: Usage, serial: &str) -> Encoded {
    let (message, finish) = match reply {
        Reply::Text(text) => (json!({ "role": "assistant", "content": text }), "stop"),
        Reply::Call {
            id,
            name,
            arguments,
            ..
        } => {
            let function = json!({ "name": name, "arguments": arguments.to_string() });
            let call = json!({ "index": 0, "id": id, "type": "function", "function": function });
            (
                json!({ "role": "assistant", "content": null, "tool_calls": [call] }),
                "tool_calls",
            )
        }
    };
    let usage = json!({
        "prompt_tokens": usage.input_tokens,
        "prompt_tokens_details": { "cached_tokens": usage.cached_input_tokens },
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.total_tokens(),
    });
    let chunk = json!({
        "id": format!("chatcmpl-{serial}"), "object": "chat.completion.chunk", "created": 0,
        "model": model,
    });
    let whole = with(
        &chunk,
        json!({
            "object": "chat.completion",
            "choices": [{ "index": 0, "message": message, "finish_reason": finish }],
            "usage": usage,
        }),
    );
    let chunks = [
        json!({ "choices": [{ "index": 0, "delta": { "role": "assistant" } }] }),
        json!({ "choices": [{ "index": 0, "delta": message }] }),
        json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": finish }] }),
        json!({ "choices": [], "usage": usage }),
    ];
    let chunks = chunks.map(|part| format!("data: {}\n\n", with(&chunk, part)));
    let events = chunks
        .into_iter()
        .chain(["data: [DONE]\n\n".into()])
        .collect();
    Encoded { whole, events }
}

fn generate_content(reply: &Reply, usage: Usage) -> Encoded {
    let part = match reply {
        Reply::Text(text) => json!({ "text": text }),
        Reply::Call {
            id,
            name,
            arguments,
            ..
        } => {
            json!({ "functionCall": { "id": id, "name": name, "args": arguments } })
        }
    };
    let content = |parts| json!({ "role": "model", "parts": parts });
    let whole = json!({
        "candidates": [{ "content": content(json!([part])), "finishReason": "STOP" }],
        "usageMetadata": {
            "promptTokenCount": usage.input_tokens,
            "cachedContentTokenCount": usage.cached_input_tokens,
            "candidatesTokenCount": usage.output_tokens,
            "totalTokenCount": usage.total_tokens(),
        },
    });
    // A reply that is cut ends after two events.
    let begun = json!({ "candidates": [{ "content": content(json!([])) }] });
    let events = [&begun, &begun, &whole]
        .map(|chunk| format!("data: {chunk}\n\n"))
        .into();
    Encoded { whole, events }
}

fn messages(reply: &Reply, model: &Value, usage: Usage, serial: &str) -> Encoded {
    let (block, empty, delta, stop) = match reply {
        Reply::Text(text) => (
            json!({ "type": "text", "text": text }),
            json!({ "text": "" }),
            json!({ "type": "text_delta", "text": text }),
            "end_turn",
        ),
        Reply::Call {
            id,
            name,
            arguments,
            ..
        } => (
            json!({ "type": "tool_use", "id": id, "name": name, "input": arguments }),
            json!({ "input": {} }),
            json!({ "type": "input_json_delta", "partial_json": arguments.to_string() }),
            "tool_use",
        ),
    };
    let usage = json!({
        "input_tokens": usage.input_tokens - usage.cached_input_tokens,
        "cache_read_input_tokens": usage.cached_input_tokens,
        "cache_creation_input_tokens": 0,
        "output_tokens": usage.output_tokens,
    });
    let begun = json!({
        "id": format!("msg_{serial}"), "type": "message", "role": "assistant", "model": model,
        "content": [], "stop_reason": null, "stop_sequence": null,
        "usage": with(&usage, json!({ "output_tokens": 0 })),
    });
    let whole = with(
        &begun,
        json!({ "content": [block], "stop_reason": stop, "usage": usage }),
    );
    let events = named(vec![
        json!({ "type": "message_start", "message": begun }),
        json!({ "type": "content_block_start", "index": 0, "content_block": with(&block, empty) }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": stop }, "usage": usage }),
        json!({ "type": "message_stop" }),
    ]);
    Encoded { whole, events }
}
