//! Tells tickets how their tasks stand. Each write is recorded, made, and then struck off.

use fleet_model::{
    Event, NEEDS_INFO, Number, Task, Ticket, TicketNotice, TicketUpdate, TicketWrite, ticket_text,
};

use super::relations::Relations;
use crate::briefs::{self, tracker};
use crate::error::{Code, Result};
use crate::github::GitHub;
use crate::ledger::Ledger;
use crate::ops::context::{Context, View, refuse, view_of};
use crate::ops::recovery::{self, lock_task};
use crate::ops::{landing, lookup, worker};
use crate::system::lock::Lock;

/// What earlier runs left undone, and what has happened since, before the tickets are read.
pub fn update_all_tickets(cx: &Context) -> Result<()> {
    let mut tasks = cx.ledger.tasks(Some(&cx.repo()?.git_dir), true)?;
    tasks.retain(|task| task.ticket().is_some());
    for task in landing::refresh_prs(cx, recovery::recover_all(cx, tasks)?, true)?
        .iter()
        .filter(|task| task.needs_ticket_update())
    {
        match update_ticket(cx, task) {
            Err(error) if error.code == Code::Github => {
                cx.caller.warn(format!("{}: {error}", task.name()))
            }
            result => drop(result?),
        }
    }
    Ok(())
}

/// For a command that has done its own job, and must not fail over the ticket.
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

pub fn update_ticket(cx: &Context, task: &Task) -> Result<Task> {
    let Some(ticket) = task.ticket() else { return Ok(task.clone()) };
    let lock = landing::lock_github(&cx.ledger, task)?;
    let task = empty_outbox(cx, task, ticket, &lock)?;
    let Some(notice) = task.due_notice() else { return Ok(task) };
    let blockers =
        if notice == TicketNotice::Park { awaited_by(cx, &task, ticket)? } else { Vec::new() };
    let posting = TicketUpdate { notice, writes: writes_for(&task, ticket, notice, &blockers) };
    let is_still_due =
        |now: &Task| (now.due_notice(), now.rested_at) == (Some(notice), task.rested_at);
    cx.ledger.update(task.id, |now| {
        Ok(Vec::from_iter(is_still_due(now).then_some(Event::Posting(posting))))
    })?;
    empty_outbox(cx, &task, ticket, &lock)
}

/// Whether the task may go ahead: it has no ticket, or its ticket is now ours.
pub fn claim_ticket(cx: &Context, task: &Task) -> Result<bool> {
    let Some(ticket) = task.ticket() else { return Ok(true) };
    let lock = landing::lock_github(&cx.ledger, task)?;
    let writes = writes_for(task, ticket, TicketNotice::Claim, &[]);
    cx.ledger
        .record(task.id, Event::Posting(TicketUpdate { notice: TicketNotice::Claim, writes }))?;
    Ok(empty_outbox(cx, task, ticket, &lock)?.ticket_sync.withheld.is_none())
}

/// Resumes the worker on its own commits, with the target merged in and the thread as it is now.
pub fn unpark(cx: &Context, task: &Task) -> Result<View> {
    let (task, lock) = lock_task(cx, task.id)?;
    let view = view_of(cx, task)?;
    let (Some(ticket), Some(settings), true) =
        (view.task.ticket(), &view.task.run.settings, view.task.is_parked())
    else {
        return Ok(view);
    };
    if let Some(reason) = worker::why_unreachable(&view.task) {
        return refuse(cx, view.task, reason);
    } else if !claim_ticket(cx, &view.task)? {
        return Ok(view);
    }
    let github = GitHub::reader(&ticket.github_repo, cx.env());
    let thread = super::plan::thread(&github, &github.issue(ticket.number)?, ticket, true)?;
    // Edits that the worker left uncommitted can be in the way, and are worth more than the merge.
    let merged = landing::merge_target_in(cx, &view, &settings.into).map_err(|error| error.message);
    let message = view.task.messages.next;
    worker::write_message(
        &cx.ledger,
        &view.task,
        message,
        &briefs::unparked(&thread, &settings.into, merged),
    )?;
    let task = cx.ledger.record(view.task.id, Event::MessageQueued(message))?;
    view_of(cx, worker::ensure_worker(cx, task, false, &lock)?.0)
}

/// The tickets that its worker says it is blocked by. With none, what it needs is a person's to sort out.
fn awaited_by(cx: &Context, task: &Task, ticket: &Ticket) -> Result<Vec<Number>> {
    let (blockers, github) =
        (ticket_text::awaited(&task.summary()), GitHub::reader(&ticket.github_repo, cx.env()));
    for &blocker in &blockers {
        let can_wait = match lookup::task_of_ticket(cx, blocker)? {
            _ if task.ticket_sync.awaited.contains(&blocker) => Ok(false),
            // It was merged while this worker was at work.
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

/// The tasks also have the edges that tickets inherit from a parent.
fn comes_after(ledger: &Ledger, later: Task, earlier: &Task) -> Result<bool> {
    let (mut seen, mut unvisited) = (std::collections::HashSet::new(), vec![later]);
    while let Some(task) = unvisited.pop() {
        for name in task
            .run
            .settings
            .iter()
            .flat_map(|settings| &settings.after)
            .filter(|name| seen.insert((*name).clone()))
        {
            unvisited.extend(ledger.find(&task.spec.repo.git_dir, name.as_str())?);
        }
    }
    Ok(seen.contains(earlier.name()))
}

fn empty_outbox(cx: &Context, task: &Task, ticket: &Ticket, lock: &Lock) -> Result<Task> {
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
