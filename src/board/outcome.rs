//! Sums up the JSON output of a command that the board has run, in one line.

use std::io::Read;
use std::process::ExitStatus;

use fleet_model::text::counted;
use fleet_model::{CommitId, DoubtStatus, State, TaskName};
use serde::Deserialize;

use super::actions::{BoardAction, Work};
use super::state::{Toast, ToastKind};

/// The exit code of a command that did its work, and left something for the user to do.
const NEEDS_ATTENTION: i32 = 4;

/// How a job has ended.
pub struct Outcome {
    pub toast: Toast,
    /// The task that the job has started, if it has started one.
    pub started: Option<TaskName>,
}

impl From<Toast> for Outcome {
    fn from(toast: Toast) -> Self {
        Self { toast, started: None }
    }
}

/// The parts of a command's JSON output that the board reports.
#[derive(Deserialize)]
struct Document {
    error: Option<Failure>,
    #[serde(default)]
    tasks: Vec<Row>,
}

#[derive(Deserialize)]
struct Failure {
    message: String,
    hint: Option<String>,
}

#[derive(Deserialize)]
struct Row {
    name: TaskName,
    state: State,
    verdict: Option<String>,
    head: Option<CommitId>,
    summary: String,
    reason: Option<String>,
    #[serde(default)]
    doubts: Vec<Doubt>,
    sync: Option<SyncResult>,
    #[serde(default)]
    branches: Vec<BranchFate>,
}

#[derive(Deserialize)]
struct BranchFate {
    deleted: bool,
    reason: String,
}

#[derive(Deserialize)]
struct Doubt {
    status: String,
}

#[derive(Deserialize)]
struct SyncResult {
    outcome: SyncOutcome,
    target: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum SyncOutcome {
    Conflicted,
    Landed,
    /// The task has the target's commits, or else its row has a reason.
    #[serde(other)]
    Other,
}

impl SyncResult {
    fn describe(&self) -> String {
        let target = self.target.as_deref().unwrap_or("its target");
        match self.outcome {
            SyncOutcome::Conflicted => format!("its worker is resolving a conflict with {target}"),
            SyncOutcome::Landed => format!("{target} has all of its work, so it stays as it is"),
            SyncOutcome::Other => format!("up to date with {target}"),
        }
    }
}

impl Outcome {
    pub fn read(work: &Work, status: ExitStatus, printed: impl Read) -> Self {
        let Ok(Document { error, tasks }) = serde_json::from_reader(printed) else {
            return Toast::failure(format!("fleet ended with {status}")).into();
        };
        if let Some(Failure { message, hint }) = error {
            let parts: Vec<_> = [message].into_iter().chain(hint).collect();
            return Toast::failure(parts.join("; ")).into();
        }
        let kind = match status.code() {
            Some(0) => ToastKind::Success,
            Some(NEEDS_ATTENTION) => ToastKind::Attention,
            _ => ToastKind::Failure,
        };
        // The commands of a goal print the goal, and no task.
        let Some(row) = tasks.into_iter().next() else {
            let text = match work {
                Work::Act(_, BoardAction::Continue) => "Continued.",
                _ => "Recorded; it is delivered between turns.",
            };
            return Toast::new(kind, text).into();
        };
        let text = match work {
            Work::Spawn(_) if status.success() => "started".into(),
            Work::Act(_, action) if status.success() => row.describe_success(action),
            _ => row.describe_trouble(kind),
        };
        let toast = Toast::new(kind, format!("{}: {text}", row.name));
        Self { toast, started: matches!(work, Work::Spawn(_)).then_some(row.name) }
    }
}

impl Row {
    fn describe_success(&self, action: &BoardAction) -> String {
        match action {
            BoardAction::Send(_) => "queued".into(),
            BoardAction::SendComments(comments) => {
                format!("{} queued as one follow-up", counted(comments.len(), "comment"))
            }
            BoardAction::Verify => self.describe_verdict(),
            BoardAction::Accept(_) => format!("doubts accepted; {}", self.describe_verdict()),
            BoardAction::Merge | BoardAction::Review => self.summary.clone(),
            BoardAction::Sync if let Some(sync) = &self.sync => sync.describe(),
            BoardAction::MergeAndClear => format!("merged and retired{}", self.describe_branch()),
            BoardAction::RetireAndClear => format!("retired{}", self.describe_branch()),
            BoardAction::Repair => "sent back".into(),
            _ => self.state.to_string(),
        }
    }

    fn describe_trouble(&self, kind: ToastKind) -> String {
        match (&self.reason, kind) {
            (_, ToastKind::Attention) if self.open_doubts() > 0 => {
                format!(
                    "{}; it cannot land yet. A shows and accepts doubts.",
                    self.describe_verdict()
                )
            }
            (Some(reason), _) if self.state == State::Merged => {
                format!("merged, but kept: {reason}")
            }
            (Some(reason), ToastKind::Attention) => reason.clone(),
            (Some(reason), _) => format!("refused: {reason}"),
            (None, _) if self.state == State::Retired => {
                format!("retired{}", self.describe_branch())
            }
            (None, _) => format!("{}: {}", self.state, self.summary),
        }
    }

    /// Returns a clause that says what became of the task's branch, or nothing if it had none.
    fn describe_branch(&self) -> String {
        match self.branches.iter().find(|branch| !branch.deleted) {
            Some(kept) => format!("; its branch stays: {}", kept.reason),
            None if self.branches.is_empty() => String::new(),
            None => "; its branch is deleted".into(),
        }
    }

    /// Returns a text such as `checked at 5d1e0c2a, with 1 open doubt`.
    fn describe_verdict(&self) -> String {
        let (Some(verdict), Some(head)) = (&self.verdict, &self.head) else {
            return self.state.to_string();
        };
        match self.open_doubts() {
            0 => format!("{verdict} at {}", head.short()),
            count => {
                format!("{verdict} at {}, with {}", head.short(), counted(count, "open doubt"))
            }
        }
    }

    fn open_doubts(&self) -> usize {
        self.doubts.iter().filter(|doubt| doubt.status == DoubtStatus::Open.to_string()).count()
    }
}
