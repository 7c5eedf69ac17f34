//! Builds Codex's command line. fleet passes all its settings as arguments, so they apply to this
//! launch only, and the user's config.toml is never edited.

use std::path::PathBuf;

use fleet_model::Agent;
use fleet_model::text::last_lines;
use fleet_process::{Environment, Process};
use serde::Deserialize;
use toml::{Table, Value};

use super::layers::Layers;
use super::sandbox::{self, as_flags};
use super::settings::Settings;
use super::{FACTS, hooks};
use crate::agents::{Invocation, QUERY_TIMEOUT};
use crate::error::{Code, Error, IoContext, Result};

/// The settings that only a worker in a pane needs.
const PANE_SETTINGS: [&str; 2] = [
    // The update dialog's default choice would run `npm install -g`.
    "check_for_update_on_startup=false",
    // The observer needs the title, which names the thread and is the only sign of an approval
    // prompt.
    r#"tui.terminal_title=["activity","run-state","thread-id"]"#,
];

/// Features that bring MCP servers of their own, which are not listed under `mcp_servers`.
const FEATURES_WITH_MCP_SERVERS: [&str; 2] = ["apps", "plugins"];

/// Whether a launch tells Codex to trust the folders that it works in.
#[derive(Clone, Copy)]
pub(super) enum FolderTrust {
    Granted,
    /// Codex trusts only what the account's own configuration says.
    Unchanged,
}

/// Builds the command line of a worker in a pane.
pub fn argv(invocation: &Invocation, settings: Settings) -> Result<Vec<String>> {
    let Invocation { spec, env, .. } = invocation;
    let agent = &spec.agent;
    let mut argv = agent.profile.launcher(FACTS.name);
    if let Some(conversation) = invocation.resume {
        argv.extend(["resume".into(), conversation.id.clone()]);
    }
    // Under Codex's daemon, a turn would outlive its pane, and tools would get the daemon's
    // environment in place of the worker's.
    argv.push("--no-daemon".into());
    if !settings.keeps_own_approval {
        argv.push(format!("--ask-for-approval={}", settings.approval));
    }
    argv.extend(as_flags(PANE_SETTINGS.map(String::from)));
    let folders = invocation.project_folders();
    let own = Layers::read(&FACTS.home.locate(env), &folders, &agent.extra_args);
    let common = common_flags(agent, env, &folders, FolderTrust::Granted)?;
    if hooks::should_disable(agent, env, &folders, &own, &common)? {
        argv.push("--disable=hooks".into());
    }
    argv.extend(common);
    argv.extend(agent.extra_args.iter().cloned());
    argv.extend(sandbox::pane_flags(invocation, settings.approval, settings.sandbox, &own)?);
    if let Some(line) = invocation.first_line {
        argv.extend(["--".into(), line.into()]);
    }
    Ok(argv)
}

/// The flags that workers and headless runs share. The agent will run in the first of `folders`.
/// Unless the task wants MCP servers, this runs Codex once to list the servers to switch off.
pub(super) fn common_flags(
    agent: &Agent,
    env: &Environment,
    folders: &[PathBuf],
    trust: FolderTrust,
) -> Result<Vec<String>> {
    let trusted_folders = match trust {
        FolderTrust::Granted => folders,
        FolderTrust::Unchanged => &[],
    };
    let trusted = trusted_folders.iter().map(|path| path.to_string_lossy().into_owned());
    // Codex silently ignores a dotted key here, so the whole table is given.
    let trust_setting =
        format!("projects={}", table_for_each(trusted, "trust_level", "trusted".into()));

    let mut settings = vec![
        "agents.enabled=false".to_owned(),
        // A login shell resets PATH, so commands would lose the caller's tools and virtual
        // environment.
        "allow_login_shell=false".to_owned(),
    ];
    let mut flags = Vec::new();
    if !agent.mcp {
        // Each server is disabled by name. Codex would merge `mcp_servers={}` into its
        // configuration, so that would switch nothing off.
        let servers = mcp_servers(agent, env, folders, &trust_setting)?;
        settings.push(format!("mcp_servers={}", table_for_each(servers, "enabled", false.into())));
        flags.extend(FEATURES_WITH_MCP_SERVERS.map(|feature| format!("--disable={feature}")));
    }
    settings.push(trust_setting);
    if let Some(effort) = agent.effort.as_deref() {
        settings.push(format!("model_reasoning_effort={}", Value::from(effort)));
    }

    flags.extend(as_flags(settings));
    if let Some(model) = &agent.model {
        flags.push(format!("--model={model}"));
    }
    Ok(flags)
}

/// Builds the TOML table `{name = {key = value}, …}`, with an entry for each of `names`.
fn table_for_each(names: impl IntoIterator<Item = String>, key: &str, value: Value) -> Value {
    let setting = Value::Table(Table::from_iter([(key.into(), value)]));
    Value::Table(names.into_iter().map(|name| (name, setting.clone())).collect())
}

/// Lists the names of the configured MCP servers. This asks Codex itself, because the servers come
/// from several layers of configuration. `trust_setting` is the launch's own, so the same layers
/// apply.
fn mcp_servers(
    agent: &Agent,
    env: &Environment,
    folders: &[PathBuf],
    trust_setting: &str,
) -> Result<Vec<String>> {
    #[derive(Deserialize)]
    struct Server {
        name: String,
    }
    let launcher = agent.profile.launcher(FACTS.name);
    let output = Process::from_argv(&launcher, env)
        .args(FEATURES_WITH_MCP_SERVERS.map(|feature| format!("--disable={feature}")))
        .args(["-c", trust_setting, "mcp", "list", "--json"])
        .current_dir(folders.iter().find(|folder| folder.exists()).unwrap_or(&folders[0]))
        .output(QUERY_TIMEOUT)
        .cannot("run codex")?;
    let servers: Vec<Server> = serde_json::from_slice(&output.stdout).map_err(|_| {
        let stderr = last_lines(&String::from_utf8_lossy(&output.stderr), 8);
        Error::new(Code::LaunchFailed, format!("codex could not list its MCP servers: {stderr}"))
            .hint("run `codex mcp list` to see what is wrong")
    })?;
    Ok(servers.into_iter().map(|server| server.name).collect())
}
