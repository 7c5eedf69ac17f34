//! Drives the built binary with real git, real tmux, and the real Claude Code and Codex against a
//! scripted model. Run it through `scripts/test`, which installs the agents.

mod support;

mod bad_input;
mod callers;
mod demo;
mod launch;
mod panes;
mod retire;
mod turns;
mod verify;
mod wait;
