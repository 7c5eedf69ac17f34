//! Fills the pool: checks worktrees out and sets them up, before any task needs them. A spawn starts a
//! process for this, which exits once the pool is full.

use std::path::Path;
use std::thread;
use std::time::{Duration, SystemTime};

use fleet_model::RepoPaths;
use jiff::Timestamp;

use crate::config::{Config, SetupEntry};
use crate::error::Result;
use crate::git::Checkout;
use crate::home::SpareDir;
use crate::ops::context::{Context, lock_repo};
use crate::ops::review::Shell;
use crate::ops::worktree::{self, Builds, Refresh, WorktreeSource};
use crate::system::lock::Lock;
use crate::system::{files, processes};

/// Brings the pool of the caller's repository to its configured size, unless another process is doing so.
pub fn fill_pool(cx: &Context) -> Result<()> {
    let repo = cx.repo_paths()?;
    loop {
        let Some(lock) = Lock::try_acquire(&cx.ledger.dir.pool_lock(&repo))? else { return Ok(()) };
        // A killed process may have left a set-up command running.
        processes::end_owned_by(&cx.ledger.dir.pool_logs(&repo));
        let source = worktree::worktree_source(cx)?;
        if worktree::tidy_pool(cx, &source, &repo, &lock)? < source.pool {
            add_to_pool(cx, &source, &repo, &lock)?;
            continue;
        }
        // A spawn that took a worktree just now found the lock held, and left the work to this process.
        drop(lock);
        let pool = worktree::pooled(cx, &source, &repo, &lock_repo(&cx.ledger, &repo)?)?;
        if pool.len() >= source.pool {
            return Ok(());
        }
    }
}

/// Prepares one worktree, or removes it again if that fails. `lock` is the pool's lock.
fn add_to_pool(cx: &Context, source: &WorktreeSource, repo: &RepoPaths, lock: &Lock) -> Result<()> {
    // No path is used twice, since agents keep their conversations by folder.
    let name = format!("pool-{:x}", Timestamp::now().as_millisecond());
    let dir = worktree::worktrees_dir(cx, repo).join(name);
    let spare = SpareDir::of(&dir);
    files::make_dir(&spare.0)?;
    files::replace(&spare.filling(), "")?;
    if let Err(error) = prepare(cx, source, repo, &dir) {
        worktree::tidy_pool(cx, source, repo, lock)?;
        return Err(error);
    }
    let _repo_lock = lock_repo(&cx.ledger, repo)?;
    files::move_path(&spare.filling(), &spare.ready())
}

fn prepare(cx: &Context, source: &WorktreeSource, repo: &RepoPaths, dir: &Path) -> Result<()> {
    let Config { base, check_timeout, .. } = cx.config()?;
    let commit = source.checkout.base(base.as_deref().unwrap_or("HEAD"))?.commit;
    let logs = cx.ledger.dir.pool_logs(repo);
    files::remove_tree(&logs)?;
    worktree::add_detached(cx, source, dir, &commit, &logs, &lock_repo(&cx.ledger, repo)?)?;
    let setup = commands_to_run_early(&source.setup);
    let refresh =
        Refresh { source, worktree: dir, setup: &setup, builds: Builds::Drop, owner: &logs };
    let settings = refresh.write_files(&commit)?;
    let written_at = SystemTime::now();
    refresh.finish(&commit, settings)?;

    let scratch = logs.join("scratch");
    let mut env = cx.caller.portable_environment();
    env.retain(|name, _| name != "FLEET_PORT");
    env.insert("FLEET_TASK".into(), "pool".into());
    env.insert("FLEET_SCRATCH".into(), scratch.clone().into());
    let shell = Shell {
        cx,
        label: "pool".into(),
        dir,
        env,
        owner: logs.clone(),
        logs,
        scratch,
        timeout: check_timeout,
    };
    // A command that fails here runs again for the task, which then shows why.
    shell.set_up(&setup)?;
    worktree::restore_shared_settings(cx, repo)?;
    files::remove_tree(&shell.scratch)?;

    // Git compares times in whole seconds.
    thread::sleep(Duration::from_secs(1).saturating_sub(written_at.elapsed().unwrap_or_default()));
    Checkout::new(dir, cx.env()).refresh_index()
}

/// The commands that are worth running before there is a task: those up to the last one that has inputs.
/// Any later one would only run again. None may be meant for one task.
fn commands_to_run_early(setup: &[SetupEntry]) -> Vec<String> {
    let shared = setup.iter().take_while(|entry| !entry.is_for_one_task()).count();
    let last = setup[..shared].iter().rposition(|entry| entry.inputs.is_some());
    SetupEntry::commands(&setup[..last.map_or(0, |index| index + 1)])
}
