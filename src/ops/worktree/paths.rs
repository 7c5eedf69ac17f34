//! Where a task's worktree, archive and rescued commits are kept.

use std::path::PathBuf;

use fleet_model::Task;
use jiff::Timestamp;

use crate::error::Result;
use crate::home;
use crate::ledger::Ledger;
use crate::ops::context::Context;
use crate::system::files;

pub fn worktrees_of(cx: &Context, repo: &fleet_model::RepoPaths) -> PathBuf {
    files::real_path(&cx.home.worktrees).join(home::repo_slug(repo))
}

pub fn archive_of(ledger: &Ledger, task: &Task) -> PathBuf {
    ledger.task_dir(task).archive()
}

pub fn rescue_prefix(task: &Task) -> String {
    let now = Timestamp::now().strftime("%Y%m%dT%H%M%S");
    format!("refs/fleet/rescue/{}/{now}-{}", task.name().stem(1), task.id)
}

/// A folder in the task's archive for files that fleet has had to replace.
pub fn replaced_files(ledger: &Ledger, task: &Task) -> Result<PathBuf> {
    let all = archive_of(ledger, task).join(".fleet-replaced");
    Ok(all.join((files::children(&all).len() + 1).to_string()))
}
