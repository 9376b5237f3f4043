//! What every runner must do, as tests that are generic over the target.
//!
//! A test binary implements [`Harness`] and calls [`runner_conformance!`](crate::runner_conformance),
//! and for a target with containers [`container_conformance!`](crate::container_conformance) too.
//! The processes need only a POSIX shell and busybox's tools.

pub mod containers;
pub mod files;
pub mod lifetime;
pub mod process;
mod rig;
pub mod secrets;

use std::{path::Path, sync::Arc};

use agentflow::{
    profile::SecretRef,
    target::{RunContext, Runner, Target},
};
pub use rig::{Ran, Rig, eventually, finish, run, sh, until_printed};

/// One kind of target, as the suite needs it.
#[expect(async_fn_in_trait, reason = "tests never send these futures")]
pub trait Harness {
    /// The target with its default settings.
    fn target(&self) -> Target;

    /// The runner under test.
    fn runner(&self, run: &RunContext) -> Arc<dyn Runner> {
        agentflow::target::runner(self.target().kind(), run).expect("the runner is built in")
    }

    /// A target that supplies a secret file with these bytes, or promises one that doesn't exist.
    /// `directory` is new, and lasts as long as the test.
    async fn with_secret(&self, directory: &Path, bytes: Option<&[u8]>) -> (Target, SecretRef);

    /// How many of this owner's containers, Pods or processes are running. The command line of
    /// each process that the suite leaves behind on purpose holds `owner`.
    async fn running(&self, owner: &str) -> usize;

    /// How many things of this owner's exist, running or not.
    async fn leftovers(&self, owner: &str) -> usize;
}

/// A kind of target that has containers.
pub trait ContainerHarness: Harness {
    /// The target with a limit on memory.
    fn with_memory_mib(&self, mebibytes: u32) -> Target;
}

/// Declares the tests that every runner passes. The argument makes a [`Harness`], and may await.
#[macro_export]
macro_rules! runner_conformance {
    ($harness:expr) => {
        $crate::conformance_cases! { $harness;
            process::output_and_exit_code_arrive_exactly,
            process::arguments_and_variables_stay_text,
            process::a_large_prompt_arrives_whether_or_not_it_is_read,
            process::heavy_output_on_both_streams_arrives_whole,
            process::what_cannot_start_is_named,
            process::the_hosts_variables_stay_on_the_host,
            process::sandboxes_run_side_by_side,
            files::the_workspace_goes_in_and_comes_out,
            files::runtime_files_last_from_turn_to_turn,
            files::a_cache_outlives_the_attempt,
            files::export_keeps_what_is_asked_for,
            files::nothing_in_the_runtime_directory_leads_out_of_it,
            secrets::a_secret_arrives_however_its_file_was_saved,
            secrets::a_bad_secret_file_is_named,
            secrets::a_secret_is_masked_in_exported_files,
            lifetime::children_die_with_the_process,
            lifetime::stop_ends_a_process_that_ignores_sigterm,
            lifetime::dropping_a_sandbox_ends_its_process,
            lifetime::an_abandoned_start_leaves_nothing,
        }

        #[tokio::test]
        async fn processes_die_with_the_orchestrator() {
            let test = concat!(module_path!(), "::processes_die_with_the_orchestrator");
            $crate::conformance::lifetime::processes_die_with_the_orchestrator($harness, test)
                .await;
        }
    };
}

/// Declares the tests that runners with containers pass too. The argument makes a
/// [`ContainerHarness`], and may await.
#[macro_export]
macro_rules! container_conformance {
    ($harness:expr) => {
        $crate::conformance_cases! { $harness;
            containers::the_process_has_no_privileges,
            containers::a_read_only_workspace_and_the_bundle_hold,
            containers::only_a_named_secret_is_there,
            containers::a_daemon_dies_with_the_process,
            containers::signalling_the_whole_group_keeps_the_exit_code,
            containers::running_out_of_memory_is_told_from_a_kill,
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! conformance_cases {
    ($harness:expr; $($module:ident::$case:ident,)*) => {$(
        #[tokio::test]
        async fn $case() {
            $crate::conformance::$module::$case($harness).await;
        }
    )*};
}
