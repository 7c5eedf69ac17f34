//! Moves commits from one repository to another as a pack, with no remote and no git server.

use std::fs::File;
use std::io::{Seek, Write};

use fleet_model::{Branch, CommitId};

use super::{Repo, lines};
use crate::error::{IoContext, Result};

/// How many tips a repository offers as the commits that it has.
const MOST_TIPS: usize = 256;
/// A smaller pack is unpacked, so that the turns of many tasks do not leave a pack each.
const SMALL_PACK: u64 = 1 << 20;

/// Whether the objects of a pack are examined before they are stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trust {
    Full,
    /// A damaged object is refused, and so is a tree with a path such as `.git` or `..`.
    None,
}

/// A branch's commit, and whether a worktree has the branch checked out.
pub struct BranchUse {
    pub tip: CommitId,
    pub is_checked_out: bool,
}

impl Repo {
    /// A pack with all that `wants` reach and `haves` do not. Those of `haves` that are unknown here are ignored.
    pub fn pack(&self, wants: &[CommitId], haves: &[CommitId]) -> Result<File> {
        let known = if haves.is_empty() { Vec::new() } else { self.present(haves)? };
        self.pack_beyond(wants, &known)
    }

    /// As [`Self::pack`], if this repository is known to have all of `haves`.
    pub fn pack_beyond(&self, wants: &[CommitId], haves: &[CommitId]) -> Result<File> {
        let mut revisions = tempfile::tempfile().cannot("create a temporary file")?;
        write!(revisions, "{}{}", lines(wants, ""), lines(haves, "^"))
            .and_then(|()| revisions.rewind())
            .cannot("write a temporary file")?;
        let pack = tempfile::tempfile().cannot("create a temporary file")?;
        let command =
            ["pack-objects", "--quiet", "--revs", "--thin", "--delta-base-offset", "--stdout"];
        self.git(&command).run_between(revisions, Some(&pack))?;
        Ok(pack)
    }

    fn present(&self, commits: &[CommitId]) -> Result<Vec<CommitId>> {
        let hashes = commits.iter().filter(|commit| commit.is_hash());
        // A partial clone would otherwise ask its remote for each commit that it lacks.
        let list = self.git(&["rev-list", "--no-walk", "--ignore-missing", "--stdin"]);
        list.env("GIT_NO_LAZY_FETCH", "1").input(lines(hashes, "")).commits()
    }

    /// Stores the objects of a pack. No ref changes.
    pub fn unpack(&self, pack: File, trust: Trust) -> Result<()> {
        let is_small = pack.metadata().is_ok_and(|metadata| metadata.len() < SMALL_PACK);
        let command: &[&str] = if is_small {
            &["unpack-objects", "-q"]
        } else {
            &["index-pack", "--stdin", "--fix-thin"]
        };
        let strictness = (trust == Trust::None).then_some("--strict");
        self.git(command).args(strictness).run_between(pack, None)
    }

    /// Whether each of `commits` is a commit that is here with all of its history and files.
    pub fn has_whole(&self, commits: &[CommitId]) -> bool {
        let peeled: String =
            commits.iter().map(|commit| format!("{commit}^{{commit}}\n")).collect();
        let walk = self.git(&["rev-list", "--objects", "--quiet", "--stdin", "--not", "--all"]);
        commits.iter().all(CommitId::is_hash)
            && walk.env("GIT_NO_LAZY_FETCH", "1").input(peeled).run().is_ok()
    }

    /// The newest commits that refs and worktrees are at.
    pub fn newest_tips(&self) -> Result<Vec<CommitId>> {
        let mut tips = self.git(&["rev-list", "--no-walk", "--all"]).commits()?;
        tips.truncate(MOST_TIPS);
        Ok(tips)
    }

    /// The commit of each branch, in order, from one run of git.
    pub fn resolve_branches(&self, branches: &[&Branch]) -> Result<Vec<Option<CommitId>>> {
        let names: String = branches.iter().map(|branch| branch.reference() + "\n").collect();
        let answers =
            self.git(&["cat-file", "--batch-check=%(objectname)"]).input(names).commits()?;
        Ok(answers.into_iter().map(|answer| answer.is_hash().then_some(answer)).collect())
    }

    /// `None` if there is no such branch.
    pub fn branch_use(&self, branch: &Branch) -> Result<Option<BranchUse>> {
        let format = "--format=%(objectname) %(refname) %(if)%(worktreepath)%(then)used%(end)";
        let listed = self.git(&["for-each-ref", format, &branch.reference()]).text()?;
        Ok(listed.lines().find_map(|line| match line.split(' ').collect::<Vec<_>>()[..] {
            [tip, name, used] if name == branch.reference() => {
                Some(BranchUse { tip: CommitId(tip.into()), is_checked_out: !used.is_empty() })
            }
            _ => None,
        }))
    }

    /// Moves a branch that no worktree has to `to`, if it is still at `from`. `None` means that it does not exist.
    pub fn move_unused_branch(
        &self,
        branch: &Branch,
        from: Option<&CommitId>,
        to: &CommitId,
        reason: &str,
    ) -> Result<()> {
        let from = from.map_or("", |commit| &commit.0);
        self.git(&["update-ref", "--create-reflog", "-m", reason, &branch.reference(), &to.0, from])
            .run()
    }

    /// Deletes a ref, if it exists.
    pub fn forget(&self, reference: &str) -> Result<()> {
        self.git(&["update-ref", "-d", reference]).run()
    }
}
