//! The same read-only prompt on several profiles at once, and a file for each answer.

use std::path::{Path, PathBuf};

use fleet_model::{Choices, HeadlessOutcome, ProfileName};

use super::exec::{HeadlessOptions, exec};
use crate::error::{Code, Error, IoContext, Result};
use crate::ops::accounts::{self, Router};
use crate::ops::context::{Context, View};
use crate::ops::worker::{self};
use crate::system::files;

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

pub fn fanout(
    cx: &Context,
    run: &HeadlessOptions,
    profiles: &[ProfileName],
    out: &Path,
) -> Result<Vec<FanoutAnswer>> {
    let mut legs: Vec<(HeadlessOptions, PathBuf)> = Vec::new();
    for profile in profiles {
        let choices = Choices { profile: Some(profile.clone()), ..run.choices.clone() };
        accounts::choose_route(cx, &Router::new(cx.users_config()?, &choices, cx.env())?, &[])?;
        let stem = profile.0.replace(|c: char| !c.is_alphanumeric() && !"._".contains(c), "-");
        let file = cx.caller.folder.join(out).join(format!("{stem}.md"));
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
    let caller = &cx.caller;
    std::thread::scope(|scope| {
        let start = |(run, file)| {
            scope.spawn(move || ask_profile(&Context::open(caller.clone())?, run, file))
        };
        let threads: Vec<_> = legs.into_iter().map(start).collect();
        threads
            .into_iter()
            .map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}

/// Without an answer the file is left empty, so that an earlier run's cannot pass for one.
fn ask_profile(cx: &Context, run: HeadlessOptions, file: PathBuf) -> Result<FanoutAnswer> {
    let view = exec(cx, run)?;
    let (catch, text) = match (
        view.task.session.headless_result.as_ref().map(|it| it.outcome),
        worker::latest_reply(&cx.ledger, &view.task)?.text,
    ) {
        (Some(HeadlessOutcome::Succeeded), Ok(reply)) => (FanoutOutcome::Captured, reply + "\n"),
        (Some(HeadlessOutcome::Limited), _) => (FanoutOutcome::Limited, String::new()),
        _ => (FanoutOutcome::Empty, String::new()),
    };
    files::replace(&file, &text)?;
    Ok(FanoutAnswer { view, outcome: catch, file })
}
