//! The process inside each pane. It starts the agent, records what the agent does, and is the
//! only one that types to it.

mod delivery;
mod job;
pub mod launch;
mod policy;
mod requests;
mod setup;
mod signals;
mod silence;
mod submitter;
mod translate;

use crate::log;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use fleet_runners::{Label, Pane, PaneStatus, Runner};
use jiff::Timestamp;

use crate::agents::{self, Observation, Observer, ScreenCache};
use crate::config::{Notifications, Notify};
use crate::error::{Code, Error, IoContext, Result};
use crate::home::{StateDir, WorkerDir};
use crate::ledger::Ledger;
use crate::notifier::NotifierLauncher;
use crate::system::lock::Lock;
use crate::system::processes;
use crate::system::wake_pipe::WakePipe;
use delivery::Delivery;
use fleet_model::text::last_lines;
use fleet_model::{
    Alert, Cursor, Event, Meter, State, Task, TaskId, TurnEnding, WorkerEvent, WorkerExit, WorkerId,
};
use fleet_process::Environment;
use job::Job;
use launch::Launch;
pub use policy::{Advice, HostPolicy};
use signals::Signals;

const RETRY_LEDGER: Duration = Duration::from_secs(2);
const METER_IN_TURN_EVERY: Duration = Duration::from_secs(60);

pub fn label_of(task: &Task) -> Label {
    Label {
        name: task.name().to_string(),
        account: task.spec.agent.profile.name.to_string(),
        account_matters: !task.spec.agent.profile.name.is_default(),
        state: task.state().to_string(),
        status: match task.state() {
            _ if task.needs_attention() => PaneStatus::NeedsAttention,
            State::Running | State::Reviewing => PaneStatus::Working,
            _ => PaneStatus::Idle,
        },
    }
}

pub fn run(
    state: StateDir,
    task: TaskId,
    worker: WorkerId,
    pane_env: &Environment,
    policy_for: fn(&Task, Environment) -> Box<dyn HostPolicy>,
) -> Result<()> {
    let (dir, log_file) = (state.task(task).worker(worker), state.task(task).host_log());
    log::keep_in(log_file.clone(), pane_env);
    let alive = Lock::acquire(&dir.life_lock())?;
    let wake_pipe = WakePipe::create(dir.wake_pipe())?;
    let signals = Signals::handle(&wake_pipe)?;
    let mut ledger = Ledger::open(state.clone())?;
    let mut launch = launch::receive(&dir)?;

    log::keep_in(log_file, &launch.callers);
    log::hide_secrets_of(&launch.env);
    let task = ledger.task(task)?;
    let agent = &task.spec.agent;
    tracing::info!(
        "worker {worker} starts: {} on the profile {}",
        agent.name(),
        agent.profile.name
    );
    let pane = task
        .live_worker()
        .filter(|current| current.id == worker)
        .and_then(|current| current.pane.clone());
    let pane = pane.ok_or_else(|| Error::new(Code::NoWorker, "this launch has been called off"))?;
    let runner = fleet_runners::connect(task.spec.runner, pane_env);
    launch.env = fleet_runners::environment::for_pane(launch.env, pane_env);
    let callers =
        fleet_runners::environment::for_pane(std::mem::take(&mut launch.callers), pane_env);
    let config_file = launch.config_file.clone();
    ledger.announcer = Some(Box::new(NotifierLauncher {
        state,
        config_file: config_file.clone(),
        env: callers.clone(),
    }));
    // Runners show a pane's folder and branch, and open splits there. A missing one is reported later.
    #[expect(clippy::disallowed_methods, reason = "the runner reads it from this process")]
    let _ = std::env::set_current_dir(task.spec.folder());
    let mut host = Host {
        observer: agents::observer(&task.spec, &dir, &launch.env, launch.resume.as_ref())?,
        screen_cache: ScreenCache::new(|| runner.capture(&pane).ok()),
        policy: policy_for(&task, callers),
        ask_policy_at: None,
        metered: (Meter::default(), Instant::now()),
        label: None,
        activity: None,
        call: None,
        config_file,
        delivery: None,
        owes_enter: false,
        watch: None,
        request_seen: None,
        unrecorded: Vec::new(),
        runner: runner.as_ref(),
        pane: &pane,
        ledger,
        task,
        worker,
        dir,
    };
    let exit = host.work(launch, &wake_pipe, &signals).unwrap_or_else(|error| {
        tracing::warn!("the agent cannot be started: {}", log::describe(&error));
        WorkerExit::Failed(error.message)
    });
    log_exit(worker, &exit);
    let recorded = host.finish(exit);
    drop(alive);
    let recorded = recorded.and_then(|()| host.policy.follow_up(&host.task));
    // Under `remain-on-exit`, the pane would stay.
    let _ = runner.close(&pane);
    recorded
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
    label: Option<Label>,
    /// What the log last said of the agent.
    activity: Option<agents::Activity>,
    /// The one that the terminal's bell was last rung for.
    call: Option<Alert>,
    config_file: PathBuf,
    screen_cache: ScreenCache<'a>,
    observer: Box<dyn Observer>,
    delivery: Option<Delivery>,
    /// A line has been typed to a command agent, and not yet submitted.
    owes_enter: bool,
    request_seen: Option<(Cursor, Instant)>,
    watch: Option<silence::Watch>,
    policy: Box<dyn HostPolicy>,
    ask_policy_at: Option<Instant>,
    /// What was last recorded, and when.
    metered: (Meter, Instant),
}

impl Host<'_> {
    /// Runs the worker from its set-up to its end.
    fn work(
        &mut self,
        launch: Launch,
        wake_pipe: &WakePipe,
        signals: &Signals,
    ) -> Result<WorkerExit> {
        // Recorded first: from here on, the worktree may hold work.
        self.note(WorkerEvent::WorkerStarted);
        self.commit()?;
        if self.task.live_worker().is_none_or(|current| current.id != self.worker) {
            return Ok(WorkerExit::Vanished);
        }
        if let Some(exit) = self.set_up(&launch.env, signals)? {
            return Ok(exit);
        }
        if let Some(message) = launch.first {
            self.launched_with(message)?;
        }
        self.commit()?;
        let job = Job::start(&launch, &self.task.spec, &self.dir.0)
            .cannot(format_args!("start {}", launch.argv[0]))?;
        drop(launch);
        Ok(self.supervise(&job, wake_pipe, signals))
    }

    fn supervise(&mut self, job: &Job, wake_pipe: &WakePipe, signals: &Signals) -> WorkerExit {
        let mut rung = true;
        loop {
            self.screen_cache.forget();
            let quit = if rung { job.reap() } else { None };
            if signals.hung_up() {
                return WorkerExit::Vanished;
            }
            if let Some(how) = quit {
                let last_output = self
                    .screen_cache
                    .now()
                    .map(|screen| last_lines(&screen.text(), 8))
                    .unwrap_or_default();
                if self.task.is_trying_carried_conversation() {
                    self.start_afresh();
                }
                return WorkerExit::Quit { how, last_output };
            }
            let pace = match self.tick(rung) {
                Ok(Some(exit)) => return exit,
                Ok(None) => [
                    self.observer.pace(),
                    self.delivery_pace(),
                    self.silence_pace(),
                    self.request_pace(),
                    self.policy_pace(),
                ]
                .into_iter()
                .flatten()
                .min(),
                Err(error) => {
                    tracing::warn!("trying again after an error: {}", log::describe(&error));
                    std::thread::sleep(RETRY_LEDGER);
                    Some(Duration::ZERO)
                }
            };
            rung = wake_pipe.wait(pace) || pace == Some(Duration::ZERO);
        }
    }

    fn tick(&mut self, rung: bool) -> Result<Option<WorkerExit>> {
        if rung && self.unrecorded.is_empty() {
            self.task = self.ledger.task(self.task.id)?;
        }
        // A request is served only after a look that was taken for it.
        let is_asked = self.request_pace().is_some();
        if is_asked {
            self.screen_cache.now();
        }
        self.look_for_delivery();
        self.observe();
        self.watch_for_silence();
        self.commit()?;
        let exit = match is_asked.then(|| self.next_request()).flatten() {
            Some((id, request)) => self.serve(id, request)?,
            None => self.deliver().map(|()| self.consult_policy())?,
        };
        self.ring_for_the_person();
        let label = label_of(&self.task);
        if exit.is_none()
            && self.label.as_ref() != Some(&label)
            && self.runner.label(self.pane, &label).is_ok()
        {
            self.label = Some(label);
        }
        Ok(exit)
    }

    fn ring_for_the_person(&mut self) {
        let earlier = std::mem::replace(&mut self.call, self.task.alert());
        if self.call.is_some()
            && self.call != earlier
            && Notifications::read(&self.config_file).notify != Notify::Off
        {
            let _ = rustix::io::write(std::io::stderr(), b"\x07");
        }
    }

    fn observe(&mut self) {
        let seen = self.observer.observe(&mut self.screen_cache);
        self.take_in(seen);
        let activity = self.observer.activity();
        if self.activity.replace(activity) != Some(activity) {
            tracing::info!("the agent is now {activity:?}");
        }
        // A turn that is running is metered now and then, and not at each request.
        if self.task.open_turn().is_none() || self.metered.1.elapsed() > METER_IN_TURN_EVERY {
            self.read_meter();
        }
    }

    fn read_meter(&mut self) {
        let meter = self.observer.meter();
        if meter != self.metered.0 {
            self.metered = (meter.clone(), Instant::now());
            self.note(WorkerEvent::Measured(meter));
        }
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

    fn finish(&mut self, exit: WorkerExit) -> Result<()> {
        processes::end_with_descendants(&self.dir.0);
        // An agent finishes its record as it ends, and calls being ended an interrupt.
        let mut seen = self.observer.observe(&mut self.screen_cache);
        seen.retain(|it| !matches!(it, Observation::Ended { ending: TurnEnding::Interrupted, .. }));
        self.take_in(seen);
        self.read_meter();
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

/// The details of an exit may quote the agent's screen, so they are left out.
fn log_exit(worker: WorkerId, exit: &WorkerExit) {
    match exit {
        WorkerExit::Settled => tracing::info!("worker {worker} ends, as fleet asked"),
        WorkerExit::Quit { how, .. } => tracing::warn!("worker {worker} ends: the agent {how}"),
        WorkerExit::Failed(_) => tracing::warn!("worker {worker} ends without having started"),
        WorkerExit::Vanished => tracing::warn!("worker {worker} ends: its pane was closed"),
    }
}

/// Leaves an error where the command that launched the worker looks for it.
pub fn leave_error(dir: &WorkerDir, error: &Error) {
    let _ = std::fs::write(dir.last_error(), format!("{error}\n"));
}
