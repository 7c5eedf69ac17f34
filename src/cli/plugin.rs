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
use crate::ops::context::{self, Caller, Context};
use crate::ops::main_agent::{RefusedEdit, RolloverDue, Session};
use crate::ops::{lookup, main_agent};

/// Answer a hook of the Claude Code plugin
#[derive(clap::Subcommand)]
pub enum Args {
    /// Tell a new session about the tasks and notes
    SessionStart,
    /// Keep the main agent from ending its turn while nothing waits for its running workers
    Stop,
    /// Tell the main agent once that its context has passed `rollover_at`
    Context,
    /// Refuse the main agent's own edit if `delegate_only` applies
    Edit,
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
    hook_event_name: String,
    transcript_path: PathBuf,
    context_window: Value,
    /// Set if the hook is for a subagent, which has a context of its own.
    agent_id: Option<String>,
    tool_input: Value,
}

impl Payload {
    fn session(&self) -> Session<'_> {
        let window = self.context_window["context_window_size"].as_u64();
        Session { id: &self.session_id, transcript: &self.transcript_path, window }
    }
}

impl Args {
    /// Always succeeds and ignores errors, so that a fault in fleet cannot disturb the
    /// conversation.
    pub fn run(self, out: Out) -> Exit {
        if !context::is_in_worker(&Environment::of_this_process()) {
            let payload = serde_json::from_reader(io::BufReader::new(io::stdin()));
            let _ = self.answer(payload.unwrap_or_default(), out);
        }
        Exit::Success
    }

    fn answer(self, payload: Payload, out: Out) -> Result<()> {
        let mut caller = caller::silent()?;
        if let Some(folder) = payload.cwd.as_ref().and_then(|cwd| cwd.canonicalize().ok()) {
            caller.folder = folder;
        }
        match self {
            Self::SessionStart => on_session_start(&Context::for_dry_run(caller)?),
            Self::Stop => on_stop(&Context::for_dry_run(caller)?, &payload, out),
            Self::Context => on_context_change(&Context::for_dry_run(caller)?, &payload, out),
            Self::Edit => {
                before_edit(&caller, &payload, out);
                Ok(())
            }
        }
    }
}

/// After a tool call or at a prompt, adds the advice to roll over if that is due.
fn on_context_change(cx: &Context, payload: &Payload, out: Out) -> Result<()> {
    if payload.agent_id.is_none()
        && let Some(RolloverDue { percent, threshold }) =
            main_agent::rollover_due(cx, &payload.session())?
    {
        out.document(&json!({ "hookSpecificOutput": {
            "hookEventName": payload.hook_event_name,
            "additionalContext": briefs::rollover_due(percent, threshold),
        } }));
    }
    Ok(())
}

/// Denies the edit, or prints nothing, which leaves the decision to Claude Code's own rules.
fn before_edit(caller: &Caller, payload: &Payload, out: Out) {
    let input = &payload.tool_input;
    if let Some(file) = input["file_path"].as_str().or(input["notebook_path"].as_str())
        && let Some(RefusedEdit { checkout, tasks }) =
            main_agent::refuse_edit(caller, file.as_ref())
    {
        let names: Vec<_> = tasks.iter().map(|name| name.as_str()).collect();
        out.document(&json!({ "hookSpecificOutput": {
            "hookEventName": "PreToolUse",
            "permissionDecision": "deny",
            "permissionDecisionReason": briefs::delegate_only(&checkout, &some_of(&names)),
        } }));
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
    // A turn without tool calls gives the window's size only here. The advice itself waits for the
    // next prompt, so that it never holds a turn open.
    let _ = main_agent::measure_context(cx, &payload.session());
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
