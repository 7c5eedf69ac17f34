//! Builds the environment that a task's worker and its checks run in.

use std::ffi::OsStr;
use std::path::Path;

use fleet_model::{ProfileSource, Task};
use fleet_process::Environment;

use crate::error::{Code, Error, Result};
use crate::home::{self, WorkerDir};
use crate::ops::context::{Context, SHELL_ROLE};
use crate::ops::worktree;
use crate::system::processes;
use crate::{agents, log, profiles};

/// Tells a command agent that nobody will answer it.
const UNATTENDED_VARIABLE: &str = "FLEET_UNATTENDED";

/// The environment for a worker's agent. It is the task's environment, signed in to the task's
/// profile and pointed at the task's worktree, with the worker's link to `fleet` first on `PATH`.
pub fn worker_environment(cx: &Context, task: &Task, dir: &WorkerDir) -> Result<Environment> {
    let agent = &task.spec.agent;
    let mut env = task_environment(cx, task)?;
    if agent.profile.source != ProfileSource::Caller {
        env = profiles::environment_for(&agent.profile, &cx.users_config()?, &env)?;
        log::hide_secrets_of(&env);
    }
    // A dry run and a headless run have no worktree.
    if task.spec.worktree.exists() {
        env = relocate(cx, env, &task.spec.worktree, &cx.ledger.task_dir(task).scratch())?;
    }
    let mut env = agents::environment::for_worker(agent, env);
    let inherited = env.get(OsStr::new("PATH")).cloned().unwrap_or_default();
    let path =
        std::env::join_paths([dir.bin()].into_iter().chain(std::env::split_paths(&inherited)))
            .map_err(|_| {
                Error::new(Code::BadInput, "fleet's state folder has a ':' in its path")
                    .hint("set FLEET_HOME to another folder")
            })?;
    env.insert("PATH".into(), path);
    if agent.is_unattended {
        env.insert(UNATTENDED_VARIABLE.into(), "1".into());
    } else {
        env.remove(OsStr::new(UNATTENDED_VARIABLE));
    }
    // This marks the worker's processes, so that fleet can find and end them later.
    env.insert(processes::OWNER_VARIABLE.into(), dir.0.clone().into());
    Ok(env)
}

/// The environment for the user's own commands in a task's worktree. It has the task's variables and
/// ports, and none of a profile's secrets.
pub fn users_environment(cx: &Context, task: &Task) -> Result<Environment> {
    let scratch = cx.ledger.task_dir(task).scratch();
    let mut env = relocate(cx, task_environment(cx, task)?, &task.spec.worktree, &scratch)?;
    env.insert("FLEET_ROLE".into(), SHELL_ROLE.into());
    Ok(env)
}

/// Changes the parts of `env` that lead into another checkout of the repository so that they lead
/// into `worktree`. Any files that this needs are written under `scratch`.
pub fn relocate(
    cx: &Context,
    env: Environment,
    worktree: &Path,
    scratch: &Path,
) -> Result<Environment> {
    worktree::relocation_to(cx, worktree)?
        .environment(env, &home::relocation_store(scratch, worktree))
}

/// The caller's environment with the task's own variables added. For a helper, `FLEET_TASK` names
/// the task that the helper serves.
pub fn task_environment(cx: &Context, task: &Task) -> Result<Environment> {
    let spec = &task.spec;
    let name = spec.helper.as_ref().map_or(&spec.name, |helper| &helper.serves_name);
    let mut env = cx.caller.portable_environment();
    env.extend([
        ("PWD".into(), spec.folder().into()),
        ("FLEET_TASK".into(), name.as_str().into()),
        ("FLEET_ROLE".into(), task.role().to_string().into()),
        ("FLEET_SCRATCH".into(), cx.ledger.task_dir(task).scratch().into()),
    ]);
    if let Some(port) = spec.port {
        env.insert("FLEET_PORT".into(), port.to_string().into());
    }
    Ok(env)
}
