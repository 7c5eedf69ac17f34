//! Presses keys in a worker's pane, for dialogs that are not permission prompts.

use fleet_model::{FarRequest, HostRequest, Task};
use fleet_runners::Key;

use super::request::ask_host;
use crate::error::Result;
use crate::ops::context::{Context, View, refuse, view_of};
use crate::ops::recovery::lock_task;
use crate::ops::{far, lookup};

/// Presses keys in the pane of the task's worker, or of its running helper. Stops at the first key
/// that is refused.
///
/// The host refuses a key that might answer a permission prompt. Each key is a separate request,
/// because the previous key may have opened such a prompt.
pub fn press_keys(cx: &Context, task: &Task, keys: &[Key]) -> Result<View> {
    let View { refusal, .. } = press(cx, &lookup::visible_task(&cx.ledger, task)?, keys)?;
    Ok(View { refusal, ..view_of(cx, cx.ledger.task(task.id)?)? })
}

fn press(cx: &Context, task: &Task, keys: &[Key]) -> Result<View> {
    let (mut task, _lock) = lock_task(cx, task.id)?;
    if task.is_far() && task.live_worker().is_some() {
        let (task, refusal) = far::ask_or_refusal(cx, &task, FarRequest::Press(keys.into()))?;
        return Ok(View { refusal, ..view_of(cx, task)? });
    }
    for (index, &key) in keys.iter().enumerate() {
        let refusal;
        (task, refusal) = match why_no_keys(&task) {
            Some(reason) => (task, Some(reason.into())),
            None => ask_host(cx, task, HostRequest::Press(key))?,
        };
        if let Some(mut reason) = refusal {
            if index > 0 {
                reason = format!("stopped before key {}: {reason}", index + 1);
            }
            return refuse(cx, task, reason);
        }
    }
    view_of(cx, task)
}

/// Why the task has no agent in a pane that could take a key. `None` if it has.
fn why_no_keys(task: &Task) -> Option<&'static str> {
    if task.live_worker().is_none() {
        Some("it has no worker")
    } else if task.spec.is_headless() {
        Some("it has no pane")
    } else if task.is_setting_up() {
        Some("it is setting up")
    } else {
        None
    }
}
