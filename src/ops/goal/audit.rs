//! Who said what to whom, and who was not told.

use fleet_model::goal::{GoalEvent, Seat, Sender};
use fleet_model::{Cursor, Event, Task};
use serde::Serialize;

use crate::error::Result;
use crate::ledger::Ledger;
use crate::ops::lookup::goal_of;

#[derive(Serialize)]
pub struct Audited {
    pub id: Cursor,
    pub at: String,
    pub from: Sender,
    pub told: Vec<Seat>,
    /// It is for them, and has not been handed over.
    pub pending: Vec<Seat>,
    /// As it was when the operator sent it; passing it on later does not change this.
    pub withheld_from: Vec<Seat>,
    pub passed_on: bool,
    pub text: String,
}

pub fn audit(ledger: &Ledger, advisor: &Task) -> Result<Vec<Audited>> {
    let mut log: Vec<Audited> = Vec::new();
    for (id, at, event) in ledger.goal_events(advisor.id)? {
        match event {
            Event::Goal(GoalEvent::Said(message)) => {
                let mut withheld_from = goal_of(advisor).seats();
                withheld_from
                    .retain(|seat| message.from == Sender::Operator && !message.to.contains(seat));
                log.push(Audited {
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
                log.iter_mut().for_each(|entry| entry.passed_on |= entry.id == message)
            }
            _ => {}
        }
    }
    Ok(log)
}
