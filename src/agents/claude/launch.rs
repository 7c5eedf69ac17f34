//! Claude Code's command line. Everything is set for this launch; its settings are never edited.

use super::settings::{Settings, accounts_own};
use crate::config::ClaudeMode;
use std::path::Path;

use serde_json::{Map, Value, json};

use super::FACTS;
use crate::agents::Invocation;
use fleet_model::text::shell_words;
use fleet_model::{Agent, ProfileSource};

const HOOKS: [&str; 5] =
    ["SessionStart", "UserPromptSubmit", "PermissionRequest", "Stop", "StopFailure"];

pub fn argv(invocation: &Invocation, Settings { mode, allow }: &Settings) -> Vec<String> {
    let Invocation { spec, dir, fleet, .. } = invocation;
    let hook = shell_words(&[fleet.to_string_lossy(), "hook".into(), dir.0.to_string_lossy()]);
    let run_hook = json!([{ "hooks": [{ "type": "command", "command": hook }] }]);
    let hooks: Map<_, _> =
        HOOKS.iter().map(|event| (event.to_string(), run_hook.clone())).collect();
    let settings = json!({
        "hooks": hooks,
        "disableAllHooks": false,
        "statusLine": status_line(&hook, &FACTS.home.locate(invocation.env)),
        // The agent view moves the conversation to a daemon, out of the pane.
        "disableAgentView": true,
        "permissions": { "allow": allow, "additionalDirectories": invocation.further_dirs() },
    });

    let mut argv = common_argv(&spec.agent, *mode, &settings);
    argv.push(format!("--name={}", spec.name));
    argv.extend(invocation.resume.map(|conversation| format!("--resume={}", conversation.id)));
    argv.extend(spec.agent.extra_args.iter().cloned());
    // Flags that take lists would swallow the line.
    argv.extend(invocation.first_line.into_iter().flat_map(|line| ["--".into(), line.into()]));
    argv
}

pub(super) fn common_argv(agent: &Agent, mode: ClaudeMode, settings: &Value) -> Vec<String> {
    let mut argv = agent.profile.launcher(FACTS.name);
    argv.push(format!("--permission-mode={mode}"));
    argv.extend((!agent.mcp).then(|| "--strict-mcp-config".into()));
    argv.extend(agent.model.iter().map(|model| format!("--model={model}")));
    argv.extend(agent.effort.iter().map(|effort| format!("--effort={effort}")));
    // The definitions of all the tools would crowd a small model's context.
    let is_api = agent.profile.source == ProfileSource::ClausonaApi;
    argv.extend(is_api.then(|| "--tools=Bash,Read,Edit,Write,Grep,Glob".into()));
    argv.push(format!("--settings={settings}"));
    argv
}

/// Only a status line is told how much of the account is used. The account's own still runs.
fn status_line(hook: &str, home: &Path) -> Value {
    let mut line = Some(accounts_own(home)["statusLine"].take())
        .filter(|own| own["command"].is_string())
        .unwrap_or_else(|| json!({ "type": "command", "command": ":" }));
    let own = line["command"].as_str().unwrap_or_default();
    let tell = r#"printf '%s\n' "$told" |"#;
    line["command"] = format!("told=$(cat); {tell} {hook}; {tell} (\n{own}\n)").into();
    line
}
