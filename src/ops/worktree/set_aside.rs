//! Makes a task's worktree match its commit while the checks run, so that the checks cannot pass
//! because of a file that is not committed.
//!
//! Fleet's message files, a sandbox's placeholders and files that the worker has hidden from git are
//! moved to a folder beside the worktree, and put back afterwards. Tracked files that differ from
//! the commit are restored permanently.
//!
//! Each path that is set aside gets a slot: a folder that holds the moved file or folder as `file`,
//! and a symbolic link to its original path as `place`.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use fleet_model::text::{digest, some_paths};
use fleet_model::{CommitId, MessageId, Task};

use super::baseline::Baseline;
use super::disposable::{Disposable, is_made_by_tool};
use super::paths::new_replaced_files_dir;
use crate::error::{IoContext, Result};
use crate::git::{Checkout, IgnoreSource, Inspection, Repo, UserCheckout};
use crate::home;
use crate::ledger::Ledger;
use crate::ops::context::Context;
use crate::system::files;
use crate::system::lock::Lock;

/// Sets aside the files that the checks must not see, and makes the tracked files match `head`.
///
/// `found` is an inspection that shows no uncommitted work. The caller must hold the task's verify
/// lock, and must call `put_back` afterwards.
pub fn show_only_commit(
    cx: &Context,
    task: &Task,
    head: &CommitId,
    found: &Inspection,
) -> Result<()> {
    let spec = &task.spec;
    let name = task.name();
    let hidden = hidden_by_worker(cx, task, found)?;
    if !hidden.is_empty() {
        cx.caller.warn(format!(
            "{name}: the checks will not see {}, which only an uncommitted rule ignores",
            some_paths(&hidden)
        ));
    }
    let messages = found.ignored.iter().filter(|path| MessageId::is_message_file(path));
    let aside = home::set_aside_dir(&spec.worktree, task.id);
    let unseen = messages.chain(&hidden).chain(&found.placeholders);
    for path in unseen.map(|path| path.components().as_path()) {
        // Without slots, `put_back` could not tell a folder that was moved from a folder that only
        // leads to a moved file.
        let slot = aside.join(digest(path.as_os_str().as_encoded_bytes()));
        files::make_dir(&slot)?;
        std::os::unix::fs::symlink(path, slot.join("place")).at("write", &slot)?;
        files::none_if_missing(fs::rename(spec.worktree.join(path), slot.join("file")))
            .at("move", path)?;
    }
    let keep_in = new_replaced_files_dir(&cx.ledger, task)?;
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

/// Returns the files that were set aside to the worktree. If a file's place is taken or its folder
/// is gone, the file goes to the task's archive instead, unless it is a message file.
///
/// Safe to repeat, and to call while the checks still run.
pub fn put_back(ledger: &Ledger, task: &Task) -> Result<()> {
    let aside = home::set_aside_dir(&task.spec.worktree, task.id);
    for slot in files::children(&aside) {
        let Ok(path) = fs::read_link(slot.join("place")) else { continue };
        let file = slot.join("file");
        let place = task.spec.worktree.join(&path);
        if !files::is_present(&place) && place.parent().is_some_and(Path::exists) {
            files::none_if_missing(fs::rename(&file, &place)).at("move", &file)?;
        } else if files::is_present(&file) && !MessageId::is_message_file(&path) {
            files::move_path(&file, &new_replaced_files_dir(ledger, task)?.join(&path))?;
        }
    }
    files::remove_tree(&aside)
}

/// Puts back the files that a killed `verify` left aside. Does nothing while a `verify` is running.
pub fn put_back_if_left(ledger: &Ledger, task: &Task) -> Result<()> {
    if !task.spec.has_branch() || !home::set_aside_dir(&task.spec.worktree, task.id).exists() {
        return Ok(());
    }
    match Lock::try_acquire(&ledger.task_dir(task).verify_lock())? {
        Some(_lock) => put_back(ledger, task),
        None => Ok(()),
    }
}

/// The ignored files that a fresh checkout would not ignore, apart from dependencies and caches.
fn hidden_by_worker(cx: &Context, task: &Task, found: &Inspection) -> Result<Vec<PathBuf>> {
    let worktree = &task.spec.worktree;
    let checkout = Checkout::new(worktree, cx.env());
    let baseline = Baseline::read(&cx.ledger.task_dir(task));
    let Some(known_lines) = &baseline.exclude_lines else { return Ok(Vec::new()) };
    let mut candidates = found.ignored.clone();
    candidates.retain(|path| {
        !MessageId::is_message_file(path) && !baseline.has(path) && !is_made_by_tool(worktree, path)
    });
    let candidates =
        Disposable::new(&cx.config()?.disposable)?.worth_keeping(&checkout, candidates);

    let mut hidden = Vec::new();
    let mut answers_by_folder = HashMap::new();
    for (path, source) in checkout.ignore_sources(&candidates)? {
        let is_workers_rule = match source {
            IgnoreSource::ExcludeLine(line) => !known_lines.contains(&line),
            IgnoreSource::Folder(folder) => *answers_by_folder
                .entry(folder)
                .or_insert_with_key(|folder| is_workers_gitignore(cx, &checkout, folder)),
            IgnoreSource::Global => false,
        };
        if is_workers_rule {
            hidden.push(path);
        }
    }
    Ok(hidden)
}

/// Whether the `.gitignore` in `folder` is an untracked file of the worker's. A file that matches
/// the user's own copy is not: that file came with the user's hooks or through `.worktreeinclude`.
fn is_workers_gitignore(cx: &Context, checkout: &Checkout, folder: &Path) -> bool {
    let rules = folder.join(".gitignore");
    let users_copy =
        cx.users_checkout().ok().and_then(|users| files::fingerprint(&users.top.join(&rules)));
    let is_tracked = checkout.tracks(&rules).unwrap_or(true);
    !is_tracked && users_copy != files::fingerprint(&checkout.path.join(&rules))
}

/// Makes every tracked file match `commit`, in submodules too. Returns the files that existed with
/// other contents, whose old versions are moved to `keep_in`.
fn restore_tracked(
    repo: &Repo,
    worktree: &Path,
    commit: &CommitId,
    source: Option<&UserCheckout>,
    keep_in: &Path,
) -> Result<Vec<PathBuf>> {
    let mut replaced = repo.differences(worktree, commit, source)?.restore(Some(keep_in))?;
    for (path, submodule, commit) in repo.checked_out_submodules(worktree, commit)? {
        let replaced_inside = restore_tracked(
            &submodule,
            &worktree.join(&path),
            &commit,
            None,
            &keep_in.join(&path),
        )?;
        replaced.extend(replaced_inside.iter().map(|file| path.join(file)));
    }
    Ok(replaced)
}
