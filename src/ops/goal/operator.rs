//! The operator's commands to a running goal: say, continue, checkpoint and abort.
//!
//! They work from any shell, because they record events, which the goal's driver then acts on.

use fleet_model::goal::{
    Goal, GoalEvent, GoalMessage, GoalOutcome, Pause, Seat, Sender, list_seats,
};
use fleet_model::{Cursor, Task};
use jiff::Timestamp;

use super::audit::audit;
use super::moves::goal_message;
use super::seats::{end_workers, update_goal};
use crate::briefs;
use crate::error::{Code, Error, Result};
use crate::ledger::Ledger;
use crate::ops::context::{Context, refuse_workers};
use crate::ops::lookup::{self, goal_of};

/// Sends a message to the named seats, or to all seats if `names` is empty.
/// Like the other commands here, it returns the advisor's task.
pub fn tell_seats(cx: &Context, names: &[String], text: &str) -> Result<Task> {
    record_for_operator(cx, |goal| message_events(&cx.ledger, goal, names, text))
}

/// Returns the text of a message that the operator sent earlier.
pub fn operators_message(cx: &Context, id: Cursor) -> Result<String> {
    let found = audit(&cx.ledger, &lookup::current_advisor(cx)?)?
        .into_iter()
        .find(|message| message.id == id && message.from == Sender::Operator);
    found.map(|message| message.text).ok_or_else(|| {
        Error::new(Code::BadInput, format!("you sent the goal no message {id}"))
            .hint("`fleet goal audit` lists them")
    })
}

/// Ends the goal's first pause, and sends `text`, if there is any, as [`tell_seats`] does.
pub fn continue_goal(cx: &Context, names: &[String], text: Option<&str>) -> Result<Task> {
    record_for_operator(cx, |goal| {
        let pause = goal.pauses.first().ok_or_else(|| {
            Error::new(Code::NotPaused, "the goal is not paused")
                .hint("to tell it something, use `fleet goal say`")
        })?;
        let mut events = vec![GoalEvent::Continued(Timestamp::now())];
        // A pause with no seat stopped the whole goal, so the advisor is told that it is over.
        if pause.seat.is_none() {
            events.push(GoalEvent::to_advisor(briefs::goal::continued(pause.reason)));
        }
        if let Some(text) = text {
            events.extend(message_events(&cx.ledger, goal, names, text)?);
        }
        Ok(events)
    })
}

/// Sets the milestone at which the goal pauses for the operator, in place of any
/// earlier checkpoint.
pub fn set_checkpoint(cx: &Context, milestone: &str) -> Result<Task> {
    record_for_operator(cx, |_| {
        Ok(vec![
            GoalEvent::Armed(milestone.into()),
            GoalEvent::to_advisor(briefs::goal::checkpoint_set(milestone)),
        ])
    })
}

/// Ends the goal and its workers.
pub fn abort_goal(cx: &Context) -> Result<Task> {
    let ending = GoalOutcome::Aborted.because("the operator ended it");
    let advisor = record_for_operator(cx, |_| Ok(vec![GoalEvent::Ended(ending)]))?;
    end_workers(cx, &advisor)
}

/// Returns the events that record a message from the operator to the named seats.
///
/// An earlier message that was withheld from the advisor counts as passed on if this message goes
/// to the advisor and contains its whole text. That can release an instruction that was held back
/// from an implementer, so the advisor is first given the chance to replace the instruction.
fn message_events(
    ledger: &Ledger,
    goal: &Goal,
    names: &[String],
    text: &str,
) -> Result<Vec<GoalEvent>> {
    let mut to = goal.seats();
    let is_named =
        |seat: &Seat, name: &str| seat.is_named(name) || goal.task_name(seat).as_str() == name;
    if let Some(name) = names.iter().find(|name| !to.iter().any(|seat| is_named(seat, name))) {
        return Err(Error::new(Code::UnknownSeat, format!("the goal has no seat {name:?}"))
            .hint(format!("its seats are {}", list_seats(&to))));
    }
    to.retain(|seat| names.is_empty() || names.iter().any(|name| is_named(seat, name)));
    let mut events = Vec::new();
    if to.contains(&Seat::advisor()) {
        for withheld in &goal.withheld {
            if text.contains(goal_message(ledger, withheld.message)?.text.trim()) {
                events.push(GoalEvent::PassedOn(withheld.message));
            }
        }
    }
    let is_lifted =
        |pause: &&Pause| pause.withheld.iter().all(|id| events.contains(&GoalEvent::PassedOn(*id)));
    let freed: Vec<_> =
        goal.pauses.iter().filter(is_lifted).filter_map(|pause| pause.seat.as_ref()).collect();
    if !freed.is_empty() {
        events
            .push(GoalEvent::to_advisor(briefs::goal::instructions_held_back(&list_seats(freed))));
    }
    let message = GoalMessage { from: Sender::Operator, to, text: text.into(), can_wait: false };
    events.insert(0, GoalEvent::Said(message));
    Ok(events)
}

/// Records the events that `decide` returns for the repository's goal. It is an error if the caller
/// is a worker, or if the goal had already ended.
fn record_for_operator(
    cx: &Context,
    decide: impl FnOnce(&Goal) -> Result<Vec<GoalEvent>>,
) -> Result<Task> {
    refuse_workers(&cx.caller, "act for the operator")?;
    let mut was_live = false;
    let advisor = update_goal(&cx.ledger, &lookup::current_advisor(cx)?, |goal| {
        was_live = true;
        decide(goal)
    })?;
    match &goal_of(&advisor).ending {
        Some(ending) if !was_live => {
            Err(Error::new(Code::NoGoal, format!("the goal has ended, as {}", ending.reason))
                .hint("start another with `fleet goal start TEXT`"))
        }
        _ => Ok(advisor),
    }
}
