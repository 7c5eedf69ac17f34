//! Moves a branch to a tested commit, and with it the files of the checkout that is on it.
//!
//! `git merge --ff-only` will not do. It moves whichever branch is checked out when it starts, and if
//! it cannot write every file it leaves those that it wrote. Here the branch is named, the checkout is
//! locked throughout, and a failure is rolled back.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::thread::JoinHandle;

use fleet_process::Running;
use serde::{Deserialize, Serialize};

use super::inspect::unfinished_operation;
use super::pristine::obstacle_to;
use super::{Change, Git, LOCK_PATIENCE, Repo, UserCheckout, patiently, to_changes};
use crate::error::{Code, Error, IoContext, Result};
use crate::system::files;
use fleet_model::text::some_paths;
use fleet_model::{Branch, CommitId};

/// The next index, while it is only being tried.
const TRIAL_INDEX: &str = "index.fleet-trial";
/// The next index, from when the checkout's files may have changed.
const NEXT_INDEX: &str = "index.fleet-next";

#[derive(Serialize, Deserialize)]
pub struct Advance {
    pub branch: Branch,
    pub from: CommitId,
    pub to: CommitId,
}

pub enum Advanced {
    Moved,
    /// The checkout was switched to another branch first, and nothing was changed.
    Switched,
}

impl Advance {
    /// For a branch that no checkout is on. Fails unless it is at `from`.
    pub fn move_branch(&self, repo: &Repo) -> Result<()> {
        RefUpdate::prepare(repo.git(&[]), self)?.commit()
    }

    /// Updates the files of a checkout that was switched to the branch just before the branch moved.
    pub fn catch_up(&self, checkout: &UserCheckout) -> Result<()> {
        let _lock = IndexLock::acquire(checkout, self)?;
        self.update_files(checkout, || Ok(()))
    }

    /// Moves the branch and the checkout's files, or neither.
    pub fn fast_forward(&self, checkout: &UserCheckout) -> Result<Advanced> {
        // With both the index and HEAD locked, no `git switch` can succeed.
        let lock = IndexLock::acquire(checkout, self)?;
        let update = RefUpdate::prepare(checkout.git(&[]), self)?;
        if checkout.current_branch()?.as_ref() != Some(&self.branch) {
            return Ok(Advanced::Switched);
        } else if let Some(operation) = unfinished_operation(&checkout.git_dir) {
            return Err(untouched(Error::new(Code::Git, format!("{operation} is unfinished"))));
        }
        self.update_files(checkout, || update.commit())?;
        drop(lock);
        // The merge stands whatever becomes of these, as under `git merge`.
        let _ = checkout.git(&["update-ref", "ORIG_HEAD", &self.from.0]).run();
        let _ = checkout.git(&["hook", "run", "--ignore-missing", "post-merge", "--", "0"]).run();
        Ok(Advanced::Moved)
    }

    /// Finishes or undoes a fast-forward whose process was killed. The user may have edited files
    /// since, so each one that is rolled back is first copied to `keep_in`.
    pub fn recover(&self, checkout: &UserCheckout, has_moved: bool, keep_in: &Path) -> Result<()> {
        let Some(_lock) = IndexLock::left_behind(checkout, self) else { return Ok(()) };
        // The branch's lock holds the commit that it was to get, so it is this update's, and so is HEAD's.
        let branch_lock = checkout.common_dir().join(format!("{}.lock", self.branch.reference()));
        if fs::read_to_string(&branch_lock).is_ok_and(|commit| commit.trim() == self.to.0) {
            files::remove_tree(&checkout.git_dir.join("HEAD.lock"))?;
            files::remove_tree(&branch_lock)?;
        }
        let next = checkout.git_dir.join(NEXT_INDEX);
        if !next.exists() {
            return Ok(());
        } else if has_moved {
            return fs::rename(&next, checkout.git_dir.join("index")).at("move", &next);
        }
        let changes = self.changes(checkout)?;
        for Change { path, .. } in changes.iter().filter(|it| checkout.top.join(&it.path).is_file())
        {
            files::copy(&checkout.top.join(path), &keep_in.join(path))?;
        }
        roll_back(checkout, &changes)
    }

    /// The caller holds the index lock. The files stay changed only if `confirm` succeeds.
    fn update_files(
        &self,
        checkout: &UserCheckout,
        confirm: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let [index, trial, next] =
            ["index", TRIAL_INDEX, NEXT_INDEX].map(|name| checkout.git_dir.join(name));
        let read_tree = |index: &Path, options: &[&str]| {
            let git = checkout.git(&["read-tree", "-m", "-u", "--no-recurse-submodules"]);
            git.args(options).args([&self.from.0, &self.to.0]).env("GIT_INDEX_FILE", index).run()
        };
        let print_dry_run = || {
            let changes = self.changes(checkout)?;
            ensure_nothing_is_in_the_way(checkout, &changes)?;
            super::rescue::copy_index(&index, &trial)?;
            checkout
                .git(&["update-index", "-q", "--refresh"])
                .env("GIT_INDEX_FILE", &trial)
                .answer()?;
            let edited = checkout.git(&["diff-files", "-z", "--name-only", "--diff-filter=d"]);
            let mut edited = edited.env("GIT_INDEX_FILE", &trial).paths()?;
            edited.retain(|path| changes.iter().any(|change| change.path == *path));
            if !edited.is_empty() {
                let problem = format!(
                    "it would overwrite your uncommitted edits to {}, so commit or stash them",
                    some_paths(&edited)
                );
                return Err(Error::new(Code::Git, problem));
            }
            read_tree(&trial, &["--dry-run"])?;
            fs::rename(&trial, &next).at("move", &trial).map(|()| changes)
        };
        let changes = print_dry_run().map_err(untouched)?;
        let Err(error) = read_tree(&next, &[]).and_then(|()| confirm()) else {
            return fs::rename(&next, &index).at("move", &next);
        };
        Err(match roll_back(checkout, &changes) {
            Ok(()) => Error { message: format!("{error}; your files are as they were"), ..error },
            Err(second) => {
                let paths: Vec<_> = changes.iter().map(|change| &change.path).collect();
                let message = format!(
                    "some of these files hold half of the merge, and none had edits of yours: {}. \
                     Put them back with `git restore`. The cause: {error}; and then {second}",
                    some_paths(&paths)
                );
                Error { message, ..error }
            }
        })
    }

    /// The paths that the fast-forward writes. Git leaves alone one that the user has staged.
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

fn untouched(error: Error) -> Error {
    Error { message: format!("{error}; nothing of yours was touched"), ..error }
}

/// `git read-tree` would overwrite an ignored file without a word.
fn ensure_nothing_is_in_the_way(checkout: &UserCheckout, changes: &[Change]) -> Result<()> {
    let added = changes.iter().filter(|change| change.is_added);
    let present: HashSet<_> =
        added.filter_map(|change| obstacle_to(&checkout.top, &change.path)).collect();
    if present.is_empty() {
        return Ok(());
    }
    match &checkout
        .git(&["--literal-pathspecs", "ls-files", "-z", "--others", "--"])
        .args(present)
        .paths()?[..]
    {
        [] => Ok(()),
        own => {
            Err(Error::new(Code::Git, format!("it would overwrite your own {}", some_paths(own))))
        }
    }
}

/// Puts the changed paths back as the checkout's index has them. All are removed before any is
/// written, which makes room on a full disk.
fn roll_back(checkout: &UserCheckout, changes: &[Change]) -> Result<()> {
    for Change { path, .. } in changes {
        if obstacle_to(&checkout.top, path) == Some(path)
            && fs::remove_file(checkout.top.join(path)).is_err()
        {
            continue;
        }
        // Only a folder that is empty can be removed in this way.
        let folders = path.ancestors().skip(1).filter(|dir| !dir.as_os_str().is_empty());
        let _ = folders.map(|dir| checkout.top.join(dir)).try_for_each(fs::remove_dir);
    }
    let changed: HashSet<_> = changes.iter().map(|change| &change.path).collect();
    // The tag `H` leaves out what a sparse checkout does not have.
    let listed = checkout.git(&["ls-files", "-z", "-t"]).records()?;
    let tracked = listed.iter().filter_map(|record| record.strip_prefix(b"H ")).map(super::to_path);
    let missing = tracked
        .filter(|path| changed.contains(path) && !files::is_present(&checkout.top.join(path)));
    checkout.git(&["checkout-index", "--force", "-z", "--stdin"]).input_paths(missing).run()
}

/// Git's own lock on a checkout's index. Its text tells it from another program's.
struct IndexLock(PathBuf);

impl IndexLock {
    fn text(advance: &Advance) -> String {
        format!("fleet is moving {} to {}\n", advance.branch, advance.to)
    }

    fn acquire(checkout: &UserCheckout, advance: &Advance) -> Result<Self> {
        let path = checkout.git_dir.join("index.lock");
        let is_taken = |error: &std::io::Error| error.kind() == std::io::ErrorKind::AlreadyExists;
        let created = patiently(|| {
            Some(File::create_new(&path)).filter(|it| !it.as_ref().is_err_and(is_taken))
        });
        let held =
            || Error::new(Code::Git, format!("another git command holds {}", path.display()));
        let mut file =
            created.ok_or_else(held).and_then(|it| it.at("create", &path)).map_err(untouched)?;
        let lock = Self(checkout.git_dir.clone());
        file.write_all(Self::text(advance).as_bytes()).at("write", &path).map_err(untouched)?;
        Ok(lock)
    }

    fn left_behind(checkout: &UserCheckout, advance: &Advance) -> Option<Self> {
        let text = fs::read_to_string(checkout.git_dir.join("index.lock")).ok()?;
        (text == Self::text(advance)).then(|| Self(checkout.git_dir.clone()))
    }
}

impl Drop for IndexLock {
    fn drop(&mut self) {
        let own = [TRIAL_INDEX, NEXT_INDEX]
            .into_iter()
            .flat_map(|name| [format!("{name}.lock"), name.into()]);
        for name in own.chain(["index.lock".into()]) {
            let _ = fs::remove_file(self.0.join(name));
        }
    }
}

/// An update of the branch that git has checked and locked, with HEAD if that is on the branch.
/// Git gives it up when its input closes, so also if fleet dies.
struct RefUpdate {
    child: Running,
    errors: Option<JoinHandle<Vec<u8>>>,
}

impl RefUpdate {
    fn prepare(git: Git, Advance { branch, from, to }: &Advance) -> Result<Self> {
        let waits = ["core.filesRefLockTimeout", "reftable.lockTimeout"]
            .map(|name| format!("{name}={}", LOCK_PATIENCE.as_millis()));
        let git = git.args([
            "-c",
            &waits[0],
            "-c",
            &waits[1],
            "update-ref",
            "-m",
            "fleet merge",
            "--stdin",
        ]);
        let spawned =
            git.process.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = spawned.cannot("run git")?;
        let errors = child.stderr.take().map(|mut stderr| {
            std::thread::spawn(move || {
                let mut said = Vec::new();
                let _ = stderr.read_to_end(&mut said);
                said
            })
        });
        let mut update = Self { child, errors };
        let commands = format!("start\nupdate {} {to} {from}\nprepare\n", branch.reference());
        update.send(&commands, "prepare: ok").map_err(untouched).map(|()| update)
    }

    fn commit(mut self) -> Result<()> {
        self.send("commit\n", "commit: ok")
    }

    fn send(&mut self, commands: &str, expected: &str) -> Result<()> {
        let std::process::Child { stdin, stdout, .. } = &mut *self.child;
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
        Err(super::command::failure("update-ref", &Output { status, stdout: Vec::new(), stderr }))
    }
}

impl Drop for RefUpdate {
    /// Waiting closes git's input first.
    fn drop(&mut self) {
        let _ = self.child.wait();
    }
}
