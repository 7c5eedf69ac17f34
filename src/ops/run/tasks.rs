//! Which tasks a run has, and what the ledger must record for that. Every mistake is found here,
//! before anything is written.

use std::collections::HashSet;

use fleet_model::text::digest;
use fleet_model::{
    Branch, Choices, CommitId, Cursor, Event, LandBy, Landing, MergeStage, Phase, RunSettings,
    Spec, Task, TaskId, TaskSource, Terms, add_new,
};
use jiff::Timestamp;

use crate::config::plan::{Item, Plan};
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::ledger::TaskEntry;
use crate::ops::accounts::{self, Router};
use crate::ops::context::Context;
use crate::ops::{landing, lookup, merge, recovery, retire, spawn};

/// The flags, which beat the plan.
#[derive(Default)]
pub struct Overrides {
    pub into: Option<Branch>,
    pub land: Option<LandBy>,
    pub squash: bool,
    pub no_review: bool,
    pub reviewer: Option<String>,
    pub checks: Vec<String>,
}

impl Overrides {
    fn apply(&self, settings: &mut RunSettings) {
        settings.into = self.into.clone().unwrap_or(settings.into.clone());
        settings.is_target_named |= self.into.is_some();
        settings.land = self.land.unwrap_or(settings.land);
        settings.squash |= self.squash;
        settings.review &= !self.no_review;
        if self.reviewer.is_some() {
            settings.reviewer = Choices { agent: self.reviewer.clone(), ..Choices::default() };
        }
    }
}

#[derive(Default)]
pub struct RunTasks {
    pub members: Vec<Member>,
    /// Of everything that decides what the workers are told, and how their work is judged.
    pub digest: String,
    /// One for each permission mode in which an agent of the run can stop at a prompt.
    pub prompt_warnings: Vec<String>,
    /// Planned by an earlier run of this plan, and no longer in it.
    dropped: Vec<Task>,
}

pub struct Member {
    /// As it will be once it is enrolled.
    pub task: Task,
    is_new: bool,
    events: Vec<Event>,
}

impl Member {
    fn of(mut task: Task, is_new: bool, events: Vec<Event>) -> Self {
        events.iter().for_each(|event| task.apply(event, Cursor::default(), Timestamp::now()));
        Self { task, is_new, events }
    }
}

pub fn tasks_of_spawned(cx: &Context, overrides: &Overrides) -> Result<RunTasks> {
    let mut tasks = lookup::find_tasks(cx, &[], false)?;
    tasks.retain(|task| task.spec.headless.is_none() && !task.is_of_goal());
    let mut members: Vec<Member> = Vec::new();
    for task in tasks {
        let into = merge::target_of(cx, &task, overrides.into.as_ref())?;
        let mut settings = task
            .run
            .settings
            .clone()
            .unwrap_or_else(|| RunSettings::new(TaskSource::Spawned, into));
        // A task that is built on another goes where that one goes, and after it.
        let parent = members
            .iter()
            .map(|it| &it.task)
            .find(|it| it.spec.has_branch() && task.origin() == Some(&it.spec.branch.reference()));
        if let Some((parent, theirs)) = parent
            .filter(|_| task.run.settings.is_none())
            .and_then(|it| Some((it, it.run.settings.as_ref()?)))
        {
            (settings.into, settings.after) = (theirs.into.clone(), vec![parent.name().clone()]);
        }
        overrides.apply(&mut settings);
        let mut terms = task.spec.terms();
        add_new(&mut terms.acceptance.checks, overrides.checks.iter().cloned());
        spawn::ensure_usable(&terms.acceptance)?;
        let events = change_of_settings(&task, settings)
            .into_iter()
            .chain(change_of_terms(&task, terms))
            .collect();
        members.push(Member::of(task, false, events));
    }
    let terms: Vec<_> = members
        .iter()
        .map(|it| (it.task.name(), it.task.run.settings.as_ref().map(as_digested)))
        .collect();
    if overrides.land == Some(LandBy::Pr) {
        landing::find_github_repo(cx)?;
    }
    let digest = digest(serde_json::json!(terms).to_string() + &overrides.checks.join("\n"));
    validate(cx, RunTasks { digest, members, ..RunTasks::default() })
}

pub fn tasks_of_plan(
    cx: &Context,
    Plan { into, mut items }: Plan,
    overrides: &Overrides,
) -> Result<RunTasks> {
    let (git_dir, config) = (&cx.repo()?.git_dir, cx.config()?);
    let source = items.first().map(|item| item.settings.source.clone());
    let mut earlier = cx.ledger.tasks(Some(git_dir), true)?;
    earlier.retain(|task| {
        task.run
            .settings
            .as_ref()
            .zip(source.as_ref())
            .is_some_and(|(it, source)| it.source.is_same_plan(source))
    });
    // Once all of a plan is merged, the same file may be used for another branch.
    let is_unfinished = earlier.iter().any(|task| task.retirement().is_none() && !task.is_merged());
    let is_target_named = into.is_some();
    let first_runs = earlier.iter().rev().filter(|task| is_unfinished || is_among(task, &items));
    let into = match overrides
        .into
        .clone()
        .or(into)
        .or(first_runs.filter_map(|it| it.run.settings.as_ref()).map(|it| it.into.clone()).next())
    {
        Some(into) => into,
        None => merge::callers_branch(cx)?,
    };
    let land = overrides.land.or(items.first().map(|item| item.settings.land));
    let (tip, base) = match land
        .filter(|land| *land == LandBy::Pr)
        .map(|_| landing::find_github_repo(cx))
        .transpose()?
    {
        Some((github_repo, _)) => {
            (landing::tracked_tip(cx, &github_repo.remote, &into)?, into.on(&github_repo.remote))
        }
        None => (merge::tip_of(cx, &into)?, into.reference()),
    };
    for Item { order, settings, .. } in &mut items {
        (settings.into, settings.is_target_named) = (into.clone(), is_target_named);
        overrides.apply(settings);
        order.checks.extend(overrides.checks.iter().cloned());
        order.base.get_or_insert_with(|| base.clone());
    }
    let specs = spawn::preview_specs(cx, &items, &config)?;
    let terms: Vec<_> = items
        .iter()
        .map(|it| {
            (&it.order, RunSettings { source: TaskSource::Spawned, ..as_digested(&it.settings) })
        })
        .collect();
    let digest = digest(serde_json::json!([terms, config.checks, config.setup]).to_string());

    let names: HashSet<_> = items.iter().map(|item| item.name.clone()).collect();
    let unfinished: Vec<_> =
        earlier.iter().filter(|task| task.retirement().is_none() && !task.is_merged()).collect();
    let mut kept = Vec::new();
    add_new(
        &mut kept,
        unfinished.iter().flat_map(|task| task.spec.acceptance.configured()).cloned(),
    );
    kept.retain(|check| !config.checks.contains(check));
    if !kept.is_empty() {
        cx.caller.warn(format!("this run keeps checks that the configuration no longer has: {}. To drop them: fleet edit --all --reload",
                fleet_model::text::some_of(&kept)
            ));
    }
    earlier.retain(|task| task.phase == Phase::Planned && !names.contains(task.name()));
    let members =
        items.into_iter().zip(specs).map(|(item, spec)| member_for(cx, item, spec, &tip, &kept));
    validate(
        cx,
        RunTasks {
            digest,
            members: members.collect::<Result<_>>()?,
            dropped: earlier,
            ..RunTasks::default()
        },
    )
}

/// `kept` are the configured checks that the run began with, and that the configuration has lost since.
fn member_for(
    cx: &Context,
    item: Item,
    spec: Spec,
    tip: &CommitId,
    kept: &[String],
) -> Result<Member> {
    let planned = |spec: &Spec| Event::Planned {
        spec: Box::new(spec.clone()),
        order: Box::new(item.order.clone()),
    };
    let fresh = || {
        let mut spec = spec.clone();
        spec.acceptance.add_configured(kept);
        let mut branch = item.order.branch.iter().map(|name| Branch(name.clone()));
        branch
            .try_for_each(|branch| spawn::ensure_new_branch(cx, &branch))
            .map_err(|error| item.blame(error))?;
        let task = Task::planned(TaskId::default(), spec.clone(), Timestamp::now());
        Ok(Member::of(
            task,
            true,
            vec![planned(&spec), Event::Enrolled(Box::new(item.settings.clone()))],
        ))
    };
    let found = Vec::from_iter(cx.ledger.find(&spec.repo.git_dir, item.name.as_str())?);
    let Some(task) = recovery::confirm_merges(cx, found)?.pop() else {
        return fresh();
    };
    let is_same =
        task.run.settings.as_ref().is_some_and(|it| it.source.is_same_task(&item.settings.source));
    let mut events = Vec::from_iter(change_of_settings(&task, item.settings.clone()));
    if let Some(retirement) = task.retirement() {
        let unmerged_head =
            retirement.head.as_ref().filter(|_| !retirement.abandoned && !task.is_merge_undone());
        let work = task.merged_commit().or(unmerged_head);
        // A ticket that is open and ready after it was closed is wanted again.
        let is_reopened =
            task.ticket().is_some() && task.is_merged() && !task.needs_ticket_update();
        let is_merged_elsewhere = task.is_merged() && task.remote.pr.is_some();
        let is_confirmed = task.is_merged()
            && task.merging.merges.last().is_some_and(|merge| merge.into == item.settings.into);
        let has_landed = |work: &&CommitId| {
            is_same
                && !is_reopened
                && (is_merged_elsewhere
                    || is_confirmed
                    || Repo::new(&spec.repo, cx.env()).is_ancestor(work, tip).unwrap_or(false))
        };
        let Some(work) = work.filter(has_landed) else { return fresh() };
        let by_hand = Landing {
            head: work.clone(),
            into: item.settings.into.clone(),
            stage: MergeStage::Merged(tip.clone()),
        };
        events = if task.is_merged() { Vec::new() } else { by_hand.into_events() };
    } else if task.phase == Phase::Planned {
        let mut terms = task.spec.terms();
        terms.acceptance.add_configured(spec.acceptance.configured());
        // Set-up that the user has mended applies, but a branch with no .fleet.toml does not empty it.
        if !spec.setup.is_empty() {
            terms.setup.clone_from(&spec.setup);
        }
        terms.acceptance.check_timeout = spec.acceptance.check_timeout;
        if lookup::request_of(&cx.ledger, &task)? == item.order {
            events.extend(change_of_terms(&task, terms));
        } else {
            let mut spec = Spec { setup: terms.setup, ..spec.clone() };
            spec.acceptance.add_configured(terms.acceptance.configured());
            events.insert(0, planned(&spec));
        }
    } else if !is_same {
        let (name, state) = (task.name(), task.state());
        let error = Error::new(
            Code::NameInUse,
            format!("a task of that name is {state}, from another brief"),
        );
        return Err(item.blame(error.hint(format!(
            "rename one of them, or retire the old one with `fleet retire {name}`"
        ))));
    } else {
        // A task that has started gains checks, and loses none.
        let mut terms = task.spec.terms();
        terms.acceptance.add_configured(spec.acceptance.configured());
        // One that it was planned with and no longer has was taken out with `fleet edit`.
        let planned_with =
            lookup::request_of(&cx.ledger, &task).map(|order| order.checks).unwrap_or_default();
        let added = item.order.checks.iter().filter(|check| !planned_with.contains(check));
        add_new(&mut terms.acceptance.checks, added.cloned());
        events.extend(change_of_terms(&task, terms));
    }
    let is_held = task.is_parked() || task.ticket_sync.withheld.is_some();
    events.extend((is_held && !task.needs_ticket_update()).then_some(Event::TicketReady));
    Ok(Member::of(task, false, events))
}

fn validate(cx: &Context, mut run_tasks: RunTasks) -> Result<RunTasks> {
    let (mut reviewers, mut agents) = (Vec::new(), Vec::new());
    for Member { task, .. } in run_tasks.members.iter().filter(|it| !it.task.is_merged()) {
        let Some(settings) = &task.run.settings else { continue };
        if !settings.review && task.spec.checks().is_empty() {
            return Err(Error::new(
                Code::BadPlan,
                format!(
                    "{} has neither checks nor a review, so nothing would test its work",
                    task.name()
                ),
            )
            .hint("give it a check, or leave the review on"));
        }
        agents.push(task.spec.agent.clone());
        let reviewer = (&settings.reviewer, &task.spec.asked);
        if settings.review && !reviewers.contains(&reviewer) {
            reviewers.push(reviewer);
            let router =
                Router::for_review(cx.users_config()?, &task.spec, &settings.reviewer, cx.env())?;
            agents.extend(accounts::preview_routes(cx, &router, 1)?);
        }
    }
    add_new(
        &mut run_tasks.prompt_warnings,
        agents.iter().filter_map(crate::agents::prompt_warning),
    );
    Ok(run_tasks)
}

pub fn register(cx: &Context, run_tasks: RunTasks) -> Result<Vec<TaskId>> {
    run_tasks.dropped.iter().try_for_each(|task| retire::retire(cx, task, true).map(drop))?;
    let entry = |Member { task, is_new, mut events }| {
        // The person may have cleared the way since.
        events.extend(task.is_obstructed().then_some(Event::MergeCalledOff));
        (
            if is_new { TaskEntry::New(Box::new(task.spec)) } else { TaskEntry::Known(task.id) },
            events,
        )
    };
    cx.ledger.register(run_tasks.members.into_iter().map(entry).collect())
}

fn change_of_settings(task: &Task, settings: RunSettings) -> Option<Event> {
    (task.run.settings.as_ref() != Some(&settings)).then(|| Event::Enrolled(Box::new(settings)))
}

/// What is merged has been judged already.
fn change_of_terms(task: &Task, terms: Terms) -> Option<Event> {
    (!task.is_merged() && terms != task.spec.terms()).then_some(Event::TermsChanged(terms))
}

/// The digest covers the target, but not how it was chosen.
fn as_digested(settings: &RunSettings) -> RunSettings {
    RunSettings { is_target_named: false, ..settings.clone() }
}

fn is_among(task: &Task, items: &[Item]) -> bool {
    let is_same = |item: &Item| {
        task.run.settings.as_ref().is_some_and(|it| it.source.is_same_task(&item.settings.source))
    };
    items.iter().any(|item| item.name == *task.name() && is_same(item))
}
