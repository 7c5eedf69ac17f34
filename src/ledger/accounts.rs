//! What workers' records have revealed of each account, across repositories.

use jiff::Timestamp;
use rusqlite::OptionalExtension;

use super::{Ledger, decode, encode};
use crate::error::Result;
use fleet_model::{Account, AccountId, Agent, Event, WorkerEvent};

impl Ledger {
    pub fn account(&self, id: &AccountId) -> Result<Account> {
        let query = "SELECT known FROM accounts WHERE id = ?";
        let known = self.connection.query_row(query, [&id.0], |row| row.get::<_, String>(0));
        // A damaged record is learned again from the next turn on that account.
        Ok(known.optional()?.and_then(|known| decode(&known).ok()).unwrap_or_default())
    }

    /// Runs inside the transaction that records the event.
    pub(super) fn learn(&self, agent: &Agent, event: &Event, at: Timestamp) -> Result<()> {
        if !matches!(
            event,
            Event::Worker(_, WorkerEvent::Measured(_) | WorkerEvent::TurnEnded { .. })
        ) {
            return Ok(());
        }
        let id = &agent.profile.account;
        let before = self.account(id)?;
        let mut after = before.clone();
        after.learn(event, agent.model.as_deref(), at);
        if after != before {
            self.connection
                .execute("REPLACE INTO accounts VALUES (?, ?)", [&id.0, &encode(&after)?])?;
        }
        Ok(())
    }
}
