//! Typed references to values that exist only once the graph runs.

use std::{fmt, marker::PhantomData, slice, sync::Arc};

use super::{
    template::{Expr, Slot},
    value::{Data, Value},
};
use crate::NodeFailure;

/// The future output of a node. Passing it to another node makes an edge.
pub struct Handle<T> {
    pub(super) slot: Slot,
    value: PhantomData<fn() -> T>,
}

/// A handle whose readers each get their own copy: an item, a carried value or a parameter.
pub struct Owned<T>(Handle<T>);

impl<T> Handle<T> {
    pub(super) fn new(slot: Slot) -> Self {
        Self {
            slot,
            value: PhantomData,
        }
    }

    /// The same edge, handing its reader a `T` instead of a reference.
    pub fn owned(self) -> Owned<T> {
        Owned(self)
    }
}

macro_rules! copy_and_debug {
    ($($name:ident),*) => {$(
        impl<T> Copy for $name<T> {}

        impl<T> Clone for $name<T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T> fmt::Debug for $name<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}<{}>", stringify!($name), std::any::type_name::<T>())
            }
        }
    )*};
}
copy_and_debug!(Handle, Owned);

/// The values of some inputs, in the order of their slots.
pub struct Values<'a>(slice::Iter<'a, Value>);

impl<'a> Values<'a> {
    pub(super) fn new(values: &'a [Value]) -> Self {
        Self(values.iter())
    }

    fn next(&mut self) -> &'a Value {
        self.0.next().expect("there is a value for each slot")
    }
}

/// What a node reads: a [`Handle`], an [`Owned`] one, or a tuple or `Vec` of inputs.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not the output of a node",
    label = "expected a node's handle, or a tuple of them"
)]
pub trait Inputs: Sized + Send + Sync + 'static {
    /// What an input expression sees: `&T` for a handle.
    type Borrowed<'a>;
    /// What an `async` node sees: `Arc<T>` for a handle.
    type Shared;
    /// What a result expression sees: `T`, whether or not it is `Clone`.
    type Owned;

    #[doc(hidden)]
    const IS_SINGLE: bool = false;
    #[doc(hidden)]
    fn push_slots(&self, slots: &mut Vec<Slot>);
    #[doc(hidden)]
    fn read_borrowed<'a>(&self, values: &mut Values<'a>)
    -> Result<Self::Borrowed<'a>, NodeFailure>;
    #[doc(hidden)]
    fn read_shared(&self, values: &mut Values<'_>) -> Result<Self::Shared, NodeFailure>;
    #[doc(hidden)]
    fn read_owned(&self, values: &mut Values<'_>) -> Result<Self::Owned, NodeFailure>;

    /// A result for a graph or a body that is computed from these inputs.
    ///
    /// `compute` must be pure. It runs again in a resumed run, and for each further owned copy.
    fn map<T: Data>(
        self,
        compute: impl Fn(Self::Owned) -> T + Send + Sync + 'static,
    ) -> Computed<T> {
        let compute = Expr::owned(self, move |inputs| Ok(compute(inputs)));
        Computed {
            expr: compute.derive(),
            value: PhantomData,
        }
    }
}

impl<T: Data> Inputs for Handle<T> {
    type Borrowed<'a> = &'a T;
    type Shared = Arc<T>;
    type Owned = T;

    const IS_SINGLE: bool = true;

    fn push_slots(&self, slots: &mut Vec<Slot>) {
        slots.push(self.slot);
    }

    fn read_borrowed<'a>(&self, values: &mut Values<'a>) -> Result<&'a T, NodeFailure> {
        values.next().borrowed()
    }

    fn read_shared(&self, values: &mut Values<'_>) -> Result<Arc<T>, NodeFailure> {
        values.next().shared()
    }

    fn read_owned(&self, values: &mut Values<'_>) -> Result<T, NodeFailure> {
        values.next().owned()
    }
}

impl<T: Data> Inputs for Owned<T> {
    type Borrowed<'a> = T;
    type Shared = T;
    type Owned = T;

    const IS_SINGLE: bool = true;

    fn push_slots(&self, slots: &mut Vec<Slot>) {
        slots.push(self.0.slot);
    }

    fn read_borrowed(&self, values: &mut Values<'_>) -> Result<T, NodeFailure> {
        values.next().owned()
    }

    fn read_shared(&self, values: &mut Values<'_>) -> Result<T, NodeFailure> {
        values.next().owned()
    }

    fn read_owned(&self, values: &mut Values<'_>) -> Result<T, NodeFailure> {
        values.next().owned()
    }
}

impl<I: Inputs> Inputs for Vec<I> {
    type Borrowed<'a> = Vec<I::Borrowed<'a>>;
    type Shared = Vec<I::Shared>;
    type Owned = Vec<I::Owned>;

    fn push_slots(&self, slots: &mut Vec<Slot>) {
        self.iter().for_each(|input| input.push_slots(slots));
    }

    fn read_borrowed<'a>(
        &self,
        values: &mut Values<'a>,
    ) -> Result<Self::Borrowed<'a>, NodeFailure> {
        self.iter()
            .map(|input| input.read_borrowed(values))
            .collect()
    }

    fn read_shared(&self, values: &mut Values<'_>) -> Result<Self::Shared, NodeFailure> {
        self.iter().map(|input| input.read_shared(values)).collect()
    }

    fn read_owned(&self, values: &mut Values<'_>) -> Result<Self::Owned, NodeFailure> {
        self.iter().map(|input| input.read_owned(values)).collect()
    }
}

/// Implements [`Inputs`] for the tuple of these types and for every shorter one.
macro_rules! tuples {
    () => { tuples!(@impl); };
    ($first:ident $($rest:ident)*) => { tuples!(@impl $first $($rest)*); tuples!($($rest)*); };
    (@impl $($input:ident)*) => {
        #[allow(non_snake_case, unused_variables)]
        impl<$($input: Inputs),*> Inputs for ($($input,)*) {
            type Borrowed<'a> = ($($input::Borrowed<'a>,)*);
            type Shared = ($($input::Shared,)*);
            type Owned = ($($input::Owned,)*);

            fn push_slots(&self, slots: &mut Vec<Slot>) {
                let ($($input,)*) = self;
                $($input.push_slots(slots);)*
            }

            fn read_borrowed<'a>(&self, values: &mut Values<'a>) -> Result<Self::Borrowed<'a>, NodeFailure> {
                let ($($input,)*) = self;
                Ok(($($input.read_borrowed(values)?,)*))
            }

            fn read_shared(&self, values: &mut Values<'_>) -> Result<Self::Shared, NodeFailure> {
                let ($($input,)*) = self;
                Ok(($($input.read_shared(values)?,)*))
            }

            fn read_owned(&self, values: &mut Values<'_>) -> Result<Self::Owned, NodeFailure> {
                let ($($input,)*) = self;
                Ok(($($input.read_owned(values)?,)*))
            }
        }
    };
}
tuples!(A B C D E F G H I J K L);

pub(super) fn slots_of(inputs: &impl Inputs) -> Vec<Slot> {
    let mut slots = Vec::new();
    inputs.push_slots(&mut slots);
    slots
}

/// A result that is computed from some inputs. See [`Inputs::map`].
pub struct Computed<T> {
    pub(super) expr: Expr<Value>,
    value: PhantomData<fn() -> T>,
}

/// What a graph or a body yields: some [`Inputs`] as they are, or a [`Computed`] value.
pub trait Yield {
    /// The type of the result.
    type Value: Data;

    #[doc(hidden)]
    fn into_computed(self) -> Computed<Self::Value>;
}

impl<T: Data> Yield for Computed<T> {
    type Value = T;

    fn into_computed(self) -> Self {
        self
    }
}

impl<I: Inputs<Owned: Data>> Yield for I {
    type Value = I::Owned;

    fn into_computed(self) -> Computed<I::Owned> {
        if I::IS_SINGLE {
            let expr = Expr::new(slots_of(&self), |values| Ok(values[0].clone()));
            return Computed {
                expr,
                value: PhantomData,
            };
        }
        self.map(|inputs| inputs)
    }
}
