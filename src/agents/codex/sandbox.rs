//! Builds the flags that decide what Codex's commands may write and reach.

use std::path::{Path, PathBuf};

use fleet_model::Agent;
use fleet_model::text::some_of;
use fleet_process::{Environment, Process};
use toml::Value;

use super::FACTS;
use super::layers::Layers;
use super::profile::{Access, Profile, READ_ONLY, WORKSPACE};
use crate::agents::arguments::{conflict_with_unattended, find_option, refuse_with_unattended};
use crate::agents::sandbox::{QUIET_TOOLS, git_variables, try_out};
use crate::agents::{Invocation, QUERY_TIMEOUT};
use crate::config::{CodexApproval, CodexSandbox};
use crate::error::{Code, Error, Result};

/// The arguments that replace Codex's sandbox or approval policy, or reach beyond the sandbox.
const CONFLICTING_ARGS: [&str; 11] = [
    "--dangerously-bypass-approvals-and-sandbox",
    "--dangerously-bypass-hook-trust",
    "--yolo",
    "--full-auto",
    "--approve-for-me",
    "--sandbox",
    "-s",
    "--ask-for-approval",
    "-a",
    "--search",
    "--worktree",
];

/// With its proxy on, Codex lets a command reach only the listed hosts. On Linux, it also gives
/// each command a loopback of its own.
const PROXY_ON: &str = "features.network_proxy.enabled=true";

/// The settings that take away the tools that wait for a person, or that act outside the sandbox.
const UNATTENDED_SETTINGS: [&str; 3] = [
    r#"web_search="disabled""#,
    "tools.experimental_request_user_input.enabled=false",
    // This server is built in, and can make worktrees. Codex wants a command even to disable it.
    r#"mcp_servers.codex_tui={command="true",enabled=false}"#,
];

/// The names that Codex protects at the top of each writable folder. On Linux it does so with a placeholder
/// for the length of each command.
const PROTECTED_NAMES: [&str; 4] = [".agents", ".aws", ".codex", ".git"];

/// Fails if `args` would undo an unattended task's sandbox.
pub fn refuse_conflicting_args(args: &[String]) -> Result<()> {
    let keys = ["sandbox_mode", "sandbox_workspace_write", "network_proxy"];
    if let Some(key) = keys.into_iter().find(|key| args.iter().any(|arg| arg.contains(key))) {
        return Err(conflict_with_unattended(&format!("an argument that sets {key}")));
    }
    refuse_with_unattended(args, &CONFLICTING_ARGS)
}

/// Fails unless Codex can start its sandbox with the proxy on. Without the proxy, a profile that
/// lists some hosts would open the whole network.
pub fn ensure_available(agent: &Agent, env: &Environment) -> Result<()> {
    let mut profile = Profile::built_in(READ_ONLY);
    profile.open_network([].into_iter());
    let trial = Process::from_argv(&agent.profile.launcher(FACTS.name), env)
        .args(as_flags(profile.into_settings().into_iter().chain([PROXY_ON.into()])))
        .args(["sandbox", "--", "sh", "-c", "echo $CODEX_NETWORK_PROXY_ACTIVE"])
        .without_env(&["CODEX_NETWORK_PROXY_ACTIVE"])
        .current_dir("/");
    if try_out(FACTS.name, trial, env)?.ends_with('1') {
        return Ok(());
    }
    let problem = "an unattended task needs codex's network proxy, which does not start";
    Err(Error::new(Code::LaunchFailed, problem)
        .hint(format!("upgrade with `{}`, or pass --attended", FACTS.install_command)))
}

/// Says where the user's own configuration makes an unattended worker's limits differ from fleet's.
pub fn warnings(sandbox: CodexSandbox, own: &Layers) -> Vec<String> {
    let tables = own.each(&["features", "network_proxy", "domains"]).filter_map(Value::as_table);
    let allowed = tables.flatten().filter(|(_, rule)| rule.as_str() == Some("allow"));
    let opened: Vec<_> = allowed.map(|(host, _)| host.as_str()).collect();
    let mut warnings = Vec::new();
    if !opened.is_empty() {
        warnings.push(format!(
            "codex cannot close what its own features.network_proxy opens, so an unattended \
             worker may also reach: {}",
            some_of(&opened)
        ));
    }
    if sandbox == CodexSandbox::ReadOnly {
        warnings.push(
            "codex's sandbox is set to read-only, so the worker cannot edit; \
             to let it, add --permission-mode workspace-write"
                .into(),
        );
    }
    warnings
}

/// The sandbox flags of a worker in a pane. They go after the user's own arguments.
pub fn pane_flags(
    invocation: &Invocation,
    approval: CodexApproval,
    sandbox: CodexSandbox,
    own: &Layers,
) -> Result<Vec<String>> {
    let Invocation { spec, env, .. } = invocation;
    let agent = &spec.agent;
    let mut flags = Vec::new();
    if agent.is_unattended {
        flags.extend(as_flags(UNATTENDED_SETTINGS.map(String::from)));
    }
    if sandbox == CodexSandbox::ReadOnly && (agent.is_unattended || agent.is_read_only) {
        return Ok([flags, read_only_flags(own, env)].concat());
    }
    if sandbox != CodexSandbox::WorkspaceWrite {
        return Ok(attended_flags(sandbox, own, &[], &[]));
    }
    let git = (invocation.git_access)()?;
    let git_settings = git_variables(env, &git.settings);
    flags.extend(as_flags(git_settings.iter().map(|(name, value)| variable(name, value))));
    let writable = [git.writable, invocation.extra_writable_dirs()].concat();
    if agent.is_unattended {
        let writable = [writable, paths_without_placeholder(&git.shared)].concat();
        flags.extend(as_flags(unattended_settings(invocation, own, &writable, &git.read_only)));
        return Ok(flags);
    }
    flags.extend(attended_flags(sandbox, own, &writable, &git.read_only));
    if approval == CodexApproval::OnRequest {
        flags.extend(loopback_flags(agent, own, env));
    }
    Ok(flags)
}

/// The flags of a worker or a headless run whose user may be asked. The user's own permission
/// profile applies if there is one, and `sandbox` otherwise.
pub fn attended_flags(
    sandbox: CodexSandbox,
    own: &Layers,
    writable: &[PathBuf],
    read_only: &[PathBuf],
) -> Vec<String> {
    let writable = if sandbox == CodexSandbox::WorkspaceWrite { writable } else { &[] };
    let profile = Profile::selected(own).filter(|_| sandbox != CodexSandbox::DangerFullAccess);
    let Some(mut profile) = profile else {
        let added = writable.iter().map(|dir| format!("--add-dir={}", dir.display()));
        return [format!("--sandbox={sandbox}")].into_iter().chain(added).collect();
    };
    if sandbox == CodexSandbox::WorkspaceWrite {
        open_for_work(&mut profile, writable, read_only);
    } else if profile.can_write() {
        profile.make_read_only();
    }
    as_flags(profile.into_settings())
}

/// The flags of an agent that may only read, whatever its own rules allow.
pub fn read_only_flags(own: &Layers, env: &Environment) -> Vec<String> {
    let mut profile = Profile::selected(own).unwrap_or_else(|| Profile::built_in(READ_ONLY));
    profile.make_read_only();
    keep_commands_inside(&mut profile, env);
    as_flags(profile.into_settings())
}

fn unattended_settings(
    invocation: &Invocation,
    own: &Layers,
    writable: &[PathBuf],
    read_only: &[PathBuf],
) -> Vec<String> {
    let Invocation { env, scratch, grants, .. } = invocation;
    let mut profile = Profile::selected(own).unwrap_or_else(|| Profile::built_in(WORKSPACE));
    profile.confine();
    open_for_work(&mut profile, &[writable, &grants.writable].concat(), read_only);
    grants.unreadable.iter().for_each(|path| profile.set(path, Access::Deny));
    profile.open_network(grants.hosts.iter().cloned());
    keep_commands_inside(&mut profile, env);

    let mut settings = profile.into_settings();
    settings.push(PROXY_ON.into());
    settings.push(variable("TMPDIR", &scratch.to_string_lossy()));
    settings.extend(QUIET_TOOLS.map(|(name, value)| variable(name, value)));
    settings
}

/// The paths to open so that Codex makes no placeholders in these folders of git's, where the names mean nothing.
///
/// Codex notes in `$TMPDIR` which placeholders are in use, and each unattended worker has its own `$TMPDIR`. So one worker
/// would remove a placeholder while another's sandbox is starting, which then fails.
fn paths_without_placeholder(shared: &[PathBuf]) -> Vec<PathBuf> {
    shared.iter().flat_map(|dir| PROTECTED_NAMES.map(|name| dir.join(name))).collect()
}

fn open_for_work(profile: &mut Profile, writable: &[PathBuf], read_only: &[PathBuf]) {
    if !profile.can_write() {
        profile.open_workspace();
    }
    writable.iter().for_each(|path| profile.set(path, Access::Write));
    read_only.iter().for_each(|path| profile.set(path, Access::Read));
}

/// Codex runs a command outside its sandbox if one of the user's rules allows that command, unless
/// the profile denies some path. So this denies the file of Codex's sign-in, which no command needs.
fn keep_commands_inside(profile: &mut Profile, env: &Environment) {
    profile.set(&FACTS.home.locate(env).join("auth.json"), Access::Deny);
}

/// The flags that let a command serve on its ports, for which it would otherwise have to ask to
/// leave the sandbox. They open only the command's own loopback.
///
/// There are none if the user has configured the network, if the proxy cannot be switched on, or on
/// macOS, where a command would share the machine's loopback.
fn loopback_flags(agent: &Agent, own: &Layers, env: &Environment) -> Vec<String> {
    let is_configured = Profile::selected(own).is_some()
        || own.each(&["sandbox_workspace_write", "network_access"]).next().is_some()
        || own.each(&["features", "network_proxy"]).next().is_some()
        || find_option(&agent.extra_args, &["--enable", "--disable"]).is_some();
    if is_configured || !cfg!(target_os = "linux") {
        return Vec::new();
    }
    let settings = [
        PROXY_ON,
        "features.network_proxy.allow_local_binding=true",
        "sandbox_workspace_write.network_access=true",
    ];
    let quiet = QUIET_TOOLS.map(|(name, value)| variable(name, value));
    let flags = as_flags(settings.map(String::from).into_iter().chain(quiet));
    let listing = Process::from_argv(&agent.profile.launcher(FACTS.name), env)
        .args(&flags)
        .args(["features", "list"])
        .current_dir(Path::new("/"))
        .output(QUERY_TIMEOUT);
    let is_proxy_on = listing.is_ok_and(|listing| {
        let is_on = |line: &str| line.starts_with("network_proxy ") && line.ends_with(" true");
        String::from_utf8_lossy(&listing.stdout).lines().any(is_on)
    });
    if is_proxy_on { flags } else { Vec::new() }
}

/// The setting that gives each of Codex's commands a variable.
pub fn variable(name: &str, value: &str) -> String {
    format!("shell_environment_policy.set.{name}={}", Value::from(value))
}

/// Puts `-c` before each of `settings`.
pub fn as_flags(settings: impl IntoIterator<Item = String>) -> Vec<String> {
    settings.into_iter().flat_map(|setting| ["-c".into(), setting]).collect()
}
