//! Reports the disk space that pools and kept build folders use, and frees it.

use std::collections::BTreeMap;

use fleet_model::text::counted;
use fleet_model::{RepoPaths, Task};

use super::leftovers::Cleanup;
use super::{Finding, Health};
use crate::error::{Code, Error, Result};
use crate::home::SpareDir;
use crate::ops::context::{Context, lock_repo};
use crate::ops::worktree;
use crate::system::lock::Lock;
use crate::system::{files, processes};

/// Returns a finding for each repository of `tasks` that has a pool or kept build folders.
pub(super) fn examine(cx: &Context, tasks: &[Task], cleanup: Cleanup) -> Vec<Finding> {
    let repos: BTreeMap<_, _> =
        tasks.iter().map(|it| (&it.spec.repo.git_dir, &it.spec.repo)).collect();
    repos.into_values().filter_map(|repo| examine_repo(cx, repo, cleanup)).collect()
}

fn examine_repo(cx: &Context, repo: &RepoPaths, cleanup: Cleanup) -> Option<Finding> {
    let spares = worktree::spares_of(cx, repo);
    let pooled: Vec<_> =
        spares.iter().filter(|it| it.is_in_pool()).map(SpareDir::worktree).collect();
    let parked: Vec<_> =
        spares.iter().filter(|it| it.files().exists()).map(|it| it.0.clone()).collect();
    let parts = [(&pooled, "worktree", " in its pool"), (&parked, "kept scratch worktree", "")];
    let described: Vec<_> = parts
        .iter()
        .filter(|(paths, ..)| !paths.is_empty())
        .map(|(paths, noun, place)| {
            let megabytes =
                paths.iter().map(|path| files::disk_usage(path)).sum::<u64>().div_ceil(1_000_000);
            format!("{}{place} ({megabytes} MB)", counted(paths.len(), noun))
        })
        .collect();
    if described.is_empty() {
        return None;
    }
    let (root, described) = (repo.root.display(), described.join(" and "));
    let detail = format!("{root} has {described}");
    let finding = match cleanup {
        Cleanup::ReportOnly => Finding::ok("disk", detail + "; `fleet doctor --fix` frees that"),
        Cleanup::Fix => match free(cx, repo) {
            Ok(()) => Finding {
                status: Health::Fixed,
                ..Finding::ok("disk", format!("{root} had {described}"))
            },
            Err(error) => Finding::warning("disk", detail, error.message),
        },
    };
    Some(finding.shared_as("a repository has a pool or kept scratch worktrees"))
}

/// Deletes the kept files that nothing is using, and then the pool.
fn free(cx: &Context, repo: &RepoPaths) -> Result<()> {
    let repo_lock = lock_repo(&cx.ledger, repo)?;
    for spare in worktree::spares_of(cx, repo) {
        if !spare.is_in_pool() && !files::is_present(&spare.worktree()) {
            files::remove_tree(&spare.0)?;
        }
    }
    drop(repo_lock);
    let lock = Lock::try_acquire(&cx.ledger.dir.pool_lock(repo))?
        .ok_or_else(|| Error::new(Code::Busy, "its pool is being filled; try again later"))?;
    processes::end_owned_by(&cx.ledger.dir.pool_logs(repo));
    worktree::empty_pool(cx, repo, &lock)
}
