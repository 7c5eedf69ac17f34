//! Makes a task's worktree show only its commit while the checks run.
//!
//! Fleet's messages, and files that the worker has hidden from git, wait beside the worktree and come
//! back afterwards. Tracked files are put right for good.

use std::fs;
use std::path::{Path, PathBuf};

use fleet_model::text::some_paths;
use fleet_model::{CommitId, MessageId, Task};

use super::baseline::Baseline;
use super::disposable::Disposable;
use super::paths::replaced_files;
use crate::error::{IoContext, Result};
use crate::git::{Checkout, IgnoreSource, Inspection, Repo, UserCheckout};
use crate::home;
use crate::ledger::Ledger;
use crate::ops::context::Context;
use crate::system::files;
use crate::system::lock::Lock;

/// A folder that holds one of these was made by a tool, for dependencies or a cache.
const TOOL_MARKS: [&str; 2] = ["pyvenv.cfg", "CACHEDIR.TAG"];

/// The caller holds the task's verify lock, and calls `put_back` afterwards. `found` is clean.
pub fn show_only_commit(
    cx: &Context,
    task: &Task,
    head: &CommitId,
    found: &Inspection,
) -> Result<()> {
    let (spec, name) = (&task.spec, task.name());
    let hidden = hidden_by_worker(cx, task, found)?;
    if !hidden.is_empty() {
        cx.caller.warn(format!(
            "{name}: the checks will not see {}, which only an uncommitted rule ignores",
            some_paths(&hidden)
        ));
    }
    let messages = found.ignored.iter().filter(|path| MessageId::names_a_file(path));
    let aside = home::set_aside(&spec.worktree, task.id);
    for path in messages.chain(&hidden).map(|path| path.components().as_path()) {
        // Each has a folder of its own, so that `put_back` can tell it from the folders above it.
        let slot = aside.join(fleet_model::text::digest(path.as_os_str().as_encoded_bytes()));
        files::make_dir(&slot)?;
        std::os::unix::fs::symlink(path, slot.join("place")).at("write", &slot)?;
        files::optional(fs::rename(spec.worktree.join(path), slot.join("file")))
            .at("move", path)?;
    }
    let keep_in = replaced_files(&cx.ledger, task)?;
    let replaced = restore_tracked(
        &Repo::new(&spec.repo, cx.env()),
        &spec.worktree,
        head,
        Some(cx.users_checkout()?),
        &keep_in,
    )?;
    if !replaced.is_empty() {
        cx.caller.warn(format!(
            "{name}: put back as committed: {}; what was there is in {}",
            some_paths(&replaced),
            keep_in.display()
        ));
    }
    Ok(())
}

/// Safe to repeat, and to call while the checks still run.
pub fn put_back(ledger: &Ledger, task: &Task) -> Result<()> {
    let aside = home::set_aside(&task.spec.worktree, task.id);
    for slot in files::children(&aside) {
        let (file, Ok(path)) = (slot.join("file"), fs::read_link(slot.join("place"))) else {
            continue;
        };
        let place = task.spec.worktree.join(&path);
        if !files::is_present(&place) && place.parent().is_some_and(Path::exists) {
            files::optional(fs::rename(&file, &place)).at("move", &file)?;
        } else if files::is_present(&file) && !MessageId::names_a_file(&path) {
            files::move_path(&file, &replaced_files(ledger, task)?.join(&path))?;
        }
    }
    files::remove_tree(&aside)
}

/// For a `verify` that was killed.
pub fn put_back_if_left(ledger: &Ledger, task: &Task) -> Result<()> {
    let is_left = task.spec.has_branch() && home::set_aside(&task.spec.worktree, task.id).exists();
    match is_left
        .then(|| Lock::try_acquire(&ledger.task_dir(task).verify_lock()))
        .transpose()?
        .flatten()
    {
        Some(_lock) => put_back(ledger, task),
        None => Ok(()),
    }
}

/// The ignored files that a fresh checkout would not ignore, apart from dependencies and caches.
fn hidden_by_worker(cx: &Context, task: &Task, found: &Inspection) -> Result<Vec<PathBuf>> {
    let (worktree, baseline) = (&task.spec.worktree, Baseline::read(&cx.ledger.task_dir(task)));
    let Some(known_lines) = &baseline.exclude_lines else { return Ok(Vec::new()) };
    let is_from_tool = |path: &Path| {
        let mut folders = path
            .ancestors()
            .filter(|dir| !dir.as_os_str().is_empty())
            .map(|dir| worktree.join(dir));
        folders.any(|dir| TOOL_MARKS.iter().any(|mark| dir.join(mark).exists()))
    };
    let mut candidates = found.ignored.clone();
    candidates.retain(|path| {
        !MessageId::names_a_file(path) && !baseline.has(path) && !is_from_tool(path)
    });
    let candidates = Disposable::new(&cx.config()?.disposable)?
        .worth_keeping(&Checkout::new(worktree, cx.env()), candidates);
    let (mut hidden, mut is_committed) = (Vec::new(), std::collections::HashMap::new());
    for (path, source) in Checkout::new(worktree, cx.env()).ignore_sources(&candidates)? {
        let is_uncommitted_rule = match source {
            IgnoreSource::ExcludeLine(line) => !known_lines.contains(&line),
            // The user's own copy of such a file has come with their hooks or `.worktreeinclude`.
            IgnoreSource::Folder(folder) => {
                !*is_committed.entry(folder).or_insert_with_key(|folder| {
                    let rules = folder.join(".gitignore");
                    let users = cx
                        .users_checkout()
                        .ok()
                        .and_then(|it| files::fingerprint(&it.top.join(&rules)));
                    Checkout::new(worktree, cx.env()).tracks(&rules).unwrap_or(true)
                        || users == files::fingerprint(&worktree.join(&rules))
                })
            }
            IgnoreSource::Global => false,
        };
        hidden.extend(is_uncommitted_rule.then_some(path));
    }
    Ok(hidden)
}

/// Makes every tracked file what `commit` says, in submodules too. Returns those that were there and differed.
fn restore_tracked(
    repo: &Repo,
    worktree: &Path,
    commit: &CommitId,
    source: Option<&UserCheckout>,
    keep_in: &Path,
) -> Result<Vec<PathBuf>> {
    let mut replaced = repo.differences(worktree, commit, source)?.restore(Some(keep_in))?;
    for (path, inner, commit) in repo.filled_submodules(worktree, commit)? {
        let own =
            restore_tracked(&inner, &worktree.join(&path), &commit, None, &keep_in.join(&path))?;
        replaced.extend(own.iter().map(|file| path.join(file)));
    }
    Ok(replaced)
}
