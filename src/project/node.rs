//! Proposes set-up and checks for a project with a `package.json`, under npm, pnpm, yarn or bun.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Proposal, text_in};

/// Each lock file, its package manager, and the command that installs exactly what it lists.
const LOCK_FILES: [(&str, &str, &str); 6] = [
    ("pnpm-lock.yaml", "pnpm", "pnpm install --frozen-lockfile"),
    ("bun.lock", "bun", "bun install --frozen-lockfile"),
    ("bun.lockb", "bun", "bun install --frozen-lockfile"),
    ("yarn.lock", "yarn", "yarn install --frozen-lockfile"),
    ("package-lock.json", "npm", "npm ci"),
    ("npm-shrinkwrap.json", "npm", "npm ci"),
];
/// Part of the placeholder that `npm init` writes as the test script.
const NO_TESTS: &str = "no test specified";

/// Whether the folder has a `package.json` with anything to install.
pub fn has_dependencies(folder: &Path) -> bool {
    let manifest = manifest(folder);
    let is_not_empty = |key: &&str| manifest[key].as_object().is_some_and(|list| !list.is_empty());
    let has_lock_file = LOCK_FILES.iter().any(|(file, ..)| folder.join(file).exists());
    manifest.is_object()
        && (["dependencies", "devDependencies"].iter().any(is_not_empty)
            || !manifest["workspaces"].is_null()
            || has_lock_file)
}

/// Adds the project's package manager, install command and checks. Does nothing without a valid
/// `package.json`.
pub fn propose(top: &Path, ignored: &[PathBuf], proposal: &mut Proposal) {
    let manifest = manifest(top);
    if !manifest.is_object() {
        return;
    }
    let (tool, install) = package_manager(top, &manifest, ignored);
    proposal.tools.push(tool);
    if top.join(".husky").is_dir() {
        proposal.tools.push("husky");
    }
    if has_dependencies(top) {
        proposal.setup.push(install);
        if !builds_on_install(&manifest) {
            let lock_files = LOCK_FILES.map(|(file, ..)| file);
            proposal.add_inputs(top, &[&lock_files[..], &["**/package.json"]].concat());
        }
    }
    let scripts = scripts_to_check(&manifest);
    proposal.checks.extend(scripts.into_iter().map(|script| run_command(tool, script)));
}

/// The project's package manager and its install command. The manifest's `packageManager` decides,
/// then the lock file, and the default is npm.
fn package_manager(top: &Path, manifest: &Value, ignored: &[PathBuf]) -> (&'static str, String) {
    let declared = manifest["packageManager"].as_str().and_then(|value| value.split('@').next());
    let lock_file = LOCK_FILES.into_iter().find(|(file, tool, _)| {
        declared.is_none_or(|declared| declared == *tool) && top.join(file).exists()
    });
    let Some((file, tool, exact_install)) = lock_file else {
        let mut tools = LOCK_FILES.into_iter().map(|(_, tool, _)| tool);
        return match tools.find(|tool| declared == Some(*tool)) {
            None | Some("npm") => ("npm", "npm install --no-package-lock".into()),
            Some(tool) => (tool, format!("{tool} install")),
        };
    };
    // A worktree does not have a lock file that git ignores.
    if ignored.contains(&file.into()) {
        return (tool, format!("{tool} install"));
    }
    // Yarn 2 and later have another flag, and this heading in their lock file.
    if tool == "yarn" && text_in(top, file).contains("__metadata:") {
        return (tool, "yarn install --immutable".into());
    }
    (tool, exact_install.into())
}

/// Whether installing may run a script that builds the project, so that its result depends on the sources.
fn builds_on_install(manifest: &Value) -> bool {
    let only_installs = |script: &str| {
        ["husky", "husky install", "patch-package", "simple-git-hooks", "lefthook install"]
            .contains(&script)
    };
    ["preinstall", "install", "postinstall", "prepare"]
        .iter()
        .any(|name| manifest["scripts"][name].as_str().is_some_and(|script| !only_installs(script)))
}

/// The scripts `typecheck` and `test`. If the project has neither, `build` and `lint`.
fn scripts_to_check(manifest: &Value) -> Vec<&'static str> {
    let has_script = |name: &&str| {
        manifest["scripts"][name].as_str().is_some_and(|script| !script.contains(NO_TESTS))
    };
    let preferred: Vec<_> = ["typecheck", "test"].into_iter().filter(has_script).collect();
    if !preferred.is_empty() {
        return preferred;
    }
    ["build", "lint"].into_iter().filter(has_script).collect()
}

/// The folder's `package.json`. `Null` if it is missing or invalid.
fn manifest(folder: &Path) -> Value {
    serde_json::from_str(&text_in(folder, "package.json")).unwrap_or_default()
}

fn run_command(tool: &str, script: &str) -> String {
    // `bun test` is bun's own test runner, and not the project's script.
    if script == "test" && tool != "bun" {
        format!("{tool} test")
    } else {
        format!("{tool} run {script}")
    }
}
