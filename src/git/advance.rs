//! Moves a branch to a tested commit, and updates the files of the checkout that is on the branch.
//!
//! `git merge --ff-only` is not safe enough. It moves whichever branch is checked out when it
//! starts, and if it cannot write every file, it leaves behind those that it wrote. So
//! [`Advance::fast_forward`] takes the steps itself:
//!
//! 1. Lock the checkout's index, and have git lock the branch.
//! 2. Try the update on a copy of the index, to see that no file of the user's would be lost.
//! 3. Write the files, and move the branch. If either fails, roll the files back.
//! 4. Replace the index with the updated copy.
//!
//! If fleet is killed on the way, [`Advance::recover`] tells from the name of the index's copy
//! whether any file may have changed.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Output, Stdio};
use std::thread::JoinHandle;
use std::{io, thread};

use fleet_model::text::some_paths;
use fleet_model::{Branch, CommitId};
use fleet_process::Running;
use serde::{Deserialize, Serialize};

use super::command::failure;
use super::inspect::unfinished_operation;
use super::pristine::obstacle_to;
use super::rescue::copy_index;
use super::{
    Change, Git, LOCK_TIMEOUT, Repo, UserCheckout, retry_while_locked, to_changes, to_path,
};
use crate::error::{Code, Error, IoContext, Result};
use crate::system::files;

/// The name of the index's copy during the dry run, while no file has changed.
const TRIAL_INDEX: &str = "index.fleet-trial";
/// The name of the index's copy after the dry run. While it exists, files may have changed.
const NEXT_INDEX: &str = "index.fleet-next";

/// The move of a branch from one commit to a later commit.
#[derive(Serialize, Deserialize)]
pub struct Advance {
    pub branch: Branch,
    pub from: CommitId,
    pub to: CommitId,
}

/// How a fast-forward ended, if it did not fail.
pub enum Advanced {
    /// The branch and the checkout's files are at the new commit.
    Moved,
    /// The checkout was switched to another branch first, and nothing was changed.
    Switched,
}

impl Advance {
    /// Moves the branch and the checkout's files, or neither.
    pub fn fast_forward(&self, checkout: &UserCheckout) -> Result<Advanced> {
        // With both the index and HEAD locked, no `git switch` can succeed.
        let lock = IndexLock::acquire(checkout, self)?;
        let update = RefUpdate::prepare(checkout.git(&[]), self)?;
        if checkout.current_branch()?.as_ref() != Some(&self.branch) {
            return Ok(Advanced::Switched);
        }
        if let Some(operation) = unfinished_operation(&checkout.git_dir) {
            return Err(untouched(Error::new(Code::Git, format!("{operation} is unfinished"))));
        }
        self.update_files(checkout, || update.commit())?;
        drop(lock);
        // As under `git merge`, a failure of these last steps does not undo the merge.
        let _ = checkout.git(&["update-ref", "ORIG_HEAD", &self.from.0]).run();
        let _ = checkout.git(&["hook", "run", "--ignore-missing", "post-merge", "--", "0"]).run();
        Ok(Advanced::Moved)
    }

    /// Moves a branch that no checkout is on. Fails unless the branch is at `from`.
    pub fn move_branch(&self, repo: &Repo) -> Result<()> {
        RefUpdate::prepare(repo.git(&[]), self)?.commit()
    }

    /// Updates the files of a checkout that was switched to the branch just before the branch
    /// moved.
    pub fn catch_up(&self, checkout: &UserCheckout) -> Result<()> {
        let _lock = IndexLock::acquire(checkout, self)?;
        self.update_files(checkout, || Ok(()))
    }

    /// Finishes a fast-forward whose process was killed if the branch `has_moved`, and otherwise
    /// undoes it. Does nothing in a checkout that this fast-forward had not locked.
    ///
    /// The user may have edited files since, so each file is copied to `keep_in` before it is
    /// rolled back.
    pub fn recover(&self, checkout: &UserCheckout, has_moved: bool, keep_in: &Path) -> Result<()> {
        let Some(_lock) = IndexLock::left_behind(checkout, self) else { return Ok(()) };
        // Git writes the new commit into the branch's lock file. If that commit is ours, then this
        // update left both the branch's lock and HEAD's.
        let branch_lock = checkout.common_dir().join(format!("{}.lock", self.branch.reference()));
        if fs::read_to_string(&branch_lock).is_ok_and(|commit| commit.trim() == self.to.0) {
            files::remove_tree(&checkout.git_dir.join("HEAD.lock"))?;
            files::remove_tree(&branch_lock)?;
        }
        let next = checkout.git_dir.join(NEXT_INDEX);
        if !next.exists() {
            return Ok(());
        }
        if has_moved {
            return fs::rename(&next, checkout.git_dir.join("index")).at("move", &next);
        }
        let changes = self.changes(checkout)?;
        for Change { path, .. } in &changes {
            let file = checkout.top.join(path);
            if file.is_file() {
                files::copy(&file, &keep_in.join(path))?;
            }
        }
        roll_back(checkout, &changes)
    }

    /// Updates the checkout's files and then calls `confirm`. If either fails, the files are rolled
    /// back. The caller holds the index lock.
    fn update_files(
        &self,
        checkout: &UserCheckout,
        confirm: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let changes = self.dry_run(checkout).map_err(untouched)?;
        let next = checkout.git_dir.join(NEXT_INDEX);
        let Err(error) = self.read_tree(checkout, &next, &[]).and_then(|()| confirm()) else {
            return fs::rename(&next, checkout.git_dir.join("index")).at("move", &next);
        };
        let message = match roll_back(checkout, &changes) {
            Ok(()) => format!("{error}; your files are as they were"),
            Err(rollback_error) => {
                let paths: Vec<_> = changes.iter().map(|change| &change.path).collect();
                format!(
                    "some of these files hold half of the merge, and none had edits of yours: {}. \
                     Put them back with `git restore`. \
                     The cause: {error}; and then {rollback_error}",
                    some_paths(&paths)
                )
            }
        };
        Err(Error { message, ..error })
    }

    /// Checks that the update would overwrite nothing of the user's, and returns the changes that
    /// it will make. On success, [`NEXT_INDEX`] is a refreshed copy of the index.
    fn dry_run(&self, checkout: &UserCheckout) -> Result<Vec<Change>> {
        let [index, trial, next] =
            ["index", TRIAL_INDEX, NEXT_INDEX].map(|name| checkout.git_dir.join(name));
        let changes = self.changes(checkout)?;
        ensure_nothing_is_in_the_way(checkout, &changes)?;

        copy_index(&index, &trial)?;
        let git = |args: &[&str]| checkout.git(args).env("GIT_INDEX_FILE", &trial);
        git(&["update-index", "-q", "--refresh"]).answer()?;
        let mut edited = git(&["diff-files", "-z", "--name-only", "--diff-filter=d"]).paths()?;
        edited.retain(|path| changes.iter().any(|change| change.path == *path));
        if !edited.is_empty() {
            let problem = format!(
                "it would overwrite your uncommitted edits to {}, so commit or stash them",
                some_paths(&edited)
            );
            return Err(Error::new(Code::Git, problem));
        }

        self.read_tree(checkout, &trial, &["--dry-run"])?;
        fs::rename(&trial, &next).at("move", &trial)?;
        Ok(changes)
    }

    /// Takes `index` and the checkout's files from `from` to `to`, keeping unrelated edits.
    fn read_tree(&self, checkout: &UserCheckout, index: &Path, options: &[&str]) -> Result<()> {
        let git = checkout.git(&["read-tree", "-m", "-u", "--no-recurse-submodules"]);
        git.args(options).args([&self.from.0, &self.to.0]).env("GIT_INDEX_FILE", index).run()
    }

    /// The paths that the fast-forward writes. Git writes neither a submodule nor a path that the
    /// user has staged.
    fn changes(&self, checkout: &UserCheckout) -> Result<Vec<Change>> {
        let staged =
            ["diff-index", "--cached", "-z", "--name-only", "--no-renames", &self.from.0, "--"];
        let staged: HashSet<_> = checkout.git(&staged).paths()?.into_iter().collect();
        let diff = ["diff-tree", "-r", "-z", "--no-renames", &self.from.0, &self.to.0];
        let mut changes = to_changes(&checkout.git(&diff).records()?);
        changes.retain(|change| !change.is_submodule() && !staged.contains(&change.path));
        Ok(changes)
    }
}

/// Adds to an error that the user's checkout has not been changed.
fn untouched(error: Error) -> Error {
    Error { message: format!("{error}; nothing of yours was touched"), ..error }
}

/// Fails if an untracked file is where the update adds a file. `git read-tree` would silently
/// overwrite such a file if it is ignored.
fn ensure_nothing_is_in_the_way(checkout: &UserCheckout, changes: &[Change]) -> Result<()> {
    let added = changes.iter().filter(|change| change.is_added);
    let present: HashSet<_> =
        added.filter_map(|change| obstacle_to(&checkout.top, &change.path)).collect();
    if present.is_empty() {
        return Ok(());
    }
    let list = checkout.git(&["--literal-pathspecs", "ls-files", "-z", "--others", "--"]);
    let untracked = list.args(present).paths()?;
    if untracked.is_empty() {
        return Ok(());
    }
    Err(Error::new(Code::Git, format!("it would overwrite your own {}", some_paths(&untracked))))
}

/// Restores the changed paths from the checkout's index, which still describes the old commit. All
/// of them are removed before any is written, which makes room on a full disk.
fn roll_back(checkout: &UserCheckout, changes: &[Change]) -> Result<()> {
    for Change { path, .. } in changes {
        if obstacle_to(&checkout.top, path) == Some(path)
            && fs::remove_file(checkout.top.join(path)).is_err()
        {
            continue;
        }
        // Remove the parent folders that are now empty. `remove_dir` fails on any other.
        let folders = path.ancestors().skip(1).filter(|dir| !dir.as_os_str().is_empty());
        let _ = folders.map(|dir| checkout.top.join(dir)).try_for_each(fs::remove_dir);
    }
    let changed: HashSet<_> = changes.iter().map(|change| &change.path).collect();
    // Only files with the tag `H` belong on disk. A sparse checkout leaves out those with `S`.
    let listed = checkout.git(&["ls-files", "-z", "-t"]).records()?;
    let tracked = listed.iter().filter_map(|record| record.strip_prefix(b"H ")).map(to_path);
    let missing = tracked
        .filter(|path| changed.contains(path) && !files::is_present(&checkout.top.join(path)));
    checkout.git(&["checkout-index", "--force", "-z", "--stdin"]).input_paths(missing).run()
}

/// Git's own lock on a checkout's index, the file `index.lock`. fleet writes a line into the file,
/// by which recovery tells it from another program's lock.
///
/// Dropping this value removes the lock file and fleet's copies of the index.
struct IndexLock {
    git_dir: PathBuf,
}

impl IndexLock {
    fn text(advance: &Advance) -> String {
        format!("fleet is moving {} to {}\n", advance.branch, advance.to)
    }

    /// Takes the lock, waiting a while if another git command holds it.
    fn acquire(checkout: &UserCheckout, advance: &Advance) -> Result<Self> {
        let path = checkout.git_dir.join("index.lock");
        let created = retry_while_locked(|| match File::create_new(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => None,
            result => Some(result),
        });
        let Some(created) = created else {
            let problem = format!(
                "another git command holds {}; if none is running, delete that file",
                path.display()
            );
            return Err(untouched(Error::new(Code::Git, problem)));
        };
        let mut file = created.at("create", &path).map_err(untouched)?;
        let lock = Self { git_dir: checkout.git_dir.clone() };
        file.write_all(Self::text(advance).as_bytes()).at("write", &path).map_err(untouched)?;
        Ok(lock)
    }

    /// Takes over the lock that a killed process left for this advance. `None` if there is no lock,
    /// or it is somebody else's.
    fn left_behind(checkout: &UserCheckout, advance: &Advance) -> Option<Self> {
        let text = fs::read_to_string(checkout.git_dir.join("index.lock")).ok()?;
        (text == Self::text(advance)).then(|| Self { git_dir: checkout.git_dir.clone() })
    }
}

impl Drop for IndexLock {
    fn drop(&mut self) {
        for copy in [TRIAL_INDEX, NEXT_INDEX] {
            let _ = fs::remove_file(self.git_dir.join(format!("{copy}.lock")));
            let _ = fs::remove_file(self.git_dir.join(copy));
        }
        let _ = fs::remove_file(self.git_dir.join("index.lock"));
    }
}

/// A prepared transaction of `git update-ref --stdin`. Git has checked and locked the branch, and
/// also HEAD if HEAD is on the branch. Git aborts the transaction when its input closes, which also
/// happens if fleet dies.
struct RefUpdate {
    child: Running,
    /// The thread that collects git's standard error.
    errors: Option<JoinHandle<Vec<u8>>>,
}

impl RefUpdate {
    /// Starts the transaction. Fails unless the branch is at `from`.
    fn prepare(git: Git, Advance { branch, from, to }: &Advance) -> Result<Self> {
        let timeouts = ["core.filesRefLockTimeout", "reftable.lockTimeout"]
            .map(|name| format!("{name}={}", LOCK_TIMEOUT.as_millis()));
        let git = git.args([
            "-c",
            &timeouts[0],
            "-c",
            &timeouts[1],
            "update-ref",
            "-m",
            "fleet merge",
            "--stdin",
        ]);
        let spawned =
            git.process.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = spawned.cannot("run git")?;
        let errors = child.stderr.take().map(|mut stderr| {
            thread::spawn(move || {
                let mut bytes = Vec::new();
                let _ = stderr.read_to_end(&mut bytes);
                bytes
            })
        });
        let mut update = Self { child, errors };
        let commands = format!("start\nupdate {} {to} {from}\nprepare\n", branch.reference());
        update.send(&commands, "prepare: ok").map_err(untouched).map(|()| update)
    }

    fn commit(mut self) -> Result<()> {
        self.send("commit\n", "commit: ok")
    }

    /// Writes `commands` to git, and waits for the line `expected`. If git exits instead, returns
    /// its error.
    fn send(&mut self, commands: &str, expected: &str) -> Result<()> {
        let Child { stdin, stdout, .. } = &mut *self.child;
        if let (Some(input), Some(output)) = (stdin, stdout)
            && input.write_all(commands.as_bytes()).is_ok()
            && BufReader::new(output)
                .lines()
                .map_while(|line| line.ok())
                .any(|line| line == expected)
        {
            return Ok(());
        }
        let status = self.child.wait().cannot("run git")?;
        let stderr = self.errors.take().and_then(|errors| errors.join().ok()).unwrap_or_default();
        Err(failure("update-ref", &Output { status, stdout: Vec::new(), stderr }))
    }
}

impl Drop for RefUpdate {
    /// Aborts a transaction that was not committed, since `wait` closes git's input first.
    fn drop(&mut self) {
        let _ = self.child.wait();
    }
}
