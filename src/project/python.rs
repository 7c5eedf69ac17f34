//! Proposes set-up and checks for a Python project, under uv, poetry or plain pip.

use std::path::{Path, PathBuf};

use fleet_model::text::shell_words;
use fleet_process::Environment;
use toml::Value;

use super::{Proposal, text_in, toml_in};

/// The usual names of the extra or dependency group that the tests need, narrowest first.
const TEST_SETS: [&str; 4] = ["test", "tests", "testing", "dev"];
/// The usual names of the requirements file that the tests need, narrowest first.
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

/// The name of a Python manifest in this folder. `None` if there is no manifest, or if the caller
/// has an active environment, since a worktree can use that without set-up.
pub fn file_that_needs_setup(folder: &Path, env: &Environment) -> Option<&'static str> {
    let has_environment =
        ["VIRTUAL_ENV", "CONDA_PREFIX"].iter().any(|name| env.var(name).is_some());
    let manifests = ["uv.lock", "poetry.lock", "pyproject.toml", "requirements.txt", "setup.py"];
    if has_environment {
        return None;
    }
    manifests.into_iter().find(|file| folder.join(file).exists())
}

/// Adds the project's package manager, install commands and test command. Does nothing if this is
/// not a Python project.
pub fn propose(top: &Path, ignored: &[PathBuf], proposal: &mut Proposal) {
    let project = PythonProject::read(top);
    // pytest also runs unittest's tests, but only the pip set-up can add pytest to a project.
    let run_tests =
        if project.mentions_pytest() { "python -m pytest" } else { "python -m unittest discover" };

    let check = if project.has("uv.lock") {
        proposal.add("uv", &[&project.uv_sync(ignored)], &[]);
        format!("uv run --no-sync {run_tests}")
    } else if project.has("poetry.lock") || project.setting(&["tool", "poetry"]).is_some() {
        // Without the variable, poetry would keep each worktree's environment in its cache for
        // ever.
        proposal.add("poetry", &["POETRY_VIRTUALENVS_IN_PROJECT=true poetry install"], &[]);
        format!("poetry run {run_tests}")
    } else if project.is_package() || project.has("requirements.txt") {
        proposal.add("pip", &["python3 -m venv .venv"], &[]);
        if !project.has_extensions() {
            proposal.add_inputs(top, &[]);
        }
        proposal.setup.push(project.pip_install());
        ".venv/bin/python -m pytest".into()
    } else {
        return;
    };
    if !project.has_extensions() {
        let manifests = ["uv.lock", "poetry.lock"];
        proposal.add_inputs(
            top,
            &[&manifests[..], &FILES_THAT_MAY_NAME_PYTEST, &TEST_REQUIREMENTS].concat(),
        );
    }
    if project.has_tests() {
        proposal.checks.push(check);
    }
}

/// The files of what may be a Python project.
struct PythonProject<'a> {
    top: &'a Path,
    /// The contents of `pyproject.toml`, or an empty table.
    pyproject: Value,
}

impl<'a> PythonProject<'a> {
    fn read(top: &'a Path) -> Self {
        Self { top, pyproject: Value::Table(toml_in(top, "pyproject.toml")) }
    }

    fn has(&self, file: &str) -> bool {
        self.top.join(file).exists()
    }

    /// The value at this path of keys in `pyproject.toml`.
    fn setting(&self, keys: &[&str]) -> Option<&Value> {
        keys.iter().try_fold(&self.pyproject, |table, key| table.get(key))
    }

    /// Whether pip can install the project itself.
    fn is_package(&self) -> bool {
        self.has("setup.py")
            || self.setting(&["project"]).is_some()
            || self.setting(&["build-system"]).is_some()
    }

    /// Whether installing the project seems to compile code, so that the result depends on the sources.
    fn has_extensions(&self) -> bool {
        let text = ["pyproject.toml", "setup.py"]
            .map(|file| text_in(self.top, file).to_lowercase())
            .concat();
        [
            "ext_modules",
            "ext-modules",
            "cython",
            "maturin",
            "meson",
            "scikit-build",
            "setuptools-rust",
        ]
        .iter()
        .any(|sign| text.contains(sign))
    }

    fn test_extra(&self) -> Option<&'static str> {
        test_set_in(self.setting(&["project", "optional-dependencies"])?)
    }

    fn test_group(&self) -> Option<&'static str> {
        test_set_in(self.setting(&["dependency-groups"])?)
    }

    fn test_requirements(&self) -> Option<&'static str> {
        TEST_REQUIREMENTS.into_iter().find(|file| self.has(file))
    }

    fn mentions_pytest(&self) -> bool {
        let mut files = FILES_THAT_MAY_NAME_PYTEST.into_iter().chain(self.test_requirements());
        files.any(|file| text_in(self.top, file).contains("pytest"))
    }

    fn has_tests(&self) -> bool {
        self.mentions_pytest() || ["tests", "test"].iter().any(|name| self.top.join(name).is_dir())
    }

    /// The uv command that installs the project and what its tests need.
    fn uv_sync(&self, ignored: &[PathBuf]) -> String {
        let mut command = "uv sync".to_owned();
        // A worktree does not have a lock file that git ignores.
        if !ignored.contains(&"uv.lock".into()) {
            command += " --frozen";
        }
        if let Some(extra) = self.test_extra() {
            command += &format!(" --extra {extra}");
        }
        if let Some(group) = self.test_group() {
            command += &format!(" --group {group}");
        }
        command
    }

    /// The pip command that installs the project and what its tests need.
    fn pip_install(&self) -> String {
        let extra = self.test_extra();
        let group = self.test_group();
        let requirements = self.test_requirements();
        let mut words = vec![".venv/bin/pip".to_owned(), "install".into()];
        if self.is_package() {
            words.extend(["-e".into(), extra.map_or(".".into(), |name| format!(".[{name}]"))]);
        }
        if self.has("requirements.txt") {
            words.extend(["-r".into(), "requirements.txt".into()]);
        }
        if let Some(file) = requirements {
            words.extend(["-r".into(), file.into()]);
        }
        // Only the newest pip can install a group by its name, so its packages are listed.
        if let Some(group) = group {
            words.extend(packages_of(self.setting(&["dependency-groups"]), group, 0));
        }
        let installs_pytest = self.mentions_pytest()
            && (extra.is_some() || group.is_some() || requirements.is_some());
        if self.has_tests() && !installs_pytest {
            words.push("pytest".into());
        }
        shell_words(&words)
    }
}

/// The first of [`TEST_SETS`] that this table of extras or groups defines.
fn test_set_in(sets: &Value) -> Option<&'static str> {
    TEST_SETS.into_iter().find(|name| sets.get(name).is_some())
}

/// The packages in the dependency group `name`, and in the groups that it includes. `depth` counts
/// the nesting, so that a cycle of groups ends.
fn packages_of(groups: Option<&Value>, name: &str, depth: usize) -> Vec<String> {
    const DEEPEST: usize = 8;
    if depth >= DEEPEST {
        return Vec::new();
    }
    let entries = groups.and_then(|groups| groups.get(name)?.as_array());
    let packages = |entry: &Value| match entry.get("include-group").and_then(Value::as_str) {
        Some(other) => packages_of(groups, other, depth + 1),
        None => Vec::from_iter(entry.as_str().map(String::from)),
    };
    entries.into_iter().flatten().flat_map(packages).collect()
}
