//! Where a task's worktree, archive and rescued commits are kept.

use std::path::PathBuf;

use fleet_model::{RepoPaths, Task};
use jiff::Timestamp;

use crate::error::Result;
use crate::home::{self, SpareDir};
use crate::ledger::Ledger;
use crate::ops::context::Context;
use crate::system::files;

/// The folder that holds all of fleet's worktrees for this repository.
pub fn worktrees_dir(cx: &Context, repo: &RepoPaths) -> PathBuf {
    files::real_path(&cx.home.worktrees).join(home::repo_slug(repo))
}

/// The task's archive: the folder for files that fleet moves out of the task's worktree.
pub fn archive_of(ledger: &Ledger, task: &Task) -> PathBuf {
    ledger.task_dir(task).archive()
}

/// The prefix for the git refs under which the task's work is saved before it is discarded. The
/// prefix includes the current time, so that a later rescue does not overwrite these refs.
pub fn rescue_prefix(task: &Task) -> String {
    let now = Timestamp::now().strftime("%Y%m%dT%H%M%S");
    format!("refs/fleet/rescue/{}/{now}-{}", task.name().stem(1), task.id)
}

/// The path of a new numbered folder in the task's archive, for files that fleet is about to
/// replace in a checkout. The folder is not created.
pub fn new_replaced_files_dir(ledger: &Ledger, task: &Task) -> Result<PathBuf> {
    let all = archive_of(ledger, task).join(".fleet-replaced");
    Ok(all.join((files::children(&all).len() + 1).to_string()))
}

/// The folders of the repository's pooled and kept worktrees, in the order of their names.
pub fn spares_of(cx: &Context, repo: &RepoPaths) -> Vec<SpareDir> {
    let mut paths = files::children(&worktrees_dir(cx, repo));
    paths.sort();
    paths.into_iter().filter_map(SpareDir::at).collect()
}
