//! Takes files out of commits that should never have had them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::{Checkout, Range};
use crate::error::{IoContext, Result};
use fleet_model::Branch;

impl Checkout<'_> {
    /// Rewrites the commits in `range`, which ends at the branch's tip, without the added files that
    /// `is_unwanted` picks. Authors and messages stay, and so do the files on disk. Returns their paths.
    pub fn strip_from_commits(
        &self,
        branch: &Branch,
        range: Range,
        is_unwanted: impl Fn(&Path) -> bool,
    ) -> Result<Vec<PathBuf>> {
        let added = [
            "log",
            "--no-show-signature",
            "--format=",
            "-z",
            "--name-only",
            "--no-renames",
            "--diff-filter=A",
            "-c",
        ];
        let mut unwanted = self.git(&added).args([&range.to_string(), "--"]).paths()?;
        unwanted.retain(|path| is_unwanted(path));
        unwanted.sort();
        unwanted.dedup();
        if unwanted.is_empty() {
            return Ok(unwanted);
        }
        let scratch = tempfile::tempdir().cannot("create a temporary folder")?;
        let in_scratch = |args: &[&str]| {
            self.git(&["-c", "core.splitIndex=false"])
                .args(args)
                .env("GIT_INDEX_FILE", scratch.path().join("index"))
        };
        let remove = ["update-index", "--force-remove", "-z", "--stdin"];
        let signs =
            self.git(&["config", "--bool", "commit.gpgSign"]).answer()?.as_deref() == Some("true");
        let mut rewritten = HashMap::<String, String>::new();
        for line in self
            .git(&["rev-list", "--topo-order", "--reverse", "--parents", &range.to_string(), "--"])
            .text()?
            .lines()
        {
            let mut ids = line.split(' ');
            let old = ids.next().unwrap_or_default();
            let parents: Vec<_> = ids.collect();
            in_scratch(&["read-tree", old]).run()?;
            in_scratch(&remove).input_paths(&unwanted).run()?;
            let tree = in_scratch(&["write-tree"]).text()?;
            let details = self
                .git(&[
                    "rev-list",
                    "-n1",
                    "--no-commit-header",
                    "--date=raw",
                    "--format=%T%n%an%n%ae%n%ad%n%B",
                    old,
                ])
                .text()?;
            let [old_tree, name, email, date, message] =
                details.splitn(5, '\n').chain([""]).take(5).collect::<Vec<_>>()[..]
            else {
                continue;
            };
            if tree == old_tree && !parents.iter().any(|parent| rewritten.contains_key(*parent)) {
                continue;
            }
            let parents = parents
                .iter()
                .flat_map(|parent| ["-p", rewritten.get(*parent).map_or(*parent, String::as_str)]);
            let commit =
                self.git(&["commit-tree", &tree]).args(parents).args(signs.then_some("--gpg-sign"));
            let commit = commit
                .env("GIT_AUTHOR_NAME", name)
                .env("GIT_AUTHOR_EMAIL", email)
                .env("GIT_AUTHOR_DATE", date);
            let new = commit.input(format!("{message}\n")).text()?;
            rewritten.insert(old.into(), new.clone());
        }
        let Some(new_head) = rewritten.get(&range.head.0) else { return Ok(Vec::new()) };
        self.await_index()?;
        self.git(&remove).input_paths(&unwanted).run()?;
        let update = [
            "update-ref",
            "-m",
            "commit (fleet): leave out fleet's files",
            &branch.reference(),
            new_head,
            &range.head.0,
        ];
        self.git(&update).run().map(|()| unwanted)
    }
}
