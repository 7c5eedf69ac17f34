//! How a goal stands, and its record.

use serde_json::{Value, json};

use crate::cli::exit::Exit;
use crate::cli::render::row::Row;
use crate::cli::render::{Out, line, note, table};
use crate::cli::status::{HEADINGS, cells};
use crate::error::Result;
use crate::ops::context::{self, Context, view_of, views_of};
use crate::ops::goal;
use crate::ops::lookup::{self, goal_of};
use crate::system::time::clock;
use fleet_model::Task;
use fleet_model::goal::{Goal, Seat, listed};

pub fn print(cx: &Context, out: Out) -> Result<Exit> {
    let advisor = lookup::current_advisor(&cx)?;
    let goal = goal_of(&advisor);
    if out.json {
        out.document(&json(cx, &advisor)?);
    } else {
        line(&format!(
            "goal        {}\nstate       {}\nbranch      {}",
            goal.terms.title,
            state(goal),
            goal.terms.branch
        ));
        terms(goal).iter().for_each(|term| line(term));
        goal.ending
            .iter()
            .for_each(|ending| line(&format!("outcome     {}: {}", ending.reason, ending.detail)));
        line("");
        let views = views_of(
            &cx,
            goal::seat_tasks(&cx, &advisor)?.into_iter().map(|(_, task)| task).collect(),
        )?;
        table::print(
            &HEADINGS[1..],
            views.iter().map(|view| cells(view).split_off(1)).collect(),
            true,
        );
        what_needs_you(goal).iter().for_each(|text| line(&format!("\n{text}")));
    }
    Ok(if goal.is_abandoned { Exit::Attention } else { Exit::Success })
}

pub fn json(cx: &Context, advisor: &Task) -> Result<Value> {
    let goal = goal_of(advisor);
    let row = |(seat, task): (Seat, Task)| {
        let (role, unread) = (task.role(), goal.mail_for(&seat).count());
        Ok(Row::of(&view_of(&cx, task)?).with("id", seat).with("role", role).with("unread", unread))
    };
    Ok(json!({
        "goal": goal.terms.title, "branch": goal.terms.branch, "state": state(goal),
        "alive": goal.is_live() && context::goal_has_driver(&cx.ledger, advisor)?, "abandoned": goal.is_abandoned,
        "outcome": goal.ending, "pause": goal.pauses.first(), "pauses": goal.pauses, "checkpoint": goal.checkpoint,
        "rounds": goal.rounds, "max_rounds": goal.terms.rounds, "deadline": goal.terms.deadline, "relay": goal.terms.relay,
        "seats": goal::seat_tasks(&cx, advisor)?.into_iter().map(row).collect::<Result<Vec<_>>>()?,
    }))
}

fn state(goal: &Goal) -> &'static str {
    match goal.pauses.first() {
        _ if !goal.is_live() => "ended",
        _ if goal.is_abandoned => "abandoned",
        Some(_) => "paused",
        None => "running",
    }
}

pub fn terms(goal: &Goal) -> Vec<String> {
    let limit = goal.terms.rounds.map(|limit| format!(" of {limit}")).unwrap_or_default();
    let mut lines = vec![format!("rounds      {}{limit}", goal.rounds)];
    lines.extend(goal.terms.deadline.map(|at| format!("deadline    {}", clock(at))));
    lines.extend(goal.checkpoint.iter().map(|it| {
        format!("checkpoint  {}, generation {}: {}", it.state, it.generation, it.milestone)
    }));
    lines
}

pub fn what_needs_you(goal: &Goal) -> Vec<String> {
    let pauses = goal.pauses.iter().map(|pause| {
        format!(
            "Paused, {}\n  next: {}",
            pause.describe(),
            crate::display::next_step_after_pause(pause)
        )
    });
    pauses
        .chain(goal.is_abandoned.then(|| "Its driver has died.\n  next: fleet goal resume".into()))
        .collect()
}

pub fn audit(cx: &Context, out: Out) -> Result<Exit> {
    let messages = goal::audit(&cx.ledger, &lookup::current_advisor(&cx)?)?;
    if out.json {
        out.document(&json!({ "messages": messages }));
    } else if messages.is_empty() {
        note("No messages yet.");
    } else {
        for message in &messages {
            let lists = [
                ("told", &message.told),
                ("not yet told", &message.pending),
                ("withheld from", &message.withheld_from),
            ];
            let lists = lists
                .iter()
                .filter(|(_, seats)| !seats.is_empty())
                .map(|(how, seats)| format!("; {how} {}", listed(*seats)));
            let passed = if message.passed_on { "; passed on since" } else { "" };
            line(&format!(
                "message {}, {:.19}Z, from {}{}{passed}",
                message.id,
                message.at,
                message.from,
                lists.collect::<String>()
            ));
            message.text.lines().for_each(|text| line(&format!("  | {text}")));
        }
    }
    Ok(Exit::Success)
}
