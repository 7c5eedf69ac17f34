//! Finds the repository, and answers questions about its refs and remotes.

use std::path::{Path, PathBuf};

use super::Git;
use crate::error::{Code, Error, Result};
use crate::model::{Branch, CommitId, RepoPaths};

#[derive(Debug, Clone)]
pub struct Repo {
    /// The common directory. Commands run there, since any worktree may be removed under them.
    pub git_dir: PathBuf,
}

#[derive(Debug)]
pub struct Base {
    pub commit: CommitId,
    pub reference: Option<String>,
}

impl From<&RepoPaths> for Repo {
    fn from(paths: &RepoPaths) -> Self {
        Self { git_dir: paths.git_dir.clone() }
    }
}

impl Repo {
    pub fn around(dir: &Path) -> Result<Self> {
        let found =
            Git::at(dir, &["rev-parse", "--path-format=absolute", "--git-common-dir"]).bytes();
        let printed = found.map_err(|error| match error.code {
            Code::Git => {
                let said = error.message.split_once(": ").map_or("", |(_, said)| said);
                Error::new(Code::NotARepository, format!("git finds no repository here: {said}"))
                    .hint("run fleet inside a repository, or make one with `git init`")
            }
            _ => error,
        })?;
        let path = String::from_utf8(printed).map_err(|_| {
            Error::new(Code::BadInput, "the repository's path is not UTF-8")
                .hint("rename its folder")
        })?;
        Ok(Self { git_dir: path.trim_end_matches('\n').into() })
    }

    pub(super) fn git(&self, args: &[&str]) -> Git {
        // Naming the directory keeps this working under `safe.bareRepository=explicit`.
        Git::at(&self.git_dir, &["--git-dir=."]).args(args)
    }

    pub fn paths(&self) -> Result<RepoPaths> {
        let git_dir = self.git_dir.clone();
        let hidden =
            git_dir.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let root = match git_dir.parent() {
            // `app/.git`, or `app/.bare`.
            Some(parent) if hidden => parent.into(),
            // A submodule's directory names its checkout.
            _ => match self.git(&["config", "core.worktree"]).answer()? {
                Some(checkout) => git_dir.join(checkout).canonicalize().unwrap_or(git_dir.clone()),
                None => git_dir.clone(),
            },
        };
        Ok(RepoPaths { git_dir, root })
    }

    /// The top of the checkout that holds `dir`, if one does.
    pub fn checkout_around(dir: &Path) -> Option<PathBuf> {
        Git::at(dir, &["rev-parse", "--show-toplevel"]).text().ok().map(PathBuf::from)
    }

    /// Resolves a revision as the caller in `dir` means it.
    pub fn base(dir: &Path, revision: &str) -> Result<Base> {
        let verify = ["rev-parse", "--quiet", "--verify"];
        let commit =
            Git::at(dir, &verify).args(["--end-of-options", &format!("{revision}^{{commit}}")]);
        let Ok(Some(commit)) = commit.commit() else {
            return Err(if revision == "HEAD" {
                Error::new(Code::NoCommits, "there is no commit here to start from")
                    .hint("make a first commit, or name one with --base")
            } else {
                Error::new(Code::UnknownBase, format!("the base {revision:?} is not a commit here"))
                    .hint("see `git branch --all`, or run `git fetch` first")
            });
        };
        let name =
            Git::at(dir, &verify).args(["--symbolic-full-name", "--end-of-options", revision]);
        let is_branch =
            |name: &String| name.starts_with("refs/heads/") || name.starts_with("refs/remotes/");
        Ok(Base { commit, reference: name.answer()?.filter(is_branch) })
    }

    /// Only tracked files count: a brief is often an untracked file beside them.
    pub fn has_uncommitted_changes(dir: &Path) -> bool {
        let status = Git::at(
            dir,
            &["status", "--porcelain", "--untracked-files=no", "--ignore-submodules=dirty"],
        );
        status.bytes().is_ok_and(|changes| !changes.is_empty())
    }

    pub fn resolve(&self, reference: &str) -> Result<Option<CommitId>> {
        self.git(&["rev-parse", "--quiet", "--verify", &format!("{reference}^{{commit}}")]).commit()
    }

    pub fn is_valid_branch(&self, branch: &Branch) -> Result<bool> {
        let well_formed = self.git(&["check-ref-format", &branch.reference()]).answer()?.is_some();
        Ok(well_formed && !branch.0.starts_with('-') && branch.0 != "HEAD")
    }

    /// The full name of a local branch's upstream.
    pub fn upstream(&self, reference: &str) -> Result<Option<String>> {
        let printed =
            self.git(&["for-each-ref", "--count=1", "--format=%(upstream)", reference]).text()?;
        Ok(Some(printed).filter(|name| !name.is_empty()))
    }

    /// How many commits a local branch's upstream has that it lacks.
    pub fn behind_upstream(&self, reference: &str) -> Result<usize> {
        let format = "--format=%(upstream:track,nobracket)";
        let track = self
            .git(&["for-each-ref", "--count=1", format, reference])
            .env("LC_ALL", "C")
            .text()?;
        Ok(track.split_once("behind ").and_then(|(_, count)| count.parse().ok()).unwrap_or(0))
    }

    pub fn remotes(&self) -> Result<Vec<String>> {
        Ok(self.git(&["remote"]).text()?.lines().map(String::from).collect())
    }

    pub fn default_remote(&self) -> Result<Option<String>> {
        if let Some(remote) = self.git(&["config", "remote.pushDefault"]).answer()? {
            return Ok(Some(remote));
        }
        let mut remotes = self.remotes()?;
        Ok(if remotes.len() == 1 {
            remotes.pop()
        } else {
            remotes.into_iter().find(|name| name == "origin")
        })
    }

    pub fn is_on_remote(&self, remote: &str, branch: &Branch, commit: &CommitId) -> Result<bool> {
        let tracking = format!("refs/remotes/{remote}/");
        if !self
            .git(&["for-each-ref", "--count=1", "--contains", &commit.0, &tracking])
            .text()?
            .is_empty()
        {
            return Ok(true);
        }
        // A single-branch clone has no tracking ref for what it pushes.
        Ok(self.remote_tip(remote, branch).is_ok_and(|tip| tip.as_ref() == Some(commit)))
    }
}
