//! Finds out how far tasks are behind their targets, and what they would conflict with. Trial merges
//! are slow, so their results are kept until a commit changes.

use std::collections::HashMap;

use fleet_model::{CommitId, TaskId};

use crate::ops::context::{Context, View};
use crate::ops::inspect;

/// How a task's commits stand to the work around them.
#[derive(Debug, Clone, Default)]
pub struct Drift {
    /// How many commits the target has, and the task lacks.
    pub behind: usize,
    /// The names of the target and of the other tasks that the commits would conflict with.
    pub conflicts: Vec<String>,
}

/// What a comparison with a task depends on: its commit, and whether it is merged.
pub type Version = (TaskId, Option<CommitId>, bool);

pub fn versions(views: &[View]) -> Vec<Version> {
    let mut versions: Vec<_> =
        views.iter().map(|view| (view.task.id, view.head.clone(), view.task.is_merged())).collect();
    versions.sort_by_key(|(id, ..)| *id);
    versions
}

#[derive(Default)]
pub struct DriftCache {
    /// The versions of all tasks, for which `known` holds.
    versions: Vec<Version>,
    known: HashMap<TaskId, Drift>,
}

impl DriftCache {
    /// Returns the drift of those of `visible` for which it may have changed. What git cannot
    /// compare, as when a repository is gone, counts as no drift.
    pub fn read(&mut self, cx: &Context, visible: &[View], all: &[View]) -> Vec<(TaskId, Drift)> {
        if self.versions != versions(all) {
            *self = Self { versions: versions(all), known: HashMap::new() };
        }
        let counts = inspect::behind(cx, visible).unwrap_or_else(|_| vec![None; visible.len()]);
        let (stale, counts): (Vec<View>, Vec<usize>) = (visible.iter().zip(counts))
            .map(|(view, behind)| (view, behind.unwrap_or(0)))
            .filter(|(view, behind)| {
                self.known.get(&view.task.id).is_none_or(|it| it.behind != *behind)
            })
            .map(|(view, behind)| (view.clone(), behind))
            .unzip();
        if stale.is_empty() {
            return Vec::new();
        }
        let mut overlaps = inspect::overlaps(cx.env(), &stale, all).unwrap_or_default().into_iter();
        let mut changed = Vec::new();
        for (view, behind) in stale.iter().zip(counts) {
            let target =
                (behind > 0).then(|| inspect::conflicting_target(cx, view).ok()?).flatten();
            let tasks =
                overlaps.next().unwrap_or_default().into_iter().map(|it| it.task.to_string());
            // Only one of several attempts at a brief lands, so their conflicts do not matter.
            let attempts: Vec<_> =
                view.task.spec.attempt_of.iter().flat_map(|it| it.member_names()).collect();
            let conflicts = target.into_iter().chain(tasks.filter(|it| !attempts.contains(it)));
            changed.push((view.task.id, Drift { behind, conflicts: conflicts.collect() }));
        }
        self.known.extend(changed.clone());
        changed
    }
}
