//! Records what each set-up command has left in a worktree that is used again, so that the command
//! can be skipped while its inputs stay the same.
//!
//! A command's outputs are the untracked files and folders that it wrote to. If its inputs change,
//! its outputs are deleted before it runs again, so that nothing of the earlier run is left.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use fleet_model::CommitId;
use ignore::WalkBuilder;
use serde::{Deserialize, Serialize};

use crate::error::{IoContext, Result};
use crate::git::Checkout;
use crate::home::SpareDir;
use crate::relocation;
use crate::system::files;

/// Python trusts these files if the source's size and its time in whole seconds are unchanged, so
/// they can be out of date. They are never kept.
pub(super) const BYTECODE_FOLDER: &str = "__pycache__";

/// How a worktree was last prepared. A missing or damaged record has every command run.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Preparation {
    /// The commit that the worktree had.
    pub commit: Option<CommitId>,
    /// The user's sparse-checkout patterns.
    pub sparse: Option<String>,
    /// The user's files that `.worktreeinclude` named.
    pub(super) included: BTreeMap<PathBuf, Stamp>,
    /// The set-up commands that have inputs, in order.
    pub(super) steps: Vec<Step>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Step {
    pub command: String,
    /// A digest of the command's input files.
    pub inputs: String,
    /// `None` until the command has succeeded with these inputs.
    pub outputs: Option<Vec<Output>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Output {
    pub path: PathBuf,
    /// The file there that the command wrote last. If it has changed, another command has replaced
    /// the output.
    last_written: Option<(PathBuf, Stamp)>,
}

/// A file's size and modification time.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Stamp(u64, i64, i64);

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        path.symlink_metadata().ok().map(|file| Self::from(&file))
    }

    fn from(file: &Metadata) -> Self {
        Self(file.len(), file.mtime(), file.mtime_nsec())
    }
}

/// The state of each of a worktree's untracked files and folders, from before or after a command.
pub struct Survey(BTreeMap<PathBuf, Summary>);

#[derive(Default, PartialEq)]
struct Summary {
    entries: usize,
    /// The file whose inode changed last, with that time. An installer may give its files any
    /// modification time, but it cannot set this one.
    newest: Option<((i64, i64), PathBuf)>,
}

impl Survey {
    fn take(checkout: &Checkout) -> Result<Self> {
        let summarize = |path: PathBuf| {
            let mut summary = Summary::default();
            let root = checkout.path.join(&path);
            let mut note = |file: &Path| {
                summary.entries += 1;
                if let Ok(found) = file.symlink_metadata()
                    && !found.is_dir()
                {
                    let changed = ((found.ctime(), found.ctime_nsec()), file.to_owned());
                    summary.newest = summary.newest.take().max(Some(changed));
                }
            };
            if files::is_real_dir(&root) {
                let mut walk = WalkBuilder::new(&root);
                walk.standard_filters(false).filter_entry(|it| it.file_name() != BYTECODE_FOLDER);
                walk.build().flatten().for_each(|entry| note(entry.path()));
            } else {
                note(&root);
            }
            (path, summary)
        };
        let paths = checkout.extra_paths()?.into_iter();
        Ok(Self(paths.filter(|path| !path.ends_with(BYTECODE_FOLDER)).map(summarize).collect()))
    }
}

impl Preparation {
    pub fn read(worktree: &Path) -> Self {
        let stored = fs::read(SpareDir::of(worktree).preparation()).unwrap_or_default();
        serde_json::from_slice(&stored).unwrap_or_default()
    }

    /// Stores the record. One that JSON cannot hold, since a path is not UTF-8, is stored as empty.
    pub(super) fn write(&self, worktree: &Path) -> Result<()> {
        let file = SpareDir::of(worktree).preparation();
        files::make_parent(&file)?;
        fs::write(&file, serde_json::to_vec(self).unwrap_or_default()).at("write", &file)
    }

    /// Whether `command` has run in the worktree with the inputs that it has now, and what it wrote is
    /// still there.
    pub fn can_skip(&self, worktree: &Path, command: &str) -> bool {
        let is_intact = |output: &Output| match &output.last_written {
            Some((file, stamp)) => Stamp::of(file) == Some(*stamp),
            None => files::is_present(&worktree.join(&output.path)),
        };
        let step = self.steps.iter().find(|step| step.command == command);
        step.and_then(|step| step.outputs.as_ref()).is_some_and(|all| all.iter().all(is_intact))
    }

    /// Notes that `command` is about to run. Returns a survey for [`Self::end`], unless the command is
    /// one that always runs.
    pub fn begin(&mut self, checkout: &Checkout, command: &str) -> Result<Option<Survey>> {
        let Some(step) = self.steps.iter_mut().find(|step| step.command == command) else {
            return Ok(None);
        };
        step.outputs = None;
        self.write(checkout.path)?;
        Survey::take(checkout).map(Some)
    }

    /// Notes that `command` has succeeded. `store` is the worktree's relocation store.
    pub fn end(
        &mut self,
        checkout: &Checkout,
        command: &str,
        before: &Survey,
        store: &Path,
    ) -> Result<()> {
        let output = |(path, Summary { newest, .. }): (PathBuf, Summary)| {
            let last_written = newest.and_then(|(_, file)| Stamp::of(&file).map(|it| (file, it)));
            Output { path, last_written }
        };
        let after = Survey::take(checkout)?.0.into_iter();
        let outputs: Vec<_> =
            after.filter(|(path, now)| before.0.get(path) != Some(now)).map(output).collect();
        let is_environment = |output: &Output| {
            output.path.ends_with("node_modules")
                || checkout.path.join(&output.path).join("pyvenv.cfg").exists()
        };
        // What a command installs into a Python overlay is outside the worktree, and is not kept.
        if let Some(step) = self.steps.iter_mut().find(|step| step.command == command)
            && (!relocation::has_python_overlay(store) || outputs.iter().any(is_environment))
        {
            step.outputs = Some(outputs);
        }
        self.write(checkout.path)
    }

    /// Takes over from `earlier` the outputs that are still right, and returns those that are not.
    ///
    /// An output is out of date if its command's inputs have changed, if it holds an included file that
    /// has changed, or if it is shared with a command that is out of date.
    pub(super) fn inherit(&mut self, earlier: Self) -> Vec<PathBuf> {
        let all_included = self.included.keys().chain(earlier.included.keys());
        let changed: Vec<_> = all_included
            .filter(|path| self.included.get(*path) != earlier.included.get(*path))
            .collect();
        let is_current = |old: &Step| {
            self.steps.iter().any(|new| (&new.command, &new.inputs) == (&old.command, &old.inputs))
                && !old.paths().any(|output| changed.iter().any(|file| file.starts_with(output)))
        };
        let (mut current, mut outdated): (Vec<_>, Vec<_>) =
            earlier.steps.iter().partition(|old| is_current(old));
        while let Some(index) =
            current.iter().position(|step| outdated.iter().any(|other| step.overlaps(other)))
        {
            outdated.push(current.remove(index));
        }
        for step in &mut self.steps {
            let old = current.iter().find(|old| old.command == step.command);
            step.outputs = old.and_then(|old| old.outputs.clone());
        }
        outdated.iter().flat_map(|step| step.paths()).cloned().collect()
    }

    /// Whether both worktrees were set up by the same commands with the same inputs.
    pub(super) fn has_same_inputs(&self, other: &Self) -> bool {
        let key = |step: &Step| (step.command.clone(), step.inputs.clone());
        self.steps.iter().map(key).eq(other.steps.iter().map(key))
    }

    /// Whether `path` is, or is inside, an output that is still right.
    pub(super) fn is_output(&self, path: &Path) -> bool {
        self.steps.iter().flat_map(Step::paths).any(|output| path.starts_with(output))
    }
}

impl Step {
    fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.outputs.iter().flatten().map(|output| &output.path)
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.paths().any(|one| other.paths().any(|it| it.starts_with(one) || one.starts_with(it)))
    }
}
