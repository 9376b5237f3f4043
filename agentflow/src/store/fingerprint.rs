//! What a finished node's output depends on.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Digest;

macro_rules! fingerprint {
    ($($(#[$doc:meta])* $field:ident: $type:ty => $label:literal,)*) => {
        /// What a node's output depends on. A resumed run reuses the output only if none of it
        /// has changed. Each kind of node fills in the parts that it has.
        #[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(default)]
        #[non_exhaustive]
        pub struct Fingerprint {
            $(
                $(#[$doc])*
                #[serde(skip_serializing_if = "Option::is_none")]
                pub $field: Option<$type>,
            )*
        }

        impl Fingerprint {
            /// The parts that differ, in words.
            pub(crate) fn differences(&self, other: &Self) -> Vec<&'static str> {
                let parts = [$((self.$field != other.$field, $label)),*];
                parts.into_iter().filter_map(|(differs, label)| differs.then_some(label)).collect()
            }
        }
    };
}

fingerprint! {
    /// The actor's id.
    actor: String => "actor",
    /// The actor's version, or the explicit one of an `async` node.
    version: Arc<str> => "version",
    /// The actor's input, the command, or the values that the node reads.
    inputs: Digest => "inputs",
    /// The schema of the output.
    output_schema: Digest => "output schema",
    /// The instruction bundle.
    bundle: Digest => "instructions",
    /// The artifact contracts.
    artifacts: Digest => "artifact contracts",
    /// The profile.
    profile: Digest => "profile",
    /// The id of the image.
    image: Arc<str> => "image",
    /// The snapshots that its workspace starts from.
    workspace: Digest => "starting workspace",
    /// The stamp of the program file that holds the node's code.
    executable: Arc<str> => "executable",
    /// The values that the node's code captures.
    captures: Digest => "captured values",
}
