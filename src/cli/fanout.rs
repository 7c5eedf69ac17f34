use std::path::PathBuf;

use super::choices::Brief;
use super::exec::Attempts;
use super::render::line;
use super::render::row::Row;
use super::{Exit, Out, Result};
use crate::display;
use crate::ops::headless::{self, FanoutAnswer, FanoutOutcome, HeadlessOptions};
use fleet_model::ProfileName;

/// Put one read-only prompt to several accounts at once, and keep each answer in a file
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    brief: Brief,
    /// An account to ask; repeat it for each
    #[arg(long = "profile", value_name = "PROFILE", required = true)]
    profiles: Vec<ProfileName>,
    /// The folder for the answers, each in PROFILE.md
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    attempts: Attempts,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let run = HeadlessOptions { text: self.brief.read()?, ..self.attempts.into() };
        let cx = out.context()?;
        let legs = headless::fanout(&cx, &run, &self.profiles, &self.out)?;
        if out.json {
            out.rows(legs.iter().map(|leg| {
                Row::of(&leg.view).with("outcome", leg.outcome).with("file", &leg.file)
            }));
        } else {
            for FanoutAnswer { view, outcome: catch, file } in &legs {
                let detail = match catch {
                    FanoutOutcome::Captured => file.display().to_string(),
                    FanoutOutcome::Limited | FanoutOutcome::Empty => display::summary(&view.task),
                };
                line(&format!("{}: {catch}: {detail}", view.task.spec.agent.profile.name));
            }
        }
        let all_are = |catch| legs.iter().all(|leg| leg.outcome == catch);
        Ok(match (all_are(FanoutOutcome::Captured), all_are(FanoutOutcome::Limited)) {
            (true, _) => Exit::Success,
            (_, true) => Exit::NoQuota,
            _ => Exit::Attention,
        })
    }
}
