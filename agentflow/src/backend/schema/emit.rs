//! Writes shapes as a schema in one dialect.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::{
    Dialect, MAX_SAFE_INTEGER, WRAPPER, item_name,
    shape::{Field, Node, Scalar, Shape, Shapes},
};
use crate::{Problem, Problems};

pub fn schema(shapes: &Shapes, dialect: Dialect) -> Result<Value, Problems> {
    let mut emitter = Emitter {
        shapes,
        dialect,
        names: BTreeMap::new(),
        definitions: Map::new(),
        problems: Vec::new(),
    };
    let mut schema = match shapes.root_struct() {
        Some(shape) => described(emitter.shape(shape, ""), &shapes.root),
        None => closed([(WRAPPER.into(), emitter.node(&shapes.root, ""))]),
    };
    if !emitter.definitions.is_empty() {
        schema["$defs"] = emitter.definitions.into();
    }
    Problems::check(emitter.problems).map(|()| schema)
}

struct Emitter<'a> {
    shapes: &'a Shapes,
    dialect: Dialect,
    names: BTreeMap<usize, String>,
    definitions: Map<String, Value>,
    problems: Vec<Problem>,
}

impl Emitter<'_> {
    /// `path` names the node for the user, such as `.files[].name`.
    fn node(&mut self, node: &Node, path: &str) -> Value {
        described(self.shape(&node.shape, path), node)
    }

    fn shape(&mut self, shape: &Shape, path: &str) -> Value {
        let strict = self.dialect == Dialect::Strict;
        match shape {
            Shape::Any if strict => self.refuse(
                path,
                "can be any JSON, which this agent's provider can't be asked for; \
                 give it a type, or make it a `String` that holds JSON",
            ),
            Shape::Any => json!({}),
            Shape::Scalar(scalar) if scalar.wide && !strict => wide_integer(scalar),
            Shape::Scalar(scalar) => plain_scalar(scalar),
            Shape::List { item, lengths } => {
                let mut schema = Value::from(lengths.clone());
                schema["type"] = "array".into();
                schema["items"] = match item.shape {
                    // `[T; 0]` does not say what `T` is.
                    Shape::Any if schema["maxItems"] == 0 => json!({ "type": "null" }),
                    _ => self.node(item, &format!("{path}[]")),
                };
                schema
            }
            Shape::Tuple(items) => closed(items.iter().enumerate().map(|(index, item)| {
                let schema = self.node(item, &format!("{path}.{index}"));
                (item_name(index), schema)
            })),
            Shape::Struct { rest: Some(_), .. } if strict => self.refuse(
                path,
                "has a flattened map, which this agent's provider can't be asked for; \
                 make the map a field of its own",
            ),
            Shape::Struct { fields, rest } => self.structure(fields, rest.as_deref(), path),
            Shape::Map { key, value } => self.map(key, value, path),
            Shape::Union(branches) => {
                let branches = branches.iter().map(|branch| self.node(branch, path));
                json!({ "anyOf": Vec::from_iter(branches) })
            }
            Shape::Reference(index) => {
                json!({ "$ref": format!("#/$defs/{}", self.define(*index, path)) })
            }
            Shape::Inexpressible(reason) => self.refuse(
                path,
                &format!("{reason}, so no agent can be asked for it; change its type"),
            ),
        }
    }

    fn structure(&mut self, fields: &[Field], rest: Option<&Node>, path: &str) -> Value {
        let strict = self.dialect == Dialect::Strict;
        let mut schema = closed(fields.iter().map(|field| {
            let mut schema = self.node(&field.node, &format!("{path}.{}", field.name));
            if strict && !field.required && !self.shapes.allows_null(&field.node) {
                schema = json!({ "anyOf": [schema, { "type": "null" }] });
            }
            (field.name.clone(), schema)
        }));
        if !strict {
            let required = fields.iter().filter(|field| field.required);
            schema["required"] = required.map(|field| field.name.as_str()).collect();
        }
        if let Some(rest) = rest {
            schema["additionalProperties"] = self.node(rest, &format!("{path}.*"));
        }
        schema
    }

    fn map(&mut self, key: &Node, value: &Node, path: &str) -> Value {
        let key = self.node(key, path);
        let value = self.node(value, &format!("{path}.*"));
        match self.dialect {
            Dialect::Strict => {
                let entry = closed([("key".into(), key), ("value".into(), value)]);
                closed([("entries".into(), json!({ "type": "array", "items": entry }))])
            }
            Dialect::Tool => {
                let mut schema = json!({ "type": "object", "additionalProperties": value });
                if key != json!({ "type": "string" }) {
                    schema["propertyNames"] = key;
                }
                schema
            }
        }
    }

    /// Emits a definition when it is first used, under a name that needs no escaping.
    fn define(&mut self, index: usize, path: &str) -> String {
        if let Some(name) = self.names.get(&index) {
            return name.clone();
        }
        let definition = &self.shapes.definitions[index];
        let mut name = match definition.reference.rsplit_once('/') {
            Some((_, last)) => last.replace(|c: char| !c.is_ascii_alphanumeric(), "_"),
            None => "Root".into(),
        };
        while self.names.values().any(|taken| *taken == name) {
            name.push('_');
        }
        self.names.insert(index, name.clone());
        let schema = self.node(&definition.node, path);
        self.definitions.insert(name.clone(), schema);
        name
    }

    fn refuse(&mut self, path: &str, reason: &str) -> Value {
        let problem = match path.trim_start_matches('.') {
            "" => Problem::new("output", format_args!("the type {reason}")),
            field => Problem::new("output", format_args!("the field `{field}` {reason}")),
        };
        if !self.problems.contains(&problem) {
            self.problems.push(problem);
        }
        json!({})
    }
}

/// An object that has exactly these properties.
fn closed(properties: impl IntoIterator<Item = (String, Value)>) -> Value {
    let properties = Map::from_iter(properties);
    json!({
        "type": "object",
        "required": Vec::from_iter(properties.keys()),
        "properties": properties,
        "additionalProperties": false,
    })
}

fn described(mut schema: Value, node: &Node) -> Value {
    if let Some(description) = &node.description {
        // Strict mode allows nothing beside `$ref`, and draft 7 ignores it.
        if schema.get("$ref").is_some() {
            schema = json!({ "anyOf": [schema] });
        }
        schema["description"] = description.as_str().into();
    }
    schema
}

fn plain_scalar(scalar: &Scalar) -> Value {
    let mut schema = Value::from(scalar.bounds.clone());
    schema["type"] = scalar.kind.as_str().into();
    if let Some(allowed) = &scalar.allowed {
        schema["enum"] = allowed.as_slice().into();
    }
    schema
}

/// JavaScript rounds a larger number without a word, so such a one travels as a string.
fn wide_integer(scalar: &Scalar) -> Value {
    let mut number = plain_scalar(scalar);
    let mut overflows = false;
    for (keyword, limit) in [
        ("minimum", -MAX_SAFE_INTEGER),
        ("maximum", MAX_SAFE_INTEGER),
    ] {
        if !number[keyword].as_i64().is_some_and(super::raise::is_safe) {
            number[keyword] = limit.into();
            overflows = true;
        }
    }
    if !overflows {
        return number;
    }
    let digits = json!({
        "type": "string",
        "pattern": "^-?[0-9]{16,}$",
        "description": "The digits of an integer too large to give as a number.",
    });
    json!({ "anyOf": [number, digits] })
}
