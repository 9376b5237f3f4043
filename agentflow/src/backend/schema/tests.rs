use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Debug,
};

use schemars::{JsonSchema, schema_for};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::*;

const DIALECTS: [Dialect; 2] = [Dialect::Strict, Dialect::Tool];

macro_rules! outputs {
    ($($item:item)*) => {
        $(#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)] $item)*
    };
}

outputs! {
    /// A review.
    struct Review {
        /// What to do.
        verdict: Verdict,
        summary: Option<String>,
        #[serde(default)]
        retries: u8,
        span: (u32, String),
        by_file: BTreeMap<String, Option<(bool, u8)>>,
    }

    #[derive(Eq, PartialOrd, Ord)]
    enum Verdict {
        /// Merge it.
        Accept,
        Reject,
    }

    enum External { Unit, Pair(u8, bool), Named { path: String }, Counts(BTreeMap<String, u8>) }

    #[serde(tag = "op")]
    enum Expr { Leaf(Leaf), Add { a: Box<Expr>, b: Box<Expr> }, Mul { a: Box<Expr>, b: Box<Expr> } }

    struct Leaf { at: (u8, u8), next: Option<Box<Expr>> }

    #[serde(tag = "t", content = "c")]
    enum Adjacent { Empty, List(Vec<(u8, u8)>), Table(BTreeMap<String, u8>) }

    #[serde(untagged)]
    enum Untagged { Count(u64), Text(String), List(Vec<u8>), Table(BTreeMap<String, bool>) }

    struct Flattened { id: u8, #[serde(flatten)] kind: Adjacent, #[serde(flatten)] leaf: Leaf }

    struct Tree { label: String, children: Vec<Tree> }

    enum Chain { End, Link(u8, Box<Chain>) }

    struct Renamed { #[serde(rename = "naïve name")] name: String }

    struct Newtype(Review);

    struct Empty {}

    struct Page<T> { items: Vec<T> }

    struct Loose { steps: Vec<Step> }

    struct Step { data: Value, open: Open }

    struct Open { id: u8, #[serde(flatten)] more: BTreeMap<String, (u8, u8)> }
}

fn lowered<T: JsonSchema>(dialect: Dialect) -> Lowered {
    Lowered::new(&schema_for!(T), dialect).unwrap()
}

/// A random answer that a model could give to a lowered schema.
fn answer(root: &Value, schema: &Value, rng: &mut fastrand::Rng, depth: u32) -> Value {
    let inner = |schema, rng: &mut _| answer(root, schema, rng, depth + 1);
    let count = if depth > 6 { 0 } else { rng.usize(..3) };
    if let Some(reference) = schema["$ref"].as_str() {
        return inner(root.pointer(&reference[1..]).unwrap(), rng);
    }
    if let Some(branches) = schema["anyOf"].as_array() {
        let smallest = branches.iter().min_by_key(|branch| {
            let is_leaf = branch["properties"].get("at").is_some();
            if is_leaf { 0 } else { branch.to_string().len() }
        });
        let branch = if depth > 6 {
            smallest
        } else {
            rng.choice(branches)
        };
        return inner(branch.unwrap(), rng);
    }
    if let Some(allowed) = schema["enum"].as_array() {
        return rng.choice(allowed).unwrap().clone();
    }
    match schema["type"].as_str().unwrap() {
        "null" => Value::Null,
        "boolean" => rng.bool().into(),
        "integer" => rng.u8(..).into(),
        "string" if schema.get("pattern").is_some() => rng.i64(1 << 54..).to_string().into(),
        "string" => rng.u32(..).to_string().into(),
        "array" => (0..count).map(|_| inner(&schema["items"], rng)).collect(),
        _ => match schema["properties"].as_object() {
            Some(properties) => properties
                .iter()
                .map(|(name, schema)| (name, inner(schema, rng)))
                .collect(),
            None => (0..count)
                .map(|key| (key.to_string(), inner(&schema["additionalProperties"], rng)))
                .collect(),
        },
    }
}

/// The rules of OpenAI's strict mode, and the keywords that both drafts share.
fn assert_accepted(schema: &Value, dialect: Dialect) {
    let keywords = schema.as_object().unwrap();
    for (keyword, value) in keywords {
        let children = match keyword.as_str() {
            "properties" | "$defs" => Vec::from_iter(value.as_object().unwrap().values()),
            "anyOf" => Vec::from_iter(value.as_array().unwrap()),
            "additionalProperties" if value == false => vec![],
            "additionalProperties" | "propertyNames" if dialect == Dialect::Tool => vec![value],
            "items" => vec![value],
            "type" | "enum" | "required" | "description" | "$ref" | "minimum" | "maximum"
            | "pattern" => vec![],
            other => panic!("`{other}` in {schema}"),
        };
        for child in children {
            assert_accepted(child, dialect);
        }
    }
    assert!(!keywords.contains_key("$ref") || keywords.len() == 1);
    if dialect == Dialect::Strict && schema["type"] == "object" {
        let names = schema["properties"].as_object().unwrap().keys();
        assert_eq!(schema["required"], json!(Vec::from_iter(names)));
        assert_eq!(schema["additionalProperties"], false);
    }
}

/// The leaves of a value, without the nulls and key names that lowering adds or moves.
fn numbers_and_flags(value: &Value) -> Vec<String> {
    let mut leaves = match value {
        Value::Array(items) => items.iter().flat_map(numbers_and_flags).collect(),
        Value::Object(members) => members.values().flat_map(numbers_and_flags).collect(),
        Value::Number(_) | Value::Bool(_) => vec![value.to_string()],
        Value::String(digits) if digits.len() >= 16 => vec![digits.clone()],
        _ => vec![],
    };
    leaves.sort();
    leaves
}

fn every_answer_comes_back<T: JsonSchema + DeserializeOwned>() {
    let original = jsonschema::validator_for(schema_for!(T).as_value()).unwrap();
    for dialect in DIALECTS {
        let lowered = lowered::<T>(dialect);
        let schema = lowered.schema();
        assert_eq!(schema["type"], "object");
        assert_accepted(schema, dialect);
        let accepted = jsonschema::draft7::new(schema).unwrap();
        let mut rng = fastrand::Rng::with_seed(7);
        for _ in 0..100 {
            let given = answer(schema, schema, &mut rng, 0);
            assert!(accepted.is_valid(&given), "{given} for {schema}");
            let raised = lowered.raise(given.clone()).unwrap();
            assert!(original.is_valid(&raised), "{given} became {raised}");
            assert!(T::deserialize(&raised).is_ok(), "{given} became {raised}");
            if T::schema_name() != "Untagged" {
                assert_eq!(numbers_and_flags(&raised), numbers_and_flags(&given));
            }
        }
    }
}

#[test]
fn any_answer_to_a_lowered_schema_is_a_value_of_the_type() {
    macro_rules! check {
        ($($output:ty),*) => { $(every_answer_comes_back::<$output>();)* };
    }
    check!(Review, Newtype, Renamed, Empty, Tree, Chain, Flattened);
    check!(Verdict, External, Expr, Adjacent, Untagged);
    check!(bool, (), i64, Option<u64>, Option<Review>, Vec<Review>);
    check!((u8, (String, Verdict)), BTreeSet<String>, Page<(u8, Tree)>);
    check!(BTreeMap<u32, BTreeMap<String, External>>, Result<Review, String>);
}

#[track_caller]
fn assert_raises<T>(dialect: Dialect, given: Value, expected: T)
where
    T: JsonSchema + DeserializeOwned + PartialEq + Debug,
{
    let raised = lowered::<T>(dialect).raise(given).unwrap();
    assert_eq!(T::deserialize(raised).unwrap(), expected);
}

#[test]
fn values_keep_their_places() {
    let review = || Review {
        verdict: Verdict::Reject,
        summary: None,
        retries: 0,
        span: (3, "x".into()),
        by_file: [("a.rs".into(), Some((true, 2))), ("b.rs".into(), None)].into(),
    };
    let given = json!({
        "verdict": "Reject", "summary": null, "retries": null,
        "span": { "item0": 3, "item1": "x" },
        "by_file": { "entries": [
            { "key": "a.rs", "value": { "item0": true, "item1": 2 } },
            { "key": "b.rs", "value": null },
        ] },
    });
    assert_raises(Dialect::Strict, given, review());
    assert_raises(Dialect::Strict, json!(review()), review());

    let table = json!({ WRAPPER: { "entries": [] } });
    assert_raises(Dialect::Strict, table, Untagged::Table([].into()));
    let list = json!({ WRAPPER: [] });
    assert_raises(Dialect::Strict, list, Untagged::List(vec![]));
    let by_verdict = json!({ WRAPPER: { "entries": [{ "key": "Accept", "value": 1 }] } });
    let expected = BTreeMap::from([(Verdict::Accept, 1u8)]);
    assert_raises(Dialect::Strict, by_verdict, expected);
}

#[test]
fn large_integers_survive_javascript_or_are_refused() {
    let digits = json!({ WRAPPER: u64::MAX.to_string() });
    assert_raises(Dialect::Tool, digits, Some(u64::MAX));
    let rounded = json!({ WRAPPER: 9_007_199_254_740_992u64 });
    let error = lowered::<Option<u64>>(Dialect::Tool).raise(rounded);
    assert!(error.unwrap_err().contains("may have been rounded"));
    assert_raises(Dialect::Strict, json!({ WRAPPER: u64::MAX }), u64::MAX);
}

#[test]
fn a_repeated_key_is_not_dropped() {
    let entry = json!({ "key": "a", "value": 1 });
    let raised = lowered::<BTreeMap<String, u8>>(Dialect::Strict)
        .raise(json!({ WRAPPER: { "entries": [entry, entry] } }));
    assert_eq!(
        raised.unwrap_err(),
        r#"the key "a" is given twice in one map"#
    );
}

#[test]
fn a_mistake_deep_in_a_variant_stays_where_it_is() {
    let given = json!({ WRAPPER: { "t": "List", "c": [{ "item0": 1, "item1": "two" }] } });
    let raised = lowered::<Adjacent>(Dialect::Strict).raise(given).unwrap();
    assert_eq!(raised, json!({ "t": "List", "c": [[1, "two"]] }));
}

#[test]
fn a_deep_recursive_enum_is_raised() {
    let leaf = json!({ "op": "Leaf", "at": { "item0": 1, "item1": 2 }, "next": null });
    let nest = |a, _| json!({ "op": "Mul", "a": a, "b": leaf });
    let given = json!({ WRAPPER: (0..60).fold(leaf.clone(), nest) });
    let raised = lowered::<Expr>(Dialect::Strict).raise(given).unwrap();
    assert_eq!(
        raised.pointer(&("/a".repeat(60) + "/at")),
        Some(&json!([1, 2]))
    );
}

#[test]
fn what_strict_mode_lacks_is_refused_by_field() {
    let problems = Lowered::problems(Some(&schema_for!(Loose)), Dialect::Strict);
    let reasons = Vec::from_iter(problems.map(|problem| problem.to_string()));
    assert_eq!(reasons.len(), 2);
    assert!(reasons[0].starts_with("output: the field `steps[].data` can be any JSON"));
    assert!(reasons[1].starts_with("output: the field `steps[].open` has a flattened map"));

    let open = json!({ "id": 1, "x": { "item0": 2, "item1": 3 } });
    let raised = lowered::<Loose>(Dialect::Tool)
        .raise(json!({ "steps": [{ "data": [{ "item0": 1 }], "open": open }] }));
    let step = json!({ "data": [{ "item0": 1 }], "open": { "id": 1, "x": [2, 3] } });
    assert_eq!(raised.unwrap(), json!({ "steps": [step] }));
}

#[test]
fn schemas_that_describe_nothing_are_refused() {
    for (schema, reason) in [
        (
            json!({ "properties": { "a": false } }),
            "`a` has no possible value",
        ),
        (json!({ "$ref": "other.json" }), "is not included"),
        (
            json!({ "type": "object", "$ref": "#" }),
            "is merged into itself",
        ),
    ] {
        let problems = Lowered::new(&schema.try_into().unwrap(), Dialect::Tool).err();
        assert!(problems.unwrap().to_string().contains(reason), "{reason}");
    }
}

#[test]
fn doc_comments_reach_the_model() {
    insta::assert_json_snapshot!(lowered::<Review>(Dialect::Strict).schema());
}
