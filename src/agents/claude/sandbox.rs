//! The settings that confine an unattended Claude Code.
//!
//! Its sandbox confines only shell commands. So the worker also runs in `dontAsk` mode, which
//! denies whatever would have raised a prompt, with rules that allow its own folders and no more.

use std::path::{Path, PathBuf};

use fleet_model::Spec;
use fleet_model::text::some_of;
use fleet_process::{Environment, Process};
use serde_json::{Value, json};

use super::FACTS;
use super::layers::Layers;
use crate::agents::{Invocation, sandbox};
use crate::error::{Code, Error, Result};

/// The tools of an unattended worker. Those that are left out wait for a person, as plan mode does,
/// or reach beyond the sandbox, as `WebFetch` does.
pub const TOOLS: &str = "Bash,Read,Edit,Write,Grep,Glob,NotebookEdit,LSP,Skill,ToolSearch,Monitor,\
                         TaskOutput,TaskStop,TodoWrite,TaskCreate,TaskGet,TaskList,TaskUpdate";

/// The arguments that would take an unattended worker out of its mode or its worktree.
pub const CONFLICTING_ARGS: [&str; 5] = [
    "--dangerously-skip-permissions",
    "--allow-dangerously-skip-permissions",
    "--permission-mode",
    "--worktree",
    "--tools",
];

/// The sandbox opens all of the repository's git folder, apart from its hooks and configuration.
/// These parts of it belong to the user's own checkout, and a commit needs none of them.
const USERS_GIT_FILES: [&str; 4] = ["HEAD", "index", "info", "refs/tags"];

/// The names that the sandbox protects in the worker's folder, besides those in `.claude`.
const PROTECTED_NAMES: [&str; 11] = [
    ".bash_profile",
    ".bashrc",
    ".gitconfig",
    ".gitmodules",
    ".idea",
    ".mcp.json",
    ".profile",
    ".ripgreprc",
    ".vscode",
    ".zprofile",
    ".zshrc",
];

/// Fails unless the sandbox can start on this machine.
pub fn ensure_available(env: &Environment) -> Result<()> {
    let trial = if cfg!(target_os = "linux") {
        if let Some(missing) =
            ["bwrap", "socat"].into_iter().find(|program| env.find_program(program).is_none())
        {
            let problem = format!(
                "an unattended task needs claude's sandbox, and that needs {missing}, \
                 which is not on PATH"
            );
            let hint = format!("run `{}`", sandbox::install_line("bubblewrap socat", env));
            return Err(Error::new(Code::MissingProgram, problem).hint(hint));
        }
        Process::new("bwrap", env)
            .args(["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"])
            .args(["--unshare-user", "--unshare-pid", "--unshare-net", "true"])
    } else {
        Process::new("/usr/bin/sandbox-exec", env).args([
            "-p",
            "(version 1)(allow default)",
            "true",
        ])
    };
    sandbox::try_out(FACTS.name, trial, env).map(drop)
}

/// The settings to add for an unattended worker. `own` are the settings that it has anyway.
pub fn unattended_settings(invocation: &Invocation, own: &Layers) -> Value {
    let Invocation { spec, scratch, grants, .. } = invocation;
    // The sandbox's own automatic approval passes over any command that Claude Code cannot parse,
    // such as a loop. With this rule such commands run too, and still only in the sandbox.
    let mut allow = vec!["Bash".to_owned()];
    allow.extend([&spec.worktree, *scratch].map(|dir| format!("Edit(/{}/**)", literal(dir))));
    // An excluded command would run outside the sandbox, and the list cannot be emptied.
    let excluded = own.list("/sandbox/excludedCommands").into_iter();
    let deny: Vec<_> = excluded.map(|command| format!("Bash({command})")).collect();
    let mut read_only = USERS_GIT_FILES.map(|name| spec.repo.git_dir.join(name)).to_vec();
    // The sandbox would put an empty file in place of a missing path, which could mislead git.
    read_only.retain(|path| path.exists());
    json!({
        "permissions": {
            "allow": allow,
            "deny": deny,
            "blockFileToolReadsOutsideWorkingDirectories": true,
            "disableBypassPermissionsMode": "disable",
        },
        "sandbox": {
            "enabled": true,
            "failIfUnavailable": true,
            "allowUnsandboxedCommands": false,
            "filesystem": {
                "disabled": false,
                "allowWrite": grants.writable,
                "denyWrite": read_only,
                "denyRead": grants.unreadable,
            },
            "network": {
                "allowedDomains": grants.hosts,
                "strictAllowlist": true,
                "allowAllUnixSockets": false,
                "allowLocalBinding": true,
            },
        },
    })
}

/// Says where the user's own settings make an unattended worker's limits differ from fleet's.
pub fn warnings(own: &Layers) -> Vec<String> {
    let is_outside = |path: &&str| path.starts_with("//") || path.starts_with('~');
    let mut opened = own.list("/sandbox/filesystem/allowWrite");
    opened.extend(own.list("/permissions/additionalDirectories"));
    opened.extend(own.rules("allow", "Edit").into_iter().filter(is_outside));
    opened.extend(own.list("/sandbox/network/allowedDomains"));
    opened.extend(own.list("/sandbox/network/allowUnixSockets"));
    let fetched = own.rules("allow", "WebFetch").into_iter();
    opened.extend(fetched.filter_map(|rule| rule.strip_prefix("domain:")));

    let mut warnings = Vec::new();
    if !opened.is_empty() {
        warnings.push(format!(
            "claude cannot close what its own settings open, so an unattended worker may also \
             reach: {}",
            some_of(&opened)
        ));
    }
    let excluded = own.list("/sandbox/excludedCommands");
    if !excluded.is_empty() {
        warnings.push(format!(
            "an unattended claude is denied the commands that its settings exclude from the \
             sandbox: {}",
            some_of(&excluded)
        ));
    }
    warnings
}

/// Says what to do when fleet itself has been run in the sandbox. `None` if it has not.
pub fn remedy(env: &Environment) -> Option<String> {
    env.var("SANDBOX_RUNTIME")?;
    if env.var("FLEET_UNATTENDED").is_some() {
        return Some("an unattended worker's sandbox keeps it from running fleet".into());
    }
    Some(format!(
        "Claude Code's sandbox keeps fleet from its state and from tmux. Run this command again \
         outside the sandbox (dangerouslyDisableSandbox: true). To allow fleet for good, the user \
         can add \"fleet *\" to sandbox.excludedCommands in {}",
        FACTS.home.locate(env).join("settings.json").display()
    ))
}

/// Returns ignore rules for the sandbox's placeholders.
///
/// To keep a command from creating a protected file, the sandbox mounts a device at its path, and
/// `git add -A` fails on a device. Each rule spares a folder of the same name.
pub fn placeholder_rules(spec: &Spec, own: &Layers) -> String {
    let mut denied = own.rules("deny", "Edit");
    denied.extend(own.list("/sandbox/filesystem/denyWrite"));
    let names = PROTECTED_NAMES.into_iter().chain(denied.into_iter().filter_map(path_in_project));
    let folders: Vec<_> = spec.dir.iter().cloned().chain([PathBuf::new()]).collect();
    let mut patterns = vec!["**/.claude/*".to_owned()];
    for name in names {
        patterns.extend(folders.iter().map(|folder| format!("/{}", literal(&folder.join(name)))));
    }
    patterns.iter().map(|pattern| format!("{pattern}\n!{pattern}/\n")).collect()
}

/// The one path in the project that a rule's `pattern` names. `None` if the pattern leads out of
/// the project or has a wildcard, since the sandbox makes no placeholder in the project for those.
fn path_in_project(pattern: &str) -> Option<&str> {
    let path = pattern.strip_suffix("/**").unwrap_or(pattern);
    let is_one_path = !path.starts_with("//") && !path.contains(['~', '*', '?', '[']);
    is_one_path
        .then(|| path.trim_start_matches("./").trim_matches('/'))
        .filter(|path| !path.is_empty())
}

/// Escapes a path for a `.gitignore` pattern, which is also the syntax of Claude Code's path rules.
fn literal(path: &Path) -> String {
    let escape = |c: char| if r"\*?[]".contains(c) { format!(r"\{c}") } else { c.into() };
    path.to_string_lossy().chars().map(escape).collect()
}
