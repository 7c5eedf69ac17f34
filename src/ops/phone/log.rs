//! Carries out `fleet notify log`: fetches the replies that nobody waited for, and lists what was
//! sent and answered.

use fleet_model::phone::{Delivery, Kind, Message, Reply};
use serde::Serialize;

use super::replies::ReplyRecorder;
use super::waiting;
use crate::error::Result;
use crate::ledger::PhoneLog;
use crate::ops::context::{Context, refuse_workers};
use crate::phone::{Phone, Transport};

/// A message and what came of it.
pub struct Exchange {
    pub message: Message,
    /// The first reply is the answer. The others do not count.
    pub replies: Vec<Reply>,
    /// Whether an `ask` is waiting for the answer.
    pub is_awaited: bool,
}

/// Where an exchange stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Standing {
    /// The message is being sent, or its sender was killed.
    Unconfirmed,
    Failed,
    Sent,
    Waiting,
    /// The question has no answer, and no `ask` waits for one.
    Unanswered,
    Answered,
}

impl Exchange {
    pub(super) fn read(cx: &Context, log: &PhoneLog, message: Message) -> Result<Self> {
        let is_awaited = waiting::is_awaited(&cx.home.state, &message.id)?;
        Ok(Self { replies: log.replies(Some(&message.id))?, is_awaited, message })
    }

    pub fn standing(&self) -> Standing {
        match self.message.delivery {
            _ if !self.replies.is_empty() => Standing::Answered,
            _ if self.is_awaited => Standing::Waiting,
            Delivery::Unconfirmed => Standing::Unconfirmed,
            Delivery::Failed(_) => Standing::Failed,
            Delivery::Sent(_) if self.message.kind == Kind::Ask => Standing::Unanswered,
            Delivery::Sent(_) => Standing::Sent,
        }
    }
}

/// The newest messages and unmatched replies, oldest first.
pub struct Log {
    pub exchanges: Vec<Exchange>,
    /// The texts on the topic that answered no question.
    pub unmatched: Vec<Reply>,
    /// Why new replies could not be fetched. `None` if the log is up to date.
    pub fetch_error: Option<String>,
}

/// Lists the newest `count` messages, and as many unmatched replies. If the server cannot be
/// reached, lists what the ledger has.
pub fn read_log(cx: &Context, count: u32) -> Result<Log> {
    refuse_workers(&cx.caller, "read the user's phone messages")?;
    let log = cx.ledger.phone()?;
    waiting::clear_killed(&cx.home.state, &log)?;
    let fetch_error = fetch_replies(cx, &log).err().map(|error| error.message);
    if let Some(error) = &fetch_error {
        cx.caller.warn(format!("new replies may be missing: {error}"));
    }
    let messages = log.last_messages(count)?.into_iter();
    let exchanges = messages.map(|it| Exchange::read(cx, &log, it)).collect::<Result<_>>()?;
    let mut unmatched = log.replies(None)?;
    unmatched.drain(..unmatched.len().saturating_sub(count as usize));
    Ok(Log { exchanges, unmatched, fetch_error })
}

fn fetch_replies(cx: &Context, log: &PhoneLog) -> Result<()> {
    let Some(destination) = cx.users_config()?.phone.destination else { return Ok(()) };
    let phone = Phone::open(&destination, &cx.caller.portable_environment())?;
    let Transport::Ntfy(ntfy) = &phone.transport else { return Ok(()) };
    let mut recorder = ReplyRecorder::new(cx, log, ntfy);
    ntfy.history()?.iter().try_for_each(|post| recorder.take(post))
}
