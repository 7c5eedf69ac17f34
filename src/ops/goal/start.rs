//! Checks all that a goal needs, and then makes its branch and its tasks.

use std::time::Duration;

use fleet_model::goal::{GoalEvent, GoalTerms, Seat};
use fleet_model::text::one_line;
use fleet_model::{
    Branch, Choices, Cursor, Event, RunSettings, Task, TaskId, TaskRequest, TaskSource,
};
use jiff::Timestamp;

use crate::config::plan::Item;
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::ledger::TaskEntry;
use crate::ops::accounts::{self, Router};
use crate::ops::context::{Context, RunLock};
use crate::ops::lookup::{self, goal_of};
use crate::ops::{retire, spawn};
use crate::system::files;

const MOST_IMPLEMENTERS: usize = 16;

/// For builds, logs and the agents' records.
const SPARE_DISK: u64 = 512 << 20;

const WORDS_IN_BRANCH: usize = 5;

pub struct GoalOptions {
    pub text: String,
    pub advisor: Option<String>,
    /// With none, one of the default agent.
    pub implementers: Vec<String>,
    pub reviewer: Option<String>,
    pub checks: Vec<String>,
    pub rounds: Option<u32>,
    pub time: Option<Duration>,
    pub checkpoint: Option<String>,
    pub relay: bool,
    pub base: Option<String>,
    pub branch: Option<Branch>,
    pub ignores_disk: bool,
}

/// Each seat's task as it will be, the advisor's first, and the events that make it so.
pub struct GoalPlan {
    pub seats: Vec<(Seat, Task, Vec<Event>)>,
    /// What is left of the last goal.
    predecessors: Vec<Task>,
}

/// Changes nothing.
pub fn plan_goal(cx: &Context, request: GoalOptions) -> Result<GoalPlan> {
    if request.implementers.len() > MOST_IMPLEMENTERS {
        let problem = format!(
            "{} implementers were named, and a goal has at most {MOST_IMPLEMENTERS}",
            request.implementers.len()
        );
        return Err(Error::new(Code::TooMany, problem)
            .hint("for many tasks that are known beforehand, write a plan"));
    }
    cx.freeze_project_settings()?;
    let (predecessors, config) = (predecessors(cx)?, cx.config()?);
    let agents = if request.implementers.is_empty() {
        vec![None]
    } else {
        request.implementers.into_iter().map(Some).collect()
    };
    let implementers: Vec<_> = (1..=agents.len()).map(Seat::implementer).collect();
    let branch = match request.branch {
        Some(branch) => spawn::ensure_new_branch(cx, &branch).map(|()| branch)?,
        None => branch_for(cx, &request.text)?,
    };
    let reviewer = Choices { agent: request.reviewer, ..Choices::default() };
    let settings = RunSettings {
        review: reviewer.agent.is_some(),
        reviewer,
        ..RunSettings::new(TaskSource::Goal, branch.clone())
    };
    let seats: Vec<_> = [Seat::advisor()].into_iter().chain(implementers.clone()).collect();
    let item = |(seat, agent): (&Seat, Option<String>)| {
        let (name, text) = (
            seat.task_name(),
            if seat.is_advisor() { request.text.clone() } else { String::new() },
        );
        let choices = Choices { agent, ..Choices::default() };
        let order = TaskRequest {
            name: name.to_string(),
            text,
            choices,
            base: request.base.clone(),
            checks: request.checks.clone(),
            no_commit: true,
            ..TaskRequest::default()
        };
        Item { name, order, settings: settings.clone(), origin: format!("the {seat}") }
    };
    let items: Vec<_> =
        seats.iter().zip([request.advisor].into_iter().chain(agents)).map(item).collect();
    let specs = spawn::preview_specs(cx, &items, &config)?;
    if settings.review {
        accounts::preview_routes(
            cx,
            &Router::for_review(cx.users_config()?, &specs[1], &settings.reviewer, cx.env())?,
            1,
        )?;
    }
    if !request.ignores_disk {
        // A merge and a review each take a checkout too.
        ensure_room(
            cx,
            (seats.len() as u64 + 2) * cx.repo()?.bytes_in(&specs[0].base)? + SPARE_DISK,
        )?;
    }
    let deadline = request.time.and_then(|time| Timestamp::now().checked_add(time).ok());
    let (title, base) = (one_line(&request.text, 200), specs[0].base.clone());
    let terms = GoalTerms {
        title,
        branch: branch.clone(),
        base,
        implementers,
        rounds: request.rounds,
        deadline,
        relay: request.relay,
    };
    let begun: Vec<_> = [GoalEvent::Begun(terms)]
        .into_iter()
        .chain(request.checkpoint.map(GoalEvent::Armed))
        .map(Event::Goal)
        .collect();
    let mut goal_plan = GoalPlan { seats: Vec::new(), predecessors };
    for ((seat, Item { name, order, settings, .. }), spec) in
        seats.into_iter().zip(items).zip(specs)
    {
        if !goal_plan.predecessors.iter().any(|task| *task.name() == name) {
            cx.ledger.ensure_free(&spec.repo.git_dir, &name)?;
        }
        let planned = Event::Planned {
            spec: Box::new(spec.clone()),
            order: Box::new(TaskRequest { base: Some(branch.reference()), ..order }),
        };
        let events = if seat.is_advisor() {
            [&begun[..], &[planned]].concat()
        } else {
            vec![Event::Enrolled(Box::new(settings)), planned]
        };
        let mut task = Task::planned(TaskId::default(), spec, Timestamp::now());
        events.iter().for_each(|event| task.apply(event, Cursor::default(), Timestamp::now()));
        goal_plan.seats.push((seat, task, events));
    }
    Ok(goal_plan)
}

pub fn begin_goal(
    cx: &Context,
    GoalPlan { seats, predecessors }: GoalPlan,
    _held: &RunLock,
) -> Result<()> {
    for task in &predecessors {
        retire::retire(cx, task, !task.spec.has_branch())?;
        if let Some(last) =
            task.goal.as_ref().filter(|last| last.tip != last.terms.base && !task.is_merged())
        {
            cx.caller.say(format!(
                "The last goal is retired. fleet has not landed its work, which stays on {}.",
                last.terms.branch
            ));
        }
    }
    let GoalTerms { branch, base, .. } = &goal_of(&seats[0].1).terms;
    let repo = Repo::new(&seats[0].1.spec.repo, cx.env());
    repo.keep(&branch.reference(), base)?;
    let entries = seats
        .iter()
        .map(|(_, task, events)| (TaskEntry::New(Box::new(task.spec.clone())), events.clone()));
    cx.ledger
        .register(entries.collect())
        .inspect_err(|_| drop(repo.delete_branch_at(branch, base)))
        .map(drop)
}

/// They give up their names, if that loses nothing.
fn predecessors(cx: &Context) -> Result<Vec<Task>> {
    if let Some(goal) = lookup::find_advisor(cx)?.as_ref().and_then(Task::live_goal) {
        let error = Error::new(
            Code::Busy,
            format!("this repository has a goal that has not ended: {}", goal.terms.title),
        );
        return Err(error.hint("see `fleet goal status`; `fleet goal resume` continues one with no driver, and `fleet goal abort` ends it"));
    }
    let mut tasks = lookup::find_tasks(cx, &[], false)?;
    tasks.retain(Task::is_of_goal);
    for view in retire::with_retire_refusals(cx, tasks.clone())?
        .iter()
        .filter(|view| view.task.spec.has_branch())
    {
        if let (Some(why), name) = (&view.refusal, view.task.name()) {
            let error = Error::new(
                Code::Busy,
                format!("{name}, of the last goal, has work that is not merged: {why}"),
            );
            return Err(error.hint(format!("see `fleet diff {name}`; `fleet retire {name} --abandon` saves it and frees the name")));
        }
    }
    Ok(tasks)
}

fn branch_for(cx: &Context, goal: &str) -> Result<Branch> {
    let words = goal
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| (1..=30).contains(&word.len()))
        .take(WORDS_IN_BRANCH);
    let stem = ["fleet/for"].into_iter().chain(words).collect::<Vec<_>>().join("-").to_lowercase();
    let (mut branch, mut nth) = (Branch(stem.clone()), 1);
    while cx.repo()?.resolve(&branch.reference())?.is_some() {
        nth += 1;
        branch = Branch(format!("{stem}-{nth}"));
    }
    Ok(branch)
}

fn ensure_room(cx: &Context, needed: u64) -> Result<()> {
    let Some(free) = files::free_bytes(&cx.home.worktrees).filter(|free| *free < needed) else {
        return Ok(());
    };
    let problem = format!(
        "the goal needs about {} MiB under {}, where {} MiB are free",
        needed >> 20,
        cx.home.worktrees.display(),
        free >> 20
    );
    Err(Error::new(Code::LowDisk, problem).hint("free some with `fleet retire` or `fleet doctor --fix`, use fewer implementers, or pass --force"))
}
