//! What a run would do, and what it has done.

use serde_json::json;

use crate::cli::exit::Exit;
use crate::cli::next;
use crate::cli::render::row::Row;
use crate::cli::render::table::{self, Cell};
use crate::cli::render::{Out, line, note};
use crate::model::schedule::{self, Fate};
use crate::model::{Land, Task, TaskName, graph};
use crate::ops::View;
use crate::ops::next::Next;
use crate::ops::run::Roster;
use crate::ops::tickets::LeftOut;
use crate::text::counted;
use crate::words;

pub fn rehearse(roster: &Roster, left_out: &[LeftOut], out: Out) {
    let tasks: Vec<_> = roster.members.iter().map(|member| &member.task).collect();
    if out.json {
        let row = |task: &&Task| {
            let view = View { task: (*task).clone(), head: None, refusal: None };
            Row::of(&view).with_course(task).with("checks", task.spec.check_commands())
        };
        let rows: Vec<_> = tasks.iter().map(row).collect();
        return out.document(&json!({ "tasks": rows, "dry_run": true, "digest": roster.digest, "left_out": left_out }));
    }
    let cells = |(lines, index): (String, usize)| {
        let task: &Task = tasks[index];
        let mut terms = vec![counted(task.spec.checks().len(), "check")];
        terms.extend(task.spec.dir.iter().map(|dir| format!("in {}", dir.display())));
        if let Some(course) = &task.course {
            let after: Vec<_> = course.after.iter().map(TaskName::as_str).collect();
            terms.extend(course.review.then(|| "review".into()));
            terms.extend(course.plan_first.then(|| "plan first".into()));
            terms.extend(course.solo.then(|| "solo".into()));
            terms.push(format!(
                "{}into {}",
                if course.land == Land::Pr { "pull request " } else { "" },
                course.into
            ));
            terms.extend((after.len() > 1).then(|| format!("after {}", after.join(" and "))));
        }
        let title = task
            .ticket()
            .map(|ticket| format!(": {}", crate::text::one_line(&ticket.title, 60)))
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
    let rows = graph::outline(&graph::edges(&tasks)).into_iter().map(cells).collect();
    table::print(&["TASK", "STATE", "AGENT", "PROFILE", "TERMS"], rows, false);
    list(left_out);
    line(&format!("\nDigest: {0}. To run only this plan, add --approval {0}", roster.digest));
}

pub fn conclude(ending: &[Next], left_out: &[LeftOut], out: Out) -> Exit {
    let fates: Vec<_> = ending
        .iter()
        .map(|next| {
            (&next.view, schedule::fate(&next.view.task, next.view.head.as_ref(), &next.action))
        })
        .collect();
    if out.json {
        let rows = fates.iter().map(|(view, (fate, reason))| {
            let task = &view.task;
            let row = Row::of(view).with_reason(reason).with_course(task).with_landing();
            row.with("outcome", fate).with("repairs", task.repairs).with("lessons", &task.lessons)
        });
        out.document(&json!({ "tasks": rows.collect::<Vec<_>>(), "left_out": left_out }));
    } else if fates.is_empty() && left_out.is_empty() {
        note(
            "Nothing to do. Name a plan, label some tickets for --issues, or start tasks with `fleet spawn`.",
        );
    } else {
        list(left_out);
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
            if matches!(
                fate,
                Fate::Failed | Fate::Conflicted | Fate::NeedsYou | Fate::Parked | Fate::Shipped
            ) && task.retirement().is_none()
            {
                line(&format!("  next     {}", next::way_on(task)));
            }
        }
    }
    if fates.iter().all(|(_, (fate, _))| *fate == Fate::Merged)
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
