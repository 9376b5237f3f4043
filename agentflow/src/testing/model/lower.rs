//! Gives an answer the shape of the lowered schema that an agent sent, as a real model would.

use serde_json::{Map, Value, json};

use crate::backend::schema::WRAPPER;

/// A part of `value` that doesn't fit is left as it is, so a script can give a wrong answer.
pub(super) fn lower(value: Value, schema: &Value) -> Value {
    let is_wrapped = schema["properties"].get(WRAPPER).is_some();
    let value = if is_wrapped {
        json!({ WRAPPER: value })
    } else {
        value
    };
    Lowering { root: schema }.fit(value, schema)
}

struct Lowering<'a> {
    root: &'a Value,
}

impl Lowering<'_> {
    fn fit(&self, value: Value, schema: &Value) -> Value {
        if let Some(reference) = schema["$ref"].as_str() {
            let target = self.root.pointer(reference.trim_start_matches('#'));
            return self.fit(value, target.unwrap_or(&Value::Null));
        }
        if let Some(branches) = schema["anyOf"].as_array() {
            let fitted = branches
                .iter()
                .map(|branch| (self.fit(value.clone(), branch), branch));
            let mut valid = fitted.filter(|(value, branch)| self.allows(branch, value));
            return valid.next().map(|(value, _)| value).unwrap_or(value);
        }
        let properties = &schema["properties"];
        let entry = &properties["entries"]["items"];
        match value {
            // Only an integer that JavaScript would round is asked for as digits.
            Value::Number(number)
                if schema["type"] == "string" && schema["pattern"].is_string() =>
            {
                number.to_string().into()
            }
            Value::Array(items) if properties.get("item0").is_some() => {
                let names = (0..).map(|index| format!("item{index}"));
                self.fit(names.zip(items).collect(), schema)
            }
            Value::Array(items) => items
                .into_iter()
                .map(|item| self.fit(item, &schema["items"]))
                .collect(),
            Value::Object(members) if is_map(schema, &members) => {
                let pairs = members
                    .into_iter()
                    .map(|(key, value)| json!({ "key": key, "value": value }));
                json!({ "entries": Vec::from_iter(pairs.map(|pair| self.fit(pair, entry))) })
            }
            Value::Object(members) => self.fit_members(members, schema).into(),
            value => value,
        }
    }

    fn fit_members(&self, mut members: Map<String, Value>, schema: &Value) -> Map<String, Value> {
        for (name, member) in &mut members {
            let own = schema["properties"].get(name);
            *member = self.fit(
                member.take(),
                own.unwrap_or(&schema["additionalProperties"]),
            );
        }
        let required = schema["required"].as_array().into_iter().flatten();
        for name in required.filter_map(Value::as_str) {
            if !members.contains_key(name) && self.allows(&schema["properties"][name], &Value::Null)
            {
                members.insert(name.into(), Value::Null);
            }
        }
        members
    }

    fn allows(&self, schema: &Value, value: &Value) -> bool {
        let definitions = self.root.get("$defs").cloned().unwrap_or(json!({}));
        let whole = json!({ "allOf": [schema], "$defs": definitions });
        jsonschema::validator_for(&whole).is_ok_and(|validator| validator.is_valid(value))
    }
}

/// Whether the schema asks for a map as a list of pairs, and `members` is not that list already.
fn is_map(schema: &Value, members: &Map<String, Value>) -> bool {
    let pair = &schema["properties"]["entries"]["items"]["required"];
    let is_pairs = |entries: &Vec<Value>| entries.iter().all(|entry| entry.get("key").is_some());
    schema["required"] == json!(["entries"])
        && *pair == json!(["key", "value"])
        && !members
            .get("entries")
            .and_then(Value::as_array)
            .is_some_and(is_pairs)
}
