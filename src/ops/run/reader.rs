//! Reads a run's tasks for each pass of the driver, so that a pass costs little for the many tasks that have
//! not started or are over.
//!
//! Such a task is *dormant*. It is read again when the ledger has a new event for it, when the user has moved a
//! target, and now and then for whatever else git may have to say.

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use fleet_model::{Action, Branch, CommitId, Cursor, MergeStage, Phase, Task, TaskId};

use super::next::NextAction;
use crate::error::Result;
use crate::ledger::RECHECK;
use crate::ops::context::{Context, View, views_of};
use crate::ops::lookup;

/// The time between two readings of all tasks, as a multiple of the time that one takes.
const PAUSE_FACTOR: u32 = 100;

pub(super) struct Reader<'a> {
    cx: &'a Context,
    ids: &'a [TaskId],
    /// The ledger's newest event before the last reading.
    cursor: Cursor,
    /// The commit that each target of a merged task was at.
    tips: HashMap<Branch, CommitId>,
    /// When all tasks are to be read again.
    full_reading_at: Instant,
    /// Whether the last reading left out no task.
    pub was_full: bool,
}

impl<'a> Reader<'a> {
    pub fn new(cx: &'a Context, ids: &'a [TaskId]) -> Self {
        let (cursor, tips) = Default::default();
        Self { cx, ids, cursor, tips, full_reading_at: Instant::now(), was_full: false }
    }

    /// Has the next reading leave out no task.
    pub fn read_all_next(&mut self) {
        self.full_reading_at = Instant::now();
    }

    /// Returns the view of each task, in the run's order. `last` are the decisions of the previous pass.
    pub fn read(&mut self, last: &[NextAction]) -> Result<Vec<View>> {
        let (cx, started) = (self.cx, Instant::now());
        let cursor = cx.ledger.cursor()?;
        let mut dormant = HashMap::new();
        if started < self.full_reading_at {
            let changed = cx.ledger.changed_since(self.cursor)?;
            let views = last.iter().filter(|next| is_dormant(next)).map(|next| &next.view);
            dormant.extend(
                views.filter(|it| !changed.contains(&it.task.id)).map(|it| (it.task.id, it)),
            );
        }
        let mut tasks = self.read_except(&dormant)?;
        if self.has_user_moved_a_target(&dormant, &tasks)? {
            dormant.clear();
            tasks = self.read_except(&dormant)?;
        }
        let views = views_of(cx, lookup::up_to_date(cx, tasks)?)?;
        (self.cursor, self.was_full) = (cursor, dormant.is_empty());
        if self.was_full {
            let pause = started.elapsed() * PAUSE_FACTOR;
            self.full_reading_at = Instant::now() + pause.max(RECHECK);
        }
        let mut fresh: HashMap<_, _> = views.into_iter().map(|view| (view.task.id, view)).collect();
        Ok(self
            .ids
            .iter()
            .filter_map(|id| fresh.remove(id).or_else(|| dormant.remove(id).cloned()))
            .collect())
    }

    fn read_except(&self, dormant: &HashMap<TaskId, &View>) -> Result<Vec<Task>> {
        self.ids
            .iter()
            .filter(|id| !dormant.contains_key(id))
            .map(|id| self.cx.ledger.task(*id))
            .collect()
    }

    /// Whether the target of a dormant task is at a new commit that the merge of none of `others` has made.
    fn has_user_moved_a_target(
        &mut self,
        dormant: &HashMap<TaskId, &View>,
        others: &[Task],
    ) -> Result<bool> {
        let landings = dormant.values().filter_map(|view| view.task.merging.landing.as_ref());
        let targets: HashSet<_> = landings.map(|landing| &landing.into).collect();
        if targets.is_empty() {
            return Ok(false);
        }
        let is_fleets = |tip: &CommitId| {
            let mut stages =
                others.iter().filter_map(|task| Some(&task.merging.landing.as_ref()?.stage));
            stages.any(|it| matches!(it, MergeStage::MergeTested(made) | MergeStage::Merged(made) if made == tip))
        };
        let mut has_moved = false;
        for (target, tip) in self.cx.repo()?.tips(targets.into_iter())? {
            has_moved |= self.tips.get(&target) != Some(&tip) && !is_fleets(&tip);
            self.tips.insert(target, tip);
        }
        Ok(has_moved)
    }
}

fn is_dormant(
    NextAction { view: View { task, .. }, action, is_under_way, .. }: &NextAction,
) -> bool {
    let is_over = *action == Action::Nothing && (task.is_merged() || task.retirement().is_some());
    (is_over || task.phase == Phase::Planned)
        && !is_under_way
        && task.goal.is_none()
        && task.live_worker().is_none()
        && task.running_helper().is_none()
}
