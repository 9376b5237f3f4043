//! Decides whether what an earlier start finished still holds.

use crate::{
    Digest,
    graph::Captures,
    store::{Executables, Fingerprint},
};

/// The digest of one of the runtime's own types, all of which serialize.
pub(super) fn digest(value: &impl serde::Serialize) -> Option<Digest> {
    Some(Digest::of_json(value).expect("the runtime's own types are valid JSON"))
}

/// `Ok` if work that was done under `then` stands for work under `now`. The error says why not.
///
/// `code` is what the node's closure captures, if the node is code without a version.
pub(super) fn holds(
    then: &Fingerprint,
    now: &Fingerprint,
    code: Option<&Captures>,
    executables: &Executables,
) -> Result<(), String> {
    let mut changed = now.differences(then);
    if now.executable.is_some()
        && then
            .executable
            .as_deref()
            .is_some_and(|stamp| executables.is_current(stamp))
    {
        changed.retain(|&part| part != "executable");
    }
    if !changed.is_empty() {
        return Err(format!("its {} changed", changed.join(" and ")));
    }
    match code {
        Some(Captures(Err(name))) => Err(format!(
            "it captures {name}, which can't be compared; give the node a `version` to reuse it"
        )),
        Some(_) if now.executable.is_none() => {
            Err("the executable can't be read; give the node a `version` to reuse it".into())
        }
        _ => Ok(()),
    }
}
