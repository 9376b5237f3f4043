//! Choices that depend on a value's type.
//!
//! A [`Probe`] dereferences to the next rank. Method lookup stops at the first rank whose impl
//! applies to the type, so the ranks order impls that would overlap in a trait.

use std::{marker::PhantomData, ops::Deref};

use super::bind::Node;
use crate::graph::{Data, value::Value};

/// Stands for the type `T`.
pub struct Probe<T, const RANK: u8 = 0>(PhantomData<fn() -> T>);

impl<T> Probe<T> {
    pub fn of(_value: &T) -> Self {
        Self(PhantomData)
    }
}

macro_rules! ranks {
    ($($rank:literal => $next:literal),*) => {$(
        impl<T> Deref for Probe<T, $rank> {
            type Target = Probe<T, $next>;

            fn deref(&self) -> &Self::Target {
                &Probe(PhantomData)
            }
        }
    )*};
}
ranks!(0 => 1, 1 => 2, 2 => 3, 3 => 4, 4 => 5, 5 => 6);

// `own` makes the item of a `for` owned.

impl<T: ToOwned + ?Sized> Probe<&&T, 0> {
    pub fn own(&self, item: &&T) -> T::Owned {
        T::to_owned(item)
    }
}

impl<T: ToOwned + ?Sized> Probe<&T, 1> {
    pub fn own(&self, item: &T) -> T::Owned {
        item.to_owned()
    }
}

impl<T: Data> Probe<&T, 2> {
    /// Copies what is not `Clone` the way that it is about to be stored.
    pub fn own(&self, item: &T) -> T {
        // The panic is caught, and fails the `for` as any other in its expression would.
        Value::of(item)
            .and_then(|value| value.owned())
            .unwrap_or_else(|failure| panic!("{failure}"))
    }
}

impl<A: ToOwned + ?Sized, B: ToOwned + ?Sized> Probe<(&A, &B), 3> {
    pub fn own(&self, (a, b): (&A, &B)) -> (A::Owned, B::Owned) {
        (a.to_owned(), b.to_owned())
    }
}

impl<A, B: ToOwned + ?Sized> Probe<(A, &B), 4> {
    pub fn own(&self, (a, b): (A, &B)) -> (A, B::Owned) {
        (a, b.to_owned())
    }
}

impl<A: ToOwned + ?Sized, B> Probe<(&A, B), 5> {
    pub fn own(&self, (a, b): (&A, B)) -> (A::Owned, B) {
        (a.to_owned(), b)
    }
}

impl<T> Probe<T, 6> {
    pub fn own(&self, item: T) -> T {
        item
    }
}

// `plain` passes on a value that is not a node.

impl<T: Node> Probe<T, 0> {
    pub fn plain<N: Runs<Anything>, Anything>(&self, node: N) -> Anything {
        node.never()
    }
}

impl<T> Probe<T, 1> {
    pub fn plain(&self, value: T) -> T {
        value
    }
}

#[diagnostic::on_unimplemented(
    message = "this `{Self}` would not run",
    label = "here it is only a value",
    note = "write `let name = …;` directly in the body; to run it on a condition, write `let name = if … {{ … }};`"
)]
pub trait Runs<Anything> {
    fn never(self) -> Anything;
}
