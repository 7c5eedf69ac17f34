//! `fleet goal audit`: lists a goal's messages, and which participants have seen each.

use fleet_model::goal::list_seats;
use serde_json::json;

use crate::cli::exit::Exit;
use crate::cli::render::{Out, line, note};
use crate::error::Result;
use crate::ops::context::Context;
use crate::ops::{goal, lookup};

/// Prints every message of the repository's current goal.
pub fn print(cx: &Context, out: Out) -> Result<Exit> {
    let messages = goal::audit(&cx.ledger, &lookup::current_advisor(cx)?)?;
    if out.json {
        out.document(&json!({ "messages": messages }));
        return Ok(Exit::Success);
    }
    if messages.is_empty() {
        note("No messages yet.");
    }
    for message in &messages {
        let mut heading =
            format!("message {}, {:.19}Z, from {}", message.id, message.at, message.from);
        for (label, seats) in [
            ("told", &message.told),
            ("not yet told", &message.pending),
            ("withheld from", &message.withheld_from),
        ] {
            if !seats.is_empty() {
                heading += &format!("; {label} {}", list_seats(seats));
            }
        }
        if message.passed_on {
            heading += "; passed on since";
        }
        line(&heading);
        for text in message.text.lines() {
            line(&format!("  | {text}"));
        }
    }
    Ok(Exit::Success)
}
