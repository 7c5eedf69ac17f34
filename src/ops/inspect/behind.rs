//! Counts the commits that each task's target has, and the task lacks.

use std::collections::HashMap;

use fleet_model::Task;

use crate::error::Result;
use crate::git::{Checkout, Repo};
use crate::ops::context::{Context, View};
use crate::ops::merge;

/// For each view, how far it is behind its target. `None` for a task that has no worktree or no known
/// target, or that is merged.
///
/// Git runs at most three times for each target, however many tasks it has.
pub fn behind(cx: &Context, views: &[View]) -> Result<Vec<Option<usize>>> {
    let mut by_target: HashMap<_, Vec<_>> = HashMap::new();
    for (index, View { task, head, .. }) in views.iter().enumerate() {
        if let Some(head) =
            head.as_ref().filter(|_| task.retirement().is_none() && !task.is_merged())
            && let Some(target) = target_ref(cx, task)
        {
            by_target.entry((&task.spec.repo.git_dir, target)).or_default().push((index, head));
        }
    }
    let mut counts = vec![None; views.len()];
    for ((git_dir, target), mut tasks) in by_target {
        let repo = Repo::at(git_dir.clone(), cx.env());
        let Some(tip) = repo.resolve(&target)? else { continue };
        for (index, _) in tasks.extract_if(.., |(index, _)| views[*index].task.spec.base == tip) {
            counts[index] = Some(0);
        }
        let heads: Vec<_> = tasks.iter().map(|(_, head)| *head).collect();
        for ((index, _), count) in tasks.iter().zip(repo.count_missing(&tip, &heads)?) {
            counts[*index] = Some(count);
        }
    }
    Ok(counts)
}

/// The short name of the task's target, if the task's commits would conflict with it.
pub fn conflicting_target(cx: &Context, View { task, head, .. }: &View) -> Result<Option<String>> {
    let (Some(head), Some(target)) = (head, target_ref(cx, task)) else { return Ok(None) };
    let Some(tip) = Repo::new(&task.spec.repo, cx.env()).resolve(&target)? else { return Ok(None) };
    let files = Checkout::new(task.spec.local_checkout(), cx.env()).trial_merge(head, &tip)?;
    let name = target.splitn(3, '/').last().unwrap_or(&target);
    Ok((!files.is_empty()).then(|| name.into()))
}

/// The full name of the branch that the task is to land in, as it was last fetched if it is remote.
fn target_ref(cx: &Context, task: &Task) -> Option<String> {
    if let Some(push) = &task.remote.pr_push {
        return Some(push.into.tracking_ref(&push.github_repo.remote));
    }
    let local = match &task.run.settings {
        Some(_) if task.lands_by_pr() => None,
        Some(settings) => Some(settings.into.clone()),
        None => merge::live_origin(cx, task).ok()?,
    };
    local.map(|branch| branch.reference()).or(task.origin_ref().map(String::from))
}
