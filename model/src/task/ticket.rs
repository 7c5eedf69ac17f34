//! Decides which updates a task's ticket needs, and records them.

use super::{State, Task, TaskSource};
use crate::review::Role;
use crate::tickets::{Ticket, TicketNotice, TicketUpdate, TicketWrite};
use crate::worker::TurnOutcome;

impl Task {
    /// What the worker said that it needs, if it ended its last turn with BLOCKED.
    pub fn blocked_on(&self) -> Option<&str> {
        let end = self.last_end()?;
        (end.outcome == TurnOutcome::Blocked).then_some(&end.summary)
    }

    /// The GitHub issue that the task was made from, if any.
    pub fn ticket(&self) -> Option<&Ticket> {
        match &self.run.settings.as_ref()?.source {
            TaskSource::Ticket(ticket) => Some(ticket),
            _ => None,
        }
    }

    pub fn last_notice(&self) -> Option<TicketNotice> {
        self.ticket_sync.last.map(|(notice, _)| notice)
    }

    /// The notice that the ticket should get now. `None` means that the ticket is up to date, or
    /// that the task has no ticket.
    pub fn due_notice(&self) -> Option<TicketNotice> {
        let last = self.last_notice();
        let is_final = matches!(last, Some(TicketNotice::Close | TicketNotice::Reconciliation));
        if self.ticket().is_none() || is_final {
            return None;
        }
        if self.is_reconciled() {
            return Some(TicketNotice::Reconciliation);
        }
        if self.is_merged() {
            return Some(TicketNotice::Close);
        }
        let is_assigned = matches!(last, Some(TicketNotice::Claim | TicketNotice::Failure));
        let notice = match self.state() {
            State::Retired if is_assigned => TicketNotice::Release,
            State::Failed => TicketNotice::Failure,
            State::Blocked if self.should_park() => TicketNotice::Park,
            _ => return None,
        };
        (!self.has_posted_for_this_stop(notice)).then_some(notice)
    }

    /// Whether a notice is due, or the writes of an earlier notice have not all been made.
    pub fn needs_ticket_update(&self) -> bool {
        !self.ticket_sync.outbox.is_empty() || self.due_notice().is_some()
    }

    /// Whether the task is blocked and its ticket has been handed back. The task stays parked while
    /// the ticket is claimed again, until a message for its worker is queued.
    pub fn is_parked(&self) -> bool {
        let was_parked =
            self.ticket_sync.is_ready || self.has_posted_for_this_stop(TicketNotice::Park);
        self.state() == State::Blocked && was_parked && !self.is_finished()
    }

    /// Whether a blocked task should hand its ticket back. A blocked conflict repair leads to a
    /// rebuild instead.
    fn should_park(&self) -> bool {
        self.role() == Role::Build && !self.is_finished() && !self.ticket_sync.is_ready
    }

    /// Whether `notice` is the last notice, and was posted since the task last came to rest.
    fn has_posted_for_this_stop(&self, notice: TicketNotice) -> bool {
        self.ticket_sync.last == Some((notice, self.last_rest))
    }

    pub(super) fn queue_ticket_update(&mut self, TicketUpdate { notice, writes }: &TicketUpdate) {
        self.ticket_sync.last = Some((*notice, self.last_rest));
        self.ticket_sync.outbox.extend(writes.iter().cloned());
        let Some(settings) = &mut self.run.settings else { return };
        for write in writes {
            // A blocker becomes a dependency, and the task then needs no answer from a person.
            if let TicketWrite::AddBlocker(blocker) = write {
                settings.after.push(blocker.task_name());
                self.ticket_sync.awaited.push(*blocker);
                self.ticket_sync.is_ready = true;
            }
        }
    }

    pub(super) fn mark_ticket_ready(&mut self) {
        self.ticket_sync.is_ready = self.is_parked();
        self.ticket_sync.claim_failure = None;
    }

    /// Records that the ticket cannot be claimed, and drops the writes that would have claimed it.
    pub(super) fn withhold_ticket(&mut self, why: &str) {
        self.ticket_sync.claim_failure = Some(why.into());
        self.ticket_sync.outbox.clear();
    }
}
