//! What the targets with containers have in common.

use std::path::Path;

use crate::{Problem, profile::SecretRef};

/// The label that holds [`RunContext::owner`](super::RunContext::owner).
pub(super) const OWNER_LABEL: &str = "agentflow.owner";
/// The label that holds a node's id, for people who look at the engine or the cluster.
pub(super) const NODE_LABEL: &str = "agentflow.node";

/// Paths that the runner or the engine provides.
const RESERVED: [&str; 5] = ["/workspace", "/agentflow", "/bin/sh", "/proc", "/sys"];

pub(super) fn millicpus(cpus: f64) -> u32 {
    // The cast turns NaN and negative numbers into zero, which preflight refuses.
    (cpus * 1000.0).round() as u32
}

pub(super) fn check_image(image: &str) -> Option<Problem> {
    let reason = format_args!("{image:?} is not an image name, such as \"debian:13\"");
    (!is_name(image, "_.-/:@")).then(|| Problem::new("image", reason))
}

pub(super) fn check_login(inherit_credentials: bool) -> Option<Problem> {
    let reason = "a container never gets the host's login; supply the key with `secret`, or use \
                  the Local target";
    inherit_credentials.then(|| Problem::new("inherit_credentials", reason))
}

/// Checks that each needed secret is among the `supplied` paths. `source` stands for the arguments
/// of the target's `secret` method that come before the path.
pub(super) fn check_secrets<'a>(
    needed: &[&SecretRef],
    supplied: impl Iterator<Item = &'a String> + Clone,
    source: &str,
) -> Vec<Problem> {
    let paths = needed.iter().map(|secret| secret.path());
    let missing = paths.filter(|path| !supplied.clone().any(|other| other == path));
    let problem = |path| {
        let reason = format_args!(
            "the profile reads a secret from {path:?}, which this target does not supply; add \
             `.secret({source}, {path:?})` to it"
        );
        Problem::new("secret", reason)
    };
    missing.map(problem).collect()
}

/// Checks where things appear in the container. Each path comes with the name of its setting.
pub(super) fn check_paths<'a>(paths: impl Iterator<Item = (&'a str, &'a String)>) -> Vec<Problem> {
    let mut taken: Vec<&str> = Vec::new();
    let mut problems = Vec::new();
    for (key, path) in paths {
        let overlaps =
            |other: &&str| Path::new(path).starts_with(other) || Path::new(other).starts_with(path);
        let is_plain = path.starts_with('/')
            && !path.contains(char::is_control)
            && !path.split('/').any(|part| part == "..");
        let reason = if !is_plain {
            "must be an absolute path in the container, without `..`".into()
        } else if let Some(reserved) = RESERVED.into_iter().find(overlaps) {
            format!("overlaps {reserved}, which is reserved; choose another path")
        } else if let Some(other) = taken.iter().copied().find(overlaps) {
            format!("overlaps {other:?}, which is mounted too; choose another path")
        } else {
            taken.push(path);
            continue;
        };
        problems.push(Problem::new(key, format_args!("{path:?} {reason}")));
    }
    problems
}

pub(super) fn is_name(name: &str, punctuation: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && !name.contains("..")
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}
