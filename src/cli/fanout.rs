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
    #[arg(long = "profile", value_name = "PROFILE", required_unless_present = "agents")]
    profiles: Vec<ProfileName>,
    /// An agent to ask, on the account that a worker would get; may be repeated
    #[arg(long = "agent", value_name = "AGENT")]
    agents: Vec<String>,
    /// The folder in which to save the answers, each as PROFILE.md or AGENT.md
    #[arg(long = "out", value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    flags: HeadlessFlags,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let options = HeadlessOptions { text: self.brief.read()?, ..self.flags.into() };
        let cx = out.context()?;
        let answers = headless::fanout(&cx, &options, &self.profiles, &self.agents, &self.folder)?;
        if out.json {
            out.rows(answers.iter().map(|answer| {
                Row::of(&answer.view).with("outcome", answer.outcome).with("file", &answer.file)
            }));
        } else {
            let names = self.profiles.iter().map(|profile| &profile.0).chain(&self.agents);
            for (FanoutAnswer { view, outcome, file }, name) in answers.iter().zip(names) {
                let detail = match outcome {
                    FanoutOutcome::Captured => file.display().to_string(),
                    FanoutOutcome::Limited | FanoutOutcome::Unanswered => {
                        display::summary(&view.task)
                    }
                };
                line(&format!("{name}: {outcome}: {detail}"));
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
