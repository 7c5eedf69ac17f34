//! Puts under refs what would otherwise go with a worktree.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::{Checkout, Git, Inspection, Repo};
use crate::error::{IoContext, Result};
use fleet_model::{Branch, CommitId};

impl Repo {
    /// Saves the commits that only the worktree's HEAD, its reflog or its own refs reach.
    /// What the branch's reflog has, such as amended commits, stays there.
    pub fn rescue_strays(
        &self,
        worktree: &Path,
        branch: &Branch,
        prefix: &str,
    ) -> Result<Vec<String>> {
        let Some(admin) = self.admin_dir(worktree) else { return Ok(Vec::new()) };
        let own = |args: &[&str]| Git::at(&self.env, &admin, &["--git-dir=."]).args(args).text();
        let reflog =
            |name: &str| own(&["rev-list", "--walk-reflogs", "--ignore-missing", name, "--"]);
        let private = ["--glob=refs/worktree", "--glob=refs/bisect", "--glob=refs/rewritten"];
        let tips =
            own(&[&["rev-list", "--no-walk", "--ignore-missing", "HEAD"], &private[..], &["--"]]
                .concat())?;
        // Git will not read the reflog of a HEAD whose branch has been deleted.
        let log = fs::read(admin.join("logs/HEAD")).unwrap_or_default();
        let logged: Vec<_> = super::to_text(&log)
            .lines()
            .filter_map(|line| line.split(' ').nth(1))
            .map(String::from)
            .collect();
        let candidates = format!("{tips}\n{}\n{}", reflog("HEAD")?, logged.join("\n"));
        let kept = reflog(&branch.reference())?;
        let range = candidates.split_whitespace().map(|id| format!("{id}\n"));
        let range = range.chain(kept.lines().map(|id| format!("^{id}\n"))).collect::<String>();
        let unreferenced = [
            "rev-list",
            "--parents",
            "--ignore-missing",
            "--stdin",
            "--not",
            "--branches",
            "--tags",
            "--remotes",
        ];
        let strays = self.git(&unreferenced).input(range).text()?;

        let parents: BTreeSet<_> =
            strays.lines().flat_map(|line| line.split(' ').skip(1)).collect();
        let newest = strays
            .lines()
            .filter_map(|line| line.split(' ').next())
            .filter(|id| !parents.contains(id));
        newest
            .map(|id| CommitId(id.into()))
            .map(|commit| self.keep(&format!("{prefix}/stray-{}", commit.short()), &commit))
            .collect()
    }

    /// The commit that a worktree was last on, for when its branch has been deleted.
    pub fn last_head(&self, worktree: &Path) -> Option<CommitId> {
        let log = super::to_text(&fs::read(self.admin_dir(worktree)?.join("logs/HEAD")).ok()?);
        let mut commits = log.lines().rev().filter_map(|line| line.split(' ').nth(1));
        commits.find_map(|id| self.resolve(id).ok().flatten())
    }

    /// Saves the files as they are on disk, in a commit on top of HEAD. What is staged, if it
    /// differs from both, is that commit's second parent.
    pub fn rescue_files(
        &self,
        checkout: &Checkout,
        found: &Inspection,
        prefix: &str,
    ) -> Result<String> {
        let scratch = tempfile::tempdir().cannot("create a temporary folder")?;
        let index = scratch.path().join("index");
        copy_index(&checkout.admin_dir()?.join("index"), &index)?;
        let git = |args: &[&str]| {
            checkout
                .git(&["-c", "core.fsmonitor=false", "-c", "core.safecrlf=false"])
                .args(args)
                .env("GIT_INDEX_FILE", &index)
        };
        let update = |flags: &[&str], paths: Vec<&std::path::PathBuf>| {
            git(&["update-index", "-z"]).args(flags).args(["--stdin"]).input_paths(paths).run()
        };
        // An index in conflict has no tree; both sides are in commits anyway.
        let staged = git(&["write-tree"]).text().ok();
        update(&["--no-assume-unchanged"], found.hidden.iter().collect())?;
        update(&["--no-skip-worktree"], found.hidden.iter().collect())?;
        // A folder here is another repository, which the caller moves to the archive whole.
        let is_folder =
            |path: &Path| checkout.path.join(path).symlink_metadata().is_ok_and(|it| it.is_dir());
        let replaced =
            found.changed.iter().filter(|path| is_folder(path) && !found.submodules.contains(path));
        update(&["--force-remove"], replaced.collect())?;
        let edits = found.changed.iter().chain(&found.hidden).chain(&found.untracked);
        update(
            &["--add", "--remove", "--replace"],
            edits.filter(|path| !is_folder(path)).collect(),
        )?;
        let on_disk = git(&["write-tree"]).text()?;

        let mut parents = Vec::from_iter(found.head.clone());
        let committed = found
            .head
            .as_ref()
            .map(|head| git(&["rev-parse", &format!("{head}^{{tree}}")]).text())
            .transpose()?;
        if let Some(staged) =
            staged.filter(|tree| *tree != on_disk && Some(tree) != committed.as_ref())
        {
            parents.push(self.commit_tree(
                &staged,
                &parents,
                "Staged changes of an abandoned task",
            )?);
        }
        let saved = match &found.head {
            Some(head) if parents.len() == 1 && committed.as_ref() == Some(&on_disk) => {
                head.clone()
            }
            _ => self.commit_tree(&on_disk, &parents, "Uncommitted files of an abandoned task")?,
        };
        self.keep(&format!("{prefix}/work"), &saved)
    }

    pub fn keep(&self, reference: &str, commit: &CommitId) -> Result<String> {
        self.git(&["update-ref", reference, &commit.0]).run().map(|()| reference.into())
    }
}

/// Does nothing if there is no index yet.
pub(super) fn copy_index(from: &Path, to: &Path) -> Result<()> {
    let Ok(modified) = fs::metadata(from).and_then(|metadata| metadata.modified()) else {
        return Ok(());
    };
    // Git trusts a file's timestamp only if it is older than the index's.
    fs::copy(from, to)
        .and_then(|_| fs::File::options().write(true).open(to)?.set_modified(modified))
        .at("copy", from)
}
