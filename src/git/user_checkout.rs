//! A checkout that fleet did not make. Git allows its directory to be anywhere, so each command
//! names that directory and never searches for it.

use fleet_process::Environment;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::repo::Base;
use super::{Git, Repo, to_path};
use crate::error::{Code, Error, Result};
use fleet_model::{Branch, RepoPaths};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct UserCheckout {
    /// Where its files are. For a bare repository, the folder that holds it.
    pub top: PathBuf,
    /// Its own git directory, with its HEAD and index.
    pub git_dir: PathBuf,
    pub is_bare: bool,
    /// The environment that git runs with. It may hold secrets, so it is never serialized.
    #[serde(skip)]
    pub env: Environment,
}

/// Asks `git rev-parse` for one path, as the caller in `dir` would be told it.
///
/// `GIT_DIR` is also set inside git's hooks, where it need not mean `dir`. So it counts only where
/// `GIT_WORK_TREE` covers `dir`, or where git finds no repository without it.
pub(super) fn locate(dir: &Path, question: &str, env: &Environment) -> Result<PathBuf> {
    let ask = || Git::at(env, dir, &["rev-parse", "--path-format=absolute", question]);
    let work_tree = env.var("GIT_WORK_TREE");
    let printed = match env.var("GIT_DIR") {
        None => ask().bytes(),
        Some(git_dir) => {
            let by_variables = || {
                let git = ask().env("GIT_DIR", git_dir);
                work_tree.iter().fold(git, |git, top| git.env("GIT_WORK_TREE", top)).bytes()
            };
            let top = work_tree.as_ref().and_then(|top| dir.join(top).canonicalize().ok());
            match top.is_some_and(|top| dir.starts_with(top)) {
                true => by_variables().or_else(|_| ask().bytes()),
                false => ask().bytes().or_else(|error| by_variables().map_err(|_| error)),
            }
        }
    }?;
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

    pub(super) fn git(&self, args: &[&str]) -> Git {
        let git = Git::at(&self.env, &self.top, &[]).env("GIT_DIR", &self.git_dir);
        if self.is_bare { git } else { git.env("GIT_WORK_TREE", &self.top) }.args(args)
    }

    /// The git directory that all of the repository's checkouts share.
    pub(super) fn common_dir(&self) -> PathBuf {
        let pointer = std::fs::read_to_string(self.git_dir.join("commondir")).unwrap_or_default();
        self.git_dir.join(pointer.trim_end_matches('\n'))
    }

    pub fn current_branch(&self) -> Result<Option<Branch>> {
        let head = self.git(&["symbolic-ref", "--quiet", "HEAD"]).answer()?;
        Ok(head.as_deref().and_then(Branch::of))
    }

    /// Resolves a revision as someone in this checkout means it.
    pub fn base(&self, revision: &str) -> Result<Base> {
        let verify = || self.git(&["rev-parse", "--quiet", "--verify"]);
        let commit = verify().args(["--end-of-options", &format!("{revision}^{{commit}}")]);
        let Ok(Some(commit)) = commit.commit() else {
            return Err(if revision == "HEAD" {
                Error::new(Code::NoCommits, "there is no commit here to start from")
                    .hint("make a first commit, or name one with --base")
            } else {
                Error::new(Code::UnknownBase, format!("the base {revision:?} is not a commit here"))
                    .hint("see `git branch --all`, or run `git fetch` first")
            });
        };
        let name = verify().args(["--symbolic-full-name", "--end-of-options", revision]);
        let is_branch =
            |name: &String| name.starts_with("refs/heads/") || name.starts_with("refs/remotes/");
        Ok(Base { commit, reference: name.answer()?.filter(is_branch) })
    }

    /// Only tracked files count: a brief is often an untracked file beside them.
    pub fn has_uncommitted_changes(&self) -> bool {
        let status = ["status", "--porcelain", "--untracked-files=no", "--ignore-submodules=dirty"];
        self.git(&status).bytes().is_ok_and(|changes| !changes.is_empty())
    }

    /// Whether any tracked file is at or below this path, which starts at the top.
    pub fn tracks(&self, path: &Path) -> bool {
        let listed = self.git(&["--literal-pathspecs", "ls-files", "--"]).args([path]).bytes();
        listed.is_ok_and(|files| !files.is_empty())
    }

    /// The patterns of a sparse checkout, which a new worktree inherits.
    pub(super) fn sparse_patterns(&self) -> Result<Option<String>> {
        let Ok(patterns) = std::fs::read(self.git_dir.join("info/sparse-checkout")) else {
            return Ok(None);
        };
        let is_on = self.git(&["config", "--bool", "core.sparseCheckout"]).answer()?;
        Ok((is_on.as_deref() == Some("true")).then(|| super::to_text(&patterns)))
    }
}

impl Repo {
    /// The main checkout, for a caller who is not in it. Under `--separate-git-dir` git keeps no
    /// record of where that is, so `remembered` is where an earlier caller found it.
    pub fn main_checkout(&self, remembered: Option<PathBuf>) -> Result<UserCheckout> {
        let git_dir = self.git_dir.clone();
        let setting = |name: &[&str]| self.git(&["config"]).args(name).answer();
        let is_hidden =
            git_dir.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        // As for `app/.git`, or `app/.bare`.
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

    pub fn paths(&self, main: &UserCheckout) -> RepoPaths {
        RepoPaths { git_dir: self.git_dir.clone(), root: main.top.clone() }
    }

    /// The linked worktrees, from git's own records of them.
    pub fn linked_checkouts(&self) -> Vec<UserCheckout> {
        let checkout = |git_dir: PathBuf| {
            let pointer = std::fs::read_to_string(git_dir.join("gitdir")).ok()?;
            // The pointer is relative under `worktree.useRelativePaths`.
            let top = git_dir.join(pointer.trim_end_matches('\n')).parent()?.to_owned();
            let top = top.parent()?.canonicalize().ok()?.join(top.file_name()?);
            Some(UserCheckout { top, git_dir, is_bare: false, env: self.env.clone() })
        };
        crate::system::files::children(&self.git_dir.join("worktrees"))
            .into_iter()
            .filter_map(checkout)
            .collect()
    }

    /// The checkout that is on this branch, if one is.
    pub fn checkout_of(
        &self,
        branch: &Branch,
        main: &UserCheckout,
    ) -> Result<Option<UserCheckout>> {
        if !main.is_bare && main.current_branch()?.as_ref() == Some(branch) {
            return Ok(Some(main.clone()));
        }
        let listed = self.git(&["worktree", "list", "--porcelain", "-z"]).records()?;
        let (wanted, mut top) = (format!("branch {}", branch.reference()), PathBuf::new());
        for (index, record) in listed.iter().enumerate() {
            if let Some(next) = record.strip_prefix(b"worktree ") {
                top = to_path(next);
            } else if record == wanted.as_bytes() && top.exists() {
                // The main checkout's records come first: its path, its HEAD and its branch.
                if index > 2 {
                    return Ok(self.linked_checkouts().into_iter().find(|it| it.top == top));
                } else if main.is_bare {
                    let problem = format!(
                        "{branch} is checked out in the main checkout, and git does not record where that is"
                    );
                    return Err(Error::new(Code::Git, problem).hint("run the command there"));
                }
                return Ok(Some(main.clone()));
            }
        }
        Ok(None)
    }
}
