//! Tells the user's phone that a task needs them, for `[phone] needs_you`.

use std::path::Path;
use std::time::Duration;

use fleet_model::State;
use fleet_model::phone::{Delivery, Kind, Message};
use fleet_process::Environment;
use jiff::Timestamp;

use super::{Phone, is_temporary, record_delivery};
use crate::config::Destination;
use crate::error::{Error, Result};
use crate::ledger::{Entry, Ledger};

/// An event that is older than this is announced only if its task still needs the user.
const FRESH_FOR: Duration = Duration::from_mins(1);
/// For how long after an event a temporary failure is retried.
const RETRY_FOR: Duration = Duration::from_hours(1);

/// Tries once to announce the event. An event that has been announced is not announced again.
pub fn announce(
    ledger: &Ledger,
    destination: &Destination,
    entry: &Entry,
    env: &Environment,
) -> Result<()> {
    let log = ledger.phone()?;
    let begun = log.announcement(entry.cursor)?;
    let is_sent = matches!(begun, Some(Message { delivery: Delivery::Sent(_), .. }));
    if is_sent || (age(entry) > FRESH_FOR && !ledger.is_latest_call_for_user(entry.cursor)?) {
        return Ok(());
    }
    let phone = Phone::open(destination, env)?;
    let project = Path::new(&entry.repo).file_name().and_then(|name| name.to_str());
    let draft = || phone.draft(Kind::NeedsYou, project, &text_for(entry));
    let mut message = match begun {
        // The id stays, so that the phone can tell a repeat. The destination may have changed.
        Some(Message { id, at, .. }) => Message { id, at, ..draft() },
        None => loop {
            let message = draft();
            if log.add(&message, Some(entry.cursor))? {
                break message;
            }
        },
    };
    let sent = phone.tell(&message);
    record_delivery(&log, &mut message, sent.as_ref().copied())?;
    sent.map(drop)
}

/// How long to wait before the event is tried again. `None` if it is to be given up.
pub fn retry_after(entry: &Entry, error: &Error) -> Option<Duration> {
    let age = age(entry);
    let pause = (age / 2).clamp(Duration::from_secs(1), Duration::from_mins(1));
    (is_temporary(error) && age < RETRY_FOR).then_some(pause)
}

/// Names the task and its state. The summary is left out, since it may quote code or output.
fn text_for(Entry { task, state, .. }: &Entry) -> String {
    match state.parse() {
        Ok(State::Waiting) => format!("{task} needs you: a prompt is waiting in its pane"),
        Ok(State::Running) => format!("{task} needs you: its worker has gone silent"),
        Ok(State::Done) => format!("{task} needs you: it is done, but held up"),
        _ => format!("{task} needs you: {state}"),
    }
}

fn age(entry: &Entry) -> Duration {
    let at: Timestamp = entry.at.parse().unwrap_or_default();
    Timestamp::now().duration_since(at).try_into().unwrap_or_default()
}
