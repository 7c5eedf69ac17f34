//! The same read-only prompt on several profiles at once, and a file for each answer.

use std::path::{Path, PathBuf};

use super::exec::HeadlessOptions;
use super::routing::Router;
use super::{Fleet, View};
use crate::error::{Code, Context, Error, Result};
use crate::system::files;
use fleet_model::{Choices, HeadlessOutcome, ProfileName};

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum FanoutOutcome {
    Captured,
    Limited,
    Empty,
}

pub struct FanoutAnswer {
    pub view: View,
    pub outcome: FanoutOutcome,
    pub file: PathBuf,
}

impl Fleet {
    pub fn fanout(
        &self,
        run: &HeadlessOptions,
        profiles: &[ProfileName],
        out: &Path,
    ) -> Result<Vec<FanoutAnswer>> {
        let mut legs: Vec<(HeadlessOptions, PathBuf)> = Vec::new();
        for profile in profiles {
            let choices = Choices { profile: Some(profile.clone()), ..run.choices.clone() };
            self.route(&Router::new(self.users_config()?, &choices)?, &[])?;
            let stem = profile.0.replace(|c: char| !c.is_alphanumeric() && !"._".contains(c), "-");
            let file = self.cwd.join(out).join(format!("{stem}.md"));
            if legs.iter().any(|(_, other)| *other == file) {
                return Err(Error::new(
                    Code::Usage,
                    format!("two profiles would both write {stem}.md"),
                )
                .hint("name each profile once"));
            }
            legs.push((HeadlessOptions { choices, read_only: true, ..run.clone() }, file));
        }
        std::fs::create_dir_all(out).at("create", out)?;
        let progress = self.progress;
        std::thread::scope(|scope| {
            let start =
                |(run, file)| scope.spawn(move || Fleet::open(progress)?.ask_profile(run, file));
            let threads: Vec<_> = legs.into_iter().map(start).collect();
            threads
                .into_iter()
                .map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        })
    }

    /// Without an answer the file is left empty, so that an earlier run's cannot pass for one.
    fn ask_profile(&self, run: HeadlessOptions, file: PathBuf) -> Result<FanoutAnswer> {
        let view = self.exec(run)?;
        let (catch, text) = match (
            view.task.session.headless_result.as_ref().map(|it| it.outcome),
            self.latest_reply(&view.task)?.text,
        ) {
            (Some(HeadlessOutcome::Succeeded), Ok(reply)) => {
                (FanoutOutcome::Captured, reply + "\n")
            }
            (Some(HeadlessOutcome::Limited), _) => (FanoutOutcome::Limited, String::new()),
            _ => (FanoutOutcome::Empty, String::new()),
        };
        files::replace(&file, &text)?;
        Ok(FanoutAnswer { view, outcome: catch, file })
    }
}
