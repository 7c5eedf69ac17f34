//! What is left over, and whether it is safe to clear away. Nothing that could be work is.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use fleet_model::text::counted;
use fleet_model::{Event, Phase, State, Task, TaskId};
use jiff::Timestamp;

use super::{Finding, Health};
use crate::error::{Error, Result};
use crate::home;
use crate::ledger::{Ledger, Listing};
use crate::ops::context::Context;
use crate::ops::recovery::{self, lock_task};
use crate::ops::worktree;
use crate::system::lock::{self, Lock};
use crate::system::{files, processes};

/// Something that `--fix` may clear away.
fn mendable(
    subject: &str,
    detail: String,
    fix: bool,
    mend: impl FnOnce() -> Result<()>,
) -> Finding {
    match fix.then(mend) {
        None => Finding::warning(subject, detail, "fleet doctor --fix"),
        Some(Ok(())) => Finding { status: Health::Fixed, ..Finding::ok(subject, detail) },
        Some(Err(error)) => Finding::warning(subject, detail, error.message),
    }
}

pub(super) fn find_leftovers(
    cx: &Context,
    retention: Option<Duration>,
    fix: bool,
) -> Result<Vec<Finding>> {
    // Listed before the tasks, so that a task spawned meanwhile is not taken for a leftover.
    let worktrees: Vec<_> =
        files::children(&cx.home.worktrees).iter().flat_map(|repo| files::children(repo)).collect();
    let (task_dirs, running) =
        (files::children(&cx.ledger.dir.tasks()), processes::Snapshot::take());
    recovery::recover_all(cx, cx.ledger.tasks(None, false)?)?;
    let mut findings = Vec::new();
    let wrong: Vec<_> =
        cx.ledger.wrong_rows()?.iter().map(|task| task.name().to_string()).collect();
    if !wrong.is_empty() {
        let detail =
            format!("the rows of {} differ from their events", fleet_model::text::some_of(&wrong));
        findings.push(mendable("ledger", detail, fix, || cx.ledger.rebuild_rows()));
    }
    let Listing { tasks, unreadable } = cx.ledger.listing(None, true)?;
    for task in unreadable {
        let (name, place, error) = (task.name.clone(), task.git_dir.clone(), Error::from(task));
        findings.push(Finding::warning(
            &name,
            error.message,
            format!("in {}: {}", place.display(), error.hint.unwrap_or_default()),
        ));
    }
    for task in tasks.iter().filter(|task| task.retirement().is_none()) {
        if task.live_worker().is_none()
            && !task.spec.repo.git_dir.exists()
            && !task.spec.worktree.exists()
        {
            let detail = "its repository and its worktree are both gone".into();
            findings.push(mendable(task.name().as_str(), detail, fix, || write_off(cx, task)));
            continue;
        }
        findings.extend(stranded(task));
        findings.extend(remains_of_workers(cx, task.id, &running, fix)?);
    }
    findings.extend(unknown_worktrees(&worktrees, &tasks));
    findings.extend(undone_spawns(&cx.ledger, &task_dirs, &tasks, fix)?);
    findings
        .extend(retention.and_then(|retention| expired_files(&cx.ledger, &tasks, retention, fix)));
    findings.extend(retention.and_then(|retention| expired_logs(cx, retention, fix)));
    if findings.is_empty() {
        findings.push(Finding::ok("leftovers", "none"));
    }
    Ok(findings)
}

/// No command can name such a task, since it has no repository to be run in.
fn write_off(cx: &Context, task: &Task) -> Result<()> {
    let (task, _lock) = lock_task(cx, task.id)?;
    recovery::mark_retired(&cx.ledger, &task, true).map(drop)
}

fn remains_of_workers(
    cx: &Context,
    id: TaskId,
    running: &processes::Snapshot,
    fix: bool,
) -> Result<Vec<Finding>> {
    let dir = cx.ledger.dir.task(id);
    let Some(_lock) = Lock::try_acquire(&dir.operation_lock())? else { return Ok(Vec::new()) };
    let Some(task) = cx.ledger.try_task(id)? else { return Ok(Vec::new()) };
    let ended = task.session.worker.as_ref().filter(|_| task.live_worker().is_none());
    let unowned =
        [(dir.workers(), ended.is_some()), (dir.checks(), !lock::is_held(&dir.verify_lock())?)];
    let mut findings = Vec::new();
    for (owner, _) in unowned.iter().filter(|(_, is_unowned)| *is_unowned) {
        if let count @ 1.. = running.count_owned_by(owner) {
            let detail = format!("{} outlived its worker or its check", counted(count, "program"));
            findings.push(mendable(task.name().as_str(), detail, fix, || {
                processes::end_owned_by(owner);
                Ok(())
            }));
        }
    }
    let runner = fleet_runners::connect(task.spec.runner, cx.env());
    if let Some(pane) =
        ended.and_then(|worker| worker.pane.as_ref()).filter(|pane| runner.capture(pane).is_ok())
    {
        let detail = format!("the pane {} is still open, with no worker", pane.id);
        findings.push(mendable(task.name().as_str(), detail, fix, || Ok(runner.close(pane)?)));
    }
    Ok(findings)
}

/// A folder counts only if the ledger saw its spawn undone: under a new ledger, it may be an archive.
fn undone_spawns(
    ledger: &Ledger,
    task_dirs: &[PathBuf],
    tasks: &[Task],
    fix: bool,
) -> Result<Vec<Finding>> {
    let known: HashSet<_> = tasks.iter().map(|task| ledger.task_dir(task).0).collect();
    let mut findings = Vec::new();
    for dir in task_dirs.iter().filter(|dir| !known.contains(*dir) && dir.exists()) {
        let id = dir.file_name().and_then(|name| name.to_str()?.parse().ok());
        let last = id.map(|id| ledger.latest(id, Some)).and_then(Result::ok).flatten();
        if last == Some(Event::SpawnUndone) {
            let detail = format!("{} is left from a spawn that was undone", dir.display());
            findings.push(mendable("leftovers", detail, fix, || files::remove_tree(dir)));
        }
    }
    Ok(findings)
}

/// An abandoned task's archive may hold the only copy of some work, so it never expires.
fn expired_files(
    ledger: &Ledger,
    tasks: &[Task],
    retention: Duration,
    fix: bool,
) -> Option<Finding> {
    let is_old =
        |task: &&Task| Timestamp::now().duration_since(task.since).unsigned_abs() >= retention;
    let mut paths = Vec::new();
    let mut count = 0;
    for task in tasks.iter().filter(is_old) {
        let Some(retirement) = task.retirement() else { continue };
        let mut own = files::children(&ledger.task_dir(task).0);
        own.retain(|path| !(retirement.abandoned && *path == worktree::archive_of(ledger, task)));
        own.retain(|path| path.extension().is_none_or(|extension| extension != "lock"));
        count += usize::from(!own.is_empty());
        paths.extend(own);
    }
    let detail = format!(
        "the logs and archives of {} are past their retention",
        counted(count, "retired task")
    );
    (count > 0).then(|| {
        mendable("leftovers", detail, fix, || {
            paths.iter().try_for_each(|path| files::remove_tree(path))
        })
    })
}

/// The logs of commands and drivers that nothing has written to within the retention.
fn expired_logs(cx: &Context, retention: Duration, fix: bool) -> Option<Finding> {
    let age = |path: &PathBuf| path.metadata().ok()?.modified().ok()?.elapsed().ok();
    let mut logs = files::children(&cx.home.state.logs());
    logs.retain(|path| age(path).is_some_and(|age| age >= retention));
    let remove = || logs.iter().try_for_each(|path| files::remove_tree(path));
    (!logs.is_empty()).then(|| {
        mendable("leftovers", "the logs of commands are past their retention".into(), fix, remove)
    })
}

fn stranded(task: &Task) -> Option<Finding> {
    let (spec, name) = (&task.spec, task.name().as_str());
    let root = spec.repo.root.display();
    if task.phase != Phase::Active || !spec.has_branch() {
        None
    } else if !spec.repo.git_dir.exists() {
        let remedy = format!(
            "move it back, or run `fleet status` where it is now; the task's files are in {}",
            spec.worktree.display()
        );
        Some(Finding::warning(name, format!("its repository, {root}, is gone"), remedy))
    } else if !spec.worktree.exists() {
        Some(Finding::warning(
            name,
            "its worktree is gone",
            format!("in {root}: fleet retire {name} --abandon"),
        ))
    } else {
        let remedy = match task.is_of_goal() {
            true => format!("in {root}: fleet goal resume"),
            false => format!("in {root}: fleet resume {name}"),
        };
        (task.state() == State::Lost)
            .then(|| Finding::warning(name, task.summary(), remedy).shared_as("it is lost"))
    }
}

fn unknown_worktrees(found: &[PathBuf], tasks: &[Task]) -> Vec<Finding> {
    let current = tasks.iter().filter(|task| task.retirement().is_none());
    let known: HashSet<_> = current
        .flat_map(|it| {
            let (worktree, merging) = (&it.spec.worktree, it.is_merging().then_some(it.id));
            [
                worktree.clone(),
                home::retiring_path(worktree, it.id),
                home::set_aside(worktree, it.id),
            ]
            .into_iter()
            .chain(merging.map(|id| home::merge_scratch(worktree, id)))
        })
        .collect();
    let is_unknown = |dir: &&PathBuf| {
        dir.canonicalize().is_ok_and(|real| real.is_dir() && !known.contains(&real))
    };
    let finding = |dir: &Path| {
        let remedy = "look through it, then remove it with `git worktree remove`";
        Finding::warning("leftovers", format!("{} belongs to no task", dir.display()), remedy)
    };
    found.iter().filter(is_unknown).map(|dir| finding(dir)).collect()
}
