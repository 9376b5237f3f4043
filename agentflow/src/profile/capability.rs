//! The one table of what each backend can do.
//!
//! The table yields both the traits that the compiler checks and the values that preflight checks,
//! so the two can't disagree.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A built-in backend, as a type.
pub trait Backend {
    /// The value of `agent` in a profile file.
    const NAME: &'static str;
}

/// The backend of a profile that was loaded or erased, or that names a custom backend.
///
/// The compiler grants it every capability, and preflight checks the real ones.
#[derive(Debug, Clone, Copy)]
pub struct AnyBackend;

/// A list of capabilities as a type: `()` or `(marker, rest)`, with the markers of [`cap`].
pub trait Requirements {
    /// The same list as values.
    fn capabilities() -> Vec<Capability>;
}

impl Requirements for () {
    fn capabilities() -> Vec<Capability> {
        Vec::new()
    }
}

/// A backend that has every capability in the list `R`.
#[diagnostic::on_unimplemented(
    message = "the `{Self}` backend lacks a capability that this actor requires",
    label = "bind the actor to a profile of another backend"
)]
pub trait Satisfies<R> {}

impl<B> Satisfies<()> for B {}

macro_rules! capability_table {
    (
        backends { $($(#[$backend_doc:meta])* $backend:ident = $backend_name:literal;)* }
        $(
            $(#[$doc:meta])*
            $capability:ident = $name:literal for [$($able:ident),*]
                else $lack:literal, $next_step:literal;
        )*
    ) => {
        $(
            $(#[$backend_doc])*
            #[derive(Debug, Clone, Copy)]
            pub struct $backend;

            impl Backend for $backend {
                const NAME: &'static str = $backend_name;
            }
        )*

        pub(super) const BUILT_IN: &[&str] = &[$($backend_name),*];

        /// Something that a backend may be able to do.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum Capability {
            $($(#[$doc])* #[serde(rename = $name)] $capability,)*
        }

        impl Capability {
            /// Every capability.
            pub const ALL: &[Self] = &[$(Self::$capability),*];

            /// The name that an actor lists in `requires(…)`.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$capability => $name,)*
                }
            }

            /// The built-in backends that have it.
            pub(super) fn built_in(self) -> &'static [&'static str] {
                match self {
                    $(Self::$capability => &[$($able::NAME),*],)*
                }
            }

            /// What the compiler says of a backend that lacks it.
            pub(super) fn refusal(self, backend: &str) -> String {
                match self {
                    $(Self::$capability => format!(concat!($lack, "; ", $next_step), Self = backend),)*
                }
            }
        }

        /// One marker type for each [`Capability`], for lists of [`Requirements`].
        pub mod cap {
            $($(#[$doc])* #[derive(Debug, Clone, Copy)] pub struct $capability;)*
        }

        /// One trait for each [`Capability`], implemented by the backends that have it.
        pub mod supports {
            $(
                $(#[$doc])*
                #[diagnostic::on_unimplemented(message = $lack, label = $next_step)]
                pub trait $capability {}

                #[diagnostic::do_not_recommend]
                impl $capability for super::AnyBackend {}
                $(
                    #[diagnostic::do_not_recommend]
                    impl $capability for super::$able {}
                )*
            )*
        }

        $(
            impl<Rest: Requirements> Requirements for (cap::$capability, Rest) {
                fn capabilities() -> Vec<Capability> {
                    [vec![Capability::$capability], Rest::capabilities()].concat()
                }
            }

            impl<B, Rest> Satisfies<(cap::$capability, Rest)> for B
            where
                B: supports::$capability + Satisfies<Rest>,
            {
            }
        )*
    };
}

capability_table! {
    backends {
        /// The Codex CLI.
        Codex = "codex";
        /// Claude Code.
        Claude = "claude";
        /// The Pi coding agent.
        Pi = "pi";
        /// Harbor's Terminus 2.
        Terminus = "terminus";
    }

    /// Tools that change the workspace.
    ReadWrite = "read_write" for [Codex, Claude, Pi, Terminus]
        else "the `{Self}` backend can't change the workspace",
        "make the profile read-only, or use a built-in backend";
    /// Tools that are limited to reading the workspace.
    ReadOnly = "read_only" for [Codex, Claude, Pi]
        else "the `{Self}` backend has no read-only tools",
        "use Codex, Claude or Pi, or allow writing";
    /// MCP servers.
    Mcp = "mcp" for [Codex, Claude]
        else "the `{Self}` backend can't use MCP servers",
        "use Codex or Claude for work that needs MCP";
    /// A start-up timeout for each MCP server.
    McpStartupTimeout = "mcp_startup_timeout" for [Codex]
        else "the `{Self}` backend can't give one MCP server a start-up timeout",
        "remove `startup_timeout_sec`, or use Codex";
    /// A tool-call timeout for each MCP server.
    McpToolTimeout = "mcp_tool_timeout" for [Codex, Claude]
        else "the `{Self}` backend can't give an MCP server's tools a timeout",
        "remove `tool_timeout_sec`, or use Codex or Claude";
    /// Skills.
    Skills = "skills" for [Codex, Claude, Pi, Terminus]
        else "the `{Self}` backend can't use skills",
        "remove the skills, or use a built-in backend";
    /// Pi extensions.
    Extensions = "extensions" for [Pi]
        else "the `{Self}` backend can't load Pi extensions",
        "use Pi, or remove the extensions";
    /// More arguments for the agent's command line.
    ExtraArgs = "extra_args" for [Codex, Claude, Pi]
        else "the `{Self}` backend takes no command-line arguments",
        "remove the extra arguments, or use Codex, Claude or Pi";
    /// Running on the host, with no container.
    LocalTarget = "local_target" for [Codex, Claude, Pi]
        else "the `{Self}` backend runs only in a container",
        "use a Docker or Kubernetes target";
    /// Built-in web tools. Disabling them needs no capability.
    WebSearch = "web_search" for [Codex, Claude]
        else "the `{Self}` backend has no built-in web search",
        "use Codex or Claude for work that needs web search";
    /// The `reasoning_effort` model setting.
    ReasoningEffort = "reasoning_effort" for [Codex, Claude, Pi, Terminus]
        else "the `{Self}` backend can't honour `reasoning_effort`",
        "remove the setting, or use a built-in backend";
    /// The `context_window` model setting.
    ContextWindow = "context_window" for [Codex, Pi, Terminus]
        else "the `{Self}` backend can't honour `context_window`",
        "remove the setting, or use Codex, Pi or Terminus";
    /// The `max_output_tokens` model setting.
    MaxOutputTokens = "max_output_tokens" for [Claude, Pi, Terminus]
        else "the `{Self}` backend can't honour `max_output_tokens`",
        "remove the setting, or use Claude, Pi or Terminus";
    /// The `temperature` model setting.
    Temperature = "temperature" for [Pi, Terminus]
        else "the `{Self}` backend can't honour `temperature`",
        "remove the setting, or use Pi or Terminus";
    /// The `max_turns` model setting.
    MaxTurns = "max_turns" for [Claude, Terminus]
        else "the `{Self}` backend can't honour `max_turns`",
        "bound the node with `timeout_seconds`, or use Claude or Terminus";
    /// Providers that speak OpenAI Responses.
    Responses = "responses" for [Codex, Pi, Terminus]
        else "the `{Self}` backend doesn't speak the `responses` protocol",
        "choose another `wire_api`, or use Codex, Pi or Terminus";
    /// Providers that speak OpenAI Chat Completions.
    ChatCompletions = "chat_completions" for [Pi, Terminus]
        else "the `{Self}` backend doesn't speak the `chat_completions` protocol",
        "choose another `wire_api`, or use Pi or Terminus";
    /// Providers that speak Anthropic Messages.
    AnthropicMessages = "anthropic_messages" for [Claude, Pi, Terminus]
        else "the `{Self}` backend doesn't speak the `anthropic_messages` protocol",
        "choose another `wire_api`, or use Claude, Pi or Terminus";
    /// Providers that speak Google Generative AI.
    GoogleGenerativeAi = "google_generative_ai" for [Pi, Terminus]
        else "the `{Self}` backend doesn't speak the `google_generative_ai` protocol",
        "choose another `wire_api`, or use Pi or Terminus";
}

impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
