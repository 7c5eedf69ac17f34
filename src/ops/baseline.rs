//! What is in a task's worktree that is not its worker's doing: fleet's own messages, and whatever
//! set-up, a hook or a passing check has left.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Fleet;
use super::retire::Disposable;
use crate::error::{Context, Result};
use crate::git::{Checkout, Inspection, Repo, UncommittedFiles};
use crate::home::TaskDir;
use crate::system::files;
use fleet_model::{MessageId, Spec, Task};

/// Paths are text here, since a key in JSON has to be.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Baseline {
    /// Each changed or untracked file, with its fingerprint. Once that differs, it is the worker's.
    files: BTreeMap<String, Option<String>>,
    /// The ignored files and folders that set-up left.
    ignored: BTreeSet<String>,
    /// The lines of `info/exclude`. `None` for a task of format 1.
    pub exclude_lines: Option<Vec<String>>,
}

impl Baseline {
    /// With none on disk, nothing is excused.
    pub fn read(dir: &TaskDir) -> Self {
        let stored = std::fs::read(dir.baseline()).unwrap_or_default();
        serde_json::from_slice(&stored).unwrap_or_default()
    }

    pub fn write(&self, dir: &TaskDir) -> Result<()> {
        let text = serde_json::to_string(self).at("write", &dir.baseline())?;
        let unfinished = dir.baseline().with_extension("new");
        files::make_dir(&dir.0)?;
        files::replace(&unfinished, &text)?;
        std::fs::rename(&unfinished, dir.baseline()).at("write", &dir.baseline())
    }

    /// For a new worktree. `is_touched` says that a hook may have changed it.
    pub fn of_new(spec: &Spec, is_touched: bool) -> Result<Self> {
        let mut baseline =
            Self { exclude_lines: Some(Repo::from(&spec.repo).exclude_lines()), ..Self::default() };
        if is_touched {
            let found = Checkout(&spec.worktree).inspect()?;
            baseline.add(
                &spec.worktree,
                found.changed.iter().chain(&found.hidden).chain(&found.untracked),
            );
            baseline.ignored.extend(found.ignored.iter().map(|path| key(path)));
        }
        Ok(baseline)
    }

    /// Excuses these files as they are now.
    pub fn add<'a>(&mut self, worktree: &Path, paths: impl IntoIterator<Item = &'a PathBuf>) {
        self.files.extend(
            paths.into_iter().map(|path| (key(path), files::fingerprint(&worktree.join(path)))),
        );
    }

    pub fn excuses(&self, worktree: &Path, path: &Path) -> bool {
        self.files
            .get(&key(path))
            .is_some_and(|known| *known == files::fingerprint(&worktree.join(path)))
    }

    /// Whether this path, or a folder that holds it, was there before the worker.
    pub fn has(&self, path: &Path) -> bool {
        path.ancestors()
            .map(key)
            .any(|path| self.files.contains_key(&path) || self.ignored.contains(&path))
    }
}

fn key(path: &Path) -> String {
    path.components().as_path().to_string_lossy().into_owned()
}

impl Fleet {
    /// Inspects a task's worktree. Whatever is not the worker's doing counts as ignored.
    pub(super) fn inspect_work(&self, task: &Task) -> Result<Inspection> {
        let (worktree, baseline) = (&task.spec.worktree, Baseline::read(&self.task_dir(task)));
        let mut found = Checkout(worktree).inspect()?;
        let Inspection { head, changed, staged, hidden, untracked, ignored, .. } = &mut found;
        ignored.extend(untracked.extract_if(.., |path| {
            MessageId::names_a_file(path) || baseline.excuses(worktree, path)
        }));
        ignored.extend(hidden.extract_if(.., |path| baseline.excuses(worktree, path)));
        ignored.extend(
            changed
                .extract_if(.., |path| !staged.contains(path) && baseline.excuses(worktree, path)),
        );
        // Git calls a file changed for ever if it was committed against its own line-ending rule.
        let mut unstaged = changed.clone();
        unstaged.retain(|path| !staged.contains(path) && worktree.join(path).is_file());
        if let Some(head) = head {
            let edited =
                Repo::from(&task.spec.repo).differences_among(worktree, head, &unstaged)?.paths;
            changed.retain(|path| !unstaged.contains(path) || edited.contains(path));
        }
        Ok(found)
    }

    pub(super) fn before_setup(&self, task: &Task) -> Result<UncommittedFiles> {
        let lock = self.lock_repo(&task.spec.repo)?;
        self.with_shared_settings(&task.spec.repo, |settings| settings.remember())?;
        drop(lock);
        Checkout(&task.spec.worktree).uncommitted_files()
    }

    /// Notes what set-up has left, and puts back the tracked files that it rewrote, or the worker's
    /// `git add .` would commit them. Returns those files.
    pub(super) fn after_setup(
        &self,
        task: &Task,
        before: &UncommittedFiles,
    ) -> Result<Vec<PathBuf>> {
        let (spec, checkout) = (&task.spec, Checkout(&task.spec.worktree));
        self.mend_shared_settings(&spec.repo)?;
        ignore_dependency_folders(
            &spec.worktree,
            &checkout.uncommitted_files()?.created_since(before),
        )?;
        let (after, found) = (checkout.uncommitted_files()?, checkout.inspect()?);
        let (mut rewritten, mut baseline) =
            (after.changed_since(before), Baseline::read(&self.task_dir(task)));
        if task.session.turn.is_none() {
            baseline.add(
                &spec.worktree,
                found.changed.iter().chain(&found.hidden).chain(&found.untracked),
            );
        } else {
            baseline.add(&spec.worktree, rewritten.iter().chain(&after.created_since(before)));
        }
        baseline.ignored.extend(found.ignored.iter().map(|path| key(path)));
        baseline.exclude_lines = Some(Repo::from(&spec.repo).exclude_lines());
        baseline.write(&self.task_dir(task))?;
        // A file that had edits before set-up holds somebody's work too.
        rewritten.retain(|path| !before.changed.contains_key(path));
        if let Some(head) = &found.head {
            checkout.unstage(&rewritten)?;
            Repo::from(&spec.repo)
                .differences_among(&spec.worktree, head, &rewritten)?
                .restore(None)?;
        }
        Ok(rewritten)
    }
}

/// Makes git ignore each new folder of installed dependencies that the project's own rules miss.
fn ignore_dependency_folders(worktree: &Path, created: &[PathBuf]) -> Result<()> {
    let usual = Disposable::new(&crate::config::Config::default().disposable)?;
    let folders: BTreeSet<_> =
        created.iter().filter_map(|path| usual.outermost_folder(path)).collect();
    for folder in folders {
        let rules = worktree.join(folder).join(".gitignore");
        if !files::is_present(&rules) && !Checkout(worktree).tracks(folder)? {
            files::replace(&rules, "*\n")?;
        }
    }
    Ok(())
}
