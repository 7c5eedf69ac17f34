//! `codex exec`. Its output has only the words of an error, so the rollout is read instead.

use crate::config::CodexSandbox;
use std::path::Path;

use serde_json::Value;

use super::launch::common_flags;
use super::rollout::{Record, Turns};
use super::{FACTS, sessions};
use crate::agents::Observation;
use crate::agents::headless::{Attempt, Report, is_transient_status};
use crate::error::Result;
use crate::system::tail::Tail;
use fleet_model::limits::RECORD_LINE;
use fleet_process::Environment;

pub fn argv(attempt: &Attempt, sandbox: CodexSandbox) -> Result<Vec<String>> {
    let Attempt { agent, folder, env, .. } = attempt;
    let sandbox = if attempt.read_only { CodexSandbox::ReadOnly } else { sandbox };
    let mut argv = agent.profile.launcher(FACTS.name);
    // Without the last, it waits for a missing network for ever.
    let flags =
        ["exec", "--json", "--skip-git-repo-check", "--disable=unbounded_connection_retries"];
    argv.extend(flags.map(String::from));
    argv.extend(common_flags(agent, sandbox, env, &[Path::new(folder)], false)?);
    if sandbox == CodexSandbox::WorkspaceWrite {
        argv.extend(attempt.more_dirs.iter().map(|dir| format!("--add-dir={}", dir.display())));
    }
    argv.extend(agent.extra_args.iter().cloned().chain(["-".into()]));
    Ok(argv)
}

pub fn read(mut output: Tail, env: &Environment) -> Report {
    let (mut report, mut turns, mut thread) = (Report::default(), Turns::default(), None);
    output.read(|record: Value| {
        if record["type"] == "thread.started" {
            thread = record["thread_id"].as_str().map(String::from);
        }
    });
    let Some(found) = thread.and_then(|id| sessions::find(&FACTS.home.locate(env), &id)) else {
        return report;
    };
    Tail::from_start(found.record, RECORD_LINE).read(|record: Record| {
        let is_transient = is_transient(&record.payload["error"]);
        for seen in turns.read(record) {
            if let Observation::Ended { ending, .. } = seen {
                (report.ending, report.is_transient) = (Some(ending), is_transient);
            }
        }
    });
    Report { meter: turns.meter, ..report }
}

fn is_transient(error: &Value) -> bool {
    let info = &error["codex_error_info"];
    match info.as_object().and_then(|kinds| kinds.values().next()) {
        Some(details) => details["http_status_code"].as_u64().is_none_or(is_transient_status),
        None => {
            matches!(info.as_str(), Some("internal_server_error" | "server_overloaded"))
                || error["message"].as_str().is_some_and(|it| it.starts_with("stream disconnected"))
        }
    }
}
