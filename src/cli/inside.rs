//! The commands that programs run, not people: `fleet reply` for command agents, and the hidden
//! commands with which fleet starts its own processes.

use std::io::{self, Write};
use std::path::PathBuf;

use fleet_model::{TaskId, WorkerId};
use fleet_process::Environment;
use serde_json::json;

use super::render::line;
use super::{Exit, Out, Result};
use crate::error::IoContext;
use crate::home::{StateDir, WorkerDir};
use crate::ledger::Channel;
use crate::ops::worker::{self, FleetPolicy};
use crate::ops::{main_agent, merge, pool};
use crate::system::processes;
use crate::{host, notifier};

/// End a command agent's turn; the reply is read from standard input.
///
/// A command agent is a program of your own that you have configured as an agent. It runs this
/// command inside its pane.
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

/// Run in a worker's pane: start the agent, and record what it does
#[derive(clap::Args)]
pub struct Host {
    /// fleet's state folder
    state: PathBuf,
    /// The task's id
    task: TaskId,
    /// The worker's id
    worker: WorkerId,
}

impl Host {
    pub fn run(self) -> Result<Exit> {
        let state = StateDir(self.state);
        let dir = state.task(self.task).worker(self.worker);
        let env = Environment::of_this_process();
        host::run(state, self.task, self.worker, &env, FleetPolicy::for_caller)
            .inspect_err(|error| host::write_last_error(&dir, error))?;
        Ok(Exit::Success)
    }
}

/// Record what Claude Code passes to a worker's hook or status line on standard input
#[derive(clap::Args)]
pub struct Hook {
    /// The worker's folder in the state folder
    worker: PathBuf,
}

impl Hook {
    /// Prints only an answer and always succeeds, because Claude Code acts on a hook's output and
    /// exit code. An error is saved in the worker's folder instead.
    pub fn run(self) -> Exit {
        let dir = WorkerDir(self.worker);
        match worker::hook(&dir, io::stdin().lock(), &Environment::of_this_process()) {
            Ok(Some(answer)) => drop(writeln!(io::stdout(), "{answer}")),
            Ok(None) => {}
            Err(error) => host::write_last_error(&dir, &error),
        }
        Exit::Success
    }
}

/// Stand in for gpg in a worker's sandbox: have the commit on standard input signed
#[derive(clap::Args)]
pub struct Sign {
    /// The worker's folder in the state folder
    worker: PathBuf,
}

impl Sign {
    pub fn run(self) -> Result<Exit> {
        let signature = worker::request_signature(&WorkerDir(self.worker), io::stdin().lock())?;
        // Git accepts the signature only after this status line of gpg's.
        io::stderr()
            .write_all(b"\n[GNUPG:] SIG_CREATED \n")
            .and_then(|()| io::stdout().write_all(&signature))
            .cannot("pass the signature to git")?;
        Ok(Exit::Success)
    }
}

/// Run beside a sandboxed agent, and sign its commits
#[derive(clap::Args)]
pub struct Signer {
    /// The worker's folder in the state folder
    worker: PathBuf,
    /// The repository's git directory
    git_dir: PathBuf,
}

impl Signer {
    pub fn run(self) -> Result<Exit> {
        let env = Environment::of_this_process();
        worker::serve_signatures(&WorkerDir(self.worker), self.git_dir, &env)?;
        Ok(Exit::Success)
    }
}

/// Move a target branch to a tested merge, and print why if that fails
#[derive(clap::Args)]
pub struct Advance {
    /// The branch to move and its repository, as JSON
    job: String,
}

impl Advance {
    pub fn run(self) -> Exit {
        let Err(why) = merge::run_advance(&self.job, &Environment::of_this_process()) else {
            return Exit::Success;
        };
        line(&why);
        Exit::Error
    }
}

/// Deliver the pending notifications of one channel
#[derive(clap::Args)]
pub struct Notifier {
    /// The channel to deliver to
    channel: Channel,
    /// fleet's state folder
    state: PathBuf,
    /// The path of config.toml
    config_file: PathBuf,
}

impl Notifier {
    pub fn run(self) -> Result<Exit> {
        let env = Environment::of_this_process();
        notifier::run(self.channel, StateDir(self.state), &self.config_file, &env)?;
        Ok(Exit::Success)
    }
}

/// Prepare worktrees for new tasks, at a low priority, until the repository's pool is full
#[derive(clap::Args)]
pub struct FillPool {}

impl FillPool {
    pub fn run(self, out: Out) -> Result<Exit> {
        processes::lower_own_priority();
        pool::fill_pool(&out.context()?)?;
        Ok(Exit::Success)
    }
}

/// Run in the pane that `fleet rollover` opens, and become the new main agent
#[derive(clap::Args)]
pub struct Successor {
    /// The folder through which `fleet rollover` passes the agent's command line
    rollover: PathBuf,
    /// The folder in which to start the agent
    folder: PathBuf,
}

impl Successor {
    /// Replaces this process with the agent, so it returns only with an error.
    pub fn run(self) -> Result<Exit> {
        Err(main_agent::become_successor(
            &WorkerDir(self.rollover),
            &self.folder,
            &Environment::of_this_process(),
        ))
    }
}
