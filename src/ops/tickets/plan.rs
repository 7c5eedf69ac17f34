//! Turns GitHub tickets into a plan for `fleet run --issues`: one task for each ticket, which runs
//! after the tickets that block it.

use std::collections::BTreeMap;

use fleet_model::{
    Branch, Choices, IssueNumber, NEEDS_INFO, RunSettings, TaskRequest, TaskSource, Ticket, graph,
    limits, ticket_text,
};
use serde::Serialize;

use super::relations::Relations;
use crate::briefs::tracker;
use crate::config::RunOptions;
use crate::config::plan::{Item, Plan};
use crate::error::{Code, Error, Result};
use crate::github::{GitHub, Issue};
use crate::ops::context::Context;
use crate::ops::{landing, lookup};

/// The default label of the tickets that fleet may work.
pub const READY_LABEL: &str = "ready-for-agent";

/// Tickets by number, each with the numbers of the open tickets that block it.
type Candidates = BTreeMap<IssueNumber, (Issue, Vec<IssueNumber>)>;

/// Which tickets to work, and how.
pub struct TicketQuery {
    /// The tickets that the user named. If it is empty, every ticket with `label` is meant.
    pub numbers: Vec<IssueNumber>,
    pub label: String,
    /// Whether a brief has everyone's comments, and not only those of the author and collaborators.
    pub all_comments: bool,
    pub choices: Choices,
}

/// A ticket that was asked for, and is not in the run.
#[derive(Debug, Serialize)]
pub struct LeftOut {
    pub ticket: IssueNumber,
    pub reason: String,
    /// Whether the ticket is still this user's to do, so that the run is incomplete without it.
    #[serde(skip)]
    pub is_owed: bool,
}

/// Returns the plan, and the tickets that were left out of it. This writes nothing, so a problem
/// with any ticket is found before the first ticket is claimed.
pub fn plan_of_tickets(cx: &Context, query: &TicketQuery) -> Result<(Plan, Vec<LeftOut>)> {
    let (github_repo, _) = landing::find_github_repo(cx)?;
    let github = GitHub::reader(&github_repo, cx.env());
    let login = github.login()?;
    let mut relations = Relations::new(&github);
    let roots = requested_issues(&github, &mut relations, query)?;

    let mut left_out = Vec::new();
    let mut candidates = Candidates::new();
    let is_unavailable =
        |issue: &Issue| issue.why_not_free(&login).is_some() || issue.awaits_info(&query.label);
    for (issue, blockers) in relations.leaves(roots, is_unavailable)? {
        if let Some(left) = why_left_out(cx, &issue, &login, query)? {
            left_out.push(left);
        } else {
            candidates.insert(issue.number, (issue, blockers));
        }
    }
    drop_reconciled_blockers(cx, &mut candidates);
    // This reports a cycle even among tickets that the next step leaves out.
    chain_lengths(&candidates)?;
    left_out.extend(remove_blocked_from_outside(&mut candidates));
    left_out.sort_by_key(|left| left.ticket);

    let mut items = Vec::new();
    for ((issue, blockers), chain) in candidates.values().zip(chain_lengths(&candidates)?) {
        let ticket = ticket_of(issue, &github, &login, query);
        let text = thread_text(&github, issue, &ticket, ThreadUse::FirstBrief)?;
        let mut item = item_of(ticket, text, &query.choices);
        item.settings.after = blockers.iter().map(|blocker| blocker.task_name()).collect();
        item.settings.chain = chain;
        item.settings.solo = ticket_text::builds_alone(issue.body());
        items.push(item);
    }
    Ok((Plan { into: None, items, options: RunOptions::default() }, left_out))
}

/// Fetches the issues that the query names, or else those that have its label.
fn requested_issues(
    github: &GitHub,
    relations: &mut Relations,
    query: &TicketQuery,
) -> Result<Vec<Issue>> {
    let issues = if query.numbers.is_empty() {
        github.labelled(&query.label)?
    } else {
        query.numbers.iter().map(|number| relations.ticket(*number)).collect::<Result<_>>()?
    };
    if issues.len() > limits::PLAN_TASKS {
        let problem = format!(
            "{} tickets have that label, and a run has at most {}",
            issues.len(),
            limits::PLAN_TASKS
        );
        return Err(Error::new(Code::TooMany, problem).hint("name some, or use another --label"));
    }
    Ok(issues)
}

/// Drops the blockers that a person has finished, as recorded by `fleet reconcile`. Such a ticket
/// stays open on GitHub, but blocks nothing unless this run works it again.
fn drop_reconciled_blockers(cx: &Context, candidates: &mut Candidates) {
    let in_run: Vec<_> = candidates.keys().copied().collect();
    let is_reconciled = |number: &IssueNumber| {
        !in_run.contains(number)
            && matches!(lookup::task_of_ticket(cx, *number), Ok(Some(task)) if task.is_reconciled())
    };
    for (_, blockers) in candidates.values_mut() {
        blockers.retain(|blocker| !is_reconciled(blocker));
    }
}

/// Removes and returns each ticket whose blocker is not in the run. Removing a ticket can in turn
/// remove the tickets that wait for it.
fn remove_blocked_from_outside(candidates: &mut Candidates) -> Vec<LeftOut> {
    let mut left_out = Vec::new();
    while let Some((ticket, blocker)) = candidates.iter().find_map(|(number, (_, blockers))| {
        let outside = blockers.iter().find(|blocker| !candidates.contains_key(blocker))?;
        Some((*number, *outside))
    }) {
        candidates.remove(&ticket);
        let reason = format!("it waits for #{blocker}, which is not in this run");
        left_out.push(LeftOut { ticket, reason, is_owed: true });
    }
    left_out
}

/// Returns why the issue cannot be worked now, or `None` if it can. `login` is the user's name on
/// GitHub.
fn why_left_out(
    cx: &Context,
    issue: &Issue,
    login: &str,
    query: &TicketQuery,
) -> Result<Option<LeftOut>> {
    let ticket = issue.number;
    let is_ready = issue.has_label(&query.label);
    let merged = lookup::task_of_ticket(cx, ticket)?
        .filter(|task| task.is_merged() && !task.needs_ticket_update());
    let (reason, is_owed) = match (issue.why_not_free(login), merged) {
        (Some(why), _) => (why, issue.is_open() && query.numbers.contains(&ticket)),
        (_, Some(task)) if task.is_reconciled() && !is_ready => {
            ("it was finished by hand".into(), false)
        }
        (_, Some(task)) if task.retirement().is_none() => (
            format!(
                "its work is merged, yet it is open; to work it again, run `fleet retire {}`",
                task.name()
            ),
            true,
        ),
        _ if issue.awaits_info(&query.label) => (format!("it is labelled {NEEDS_INFO}"), true),
        _ => return Ok(None),
    };
    Ok(Some(LeftOut { ticket, reason, is_owed }))
}

/// Returns, for each ticket in order, the length of the longest chain of tickets that waits for it.
/// A cycle of blockers is an error.
fn chain_lengths(candidates: &Candidates) -> Result<Vec<u32>> {
    let numbers: Vec<_> = candidates.keys().copied().collect();
    let blocker_indexes = |(_, blockers): &(Issue, Vec<IssueNumber>)| {
        blockers.iter().filter_map(|blocker| numbers.binary_search(blocker).ok()).collect()
    };
    let edges: Vec<_> = candidates.values().map(blocker_indexes).collect();
    let positions = graph::positions(&edges).map_err(|cycle| {
        let round_trip = cycle.iter().chain(&cycle[..1]);
        let names: Vec<_> = round_trip.map(|&index| format!("#{}", numbers[index])).collect();
        Error::new(Code::BadPlan, format!("there is a cycle: {}", names.join(" is blocked by ")))
            .hint("take one of these edges out, on GitHub")
    })?;
    Ok(positions.iter().map(|position| position.chain).collect())
}

/// Returns what a task records about its issue, so that later commands can update the issue.
pub(super) fn ticket_of(
    issue: &Issue,
    github: &GitHub,
    login: &str,
    query: &TicketQuery,
) -> Ticket {
    Ticket {
        github_repo: github.github_repo.clone(),
        number: issue.number,
        title: issue.title.clone(),
        label: query.label.clone(),
        login: login.into(),
        all_comments: query.all_comments,
    }
}

/// Returns the plan item for a ticket, with `text` as its brief. Anyone may be able to write an
/// issue, so only the brief comes from it, and never a check, an agent or an option.
pub(super) fn item_of(ticket: Ticket, text: String, choices: &Choices) -> Item {
    let name = ticket.number.task_name();
    let origin = format!("#{}", ticket.number);
    let request = TaskRequest {
        name: name.to_string(),
        text: text.into(),
        choices: choices.clone(),
        ..TaskRequest::default()
    };
    Item {
        name,
        request,
        settings: RunSettings::new(TaskSource::Ticket(ticket), Branch::default()),
        origin,
    }
}

/// What a ticket's thread is written out for.
#[derive(PartialEq)]
pub(super) enum ThreadUse {
    FirstBrief,
    /// A follow-up for a worker that has seen an earlier state of the thread.
    Update,
}

/// Returns the issue and its comments as text for a worker. A thread that is too long is an error.
pub(super) fn thread_text(
    github: &GitHub,
    issue: &Issue,
    ticket: &Ticket,
    purpose: ThreadUse,
) -> Result<String> {
    let is_update = purpose == ThreadUse::Update;
    let text = tracker::ticket(issue, &github.comments(issue)?, ticket.all_comments, is_update);
    if text.len() > limits::MESSAGE {
        let problem = format!(
            "the thread of #{} is longer than a brief may be, {} MiB",
            issue.number,
            limits::MESSAGE >> 20
        );
        return Err(Error::new(Code::BadInput, problem).hint("sum it up in a new ticket"));
    }
    Ok(text)
}
