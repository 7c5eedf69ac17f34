//! Asks git whether merged work is still in its target, and records what has changed.

use std::cell::RefCell;
use std::collections::HashMap;

use crate::error::Result;
use crate::git::{Presence, Repo};
use crate::ops::Fleet;
use fleet_model::{Branch, CommitId, Event, Merge, MergeStage, Task, TaskId};

/// For each merge's commit, the target's tip when this command last looked for it.
#[derive(Default)]
pub struct Seen(RefCell<HashMap<(TaskId, CommitId), CommitId>>);

impl Fleet {
    /// For tasks that show as merged, or did. Where git cannot be asked, the ledger's word stands.
    pub(in crate::ops) fn confirm_merges(&self, mut tasks: Vec<Task>) -> Result<Vec<Task>> {
        let mut by_target: HashMap<_, Vec<&mut Task>> = HashMap::new();
        for task in &mut tasks {
            // A pull request is merged on the remote, and a goal watches its own branch.
            let is_local = task.remote.pr.is_none() && !task.is_implementer();
            if let Some(landing) = task
                .merging
                .landing
                .as_ref()
                .filter(|it| is_local && matches!(it.stage, MergeStage::Merged(_)))
            {
                by_target
                    .entry((task.spec.repo.git_dir.clone(), landing.into.clone()))
                    .or_default()
                    .push(task);
            }
        }
        for ((git_dir, into), mut tasks) in
            by_target.into_iter().filter(|((git_dir, _), _)| git_dir.exists())
        {
            if let Err(error) = self.confirm(&Repo { git_dir }, &into, &mut tasks) {
                self.say(format!(
                    "warning: cannot tell whether {} is still merged: {error}",
                    tasks[0].name()
                ));
            }
        }
        Ok(tasks)
    }

    /// Also for merges from before the task's latest follow-up.
    pub(super) fn confirm_merges_into(&self, mut task: Task, into: &Branch) -> Result<Task> {
        if task.remote.pr.is_none() && !task.merging.merges.is_empty() {
            self.confirm(&Repo::from(&task.spec.repo), into, &mut [&mut task])?;
        }
        Ok(task)
    }

    /// The commits of all of fleet's merges in this repository, oldest first.
    pub(super) fn landed_commits(&self, repo: &Repo) -> Result<Vec<CommitId>> {
        let merges = self.ledger.merges(&repo.git_dir)?;
        Ok(merges.iter().filter_map(|(.., landing)| landing.commit().cloned()).collect())
    }

    /// A target that has been deleted or renamed says nothing either way.
    fn confirm(&self, repo: &Repo, into: &Branch, tasks: &mut [&mut Task]) -> Result<()> {
        let branches =
            tasks.iter().filter(|task| task.retirement().is_none()).map(|task| &task.spec.branch);
        let tips = repo.tips(branches.chain([into]))?;
        let Some(tip) = tips.get(into).cloned() else { return Ok(()) };
        self.look_for_work(repo, into, &tip, tasks)?;
        // This comes second, since work that was found again may have been added to meanwhile.
        for task in tasks.iter_mut().filter(|task| task.retirement().is_none() && task.is_merged())
        {
            let new_head =
                tips.get(&task.spec.branch).filter(|head| task.landing_at(Some(head)).is_none());
            if let Some(head) = new_head
                && task.merging.landing.as_ref().is_some_and(|it| it.into == *into)
                && !repo.is_ancestor(head, &tip)?
            {
                let events = |now: &Task| {
                    Ok(Vec::from_iter(
                        (now.merging.landing == task.merging.landing).then_some(Event::BranchMoved),
                    ))
                };
                **task = self.ledger.update(task.id, events)?;
            }
        }
        Ok(())
    }

    /// Records each merge whose work has left the target, or has come back.
    fn look_for_work(
        &self,
        repo: &Repo,
        into: &Branch,
        tip: &CommitId,
        tasks: &mut [&mut Task],
    ) -> Result<()> {
        let mut seen = self.merges_seen.0.borrow_mut();
        let mut due: Vec<(usize, Merge)> = Vec::new();
        for (index, task) in tasks.iter().enumerate() {
            let is_due = |merge: &&Merge| {
                merge.into == *into
                    && !merge.is_empty()
                    && !merge.is_redone
                    && seen.get(&(task.id, merge.commit.clone())) != Some(tip)
            };
            due.extend(
                task.merging.merges.iter().filter(is_due).map(|merge| (index, merge.clone())),
            );
        }
        if due.is_empty() {
            return Ok(());
        }
        let merges: Vec<_> = due.iter().map(|(_, merge)| merge).collect();
        let found = repo.presence(&merges, tip, &self.landed_commits(repo)?)?;
        for ((index, merge), presence) in due.into_iter().zip(found) {
            let commit = merge.commit;
            seen.insert((tasks[index].id, commit.clone()), tip.clone());
            let event = match (presence, merge.is_undone) {
                (Presence::Intact, false) => continue,
                (Presence::Intact, true) => Event::MergeFound { commit, tip: merge.found_in },
                (Presence::Rewritten, _) => Event::MergeFound { commit, tip: tip.clone() },
                (_, true) => continue,
                (_, false) => Event::MergeUndone(commit),
            };
            *tasks[index] = self.ledger.record(tasks[index].id, event)?;
        }
        Ok(())
    }
}
