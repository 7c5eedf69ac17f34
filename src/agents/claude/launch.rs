//! Claude Code's command line. Everything is set for this launch; its settings are never edited.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::{HOME, PROGRAM};
use crate::agents::Invocation;
use crate::system::files;
use fleet_model::text::shell_words;
use fleet_model::{Agent, ClaudeMode, ProfileSource};

/// A suggestion in the prompt would be one Enter away from being sent.
pub const VARIABLES: [(&str, &str); 1] = [("CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION", "false")];

const HOOKS: [&str; 5] =
    ["SessionStart", "UserPromptSubmit", "PermissionRequest", "Stop", "StopFailure"];

pub fn argv(invocation: &Invocation, mode: ClaudeMode, allow: &[String]) -> Vec<String> {
    let Invocation { spec, dir, fleet, .. } = invocation;
    let hook = shell_words(&[fleet.to_string_lossy(), "hook".into(), dir.0.to_string_lossy()]);
    let run_hook = json!([{ "hooks": [{ "type": "command", "command": hook }] }]);
    let hooks: Map<_, _> =
        HOOKS.iter().map(|event| (event.to_string(), run_hook.clone())).collect();
    let settings = json!({
        "hooks": hooks,
        "disableAllHooks": false,
        "statusLine": status_line(&hook, &HOME.locate(invocation.env)),
        // The agent view moves the conversation to a daemon, out of the pane.
        "disableAgentView": true,
        "permissions": { "allow": allow, "additionalDirectories": invocation.further_dirs() },
    });

    let mut argv = common_argv(&spec.agent, mode, &settings);
    argv.push(format!("--name={}", spec.name));
    argv.extend(invocation.resume.map(|conversation| format!("--resume={}", conversation.id)));
    argv.extend(spec.agent.extra_args.iter().cloned());
    // Flags that take lists would swallow the line.
    argv.extend(invocation.first_line.into_iter().flat_map(|line| ["--".into(), line.into()]));
    argv
}

pub(super) fn common_argv(agent: &Agent, mode: ClaudeMode, settings: &Value) -> Vec<String> {
    let mut argv = agent.profile.launcher(PROGRAM);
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
    let mut line = Some(own_settings(home)["statusLine"].take())
        .filter(|own| own["command"].is_string())
        .unwrap_or_else(|| json!({ "type": "command", "command": ":" }));
    let own = line["command"].as_str().unwrap_or_default();
    let tell = r#"printf '%s\n' "$told" |"#;
    line["command"] = format!("told=$(cat); {tell} {hook}; {tell} (\n{own}\n)").into();
    line
}

pub fn allow_rules(checks: &[String]) -> impl Iterator<Item = String> {
    let exact = |check: &String| {
        let literal = check.replace('\\', r"\\").replace('(', r"\(").replace(')', r"\)");
        format!("Bash({literal})")
    };
    // In a rule, `*` would allow far more than the check.
    let checks = checks.iter().filter(|check| !check.contains('*')).map(exact);
    ["Bash(git add:*)", "Bash(git commit:*)"].map(String::from).into_iter().chain(checks)
}

/// The mode that the account's own settings name.
pub fn own_mode(home: &Path) -> Option<ClaudeMode> {
    own_settings(home)["permissions"]["defaultMode"].as_str()?.parse().ok()
}

fn own_settings(home: &Path) -> Value {
    let text = files::read_text(&home.join("settings.json"), 1 << 24).unwrap_or_default();
    Value::Object(serde_json::from_str(&text).unwrap_or_default())
}
