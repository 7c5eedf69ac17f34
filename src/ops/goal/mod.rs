//! Goals. The driver is the one that runs plans; `model::goal` gives it the advisor's moves.

mod audit;
mod moves;
mod operator;
mod report;
mod start;

pub use start::{GoalOptions, GoalPlan};

use super::Fleet;
use super::run::{RunLock, RunObserver};
use crate::error::{Code, Error, Result};
use crate::system::lock;
use fleet_model::goal::{Goal, GoalEvent, Seat};
use fleet_model::{Event, Phase, Task};

impl Fleet {
    /// The advisor of the repository's latest goal.
    pub fn current_advisor(&self) -> Result<Task> {
        self.find_advisor()?.ok_or_else(|| {
            Error::new(Code::NoGoal, "this repository has no goal")
                .hint("start one with `fleet goal start TEXT`")
        })
    }

    fn find_advisor(&self) -> Result<Option<Task>> {
        let found =
            self.ledger.find(&self.repo()?.git_dir, Seat::advisor().task_name().as_str())?;
        Ok(found
            .filter(|task| task.goal.is_some())
            .map(|task| self.recover(task))
            .transpose()?
            .flatten())
    }

    /// The advisor first.
    pub fn seat_tasks(&self, advisor: &Task) -> Result<Vec<(Seat, Task)>> {
        let seats = goal_of(advisor).seats().into_iter();
        seats
            .map(|seat| self.find_task(seat.task_name().as_str()).map(|task| (seat, task)))
            .collect()
    }

    pub fn lock_goal(&self) -> Result<RunLock> {
        super::refuse_workers("drive a goal")?;
        self.lock_driver(self.ledger.dir.goal_lock(&self.repo_paths()?)).map_err(|error| {
            if error.code == Code::Busy {
                error.hint("see `fleet goal status`; `fleet goal abort` ends it")
            } else {
                error
            }
        })
    }

    /// Returns the advisor once the goal has ended.
    pub fn drive_goal(&self, observer: &mut dyn RunObserver, seat: &RunLock) -> Result<Task> {
        let advisor = self.current_advisor()?;
        if advisor.live_goal().is_some() {
            self.ledger.update(advisor.id, |now| {
                Ok(Vec::from_iter(
                    goal_of(now).is_abandoned.then_some(Event::Goal(GoalEvent::Resumed)),
                ))
            })?;
            let ids: Vec<_> = self.seat_tasks(&advisor)?.iter().map(|(_, task)| task.id).collect();
            self.drive(&ids, self.run_policy(usize::MAX, false)?, observer, seat)?;
        }
        self.end_workers(&advisor)
    }

    /// Ends the workers. Their worktrees stay, with whatever is not merged.
    fn end_workers(&self, advisor: &Task) -> Result<Task> {
        for (_, task) in
            self.seat_tasks(advisor)?.into_iter().filter(|(_, task)| task.retirement().is_none())
        {
            let view = if task.phase == Phase::Planned {
                self.retire(&task, true)?
            } else {
                self.settle(&task, true)?
            };
            view.refusal.iter().for_each(|why| {
                self.say(format!("warning: {} is still at work: {why}", task.name()))
            });
            if self.config()?.retires_by_itself() {
                self.retire(&view.task, false)?;
            }
        }
        self.ledger.task(advisor.id)
    }

    pub fn goal_has_driver(&self, advisor: &Task) -> Result<bool> {
        lock::is_held(&self.ledger.dir.goal_lock(&advisor.spec.repo))
    }

    pub(super) fn notice_abandoned(&self, task: Task) -> Result<Task> {
        let is_due = |task: &Task| {
            Ok(task.live_goal().is_some_and(|goal| !goal.is_abandoned)
                && !self.goal_has_driver(task)?)
        };
        match is_due(&task)? {
            true => self.ledger.update(task.id, |now| {
                is_due(now)
                    .map(|it| Vec::from_iter(it.then_some(Event::Goal(GoalEvent::Abandoned))))
            }),
            false => Ok(task),
        }
    }

    pub(super) fn is_in_live_goal(&self, task: &Task) -> Result<bool> {
        let advisor = task.is_of_goal().then(|| {
            self.ledger.find(&task.spec.repo.git_dir, Seat::advisor().task_name().as_str())
        });
        Ok(advisor.transpose()?.flatten().is_some_and(|advisor| advisor.live_goal().is_some()))
    }

    /// Decides on the goal as it is within the transaction. One that has ended is left alone.
    fn update_goal(
        &self,
        advisor: &Task,
        decide: impl FnOnce(&Goal) -> Result<Vec<GoalEvent>>,
    ) -> Result<Task> {
        self.ledger.update(advisor.id, |now| {
            Ok(now
                .live_goal()
                .map_or(Ok(Vec::new()), decide)?
                .into_iter()
                .map(Event::Goal)
                .collect())
        })
    }
}

pub fn goal_of(advisor: &Task) -> &Goal {
    advisor.goal.as_deref().expect("an advisor has a goal")
}
