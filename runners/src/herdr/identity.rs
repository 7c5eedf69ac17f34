//! Finds the pane that fleet opened among herdr's panes, or says that it is gone.
//!
//! A pane's id proves nothing: after a restart of herdr, the same id belongs to a plain shell. Its
//! terminal id does, but a live handoff to a new server gives every pane a new terminal id. The
//! pane is then known by its process, which lives on.

use std::path::Path;

use fleet_model::PaneProcess;
use serde_json::{Value, json};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

use super::socket::call;
use crate::{Error, Pane, Result};

/// How far two readings of one process's start time may differ, in seconds. Linux works the time
/// out from the clock, which may be adjusted in between.
const CLOCK_SLACK: u64 = 1;

/// Returns herdr's description of the pane, which has its present id.
pub fn find(pane: &Pane) -> Result<Value> {
    match call(&pane.socket, "pane.get", json!({ "pane_id": pane.id })) {
        Ok(mut reply) if reply["pane"]["terminal_id"] == pane.incarnation => {
            Ok(reply["pane"].take())
        }
        Ok(_) | Err(Error::Gone) => find_by_process(pane),
        Err(Error::Down { .. }) => Err(Error::Gone),
        Err(error) => Err(error),
    }
}

/// The process that a pane runs. `None` if herdr cannot say, or if the process has ended.
pub fn process_in(socket: &Path, pane_id: &Value) -> Option<PaneProcess> {
    let reply = call(socket, "pane.process_info", json!({ "pane_id": pane_id })).ok()?;
    let pid = reply["process_info"]["shell_pid"].as_u64()?.try_into().ok()?;
    Some(PaneProcess { pid, started_at: start_time(pid)? })
}

/// The new terminal id is never remembered. After a handoff, herdr starts a shell under that id
/// when the pane's process ends.
fn find_by_process(pane: &Pane) -> Result<Value> {
    let is_alive = |process: &PaneProcess| {
        start_time(process.pid).is_some_and(|time| time.abs_diff(process.started_at) <= CLOCK_SLACK)
    };
    let process = pane.process.filter(is_alive).ok_or(Error::Gone)?;
    let listed = call(&pane.socket, "pane.list", json!({}))?;
    let mut panes: Vec<_> = listed["panes"].as_array().into_iter().flatten().collect();
    // The pane keeps its id unless a person has moved it, so that id is tried first.
    panes.sort_by_key(|info| info["pane_id"] != pane.id);
    let runs_process = |info: &&Value| {
        process_in(&pane.socket, &info["pane_id"]).is_some_and(|other| other.pid == process.pid)
    };
    panes.into_iter().find(runs_process).cloned().ok_or(Error::Gone)
}

/// When a process started, in seconds since 1970. `None` if there is no such process.
fn start_time(pid: u32) -> Option<u64> {
    let (pid, mut system) = (Pid::from_u32(pid), System::new().ok()?);
    let only_basics = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, only_basics);
    Some(system.process(pid)?.start_time())
}
