//! The actions that the user can take on a task from the board.
//!
//! Each action runs an ordinary fleet command in a separate process. The action therefore has that
//! command's safeguards, and closing the board never cuts a merge short.

use std::io::{self, Seek, Write};
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::sync::mpsc::Sender;

use fleet_model::{CommitId, State, TaskId, TaskName};
use fleet_process::{Environment, Process};
use serde::Deserialize;

use super::Message;
use super::state::{Toast, Update};
use crate::system::program::own_path;

/// An action on a task. Its `Display` form is the name of the fleet command.
#[derive(Debug, Clone, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum BoardAction {
    /// Sends this follow-up.
    Send(String),
    Verify,
    Review,
    Repair,
    Resume,
    /// Continues the task's goal from a pause.
    Continue,
    Merge,
    Retire,
}

impl BoardAction {
    /// Returns what the list shows in place of the task's summary while the action runs.
    pub fn progress_text(&self) -> &'static str {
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

/// An action together with the task that it applies to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Job {
    pub task: TaskId,
    pub name: TaskName,
    /// The root of the task's repository. `None` if the board was started in that repository.
    pub other_repo: Option<PathBuf>,
    /// Whether the task is a goal's advisor or implementer.
    pub is_of_goal: bool,
    pub action: BoardAction,
}

/// Runs the job in the background, and sends `Update::Done` with its result.
pub fn start(job: Job, env: Environment, sender: Sender<Message>) {
    std::thread::spawn(move || {
        let toast = run(&job, &env).unwrap_or_else(|error| {
            Toast::failure(format!("cannot {} {}: {error}", job.action, job.name))
        });
        let _ = sender.send(Message::Update(Update::Done(job, toast)));
    });
}

/// Runs the job's command to its end, and returns the message to show.
fn run(job: &Job, env: &Environment) -> io::Result<Toast> {
    // The command reads and writes files, because pipes would break if the board quit first.
    let [mut input, mut printed] = [tempfile::tempfile()?, tempfile::tempfile()?];
    let program = own_path().map_err(|error| io::Error::other(error.message))?;
    let mut fleet = Process::new(program, env).log_arguments().arg("--json").args(job.arguments());
    if let BoardAction::Send(text) = &job.action {
        input.write_all(text.as_bytes()).and_then(|()| input.rewind())?;
        fleet = fleet.args(["--file", "/dev/stdin"]);
    }
    if let Some(repo) = &job.other_repo {
        fleet = fleet.current_dir(repo);
    }
    // In a session of its own, the command gets no signal when the board's terminal closes.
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
    /// Returns the arguments of the fleet command, apart from `--json` and a follow-up's text.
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
    /// Sums up the command's result in one line.
    fn describe(self, job: &Job, status: ExitStatus) -> String {
        if let Some(Failure { message, hint }) = self.error {
            return [message].into_iter().chain(hint).collect::<Vec<_>>().join("; ");
        }
        // The commands of a goal print the goal, and no task.
        let Some(row) = self.tasks.into_iter().next() else {
            return match job.action {
                BoardAction::Continue => "Continued.".into(),
                _ => "Recorded; it is delivered between turns.".into(),
            };
        };
        let outcome = if status.success() {
            row.describe_success(&job.action)
        } else {
            row.describe_failure()
        };
        format!("{}: {outcome}", job.name)
    }
}

impl Row {
    fn describe_success(self, action: &BoardAction) -> String {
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

    fn describe_failure(self) -> String {
        match self.reason {
            Some(reason) => format!("refused: {reason}"),
            None => format!("{}: {}", self.state, self.summary),
        }
    }
}
