//! Compares a worktree with a commit, and reads how the user likes a diff to be shown.

use std::fs;
use std::path::PathBuf;

use fleet_model::CommitId;

use super::{Checkout, Repo};
use crate::error::{IoContext, Result};

/// What `git diff` is asked to print.
#[derive(Clone, Copy)]
pub struct DiffFormat<'a> {
    /// Options such as `--stat`.
    pub options: &'a [&'a str],
    /// Pathspecs from the repository's root. An empty list means every file.
    pub paths: &'a [String],
}

/// The escape sequences with which the user's git starts each kind of line in a diff.
pub struct DiffColours {
    pub added: String,
    pub removed: String,
    pub hunk: String,
    pub header: String,
}

impl Checkout<'_> {
    /// The changes since `from`, committed or not, with the `untracked` files as new files. Unlike
    /// `git diff`, it never locks or changes the index.
    pub fn diff(
        &self,
        from: &CommitId,
        format: DiffFormat,
        untracked: &[PathBuf],
    ) -> Result<Vec<u8>> {
        let mut diff = self.git(&["-c", "core.quotePath=false", "diff-index", "--find-renames"]);
        // Git lists an untracked folder, rather than its files, if it is a nested repository.
        let new_files: Vec<_> =
            untracked.iter().filter(|path| !self.path.join(path).is_dir()).collect();
        let folder = tempfile::tempdir().cannot("make a temporary folder")?;
        if !new_files.is_empty() {
            let (own, copy) = (self.admin_dir()?.join("index"), folder.path().join("index"));
            fs::copy(&own, &copy).at("copy", &own)?;
            // Git trusts the index about a file only if the file is older than the index.
            let written_at = fs::metadata(&own).and_then(|it| it.modified()).at("read", &own)?;
            fs::File::open(&copy).and_then(|it| it.set_modified(written_at)).at("write", &copy)?;
            self.git(&[
                "-c",
                "core.splitIndex=false",
                "--literal-pathspecs",
                "add",
                "--intent-to-add",
            ])
            .args(["--force", "--sparse", "--pathspec-from-file=-", "--pathspec-file-nul"])
            .env("GIT_INDEX_FILE", &copy)
            .input_paths(new_files)
            .run()?;
            diff = diff.env("GIT_INDEX_FILE", copy);
        }
        diff.args(format.options).args([&from.0, "--"]).args(format.paths).bytes()
    }
}

impl Repo {
    /// The shell command with which the user's git pages a diff. `None` if it uses no pager.
    pub fn diff_pager(&self) -> Result<Option<String>> {
        let own = self.git(&["config", "pager.diff"]).answer()?;
        let pager = match own.as_deref() {
            Some("false" | "no" | "off" | "0") => return Ok(None),
            Some("true" | "yes" | "on" | "1" | "") | None => None,
            Some(_) => own.filter(|_| self.env.var("GIT_PAGER").is_none()),
        };
        let pager = pager.map_or_else(|| self.git(&["var", "GIT_PAGER"]).text(), Ok)?;
        Ok(Some(pager).filter(|pager| !["", "cat"].contains(&pager.as_str())))
    }

    /// The user's colours for a diff on a terminal. `None` if they have turned colours off.
    pub fn diff_colours(&self) -> Result<Option<DiffColours>> {
        if self.git(&["config", "--get-colorbool", "color.diff", "true"]).text()? != "true" {
            return Ok(None);
        }
        let colour = |slot: &str, default| {
            self.git(&["config", "--get-color", &format!("color.diff.{slot}"), default]).text()
        };
        Ok(Some(DiffColours {
            added: colour("new", "green")?,
            removed: colour("old", "red")?,
            hunk: colour("frag", "cyan")?,
            header: colour("meta", "bold")?,
        }))
    }
}
