//! What a run would do, and what it has done.

use serde_json::json;

use crate::cli::exit::Exit;
use crate::cli::next;
use crate::cli::render::row::Row;
use crate::cli::render::table::{self, Cell};
use crate::cli::render::{Out, line, note};
use crate::display;
use crate::ops::context::View;
use crate::ops::run::{Next, RunTasks};
use crate::ops::tickets::LeftOut;
use fleet_model::TaskOutcome;
use fleet_model::text::counted;
use fleet_model::{LandBy, Task, TaskName, graph};

pub fn print_dry_run(run_tasks: &RunTasks, left_out: &[LeftOut], out: Out) {
    let tasks: Vec<_> = run_tasks.members.iter().map(|member| &member.task).collect();
    if out.json {
        let row = |task: &&Task| {
            let view = View { task: (*task).clone(), head: None, refusal: None };
            Row::of(&view).with_run_settings(task).with("checks", task.spec.check_commands())
        };
        let rows: Vec<_> = tasks.iter().map(row).collect();
        return out.document(&json!({ "tasks": rows, "dry_run": true, "digest": run_tasks.digest, "left_out": left_out }));
    }
    let cells = |(lines, index): (String, usize)| {
        let task: &Task = tasks[index];
        let mut terms = vec![counted(task.spec.checks().len(), "check")];
        terms.extend(task.spec.dir.iter().map(|dir| format!("in {}", dir.display())));
        if let Some(settings) = &task.run.settings {
            let after: Vec<_> = settings.after.iter().map(TaskName::as_str).collect();
            terms.extend(settings.review.then(|| "review".into()));
            terms.extend(settings.plan_first.then(|| "plan first".into()));
            terms.extend(settings.solo.then(|| "solo".into()));
            terms.push(format!(
                "{}into {}",
                if settings.land == LandBy::Pr { "pull request " } else { "" },
                settings.into
            ));
            terms.extend((after.len() > 1).then(|| format!("after {}", after.join(" and "))));
        }
        let title = task
            .ticket()
            .map(|ticket| format!(": {}", fleet_model::text::one_line(&ticket.title, 60)))
            .unwrap_or_default();
        let agent = &task.spec.agent;
        let name = Cell::indented(&lines, task.name().as_str());
        vec![
            name,
            Cell::state(task.state()),
            agent.name().into(),
            agent.profile.name.0.as_str().into(),
            (terms.join(", ") + &title).into(),
        ]
    };
    let rows =
        graph::outline(&fleet_model::dependency_edges(&tasks)).into_iter().map(cells).collect();
    table::print(&["TASK", "STATE", "AGENT", "PROFILE", "TERMS"], rows, false);
    list(left_out);
    line(&format!("\nDigest: {0}. To run only this plan, add --approval {0}", run_tasks.digest));
}

pub fn conclude(ending: &[Next], left_out: &[LeftOut], out: Out) -> Exit {
    let outcomes: Vec<_> = ending
        .iter()
        .map(|next| {
            (
                &next.view,
                fleet_model::outcome_of(&next.view.task, next.view.head.as_ref(), &next.action),
            )
        })
        .collect();
    if out.json {
        let rows = outcomes.iter().map(|(view, (outcome, reason))| {
            let task = &view.task;
            let row = Row::of(view).with_reason(reason).with_run_settings(task).with_landing();
            row.with("outcome", outcome)
                .with("repairs", task.run.repairs)
                .with("lessons", &task.run.lessons)
        });
        out.document(&json!({ "tasks": rows.collect::<Vec<_>>(), "left_out": left_out }));
    } else if outcomes.is_empty() && left_out.is_empty() {
        note(
            "Nothing to do. Name a plan, label some tickets for --issues, or start tasks with `fleet spawn`.",
        );
    } else {
        list(left_out);
        for (View { task, .. }, (outcome, reason)) in &outcomes {
            let reason = reason.strip_prefix("merged ").unwrap_or(reason);
            line(&format!(
                "{}: {outcome}{} {reason}",
                task.name(),
                if *outcome == TaskOutcome::Merged { "" } else { ":" }
            ));
            if task.run.repairs > 0 {
                line(&format!("  repairs  {}", task.run.repairs));
            }
            task.verification
                .flakes
                .iter()
                .for_each(|flake| line(&format!("  flake    {}", display::flake(flake))));
            task.run.lessons.iter().for_each(|lesson| line(&format!("  lesson   {lesson}")));
            if matches!(
                outcome,
                TaskOutcome::Failed
                    | TaskOutcome::Conflicted
                    | TaskOutcome::NeedsYou
                    | TaskOutcome::Parked
                    | TaskOutcome::Shipped
            ) && task.retirement().is_none()
            {
                line(&format!("  next     {}", next::next_step(task)));
            }
        }
    }
    if outcomes.iter().all(|(_, (outcome, _))| *outcome == TaskOutcome::Merged)
        && !left_out.iter().any(|it| it.is_owed)
    {
        Exit::Success
    } else {
        Exit::Attention
    }
}

fn list(left_out: &[LeftOut]) {
    left_out
        .iter()
        .for_each(|LeftOut { ticket, reason, .. }| line(&format!("#{ticket}: left out: {reason}")));
}
