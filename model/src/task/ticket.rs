//! Which updates a task owes to its ticket.

use super::{State, Task, TaskSource};
use crate::review::Role;
use crate::tickets::{Ticket, TicketNotice, TicketUpdate, TicketWrite};

impl Task {
    pub fn ticket(&self) -> Option<&Ticket> {
        match &self.run.settings.as_ref()?.source {
            TaskSource::Ticket(ticket) => Some(ticket),
            _ => None,
        }
    }

    pub fn last_notice(&self) -> Option<TicketNotice> {
        self.ticket_sync.last.map(|(notice, _)| notice)
    }

    pub fn due_notice(&self) -> Option<TicketNotice> {
        self.ticket()?;
        let (last, state) = (self.last_notice(), self.state());
        let unless_told =
            |notice| (self.ticket_sync.last != Some((notice, self.rested_at))).then_some(notice);
        match state {
            _ if matches!(last, Some(TicketNotice::Close | TicketNotice::Reconciliation)) => None,
            _ if self.is_reconciled() => Some(TicketNotice::Reconciliation),
            _ if self.is_merged() => Some(TicketNotice::Close),
            State::Retired => matches!(last?, TicketNotice::Claim | TicketNotice::Failure)
                .then_some(TicketNotice::Release),
            State::Failed => unless_told(TicketNotice::Failure),
            State::Blocked
                if self.role() == Role::Build
                    && !self.is_finished()
                    && !self.ticket_sync.is_ready =>
            {
                unless_told(TicketNotice::Park)
            }
            _ => None,
        }
    }

    pub fn needs_ticket_update(&self) -> bool {
        !self.ticket_sync.outbox.is_empty() || self.due_notice().is_some()
    }

    /// It stays parked while it is claimed again, until its worker has been told.
    pub fn is_parked(&self) -> bool {
        let was_parked = self.ticket_sync.is_ready
            || self.ticket_sync.last == Some((TicketNotice::Park, self.rested_at));
        self.state() == State::Blocked && was_parked && !self.is_finished()
    }

    pub(crate) fn queue_writes(&mut self, TicketUpdate { notice, writes }: &TicketUpdate) {
        self.ticket_sync.last = Some((*notice, self.rested_at));
        self.ticket_sync.outbox.extend(writes.iter().cloned());
        for write in writes {
            if let (TicketWrite::AddBlocker(blocker), Some(settings)) =
                (write, &mut self.run.settings)
            {
                settings.after.push(blocker.task_name());
                self.ticket_sync.awaited.push(*blocker);
                self.ticket_sync.is_ready = true;
            }
        }
    }

    pub(crate) fn make_ready(&mut self) {
        (self.ticket_sync.is_ready, self.ticket_sync.withheld) = (self.is_parked(), None);
    }
}
