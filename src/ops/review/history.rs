//! Remembers how each check has ended on each tree in a clean checkout, so that a check that has passed
//! there is not run again.
//!
//! Each result is a file, named by a digest of all that fleet knows it to depend on. A check may also
//! depend on things that fleet cannot see, such as a compiler's version, so results expire.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use fleet_model::{Check, CheckResult, CommitId, Task};
use sha2::{Digest, Sha256};

use crate::error::{IoContext, Result};
use crate::git::Repo;
use crate::ops::context::Context;
use crate::ops::worktree::WorktreeSource;
use crate::system::files;

const LIFETIME: Duration = Duration::from_hours(24);

/// The results of checks on one tree, with one set-up.
pub(super) struct History {
    dir: PathBuf,
    /// A digest of the tree, the set-up and the included files.
    checkout: Sha256,
}

impl History {
    /// The history of the files of `commit`, as they are after the task's set-up.
    pub fn of(
        cx: &Context,
        task: &Task,
        source: &WorktreeSource,
        commit: &CommitId,
    ) -> Result<Self> {
        let tree = Repo::new(&task.spec.repo, cx.env()).tree_id(commit)?;
        let (included, sparse) =
            (source.fingerprint_of_included(&[])?, source.checkout.sparse_patterns()?);
        let parts = serde_json::json!([tree, task.spec.setup, included, sparse]);
        let dir = cx.ledger.dir.check_history(&task.spec.repo);
        Ok(Self { dir, checkout: Sha256::new_with_prefix(parts.to_string()) })
    }

    /// The check's latest result, unless it has expired. `task` is the task that it is run for.
    pub fn find(&self, task: &Task, check: &Check) -> Option<CheckResult> {
        let file = Some(self.file(task, check)).filter(|file| !has_expired(file))?;
        let result: CheckResult = serde_json::from_slice(&fs::read(file).ok()?).ok()?;
        Some(CheckResult { command: check.label().into(), ..result })
    }

    pub fn add(&self, task: &Task, check: &Check, result: &CheckResult) -> Result<()> {
        let file = self.file(task, check);
        files::make_dir(&self.dir)?;
        // A result that cannot be stored, or is half written, counts as none.
        fs::write(&file, serde_json::to_vec(result).unwrap_or_default()).at("write", &file)
    }

    /// Deletes the expired results of every tree.
    pub fn prune(&self) -> Result<()> {
        let expired = files::children(&self.dir).into_iter().filter(|file| has_expired(file));
        expired.into_iter().try_for_each(|file| files::remove_tree(&file))
    }

    fn file(&self, task: &Task, check: &Check) -> PathBuf {
        let task = check.is_for_one_task().then_some(task.id);
        let parts = serde_json::json!([check.command, check.dir, check.hidden_as.is_some(), task]);
        let digest = self.checkout.clone().chain_update(parts.to_string()).finalize();
        self.dir.join(digest.iter().map(|byte| format!("{byte:02x}")).collect::<String>())
    }
}

fn has_expired(file: &Path) -> bool {
    let age = file.metadata().and_then(|it| it.modified()).ok().and_then(|at| at.elapsed().ok());
    age.is_some_and(|age| age > LIFETIME)
}
