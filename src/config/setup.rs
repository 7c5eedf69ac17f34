//! The entries of the `setup` setting.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

/// One set-up command. It is written as a text, or as `{ run = "…", inputs = ["…"] }`.
#[derive(Debug, Clone, PartialEq)]
pub struct SetupEntry {
    pub run: String,
    /// Globs for the files that decide what the command installs. In a worktree where it has run
    /// before, it runs again only if they differ. With `None`, it always runs.
    pub inputs: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a command, or a table with `run` and `inputs`")]
struct Table {
    run: String,
    inputs: Option<Vec<String>>,
}

impl SetupEntry {
    /// The commands of `entries`, in order.
    pub fn commands(entries: &[Self]) -> Vec<String> {
        entries.iter().map(|entry| entry.run.clone()).collect()
    }

    /// Whether the command names one of a task's variables, so that its result suits no other task.
    pub fn is_for_one_task(&self) -> bool {
        ["FLEET_TASK", "FLEET_PORT", "FLEET_SCRATCH"].iter().any(|name| self.run.contains(name))
    }
}

impl<'de> Deserialize<'de> for SetupEntry {
    fn deserialize<D: Deserializer<'de>>(field: D) -> Result<Self, D::Error> {
        let Table { run, inputs } = match toml::Value::deserialize(field)? {
            toml::Value::String(run) => Table { run, inputs: None },
            other => Table::deserialize(other).map_err(|it| D::Error::custom(it.message()))?,
        };
        let is_outside = |glob: &&String| {
            glob.is_empty() || glob.starts_with('/') || glob.split('/').any(|it| it == "..")
        };
        match inputs.iter().flatten().find(is_outside) {
            Some(glob) => Err(D::Error::custom(format!(
                "the input {glob:?} is not a path from the repository's root"
            ))),
            None => Ok(Self { run, inputs }),
        }
    }
}
