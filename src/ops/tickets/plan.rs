//! Turns GitHub's tickets into a plan.

use std::collections::BTreeMap;

use fleet_model::{
    Branch, Choices, NEEDS_INFO, Number, RunSettings, TaskRequest, TaskSource, Ticket, graph,
    limits, ticket_text,
};
use serde::Serialize;

use super::relations::Relations;
use crate::briefs::tracker;
use crate::config::plan::{Item, Plan};
use crate::error::{Code, Error, Result};
use crate::github::{GitHub, Issue};
use crate::ops::context::Context;
use crate::ops::{landing, lookup};

pub const READY: &str = "ready-for-agent";

pub struct TicketQuery {
    /// With none, all that have the label.
    pub numbers: Vec<Number>,
    pub label: String,
    pub all_comments: bool,
    pub choices: Choices,
}

/// A ticket that was asked for, and is not in the run.
#[derive(Debug, Serialize)]
pub struct LeftOut {
    pub ticket: Number,
    pub reason: String,
    /// It is still to be done, and by this user.
    #[serde(skip)]
    pub is_owed: bool,
}

/// Only reads. Whatever is wrong with any ticket is found here, before one is claimed.
pub fn plan_of_tickets(cx: &Context, wanted: &TicketQuery) -> Result<(Plan, Vec<LeftOut>)> {
    let (github_repo, _) = landing::find_github_repo(cx)?;
    let github = GitHub::reader(&github_repo, cx.env());
    let (login, mut relations) = (github.login()?, Relations::new(&github));
    let roots = match wanted.numbers.is_empty() {
        true => github.labelled(&wanted.label)?,
        false => {
            wanted.numbers.iter().map(|number| relations.ticket(*number)).collect::<Result<_>>()?
        }
    };
    if roots.len() > limits::PLAN_TASKS {
        let problem = format!(
            "{} tickets have that label, and a run has at most {}",
            roots.len(),
            limits::PLAN_TASKS
        );
        return Err(Error::new(Code::TooMany, problem).hint("name some, or use another --label"));
    }
    let mut left_out = Vec::new();
    let mut open = BTreeMap::new();
    let is_hands_off =
        |issue: &Issue| issue.why_not_free(&login).is_some() || issue.awaits_info(&wanted.label);
    for (issue, blockers) in relations.leaves(roots, is_hands_off)? {
        match why_left_out(cx, &issue, &login, wanted)? {
            Some(left) => left_out.push(left),
            None => drop(open.insert(issue.number, (issue, blockers))),
        }
    }
    // A ticket that was reconciled stays open, and blocks nothing unless it is worked again.
    let in_run: Vec<_> = open.keys().copied().collect();
    let is_reconciled = |number: &Number| {
        !in_run.contains(number)
            && matches!(lookup::task_of_ticket(cx, *number), Ok(Some(task)) if task.is_reconciled())
    };
    open.values_mut().for_each(|(_, blockers)| blockers.retain(|blocker| !is_reconciled(blocker)));
    chains(&open)?;
    while let Some((ticket, blocker)) = open.iter().find_map(|(number, (_, blockers))| {
        Some((*number, *blockers.iter().find(|blocker| !open.contains_key(blocker))?))
    }) {
        open.remove(&ticket);
        left_out.push(LeftOut {
            ticket,
            reason: format!("it waits for #{blocker}, which is not in this run"),
            is_owed: true,
        });
    }
    left_out.sort_by_key(|left| left.ticket);
    let item = |((issue, blockers), chain): (&(Issue, Vec<Number>), u32)| {
        let ticket = ticket_of(issue, &github, &login, wanted);
        let text = thread(&github, issue, &ticket, false)?;
        let mut item = item_of(ticket, text, &wanted.choices);
        item.settings.after = blockers.iter().map(|blocker| blocker.task_name()).collect();
        (item.settings.chain, item.settings.solo) =
            (chain, ticket_text::builds_alone(issue.body()));
        Ok(item)
    };
    let items = open.values().zip(chains(&open)?).map(item).collect::<Result<_>>()?;
    Ok((Plan { into: None, items }, left_out))
}

fn why_left_out(
    cx: &Context,
    issue: &Issue,
    login: &str,
    wanted: &TicketQuery,
) -> Result<Option<LeftOut>> {
    let (ticket, is_ready) = (issue.number, issue.has_label(&wanted.label));
    let merged = lookup::task_of_ticket(cx, ticket)?
        .filter(|task| task.is_merged() && !task.needs_ticket_update());
    let (reason, is_owed) = match (issue.why_not_free(login), merged) {
        (Some(why), _) => (why, issue.is_open() && wanted.numbers.contains(&ticket)),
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
        _ if issue.awaits_info(&wanted.label) => (format!("it is labelled {NEEDS_INFO}"), true),
        _ => return Ok(None),
    };
    Ok(Some(LeftOut { ticket, reason, is_owed }))
}

/// How long a chain each holds up. A cycle is an error.
fn chains(open: &BTreeMap<Number, (Issue, Vec<Number>)>) -> Result<Vec<u32>> {
    let numbers: Vec<_> = open.keys().copied().collect();
    let places_of = |(_, blockers): &(Issue, Vec<Number>)| {
        blockers.iter().filter_map(|it| numbers.binary_search(it).ok()).collect()
    };
    let places =
        graph::positions(&open.values().map(places_of).collect::<Vec<_>>()).map_err(|cycle| {
            let names: Vec<_> = cycle
                .iter()
                .chain(&cycle[..1])
                .map(|&place| format!("#{}", numbers[place]))
                .collect();
            Error::new(
                Code::BadPlan,
                format!("there is a cycle: {}", names.join(" is blocked by ")),
            )
            .hint("take one of these edges out, on GitHub")
        })?;
    Ok(places.iter().map(|place| place.chain).collect())
}

pub(super) fn ticket_of(
    issue: &Issue,
    github: &GitHub,
    login: &str,
    wanted: &TicketQuery,
) -> Ticket {
    Ticket {
        github_repo: github.github_repo.clone(),
        number: issue.number,
        title: issue.title.clone(),
        label: wanted.label.clone(),
        login: login.into(),
        all_comments: wanted.all_comments,
    }
}

/// Nothing but the brief comes from the ticket: no check, agent or option.
pub(super) fn item_of(ticket: Ticket, text: String, choices: &Choices) -> Item {
    let (name, origin) = (ticket.number.task_name(), format!("#{}", ticket.number));
    let order = TaskRequest {
        name: name.to_string(),
        text,
        choices: choices.clone(),
        ..TaskRequest::default()
    };
    Item {
        name,
        order,
        settings: RunSettings::new(TaskSource::Ticket(ticket), Branch::default()),
        origin,
    }
}

pub(super) fn thread(
    github: &GitHub,
    issue: &Issue,
    ticket: &Ticket,
    is_update: bool,
) -> Result<String> {
    match tracker::ticket(issue, &github.comments(issue)?, ticket.all_comments, is_update) {
        text if text.len() <= limits::MESSAGE => Ok(text),
        _ => Err(Error::new(
            Code::BadInput,
            format!(
                "the thread of #{} is longer than a brief may be, {} MiB",
                issue.number,
                limits::MESSAGE >> 20
            ),
        )
        .hint("sum it up in a new ticket")),
    }
}
