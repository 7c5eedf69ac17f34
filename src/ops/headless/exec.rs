//! One headless run in the current folder. This process is its host: it holds the life lock, and
//! each attempt is a turn.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use fleet_model::text::one_line;
use fleet_model::{
    Acceptance, AccountId, Agent, Branch, Choices, CommitId, Event, Headless, HeadlessOutcome,
    HeadlessResult, OnLimit, RepoPaths, Spec, Task, TurnEnding, WorkerEvent, WorkerExit, WorkerId,
};
use fleet_runners::RunnerKind;
use jiff::Timestamp;

use super::artifact::Artifact;
use super::attempt::Ended;
use crate::error::{Code, Error, IoContext, Result};
use crate::home::WorkerDir;
use crate::ledger::RECHECK;
use crate::ops::accounts::{self, Router};
use crate::ops::context::{self, Context, View, view_of};
use crate::ops::retire;
use crate::ops::spawn::{self, parse_name};
use crate::ops::worker::{self};
use crate::system::lock::Lock;
use crate::system::time::clock;
use crate::system::wake_pipe::WakePipe;

/// An ended run stays in the table for this long, or until it is retired.
const SHOWN_FOR: Duration = Duration::from_hours(24);

pub(super) const WORKER: WorkerId = WorkerId(1);

#[derive(Clone, Default)]
pub struct HeadlessOptions {
    pub name: Option<String>,
    pub text: String,
    pub choices: Choices,
    pub artifact: Option<PathBuf>,
    pub more_dirs: Vec<PathBuf>,
    pub read_only: bool,
    /// For each attempt, and for the wait in a queue.
    pub timeout: Option<Duration>,
    pub reroutes: bool,
    /// How long it may wait for resets, in all.
    pub wait_for_reset: Duration,
    pub queues: bool,
    pub retries: u32,
    /// Before the first retry. It doubles.
    pub retry_delay: Duration,
}

pub(super) struct Execution<'a> {
    pub cx: &'a Context,
    pub run: HeadlessOptions,
    pub task: Task,
    pub dir: WorkerDir,
    pub wake_pipe: WakePipe,
    pub artifact: Option<Artifact>,
}

pub fn exec(cx: &Context, mut run: HeadlessOptions) -> Result<View> {
    run.name.as_deref().map(parse_name).transpose()?;
    for dir in &mut run.more_dirs {
        *dir = dir.read_dir().and_then(|_| dir.canonicalize()).at("open the folder", dir)?;
    }
    let artifact = run
        .artifact
        .as_ref()
        .map(|path| Artifact::before_run(cx.caller.folder.join(path)))
        .transpose()?;
    run.more_dirs.extend(artifact.as_ref().and_then(|it| it.folder_outside(&cx.caller.folder)));
    let router =
        Router { prefers_free: true, ..Router::new(cx.users_config()?, &run.choices, cx.env())? };
    clear_old_runs(cx)?;

    let wake_pipe = cx.ledger.listen()?;
    let pause = |longest: Duration| {
        wake_pipe.wait(Some(longest));
        Ok(())
    };
    let (agent, routing) = await_profile(cx, &router, &mut run, &pause)?;
    let spec = spec_of_run(cx, &run, &router, agent, artifact.as_ref())?;
    let (task, operation) = cx.ledger.create(spec, |_| Ok(None))?;
    let dir = cx.ledger.task_dir(&task).worker(WORKER);
    worker::prepare_worker_dir(&cx.ledger, &task, &dir)?;
    let (_alive, wake_pipe) =
        (Lock::acquire(&dir.life_lock())?, WakePipe::create(dir.wake_pipe())?);
    let started = vec![Event::Launching(WORKER), Event::Worker(WORKER, WorkerEvent::WorkerStarted)];
    let task = cx.ledger.update(task.id, |_| Ok(started))?;
    drop((operation, routing));

    let mut execution = Execution { cx, run, task, dir, wake_pipe, artifact };
    let conclusion = execution.conclude().unwrap_or_else(HeadlessResult::from);
    let end = vec![
        Event::Concluded(conclusion),
        Event::Worker(WORKER, WorkerEvent::WorkerEnded(WorkerExit::Settled)),
    ];
    view_of(cx, cx.ledger.update(execution.task.id, |_| Ok(end))?)
}

/// Routes, and waits as far as the run allows. The lock is to be held until the choice is recorded.
fn await_profile(
    cx: &Context,
    router: &Router,
    run: &mut HeadlessOptions,
    pause: &dyn Fn(Duration) -> Result<()>,
) -> Result<(Agent, Lock)> {
    let (started, mut said) = (Instant::now(), None);
    let mut say_once = |news: String| {
        if said.replace(news.clone()).as_ref() != Some(&news) {
            cx.caller.say(news);
        }
    };
    let patience = run.wait_for_reset;
    loop {
        let routing = accounts::lock_routing(&cx.ledger)?;
        match accounts::choose_route(cx, router, &[]) {
            Ok(route) if !(run.queues && route.is_in_use) => {
                route.warning.iter().for_each(|warning| cx.caller.warn(format!("{warning}")));
                return Ok((route.agent, routing));
            }
            Ok(_) if run.timeout.is_some_and(|timeout| started.elapsed() >= timeout) => {
                return Err(Error::new(Code::TimedOut, "no profile came free in time")
                    .hint("see `fleet profiles`"));
            }
            Ok(_) => say_once("waiting for a profile that is not in use".into()),
            Err(Error { resets_at: Some(at), .. })
                if at <= Timestamp::now() + run.wait_for_reset =>
            {
                say_once(format!("waiting for the reset at {}", clock(at)));
                run.wait_for_reset = patience.saturating_sub(started.elapsed());
            }
            Err(error) => return Err(error),
        }
        drop(routing);
        pause(RECHECK)?;
    }
}

fn spec_of_run(
    cx: &Context,
    run: &HeadlessOptions,
    router: &Router,
    agent: Agent,
    artifact: Option<&Artifact>,
) -> Result<Spec> {
    let numbered =
        format!("{}-{}", if run.read_only { "fanout" } else { "exec" }, cx.ledger.cursor()?.0 + 1);
    let here = RepoPaths { git_dir: cx.caller.folder.clone(), root: cx.caller.folder.clone() };
    Ok(Spec {
        name: spawn::parse_name(run.name.as_ref().unwrap_or(&numbered))?,
        repo: cx.repo().map_or(Ok(here), |_| cx.repo_paths())?,
        base: CommitId(String::new()),
        base_ref: None,
        branch: Branch(String::new()),
        worktree: cx.ledger.dir.0.join("no-worktree"),
        acceptance: Acceptance::default(),
        push_to: None,
        setup: Vec::new(),
        port: None,
        silent_after: None,
        asked: router.asked.clone(),
        agent,
        on_limit: OnLimit::Wait,
        runner: RunnerKind::Tmux,
        helper: None,
        dir: None,
        spawned_by: context::identify_caller(cx).task(),
        headless: Some(Headless {
            folder: cx.caller.folder.clone(),
            artifact: artifact.map(|it| it.path.clone()),
        }),
    })
}

fn clear_old_runs(cx: &Context) -> Result<()> {
    let is_old = |task: &Task| {
        task.session.headless_result.is_some() && task.since + SHOWN_FOR < Timestamp::now()
    };
    let mut old = cx.ledger.tasks(None, false)?.into_iter().filter(is_old);
    old.try_for_each(|task| retire::retire(cx, &task, false).map(drop))
}

impl From<Error> for HeadlessResult {
    fn from(error: Error) -> Self {
        let outcome = match error.code {
            Code::NoQuota => HeadlessOutcome::Limited,
            Code::TimedOut => HeadlessOutcome::TimedOut,
            _ => HeadlessOutcome::Failed,
        };
        Self { outcome, summary: error.message, resets_at: error.resets_at }
    }
}

impl Execution<'_> {
    /// In order of precedence: a fresh artifact, a limit, a fault that may pass, and failure.
    fn conclude(&mut self) -> Result<HeadlessResult> {
        let conclusion =
            |outcome, summary: String| Ok(HeadlessResult { outcome, summary, resets_at: None });
        let (mut retries, mut spent_accounts) = (0, Vec::new());
        loop {
            let Ended { ending, is_transient, timed_out } = self.attempt()?;
            if let Some(artifact) = self.artifact.as_ref().filter(|it| it.is_fresh()) {
                return conclusion(
                    HeadlessOutcome::Succeeded,
                    format!("wrote {}", artifact.path.display()),
                );
            }
            let failure = match (ending, &self.artifact) {
                _ if timed_out => return conclusion(HeadlessOutcome::TimedOut, "timed out".into()),
                (TurnEnding::Limited { message, resets_at, .. }, _) => {
                    self.say(&message);
                    spent_accounts.push(self.task.spec.agent.profile.account.clone());
                    match self.outlast_limit(&spent_accounts) {
                        Err(Error {
                            code: Code::NoQuota | Code::NoProfile,
                            resets_at: elsewhere,
                            ..
                        }) => {
                            let resets_at = resets_at.into_iter().chain(elsewhere).min();
                            return Ok(HeadlessResult {
                                outcome: HeadlessOutcome::Limited,
                                summary: message,
                                resets_at,
                            });
                        }
                        result => result?,
                    }
                    continue;
                }
                (TurnEnding::Replied(_), Some(artifact)) => artifact.what_is_wrong(),
                (TurnEnding::Replied(reply), None) if reply.trim().is_empty() => {
                    "the reply was empty".into()
                }
                (TurnEnding::Replied(reply), None) => {
                    return conclusion(HeadlessOutcome::Succeeded, one_line(&reply, 200));
                }
                (TurnEnding::Error(message), _) => message,
                (TurnEnding::Interrupted, _) => "it was ended from outside".into(),
            };
            if !is_transient || retries == self.run.retries {
                return conclusion(HeadlessOutcome::Failed, failure);
            }
            let delay = self.run.retry_delay.saturating_mul(2_u32.saturating_pow(retries));
            self.say(&format!("{failure}; trying again in {}s", delay.as_secs_f64()));
            self.sleep(delay)?;
            retries += 1;
        }
    }

    /// Waits for this account's reset if that is near enough, and otherwise moves on.
    fn outlast_limit(&mut self, spent: &[AccountId]) -> Result<()> {
        let (cx, agent, now) = (self.cx, &self.task.spec.agent, Timestamp::now());
        let until =
            cx.ledger.account(&agent.profile.account)?.limited_until(agent.model.as_deref(), now);
        let wait = until.map(|until| until.duration_since(now).unsigned_abs());
        if let Some((until, wait)) =
            until.zip(wait).filter(|(_, wait)| *wait <= self.run.wait_for_reset)
        {
            self.say(&format!("waiting for the reset at {}", clock(until)));
            self.run.wait_for_reset -= wait;
            return self.sleep(wait);
        } else if !self.run.reroutes {
            return Err(Error::new(Code::NoQuota, "it may not be rerouted"));
        }
        let mut router = Router {
            prefers_free: true,
            ..Router::for_handover(cx.users_config()?, &self.task, cx.env())?
        };
        router.candidates.retain(|it| !spent.contains(&it.profile.account));
        let mut run = self.run.clone();
        let (agent, _routing) = await_profile(cx, &router, &mut run, &|pause| self.sleep(pause))?;
        self.run = run;
        self.task = cx.ledger.record(
            self.task.id,
            Event::Reassigned { agent: Box::new(agent), conversation: None },
        )?;
        Ok(())
    }

    fn sleep(&self, duration: Duration) -> Result<()> {
        let started = Instant::now();
        while started.elapsed() < duration {
            if self.is_asked_to_end(duration.saturating_sub(started.elapsed())) {
                return Err(Error::new(Code::NoWorker, "it was ended from outside"));
            }
        }
        Ok(())
    }

    /// Whether `fleet settle` has asked for that, by the end of the wait.
    pub fn is_asked_to_end(&self, wait: Duration) -> bool {
        let has_request = |task: Task| task.live_worker().is_some_and(|it| !it.requests.is_empty());
        self.wake_pipe.wait(Some(wait)) && self.cx.ledger.task(self.task.id).is_ok_and(has_request)
    }

    pub fn say(&self, news: &str) {
        self.cx.caller.say(format!(
            "{} on {}: {news}",
            self.task.name(),
            self.task.spec.agent.profile.name
        ));
    }
}
