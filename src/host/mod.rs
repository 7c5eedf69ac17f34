//! The process inside each pane. It starts the agent, records what the agent does, and is the
//! only one that types to it.

mod courier;
mod delivery;
mod job;
pub mod launch;
mod translate;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use fleet_runners::{Label, Pane, Runner};
use jiff::Timestamp;
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};

use crate::agents::{self, Look, Observation, Observer};
use crate::error::{Code, Context, Error, Result};
use crate::home::{StateDir, WorkerDir};
use crate::ledger::Ledger;
use crate::model::{Cursor, Ending, Event, Exit, Request, Task, TaskId, WorkerEvent, WorkerId};
use crate::system::bell::Bell;
use crate::system::lock::Lock;
use crate::system::processes;
use crate::text::last_lines;
use delivery::Delivery;
use job::Job;
use launch::Launch;

/// Lets one key take effect before the next is judged safe.
const AFTER_KEY: Duration = Duration::from_millis(200);
/// Claude Code ignores keys for a moment after it opens a dialog.
const DIALOG_IS_DEAF: Duration = Duration::from_millis(1200);
const RETRY_LEDGER: Duration = Duration::from_secs(2);

pub fn label_of(task: &Task) -> Label {
    Label {
        name: task.name().to_string(),
        account: task.spec.agent.profile.clone(),
        state: task.state().to_string(),
    }
}

pub fn run(state: StateDir, task: TaskId, worker: WorkerId) -> Result<()> {
    let dir = state.task(task).worker(worker);
    let _alive = Lock::acquire(&dir.life_lock())?;
    let bell = Bell::hang(dir.bell())?;
    let hung_up = handle_signals(&bell)?;
    let ledger = Ledger::open(state)?;
    let launch = launch::receive(&dir)?;

    let task = ledger.task(task)?;
    let pane = task
        .live_worker()
        .filter(|current| current.id == worker)
        .and_then(|current| current.pane.clone());
    let pane = pane.ok_or_else(|| Error::new(Code::NoWorker, "this launch has been called off"))?;
    let runner = task.spec.runner.runner();
    let env = agents::environment::with_terminal_of(
        std::env::vars_os().collect(),
        launch.env.iter().cloned().collect(),
    );
    let mut host = Host {
        observer: agents::observer(&task.spec, &dir, &env, launch.resume.as_ref())?,
        look: Look::new(|| runner.capture(&pane).ok()),
        label: label_of(&task),
        delivery: None,
        unrecorded: Vec::new(),
        runner: runner.as_ref(),
        pane: &pane,
        ledger,
        task,
        worker,
        dir,
    };
    let exit = match host.start(&launch, &env)? {
        Ok(job) => {
            drop((launch, env));
            host.supervise(&job, &bell, &hung_up)
        }
        Err(failure) => failure,
    };
    let recorded = host.finish(exit);
    // Under `remain-on-exit`, the pane would stay.
    let _ = runner.close(&pane);
    recorded
}

fn handle_signals(bell: &Bell) -> Result<Arc<AtomicBool>> {
    let hung_up = Arc::new(AtomicBool::new(false));
    for signal in [SIGHUP, SIGTERM] {
        signal_hook::flag::register(signal, hung_up.clone()).cannot("handle signals")?;
    }
    // The last three are for the agent, and reach the host only before that has the terminal.
    for signal in [SIGHUP, SIGTERM, SIGCHLD, SIGINT, SIGQUIT, SIGTSTP] {
        bell.ring_on(signal)?;
    }
    Ok(hung_up)
}

struct Host<'a> {
    ledger: Ledger,
    /// As the ledger has it, plus the `unrecorded` events.
    task: Task,
    /// Kept while the ledger cannot be written, as on a full disk.
    unrecorded: Vec<Event>,
    worker: WorkerId,
    dir: WorkerDir,
    runner: &'a dyn Runner,
    pane: &'a Pane,
    label: Label,
    look: Look<'a>,
    observer: Box<dyn Observer>,
    delivery: Option<Delivery>,
}

impl Host<'_> {
    fn start(
        &mut self,
        launch: &Launch,
        env: &crate::system::Environment,
    ) -> Result<std::result::Result<Job, Exit>> {
        // Recorded first: from here on, the worktree may hold work.
        self.note(WorkerEvent::WorkerStarted);
        if let Some(message) = launch.first {
            self.launched_with(message);
        }
        self.commit()?;
        if self.task.live_worker().is_none_or(|current| current.id != self.worker) {
            return Ok(Err(Exit::Vanished));
        }
        let started = Job::start(&launch.argv, &self.task.spec.worktree, env);
        Ok(started
            .map_err(|error| Exit::Failed(format!("cannot start {}: {error}", launch.argv[0]))))
    }

    fn supervise(&mut self, job: &Job, bell: &Bell, hung_up: &AtomicBool) -> Exit {
        let mut rung = true;
        loop {
            self.look.forget();
            let quit = if rung { job.reap() } else { None };
            if hung_up.load(Ordering::SeqCst) {
                return Exit::Vanished;
            }
            if let Some(how) = quit {
                let last_output =
                    self.look.now().map(|screen| last_lines(&screen.text(), 8)).unwrap_or_default();
                return Exit::Quit { how, last_output };
            }
            let pace = match self.tick(rung) {
                Ok(Some(exit)) => return exit,
                Ok(None) => self.observer.pace().into_iter().chain(self.delivery_pace()).min(),
                Err(error) => {
                    log(&self.dir, &error);
                    std::thread::sleep(RETRY_LEDGER);
                    Some(Duration::ZERO)
                }
            };
            rung = bell.wait(pace) || pace == Some(Duration::ZERO);
        }
    }

    fn tick(&mut self, rung: bool) -> Result<Option<Exit>> {
        if rung && self.unrecorded.is_empty() {
            self.task = self.ledger.task(self.task.id)?;
        }
        let request = self.task.live_worker().and_then(|worker| worker.requests.first().cloned());
        let dialog_is_new =
            self.task.dialog().is_some() && Timestamp::now() < self.task.since + DIALOG_IS_DEAF;
        let request =
            request.filter(|(_, request)| !(dialog_is_new && matches!(request, Request::Press(_))));
        if request.is_some() {
            self.look.now();
        }
        self.observe();
        self.commit()?;
        let exit = match request {
            Some((id, request)) => self.serve(id, request)?,
            None => self.deliver().map(|()| None)?,
        };
        let label = label_of(&self.task);
        if exit.is_none() && label != self.label && self.runner.label(self.pane, &label).is_ok() {
            self.label = label;
        }
        Ok(exit)
    }

    fn observe(&mut self) {
        let seen = self.observer.observe(&mut self.look);
        self.take_in(seen);
    }

    fn take_in(&mut self, seen: Vec<Observation>) {
        for observation in seen {
            if let Observation::Press(key) = observation {
                // The observer asks again if the screen does not change.
                let _ = self.runner.press(self.pane, key);
            }
            translate::events_for(&self.task, observation)
                .into_iter()
                .for_each(|event| self.note(event));
        }
    }

    /// The command that asked has checked too, but only the host's knowledge is fresh.
    fn serve(&mut self, id: Cursor, request: Request) -> Result<Option<Exit>> {
        let refusal = match request {
            Request::Settle { force } => match self.task.why_not_idle().filter(|_| !force) {
                None => return Ok(Some(Exit::Settled)),
                refusal => refusal,
            },
            Request::Press(key) => {
                let mut refusal = self.task.why_not_press(key, !self.observer.is_idle());
                if refusal.is_none() {
                    refusal =
                        self.runner.press(self.pane, key).err().map(|error| error.to_string());
                    std::thread::sleep(AFTER_KEY);
                    self.look.forget();
                    self.look.now();
                    self.observe();
                }
                refusal
            }
        };
        self.note(WorkerEvent::Answered { request: id, refusal });
        self.commit().map(|()| None)
    }

    fn finish(&mut self, exit: Exit) -> Result<()> {
        processes::end_with_descendants(&self.dir.0);
        // An agent finishes its record as it ends, and calls being ended an interrupt.
        let mut seen = self.observer.observe(&mut self.look);
        seen.retain(|it| !matches!(it, Observation::Ended { ending: Ending::Interrupted, .. }));
        self.take_in(seen);
        self.note(WorkerEvent::WorkerEnded(exit));
        self.commit()
    }

    fn note(&mut self, event: WorkerEvent) {
        let event = Event::Worker(self.worker, event);
        self.task.apply(&event, Cursor::default(), Timestamp::now());
        self.unrecorded.push(event);
    }

    fn commit(&mut self) -> Result<()> {
        if !self.unrecorded.is_empty() {
            self.task = self.ledger.update(self.task.id, |_| Ok(self.unrecorded.clone()))?;
            self.unrecorded.clear();
        }
        Ok(())
    }
}

/// The terminal is the agent's, so trouble goes to a file. Only the latest is kept.
pub fn log(dir: &WorkerDir, error: &Error) {
    let _ = std::fs::write(dir.log(), format!("{error}\n"));
}
