//! Presses keys in a worker's pane, for dialogs that are not permission prompts.

use fleet_model::{HostRequest, Task};
use fleet_runners::Key;

use super::request::ask_host;
use crate::error::Result;
use crate::ops::context::{Context, View, refuse, view_of};
use crate::ops::lookup;
use crate::ops::recovery::lock_task;

/// Each key is judged by itself, since the one before may have opened a prompt.
pub fn press_keys(cx: &Context, task: &Task, keys: &[Key]) -> Result<View> {
    let View { refusal, .. } = press(cx, &lookup::visible_task(&cx.ledger, task)?, keys)?;
    Ok(View { refusal, ..view_of(cx, cx.ledger.task(task.id)?)? })
}

fn press(cx: &Context, task: &Task, keys: &[Key]) -> Result<View> {
    let (mut task, _lock) = lock_task(cx, task.id)?;
    for (index, &key) in keys.iter().enumerate() {
        let refusal;
        (task, refusal) = match task.live_worker() {
            Some(_) if task.spec.headless.is_some() => (task, Some("it has no pane".into())),
            Some(_) if task.is_setting_up() => (task, Some("it is setting up".into())),
            Some(_) => ask_host(cx, task, HostRequest::Press(key))?,
            None => (task, Some("it has no worker".into())),
        };
        if let Some(reason) = refusal {
            let sent = if index == 0 {
                String::new()
            } else {
                format!("stopped before key {}: ", index + 1)
            };
            return refuse(cx, task, sent + &reason);
        }
    }
    view_of(cx, task)
}
