//! Carries out each task's next action until nothing more can move.
//!
//! The driver keeps nothing that matters in memory, so a run that was killed simply continues.

mod attempts;
mod poller;
mod run_tasks;
mod seat;

use std::collections::HashMap;
use std::sync::mpsc;

use super::checks::OnFailure;
use super::merge::MergeRequest;
use super::next::{Next, RunPolicy};
use super::wait::RECHECK;
use super::{Fleet, View};
use crate::error::Result;
use crate::system::interrupt::Deferred;
use attempts::Attempts;
use fleet_model::{Action, Choices, Task, TaskId};
use poller::PrPoller;
pub use run_tasks::{Overrides, RunTasks};
pub use seat::RunLock;

pub trait RunObserver {
    fn show(&mut self, tasks: &[Next]);
    /// Ctrl-C is about to end the program.
    fn interrupted(&mut self);
}

impl Fleet {
    pub fn drive(
        &self,
        ids: &[TaskId],
        policy: RunPolicy,
        observer: &mut dyn RunObserver,
        _held: &RunLock,
    ) -> Result<Vec<Next>> {
        let members =
            || self.up_to_date(ids.iter().map(|id| self.ledger.task(*id)).collect::<Result<_>>()?);
        self.freeze_project_settings()?;
        self.refresh_prs(members()?, true)?;
        let mut poller = PrPoller::every(self.users_config()?.ship.poll);
        let wake_pipe = self.ledger.listen()?;
        let interrupt = Deferred::begin();
        interrupt.wake_on_signals(&wake_pipe)?;
        let (finished, results) = mpsc::channel();
        let mut under_way: HashMap<TaskId, Action> = HashMap::new();
        let mut attempts = Attempts::default();
        let state = &self.ledger.dir;
        let last = std::thread::scope(|threads| {
            loop {
                if interrupt.arrived() {
                    observer.interrupted();
                    drop(interrupt);
                    unreachable!("the signal has ended the program");
                }
                // Before the ledger is read, or a finished action could be taken for one still due.
                for (id, result) in results.try_iter() {
                    under_way.remove(&id);
                    attempts.end(id, result);
                }
                let tasks = members()?;
                poller.poll_if_due(&tasks, self);
                let mut all = self.decide_actions(tasks, policy, |view, action| match under_way
                    .get(&view.task.id)
                {
                    Some(action) => (action.clone(), true),
                    None => (attempts.overrule(view, action), false),
                })?;
                for next in all.iter_mut().filter(|it| it.action.is_for_fleet() && !it.is_under_way)
                {
                    let (task, action, finished) =
                        (next.view.task.clone(), next.action.clone(), finished.clone());
                    attempts.begin(&next.view, &action);
                    under_way.insert(task.id, action.clone());
                    next.is_under_way = true;
                    let open = self.opener();
                    threads.spawn(move || {
                        let result = open().and_then(|fleet| fleet.carry_out(&task, &action));
                        let _ = finished.send((task.id, result));
                        crate::system::wake_pipe::wake_all(&state.waiters());
                    });
                }
                observer.show(&all);
                if !all.iter().any(|next| {
                    next.is_under_way || matches!(next.action, Action::Wait | Action::AwaitCi)
                }) {
                    return Ok(all);
                }
                wake_pipe.wait(Some(RECHECK));
            }
        });
        last.and_then(|all: Vec<Next>| {
            all.iter().try_for_each(|it| self.remove_finished_helper(&it.view.task)).map(|()| all)
        })
    }

    /// Returns the reason if the action was refused.
    fn carry_out(&self, task: &Task, action: &Action) -> Result<Option<String>> {
        let view: View = match action {
            Action::Draft => return self.start_planner(task).map(|_| None),
            Action::Start => return self.start_planned(task).map(|_| None),
            Action::Verify => self.gather_evidence(task, OnFailure::RunAgain)?,
            Action::Review => self.review(task, &Choices::default(), None)?,
            Action::Merge => self.merge(task, &MergeRequest::default())?,
            Action::Repair(_) | Action::GiveUp(_) => self.repair(task)?.0,
            Action::Ship => self.ship(task, None)?,
            Action::MergePull => self.merge_pr(task, false)?,
            Action::Post => return self.update_ticket(task).map(|_| None),
            Action::Direct(next) => return self.make_move(task, next),
            Action::Unpark => self.unpark(task)?,
            Action::Resume => self.resume(task, false)?.0,
            Action::Settle => self.settle(task, false)?,
            Action::Retire => self.retire(task, false)?,
            Action::Wait
            | Action::AwaitCi
            | Action::Queue(_)
            | Action::Stranded(_)
            | Action::Ask(_)
            | Action::Nothing => return Ok(None),
        };
        Ok(view.refusal)
    }
}
