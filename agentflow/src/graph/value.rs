//! The values that flow along edges, with their types erased.

use std::{
    any::{Any, type_name},
    sync::{Arc, Mutex, OnceLock},
};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::value::{RawValue, to_raw_value};

use super::identity::identity;
use crate::{
    Digest,
    trace::{FailureClass, NodeFailure, Stage},
};

/// What a node can yield: anything that can be stored as JSON and shared between threads.
#[diagnostic::on_unimplemented(
    message = "`{Self}` can't be the value of a node",
    label = "a node's value is stored, so that a run can resume",
    note = "use an owned type with `#[derive(Serialize, Deserialize)]`"
)]
pub trait Data: Serialize + DeserializeOwned + Send + Sync + 'static {}

#[diagnostic::do_not_recommend]
impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Data for T {}

type Erased = Box<dyn Any + Send + Sync>;

/// Checks that JSON is a value of a node's output type.
pub(crate) type Parse = fn(Box<RawValue>) -> Result<Value, String>;

/// A node's output, an item or a body's result.
///
/// It can make any number of owned copies of itself, which is why outputs need not be `Clone`.
#[derive(Clone)]
pub struct Value(Arc<Inner>);

struct Inner {
    origin: Origin,
    shared: OnceLock<Arc<dyn Any + Send + Sync>>,
    digest: OnceLock<Digest>,
}

enum Origin {
    /// What a node produced. Dependents read it from its JSON even in the run that produced it,
    /// so a resumed run can't tell the difference.
    Stored(Box<RawValue>),
    /// What an expression made of other values. It does not pass through JSON, where an `if` that
    /// yielded `Some(())` would turn into `None`.
    Derived(Box<dyn Derive>),
}

trait Derive: Send + Sync {
    fn digest(&self) -> Result<Digest, NodeFailure>;
    fn make(&self) -> Result<Erased, NodeFailure>;
    fn json(&self) -> Result<Box<RawValue>, NodeFailure>;
}

struct Derived<T, F> {
    parts: Vec<Value>,
    /// A copy that nobody has taken yet. With it, most expressions are evaluated only once.
    spare: Mutex<Option<T>>,
    make: F,
}

impl<T, F: Fn(&[Value]) -> Result<T, NodeFailure>> Derived<T, F> {
    fn swap(&self, value: Option<T>) -> Option<T> {
        std::mem::replace(
            &mut *self.spare.lock().expect("nothing panics under this lock"),
            value,
        )
    }

    fn peek<U>(&self, look: impl FnOnce(&T) -> serde_json::Result<U>) -> Result<U, NodeFailure> {
        let value = self.take()?;
        let seen = look(&value).map_err(unstorable::<T>);
        self.swap(Some(value));
        seen
    }

    fn take(&self) -> Result<T, NodeFailure> {
        self.swap(None).map_or_else(|| (self.make)(&self.parts), Ok)
    }
}

impl<T: Data, F: Fn(&[Value]) -> Result<T, NodeFailure> + Send + Sync> Derive for Derived<T, F> {
    fn digest(&self) -> Result<Digest, NodeFailure> {
        self.peek(identity)
    }

    fn make(&self) -> Result<Erased, NodeFailure> {
        Ok(Box::new(self.take()?))
    }

    fn json(&self) -> Result<Box<RawValue>, NodeFailure> {
        self.peek(to_raw_value)
    }
}

impl Value {
    fn new(origin: Origin) -> Self {
        Self(Arc::new(Inner {
            origin,
            shared: OnceLock::new(),
            digest: OnceLock::new(),
        }))
    }

    /// JSON that is known to be of the right type.
    pub(crate) fn stored(json: Box<RawValue>) -> Self {
        Self::new(Origin::Stored(json))
    }

    /// The parameter of a graph that takes none.
    pub(crate) fn unit() -> Self {
        Self::stored(RawValue::NULL.to_owned())
    }

    /// JSON that must be a `T`. The error names the field that is not.
    pub(crate) fn parse<T: Data>(json: Box<RawValue>) -> Result<Self, String> {
        let mut reader = serde_json::Deserializer::from_str(json.get());
        let typed: T =
            serde_path_to_error::deserialize(&mut reader).map_err(|error| error.to_string())?;
        let value = Self::stored(json);
        value.0.shared.get_or_init(|| Arc::new(typed));
        Ok(value)
    }

    /// A value that Rust code produced. It is refused if JSON would change it.
    pub(crate) fn of<T: Data>(value: &T) -> Result<Self, NodeFailure> {
        let json = to_raw_value(value).map_err(unstorable::<T>)?;
        if json.get().contains("null")
            && serde_value::to_value(value).is_ok_and(|tree| passes_for_null(&tree))
        {
            return Err(unstorable::<T>(
                "it holds `Some(None)`, `Some(())`, NaN or an infinity, all of which JSON writes as `null`",
            ));
        }
        Self::parse::<T>(json).map_err(unstorable::<T>)
    }

    /// What a pure expression makes of `parts`. `first` is its result, if it has been evaluated.
    pub(crate) fn derived<T: Data>(
        parts: Vec<Self>,
        first: Option<T>,
        make: impl Fn(&[Self]) -> Result<T, NodeFailure> + Send + Sync + 'static,
    ) -> Self {
        Self::new(Origin::Derived(Box::new(Derived {
            parts,
            spare: Mutex::new(first),
            make,
        })))
    }

    pub(crate) fn owned<T: Data>(&self) -> Result<T, NodeFailure> {
        match &self.0.origin {
            Origin::Stored(json) => serde_json::from_str(json.get()).map_err(unstorable::<T>),
            Origin::Derived(derived) => Ok(*derived.make()?.downcast().expect(TYPED)),
        }
    }

    pub(crate) fn borrowed<T: Data>(&self) -> Result<&T, NodeFailure> {
        Ok(self.erased::<T>()?.downcast_ref().expect(TYPED))
    }

    pub(crate) fn shared<T: Data>(&self) -> Result<Arc<T>, NodeFailure> {
        Ok(Arc::clone(self.erased::<T>()?).downcast().expect(TYPED))
    }

    fn erased<T: Data>(&self) -> Result<&Arc<dyn Any + Send + Sync>, NodeFailure> {
        if let Some(shared) = self.0.shared.get() {
            return Ok(shared);
        }
        let value: T = self.owned()?;
        Ok(self.0.shared.get_or_init(|| Arc::new(value)))
    }

    pub(crate) fn json(&self) -> Result<Box<RawValue>, NodeFailure> {
        match &self.0.origin {
            Origin::Stored(json) => Ok(json.clone()),
            Origin::Derived(derived) => derived.json(),
        }
    }

    /// An identity that does not depend on the order of any map.
    pub(crate) fn digest(&self) -> Result<Digest, NodeFailure> {
        if let Some(&digest) = self.0.digest.get() {
            return Ok(digest);
        }
        let digest = match &self.0.origin {
            Origin::Stored(json) => {
                let sorted = json
                    .get()
                    .contains('{')
                    .then(|| Digest::of_json(json).ok())
                    .flatten();
                sorted.unwrap_or_else(|| Digest::of(json.get()))
            }
            Origin::Derived(derived) => derived.digest()?,
        };
        Ok(*self.0.digest.get_or_init(|| digest))
    }

    pub(crate) fn digest_of_all(values: &[Self]) -> Result<Digest, NodeFailure> {
        values
            .iter()
            .map(Self::digest)
            .collect::<Result<Vec<_>, _>>()
            .map(Digest::of_all)
    }
}

const TYPED: &str = "a handle has the type of its node's value";

fn unstorable<T>(reason: impl std::fmt::Display) -> NodeFailure {
    let message = format!(
        "this `{}` does not survive being stored as JSON: {reason}",
        type_name::<T>()
    );
    NodeFailure::new(FailureClass::Exception, message).at(Stage::Scheduler)
}

/// Whether some part of a value is written as `null` and would not be read back as itself.
fn passes_for_null(tree: &serde_value::Value) -> bool {
    use serde_value::Value as Tree;
    fn is_null(tree: &Tree) -> bool {
        match tree {
            Tree::Newtype(inner) => is_null(inner),
            other => matches!(other, Tree::Unit | Tree::Option(None)),
        }
    }
    match tree {
        Tree::F32(number) => !number.is_finite(),
        Tree::F64(number) => !number.is_finite(),
        Tree::Option(Some(inner)) => is_null(inner) || passes_for_null(inner),
        Tree::Newtype(inner) => passes_for_null(inner),
        Tree::Seq(items) => items.iter().any(passes_for_null),
        Tree::Map(entries) => entries.values().any(passes_for_null),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn what_json_would_change_is_refused() {
        assert!(Value::of(&Some(())).is_err());
        assert!(Value::of(&vec![Some(None::<u8>)]).is_err());
        assert!(Value::of(&Some(f64::NAN)).is_err());
        assert!(Value::of(&HashMap::from([((1, 2), 3)])).is_err());
        let kept = Value::of(&(None::<u8>, (), Some("null".to_owned()))).unwrap();
        assert_eq!(kept.json().unwrap().get(), r#"[null,null,"null"]"#);
    }

    #[test]
    fn large_integers_have_distinct_digests() {
        let digest = |n: u64| {
            Value::of(&HashMap::from([("n".to_owned(), n)]))
                .unwrap()
                .digest()
                .unwrap()
        };
        assert_ne!(digest(u64::MAX), digest(u64::MAX - 1));
    }
}
