//! Finds what crashes and old tasks have left behind: programs, panes, folders, branches and logs.
//!
//! `fleet doctor --fix` removes only leftovers that cannot hold anyone's work. The others are
//! reported with a remedy for the user.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use fleet_model::text::{counted, some_of};
use fleet_model::{Branch, CommitId, Event, Phase, RepoPaths, Retirement, State, Task, TaskId};
use jiff::Timestamp;

use super::{Finding, Health, spares};
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::home::{self, StateDir};
use crate::ledger::{Ledger, Listing, Retired, Unreadable};
use crate::ops::context::Context;
use crate::ops::recovery::{self, RetireMode, lock_task};
use crate::ops::{landing, worktree};
use crate::system::lock::{self, Lock};
use crate::system::{files, processes};

/// What to do with a leftover that is safe to remove.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cleanup {
    ReportOnly,
    Fix,
}

/// Returns the findings for all repositories. Files older than `retention` count as leftovers, and
/// with `None` nothing expires.
pub(super) fn find_leftovers(
    cx: &Context,
    retention: Option<Duration>,
    cleanup: Cleanup,
) -> Result<Vec<Finding>> {
    // Folders and programs are listed before the tasks are read. In the other order, those of a
    // task that is spawned in between would be taken for leftovers.
    let worktrees: Vec<_> =
        files::children(&cx.home.worktrees).iter().flat_map(|repo| files::children(repo)).collect();
    let task_dirs = files::children(&cx.ledger.dir.tasks());
    let running = processes::Snapshot::take();
    recovery::recover_all(cx, cx.ledger.tasks(None, Retired::Exclude)?)?;

    let mut findings = Vec::from_iter(wrong_rows(&cx.ledger, cleanup)?);
    let Listing { tasks, unreadable } = cx.ledger.listing(None, Retired::Include)?;
    findings.extend(unreadable.into_iter().map(unreadable_task));
    for task in tasks.iter().filter(|task| task.retirement().is_none()) {
        if task.live_worker().is_none()
            && !task.spec.repo.git_dir.exists()
            && !task.spec.worktree.exists()
        {
            let detail = "its repository and its worktree are both gone".into();
            let retire = || retire_orphan(cx, task);
            findings.push(fixable(task.name().as_str(), detail, cleanup, retire));
            continue;
        }
        findings.extend(stuck_task(task));
        findings.extend(remains_of_workers(cx, task.id, &running, cleanup)?);
    }
    findings.extend(merged_branches(cx, &tasks));
    findings.extend(unknown_worktrees(cx, &worktrees, &tasks));
    findings.extend(spares::examine(cx, &tasks, cleanup));
    findings.extend(undone_spawns(&cx.ledger, &task_dirs, &tasks, cleanup)?);
    if let Some(retention) = retention {
        findings.extend(expired_files(&cx.ledger, &tasks, retention, cleanup));
        findings.extend(expired_logs(&cx.home.state, retention, cleanup));
    }
    if findings.is_empty() {
        findings.push(Finding::ok("leftovers", "none"));
    }
    Ok(findings)
}

/// Returns the finding for a leftover that `fix` can remove, and calls `fix` if that was asked for.
fn fixable(
    subject: &str,
    detail: String,
    cleanup: Cleanup,
    fix: impl FnOnce() -> Result<()>,
) -> Finding {
    if cleanup == Cleanup::ReportOnly {
        return Finding::warning(subject, detail, "fleet doctor --fix");
    }
    match fix() {
        Ok(()) => Finding { status: Health::Fixed, ..Finding::ok(subject, detail) },
        Err(error) => Finding::warning(subject, detail, error.message),
    }
}

/// Finds tasks whose row in the ledger, which is only a cache, differs from what their events give.
fn wrong_rows(ledger: &Ledger, cleanup: Cleanup) -> Result<Option<Finding>> {
    let names: Vec<_> = ledger.wrong_rows()?.iter().map(|task| task.name().to_string()).collect();
    if names.is_empty() {
        return Ok(None);
    }
    let detail = format!("the rows of {} differ from their events", some_of(&names));
    Ok(Some(fixable("ledger", detail, cleanup, || ledger.rebuild_rows())))
}

fn unreadable_task(task: Unreadable) -> Finding {
    let (name, git_dir) = (task.name.clone(), task.git_dir.clone());
    let error = Error::from(task);
    let remedy = format!("in {}: {}", git_dir.display(), error.hint.unwrap_or_default());
    Finding::warning(&name, error.message, remedy)
}

/// Retires a task whose repository and worktree are gone. `fleet retire` cannot do that, since it
/// has to be run in the task's repository.
fn retire_orphan(cx: &Context, task: &Task) -> Result<()> {
    let (task, _lock) = lock_task(cx, task.id)?;
    recovery::mark_retired(&cx.ledger, &task, RetireMode::Abandon).map(drop)
}

/// Finds the programs that have outlived the task's worker or checks, and a pane that has outlived
/// its worker.
fn remains_of_workers(
    cx: &Context,
    id: TaskId,
    running: &processes::Snapshot,
    cleanup: Cleanup,
) -> Result<Vec<Finding>> {
    let dir = cx.ledger.dir.task(id);
    let Some(_lock) = Lock::try_acquire(&dir.operation_lock())? else { return Ok(Vec::new()) };
    let Some(task) = cx.ledger.try_task(id)? else { return Ok(Vec::new()) };
    let ended_worker = task.session.worker.as_ref().filter(|_| task.live_worker().is_none());
    let mut finished = Vec::new();
    if ended_worker.is_some() {
        finished.push(dir.workers());
    }
    if !lock::is_held(&dir.verify_lock())? {
        finished.push(dir.checks());
    }
    let mut findings = Vec::new();
    for owner in &finished {
        let count = running.count_owned_by(owner);
        if count > 0 {
            let detail = format!("{} outlived its worker or its check", counted(count, "program"));
            findings.push(fixable(task.name().as_str(), detail, cleanup, || {
                processes::end_owned_by(owner);
                Ok(())
            }));
        }
    }
    let runner = fleet_runners::connect(task.spec.runner, cx.env());
    if let Some(pane) = ended_worker
        .and_then(|worker| worker.pane.as_ref())
        .filter(|pane| runner.capture(pane).is_ok())
    {
        let detail = format!("the pane {} is still open, with no worker", pane.id);
        findings.push(fixable(task.name().as_str(), detail, cleanup, || Ok(runner.close(pane)?)));
    }
    Ok(findings)
}

/// Finds the task folders that are left from spawns that failed and were undone.
///
/// It is not enough that a folder belongs to no task. If the ledger has been replaced, such a
/// folder may be the archive of a task in the old ledger.
fn undone_spawns(
    ledger: &Ledger,
    task_dirs: &[PathBuf],
    tasks: &[Task],
    cleanup: Cleanup,
) -> Result<Vec<Finding>> {
    let known: HashSet<_> = tasks.iter().map(|task| ledger.task_dir(task).0).collect();
    let mut findings = Vec::new();
    for dir in task_dirs.iter().filter(|dir| !known.contains(*dir) && dir.exists()) {
        let id = dir.file_name().and_then(|name| name.to_str()?.parse().ok());
        let last_event = id.map(|id| ledger.latest(id, Some)).and_then(Result::ok).flatten();
        if last_event == Some(Event::SpawnUndone) {
            let detail = format!("{} is left from a spawn that was undone", dir.display());
            findings.push(fixable("leftovers", detail, cleanup, || files::remove_tree(dir)));
        }
    }
    Ok(findings)
}

/// Finds the logs and archives of tasks that were retired longer ago than `retention`. An abandoned
/// task's archive may hold the only copy of some work, so it never expires. Lock files stay too.
fn expired_files(
    ledger: &Ledger,
    tasks: &[Task],
    retention: Duration,
    cleanup: Cleanup,
) -> Option<Finding> {
    let is_old =
        |task: &&Task| Timestamp::now().duration_since(task.since).unsigned_abs() >= retention;
    let mut paths = Vec::new();
    let mut count = 0;
    for task in tasks.iter().filter(is_old) {
        let Some(retirement) = task.retirement() else { continue };
        let mut expired = files::children(&ledger.task_dir(task).0);
        expired
            .retain(|path| !(retirement.abandoned && *path == worktree::archive_of(ledger, task)));
        expired.retain(|path| path.extension().is_none_or(|extension| extension != "lock"));
        count += usize::from(!expired.is_empty());
        paths.extend(expired);
    }
    let detail = format!(
        "the logs and archives of {} are past their retention",
        counted(count, "retired task")
    );
    (count > 0).then(|| {
        fixable("leftovers", detail, cleanup, || {
            paths.iter().try_for_each(|path| files::remove_tree(path))
        })
    })
}

/// Finds the logs of commands and drivers that nothing has written to within `retention`.
fn expired_logs(state: &StateDir, retention: Duration, cleanup: Cleanup) -> Option<Finding> {
    let age = |path: &PathBuf| path.metadata().ok()?.modified().ok()?.elapsed().ok();
    let mut logs = files::children(&state.logs());
    logs.retain(|path| age(path).is_some_and(|age| age >= retention));
    let remove = || logs.iter().try_for_each(|path| files::remove_tree(path));
    (!logs.is_empty()).then(|| {
        fixable(
            "leftovers",
            "the logs of commands are past their retention".into(),
            cleanup,
            remove,
        )
    })
}

/// Warns of an active task that cannot go on, because its repository or worktree is gone or its
/// worker is lost. Only the user can choose what to do about that.
fn stuck_task(task: &Task) -> Option<Finding> {
    let (spec, name) = (&task.spec, task.name().as_str());
    let root = spec.repo.root.display();
    if task.phase != Phase::Active || !spec.has_branch() {
        return None;
    }
    if !spec.repo.git_dir.exists() {
        let remedy = format!(
            "move it back, or run `fleet status` where it is now; the task's files are in {}",
            spec.worktree.display()
        );
        return Some(Finding::warning(name, format!("its repository, {root}, is gone"), remedy));
    }
    if !spec.local_checkout().exists() {
        let remedy = format!("in {root}: fleet retire {name} --abandon");
        return Some(Finding::warning(name, "its worktree is gone", remedy));
    }
    if task.state() != State::Lost {
        return None;
    }
    let remedy = if task.belongs_to_goal() {
        format!("in {root}: fleet goal resume")
    } else {
        format!("in {root}: fleet resume {name}")
    };
    Some(Finding::warning(name, task.summary(), remedy).shared_as("it is lost"))
}

/// Lists, for each repository, the branches that retired tasks were merged from or were abandoned on.
/// `--fix` deletes none of them, since a user may keep branches on purpose.
fn merged_branches(cx: &Context, tasks: &[Task]) -> Vec<Finding> {
    let retired = tasks.iter().filter(|task| task.retirement().is_some());
    let repos: BTreeMap<_, _> =
        retired.map(|task| (&task.spec.repo.git_dir, &task.spec.repo)).collect();
    let finding = |paths: &RepoPaths| {
        let left = landing::leftover_branches(&Repo::new(paths, cx.env()), tasks).ok()?;
        let is_finished = |(task, _, tip): &&(Task, Branch, CommitId)| {
            let is_given_up = |it: &Retirement| it.abandoned && it.head.as_ref() == Some(tip);
            !task.spec.is_on_users_branch()
                && (task.is_merged_at(Some(tip)) || task.retirement().is_some_and(is_given_up))
        };
        let names: Vec<_> = left.iter().rev().filter(is_finished).map(|it| &it.1.0).collect();
        if names.is_empty() {
            return None;
        }
        let detail = format!("merged or abandoned tasks have left {}", some_of(&names));
        let remedy = format!("in {}: fleet retire --delete-branch", paths.root.display());
        Some(Finding::warning("branches", detail, remedy).shared_as("some are left"))
    };
    repos.into_values().filter_map(finding).collect()
}

/// Warns of each folder in `found` that no task uses. It may hold work, so it is never removed.
fn unknown_worktrees(cx: &Context, found: &[PathBuf], tasks: &[Task]) -> Vec<Finding> {
    let mut known = HashSet::new();
    for task in tasks.iter().filter(|task| task.retirement().is_none()) {
        let worktree = &task.spec.worktree;
        known.insert(worktree.clone());
        known.insert(home::retiring_path(worktree, task.id));
        known.insert(home::set_aside_dir(worktree, task.id));
        known.insert(files::real_path(&worktree::scratch_link(cx, task)));
    }
    let repos: BTreeMap<_, _> =
        tasks.iter().map(|it| (&it.spec.repo.git_dir, &it.spec.repo)).collect();
    for spare in repos.into_values().flat_map(|repo| worktree::spares_of(cx, repo)) {
        known.extend(spare.is_in_pool().then(|| spare.worktree()));
        known.insert(spare.0);
    }
    let is_unknown = |dir: &&PathBuf| {
        dir.canonicalize().is_ok_and(|real| real.is_dir() && !known.contains(&real))
    };
    let finding = |dir: &Path| {
        let remedy = "look through it, then remove it with `git worktree remove`";
        Finding::warning("leftovers", format!("{} belongs to no task", dir.display()), remedy)
    };
    found.iter().filter(is_unknown).map(|dir| finding(dir)).collect()
}
