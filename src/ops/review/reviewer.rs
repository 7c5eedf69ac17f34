//! Has a fresh agent judge a checked commit.

use std::time::Duration;

use fleet_model::text::Excerpt;
use fleet_model::{Choices, Evidence, Role, RunSettings, Task, limits};

use super::helper::{HelperRequest, start_helper};
use crate::briefs;
use crate::error::Result;
use crate::git::Repo;
use crate::ops::accounts::Router;
use crate::ops::context::{Context, View, refuse, view_of};
use crate::ops::lookup;
use crate::ops::recovery::lock_task;

/// Returns once the reviewer has started.
pub fn start_review(
    cx: &Context,
    task: &Task,
    asked: &Choices,
    time: Option<Duration>,
) -> Result<View> {
    let (task, lock) = lock_task(cx, task.id)?;
    let view = view_of(cx, task)?;
    let task = &view.task;
    let is_busy = task.running_helper().is_none() && task.why_not_idle().is_some();
    let evidence = match view.evidence().filter(|it| it.rejection.is_none()) {
        _ if task.retirement().is_some() || task.is_merged() || is_busy => {
            Err(format!("it is {}", task.state()))
        }
        _ if task.is_merging() => Err("it is being merged".into()),
        evidence => evidence.ok_or_else(|| view.why_unproven().unwrap_or_default()),
    };
    let evidence = match evidence {
        Ok(evidence) => evidence,
        Err(reason) => return refuse(cx, task.clone(), reason),
    };
    let is_open = asked.agent.is_none() && asked.profile.is_none();
    let asked = match task.run.settings.as_ref().filter(|_| is_open) {
        Some(RunSettings { reviewer: Choices { agent, profile, .. }, .. }) => {
            Choices { agent: agent.clone(), profile: profile.clone(), ..asked.clone() }
        }
        None => asked.clone(),
    };
    let router = Router::for_review(cx.users_config()?, &task.spec, &asked, cx.env())?;
    let request = HelperRequest {
        role: Role::Review,
        spec: &task.spec,
        head: evidence.head.clone(),
        brief: review_brief(cx, task, evidence)?,
        time: time.unwrap_or(router.config.review_timeout),
        router,
    };
    view_of(cx, start_helper(cx, task, request, &lock)?)
}

/// The builder's replies, and what earlier reviewers found, are left out on purpose.
fn review_brief(cx: &Context, task: &Task, evidence: &Evidence) -> Result<String> {
    let asked = lookup::all_asked(&cx.ledger, task)?;
    let repo = Repo::new(&task.spec.repo, cx.env());
    let from = repo.fork_point(&task.spec, &evidence.head)?;
    let mut diff = Excerpt::new(limits::DIFF);
    diff.push(&repo.diff(&from, &evidence.head, &["--stat", "--patch"])?);
    Ok(briefs::review(&task.spec, asked, evidence, &from, &diff.finish()))
}
