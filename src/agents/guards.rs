//! Finds the files in a checkout that hold the user's rules for agents: their settings, and the
//! scripts that their hooks run. Users often keep such files out of git.

use std::path::{Component, Path, PathBuf};

use fleet_process::Environment;
use serde_json::Value;

use super::adapter::NATIVE;
use super::described::shipped;
use crate::system::files;

/// The files and folders in which the agents keep rules and hooks, in their home folder and in a
/// project's folder of the same name.
const RULE_FILES: [&str; 6] =
    ["settings.json", "settings.local.json", "config.toml", "hooks.json", "hooks", "rules"];

/// The paths below `folder` that hold rules for any built-in agent, relative to `folder`. Each is a
/// file or a folder that exists. All agents count, since a task may be handed over.
pub fn guard_paths(folder: &Path, env: &Environment) -> Vec<PathBuf> {
    let described = shipped::all_about().iter().flat_map(|about| &about.rule_files);
    let mut paths: Vec<_> = described.map(PathBuf::from).collect();
    for facts in NATIVE.iter().map(|adapter| adapter.facts()) {
        let home = facts.home.locate(env);
        let project = Path::new(facts.home.default);
        // In a repository of dotfiles, the project's folder is the account's, which applies anyway.
        if files::real_path(&folder.join(project)) == files::real_path(&home) {
            continue;
        }
        paths.extend(RULE_FILES.iter().map(|name| project.join(name)));
        let settings = [folder.join(project), home]
            .into_iter()
            .flat_map(|dir| RULE_FILES.iter().map(move |name| dir.join(name)));
        let commands =
            settings.filter_map(|file| read(&file)).flat_map(|it| commands(&it["hooks"]));
        let named = commands.flat_map(|command| relative_paths(&command));
        paths.extend(named.filter(|path| folder.join(path).is_file()));
    }
    paths.retain(|path| folder.join(path).exists());
    paths
}

/// Reads a settings file of JSON or TOML. `None` for anything else.
fn read(file: &Path) -> Option<Value> {
    let text = files::read_text(file, 1 << 24).ok()?;
    serde_json::from_str(&text).ok().or_else(|| toml::from_str(&text).ok())
}

/// The value of every `command` key in `hooks`, at any depth.
fn commands(hooks: &Value) -> Vec<String> {
    match hooks {
        Value::Array(items) => items.iter().flat_map(commands).collect(),
        Value::Object(fields) => match fields.get("command").and_then(Value::as_str) {
            Some(command) => vec![command.into()],
            None => fields.values().flat_map(commands).collect(),
        },
        _ => Vec::new(),
    }
}

/// The words of a shell command that may be paths from the project's folder. That includes what
/// follows `$CLAUDE_PROJECT_DIR/` or `$(git rev-parse --show-toplevel)/`.
fn relative_paths(command: &str) -> Vec<PathBuf> {
    let unquoted = command.replace(['"', '\''], "");
    let words = unquoted.split(|c: char| c.is_whitespace() || ";|&<>".contains(c));
    let paths = words.map(|word| match word.split_once('/') {
        Some((root, path)) if root.starts_with('$') || root.ends_with(')') => path,
        _ => word,
    });
    let is_below = |path: &&Path| {
        path.components().all(|part| matches!(part, Component::Normal(name) if name != ".git"))
    };
    paths
        .map(|path| Path::new(path.trim_start_matches("./")))
        .filter(is_below)
        .map(PathBuf::from)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hooks_script_is_found_however_the_project_is_named() {
        for command in [
            "./a/guard.sh",
            r#""$CLAUDE_PROJECT_DIR"/a/guard.sh --strict"#,
            "python3 ${CLAUDE_PROJECT_DIR}/a/guard.sh; true",
            r#"sh "$(git rev-parse --show-toplevel)/a/guard.sh""#,
        ] {
            assert!(relative_paths(command).contains(&"a/guard.sh".into()), "{command}");
        }
        assert_eq!(relative_paths("/bin/guard ../guard .git/guard"), Vec::<PathBuf>::new());
    }
}
