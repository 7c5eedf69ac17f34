//! How often a task may be sent back, and what it has used so far.

use serde::{Deserialize, Serialize};

use super::Task;
use crate::base::MessageId;
use crate::review::Judgement;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Repair {
    Reminder,
    Findings,
    Conflict,
    Rebuild,
}

/// What has been used since the task began, or was last retried.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RepairBudget {
    pub rejections: u32,
    pub conflict: ConflictStage,
    pub reminder: Option<MessageId>,
    /// Workers started since one last ended a turn.
    pub launches: u32,
    pub unclear_reviews: u32,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ConflictStage {
    #[default]
    None,
    InRepair,
    /// The worktree may have been emptied, so nothing in it counts until the new worker is told.
    Clearing,
    Rebuilt,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub reason: String,
    pub is_conflict: bool,
}

impl Task {
    pub(crate) fn spend(&mut self, repair: Repair, message: MessageId) {
        match repair {
            Repair::Reminder => self.run.budget.reminder = Some(message),
            Repair::Findings => self.run.budget.rejections += 1,
            Repair::Conflict => {
                (self.run.budget.conflict, self.session.conversation) =
                    (ConflictStage::InRepair, None)
            }
            Repair::Rebuild => {
                (self.run.budget.conflict, self.session.conversation) =
                    (ConflictStage::Rebuilt, None)
            }
        }
        self.run.repairs += u32::from(repair != Repair::Reminder);
    }

    pub(crate) fn retry(&mut self) {
        let conflict =
            Some(self.run.budget.conflict).filter(|stage| *stage == ConflictStage::Clearing);
        self.run.budget =
            RepairBudget { conflict: conflict.unwrap_or_default(), ..RepairBudget::default() };
        self.run.failure = None;
        self.helpers
            .latest
            .take_if(|helper_job| helper_job.judgement() == Some(Judgement::Inconclusive));
    }
}
