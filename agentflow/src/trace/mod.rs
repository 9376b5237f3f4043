//! What agents do and how nodes fail, in one model for every backend.

mod event;
mod failure;
mod mask;

pub(crate) use event::now_ms;
pub use event::{Event, Role, TraceEntry, Usage};
pub use failure::{EXCEPTION_EXIT_CODE, FailureClass, NodeFailure, Stage};
pub use mask::{Mask, MaskStream};
