//! The merge queue. A repository's merges run one at a time, and each is tested before the target
//! moves.
//!
//! Every stage of a merge is recorded in the ledger, so that recovery can finish or call off a
//! merge whose process was killed.

use std::cell::OnceCell;

use fleet_model::{Branch, CommitId, Event, Landing, MergeMethod, MergeStage, Task, Verdict};

use super::advance::advance;
use super::message::{Message, MessageChoice};
use super::target::{parents_first, target_of, tip_of};
use super::trial::Trial;
use crate::error::Result;
use crate::git::Advance;
use crate::ops::context::{Context, View, refuse, refuse_workers, view_of};
use crate::ops::review::OnFailure;
use crate::ops::{recovery, review};
use crate::system::lock::Lock;

/// How many times a merge is tried, if the target keeps moving while the checks run.
const TRIES: usize = 3;

/// The options of `fleet merge`, which apply on top of the task's run settings.
#[derive(Default)]
pub struct MergeRequest {
    /// The target. Naming it also allows commits that the task did not make.
    pub into: Option<Branch>,
    /// `None` leaves the method to the task's run, and otherwise means a merge commit.
    pub method: Option<MergeMethod>,
    pub message: MessageChoice,
    /// Whether a task that is only claimed is verified first, instead of being refused.
    pub verifies: bool,
}

/// The merge of one task into one branch. It exists only while the merge queue's lock and the
/// task's verify lock are held.
pub(super) struct Attempt<'a> {
    pub cx: &'a Context,
    pub task: &'a Task,
    pub head: &'a CommitId,
    pub into: &'a Branch,
    pub method: MergeMethod,
    pub message: Message<'a>,
    /// Whether the merge may bring commits that the task did not make.
    pub accepts_others: bool,
    /// The task's verify lock.
    pub lock: &'a Lock,
}

/// Merges each task in turn, and calls `report` with each result. A stacked task
/// follows its parent. If the parent was not merged, the stacked task is refused,
/// unless the request names a target.
pub fn merge_all(
    cx: &Context,
    tasks: Vec<Task>,
    request: &MergeRequest,
    mut report: impl FnMut(&View),
) -> Result<Vec<View>> {
    let mut views: Vec<View> = Vec::new();
    for (task, parent) in parents_first(&cx.ledger, tasks)? {
        let unmerged_parent =
            views.iter().find(|view| Some(view.task.id) == parent && !view.task.is_merged());
        let view = match unmerged_parent {
            Some(parent) if request.into.is_none() => {
                let why = format!("it is built on {}, which was not merged", parent.task.name());
                refuse(cx, task, why)?
            }
            _ => merge_task(cx, &task, request)?,
        };
        report(&view);
        views.push(view);
    }
    Ok(views)
}

/// Merges one task, once no other merge is under way. The returned view has a refusal if the merge
/// was refused or called off. A conflict or a failed check is recorded in the task's landing.
pub fn merge_task(cx: &Context, task: &Task, request: &MergeRequest) -> Result<View> {
    refuse_workers(&cx.caller, "ship or merge work")?;
    if request.verifies
        && let Some(refused) = verify_if_claimed(cx, task)?
    {
        return Ok(refused);
    }
    let waiting = |what| format!("{}: waiting for {what}", task.name());
    let _queue = cx
        .caller
        .lock_with_notice(&cx.ledger.dir.merge_lock(&task.spec.repo), waiting("another merge"))?;
    let lock = cx
        .caller
        .lock_with_notice(&cx.ledger.task_dir(task).verify_lock(), waiting("its verify"))?;
    let into = target_of(cx, task, request.into.as_ref())?;
    let task = recovery::recover_merge(cx, task, &lock)?;
    let view = view_of(cx, recovery::confirm_merges_into(cx, task, &into)?)?;
    let task = &view.task;
    if task.is_merged_at(view.head.as_ref())
        && task.merging.landing.as_ref().is_some_and(|landing| landing.into == into)
    {
        cx.caller.say(format!("{}: it is merged already, so there is nothing to do", task.name()));
        return Ok(view);
    }
    let (Some(head), None) = (&view.head, why_not_merge(&view, &into)) else {
        return Ok(View { refusal: why_not_merge(&view, &into), ..view });
    };
    let settings = task.run.settings.as_ref();
    // A run keeps the checks that it began with, so that the user may switch branch during it.
    if settings.is_none() {
        review::warn_of_new_checks(cx, task);
    }
    // A run's named target allows other people's commits only for a task with a different base.
    let has_other_base = task.spec.base_ref != Some(into.reference());
    let attempt = Attempt {
        cx,
        task,
        head,
        into: &into,
        method: request.method.or(settings.map(|it| it.merge_method())).unwrap_or_default(),
        message: Message { choice: &request.message, edited: OnceCell::new() },
        accepts_others: request.into.is_some()
            || (has_other_base && settings.is_some_and(|settings| settings.is_target_named)),
        lock: &lock,
    };
    // Recovery runs even after an error, so that no merge stays recorded as under way.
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

/// Verifies a finished task whose HEAD has not been verified. Returns a view with the refusal if the
/// task could not be verified. A rejection is recorded, and the merge then refuses the task.
fn verify_if_claimed(cx: &Context, task: &Task) -> Result<Option<View>> {
    let view = view_of(cx, cx.ledger.task(task.id)?)?;
    let task = &view.task;
    let is_claimed = view.verdict() == Some(Verdict::Claimed) && task.is_finished();
    // An interactive agent is never told to say DONE, so the request to merge stands for the claim.
    let is_left_to_user =
        task.spec.is_interactive && task.evidence_at(view.head.as_ref()).is_none();
    let is_due = (is_claimed || is_left_to_user)
        && task.why_not_idle().is_none()
        && task.retirement().is_none()
        && !task.is_merged_at(view.head.as_ref());
    if !is_due {
        return Ok(None);
    }
    let verified = review::gather_evidence(cx, task, OnFailure::Report)?;
    Ok(Some(verified).filter(|view| view.refusal.is_some()))
}

impl Attempt<'_> {
    /// Plans, tests and lands the merge, and starts again if the target moves meanwhile.
    /// Returns the reason if the merge is refused. Any other result is recorded in the ledger.
    fn run(&self) -> Result<Option<String>> {
        let Self { cx, task, head, into, .. } = *self;
        for _ in 0..TRIES {
            let tip = tip_of(cx, into)?;
            let plan = match self.plan(&tip)? {
                Ok(plan) => plan,
                Err(refusal) => return Ok(Some(refusal)),
            };
            if !self.record(MergeStage::MergeBegun, None)? {
                return Ok(None);
            }
            let (method, message) = (self.method, &self.message);
            let tried = Trial { cx, task, head, into, tip: &tip, method, message, plan }.run();
            recovery::discard_scratch(cx, task)?;
            let mut onto = None;
            // `None` means that the target has moved, so the trial's result is out of date.
            let final_stage = match tried? {
                MergeStage::MergeTested(commit) => {
                    onto = (method == MergeMethod::Rebase).then(|| tip.clone());
                    if !self.record(MergeStage::MergeTested(commit.clone()), onto.clone())? {
                        return Ok(None);
                    }
                    advance(cx, Advance { branch: into.clone(), from: tip, to: commit }, self.lock)?
                }
                MergeStage::Merged(_) if tip_of(cx, into)? != tip => None,
                stage => Some(stage),
            };
            if let Some(stage) = final_stage {
                self.record(stage, onto)?;
                return Ok(None);
            }
            cx.caller.say(format!("{}: {into} has moved, so the merge is made again", task.name()));
        }
        let why = format!("it moved during each of {TRIES} tries");
        self.record(MergeStage::MergeObstructed(why), None)?;
        Ok(None)
    }

    /// Records a stage, and returns whether the merge is still under way. A follow-up or a change
    /// of the task's terms calls the merge off, and then nothing is recorded.
    fn record(&self, stage: MergeStage, onto: Option<CommitId>) -> Result<bool> {
        tracing::info!(
            task = %self.task.name(),
            "merging {} into {}: {}", self.head.short(), self.into, <&str>::from(&stage)
        );
        let landing = Landing { head: self.head.clone(), into: self.into.clone(), stage, onto };
        let is_unchanged = |now: &Task| {
            now.spec.terms() == self.task.spec.terms()
                && now.messages.next == self.task.messages.next
        };
        let events =
            |now: &Task| Ok(Vec::from_iter(is_unchanged(now).then_some(Event::Landing(landing))));
        self.cx.ledger.update(self.task.id, events).map(|task| task.is_merging())
    }
}

/// Returns the reason why the task cannot be merged into `into` now, or `None` if it can.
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

/// Returns the reason why the task's work is not ready to merge or ship, or `None` if it is ready.
pub fn why_unfinished(view: &View) -> Option<String> {
    let task = &view.task;
    if task.live_goal().is_some() {
        return Some("its goal has not ended".into());
    }
    if let Some(reason) = task.why_not_idle() {
        return Some(reason);
    }
    if let Some(message) = task.messages.queue.first()
        && task.retirement().is_none()
    {
        return Some(format!("{} has not been delivered", message.file_name()));
    }
    view.why_unproven().or(view.why_held())
}
