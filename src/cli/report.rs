use std::collections::BTreeMap;

use serde_json::json;

use super::render::table::{self, Cell};
use super::render::{line, note};
use super::{Exit, Out, Result, retire};
use crate::ops::context::View;
use crate::ops::lookup;
use crate::ops::retire::with_retire_refusals;
use fleet_model::{ProfileName, Tokens};

/// Print a line for each task: who did it, how far it is proven, and whether it is kept
#[derive(clap::Args)]
pub struct Args {
    /// [default: all, retired ones too]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let cx = out.context()?;
        let views = with_retire_refusals(
            &cx,
            lookup::with_helper_tokens(&cx, lookup::find_tasks(&cx, &self.names, true)?)?,
        )?;
        if out.json {
            let row = |view: &View| {
                let own = by_profile(std::slice::from_ref(view));
                retire::row(&cx, view)
                    .with("tokens", view.task.tokens())
                    .with("tokens_by_profile", own)
            };
            let rows: Vec<_> = views.iter().map(row).collect();
            out.document(&json!({ "tasks": rows, "tokens_by_profile": by_profile(&views) }));
        } else if views.is_empty() {
            note("No tasks.");
        } else {
            let headings =
                ["TASK", "AGENT", "PROFILE", "MODEL", "BRANCH", "VERDICT", "TOKENS", "WORKTREE"];
            table::print(&headings, views.iter().map(cells).collect(), false);
            let row = |(profile, it): (&ProfileName, Tokens)| {
                [
                    profile.to_string(),
                    it.input.to_string(),
                    it.cached.to_string(),
                    it.output.to_string(),
                ]
                .map(Cell::from)
                .into()
            };
            let profiles: Vec<_> = by_profile(&views).into_iter().map(row).collect();
            if !profiles.is_empty() {
                line("");
                table::print(&["PROFILE", "INPUT", "CACHED", "OUTPUT"], profiles, false);
            }
        }
        Ok(Exit::Success)
    }
}

fn by_profile(views: &[View]) -> BTreeMap<&ProfileName, Tokens> {
    let mut sums = BTreeMap::<_, Tokens>::new();
    for spent in views.iter().flat_map(|view| &view.task.accounts.spending) {
        let sum = sums.entry(&spent.profile).or_default();
        *sum = *sum + spent.tokens;
    }
    sums
}

fn cells(view: &View) -> Vec<Cell> {
    let spec = &view.task.spec;
    let outcome = match (view.task.retirement(), &view.refusal) {
        (Some(retirement), _) if retirement.abandoned => "retired: abandoned, and rescued".into(),
        (Some(_), _) => "retired".into(),
        (None, Some(reason)) => format!("kept: {reason}"),
        (None, None) if view.task.is_merged() => "merged: it can be retired".into(),
        (None, None) => "kept: it can be retired".into(),
    };
    vec![
        spec.name.as_str().into(),
        spec.agent.name().into(),
        spec.agent.profile.name.0.as_str().into(),
        spec.agent.model.as_deref().unwrap_or("default").into(),
        if spec.has_branch() { &spec.branch.0 } else { "-" }.into(),
        Cell::verdict(view),
        match view.task.tokens() {
            _ if view.task.accounts.spending.is_empty() => "-".into(),
            Tokens { input, cached, output } => {
                format!("{} in, {output} out", input + cached).into()
            }
        },
        outcome.into(),
    ]
}
