//! Makes a worktree that has been used before equal to a fresh one, apart from the outputs of set-up
//! that are still right, and perhaps its build folders.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use fleet_model::CommitId;
use fleet_model::text::digest;

use super::create::WorktreeSource;
use super::disposable::{Disposable, is_made_by_tool};
use super::preparation::{BYTECODE_FOLDER, Preparation, Stamp, Step};
use crate::config::SetupEntry;
use crate::error::Result;
use crate::git::{Checkout, CheckoutSettings};
use crate::system::files;

/// The variables that choose the tools of a set-up command, and so are among its inputs.
const TOOL_VARIABLES: [&str; 3] = ["PATH", "VIRTUAL_ENV", "CONDA_PREFIX"];

/// The files that change what an installer does. They are among every command's inputs, since nobody lists a
/// file that the project does not have yet.
const TOOL_SETTINGS: [&str; 15] = [
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    ".pnpmfile.cjs",
    "pnpm-workspace.yaml",
    "npm-shrinkwrap.json",
    "bunfig.toml",
    "patches",
    "uv.toml",
    "poetry.toml",
    ".nvmrc",
    ".node-version",
    ".python-version",
    ".tool-versions",
    "mise.toml",
];

/// Whether a worktree keeps its disposable folders.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Builds {
    Keep,
    Drop,
}

/// One use of a worktree that has been used before, or will be used again.
pub struct Refresh<'a> {
    pub source: &'a WorktreeSource,
    pub worktree: &'a Path,
    /// The set-up commands that are about to run.
    pub setup: &'a [String],
    pub builds: Builds,
    /// The folder that marks git's processes.
    pub owner: &'a Path,
}

impl Refresh<'_> {
    fn checkout(&self) -> Checkout<'_> {
        Checkout::new(self.worktree, self.source.env())
    }

    /// Writes the files of `commit`, which is HEAD, in a worktree that git has just added. The folder
    /// may have files from an earlier use.
    pub fn write_files(&self, commit: &CommitId) -> Result<CheckoutSettings> {
        let checkout = self.checkout();
        if files::children(self.worktree).len() <= 1 {
            return checkout.write_files(self.owner);
        }
        checkout.index_present_files(self.owner)?;
        let settings = checkout.write_files(self.owner)?;
        self.apply_new_attributes(commit)?;
        // A merge may follow, which a file of the last use would be in the way of.
        let (earlier, mut unwanted) = (Preparation::read(self.worktree), checkout.extra_paths()?);
        let builds = build_folders(&self.source.disposable()?, self.worktree, &unwanted);
        unwanted.retain(|path| !earlier.is_output(path) && !builds.contains(path));
        self.remove(&unwanted)?;
        Ok(settings)
    }

    /// Whether the worktree was prepared for `commit`, and no tracked file has been touched since.
    pub fn has_files_of(&self, commit: &CommitId) -> bool {
        Preparation::read(self.worktree).commit.as_ref() == Some(commit)
            && self.checkout().is_untouched_at(commit)
    }

    /// Writes the files again if `.gitattributes` has changed, which git does not do by itself.
    pub fn apply_new_attributes(&self, commit: &CommitId) -> Result<()> {
        let checkout = self.checkout();
        match Preparation::read(self.worktree).commit {
            Some(earlier) if earlier == *commit => Ok(()),
            Some(earlier) if !checkout.drift_since(&earlier).has_new_attributes => Ok(()),
            _ => checkout.rewrite_files(self.owner),
        }
    }

    /// Removes what the last use has left, and then does what follows the checkout in a fresh worktree.
    /// The tracked files are those of `commit`. Returns whether a git hook may have changed files.
    pub fn finish(&self, commit: &CommitId, settings: CheckoutSettings) -> Result<bool> {
        let source = self.source;
        let included = source.files_to_include(&[])?;
        let stamp =
            |path: &PathBuf| Some((path.clone(), Stamp::of(&source.checkout.top.join(path))?));
        let mut preparation = Preparation {
            commit: Some(commit.clone()),
            sparse: source.checkout.sparse_patterns()?,
            included: included.iter().filter_map(stamp).collect::<BTreeMap<_, _>>(),
            steps: self.steps()?,
        };
        let earlier = Preparation::read(self.worktree);
        let earlier_commit = earlier.commit.clone();
        let outdated = preparation.inherit(earlier);
        let mut extra = self.checkout().extra_paths()?;
        let is_outdated = |path: &PathBuf| outdated.iter().any(|output| path.starts_with(output));
        let mut unwanted: Vec<_> = extra.extract_if(.., |path| is_outdated(path)).collect();
        extra.retain(|path| !preparation.is_output(path));
        let builds = self.builds_to_keep(&extra, &included, earlier_commit, commit)?;
        unwanted.extend(extra.into_iter().filter(|path| !builds.contains(path)));
        self.remove(&unwanted)?;
        preparation.write(self.worktree)?;
        source.furnish(self.worktree, commit, settings, &included, self.owner)
    }

    /// The set-up commands that may be skipped next time, each with a digest of its inputs.
    fn steps(&self) -> Result<Vec<Step>> {
        let mut steps = Vec::new();
        if self.source.setup.iter().all(|entry| entry.inputs.is_none()) {
            return Ok(steps);
        }
        let tools = self.describe_tools()?;
        for entry in &self.source.setup {
            let SetupEntry { run, inputs: Some(globs) } = entry else { continue };
            if entry.is_for_one_task() || self.setup.iter().filter(|it| *it == run).count() != 1 {
                continue;
            }
            let mut inputs = self.describe_files(globs)?;
            // Inputs that match nothing are probably misspelt, and would never change.
            if inputs.is_empty() && !globs.is_empty() {
                continue;
            }
            inputs.extend(&tools);
            steps.push(Step { command: run.clone(), inputs: digest(inputs), outputs: None });
        }
        Ok(steps)
    }

    /// The names and contents of the tracked and included files that match `globs`, in a form for comparing.
    fn describe_files(&self, globs: &[String]) -> Result<Vec<u8>> {
        let mut description = self.checkout().entries_matching(globs)?;
        if !globs.is_empty() {
            description.extend(self.source.fingerprint_of_included(globs)?.bytes());
        }
        Ok(description)
    }

    /// The files and variables that choose and configure the tools, in a form for comparing.
    fn describe_tools(&self) -> Result<Vec<u8>> {
        let mut description = self.describe_files(&TOOL_SETTINGS.map(String::from))?;
        for name in TOOL_VARIABLES {
            description.push(0);
            description.extend(self.source.env().var(name).unwrap_or_default().as_encoded_bytes());
        }
        Ok(description)
    }

    /// Those of the `extra` paths that are build folders, and may stay.
    fn builds_to_keep(
        &self,
        extra: &[PathBuf],
        included: &[PathBuf],
        earlier: Option<CommitId>,
        commit: &CommitId,
    ) -> Result<Vec<PathBuf>> {
        if self.builds == Builds::Drop {
            return Ok(Vec::new());
        }
        let checkout = self.checkout();
        let mut folders = build_folders(&self.source.disposable()?, self.worktree, extra);
        folders.retain(|folder| !included.iter().any(|file| file.starts_with(folder)));
        if folders.is_empty() {
            return Ok(folders);
        }
        // A folder such as `dist` would still have what was built from a source that has gone.
        let has_deletions = earlier.is_none_or(|earlier| {
            earlier != *commit && checkout.drift_since(&earlier).has_deletions
        });
        folders.retain(|folder| {
            !has_deletions
                || folder.ends_with("node_modules")
                || is_made_by_tool(self.worktree, folder)
        });
        Ok(folders)
    }

    fn remove(&self, paths: &[PathBuf]) -> Result<()> {
        let has_submodules = self.worktree.join(".gitmodules").exists();
        for path in paths {
            files::remove_tree(&self.worktree.join(path))?;
            // A submodule that is not checked out has an empty folder.
            if has_submodules && self.checkout().tracks(path)? {
                files::make_dir(&self.worktree.join(path))?;
            }
        }
        Ok(())
    }
}

/// Those of a worktree's `extra` paths that are disposable folders worth keeping.
pub(super) fn build_folders(
    disposable: &Disposable,
    worktree: &Path,
    extra: &[PathBuf],
) -> Vec<PathBuf> {
    let is_build_folder = |path: &&PathBuf| {
        files::is_real_dir(&worktree.join(path))
            && disposable.has_folder(path)
            && !path.ends_with(BYTECODE_FOLDER)
    };
    extra.iter().filter(is_build_folder).cloned().collect()
}
