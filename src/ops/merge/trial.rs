//! Makes one merge in a scratch worktree, and tests it. No branch moves.

use std::path::Path;

use crate::config::Generated;
use crate::error::Result;
use crate::git::{Checkout, Repo};
use crate::home;
use crate::model::{Branch, CheckResult, CommitId, Stage, Task};
use crate::ops::Fleet;
use crate::text::one_line;

pub struct Trial<'a> {
    pub fleet: &'a Fleet,
    pub task: &'a Task,
    pub head: &'a CommitId,
    pub into: &'a Branch,
    pub tip: &'a CommitId,
    pub squash: bool,
}

impl Trial<'_> {
    pub fn run(&self) -> Result<Stage> {
        let Self { fleet, task, head, tip, .. } = *self;
        let repo = Repo::from(&task.spec.repo);
        if repo.is_ancestor(head, tip)? {
            return Ok(Stage::Merged(tip.clone()));
        }
        let dir = home::merge_scratch(&task.spec.worktree, task.id);
        self.check_out(&dir)?;
        let scratch = Checkout(&dir);
        let conflicts = scratch.merge(head, self.squash)?;
        let conflicted = |files: Vec<String>| {
            Ok(Stage::Conflicted { with: repo.tasks_merged_since(head, tip, &files)?, files })
        };

        let generated = fleet.config()?.generated;
        let mut generators = Vec::new();
        let mut by_hand = conflicts.clone();
        for generator in generated.iter().filter(|it| !it.files.is_empty() && !conflicts.is_empty())
        {
            let own = scratch.conflicts(&generator.files)?;
            generators.extend((!own.is_empty()).then_some(generator));
            by_hand.retain(|file| !own.contains(file));
        }
        if !by_hand.is_empty() {
            return conflicted(conflicts);
        }
        conflicts.iter().try_for_each(|file| scratch.stale_copy_of_ours(file))?;

        let with = repo.tasks_merged_since(head, tip, &[])?;
        let checks = self.checks(&with)?;
        let is_setup_needed = !checks.is_empty() || !generators.is_empty();
        for line in task.spec.setup.iter().filter(|_| is_setup_needed) {
            let result = fleet.run_command(task, &dir, line)?;
            if !result.passed() {
                return Ok(Stage::MergeFailed { checks: vec![result], with });
            }
        }
        for Generated { files, command } in generators {
            if !fleet.run_command(task, &dir, command)?.passed() {
                return conflicted(conflicts);
            }
            scratch.stage(files)?;
        }
        // A file that its command did not write would hold only one side.
        if conflicts.iter().any(|file| scratch.is_stale(file))
            || !scratch.conflicts(&[])?.is_empty()
        {
            return conflicted(conflicts);
        } else if self.squash && !scratch.has_staged_changes()? {
            return Ok(Stage::Merged(tip.clone()));
        }

        let commit = scratch.commit_merge(&self.message(), Some(task.name()))?;
        let checks = fleet.run_checks(task, &dir, &checks, &commit, true)?;
        Ok(match checks.iter().all(CheckResult::passed) {
            true => Stage::MergeTested(commit),
            false => Stage::MergeFailed { checks, with },
        })
    }

    fn check_out(&self, dir: &Path) -> Result<()> {
        let Self { fleet, task, tip, .. } = *self;
        let owner = fleet.dir(task).checks();
        fleet.discard_scratch(task)?;
        fleet
            .lock_repo(&task.spec.repo)
            .and_then(|_lock| Repo::add_worktree(&fleet.cwd, dir, None, tip, &owner))?;
        Checkout(dir).populate(tip, &owner)?;
        Checkout(dir).include_from(&Checkout(&fleet.users_checkout()?))
    }

    /// Its own, and those of the tasks that were merged beside it, which it has never been tested with.
    fn checks(&self, merged_beside: &[String]) -> Result<Vec<String>> {
        let mut checks = self.task.spec.acceptance.checks.clone();
        for name in merged_beside {
            let other =
                self.fleet.ledger.find(&self.task.spec.repo.git_dir, name)?.filter(Task::is_merged);
            for check in other.into_iter().flat_map(|other| other.spec.acceptance.checks) {
                if !checks.contains(&check) {
                    checks.push(check);
                }
            }
        }
        Ok(checks)
    }

    fn message(&self) -> String {
        let name = self.task.name();
        let claim = self.task.last_end().map(|end| one_line(&end.summary, 200)).unwrap_or_default();
        match self.squash {
            true => format!("{name}: {claim}"),
            false => format!("Merge {name} into {}\n\nIts worker said: {claim}", self.into),
        }
    }
}
