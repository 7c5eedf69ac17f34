//! A task as its events leave it. Its JSON form is part of the stored format.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{ErrorCounts, Failure, FarState, Phase, RepairBudget, RunSettings, Spec, StepFailure};
use crate::accounts::{ProfileName, Tokens, total_cost};
use crate::base::{CommitId, Cursor, MessageId, TaskId, TaskName, WorkerId};
use crate::goal::Goal;
use crate::landing::{JobStart, Landing, Merge, PrPush, PrSnapshot, Rewrites, SyncAttempt};
use crate::review::{AcceptedDoubts, Evidence, Flake, HelperJob, Push};
use crate::tickets::TicketSync;
use crate::worker::{Conversation, HeadlessResult, Turn, Worker};

/// The version of the rules in [`Task::apply`]. Raise it whenever the same events would fold into a
/// different `Task`, so that stored tasks are rebuilt from their events.
pub const FOLD_VERSION: u32 = 7;

/// One piece of work, with everything that its events say about it.
///
/// A host from an older release, which writes format 1, may still be reading this as JSON. So the
/// groups are flattened, no stored name changes or disappears, and a new fact gets a new field with
/// a default, never a new variant in an old field.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Task {
    /// The [`FOLD_VERSION`] of the fleet that folded the events. Format 1 wrote none.
    #[serde(default)]
    pub fold_version: u32,
    pub id: TaskId,
    pub spec: Spec,
    pub phase: Phase,
    #[serde(flatten)]
    pub session: Session,
    #[serde(flatten)]
    pub messages: Messages,
    #[serde(flatten)]
    pub accounts: AccountUse,
    #[serde(flatten)]
    pub verification: Verification,
    #[serde(flatten)]
    pub helpers: Helpers,
    #[serde(flatten)]
    pub run: RunProgress,
    #[serde(flatten)]
    pub merging: Merging,
    #[serde(flatten)]
    pub remote: RemoteState,
    #[serde(rename = "post")]
    pub ticket_sync: TicketSync,
    /// Set only in the task of a goal's advisor.
    pub goal: Option<Box<Goal>>,
    /// For an attempt: the one of its set that was picked, which may be this one.
    #[serde(default)]
    pub picked: Option<TaskName>,
    /// Empty unless the task runs on a far machine.
    #[serde(default, skip_serializing_if = "FarState::is_empty")]
    pub far: FarState,
    /// When the task's state last changed.
    pub since: Timestamp,
    /// The event that last brought the task to rest or found its worker silent. See
    /// [`Task::is_at_rest`].
    #[serde(rename = "rested_at")]
    pub last_rest: Cursor,
}

impl Task {
    pub fn name(&self) -> &TaskName {
        &self.spec.name
    }

    /// The tokens that all of the task's workers have used.
    pub fn tokens(&self) -> Tokens {
        self.accounts.spending.iter().map(|it| it.tokens).sum()
    }

    /// The costs that the task's agents have reported, added up. `None` if none has reported any.
    pub fn cost_usd(&self) -> Option<f64> {
        total_cost(self.accounts.spending.iter().filter_map(|it| it.cost_usd))
    }
}

/// A task's worker, and the conversation that the worker is having.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Session {
    /// Whether the set-up commands have run in the worktree.
    pub is_set_up: bool,
    /// Whether Orca or Superset has removed the worktree.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_workspace_deleted: bool,
    /// The latest worker, which may have ended.
    pub worker: Option<Worker>,
    /// The conversation that the next worker resumes. `None` makes that worker start afresh.
    pub conversation: Option<Conversation>,
    /// How full that conversation's context was when the agent last said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context_percent: Option<u8>,
    /// The latest turn, which may have ended.
    pub turn: Option<Turn>,
    #[serde(default)]
    pub errors: ErrorCounts,
    /// Set once a headless run has ended.
    #[serde(rename = "conclusion")]
    pub headless_result: Option<HeadlessResult>,
}

/// The brief and the follow-ups of a task, on their way to its worker.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Messages {
    /// The id that the next message will get.
    #[serde(rename = "next_message")]
    pub next: MessageId,
    /// The messages that the agent is not known to have received, in the order of delivery.
    pub queue: Vec<MessageId>,
    /// The queued message that the host has begun to type, and that may have reached the agent.
    pub offered: Option<MessageId>,
    /// fleet's latest note that tells a restarted worker where things stand.
    pub restart_note: Option<MessageId>,
    /// The message whose work that note tells the worker to finish.
    #[serde(default)]
    pub unfinished: Option<MessageId>,
    /// The messages that were queued as follow-ups, as opposed to fleet's repairs and restart
    /// notes.
    pub followups: Vec<MessageId>,
    /// The first message of the present job. Only a goal's implementer has more than one job.
    pub asked_from: MessageId,
}

/// The profiles that a task has run on, and its move from one to another.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct AccountUse {
    /// The profile that the task is moving to, until its next worker is launched.
    pub handover: Option<ProfileName>,
    /// Set from when the conversation is copied to another profile until the agent has replied in
    /// it.
    pub carry: Option<CarriedConversation>,
    pub spending: Vec<TokenUse>,
}

/// How a conversation is faring after it was copied to another profile in a handover.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CarriedConversation {
    /// The agent has not replied in the conversation on the new profile yet.
    Unproven,
    /// A turn on the new profile ended in an error, so the conversation has to be dropped.
    Refused,
}

/// The tokens that one worker has used on one profile.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TokenUse {
    pub worker: WorkerId,
    pub profile: ProfileName,
    pub tokens: Tokens,
    /// What the agent says that those tokens cost.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
}

/// The worker's claim to be done, and what fleet found when it checked that claim.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Verification {
    /// The event in which the worker last said DONE.
    pub claimed_at: Option<Cursor>,
    /// The event that recorded `evidence`.
    pub verified_at: Option<Cursor>,
    /// The result of the latest verification, which may be of an earlier commit.
    pub evidence: Option<Evidence>,
    pub flakes: Vec<Flake>,
    /// The doubts that the user last accepted, which may be of an earlier commit.
    #[serde(default)]
    pub accepted: Option<AcceptedDoubts>,
}

/// A task's reviewers and planners.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Helpers {
    /// The latest review or planning job since the task's last turn began.
    #[serde(rename = "errand")]
    pub latest: Option<HelperJob>,
    /// The latest review that approved or rejected the work.
    pub review: Option<HelperJob>,
    /// The event that holds the plan which a planner wrote.
    pub draft: Option<Cursor>,
    /// Set in a helper's own task, once its job is over.
    pub is_dismissed: bool,
}

/// A task's part in `fleet run`, and the repairs that it has had.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RunProgress {
    /// The event that holds the task's [`TaskRequest`](super::TaskRequest), if it came from a plan.
    #[serde(rename = "order")]
    pub request: Option<Cursor>,
    /// `None` for a task that no run has taken on.
    #[serde(rename = "course")]
    pub settings: Option<RunSettings>,
    pub budget: RepairBudget,
    /// How often the task has been sent back in its whole life, not counting reminders.
    pub repairs: u32,
    /// Why fleet has given up on the task, if it has.
    pub failure: Option<Failure>,
    /// The `LESSON:` lines of its workers' and reviewers' replies.
    pub lessons: Vec<String>,
    /// Whether a run has decided to end the worker with work in hand, so that the next run is to
    /// resume the task. A reply or a new worker clears this.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_resume_due: bool,
    /// Why a run could not take the task's next step, until the task moves on or is retried.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step_failure: Option<StepFailure>,
}

/// A task's merges into its target.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Merging {
    /// The latest attempt to merge, until the task is given more work.
    pub landing: Option<Landing>,
    /// Every merge that has succeeded. Unlike `landing`, these outlast a follow-up.
    #[serde(default)]
    pub merges: Vec<Merge>,
    /// Where the present job began. A rebuild moves the spec's base, but not this.
    #[serde(default)]
    pub start: Option<JobStart>,
    /// The sync that has begun and not ended.
    #[serde(default)]
    pub sync: Option<SyncAttempt>,
    #[serde(default)]
    pub rewrites: Rewrites,
}

/// What fleet has pushed for a task, and the task's pull request.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RemoteState {
    /// The latest attempt to push, which may have failed.
    pub last_push: Option<Push>,
    /// The commit that fleet last put on the remote.
    pub pushed: Option<CommitId>,
    /// The latest push for a pull request. It is recorded before it is made.
    #[serde(rename = "shipment")]
    pub pr_push: Option<PrPush>,
    /// The pull request as fleet last saw it.
    #[serde(rename = "pull")]
    pub pr: Option<PrSnapshot>,
    /// The event that recorded that the pull request has the pushed commit.
    pub shipped_at: Option<Cursor>,
}
