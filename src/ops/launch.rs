//! Starts a worker: opens a pane that runs the host, and hands the host its launch.

use std::ffi::OsStr;
use std::path::Path;
use std::time::Duration;

use fleet_runners::PaneSpec;

use super::{Fleet, own_path};
use crate::agents::{self, Invocation};
use crate::error::{Code, Context, Error, Result};
use crate::git::{self, Repo};
use crate::home::{self, WorkerDir};
use crate::host::launch::{Launch, LaunchSender};
use crate::system::lock::Lock;
use crate::system::stopwatch::Stopwatch;
use crate::system::{Environment, callers_environment, files, processes};
use crate::{briefs, host, profiles};
use fleet_model::{Conversation, Event, ProfileSource, Task, WorkerEvent, WorkerId, WorkerStatus};

const HOST_TIMEOUT: Duration = Duration::from_secs(60);
const CHECK_PANE_EVERY: Duration = Duration::from_millis(500);

impl Fleet {
    /// The caller holds the task's lock, and calls the launch off if this or `start` fails.
    pub(super) fn open_pane(&self, task: &Task, _held: &Lock) -> Result<LaunchSender> {
        let worker = task.next_worker();
        let dir = self.task_dir(task).worker(worker);
        self.prepare_worker_dir(task, &dir)?;
        let sender = LaunchSender::open(&dir)?;
        let runner = fleet_runners::connect(task.spec.runner);
        let pane = runner.open(&self.pane_for(task, worker)?)?;
        let opened = [
            Event::Launching(worker),
            Event::Worker(worker, WorkerEvent::PaneOpened(pane.clone())),
        ];
        self.ledger
            .update(task.id, |_| Ok(opened.into()))
            .inspect_err(|_| drop(runner.close(&pane)))?;
        Ok(sender)
    }

    pub(super) fn prepare_worker_dir(&self, task: &Task, dir: &WorkerDir) -> Result<()> {
        files::remove_tree(&dir.0)?;
        files::make_dir(&dir.bin())?;
        files::make_dir(&self.task_dir(task).scratch())?;
        files::replace(&dir.format(), &crate::ledger::FORMAT.to_string())?;
        std::os::unix::fs::symlink(own_path()?, dir.bin().join("fleet")).at("fill", &dir.bin())
    }

    /// Lets the host in the open pane go ahead. `task` is as it was before the pane was opened.
    pub(super) fn start_host(
        &self,
        task: &Task,
        mut sender: LaunchSender,
        resume: Option<Conversation>,
    ) -> Result<Task> {
        let dir = self.task_dir(task).worker(task.next_worker());
        let wake_pipe = self.ledger.listen()?;
        sender.send(&self.describe_launch(task, resume)?, HOST_TIMEOUT)?;

        let mut started = Stopwatch::start();
        let mut pane_is_gone = false;
        loop {
            let task = self.ledger.task(task.id)?;
            let Some(launching) =
                task.live_worker().filter(|worker| worker.life == WorkerStatus::Launching)
            else {
                return Ok(task);
            };
            if pane_is_gone || started.elapsed() > HOST_TIMEOUT {
                let why = std::fs::read_to_string(dir.last_error())
                    .unwrap_or_else(|_| "it left no word".into());
                return Err(Error::new(
                    Code::LaunchFailed,
                    format!("fleet did not start in the new pane: {}", why.trim()),
                )
                .hint(format!(
                    "check that {} can open a window and run {}",
                    task.spec.runner,
                    own_path()?.display()
                )));
            }
            if !wake_pipe.wait(Some(CHECK_PANE_EVERY))
                && let Some(pane) = &launching.pane
            {
                pane_is_gone = dir.last_error().exists()
                    || fleet_runners::connect(task.spec.runner).capture(pane).is_err();
            }
        }
    }

    fn pane_for(&self, task: &Task, worker: WorkerId) -> Result<PaneSpec> {
        let paths = [own_path()?, self.ledger.dir.0.clone()]
            .map(|path| path.to_string_lossy().into_owned());
        let [fleet, state] = paths;
        Ok(PaneSpec {
            argv: vec![fleet, "host".into(), state, task.id.to_string(), worker.to_string()],
            group: format!("fleet-{}", home::repo_slug(&task.spec.repo)),
            label: host::label_of(task),
        })
    }

    /// The launch of the task's next worker.
    pub(super) fn describe_launch(
        &self,
        task: &Task,
        resume: Option<Conversation>,
    ) -> Result<Launch> {
        let (spec, dir) = (&task.spec, self.task_dir(task).worker(task.next_worker()));
        let env = self.worker_environment(task, &dir)?;
        let first = task
            .messages
            .queue
            .first()
            .copied()
            .filter(|_| agents::takes_first_line(&spec.agent.kind));
        let mut argv = Invocation {
            spec,
            dir: &dir,
            env: &env,
            fleet: &own_path()?,
            first_line: first.map(briefs::line).as_deref(),
            resume: resume.as_ref(),
            scratch: &self.task_dir(task).scratch(),
            git_dirs: &|| match spec.has_branch() {
                true => Repo::from(&spec.repo).dirs_for_commit(&spec.worktree, &spec.branch),
                false => Ok(Vec::new()),
            },
        }
        .argv()?;
        // The agent is the user's program, even where the worker's PATH would find the worktree's copy.
        let workers = which::which_in(&argv[0], env.get(OsStr::new("PATH")), "/").ok();
        if let Ok(users) = which::which(&argv[0])
            && !argv[0].contains('/')
            && workers.map(|path| files::real_path(&path)) != Some(files::real_path(&users))
        {
            argv[0] = users.to_string_lossy().into();
        }
        Ok(Launch {
            argv,
            env,
            callers: portable_environment()?,
            config_file: self.home.config_file.clone(),
            first,
            resume,
        })
    }

    pub(super) fn worker_environment(&self, task: &Task, dir: &WorkerDir) -> Result<Environment> {
        let agent = &task.spec.agent;
        let mut env = self.task_environment(task)?;
        if agent.profile.source != ProfileSource::Caller {
            env = profiles::sign_in(&agent.profile, &self.users_config()?, &env)?;
        }
        // A dry run and a headless run have no worktree.
        if task.spec.worktree.exists() {
            env = self.relocate(env, &task.spec.worktree, &self.task_dir(task).scratch())?;
        }
        let mut env = agents::environment::for_worker(agent, env);
        let inherited = env.get(OsStr::new("PATH")).cloned().unwrap_or_default();
        let path =
            std::env::join_paths([dir.bin()].into_iter().chain(std::env::split_paths(&inherited)))
                .map_err(|_| {
                    Error::new(Code::BadInput, "fleet's state folder has a ':' in its path")
                        .hint("set FLEET_HOME to another")
                })?;
        env.extend([
            ("PATH".into(), path),
            (processes::OWNER_VARIABLE.into(), dir.0.clone().into()),
        ]);
        Ok(env)
    }

    /// Points an environment at this worktree. What that takes is kept under `scratch`.
    pub(super) fn relocate(
        &self,
        env: Environment,
        worktree: &Path,
        scratch: &Path,
    ) -> Result<Environment> {
        self.relocation_to(worktree)?.environment(env, &home::relocation_store(scratch, worktree))
    }

    /// The caller's environment with the task's own variables.
    pub(super) fn task_environment(&self, task: &Task) -> Result<Environment> {
        let spec = &task.spec;
        let name = spec.helper.as_ref().map_or(&spec.name, |helper| &helper.serves_name);
        let mut env = portable_environment()?;
        env.extend([
            ("PWD".into(), spec.folder().into()),
            ("FLEET_TASK".into(), name.as_str().into()),
            ("FLEET_ROLE".into(), task.role().to_string().into()),
            ("FLEET_SCRATCH".into(), self.task_dir(task).scratch().into()),
        ]);
        env.extend(spec.port.map(|port| ("FLEET_PORT".into(), port.to_string().into())));
        Ok(env)
    }
}

/// The caller's environment, less what holds only for the caller's own folder or process.
pub(super) fn portable_environment() -> Result<Environment> {
    let mut env = callers_environment();
    env.retain(|name, _| {
        name != processes::OWNER_VARIABLE && !git::LOCAL_VARIABLES.iter().any(|local| name == local)
    });
    env.extend(home::override_dir()?.map(|dir| (home::HOME_VARIABLE.into(), dir.into())));
    Ok(env)
}
