//! What a repository says of itself, in `.fleet.toml` and `.worktreeinclude`.

use std::path::Path;

use serde::Deserialize;

use super::{Config, Generated, parse};
use crate::error::Result;
use crate::system::files;

pub const CONFIG_FILE: &str = ".fleet.toml";
pub const INCLUDE_FILE: &str = ".worktreeinclude";

/// A repository may not choose agents, accounts or permissions.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Project {
    base: Option<String>,
    pub checks: Vec<String>,
    pub setup: Option<Vec<String>>,
    generated: Option<Vec<Generated>>,
    disposable: Option<Vec<String>>,
    /// The text of `.worktreeinclude`.
    #[serde(skip)]
    pub include: String,
}

impl Project {
    pub fn read(checkout: &Path) -> Result<Self> {
        let list = checkout.join(INCLUDE_FILE);
        let include = if list.exists() { files::read_text(&list, 1 << 20)? } else { String::new() };
        Ok(Self { include, ..parse::file(&checkout.join(CONFIG_FILE))? })
    }

    /// The repository's settings beat the user's, and checks add up.
    pub fn apply(self, mut config: Config) -> Config {
        config.base = self.base.or(config.base);
        config.checks.extend(self.checks);
        config.setup = self.setup.unwrap_or(config.setup);
        config.generated = self.generated.unwrap_or(config.generated);
        config.disposable = self.disposable.unwrap_or(config.disposable);
        config
    }
}
