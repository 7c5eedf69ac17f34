//! Saves the work of a task that is being abandoned, before its worktree is removed.

use std::fs;
use std::path::{Path, PathBuf};

use fleet_model::{MessageId, Retirement, Task};
use fleet_process::Environment;

use crate::error::{IoContext, Result};
use crate::git::{Checkout, Repo};
use crate::ops::worktree::Disposable;
use crate::system::files;

/// Saves the task's commits and uncommitted files under git refs that start with `prefix`, and adds
/// those refs to `plan`. What a commit cannot hold is added to `plan.keep`, to be archived.
pub(super) fn rescue(
    env: &Environment,
    task: &Task,
    prefix: &str,
    disposable: &Disposable,
    plan: &mut Retirement,
) -> Result<()> {
    let spec = &task.spec;
    let repo = Repo::new(&spec.repo, env);
    let checkout = Checkout::new(&spec.worktree, env);
    let branch_tip = repo.resolve(&spec.branch.reference())?;
    let last_verified = match &task.verification.evidence {
        Some(evidence) => repo.resolve(&evidence.head.0)?,
        None => None,
    };
    // If the branch has been deleted, only a reflog or the ledger still knows its commits.
    let tip = branch_tip.clone().or_else(|| repo.last_head(&spec.worktree)).or(last_verified);

    let saved = checkout.inspect().and_then(|mut found| {
        found
            .ignored
            .extend(found.untracked.extract_if(.., |path| MessageId::is_message_file(path)));
        found.head = found.head.or(tip.clone());
        Ok((repo.rescue_files(&checkout, &found, prefix)?, found))
    });
    let mut saved_head = None;
    match saved {
        Ok((reference, found)) => {
            plan.rescue_refs.push(reference);
            plan.keep = disposable.worth_keeping(&checkout, found.ignored);
            // Git lists an untracked folder, rather than its files, if it is a nested repository.
            let repositories =
                found.untracked.into_iter().filter(|path| spec.worktree.join(path).is_dir());
            plan.keep.extend(repositories.chain(found.submodules));
            saved_head = found.head;
        }
        // Git cannot read the worktree, so everything in the worktree is archived.
        Err(_) => plan.keep.extend(entry_names(&spec.worktree)?),
    }

    // The tip gets its own ref if the branch is gone, or if the files were saved on another commit.
    if let Some(tip) = tip
        && (branch_tip.is_none() || Some(&tip) != saved_head.as_ref())
    {
        plan.rescue_refs.push(repo.keep(&format!("{prefix}/branch"), &tip)?);
    }
    Ok(())
}

/// The names of the files and folders directly in `dir`. Empty if `dir` does not exist.
fn entry_names(dir: &Path) -> Result<Vec<PathBuf>> {
    let Some(entries) = files::none_if_missing(fs::read_dir(dir)).at("read", dir)? else {
        return Ok(Vec::new());
    };
    entries.map(|entry| Ok(entry.at("read", dir)?.file_name().into())).collect()
}
