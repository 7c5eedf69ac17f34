//! Plans a task on a branch that exists already, here or on a remote.
//!
//! The task's base is where that branch left its target. So the whole branch is the task's work, to be
//! checked, reviewed and merged, as a pull request's would be.

use std::path::PathBuf;

use fleet_model::{Borrowed, Branch, CommitId, Spec};

use super::plan::SpawnPlan;
use super::terms::choose_remote;
use crate::error::{Code, Error, Result};
use crate::git::{Checkout, Repo};
use crate::ledger::Retired;
use crate::ops::context::Context;
use crate::system::files;

/// A branch for a task to work on.
pub struct ExistingBranch {
    /// The local branch, which need not exist yet.
    pub branch: Branch,
    /// The ref that the local branch is made from if it does not exist, or is compared with if it does.
    pub source: Option<String>,
}

impl ExistingBranch {
    /// Finds the branch that the user means, as `git switch` does. A name that no known branch has is
    /// looked for on the remote.
    pub fn named(cx: &Context, name: &str) -> Result<Self> {
        let repo = cx.repo()?;
        let branch = Branch(name.into());
        let unknown = || {
            Error::new(
                Code::UnknownBase,
                format!("there is no branch {name:?}, here or on the remote"),
            )
            .hint("see `git branch --all`; for a new branch, use --branch")
        };
        if !repo.is_valid_branch(&branch)? {
            return Err(unknown());
        }
        if repo.resolve(&branch.reference())?.is_some() {
            let source = repo.upstream(&branch.reference())?;
            return Ok(Self { branch, source });
        }
        let remotes = repo.remotes()?;
        let on_remote = |remote: &String| {
            let branch = Branch(name.strip_prefix(remote.as_str())?.strip_prefix('/')?.into());
            Some((remote.clone(), branch))
        };
        let (remote, branch) =
            match (remotes.iter().find_map(on_remote), repo.remote_with(&branch)?) {
                (Some(named), _) => named,
                (None, Some(remote)) => (remote, branch),
                (None, None) if remotes.is_empty() => return Err(unknown()),
                (None, None) => {
                    (choose_remote(repo, &cx.config()?, "the branch is not here")?, branch)
                }
            };
        let source = branch.tracking_ref(&remote);
        if let Err(error) = repo.fetch(&remote, &branch) {
            if repo.resolve(&source)?.is_none() {
                return Err(if repo.remote_tip(&remote, &branch).is_ok() {
                    unknown()
                } else {
                    error
                });
            }
            cx.caller.warn(format!("{remote}/{branch} is as it was last fetched: {error}"));
        }
        Ok(Self { branch, source: Some(source) })
    }
}

/// Puts the plan's task on `existing`. The plan's base, as it was resolved, is the branch's target.
pub fn borrow_branch(cx: &Context, plan: &mut SpawnPlan, existing: &ExistingBranch) -> Result<()> {
    let repo = cx.repo()?;
    let ExistingBranch { branch, source } = existing;
    let local = repo.resolve(&branch.reference())?;
    let remote = source.as_ref().map(|source| repo.resolve(source)).transpose()?.flatten();
    let start = local.clone().or(remote.clone()).ok_or_else(|| {
        Error::new(Code::UnknownBase, format!("the branch {branch} is gone")).hint("try again")
    })?;
    if let Some(remote) = remote.filter(|_| local.is_some())
        && !repo.is_ancestor(&remote, &start)?
    {
        let remote = remote.short();
        cx.caller
            .warn(format!("the local {branch} lacks commits that its remote has, up to {remote}"));
    }
    let adopted = users_worktree_with(cx, branch)?;
    let spec = &mut plan.spec;
    if spec.base_ref == Some(branch.reference()) {
        // The caller is in the branch's own worktree, so its HEAD is no target.
        let main = cx.main_checkout()?.base("HEAD")?;
        (spec.base, spec.base_ref) = (main.commit, main.reference);
    }
    spec.base = fork_of(repo, spec, branch, &start)?;
    spec.branch = branch.clone();
    spec.borrowed = Some(Borrowed {
        start,
        is_new_branch: local.is_none(),
        upstream: source.clone().filter(|it| local.is_none() && it.starts_with("refs/remotes/")),
        is_users_worktree: adopted.is_some(),
    });
    if let Some(worktree) = adopted {
        spec.worktree = worktree;
        // The user has set their own worktree up, and set-up might overwrite what they have there.
        spec.setup.clear();
    }
    plan.from_callers_head = false;
    Ok(())
}

fn fork_of(repo: &Repo, spec: &Spec, branch: &Branch, start: &CommitId) -> Result<CommitId> {
    let shared = repo.merge_base(&spec.base, start)?.ok_or_else(|| {
        Error::new(
            Code::UnknownBase,
            format!("{branch} shares no history with {}", spec.base.short()),
        )
        .hint("name the branch that it is to be merged into, with --base")
    })?;
    // The branch may have been made from commits of the target that have not been pulled here yet.
    repo.fork_point(&Spec { base: shared, ..spec.clone() }, start)
}

/// The user's own linked worktree that has `branch` checked out, if there is one. Fails if the branch
/// is checked out where no worker may go.
fn users_worktree_with(cx: &Context, branch: &Branch) -> Result<Option<PathBuf>> {
    let repo = cx.repo()?;
    let in_use =
        |problem: String, hint: String| Err(Error::new(Code::BranchInUse, problem).hint(hint));
    ensure_no_task_has(cx, branch)?;
    let main = cx.main_checkout()?;
    if !main.is_bare && main.current_branch()?.as_ref() == Some(branch) {
        let hint = format!("switch to another branch there, or build on it with `--base {branch}`");
        return in_use(format!("{branch} is checked out in {}", main.top.display()), hint);
    }
    for checkout in repo.linked_checkouts() {
        if checkout.current_branch().ok().flatten().as_ref() != Some(branch) {
            continue;
        }
        let top = files::real_path(&checkout.top);
        let place = format!("{branch} is checked out in {}", top.display());
        if !top.is_dir() {
            return in_use(format!("{place}, which is gone"), "run `git worktree prune`".into());
        }
        // The checks see each tracked file as its commit has it, which would displace the user's edits.
        let mut found = Checkout::new(&top, cx.env()).inspect()?;
        found.untracked.clear();
        if let Some(why) = found.why_not_clean(branch) {
            return in_use(format!("{place}, and {why}"), "commit or stash that work first".into());
        }
        return Ok(Some(top));
    }
    Ok(None)
}

/// Fails if a task that is not retired works on `branch`.
pub(super) fn ensure_no_task_has(cx: &Context, branch: &Branch) -> Result<()> {
    let tasks = cx.ledger.tasks(Some(&cx.repo()?.git_dir), Retired::Exclude)?;
    let Some(owner) = tasks.iter().find(|task| task.spec.branch == *branch) else { return Ok(()) };
    let name = owner.name();
    Err(Error::new(Code::BranchInUse, format!("{branch} is the branch of the task {name}"))
        .hint(format!("give it more to do with `fleet send {name}`, or build on it with --base")))
}
