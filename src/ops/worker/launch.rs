//! Starts a worker: opens a pane that runs the host, and hands the host its launch.

use std::ffi::OsStr;
use std::time::Duration;

use fleet_model::{Conversation, Event, Task, WorkerEvent, WorkerId, WorkerStatus};
use fleet_process::Stopwatch;
use fleet_runners::PaneSpec;

use super::environment::worker_environment;
use crate::agents::{self, Invocation};
use crate::error::{Code, Error, IoContext, Result};
use crate::git::Repo;
use crate::home::{self, WorkerDir};
use crate::host::launch::{Launch, LaunchSender};
use crate::ledger::Ledger;
use crate::ops::context::Context;
use crate::system::files;
use crate::system::lock::Lock;
use crate::system::program::own_path;
use crate::{briefs, host};

const HOST_TIMEOUT: Duration = Duration::from_secs(60);

const CHECK_PANE_EVERY: Duration = Duration::from_millis(500);

/// The caller holds the task's lock, and calls the launch off if this or `start` fails.
pub fn open_pane(cx: &Context, task: &Task, _held: &Lock) -> Result<LaunchSender> {
    let worker = task.next_worker();
    let dir = cx.ledger.task_dir(task).worker(worker);
    prepare_worker_dir(&cx.ledger, task, &dir)?;
    let sender = LaunchSender::open(&dir)?;
    let runner = fleet_runners::connect(task.spec.runner, cx.env());
    let pane = runner.open(&pane_for(&cx.ledger, task, worker)?)?;
    let opened =
        [Event::Launching(worker), Event::Worker(worker, WorkerEvent::PaneOpened(pane.clone()))];
    cx.ledger.update(task.id, |_| Ok(opened.into())).inspect_err(|_| drop(runner.close(&pane)))?;
    Ok(sender)
}

pub fn prepare_worker_dir(ledger: &Ledger, task: &Task, dir: &WorkerDir) -> Result<()> {
    files::remove_tree(&dir.0)?;
    files::make_dir(&dir.bin())?;
    files::make_dir(&ledger.task_dir(task).scratch())?;
    files::replace(&dir.format(), &crate::ledger::FORMAT.to_string())?;
    std::os::unix::fs::symlink(own_path()?, dir.bin().join("fleet")).at("fill", &dir.bin())
}

/// Lets the host in the open pane go ahead. `task` is as it was before the pane was opened.
pub fn start_host(
    cx: &Context,
    task: &Task,
    mut sender: LaunchSender,
    resume: Option<Conversation>,
) -> Result<Task> {
    let dir = cx.ledger.task_dir(task).worker(task.next_worker());
    let wake_pipe = cx.ledger.listen()?;
    sender.send(&describe_launch(cx, task, resume)?, HOST_TIMEOUT)?;

    let mut started = Stopwatch::start();
    let mut pane_is_gone = false;
    loop {
        let task = cx.ledger.task(task.id)?;
        let Some(launching) =
            task.live_worker().filter(|worker| worker.life == WorkerStatus::Launching)
        else {
            return Ok(task);
        };
        if pane_is_gone || started.elapsed() > HOST_TIMEOUT {
            let why = std::fs::read_to_string(dir.last_error()).unwrap_or_else(|_| {
                format!(
                    "the host exited without writing an error; see `fleet doctor --report {}`",
                    task.name()
                )
            });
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
                || fleet_runners::connect(task.spec.runner, cx.env()).capture(pane).is_err();
        }
    }
}

fn pane_for(ledger: &Ledger, task: &Task, worker: WorkerId) -> Result<PaneSpec> {
    let paths = [own_path()?, ledger.dir.0.clone()].map(|path| path.to_string_lossy().into_owned());
    let [fleet, state] = paths;
    Ok(PaneSpec {
        argv: vec![fleet, "host".into(), state, task.id.to_string(), worker.to_string()],
        group: format!("fleet-{}", home::repo_slug(&task.spec.repo)),
        label: host::label_of(task),
    })
}

/// The launch of the task's next worker.
pub fn describe_launch(cx: &Context, task: &Task, resume: Option<Conversation>) -> Result<Launch> {
    let (spec, dir) = (&task.spec, cx.ledger.task_dir(task).worker(task.next_worker()));
    let env = worker_environment(cx, task, &dir)?;
    let first =
        task.messages.queue.first().copied().filter(|_| agents::takes_first_line(&spec.agent.kind));
    let mut argv = Invocation {
        spec,
        dir: &dir,
        env: &env,
        fleet: &own_path()?,
        first_line: first.map(briefs::line).as_deref(),
        resume: resume.as_ref(),
        scratch: &cx.ledger.task_dir(task).scratch(),
        git_dirs: &|| match spec.has_branch() {
            true => Repo::new(&spec.repo, cx.env()).dirs_for_commit(&spec.worktree, &spec.branch),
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
        callers: cx.caller.portable_environment(),
        config_file: cx.home.config_file.clone(),
        first,
        resume,
    })
}
