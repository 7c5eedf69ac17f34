//! Limits how often, and how soon, the driver repeats an action that makes no progress.
//!
//! The counts are kept only in memory, so a new run tries everything afresh.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use fleet_model::{Action, CommitId, Cursor, Event, MessageId, TaskId, TaskName, TurnId};
use jiff::Timestamp;

use super::next::WhenStuck;
use crate::error::{Code, Result};
use crate::ledger::Ledger;
use crate::ops::context::{Caller, View};

/// How many times an action is tried without progress before the user is asked.
const MAX_TRIES: u32 = 3;

/// How many times an action is put off because GitHub is unreachable. Each wait is twice the last,
/// so they add up to 17 minutes.
const MAX_OUTAGES: u32 = 10;

/// The shortest wait after a refusal or an error.
const RETRY_DELAY: Duration = Duration::from_secs(1);

/// The longest wait after a usage limit. It is short because another account may become usable, or
/// be added, at any time.
const MAX_QUOTA_DELAY: Duration = Duration::from_secs(60);

/// How long a run that stays waits before it again tries an action whose tries are used up. The
/// cause may be one that fleet cannot watch, such as a full disk or a long outage.
pub(super) const LONG_DELAY: Duration = Duration::from_mins(10);

/// The latest attempt at an action, for each task.
#[derive(Default)]
pub(super) struct Attempts(HashMap<TaskId, Attempt>);

struct Attempt {
    situation: Situation,
    /// How many times the action has been tried in this situation. An outage or a usage limit
    /// resets the count, since the task is not at fault.
    tries: u32,
    /// How many of the attempts found GitHub unreachable.
    outages: u32,
    /// What the user is told if the driver gives up.
    problem: String,
    not_before: Timestamp,
    /// The ledger's newest event when the attempt began.
    began_at: Cursor,
}

/// An action, and the facts that change when a task makes progress.
#[derive(PartialEq)]
struct Situation {
    action: Action,
    head: Option<CommitId>,
    next_message: MessageId,
    next_turn: TurnId,
    /// The task's latest reviewer or planner.
    helper: Option<TaskId>,
}

impl Situation {
    fn of(View { task, head, .. }: &View, action: &Action) -> Self {
        Self {
            action: action.clone(),
            head: head.clone(),
            next_message: task.messages.next,
            next_turn: task.next_turn(),
            helper: task.helpers.latest.as_ref().map(|job| job.helper),
        }
    }
}

impl Attempts {
    /// Counts the start of an action. The counts begin again if the situation has changed.
    pub fn begin(&mut self, view: &View, action: &Action, began_at: Cursor) {
        let situation = Situation::of(view, action);
        let last = self.0.get(&view.task.id).filter(|last| last.situation == situation);
        let (tries, outages) = last.map_or((0, 0), |last| (last.tries, last.outages));
        let problem = format!("`{}` made no progress", <&str>::from(action));
        self.0.insert(
            view.task.id,
            Attempt {
                situation,
                tries: tries + 1,
                outages,
                problem,
                not_before: Timestamp::MIN,
                began_at,
            },
        );
    }

    /// Notes how an action ended, and when it may be tried again. `Ok(Some(_))` is a refusal.
    pub fn end(&mut self, caller: &Caller, id: TaskId, result: Result<Option<String>>) {
        let Some(attempt) = self.0.get_mut(&id) else { return };
        let now = Timestamp::now();
        match result {
            Ok(None) => attempt.not_before = now,
            Ok(Some(refusal)) => {
                attempt.problem = refusal;
                attempt.not_before = now + RETRY_DELAY;
            }
            Err(error) if error.code == Code::Unreachable && attempt.outages < MAX_OUTAGES => {
                attempt.not_before = now + RETRY_DELAY * (1 << attempt.outages);
                attempt.tries = 0;
                attempt.outages += 1;
            }
            Err(error) if matches!(error.code, Code::NoQuota | Code::RateLimited) => {
                attempt.tries = 0;
                let resets_at = error.resets_at.unwrap_or(Timestamp::MAX);
                attempt.not_before = resets_at.clamp(now + RETRY_DELAY, now + MAX_QUOTA_DELAY);
            }
            Err(error) => {
                let hint =
                    caller.remedy(&error).map(|hint| format!("; {hint}")).unwrap_or_default();
                attempt.problem = error.message + &hint;
                attempt.not_before = now + RETRY_DELAY;
            }
        }
    }

    /// Lets the task's next action begin with a fresh count.
    pub fn forget(&mut self, id: TaskId) {
        self.0.remove(&id);
    }

    /// Gives another chance to each action whose tries are used up: a fresh count if the user has
    /// asked for a retry, and in a run that stays one more try after a long delay.
    pub fn renew(&mut self, ledger: &Ledger, when_stuck: WhenStuck) -> Result<()> {
        for (id, attempt) in self.0.iter_mut().filter(|(_, attempt)| attempt.tries >= MAX_TRIES) {
            let has_ended = attempt.not_before != Timestamp::MIN;
            let newest = ledger.cursor()?;
            if ledger.between(*id, attempt.began_at, newest)?.contains(&Event::Retried) {
                attempt.tries = 0;
            } else if when_stuck == WhenStuck::Stay
                && has_ended
                && Timestamp::now() > attempt.not_before + LONG_DELAY
            {
                attempt.tries = MAX_TRIES - 1;
            }
        }
        Ok(())
    }

    /// Says which step has failed and why, if `decided` is the question that [`Self::overrule`] has put in its place.
    pub fn why_used_up(&self, id: TaskId, decided: &Action) -> Option<String> {
        let Attempt { situation, tries, problem, .. } = self.0.get(&id)?;
        let is_used_up =
            *tries >= MAX_TRIES && matches!(decided, Action::Ask(why) if why == problem);
        is_used_up.then(|| {
            format!("its {} step keeps failing: {problem}", <&str>::from(&situation.action))
        })
    }

    /// Returns the action to take in place of `action`: `Ask` if its tries are used up, `Wait` if
    /// it is too soon to try again, and otherwise `action` itself.
    pub fn overrule(&self, view: &View, action: Action) -> Action {
        let situation = Situation::of(view, &action);
        match self.0.get(&view.task.id).filter(|last| last.situation == situation) {
            Some(last) if last.tries >= MAX_TRIES => Action::Ask(last.problem.clone()),
            Some(last) if Timestamp::now() < last.not_before => Action::Wait,
            _ => action,
        }
    }
}

/// The idle workers that have refused to end, each with the time of its latest refusal and how long
/// it is then left alone. That time doubles, since a person's draft may stay all night.
#[derive(Default)]
pub(super) struct RefusedSettles(HashMap<TaskName, (Timestamp, Duration)>);

impl RefusedSettles {
    /// Notes how an attempt to end the task's idle worker went. `Ok(Some(_))` is a refusal.
    pub fn note(&mut self, name: TaskName, result: &Result<Option<String>>) {
        let last = self.0.remove(&name);
        if !matches!(result, Ok(None)) {
            let delay = last.map_or(RETRY_DELAY, |(_, delay)| LONG_DELAY.min(delay * 2));
            self.0.insert(name, (Timestamp::now(), delay));
        }
    }

    /// Returns the tasks whose worker is not to be asked again yet.
    pub fn in_use(&self) -> HashSet<TaskName> {
        let recent = self.0.iter().filter(|(_, (at, delay))| Timestamp::now() < *at + *delay);
        recent.map(|(name, _)| name.clone()).collect()
    }
}
