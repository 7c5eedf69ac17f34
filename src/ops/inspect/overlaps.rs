//! Predicts conflicts between live tasks, by merging their commits in memory.

use std::collections::BTreeSet;

use fleet_model::TaskName;
use fleet_process::Environment;
use serde::Serialize;

use crate::error::Result;
use crate::git::{Checkout, Repo};
use crate::ops::context::View;

/// Another task, and the files in which its commits would conflict with a given task's.
#[derive(Serialize)]
pub struct Overlap {
    pub task: TaskName,
    pub files: Vec<String>,
}

/// Returns, for each of `views` in order, its conflicts with any of `others`.
pub fn overlaps(env: &Environment, views: &[View], others: &[View]) -> Result<Vec<Vec<Overlap>>> {
    let others: Vec<_> =
        others.iter().map(|view| Ok((view, changed_paths(env, view)?))).collect::<Result<_>>()?;
    views.iter().map(|view| overlaps_of(env, view, &others)).collect()
}

/// Returns one task's conflicts. Each of `others` comes with the paths that it has changed.
fn overlaps_of(
    env: &Environment,
    view: &View,
    others: &[(&View, BTreeSet<String>)],
) -> Result<Vec<Overlap>> {
    let spec = &view.task.spec;
    let own_paths = changed_paths(env, view)?;
    let mut found = Vec::new();
    for (other, other_paths) in others {
        if other.task.id == view.task.id || other.task.spec.repo != spec.repo {
            continue;
        }
        // Most pairs share no path, and so need no trial merge.
        if !is_any_within(&own_paths, other_paths) && !is_any_within(other_paths, &own_paths) {
            continue;
        }
        let (Some(own_head), Some(other_head)) = (&view.head, &other.head) else { continue };
        let files = Checkout::new(spec.local_checkout(), env).trial_merge(own_head, other_head)?;
        if !files.is_empty() {
            found.push(Overlap { task: other.task.name().clone(), files });
        }
    }
    Ok(found)
}

/// Returns the paths that the task's commits change. A task that is merged or retired, or has no
/// worktree, counts as changing nothing.
fn changed_paths(env: &Environment, view: &View) -> Result<BTreeSet<String>> {
    let (task, spec) = (&view.task, &view.task.spec);
    let is_live =
        task.retirement().is_none() && !task.is_merged() && spec.local_checkout().exists();
    match &view.head {
        Some(head) if is_live && *head != spec.base => {
            let paths = Repo::new(&spec.repo, env).changed_outside(&spec.base, head, &[])?;
            Ok(paths.into_iter().collect())
        }
        _ => Ok(BTreeSet::new()),
    }
}

/// Returns whether one of `paths`, or a folder that holds it, is among `others`. Folders count
/// because a file in one task conflicts with a folder of the same name in another.
fn is_any_within(paths: &BTreeSet<String>, others: &BTreeSet<String>) -> bool {
    paths.iter().any(|path| {
        others.contains(path)
            || path.match_indices('/').any(|(end, _)| others.contains(&path[..end]))
    })
}
