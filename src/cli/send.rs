//! `fleet send`: queues a follow-up for a worker.

use std::path::PathBuf;

use fleet_model::text::one_line;
use fleet_model::{Dialog, DialogKind};

use super::render::row::Row;
use super::{Exit, Out, Result, message, resume};
use crate::ops::{lookup, worker};

/// Send a worker a follow-up message.
///
/// The worker gets the message once its current turn is over. If the worker has ended, it is
/// resumed first.
#[derive(clap::Args)]
pub struct Args {
    /// The task whose worker gets the message
    name: String,
    /// The message
    #[arg(allow_hyphen_values = true, required_unless_present = "file", conflicts_with = "file")]
    text: Option<String>,
    /// A file that holds the message; - reads standard input
    #[arg(long)]
    file: Option<PathBuf>,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let text = message::read("follow-up", self.text, self.file.as_deref())?;
        let cx = out.context()?;
        let (view, resumed) = worker::send(&cx, &lookup::task_to_change(&cx, &self.name)?, &text)?;
        let dialog = view.task.dialog().filter(|_| view.refusal.is_none());
        if out.json {
            out.rows([Row::of(&view).with("resumed", resumed).with("waits_behind", dialog)]);
        } else {
            let restarted = match resumed {
                Some(_) => format!(", and {}", resume::describe(resumed)),
                None => String::new(),
            };
            out.outcomes(std::slice::from_ref(&view), |_| match dialog {
                Some(dialog) => format!("queued{restarted}, {}", describe_wait(dialog, &self.name)),
                None => format!("queued{restarted}; for the reply: fleet wait {}", self.name),
            });
        }
        Ok(Exit::by_refusal(&view))
    }
}

/// Says that the message is not delivered until someone has answered the dialog.
fn describe_wait(Dialog { kind, text }: &Dialog, name: &str) -> String {
    let what = match kind {
        DialogKind::Permission => "a permission prompt",
        DialogKind::Question => "a question",
        DialogKind::Startup | DialogKind::Menu => "a dialog",
    };
    format!(
        "but it waits behind {what}, which it does not answer: {}\n  to answer that: fleet attach {name}",
        one_line(text, 200)
    )
}
