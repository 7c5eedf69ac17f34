//! Tells tickets how their tasks stand. Each write is recorded, made, and then struck off.

use super::relations::Relations;
use crate::briefs::{self, tracker};
use crate::error::{Code, Result};
use crate::github::GitHub;
use crate::ops::{Fleet, View};
use crate::system::lock::Lock;
use fleet_model::{
    Event, NEEDS_INFO, Number, Task, Ticket, TicketNotice, TicketUpdate, TicketWrite, ticket_text,
};

impl Fleet {
    /// What earlier runs left undone, and what has happened since, before the tickets are read.
    pub fn update_all_tickets(&self) -> Result<()> {
        let mut tasks = self.ledger.tasks(Some(&self.repo()?.git_dir), true)?;
        tasks.retain(|task| task.ticket().is_some());
        for task in self
            .refresh_prs(self.recover_all(tasks)?, true)?
            .iter()
            .filter(|task| task.needs_ticket_update())
        {
            match self.update_ticket(task) {
                Err(error) if error.code == Code::Github => {
                    self.say(format!("warning: {}: {error}", task.name()))
                }
                result => drop(result?),
            }
        }
        Ok(())
    }

    /// For a command that has done its own job, and must not fail over the ticket.
    pub fn update_ticket_or_warn(&self, task: &Task) {
        if task.needs_ticket_update()
            && let Err(error) = self.update_ticket(task)
        {
            self.say(format!(
                "warning: {}: its ticket will be told by the next `fleet run --issues`: {error}",
                task.name()
            ));
        }
    }

    pub(in crate::ops) fn update_ticket(&self, task: &Task) -> Result<Task> {
        let Some(ticket) = task.ticket() else { return Ok(task.clone()) };
        let lock = self.lock_github(task)?;
        let task = self.empty_outbox(task, ticket, &lock)?;
        let Some(notice) = task.due_notice() else { return Ok(task) };
        let blockers =
            if notice == TicketNotice::Park { self.awaited_by(&task, ticket)? } else { Vec::new() };
        let posting = TicketUpdate { notice, writes: writes_for(&task, ticket, notice, &blockers) };
        let is_still_due =
            |now: &Task| (now.due_notice(), now.rested_at) == (Some(notice), task.rested_at);
        self.ledger.update(task.id, |now| {
            Ok(Vec::from_iter(is_still_due(now).then_some(Event::Posting(posting))))
        })?;
        self.empty_outbox(&task, ticket, &lock)
    }

    /// Whether the task may go ahead: it has no ticket, or its ticket is now ours.
    pub(in crate::ops) fn claim_ticket(&self, task: &Task) -> Result<bool> {
        let Some(ticket) = task.ticket() else { return Ok(true) };
        let lock = self.lock_github(task)?;
        let writes = writes_for(task, ticket, TicketNotice::Claim, &[]);
        self.ledger.record(
            task.id,
            Event::Posting(TicketUpdate { notice: TicketNotice::Claim, writes }),
        )?;
        Ok(self.empty_outbox(task, ticket, &lock)?.ticket_sync.withheld.is_none())
    }

    /// Resumes the worker on its own commits, with the target merged in and the thread as it is now.
    pub(in crate::ops) fn unpark(&self, task: &Task) -> Result<View> {
        let (task, lock) = self.lock_task(task.id)?;
        let view = self.view(task)?;
        let (Some(ticket), Some(settings), true) =
            (view.task.ticket(), &view.task.run.settings, view.task.is_parked())
        else {
            return Ok(view);
        };
        if let Some(reason) = crate::ops::resume::why_unreachable(&view.task) {
            return self.refuse(view.task, reason);
        } else if !self.claim_ticket(&view.task)? {
            return Ok(view);
        }
        let github = GitHub::reader(&ticket.github_repo);
        let thread = super::thread(&github, &github.issue(ticket.number)?, ticket, true)?;
        // Edits that the worker left uncommitted can be in the way, and are worth more than the merge.
        let merged = self.merge_target_in(&view, &settings.into).map_err(|error| error.message);
        let message = view.task.messages.next;
        self.write_message(
            &view.task,
            message,
            &briefs::unparked(&thread, &settings.into, merged),
        )?;
        let task = self.ledger.record(view.task.id, Event::MessageQueued(message))?;
        self.view(self.ensure_worker(task, false, &lock)?.0)
    }

    /// The tickets that its worker says it is blocked by. With none, what it needs is a person's to sort out.
    fn awaited_by(&self, task: &Task, ticket: &Ticket) -> Result<Vec<Number>> {
        let (blockers, github) =
            (ticket_text::awaited(&task.summary()), GitHub::reader(&ticket.github_repo));
        for &blocker in &blockers {
            let can_wait = match self.task_of_ticket(blocker)? {
                _ if task.ticket_sync.awaited.contains(&blocker) => Ok(false),
                // It was merged while this worker was at work.
                Some(other) if other.is_merged() => Ok(true),
                Some(other) if self.comes_after(other.clone(), task)? => Ok(false),
                _ => Relations::new(&github).can_block(blocker, ticket.number),
            };
            match can_wait {
                Ok(true) => {}
                Err(error) if !matches!(error.code, Code::BadPlan | Code::UnknownTicket) => {
                    return Err(error);
                }
                _ => return Ok(Vec::new()),
            }
        }
        Ok(blockers)
    }

    /// The tasks also have the edges that tickets inherit from a parent.
    fn comes_after(&self, later: Task, earlier: &Task) -> Result<bool> {
        let (mut seen, mut unvisited) = (std::collections::HashSet::new(), vec![later]);
        while let Some(task) = unvisited.pop() {
            for name in task
                .run
                .settings
                .iter()
                .flat_map(|settings| &settings.after)
                .filter(|name| seen.insert((*name).clone()))
            {
                unvisited.extend(self.ledger.find(&task.spec.repo.git_dir, name.as_str())?);
            }
        }
        Ok(seen.contains(earlier.name()))
    }

    fn empty_outbox(&self, task: &Task, ticket: &Ticket, lock: &Lock) -> Result<Task> {
        let mut task = self.ledger.task(task.id)?;
        while let Some(write) = task.ticket_sync.outbox.first().cloned() {
            let event = match GitHub::writer(&ticket.github_repo, lock).write(ticket, &write)? {
                Some(why) if task.retirement().is_none() => {
                    Event::TicketWithheld(format!("#{} is left alone: {why}", ticket.number))
                }
                _ => Event::Posted(write),
            };
            task = self.ledger.record(task.id, event)?;
        }
        Ok(task)
    }
}

fn writes_for(
    task: &Task,
    ticket: &Ticket,
    notice: TicketNotice,
    blockers: &[Number],
) -> Vec<TicketWrite> {
    let comment = || TicketWrite::Comment {
        text: tracker::notice(task, notice, blockers),
        mark: uuid::Uuid::new_v4().to_string(),
    };
    let (unready, needs_info) =
        (TicketWrite::RemoveLabel(ticket.label.clone()), String::from(NEEDS_INFO));
    match notice {
        TicketNotice::Claim => vec![TicketWrite::Assign, TicketWrite::RemoveLabel(needs_info)],
        TicketNotice::Park if blockers.is_empty() => {
            vec![comment(), TicketWrite::AddLabel(needs_info), unready, TicketWrite::Unassign]
        }
        TicketNotice::Park => blockers
            .iter()
            .copied()
            .map(TicketWrite::AddBlocker)
            .chain([comment(), TicketWrite::Unassign])
            .collect(),
        TicketNotice::Failure => vec![comment()],
        TicketNotice::Close => vec![comment(), TicketWrite::Close],
        TicketNotice::Release => vec![TicketWrite::Unassign],
        TicketNotice::Reconciliation => {
            vec![comment(), unready, TicketWrite::RemoveLabel(needs_info)]
        }
    }
}
