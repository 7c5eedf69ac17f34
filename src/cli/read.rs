use super::render::row::Row;
use super::render::{line, note};
use super::{Exit, Out, Result};
use crate::display;
use crate::ops::context::view_of;
use crate::ops::{lookup, worker};
use fleet_model::TurnId;

/// Print a worker's reply to the last thing that it was told, and its reviewer's findings
#[derive(clap::Args)]
pub struct Args {
    name: String,
    /// Print what its pane shows instead
    #[arg(long)]
    screen: bool,
    /// Print the reply of an earlier turn, counted from 1
    #[arg(long, value_name = "N", conflicts_with = "screen")]
    turn: Option<TurnId>,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let cx = out.context()?;
        let task = lookup::find_task(&cx, &self.name)?;
        let screen = self
            .screen
            .then(|| worker::screen(cx.env(), &lookup::visible_task(&cx.ledger, &task)?))
            .transpose()?;
        let reply = self.turn.map_or_else(
            || worker::latest_reply(&cx.ledger, &task),
            |turn| worker::reply_in(&cx.ledger, &task, turn),
        )?;
        if out.json {
            let row = Row::of(&view_of(&cx, task)?).with_reply(&reply);
            out.rows([screen.into_iter().fold(row, |row, screen| row.with("screen", screen))]);
        } else {
            match screen.map_or(reply.text, Ok) {
                Ok(text) => line(&text),
                Err(why) => {
                    note(&format!("{} is {}, with no reply: {why}", self.name, task.state()))
                }
            }
            if let Some((review, findings)) = reply.review.filter(|_| !self.screen) {
                line(&format!("\n{}", display::review(&review, findings.as_deref())));
            }
        }
        Ok(Exit::Success)
    }
}
