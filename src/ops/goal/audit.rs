//! Lists a goal's messages for `fleet goal audit`: who sent each, and which seats have received it.

use fleet_model::goal::{GoalEvent, Seat, Sender};
use fleet_model::{Cursor, Event, Task};
use serde::Serialize;

use crate::error::Result;
use crate::ledger::Ledger;
use crate::ops::lookup::goal_of;

/// One message of a goal, and how far it has been delivered.
#[derive(Serialize)]
pub struct AuditEntry {
    pub id: Cursor,
    pub at: String,
    pub from: Sender,
    /// The seats that the message has been delivered to.
    pub told: Vec<Seat>,
    /// The seats that the message is addressed to, and has not been delivered to yet.
    pub pending: Vec<Seat>,
    /// The seats that the operator left out when sending it. Passing it on does not change this.
    pub withheld_from: Vec<Seat>,
    /// Whether the operator has since given the advisor the text of this withheld message.
    pub passed_on: bool,
    pub text: String,
}

/// Returns all of the goal's messages, oldest first.
pub fn audit(ledger: &Ledger, advisor: &Task) -> Result<Vec<AuditEntry>> {
    let mut log: Vec<AuditEntry> = Vec::new();
    for (id, at, event) in ledger.goal_events(advisor.id)? {
        match event {
            Event::Goal(GoalEvent::Said(message)) => {
                let mut withheld_from = goal_of(advisor).seats();
                withheld_from
                    .retain(|seat| message.from == Sender::Operator && !message.to.contains(seat));
                log.push(AuditEntry {
                    id,
                    at,
                    from: message.from,
                    told: Vec::new(),
                    pending: message.to,
                    withheld_from,
                    passed_on: false,
                    text: message.text,
                });
            }
            Event::Goal(GoalEvent::Delivered { seat, messages }) => {
                for entry in log.iter_mut().filter(|entry| messages.contains(&entry.id)) {
                    entry.pending.retain(|other| *other != seat);
                    entry.told.push(seat.clone());
                }
            }
            Event::Goal(GoalEvent::PassedOn(message)) => {
                for entry in log.iter_mut().filter(|entry| entry.id == message) {
                    entry.passed_on = true;
                }
            }
            _ => {}
        }
    }
    Ok(log)
}
