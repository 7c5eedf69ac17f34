use std::num::NonZeroUsize;
use std::path::PathBuf;

use serde_json::json;

use super::render::progress::Progress;
use super::render::row::Row;
use super::render::table::{self, Cell};
use super::render::{line, note};
use super::{Exit, Out, Result, next};
use crate::config::plan;
use crate::error::{Code, Error};
use crate::model::schedule::{self, Fate};
use crate::model::{AgentKind, Branch, Task, TaskName, graph};
use crate::ops::next::Next;
use crate::ops::run::{Overrides, Roster};
use crate::ops::{Fleet, View};
use crate::text::counted;
use crate::words;

/// Take a plan, or the tasks already spawned, through checks and review to a merged branch
#[derive(clap::Args)]
pub struct Args {
    /// A TOML file of tasks [default: the tasks in the table]
    plan: Option<PathBuf>,
    /// How many tasks may be at work at once
    #[arg(long, value_name = "N", default_value_t = NonZeroUsize::new(schedule::DEFAULT_JOBS).unwrap())]
    jobs: NonZeroUsize,
    /// Give a task a new repair budget; may be repeated
    #[arg(long, value_name = "NAME")]
    retry: Vec<String>,
    /// The branch to merge into [default: the plan's, else the one checked out at the first run]
    #[arg(long, value_name = "BRANCH")]
    into: Option<String>,
    /// Make one commit of each task, in place of a merge commit
    #[arg(long)]
    squash: bool,
    /// The agent that reviews
    #[arg(long, value_name = "AGENT")]
    reviewer: Option<String>,
    /// Merge on the checks alone
    #[arg(long, conflicts_with = "reviewer")]
    no_review: bool,
    /// One more check for each task of the plan; may be repeated
    #[arg(long = "check", value_name = "CMD", requires = "plan")]
    checks: Vec<String>,
    /// Draw the graph with each task's profile, print the plan's digest, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Run only if the plan still has the digest that --dry-run printed
    #[arg(long, value_name = "DIGEST")]
    approval: Option<String>,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let plan = self.plan.as_deref().map(plan::read).transpose()?;
        let mut progress = Progress::new();
        let fleet = match (self.dry_run, progress.is_live) {
            (true, _) => out.onlooker()?,
            // Other lines would tear the table.
            (_, true) => Fleet::open(|_| {})?,
            _ => out.fleet()?,
        };
        let seat = (!self.dry_run).then(|| fleet.take_drivers_seat()).transpose()?;
        let Self { squash, no_review, reviewer, checks, .. } = self;
        let overrides =
            Overrides { into: self.into.map(Branch), squash, no_review, reviewer, checks };
        let roster = match plan {
            Some(plan) => fleet.roster_of_plan(plan, &overrides)?,
            None => fleet.roster_of_spawned(&overrides)?,
        };
        if self.approval.is_some_and(|approved| approved != roster.digest) {
            return Err(Error::new(
                Code::PlanChanged,
                "the plan has changed since it was approved",
            )
            .hint("look at it again with --dry-run, which prints its digest"));
        }
        if let Some(name) = self
            .retry
            .iter()
            .find(|name| !roster.members.iter().any(|it| it.task.name().as_str() == *name))
        {
            return Err(Error::new(
                Code::UnknownTask,
                format!("this run has no task named {name:?} to retry"),
            )
            .hint("`fleet status` lists them"));
        }
        roster.may_ask.iter().for_each(warn_of_prompts);
        let Some(seat) = seat else {
            rehearse(&roster, out);
            return Ok(Exit::Success);
        };
        let ids = fleet.enrol(roster)?;
        self.retry.iter().try_for_each(|name| fleet.retry(&fleet.task(name)?))?;
        let ending = fleet.drive(&ids, self.jobs.get(), &mut progress, &seat)?;
        progress.clear();
        Ok(conclude(&ending, out))
    }
}

fn warn_of_prompts(kind: &AgentKind) {
    let (agent, remedy) = match kind {
        AgentKind::Claude { .. } => {
            ("claude", r#"add `allow` rules, or claude = "dontAsk" to refuse whatever has none"#)
        }
        _ => ("codex", r#"set codex = "never", which keeps the sandbox"#),
    };
    let mode = kind.permission_mode().unwrap_or_default();
    note(&format!(
        "warning: {agent} ({mode}) can stop at a permission prompt, and its task then waits for you. \
         To avoid that, under [permissions] in config.toml, {remedy}."
    ));
}

fn rehearse(roster: &Roster, out: Out) {
    let tasks: Vec<_> = roster.members.iter().map(|member| &member.task).collect();
    if out.json {
        let row = |task: &&Task| {
            let view = View { task: (*task).clone(), head: None, refusal: None };
            Row::of(&view).with_course(task).with("checks", &task.spec.acceptance.checks)
        };
        let rows: Vec<_> = tasks.iter().map(row).collect();
        return out.document(&json!({ "tasks": rows, "dry_run": true, "digest": roster.digest }));
    }
    let cells = |(lines, index): (String, usize)| {
        let task: &Task = tasks[index];
        let mut terms = vec![counted(task.spec.acceptance.checks.len(), "check")];
        if let Some(course) = &task.course {
            let after: Vec<_> = course.after.iter().map(TaskName::as_str).collect();
            terms.extend(course.review.then(|| "review".into()));
            terms.extend(course.plan_first.then(|| "plan first".into()));
            terms.extend(course.solo.then(|| "solo".into()));
            terms.push(format!("into {}", course.into));
            terms.extend((after.len() > 1).then(|| format!("after {}", after.join(" and "))));
        }
        let agent = &task.spec.agent;
        let name = Cell::indented(&lines, task.name().as_str());
        vec![
            name,
            Cell::state(task.state()),
            agent.name().into(),
            agent.profile.name.0.as_str().into(),
            terms.join(", ").into(),
        ]
    };
    let rows = graph::outline(&graph::edges(&tasks)).into_iter().map(cells).collect();
    table::print(&["TASK", "STATE", "AGENT", "PROFILE", "TERMS"], rows, false);
    line(&format!("\nDigest: {0}. To run only this plan, add --approval {0}", roster.digest));
}

fn conclude(ending: &[Next], out: Out) -> Exit {
    let fates: Vec<_> = ending
        .iter()
        .map(|next| (&next.view, schedule::fate(&next.view.task, &next.action)))
        .collect();
    if out.json {
        out.rows(fates.iter().map(|(view, (fate, reason))| {
            let task = &view.task;
            let row = Row::of(view).with_reason(reason).with_course(task).with_landing(view);
            row.with("outcome", fate).with("repairs", task.repairs).with("lessons", &task.lessons)
        }));
    } else if fates.is_empty() {
        note("No tasks. Name a plan, or start some with `fleet spawn`.");
    } else {
        for (View { task, .. }, (fate, reason)) in &fates {
            let reason = reason.strip_prefix("merged ").unwrap_or(reason);
            line(&format!(
                "{}: {fate}{} {reason}",
                task.name(),
                if *fate == Fate::Merged { "" } else { ":" }
            ));
            if task.repairs > 0 {
                line(&format!("  repairs  {}", task.repairs));
            }
            task.flakes
                .iter()
                .for_each(|flake| line(&format!("  flake    {}", words::flake(flake))));
            task.lessons.iter().for_each(|lesson| line(&format!("  lesson   {lesson}")));
            if matches!(fate, Fate::Failed | Fate::Conflicted | Fate::NeedsYou)
                && task.retirement().is_none()
            {
                line(&format!("  next     {}", next::way_on(task)));
            }
        }
    }
    if fates.iter().all(|(_, (fate, _))| *fate == Fate::Merged) {
        Exit::Success
    } else {
        Exit::Attention
    }
}
