//! A worker's reply, or its screen.

use fleet_model::{
    Cursor, Event, HelperJob, MessageId, Phase, Task, TurnEnding, TurnId, WorkerEvent,
};
use fleet_process::Environment;

use crate::agents::Screen;
use crate::error::{Code, Error, Result};
use crate::ledger::Ledger;
use crate::ops::lookup;

pub struct Reply {
    /// The reply, or why there is none.
    pub text: std::result::Result<String, String>,
    /// The message that the turn answers. `None` if a person started it.
    pub answers: Option<MessageId>,
    /// What the pane showed when the worker was found silent.
    pub silent_screen: Option<String>,
    /// The latest review that has ended, and all that the reviewer said.
    pub review: Option<(HelperJob, Option<String>)>,
}

/// The reply to the last thing that was said to the worker, and never to an earlier one.
pub fn latest_reply(ledger: &Ledger, task: &Task) -> Result<Reply> {
    let event = |cursor: Option<Cursor>| cursor.map(|cursor| ledger.event(cursor)).transpose();
    let text = match task.answer() {
        Ok(end) => match event(end.event) {
            Ok(Some(Event::Worker(_, WorkerEvent::TurnEnded { ending, .. }))) => text_of(ending),
            Ok(_) => Err(end.summary.clone()),
            Err(damage) => Err(damage.message),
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

pub fn reply_in(ledger: &Ledger, task: &Task, wanted: TurnId) -> Result<Reply> {
    let mut text = Err(format!("turn {wanted} has no end on record"));
    let answers = ledger.latest(task.id, |event| match event {
        Event::Worker(_, WorkerEvent::TurnEnded { turn, ending, .. }) if turn == wanted => {
            text = text_of(ending);
            None
        }
        Event::Worker(_, WorkerEvent::TurnStarted { turn, answers }) if turn == wanted => {
            Some(answers)
        }
        _ => None,
    })?;
    Ok(Reply { text, answers: answers.flatten(), silent_screen: None, review: None })
}

pub fn screen(env: &Environment, task: &Task) -> Result<String> {
    Ok(Screen::from(capture(env, task)?).text())
}

pub fn capture(env: &Environment, task: &Task) -> Result<fleet_runners::Capture> {
    Ok(fleet_runners::connect(task.spec.runner, env).capture(pane_of(task)?)?)
}

pub fn pane_of(task: &Task) -> Result<&fleet_runners::Pane> {
    task.live_worker().and_then(|worker| worker.pane.as_ref()).ok_or_else(|| {
        let name = task.name();
        if task.phase == Phase::Planned {
            return Error::new(Code::NoWorker, format!("{name} has no pane: it has not started"))
                .hint("`fleet run` starts it");
        } else if task.spec.headless.is_some() {
            return Error::new(Code::NoWorker, format!("{name} has no pane: it is a headless run"))
                .hint(format!("`fleet read {name}` shows its reply"));
        }
        Error::new(
            Code::NoWorker,
            format!("{name} has no pane: it is {}, and its worker has ended", task.state()),
        )
        .hint(format!(
            "`fleet read {name}` shows its last reply, and `fleet resume {name}` starts it again"
        ))
    })
}

fn text_of(ending: TurnEnding) -> std::result::Result<String, String> {
    match ending {
        TurnEnding::Replied(reply) if reply.trim().is_empty() => Err("the reply was empty".into()),
        TurnEnding::Replied(reply) => Ok(reply),
        TurnEnding::Interrupted => Err("the turn was interrupted".into()),
        TurnEnding::Error(message) | TurnEnding::Limited { message, .. } => Err(message),
    }
}
