//! The events that the user is still to be told of, outside fleet. They are queued in the
//! transaction that records them.

use rusqlite::params;

use super::{Entry, Ledger};
use crate::error::Result;
use fleet_model::Cursor;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Channel {
    /// Gets every event.
    OnEvent,
    /// Gets those that make a task need the person.
    Desktop,
}

pub trait Announcer: Send {
    fn channels(&self) -> Vec<Channel>;
    /// Has somebody else work through the channel's queue.
    fn start_notifier(&self, channel: Channel);
}

impl Ledger {
    /// Returns the channels whose queues are not empty.
    pub(super) fn queue_announcements(&self, after: Cursor) -> Result<Vec<Channel>> {
        let insert = "INSERT INTO announcements SELECT ?, cursor FROM events WHERE cursor > ? AND (calls OR ?)";
        for channel in self.announcer.iter().flat_map(|it| it.channels()) {
            let values = params![channel.to_string(), after.0, channel == Channel::OnEvent];
            self.connection.execute(insert, values)?;
        }
        let mut waiting = Vec::new();
        let mut any =
            self.connection.prepare_cached("SELECT 1 FROM announcements WHERE channel = ?")?;
        for channel in [Channel::OnEvent, Channel::Desktop] {
            waiting.extend(any.exists([channel.to_string()])?.then_some(channel));
        }
        Ok(waiting)
    }

    pub fn next_announcement(&self, channel: Channel) -> Result<Option<Entry>> {
        let oldest = "WHERE cursor = (SELECT min(cursor) FROM announcements WHERE channel = ?)";
        Ok(self.select_entries(oldest, [channel.to_string()])?.pop())
    }

    pub fn announced(&self, channel: Channel, cursor: Cursor) -> Result<()> {
        let delete = "DELETE FROM announcements WHERE channel = ? AND cursor = ?";
        let writing = self.write()?;
        self.connection.execute(delete, params![channel.to_string(), cursor.0])?;
        Ok(writing.transaction.commit()?)
    }
}
