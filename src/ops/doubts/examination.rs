//! Compares a task's commit with the commit that its work starts from.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use fleet_model::text::{some_of, some_paths};
use fleet_model::{Check, CommitId, Doubt, DoubtKind, Event, Evidence, Task};

use super::commit_files::CommitFiles;
use super::contents;
use crate::config::CONFIG_FILE;
use crate::error::Result;
use crate::git::{Repo, TreeEntry};
use crate::ops::context::{Context, View};
use crate::ops::worktree::{self, Baseline};
use crate::test_files::{self, Conventions, Snapshot, TestChange, Work};

/// The folders that define a pull request's CI on GitHub.
const CI_FOLDERS: [&str; 2] = [".github/workflows", ".github/actions"];

/// The work up to one commit of a task, with its changes to the test files.
pub struct Examination<'a> {
    cx: &'a Context,
    task: &'a Task,
    repo: &'a Repo,
    base: CommitFiles<'a>,
    head: CommitFiles<'a>,
    test_changes: Vec<TestChange>,
}

/// Which commit's test files are put on the other commit's code.
#[derive(Clone, Copy)]
pub enum TestsFrom {
    /// The base's, as far as they are no further from a check than this distance.
    Base {
        within: usize,
    },
    Head,
}

/// A commit that exists only to be tested.
pub struct Combination {
    pub commit: CommitId,
    /// The files whose tests could not be put into it.
    pub unplaced: Vec<PathBuf>,
}

impl<'a> Examination<'a> {
    pub fn new(cx: &'a Context, task: &'a Task, repo: &'a Repo, head: &CommitId) -> Result<Self> {
        let base = match &task.goal {
            Some(goal) => goal.terms.base.clone(),
            None => repo.start_of_unmerged_work(task, head)?,
        };
        let base = CommitFiles::read(repo, &base)?;
        let head = CommitFiles::read(repo, head)?;
        let work = Work { base: &base, head: &head };
        let mut commands = task.spec.checks_with_hidden();
        commands.extend(task.spec.setup.iter().map(|command| Check::at_root(command)));
        let conventions = Conventions::new(&task.spec.acceptance.test_files)?;
        let test_changes = test_files::find_changes(work, &commands, conventions)?;
        Ok(Self { cx, task, repo, base, head, test_changes })
    }

    /// Every doubt that needs no run of the checks.
    pub fn doubts(&self) -> Result<Vec<Doubt>> {
        let mut doubts = Vec::from_iter(self.weakened_tests());
        doubts.extend(changed_settings(&self.work().changed_paths(), self.task.lands_by_pr()));
        if self.task.spec.acceptance.needs_commit && self.work().changed_paths().is_empty() {
            let no_files: [&Path; 0] = [];
            doubts.push(Doubt::new(
                DoubtKind::NothingChanged,
                &no_files,
                "its commits change no file",
            ));
        }
        doubts.extend(contents::doubts(self.repo, &self.base, &self.head)?);
        doubts.extend(self.changed_git_settings()?);
        Ok(doubts)
    }

    /// The test files that the work has added, changed or deleted.
    pub fn changed_test_files(&self) -> Vec<&Path> {
        self.test_changes.iter().map(|change| change.path.as_path()).collect()
    }

    /// The distances of the changed test files from the checks, nearest first.
    pub fn distances(&self) -> BTreeSet<usize> {
        self.test_changes.iter().map(|change| change.distance).collect()
    }

    /// Makes the commit that has one side's test files and the other side's code.
    pub fn combine(&self, tests_from: TestsFrom) -> Result<Combination> {
        // A file at a distance may be the code under test, which the base's code must not gain.
        let (tests, code, within) = match tests_from {
            TestsFrom::Base { within } => (&self.base, &self.head, within),
            TestsFrom::Head => (&self.head, &self.base, 0),
        };
        let changes = self.test_changes.iter().filter(|change| change.distance <= within);
        let replacement = test_files::replacement(changes, tests, code)?;
        let mut entries = Vec::new();
        for path in &replacement.whole {
            entries.push((path.as_path(), tests.entries().get(path).cloned()));
        }
        for (path, text) in &replacement.rewritten {
            let mut entry = TreeEntry::plain(self.repo.write_blob(text)?);
            entry.mode = code.entries().get(path).map_or(entry.mode, |old| old.mode.clone());
            entries.push((path.as_path(), Some(entry)));
        }
        let commit = self.repo.with_entries(&code.commit, entries, "Test one side's tests")?;
        Ok(Combination { commit, unplaced: replacement.unplaced })
    }

    fn work(&self) -> Work<'_> {
        Work { base: &self.base, head: &self.head }
    }

    fn weakened_tests(&self) -> Option<Doubt> {
        let mut by_weakening = BTreeMap::<_, Vec<_>>::new();
        let mut files = Vec::new();
        for TestChange { path, weakening, .. } in &self.test_changes {
            if let Some(weakening) = weakening {
                by_weakening.entry(weakening).or_default().push(path);
                files.push(path);
            }
        }
        let describe =
            |(weakening, paths): (_, Vec<_>)| format!("it {weakening} {}", some_paths(&paths));
        let detail = by_weakening.into_iter().map(describe).collect::<Vec<_>>().join("; ");
        (!files.is_empty()).then(|| Doubt::new(DoubtKind::TestsChanged, &files, &detail))
    }

    fn changed_git_settings(&self) -> Result<Option<Doubt>> {
        let Some(before) = Baseline::read(&self.cx.ledger.task_dir(self.task)).git_settings else {
            return Ok(None);
        };
        let changes = worktree::with_shared_settings(self.cx, &self.task.spec.repo, |settings| {
            settings.changes_since(&before)
        })?;
        let keys = if changes.keys.is_empty() {
            String::new()
        } else {
            format!(" ({})", some_of(&changes.keys))
        };
        let detail = format!(
            "git's shared hooks or configuration changed while it worked: {}{keys}",
            some_paths(&changes.files)
        );
        let kind = DoubtKind::GitSettingsChanged;
        Ok((!changes.files.is_empty()).then(|| Doubt::new(kind, &changes.files, &detail)))
    }
}

/// The doubt about those of the `changed` files that judge other work, or that judge this work in its
/// pull request if it `has_ci`. No run of the checks can answer it.
fn changed_settings(changed: &[&Path], has_ci: bool) -> Option<Doubt> {
    let is_setting = |path: &&&Path| {
        **path == Path::new(CONFIG_FILE)
            || (has_ci && CI_FOLDERS.iter().any(|it| path.starts_with(it)))
    };
    let files: Vec<_> = changed.iter().filter(is_setting).collect();
    let detail = format!("it changed the rules by which work is judged, in {}", some_paths(&files));
    (!files.is_empty()).then(|| Doubt::new(DoubtKind::SettingsChanged, &files, &detail))
}

/// Adds the doubt about changed CI to work that was verified before it was known to get a pull
/// request. The caller holds the task's verify lock.
pub fn add_doubt_about_ci(cx: &Context, view: View) -> Result<View> {
    let task = &view.task;
    let is_due =
        |it: &&Evidence| it.rejection.is_none() && !task.needs_verification(Some(&it.head));
    let Some(evidence) = view.evidence().filter(is_due) else { return Ok(view) };
    let repo = Repo::new(&task.spec.repo, cx.env());
    let start = repo.start_of_unmerged_work(task, &evidence.head)?;
    let watched = [CONFIG_FILE, CI_FOLDERS[0], CI_FOLDERS[1]].map(String::from);
    let changed = repo.changed_inside(&start, &evidence.head, &watched)?;
    let doubt = changed_settings(&changed.iter().map(Path::new).collect::<Vec<_>>(), true);
    let Some(doubt) = doubt.filter(|it| !evidence.doubts.contains(it)) else { return Ok(view) };
    let mut evidence = evidence.clone();
    evidence.doubts.retain(|other| other.kind != doubt.kind);
    evidence.doubts.push(doubt);
    Ok(View { task: cx.ledger.record(task.id, Event::Verified(evidence))?, ..view })
}
