//! Tells a worker from the user, and lets a worker change only the tasks that it spawned.
//!
//! This stops mistakes and shortcuts. It is not a sandbox: a program that can write to the state
//! folder can do whatever fleet can.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use fleet_model::{Task, TaskId};
use fleet_process::Environment;

use super::{Caller, Context};
use crate::error::{Code, Error, Result};
use crate::home::StateDir;
use crate::system::{files, processes};

/// The value of `FLEET_ROLE` in `fleet shell`, where the user has a task's variables.
pub const SHELL_ROLE: &str = "shell";

/// Who is running a fleet command.
#[derive(Clone, Copy)]
pub enum Identity {
    /// A person, or the main agent that acts for that person.
    User,
    /// A task's worker, or one of a task's checks. The id is `None` if `FLEET_TASK` is the only
    /// sign of a worker, since that variable holds only a name.
    Worker(Option<TaskId>),
}

impl Identity {
    /// Works out who is running this process.
    ///
    /// A worker can clear its own environment, so the first thing looked for is a host among the
    /// ancestor processes. The second is an owner mark: the variable that fleet sets to a path
    /// inside a task's folder for the processes that it starts. The last is `FLEET_TASK`.
    pub fn identify(state: &StateDir, env: &Environment) -> Self {
        let tasks_dir = files::real_path(&state.tasks());
        let mut ancestors = processes::ancestors();
        // A notifier acts for the user even if a host started it, so the search ends there.
        if let Some(notifier) = ancestors.iter().position(|(command, _)| is_notifier(command)) {
            ancestors.truncate(notifier);
        }
        let hosted_task = ancestors
            .iter()
            .find_map(|(command, _)| task_containing(&tasks_dir, &hosted_task_dir(command)?));
        let own_mark = env.var(processes::OWNER_VARIABLE).map(PathBuf::from);
        let mut owner_marks =
            own_mark.into_iter().chain(ancestors.into_iter().filter_map(|(_, mark)| mark));
        let task =
            hosted_task.or_else(|| owner_marks.find_map(|mark| task_containing(&tasks_dir, &mark)));
        if task.is_some() || is_in_worker(env) { Self::Worker(task) } else { Self::User }
    }

    /// The worker's task. `None` for the user, and for a worker whose task is unknown.
    pub fn task(self) -> Option<TaskId> {
        match self {
            Self::User => None,
            Self::Worker(task) => task,
        }
    }

    /// Whether this caller may change `task`. The user may change any task, and a worker only the
    /// tasks that it spawned.
    pub fn may_change(self, task: &Task) -> bool {
        match self {
            Self::User => true,
            Self::Worker(own_task) => own_task.is_some() && own_task == task.spec.spawned_by,
        }
    }
}

/// Works out whether the context's caller is the user or a worker.
pub fn identify_caller(cx: &Context) -> Identity {
    Identity::identify(&cx.ledger.dir, cx.env())
}

/// Whether the environment says that this process belongs to a worker or to a task's check.
pub fn is_in_worker(env: &Environment) -> bool {
    env.var("FLEET_TASK").is_some() && env.text("FLEET_ROLE") != Some(SHELL_ROLE)
}

/// Fails if the caller is a worker. `action` completes the sentence "a worker may not …".
pub fn refuse_workers(caller: &Caller, action: &str) -> Result<()> {
    match Identity::identify(&caller.home()?.state, &caller.env) {
        Identity::User => Ok(()),
        Identity::Worker(_) => Err(worker_forbidden_error(action)),
    }
}

/// The error for a worker that tries to do what only the user may do.
pub fn worker_forbidden_error(action: &str) -> Error {
    Error::new(Code::InWorker, format!("a worker may not {action}")).hint("say it in your reply")
}

/// Whether this command line is `fleet herald …`, the hidden command that runs a notifier.
fn is_notifier(command: &[OsString]) -> bool {
    command.get(1).is_some_and(|word| word == "herald")
}

/// The task's folder, if this command line is `fleet host STATE_DIR TASK_ID WORKER_ID`.
fn hosted_task_dir(command: &[OsString]) -> Option<PathBuf> {
    match command {
        [_program, verb, state_dir, task_id, _worker_id] if verb == "host" => {
            Some(StateDir(state_dir.into()).tasks().join(task_id))
        }
        _ => None,
    }
}

/// The task whose folder holds `path`. Each folder in `tasks_dir` is named after a task's id.
fn task_containing(tasks_dir: &Path, path: &Path) -> Option<TaskId> {
    let path = files::real_path(path);
    let folder_name = path.strip_prefix(tasks_dir).ok()?.iter().next()?;
    folder_name.to_str()?.parse().ok()
}
