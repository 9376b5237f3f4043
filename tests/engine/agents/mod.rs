//! One conformance suite for the four real agents, run through the orchestrator.

mod capabilities;
mod credentials;
mod custom;
mod extensions;
mod failures;
mod local;
mod mcp;
mod outputs;
mod safety;
mod terminus;
mod trial;
