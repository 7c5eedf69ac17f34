//! Passes messages from an agent to its host. The agent runs a fleet command, which appends a line
//! of JSON to a file in the worker's folder and then wakes the host through its wake pipe.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use fleet_model::limits;
use fleet_model::text::Excerpt;
use fleet_process::Environment;
use serde_json::{Value, json};

use crate::agents::{self, SessionFigures};
use crate::error::{Code, Error, IoContext, Result};
use crate::home::WorkerDir;
use crate::system::{processes, wake_pipe};

/// Room for the mark that shows where a long reply was cut. With this much left under the limit,
/// the host does not have to cut the reply a second time.
const ROOM_FOR_CUT_MARK: usize = 64;

/// Passes a command agent's reply to its host, which ends the agent's turn.
pub fn reply(env: &Environment, mut text: impl Read) -> Result<()> {
    let dir = env.var(processes::OWNER_VARIABLE).map(|dir| WorkerDir(dir.into()));
    let dir = dir.filter(|dir| dir.replies().exists()).ok_or_else(|| {
        Error::new(Code::NotAWorker, "only a command agent that fleet started can reply")
            .hint("to say something to a worker, use `fleet send`")
    })?;
    let mut excerpt = Excerpt::new(limits::REPLY - ROOM_FOR_CUT_MARK);
    io::copy(&mut text, &mut excerpt).cannot("read the reply")?;
    append(&dir.replies(), &excerpt.finish().trim_end().into())?;
    wake_pipe::wake(&dir.wake_pipe()).map_err(|_| {
        Error::new(Code::NoWorker, "this worker's host has ended").hint("see `fleet status`")
    })
}

/// Passes to the host the JSON that Claude Code gives to a hook or to its status line. Of a status
/// line's JSON, only the figures are passed on. Returns the answer for Claude Code, which only
/// the hook before a tool call can have.
pub fn hook(dir: &WorkerDir, payload: impl Read, env: &Environment) -> Result<Option<Value>> {
    let payload = io::BufReader::new(payload.take(limits::RECORD_LINE as u64));
    let payload: Value = serde_json::from_reader(payload).cannot("read the hook's payload")?;
    match payload.get("hook_event_name") {
        Some(event) if event == "PreToolUse" => return Ok(agents::hook_answer(&payload, env)),
        Some(_) => append(&dir.hooks(), &payload)?,
        None => {
            if let Some(usage) = payload.get("rate_limits") {
                append(&dir.usage(), usage)?;
            }
            append(&dir.session_figures(), &json!(SessionFigures::of_status_line(&payload)))?;
        }
    }
    wake_pipe::wake(&dir.wake_pipe()).map(|()| None).cannot("reach the host")
}

/// Appends a line in a single write, so that the lines of two processes cannot mix. A newline also
/// comes first, in case a full disk left the previous line unfinished.
fn append(path: &Path, line: &Value) -> Result<()> {
    let file = File::options().create(true).append(true).open(path);
    file.and_then(|mut file| file.write_all(format!("\n{line}\n").as_bytes())).at("write", path)
}
