//! How an agent's side tells its host something: a line in a file, then the host's bell.

use fleet_process::Environment;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use fleet_model::limits;
use fleet_model::text::Excerpt;
use serde_json::Value;

use crate::error::{Code, Error, IoContext, Result};
use crate::home::WorkerDir;
use crate::system::{processes, wake_pipe};

/// Ends a command agent's turn.
pub fn reply(env: &Environment, mut text: impl Read) -> Result<()> {
    let dir = env.var(processes::OWNER_VARIABLE).map(|dir| WorkerDir(dir.into()));
    let dir = dir.filter(|dir| dir.replies().exists()).ok_or_else(|| {
        Error::new(Code::NotAWorker, "only a command agent that fleet started can reply")
            .hint("to say something to a worker, use `fleet send`")
    })?;
    // Under the limit by the length of a mark, so that the host need not cut it again.
    let mut excerpt = Excerpt::new(limits::REPLY - 64);
    io::copy(&mut text, &mut excerpt).cannot("read the reply")?;
    append(&dir.replies(), &excerpt.finish().trim_end().into())?;
    wake_pipe::ring(&dir.wake_pipe()).map_err(|_| {
        Error::new(Code::NoWorker, "this worker's host has ended").hint("see `fleet status`")
    })
}

/// Passes on what Claude Code tells a hook or its status line.
pub fn hook(dir: &WorkerDir, payload: impl Read) -> Result<()> {
    let payload = io::BufReader::new(payload.take(limits::RECORD_LINE as u64));
    let payload: Value = serde_json::from_reader(payload).cannot("read the hook's payload")?;
    match (payload.get("hook_event_name"), payload.get("rate_limits")) {
        (Some(_), _) => append(&dir.hooks(), &payload)?,
        (None, Some(usage)) => append(&dir.usage(), usage)?,
        (None, None) => return Ok(()),
    }
    wake_pipe::ring(&dir.wake_pipe()).cannot("reach the host")
}

/// One write, so that two processes' lines cannot mix. It starts a line, in case a full disk cut the last.
fn append(path: &Path, line: &Value) -> Result<()> {
    let file = File::options().create(true).append(true).open(path);
    file.and_then(|mut file| file.write_all(format!("\n{line}\n").as_bytes())).at("write", path)
}
