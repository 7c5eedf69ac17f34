//! Starts the aides that review and plan, and clears them away afterwards.

use std::time::Duration;

use jiff::Timestamp;

use super::Fleet;
use super::routing::Router;
use super::spawn::ports;
use crate::briefs;
use crate::error::Result;

use crate::model::{Aide, Branch, CommitId, Cursor, Errand, Event, Role, Spec, Task};
use crate::system::lock::Lock;
use crate::system::processes;

pub struct Commission<'a> {
    pub role: Role,
    /// The served task's spec, which the aide's follows.
    pub spec: &'a Spec,
    pub head: CommitId,
    pub brief: String,
    pub router: Router,
    pub time: Duration,
}

impl Fleet {
    /// Supersedes an aide that is at work. The caller holds the served task's lock.
    pub(super) fn delegate(
        &self,
        served: &Task,
        commission: Commission,
        _held: &Lock,
    ) -> Result<Task> {
        let Commission { role, spec, head, brief, router, time } = commission;
        let source = self.worktree_source()?;
        let repo_lock = self.lock_repo(&spec.repo)?;
        let routing = self.lock_routing()?;
        let route = self.route(&router, &spec.check_commands())?;
        route.warning.iter().for_each(|warning| self.say(format!("warning: {warning}")));
        let tag = self.ledger.cursor()?;
        let deadline = Timestamp::now().checked_add(time).unwrap_or(Timestamp::MAX);
        let spec = Spec {
            name: served.name().of_aide(role, tag),
            base: head.clone(),
            branch: Branch::default(),
            worktree: self.worktrees_of(&spec.repo).join(format!(".{role}-{}-{tag}", served.id)),
            push_to: None,
            silent_after: None,
            asked: router.asked,
            agent: route.agent,
            aide: Some(Aide {
                serves: served.id,
                serves_name: served.name().clone(),
                role,
                deadline,
            }),
            dir: None,
            ..spec.clone()
        };
        let (agent, profile) = (spec.agent.name().into(), spec.agent.profile.name.clone());
        let (aide, lock) = self.ledger.create(spec, ports::free_block)?;
        drop(routing);
        let errand = Errand { aide: aide.id, role, head, agent, profile, asks: None, end: None };
        self.ledger.record(served.id, Event::Delegated(errand))?;
        self.erect(&aide, &brief, &source, repo_lock, &lock)?;
        self.ledger.task(served.id)
    }

    /// Has a planner write the plan for a task that has not started.
    pub(super) fn draft(&self, task: &Task) -> Result<Task> {
        let (task, lock) = self.take(task.id)?;
        let text = self.order_of(&task)?.text;
        let plan = self.resolve_planned(&task)?;
        let commission = Commission {
            role: Role::Plan,
            spec: &plan.spec,
            head: plan.spec.base.clone(),
            brief: briefs::plan(&text, &plan.spec),
            time: plan.router.config.review_timeout,
            router: plan.router,
        };
        self.delegate(&task, commission, &lock)
    }

    /// The task whose pane stands for this one now: its aide's, while that is at work.
    pub fn front(&self, task: &Task) -> Result<Task> {
        task.errand_under_way().map_or(Ok(task.clone()), |errand| self.ledger.task(errand.aide))
    }

    pub(super) fn aides_reply(&self, end: Cursor) -> Result<Option<String>> {
        match self.ledger.event(end)? {
            Event::ErrandEnded { reply, .. } => Ok(reply),
            _ => Ok(None),
        }
    }

    /// An aide's host does this by itself, unless it has died or hangs.
    pub(super) fn recover_aide(&self, aide: &Task) -> Result<()> {
        if aide.retirement().is_some() || !aide.is_due_to_leave(Timestamp::now()) {
            return Ok(());
        }
        self.enforce_deadline(aide)?;
        if aide.live_worker().is_none()
            && let Some(lock) = Lock::try_acquire(&self.dir(aide).operation_lock())?
        {
            self.clear_away(aide, &lock)?;
        }
        Ok(())
    }

    pub(super) fn enforce_deadline(&self, aide: &Task) -> Result<()> {
        match &aide.spec.aide {
            Some(terms) if !aide.is_dismissed => {
                self.ledger.record(terms.serves, aide.missed_deadline()).map(drop)
            }
            _ => Ok(()),
        }
    }

    /// Returns once nothing is left of the task's last aide, if that has finished.
    pub(super) fn see_off_aide(&self, served: &Task) -> Result<()> {
        let finished = served.errand.as_ref().filter(|errand| errand.end.is_some());
        let aide = finished.map(|errand| self.ledger.try_task(errand.aide)).transpose()?.flatten();
        let Some(aide) = aide.filter(|aide| aide.retirement().is_none()) else { return Ok(()) };
        let (aide, lock) = self.take(aide.id)?;
        match self.end_worker(aide, true, &lock)? {
            (aide, None) => self.clear_away(&aide, &lock),
            (_, Some(_)) => Ok(()),
        }
    }

    /// Nothing in an aide's checkout is work.
    pub(super) fn clear_away(&self, aide: &Task, _held: &Lock) -> Result<()> {
        if self.ledger.task(aide.id)?.retirement().is_some() {
            return Ok(());
        }
        processes::end_owned_by(&self.dir(aide).0);
        self.discard_checkout(&aide.spec.repo, &aide.spec.worktree)?;
        self.strike_off(aide, false).map(drop)
    }

    /// Adds what each task's reviewers and planners spent to its own.
    pub fn with_aides_spending(&self, mut tasks: Vec<Task>) -> Result<Vec<Task>> {
        for aide in self.ledger.tasks(Some(self.scope()?), true)? {
            let Some(terms) = &aide.spec.aide else { continue };
            let served = tasks.iter_mut().find(|task| task.id == terms.serves);
            served.into_iter().for_each(|task| task.spending.extend(aide.spending.clone()));
        }
        Ok(tasks)
    }
}
