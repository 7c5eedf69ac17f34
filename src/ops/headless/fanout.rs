//! Carries out `fleet fanout`: runs one read-only prompt on several profiles at once, and writes
//! each answer to a file. Only the built-in agents can be held to reading.

use std::path::{Path, PathBuf};
use std::{fs, panic, thread};

use fleet_model::{Choices, HeadlessOutcome, ProfileName};
use serde::Serialize;

use super::exec::{HeadlessOptions, exec};
use crate::error::{Code, Error, IoContext, Result};
use crate::ops::accounts::{self, Router};
use crate::ops::context::{Context, View};
use crate::ops::worker;
use crate::system::files;

/// What one profile's run gave.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum FanoutOutcome {
    /// The file holds the agent's answer.
    Captured,
    /// The account was at its usage limit.
    Limited,
    /// The run failed for some other reason, or gave no answer.
    #[serde(rename = "empty")]
    #[strum(serialize = "empty")]
    Unanswered,
}

/// One profile's run, and the file with its answer.
pub struct FanoutAnswer {
    pub view: View,
    pub outcome: FanoutOutcome,
    pub file: PathBuf,
}

/// Runs the prompt on each profile and each agent, and writes the answers to `<name>.md` in the folder `out`.
/// No run starts if a profile is unknown or its settings are wrong. A profile that is known to be at
/// its usage limit is still asked.
pub fn fanout(
    cx: &Context,
    options: &HeadlessOptions,
    profiles: &[ProfileName],
    agents: &[String],
    out: &Path,
) -> Result<Vec<FanoutAnswer>> {
    let mut runs: Vec<(HeadlessOptions, PathBuf)> = Vec::new();
    let shared = || options.choices.clone();
    let on_profiles =
        profiles.iter().map(|it| (&it.0, Choices { profile: Some(it.clone()), ..shared() }));
    let on_agents = agents.iter().map(|it| (it, Choices { agent: Some(it.clone()), ..shared() }));
    for (name, choices) in on_profiles.chain(on_agents) {
        // This only checks the profile. The run chooses its own route.
        accounts::choose_route(cx, &Router::new(cx.users_config()?, &choices, cx.env())?, &[])?;
        let stem = name.replace(|c: char| !c.is_alphanumeric() && !"._".contains(c), "-");
        let file = cx.caller.folder.join(out).join(format!("{stem}.md"));
        if runs.iter().any(|(_, other)| *other == file) {
            return Err(Error::new(
                Code::Usage,
                format!("two profiles would both write {stem}.md"),
            )
            .hint("name each profile or agent once"));
        }
        runs.push((HeadlessOptions { choices, read_only: true, ..options.clone() }, file));
    }
    fs::create_dir_all(cx.caller.folder.join(out)).at("create", out)?;
    let caller = &cx.caller;
    thread::scope(|scope| {
        // Each thread needs its own connection to the ledger, and so its own context.
        let start = |(options, file)| {
            scope.spawn(move || ask_profile(&Context::open(caller.clone())?, options, file))
        };
        let threads: Vec<_> = runs.into_iter().map(start).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload)))
            .collect()
    })
}

/// Makes one run, and writes its answer to `file`. Without an answer the file is emptied, so that
/// an earlier fanout's answer is not mistaken for a new one.
fn ask_profile(cx: &Context, options: HeadlessOptions, file: PathBuf) -> Result<FanoutAnswer> {
    let view = exec(cx, options)?;
    let run_outcome = view.task.session.headless_result.as_ref().map(|result| result.outcome);
    let reply = worker::latest_reply(&cx.ledger, &view.task)?.text.ok();
    let (outcome, text) = match (run_outcome, reply) {
        (Some(HeadlessOutcome::Succeeded), Some(reply)) => (FanoutOutcome::Captured, reply + "\n"),
        (Some(HeadlessOutcome::Limited), _) => (FanoutOutcome::Limited, String::new()),
        _ => (FanoutOutcome::Unanswered, String::new()),
    };
    files::replace(&file, &text)?;
    Ok(FanoutAnswer { view, outcome, file })
}
