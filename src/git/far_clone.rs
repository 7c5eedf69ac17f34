//! Makes the clone in which a far machine keeps the tasks of one repository at home. It has no remote.

use std::fs;
use std::path::Path;

use fleet_model::{CommitId, add_new};
use fleet_process::Environment;
use serde::{Deserialize, Serialize};

use super::merge::NO_HOOKS_OR_RERERE;
use super::{Checkout, Git, Repo, UserCheckout};
use crate::error::{IoContext, Result};
use crate::system::files;

/// Who a repository's commits are by.
#[derive(Serialize, Deserialize)]
pub struct Identity {
    name: String,
    email: String,
}

impl UserCheckout {
    /// The author that a commit made here would have.
    pub fn identity(&self) -> Result<Identity> {
        // Git prints `Name <email> time zone`.
        let printed = self.git(&["var", "GIT_AUTHOR_IDENT"]).text().map_err(|error| {
            error.hint("set user.name and user.email here, which the far worker then commits with")
        })?;
        let (name, rest) = printed.split_once(" <").unwrap_or_default();
        Ok(Identity { name: name.into(), email: rest.split_once('>').unwrap_or_default().0.into() })
    }
}

impl Repo {
    /// The commits at which this repository's history is cut off.
    pub fn shallow_commits(&self) -> Vec<String> {
        let listed = fs::read_to_string(self.git_dir.join("shallow")).unwrap_or_default();
        listed.lines().map(String::from).collect()
    }

    /// Makes a repository at `top` that can hold `sample`, unless there is one. Safe to repeat.
    pub fn init_clone(top: &Path, sample: &CommitId, env: &Environment) -> Result<Self> {
        files::make_dir(top)?;
        let format = if sample.0.len() == 40 { "sha1" } else { "sha256" };
        Git::at(env, top, &["init", "--quiet", "--object-format", format]).run()?;
        Ok(Self::at(files::real_path(&top.join(".git")), env))
    }

    /// Gives the clone the user's identity, and adds to its shallow commits and its `info/exclude`.
    pub fn take_over(
        &self,
        identity: &Identity,
        shallow: &[String],
        exclude: &[String],
    ) -> Result<()> {
        self.git(&["config", "user.name", &identity.name]).run()?;
        self.git(&["config", "user.email", &identity.email]).run()?;
        self.add_lines("shallow", shallow)?;
        self.add_lines("info/exclude", exclude)
    }

    fn add_lines(&self, file: &str, wanted: &[String]) -> Result<()> {
        let path = self.git_dir.join(file);
        let present = files::none_if_missing(fs::read_to_string(&path)).at("read", &path)?;
        let mut lines: Vec<_> = present.unwrap_or_default().lines().map(String::from).collect();
        let count = lines.len();
        add_new(&mut lines, wanted.iter().cloned());
        if lines.len() == count {
            return Ok(());
        }
        files::replace_atomically(&path, &(lines.join("\n") + "\n"))
    }
}

impl Checkout<'_> {
    /// Makes a clone's own checkout show `commit` and nothing else.
    pub fn show_only(&self, commit: &CommitId) -> Result<()> {
        let detach = ["checkout", "--quiet", "--force", "--detach", &commit.0];
        self.git(&NO_HOOKS_OR_RERERE).args(detach).run()?;
        self.git(&["clean", "--quiet", "--force", "-dx"]).run()
    }

    /// Gives a clean worktree the files of `snapshot`, as changes that are not staged.
    pub fn restore_snapshot(&self, snapshot: &CommitId) -> Result<()> {
        self.git(&["read-tree", "--reset", "-u", &snapshot.0]).run()?;
        self.git(&NO_HOOKS_OR_RERERE).args(["reset", "--quiet"]).run()
    }
}
