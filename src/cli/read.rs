//! `fleet read`: prints a worker's reply, its whole conversation or its screen.

use fleet_model::{Task, TurnId};
use serde_json::json;

use super::render::row::Row;
use super::render::{line, note, raw};
use super::{Exit, Out, Result};
use crate::display;
use crate::ops::context::view_of;
use crate::ops::worker::{History, HistoryEntry, Said};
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
    /// Print the whole conversation: what was asked, a line for each tool call, and each reply
    #[arg(long, conflicts_with_all = ["screen", "turn"])]
    all: bool,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let cx = out.context()?;
        let task = lookup::find_task(&cx, &self.name)?;
        let screen = if self.screen {
            Some(worker::screen(&cx, &lookup::visible_task(&cx.ledger, &task)?)?)
        } else {
            None
        };
        let reply = match self.turn {
            Some(turn) => worker::reply_of_turn(&cx.ledger, &task, turn)?,
            None => worker::latest_reply(&cx.ledger, &task)?,
        };
        if self.all {
            let history = History::of(&cx.ledger, &task)?;
            if out.json {
                print_json(&Row::of(&view_of(&cx, task.clone())?).with_reply(&reply), &history);
            } else {
                print_text(&task, &history);
            }
        } else if out.json {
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

/// Prints the row with the field `conversation`. That is written entry by entry, because a long
/// conversation may not fit in memory.
fn print_json(row: &Row, history: &History) {
    let row = json!(row).to_string();
    let fields = row.strip_suffix('}').expect("a row is an object");
    raw(format!(r#"{{"tasks":[{fields},"conversation":["#).as_bytes());
    let mut separator = "";
    history.read(|entry| {
        raw(format!("{separator}{}", json!(entry)).as_bytes());
        separator = ",";
    });
    raw(b"]}]}\n");
}

fn print_text(task: &Task, history: &History) {
    let mut is_first = true;
    history.read(|HistoryEntry { said, .. }| {
        let is_question = matches!(said, Said::Message { .. } | Said::Typed { .. });
        if !std::mem::take(&mut is_first) && (is_question || matches!(said, Said::Notice { .. })) {
            line("");
        }
        line(&describe(said));
    });
    if is_first {
        note(&format!("{} is {}, and has had no turn", task.name(), task.state()));
    }
}

/// Formats an entry. Its text is indented, so that no line of it can pass for another entry.
fn describe(said: Said) -> String {
    let block = |heading: &str, text: &str| {
        let lines = text
            .trim_end()
            .lines()
            .map(|line| format!("\n    {line}").trim_end_matches(' ').to_owned());
        format!("{heading}:{}", lines.collect::<String>())
    };
    match said {
        Said::Message { file, text: Some(text) } => block(&format!("asked in {file}"), &text),
        Said::Message { file, text: None } => format!("asked in {file}, which is no longer kept"),
        Said::Typed { text: Some(text) } => block("typed in the pane", &text),
        Said::Typed { text: None } => "typed in the pane; there is no record of the words".into(),
        Said::ToolCall { tool, text } => format!("tool {tool}: {text}"),
        Said::Reply { text } => block("reply", &text),
        Said::NoReply { text } => block("no reply", &text),
        Said::Notice { text } => format!("({text})"),
    }
}
