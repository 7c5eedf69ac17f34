use std::path::PathBuf;

use super::render::row::Row;
use super::{Exit, Out, Result, message, resume};
use crate::ops::{lookup, worker};

/// Queue a follow-up, which the worker gets between turns; resumes a worker that has ended
#[derive(clap::Args)]
pub struct Args {
    name: String,
    /// What to say
    #[arg(allow_hyphen_values = true, required_unless_present = "file", conflicts_with = "file")]
    text: Option<String>,
    /// A file that holds the text; - is standard input
    #[arg(long)]
    file: Option<PathBuf>,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let text = message::read("follow-up", self.text, self.file.as_deref())?;
        let cx = out.context()?;
        let (view, resumed) = worker::send(&cx, &lookup::task_to_change(&cx, &self.name)?, &text)?;
        if out.json {
            out.rows([Row::of(&view).with("resumed", resumed)]);
        } else {
            let restarted =
                resumed.map(|_| format!(", and {}", resume::describe(resumed))).unwrap_or_default();
            let queued =
                |_: &_| format!("queued{restarted}; for the reply: fleet wait {}", self.name);
            out.outcomes(std::slice::from_ref(&view), queued);
        }
        Ok(Exit::by_refusal(&view))
    }
}
