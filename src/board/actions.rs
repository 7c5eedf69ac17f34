//! The actions that the user can take from the board.
//!
//! Each action runs an ordinary fleet command in a separate process. The action therefore has that
//! command's safeguards, and closing the board never cuts a merge short.

use std::io::{self, Seek, Write};
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::mpsc::Sender;
use std::thread::{self, JoinHandle};

use fleet_model::{CommitId, TaskId};
use fleet_process::{Environment, Process};

use super::diff::comments::{self, Change, Comment};
use super::diff::patch::Patch;
use super::diff::store;
use super::outcome::Outcome;
use super::state::{Toast, ToastKind, Update};
use super::{Message, detail};
use crate::home::StateDir;
use crate::ops::context::View;
use crate::system::program::own_path;

/// An action on a task. Its `Display` form is a verb for messages, and mostly the command's name.
#[derive(Debug, Clone, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum BoardAction {
    /// Sends this follow-up.
    Send(String),
    /// Sends these comments as one follow-up.
    #[strum(serialize = "send")]
    SendComments(Vec<Comment>),
    Verify,
    /// Accepts the doubts about this commit, which the user has been shown.
    Accept(CommitId),
    Review,
    Repair,
    Resume,
    /// Continues the task's goal from a pause.
    Continue,
    Sync,
    Merge,
    /// Merges the task, retires it and deletes its branch.
    #[strum(serialize = "merge")]
    MergeAndClear,
    Retire,
    /// Retires the task, and deletes its branch if the target has its work.
    #[strum(serialize = "retire")]
    RetireAndClear,
}

impl BoardAction {
    /// Returns what the list shows in place of the task's summary while the action runs.
    pub fn progress_text(&self) -> &'static str {
        match self {
            Self::Send(_) | Self::SendComments(_) => "sending…",
            Self::Verify => "verifying…",
            Self::Accept(_) => "accepting…",
            Self::Review => "starting a reviewer…",
            Self::Repair => "sending it back…",
            Self::Resume | Self::Continue => "resuming…",
            Self::Sync => "syncing…",
            Self::Merge | Self::MergeAndClear => "merging…",
            Self::Retire | Self::RetireAndClear => "retiring…",
        }
    }
}

/// A fleet command that runs in the background.
#[derive(Debug, Clone, PartialEq)]
pub struct Job {
    /// The root of the repository to run in. `None` if the board was started in that repository.
    pub other_repo: Option<PathBuf>,
    pub work: Work,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Work {
    /// Starts a task with this prompt.
    Spawn(String),
    /// Acts on a task, which is given as it was when the user asked.
    Act(Box<View>, BoardAction),
}

impl Job {
    /// Returns the job's action, if the job acts on this task.
    pub fn action_on(&self, task: TaskId) -> Option<&BoardAction> {
        match &self.work {
            Work::Act(view, action) if view.task.id == task => Some(action),
            _ => None,
        }
    }

    /// Returns the comments that the job sends, if it sends any, and their task.
    pub fn comments(&self) -> Option<(TaskId, &[Comment])> {
        match &self.work {
            Work::Act(view, BoardAction::SendComments(comments)) => Some((view.task.id, comments)),
            _ => None,
        }
    }
}

/// Runs the job in the background, and sends `Update::Done` with its result.
pub fn start(job: Job, env: Environment, dir: StateDir, sender: Sender<Message>) -> JoinHandle<()> {
    thread::spawn(move || {
        let mut outcome = run(&job, &env, &dir)
            .unwrap_or_else(|error| Toast::failure(format!("cannot run fleet: {error}")).into());
        if let Some((task, sent)) = job.comments() {
            let forget =
                || store::apply(&dir.task(task), Change { remove: sent.to_vec(), add: None });
            if outcome.toast.kind == ToastKind::Failure {
                outcome.toast.text.insert_str(0, "the comments are kept; ");
            } else if let Err(error) = forget() {
                let text = format!("the comments were sent, but are still listed: {error}");
                outcome.toast = Toast::failure(text);
            }
        }
        let _ = sender.send(Message::Update(Update::Done(job, outcome)));
    })
}

/// Runs the job's command to its end.
fn run(job: &Job, env: &Environment, dir: &StateDir) -> io::Result<Outcome> {
    // The command reads and writes files, because pipes would break if the board quit first.
    let [mut input, mut printed] = [tempfile::tempfile()?, tempfile::tempfile()?];
    let mut fleet = fleet(job.other_repo.as_ref(), env)?.arg("--json");
    match &job.work {
        Work::Spawn(prompt) => fleet = fleet.arg("spawn").arg(format!("--prompt={prompt}")),
        Work::Act(view, action) => {
            fleet = fleet.log_arguments().args(arguments(view, action));
            if let Some(text) = follow_up(view, action, env, dir) {
                input.write_all(text.as_bytes()).and_then(|()| input.rewind())?;
                fleet = fleet.args(["--file", "/dev/stdin"]);
            }
        }
    }
    // In a session of its own, the command gets no signal when the board's terminal closes.
    // SAFETY: setsid is async-signal-safe.
    let fleet = unsafe { fleet.before_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
    let status =
        fleet.stdin(input).stdout(printed.try_clone()?).stderr(Stdio::null()).spawn()?.wait()?;
    printed.rewind()?;
    Ok(Outcome::read(&job.work, status, io::BufReader::new(printed)))
}

/// Prepares to run fleet itself, in another repository if one is given.
pub fn fleet(other_repo: Option<&PathBuf>, env: &Environment) -> io::Result<Process> {
    let program = own_path().map_err(|error| io::Error::other(error.message))?;
    let fleet = Process::new(program, env);
    Ok(match other_repo {
        Some(repo) => fleet.current_dir(repo),
        None => fleet,
    })
}

/// Returns the arguments of the fleet command, apart from `--json` and a follow-up's text.
fn arguments(view: &View, action: &BoardAction) -> Vec<String> {
    let (verb, name) = (action.to_string(), view.task.name().as_str());
    let words: &[&str] = match action {
        BoardAction::Continue => &["goal", "continue"],
        BoardAction::Send(_) | BoardAction::SendComments(_) if view.task.belongs_to_goal() => {
            &["goal", "say", "--to", name]
        }
        BoardAction::Accept(_) => &["verify", name, "--accept"],
        BoardAction::Merge => &["merge", name, "--verify"],
        BoardAction::MergeAndClear => &["merge", name, "--verify", "--retire", "--delete-branch"],
        BoardAction::RetireAndClear => &["retire", name, "--delete-branch"],
        _ => &[&verb, name],
    };
    words.iter().map(|word| word.to_string()).collect()
}

/// Returns the message that the action sends, if it sends one.
fn follow_up(
    view: &View,
    action: &BoardAction,
    env: &Environment,
    dir: &StateDir,
) -> Option<String> {
    match action {
        BoardAction::Send(text) => Some(text.clone()),
        BoardAction::SendComments(comments) => {
            // The diff is read again, so that the line numbers are those that the worker will find.
            let output = detail::patch(env, dir, view).unwrap_or_default();
            Some(comments::follow_up(comments, &Patch::parse(&output)))
        }
        _ => None,
    }
}
