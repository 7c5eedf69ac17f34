//! Recognizes a project's tools from its files, so that `fleet init` can propose set-up commands
//! and checks. Nothing here runs a command.

mod node;
mod python;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use fleet_process::Environment;

use crate::config::SetupEntry;
use crate::system::files;

const LARGEST_MANIFEST: usize = 4 << 20;
const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];
/// Hook managers, each with its configuration files. These need no set-up, since they install their
/// hooks in the folder that all worktrees share.
const SHARED_HOOK_MANAGERS: [(&str, &[&str]); 2] = [
    ("pre-commit", &[".pre-commit-config.yaml"]),
    ("lefthook", &["lefthook.yml", "lefthook.yaml", ".lefthook.yml"]),
];
/// The extensions of source files. This list and the next two are separated by spaces.
const SOURCE_EXTENSIONS: &str =
    "py js mjs cjs jsx ts mts cts tsx vue svelte rs go c cc cpp h hpp java kt rb sh php swift cs";
const NON_PRODUCT_FOLDERS: &str =
    "test tests __tests__ spec specs e2e fixtures testdata examples benches docs scripts";
/// The words in a file's name that mark it as a test or as a tool's settings.
const NON_PRODUCT_WORDS: &str = "test tests spec conftest config conf setup check";

/// The settings that `fleet init` proposes for a project.
#[derive(Debug, Default, PartialEq)]
pub struct Proposal {
    /// The tools that the project uses, such as `pnpm` and `husky`.
    pub tools: Vec<&'static str>,
    pub setup: Vec<String>,
    /// The inputs of those set-up commands whose result depends only on a few files.
    pub inputs: BTreeMap<String, Vec<String>>,
    pub checks: Vec<String>,
    /// Lines for `.worktreeinclude`.
    pub include: Vec<String>,
}

impl Proposal {
    /// Makes a proposal for the checkout at `top`. `ignored` are its ignored files, relative to
    /// `top`.
    pub fn for_checkout(top: &Path, ignored: &[PathBuf]) -> Self {
        let has = |name: &str| top.join(name).exists();
        let mut proposal = Self::default();
        if has(".gitmodules") {
            proposal.add("submodules", &["git submodule update --init --recursive"], &[]);
        }
        node::propose(top, ignored, &mut proposal);
        python::propose(top, ignored, &mut proposal);
        if has("Cargo.toml") {
            let is_workspace = toml_in(top, "Cargo.toml").contains_key("workspace");
            let check = if is_workspace { "cargo test --workspace" } else { "cargo test" };
            proposal.add("cargo", &[], &[check]);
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

    /// Gives the latest set-up command those of `files` that the checkout at `top` has as its inputs. A glob
    /// always counts.
    fn add_inputs(&mut self, top: &Path, files: &[&str]) {
        let present = files.iter().filter(|file| file.contains('*') || top.join(file).exists());
        let command = self.setup.last().cloned().unwrap_or_default();
        self.inputs.insert(command, present.map(ToString::to_string).collect());
    }

    /// One entry of `setup`, as TOML.
    fn setup_entry(&self, command: &String) -> String {
        let run = toml::Value::from(command.as_str());
        match self.inputs.get(command) {
            Some(inputs) => {
                format!("{{ run = {run}, inputs = {} }}", toml::Value::from(inputs.clone()))
            }
            None => run.to_string(),
        }
    }

    /// The text of `.fleet.toml`.
    pub fn config(&self) -> String {
        let mut text = String::new();
        // Even an empty `setup` here would replace the `setup` in the user's config.toml.
        if !self.setup.is_empty() {
            text += "# Run in each new worktree, \
                     before its agent starts and before a merge is tested.\n";
            if !self.inputs.is_empty() {
                text += "# In a worktree where it has run before, a command runs again only if its inputs differ.\n";
            }
            let entries = self.setup.iter().map(|command| self.setup_entry(command));
            text += &format!("setup = {}\n\n", toml_list(entries.collect()));
        }
        if !self.inputs.is_empty() {
            text +=
                "# Keep this many worktrees set up, so that a task starts at once.\npool = 2\n\n";
        }
        text += "# Each task has to pass these, at its own commit and again on its merge.\n";
        let checks = self.checks.iter().map(|check| toml::Value::from(check.as_str()).to_string());
        text += &format!("checks = {}\n", toml_list(checks.collect()));
        text +=
            "\n# Work that changes the tests has to pass the old ones too, or get an approval.\n";
        text += "strict = true\n";
        text
    }

    /// The text of `.worktreeinclude`. `None` if there is no file to include.
    pub fn include_list(&self) -> Option<String> {
        let lines = self.include.join("\n");
        (!lines.is_empty())
            .then(|| format!("# Ignored files that each new worktree gets a copy of.\n{lines}\n"))
    }
}

/// The name of a manifest in this folder whose dependencies a new worktree would lack. `None` if
/// the folder needs no set-up.
pub fn file_that_needs_setup(folder: &Path, env: &Environment) -> Option<&'static str> {
    if node::has_dependencies(folder) {
        return Some("package.json");
    }
    python::file_that_needs_setup(folder, env)
}

/// A warning for each manifest that cannot be read or parsed, since the proposal may then be
/// incomplete.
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

/// A warning for each input of `setup` that names a file which the checkout at `top` lacks.
pub fn missing_inputs(top: &Path, setup: &[SetupEntry]) -> Vec<String> {
    let inputs = setup.iter().flat_map(|entry| entry.inputs.iter().flatten());
    let is_pattern = |input: &str| input.contains(['*', '?', ']']);
    inputs
        .filter(|input| !is_pattern(input) && !files::is_present(&top.join(input)))
        .map(|input| {
            format!(
                "there is no {input}, which `setup` has among its inputs; if that is misspelt, \
                 a change to the real file does not make the command run again"
            )
        })
        .collect()
}

/// Whether this is a source file that should make the project's checks fail when it is broken.
///
/// `fleet init` breaks such files in a worktree, to prove that the checks run the worktree's code.
/// Tests and tools' settings do not count, since breaking those would also fail checks that run
/// another copy of the code.
pub fn is_product_code(path: &Path) -> bool {
    let is_among = |list: &str, word: &str| list.split(' ').any(|known| known == word);
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_test_or_settings =
        name.split(['.', '_', '-']).any(|word| is_among(NON_PRODUCT_WORDS, word));
    let in_other_folder = path
        .iter()
        .map(|part| part.to_string_lossy())
        .any(|part| part.starts_with('.') || is_among(NON_PRODUCT_FOLDERS, &part));
    path.extension().is_some_and(|suffix| is_among(SOURCE_EXTENSIONS, &suffix.to_string_lossy()))
        && !is_test_or_settings
        && !in_other_folder
}

/// Makes an array of these TOML values, with one a line if there are several.
fn toml_list(values: Vec<String>) -> String {
    if values.len() <= 1 {
        return format!("[{}]", values.concat());
    }
    format!("[\n{}]", values.iter().map(|value| format!("    {value},\n")).collect::<String>())
}

/// The Makefile's target that runs tests. `None` if there is no Makefile, or no such target.
fn make_target(top: &Path) -> Option<&'static str> {
    let makefile = MAKEFILES.iter().map(|name| text_in(top, name)).find(|text| !text.is_empty())?;
    // A line that starts with a tab is a recipe, and `:=` is an assignment.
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

/// Whether this is an `.env` file for local development. Production and staging settings do not
/// count, since a worker should not have them.
fn is_local_settings(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name == ".env"
        || (name.starts_with(".env.") && !name.contains("prod") && !name.contains("stag"))
}

/// The `.gitignore` pattern that matches exactly this path.
fn as_pattern(path: &Path) -> String {
    let escape = |c: char| if "\\*?[".contains(c) { format!("\\{c}") } else { c.into() };
    format!("/{}", path.to_string_lossy().chars().map(escape).collect::<String>())
}

/// The text of a file in `folder`. Empty if the file is missing or is not text.
fn text_in(folder: &Path, name: &str) -> String {
    files::read_text(&folder.join(name), LARGEST_MANIFEST).unwrap_or_default()
}

/// A TOML file in `folder`. Empty if the file is missing or invalid.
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
    fn an_install_gets_inputs_and_a_pool_unless_it_builds_the_projects_own_code() {
        let config = |files: &[(&str, &str)]| {
            let top = tempfile::tempdir().unwrap();
            files
                .iter()
                .for_each(|(name, text)| std::fs::write(top.path().join(name), text).unwrap());
            Proposal::for_checkout(top.path(), &[]).config()
        };
        let package = |script: &str| {
            let manifest = format!(r#"{{"scripts": {{"prepare": "{script}"}}}}"#);
            config(&[("package.json", &manifest), ("package-lock.json", "")])
        };
        let entry = r#"[{ run = "npm ci", inputs = ["package-lock.json", "**/package.json"] }]"#;
        assert!(package("husky").contains(entry) && package("husky").contains("pool = 2"));
        assert!(package("tsc").contains(r#"["npm ci"]"#) && !package("tsc").contains("pool"));

        let python = |backend: &str| {
            config(&[("pyproject.toml", &format!("build-system.requires = ['{backend}']"))])
        };
        assert!(python("hatchling").contains(r#"{ run = "python3 -m venv .venv", inputs = [] }"#));
        assert!(!python("maturin").contains("inputs"));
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
