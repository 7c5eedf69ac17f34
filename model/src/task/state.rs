//! Where a task stands. The state is never stored: it follows from the facts.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Phase, Task};
use crate::accounts::OnLimit;
use crate::base::limits::SUMMARY_CHARACTERS;
use crate::base::text::{one_line, some_of};
use crate::base::{Key, TaskName};
use crate::review::{HelperJob, Role};
use crate::worker::{
    Dialog, DialogKind, HeadlessOutcome, HeadlessResult, TurnEnd, TurnOutcome, Worker, WorkerExit,
    WorkerStatus,
};

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum State {
    Planned,
    Running,
    Waiting,
    Stopped,
    Blocked,
    Done,
    Limited,
    Lost,
    Reviewing,
    Failed,
    Merged,
    Retired,
}

impl State {
    pub fn needs_attention(self) -> bool {
        !matches!(
            self,
            Self::Planned
                | Self::Running
                | Self::Reviewing
                | Self::Done
                | Self::Merged
                | Self::Retired
        )
    }
}

impl Task {
    pub fn state(&self) -> State {
        self.state_and_summary().0
    }

    /// False while it will move on by itself.
    pub fn is_at_rest(&self) -> bool {
        match self.state() {
            State::Running | State::Reviewing => false,
            State::Limited => !self.awaits_quota(),
            _ => true,
        }
    }

    /// Whether it would have gone on by itself, had its worker not vanished.
    pub fn is_interrupted(&self) -> bool {
        let has_vanished = self
            .session
            .worker
            .as_ref()
            .is_some_and(|it| it.life == WorkerStatus::Ended(WorkerExit::Vanished));
        let was_waiting =
            self.state() == State::Limited && self.spec.on_limit != OnLimit::Stop && has_vanished;
        self.spec.headless.is_none()
            && self.goal.is_none()
            && (self.state() == State::Lost || was_waiting)
    }

    pub fn summary(&self) -> String {
        let silent = if self.silence().is_some() { "silent, with no sign of life: " } else { "" };
        one_line(&format!("{silent}{}", self.state_and_summary().1), SUMMARY_CHARACTERS)
    }

    pub fn needs_attention(&self) -> bool {
        let state = self.state();
        let is_held_up = state == State::Done
            && (self.is_obstructed()
                || self.why_helper_was_inconclusive().is_some()
                || self.pr_needs_person());
        let is_stuck = (state.needs_attention() && self.is_at_rest())
            || is_held_up
            || self.silence().is_some();
        is_stuck && !self.is_left_to_advisor()
    }

    pub fn resets_at(&self) -> Option<Timestamp> {
        if let Some(conclusion) = &self.session.headless_result {
            return conclusion.resets_at;
        }
        match (self.state(), self.last_end()?.outcome) {
            (State::Limited, TurnOutcome::Limited { resets_at }) => resets_at,
            _ => None,
        }
    }

    fn state_and_summary(&self) -> (State, String) {
        if let Some(retirement) = self.retirement() {
            let summary = match &self.session.headless_result {
                Some(conclusion) => conclusion.summary.clone(),
                None if let Some(goal) = &self.goal => {
                    goal.state_and_summary(self.worker_state(), true).1
                }
                None if let Some(landing) =
                    self.merging.landing.as_ref().filter(|_| self.is_reconciled()) =>
                {
                    landing.describe()
                }
                None if retirement.abandoned => "abandoned".into(),
                None => self.state_after_last_turn().1,
            };
            return (State::Retired, summary);
        }
        if let Some(profile) = &self.accounts.handover {
            return (State::Running, format!("handing over to {profile}"));
        }
        if let Some(HelperJob { role, asks, agent, .. }) = self.running_helper() {
            return match (asks, role) {
                (Some(asks), Role::Review) => {
                    (State::Waiting, format!("its reviewer asks: {asks}"))
                }
                (Some(asks), _) => (State::Waiting, format!("its planner asks: {asks}")),
                (None, Role::Review) => (State::Reviewing, format!("{agent} is reviewing it")),
                (None, _) => (State::Running, format!("{agent} is planning it")),
            };
        }
        if let Some(goal) =
            self.goal.as_ref().filter(|goal| goal.is_live() || self.merging.landing.is_none())
        {
            let own = self.worker_state();
            let is_idle = matches!(own.0, State::Stopped | State::Done | State::Blocked)
                && self.messages.queue.is_empty();
            return goal.state_and_summary(own, is_idle);
        } else if self.phase == Phase::Planned {
            return self.before_start();
        }
        let (state, summary) = self.worker_state();
        match (&self.run.failure, &self.merging.landing, self.why_helper_was_inconclusive()) {
            _ if matches!(state, State::Running | State::Waiting) => (state, summary),
            (_, Some(landing), _) if self.is_merged() => {
                (State::Merged, self.describe_landing(landing))
            }
            (Some(failure), ..) => (State::Failed, failure.reason.clone()),
            (_, Some(landing), _) => (state, self.describe_landing(landing)),
            (.., Some(why)) => (state, format!("the review approved nothing: {why}")),
            _ => (state, summary),
        }
    }

    fn before_start(&self) -> (State, String) {
        let after: Vec<_> =
            self.run.settings.iter().flat_map(|it| &it.after).map(TaskName::as_str).collect();
        match self.why_helper_was_inconclusive() {
            Some(why) => (State::Blocked, format!("its planner wrote no plan: {why}")),
            None if after.is_empty() => (State::Planned, "not started".into()),
            None => (State::Planned, format!("after {}", some_of(&after))),
        }
    }

    pub fn worker_state(&self) -> (State, String) {
        match &self.session.worker {
            Some(_) if self.spec.headless.is_some() => self.as_headless_run(),
            None => (State::Running, "starting".into()),
            Some(worker) => match &worker.life {
                WorkerStatus::Ended(exit) => self.after_exit(worker, exit),
                WorkerStatus::Launching | WorkerStatus::Alive => {
                    self.state_with_live_worker(worker)
                }
            },
        }
    }

    fn as_headless_run(&self) -> (State, String) {
        match &self.session.headless_result {
            Some(HeadlessResult { outcome, summary, .. }) => {
                let state = match outcome {
                    HeadlessOutcome::Succeeded => State::Done,
                    HeadlessOutcome::Limited => State::Limited,
                    HeadlessOutcome::Failed | HeadlessOutcome::TimedOut => State::Failed,
                };
                (state, summary.clone())
            }
            None if self.live_worker().is_none() => (State::Lost, "the run was killed".into()),
            None if self.open_turn().is_some() => (State::Running, "working".into()),
            None if self.awaits_quota() => self.state_after_last_turn(),
            None => (State::Running, "waiting to start an attempt".into()),
        }
    }

    fn state_with_live_worker(&self, worker: &Worker) -> (State, String) {
        let limited = self.state_after_last_turn().0 == State::Limited;
        // Claude Code may offer a menu at a limit; the limit is the news.
        let dialog = worker.dialog.as_ref().filter(|it| !(limited && it.kind == DialogKind::Menu));
        if let Some(dialog) = dialog {
            return (State::Waiting, dialog.text.clone());
        }
        if self.open_turn().is_some() {
            return (State::Running, "working".into());
        } else if self.needs_fresh_start() {
            return (State::Running, "its conversation was refused; starting afresh".into());
        } else if self.awaits_quota() {
            return self.state_after_last_turn();
        }
        match (
            self.messages.queue.first().map(|next| next.file_name()),
            &worker.held,
            &worker.background,
        ) {
            (Some(next), Some(why), _) => {
                (State::Stopped, format!("{next} is not delivered: {why}"))
            }
            (Some(_), None, _) if self.is_setting_up() => (State::Running, "setting up".into()),
            (Some(_), None, _) if !worker.took_a_turn => (State::Running, "starting".into()),
            (Some(next), None, _) => (State::Running, format!("delivering {next}")),
            (None, _, Some(work)) => {
                (State::Running, format!("background work is running: {work}"))
            }
            (None, _, None) => self.state_after_last_turn(),
        }
    }

    fn after_exit(&self, worker: &Worker, exit: &WorkerExit) -> (State, String) {
        let unfinished = if self.open_turn().is_some() {
            Some("in mid-turn".into())
        } else if let Some(next) = self.messages.queue.first() {
            Some(format!("before it was given {}", next.file_name()))
        } else if worker.background.is_some() && *exit != WorkerExit::Settled {
            Some("while its background work ran".into())
        } else {
            None
        };
        match (exit, unfinished) {
            (WorkerExit::Failed(reason), _) => (State::Failed, reason.clone()),
            (_, None) => self.state_after_last_turn(),
            (WorkerExit::Settled, _) if self.has_hit_limit() => self.state_after_last_turn(),
            (WorkerExit::Settled, Some(when)) => (State::Stopped, format!("settled {when}")),
            (WorkerExit::Vanished, Some(when)) => {
                (State::Lost, format!("the worker vanished {when}"))
            }
            (WorkerExit::Quit { how, last_output }, Some(when)) => {
                let state = if worker.took_a_turn { State::Lost } else { State::Failed };
                let output = if last_output.is_empty() { "" } else { ": " };
                (state, format!("{} {how} {when}{output}{last_output}", self.spec.agent.name()))
            }
        }
    }

    fn state_after_last_turn(&self) -> (State, String) {
        let Some(end) = self.last_end() else { return (State::Stopped, String::new()) };
        let state = match end.outcome {
            TurnOutcome::Done => State::Done,
            TurnOutcome::Blocked => State::Blocked,
            TurnOutcome::Stopped | TurnOutcome::Interrupted => State::Stopped,
            TurnOutcome::Limited { .. } => State::Limited,
        };
        (state, end.summary.clone())
    }

    /// The end of the turn that answers the last thing said to the worker, or why there is none.
    pub fn answer(&self) -> Result<&TurnEnd, String> {
        if let Some(next) = self.messages.queue.last() {
            return Err(format!("{} has not reached the worker yet", next.file_name()));
        }
        self.last_end().ok_or_else(|| match self.live_worker() {
            Some(_) => "the turn has not ended".into(),
            None => "the worker ended in mid-turn".into(),
        })
    }

    /// Why the worker may not be ended without `--force`.
    pub fn why_not_idle(&self) -> Option<String> {
        let (state, summary) = self.state_and_summary();
        matches!(state, State::Running | State::Waiting | State::Reviewing)
            .then(|| format!("it is {state} ({})", one_line(&summary, 200)))
    }

    /// Why this key might answer a permission prompt. The host may know that the agent is busy
    /// before any turn is on record.
    pub fn why_not_press(&self, key: Key, agent_is_busy: bool) -> Option<String> {
        let interrupts = matches!(key, Key::Escape | Key::Ctrl('c'));
        let could_ask =
            self.spec.agent.kind.is_built_in() && (agent_is_busy || self.state() == State::Running);
        match self.dialog() {
            Some(Dialog { kind: DialogKind::Permission, text }) => {
                Some(format!("a permission prompt is the person's to answer: {text}"))
            }
            None if could_ask && !interrupts => Some(
                "it is running, so a permission prompt could open under the key; \
                 only Escape and C-c are sent now"
                    .into(),
            ),
            _ => None,
        }
    }
}
