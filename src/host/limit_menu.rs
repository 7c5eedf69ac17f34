//! Closes the menu that Claude Code leaves open at a weekly limit, once there is a message to type.
//!
//! Escape chooses nothing, and a menu is not a permission prompt.

use std::time::{Duration, Instant};

use fleet_model::{DialogKind, WorkerEvent};
use fleet_runners::Key;

use super::Host;
use crate::error::Result;

/// How long Escape is given to show its effect. Two in quick succession would open another menu.
const REPEAT_AFTER: Duration = Duration::from_secs(3);
const MAX_ESCAPES: u32 = 3;

/// The attempts to close one menu.
pub struct Escapes {
    count: u32,
    last_at: Instant,
}

impl Host<'_> {
    /// Presses Escape if a menu is all that keeps a message from a worker whose limit is over. If
    /// the menu stays open, the delivery is reported as held.
    pub(super) fn close_limit_menu(&mut self) -> Result<()> {
        let is_due = self.task.has_hit_limit()
            && !self.task.awaits_quota()
            && !self.task.messages.queue.is_empty();
        let menu = self.task.dialog().filter(|dialog| is_due && dialog.kind == DialogKind::Menu);
        let Some(menu) = menu else {
            self.escapes = None;
            return Ok(());
        };
        let count = match &self.escapes {
            Some(escapes) if escapes.last_at.elapsed() < REPEAT_AFTER => return Ok(()),
            Some(escapes) => escapes.count,
            None => 0,
        };
        if count < MAX_ESCAPES {
            tracing::info!("closing the menu that the agent opened at its usage limit");
            self.escapes = Some(Escapes { count: count + 1, last_at: Instant::now() });
            self.runner.press(self.pane, Key::Escape)?;
        } else if !self.task.is_delivery_held() {
            let reason = format!("Escape does not close this menu: {}", menu.text);
            self.record(WorkerEvent::DeliveryHeld(reason));
        }
        self.commit()
    }
}
