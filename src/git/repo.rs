//! Finds the repository, and answers questions about its refs and remotes.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use fleet_model::{Branch, CommitId, RepoPaths};
use fleet_process::Environment;

use super::Git;
use super::user_checkout::locate;
use crate::error::{Code, Error, Result};

/// A git repository: the commits and refs that all of its checkouts share.
#[derive(Debug, Clone)]
pub struct Repo {
    /// The common git directory. Commands run there, since any worktree may be removed while they
    /// run.
    pub git_dir: PathBuf,
    pub(super) env: Environment,
}

/// The commit that a task starts from.
#[derive(Debug)]
pub struct Base {
    pub commit: CommitId,
    /// The full name of the branch by which the commit was named. `None` if it was not named by a
    /// local or remote-tracking branch.
    pub reference: Option<String>,
}

impl Repo {
    /// A task's repository. Git runs with the environment `env`.
    pub fn new(paths: &RepoPaths, env: &Environment) -> Self {
        Self::at(paths.git_dir.clone(), env)
    }

    /// The repository whose common git directory is `git_dir`.
    pub fn at(git_dir: PathBuf, env: &Environment) -> Self {
        Self { git_dir, env: env.clone() }
    }

    /// The environment that git runs with.
    pub fn env(&self) -> &Environment {
        &self.env
    }

    /// The repository that holds the folder `dir`.
    pub fn around(dir: &Path, env: &Environment) -> Result<Self> {
        let found = locate(dir, "--git-common-dir", env);
        let git_dir = found.map_err(|error| match error.code {
            Code::Git => {
                let reason = super::command::what_git_said(&error).unwrap_or_default();
                Error::new(Code::NotARepository, format!("git finds no repository here: {reason}"))
                    .hint("run fleet inside a repository, or make one with `git init`")
            }
            _ => error,
        })?;
        if git_dir.to_str().is_none() {
            let error = Error::new(Code::BadInput, "the repository's path is not UTF-8");
            return Err(error.hint("rename its folder"));
        }
        Ok(Self::at(git_dir, env))
    }

    /// A git command in the common git directory, with no working tree.
    pub(super) fn git(&self, args: &[&str]) -> Git {
        // Naming the directory keeps this working under `safe.bareRepository=explicit`.
        Git::at(&self.env, &self.git_dir, &["--git-dir=."]).args(args)
    }

    /// The commit that a ref or any other revision names. `None` if there is no such commit.
    pub fn resolve(&self, reference: &str) -> Result<Option<CommitId>> {
        self.git(&["rev-parse", "--quiet", "--verify", &format!("{reference}^{{commit}}")]).commit()
    }

    /// The tip of each of these branches that exists, from one run of git.
    pub fn tips<'a>(
        &self,
        branches: impl Iterator<Item = &'a Branch>,
    ) -> Result<HashMap<Branch, CommitId>> {
        let list = self.git(&["for-each-ref", "--format=%(objectname) %(refname)"]);
        let tip = |line: &str| {
            let (commit, reference) = line.split_once(' ')?;
            Some((Branch::of(reference)?, CommitId(commit.into())))
        };
        Ok(list.args(branches.map(Branch::reference)).text()?.lines().filter_map(tip).collect())
    }

    /// Whether git would accept this name for a branch.
    pub fn is_valid_branch(&self, branch: &Branch) -> Result<bool> {
        let well_formed = self.git(&["check-ref-format", &branch.reference()]).answer()?.is_some();
        Ok(well_formed && !branch.0.starts_with('-') && branch.0 != "HEAD")
    }

    /// The full name of a local branch's upstream. `None` if it has no upstream.
    pub fn upstream(&self, reference: &str) -> Result<Option<String>> {
        let printed =
            self.git(&["for-each-ref", "--count=1", "--format=%(upstream)", reference]).text()?;
        Ok(Some(printed).filter(|name| !name.is_empty()))
    }

    /// By how many commits a local branch is behind its upstream.
    pub fn behind_upstream(&self, reference: &str) -> Result<usize> {
        let format = "--format=%(upstream:track,nobracket)";
        let track = self
            .git(&["for-each-ref", "--count=1", format, reference])
            .env("LC_ALL", "C")
            .text()?;
        Ok(track.split_once("behind ").and_then(|(_, count)| count.parse().ok()).unwrap_or(0))
    }

    /// The names of the remotes.
    pub fn remotes(&self) -> Result<Vec<String>> {
        Ok(self.git(&["remote"]).text()?.lines().map(String::from).collect())
    }

    /// `remote.pushDefault`, or else the only remote, or else `origin`. `None` if none of them
    /// exists.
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

    /// Whether the commit has been pushed: any remote-tracking branch of `remote` contains it, or
    /// the remote's `branch` is at it.
    pub fn is_on_remote(&self, remote: &str, branch: &Branch, commit: &CommitId) -> Result<bool> {
        let tracking = format!("refs/remotes/{remote}/");
        let containing = ["for-each-ref", "--count=1", "--contains", &commit.0, &tracking];
        if !self.git(&containing).text()?.is_empty() {
            return Ok(true);
        }
        // A single-branch clone has no tracking ref for what it pushes.
        Ok(self.remote_tip(remote, branch).is_ok_and(|tip| tip.as_ref() == Some(commit)))
    }
}
