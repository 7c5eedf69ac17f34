//! Tells a worker's changes from the other files in its worktree: fleet's message files, and
//! whatever set-up, a git hook or a passing check has left.
//!
//! A file in the task's baseline is "excused": it does not count as uncommitted work, so it neither
//! rejects a claim nor keeps the task from being retired.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use fleet_model::{MessageId, Spec, Task};
use fleet_process::Environment;
use serde::{Deserialize, Serialize};

use crate::error::{IoContext, Result};
use crate::git::{Checkout, Inspection, Repo, SettingsSnapshot};
use crate::home::TaskDir;
use crate::ops::context::Context;
use crate::system::files;

/// The files in a task's worktree that the worker did not write. The baseline is stored as JSON in
/// the task's folder, and its paths are strings because a JSON key has to be.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Baseline {
    /// Each changed or untracked file, with its fingerprint. A file whose fingerprint no longer
    /// matches counts as the worker's.
    files: BTreeMap<String, Option<String>>,
    /// The ignored files and folders that set-up left.
    ignored: BTreeSet<String>,
    /// The lines of git's `info/exclude` when the worktree was made or last set up. Any other line
    /// may be the worker's. `None` for a task that was created under ledger format 1.
    pub exclude_lines: Option<Vec<String>>,
    /// Git's shared hooks and configuration when the worker began. `None` if they were not recorded.
    pub git_settings: Option<SettingsSnapshot>,
}

impl Baseline {
    /// Reads the task's baseline. A missing or damaged file gives an empty baseline, which excuses
    /// nothing.
    pub fn read(dir: &TaskDir) -> Self {
        let stored = std::fs::read(dir.baseline()).unwrap_or_default();
        serde_json::from_slice(&stored).unwrap_or_default()
    }

    /// Replaces the task's stored baseline atomically.
    pub fn write(&self, dir: &TaskDir) -> Result<()> {
        let text = serde_json::to_string(self).at("write", &dir.baseline())?;
        files::replace_atomically(&dir.baseline(), &text)
    }

    /// The baseline of a worktree that has just been made. The worktree is inspected only if it
    /// may differ from its commit, through a git hook or fleet's own copies.
    pub fn of_new(env: &Environment, spec: &Spec, may_differ: bool) -> Result<Self> {
        let mut baseline = Self {
            exclude_lines: Some(Repo::new(&spec.repo, env).exclude_lines()),
            ..Self::default()
        };
        if may_differ {
            let found = Checkout::new(&spec.worktree, env).inspect()?;
            baseline.add_uncommitted(&spec.worktree, &found);
            baseline.add_ignored(&found);
        }
        Ok(baseline)
    }

    /// Excuses every changed or untracked file that an inspection found.
    pub(super) fn add_uncommitted(&mut self, worktree: &Path, found: &Inspection) {
        self.add(worktree, found.changed.iter().chain(&found.hidden).chain(&found.untracked));
    }

    /// Records the ignored files and folders that an inspection found.
    pub(super) fn add_ignored(&mut self, found: &Inspection) {
        self.ignored.extend(found.ignored.iter().map(|path| key(path)));
    }

    /// Excuses these files for as long as they keep their present contents.
    pub fn add<'a>(&mut self, worktree: &Path, paths: impl IntoIterator<Item = &'a PathBuf>) {
        self.files.extend(
            paths.into_iter().map(|path| (key(path), files::fingerprint(&worktree.join(path)))),
        );
    }

    /// Whether this file is in the baseline, and has not changed since it was added.
    pub fn excuses(&self, worktree: &Path, path: &Path) -> bool {
        self.files
            .get(&key(path))
            .is_some_and(|known| *known == files::fingerprint(&worktree.join(path)))
    }

    /// Whether the baseline lists this path or a folder that holds it, whatever its contents are
    /// now.
    pub fn has(&self, path: &Path) -> bool {
        path.ancestors()
            .map(key)
            .any(|path| self.files.contains_key(&path) || self.ignored.contains(&path))
    }
}

/// The path as the baseline stores it, without the trailing slash that git prints for a folder.
fn key(path: &Path) -> String {
    path.components().as_path().to_string_lossy().into_owned()
}

/// Inspects a task's worktree, and reports message files and excused files as ignored. What is left
/// as changed or untracked is the worker's uncommitted work.
pub fn inspect_work(cx: &Context, task: &Task) -> Result<Inspection> {
    inspect_work_in(cx.env(), &cx.ledger.task_dir(task), &task.spec)
}

/// As [`inspect_work`], for a caller that has no ledger open. `dir` is the task's folder.
pub(super) fn inspect_work_in(env: &Environment, dir: &TaskDir, spec: &Spec) -> Result<Inspection> {
    let worktree = &spec.worktree;
    let baseline = Baseline::read(dir);
    let mut found = Checkout::new(worktree, env).inspect()?;
    let Inspection { head, changed, staged, hidden, untracked, ignored, .. } = &mut found;
    ignored.extend(untracked.extract_if(.., |path| {
        MessageId::is_message_file(path) || baseline.excuses(worktree, path)
    }));
    ignored.extend(hidden.extract_if(.., |path| baseline.excuses(worktree, path)));
    ignored.extend(
        changed.extract_if(.., |path| !staged.contains(path) && baseline.excuses(worktree, path)),
    );
    // Git always reports a file as changed if the file was committed against its own line-ending
    // rule. So an unstaged file counts only if it differs from a fresh copy.
    let mut unstaged = changed.clone();
    unstaged.retain(|path| !staged.contains(path) && worktree.join(path).is_file());
    if let Some(head) = head {
        let edited = Repo::new(&spec.repo, env).differences_among(worktree, head, &unstaged)?.paths;
        changed.retain(|path| !unstaged.contains(path) || edited.contains(path));
    }
    Ok(found)
}
