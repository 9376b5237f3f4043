//! Refusals that several adapters make.

use crate::{Problem, profile::ProfileSpec};

/// A problem with `key`, if `refused`.
pub fn refuse(refused: bool, key: &str, reason: impl std::fmt::Display) -> Option<Problem> {
    refused.then(|| Problem::new(key, reason))
}

/// Refuses the extra arguments that are among `flags`, and a leading word that is no flag.
pub fn extra_args(profile: &ProfileSpec, flags: &[&str]) -> Vec<Problem> {
    let is_flag = |arg: &str, flag: &str| {
        // A one-letter flag takes its value, or further flags, with no space between.
        arg.strip_prefix(flag)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('=') || flag.len() == 2)
    };
    let problem = |(index, arg): (usize, &String)| {
        let reason = if flags.iter().any(|flag| is_flag(arg, flag)) {
            "would override what the profile sets; use the profile's own setting"
        } else if arg == "--" || index == 0 && !arg.starts_with('-') {
            "would be read as a prompt or a subcommand; give only options"
        } else {
            return None;
        };
        Some(Problem::new("extra_args", format_args!("`{arg}` {reason}")))
    };
    let args = profile.extra_args.iter().enumerate();
    args.filter_map(problem).collect()
}
