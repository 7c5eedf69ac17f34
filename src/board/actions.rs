//! What the person has the board do. Each is an ordinary fleet command in a process of its own, so
//! it has that command's guards, and closing the board never cuts a merge short.

use fleet_model::{CommitId, State};
use fleet_process::Environment;
use fleet_process::Process;
use serde::Deserialize;
use std::io::{self, Seek, Write};
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::sync::mpsc::Sender;

use super::News;
use super::state::{Toast, Update};
use fleet_model::{TaskId, TaskName};

#[derive(Debug, Clone, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum BoardAction {
    Send(String),
    Verify,
    Review,
    Repair,
    Resume,
    /// From a goal's pause.
    Continue,
    Merge,
    Retire,
}

impl BoardAction {
    pub fn while_under_way(&self) -> &'static str {
        match self {
            Self::Send(_) => "sending…",
            Self::Verify => "verifying…",
            Self::Review => "starting a reviewer…",
            Self::Repair => "sending it back…",
            Self::Resume | Self::Continue => "resuming…",
            Self::Merge => "merging…",
            Self::Retire => "retiring…",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Job {
    pub task: TaskId,
    pub name: TaskName,
    /// The task's repository, if the board was not started in it.
    pub elsewhere: Option<PathBuf>,
    pub is_of_goal: bool,
    pub action: BoardAction,
}

pub fn start(job: Job, env: Environment, messenger: Sender<News>) {
    std::thread::spawn(move || {
        let toast = run(&job, &env).unwrap_or_else(|error| {
            Toast::failure(format!("cannot {} {}: {error}", job.action, job.name))
        });
        let _ = messenger.send(News::Update(Update::Done(job, toast)));
    });
}

fn run(job: &Job, env: &Environment) -> io::Result<Toast> {
    // Files, since a pipe would break under the command once the board has quit.
    let [mut input, mut printed] = [tempfile::tempfile()?, tempfile::tempfile()?];
    let program =
        crate::system::program::own_path().map_err(|error| io::Error::other(error.message))?;
    let mut fleet = Process::new(program, env).log_arguments().arg("--json").args(job.arguments());
    if let BoardAction::Send(text) = &job.action {
        input.write_all(text.as_bytes()).and_then(|()| input.rewind())?;
        fleet = fleet.args(["--file", "/dev/stdin"]);
    }
    if let Some(repo) = &job.elsewhere {
        fleet = fleet.current_dir(repo);
    }
    // SAFETY: setsid is async-signal-safe.
    let fleet = unsafe { fleet.before_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
    let status =
        fleet.stdin(input).stdout(printed.try_clone()?).stderr(Stdio::null()).spawn()?.wait()?;
    printed.rewind()?;
    let text = match serde_json::from_reader::<_, Document>(io::BufReader::new(printed)) {
        Ok(document) => document.describe(job, status),
        Err(_) => format!("fleet {} ended with {status}", job.action),
    };
    Ok(Toast { text, is_failure: !status.success() })
}

impl Job {
    fn arguments(&self) -> Vec<String> {
        let name = self.name.to_string();
        match self.action {
            BoardAction::Continue => vec!["goal".into(), "continue".into()],
            BoardAction::Send(_) if self.is_of_goal => {
                vec!["goal".into(), "say".into(), "--to".into(), name]
            }
            _ => vec![self.action.to_string(), name],
        }
    }
}

/// The parts of a command's JSON output that the board reports.
#[derive(Deserialize)]
struct Document {
    error: Option<Failure>,
    #[serde(default)]
    tasks: Vec<Row>,
}

#[derive(Deserialize)]
struct Failure {
    message: String,
    hint: Option<String>,
}

#[derive(Deserialize)]
struct Row {
    state: State,
    verdict: Option<String>,
    head: Option<CommitId>,
    summary: String,
    reason: Option<String>,
}

impl Document {
    fn describe(self, job: &Job, status: ExitStatus) -> String {
        if let Some(Failure { message, hint }) = self.error {
            return [message].into_iter().chain(hint).collect::<Vec<_>>().join("; ");
        }
        // The commands of a goal print the goal, and no task.
        let Some(row) = self.tasks.into_iter().next() else {
            let is_continue = job.action == BoardAction::Continue;
            return if is_continue {
                "Continued."
            } else {
                "Recorded; it is delivered between turns."
            }
            .into();
        };
        let outcome = if status.success() { row.success(&job.action) } else { row.failure() };
        format!("{}: {outcome}", job.name)
    }
}

impl Row {
    fn success(self, action: &BoardAction) -> String {
        match (action, self.verdict, self.head) {
            (BoardAction::Send(_), ..) => "queued".into(),
            (BoardAction::Verify, Some(verdict), Some(head)) => {
                format!("{verdict} at {}", head.short())
            }
            (BoardAction::Merge | BoardAction::Review, ..) => self.summary,
            (BoardAction::Repair, ..) => "sent back".into(),
            _ => self.state.to_string(),
        }
    }

    fn failure(self) -> String {
        match self.reason {
            Some(reason) => format!("refused: {reason}"),
            None => format!("{}: {}", self.state, self.summary),
        }
    }
}
