//! Python projects, under uv, poetry or plain pip.

use fleet_process::Environment;
use std::path::{Path, PathBuf};

use toml::Value;

use super::{Proposal, text_in, toml_in};
use fleet_model::text::shell_words;

/// The usual names of the extra or the group that has what the tests need, the narrowest first.
const TEST_SETS: [&str; 4] = ["test", "tests", "testing", "dev"];
const TEST_REQUIREMENTS: [&str; 8] = [
    "requirements-test.txt",
    "test-requirements.txt",
    "requirements/test.txt",
    "requirements/tests.txt",
    "tests/requirements.txt",
    "requirements-dev.txt",
    "dev-requirements.txt",
    "requirements/dev.txt",
];
const FILES_THAT_MAY_NAME_PYTEST: [&str; 4] =
    ["pyproject.toml", "setup.cfg", "setup.py", "requirements.txt"];

/// `None` under an active environment, since a worktree can use that.
pub fn file_that_needs_setup(folder: &Path, env: &Environment) -> Option<&'static str> {
    let has_environment =
        ["VIRTUAL_ENV", "CONDA_PREFIX"].iter().any(|name| env.var(name).is_some());
    let manifests = ["uv.lock", "poetry.lock", "pyproject.toml", "requirements.txt", "setup.py"];
    manifests.into_iter().find(|file| !has_environment && folder.join(file).exists())
}

pub fn propose(top: &Path, ignored: &[PathBuf], proposal: &mut Proposal) {
    let (has, pyproject) =
        (|name: &str| top.join(name).exists(), Value::Table(toml_in(top, "pyproject.toml")));
    let at = |keys: &[&str]| keys.iter().try_fold(&pyproject, |table, key| table.get(key));
    let set_among = |keys: &[&str]| {
        TEST_SETS.into_iter().find(|name| at(keys).is_some_and(|sets| sets.get(name).is_some()))
    };
    let (extra, group) =
        (set_among(&["project", "optional-dependencies"]), set_among(&["dependency-groups"]));
    let is_package =
        has("setup.py") || at(&["project"]).is_some() || at(&["build-system"]).is_some();
    let requirements = TEST_REQUIREMENTS.into_iter().find(|file| has(file));
    let names_pytest = FILES_THAT_MAY_NAME_PYTEST
        .into_iter()
        .chain(requirements)
        .any(|file| text_in(top, file).contains("pytest"));
    let has_tests =
        names_pytest || ["tests", "test"].iter().any(|folder| top.join(folder).is_dir());
    // pytest also runs unittest's tests, but only pip is told to install it.
    let runner = if names_pytest { "python -m pytest" } else { "python -m unittest discover" };

    let (tool, setup, check) = if has("uv.lock") {
        let sets = extra
            .map(|name| format!(" --extra {name}"))
            .into_iter()
            .chain(group.map(|name| format!(" --group {name}")));
        // A worktree does not have a lock file that git ignores.
        let frozen = if ignored.contains(&"uv.lock".into()) { "" } else { " --frozen" };
        (
            "uv",
            vec![format!("uv sync{frozen}{}", sets.collect::<String>())],
            format!("uv run --no-sync {runner}"),
        )
    } else if has("poetry.lock") || at(&["tool", "poetry"]).is_some() {
        // Otherwise poetry keeps an environment for each worktree in its cache, for ever.
        (
            "poetry",
            vec!["POETRY_VIRTUALENVS_IN_PROJECT=true poetry install".into()],
            format!("poetry run {runner}"),
        )
    } else if is_package || has("requirements.txt") {
        let mut words = vec![".venv/bin/pip".to_owned(), "install".into()];
        if is_package {
            words.extend(["-e".into(), extra.map_or(".".into(), |name| format!(".[{name}]"))]);
        }
        let files =
            has("requirements.txt").then_some("requirements.txt").into_iter().chain(requirements);
        words.extend(files.flat_map(|file| ["-r".into(), file.into()]));
        // Only the newest pip can install a group by its name.
        words.extend(
            group.into_iter().flat_map(|name| packages_of(at(&["dependency-groups"]), name, 0)),
        );
        let lists_pytest =
            names_pytest && (extra.is_some() || group.is_some() || requirements.is_some());
        words.extend((has_tests && !lists_pytest).then(|| "pytest".into()));
        (
            "pip",
            vec!["python3 -m venv .venv".into(), shell_words(&words)],
            ".venv/bin/python -m pytest".into(),
        )
    } else {
        return;
    };
    proposal.tools.push(tool);
    proposal.setup.extend(setup);
    proposal.checks.extend(has_tests.then_some(check));
}

/// A group may include others. `depth` ends a cycle of them.
fn packages_of(groups: Option<&Value>, name: &str, depth: usize) -> Vec<String> {
    const DEEPEST: usize = 8;
    let entries =
        groups.and_then(|groups| groups.get(name)?.as_array()).filter(|_| depth < DEEPEST);
    let packages = |entry: &Value| match entry.get("include-group").and_then(Value::as_str) {
        Some(other) => packages_of(groups, other, depth + 1),
        None => Vec::from_iter(entry.as_str().map(String::from)),
    };
    entries.into_iter().flatten().flat_map(packages).collect()
}
