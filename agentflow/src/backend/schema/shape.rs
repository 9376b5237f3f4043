//! Reads a JSON Schema into the few shapes that Rust types have.

use schemars::Schema;
use serde_json::{Map, Value};

type Keywords = Map<String, Value>;

/// Keywords that every dialect accepts.
const BOUNDS: &[&str] = &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"];
const LENGTHS: &[&str] = &["minItems", "maxItems"];
/// Keywords that some dialect refuses. The model reads them in the description.
const HINTS: &[&str] = &[
    "pattern",
    "minLength",
    "maxLength",
    "multipleOf",
    "uniqueItems",
];
const WIDE_FORMATS: &[&str] = &["int", "uint", "int64", "uint64", "int128", "uint128"];

/// A schema's root, and the definitions that it reaches.
pub struct Shapes {
    pub root: Node,
    pub definitions: Vec<Definition>,
}

pub struct Definition {
    pub reference: String,
    pub node: Node,
}

#[derive(Clone)]
pub struct Node {
    pub shape: Shape,
    pub description: Option<String>,
}

#[derive(Clone)]
pub enum Shape {
    Any,
    Scalar(Scalar),
    List {
        item: Box<Node>,
        lengths: Keywords,
    },
    Tuple(Vec<Node>),
    Struct {
        fields: Vec<Field>,
        /// The values of a flattened map.
        rest: Option<Box<Node>>,
    },
    Map {
        key: Box<Node>,
        value: Box<Node>,
    },
    Union(Vec<Node>),
    /// An index into [`Shapes::definitions`].
    Reference(usize),
    /// Something that no dialect can express, and why.
    Inexpressible(&'static str),
}

#[derive(Clone, Default)]
pub struct Scalar {
    /// The value of `type`.
    pub kind: String,
    pub allowed: Option<Vec<Value>>,
    pub bounds: Keywords,
    /// Whether it is an integer of more than 53 bits.
    pub wide: bool,
}

#[derive(Clone)]
pub struct Field {
    pub name: String,
    pub node: Node,
    pub required: bool,
}

impl From<Shape> for Node {
    fn from(shape: Shape) -> Self {
        Self {
            shape,
            description: None,
        }
    }
}

impl Shapes {
    pub fn parse(schema: &Schema) -> Self {
        let mut parser = Parser {
            schema,
            definitions: Vec::new(),
            inlining: Vec::new(),
        };
        let root = parser.node(schema.as_value());
        Self {
            root,
            definitions: parser.definitions,
        }
    }

    /// The shapes that a node may have, in order, with unions and references followed.
    pub fn alternatives<'a>(&'a self, node: &'a Node) -> Vec<&'a Shape> {
        let (mut found, mut followed, mut pending) = (Vec::new(), Vec::new(), vec![node]);
        while let Some(node) = pending.pop() {
            match &node.shape {
                Shape::Union(branches) => pending.extend(branches.iter().rev()),
                Shape::Reference(index) if followed.contains(index) => {}
                Shape::Reference(index) => {
                    followed.push(*index);
                    pending.push(&self.definitions[*index].node);
                }
                shape => found.push(shape),
            }
        }
        found
    }

    pub fn allows_null(&self, node: &Node) -> bool {
        self.alternatives(node).iter().any(|shape| match shape {
            Shape::Scalar(scalar) => scalar.kind == "null",
            other => matches!(other, Shape::Any),
        })
    }
}

impl Scalar {
    pub fn allows(&self, value: &Value) -> bool {
        has_kind(value, &self.kind) && self.allowed.as_ref().is_none_or(|all| all.contains(value))
    }
}

struct Parser<'a> {
    schema: &'a Schema,
    definitions: Vec<Definition>,
    /// The definitions that are being merged into another shape, innermost last.
    inlining: Vec<usize>,
}

impl Parser<'_> {
    fn node(&mut self, schema: &Value) -> Node {
        let keywords = match schema {
            Value::Object(keywords) => keywords,
            Value::Bool(true) => return Shape::Any.into(),
            _ => return Shape::Inexpressible("has no possible value").into(),
        };
        let mut parts = vec![self.typed(keywords)];
        if let Some(reference) = keywords.get("$ref").and_then(Value::as_str) {
            parts.push(self.reference(reference));
        }
        for keyword in ["anyOf", "oneOf"] {
            parts.extend(self.nodes(keywords, keyword).map(Shape::Union));
        }
        let all_of = self.nodes(keywords, "allOf").into_iter().flatten();
        parts.extend(all_of.map(|node| node.shape));
        Node {
            shape: parts.into_iter().fold(Shape::Any, |a, b| self.both(a, b)),
            description: description(keywords),
        }
    }

    fn nodes(&mut self, keywords: &Keywords, keyword: &str) -> Option<Vec<Node>> {
        let schemas = keywords.get(keyword)?.as_array()?;
        Some(schemas.iter().map(|schema| self.node(schema)).collect())
    }

    fn reference(&mut self, reference: &str) -> Shape {
        let known = |definition: &Definition| definition.reference == reference;
        if let Some(index) = self.definitions.iter().position(known) {
            return Shape::Reference(index);
        }
        let Some(target) = self.schema.pointer(reference) else {
            return Shape::Inexpressible("refers to a schema that is not included");
        };
        let index = self.definitions.len();
        self.definitions.push(Definition {
            reference: reference.into(),
            node: Shape::Any.into(),
        });
        let outer = std::mem::take(&mut self.inlining);
        self.definitions[index].node = self.node(target);
        self.inlining = outer;
        Shape::Reference(index)
    }

    /// What `type`, `enum` and `const` allow.
    fn typed(&mut self, keywords: &Keywords) -> Shape {
        let allowed = match keywords.get("const") {
            Some(value) => Some(vec![value.clone()]),
            None => keywords.get("enum").and_then(Value::as_array).cloned(),
        };
        let kinds: Vec<&str> = match (keywords.get("type"), &allowed) {
            (Some(Value::String(kind)), _) => vec![kind],
            (Some(Value::Array(kinds)), _) => kinds.iter().filter_map(Value::as_str).collect(),
            (_, Some(values)) => ["string", "number", "boolean", "null", "array", "object"]
                .into_iter()
                .filter(|kind| values.iter().any(|value| has_kind(value, kind)))
                .collect(),
            _ if keywords.contains_key("properties") => vec!["object"],
            _ => return Shape::Any,
        };
        let shape = |kind| match kind {
            "object" => self.object(keywords),
            "array" => self.array(keywords),
            _ => Shape::Scalar(scalar(kind, keywords, allowed.as_deref())),
        };
        match <[Shape; 1]>::try_from(Vec::from_iter(kinds.into_iter().map(shape))) {
            Ok([only]) => only,
            Err(shapes) => Shape::Union(shapes.into_iter().map(Node::from).collect()),
        }
    }

    fn array(&mut self, keywords: &Keywords) -> Shape {
        let Some(items) = self.nodes(keywords, "prefixItems") else {
            return Shape::List {
                item: self
                    .node(keywords.get("items").unwrap_or(&true.into()))
                    .into(),
                lengths: pick(keywords, LENGTHS),
            };
        };
        match keywords.get("items") {
            None | Some(Value::Bool(false)) => Shape::Tuple(items),
            Some(_) => Shape::Inexpressible("is a tuple that goes on as a list"),
        }
    }

    fn object(&mut self, keywords: &Keywords) -> Shape {
        let members = |keyword| keywords.get(keyword).and_then(Value::as_object);
        let required = keywords.get("required").and_then(Value::as_array);
        let fields = Vec::from_iter(members("properties").into_iter().flatten().map(
            |(name, schema)| Field {
                name: name.clone(),
                node: self.node(schema),
                required: required.is_some_and(|names| names.iter().any(|n| n == name)),
            },
        ));
        let patterned = members("patternProperties").and_then(|patterns| patterns.iter().next());
        let rest = ["additionalProperties", "unevaluatedProperties"]
            .iter()
            .filter_map(|&keyword| keywords.get(keyword))
            .chain(patterned.map(|(_, schema)| schema))
            .find(|&schema| schema != false)
            .map(|schema| Box::new(self.node(schema)));
        match rest {
            Some(value) if fields.is_empty() => {
                let mut key = serde_json::json!({ "type": "string" });
                if let Some((pattern, _)) = patterned {
                    key["pattern"] = pattern.as_str().into();
                }
                let key = self.node(keywords.get("propertyNames").unwrap_or(&key));
                Shape::Map {
                    key: key.into(),
                    value,
                }
            }
            rest => Shape::Struct { fields, rest },
        }
    }

    /// The shape of a value that has both, as flattened fields and internal tags require.
    fn both(&mut self, a: Shape, b: Shape) -> Shape {
        match (a, b) {
            (Shape::Any, only) | (only, Shape::Any) => only,
            (bad @ Shape::Inexpressible(_), _) | (_, bad @ Shape::Inexpressible(_)) => bad,
            (Shape::Union(branches), other) | (other, Shape::Union(branches)) => {
                let merge = |branch: Node| Node {
                    shape: self.both(branch.shape, other.clone()),
                    description: branch.description,
                };
                Shape::Union(branches.into_iter().map(merge).collect())
            }
            (Shape::Reference(index), other) | (other, Shape::Reference(index)) => {
                self.inline(index, other)
            }
            (
                Shape::Struct { mut fields, rest },
                Shape::Struct {
                    fields: more,
                    rest: more_rest,
                },
            ) => {
                fields.retain(|field| more.iter().all(|other| other.name != field.name));
                fields.extend(more);
                Shape::Struct {
                    fields,
                    rest: rest.or(more_rest),
                }
            }
            (Shape::Struct { fields, .. }, Shape::Map { value, .. })
            | (Shape::Map { value, .. }, Shape::Struct { fields, .. }) => Shape::Struct {
                fields,
                rest: Some(value),
            },
            (Shape::Scalar(a), Shape::Scalar(mut b)) if a.kind == b.kind => {
                b.allowed = b.allowed.or(a.allowed);
                b.bounds.extend(a.bounds);
                b.wide |= a.wide;
                Shape::Scalar(b)
            }
            _ => Shape::Inexpressible("must match two schemas of different kinds"),
        }
    }

    /// Merges a definition into `other`. It is read again because it may be unfinished.
    fn inline(&mut self, index: usize, other: Shape) -> Shape {
        let target = self.schema.pointer(&self.definitions[index].reference);
        let Some(target) = target.filter(|_| !self.inlining.contains(&index)) else {
            return Shape::Inexpressible("is merged into itself");
        };
        self.inlining.push(index);
        let shape = self.node(target).shape;
        let merged = self.both(shape, other);
        self.inlining.pop();
        merged
    }
}

fn scalar(kind: &str, keywords: &Keywords, allowed: Option<&[Value]>) -> Scalar {
    let of_kind = |values: &[Value]| {
        let values = values.iter().filter(|value| has_kind(value, kind));
        values.cloned().collect()
    };
    let mut scalar = Scalar {
        kind: kind.into(),
        allowed: allowed.filter(|_| kind != "null").map(of_kind),
        ..Scalar::default()
    };
    if matches!(kind, "integer" | "number") {
        let format = keywords.get("format").and_then(Value::as_str);
        scalar.bounds = pick(keywords, BOUNDS);
        scalar.wide = format.is_some_and(|format| WIDE_FORMATS.contains(&format));
    }
    scalar
}

fn has_kind(value: &Value, kind: &str) -> bool {
    match value {
        Value::Null => kind == "null",
        Value::Bool(_) => kind == "boolean",
        Value::Number(number) => kind == "number" || kind == "integer" && !number.is_f64(),
        Value::String(_) => kind == "string",
        Value::Array(_) => kind == "array",
        Value::Object(_) => kind == "object",
    }
}

fn pick(keywords: &Keywords, names: &[&str]) -> Keywords {
    let entry = |&name: &&str| Some((name.to_owned(), keywords.get(name)?.clone()));
    names.iter().filter_map(entry).collect()
}

/// The doc comment, followed by the constraints that are not sent as keywords.
fn description(keywords: &Keywords) -> Option<String> {
    let is_text = keywords.get("type").is_some_and(|kind| match kind {
        Value::Array(kinds) => kinds.iter().any(|kind| kind == "string"),
        kind => kind == "string",
    });
    let mut hints = pick(keywords, HINTS);
    if is_text {
        hints.extend(pick(keywords, &["format"]));
    }
    let text = keywords.get("description").and_then(Value::as_str);
    let hints = hints
        .iter()
        .map(|(name, value)| format!("({name}: {value})"));
    let parts = Vec::from_iter(text.map(str::to_owned).into_iter().chain(hints));
    (!parts.is_empty()).then(|| parts.join(" "))
}
