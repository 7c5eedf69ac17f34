//! Reaches a user who is away, through an ntfy topic or the user's own command.
//!
//! Every message starts as a [`Phone::draft`], which decides what may leave the machine. Nothing
//! here changes a task or types into a pane, so no reply can answer a prompt.

pub mod announce;
pub mod command;
pub mod ntfy;

use std::time::Duration;

use fleet_model::phone::{Channel, Delivery, Kind, Message, MessageId, headline};
use fleet_process::Environment;
use jiff::Timestamp;
use uuid::Uuid;

use self::command::Command;
use self::ntfy::Ntfy;
use crate::config::Destination;
use crate::error::{Code, Error, Result};
use crate::ledger::PhoneLog;
use crate::log::{self, Secrets};
use crate::system::shell;

const TOKEN_COMMAND_TIMEOUT: Duration = Duration::from_secs(30);

/// The user's phone, ready to be sent to.
pub struct Phone {
    pub transport: Transport,
    /// The values that are removed from every message.
    secrets: Secrets,
}

pub enum Transport {
    Ntfy(Ntfy),
    Command(Command),
}

impl Phone {
    /// Runs the token's command, if there is one. Nothing is sent yet.
    pub fn open(destination: &Destination, env: &Environment) -> Result<Self> {
        let mut secrets = Secrets::NONE;
        secrets.add(env);
        let transport = match destination {
            Destination::Command(line) => Transport::Command(Command::new(line, env)),
            Destination::Ntfy { topic, token_command } => {
                let token = token_command.as_ref().map(|line| read_token(line, env)).transpose()?;
                let as_variable = token.iter().map(|token| ("TOKEN", token)).collect();
                secrets.add(&as_variable);
                log::hide_secrets_of(&as_variable);
                Transport::Ntfy(Ntfy::new(topic.clone(), token))
            }
        };
        Ok(Self { transport, secrets })
    }

    /// Makes a message with a new id. Of `text`, only a headline with no known secret is kept.
    pub fn draft(&self, kind: Kind, project: Option<&str>, text: &str) -> Message {
        let (channel, topic) = match &self.transport {
            Transport::Ntfy(ntfy) => (Channel::Ntfy, Some(ntfy.topic_digest())),
            Transport::Command(_) => (Channel::Command, None),
        };
        let [a, b, c, d, ..] = Uuid::new_v4().into_bytes();
        Message {
            id: MessageId::from_random([a, b, c, d]),
            at: Timestamp::now(),
            kind,
            title: project.map_or("fleet".into(), |name| headline(&format!("fleet: {name}"))),
            headline: headline(&self.secrets.redact(text)),
            options: Vec::new(),
            channel,
            topic,
            seed: Uuid::new_v4().to_string(),
            delivery: Delivery::Unconfirmed,
        }
    }

    /// Whether `text` has a known secret in it, or something that looks like one.
    pub fn has_secret(&self, text: &str) -> bool {
        self.secrets.redact(text) != text
    }

    /// Tries once to send a message that expects no answer. Returns the time at which it was taken.
    pub fn tell(&self, message: &Message) -> Result<Timestamp> {
        match &self.transport {
            Transport::Ntfy(ntfy) => ntfy.tell(message),
            Transport::Command(command) => command.tell(message).map(|()| Timestamp::now()),
        }
    }
}

/// Records how an attempt to send `message` ended.
pub fn record_delivery(
    log: &PhoneLog,
    message: &mut Message,
    sent: std::result::Result<Timestamp, &Error>,
) -> Result<()> {
    message.delivery = match sent {
        Ok(at) => Delivery::Sent(at),
        Err(error) => Delivery::Failed(error.message.clone()),
    };
    log.update(message)
}

/// Whether the same request may succeed later with no change by the user.
pub fn is_temporary(error: &Error) -> bool {
    matches!(error.code, Code::Unreachable | Code::RateLimited)
}

/// Runs the token's command. No error quotes the command's output.
fn read_token(line: &str, env: &Environment) -> Result<String> {
    let printed = shell::answer_of(shell::shell(line, env).current_dir("/"), TOKEN_COMMAND_TIMEOUT);
    // A password manager may print notes on further lines.
    let problem = match printed.as_ref().map(|text| text.trim().lines().next().map(str::trim)) {
        Ok(Some(token)) if token.bytes().all(|byte| byte.is_ascii_graphic()) => {
            return Ok(token.into());
        }
        Ok(Some(_)) => "printed a line that is not a token".into(),
        Ok(None) => "printed nothing".into(),
        Err(why) => format!("failed: {why}"),
    };
    Err(Error::new(Code::Phone, format!("the command of [phone] token {problem}"))
        .hint("run that command yourself; it has to print the token, and ask nothing"))
}
