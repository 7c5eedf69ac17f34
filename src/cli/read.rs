//! `fleet read`: prints a worker's reply or its screen.

use fleet_model::TurnId;

use super::render::row::Row;
use super::render::{line, note};
use super::{Exit, Out, Result};
use crate::display;
use crate::ops::context::view_of;
use crate::ops::{lookup, worker};

/// Print a worker's reply to its latest message, and the findings of any review
#[derive(clap::Args)]
pub struct Args {
    /// The task whose reply to print
    name: String,
    /// Print what the worker's pane shows, instead of the reply
    #[arg(long)]
    screen: bool,
    /// Print the reply of an earlier turn; the first turn is 1
    #[arg(long, value_name = "N", conflicts_with = "screen")]
    turn: Option<TurnId>,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let cx = out.context()?;
        let task = lookup::find_task(&cx, &self.name)?;
        let screen = if self.screen {
            Some(worker::screen(cx.env(), &lookup::visible_task(&cx.ledger, &task)?)?)
        } else {
            None
        };
        let reply = match self.turn {
            Some(turn) => worker::reply_of_turn(&cx.ledger, &task, turn)?,
            None => worker::latest_reply(&cx.ledger, &task)?,
        };
        if out.json {
            let row = Row::of(&view_of(&cx, task)?).with_reply(&reply);
            out.rows([row.with_optional("screen", screen)]);
        } else if let Some(screen) = screen {
            line(&screen);
        } else {
            match reply.text {
                Ok(text) => line(&text),
                Err(why) => {
                    note(&format!("{} is {}, with no reply: {why}", self.name, task.state()))
                }
            }
            if let Some((review, findings)) = reply.review {
                line(&format!("\n{}", display::review(&review, findings.as_deref())));
            }
        }
        Ok(Exit::Success)
    }
}
