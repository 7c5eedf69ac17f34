//! Copies a task's commits onto another commit, as `git rebase` does, but without a worktree and
//! without ever stopping.
//!
//! The caller has already merged the two sides, so the files of the last copy are known beforehand.
//! That settles every conflict on the way: a file in conflict takes its final version early. So a
//! conflict is resolved once, in an ordinary merge, however many commits touch its lines.

use std::collections::HashSet;
use std::slice;

use fleet_model::{CommitId, TaskName};

use super::{Checkout, Git, Repo};
use crate::error::{Code, Error, Result};

/// The commits to copy, and where to.
pub struct Replay<'a> {
    /// The commits, without merges and oldest first.
    pub originals: &'a [CommitId],
    pub onto: &'a CommitId,
    /// A commit with the files that the last copy must have.
    pub result: &'a CommitId,
    /// The task to name in a trailer of each copy, if any.
    pub trailer: Option<&'a TaskName>,
}

impl Repo {
    /// Makes the copies, with their authors and messages, and returns the last. A commit whose
    /// changes are there already is left out. `checkout` supplies the merge drivers.
    ///
    /// If no commit is left to carry the result, one is made with the message of `result`.
    pub fn replay(&self, replay: &Replay, checkout: &Checkout) -> Result<CommitId> {
        let Replay { originals, onto, result, trailer } = *replay;
        // Each step is an original, and a temporary commit with the files of its copy.
        let mut steps: Vec<(&CommitId, CommitId)> = Vec::new();
        for original in originals {
            let previous = steps.last().map_or(onto, |(_, files)| files);
            if let Some(files) = self.apply(original, previous, result, checkout)? {
                steps.push((original, files));
            }
        }
        match steps.last_mut() {
            Some((_, files)) => *files = result.clone(),
            None if self.have_same_files(onto, result)? => {}
            None => steps.push((result, result.clone())),
        }
        let mut tip = onto.clone();
        for (original, files) in steps {
            let mut message = self.messages(slice::from_ref(original))?.concat();
            if let Some(task) = trailer {
                message = self.with_trailer(&message, task)?;
            }
            let commit = self.users_commit(&format!("{files}^{{tree}}"), &[tip], &message)?;
            tip = CommitId(self.with_author_of(commit, original)?.text()?);
        }
        Ok(tip)
    }

    /// Returns a temporary commit with the files of `previous` and the changes of `original`. `None`
    /// if `previous` has those changes already.
    fn apply(
        &self,
        original: &CommitId,
        previous: &CommitId,
        result: &CommitId,
        checkout: &Checkout,
    ) -> Result<Option<CommitId>> {
        // Giving both sides the same parent makes git use it as the merge base.
        let parent = Vec::from_iter(self.resolve(&format!("{original}^"))?);
        let merged = checkout.merge_trees(&self.with_parents(previous, &parent)?, original)?;
        let files = self.commit_tree(&merged.tree, &[], "A step of a rebase")?;
        if merged.conflicts.is_empty() {
            return Ok((!self.have_same_files(previous, &files)?).then_some(files));
        }
        let conflicts: HashSet<_> = merged.conflicts.into_iter().collect();
        let mut changes = self.changes(&files, result)?;
        changes.retain(|change| conflicts.contains(&change.path));
        let entries = changes.iter().map(|change| (change.path.as_path(), change.new_entry()));
        self.with_entries(&files, entries, "A step of a rebase").map(Some)
    }

    /// Creates a commit in the user's name, signed if the user's commits are. No ref points at it.
    pub fn commit_as_user(
        &self,
        tree: &str,
        parents: &[CommitId],
        message: &str,
    ) -> Result<CommitId> {
        self.users_commit(tree, parents, message)?.text().map(CommitId)
    }

    /// The command for [`Self::commit_as_user`]. `commit-tree` does not read `commit.gpgSign` itself.
    fn users_commit(&self, tree: &str, parents: &[CommitId], message: &str) -> Result<Git> {
        let signs = self.git(&["config", "--type=bool", "commit.gpgSign"]).answer()?;
        let commit = self.git(&["-c", "i18n.commitEncoding=UTF-8", "commit-tree", tree]);
        Ok(commit
            .args((signs.as_deref() == Some("true")).then_some("--gpg-sign"))
            .args(parents.iter().flat_map(|parent| ["-p", &parent.0]))
            .input(format!("{message}\n")))
    }

    /// Gives the commit that `command` makes the author and the date of `original`.
    fn with_author_of(&self, command: Git, original: &CommitId) -> Result<Git> {
        let show =
            ["rev-list", "--no-walk", "--no-commit-header", "--encoding=UTF-8", "--date=raw"];
        let author = self.git(&show).args(["--format=%an%x00%ae%x00%ad", &original.0]).text()?;
        let [name, email, date] = author.split('\0').collect::<Vec<_>>()[..] else {
            return Err(Error::new(Code::Git, format!("git shows no author of {original}")));
        };
        Ok(command
            .env("GIT_AUTHOR_NAME", name)
            .env("GIT_AUTHOR_EMAIL", email)
            .env("GIT_AUTHOR_DATE", format!("@{date}")))
    }
}
