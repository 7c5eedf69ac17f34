//! The queues of events that the notifier has yet to deliver to the user. An event is queued in the
//! transaction that records it, so a crash cannot lose its notification. The queues are stored in
//! the table `announcements`.

use fleet_model::Cursor;
use rusqlite::params;

use super::{Entry, Ledger};
use crate::error::Result;

/// A way to notify the user. Each channel has its own queue.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Channel {
    /// The user's `on_event` command, which gets every event.
    OnEvent,
    /// Desktop notifications, for the events that make a task need the user.
    Desktop,
    /// The user's phone, for the same events as the desktop.
    Phone,
}

/// The ledger's link to the notifier, which is in a higher layer.
pub trait Notifier: Send {
    /// The channels that the user has turned on.
    fn channels(&self) -> Vec<Channel>;
    /// Starts a process that delivers the channel's queue.
    fn start_delivery(&self, channel: Channel);
}

impl Ledger {
    /// Queues the events after the cursor `after`. Returns the channels whose queues are not empty.
    pub(super) fn queue_notifications(&self, after: Cursor) -> Result<Vec<Channel>> {
        if let Some(notifier) = &self.notifier {
            let insert = "INSERT INTO announcements SELECT ?, cursor FROM events \
                          WHERE cursor > ? AND (calls OR ?)";
            for channel in notifier.channels() {
                let wants_every_event = channel == Channel::OnEvent;
                let values = params![channel.to_string(), after.0, wants_every_event];
                self.connection.execute(insert, values)?;
            }
        }
        let mut waiting = Vec::new();
        let mut queued =
            self.connection.prepare_cached("SELECT 1 FROM announcements WHERE channel = ?")?;
        for channel in [Channel::OnEvent, Channel::Desktop, Channel::Phone] {
            if queued.exists([channel.to_string()])? {
                waiting.push(channel);
            }
        }
        Ok(waiting)
    }

    /// The oldest event in the channel's queue. `None` if the queue is empty.
    pub fn next_notification(&self, channel: Channel) -> Result<Option<Entry>> {
        let oldest = "WHERE cursor = (SELECT min(cursor) FROM announcements WHERE channel = ?)";
        Ok(self.select_entries(oldest, [channel.to_string()])?.pop())
    }

    /// Removes an event from the channel's queue.
    pub fn remove_notification(&self, channel: Channel, cursor: Cursor) -> Result<()> {
        let delete = "DELETE FROM announcements WHERE channel = ? AND cursor = ?";
        let writing = self.begin_write()?;
        self.connection.execute(delete, params![channel.to_string(), cursor.0])?;
        Ok(writing.transaction.commit()?)
    }
}
