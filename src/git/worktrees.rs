//! Makes, lists and removes worktrees. Callers hold the repository's lock to add or remove one.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use fleet_model::{Branch, CommitId};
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

/// Which of the settings that matter for filling a worktree the user has set.
#[derive(Clone, Copy)]
pub struct CheckoutSettings {
    has_workers: bool,
    has_hooks_path: bool,
    has_configured_hooks: bool,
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

    /// As [`Self::heads`], for these worktrees only. This is quicker if they are a few among many.
    pub fn heads_of(&self, worktrees: &[&Path]) -> Result<HashMap<PathBuf, CommitId>> {
        let head_ref = |worktree: &&Path| {
            let name = self.admin_dir(worktree)?.file_name()?.to_str()?.to_owned();
            Some((worktree.to_path_buf(), format!("worktrees/{name}/HEAD\n")))
        };
        let (paths, refs): (Vec<_>, String) = worktrees.iter().filter_map(head_ref).unzip();
        let answers =
            self.git(&["cat-file", "--batch-check=%(objectname)"]).input(refs).commits()?;
        Ok(paths.into_iter().zip(answers).filter(|(_, head)| !head.0.contains(' ')).collect())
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
        let is_its = |linked: &UserCheckout| linked.top == worktree;
        // Git names the record after the folder, with a dash for a leading dot, unless that name is taken.
        let name = worktree.file_name()?.to_string_lossy();
        let name = name.strip_prefix('.').map_or(name.to_string(), |rest| format!("-{rest}"));
        let usual = self.linked_checkout(self.git_dir.join("worktrees").join(name)).filter(is_its);
        usual
            .or_else(|| self.linked_checkouts().into_iter().find(is_its))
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
    /// Writing the files is slow and needs no lock, so that is left to [`Checkout::write_files`].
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

    /// As [`Self::add_worktree`], on a branch that exists.
    pub fn add_worktree_on(&self, path: &Path, branch: &Branch, owner: &Path) -> Result<()> {
        let add = self.git(&["worktree", "add", "--quiet", "--no-checkout"]);
        add.args([path.as_os_str(), branch.0.as_ref()]).env(OWNER_VARIABLE, owner).run()
    }

    /// Creates a branch at `start`, with no upstream.
    pub fn add_branch(&self, branch: &Branch, start: &CommitId, owner: &Path) -> Result<()> {
        let add = self.git(&["branch", "--quiet", "--no-track", "--", &branch.0, &start.0]);
        add.env(OWNER_VARIABLE, owner).run()
    }

    /// Has the branch track `upstream`. Git refuses that in a single-branch clone, where a task can do
    /// without it, so a failure is ignored.
    pub fn track(&self, branch: &Branch, upstream: &str) {
        let _ = self.git(&["branch", "--quiet", "--set-upstream-to", upstream, &branch.0]).run();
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

    /// Reads the settings that matter for filling a worktree, with one git command.
    pub fn checkout_settings(&self) -> Result<CheckoutSettings> {
        let names = r"^(checkout\.workers|core\.hookspath|hook\..*)$";
        let settings = self.git(&["config", "--name-only", "--get-regexp", names]).answer()?;
        let settings = settings.unwrap_or_default();
        let is_set = |prefix: &str| settings.lines().any(|name| name.starts_with(prefix));
        Ok(CheckoutSettings {
            has_workers: is_set("checkout."),
            has_hooks_path: is_set("core."),
            has_configured_hooks: is_set("hook."),
        })
    }

    /// Writes the files of HEAD, as `git worktree add` does, and returns the settings that it read.
    pub fn write_files(&self, owner: &Path) -> Result<CheckoutSettings> {
        let settings = self.checkout_settings()?;
        // Git writes files with one process unless told otherwise.
        let workers: &[&str] =
            if settings.has_workers { &[] } else { &["-c", "checkout.workers=4"] };
        let reset = ["reset", "--quiet", "--hard", "--no-recurse-submodules"];
        self.git(workers).args(reset).env(OWNER_VARIABLE, owner).run()?;
        Ok(settings)
    }

    /// Runs the `post-checkout` hook, as `git worktree add` does, and then copies the untracked hooks
    /// from `source`. Returns whether a hook may have run, and so may have changed files.
    pub fn install_hooks(
        &self,
        base: &CommitId,
        source: &UserCheckout,
        settings: CheckoutSettings,
        owner: &Path,
    ) -> Result<bool> {
        let may_have_hook = settings.has_hooks_path
            || settings.has_configured_hooks
            || source.has_default_hook("post-checkout");
        if may_have_hook {
            let null_commit = "0".repeat(base.0.len());
            let hook = self.git(&["hook", "run", "--ignore-missing", "post-checkout", "--"]);
            let hook = hook.args([&null_commit, &base.0, "1"]).env(OWNER_VARIABLE, owner);
            hook.run().map_err(|mut error| {
                if let Some(said) = super::command::what_git_said(&error) {
                    error.message = format!("the post-checkout hook failed: {said}");
                }
                error.hint("fix the hook, then try again")
            })?;
        }
        if settings.has_hooks_path {
            self.copy_hooks_from(source)?;
        }
        Ok(may_have_hook)
    }
}
