//! fleet runs coding agents as workers. The command line is the product; this API is internal.
//! docs/architecture.md says what each part does and must not know.

mod agents;
mod board;
mod briefs;
pub mod cli;
mod config;
mod demo;
mod display;
mod error;
mod git;
mod github;
mod home;
mod host;
mod ledger;
mod log;
mod notifier;
mod ops;
mod profiles;
mod project;
mod relocation;
mod system;
