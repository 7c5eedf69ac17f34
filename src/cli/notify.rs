//! `fleet notify`: tells or asks the user by phone, and prints the log of that.

use std::time::Duration;

use fleet_model::phone::{Delivery, Manner, Message, Reply};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use super::render::{line, note};
use super::{Exit, Out, Result};
use crate::config::duration;
use crate::ops::phone::{self, AskRequest, Exchange, Log};

/// Reach the user's phone, when they are away.
///
/// This is off until config.toml has a `[phone]` table with an ntfy topic or a command. Only a
/// headline is sent: the text's first line, up to 200 characters. An answer is printed and never
/// acted on, so it cannot answer a permission prompt. Workers may not use this command.
#[derive(clap::Subcommand)]
pub enum Args {
    /// Send a headline, and expect no answer
    Tell {
        /// The headline
        #[arg(allow_hyphen_values = true)]
        text: String,
    },
    /// Send a question, wait, and print the answer
    Ask {
        /// The question, as a headline
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// An answer to offer as a button; repeat it for up to 9
        #[arg(long = "option", value_name = "LABEL", allow_hyphen_values = true)]
        options: Vec<String>,
        /// Give up, with exit code 124, after a time such as 90s or 20m
        #[arg(long, value_name = "TIME", value_parser = duration)]
        timeout: Option<Duration>,
    },
    /// Fetch late answers, and print what was sent and how it was answered
    Log {
        /// How many of the newest messages to print
        #[arg(long, value_name = "N", default_value_t = 30)]
        limit: u32,
    },
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let cx = out.context()?;
        match self {
            Self::Tell { text } => {
                let told = phone::tell(&cx, &text)?;
                if out.json {
                    out.document(&document(&told));
                } else {
                    line(&format!("sent: {}", told.message.headline));
                }
            }
            Self::Ask { text, options, timeout } => {
                let asked = phone::ask(&cx, &AskRequest { text, options, timeout })?;
                return Ok(print_answer(out, &asked));
            }
            Self::Log { limit } => print_log(out, &phone::read_log(&cx, limit)?),
        }
        Ok(Exit::Success)
    }
}

fn print_answer(out: Out, asked: &Exchange) -> Exit {
    let answer = asked.replies.first();
    if out.json {
        let mut document = document(asked);
        document["timed_out"] = json!(answer.is_none());
        out.document(&document);
    } else if let Some(answer) = answer {
        line(words(answer));
    } else if asked.message.topic.is_some() {
        note("No answer yet. `fleet notify log` will show one that comes late.");
    } else {
        note("No answer.");
    }
    if answer.is_some() { Exit::Success } else { Exit::TimedOut }
}

fn print_log(out: Out, Log { exchanges, unmatched, fetch_error }: &Log) {
    if out.json {
        let messages: Vec<_> = exchanges.iter().map(document).collect();
        return out.document(
            &json!({ "messages": messages, "unmatched": unmatched, "fetch_error": fetch_error }),
        );
    }
    let sent = exchanges.iter().map(|exchange| (exchange.message.at, describe(exchange)));
    let received = unmatched.iter().map(|it| (it.at, describe_reply("for no question", it)));
    let mut entries: Vec<_> = sent.chain(received).collect();
    entries.sort_by_key(|(at, _)| at.as_second());
    if entries.is_empty() {
        note("Nothing has been sent.");
    }
    for (at, text) in entries {
        line(&format!("{} {text}", local_time(at)));
    }
}

fn document(exchange: &Exchange) -> Value {
    let Message { id, at, kind, title, headline, options, channel, delivery, .. } =
        &exchange.message;
    let answer = exchange.replies.first();
    json!({
        "id": id,
        "at": at,
        "kind": kind,
        "title": title,
        "headline": headline,
        "options": options,
        "channel": channel,
        "state": exchange.standing(),
        "reason": failure(delivery),
        "option": answer.and_then(|answer| answer.option.as_ref()),
        "text": answer.and_then(|answer| answer.text.as_ref()),
        "answer": answer,
        "not_counted": exchange.replies.get(1..).unwrap_or_default(),
    })
}

/// Formats a message, with a further line for its failure and for each reply.
fn describe(exchange: &Exchange) -> String {
    let Message { id, kind, headline, options, delivery, .. } = &exchange.message;
    let mut text = format!("#{id} {kind}, {}: {headline}", exchange.standing());
    if !options.is_empty() {
        text += &format!(" [{}]", options.join(" / "));
    }
    if let Some(reason) = failure(delivery) {
        text += &format!("\n  {}", indent(reason));
    }
    for (index, reply) in exchange.replies.iter().enumerate() {
        let role = match index {
            0 if reply.late => "late answer",
            0 => "answer",
            _ => "not counted",
        };
        text += &format!("\n  {} {}", local_time(reply.at), describe_reply(role, reply));
    }
    text
}

/// Formats a reply, as in `late answer, by button through ntfy: Yes`.
fn describe_reply(role: &str, reply: &Reply) -> String {
    let channel = reply.channel;
    let source = match (&reply.by, reply.how) {
        (Some(name), _) => format!("from {name} through {channel}"),
        (None, Manner::Button) => format!("by button through {channel}"),
        (None, Manner::Text) => format!("in words through {channel}"),
    };
    indent(&format!("{role}, {source}: {}", words(reply)))
}

/// The chosen option, or else the person's text.
fn words(reply: &Reply) -> &str {
    reply.option.as_deref().or(reply.text.as_deref()).unwrap_or_default()
}

fn failure(delivery: &Delivery) -> Option<&str> {
    if let Delivery::Failed(reason) = delivery { Some(reason) } else { None }
}

/// Indents the further lines of a text, so that none can pass for an entry of the log.
fn indent(text: &str) -> String {
    text.replace('\n', "\n      ")
}

fn local_time(at: Timestamp) -> String {
    at.to_zoned_datetime(TimeZone::system()).strftime("%F %H:%M").to_string()
}
