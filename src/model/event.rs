//! The facts that the ledger stores. Their JSON form is part of the state format.

use std::path::PathBuf;

use fleet_runners::{Key, Pane};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Agent, CommitId, Course, Cursor, Errand, Evidence, Failure, Flake, Judgement, Landing,
    MessageId, Meter, Order, Posting, ProfileName, Pull, Push, Repair, RepoPaths, Shipment, Spec,
    TaskId, Terms, TurnId, WorkerId, Write,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Event {
    /// The spec is a forecast, with no branch or worktree.
    Planned {
        spec: Box<Spec>,
        order: Box<Order>,
    },
    Enrolled(Box<Course>),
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
    Concluded(Conclusion),
    Verified(Evidence),
    Flaked(Flake),
    Pushed(Push),
    Delegated(Errand),
    AideAsks {
        aide: TaskId,
        asks: Option<String>,
    },
    ErrandEnded {
        aide: TaskId,
        judgement: Judgement,
        summary: String,
        reply: Option<String>,
    },
    /// The aide's spawn was undone.
    ErrandUndone(TaskId),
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
    Posting(Posting),
    Posted(Write),
    /// A run has found the ticket open, and free to be claimed.
    TicketReady,
    TicketWithheld(String),
    Shipping(Shipment),
    Shipped(Pull),
    PullSeen(Pull),
    /// Recorded before GitHub is asked to merge this commit.
    MergeRequested(CommitId),
    Goal(super::goal::GoalEvent),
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

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum WorkerEvent {
    PaneOpened(Pane),
    WorkerStarted,
    SetUp,
    ConversationFound(Conversation),
    /// Recorded before the line is typed, so that a crash cannot hide a delivery.
    MessageOffered(MessageId),
    DeliveryHeld(String),
    TurnStarted {
        turn: TurnId,
        answers: Option<MessageId>,
    },
    TurnEnded {
        turn: TurnId,
        ending: Ending,
        /// Work that the turn left running.
        background: Option<String>,
    },
    BackgroundEnded,
    Measured(Meter),
    WentSilent {
        screen: String,
    },
    SilenceEnded,
    DialogOpened(Dialog),
    DialogClosed,
    Requested(Request),
    Answered {
        request: Cursor,
        refusal: Option<String>,
    },
    WorkerEnded(Exit),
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

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// The final reply, which may be empty.
    Replied(String),
    Interrupted,
    /// From the API, as a rule.
    Error(String),
    Limited {
        message: String,
        resets_at: Option<Timestamp>,
        /// The model that the limit holds for, if not for all.
        model: Option<String>,
    },
}

impl Ending {
    pub fn within_limit(self) -> Self {
        let Self::Replied(reply) = &self else { return self };
        let mut excerpt = crate::text::Excerpt::new(super::limits::REPLY);
        excerpt.push(reply.as_bytes());
        Self::Replied(excerpt.finish())
    }
}

/// How a headless run ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Conclusion {
    pub outcome: RunOutcome,
    pub summary: String,
    pub resets_at: Option<Timestamp>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunOutcome {
    Succeeded,
    Failed,
    Limited,
    TimedOut,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Conversation {
    pub id: String,
    pub record: PathBuf,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Dialog {
    pub kind: DialogKind,
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DialogKind {
    /// Also any dialog in mid-turn that fleet cannot tell from one.
    Permission,
    Question,
    Startup,
    Menu,
}

/// What a command asks of a host, which is the only writer to its pane.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Press(Key),
    Settle { force: bool },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    Settled,
    /// The agent ended by itself, or by a person's hand.
    Quit {
        how: String,
        last_output: String,
    },
    /// The agent could not be started.
    Failed(String),
    /// The pane was closed, or the host was killed.
    Vanished,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Retirement {
    pub head: Option<CommitId>,
    /// Paths in the worktree that move to the archive.
    pub keep: Vec<PathBuf>,
    pub rescue_refs: Vec<String>,
    pub abandoned: bool,
}
