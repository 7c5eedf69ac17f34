//! The adapter for Claude Code.
//!
//! `settings`, `sandbox`, `launch` and `headless` decide how it is started, given the user's own
//! settings in `layers`. `observer` follows it, by combining what `transcript`, `hooks`, `status`
//! and `dialogs` read. `trust` answers its first dialog, `quota` and `figures` parse its usage and
//! cost, and `history` reads a conversation back.

mod dialogs;
mod errors;
pub(super) mod figures;
mod headless;
mod history;
mod hooks;
mod keybindings;
mod launch;
mod layers;
mod observer;
mod quota;
mod sandbox;
mod scripted;
mod settings;
mod status;
#[cfg(test)]
mod tests;
mod transcript;
mod transcript_file;
mod trust;

use std::path::PathBuf;

use fleet_model::{Agent, Conversation, Spec};
use fleet_process::Environment;
use serde_json::Value;
use settings::Settings;

use super::adapter::{AgentAdapter, AgentFacts, OwnSettings, Permissions, SettingsRequest};
use super::environment::AgentHome;
use super::headless::{Attempt, Exit, Report};
use super::history::{Step, StepVisitor};
use super::installed::query;
use super::scripted::ScriptedApi;
use super::{Invocation, Observation, Observer};
use crate::error::Result;
use crate::home::WorkerDir;
use crate::system::tail::Tail;

const FACTS: AgentFacts = AgentFacts {
    name: "claude",
    install_command: "npm install -g @anthropic-ai/claude-code",
    sign_in_command: "claude auth login",
    tested_with: "2.1.358",
    version_marker: "(Claude Code)",
    oldest_release: None,
    home: AgentHome {
        variable: "CLAUDE_CONFIG_DIR",
        default: ".claude",
        transcripts_dir: "projects",
        transcript_depth: 3,
    },
    variable_prefix: "CLAUDE_",
    caller_marker: "CLAUDECODE",
    session_variables: &[
        "CLAUDECODE",
        "CLAUDE_CODE_CHILD_NOTES_DIR",
        // A worker that inherited this variable would write no transcript.
        "CLAUDE_CODE_CHILD_SESSION",
        "CLAUDE_CODE_ENTRYPOINT",
        "CLAUDE_CODE_EXECPATH",
        "CLAUDE_CODE_MESSAGING_SOCKET",
        "CLAUDE_CODE_MESSAGING_TOKEN",
        "CLAUDE_CODE_PERSONS_COREDUMP_FILTER",
        "CLAUDE_CODE_SESSION_ATTENDED",
        "CLAUDE_CODE_SESSION_ID",
        "CLAUDE_CODE_SSE_PORT",
        "CLAUDE_CODE_STARTER_READS_FOLDER_SETTINGS",
        "CLAUDE_EFFORT",
        "CLAUDE_ENV_FILE",
        "CLAUDE_PID",
        "CLAUDE_PROJECT_DIR",
    ],
    sets_no_color: false,
    account_variables: &[
        "ANTHROPIC_",
        "AWS_BEARER_TOKEN_BEDROCK",
        "CLAUDE_BG_AUTH_",
        "CLAUDE_CODE_ACCOUNT_UUID",
        "CLAUDE_CODE_API_",
        "CLAUDE_CODE_CUSTOM_OAUTH_URL",
        "CLAUDE_CODE_GATEWAY_TOKEN",
        "CLAUDE_CODE_HOST_AUTH_",
        "CLAUDE_CODE_HOST_CREDS_",
        "CLAUDE_CODE_OAUTH_",
        "CLAUDE_CODE_ORGANIZATION_UUID",
        "CLAUDE_CODE_PROVIDER_",
        "CLAUDE_CODE_SESSION_ACCESS_TOKEN",
        // These are listed one by one, because other `CLAUDE_CODE_USE_` variables choose features.
        "CLAUDE_CODE_USE_ANTHROPIC_",
        "CLAUDE_CODE_USE_BEDROCK",
        "CLAUDE_CODE_USE_FOUNDRY",
        "CLAUDE_CODE_USE_GATEWAY",
        "CLAUDE_CODE_USE_MANTLE",
        "CLAUDE_CODE_USE_VERTEX",
        "CLAUDE_CODE_WEBSOCKET_AUTH_",
        "CLAUDE_CONFIG_DIR",
        "CLAUDE_SECURESTORAGE_CONFIG_DIR",
        "CLAUDE_SESSION_INGRESS_TOKEN",
    ],
    // A suggestion in the prompt would be one Enter away from being sent.
    worker_variables: &[("CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION", "false")],
};

/// Claude Code's entry in the list of built-in agents.
pub struct Claude;

impl AgentAdapter for Claude {
    fn facts(&self) -> &AgentFacts {
        &FACTS
    }

    fn choose_settings(&self, request: &SettingsRequest) -> Result<Value> {
        Ok(serde_json::json!(Settings::choose(request)?))
    }

    fn permissions(&self, agent: &Agent) -> Result<Permissions> {
        Ok(Settings::of(agent)?.permissions())
    }

    fn ensure_sandbox(&self, _: &Agent, env: &Environment) -> Result<()> {
        sandbox::ensure_available(env)
    }

    fn sandbox_warnings(&self, _: &Agent, own: &OwnSettings) -> Result<Vec<String>> {
        Ok(sandbox::warnings(&layers::Layers::of(own)?))
    }

    fn argv(&self, invocation: &Invocation) -> Result<Vec<String>> {
        launch::argv(invocation, &Settings::of(&invocation.spec.agent)?)
    }

    fn observer(
        &self,
        spec: &Spec,
        dir: &WorkerDir,
        env: &Environment,
        resume: Option<&Conversation>,
    ) -> Box<dyn Observer> {
        Box::new(observer::ClaudeObserver::new(spec, dir, env, resume))
    }

    fn transcript_files(&self, conversation: &Conversation) -> Vec<PathBuf> {
        vec![conversation.record.clone()]
    }

    fn replay(&self, mut lines: Tail, visit: &mut dyn FnMut(Observation)) {
        let mut turns = transcript::Turns::default();
        lines.read(|line| turns.read(line).into_iter().for_each(&mut *visit));
    }

    fn read_steps(&self, transcript: Tail, visit: &mut StepVisitor) {
        history::read(transcript, visit);
    }

    fn read_headless_calls(&self, output: Tail, visit: &mut StepVisitor) {
        history::read(output, &mut |at, step| {
            if matches!(step, Step::ToolCall { .. }) {
                visit(at, step);
            }
        });
    }

    fn is_from_model(&self, line: &Value) -> bool {
        line["type"] == "assistant" && line["isApiErrorMessage"] != true
    }

    fn headless_argv(&self, attempt: &Attempt) -> Result<Vec<String>> {
        headless::argv(attempt, &Settings::of(attempt.agent)?)
    }

    fn headless_report(&self, _: &Attempt, output: Tail, _: &Exit) -> Report {
        headless::read(output)
    }

    fn sign_in(&self, env: &Environment) -> Option<String> {
        let status: Value =
            serde_json::from_str(&query(FACTS.name, &["auth", "status"], env)?).ok()?;
        let method = status["authMethod"].as_str().unwrap_or("its own means");
        (status["loggedIn"] == true).then(|| format!("signed in by {method}"))
    }

    fn scripted_api(&self) -> Option<&'static dyn ScriptedApi> {
        Some(&scripted::MessagesApi)
    }

    fn sandbox_remedy(&self, env: &Environment) -> Option<String> {
        sandbox::remedy(env)
    }
}
