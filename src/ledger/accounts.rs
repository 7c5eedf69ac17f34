//! Stores what fleet has learned about each agent account from its workers' transcripts, such as
//! its usage and limits. All repositories share this.

use fleet_model::{Account, AccountId, Agent, Event, WorkerEvent};
use jiff::Timestamp;
use rusqlite::OptionalExtension;

use super::{Ledger, decode, encode};
use crate::error::Result;

impl Ledger {
    /// What is known about the account. Empty if fleet has not seen the account yet.
    pub fn account(&self, id: &AccountId) -> Result<Account> {
        let query = "SELECT known FROM accounts WHERE id = ?";
        let known = self.connection.query_row(query, [&id.0], |row| row.get::<_, String>(0));
        // A damaged record is learned again from the next turn on that account.
        Ok(known.optional()?.and_then(|known| decode(&known).ok()).unwrap_or_default())
    }

    /// Updates the agent's account with what the event reveals. This runs inside the transaction
    /// that records the event.
    pub(super) fn update_account(&self, agent: &Agent, event: &Event, at: Timestamp) -> Result<()> {
        let concerns_account = matches!(
            event,
            Event::Worker(_, WorkerEvent::Measured(_) | WorkerEvent::TurnEnded { .. })
        );
        if !concerns_account {
            return Ok(());
        }
        let id = &agent.profile.account;
        let before = self.account(id)?;
        let mut after = before.clone();
        after.apply_event(event, agent.model.as_deref(), at);
        if after != before {
            self.connection
                .execute("REPLACE INTO accounts VALUES (?, ?)", [&id.0, &encode(&after)?])?;
        }
        Ok(())
    }
}
