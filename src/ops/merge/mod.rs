//! The merge queue: one merge at a time, tested before the target moves.

pub mod advance;
mod confirm;
mod plan;
mod stand_in;
mod target;
mod trial;

use super::{Fleet, View};
use crate::error::Result;
use crate::git::{Advance, Repo};
use crate::home;
use crate::system::lock::Lock;
use crate::system::{files, processes};
pub(super) use confirm::Seen;
use fleet_model::{Branch, CommitId, Event, Landing, MergeStage, Task};
use trial::Trial;

/// How often a merge is made anew because the target moved during its checks.
const TRIES: usize = 3;

/// What the user asked of a merge, beyond the task's own course.
#[derive(Default)]
pub struct MergeRequest {
    pub into: Option<Branch>,
    pub squash: bool,
}

/// One task on its way into one branch. It holds the merge queue's lock and the task's verify lock.
struct Attempt<'a> {
    fleet: &'a Fleet,
    task: &'a Task,
    head: &'a CommitId,
    into: &'a Branch,
    squash: bool,
    /// Whether commits that are not the task's may come along.
    accepts_others: bool,
    lock: &'a Lock,
}

impl Fleet {
    /// Merges each task in turn, a stacked one after the task that it is built on.
    pub fn merge_all(
        &self,
        tasks: Vec<Task>,
        request: &MergeRequest,
        mut report: impl FnMut(&View),
    ) -> Result<Vec<View>> {
        let mut views: Vec<View> = Vec::new();
        for (task, parent) in self.parents_first(tasks)? {
            let left_behind =
                views.iter().find(|view| Some(view.task.id) == parent && !view.task.is_merged());
            let view = match left_behind.filter(|_| request.into.is_none()) {
                Some(parent) => self.refuse(
                    task,
                    format!("it is built on {}, which was not merged", parent.task.name()),
                )?,
                None => self.merge(&task, request)?,
            };
            self.update_ticket_or_warn(&view.task);
            report(&view);
            views.push(view);
        }
        Ok(views)
    }

    pub(super) fn merge(&self, task: &Task, request: &MergeRequest) -> Result<View> {
        super::refuse_workers("ship or merge work")?;
        let waiting = |what| format!("{}: waiting for {what}", task.name());
        let _queue = self.lock_with_notice(
            &self.ledger.dir.merge_lock(&task.spec.repo),
            waiting("another merge"),
        )?;
        let lock =
            self.lock_with_notice(&self.task_dir(task).verify_lock(), waiting("its verify"))?;
        let into = self.target_of(task, request.into.as_ref())?;
        let view = self.view(self.confirm_merges_into(self.recover_merge(task, &lock)?, &into)?)?;
        let task = &view.task;
        if task.is_merged_at(view.head.as_ref())
            && task.merging.landing.as_ref().is_some_and(|it| it.into == into)
        {
            self.say(format!("{}: it is merged already, so there is nothing to do", task.name()));
            return Ok(view);
        }
        let (Some(head), None) = (&view.head, why_not_merge(&view, &into)) else {
            return Ok(View { refusal: why_not_merge(&view, &into), ..view });
        };
        let settings = task.run.settings.as_ref();
        // A run's terms are fixed on purpose, so that its user may switch branch.
        if settings.is_none() {
            self.warn_of_new_checks(task);
        }
        // A run's target counts as named only for a task that was asked to start from somewhere else.
        let has_other_base = task.spec.base_ref != Some(into.reference());
        let attempt = Attempt {
            fleet: self,
            task,
            head,
            into: &into,
            squash: request.squash || settings.is_some_and(|settings| settings.squash),
            accepts_others: request.into.is_some()
                || (has_other_base && settings.is_some_and(|it| it.is_target_named)),
            lock: &lock,
        };
        let attempted = attempt.run();
        let task = self.recover_merge(task, &lock)?;
        match (attempted?, &task.merging.landing) {
            (Some(refusal), _) => self.refuse(task, refusal),
            (None, None) => {
                self.refuse(task, "its worker or its terms changed, so the merge was called off")
            }
            (None, Some(_)) => self.view(task),
        }
    }

    pub(super) fn recover_merge_if_dead(&self, task: &Task) -> Result<Option<Task>> {
        if !task.is_merging() {
            return Ok(None);
        }
        let lock = Lock::try_acquire(&self.task_dir(task).verify_lock())?;
        lock.map(|lock| self.recover_merge(task, &lock)).transpose()
    }

    /// Since the caller holds the task's verify lock, a merge that is under way is dead.
    fn recover_merge(&self, task: &Task, _held: &Lock) -> Result<Task> {
        let task = self.ledger.task(task.id)?;
        let Some(landing) = task.merging.landing.as_ref().filter(|it| it.is_under_way()) else {
            return Ok(task);
        };
        processes::end_owned_by(&self.task_dir(&task).checks());
        self.discard_scratch(&task)?;
        let MergeStage::MergeTested(commit) = &landing.stage else {
            return self.ledger.record(task.id, Event::MergeCalledOff);
        };
        let (repo, into) = (Repo::from(&task.spec.repo), &landing.into);
        // The user may have rewritten the target since, so its reflog counts too.
        let has_moved = repo.has_been_at(into, commit)?;
        if let Some(from) = repo.resolve(&format!("{commit}^"))? {
            let advance = Advance { branch: into.clone(), from, to: commit.clone() };
            let main = repo.main_checkout(Some(task.spec.repo.root.clone()))?;
            for checkout in repo.linked_checkouts().into_iter().chain([main]) {
                advance.recover(&checkout, has_moved, &self.replaced_files(&task)?)?;
            }
        }
        let merged = Landing { stage: MergeStage::Merged(commit.clone()), ..landing.clone() };
        self.ledger
            .record(task.id, if has_moved { Event::Landing(merged) } else { Event::MergeCalledOff })
    }

    fn discard_scratch(&self, task: &Task) -> Result<()> {
        let dir = home::merge_scratch(&task.spec.worktree, task.id);
        files::remove_tree(&home::relocation_store(&self.task_dir(task).scratch(), &dir))?;
        self.discard_checkout(&task.spec.repo, &dir)
    }
}

impl Attempt<'_> {
    /// Returns the reason if the merge is refused. Any other outcome is in the ledger.
    fn run(&self) -> Result<Option<String>> {
        let Self { fleet, task, head, into, .. } = *self;
        for _ in 0..TRIES {
            let tip = fleet.tip_of(into)?;
            let plan = match self.plan(&tip)? {
                Ok(plan) => plan,
                Err(refusal) => return Ok(Some(refusal)),
            };
            if !self.record(MergeStage::MergeBegun)? {
                return Ok(None);
            }
            let stage =
                Trial { fleet, task, head, into, tip: &tip, squash: self.squash, plan }.run();
            fleet.discard_scratch(task)?;
            let stage = match stage? {
                MergeStage::MergeTested(commit)
                    if self.record(MergeStage::MergeTested(commit.clone()))? =>
                {
                    fleet.advance(
                        Advance { branch: into.clone(), from: tip, to: commit },
                        self.lock,
                    )?
                }
                MergeStage::MergeTested(_) => return Ok(None),
                // The checks have run on a tip that the target has since left.
                MergeStage::Merged(_) if fleet.tip_of(into)? != tip => None,
                stage => Some(stage),
            };
            match stage {
                Some(stage) => return self.record(stage).map(|_| None),
                None => fleet
                    .say(format!("{}: {into} has moved, so the merge is made again", task.name())),
            }
        }
        self.record(MergeStage::MergeObstructed(format!("it moved during each of {TRIES} tries")))
            .map(|_| None)
    }

    /// Returns whether the merge is still under way. New work or new terms call it off.
    fn record(&self, stage: MergeStage) -> Result<bool> {
        let landing = Landing { head: self.head.clone(), into: self.into.clone(), stage };
        let is_unchanged = |now: &Task| {
            now.spec.terms() == self.task.spec.terms()
                && now.messages.next == self.task.messages.next
        };
        let events =
            |now: &Task| Ok(Vec::from_iter(is_unchanged(now).then_some(Event::Landing(landing))));
        self.fleet.ledger.update(self.task.id, events).map(|task| task.is_merging())
    }
}

fn why_not_merge(view: &View, into: &Branch) -> Option<String> {
    let task = &view.task;
    if !task.spec.has_branch() {
        Some("it has no branch".into())
    } else if task.spec.branch == *into {
        Some(format!("{into} is its own branch; name another with --into"))
    } else {
        why_unfinished(view)
    }
}

pub(super) fn why_unfinished(view: &View) -> Option<String> {
    let task = &view.task;
    if task.live_goal().is_some() {
        Some("its goal has not ended".into())
    } else if let (Some(message), None) = (task.messages.queue.first(), task.retirement()) {
        task.why_not_idle().or(Some(format!("{} has not been delivered", message.file_name())))
    } else {
        task.why_not_idle().or_else(|| view.why_unproven())
    }
}
