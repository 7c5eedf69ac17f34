//! Tells a worker from the user, and keeps a worker to the tasks that it spawned.
//!
//! This stops mistakes and shortcuts. It is no sandbox: a program that can write to the state
//! folder can do what fleet can.

use super::{Caller, Context};
use fleet_process::Environment;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use fleet_model::{Task, TaskId};

use crate::error::{Code, Error, Result};
use crate::home::StateDir;
use crate::system::{files, processes};

#[derive(Clone, Copy)]
pub enum Identity {
    User,
    /// A worker, or one of a task's checks. `None` if only its task's name is known.
    Worker(Option<TaskId>),
}

impl Identity {
    /// A worker can clear its environment, so the processes above this one are asked first.
    pub fn identify(state: &StateDir, env: &Environment) -> Self {
        let tasks = files::real_path(&state.tasks());
        let task_of = |owner: &Path| {
            files::real_path(owner).strip_prefix(&tasks).ok()?.iter().next()?.to_str()?.parse().ok()
        };
        let mut ancestors = processes::ancestors();
        // A notifier acts for the user, though a host may have started it.
        let is_notifier =
            |(command, _): &(Vec<OsString>, _)| command.get(1).is_some_and(|word| word == "herald");
        ancestors.truncate(ancestors.iter().position(is_notifier).unwrap_or(usize::MAX));
        let hosted = ancestors.iter().find_map(|(command, _)| match &command[..] {
            [_, verb, state, task, _] if verb == "host" => {
                task_of(&StateDir(state.into()).tasks().join(task))
            }
            _ => None,
        });
        let own = env.var(processes::OWNER_VARIABLE).map(PathBuf::from);
        let mut owners =
            own.into_iter().chain(ancestors.into_iter().filter_map(|(_, owner)| owner));
        match hosted.or_else(|| owners.find_map(|owner| task_of(&owner))) {
            None if !is_in_worker(env) => Self::User,
            task => Self::Worker(task),
        }
    }

    pub fn task(self) -> Option<TaskId> {
        match self {
            Self::User => None,
            Self::Worker(task) => task,
        }
    }

    pub fn may_change(self, task: &Task) -> bool {
        matches!(self, Self::User) || (self.task().is_some() && self.task() == task.spec.spawned_by)
    }
}

pub fn identify_caller(cx: &Context) -> Identity {
    Identity::identify(&cx.ledger.dir, cx.env())
}

/// Whether the environment says that this process is a worker's, or one of its checks.
pub fn is_in_worker(env: &Environment) -> bool {
    env.var("FLEET_TASK").is_some()
}

/// `action` completes the sentence "a worker may not …".
pub fn refuse_workers(caller: &Caller, action: &str) -> Result<()> {
    match Identity::identify(&caller.home()?.state, &caller.env) {
        Identity::User => Ok(()),
        Identity::Worker(_) => Err(forbidden(action)),
    }
}

pub fn forbidden(action: &str) -> Error {
    Error::new(Code::InWorker, format!("a worker may not {action}")).hint("say it in your reply")
}
