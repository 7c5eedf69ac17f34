//! Rewrites a branch to remove files that should never have been committed, such as fleet's own
//! message files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use fleet_model::Branch;

use super::{Checkout, Range};
use crate::error::{IoContext, Result};

/// The arguments that remove the paths on standard input from an index.
const REMOVE_FROM_INDEX: [&str; 4] = ["update-index", "--force-remove", "-z", "--stdin"];

impl Checkout<'_> {
    /// Rewrites the commits in `range`, which ends at the branch's tip, without the added files
    /// that `is_unwanted` picks. Returns the paths of those files. The commits keep their authors
    /// and messages, and the files stay on disk.
    pub fn strip_from_commits(
        &self,
        branch: &Branch,
        range: Range,
        is_unwanted: impl Fn(&Path) -> bool,
    ) -> Result<Vec<PathBuf>> {
        let mut unwanted = self.paths_added_in(&range)?;
        unwanted.retain(|path| is_unwanted(path));
        unwanted.sort();
        unwanted.dedup();
        if unwanted.is_empty() {
            return Ok(unwanted);
        }
        let Some(new_head) = self.rewrite_without(&range, &unwanted)? else {
            return Ok(Vec::new());
        };
        self.await_index()?;
        self.git(&REMOVE_FROM_INDEX).input_paths(&unwanted).run()?;
        // The reflog message starts with "commit", so that `own_work.rs` counts the new tip as the
        // task's own.
        self.git(&["update-ref", "-m", "commit (fleet): leave out fleet's files"])
            .args([&branch.reference(), &new_head, &range.head.0])
            .run()?;
        Ok(unwanted)
    }

    /// The paths that any commit in `range` adds, even if a later commit deletes them.
    fn paths_added_in(&self, range: &Range) -> Result<Vec<PathBuf>> {
        self.git(&["log", "--no-show-signature", "--format=", "-z", "--name-only"])
            .args(["--no-renames", "--diff-filter=A", "-c", &range.to_string(), "--"])
            .paths()
    }

    /// Creates copies of the commits in `range` that lack the `unwanted` paths, and returns the
    /// copy of its head. `None` if the head needed no copy.
    fn rewrite_without(&self, range: &Range, unwanted: &[PathBuf]) -> Result<Option<String>> {
        let scratch = tempfile::tempdir().cannot("create a temporary folder")?;
        let in_scratch = |args: &[&str]| {
            self.git(&["-c", "core.splitIndex=false"])
                .args(args)
                .env("GIT_INDEX_FILE", scratch.path().join("index"))
        };
        let signs_commits =
            self.git(&["config", "--bool", "commit.gpgSign"]).answer()?.as_deref() == Some("true");
        let history = self
            .git(&["rev-list", "--topo-order", "--reverse", "--parents", &range.to_string(), "--"])
            .text()?;

        // Maps each old commit to its copy. Parents are listed before their children.
        let mut rewritten = HashMap::<String, String>::new();
        for line in history.lines() {
            let mut ids = line.split(' ');
            let old = ids.next().unwrap_or_default();
            let parents: Vec<_> = ids.collect();
            in_scratch(&["read-tree", old]).run()?;
            in_scratch(&REMOVE_FROM_INDEX).input_paths(unwanted).run()?;
            let tree = in_scratch(&["write-tree"]).text()?;

            let details = self
                .git(&["rev-list", "-n1", "--no-commit-header", "--date=raw"])
                .args(["--format=%T%n%an%n%ae%n%ad%n%B", old])
                .text()?;
            // An empty message has no line, so one is supplied.
            let [old_tree, name, email, date, message] =
                details.splitn(5, '\n').chain([""]).take(5).collect::<Vec<_>>()[..]
            else {
                continue;
            };
            if tree == old_tree && !parents.iter().any(|parent| rewritten.contains_key(*parent)) {
                continue;
            }
            let parent_options = parents
                .iter()
                .flat_map(|parent| ["-p", rewritten.get(*parent).map_or(*parent, String::as_str)]);
            let new = self
                .git(&["commit-tree", &tree])
                .args(parent_options)
                .args(signs_commits.then_some("--gpg-sign"))
                .env("GIT_AUTHOR_NAME", name)
                .env("GIT_AUTHOR_EMAIL", email)
                .env("GIT_AUTHOR_DATE", date)
                .input(format!("{message}\n"))
                .text()?;
            rewritten.insert(old.into(), new);
        }
        Ok(rewritten.remove(&range.head.0))
    }
}
