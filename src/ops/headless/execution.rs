//! Takes a headless run to its result: retries faults that may pass, and waits out usage limits or
//! moves to another account.

use std::time::{Duration, Instant};

use fleet_model::text::one_line;
use fleet_model::{AccountId, Event, HeadlessOutcome, HeadlessResult, Task, TurnEnding, WorkerId};
use jiff::Timestamp;

use super::artifact::Artifact;
use super::attempt::AttemptEnd;
use super::exec::HeadlessOptions;
use super::profile::await_profile;
use crate::error::{Code, Error, Result};
use crate::home::WorkerDir;
use crate::ops::accounts::Router;
use crate::ops::context::Context;
use crate::system::time::weekday_and_time;
use crate::system::wake_pipe::WakePipe;

/// A headless run has only one worker, however many attempts it makes.
pub(super) const WORKER: WorkerId = WorkerId(1);

/// A headless run that is under way.
pub(super) struct Execution<'a> {
    pub cx: &'a Context,
    pub options: HeadlessOptions,
    pub task: Task,
    pub dir: WorkerDir,
    /// The worker's own wake pipe, through which `fleet settle` gets the run's attention.
    pub wake_pipe: WakePipe,
    pub artifact: Option<Artifact>,
}

impl Execution<'_> {
    /// Makes attempts until the run has a result. After each attempt, the first rule that applies
    /// decides:
    ///
    /// 1. A fresh artifact is a success, however the agent ended.
    /// 2. A time-out ends the run.
    /// 3. At a usage limit, the run waits or changes account. That does not use up a retry.
    /// 4. A reply that is not empty is a success, unless an artifact is required.
    /// 5. A fault that may pass is retried, and anything else is a failure.
    pub fn conclude(&mut self) -> Result<HeadlessResult> {
        let result =
            |outcome, summary: String| Ok(HeadlessResult { outcome, summary, resets_at: None });
        let mut retries = 0;
        let mut limited_accounts = Vec::new();
        loop {
            let AttemptEnd { ending, is_transient, timed_out } = self.attempt()?;
            if let Some(artifact) = self.artifact.as_ref().filter(|artifact| artifact.is_fresh()) {
                let summary = format!("wrote {}", artifact.path.display());
                return result(HeadlessOutcome::Succeeded, summary);
            }
            if timed_out {
                return result(HeadlessOutcome::TimedOut, "timed out".into());
            }
            let failure = match (ending, &self.artifact) {
                (TurnEnding::Limited { message, resets_at, .. }, _) => {
                    self.say(&message);
                    limited_accounts.push(self.task.spec.agent.profile.account.clone());
                    let Err(error) = self.wait_or_reroute(&limited_accounts) else { continue };
                    if !matches!(error.code, Code::NoQuota | Code::NoProfile) {
                        return Err(error);
                    }
                    // Report the earliest reset, whether of this account or of another.
                    let resets_at = resets_at.into_iter().chain(error.resets_at).min();
                    let outcome = HeadlessOutcome::Limited;
                    return Ok(HeadlessResult { outcome, summary: message, resets_at });
                }
                (TurnEnding::Replied(_), Some(artifact)) => artifact.what_is_wrong(),
                (TurnEnding::Replied(reply), None) if reply.trim().is_empty() => {
                    "the reply was empty".into()
                }
                (TurnEnding::Replied(reply), None) => {
                    return result(HeadlessOutcome::Succeeded, one_line(&reply, 200));
                }
                (TurnEnding::Error(message) | TurnEnding::Failed { message, .. }, _) => message,
                (TurnEnding::Interrupted, _) => "it was ended from outside".into(),
            };
            if !is_transient || retries == self.options.retries {
                return result(HeadlessOutcome::Failed, failure);
            }
            let delay = self.options.retry_delay.saturating_mul(2_u32.saturating_pow(retries));
            self.say(&format!("{failure}; trying again in {}s", delay.as_secs_f64()));
            self.sleep(delay)?;
            retries += 1;
        }
    }

    /// Waits for this account's limit to reset, if that is soon enough. Otherwise moves the run to
    /// an account that is not among `limited`. Fails with `NoQuota` or `NoProfile` if it cannot.
    fn wait_or_reroute(&mut self, limited: &[AccountId]) -> Result<()> {
        let cx = self.cx;
        let agent = &self.task.spec.agent;
        let now = Timestamp::now();
        let account = cx.ledger.account(&agent.profile.account)?;
        if let Some(until) = account.limited_until(agent.model.as_deref(), now) {
            let wait = until.duration_since(now).unsigned_abs();
            if wait <= self.options.wait_for_reset {
                self.say(&format!("waiting for the reset at {}", weekday_and_time(until)));
                self.options.wait_for_reset -= wait;
                return self.sleep(wait);
            }
        }
        if !self.options.reroutes {
            return Err(Error::new(Code::NoQuota, "it may not be rerouted"));
        }
        let mut router = Router {
            prefers_free: true,
            ..Router::for_handover(cx.users_config()?, &self.task, cx.env())?
        };
        router.candidates.retain(|candidate| !limited.contains(&candidate.profile.account));
        // The options are copied because the closure borrows all of `self`.
        let mut options = self.options.clone();
        let (agent, _routing_lock) =
            await_profile(cx, &router, &mut options, &|duration| self.sleep(duration))?;
        self.options = options;
        let reassigned = Event::Reassigned { agent: Box::new(agent), conversation: None };
        self.task = cx.ledger.record(self.task.id, reassigned)?;
        Ok(())
    }

    /// Sleeps for `duration`, or fails as soon as the run is asked to end.
    fn sleep(&self, duration: Duration) -> Result<()> {
        let started = Instant::now();
        while started.elapsed() < duration {
            if self.is_asked_to_end(duration.saturating_sub(started.elapsed())) {
                return Err(Error::new(Code::NoWorker, "it was ended from outside"));
            }
        }
        Ok(())
    }

    /// Waits up to `wait` to be woken, and returns whether `fleet settle` has asked the run to end.
    pub fn is_asked_to_end(&self, wait: Duration) -> bool {
        let has_request =
            |task: Task| task.live_worker().is_some_and(|worker| !worker.requests.is_empty());
        self.wake_pipe.wait(Some(wait)) && self.cx.ledger.task(self.task.id).is_ok_and(has_request)
    }

    /// Shows a line of progress, with the names of the run and its profile.
    pub fn say(&self, note: &str) {
        let (name, profile) = (self.task.name(), &self.task.spec.agent.profile.name);
        self.cx.caller.say(format!("{name} on {profile}: {note}"));
    }
}
