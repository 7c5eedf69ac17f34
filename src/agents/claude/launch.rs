//! Claude Code's command line. Everything is set for this launch; its settings are never edited.

use serde_json::{Map, Value, json};

use super::{HOME, PROGRAM};
use crate::agents::Invocation;
use crate::model::ClaudeMode;
use crate::system::{Environment, files};
use crate::text::shell_words;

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
        // The agent view moves the conversation to a daemon, out of the pane.
        "disableAgentView": true,
        "permissions": { "allow": allow, "additionalDirectories": [invocation.scratch] },
    });

    let agent = &spec.agent;
    let mut argv =
        vec![PROGRAM.into(), format!("--permission-mode={mode}"), format!("--name={}", spec.name)];
    argv.extend((!agent.mcp).then(|| "--strict-mcp-config".into()));
    argv.extend(agent.model.iter().map(|model| format!("--model={model}")));
    argv.extend(agent.effort.iter().map(|effort| format!("--effort={effort}")));
    argv.extend(invocation.resume.map(|conversation| format!("--resume={}", conversation.id)));
    argv.push(format!("--settings={settings}"));
    argv.extend(agent.extra_args.iter().cloned());
    // Flags that take lists would swallow the line.
    argv.extend(invocation.first_line.into_iter().flat_map(|line| ["--".into(), line.into()]));
    argv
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
pub fn own_mode(env: &Environment) -> Option<ClaudeMode> {
    let text = files::read_text(&HOME.locate(env).join("settings.json"), 1 << 24).ok()?;
    serde_json::from_str::<Value>(&text).ok()?["permissions"]["defaultMode"].as_str()?.parse().ok()
}
