//! Builds Claude Code's command line. fleet passes all its settings as arguments, so they apply to
//! this launch only, and the user's settings files are never edited.

use std::path::Path;

use fleet_model::text::shell_words;
use fleet_model::{Agent, ProfileSource};
use serde_json::{Map, Value, json};

use super::FACTS;
use super::settings::{Settings, account_settings};
use crate::agents::Invocation;
use crate::config::ClaudeMode;

/// The events for which Claude Code is to run `fleet hook`. See `hooks::Hook`.
const HOOKS: [&str; 5] =
    ["SessionStart", "UserPromptSubmit", "PermissionRequest", "Stop", "StopFailure"];

/// Builds the command line of a worker in a pane.
pub fn argv(invocation: &Invocation, Settings { mode, allow }: &Settings) -> Vec<String> {
    let Invocation { spec, dir, fleet, .. } = invocation;
    let hook_command =
        shell_words(&[fleet.to_string_lossy(), "hook".into(), dir.0.to_string_lossy()]);
    let run_hook = json!([{ "hooks": [{ "type": "command", "command": hook_command }] }]);
    let hooks: Map<_, _> =
        HOOKS.iter().map(|event| (event.to_string(), run_hook.clone())).collect();
    let settings = json!({
        "hooks": hooks,
        "disableAllHooks": false,
        "statusLine": status_line(&hook_command, &FACTS.home.locate(invocation.env)),
        // The agent view would move the conversation out of the pane, into a daemon.
        "disableAgentView": true,
        "permissions": {
            "allow": allow,
            "additionalDirectories": invocation.extra_writable_dirs(),
        },
    });

    let mut argv = common_argv(&spec.agent, *mode, &settings);
    argv.push(format!("--name={}", spec.name));
    if let Some(conversation) = invocation.resume {
        argv.push(format!("--resume={}", conversation.id));
    }
    argv.extend(spec.agent.extra_args.iter().cloned());
    if let Some(line) = invocation.first_line {
        // Without `--`, a flag that takes a list would take the prompt as one of its values.
        argv.extend(["--".into(), line.into()]);
    }
    argv
}

/// The start of the command line, which workers and headless runs share.
pub(super) fn common_argv(agent: &Agent, mode: ClaudeMode, settings: &Value) -> Vec<String> {
    let mut argv = agent.profile.launcher(FACTS.name);
    argv.push(format!("--permission-mode={mode}"));
    if !agent.mcp {
        argv.push("--strict-mcp-config".into());
    }
    if let Some(model) = &agent.model {
        argv.push(format!("--model={model}"));
    }
    if let Some(effort) = &agent.effort {
        argv.push(format!("--effort={effort}"));
    }
    if agent.profile.source == ProfileSource::ClausonaApi {
        // An API profile may use a small model, whose context the full set of tools would crowd.
        argv.push("--tools=Bash,Read,Edit,Write,Grep,Glob".into());
    }
    argv.push(format!("--settings={settings}"));
    argv
}

/// Builds the `statusLine` setting. Claude Code gives the account's usage only to the status line
/// command. So fleet's command copies its input to `fleet hook`, and then to the account's own
/// status line command, whose output is what the user sees.
fn status_line(hook_command: &str, home: &Path) -> Value {
    let mut setting = account_settings(home)["statusLine"].take();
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
