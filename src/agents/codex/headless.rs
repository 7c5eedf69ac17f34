//! Runs Codex headless, as `codex exec`.
//!
//! Its output gives the message of an error but not its kind. So fleet takes only the thread's id
//! from the output, and reads how the turn ended from that thread's rollout.

use fleet_model::limits::RECORD_LINE;
use fleet_process::Environment;
use serde_json::Value;

use super::launch::{FolderTrust, common_flags};
use super::layers::Layers;
use super::rollout::{Record, Turns};
use super::sandbox::{attended_flags, read_only_flags};
use super::{FACTS, sessions};
use crate::agents::Observation;
use crate::agents::headless::{Attempt, Report, is_transient_status};
use crate::config::CodexSandbox;
use crate::error::Result;
use crate::system::tail::Tail;

/// Builds the command line of one attempt.
pub fn argv(attempt: &Attempt, sandbox: CodexSandbox) -> Result<Vec<String>> {
    let Attempt { agent, folder, env, .. } = attempt;
    let folders = [folder.to_path_buf()];
    let own = Layers::read(&FACTS.home.locate(env), &folders, &agent.extra_args);
    let mut argv = agent.profile.launcher(FACTS.name);
    // Without the last flag, Codex retries for ever when there is no network.
    let flags =
        ["exec", "--json", "--skip-git-repo-check", "--disable=unbounded_connection_retries"];
    argv.extend(flags.map(String::from));
    argv.extend(common_flags(agent, env, &folders, FolderTrust::Unchanged)?);
    argv.extend(agent.extra_args.iter().cloned());
    argv.extend(if attempt.read_only {
        read_only_flags(&own, env)
    } else {
        attended_flags(sandbox, &own, attempt.extra_dirs, &[])
    });
    // `-` makes Codex read the prompt from standard input.
    argv.push("-".into());
    Ok(argv)
}

/// Works out how the run ended, and what it used. The report is empty if no rollout is found.
pub fn read(mut output: Tail, env: &Environment) -> Report {
    let mut thread_id = None;
    output.read(|record: Value| {
        if record["type"] == "thread.started" {
            thread_id = record["thread_id"].as_str().map(String::from);
        }
    });
    let found = thread_id.and_then(|id| sessions::find(&FACTS.home.locate(env), &id));
    let Some(conversation) = found else { return Report::default() };

    let mut report = Report::default();
    let mut turns = Turns::default();
    Tail::from_start(conversation.record, RECORD_LINE).read(|record: Record| {
        let is_transient = is_transient(&record.payload["error"]);
        for observation in turns.read(record) {
            if let Observation::Ended { ending, .. } = observation {
                report.ending = Some(ending);
                report.is_transient = is_transient;
            }
        }
    });
    Report { meter: turns.meter, ..report }
}

/// Whether a retry may get past this error. `codex_error_info` is either the name of the error's
/// kind, or an object that maps that name to details such as an HTTP status.
fn is_transient(error: &Value) -> bool {
    let info = &error["codex_error_info"];
    match info.as_object().and_then(|kinds| kinds.values().next()) {
        Some(details) => details["http_status_code"].as_u64().is_none_or(is_transient_status),
        None => {
            matches!(info.as_str(), Some("internal_server_error" | "server_overloaded"))
                || error["message"]
                    .as_str()
                    .is_some_and(|message| message.starts_with("stream disconnected"))
        }
    }
}
