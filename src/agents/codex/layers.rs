//! Reads the configuration that Codex gets from everyone but fleet: the user's arguments, the
//! repository, the account and the machine.

use std::path::{Path, PathBuf};

use toml::{Table, Value};

use crate::agents::arguments::take_option;
use crate::system::files;

/// The folder of the configuration that applies to the whole machine.
pub const SYSTEM_DIR: &str = "/etc/codex";

/// The layers of configuration. Each list starts with the layer that takes precedence.
///
/// A repository's layers are kept apart. fleet tells Codex to trust the repository, so fleet has to
/// see to it that those layers only tighten the user's rules.
pub struct Layers {
    pub users: Vec<Table>,
    pub repositorys: Vec<Table>,
}

impl Layers {
    /// Reads the configuration of the account in `home`, of the project `folders` and of `args`. A
    /// file that cannot be read or parsed counts as empty, and is left for Codex to complain of.
    pub fn read(home: &Path, folders: &[PathBuf], args: &[String]) -> Self {
        let (overrides, _) = take_option(args, &["-c", "--config"]);
        let (profiles, _) = take_option(args, &["-p", "--profile"]);
        let mut users: Vec<_> = overrides.iter().rev().map(|text| parse_override(text)).collect();
        users.extend(profiles.iter().map(|name| read(&home.join(format!("{name}.config.toml")))));
        users.extend([home, Path::new(SYSTEM_DIR)].map(|dir| read(&dir.join("config.toml"))));
        let repositorys =
            folders.iter().map(|folder| read(&folder.join(".codex/config.toml"))).collect();
        Self { users, repositorys }
    }

    /// Every layer's value at `path`, the repository's first.
    pub fn each<'a>(&'a self, path: &[&str]) -> impl Iterator<Item = &'a Value> {
        self.repositorys.iter().chain(&self.users).filter_map(move |layer| lookup(layer, path))
    }
}

/// The value of a top-level `key` in the first of `layers` that has it.
pub fn first<'a>(layers: &'a [Table], key: &str) -> Option<&'a Value> {
    layers.iter().find_map(|layer| layer.get(key))
}

/// The value at a `path` of keys in nested tables.
pub fn lookup<'a>(table: &'a Table, path: &[&str]) -> Option<&'a Value> {
    let (first, rest) = path.split_first()?;
    rest.iter().try_fold(table.get(*first)?, |value, key| value.get(key))
}

/// Parses `key=value`. As in Codex, a value that is not TOML is a string.
fn parse_override(text: &str) -> Table {
    let quoted = || {
        let (key, value) = text.split_once('=')?;
        format!("{key}={}", Value::from(value)).parse().ok()
    };
    text.parse().ok().or_else(quoted).unwrap_or_default()
}

pub fn read(path: &Path) -> Table {
    files::read_text(path, 1 << 24).ok().and_then(|text| text.parse().ok()).unwrap_or_default()
}
