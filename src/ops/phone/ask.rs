//! Carries out `fleet notify ask`: sends a question, and waits for its answer.

use std::time::{Duration, Instant};

use fleet_model::phone::{Kind, Message, check_options};
use jiff::Timestamp;

use super::Exchange;
use super::replies::ReplyRecorder;
use super::send::{draft, open_phone, warn_if_changed, with_retries};
use super::waiting::{self, Waiting};
use crate::error::{Code, Error, Result};
use crate::ledger::{PhoneLog, RECHECK};
use crate::ops::context::Context;
use crate::phone::command::Command;
use crate::phone::ntfy::{BUTTONS_REMEDY, Buttons, Ntfy, Subscription, Update};
use crate::phone::{Phone, Transport, record_delivery};

pub struct AskRequest {
    pub text: String,
    pub options: Vec<String>,
    /// How long to wait for the answer. `None` is for ever.
    pub timeout: Option<Duration>,
}

/// Asks the user. The result has no answer if the time ran out.
pub fn ask(cx: &Context, request: &AskRequest) -> Result<Exchange> {
    check_options(&request.options).map_err(|problem| Error::new(Code::Usage, problem))?;
    let phone = open_phone(cx)?;
    check_for_phone(&phone, request)?;
    let log = cx.ledger.phone()?;
    waiting::clear_killed(&cx.home.state, &log)?;
    let (mut question, waiting) = loop {
        let options = request.options.clone();
        let question = Message { options, ..draft(cx, &phone, Kind::Ask, &request.text)? };
        if let Some(waiting) = Waiting::begin(&cx.home.state, &question.id)?
            && log.add(&question, None)?
        {
            break (question, waiting);
        }
    };
    warn_if_changed(&cx.caller, &question, &request.text);

    let timeout = request.timeout.unwrap_or(Duration::MAX);
    match &phone.transport {
        Transport::Ntfy(ntfy) => {
            let subscription = send_by_ntfy(cx, &log, ntfy, &mut question)?;
            cx.caller.say(format!("asked #{}; waiting for the answer", question.id));
            await_answer(cx, &log, ntfy, &subscription, &question, timeout)?;
        }
        Transport::Command(command) => {
            ask_by_command(cx, &log, command, &mut question, &waiting, timeout)?;
        }
    }
    drop(waiting);
    let mut replies = log.final_replies(&question.id)?;
    replies.retain(|reply| !reply.late);
    Ok(Exchange { message: question, replies, is_awaited: false })
}

fn check_for_phone(phone: &Phone, request: &AskRequest) -> Result<()> {
    if let Some(index) = request.options.iter().position(|option| phone.has_secret(option)) {
        return Err(Error::new(Code::Usage, format!("option {} has a secret in it", index + 1)));
    }
    if matches!(phone.transport, Transport::Command(_)) && request.timeout == Some(Duration::ZERO) {
        return Err(Error::new(
            Code::Usage,
            "a timeout of 0 leaves [phone] command no time to ask",
        ));
    }
    Ok(())
}

/// Subscribes first, so that no question is sent whose answer fleet may not read.
fn send_by_ntfy(
    cx: &Context,
    log: &PhoneLog,
    ntfy: &Ntfy,
    question: &mut Message,
) -> Result<Subscription> {
    let caller = &cx.caller;
    let send = || {
        let subscription = with_retries(caller, || Subscription::start(ntfy))?;
        let buttons = if question.options.is_empty() {
            Buttons::Omitted
        } else {
            with_retries(caller, || ntfy.buttons_for(&subscription))?
        };
        if buttons == Buttons::Omitted && !question.options.is_empty() {
            caller.warn(format!("the options have to be typed; for buttons, {BUTTONS_REMEDY}"));
        }
        Result::Ok((subscription, with_retries(caller, || ntfy.ask(question, buttons))?))
    };
    let sent = send();
    record_delivery(log, question, sent.as_ref().map(|(_, at)| *at))?;
    sent.map(|(subscription, _)| subscription)
}

/// Returns once the ledger has a reply to the question, or the time has run out.
fn await_answer(
    cx: &Context,
    log: &PhoneLog,
    ntfy: &Ntfy,
    subscription: &Subscription,
    question: &Message,
    timeout: Duration,
) -> Result<()> {
    let (started, mut is_connected) = (Instant::now(), true);
    let mut recorder = ReplyRecorder::new(cx, log, ntfy);
    while log.replies(Some(&question.id))?.is_empty()
        && let Some(left) = timeout.checked_sub(started.elapsed())
    {
        match subscription.next(left.min(RECHECK)) {
            Some(Update::Post(post)) => recorder.take(&post)?,
            Some(Update::Disconnected(error)) if error.code == Code::PhoneDenied => {
                let hint = error.hint.clone().unwrap_or_default();
                return Err(error.hint(format!("{hint}; then see `fleet notify log`")));
            }
            Some(Update::Disconnected(error)) if is_connected => {
                is_connected = false;
                cx.caller.warn(format!("{error}; fleet keeps trying"));
            }
            Some(Update::Reconnected) if !is_connected => {
                is_connected = true;
                cx.caller.say("connected again");
            }
            Some(Update::Disconnected(_) | Update::Reconnected) | None => {}
        }
    }
    Ok(())
}

fn ask_by_command(
    cx: &Context,
    log: &PhoneLog,
    command: &Command,
    question: &mut Message,
    waiting: &Waiting,
    timeout: Duration,
) -> Result<()> {
    let guard = cx.caller.cancellation.defer();
    let started = Timestamp::now();
    let outcome = command.ask(question, timeout, &waiting.dir.0, &|| guard.is_cancelled());
    record_delivery(log, question, outcome.as_ref().map(|_| started))?;
    if let Some(reply) = outcome? {
        log.add_reply(None, Some(&question.id), reply, || Ok(false))?;
    }
    Ok(())
}
