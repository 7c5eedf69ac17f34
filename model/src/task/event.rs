//! The events that the ledger stores. Their JSON form is part of the stored format.

use serde::{Deserialize, Serialize};

use super::{Failure, FarEvent, Repair, RepoPaths, Retirement, RunSettings, Spec, TaskRequest};
use crate::accounts::{Agent, Choices, KindName, ProfileName};
use crate::base::{CommitId, MessageId, TaskId, TaskName, WorkerId};
use crate::goal::GoalEvent;
use crate::landing::{Landing, PrPush, PrSnapshot, Rewrites, SyncAttempt};
use crate::review::{AcceptedDoubts, Evidence, Flake, HelperJob, Judgement, Push, Terms};
use crate::tickets::{TicketUpdate, TicketWrite};
use crate::worker::{Conversation, HeadlessResult, WorkerEvent};

/// Something that happened to a task. [`Task::apply`](super::Task::apply) says what each event
/// changes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[cfg_attr(test, derive(strum::EnumDiscriminants))]
#[cfg_attr(test, strum_discriminants(name(EventKind), derive(strum::VariantArray)))]
pub enum Event {
    /// A run has added the task, or has changed it before its start.
    Planned {
        /// A forecast of the spec, with no branch or worktree yet.
        spec: Box<Spec>,
        /// The request that the task will be spawned from.
        #[serde(rename = "order")]
        request: Box<TaskRequest>,
    },
    /// A run has taken the task on, or has changed its settings.
    Enrolled(Box<RunSettings>),
    /// The task's spawn has begun.
    Created(Box<Spec>),
    /// The spawn failed or was interrupted, and what it made has been removed.
    SpawnUndone,
    /// A follow-up is ready for the worker.
    MessageQueued(MessageId),
    /// fleet's note to a new or limited worker is ready. The note goes ahead of all other messages.
    RestartQueued(MessageId),
    /// The transcript of a worker that has ended shows that the worker received this message.
    ReceiptFound(MessageId),
    /// A new worker is being launched.
    Launching(WorkerId),
    Worker(WorkerId, WorkerEvent),
    /// The task is moving to this profile. It counts as running until the next launch, so that the
    /// gap between the two workers does not end a `fleet wait`.
    HandingOver(ProfileName),
    /// The handover failed or was interrupted.
    HandoverUndone,
    /// The task now has a different profile.
    Reassigned {
        agent: Box<Agent>,
        /// The copy of the conversation on the new profile. `None` means a fresh start.
        conversation: Option<Conversation>,
    },
    /// A headless run has ended.
    Concluded(HeadlessResult),
    Verified(Evidence),
    Flaked(Flake),
    Pushed(Push),
    /// A reviewer or planner has been given a job for this task.
    Delegated(HelperJob),
    /// The task's helper has opened or closed a dialog.
    #[serde(rename = "aide_asks")]
    #[strum(serialize = "aide_asks")]
    HelperAsks {
        #[serde(rename = "aide")]
        helper: TaskId,
        /// The text of the dialog. `None` means that the dialog has closed.
        asks: Option<String>,
    },
    /// The job of the task's helper has ended.
    #[serde(rename = "errand_ended")]
    #[strum(serialize = "errand_ended")]
    HelperEnded {
        #[serde(rename = "aide")]
        helper: TaskId,
        judgement: Judgement,
        summary: String,
        /// The helper's whole reply, if it gave any.
        reply: Option<String>,
    },
    /// This helper's spawn was undone, or an outage used up its time, so its job does not count.
    #[serde(rename = "errand_undone")]
    #[strum(serialize = "errand_undone")]
    HelperUndone(TaskId),
    /// This task is a helper, and its job is over.
    Dismissed,
    /// A merge has reached another stage.
    Landing(Landing),
    /// The latest merge attempt is forgotten, unless it succeeded.
    MergeCalledOff,
    /// The task's branch is about to be brought up to date with its target.
    Syncing(SyncAttempt),
    /// The branch has the target's commit that the sync named, which is now the task's base.
    Synced(Rewrites),
    /// The sync has ended without changing the branch.
    SyncCalledOff,
    /// The worktree is about to be reset to this new base, for a rebuild.
    Clearing(CommitId),
    /// fleet has queued `message` to ask for a repair.
    SentBack {
        repair: Repair,
        message: MessageId,
    },
    /// The task goes on as this kind of work, with these choices for its agent.
    Escalated {
        kind: KindName,
        asked: Box<Choices>,
    },
    GaveUp(Failure),
    /// Orca or Superset has removed the task's worktree, and the task's commits have been saved.
    WorkspaceDeleted {
        reason: String,
    },
    /// The task's failure is cleared, and it has a new repair budget.
    Retried,
    /// A run has used up its tries of the task's next step, for this reason.
    StepFailed(String),
    /// A run has begun its count of those tries again.
    StepReset,
    /// These writes are about to be made to the task's ticket.
    Posting(TicketUpdate),
    /// This write to the ticket has been made.
    Posted(TicketWrite),
    /// This write to the ticket will not be made.
    PostDropped(TicketWrite),
    /// The tracker cannot be reached, so the writes that are left wait for a later command.
    PostsDeferred,
    /// A run has found the ticket open and free to be claimed.
    TicketReady,
    /// The ticket could not be claimed, for this reason.
    TicketWithheld(String),
    /// A commit is about to be pushed for a pull request.
    Shipping(PrPush),
    /// The pull request has the pushed commit.
    Shipped(PrSnapshot),
    /// fleet has seen a change in the pull request or its CI.
    PullSeen(PrSnapshot),
    /// GitHub is about to be asked to merge this commit.
    MergeRequested(CommitId),
    Goal(GoalEvent),
    /// An implementer begins a new job from this commit, which contains all its earlier work.
    Rebased(CommitId),
    /// The worktree is about to be removed.
    Retiring(Retirement),
    /// The retirement was called off before the worktree was removed.
    RetireUndone,
    Retired,
    /// The user has replaced the task's checks, scope or set-up, or a continued run has added
    /// checks.
    TermsChanged(Terms),
    /// `verify` has run set-up commands that changed after the worker started.
    SetUpAgain,
    /// The target no longer has the work of the merge that made this commit.
    MergeUndone(CommitId),
    /// The merge that made `commit` was rewritten or had been undone, and `tip` now has its work.
    MergeFound {
        commit: CommitId,
        tip: CommitId,
    },
    /// Someone has committed on the merged task's branch, outside any turn.
    BranchMoved,
    /// The task's repository has moved to these paths.
    Moved(RepoPaths),
    /// The task's run has reached a limit, and is about to end the agents that are at work on it.
    Suspended,
    DoubtsAccepted(AcceptedDoubts),
    /// This attempt of the task's set is kept, and the others are about to be retired.
    Picked(TaskName),
    Far(FarEvent),
}

impl Event {
    /// The name that `fleet events` prints. A worker's, merge's, goal's or far event has its inner name.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Worker(_, event) => event.into(),
            Self::Landing(landing) => (&landing.stage).into(),
            Self::Goal(event) => event.into(),
            Self::Far(event) => event.into(),
            event => event.into(),
        }
    }
}
