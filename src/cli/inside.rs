//! The commands that run inside a pane, or that fleet starts for itself.

use fleet_process::Environment;
use std::io;
use std::path::PathBuf;

use serde_json::json;

use super::{Exit, Out, Result};
use crate::home::{StateDir, WorkerDir};
use crate::ledger::Channel;
use crate::ops::worker::{self, FleetPolicy};
use crate::ops::{main_agent, merge};
use crate::{host, notifier};
use fleet_model::{TaskId, WorkerId};

/// End a command agent's turn, with the reply on standard input
#[derive(clap::Args)]
pub struct Reply {}

impl Reply {
    pub fn run(self, out: Out) -> Result<Exit> {
        worker::reply(&Environment::of_this_process(), io::stdin().lock())?;
        if out.json {
            out.document(&json!({ "replied": true }));
        }
        Ok(Exit::Success)
    }
}

#[derive(clap::Args)]
pub struct Host {
    state: PathBuf,
    task: TaskId,
    worker: WorkerId,
}

impl Host {
    pub fn run(self) -> Result<Exit> {
        let state = StateDir(self.state);
        let dir = state.task(self.task).worker(self.worker);
        host::run(
            state,
            self.task,
            self.worker,
            &Environment::of_this_process(),
            FleetPolicy::for_caller,
        )
        .inspect_err(|error| host::leave_error(&dir, error))?;
        Ok(Exit::Success)
    }
}

#[derive(clap::Args)]
pub struct Hook {
    worker: PathBuf,
}

impl Hook {
    /// Claude Code acts on what a hook prints and on its exit code, so this gives neither.
    pub fn run(self) -> Exit {
        let dir = WorkerDir(self.worker);
        if let Err(error) = worker::hook(&dir, io::stdin().lock()) {
            host::leave_error(&dir, &error);
        }
        Exit::Success
    }
}

#[derive(clap::Args)]
pub struct Advance {
    job: String,
}

impl Advance {
    pub fn run(self) -> Exit {
        let Err(why) = merge::run_advance(&self.job, &Environment::of_this_process()) else {
            return Exit::Success;
        };
        super::render::line(&why);
        Exit::Error
    }
}

#[derive(clap::Args)]
pub struct Notifier {
    channel: Channel,
    state: PathBuf,
    config_file: PathBuf,
}

impl Notifier {
    pub fn run(self) -> Result<Exit> {
        notifier::run(
            self.channel,
            StateDir(self.state),
            &self.config_file,
            &Environment::of_this_process(),
        )
        .map(|()| Exit::Success)
    }
}

#[derive(clap::Args)]
pub struct Successor {
    rollover: PathBuf,
    folder: PathBuf,
}

impl Successor {
    pub fn run(self) -> Result<Exit> {
        Err(main_agent::become_successor(
            &WorkerDir(self.rollover),
            &self.folder,
            &Environment::of_this_process(),
        ))
    }
}
