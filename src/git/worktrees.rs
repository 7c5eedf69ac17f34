//! Makes, lists and removes worktrees. Callers hold the repository's lock to add or remove one.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use fleet_model::{Borrowed, Branch, CommitId};
use fleet_process::Environment;

use super::{Git, Repo, UserCheckout, to_path, to_text};
use crate::error::{IoContext, Result};
use crate::system::files;
use crate::system::processes::OWNER_VARIABLE;

/// The ignore pattern for the files in which fleet gives a worker its brief and messages. It
/// matches at any depth, since a task that works in a subfolder gets its messages there.
const MESSAGE_FILES: &str = ".fleet-*.md";

/// A task's worktree.
pub struct Checkout<'a> {
    pub path: &'a Path,
    pub(super) env: &'a Environment,
}

impl Repo {
    /// The commit that each worktree is on, from one run of git however many there are.
    pub fn heads(&self) -> Result<HashMap<PathBuf, CommitId>> {
        let mut heads = HashMap::new();
        let mut path = PathBuf::new();
        for record in self.git(&["worktree", "list", "--porcelain", "-z"]).records()? {
            if let Some(next) = record.strip_prefix(b"worktree ") {
                path = to_path(next);
            } else if let Some(head) = record.strip_prefix(b"HEAD ")
                && head.iter().any(|digit| *digit != b'0')
            {
                heads.insert(path.clone(), CommitId(to_text(head)));
            }
        }
        Ok(heads)
    }

    /// Adds fleet's message files to the repository's `info/exclude`, unless they are listed
    /// already.
    pub fn ignore_message_files(&self) -> Result<()> {
        let path = self.git_dir.join("info/exclude");
        let present =
            files::none_if_missing(fs::read(&path)).at("read", &path)?.unwrap_or_default();
        if to_text(&present).lines().any(|line| line.trim() == MESSAGE_FILES) {
            return Ok(());
        }
        let gap = if present.last().is_none_or(|last| *last == b'\n') { "" } else { "\n" };
        fs::create_dir_all(self.git_dir.join("info"))
            .and_then(|()| File::options().create(true).append(true).open(&path))
            .and_then(|mut file| file.write_all(format!("{gap}{MESSAGE_FILES}\n").as_bytes()))
            .at("write", &path)
    }

    /// Deletes git's record of a worktree whose folder is gone. `git worktree prune` would also
    /// delete the records of the user's missing worktrees, and git cannot read a record that a
    /// crash left half written.
    pub fn forget_worktree(&self, path: &Path) -> Result<()> {
        let Some(dir) = self.admin_dir(path) else { return Ok(()) };
        // Git skips a record that has no `gitdir` file, so nobody sees the record half removed.
        files::remove_tree(&dir.join("gitdir"))?;
        files::remove_tree(&dir)
    }

    /// The worktree's own git directory, `.git/worktrees/<name>`. It is found from git's records,
    /// so the worktree's folder need not exist. `None` if git has no record of the worktree.
    pub fn admin_dir(&self, worktree: &Path) -> Option<PathBuf> {
        self.linked_checkouts()
            .into_iter()
            .find(|linked| linked.top == worktree)
            .map(|linked| linked.git_dir)
    }

    /// Whether the worktree's `.git` file points into this repository.
    pub fn owns_worktree(&self, worktree: &Path) -> bool {
        let pointer = fs::read_to_string(worktree.join(".git")).unwrap_or_default();
        let admin =
            pointer.trim_end_matches('\n').strip_prefix("gitdir: ").map(|dir| worktree.join(dir));
        admin
            .and_then(|dir| dir.canonicalize().ok())
            .is_some_and(|dir| dir.starts_with(self.git_dir.join("worktrees")))
    }

    /// Removes the lock files that a killed git has left in a worktree's own git directory. Call this
    /// only once the worktree's last worker has ended. An agent would have to ask to remove them.
    pub fn remove_stale_locks(&self, worktree: &Path) -> Result<()> {
        let Some(admin) = self.admin_dir(worktree).filter(|_| self.owns_worktree(worktree)) else {
            return Ok(());
        };
        Checkout::new(worktree, &self.env).await_index()?;
        ["index.lock", "HEAD.lock"]
            .iter()
            .try_for_each(|name| files::remove_tree(&admin.join(name)))
    }

    /// Points every linked worktree at this directory again, after the repository was moved.
    pub fn repair_worktrees(&self) -> Result<()> {
        self.git(&["worktree", "repair"]).run()
    }

    /// Deletes the branch, but only if it still points at `expected`.
    pub fn delete_branch_at(&self, branch: &Branch, expected: &CommitId) -> Result<()> {
        if self.resolve(&branch.reference())?.as_ref() != Some(expected) {
            return Ok(());
        }
        self.git(&["update-ref", "-d", &branch.reference(), &expected.0]).run()
    }
}

impl UserCheckout {
    /// Adds an empty worktree at `base`, on a new branch or else detached. It is sparse if this
    /// checkout is.
    ///
    /// Writing the files is slow and needs no lock, so that is left to [`Checkout::populate`].
    /// `owner` tags git's processes, so that fleet can find and end them later.
    pub fn add_worktree(
        &self,
        path: &Path,
        branch: Option<&Branch>,
        base: &CommitId,
        owner: &Path,
    ) -> Result<()> {
        // With tracking, a worker's bare `git push` could land on the base branch.
        let head = branch.map_or(vec!["--detach"], |branch| vec!["--no-track", "-b", &branch.0]);
        self.git(&["worktree", "add", "--quiet", "--no-checkout"])
            .args(head)
            .args([path.as_os_str(), base.0.as_ref()])
            .env(OWNER_VARIABLE, owner)
            .run()
    }

    /// As [`Self::add_worktree`], on a branch that is not fleet's own.
    pub fn add_worktree_on(
        &self,
        path: &Path,
        branch: &Branch,
        borrowed: &Borrowed,
        owner: &Path,
    ) -> Result<()> {
        if !borrowed.is_new_branch {
            let add = self.git(&["worktree", "add", "--quiet", "--no-checkout"]);
            return add
                .args([path.as_os_str(), branch.0.as_ref()])
                .env(OWNER_VARIABLE, owner)
                .run();
        }
        self.add_worktree(path, Some(branch), &borrowed.start, owner)?;
        if let Some(upstream) = &borrowed.upstream {
            // Git refuses this in a single-branch clone, where the task can do without it.
            let _ =
                self.git(&["branch", "--quiet", "--set-upstream-to", upstream, &branch.0]).run();
        }
        Ok(())
    }
}

impl<'a> Checkout<'a> {
    /// The worktree at `path`. Git runs with the environment `env`.
    pub fn new(path: &'a Path, env: &'a Environment) -> Self {
        Self { path, env }
    }

    /// A git command in this worktree.
    pub(super) fn git(&self, args: &[&str]) -> Git {
        Git::in_checkout(self.env, self.path, args)
    }

    /// Does the second half of `git worktree add`: writes the files, and runs the `post-checkout`
    /// hook. Then copies the untracked hooks from `source`. Returns whether a hook may have run,
    /// and so may have changed files.
    pub fn populate(&self, base: &CommitId, source: &UserCheckout, owner: &Path) -> Result<bool> {
        // One command finds which of the three settings that matter here are set.
        let names = r"^(checkout\.workers|core\.hookspath|hook\..*)$";
        let settings = self
            .git(&["config", "--name-only", "--get-regexp", names])
            .answer()?
            .unwrap_or_default();
        let is_set = |prefix: &str| settings.lines().any(|name| name.starts_with(prefix));
        let reset = ["reset", "--quiet", "--hard", "--no-recurse-submodules"];
        // Git writes files with one process unless told otherwise.
        let workers: &[&str] =
            if is_set("checkout.") { &[] } else { &["-c", "checkout.workers=4"] };
        self.git(workers).args(reset).env(OWNER_VARIABLE, owner).run()?;
        let may_have_hook =
            is_set("core.") || is_set("hook.") || source.has_default_hook("post-checkout");
        if may_have_hook {
            let null_commit = "0".repeat(base.0.len());
            let hook = [
                "hook",
                "run",
                "--ignore-missing",
                "post-checkout",
                "--",
                &null_commit,
                &base.0,
                "1",
            ];
            self.git(&hook).env(OWNER_VARIABLE, owner).run().map_err(|mut error| {
                if let Some(said) = super::command::what_git_said(&error) {
                    error.message = format!("the post-checkout hook failed: {said}");
                }
                error.hint("fix the hook, then spawn again")
            })?;
        }
        if is_set("core.") {
            self.copy_hooks_from(source)?;
        }
        Ok(may_have_hook)
    }
}
