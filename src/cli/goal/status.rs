//! `fleet goal status`: shows a goal's state, as text or JSON. Other goal commands reuse parts.

use fleet_model::Task;
use fleet_model::goal::{Goal, Seat};
use serde_json::{Value, json};

use crate::cli::exit::Exit;
use crate::cli::render::row::Row;
use crate::cli::render::table::{self, LongRows};
use crate::cli::render::{Out, line};
use crate::cli::status::{HEADINGS, cells};
use crate::display;
use crate::error::Result;
use crate::ops::context::{self, Context, view_of, views_of};
use crate::ops::goal;
use crate::ops::lookup::{self, goal_of};
use crate::system::time::weekday_and_time;

/// Prints the repository's current goal. Returns `Attention` only if the goal's driver has died.
pub fn print(cx: &Context, out: Out) -> Result<Exit> {
    let advisor = lookup::current_advisor(cx)?;
    if out.json {
        out.document(&json(cx, &advisor)?);
    } else {
        print_text(cx, &advisor)?;
    }
    Ok(if goal_of(&advisor).is_abandoned { Exit::Attention } else { Exit::Success })
}

fn print_text(cx: &Context, advisor: &Task) -> Result<()> {
    let goal = goal_of(advisor);
    line(&format!("goal        {}", goal.terms.title));
    line(&format!("state       {}", state(goal)));
    line(&format!("branch      {}", goal.terms.branch));
    print_limits(goal);
    if let Some(ending) = &goal.ending {
        line(&format!("outcome     {}: {}", ending.reason, ending.detail));
    }
    line("");
    let tasks = goal::seat_tasks(cx, advisor)?.into_iter().map(|(_, task)| task).collect();
    let views = views_of(cx, tasks)?;
    table::print(&HEADINGS, views.iter().map(cells).collect(), LongRows::Cut);
    for text in what_needs_you(goal) {
        line(&format!("\n{text}"));
    }
    Ok(())
}

/// Returns the goal that `advisor` holds as JSON, with a row for each participant.
pub fn json(cx: &Context, advisor: &Task) -> Result<Value> {
    let goal = goal_of(advisor);
    let row = |(seat, task): (Seat, Task)| {
        let role = task.role();
        let unread = goal.pending_for(&seat).count();
        Ok(Row::of(&view_of(cx, task)?).with("id", seat).with("role", role).with("unread", unread))
    };
    let alive = goal.is_live() && context::goal_has_driver(&cx.ledger, advisor)?;
    let seats = goal::seat_tasks(cx, advisor)?.into_iter().map(row).collect::<Result<Vec<_>>>()?;
    Ok(json!({
        "goal": goal.terms.title,
        "branch": goal.terms.branch,
        "state": state(goal),
        "alive": alive,
        "abandoned": goal.is_abandoned,
        "outcome": goal.ending,
        "pause": goal.pauses.first(),
        "pauses": goal.pauses,
        "checkpoint": goal.checkpoint,
        "rounds": goal.rounds,
        "max_rounds": goal.terms.rounds,
        "deadline": goal.terms.deadline,
        "relay": goal.terms.relay,
        "seats": seats,
    }))
}

fn state(goal: &Goal) -> &'static str {
    if !goal.is_live() {
        "ended"
    } else if goal.is_abandoned {
        "abandoned"
    } else if goal.pauses.is_empty() {
        "running"
    } else {
        "paused"
    }
}

/// Prints the rounds used so far, and the goal's deadline and checkpoint if it has them.
pub fn print_limits(goal: &Goal) {
    let limit = goal.terms.rounds.map(|limit| format!(" of {limit}")).unwrap_or_default();
    line(&format!("rounds      {}{limit}", goal.rounds));
    if let Some(deadline) = goal.terms.deadline {
        line(&format!("deadline    {}", weekday_and_time(deadline)));
    }
    if let Some(checkpoint) = &goal.checkpoint {
        line(&format!(
            "checkpoint  {}, generation {}: {}",
            checkpoint.state, checkpoint.generation, checkpoint.milestone
        ));
    }
}

/// Returns a paragraph for each thing that holds the goal up, with the command that resolves it.
pub fn what_needs_you(goal: &Goal) -> Vec<String> {
    let mut paragraphs = Vec::new();
    for pause in &goal.pauses {
        let next = display::next_step_after_pause(pause);
        paragraphs.push(format!("Paused, {}\n  next: {next}", pause.describe()));
    }
    if goal.is_abandoned {
        paragraphs.push("Its driver has died.\n  next: fleet goal resume".into());
    }
    paragraphs
}
