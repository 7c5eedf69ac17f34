//! The facts that the ledger stores. Their JSON form is part of the state format.

use serde::{Deserialize, Serialize};

use super::{Failure, Repair, RepoPaths, Retirement, RunSettings, Spec, TaskRequest};
use crate::accounts::{Agent, ProfileName};
use crate::base::{CommitId, MessageId, TaskId, WorkerId};
use crate::goal::GoalEvent;
use crate::landing::{Landing, PrPush, PrSnapshot};
use crate::review::{Evidence, Flake, HelperJob, Judgement, Push, Terms};
use crate::tickets::{TicketUpdate, TicketWrite};
use crate::worker::{Conversation, HeadlessResult, WorkerEvent};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[cfg_attr(test, derive(strum::EnumDiscriminants))]
#[cfg_attr(test, strum_discriminants(name(EventKind), derive(strum::VariantArray)))]
pub enum Event {
    /// The spec is a forecast, with no branch or worktree.
    Planned {
        spec: Box<Spec>,
        order: Box<TaskRequest>,
    },
    Enrolled(Box<RunSettings>),
    Created(Box<Spec>),
    SpawnUndone,
    MessageQueued(MessageId),
    /// fleet's own note to a new or limited worker, which goes before the messages that wait.
    RestartQueued(MessageId),
    /// The record of a worker that has ended shows that it had this message.
    ReceiptFound(MessageId),
    Launching(WorkerId),
    Worker(WorkerId, WorkerEvent),
    /// Lasts until the next launch, so that the gap between two workers is no rest.
    HandingOver(ProfileName),
    HandoverUndone,
    /// The conversation is the one that was carried to the new profile.
    Reassigned {
        agent: Box<Agent>,
        conversation: Option<Conversation>,
    },
    Concluded(HeadlessResult),
    Verified(Evidence),
    Flaked(Flake),
    Pushed(Push),
    Delegated(HelperJob),
    #[serde(rename = "aide_asks")]
    #[strum(serialize = "aide_asks")]
    HelperAsks {
        #[serde(rename = "aide")]
        helper: TaskId,
        asks: Option<String>,
    },
    #[serde(rename = "errand_ended")]
    #[strum(serialize = "errand_ended")]
    HelperEnded {
        #[serde(rename = "aide")]
        helper: TaskId,
        judgement: Judgement,
        summary: String,
        reply: Option<String>,
    },
    /// The aide's spawn was undone.
    #[serde(rename = "errand_undone")]
    #[strum(serialize = "errand_undone")]
    HelperUndone(TaskId),
    /// An aide's errand is over.
    Dismissed,
    Landing(Landing),
    MergeCalledOff,
    /// Recorded before the worktree is reset to this new base.
    Clearing(CommitId),
    /// Queues fleet's own message.
    SentBack {
        repair: Repair,
        message: MessageId,
    },
    GaveUp(Failure),
    Retried,
    Posting(TicketUpdate),
    Posted(TicketWrite),
    /// A run has found the ticket open, and free to be claimed.
    TicketReady,
    TicketWithheld(String),
    Shipping(PrPush),
    Shipped(PrSnapshot),
    PullSeen(PrSnapshot),
    /// Recorded before GitHub is asked to merge this commit.
    MergeRequested(CommitId),
    Goal(GoalEvent),
    /// All of its work is in this commit, and what it is asked next starts from there.
    Rebased(CommitId),
    Retiring(Retirement),
    RetireUndone,
    Retired,
    /// The user has replaced its checks, scope or set-up, or a continued run has added checks.
    TermsChanged(Terms),
    /// `verify` has run set-up commands that changed after the worker started.
    SetUpAgain,
    /// The target no longer has the work of the merge that made this commit.
    MergeUndone(CommitId),
    /// The merge's commit was rewritten or had been undone, and `tip` has its work.
    MergeFound {
        commit: CommitId,
        tip: CommitId,
    },
    /// Since its merge, someone has committed on its branch outside any turn.
    BranchMoved,
    /// Its repository is now here.
    Moved(RepoPaths),
}

impl Event {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Worker(_, event) => event.into(),
            Self::Landing(landing) => (&landing.stage).into(),
            Self::Goal(event) => event.into(),
            event => event.into(),
        }
    }
}
