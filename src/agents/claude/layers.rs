//! Reads the settings that Claude Code gets from everyone but fleet: the organization, the user's
//! `--settings` argument, the repository and the account.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use crate::agents::adapter::OwnSettings;
use crate::agents::arguments::take_option;
use crate::error::{Code, Error, Result};
use crate::system::files;

const FILE_LIMIT: usize = 1 << 24;

/// The folder in which an organization puts its settings for the whole machine.
pub const MANAGED_DIR: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode"
} else {
    "/etc/claude-code"
};

/// Who wrote a layer of settings.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Author {
    /// The user, or their organization.
    User,
    /// Anyone who can commit to the repository.
    Repository,
}

/// The layers of settings, with the one that takes precedence first.
pub struct Layers(Vec<(Author, Value)>);

impl Layers {
    /// Reads every layer. Fails only if the user's `--settings` argument cannot be read.
    pub fn of(OwnSettings { home, project, args }: &OwnSettings) -> Result<Self> {
        Ok(Self::read(home, project, &SettingsArgument::take(args, project)?.settings))
    }

    /// Reads the settings of the account in `home` and of the project `folders`. A file that cannot
    /// be read or parsed counts as empty, and is left for Claude Code to complain of.
    pub fn read(home: &Path, folders: &[PathBuf], argument: &Value) -> Self {
        let managed = Path::new(MANAGED_DIR);
        let mut drop_ins = files::children(&managed.join("managed-settings.d"));
        drop_ins.sort();
        let of_organization =
            drop_ins.into_iter().rev().chain([managed.join("managed-settings.json")]);
        let mut layers: Vec<_> =
            of_organization.map(|path| (Author::User, read_leniently(&path))).collect();
        layers.push((Author::User, argument.clone()));
        for name in [".claude/settings.local.json", ".claude/settings.json"] {
            let read = |folder: &PathBuf| (Author::Repository, read_leniently(&folder.join(name)));
            layers.extend(folders.iter().map(read));
        }
        layers.push((Author::User, read_leniently(&home.join("settings.json"))));
        Self(layers)
    }

    /// Each layer's value at a JSON `pointer`, with its author, in order of precedence.
    pub fn each(&self, pointer: &str) -> impl Iterator<Item = (Author, &Value)> {
        self.0.iter().filter_map(move |(author, layer)| Some((*author, layer.pointer(pointer)?)))
    }

    /// The value at `pointer` that Claude Code uses.
    pub fn value(&self, pointer: &str) -> Option<&Value> {
        self.each(pointer).next().map(|(_, value)| value)
    }

    /// The texts in the list at `pointer`. Claude Code joins the lists of all layers.
    pub fn list(&self, pointer: &str) -> Vec<&str> {
        let lists = self.each(pointer).filter_map(|(_, value)| value.as_array());
        lists.flatten().filter_map(Value::as_str).collect()
    }

    /// What is between the brackets of each rule for `tool` in the permission list `list`.
    pub fn rules(&self, list: &str, tool: &str) -> Vec<&str> {
        let rules = self.list(&format!("/permissions/{list}")).into_iter();
        rules
            .filter_map(|rule| rule.strip_prefix(tool)?.strip_prefix('(')?.strip_suffix(')'))
            .collect()
    }
}

/// The user's own `--settings` argument. Claude Code heeds only one such argument, so fleet has to
/// merge the user's into its own.
pub struct SettingsArgument {
    /// An object, which is empty if there was no such argument.
    pub settings: Value,
    /// Whether the settings came from a file. A file may hold secrets, which must stay off the
    /// command line.
    pub is_from_file: bool,
    /// The user's other arguments.
    pub other_args: Vec<String>,
}

impl SettingsArgument {
    /// Takes `--settings` out of `args`. A relative path starts at the first of `folders` that has
    /// the file. Fails if a file cannot be read, or if the settings are not a JSON object.
    pub fn take(args: &[String], folders: &[PathBuf]) -> Result<Self> {
        let (values, other_args) = take_option(args, &["--settings"]);
        let mut taken = Self { settings: Map::new().into(), is_from_file: false, other_args };
        for value in values {
            if value.trim_start().starts_with('{') {
                merge(&mut taken.settings, parse(&value, "the value of --settings")?);
                continue;
            }
            let mut places = folders.iter().map(|folder| folder.join(&value));
            let path = places.find(|path| path.exists()).unwrap_or(value.into());
            let mut settings =
                parse(&files::read_text(&path, FILE_LIMIT)?, &path.to_string_lossy())?;
            anchor_rules(&mut settings, path.parent().unwrap_or(&path));
            merge(&mut taken.settings, settings);
            taken.is_from_file = true;
        }
        Ok(taken)
    }
}

/// Merges as Claude Code merges its layers: objects key by key, and lists by joining them. For any
/// other value, `over` wins.
pub fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (Value::Array(base), Value::Array(over)) => base.extend(over),
        (base, over) => *base = over,
    }
}

/// Makes each rule such as `Read(/secret)` absolute. Its path starts at the `folder` of its
/// settings file, so it would name something else in fleet's copy.
fn anchor_rules(settings: &mut Value, folder: &Path) {
    let lists =
        settings.get_mut("permissions").and_then(Value::as_object_mut).into_iter().flatten();
    for rule in lists.filter_map(|(_, list)| list.as_array_mut()).flatten() {
        if let Some((tool @ ("Read" | "Edit"), path)) =
            rule.as_str().and_then(|rule| rule.split_once("(/"))
            && !path.starts_with('/')
        {
            *rule = format!("{tool}(/{}/{path}", folder.display()).into();
        }
    }
}

fn parse(text: &str, origin: &str) -> Result<Value> {
    serde_json::from_str(text).map(Value::Object).map_err(|error| {
        Error::new(Code::BadInput, format!("{origin} is not a JSON object: {error}"))
            .hint("fleet merges these settings with its own, so it has to be able to read them")
    })
}

fn read_leniently(path: &Path) -> Value {
    serde_json::from_str(&files::read_text(path, FILE_LIMIT).unwrap_or_default())
        .unwrap_or_default()
}
