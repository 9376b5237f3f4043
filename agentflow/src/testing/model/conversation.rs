//! A recorded request, and the conversation that it holds, whatever its protocol.

use std::{collections::BTreeMap, fmt, sync::Arc};

use serde_json::Value;

use super::{agent, terminus};
use crate::{backend::schema::OUTPUT_TOOL, profile::WireApi};

/// A request that the scripted model received.
#[derive(Clone)]
pub struct ModelRequest(Arc<Recorded>);

struct Recorded {
    path: String,
    headers: BTreeMap<String, String>,
    body: Value,
    history: Vec<Item>,
}

/// One part of a conversation.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Item {
    User(String),
    Assistant(String),
    Call { id: String, name: String },
    Result(String),
}

impl Item {
    pub(super) fn is_from_model(&self) -> bool {
        matches!(self, Self::Assistant(_) | Self::Call { .. })
    }
}

impl ModelRequest {
    pub(super) fn new(path: String, headers: BTreeMap<String, String>, body: Value) -> Self {
        let mut history = Vec::new();
        match &body["input"] {
            Value::String(text) => history.push(Item::User(text.clone())),
            input => list(input)
                .chain(list(&body["messages"]))
                .for_each(|item| read(item, &mut history)),
        }
        for content in list(&body["contents"]) {
            history.extend(list(&content["parts"]).filter_map(|part| google_part(content, part)));
        }
        Self(Arc::new(Recorded {
            path,
            headers,
            body,
            history,
        }))
    }

    /// The path and the query.
    pub fn path(&self) -> &str {
        &self.0.path
    }

    /// The protocol that the path belongs to, if the server speaks it.
    pub fn wire_api(&self) -> Option<WireApi> {
        match self.path().split('?').next()?.rsplit(['/', ':']).next()? {
            "responses" => Some(WireApi::Responses),
            "completions" => Some(WireApi::ChatCompletions),
            "messages" => Some(WireApi::AnthropicMessages),
            "generateContent" | "streamGenerateContent" => Some(WireApi::GoogleGenerativeAi),
            _ => None,
        }
    }

    /// The headers, by lower-case name.
    pub fn headers(&self) -> &BTreeMap<String, String> {
        &self.0.headers
    }

    /// One header, whatever the case of `name`.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.0
            .headers
            .get(&name.to_ascii_lowercase())
            .map(String::as_str)
    }

    /// The key, from the header in which the protocol carries it.
    pub fn api_key(&self) -> Option<&str> {
        let bearer = || self.header("authorization")?.strip_prefix("Bearer ");
        self.header("x-api-key")
            .or_else(|| self.header("x-goog-api-key"))
            .or_else(bearer)
    }

    /// The JSON body.
    pub fn body(&self) -> &Value {
        &self.0.body
    }

    /// The prompt that began the conversation, without what the agent puts around it.
    pub fn prompt(&self) -> &str {
        let opening = self
            .history()
            .iter()
            .take_while(|item| !item.is_from_model());
        let texts = opening.filter_map(|item| match item {
            Item::User(text) if !agent::is_preamble(text) => Some(text),
            _ => None,
        });
        let text = texts.last().map_or("", String::as_str);
        terminus::task(text).unwrap_or(text)
    }

    /// What the last tool call returned. Of a shell command, that is its output, trimmed.
    pub fn last_tool_result(&self) -> Option<String> {
        if terminus::is_caller(self) {
            terminus::last_output(self)
        } else {
            agent::last_output(self)
        }
    }

    /// The tools that the model is offered. One in a namespace is `namespace__name`, and one with
    /// no name goes by its type.
    pub fn tools(&self) -> Vec<String> {
        let added = list(&self.body()["input"]).filter(|item| item["type"] == "additional_tools");
        let tools = added.chain([self.body()]).flat_map(declared_tools);
        tools.flat_map(tool_names).collect()
    }

    /// The schema that the answer must match, as the agent sent it.
    pub fn output_schema(&self) -> Option<&Value> {
        let of_tool = || {
            let tools = declared_tools(self.body());
            let mut tools = tools.map(|tool| tool.get("function").unwrap_or(tool));
            let tool = tools.find(|tool| tool["name"] == OUTPUT_TOOL)?;
            ["parameters", "input_schema", "parametersJsonSchema"]
                .iter()
                .find_map(|key| tool.get(key))
        };
        let formats = ["/text/format/schema", "/response_format/json_schema/schema"];
        formats
            .iter()
            .find_map(|at| self.body().pointer(at))
            .or_else(of_tool)
    }

    pub(super) fn history(&self) -> &[Item] {
        &self.0.history
    }
}

impl fmt::Debug for ModelRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ModelRequest")
            .field("path", &self.0.path)
            .field("history", &self.0.history)
            .finish_non_exhaustive()
    }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

/// Google lists its functions one level further down.
fn declared_tools(holder: &Value) -> impl Iterator<Item = &Value> {
    list(&holder["tools"]).flat_map(|tool| match tool["functionDeclarations"].as_array() {
        Some(functions) => functions,
        None => std::slice::from_ref(tool),
    })
}

fn tool_names(tool: &Value) -> Vec<String> {
    let tool = tool.get("function").unwrap_or(tool);
    let name = string(tool.get("name").unwrap_or(&tool["type"]));
    if tool["type"] != "namespace" {
        return vec![name];
    }
    let members = list(&tool["tools"]).flat_map(tool_names);
    members.map(|member| format!("{name}__{member}")).collect()
}

/// OpenAI's and Anthropic's protocols name their parts differently but never in conflict, so one reader does.
fn read(item: &Value, history: &mut Vec<Item>) {
    let call = |id: &Value, name: &Value| Item::Call {
        id: string(id),
        name: string(name),
    };
    match (item["type"].as_str(), item["role"].as_str()) {
        (Some("function_call" | "custom_tool_call"), _) => {
            history.push(call(&item["call_id"], &item["name"]));
        }
        (Some("function_call_output" | "custom_tool_call_output"), _) => {
            history.push(Item::Result(flatten(&item["output"])));
        }
        (_, Some("tool")) => history.push(Item::Result(flatten(&item["content"]))),
        (_, Some(role @ ("user" | "assistant"))) => {
            let said = if role == "user" {
                Item::User
            } else {
                Item::Assistant
            };
            let content = &item["content"];
            history.extend(content.as_str().map(|text| said(text.into())));
            history.extend(
                list(content).filter_map(|block| match block["type"].as_str()? {
                    "tool_use" => Some(call(&block["id"], &block["name"])),
                    "tool_result" => Some(Item::Result(flatten(&block["content"]))),
                    _ => Some(said(block["text"].as_str()?.into())),
                }),
            );
            let calls = list(&item["tool_calls"]);
            history.extend(calls.map(|one| call(&one["id"], &one["function"]["name"])));
        }
        _ => {}
    }
}

fn google_part(content: &Value, part: &Value) -> Option<Item> {
    if let Some(call) = part.get("functionCall") {
        let (id, name) = (string(&call["id"]), string(&call["name"]));
        return Some(Item::Call { id, name });
    }
    if let Some(response) = part.pointer("/functionResponse/response") {
        return Some(Item::Result(string(
            response.get("output").unwrap_or(&response["error"]),
        )));
    }
    let said = if content["role"] == "model" {
        Item::Assistant
    } else {
        Item::User
    };
    Some(said(part["text"].as_str()?.into()))
}

fn flatten(content: &Value) -> String {
    let blocks = list(content).filter_map(|block| block["text"].as_str());
    Vec::from_iter(content.as_str().into_iter().chain(blocks)).join("\n")
}
