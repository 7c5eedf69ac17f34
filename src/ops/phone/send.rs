//! Carries out `fleet notify tell`, and has the steps of sending that `ask` shares.

use std::thread;
use std::time::Duration;

use fleet_model::phone::{HEADLINE_CHARACTERS, Kind, Message};
use fleet_model::text::one_line;

use super::Exchange;
use crate::error::{Code, Error, Result};
use crate::ops::context::{Caller, Context, refuse_workers};
use crate::phone::{self, Phone};

/// The pauses, in seconds, before a request is tried again. Together they outlast the five seconds
/// in which ntfy's rate limit frees a request.
const RETRY_PAUSES: [u64; 3] = [1, 2, 4];

/// Sends the headline of `text`, and expects no answer.
pub fn tell(cx: &Context, text: &str) -> Result<Exchange> {
    let phone = open_phone(cx)?;
    let log = cx.ledger.phone()?;
    let mut message = loop {
        let message = draft(cx, &phone, Kind::Tell, text)?;
        if log.add(&message, None)? {
            break message;
        }
    };
    warn_if_changed(&cx.caller, &message, text);
    let sent = with_retries(&cx.caller, || phone.tell(&message));
    phone::record_delivery(&log, &mut message, sent.as_ref().copied())?;
    sent?;
    Exchange::read(cx, &log, message)
}

/// Opens the user's phone. Fails for a worker, or if no phone is configured.
pub(super) fn open_phone(cx: &Context) -> Result<Phone> {
    refuse_workers(&cx.caller, "send to the user's phone")?;
    let destination = cx.users_config()?.phone.destination.ok_or_else(|| {
        Error::new(Code::NoPhone, "no phone is configured").hint(format!(
            r#"the user can set [phone] ntfy = "https://SERVER/TOPIC" in {}"#,
            cx.home.config_file.display()
        ))
    })?;
    Phone::open(&destination, &cx.caller.portable_environment())
}

/// Makes a message whose title names the caller's repository, if the caller is in one.
pub(super) fn draft(cx: &Context, phone: &Phone, kind: Kind, text: &str) -> Result<Message> {
    let repo = cx.repo_paths().ok();
    let project = repo.as_ref().and_then(|repo| repo.root.file_name()?.to_str());
    let message = phone.draft(kind, project, text);
    if message.headline.is_empty() {
        return Err(Error::new(Code::Usage, "the text is empty"));
    }
    Ok(message)
}

pub(super) fn warn_if_changed(caller: &Caller, message: &Message, text: &str) {
    if message.headline != one_line(text, usize::MAX) {
        caller.warn(format!(
            "only a headline is sent: the first line, up to {HEADLINE_CHARACTERS} characters, \
             with no secrets"
        ));
    }
}

/// Repeats `request` a few times while its failure is temporary.
pub(super) fn with_retries<T>(caller: &Caller, request: impl Fn() -> Result<T>) -> Result<T> {
    for seconds in RETRY_PAUSES {
        match request() {
            Err(error) if phone::is_temporary(&error) => {
                caller.say(format!("{error}; trying again in {seconds}s"));
                thread::sleep(Duration::from_secs(seconds));
            }
            result => return result,
        }
    }
    request()
}
