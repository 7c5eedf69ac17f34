//! Keeps each ticket on GitHub up to date with its task: assignee, labels, comments and closing.
//!
//! The writes go through an outbox in the ledger. They are recorded first, then made on GitHub, and
//! then marked as made. Each is safe to repeat, so a later command finishes what a crash cut short.

use std::collections::HashSet;

use fleet_model::{
    Event, IssueNumber, NEEDS_INFO, Task, Ticket, TicketNotice, TicketUpdate, TicketWrite,
    ticket_text,
};

use super::plan::{ThreadUse, thread_text};
use super::relations::Relations;
use crate::briefs::{self, tracker};
use crate::error::{Code, Result};
use crate::github::GitHub;
use crate::ledger::{Ledger, Retired};
use crate::ops::context::{Context, View, refuse, view_of};
use crate::ops::landing::PrRefresh;
use crate::ops::recovery::{self, lock_task};
use crate::ops::worker::Restart;
use crate::ops::{landing, lookup, worker};
use crate::system::lock::Lock;

/// Makes every update that the repository's tickets are owed. A run calls this before it reads the
/// tickets, so that they reflect earlier runs. An error from GitHub about a ticket is a warning.
pub fn update_all_tickets(cx: &Context) -> Result<()> {
    let mut tasks = cx.ledger.tasks(Some(&cx.repo()?.git_dir), Retired::Include)?;
    tasks.retain(|task| task.ticket().is_some());
    let tasks = landing::refresh_prs(cx, recovery::recover_all(cx, tasks)?, PrRefresh::All)?;
    for task in tasks.iter().filter(|task| task.needs_ticket_update()) {
        match update_ticket(cx, task) {
            Ok(_) => {}
            Err(error) if error.code == Code::Github => {
                cx.caller.warn(format!("{}: {error}", task.name()))
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Updates the ticket if it needs that, and only warns of a failure. This is for a command such as
/// `fleet merge`, whose own work has succeeded by then.
pub fn update_ticket_or_warn(cx: &Context, task: &Task) {
    if task.needs_ticket_update()
        && let Err(error) = update_ticket(cx, task)
    {
        cx.caller.warn(format!(
            "{}: its ticket will be told by the next `fleet run --issues`: {error}",
            task.name()
        ));
    }
}

/// Makes the writes that are left in the outbox, and then posts the notice that is due, if any.
/// Returns the updated task. A task without a ticket is returned as it is.
pub fn update_ticket(cx: &Context, task: &Task) -> Result<Task> {
    let Some(ticket) = task.ticket() else { return Ok(task.clone()) };
    let lock = landing::lock_github(&cx.ledger, task)?;
    let task = flush_outbox(cx, task, ticket, &lock)?;
    let Some(notice) = task.due_notice() else { return Ok(task) };
    let blockers =
        if notice == TicketNotice::Park { awaited_by(cx, &task, ticket)? } else { Vec::new() };
    let update = TicketUpdate { notice, writes: writes_for(&task, ticket, notice, &blockers) };
    let is_still_due =
        |now: &Task| (now.due_notice(), now.last_rest) == (Some(notice), task.last_rest);
    cx.ledger.update(task.id, |now| {
        Ok(Vec::from_iter(is_still_due(now).then_some(Event::Posting(update))))
    })?;
    flush_outbox(cx, &task, ticket, &lock)
}

/// Assigns the task's ticket to the user. Returns whether the task may go ahead, which it may also
/// if it has no ticket. It may not if the ticket has been closed or taken by someone else.
pub fn claim_ticket(cx: &Context, task: &Task) -> Result<bool> {
    let Some(ticket) = task.ticket() else { return Ok(true) };
    let lock = landing::lock_github(&cx.ledger, task)?;
    let writes = writes_for(task, ticket, TicketNotice::Claim, &[]);
    cx.ledger
        .record(task.id, Event::Posting(TicketUpdate { notice: TicketNotice::Claim, writes }))?;
    Ok(flush_outbox(cx, task, ticket, &lock)?.ticket_sync.claim_failure.is_none())
}

/// Resumes a parked task. The worker keeps its commits, gets the target merged in, and is sent the
/// ticket's thread as it is now. Does nothing if the task is not parked or the claim fails.
pub fn unpark(cx: &Context, task: &Task) -> Result<View> {
    let (task, lock) = lock_task(cx, task.id)?;
    let view = view_of(cx, task)?;
    let (Some(ticket), Some(settings)) = (view.task.ticket(), &view.task.run.settings) else {
        return Ok(view);
    };
    if !view.task.is_parked() {
        return Ok(view);
    }
    if let Some(reason) = worker::why_unreachable(&view.task) {
        return refuse(cx, view.task, reason);
    }
    if !claim_ticket(cx, &view.task)? {
        return Ok(view);
    }
    let github = GitHub::reader(&ticket.github_repo, cx.env());
    let thread = thread_text(&github, &github.issue(ticket.number)?, ticket, ThreadUse::Update)?;
    // The worker's uncommitted edits can make the merge fail. They matter more than the merge, so
    // the worker is only told of the failure.
    let merged = landing::merge_target_in(cx, &view, &settings.into).map_err(|error| error.message);
    let message = view.task.messages.next;
    let text = briefs::unparked(&thread, &settings.into, merged);
    worker::write_message(&cx.ledger, &view.task, message, &text)?;
    let task = cx.ledger.record(view.task.id, Event::MessageQueued(message))?;
    view_of(cx, worker::ensure_worker(cx, task, Restart::KeepConversation, &lock)?.0)
}

/// Returns the tickets that the worker says it is blocked by, if the task can wait for all of them.
/// An empty list means that a person has to answer the worker.
fn awaited_by(cx: &Context, task: &Task, ticket: &Ticket) -> Result<Vec<IssueNumber>> {
    let blockers = task.blocked_on().map(ticket_text::awaited).unwrap_or_default();
    let github = GitHub::reader(&ticket.github_repo, cx.env());
    for &blocker in &blockers {
        let blockers_task = lookup::task_of_ticket(cx, blocker)?;
        // A task waits only once for each ticket, or it could be parked and resumed for ever.
        if task.ticket_sync.awaited.contains(&blocker) {
            return Ok(Vec::new());
        }
        let can_wait = match blockers_task {
            // The blocker was merged while this worker was at work, so the wait ends at once.
            Some(other) if other.is_merged() => Ok(true),
            Some(other) if comes_after(&cx.ledger, other.clone(), task)? => Ok(false),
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

/// Returns whether `later` waits for `earlier`, directly or through other tasks. Unlike GitHub's
/// record, the tasks' settings include the blockers that a ticket inherits from its parent.
fn comes_after(ledger: &Ledger, later: Task, earlier: &Task) -> Result<bool> {
    let mut seen = HashSet::new();
    let mut unvisited = vec![later];
    while let Some(task) = unvisited.pop() {
        let Some(settings) = &task.run.settings else { continue };
        for name in &settings.after {
            if seen.insert(name.clone()) {
                unvisited.extend(ledger.find(&task.spec.repo.git_dir, name.as_str())?);
            }
        }
    }
    Ok(seen.contains(earlier.name()))
}

/// Makes the outbox's writes in order, and records each. A claim that fails is recorded as
/// withheld, unless the task is retired.
fn flush_outbox(cx: &Context, task: &Task, ticket: &Ticket, lock: &Lock) -> Result<Task> {
    let mut task = cx.ledger.task(task.id)?;
    while let Some(write) = task.ticket_sync.outbox.first().cloned() {
        let event =
            match GitHub::writer(&ticket.github_repo, lock, cx.env()).write(ticket, &write)? {
                Some(why) if task.retirement().is_none() => {
                    Event::TicketWithheld(format!("#{} is left alone: {why}", ticket.number))
                }
                _ => Event::Posted(write),
            };
        task = cx.ledger.record(task.id, event)?;
    }
    Ok(task)
}

/// Returns the writes that make up a notice. `blockers` are the tickets that a parked
/// task waits for.
fn writes_for(
    task: &Task,
    ticket: &Ticket,
    notice: TicketNotice,
    blockers: &[IssueNumber],
) -> Vec<TicketWrite> {
    let comment = || TicketWrite::Comment {
        text: tracker::notice(task, notice, blockers),
        mark: uuid::Uuid::new_v4().to_string(),
    };
    let remove_ready_label = TicketWrite::RemoveLabel(ticket.label.clone());
    let needs_info = String::from(NEEDS_INFO);
    match notice {
        TicketNotice::Claim => vec![TicketWrite::Assign, TicketWrite::RemoveLabel(needs_info)],
        TicketNotice::Park if blockers.is_empty() => {
            vec![
                comment(),
                TicketWrite::AddLabel(needs_info),
                remove_ready_label,
                TicketWrite::Unassign,
            ]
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
            vec![comment(), remove_ready_label, TicketWrite::RemoveLabel(needs_info)]
        }
    }
}
