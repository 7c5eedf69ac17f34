//! Tells a worker from the user, and keeps a worker to the tasks that it spawned.
//!
//! This stops mistakes and shortcuts. It is no sandbox: a program that can write to the state
//! folder can do what fleet can.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::Fleet;
use crate::error::{Code, Error, Result};
use crate::home::{Home, StateDir};
use crate::system::{files, processes};
use fleet_model::{Task, TaskId};

#[derive(Clone, Copy)]
pub(super) enum Identity {
    User,
    /// A worker, or one of a task's checks. `None` if only its task's name is known.
    Worker(Option<TaskId>),
}

impl Identity {
    /// A worker can clear its environment, so the processes above this one are asked first.
    pub(super) fn identify(state: &StateDir) -> Self {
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
        let own = std::env::var_os(processes::OWNER_VARIABLE).map(PathBuf::from);
        let mut owners =
            own.into_iter().chain(ancestors.into_iter().filter_map(|(_, owner)| owner));
        match hosted.or_else(|| owners.find_map(|owner| task_of(&owner))) {
            None if !is_in_worker() => Self::User,
            task => Self::Worker(task),
        }
    }

    pub(super) fn task(self) -> Option<TaskId> {
        match self {
            Self::User => None,
            Self::Worker(task) => task,
        }
    }

    pub(super) fn may_change(self, task: &Task) -> bool {
        matches!(self, Self::User) || (self.task().is_some() && self.task() == task.spec.spawned_by)
    }
}

impl Fleet {
    pub(super) fn identify_caller(&self) -> Identity {
        Identity::identify(&self.ledger.dir)
    }

    /// As `task`, for a command that changes it.
    pub fn task_to_change(&self, name: &str) -> Result<Task> {
        Ok(self.tasks_to_change(&[name.into()])?.remove(0))
    }

    /// As `tasks`, for a command that changes them. For a worker, no names means the tasks that it spawned.
    pub fn tasks_to_change(&self, names: &[String]) -> Result<Vec<Task>> {
        let caller = self.identify_caller();
        let (allowed, others): (Vec<_>, Vec<_>) =
            self.find_tasks(names, false)?.into_iter().partition(|task| caller.may_change(task));
        match others.first() {
            Some(task) if !names.is_empty() || allowed.is_empty() => {
                Err(forbidden(&format!("change {}, which it did not spawn", task.name())))
            }
            _ => Ok(allowed),
        }
    }
}

/// Whether the environment says that this process is a worker's, or one of its checks.
pub fn is_in_worker() -> bool {
    std::env::var_os("FLEET_TASK").is_some()
}

/// `action` completes the sentence "a worker may not …".
pub fn refuse_workers(action: &str) -> Result<()> {
    match Identity::identify(&Home::from_env()?.state) {
        Identity::User => Ok(()),
        Identity::Worker(_) => Err(forbidden(action)),
    }
}

fn forbidden(action: &str) -> Error {
    Error::new(Code::InWorker, format!("a worker may not {action}")).hint("say it in your reply")
}
