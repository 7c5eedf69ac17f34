//! What an operation starts from: who is calling, where fleet keeps its files, and the open ledger.

mod caller;
mod checkouts;
mod identity;
mod locks;
mod moved;
mod view;

use std::cell::RefCell;
use std::collections::HashMap;

use fleet_model::{CommitId, TaskId};
use fleet_process::Environment;

use self::checkouts::Checkouts;
use crate::error::Result;
use crate::home::{Home, StateDir};
use crate::ledger::{Ledger, Unreadable};
use crate::notifier::NotifierLauncher;
pub use caller::{Caller, Progress};
pub use identity::{forbidden, identify_caller, is_in_worker, refuse_workers};
pub use locks::{RunLock, goal_has_driver, is_driven, lock_goal, lock_repo, lock_run};
pub use view::{View, refuse, view_of, views_of};

/// One caller's access to fleet's state. An operation that needs only one part takes only that part.
pub struct Context {
    pub caller: Caller,
    pub home: Home,
    pub ledger: Ledger,
    checkouts: Checkouts,
    /// The tasks that could not be read, so that each is reported once.
    pub(in crate::ops) unreadable: RefCell<Vec<Unreadable>>,
    /// For each merge's commit, the target's tip when git was last asked whether it has that work.
    pub(in crate::ops) merges_seen: RefCell<HashMap<(TaskId, CommitId), CommitId>>,
}

impl Context {
    pub fn open(caller: Caller) -> Result<Self> {
        Self::with_ledger(Ledger::open, caller)
    }

    /// As `open`, except that no ledger is created where there is none yet.
    pub fn for_dry_run(caller: Caller) -> Result<Self> {
        Self::with_ledger(Ledger::open_if_present, caller)
    }

    fn with_ledger(open: fn(StateDir) -> Result<Ledger>, caller: Caller) -> Result<Self> {
        let home = caller.home()?;
        let mut ledger = open(home.state.clone())?;
        ledger.announcer = Some(Box::new(NotifierLauncher {
            state: home.state.clone(),
            config_file: home.config_file.clone(),
            env: caller.portable_environment(),
        }));
        let (checkouts, unreadable, merges_seen) = Default::default();
        Ok(Self { caller, home, ledger, checkouts, unreadable, merges_seen })
    }

    /// Returns a function that opens the same context on another thread, which needs its own
    /// connection to the ledger.
    pub fn opener(&self) -> impl FnOnce() -> Result<Self> + Send + use<> {
        let (caller, checkouts) = (self.caller.clone(), self.checkouts.clone());
        move || Ok(Self { checkouts, ..Self::open(caller)? })
    }

    /// The caller's environment variables.
    pub fn env(&self) -> &Environment {
        &self.caller.env
    }

    /// The tasks that operations have come across so far, and could not read.
    pub fn unreadable(&self) -> Vec<Unreadable> {
        self.unreadable.borrow().clone()
    }
}
