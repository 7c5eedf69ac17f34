//! Separates the test settings in a package's manifest from its dependencies and other keys.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Map, Value};

use super::file_name;
use super::reach::Reach;

/// The keys of `package.json` that configure a runner. A `/` leads to a nested key.
const NODE_KEYS: &str = "jest mocha ava tap vitest nyc c8";
const PYTHON_KEYS: &str = "tool/pytest tool/coverage project/entry-points/pytest11";
const CARGO_KEYS: &str = "test lib/test lib/doctest lib/harness lib/path package/autotests \
    package/autolib workspace/default-members workspace/exclude profile/test \
    profile/dev/debug-assertions profile/dev/overflow-checks";

/// The tools whose key in `pyproject.toml` or `setup.cfg` matters only if a check uses them.
const PYTHON_TOOLS: [&str; 9] =
    ["tox", "mypy", "pyright", "ruff", "flake8", "pylint", "poe", "taskipy", "black"];

/// A manifest's format, with the keys or sections that hold its test settings.
pub enum Manifest {
    Json(Vec<Vec<String>>),
    Toml(Vec<Vec<String>>),
    /// The start of each section's name.
    Ini(Vec<String>),
}

impl Manifest {
    /// `None` if the path is not that of a manifest.
    pub fn at(path: &Path, reach: &Reach) -> Option<Self> {
        let uses = |tool: &str| reach.words.contains(tool);
        let python_tools = PYTHON_TOOLS.into_iter().filter(|tool| uses(tool));
        let keys = |list: &str| -> Vec<Vec<String>> {
            list.split_whitespace().map(|key| key.split('/').map(String::from).collect()).collect()
        };
        let under = |table: &str, key: &str| vec![table.to_owned(), key.to_owned()];
        Some(match file_name(path) {
            "package.json" => {
                let mut keys = keys(NODE_KEYS);
                keys.extend(reach.package_scripts.iter().map(|name| under("scripts", name)));
                keys.extend(uses("eslint").then(|| vec!["eslintConfig".into()]));
                keys.extend(uses("xo").then(|| vec!["xo".into()]));
                Self::Json(keys)
            }
            "pyproject.toml" => {
                let tools = python_tools.map(|tool| under("tool", tool));
                Self::Toml(keys(PYTHON_KEYS).into_iter().chain(tools).collect())
            }
            "Cargo.toml" if uses("clippy") => {
                Self::Toml(keys(&format!("{CARGO_KEYS} lints workspace/lints")))
            }
            "Cargo.toml" => Self::Toml(keys(CARGO_KEYS)),
            "setup.cfg" | "tox.ini" => {
                let runners = ["tool:pytest", "pytest", "coverage:"];
                Self::Ini(runners.into_iter().chain(python_tools).map(String::from).collect())
            }
            _ => return None,
        })
    }

    /// Returns `code` with the test settings of `tests`, which is `code` itself if they agree.
    /// `None` if either text is not valid.
    pub fn combine(&self, tests: &str, code: &str) -> Option<String> {
        match self {
            Self::Json(keys) => {
                let parse = |text| serde_json::from_str(text).ok();
                let print = |value: &_| Some(serde_json::to_string_pretty(value).ok()? + "\n");
                combine_values(keys, parse(tests)?, parse(code)?)
                    .map_or(Some(code.into()), |it| print(&it))
            }
            Self::Toml(keys) => {
                let parse = |text| toml::from_str(text).ok();
                let print = |value: &Value| toml::to_string(value).ok();
                combine_values(keys, parse(tests)?, parse(code)?)
                    .map_or(Some(code.into()), |it| print(&it))
            }
            Self::Ini(names) => {
                let (wanted, _) = split_sections(tests, names);
                let (present, others) = split_sections(code, names);
                Some(if wanted.trim() == present.trim() { code.into() } else { others + &wanted })
            }
        }
    }
}

/// The name and command of each script in a `package.json`.
pub fn package_scripts(text: &str) -> Vec<(String, String)> {
    let package: Value = serde_json::from_str(text).unwrap_or_default();
    let scripts = package["scripts"].as_object().into_iter().flatten();
    scripts.filter_map(|(name, script)| Some((name.clone(), script.as_str()?.into()))).collect()
}

/// Returns `code` with the values that `tests` has at `keys`. `None` if nothing would change.
fn combine_values(keys: &[Vec<String>], tests: Value, code: Value) -> Option<Value> {
    let mut combined = code.clone();
    for key in keys {
        copy_key(key, &tests, &mut combined);
    }
    // Each of a Cargo package's programs can switch its own tests off.
    let programs = combined.get_mut("bin").and_then(Value::as_array_mut).into_iter().flatten();
    for program in programs {
        let mut all = tests["bin"].as_array().into_iter().flatten();
        let same = all.find(|other| other["name"] == program["name"]).unwrap_or(&Value::Null);
        ["test", "harness"].iter().for_each(|key| copy_key(&[key.to_string()], same, program));
    }
    // A workspace's tests are those of its members. A member that only `code` has may be needed.
    if let Some(members) = combined.pointer_mut("/workspace/members").and_then(Value::as_array_mut)
    {
        let present: BTreeSet<_> = members.iter().map(Value::to_string).collect();
        let all = tests["workspace"]["members"].as_array().into_iter().flatten();
        members.extend(all.filter(|member| !present.contains(&member.to_string())).cloned());
    }
    (combined != code).then_some(combined)
}

/// Gives `to` the value that `from` has at the nested `key`, or no value if it has none.
fn copy_key(key: &[String], from: &Value, to: &mut Value) {
    let ([first, rest @ ..], Some(table)) = (key, to.as_object_mut()) else { return };
    match (rest, from.get(first)) {
        ([], Some(value)) => drop(table.insert(first.clone(), value.clone())),
        ([], None) => drop(table.shift_remove(first)),
        _ if table.contains_key(first) => copy_key(rest, &from[first], &mut table[first]),
        _ => {
            let mut added = Value::Object(Map::new());
            copy_key(rest, &from[first], &mut added);
            if added != Value::Object(Map::new()) {
                table.insert(first.clone(), added);
            }
        }
    }
}

/// Splits an INI file into the sections whose name starts with one of `names`, and the rest.
fn split_sections(text: &str, names: &[String]) -> (String, String) {
    let (mut named, mut others) = (String::new(), String::new());
    let mut is_named = false;
    for line in text.lines() {
        if let Some(heading) = line.strip_prefix('[') {
            is_named = names.iter().any(|name| heading.starts_with(name.as_str()));
        }
        *(if is_named { &mut named } else { &mut others }) += &format!("{line}\n");
    }
    (named, others)
}
