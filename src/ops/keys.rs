//! Presses keys in a worker's pane, for dialogs that are not permission prompts.

use fleet_runners::Key;

use super::{Fleet, View};
use crate::error::Result;
use fleet_model::{HostRequest, Task};

impl Fleet {
    /// Each key is judged by itself, since the one before may have opened a prompt.
    pub fn keys(&self, task: &Task, keys: &[Key]) -> Result<View> {
        let View { refusal, .. } = self.press(&self.visible_task(task)?, keys)?;
        Ok(View { refusal, ..self.view(self.ledger.task(task.id)?)? })
    }

    fn press(&self, task: &Task, keys: &[Key]) -> Result<View> {
        let (mut task, _lock) = self.lock_task(task.id)?;
        for (index, &key) in keys.iter().enumerate() {
            let refusal;
            (task, refusal) = match task.live_worker() {
                Some(_) if task.spec.headless.is_some() => (task, Some("it has no pane".into())),
                Some(_) if task.is_setting_up() => (task, Some("it is setting up".into())),
                Some(_) => self.ask_host(task, HostRequest::Press(key))?,
                None => (task, Some("it has no worker".into())),
            };
            if let Some(reason) = refusal {
                let sent = if index == 0 {
                    String::new()
                } else {
                    format!("stopped before key {}: ", index + 1)
                };
                return self.refuse(task, sent + &reason);
            }
        }
        self.view(task)
    }
}
