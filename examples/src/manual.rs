//! Compiles and runs the Rust in the manual, with no more dependencies than a user would have.

#[doc = include_str!("../../README.md")]
mod readme {}

#[doc = include_str!("../../docs/actors.md")]
mod actors {}

#[doc = include_str!("../../docs/cli.md")]
mod cli {}

#[doc = include_str!("../../docs/custom-backends.md")]
mod custom_backends {}

#[doc = include_str!("../../docs/kubernetes.md")]
mod kubernetes {}

#[doc = include_str!("../../docs/language.md")]
mod language {}

#[doc = include_str!("../../docs/profiles.md")]
mod profiles {}

#[doc = include_str!("../../docs/resume.md")]
mod resume {}

#[doc = include_str!("../../docs/targets.md")]
mod targets {}

#[doc = include_str!("../../docs/test-kit.md")]
mod test_kit {}

#[doc = include_str!("../../docs/workspaces.md")]
mod workspaces {}
