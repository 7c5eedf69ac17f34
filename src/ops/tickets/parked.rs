//! Notices that a person has answered a parked ticket, for a run that stays.

use fleet_model::{Choices, Event, Task};

use super::plan::{TicketQuery, plan_of_tickets};
use crate::error::Result;
use crate::github::GitHub;
use crate::ops::context::Context;

/// Records that the task may go on, if its ticket has its label again and nothing blocks it. If the
/// ticket has been closed or taken by someone else, records that, since no answer will come.
pub fn look_for_answer(cx: &Context, task: &Task) -> Result<()> {
    let Some(ticket) = task.ticket() else { return Ok(()) };
    let issue = GitHub::reader(&ticket.github_repo, cx.env()).issue(ticket.number)?;
    let is_workable = || -> Result<bool> {
        let query = TicketQuery {
            numbers: vec![ticket.number],
            label: ticket.label.clone(),
            all_comments: ticket.all_comments,
            choices: Choices::default(),
        };
        Ok(plan_of_tickets(cx, &query)?.0.items.iter().any(|item| item.name == *task.name()))
    };
    let event = match issue.why_not_free(&ticket.login) {
        Some(why) => Event::TicketWithheld(format!("#{} is left alone: {why}", ticket.number)),
        None if issue.has_label(&ticket.label) && is_workable()? => Event::TicketReady,
        None => return Ok(()),
    };
    let is_unchanged = |now: &Task| now.awaits_ticket_answer() && now.last_rest == task.last_rest;
    cx.ledger
        .update(task.id, |now| Ok(Vec::from_iter(is_unchanged(now).then_some(event))))
        .map(drop)
}
