//! Starts the aides that review and plan, and clears them away afterwards.

use std::time::Duration;

use jiff::Timestamp;

use super::Fleet;
use super::routing::Router;
use super::spawn::ports;
use crate::briefs;
use crate::error::Result;

use crate::system::lock::Lock;
use crate::system::processes;
use fleet_model::{Branch, CommitId, Cursor, Event, Helper, HelperJob, Role, Spec, Task};

pub struct HelperRequest<'a> {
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
    pub(super) fn start_helper(
        &self,
        served: &Task,
        request: HelperRequest,
        _held: &Lock,
    ) -> Result<Task> {
        let HelperRequest { role, spec, head, brief, router, time } = request;
        let source = self.worktree_source()?;
        let repo_lock = self.lock_repo(&spec.repo)?;
        let routing = self.lock_routing()?;
        let route = self.route(&router, &spec.check_commands())?;
        route.warning.iter().for_each(|warning| self.say(format!("warning: {warning}")));
        let tag = self.ledger.cursor()?;
        let deadline = Timestamp::now().checked_add(time).unwrap_or(Timestamp::MAX);
        let spec = Spec {
            name: served.name().of_helper(role, tag),
            base: head.clone(),
            branch: Branch::default(),
            worktree: self.worktrees_of(&spec.repo).join(format!(".{role}-{}-{tag}", served.id)),
            push_to: None,
            silent_after: None,
            asked: router.asked,
            agent: route.agent,
            helper: Some(Helper {
                serves: served.id,
                serves_name: served.name().clone(),
                role,
                deadline,
            }),
            dir: None,
            ..spec.clone()
        };
        let (agent, profile) = (spec.agent.name().into(), spec.agent.profile.name.clone());
        let (helper, lock) = self.ledger.create(spec, ports::free_block)?;
        drop(routing);
        let helper_job =
            HelperJob { helper: helper.id, role, head, agent, profile, asks: None, end: None };
        self.ledger.record(served.id, Event::Delegated(helper_job))?;
        self.provision(&helper, &brief, &source, repo_lock, &lock)?;
        self.ledger.task(served.id)
    }

    /// Has a planner write the plan for a task that has not started.
    pub(super) fn start_planner(&self, task: &Task) -> Result<Task> {
        let (task, lock) = self.lock_task(task.id)?;
        let text = self.request_of(&task)?.text;
        let plan = self.resolve_planned(&task)?;
        let request = HelperRequest {
            role: Role::Plan,
            spec: &plan.spec,
            head: plan.spec.base.clone(),
            brief: briefs::plan(&text, &plan.spec),
            time: plan.router.config.review_timeout,
            router: plan.router,
        };
        self.start_helper(&task, request, &lock)
    }

    /// The task whose pane stands for this one now: its aide's, while that is at work.
    pub fn visible_task(&self, task: &Task) -> Result<Task> {
        task.running_helper()
            .map_or(Ok(task.clone()), |helper_job| self.ledger.task(helper_job.helper))
    }

    pub(super) fn helper_reply(&self, end: Cursor) -> Result<Option<String>> {
        match self.ledger.event(end)? {
            Event::HelperEnded { reply, .. } => Ok(reply),
            _ => Ok(None),
        }
    }

    /// An aide's host does this by itself, unless it has died or hangs.
    pub(super) fn recover_helper(&self, helper: &Task) -> Result<()> {
        if helper.retirement().is_some() || !helper.is_finished_helper(Timestamp::now()) {
            return Ok(());
        }
        self.enforce_deadline(helper)?;
        if helper.live_worker().is_none()
            && let Some(lock) = Lock::try_acquire(&self.task_dir(helper).operation_lock())?
        {
            self.remove_helper(helper, &lock)?;
        }
        Ok(())
    }

    pub(super) fn enforce_deadline(&self, helper: &Task) -> Result<()> {
        match &helper.spec.helper {
            Some(terms) if !helper.helpers.is_dismissed => {
                self.ledger.record(terms.serves, helper.missed_deadline()).map(drop)
            }
            _ => Ok(()),
        }
    }

    /// Returns once nothing is left of the task's last aide, if that has finished.
    pub(super) fn remove_finished_helper(&self, served: &Task) -> Result<()> {
        let finished = served.helpers.latest.as_ref().filter(|helper_job| helper_job.end.is_some());
        let helper = finished
            .map(|helper_job| self.ledger.try_task(helper_job.helper))
            .transpose()?
            .flatten();
        let Some(helper) = helper.filter(|helper| helper.retirement().is_none()) else {
            return Ok(());
        };
        let (helper, lock) = self.lock_task(helper.id)?;
        match self.end_worker(helper, true, &lock)? {
            (helper, None) => self.remove_helper(&helper, &lock),
            (_, Some(_)) => Ok(()),
        }
    }

    /// Nothing in an aide's checkout is work.
    pub(super) fn remove_helper(&self, helper: &Task, _held: &Lock) -> Result<()> {
        if self.ledger.task(helper.id)?.retirement().is_some() {
            return Ok(());
        }
        processes::end_owned_by(&self.task_dir(helper).0);
        self.discard_checkout(&helper.spec.repo, &helper.spec.worktree)?;
        self.mark_retired(helper, false).map(drop)
    }

    /// Adds what each task's reviewers and planners spent to its own.
    pub fn with_helper_tokens(&self, mut tasks: Vec<Task>) -> Result<Vec<Task>> {
        for helper in self.ledger.tasks(Some(self.scope()?), true)? {
            let Some(terms) = &helper.spec.helper else { continue };
            let served = tasks.iter_mut().find(|task| task.id == terms.serves);
            served
                .into_iter()
                .for_each(|task| task.accounts.spending.extend(helper.accounts.spending.clone()));
        }
        Ok(tasks)
    }
}
