use std::path::PathBuf;

use super::{Exit, Out, Result, message};

/// Queue a follow-up, which the worker gets between turns
#[derive(clap::Args)]
pub struct Args {
    name: String,
    /// What to say; put -- before text that starts with '-'
    #[arg(required_unless_present = "file", conflicts_with = "file")]
    text: Option<String>,
    /// A file that holds the text; - is standard input
    #[arg(long)]
    file: Option<PathBuf>,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let text = message::read("follow-up", self.text, self.file.as_deref())?;
        let fleet = out.fleet()?;
        let views = [fleet.send(&fleet.task(&self.name)?, &text)?];
        out.outcomes(&views, |view| {
            format!("queued; for the reply: fleet wait {}", view.task.name())
        });
        Ok(Exit::worst(&views, Exit::by_refusal))
    }
}
