//! Codex's command line. Everything is set for this launch; its settings are never edited.

use super::settings::Settings;
use crate::config::CodexSandbox;
use fleet_process::Process;
use std::path::Path;

use serde::Deserialize;
use toml::{Table, Value};

use super::FACTS;
use crate::agents::Invocation;
use crate::error::{Code, Error, IoContext, Result};
use fleet_model::Agent;
use fleet_model::text::last_lines;
use fleet_process::Environment;

const OF_THE_TERMINAL: [&str; 2] = [
    // The update dialog's default runs `npm install -g`.
    "check_for_update_on_startup=false",
    // The title is the only sign of an approval prompt, and names the thread.
    r#"tui.terminal_title=["activity","run-state","thread-id"]"#,
];

pub fn argv(
    invocation: &Invocation,
    Settings { approval, sandbox }: Settings,
) -> Result<Vec<String>> {
    let Invocation { spec, env, .. } = invocation;
    let agent = &spec.agent;
    let mut argv = agent.profile.launcher(FACTS.name);
    argv.extend(invocation.resume.into_iter().flat_map(|it| ["resume".into(), it.id.clone()]));
    // Under the daemon a turn outlives its pane, and tools get the daemon's environment.
    argv.extend(["--no-daemon".into(), format!("--ask-for-approval={approval}")]);
    argv.extend(OF_THE_TERMINAL.into_iter().flat_map(|setting| ["-c".into(), setting.into()]));
    let folder = spec.folder();
    let own = spec.dir.as_ref().map(|_| folder.as_path());
    let folders: Vec<_> =
        own.into_iter().chain([spec.worktree.as_path(), &spec.repo.root]).collect();
    argv.extend(common_flags(agent, sandbox, env, &folders, true)?);
    if sandbox == CodexSandbox::WorkspaceWrite {
        let writable = (invocation.git_dirs)()?.into_iter().chain(invocation.further_dirs());
        argv.extend(writable.map(|dir| format!("--add-dir={}", dir.display())));
    }
    argv.extend(agent.extra_args.iter().cloned());
    argv.extend(invocation.first_line.into_iter().flat_map(|line| ["--".into(), line.into()]));
    Ok(argv)
}

/// The agent will run in the first of `folders`.
pub(super) fn common_flags(
    agent: &Agent,
    sandbox: CodexSandbox,
    env: &Environment,
    folders: &[&Path],
    trusts_them: bool,
) -> Result<Vec<String>> {
    // A dotted key is silently ignored; only a whole table works.
    let trusted =
        folders.iter().filter(|_| trusts_them).map(|path| path.to_string_lossy().into_owned());
    let trust = format!("projects={}", each_set(trusted, "trust_level", "trusted".into()));

    let mut settings = vec![
        "agents.enabled=false".to_owned(),
        // A login shell resets PATH, so commands would lose the caller's tools and virtual environment.
        "allow_login_shell=false".to_owned(),
    ];
    // Hooks could stop it at a review that is the person's to make.
    let mut disabled = vec!["hooks"];
    if !agent.mcp {
        // `mcp_servers={}` is merged into the configuration, and so switches nothing off.
        let servers = mcp_servers(agent, env, folders, &trust)?;
        settings.push(format!("mcp_servers={}", each_set(servers, "enabled", false.into())));
        disabled.extend(BRING_MCP_SERVERS);
    }
    settings.push(trust);
    let effort = agent.effort.as_deref().map(Value::from);
    settings.extend(effort.map(|effort| format!("model_reasoning_effort={effort}")));

    let mut flags = vec![format!("--sandbox={sandbox}")];
    flags.extend(disabled.iter().map(|feature| format!("--disable={feature}")));
    flags.extend(settings.into_iter().flat_map(|setting| ["-c".into(), setting]));
    flags.extend(agent.model.iter().map(|model| format!("--model={model}")));
    Ok(flags)
}

/// Features with MCP servers of their own, which are not under `mcp_servers`.
const BRING_MCP_SERVERS: [&str; 2] = ["apps", "plugins"];

/// `{name = {key = value}, …}`
fn each_set(names: impl IntoIterator<Item = String>, key: &str, value: Value) -> Value {
    let setting = Value::Table(Table::from_iter([(key.into(), value)]));
    Value::Table(names.into_iter().map(|name| (name, setting.clone())).collect())
}

/// Codex is asked, since servers come from several layers of configuration.
fn mcp_servers(
    agent: &Agent,
    env: &Environment,
    folders: &[&Path],
    trust: &str,
) -> Result<Vec<String>> {
    #[derive(Deserialize)]
    struct Server {
        name: String,
    }
    let launcher = agent.profile.launcher(FACTS.name);
    let output = Process::from_argv(&launcher, env)
        .args(BRING_MCP_SERVERS.map(|feature| format!("--disable={feature}")))
        .args(["-c", trust, "mcp", "list", "--json"])
        .current_dir(folders.iter().find(|folder| folder.exists()).unwrap_or(&folders[0]))
        .output(crate::agents::ANSWER_WITHIN)
        .cannot("run codex")?;
    let servers: Vec<Server> = serde_json::from_slice(&output.stdout).map_err(|_| {
        let said = last_lines(&String::from_utf8_lossy(&output.stderr), 8);
        Error::new(Code::LaunchFailed, format!("codex could not list its MCP servers: {said}"))
            .hint("run `codex mcp list` to see the fault")
    })?;
    Ok(servers.into_iter().map(|server| server.name).collect())
}
