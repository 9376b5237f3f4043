//! A digest of any serializable value that is the same in every process.
//!
//! JSON won't do. It lists a `HashSet` in an order that changes from one process to the next, which
//! would make a resumed run repeat finished work, and it writes `None` and `Some(())` alike.

use std::any::type_name;

use serde::{Serialize, Serializer, ser};
use serde_json::Error;
use sha2::{Digest as _, Sha256};

use crate::Digest;

pub(super) fn identity(value: &(impl Serialize + ?Sized)) -> Result<Digest, Error> {
    let mut hasher = Hasher(Sha256::new());
    value.serialize(&mut hasher)?;
    Ok(hasher.0.into())
}

/// Each piece is written with its kind and its length, so no two values give the same bytes.
struct Hasher(Sha256);

impl Hasher {
    fn put(&mut self, kind: &str, bytes: impl AsRef<[u8]>) -> &mut Self {
        for part in [kind.as_bytes(), bytes.as_ref()] {
            self.0.update((part.len() as u32).to_le_bytes());
            self.0.update(part);
        }
        self
    }

    fn leaf(&mut self, kind: &str, bytes: impl AsRef<[u8]>) -> Result<(), Error> {
        self.put(kind, bytes);
        Ok(())
    }

    fn unordered(&mut self, mut members: Vec<Digest>) -> Result<(), Error> {
        members.sort_unstable();
        self.leaf("set", Digest::of_all(members).as_bytes())
    }
}

macro_rules! numbers {
    ($($method:ident: $type:ty),*) => {$(
        fn $method(self, number: $type) -> Result<(), Error> {
            self.leaf(stringify!($type), number.to_le_bytes())
        }
    )*};
}

impl<'a> Serializer for &'a mut Hasher {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Entries<'a>;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    numbers!(serialize_i8: i8, serialize_i16: i16, serialize_i32: i32, serialize_i64: i64, serialize_i128: i128);
    numbers!(serialize_u8: u8, serialize_u16: u16, serialize_u32: u32, serialize_u64: u64, serialize_u128: u128);
    numbers!(serialize_f32: f32, serialize_f64: f64);

    fn serialize_bool(self, value: bool) -> Result<(), Error> {
        self.leaf("bool", [u8::from(value)])
    }

    fn serialize_char(self, value: char) -> Result<(), Error> {
        self.collect_str(&value)
    }

    fn serialize_str(self, value: &str) -> Result<(), Error> {
        self.leaf("str", value)
    }

    fn serialize_bytes(self, value: &[u8]) -> Result<(), Error> {
        self.leaf("bytes", value)
    }

    fn serialize_none(self) -> Result<(), Error> {
        self.leaf("none", "")
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Error> {
        value.serialize(self.put("some", ""))
    }

    fn serialize_unit(self) -> Result<(), Error> {
        self.leaf("unit", "")
    }

    fn serialize_unit_struct(self, _: &'static str) -> Result<(), Error> {
        self.serialize_unit()
    }

    fn serialize_unit_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
    ) -> Result<(), Error> {
        self.put("variant", variant).serialize_unit()
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        value: &T,
    ) -> Result<(), Error> {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Result<(), Error> {
        value.serialize(self.put("variant", variant))
    }

    /// Serde has no notion of a set, but a collection hands itself over here, type and all. If the
    /// name ever stops matching, equal sets are only taken for different ones.
    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Result<(), Error> {
        let collection = type_name::<I>().split('<').next().unwrap_or_default();
        if collection.ends_with("::HashSet") {
            return self.unordered(
                items
                    .into_iter()
                    .map(|item| identity(&item))
                    .collect::<Result<_, _>>()?,
            );
        }
        let list = self.serialize_seq(None)?;
        items
            .into_iter()
            .try_for_each(|item| item.serialize(&mut *list))?;
        ser::SerializeSeq::end(list)
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Self, Error> {
        Ok(self.put("open", ""))
    }

    fn serialize_tuple(self, _: usize) -> Result<Self, Error> {
        self.serialize_seq(None)
    }

    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Result<Self, Error> {
        self.serialize_seq(None)
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Self, Error> {
        self.put("variant", variant).serialize_seq(None)
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Entries<'a>, Error> {
        Ok(Entries {
            hasher: self,
            key: None,
            entries: Vec::new(),
        })
    }

    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Self, Error> {
        self.serialize_seq(None)
    }

    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Self, Error> {
        self.put("variant", variant).serialize_seq(None)
    }
}

macro_rules! compounds {
    ($($trait:ident::$method:ident($($name:ident)?)),*) => {$(
        impl ser::$trait for &mut Hasher {
            type Ok = ();
            type Error = Error;

            fn $method<T: Serialize + ?Sized>(&mut self, $($name: &'static str,)? value: &T) -> Result<(), Error> {
                $(self.put("field", $name);)?
                value.serialize(&mut **self)
            }

            fn end(self) -> Result<(), Error> {
                self.leaf("close", "")
            }
        }
    )*};
}

compounds!(
    SerializeSeq::serialize_element(),
    SerializeTuple::serialize_element(),
    SerializeTupleStruct::serialize_field(),
    SerializeTupleVariant::serialize_field(),
    SerializeStruct::serialize_field(name),
    SerializeStructVariant::serialize_field(name)
);

struct Entries<'a> {
    hasher: &'a mut Hasher,
    key: Option<Digest>,
    entries: Vec<Digest>,
}

impl ser::SerializeMap for Entries<'_> {
    type Ok = ();
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), Error> {
        self.key = Some(identity(key)?);
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        self.entries.push(Digest::of_all(
            self.key.take().into_iter().chain([identity(value)?]),
        ));
        Ok(())
    }

    fn end(self) -> Result<(), Error> {
        self.hasher.put("map", "").unordered(self.entries)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{HashMap, HashSet};

    use super::*;

    #[test]
    fn the_order_of_a_hashed_collection_does_not_count_at_any_depth() {
        let nested = || {
            vec![HashMap::<_, HashSet<_>>::from_iter(
                (0..30).map(|n| ((n, n), (0..n).collect())),
            )]
        };
        assert_eq!(identity(&nested()).unwrap(), identity(&nested()).unwrap());
    }

    #[test]
    fn different_values_differ() {
        let all = [
            identity(&None::<()>),
            identity(&Some(())),
            identity(&Some(None::<()>)),
            identity(&f64::NAN),
            identity(&vec![1, 2]),
            identity(&vec![2, 1]),
            identity(&vec![vec![1], vec![2]]),
            identity(&vec![vec![1, 2], vec![]]),
            identity(&vec![HashSet::from([1]), HashSet::from([2])]),
            identity(&vec![HashSet::from([2]), HashSet::from([1])]),
            identity(&HashMap::from([(1, 2)])),
            identity(&HashMap::from([(2, 1)])),
            identity(&("ab", "c")),
            identity(&("a", "bc")),
            identity(&Ok::<u8, u8>(1)),
            identity(&Err::<u8, u8>(1)),
        ];
        assert_eq!(HashSet::<_>::from_iter(all.map(Result::unwrap)).len(), 16);
    }
}
