//! What is in a task's worktree that is not its worker's doing: fleet's own messages, and whatever
//! set-up, a hook or a passing check has left.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use fleet_model::{MessageId, Spec, Task};
use fleet_process::Environment;
use serde::{Deserialize, Serialize};

use super::create::{mend_shared_settings, with_shared_settings};
use super::disposable::Disposable;
use crate::error::{IoContext, Result};
use crate::git::{Checkout, Inspection, Repo, UncommittedFiles};
use crate::home::TaskDir;
use crate::ops::context::{Context, lock_repo};
use crate::system::files;

/// Paths are text here, since a key in JSON has to be.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Baseline {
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
    pub fn of_new(env: &Environment, spec: &Spec, is_touched: bool) -> Result<Self> {
        let mut baseline = Self {
            exclude_lines: Some(Repo::new(&spec.repo, env).exclude_lines()),
            ..Self::default()
        };
        if is_touched {
            let found = Checkout::new(&spec.worktree, env).inspect()?;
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

/// Inspects a task's worktree. Whatever is not the worker's doing counts as ignored.
pub fn inspect_work(cx: &Context, task: &Task) -> Result<Inspection> {
    let (worktree, baseline) = (&task.spec.worktree, Baseline::read(&cx.ledger.task_dir(task)));
    let mut found = Checkout::new(worktree, cx.env()).inspect()?;
    let Inspection { head, changed, staged, hidden, untracked, ignored, .. } = &mut found;
    ignored.extend(
        untracked.extract_if(.., |path| {
            MessageId::names_a_file(path) || baseline.excuses(worktree, path)
        }),
    );
    ignored.extend(hidden.extract_if(.., |path| baseline.excuses(worktree, path)));
    ignored.extend(
        changed.extract_if(.., |path| !staged.contains(path) && baseline.excuses(worktree, path)),
    );
    // Git calls a file changed for ever if it was committed against its own line-ending rule.
    let mut unstaged = changed.clone();
    unstaged.retain(|path| !staged.contains(path) && worktree.join(path).is_file());
    if let Some(head) = head {
        let edited = Repo::new(&task.spec.repo, cx.env())
            .differences_among(worktree, head, &unstaged)?
            .paths;
        changed.retain(|path| !unstaged.contains(path) || edited.contains(path));
    }
    Ok(found)
}

pub fn before_setup(cx: &Context, task: &Task) -> Result<UncommittedFiles> {
    let lock = lock_repo(&cx.ledger, &task.spec.repo)?;
    with_shared_settings(cx, &task.spec.repo, |settings| settings.remember())?;
    drop(lock);
    Checkout::new(&task.spec.worktree, cx.env()).uncommitted_files()
}

/// Notes what set-up has left, and puts back the tracked files that it rewrote, or the worker's
/// `git add .` would commit them. Returns those files.
pub fn after_setup(cx: &Context, task: &Task, before: &UncommittedFiles) -> Result<Vec<PathBuf>> {
    let (spec, checkout) = (&task.spec, Checkout::new(&task.spec.worktree, cx.env()));
    mend_shared_settings(cx, &spec.repo)?;
    ignore_dependency_folders(
        cx.env(),
        &spec.worktree,
        &checkout.uncommitted_files()?.created_since(before),
    )?;
    let (after, found) = (checkout.uncommitted_files()?, checkout.inspect()?);
    let (mut rewritten, mut baseline) =
        (after.changed_since(before), Baseline::read(&cx.ledger.task_dir(task)));
    if task.session.turn.is_none() {
        baseline
            .add(&spec.worktree, found.changed.iter().chain(&found.hidden).chain(&found.untracked));
    } else {
        baseline.add(&spec.worktree, rewritten.iter().chain(&after.created_since(before)));
    }
    baseline.ignored.extend(found.ignored.iter().map(|path| key(path)));
    baseline.exclude_lines = Some(Repo::new(&spec.repo, cx.env()).exclude_lines());
    baseline.write(&cx.ledger.task_dir(task))?;
    // A file that had edits before set-up holds somebody's work too.
    rewritten.retain(|path| !before.changed.contains_key(path));
    if let Some(head) = &found.head {
        checkout.unstage(&rewritten)?;
        Repo::new(&spec.repo, cx.env())
            .differences_among(&spec.worktree, head, &rewritten)?
            .restore(None)?;
    }
    Ok(rewritten)
}

/// Makes git ignore each new folder of installed dependencies that the project's own rules miss.
fn ignore_dependency_folders(
    env: &Environment,
    worktree: &Path,
    created: &[PathBuf],
) -> Result<()> {
    let usual = Disposable::new(&crate::config::Config::default().disposable)?;
    let folders: BTreeSet<_> =
        created.iter().filter_map(|path| usual.outermost_folder(path)).collect();
    for folder in folders {
        let rules = worktree.join(folder).join(".gitignore");
        if !files::is_present(&rules) && !Checkout::new(worktree, env).tracks(folder)? {
            files::replace(&rules, "*\n")?;
        }
    }
    Ok(())
}
