//! Brings an answer from its lowered shape back to the original one.

use serde_json::{Map, Number, Value};

use super::{
    Dialect, Lowered, MAX_SAFE_INTEGER, item_name,
    shape::{Field, Node, Shape},
};

/// How closely a value must match a shape to count as that alternative.
#[derive(Clone, Copy, PartialEq)]
enum Fit {
    /// All the way down, which tells the variants of an untagged enum apart.
    Whole,
    /// By its kind and its tags, so that a mistake further down is reported where it is.
    Surface,
}

impl Lowered {
    pub(super) fn raise_node(&self, node: &Node, value: Value) -> Result<Value, String> {
        let shapes = self.shapes.alternatives(node);
        let first = |fit| shapes.iter().find(|shape| self.fits(shape, &value, fit));
        let shape = match &shapes[..] {
            [only] => Some(only),
            _ => first(Fit::Whole).or_else(|| first(Fit::Surface)),
        };
        match shape {
            Some(shape) => self.raise_shape(shape, value),
            None => Ok(value),
        }
    }

    fn raise_shape(&self, shape: &Shape, value: Value) -> Result<Value, String> {
        match (shape, value) {
            (Shape::Scalar(scalar), value) if scalar.wide && self.dialect == Dialect::Tool => {
                wide_integer(value)
            }
            (Shape::List { item, .. }, Value::Array(values)) => {
                let values = values.into_iter();
                values.map(|value| self.raise_node(item, value)).collect()
            }
            (Shape::Tuple(items), Value::Object(mut members)) if is_tuple(items, &members) => {
                let raise = |(index, item)| {
                    self.raise_node(item, members.remove(&item_name(index)).unwrap_or_default())
                };
                items.iter().enumerate().map(raise).collect()
            }
            (Shape::Struct { fields, rest }, Value::Object(members)) => members
                .into_iter()
                .filter(|(name, value)| !self.is_left_out(fields, name, value))
                .map(|(name, value)| match member(fields, rest, &name) {
                    Some(node) => Ok((name, self.raise_node(node, value)?)),
                    None => Ok((name, value)),
                })
                .collect(),
            (Shape::Map { value: node, .. }, Value::Object(members)) => {
                let mut raised = Map::new();
                for (key, value) in self.entries(&members) {
                    let value = self.raise_node(node, value.clone())?;
                    if raised.insert(key.into(), value).is_some() {
                        return Err(format!("the key {key:?} is given twice in one map"));
                    }
                }
                Ok(raised.into())
            }
            (_, value) => Ok(value),
        }
    }

    fn fits(&self, shape: &Shape, value: &Value, fit: Fit) -> bool {
        let inner = |node: &Node, value: &Value| {
            let is_tag = matches!(&node.shape, Shape::Scalar(scalar) if scalar.allowed.is_some());
            let mut shapes = self.shapes.alternatives(node).into_iter();
            fit == Fit::Surface && !is_tag || shapes.any(|shape| self.fits(shape, value, fit))
        };
        match (shape, value) {
            (Shape::Any, _) => true,
            (Shape::Scalar(scalar), value) => {
                scalar.allows(value) || scalar.wide && fit == Fit::Surface && !value.is_null()
            }
            (Shape::List { item, .. }, Value::Array(values)) => {
                values.iter().all(|value| inner(item, value))
            }
            (Shape::Tuple(items), Value::Object(members)) => {
                let fits = |(index, item)| inner(item, &members[&item_name(index)]);
                is_tuple(items, members) && items.iter().enumerate().all(fits)
            }
            (Shape::Struct { fields, rest }, Value::Object(members)) => {
                let fits = |(name, value): (&String, &Value)| match member(fields, rest, name) {
                    Some(node) => self.is_left_out(fields, name, value) || inner(node, value),
                    None => fit == Fit::Surface,
                };
                // Tags go first: descending into every variant of a recursive enum is exponential.
                let (flat, nested): (Vec<_>, Vec<_>) = members
                    .iter()
                    .partition(|(_, value)| !value.is_object() && !value.is_array());
                let is_given = |field: &Field| !field.required || members.contains_key(&field.name);
                fields.iter().all(is_given) && flat.into_iter().chain(nested).all(fits)
            }
            (Shape::Map { value: node, .. }, Value::Object(members)) => {
                let mut entries = self.entries(members).into_iter();
                entries.all(|(_, value)| inner(node, value))
            }
            _ => false,
        }
    }

    /// Whether a member is the null that stands for an absent field.
    fn is_left_out(&self, fields: &[Field], name: &str, value: &Value) -> bool {
        value.is_null()
            && fields.iter().any(|field| {
                field.name == name && !field.required && !self.shapes.allows_null(&field.node)
            })
    }

    /// A map's keys and values, whether or not it comes as a list of entries.
    fn entries<'a>(&self, members: &'a Map<String, Value>) -> Vec<(&'a str, &'a Value)> {
        let pair = |entry: &'a Value| Some((entry.get("key")?.as_str()?, entry.get("value")?));
        let listed = members
            .get("entries")
            .filter(|_| self.dialect == Dialect::Strict && members.len() == 1)
            .and_then(|entries| entries.as_array()?.iter().map(pair).collect());
        listed.unwrap_or_else(|| members.iter().map(|(key, value)| (&**key, value)).collect())
    }
}

fn member<'a>(fields: &'a [Field], rest: &'a Option<Box<Node>>, name: &str) -> Option<&'a Node> {
    let field = fields.iter().find(|field| field.name == name);
    field.map(|field| &field.node).or(rest.as_deref())
}

fn is_tuple(items: &[Node], members: &Map<String, Value>) -> bool {
    members.len() == items.len()
        && (0..items.len()).all(|index| members.contains_key(&item_name(index)))
}

pub(super) fn is_safe(integer: i64) -> bool {
    (-MAX_SAFE_INTEGER..=MAX_SAFE_INTEGER).contains(&integer)
}

fn wide_integer(value: Value) -> Result<Value, String> {
    match &value {
        Value::String(digits) => match digits.parse::<Number>() {
            Ok(number) if !number.is_f64() => Ok(number.into()),
            _ => Ok(value),
        },
        Value::Number(number) if !number.is_f64() && !number.as_i64().is_some_and(is_safe) => Err(
            format!("{number} may have been rounded; give an integer this large as a string"),
        ),
        _ => Ok(value),
    }
}
