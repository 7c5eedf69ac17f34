//! The tasks of a run, from before the run starts until they are recorded.
//!
//! [`tasks_of_spawned`] and `tasks_of_plan` find every mistake and record nothing of the run, so a
//! dry run can show their result. [`register`] then records it.

use fleet_model::text::digest;
use fleet_model::{
    Branch, Choices, Event, KindName, LandBy, MachineName, RunSettings, Task, TaskId, TaskSource,
    add_new,
};

use super::member::{Member, change_of_settings, change_of_terms};
use crate::agents;
use crate::config::RunnerChoice;
use crate::error::{Code, Error, Result};
use crate::ledger::{Retired, TaskEntry};
use crate::ops::accounts::{self, Router};
use crate::ops::context::Context;
use crate::ops::recovery::RetireMode;
use crate::ops::{far, landing, lookup, merge, retire, spawn, worker};

/// The flags of `fleet run`, which take precedence over the plan.
#[derive(Default)]
pub struct Overrides {
    pub into: Option<Branch>,
    pub land: Option<LandBy>,
    pub squash: bool,
    pub rebase: bool,
    pub no_review: bool,
    pub reviewer: Option<String>,
    pub checks: Vec<String>,
    pub unattended: Option<bool>,
    pub strict: Option<bool>,
    /// The kind of work of the tasks that have not started.
    pub kind: Option<KindName>,
    /// The runner of those tasks.
    pub runner: Option<RunnerChoice>,
    /// The machines for the tasks that have not started. An empty list leaves that to the plan.
    pub machines: Vec<MachineName>,
    /// The words of the command line that continues the run.
    pub command: Vec<String>,
    /// Whether the plan's digest is needed. It covers each task's brief, which takes long for a large plan.
    pub wants_digest: bool,
}

impl Overrides {
    pub(super) fn apply(&self, settings: &mut RunSettings) {
        settings.into = self.into.clone().unwrap_or(settings.into.clone());
        settings.is_target_named |= self.into.is_some();
        settings.land = self.land.unwrap_or(settings.land);
        if self.squash || self.rebase {
            (settings.squash, settings.rebase) = (self.squash, self.rebase);
        }
        settings.command.clone_from(&self.command);
        settings.review &= !self.no_review;
        if self.reviewer.is_some() {
            settings.reviewer = Choices { agent: self.reviewer.clone(), ..Choices::default() };
        }
        settings.reviewer.unattended = self.unattended;
    }
}

/// A run that has been checked, and not yet recorded.
#[derive(Default)]
pub struct RunTasks {
    pub members: Vec<Member>,
    /// A hash of everything that decides what the workers are told, and how their work is judged.
    /// It may be empty, unless [`Overrides::wants_digest`] is set.
    pub digest: String,
    /// What the user should know before leaving the run, such as that an agent can stop at a prompt.
    pub warnings: Vec<String>,
    /// The tasks that an earlier run planned but never started, and that the plan no longer has.
    pub(super) dropped: Vec<Task>,
}

/// Returns the run of the repository's existing tasks, for `fleet run` without a plan. Headless
/// runs and a goal's tasks are left out.
pub fn tasks_of_spawned(cx: &Context, overrides: &Overrides) -> Result<RunTasks> {
    let mut tasks = lookup::find_tasks(cx, &[], Retired::Exclude)?;
    tasks.retain(|task| !task.spec.is_headless() && !task.belongs_to_goal());
    let config = cx.users_config()?;
    let mut members: Vec<Member> = Vec::new();
    for task in tasks {
        let into = merge::target_of(cx, &task, overrides.into.as_ref())?;
        let mut settings = match &task.run.settings {
            Some(settings) => settings.clone(),
            None => first_settings(&task, into, &members),
        };
        overrides.apply(&mut settings);
        let mut terms = task.spec.terms();
        add_new(&mut terms.acceptance.checks, overrides.checks.iter().cloned());
        let unattended = overrides.unattended.or(task.spec.asked.unattended);
        let unattended = unattended.unwrap_or(config.unattended);
        // A task that was unattended from its start has the terms that the user chose for it then.
        let becomes_unattended = unattended && task.spec.asked.unattended != Some(true);
        terms.acceptance.is_strict |= overrides.strict.unwrap_or(becomes_unattended);
        spawn::ensure_usable(&terms.acceptance)?;
        let mut events = Vec::from_iter(change_of_settings(&task, settings));
        events.extend(change_of_terms(&task, terms));
        let mut member = Member::existing(task, events);
        if unattended {
            member.leave_unattended(cx)?;
        }
        members.push(member);
    }
    if overrides.land == Some(LandBy::Pr) {
        // Fail now if GitHub cannot be used, and not when the first task is ready to ship.
        landing::find_github_repo(cx)?;
    }
    let digested: Vec<_> = members
        .iter()
        .map(|Member { task, .. }| (task.name(), task.run.settings.as_ref().map(as_digested)))
        .collect();
    let digest = digest(serde_json::json!(digested).to_string() + &overrides.checks.join("\n"));
    validate(cx, RunTasks { digest, members, ..RunTasks::default() })
}

/// Returns the settings of a spawned task that has never been in a run. A task that is built on one
/// of `members` has the same target as that task, and is merged after it.
fn first_settings(task: &Task, into: Branch, members: &[Member]) -> RunSettings {
    let mut settings = RunSettings::new(TaskSource::Spawned, into);
    settings.after.clone_from(&task.spec.after);
    let parent = members.iter().map(|member| &member.task).find(|other| {
        other.spec.has_branch() && task.origin_ref() == Some(&other.spec.branch.reference())
    });
    if let Some(parent) = parent
        && let Some(parents_settings) = &parent.run.settings
    {
        settings.into = parents_settings.into.clone();
        add_new(&mut settings.after, [parent.name().clone()]);
    }
    settings
}

/// Checks that each unmerged task has a check or a review, and that each reviewer has a usable
/// profile. Also fills in `warnings`.
pub(super) fn validate(cx: &Context, mut run_tasks: RunTasks) -> Result<RunTasks> {
    let (mut reviewers, mut agents_used) = (Vec::new(), Vec::new());
    let (config, mut warned_of) = (cx.users_config()?, Vec::new());
    let mut escalations = Vec::new();
    for Member { task, .. } in run_tasks.members.iter().filter(|member| !member.task.is_merged()) {
        let Some(settings) = &task.run.settings else { continue };
        if !settings.review && task.spec.checks_with_hidden().is_empty() {
            return Err(Error::new(
                Code::BadPlan,
                format!(
                    "{} has neither checks nor a review, so nothing would test its work",
                    task.name()
                ),
            )
            .hint("give it a check, or leave the review on"));
        }
        agents_used.push((&task.spec, task.spec.agent.clone()));
        let machine = match task.spec.has_branch() {
            true => task.machine(),
            false => far::likely_machine(&config, &settings.machines)?,
        };
        let escalation = (&task.spec.work_kind, task.spec.asked.unattended, machine.clone());
        if !escalations.contains(&escalation) {
            escalations.push(escalation);
            add_new(
                &mut run_tasks.warnings,
                worker::escalation_warning(cx, &config, task, &machine),
            );
        }
        let reviewer =
            (&settings.reviewer, &task.spec.asked, &task.spec.work_kind, machine.clone());
        if settings.review && !reviewers.contains(&reviewer) {
            reviewers.push(reviewer);
            let router = Router::for_review(
                &machine,
                cx.users_config()?,
                &task.spec,
                &settings.reviewer,
                cx.env(),
            )?;
            let routed = accounts::preview_routes(cx, &router, 1)?;
            for agent in routed {
                accounts::releases::ensure_release_starts(cx, &agent)?;
                agents_used.push((&task.spec, agents::as_reviewer(agent)));
            }
        }
    }
    let mut machines = Vec::new();
    for Member { task, .. } in
        run_tasks.members.iter().filter(|member| !member.task.spec.has_branch())
    {
        for machine in task.run.settings.iter().flat_map(|settings| &settings.machines) {
            if !machines.contains(machine) {
                machines.push(machine.clone());
                run_tasks.warnings.extend(spawn::private_files_warning(cx, &task.spec, machine)?);
            }
        }
    }
    for (spec, agent) in agents_used {
        if !warned_of.contains(&agent) {
            agents::ensure_pane(&agent)?;
            add_new(&mut run_tasks.warnings, agents::prompt_warning(&agent));
            add_new(&mut run_tasks.warnings, accounts::sandbox_warnings(cx, spec, &agent)?);
            warned_of.push(agent);
        }
    }
    Ok(run_tasks)
}

/// Retires the tasks that the plan has dropped, and records all the members in one transaction.
/// Returns the members' ids.
pub fn register(cx: &Context, run_tasks: RunTasks) -> Result<Vec<TaskId>> {
    for task in &run_tasks.dropped {
        retire::retire(cx, task, RetireMode::Abandon)?;
    }
    let mut entries = Vec::new();
    for Member { task, is_new, mut events, becomes_unattended } in run_tasks.members {
        if becomes_unattended {
            worker::make_unattended(cx, &task, task.spec.agent.clone())?;
        }
        // The user may have removed the obstacle since the last run, so the merge is tried again.
        if task.is_obstructed() {
            events.push(Event::MergeCalledOff);
        }
        let entry =
            if is_new { TaskEntry::New(Box::new(task.spec)) } else { TaskEntry::Known(task.id) };
        entries.push((entry, events));
    }
    cx.ledger.register(entries)
}

/// Returns the settings as they go into the digest, which covers the target but not how
/// it was chosen, and not the command line.
pub(super) fn as_digested(settings: &RunSettings) -> RunSettings {
    RunSettings { is_target_named: false, command: Vec::new(), ..settings.clone() }
}
