//! The user's own checkouts, which fleet did not make.
//!
//! Git allows a checkout's git directory to be anywhere. So that directory is found once, and every
//! later command names it explicitly.

use std::fs;
use std::path::{Path, PathBuf};

use fleet_model::{Branch, CommitId, RepoPaths};
use fleet_process::Environment;
use serde::{Deserialize, Serialize};

use super::repo::Base;
use super::{Git, Repo, to_path, to_text};
use crate::error::{Code, Error, Result};
use crate::system::files;
use crate::system::in_parallel;

/// A checkout of the repository: the main checkout, or a linked worktree.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct UserCheckout {
    /// The top folder of its files. A bare repository has no files, so this is its git directory,
    /// or the parent of that directory if its name starts with a dot.
    pub top: PathBuf,
    /// Its own git directory, with its HEAD and index.
    pub git_dir: PathBuf,
    pub is_bare: bool,
    /// The environment that git runs with. It may hold secrets, so it is never serialized.
    #[serde(skip)]
    pub env: Environment,
}

/// Runs `git rev-parse` in `dir` with an option that prints one path, such as `--git-dir`.
///
/// The caller's `GIT_DIR` may be a deliberate choice. But git also sets it inside hooks, where it
/// need not have anything to do with `dir`. So `GIT_DIR` is used only if `GIT_WORK_TREE` contains
/// `dir`, or if git finds no repository without it.
pub(super) fn locate(dir: &Path, option: &str, env: &Environment) -> Result<PathBuf> {
    let rev_parse = || Git::at(env, dir, &["rev-parse", "--path-format=absolute", option]);
    let by_search = || rev_parse().bytes();
    let work_tree = env.var("GIT_WORK_TREE");
    let printed = match env.var("GIT_DIR") {
        None => by_search()?,
        Some(git_dir) => {
            let by_variables = || {
                let mut git = rev_parse().env("GIT_DIR", git_dir);
                if let Some(top) = &work_tree {
                    git = git.env("GIT_WORK_TREE", top);
                }
                git.bytes()
            };
            let top = work_tree.as_ref().and_then(|top| dir.join(top).canonicalize().ok());
            if top.is_some_and(|top| dir.starts_with(top)) {
                by_variables().or_else(|_| by_search())?
            } else {
                by_search().or_else(|error| by_variables().map_err(|_| error))?
            }
        }
    };
    Ok(to_path(printed.strip_suffix(b"\n").unwrap_or(&printed)))
}

impl UserCheckout {
    /// The checkout that holds `dir`. `None` in a bare repository, or inside a git directory.
    pub fn around(dir: &Path, repo: &Repo) -> Result<Option<Self>> {
        let Ok(top) = locate(dir, "--show-toplevel", &repo.env) else { return Ok(None) };
        let is_usual = top.join(".git") == repo.git_dir;
        let git_dir =
            if is_usual { repo.git_dir.clone() } else { locate(dir, "--git-dir", &repo.env)? };
        Ok(Some(Self { top, git_dir, is_bare: false, env: repo.env.clone() }))
    }

    /// A git command in this checkout.
    pub(super) fn git(&self, args: &[&str]) -> Git {
        let git = Git::at(&self.env, &self.top, args).env("GIT_DIR", &self.git_dir);
        if self.is_bare { git } else { git.env("GIT_WORK_TREE", &self.top) }
    }

    /// The git directory that all of the repository's checkouts share.
    pub(super) fn common_dir(&self) -> PathBuf {
        let pointer = fs::read_to_string(self.git_dir.join("commondir")).unwrap_or_default();
        self.git_dir.join(pointer.trim_end_matches('\n'))
    }

    /// The branch that is checked out. `None` on a detached HEAD.
    pub fn current_branch(&self) -> Result<Option<Branch>> {
        let head = self.git(&["symbolic-ref", "--quiet", "HEAD"]).answer()?;
        Ok(head.as_deref().and_then(Branch::of))
    }

    /// Resolves a task's base. A revision such as `HEAD` means what it does in this checkout. As
    /// for `git switch`, the name of a branch that only a remote has means that remote's branch.
    pub fn base(&self, revision: &str) -> Result<Base> {
        self.local_base(revision).or_else(|error| {
            let (repo, branch) = (Repo::at(self.common_dir(), &self.env), Branch(revision.into()));
            match repo.remote_with(&branch) {
                Ok(Some(remote)) if revision != "HEAD" => {
                    self.local_base(&branch.tracking_ref(&remote))
                }
                _ => Err(error),
            }
        })
    }

    fn local_base(&self, revision: &str) -> Result<Base> {
        let name = self.git(&[
            "rev-parse",
            "--quiet",
            "--verify",
            "--symbolic-full-name",
            "--end-of-options",
            revision,
        ]);
        // Every spawn waits for both answers, so they are asked for at the same time.
        let (commit, name) = in_parallel(
            || self.resolve_or_explain(revision, &format!("the base {revision:?}")),
            || name.answer(),
        );
        let is_branch =
            |name: &String| name.starts_with("refs/heads/") || name.starts_with("refs/remotes/");
        Ok(Base { commit: commit?, reference: name?.filter(is_branch) })
    }

    /// The commit that someone in this checkout means by `revision`.
    pub fn commit_named(&self, revision: &str) -> Result<CommitId> {
        self.resolve_or_explain(revision, &format!("{revision:?}"))
    }

    /// `subject` is how an error names the revision.
    fn resolve_or_explain(&self, revision: &str, subject: &str) -> Result<CommitId> {
        let verify = self.git(&["rev-parse", "--quiet", "--verify", "--end-of-options"]);
        if let Ok(Some(commit)) = verify.args([format!("{revision}^{{commit}}")]).commit() {
            return Ok(commit);
        }
        if revision == "HEAD" {
            return Err(Error::new(Code::NoCommits, "there is no commit here to start from")
                .hint("make a first commit, or name one with --base"));
        }
        Err(Error::new(Code::UnknownBase, format!("{subject} is not a commit here"))
            .hint("see `git branch --all`, or run `git fetch` first"))
    }

    /// Whether any tracked file has uncommitted changes. Untracked files do not count, since the
    /// user's brief is often such a file.
    pub fn has_uncommitted_changes(&self) -> bool {
        let status = ["status", "--porcelain", "--untracked-files=no", "--ignore-submodules=dirty"];
        self.git(&status).bytes().is_ok_and(|changes| !changes.is_empty())
    }

    /// Whether any tracked file is at or below this path, which is relative to the top.
    pub fn tracks(&self, path: &Path) -> bool {
        let listed = self.git(&["--literal-pathspecs", "ls-files", "--"]).args([path]).bytes();
        listed.is_ok_and(|files| !files.is_empty())
    }

    /// The sparse-checkout patterns, which a new worktree inherits. `None` if the checkout is not
    /// sparse.
    pub fn sparse_patterns(&self) -> Result<Option<String>> {
        let Ok(patterns) = fs::read(self.git_dir.join("info/sparse-checkout")) else {
            return Ok(None);
        };
        let is_on = self.git(&["config", "--bool", "core.sparseCheckout"]).answer()?;
        Ok((is_on.as_deref() == Some("true")).then(|| to_text(&patterns)))
    }
}

impl Repo {
    /// Finds the main checkout, for a caller who is not in it. Under `--separate-git-dir`, git
    /// keeps no record of where that checkout is, so `remembered` gives where an earlier caller
    /// found it.
    pub fn main_checkout(&self, remembered: Option<PathBuf>) -> Result<UserCheckout> {
        let git_dir = self.git_dir.clone();
        let setting = |name: &[&str]| self.git(&["config"]).args(name).answer();
        let is_hidden =
            git_dir.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        // A hidden git directory, such as `app/.git` or `app/.bare`, belongs to its parent folder.
        let parent = git_dir.parent().filter(|_| is_hidden).map(PathBuf::from);
        let configured =
            setting(&["core.worktree"])?.and_then(|top| git_dir.join(top).canonicalize().ok());
        let remembered = remembered
            .filter(|top| *top != git_dir && Some(top) != parent.as_ref() && top.exists());
        if let Some(top) = configured.or(remembered) {
            return Ok(UserCheckout { top, git_dir, is_bare: false, env: self.env.clone() });
        }
        let is_bare = !git_dir.ends_with(".git")
            || setting(&["--bool", "core.bare"])?.as_deref() == Some("true");
        Ok(UserCheckout {
            top: parent.unwrap_or(git_dir.clone()),
            git_dir,
            is_bare,
            env: self.env.clone(),
        })
    }

    /// The paths by which a task records this repository.
    pub fn paths(&self, main: &UserCheckout) -> RepoPaths {
        RepoPaths { git_dir: self.git_dir.clone(), root: main.top.clone() }
    }

    /// The linked worktrees, from git's own records of them.
    pub fn linked_checkouts(&self) -> Vec<UserCheckout> {
        let records = files::children(&self.git_dir.join("worktrees"));
        records.into_iter().filter_map(|git_dir| self.linked_checkout(git_dir)).collect()
    }

    /// The linked worktree that has this git directory of its own.
    pub(super) fn linked_checkout(&self, git_dir: PathBuf) -> Option<UserCheckout> {
        let pointer = fs::read_to_string(git_dir.join("gitdir")).ok()?;
        // The pointer is relative under `worktree.useRelativePaths`.
        let top = git_dir.join(pointer.trim_end_matches('\n')).parent()?.to_owned();
        let top = top.parent()?.canonicalize().ok()?.join(top.file_name()?);
        Some(UserCheckout { top, git_dir, is_bare: false, env: self.env.clone() })
    }

    /// The checkout that is on this branch. `None` if the branch is not checked out.
    pub fn checkout_of(
        &self,
        branch: &Branch,
        main: &UserCheckout,
    ) -> Result<Option<UserCheckout>> {
        if !main.is_bare && main.current_branch()?.as_ref() == Some(branch) {
            return Ok(Some(main.clone()));
        }
        let listed = self.git(&["worktree", "list", "--porcelain", "-z"]).records()?;
        let wanted = format!("branch {}", branch.reference());
        let mut top = PathBuf::new();
        for (index, record) in listed.iter().enumerate() {
            if let Some(next) = record.strip_prefix(b"worktree ") {
                top = to_path(next);
            } else if record == wanted.as_bytes() && top.exists() {
                // The first three records are the main checkout's: its path, HEAD and branch.
                if index > 2 {
                    return Ok(self
                        .linked_checkouts()
                        .into_iter()
                        .find(|linked| linked.top == top));
                }
                if main.is_bare {
                    let problem = format!(
                        "{branch} is checked out in the main checkout, \
                         and git does not record where that is"
                    );
                    return Err(Error::new(Code::Git, problem).hint("run the command there"));
                }
                return Ok(Some(main.clone()));
            }
        }
        Ok(None)
    }
}
