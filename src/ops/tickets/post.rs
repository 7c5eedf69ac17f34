//! Tells tickets how their tasks stand. Each write is recorded, made, and then struck off.

use super::relations::Relations;
use crate::briefs::{self, tracker};
use crate::error::{Code, Result};
use crate::github::GitHub;
use crate::model::{Event, NEEDS_INFO, Notice, Number, Posting, Task, Ticket, Write, ticket_text};
use crate::ops::{Fleet, View};
use crate::system::lock::Lock;

impl Fleet {
    /// What earlier runs left undone, and what has happened since, before the tickets are read.
    pub fn catch_up(&self) -> Result<()> {
        let mut tasks = self.ledger.tasks(Some(&self.repo()?.git_dir), true)?;
        tasks.retain(|task| task.ticket().is_some());
        for task in self
            .look_at_pulls(self.recover_all(tasks)?, true)?
            .iter()
            .filter(|task| task.owes_post())
        {
            match self.post(task) {
                Err(error) if error.code == Code::Github => {
                    self.say(format!("warning: {}: {error}", task.name()))
                }
                result => drop(result?),
            }
        }
        Ok(())
    }

    /// For a command that has done its own job, and must not fail over the ticket.
    pub fn post_or_warn(&self, task: &Task) {
        if task.owes_post()
            && let Err(error) = self.post(task)
        {
            self.say(format!(
                "warning: {}: its ticket will be told by the next `fleet run --issues`: {error}",
                task.name()
            ));
        }
    }

    pub(in crate::ops) fn post(&self, task: &Task) -> Result<Task> {
        let Some(ticket) = task.ticket() else { return Ok(task.clone()) };
        let lock = self.lock_github(task)?;
        let task = self.empty_outbox(task, ticket, &lock)?;
        let Some(notice) = task.due_notice() else { return Ok(task) };
        let blockers =
            if notice == Notice::Park { self.awaited_by(&task, ticket)? } else { Vec::new() };
        let posting = Posting { notice, writes: writes_for(&task, ticket, notice, &blockers) };
        let is_still_due =
            |now: &Task| (now.due_notice(), now.rested_at) == (Some(notice), task.rested_at);
        self.ledger.update(task.id, |now| {
            Ok(Vec::from_iter(is_still_due(now).then_some(Event::Posting(posting))))
        })?;
        self.empty_outbox(&task, ticket, &lock)
    }

    /// Whether the task may go ahead: it has no ticket, or its ticket is now ours.
    pub(in crate::ops) fn claim(&self, task: &Task) -> Result<bool> {
        let Some(ticket) = task.ticket() else { return Ok(true) };
        let lock = self.lock_github(task)?;
        let writes = writes_for(task, ticket, Notice::Claim, &[]);
        self.ledger.record(task.id, Event::Posting(Posting { notice: Notice::Claim, writes }))?;
        Ok(self.empty_outbox(task, ticket, &lock)?.post.withheld.is_none())
    }

    /// Resumes the worker on its own commits, with the target merged in and the thread as it is now.
    pub(in crate::ops) fn unpark(&self, task: &Task) -> Result<View> {
        let (task, lock) = self.take(task.id)?;
        let view = self.view(task)?;
        let (Some(ticket), Some(course), true) =
            (view.task.ticket(), &view.task.course, view.task.is_parked())
        else {
            return Ok(view);
        };
        if let Some(reason) = crate::ops::resume::why_unreachable(&view.task) {
            return self.refuse(view.task, reason);
        } else if !self.claim(&view.task)? {
            return Ok(view);
        }
        let github = GitHub::reader(&ticket.hub);
        let thread = super::thread(&github, &github.issue(ticket.number)?, ticket, true)?;
        // Edits that the worker left uncommitted can be in the way, and are worth more than the merge.
        let merged = self.bring_in(&view, &course.into).map_err(|error| error.message);
        let message = view.task.next_message;
        self.write_message(&view.task, message, &briefs::unparked(&thread, &course.into, merged))?;
        let task = self.ledger.record(view.task.id, Event::MessageQueued(message))?;
        self.view(self.ensure_worker(task, false, &lock)?.0)
    }

    /// The tickets that its worker says it is blocked by. With none, what it needs is a person's to sort out.
    fn awaited_by(&self, task: &Task, ticket: &Ticket) -> Result<Vec<Number>> {
        let (blockers, github) =
            (ticket_text::awaited(&task.summary()), GitHub::reader(&ticket.hub));
        for &blocker in &blockers {
            let can_wait = match self.task_of(blocker)? {
                _ if task.post.awaited.contains(&blocker) => Ok(false),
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
                .course
                .iter()
                .flat_map(|course| &course.after)
                .filter(|name| seen.insert((*name).clone()))
            {
                unvisited.extend(self.ledger.find(&task.spec.repo.git_dir, name.as_str())?);
            }
        }
        Ok(seen.contains(earlier.name()))
    }

    fn empty_outbox(&self, task: &Task, ticket: &Ticket, lock: &Lock) -> Result<Task> {
        let mut task = self.ledger.task(task.id)?;
        while let Some(write) = task.post.outbox.first().cloned() {
            let event = match GitHub::writer(&ticket.hub, lock).write(ticket, &write)? {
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

fn writes_for(task: &Task, ticket: &Ticket, notice: Notice, blockers: &[Number]) -> Vec<Write> {
    let comment = || Write::Comment {
        text: tracker::notice(task, notice, blockers),
        mark: uuid::Uuid::new_v4().to_string(),
    };
    let (unready, needs_info) =
        (Write::RemoveLabel(ticket.label.clone()), String::from(NEEDS_INFO));
    match notice {
        Notice::Claim => vec![Write::Assign, Write::RemoveLabel(needs_info)],
        Notice::Park if blockers.is_empty() => {
            vec![comment(), Write::AddLabel(needs_info), unready, Write::Unassign]
        }
        Notice::Park => blockers
            .iter()
            .copied()
            .map(Write::AddBlocker)
            .chain([comment(), Write::Unassign])
            .collect(),
        Notice::Failure => vec![comment()],
        Notice::Close => vec![comment(), Write::Close],
        Notice::Release => vec![Write::Unassign],
        Notice::Reconciliation => vec![comment(), unready, Write::RemoveLabel(needs_info)],
    }
}
