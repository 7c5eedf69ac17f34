//! The hooks of fleet's Claude Code plugin, which run in the main agent's session. They do nothing
//! in a worker, or in a repository that has no tasks or notes.

use std::io;
use std::path::PathBuf;

use fleet_model::text::some_of;
use fleet_process::Environment;
use serde::Deserialize;
use serde_json::{Value, json};

use super::render::line;
use super::{Exit, Out, Result, caller, prime};
use crate::briefs;
use crate::ledger::Retired;
use crate::ops::context::{self, Context};
use crate::ops::{lookup, main_agent};

/// Answer a hook of the Claude Code plugin
#[derive(clap::Subcommand)]
pub enum Args {
    /// Tell a new session about the tasks and notes
    SessionStart,
    /// Keep the main agent from ending its turn while nothing waits for its running workers
    Stop,
}

/// The fields that fleet uses of the JSON that Claude Code passes to a hook.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Payload {
    session_id: String,
    cwd: Option<PathBuf>,
    /// Whether the agent is already continuing because a Stop hook told it to.
    stop_hook_active: bool,
    background_tasks: Vec<Value>,
}

impl Args {
    /// Always succeeds and ignores errors, so that a fault in fleet cannot disturb the
    /// conversation.
    pub fn run(self, out: Out) -> Exit {
        if !context::is_in_worker(&Environment::of_this_process()) {
            let _ = self.answer(serde_json::from_reader(io::stdin()).unwrap_or_default(), out);
        }
        Exit::Success
    }

    fn answer(self, payload: Payload, out: Out) -> Result<()> {
        let mut caller = caller::silent()?;
        if let Some(folder) = payload.cwd.as_ref().and_then(|cwd| cwd.canonicalize().ok()) {
            caller.folder = folder;
        }
        let cx = Context::for_dry_run(caller)?;
        match self {
            Self::SessionStart => on_session_start(&cx),
            Self::Stop => on_stop(&cx, &payload, out),
        }
    }
}

/// Prints the primer, which Claude Code adds to the session's context.
fn on_session_start(cx: &Context) -> Result<()> {
    if lookup::find_tasks(cx, &[], Retired::Exclude)?.is_empty()
        && main_agent::list_notes(cx)?.is_empty()
    {
        return Ok(());
    }
    line(&briefs::prime(prime::primer(cx)?));
    Ok(())
}

/// Blocks the end of the turn if workers are running and nothing would wake the agent for them.
fn on_stop(cx: &Context, payload: &Payload, out: Out) -> Result<()> {
    if payload.stop_hook_active || payload.background_tasks.iter().any(is_waiting_command) {
        return Ok(());
    }
    let tasks = main_agent::unattended_tasks(cx, &payload.session_id)?;
    let names: Vec<_> = tasks.iter().map(|task| task.name().as_str()).collect();
    if !names.is_empty() {
        let reason = briefs::unattended(&some_of(&names));
        out.document(&json!({ "decision": "block", "reason": reason }));
    }
    Ok(())
}

/// Whether a background command of the session is `fleet wait` or `fleet run`. Those commands are
/// normally detected by their locks, but one that has only just started may not hold its lock yet.
fn is_waiting_command(background_task: &Value) -> bool {
    let command = background_task["command"].as_str().unwrap_or_default();
    ["fleet wait", "fleet run"].iter().any(|waiter| command.contains(waiter))
}
