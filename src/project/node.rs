//! Projects with a `package.json`.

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
/// What `npm init` writes as the test script.
const NO_TESTS: &str = "no test specified";

fn manifest(folder: &Path) -> Value {
    serde_json::from_str(&text_in(folder, "package.json")).unwrap_or_default()
}

pub fn has_dependencies(folder: &Path) -> bool {
    let manifest = manifest(folder);
    let lists_some = |key: &&str| manifest[key].as_object().is_some_and(|list| !list.is_empty());
    let has_lock_file = LOCK_FILES.iter().any(|(file, ..)| folder.join(file).exists());
    manifest.is_object()
        && (["dependencies", "devDependencies"].iter().any(lists_some)
            || !manifest["workspaces"].is_null()
            || has_lock_file)
}

pub fn propose(top: &Path, ignored: &[PathBuf], proposal: &mut Proposal) {
    let manifest = manifest(top);
    if !manifest.is_object() {
        return;
    }
    let named = manifest["packageManager"].as_str().and_then(|it| it.split('@').next());
    let known =
        || LOCK_FILES.into_iter().filter(|(_, tool, _)| named.is_none_or(|named| named == *tool));
    let (tool, install) =
        match (known().find(|(file, ..)| top.join(file).exists()), named.and(known().next())) {
            // A worktree does not have a lock file that git ignores.
            (Some((file, tool, _)), _) if ignored.contains(&file.into()) => {
                (tool, format!("{tool} install"))
            }
            // Yarn 2 and later have another flag, and this heading in their lock file.
            (Some((file, "yarn", _)), _) if text_in(top, file).contains("__metadata:") => {
                ("yarn", "yarn install --immutable".into())
            }
            (Some((_, tool, install)), _) => (tool, install.into()),
            (None, Some((_, tool, _))) if tool != "npm" => (tool, format!("{tool} install")),
            (None, _) => ("npm", "npm install --no-package-lock".to_owned()),
        };
    let has_script = |name: &str| {
        manifest["scripts"][name].as_str().is_some_and(|script| !script.contains(NO_TESTS))
    };
    // `bun test` is bun's own test runner, and not the project's script.
    let run = |name: &str| {
        if name == "test" && tool != "bun" {
            format!("{tool} test")
        } else {
            format!("{tool} run {name}")
        }
    };
    let mut scripts: Vec<_> =
        ["typecheck", "test"].into_iter().filter(|name| has_script(name)).collect();
    if scripts.is_empty() {
        scripts.extend(["build", "lint"].into_iter().filter(|name| has_script(name)));
    }
    proposal.tools.push(tool);
    proposal.tools.extend(top.join(".husky").is_dir().then_some("husky"));
    proposal.setup.extend(has_dependencies(top).then_some(install));
    proposal.checks.extend(scripts.into_iter().map(run));
}
