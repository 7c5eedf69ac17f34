//! Predicts conflicts between live tasks, by merging their commits in memory.

use std::collections::BTreeSet;

use fleet_model::TaskName;
use fleet_process::Environment;
use serde::Serialize;

use crate::error::Result;
use crate::git::{Checkout, Repo};
use crate::ops::context::View;

#[derive(Serialize)]
pub struct Overlap {
    pub task: TaskName,
    pub files: Vec<String>,
}

/// For each of `views`, its conflicts with any of `others`.
pub fn overlaps(env: &Environment, views: &[View], others: &[View]) -> Result<Vec<Vec<Overlap>>> {
    let others: Vec<_> =
        others.iter().map(|view| Ok((view, touched(env, view)?))).collect::<Result<_>>()?;
    let of = |view: &View| {
        let (own, spec) = (touched(env, view)?, &view.task.spec);
        let mut found = Vec::new();
        for (other, theirs) in &others {
            let is_rival = other.task.id != view.task.id && other.task.spec.repo == spec.repo;
            // Most pairs share no path, and need no merge.
            let may_meet = meets(&own, theirs) || meets(theirs, &own);
            if let (true, Some(one), Some(two)) = (is_rival && may_meet, &view.head, &other.head) {
                let files = Checkout::new(&spec.worktree, env).trial_merge(one, two)?;
                found.extend(
                    (!files.is_empty()).then(|| Overlap { task: other.task.name().clone(), files }),
                );
            }
        }
        Ok(found)
    };
    views.iter().map(of).collect()
}

fn touched(env: &Environment, view: &View) -> Result<BTreeSet<String>> {
    let (task, spec) = (&view.task, &view.task.spec);
    let is_live = task.retirement().is_none() && !task.is_merged() && spec.worktree.exists();
    match view.head.as_ref().filter(|head| is_live && **head != spec.base) {
        Some(head) => Ok(Repo::new(&spec.repo, env)
            .changed_outside(&spec.base, head, &[])?
            .into_iter()
            .collect()),
        None => Ok(BTreeSet::new()),
    }
}

/// Whether one of `paths`, or a folder that holds it, is among `others`.
fn meets(paths: &BTreeSet<String>, others: &BTreeSet<String>) -> bool {
    paths.iter().any(|path| {
        others.contains(path)
            || path.match_indices('/').any(|(end, _)| others.contains(&path[..end]))
    })
}
