//! `fleet fanout`: the same read-only headless run on several accounts at once.

use std::path::PathBuf;

use fleet_model::ProfileName;

use super::choices::Brief;
use super::exec::HeadlessFlags;
use super::render::line;
use super::render::row::Row;
use super::{Exit, Out, Result};
use crate::display;
use crate::ops::headless::{self, FanoutAnswer, FanoutOutcome, HeadlessOptions};

/// Ask several accounts the same question at once, and save each answer in a file.
///
/// The agents run read-only, with no worktree or pane.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    brief: Brief,
    /// An account to ask; repeat the flag for each account
    #[arg(long = "profile", value_name = "PROFILE", required = true)]
    profiles: Vec<ProfileName>,
    /// The folder in which to save the answers, each as PROFILE.md
    #[arg(long = "out", value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    flags: HeadlessFlags,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let options = HeadlessOptions { text: self.brief.read()?, ..self.flags.into() };
        let cx = out.context()?;
        let answers = headless::fanout(&cx, &options, &self.profiles, &self.folder)?;
        if out.json {
            out.rows(answers.iter().map(|answer| {
                Row::of(&answer.view).with("outcome", answer.outcome).with("file", &answer.file)
            }));
        } else {
            for FanoutAnswer { view, outcome, file } in &answers {
                let detail = match outcome {
                    FanoutOutcome::Captured => file.display().to_string(),
                    FanoutOutcome::Limited | FanoutOutcome::Unanswered => {
                        display::summary(&view.task)
                    }
                };
                line(&format!("{}: {outcome}: {detail}", view.task.spec.agent.profile.name));
            }
        }
        let all_are = |outcome| answers.iter().all(|answer| answer.outcome == outcome);
        if all_are(FanoutOutcome::Captured) {
            Ok(Exit::Success)
        } else if all_are(FanoutOutcome::Limited) {
            Ok(Exit::NoQuota)
        } else {
            Ok(Exit::Attention)
        }
    }
}
