//! What the operator does to a goal, from any shell. It is recorded, and the driver acts on it.

use fleet_model::goal::{Goal, GoalEvent, GoalMessage, GoalOutcome, Pause, Seat, Sender, listed};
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

/// With no seat named, everyone is told.
pub fn tell_seats(cx: &Context, names: &[String], text: &str) -> Result<Task> {
    operate(cx, |goal| message_events(&cx.ledger, goal, names, text))
}

/// The text of one of the operator's own messages.
pub fn operators_message(cx: &Context, id: Cursor) -> Result<String> {
    let found = audit(&cx.ledger, &lookup::current_advisor(cx)?)?
        .into_iter()
        .find(|it| it.id == id && it.from == Sender::Operator);
    found.map(|it| it.text).ok_or_else(|| {
        Error::new(Code::BadInput, format!("you sent the goal no message {id}"))
            .hint("`fleet goal audit` lists them")
    })
}

pub fn continue_goal(cx: &Context, names: &[String], text: Option<&str>) -> Result<Task> {
    operate(cx, |goal| {
        let pause = goal.pauses.first().ok_or_else(|| {
            Error::new(Code::NotPaused, "the goal is not paused")
                .hint("to tell it something, use `fleet goal say`")
        })?;
        let mut events = vec![GoalEvent::Continued(Timestamp::now())];
        events.extend(
            pause
                .seat
                .is_none()
                .then(|| GoalEvent::to_advisor(briefs::goal::continued(pause.reason), false)),
        );
        events.extend(
            text.map(|text| message_events(&cx.ledger, goal, names, text))
                .transpose()?
                .unwrap_or_default(),
        );
        Ok(events)
    })
}

pub fn arm_checkpoint(cx: &Context, milestone: &str) -> Result<Task> {
    operate(cx, |_| {
        Ok(vec![
            GoalEvent::Armed(milestone.into()),
            GoalEvent::to_advisor(briefs::goal::armed(milestone), false),
        ])
    })
}

pub fn abort_goal(cx: &Context) -> Result<Task> {
    end_workers(
        cx,
        &operate(cx, |_| {
            Ok(vec![GoalEvent::Ended(GoalOutcome::Aborted.because("the operator ended it"))])
        })?,
    )
}

/// A withheld message is passed on by giving the advisor all of its text.
fn message_events(
    ledger: &Ledger,
    goal: &Goal,
    names: &[String],
    text: &str,
) -> Result<Vec<GoalEvent>> {
    let mut to = goal.seats();
    if let Some(name) = names.iter().find(|name| !to.iter().any(|seat| seat.is_named(name))) {
        return Err(Error::new(Code::UnknownSeat, format!("the goal has no seat {name:?}"))
            .hint(format!("its seats are {}", listed(&to))));
    }
    to.retain(|seat| names.is_empty() || names.iter().any(|name| seat.is_named(name)));
    let mut events = Vec::new();
    for secret in goal.secrets.iter().filter(|_| to.contains(&Seat::advisor())) {
        events.extend(
            text.contains(goal_message(ledger, secret.message)?.text.trim())
                .then_some(GoalEvent::PassedOn(secret.message)),
        );
    }
    let is_lifted =
        |pause: &&Pause| pause.withheld.iter().all(|it| events.contains(&GoalEvent::PassedOn(*it)));
    let freed: Vec<_> =
        goal.pauses.iter().filter(is_lifted).filter_map(|pause| pause.seat.as_ref()).collect();
    events.extend(
        (!freed.is_empty())
            .then(|| GoalEvent::to_advisor(briefs::goal::doubted(&listed(freed)), false)),
    );
    events.insert(
        0,
        GoalEvent::Said(GoalMessage {
            from: Sender::Operator,
            to,
            text: text.into(),
            can_wait: false,
        }),
    );
    Ok(events)
}

fn operate(cx: &Context, decide: impl FnOnce(&Goal) -> Result<Vec<GoalEvent>>) -> Result<Task> {
    refuse_workers(&cx.caller, "act for the operator")?;
    let mut was_live = false;
    let advisor = update_goal(&cx.ledger, &lookup::current_advisor(cx)?, |goal| {
        was_live = true;
        decide(goal)
    })?;
    match goal_of(&advisor).ending.as_ref().filter(|_| !was_live) {
        Some(ending) => {
            Err(Error::new(Code::NoGoal, format!("the goal has ended, as {}", ending.reason))
                .hint("start another with `fleet goal start TEXT`"))
        }
        None => Ok(advisor),
    }
}
