//! Builds Claude Code's command line. fleet passes all its settings as arguments, so they apply to
//! this launch only, and the user's settings files are never edited.

use std::collections::BTreeMap;
use std::path::Path;

use fleet_model::text::shell_words;
use fleet_model::{Agent, ProfileSource, add_new};
use serde_json::{Map, Value, json};

use super::layers::{Layers, MANAGED_DIR, SettingsArgument, merge};
use super::settings::{Settings, check_rule};
use super::{FACTS, sandbox};
use crate::agents::arguments::find_option;
use crate::agents::sandbox::{QUIET_TOOLS, git_variables};
use crate::agents::{Invocation, spell_out};
use crate::briefs;
use crate::config::ClaudeMode;
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::home::WorkerDir;
use crate::system::files;

/// The events for which Claude Code is to run `fleet hook`. See `hooks::Hook`.
const HOOKS: [&str; 5] =
    ["SessionStart", "UserPromptSubmit", "PermissionRequest", "Stop", "StopFailure"];

/// The arguments that switch every hook off.
const ARGS_WITHOUT_HOOKS: [&str; 2] = ["--bare", "--safe-mode"];

/// The tools of an agent that may only read. A mode alone would not be enough, because the user's
/// own allow rules apply in every mode.
pub(super) const READING_TOOLS: &str = "Read,Grep,Glob";

/// With nothing to approve a command, Claude Code runs only those that read, such as `git log`.
const READING_TOOLS_AND_SHELL: &str = "Read,Grep,Glob,Bash";

/// The tools of an API profile. It may use a small model, whose context all the tools would crowd.
const BASIC_TOOLS: &str = "Bash,Read,Edit,Write,Grep,Glob";

/// Builds the command line of a worker in a pane.
pub fn argv(invocation: &Invocation, Settings { mode, allow }: &Settings) -> Result<Vec<String>> {
    let Invocation { spec, dir, env, .. } = invocation;
    let agent = &spec.agent;
    if let Some(arg) = find_option(&agent.extra_args, &ARGS_WITHOUT_HOOKS) {
        let problem = format!("{arg} switches off the hooks by which fleet follows claude");
        return Err(Error::new(Code::Usage, problem).hint("leave it out"));
    }
    let folders = invocation.project_folders();
    let argument = SettingsArgument::take(&agent.extra_args, &folders)?;
    let own = Layers::read(&FACTS.home.locate(env), &folders, &argument.settings);

    let mut allow = allow.clone();
    if !agent.is_read_only {
        // The task may have gained checks since it was spawned, and its brief may spell one with
        // a `cd` in front.
        let typed = spec.checks().into_iter().map(|check| briefs::as_typed(check, spec));
        add_new(&mut allow, typed.map(|command| check_rule(&command)));
    }
    let mut settings = pane_settings(invocation, &allow, &own);
    let is_confined = agent.is_unattended && !agent.is_read_only;
    if is_confined || (has_sandbox(&own) && !agent.is_read_only) {
        merge(&mut settings, commit_settings(invocation, &own)?);
    }
    if is_confined {
        merge(&mut settings, sandbox::unattended_settings(invocation, &own));
    }
    // If two hooks change a command, only one change is kept, and the user's may be a guard.
    if own.value("/hooks/PreToolUse").is_none() {
        settings["hooks"]["PreToolUse"] = spell_out::hook_entry(&hook_command(invocation));
    }
    let tools = if agent.is_read_only {
        Some(if may_approve_commands(&own) { READING_TOOLS } else { READING_TOOLS_AND_SHELL })
    } else {
        small_tool_set(agent).or(is_confined.then_some(sandbox::TOOLS))
    };

    let mut argv = common_argv(agent, *mode, tools);
    argv.push(settings_flag(&argument, settings, dir)?);
    argv.push(format!("--name={}", spec.name));
    if let Some(conversation) = invocation.resume {
        argv.push(format!("--resume={}", conversation.id));
    }
    argv.extend(argument.other_args);
    if let Some(line) = invocation.first_line {
        // Without `--`, a flag that takes a list would take the prompt as one of its values.
        argv.extend(["--".into(), line.into()]);
    }
    Ok(argv)
}

/// Whether the user's settings have a rule, a hook or a sandbox that can approve a shell command.
fn may_approve_commands(own: &Layers) -> bool {
    own.list("/permissions/allow").iter().any(|rule| rule.starts_with("Bash"))
        || own.value("/hooks/PreToolUse").is_some()
        || has_sandbox(own)
}

/// The settings that every worker in a pane has.
fn pane_settings(invocation: &Invocation, allow: &[String], own: &Layers) -> Value {
    let hook_command = hook_command(invocation);
    let run_hook = json!([{ "hooks": [{ "type": "command", "command": hook_command }] }]);
    let hooks: Map<_, _> =
        HOOKS.iter().map(|event| (event.to_string(), run_hook.clone())).collect();
    json!({
        "hooks": hooks,
        "disableAllHooks": false,
        "statusLine": status_line(&hook_command, own),
        // The agent view would move the conversation out of the pane, into a daemon.
        "disableAgentView": true,
        "permissions": {
            "allow": allow,
            // This tool would take the worker, and its commits, out of the task's worktree.
            "deny": ["EnterWorktree"],
            "additionalDirectories": invocation.extra_writable_dirs(),
        },
    })
}

/// The command that each of fleet's hooks runs.
fn hook_command(Invocation { dir, fleet, .. }: &Invocation) -> String {
    shell_words(&[fleet.to_string_lossy(), "hook".into(), dir.0.to_string_lossy()])
}

/// Whether the user's own settings switch the sandbox on.
fn has_sandbox(own: &Layers) -> bool {
    own.value("/sandbox/enabled") == Some(&Value::Bool(true))
}

/// The settings with which a worker can commit from inside the sandbox.
///
/// They make the worker's git ignore the sandbox's placeholders. Git takes only one file of global
/// ignore rules, so the user's own are copied into it. No git but the worker's reads that file.
fn commit_settings(invocation: &Invocation, own: &Layers) -> Result<Value> {
    let Invocation { spec, dir, env, .. } = invocation;
    let git = (invocation.git_access)()?;
    let ignores = dir.0.join("gitignore");
    let users_rules = Repo::new(&spec.repo, env).global_ignore_rules()?;
    write_unless_dry_run(&ignores, &(sandbox::placeholder_rules(spec, own) + &users_rules))?;
    let mut git_settings = git.settings;
    git_settings.push(("core.excludesFile", ignores.to_string_lossy().into()));
    let quiet = QUIET_TOOLS.map(|(name, value)| (name.into(), value.into()));
    let variables: BTreeMap<_, _> =
        git_variables(env, &git_settings).into_iter().chain(quiet).collect();
    // The sandbox opens the git folder by itself only if the agent starts at the worktree's top.
    let filesystem = json!({ "allowWrite": git.writable, "denyWrite": git.read_only });
    Ok(json!({ "env": variables, "sandbox": { "filesystem": filesystem } }))
}

/// The start of the command line, which workers and headless runs share. With no list of `tools`,
/// the agent has them all.
pub(super) fn common_argv(agent: &Agent, mode: ClaudeMode, tools: Option<&str>) -> Vec<String> {
    let mut argv = agent.profile.launcher(FACTS.name);
    argv.push(format!("--permission-mode={mode}"));
    if !agent.mcp {
        argv.push(flag_without_mcp(Path::new(MANAGED_DIR)).into());
    }
    if let Some(model) = &agent.model {
        argv.push(format!("--model={model}"));
    }
    if let Some(effort) = &agent.effort {
        argv.push(format!("--effort={effort}"));
    }
    argv.extend(tools.map(|tools| format!("--tools={tools}")));
    argv
}

/// The tools that the agent's profile is limited to. `None` for most profiles.
pub(super) fn small_tool_set(agent: &Agent) -> Option<&'static str> {
    (agent.profile.source == ProfileSource::ClausonaApi).then_some(BASIC_TOOLS)
}

/// The flag that keeps MCP tools from the agent. Claude Code refuses to start without the servers
/// that an organization has deployed, so those start, and only their tools are withheld.
fn flag_without_mcp(managed_dir: &Path) -> &'static str {
    if managed_dir.join("managed-mcp.json").exists() {
        "--disallowedTools=mcp__*"
    } else {
        "--strict-mcp-config"
    }
}

/// Builds the one `--settings` flag, from the user's own argument and then fleet's `settings`.
pub(super) fn settings_flag(
    users: &SettingsArgument,
    settings: Value,
    dir: &WorkerDir,
) -> Result<String> {
    let mut merged = users.settings.clone();
    merge(&mut merged, settings);
    if !users.is_from_file {
        return Ok(format!("--settings={merged}"));
    }
    let file = dir.0.join("settings.json");
    write_unless_dry_run(&file, &merged.to_string())?;
    Ok(format!("--settings={}", file.display()))
}

/// Writes a file in the worker's folder. A dry run has no such folder.
fn write_unless_dry_run(file: &Path, text: &str) -> Result<()> {
    if file.parent().is_some_and(Path::exists) { files::replace(file, text) } else { Ok(()) }
}

/// Builds the `statusLine` setting. Claude Code gives the account's usage only to the status line
/// command. So fleet's command copies its input to `fleet hook`, and then to the user's own status
/// line command, whose output is what the user sees.
fn status_line(hook_command: &str, own: &Layers) -> Value {
    let mut setting = own.value("/statusLine").cloned().unwrap_or_default();
    if !setting["command"].is_string() {
        setting = json!({ "type": "command", "command": ":" });
    }
    let own_command = setting["command"].as_str().unwrap_or_default();
    let pipe_input = r#"printf '%s\n' "$told" |"#;
    setting["command"] =
        format!("told=$(cat); {pipe_input} {hook_command}; {pipe_input} (\n{own_command}\n)")
            .into();
    setting
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flag_that_claude_refuses_beside_managed_servers_is_left_out() {
        let managed = tempfile::tempdir().unwrap();
        assert_eq!(flag_without_mcp(managed.path()), "--strict-mcp-config");
        std::fs::write(managed.path().join("managed-mcp.json"), "{}").unwrap();
        assert_eq!(flag_without_mcp(managed.path()), "--disallowedTools=mcp__*");
    }
}
