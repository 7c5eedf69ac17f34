//! Records the hooks and configuration that a repository's worktrees share, to see later whether
//! they have changed. They are in no commit, yet decide what git does in every checkout.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use fleet_model::text::digest;
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::{SharedSettings, to_text};
use crate::error::Result;

/// The starts of the keys that git and editors write in everyday use.
const ROUTINE_KEYS: [&str; 9] = [
    "branch.",
    "submodule.",
    "lfs.",
    "gui.",
    "maintenance.",
    "gitbutler.",
    "extensions.",
    "core.repositoryformatversion",
    "core.sparsecheckout",
];

/// The ends of the keys under `remote` that a fetch or `gh` writes.
const ROUTINE_REMOTE_KEYS: [&str; 3] = [".fetch", ".gh-resolved", ".glab-resolved"];

/// Stands for the path of any of fleet's worktrees, since each task's set-up may write its own.
const ANY_WORKTREE: &str = "<worktree>";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SettingsSnapshot {
    /// The digest of each hook and of `info/attributes`, by its path in the git directory.
    files: BTreeMap<String, String>,
    /// Those of `files` that name a worktree, and so are removed with that worktree.
    temporary: BTreeSet<String>,
    /// The text of `config`.
    config: String,
}

/// What has changed since a snapshot.
#[derive(Default)]
pub struct SettingsChanges {
    /// Paths such as `.git/hooks/pre-commit`.
    pub files: Vec<PathBuf>,
    /// The configuration's keys. A subsection is shown as `*`, since it may be a URL with a token.
    pub keys: Vec<String>,
}

impl SharedSettings<'_> {
    /// Reads the settings as they are now. This runs no git command.
    pub fn snapshot(&self) -> SettingsSnapshot {
        let git_dir = &self.repo.git_dir;
        let worktrees = regex::escape(&self.worktrees.to_string_lossy());
        let any_worktree =
            Regex::new(&format!(r"{worktrees}/[^/]+/[\w.-]+")).expect("a valid pattern");
        let read = |path: &Path| {
            let text = to_text(&fs::read(path).unwrap_or_default());
            any_worktree.replace_all(&text, ANY_WORKTREE).into_owned()
        };
        let config = read(&git_dir.join("config"));
        let mut snapshot =
            SettingsSnapshot { files: BTreeMap::new(), temporary: BTreeSet::new(), config };
        for path in self.hooks().into_iter().chain([git_dir.join("info/attributes")]) {
            let name = path.strip_prefix(git_dir).unwrap_or(&path).to_string_lossy().into_owned();
            let text = read(&path);
            if text.contains(ANY_WORKTREE) {
                snapshot.temporary.insert(name.clone());
            }
            if !text.is_empty() {
                snapshot.files.insert(name, digest(text));
            }
        }
        snapshot
    }

    pub fn changes_since(&self, before: &SettingsSnapshot) -> Result<SettingsChanges> {
        let now = self.snapshot();
        let mut changes = SettingsChanges::default();
        for name in before.files.keys().chain(now.files.keys()).collect::<BTreeSet<_>>() {
            let has_expired = before.temporary.contains(name) && !now.files.contains_key(name);
            if before.files.get(name) != now.files.get(name) && !has_expired {
                changes.files.push(Path::new(".git").join(name));
            }
        }
        if before.config == now.config {
            return Ok(changes);
        }
        let (before, now) = (self.entries_of(&before.config)?, self.entries_of(&now.config)?);
        let removed = before.difference(&now).filter(|(_, value)| !value.contains(ANY_WORKTREE));
        let keys = removed.chain(now.difference(&before)).map(|(key, _)| key);
        let keys: BTreeSet<_> =
            keys.filter(|key| !is_routine(key)).map(|key| masked(key)).collect();
        if !keys.is_empty() {
            changes.files.push(".git/config".into());
            changes.keys.extend(keys);
        }
        Ok(changes)
    }

    /// The keys and values in the text of a configuration file.
    fn entries_of(&self, config: &str) -> Result<BTreeSet<(String, String)>> {
        let list = self.repo.git(&["config", "--file", "-", "-z", "--list"]).input(config);
        let entry = |record: Vec<u8>| {
            let record = to_text(&record);
            let (key, value) = record.split_once('\n').unwrap_or((&record, ""));
            (key.to_owned(), value.to_owned())
        };
        Ok(list.records()?.into_iter().map(entry).collect())
    }
}

fn is_routine(key: &str) -> bool {
    ROUTINE_KEYS.iter().any(|start| key.starts_with(start))
        || (key.starts_with("remote.") && ROUTINE_REMOTE_KEYS.iter().any(|end| key.ends_with(end)))
}

fn masked(key: &str) -> String {
    match key.split('.').collect::<Vec<_>>()[..] {
        [section, _, .., name] => format!("{section}.*.{name}"),
        _ => key.into(),
    }
}
