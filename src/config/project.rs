//! Reads a repository's own settings, from `.fleet.toml` and `.worktreeinclude`.

use std::num::NonZeroUsize;
use std::path::Path;

use serde::Deserialize;

use super::run::ProjectRunOptions;
use super::{Config, Generated, SetupEntry, parse};
use crate::error::Result;
use crate::system::files;

/// The repository's settings file, at the top of its checkout.
pub const CONFIG_FILE: &str = ".fleet.toml";
/// The file that lists which ignored files are copied into each new worktree.
pub const INCLUDE_FILE: &str = ".worktreeinclude";

/// A repository's settings. The keys mean the same as in [`Config`]. A repository is deliberately
/// unable to choose agents, accounts or permissions.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Project {
    base: Option<String>,
    pub checks: Vec<String>,
    strict: bool,
    protect: Vec<String>,
    test_files: Vec<String>,
    triage: bool,
    #[serde(deserialize_with = "parse::folders_field")]
    numbered: Vec<String>,
    pub setup: Option<Vec<SetupEntry>>,
    #[serde(deserialize_with = "parse::optional_pool_field")]
    pool: Option<usize>,
    merge_batch: Option<NonZeroUsize>,
    panes: Option<Vec<String>>,
    generated: Option<Vec<Generated>>,
    disposable: Option<Vec<String>>,
    run: ProjectRunOptions,
    pub delegate_only: bool,
    /// The text of `.worktreeinclude`.
    #[serde(skip)]
    pub include: String,
}

impl Project {
    /// Reads both files from the top of a checkout. Either may be missing.
    pub fn read(checkout: &Path) -> Result<Self> {
        let list = checkout.join(INCLUDE_FILE);
        let include =
            if list.exists() { files::read_text(&list, parse::FILE_LIMIT)? } else { String::new() };
        let path = checkout.join(CONFIG_FILE);
        let settings = parse::file(&path).map_err(|error| match parse::file::<Config>(&path) {
            Ok(_) => error.hint("a repository cannot set that; move it to your own config.toml"),
            Err(_) => error,
        })?;
        Ok(Self { include, ..settings })
    }

    /// Overrides the user's settings with the repository's. Checks and safeguards are the
    /// exception: those of both apply.
    pub fn apply(self, mut config: Config) -> Config {
        config.base = self.base.or(config.base);
        config.checks.extend(self.checks);
        config.strict |= self.strict;
        config.triage |= self.triage;
        fleet_model::add_new(&mut config.numbered, self.numbered);
        config.delegate_only |= self.delegate_only;
        config.protect.extend(self.protect);
        config.test_files.extend(self.test_files);
        config.setup = self.setup.unwrap_or(config.setup);
        config.pool = self.pool.unwrap_or(config.pool);
        config.merge_batch = self.merge_batch.unwrap_or(config.merge_batch);
        config.panes = self.panes.unwrap_or(config.panes);
        config.generated = self.generated.unwrap_or(config.generated);
        config.disposable = self.disposable.unwrap_or(config.disposable);
        config.run = self.run.tighten(config.run);
        config
    }
}
