//! `[profiles.NAME]`

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use toml::Value;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProfileConfig {
    pub agent: String,
    #[serde(default, deserialize_with = "folder_field")]
    pub config_dir: Option<PathBuf>,
    #[serde(default)]
    pub env: BTreeMap<String, Setting>,
    #[serde(default)]
    pub wrapper: Vec<String>,
    pub model: Option<String>,
    pub account: Option<String>,
    pub git: Option<GitIdentity>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GitIdentity {
    pub name: String,
    pub email: String,
}

/// It has no `Debug`, since it may be a secret.
pub enum Setting {
    Text(String),
    /// The value of another of the caller's variables.
    Variable(String),
    /// What a shell command prints.
    Command(String),
    Unset,
}

impl<'de> Deserialize<'de> for Setting {
    /// By hand, since serde's own error would quote the value.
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

/// A relative path would mean another folder in each worktree.
fn folder_field<'de, D: Deserializer<'de>>(field: D) -> Result<Option<PathBuf>, D::Error> {
    let path = PathBuf::deserialize(field)?;
    match path.is_absolute() || path.starts_with("~") {
        true => Ok(Some(path)),
        false => Err(D::Error::custom("config_dir must start with / or ~/")),
    }
}
