//! The `[profiles.NAME]` tables of `config.toml`. See docs/accounts.md.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use toml::Value;

/// One account or API endpoint of an agent, as the user configured it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProfileConfig {
    pub agent: String,
    /// The agent's configuration folder, which holds the account's sign-in.
    #[serde(default, deserialize_with = "folder_field")]
    pub config_dir: Option<PathBuf>,
    /// The environment variables to set or unset for the agent.
    #[serde(default)]
    pub env: BTreeMap<String, Setting>,
    /// A program and arguments to put before the agent's command line.
    #[serde(default)]
    pub wrapper: Vec<String>,
    pub model: Option<String>,
    /// A name for the account. Profiles with the same account share its limits.
    pub account: Option<String>,
    pub git: Option<GitIdentity>,
}

/// The author of the commits that a profile's workers make.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GitIdentity {
    pub name: String,
    pub email: String,
}

/// The value of one environment variable. It does not implement `Debug`, since it may be a secret.
pub enum Setting {
    Text(String),
    /// The value of another of the caller's variables.
    Variable(String),
    /// What a shell command prints.
    Command(String),
    /// The variable is removed. This is written as `false`.
    Unset,
}

impl<'de> Deserialize<'de> for Setting {
    /// This is not derived, since serde's own error would quote the value, which may be a secret.
    fn deserialize<D: Deserializer<'de>>(field: D) -> Result<Self, D::Error> {
        let setting = match Value::deserialize(field)? {
            Value::String(text) => Some(Self::Text(text)),
            Value::Integer(number) => Some(Self::Text(number.to_string())),
            Value::Boolean(false) => Some(Self::Unset),
            Value::Table(table) if table.len() == 1 => {
                let named = |key| table.get(key)?.as_str().map(String::from);
                named("variable").map(Self::Variable).or(named("command").map(Self::Command))
            }
            _ => None,
        };
        setting.ok_or_else(|| {
            D::Error::custom(
                r#"a variable is a text, false, { variable = "NAME" } or { command = "…" }"#,
            )
        })
    }
}

/// Deserializes `config_dir`. A relative path is refused, since it would mean a different folder in
/// each worktree.
fn folder_field<'de, D: Deserializer<'de>>(field: D) -> Result<Option<PathBuf>, D::Error> {
    let path = PathBuf::deserialize(field)?;
    if !path.is_absolute() && !path.starts_with("~") {
        return Err(D::Error::custom("config_dir must start with / or ~/"));
    }
    Ok(Some(path))
}
