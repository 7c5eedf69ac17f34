//! Sleeps until tasks come to rest.

use std::time::{Duration, Instant};

use super::{Fleet, View};
use crate::error::Result;
use fleet_model::waiting::{self, Until};
use fleet_model::{Cursor, State, Task, TaskId};

/// A killed host rings no bell.
pub const RECHECK: Duration = Duration::from_secs(1);

pub struct WaitOptions<'a> {
    pub names: &'a [String],
    pub until: Until,
    pub after: Cursor,
    pub verify: bool,
    pub timeout: Option<Duration>,
}

pub struct WaitResult {
    pub views: Vec<View>,
    pub cursor: Cursor,
    pub timed_out: bool,
}

impl Fleet {
    pub fn wait(&self, wait: &WaitOptions) -> Result<WaitResult> {
        let started = Instant::now();
        let (wake_pipe, _attending) = (self.ledger.listen()?, self.mark_waiting()?);
        let tasks = self.find_tasks(wait.names, false)?;
        let named: Vec<_> =
            tasks.iter().filter(|_| !wait.names.is_empty()).map(|task| task.id).collect();
        loop {
            self.recover_all(self.watched(&named)?)?;
            let (mut tasks, cursor) = self.ledger.at_once(|| self.watched(&named))?;
            tasks.retain(|task| {
                let is_no_news =
                    (task.is_merged() || task.is_left_to_advisor()) && task.is_at_rest();
                super::is_users_task(task) && !(named.is_empty() && is_no_news)
            });
            let planned = tasks.iter().find(|task| task.state() == State::Planned);
            let is_driven = planned.map_or(Ok(false), |task| self.is_driven(&task.spec.repo))?;
            if is_driven {
                tasks.retain(|task| task.state() != State::Planned);
            }
            let left = wait.timeout.map(|timeout| timeout.saturating_sub(started.elapsed()));
            let is_over = waiting::is_over(&tasks, wait.until, wait.after, is_driven);
            if is_over || left == Some(Duration::ZERO) {
                tasks.retain(|task| waiting::is_news(task, wait.after));
                tasks.iter().try_for_each(|task| self.remove_finished_helper(task))?;
                let caller = wait.verify.then(|| self.identify_caller());
                let verifies =
                    |view: &View| caller.is_some_and(|caller| caller.may_change(&view.task));
                let views = self.views(self.confirm_merges(tasks)?)?.into_iter();
                let views = views
                    .map(|view| if verifies(&view) { self.verify_claim(view) } else { Ok(view) });
                return Ok(WaitResult {
                    views: views.collect::<Result<_>>()?,
                    cursor,
                    timed_out: !is_over,
                });
            }
            wake_pipe.wait(Some(left.map_or(RECHECK, |left| left.min(RECHECK))));
        }
    }

    /// With no names, tasks that are spawned during the wait count too.
    fn watched(&self, named: &[TaskId]) -> Result<Vec<Task>> {
        if named.is_empty() {
            return self.ledger.tasks(Some(self.scope()?), false);
        }
        named.iter().filter_map(|id| self.ledger.try_task(*id).transpose()).collect()
    }

    fn verify_claim(&self, view: View) -> Result<View> {
        let is_due =
            view.task.has_unexamined_claim(view.head.as_ref()) || view.push_error().is_some();
        if view.task.state() == State::Done
            && is_due
            && view.task.spec.headless.is_none()
            && !view.task.is_of_goal()
        {
            self.verify(&view.task)
        } else {
            Ok(view)
        }
    }
}
