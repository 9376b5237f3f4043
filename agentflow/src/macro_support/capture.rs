//! The outer variables that a node's closure keeps.

use std::{marker::PhantomData, ops::Deref, sync::Arc};

use serde::Serialize;

use crate::graph::Captures;

#[diagnostic::on_unimplemented(
    message = "a node cannot use this `{Self}` from outside the graph",
    label = "each node keeps its own clone, on any thread",
    note = "the variable must be `Clone + Send + Sync + 'static`; share it in an `Arc`, or copy out the part that the node needs"
)]
pub trait Capture: Clone + Send + Sync + 'static {}

#[diagnostic::do_not_recommend]
impl<T: Clone + Send + Sync + 'static> Capture for T {}

#[diagnostic::on_unimplemented(
    message = "a node cannot use this `{Self}` from outside the graph",
    label = "each node gets its own clone",
    note = "derive `Clone` for it, share it in an `Arc`, or copy out the part that the node needs"
)]
pub trait Cloned: Clone {}

#[diagnostic::do_not_recommend]
impl<T: Clone> Cloned for T {}

/// A copy of a variable, for a node that is evaluated while the graph is built.
pub fn cloned<T: Cloned>(variable: &T) -> T {
    variable.clone()
}

/// A copy of a variable, for a closure to keep.
pub fn capture<T: Capture>(variable: &T) -> Captured<T> {
    let value = variable.clone();
    Captured {
        copy: Arc::new(move || value.clone()),
        opaque: Opaque(PhantomData),
    }
}

/// A kept variable. It asks nothing more of `T`, so an unfit one is reported once, by [`capture`].
pub struct Captured<T> {
    copy: Arc<dyn Fn() -> T + Send + Sync>,
    opaque: Opaque<T>,
}

/// Where method lookup ends up for a [`Captured`] value that is not `Serialize`.
pub struct Opaque<T>(PhantomData<fn() -> T>);

impl<T> Captured<T> {
    pub fn get(&self) -> T {
        (self.copy)()
    }
}

impl<T: Serialize> Captured<T> {
    pub fn add_to(&self, list: CaptureList, name: &'static str) -> CaptureList {
        list.with(|captures| captures.value(name, &self.get()))
    }
}

impl<T> Opaque<T> {
    pub fn add_to(&self, list: CaptureList, name: &'static str) -> CaptureList {
        // A function that is passed by name has no state that could change.
        list.with(|captures| {
            if size_of::<T>() == 0 {
                captures
            } else {
                captures.opaque(name)
            }
        })
    }
}

impl<T> Deref for Captured<T> {
    type Target = Opaque<T>;

    fn deref(&self) -> &Opaque<T> {
        &self.opaque
    }
}

impl<T> Clone for Captured<T> {
    fn clone(&self) -> Self {
        Self {
            copy: self.copy.clone(),
            opaque: Opaque(PhantomData),
        }
    }
}

/// The variables that the macro saw a closure capture.
#[derive(Default)]
pub struct CaptureList {
    captures: Captures,
    count: usize,
}

impl CaptureList {
    fn with(self, add: impl FnOnce(Captures) -> Captures) -> Self {
        Self {
            captures: add(self.captures),
            count: self.count + 1,
        }
    }

    /// All that the closure `F` captures. If it is larger than the listed variables, it holds one
    /// that the macro could not see, such as another closure that it calls.
    pub(super) fn of_closure<F>(self) -> Captures {
        if size_of::<F>() > self.count * size_of::<Captured<()>>() {
            self.captures.opaque("(undeclared)")
        } else {
            self.captures
        }
    }
}
