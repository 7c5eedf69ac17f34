//! Reads, completes and edits commit messages.

use std::fs;
use std::path::Path;

use fleet_model::{CommitId, TaskName};
use fleet_process::Process;

use super::{Repo, lines};
use crate::error::{Code, Error, IoContext, Result};
use crate::system::files;

/// The trailer that names the task in the message of each commit that fleet puts on a target.
pub(super) const TRAILER: &str = "Fleet-Task";

impl Repo {
    /// The whole message of each commit.
    pub fn messages(&self, commits: &[CommitId]) -> Result<Vec<String>> {
        if commits.is_empty() {
            return Ok(Vec::new());
        }
        let list = ["rev-list", "--no-walk=unsorted", "--no-commit-header", "--encoding=UTF-8"];
        let list = self.git(&list).args(["--format=%x00%B", "--stdin"]);
        let listed = list.input(lines(commits, "")).text()?;
        Ok(listed.split('\0').skip(1).map(|message| message.trim().into()).collect())
    }

    /// Adds the trailer that names the task, so that a later conflict can say which task is on the
    /// other side. The message keeps its own trailers.
    pub fn with_trailer(&self, message: &str, task: &TaskName) -> Result<String> {
        let add = ["interpret-trailers", "--no-divider", "--if-exists=replace", "--if-missing=add"];
        let add = self.git(&add).args(["--trailer", &format!("{TRAILER}: {task}")]);
        add.input(format!("{}\n", message.trim_end())).text()
    }

    /// Lets the user change `message` in git's editor, by way of `file`. An empty result is an error.
    pub fn edit_message(&self, message: &str, file: &Path) -> Result<String> {
        let editor = self.git(&["var", "GIT_EDITOR"]).answer()?.ok_or_else(|| {
            Error::new(Code::BadInput, "git knows no editor").hint("set EDITOR, or use -m")
        })?;
        let help = "Lines like this one are left out. An empty message calls the merge off.\n";
        let help = self.git(&["stripspace", "--comment-lines"]).input(help).text()?;
        files::replace(file, &format!("{message}\n\n{help}\n"))?;
        // The editor is a shell command, and git starts it in the same way.
        let status = Process::new("sh", self.env())
            .args(["-c", &format!("{editor} \"$@\""), &editor])
            .arg(file)
            .run_interactively()
            .cannot("start the editor")?;
        let called_off = |why| Error::new(Code::BadInput, format!("{why}, so nothing is merged"));
        if !status.success() {
            return Err(called_off(format!("the editor ended with {status}")));
        }
        let edited = fs::read(file).at("read", file)?;
        let edited = self.git(&["stripspace", "--strip-comments"]).input(edited).text()?;
        if edited.is_empty() { Err(called_off("the message is empty".into())) } else { Ok(edited) }
    }
}
