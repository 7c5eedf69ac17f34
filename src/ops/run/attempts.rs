//! Keeps the driver from trying the same thing for ever.

use crate::ops::context::Caller;
use std::collections::HashMap;
use std::time::Duration;

use fleet_model::{Action, CommitId, MessageId, TaskId, TurnId};
use jiff::Timestamp;

use crate::error::{Code, Result};
use crate::ops::context::View;

const TRIES: u32 = 3;

/// Each wait for GitHub is twice the last, so these last for 17 minutes.
const OUTAGES: u32 = 10;

const AFTER_TROUBLE: Duration = Duration::from_secs(1);

/// Another account may gain room, or be added, at any time.
const LONGEST_FOR_QUOTA: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Attempts(HashMap<TaskId, Attempt>);

struct Attempt {
    at: Situation,
    tries: u32,
    outages: u32,
    trouble: String,
    not_before: Timestamp,
}

/// While none of this changes, the task has made no progress.
#[derive(PartialEq)]
struct Situation(Action, Option<CommitId>, MessageId, TurnId, Option<TaskId>);

impl Situation {
    fn of(View { task, head, .. }: &View, action: &Action) -> Self {
        let helper = task.helpers.latest.as_ref().map(|helper_job| helper_job.helper);
        Self(action.clone(), head.clone(), task.messages.next, task.next_turn(), helper)
    }
}

impl Attempts {
    pub fn begin(&mut self, view: &View, action: &Action) {
        let at = Situation::of(view, action);
        let last = self.0.get(&view.task.id).filter(|last| last.at == at);
        let (tries, outages) = last.map_or((0, 0), |last| (last.tries, last.outages));
        let trouble = format!("`{}` made no progress", <&str>::from(action));
        self.0.insert(
            view.task.id,
            Attempt { at, tries: tries + 1, outages, trouble, not_before: Timestamp::MIN },
        );
    }

    pub fn end(&mut self, caller: &Caller, id: TaskId, result: Result<Option<String>>) {
        let (Some(attempt), now) = (self.0.get_mut(&id), Timestamp::now()) else { return };
        match result {
            Ok(None) => {}
            Ok(Some(refusal)) => {
                (attempt.trouble, attempt.not_before) = (refusal, now + AFTER_TROUBLE)
            }
            Err(error) if error.code == Code::Unreachable && attempt.outages < OUTAGES => {
                attempt.not_before = now + AFTER_TROUBLE * (1 << attempt.outages);
                (attempt.tries, attempt.outages) = (0, attempt.outages + 1);
            }
            Err(error) if matches!(error.code, Code::NoQuota | Code::RateLimited) => {
                attempt.tries = 0;
                attempt.not_before = error
                    .resets_at
                    .unwrap_or(Timestamp::MAX)
                    .clamp(now + AFTER_TROUBLE, now + LONGEST_FOR_QUOTA);
            }
            Err(error) => {
                let hint =
                    caller.remedy(&error).map(|hint| format!("; {hint}")).unwrap_or_default();
                (attempt.trouble, attempt.not_before) =
                    (error.message + &hint, now + AFTER_TROUBLE);
            }
        }
    }

    pub fn overrule(&self, view: &View, action: Action) -> Action {
        match self.0.get(&view.task.id).filter(|last| last.at == Situation::of(view, &action)) {
            Some(last) if last.tries >= TRIES => Action::Ask(last.trouble.clone()),
            Some(last) if Timestamp::now() < last.not_before => Action::Wait,
            _ => action,
        }
    }
}
