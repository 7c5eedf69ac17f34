//! Starts a goal in two steps. [`plan_goal`] checks everything and changes nothing, so that a dry
//! run can show its result. [`begin_goal`] then creates the goal's branch and records its tasks.

use std::time::Duration;

use fleet_model::goal::{GoalEvent, GoalTerms, Seat};
use fleet_model::text::one_line;
use fleet_model::{
    Branch, Choices, Cursor, Event, MachineName, RunSettings, Safeguards, Task, TaskId, TaskName,
    TaskRequest, TaskSource, add_new,
};
use jiff::Timestamp;

use crate::config::plan::Item;
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::ledger::{Retired, TaskEntry};
use crate::ops::accounts::{self, Router};
use crate::ops::context::{Context, DriverLock};
use crate::ops::lookup::{self, goal_of};
use crate::ops::recovery::RetireMode;
use crate::ops::{far, retire, spawn};
use crate::system::files;

const MOST_IMPLEMENTERS: usize = 16;

/// The bytes that a goal needs beyond its worktrees, for builds, logs and the agents' transcripts.
const SPARE_DISK: u64 = 512 << 20;

/// How many words of the goal's text go into the default name of its branch.
const WORDS_IN_BRANCH: usize = 5;

/// The options of `fleet goal start`.
pub struct GoalOptions {
    /// What the goal is to achieve. It becomes the advisor's brief.
    pub text: String,
    /// What the goal's tasks and branch are named for. `None` means the default names.
    pub name: Option<TaskName>,
    /// The advisor's agent, model and profile.
    pub advisor: Choices,
    /// The same for each implementer. There is at least one.
    pub implementers: Vec<Choices>,
    /// The same for the reviewer of each implementer's work. With `None`, there is no review.
    pub reviewer: Option<Choices>,
    pub checks: Vec<String>,
    /// The checks that only the goal's end has to pass.
    pub final_checks: Vec<String>,
    /// The limit on the advisor's replies.
    pub rounds: Option<u32>,
    /// The limit on the goal's duration, without its pauses.
    pub time: Option<Duration>,
    /// The milestone at which the goal first pauses for the operator.
    pub checkpoint: Option<String>,
    /// Whether the goal ends as `escalated` where it would otherwise pause.
    pub relay: bool,
    /// The revision that the goal's branch starts from.
    pub base: Option<String>,
    /// The name of the goal's branch. With `None`, it is made from `name` or `text`.
    pub branch: Option<Branch>,
    /// Whether the goal's agents are unattended. `None` leaves that to the configuration.
    pub unattended: Option<bool>,
    /// Whether the terms are strict. `None` leaves that to the configuration and to `unattended`.
    pub strict: Option<bool>,
    /// The machines for the implementers. The advisor, which only reads, runs on this one.
    pub machines: Vec<MachineName>,
    /// Whether to start even if the disk seems too full.
    pub ignores_disk: bool,
}

/// A goal that has been checked, and not yet recorded.
pub struct GoalPlan {
    /// Each seat, with its task as it will be and the events that create it. The advisor is first.
    pub seats: Vec<(Seat, Task, Vec<Event>)>,
    /// The last goal's tasks. They have to be retired first, since the new goal may use their names.
    predecessors: Vec<Task>,
}

/// Checks that the goal can start, and works out its branch and its tasks. Changes nothing.
pub fn plan_goal(cx: &Context, options: GoalOptions) -> Result<GoalPlan> {
    if options.implementers.len() > MOST_IMPLEMENTERS {
        let problem = format!(
            "{} implementers were named, and a goal has at most {MOST_IMPLEMENTERS}",
            options.implementers.len()
        );
        return Err(Error::new(Code::TooMany, problem)
            .hint("for many tasks that are known beforehand, write a plan"));
    }
    cx.freeze_project_settings()?;
    let predecessors = predecessors(cx)?;
    let config = cx.config()?;
    let branch = match &options.branch {
        Some(branch) => spawn::ensure_new_branch(cx, branch).map(|()| branch.clone())?,
        None => match &options.name {
            Some(name) => unused_branch(cx, &format!("fleet/for-{name}"))?,
            None => unused_branch(cx, &branch_stem(&options.text))?,
        },
    };
    let settings = RunSettings {
        review: options.reviewer.is_some(),
        reviewer: options.reviewer.clone().unwrap_or_default(),
        machines: options.machines.clone(),
        ..RunSettings::new(TaskSource::Goal, branch.clone())
    };
    let (seats, items): (Vec<_>, Vec<_>) = seat_items(&options, &settings)?.into_iter().unzip();
    let specs = spawn::preview_specs(cx, &items, &config)?;
    if settings.review {
        let first_implementer = &specs[1];
        let router = Router::for_review(
            &far::likely_machine(&config, &options.machines)?,
            cx.users_config()?,
            first_implementer,
            &settings.reviewer,
            cx.env(),
        )?;
        accounts::preview_routes(cx, &router, 1)?;
    }
    let base = specs[0].base.clone();
    if !options.ignores_disk {
        // Each seat has a worktree, and a merge and a review each need one more.
        let worktrees = seats.len() as u64 + 2;
        ensure_room(cx, worktrees * cx.repo()?.checkout_size(&base)? + SPARE_DISK)?;
    }

    let terms = GoalTerms {
        title: one_line(&options.text, 200),
        branch: branch.clone(),
        base,
        implementers: seats[1..].to_vec(),
        rounds: options.rounds,
        deadline: options.time.and_then(|time| Timestamp::now().checked_add(time).ok()),
        relay: options.relay,
        name: options.name,
        final_checks: options.final_checks,
    };
    let mut goal_events = vec![Event::Goal(GoalEvent::Begun(terms))];
    if let Some(milestone) = options.checkpoint {
        goal_events.push(Event::Goal(GoalEvent::Armed(milestone)));
    }

    let mut plan = GoalPlan { seats: Vec::new(), predecessors };
    for ((seat, item), spec) in seats.into_iter().zip(items).zip(specs) {
        if !plan.predecessors.iter().any(|task| *task.name() == item.name) {
            cx.ledger.ensure_free(&spec.repo.git_dir, &item.name)?;
        }
        // A seat starts from the goal's branch, which did not exist for the preview above.
        let request = TaskRequest { base: Some(branch.reference()), ..item.request };
        let mut events = if seat.is_advisor() {
            goal_events.clone()
        } else {
            vec![Event::Enrolled(Box::new(item.settings))]
        };
        events.push(Event::Planned { spec: Box::new(spec.clone()), request: Box::new(request) });
        let mut task = Task::planned(TaskId::default(), spec, Timestamp::now());
        for event in &events {
            task.apply(event, Cursor::default(), Timestamp::now());
        }
        plan.seats.push((seat, task, events));
    }
    Ok(plan)
}

/// Returns each seat with its plan item, the advisor first. An implementer's brief is empty until
/// the advisor gives it an instruction.
fn seat_items(options: &GoalOptions, settings: &RunSettings) -> Result<Vec<(Seat, Item)>> {
    let seat_item = |seat: Seat, choices: &Choices| {
        let name = seat.task_name(options.name.as_ref()).map_err(|why| {
            Error::new(Code::BadInput, format!("the {seat}'s task cannot be named so: {why}"))
                .hint("choose a shorter --name")
        })?;
        // The advisor's checks run only on the goal's whole branch, at the end.
        let mut checks = options.checks.clone();
        if seat.is_advisor() {
            add_new(&mut checks, options.final_checks.iter().cloned());
        }
        let request = TaskRequest {
            name: name.to_string(),
            text: (if seat.is_advisor() { options.text.clone() } else { String::new() }).into(),
            choices: Choices { unattended: options.unattended, ..choices.clone() },
            base: options.base.clone(),
            checks,
            no_commit: true,
            machines: if seat.is_advisor() { Vec::new() } else { options.machines.clone() },
            safeguards: Safeguards { strict: options.strict, ..Safeguards::default() },
            ..TaskRequest::default()
        };
        let origin = format!("the {seat}");
        Ok((seat, Item { name, request, settings: settings.clone(), origin }))
    };
    let implementers = (1..).map(Seat::implementer).zip(&options.implementers);
    let seats = [(Seat::advisor(), &options.advisor)].into_iter().chain(implementers);
    seats.map(|(seat, choices)| seat_item(seat, choices)).collect()
}

/// Retires the last goal's tasks, creates the branch, and records the new tasks. It starts no
/// worker. If the tasks cannot be recorded, the branch is deleted again.
pub fn begin_goal(
    cx: &Context,
    GoalPlan { seats, predecessors }: GoalPlan,
    _held: &DriverLock,
) -> Result<()> {
    for task in &predecessors {
        retire::retire(
            cx,
            task,
            if !task.spec.has_branch() { RetireMode::Abandon } else { RetireMode::IfSafe },
        )?;
        if let Some(last) =
            task.goal.as_ref().filter(|last| last.tip != last.terms.base && !task.is_merged())
        {
            cx.caller.say(format!(
                "The last goal is retired. fleet has not landed its work, which stays on {}.",
                last.terms.branch
            ));
        }
    }
    let (_, advisor, _) = &seats[0];
    let GoalTerms { branch, base, .. } = &goal_of(advisor).terms;
    let repo = Repo::new(&advisor.spec.repo, cx.env());
    repo.keep(&branch.reference(), base)?;
    let entries = seats
        .iter()
        .map(|(_, task, events)| (TaskEntry::New(Box::new(task.spec.clone())), events.clone()));
    cx.ledger
        .register(entries.collect())
        .inspect_err(|_| drop(repo.delete_branch_at(branch, base)))
        .map(drop)
}

/// Returns the last goal's tasks that are not retired. It is an error if that goal has not ended,
/// or if retiring one of its tasks would lose work.
fn predecessors(cx: &Context) -> Result<Vec<Task>> {
    if let Some(goal) = lookup::find_advisor(cx)?.as_ref().and_then(Task::live_goal) {
        let error = Error::new(
            Code::Busy,
            format!("this repository has a goal that has not ended: {}", goal.terms.title),
        );
        return Err(error.hint(
            "see `fleet goal status`; `fleet goal resume` continues one with no driver, \
             and `fleet goal abort` ends it",
        ));
    }
    let mut tasks = lookup::find_tasks(cx, &[], Retired::Exclude)?;
    tasks.retain(Task::belongs_to_goal);
    for view in retire::with_retire_refusals(cx, tasks.clone())? {
        if view.task.spec.has_branch()
            && let Some(why) = &view.refusal
        {
            let name = view.task.name();
            let problem = format!("{name}, of the last goal, has work that is not merged: {why}");
            return Err(Error::new(Code::Busy, problem).hint(format!(
                "see `fleet diff {name}`; `fleet retire {name} --abandon` saves it \
                 and frees the name"
            )));
        }
    }
    Ok(tasks)
}

/// Makes a branch name from the goal's first words, such as `fleet/for-fix-the-parser`.
fn branch_stem(goal: &str) -> String {
    let words = goal
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| (1..=30).contains(&word.len()))
        .take(WORDS_IN_BRANCH);
    ["fleet/for"].into_iter().chain(words).collect::<Vec<_>>().join("-").to_lowercase()
}

/// Returns the branch `stem`, with a number added if that branch exists.
fn unused_branch(cx: &Context, stem: &str) -> Result<Branch> {
    let (mut branch, mut nth) = (Branch(stem.into()), 1);
    while cx.repo()?.resolve(&branch.reference())?.is_some() {
        nth += 1;
        branch = Branch(format!("{stem}-{nth}"));
    }
    Ok(branch)
}

/// Fails if the worktrees' disk is known to have fewer than `needed` bytes free.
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
    Err(Error::new(Code::LowDisk, problem).hint(
        "free some with `fleet retire` or `fleet doctor --fix`, use fewer implementers, \
         or pass --force",
    ))
}
