//! The Claude Code plugin's hooks. They do nothing in a worker, or where there is no fleet.

use std::io;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Value, json};

use super::render::line;
use super::{Exit, Out, Result, prime};
use crate::briefs;
use crate::ops::context::{self, Context};
use crate::ops::{lookup, main_agent};
use fleet_model::text::some_of;

#[derive(clap::Subcommand)]
pub enum Args {
    SessionStart,
    Stop,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Payload {
    session_id: String,
    cwd: Option<PathBuf>,
    stop_hook_active: bool,
    background_tasks: Vec<Value>,
}

impl Args {
    /// No trouble of fleet's may get in the way of a conversation.
    pub fn run(self, out: Out) -> Exit {
        if !context::is_in_worker(&fleet_process::Environment::of_this_process()) {
            let _ = self.answer(serde_json::from_reader(io::stdin()).unwrap_or_default(), out);
        }
        Exit::Success
    }

    fn answer(self, payload: Payload, out: Out) -> Result<()> {
        let mut caller = super::caller::silent()?;
        if let Some(folder) = payload.cwd.and_then(|cwd| cwd.canonicalize().ok()) {
            caller.folder = folder;
        }
        let cx = Context::for_dry_run(caller)?;
        match self {
            Self::SessionStart
                if lookup::find_tasks(&cx, &[], false)?.is_empty()
                    && main_agent::list_notes(&cx)?.is_empty() => {}
            Self::SessionStart => line(&briefs::prime(prime::primer(&cx)?, false)),
            Self::Stop
                if payload.stop_hook_active || payload.background_tasks.iter().any(is_waiter) => {}
            Self::Stop => {
                let tasks = main_agent::unattended_tasks(&cx, &payload.session_id)?;
                let names: Vec<_> = tasks.iter().map(|task| task.name().as_str()).collect();
                if !names.is_empty() {
                    out.document(&json!({ "decision": "block", "reason": briefs::unattended(&some_of(&names)) }));
                }
            }
        }
        Ok(())
    }
}

/// One that was started a moment ago may not hold its lock yet.
fn is_waiter(background_task: &Value) -> bool {
    let command = background_task["command"].as_str().unwrap_or_default();
    ["fleet wait", "fleet run"].iter().any(|waiter| command.contains(waiter))
}
