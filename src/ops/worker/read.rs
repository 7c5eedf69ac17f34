//! Reads a worker's reply from the ledger, or its screen from its pane.

use fleet_model::{
    Cursor, Event, HelperJob, MessageId, Phase, Task, TurnEnding, TurnId, WorkerEvent,
};
use fleet_runners::{Capture, Pane};

use crate::agents::Screen;
use crate::error::{Code, Error, Result};
use crate::ledger::Ledger;
use crate::machines::protocol::{self, Address, Query};
use crate::ops::context::Context;
use crate::ops::{far, lookup};

/// What a worker said at the end of a turn, with related details for `fleet read`.
pub struct Reply {
    /// The reply's text, or as `Err` the reason why there is no reply.
    pub text: std::result::Result<String, String>,
    /// The message that the turn answers. `None` if a person started the turn by typing in the
    /// pane.
    pub answers: Option<MessageId>,
    /// What the pane showed when the worker was found silent.
    pub silent_screen: Option<String>,
    /// The latest review that has ended, and all that the reviewer said.
    pub review: Option<(HelperJob, Option<String>)>,
}

/// The reply to the latest message that the worker was given. An earlier reply is never returned in
/// its place, because the reader would take it for the answer.
pub fn latest_reply(ledger: &Ledger, task: &Task) -> Result<Reply> {
    let event = |cursor: Option<Cursor>| cursor.map(|cursor| ledger.event(cursor)).transpose();
    let text = match task.answer() {
        Ok(end) => match event(end.event) {
            Ok(Some(Event::Worker(_, WorkerEvent::TurnEnded { ending, .. }))) => text_of(ending),
            Ok(_) => Err(end.summary.clone()),
            Err(unreadable) => Err(unreadable.message),
        },
        Err(why) => Err(why),
    };
    let silent_screen = match event(task.silence())? {
        Some(Event::Worker(_, WorkerEvent::WentSilent { screen })) => Some(screen),
        _ => None,
    };
    Ok(Reply {
        answers: task.answer().ok().and(task.session.turn.as_ref()).and_then(|turn| turn.answers),
        text,
        silent_screen,
        review: lookup::latest_review(ledger, task)?
            .map(|(review, findings)| (review.clone(), findings)),
    })
}

/// The reply that ended the turn `wanted`.
pub fn reply_of_turn(ledger: &Ledger, task: &Task, wanted: TurnId) -> Result<Reply> {
    let mut text = Err(format!("turn {wanted} has no end on record"));
    // The search runs backwards, so it passes the turn's end before it stops at the turn's start.
    let answers = ledger.latest(task.id, |event| match event {
        Event::Worker(_, WorkerEvent::TurnEnded { turn, ending, .. }) if turn == wanted => {
            text = text_of(ending);
            None
        }
        Event::Worker(_, WorkerEvent::TurnStarted { turn, answers, .. }) if turn == wanted => {
            Some(answers)
        }
        _ => None,
    })?;
    Ok(Reply { text, answers: answers.flatten(), silent_screen: None, review: None })
}

/// The text that the worker's pane shows now.
pub fn screen(cx: &Context, task: &Task) -> Result<String> {
    Ok(Screen::from(capture(cx, task)?).text())
}

/// The runner's raw capture of the worker's pane.
pub fn capture(cx: &Context, task: &Task) -> Result<Capture> {
    let Some(address) = Address::of(task).filter(|_| task.live_worker().is_some()) else {
        return Ok(fleet_runners::connect(task.spec.runner, cx.env()).capture(pane_of(task)?)?);
    };
    match far::query(cx, &task.machine(), &Query::Screen(address))? {
        protocol::Reply::Screen { styled, title } => Ok(Capture { styled, title }),
        _ => Err(no_pane_error(task)),
    }
}

/// The pane of the task's live worker. If there is no pane, the error says why and what to do.
pub fn pane_of(task: &Task) -> Result<&Pane> {
    task.live_worker().and_then(|worker| worker.pane.as_ref()).ok_or_else(|| no_pane_error(task))
}

fn no_pane_error(task: &Task) -> Error {
    let name = task.name();
    let error = |why: &str| Error::new(Code::NoWorker, format!("{name} has no pane: {why}"));
    if task.phase == Phase::Planned {
        return error("it has not started").hint("`fleet run` starts it");
    }
    if task.spec.is_headless() {
        return error("it is a headless run").hint(format!("`fleet read {name}` shows its reply"));
    }
    error(&format!("it is {}, and its worker has ended", task.state())).hint(format!(
        "`fleet read {name}` shows its last reply, and `fleet resume {name}` starts it again"
    ))
}

/// The reply that a turn ended with, or as `Err` the reason why there is no reply.
pub(super) fn text_of(ending: TurnEnding) -> std::result::Result<String, String> {
    match ending {
        TurnEnding::Replied(reply) if reply.trim().is_empty() => Err("the reply was empty".into()),
        TurnEnding::Replied(reply) => Ok(reply),
        TurnEnding::Interrupted => Err("the turn was interrupted".into()),
        TurnEnding::Error(message) | TurnEnding::Limited { message, .. } => Err(message),
        TurnEnding::Failed { message, cause } => Err(cause.describe(&message)),
    }
}
