//! What the person has the board do. Each is an ordinary fleet command in a process of its own, so
//! it has that command's guards, and closing the board never cuts a merge short.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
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

pub fn start(job: Job, messenger: Sender<News>) {
    std::thread::spawn(move || {
        let toast = run(&job).unwrap_or_else(|error| {
            Toast::failure(format!("cannot {} {}: {error}", job.action, job.name))
        });
        let _ = messenger.send(News::Update(Update::Done(job, toast)));
    });
}

fn run(job: &Job) -> io::Result<Toast> {
    // Files, since a pipe would break under the command once the board has quit.
    let [mut input, results, progress] =
        [tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?];
    let mut fleet = Command::new(
        crate::system::program::own_path().map_err(|error| io::Error::other(error.message))?,
    );
    match job.action {
        BoardAction::Continue => fleet.args(["goal", "continue"]),
        BoardAction::Send(_) if job.is_of_goal => {
            fleet.args(["goal", "say", "--to", job.name.as_str()])
        }
        _ => fleet.args([&job.action.to_string(), job.name.as_str()]),
    }
    .env("NO_COLOR", "1");
    if let BoardAction::Send(text) = &job.action {
        input.write_all(text.as_bytes()).and_then(|()| input.rewind())?;
        fleet.args(["--file", "/dev/stdin"]);
    }
    if let Some(repo) = &job.elsewhere {
        fleet.current_dir(repo);
    }
    // SAFETY: setsid is async-signal-safe.
    unsafe { fleet.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
    let status =
        fleet.stdin(input).stdout(results.try_clone()?).stderr(progress.try_clone()?).status()?;
    let read = |mut file: File| file.rewind().and_then(|()| io::read_to_string(file));
    let (results, progress) = (read(results)?, read(progress)?);
    let error = progress.split_once("error: ").map(|(_, error)| error.replace("\nhint:", ";"));
    // What follows a semicolon in a success is advice for the command line.
    let result = results.lines().next().and_then(|line| {
        if status.success() { line.split("; for the ").next() } else { Some(line) }
    });
    let text = result
        .map(String::from)
        .or(error)
        .unwrap_or_else(|| format!("fleet {} ended with {status}", job.action));
    Ok(Toast { text, is_failure: !status.success() })
}
