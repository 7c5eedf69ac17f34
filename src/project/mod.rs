//! Reads a project's files to propose how a worktree is set up and checked.

mod node;
mod python;

use fleet_process::Environment;
use std::path::{Path, PathBuf};

use crate::system::files;

const LARGEST_MANIFEST: usize = 4 << 20;
const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];
/// Each hook manager that needs no set-up, since its hooks are in the repository's shared folder, and its files.
const SHARED_HOOK_MANAGERS: [(&str, &[&str]); 2] = [
    ("pre-commit", &[".pre-commit-config.yaml"]),
    ("lefthook", &["lefthook.yml", "lefthook.yaml", ".lefthook.yml"]),
];
const SOURCE_EXTENSIONS: &str =
    "py js mjs cjs jsx ts mts cts tsx vue svelte rs go c cc cpp h hpp java kt rb sh php swift cs";
const NOT_PRODUCT_CODE: &str =
    "test tests __tests__ spec specs e2e fixtures testdata examples benches docs scripts";

#[derive(Debug, Default, PartialEq)]
pub struct Proposal {
    /// The tools that the project uses, such as `pnpm` and `husky`.
    pub tools: Vec<&'static str>,
    pub setup: Vec<String>,
    pub checks: Vec<String>,
    /// Lines for `.worktreeinclude`.
    pub include: Vec<String>,
}

impl Proposal {
    /// `ignored` are the checkout's ignored files, from its top.
    pub fn for_checkout(top: &Path, ignored: &[PathBuf]) -> Self {
        let (has, mut proposal) = (|name: &str| top.join(name).exists(), Self::default());
        if has(".gitmodules") {
            proposal.add("submodules", &["git submodule update --init --recursive"], &[]);
        }
        node::propose(top, ignored, &mut proposal);
        python::propose(top, ignored, &mut proposal);
        if has("Cargo.toml") {
            let is_workspace = toml_in(top, "Cargo.toml").contains_key("workspace");
            proposal.add(
                "cargo",
                &[],
                &[if is_workspace { "cargo test --workspace" } else { "cargo test" }],
            );
        }
        if has("go.mod") {
            proposal.add("go", &[], &["go test ./..."]);
        }
        if proposal.checks.is_empty()
            && let Some(target) = make_target(top)
        {
            proposal.add("make", &[], &[&format!("make {target}")]);
        }
        let managers =
            SHARED_HOOK_MANAGERS.iter().filter(|(_, files)| files.iter().any(|file| has(file)));
        proposal.tools.extend(managers.map(|(name, _)| name));
        proposal.include = ignored
            .iter()
            .filter(|path| is_local_settings(path))
            .map(|path| as_pattern(path))
            .collect();
        proposal
    }

    fn add(&mut self, tool: &'static str, setup: &[&str], checks: &[&str]) {
        self.tools.push(tool);
        self.setup.extend(setup.iter().map(ToString::to_string));
        self.checks.extend(checks.iter().map(ToString::to_string));
    }

    /// The text of `.fleet.toml`.
    pub fn config(&self) -> String {
        let list = |lines: &[String]| match lines {
            [] | [_] => toml::Value::from(lines.to_vec()).to_string(),
            _ => format!(
                "[\n{}]",
                lines
                    .iter()
                    .map(|line| format!("    {},\n", toml::Value::from(line.as_str())))
                    .collect::<String>()
            ),
        };
        // A `setup` here, even an empty one, would replace the one in the user's config.toml.
        let setup = match &self.setup[..] {
            [] => String::new(),
            lines => format!(
                "# Run in each new worktree, before its agent starts and before a merge is tested.\nsetup = {}\n\n",
                list(lines)
            ),
        };
        format!(
            "{setup}# Each task has to pass these, at its own commit and again on its merge.\nchecks = {}\n",
            list(&self.checks)
        )
    }

    /// The text of `.worktreeinclude`, if one is needed.
    pub fn include_list(&self) -> Option<String> {
        let lines = self.include.join("\n");
        (!lines.is_empty())
            .then(|| format!("# Ignored files that each new worktree gets a copy of.\n{lines}\n"))
    }
}

/// The manifest in this folder whose dependencies a new worktree would lack, if there is one.
pub fn file_that_needs_setup(folder: &Path, env: &Environment) -> Option<&'static str> {
    node::has_dependencies(folder)
        .then_some("package.json")
        .or_else(|| python::file_that_needs_setup(folder, env))
}

/// Says which manifests cannot be parsed, since the proposal leaves out what they would have told.
pub fn manifest_problems(top: &Path) -> Vec<String> {
    let problem_in = |name: &str| {
        let text = match files::read_text(&top.join(name), LARGEST_MANIFEST) {
            Ok(text) => text,
            Err(error) => return Some(error.message),
        };
        let cause = if name.ends_with(".json") {
            serde_json::from_str::<serde_json::Value>(&text).err()?.to_string()
        } else {
            text.parse::<toml::Table>().err()?.message().to_owned()
        };
        Some(format!("{name} is not valid, so the proposal may lack something: {cause}"))
    };
    ["package.json", "pyproject.toml", "Cargo.toml"]
        .into_iter()
        .filter(|name| top.join(name).exists())
        .filter_map(problem_in)
        .collect()
}

/// Whether breaking this file should make a project's checks fail. Tests and tools' settings are left
/// out, since breaking those would fail even checks that run some other copy of the code.
pub fn is_product_code(path: &Path) -> bool {
    let is_among = |list: &str, word: &str| list.split(' ').any(|known| known == word);
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_test = name
        .split(['.', '_', '-'])
        .any(|word| is_among("test tests spec conftest config conf setup check", word));
    let in_other_folder = path
        .iter()
        .map(|part| part.to_string_lossy())
        .any(|part| part.starts_with('.') || is_among(NOT_PRODUCT_CODE, &part));
    path.extension().is_some_and(|it| is_among(SOURCE_EXTENSIONS, &it.to_string_lossy()))
        && !is_test
        && !in_other_folder
}

fn make_target(top: &Path) -> Option<&'static str> {
    let makefile = MAKEFILES.iter().map(|name| text_in(top, name)).find(|text| !text.is_empty())?;
    let is_rule_for = |line: &str, target: &str| {
        line.split_once(':').is_some_and(|(names, rest)| {
            !line.starts_with('\t')
                && !rest.starts_with('=')
                && names.split_whitespace().any(|name| name == target)
        })
    };
    ["test", "check", "tests"]
        .into_iter()
        .find(|target| makefile.lines().any(|line| is_rule_for(line, target)))
}

/// Production settings are left out, since a worker has no business with them.
fn is_local_settings(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name == ".env"
        || (name.starts_with(".env.") && !name.contains("prod") && !name.contains("stag"))
}

fn as_pattern(path: &Path) -> String {
    let escape = |c: char| if "\\*?[".contains(c) { format!("\\{c}") } else { c.into() };
    format!("/{}", path.to_string_lossy().chars().map(escape).collect::<String>())
}

/// Empty if the file is missing or is not text.
fn text_in(folder: &Path, name: &str) -> String {
    files::read_text(&folder.join(name), LARGEST_MANIFEST).unwrap_or_default()
}

fn toml_in(folder: &Path, name: &str) -> toml::Table {
    text_in(folder, name).parse().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn proposed(files: &[(&str, &str)]) -> String {
        let top = tempfile::tempdir().unwrap();
        for (name, text) in files {
            files::make_parent(&top.path().join(name)).unwrap();
            std::fs::write(top.path().join(name), text).unwrap();
        }
        let proposal = Proposal::for_checkout(top.path(), &[]);
        assert!(proposal.config().parse::<toml::Table>().is_ok());
        format!("{} => {}", proposal.setup.join("; "), proposal.checks.join("; "))
    }

    #[test]
    fn a_lock_file_that_git_ignores_is_not_relied_on() {
        for (lock_file, setup) in [("package-lock.json", "npm install"), ("uv.lock", "uv sync")] {
            let top = tempfile::tempdir().unwrap();
            std::fs::write(top.path().join("package.json"), "{}").unwrap();
            std::fs::write(top.path().join(lock_file), "").unwrap();
            assert_eq!(Proposal::for_checkout(top.path(), &[lock_file.into()]).setup, [setup]);
        }
    }

    #[test]
    fn each_kind_of_project_gets_its_own_commands() {
        let package = (
            "package.json",
            "\u{feff}{\"scripts\": {\"test\": \"jest\"},\r\n\"devDependencies\": {\"jest\": \"1\"}}",
        );
        let tests = ("tests/test_app.py", "");
        let table: &[(&[(&str, &str)], &str)] = &[
            (&[package, ("package-lock.json", "")], "npm ci => npm test"),
            (&[package], "npm install --no-package-lock => npm test"),
            (&[package, ("pnpm-lock.yaml", "")], "pnpm install --frozen-lockfile => pnpm test"),
            (
                &[package, ("yarn.lock", "# yarn lockfile v1")],
                "yarn install --frozen-lockfile => yarn test",
            ),
            (&[package, ("yarn.lock", "__metadata:")], "yarn install --immutable => yarn test"),
            (&[package, ("bun.lock", "")], "bun install --frozen-lockfile => bun run test"),
            (
                &[(
                    "package.json",
                    r#"{"packageManager": "pnpm@9", "dependencies": {"a": "1"}, "scripts": {"test": "echo \"Error: no test specified\" && exit 1", "build": "tsc"}}"#,
                )],
                "pnpm install => pnpm run build",
            ),
            (
                &[
                    ("pyproject.toml", "[project.optional-dependencies]\ntest = ['pytest>=8']"),
                    ("uv.lock", ""),
                ],
                "uv sync --frozen --extra test => uv run --no-sync python -m pytest",
            ),
            (
                &[("pyproject.toml", "[dependency-groups]\ntests = ['pytest']"), ("uv.lock", "")],
                "uv sync --frozen --group tests => uv run --no-sync python -m pytest",
            ),
            (
                &[("pyproject.toml", "[tool.poetry.group.dev.dependencies]\npytest = '*'")],
                "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install => poetry run python -m pytest",
            ),
            (
                &[(
                    "pyproject.toml",
                    "[project]\nname = 'a'\n[dependency-groups]\ntests = ['pytest', {include-group = 'more'}]\nmore = ['attrs>1']",
                )],
                "python3 -m venv .venv; .venv/bin/pip install -e . pytest 'attrs>1' => .venv/bin/python -m pytest",
            ),
            (
                &[("setup.py", ""), ("requirements-dev.txt", "pytest"), tests],
                "python3 -m venv .venv; .venv/bin/pip install -e . -r requirements-dev.txt => .venv/bin/python -m pytest",
            ),
            (
                &[("requirements.txt", "flask"), tests],
                "python3 -m venv .venv; .venv/bin/pip install -r requirements.txt pytest => .venv/bin/python -m pytest",
            ),
            (
                &[("Cargo.toml", "[workspace]"), (".gitmodules", "")],
                "git submodule update --init --recursive => cargo test --workspace",
            ),
            (&[("go.mod", ""), ("Makefile", "test:\n")], " => go test ./..."),
            (&[("Makefile", "test := 1\nall check: a\n\techo test: x\n")], " => make check"),
            (&[("README", "")], " => "),
        ];
        for (files, expected) in table {
            assert_eq!(proposed(files), *expected, "{files:?}");
        }
    }

    #[test]
    fn tests_and_settings_are_not_product_code() {
        for path in ["src/lib.rs", "index.js", "pkg/contest.py"] {
            assert!(is_product_code(Path::new(path)), "{path}");
        }
        for path in [
            "tests/a.rs",
            "a.test.js",
            "a_test.go",
            "conftest.py",
            "vite.config.ts",
            ".husky/a.sh",
            "README.md",
        ] {
            assert!(!is_product_code(Path::new(path)), "{path}");
        }
    }
}
