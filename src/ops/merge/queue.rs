//! The merge queue: one merge at a time, tested before the target moves.

use fleet_model::{Branch, CommitId, Event, Landing, MergeStage, Task};

use super::advance::advance;
use super::target::{parents_first, target_of, tip_of};
use super::trial::Trial;
use crate::error::Result;
use crate::git::Advance;
use crate::ops::context::{Context, View, refuse, refuse_workers, view_of};
use crate::ops::{recovery, review};
use crate::system::lock::Lock;

/// How often a merge is made anew because the target moved during its checks.
const TRIES: usize = 3;

/// What the user asked of a merge, beyond the task's own course.
#[derive(Default)]
pub struct MergeRequest {
    pub into: Option<Branch>,
    pub squash: bool,
}

/// One task on its way into one branch. It holds the merge queue's lock and the task's verify lock.
pub(super) struct Attempt<'a> {
    pub cx: &'a Context,
    pub task: &'a Task,
    pub head: &'a CommitId,
    pub into: &'a Branch,
    pub squash: bool,
    /// Whether commits that are not the task's may come along.
    pub accepts_others: bool,
    pub lock: &'a Lock,
}

/// Merges each task in turn, a stacked one after the task that it is built on.
pub fn merge_all(
    cx: &Context,
    tasks: Vec<Task>,
    request: &MergeRequest,
    mut report: impl FnMut(&View),
) -> Result<Vec<View>> {
    let mut views: Vec<View> = Vec::new();
    for (task, parent) in parents_first(&cx.ledger, tasks)? {
        let left_behind =
            views.iter().find(|view| Some(view.task.id) == parent && !view.task.is_merged());
        let view = match left_behind.filter(|_| request.into.is_none()) {
            Some(parent) => refuse(
                cx,
                task,
                format!("it is built on {}, which was not merged", parent.task.name()),
            )?,
            None => merge_task(cx, &task, request)?,
        };

        report(&view);
        views.push(view);
    }
    Ok(views)
}

pub fn merge_task(cx: &Context, task: &Task, request: &MergeRequest) -> Result<View> {
    refuse_workers(&cx.caller, "ship or merge work")?;
    let waiting = |what| format!("{}: waiting for {what}", task.name());
    let _queue = cx
        .caller
        .lock_with_notice(&cx.ledger.dir.merge_lock(&task.spec.repo), waiting("another merge"))?;
    let lock = cx
        .caller
        .lock_with_notice(&cx.ledger.task_dir(task).verify_lock(), waiting("its verify"))?;
    let into = target_of(cx, task, request.into.as_ref())?;
    let view = view_of(
        cx,
        recovery::confirm_merges_into(cx, recovery::recover_merge(cx, task, &lock)?, &into)?,
    )?;
    let task = &view.task;
    if task.is_merged_at(view.head.as_ref())
        && task.merging.landing.as_ref().is_some_and(|it| it.into == into)
    {
        cx.caller.say(format!("{}: it is merged already, so there is nothing to do", task.name()));
        return Ok(view);
    }
    let (Some(head), None) = (&view.head, why_not_merge(&view, &into)) else {
        return Ok(View { refusal: why_not_merge(&view, &into), ..view });
    };
    let settings = task.run.settings.as_ref();
    // A run's terms are fixed on purpose, so that its user may switch branch.
    if settings.is_none() {
        review::warn_of_new_checks(cx, task);
    }
    // A run's target counts as named only for a task that was asked to start from somewhere else.
    let has_other_base = task.spec.base_ref != Some(into.reference());
    let attempt = Attempt {
        cx,
        task,
        head,
        into: &into,
        squash: request.squash || settings.is_some_and(|settings| settings.squash),
        accepts_others: request.into.is_some()
            || (has_other_base && settings.is_some_and(|it| it.is_target_named)),
        lock: &lock,
    };
    let attempted = attempt.run();
    let task = recovery::recover_merge(cx, task, &lock)?;
    match (attempted?, &task.merging.landing) {
        (Some(refusal), _) => refuse(cx, task, refusal),
        (None, None) => {
            refuse(cx, task, "its worker or its terms changed, so the merge was called off")
        }
        (None, Some(_)) => view_of(cx, task),
    }
}

impl Attempt<'_> {
    /// Returns the reason if the merge is refused. Any other outcome is in the ledger.
    fn run(&self) -> Result<Option<String>> {
        let Self { cx, task, head, into, .. } = *self;
        for _ in 0..TRIES {
            let tip = tip_of(cx, into)?;
            let plan = match self.plan(&tip)? {
                Ok(plan) => plan,
                Err(refusal) => return Ok(Some(refusal)),
            };
            if !self.record(MergeStage::MergeBegun)? {
                return Ok(None);
            }
            let stage = Trial { cx, task, head, into, tip: &tip, squash: self.squash, plan }.run();
            recovery::discard_scratch(cx, task)?;
            let stage = match stage? {
                MergeStage::MergeTested(commit)
                    if self.record(MergeStage::MergeTested(commit.clone()))? =>
                {
                    advance(cx, Advance { branch: into.clone(), from: tip, to: commit }, self.lock)?
                }
                MergeStage::MergeTested(_) => return Ok(None),
                // The checks have run on a tip that the target has since left.
                MergeStage::Merged(_) if tip_of(cx, into)? != tip => None,
                stage => Some(stage),
            };
            match stage {
                Some(stage) => return self.record(stage).map(|_| None),
                None => cx
                    .caller
                    .say(format!("{}: {into} has moved, so the merge is made again", task.name())),
            }
        }
        self.record(MergeStage::MergeObstructed(format!("it moved during each of {TRIES} tries")))
            .map(|_| None)
    }

    /// Returns whether the merge is still under way. New work or new terms call it off.
    fn record(&self, stage: MergeStage) -> Result<bool> {
        tracing::info!(task = %self.task.name(), "merging {} into {}: {}", self.head.short(), self.into, <&str>::from(&stage));
        let landing = Landing { head: self.head.clone(), into: self.into.clone(), stage };
        let is_unchanged = |now: &Task| {
            now.spec.terms() == self.task.spec.terms()
                && now.messages.next == self.task.messages.next
        };
        let events =
            |now: &Task| Ok(Vec::from_iter(is_unchanged(now).then_some(Event::Landing(landing))));
        self.cx.ledger.update(self.task.id, events).map(|task| task.is_merging())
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

pub fn why_unfinished(view: &View) -> Option<String> {
    let task = &view.task;
    if task.live_goal().is_some() {
        Some("its goal has not ended".into())
    } else if let (Some(message), None) = (task.messages.queue.first(), task.retirement()) {
        task.why_not_idle().or(Some(format!("{} has not been delivered", message.file_name())))
    } else {
        task.why_not_idle().or_else(|| view.why_unproven())
    }
}
