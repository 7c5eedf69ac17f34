//! Recognises test files by their names. Each list has `.gitignore` patterns, separated by spaces.

use std::collections::BTreeSet;
use std::path::Path;

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::Kind;
use crate::error::{Code, Error, Result};

const TESTS: &str = "
    test/ tests/ Test/ Tests/ *.Tests/ __tests__/ /spec/ /specs/ /t/ e2e/ cypress/ androidTest/
    integration_tests/ integration-tests/ unit_tests/ unittests/ testsuite/ testutil/ testutils/
    fixtures/ __fixtures__/ __mocks__/ __snapshots__/ snapshots/ testdata/ test_data/ test-data/
    golden/ test.* tests.* test_* test-* *_test.* *_tests.* *-test.* *.test.* *.test-d.* *.tests.*
    *.spec.* *_spec.rb *_spec.lua *_unittest.* testutil.* testutils.*
    *Test.java *Tests.java *IT.java *Test.kt *Tests.kt *Test.cs *Tests.cs *Test.php *Tests.swift
    *Spec.scala *Suite.scala *Test.scala *.t *.bats *.feature *.snap *.golden *.expected
    expected expected.* expected_*";

/// The files that a test runner, or the language itself, loads without being told to.
const RUNNER_SETTINGS: &str = "
    conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml .coveragerc sitecustomize.py
    usercustomize.py jest.config.* jest.setup.* setupTests.* vitest.config.* vitest.setup.*
    vitest.workspace.* .mocharc* karma.conf.* playwright.config.* cypress.config.* ava.config.*
    .taprc .nycrc* .c8rc* **/node_modules/.bin/ .rspec phpunit.xml*";

/// The settings that matter only if a check uses their tool: the tool's names, and the files.
const TOOL_SETTINGS: [(&str, &str); 20] = [
    ("npm npx pnpm yarn bun", ".npmrc .yarnrc .yarnrc.yml bunfig.toml"),
    ("vitest", "vite.config.*"),
    ("jest", "babel.config.* .babelrc*"),
    ("tsc", "tsconfig*.json"),
    ("eslint", "eslint.config.* .eslintrc* .eslintignore"),
    ("prettier", "prettier.config.* .prettierrc* .prettierignore"),
    ("biome", "biome.json biome.jsonc"),
    ("cargo", "**/.cargo/config **/.cargo/config.toml **/.config/nextest.toml"),
    ("clippy", "clippy.toml .clippy.toml"),
    ("fmt rustfmt", "rustfmt.toml .rustfmt.toml"),
    ("golangci-lint", ".golangci.*"),
    ("tox", "tox.ini tox.toml"),
    ("nox", "noxfile.py"),
    ("ruff flake8 pylint", "ruff.toml .ruff.toml .flake8 .pylintrc pylintrc"),
    ("mypy pyright", "mypy.ini .mypy.ini pyrightconfig.json"),
    ("pre-commit", ".pre-commit-config.yaml"),
    ("mvn mvnw", "pom.xml"),
    ("gradle gradlew", "build.gradle build.gradle.kts"),
    ("ctest", "CMakeLists.txt CTestCustom.cmake"),
    ("rake task", "Rakefile Taskfile.yml Taskfile.yaml"),
];

/// The words in a script's name, or in its folder's, that say that it checks other code.
const CHECKING_WORDS: &str =
    "test tests testing check checks ci lint verify assert harness runtests";

/// The folders that hold a project's own tools, and not its product.
const TOOL_FOLDERS: &str = "scripts script tools hack .ci .github";

/// The built-in patterns, and those of the `test_files` setting.
pub struct Conventions {
    configured: Gitignore,
    tests: Gitignore,
    settings: Gitignore,
}

impl Conventions {
    /// Fails if one of the `configured` patterns is not valid.
    pub fn new(configured: &[String]) -> Result<Self> {
        Ok(Self {
            configured: matcher(configured.iter().map(String::as_str))?,
            tests: matcher(TESTS.split_whitespace())?,
            settings: matcher(RUNNER_SETTINGS.split_whitespace())?,
        })
    }

    /// Fails as [`Self::new`] does, and is much quicker.
    pub fn ensure_valid(configured: &[String]) -> Result<()> {
        matcher(configured.iter().map(String::as_str)).map(drop)
    }

    /// Adds the settings of each tool that is among the `words` of the checks.
    pub(super) fn add_tools(&mut self, words: &BTreeSet<String>) -> Result<()> {
        let is_used = |tools: &str| tools.split(' ').any(|tool| words.contains(tool));
        let used = TOOL_SETTINGS.iter().filter(|(tools, _)| is_used(tools)).map(|(_, it)| *it);
        self.settings = matcher(used.chain([RUNNER_SETTINGS]).flat_map(str::split_whitespace))?;
        Ok(())
    }

    /// What the file's name says that it is. `None` if the name is not that of a test file.
    pub(super) fn kind_of(&self, path: &Path) -> Option<Kind> {
        let is_in = |list: &Gitignore| list.matched_path_or_any_parents(path, false).is_ignore();
        if is_in(&self.settings) {
            Some(Kind::Settings)
        } else {
            (is_in(&self.configured) || is_in(&self.tests)).then_some(Kind::Test)
        }
    }

    /// Whether the configuration says, with a `!` pattern, that this is no test file.
    pub(super) fn is_exempt(&self, path: &Path) -> bool {
        matches!(self.configured.matched_path_or_any_parents(path, false), Match::Whitelist(_))
    }
}

/// Whether the path's words suggest a script that checks other code.
pub(super) fn is_named_as_check(path: &Path) -> bool {
    let path = path.to_string_lossy().to_lowercase();
    let mut words = path.split(|c: char| !c.is_alphabetic());
    words.any(|word| CHECKING_WORDS.split(' ').any(|known| known == word))
}

pub(super) fn is_in_tool_folder(path: &Path) -> bool {
    path.iter().any(|part| TOOL_FOLDERS.split(' ').any(|known| part == known))
}

fn matcher<'a>(patterns: impl Iterator<Item = &'a str>) -> Result<Gitignore> {
    let invalid = |error: ignore::Error| {
        Error::new(
            Code::BadConfig,
            format!("`test_files` has a pattern that is not valid: {error}"),
        )
        .hint("write each as a line of .gitignore, such as 'qa/'")
    };
    let mut builder = GitignoreBuilder::new("");
    for pattern in patterns {
        builder.add_line(None, pattern).map_err(invalid)?;
    }
    builder.build().map_err(invalid)
}
