//! Knows which questions are being waited for. An `ask` holds a lock in its question's folder, so
//! the answer is right even after the `ask` was killed.

use fleet_model::phone::MessageId;

use crate::error::Result;
use crate::home::{QuestionDir, StateDir};
use crate::ledger::PhoneLog;
use crate::system::lock::{self, Lock};
use crate::system::{files, processes};

/// Marks a question as awaited, until this is dropped.
pub struct Waiting {
    pub dir: QuestionDir,
    _lock: Lock,
}

impl Waiting {
    /// `None` if another `ask` is waiting under this id.
    pub fn begin(state: &StateDir, id: &MessageId) -> Result<Option<Self>> {
        let dir = state.question(id);
        Ok(Lock::try_acquire(&dir.lock())?.map(|lock| Self { dir, _lock: lock }))
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        // A folder that stays is removed by `clear_killed`.
        let _ = files::remove_tree(&self.dir.0);
    }
}

pub fn is_awaited(state: &StateDir, id: &MessageId) -> Result<bool> {
    lock::is_held(&state.question(id).lock())
}

/// Ends the `[phone] command` of each `ask` that was killed, and removes its folder.
pub fn clear_killed(state: &StateDir, log: &PhoneLog) -> Result<()> {
    for dir in files::children(&state.questions()) {
        let Some(id) = dir.file_name().and_then(|name| MessageId::parse(name.to_str()?)) else {
            continue;
        };
        // An `ask` takes the lock before it records its question, so it may be just starting.
        if log.message(&id)?.is_some() && !is_awaited(state, &id)? {
            processes::end_owned_by(&dir);
            files::remove_tree(&dir)?;
        }
    }
    Ok(())
}
