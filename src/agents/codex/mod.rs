//! The adapter for Codex. Codex calls a conversation a "thread", and its transcript a "rollout".
//!
//! `settings`, `sandbox`, `hooks`, `launch` and `headless` decide how it is started, given the user's
//! own configuration in `layers` and `profile`. `observer` follows it, with `sessions` to find the
//! rollout and `rollout` to read it.

mod headless;
mod history;
mod hooks;
mod keymap;
mod launch;
mod layers;
mod observer;
mod profile;
mod rollout;
mod sandbox;
mod scripted;
mod sessions;
mod settings;

use std::path::{Path, PathBuf};

use fleet_model::text::shell_words;
use fleet_model::{Agent, Conversation, Spec};
use fleet_process::Environment;
use serde_json::Value;
use settings::Settings;

use super::adapter::{AgentAdapter, AgentFacts, OwnSettings, Permissions, SettingsRequest};
use super::environment::AgentHome;
use super::headless::{Attempt, Exit, Report};
use super::history::StepVisitor;
use super::installed::query;
use super::release::OldestRelease;
use super::scripted::ScriptedApi;
use super::{Invocation, Observation, Observer};
use crate::error::Result;
use crate::home::WorkerDir;
use crate::system::tail::Tail;

const FACTS: AgentFacts = AgentFacts {
    name: "codex",
    install_command: "npm install -g @openai/codex",
    sign_in_command: "codex login",
    tested_with: "0.177.3",
    version_marker: "codex-cli",
    oldest_release: Some(OldestRelease { version: "0.156.0", introduced: "--no-daemon" }),
    home: AgentHome {
        variable: "CODEX_HOME",
        default: ".codex",
        transcripts_dir: "sessions",
        transcript_depth: 5,
    },
    variable_prefix: "CODEX_",
    caller_marker: "CODEX_THREAD_ID",
    session_variables: &[
        "CODEX_CI",
        "CODEX_SANDBOX",
        "CODEX_SANDBOX_NETWORK_DISABLED",
        "CODEX_SESSION_ID",
        "CODEX_THREAD_ID",
        "CODEX_TOOL_CALL_ID",
        "CODEX_VERSION",
    ],
    sets_no_color: true,
    account_variables: &["CODEX_ACCESS_TOKEN", "CODEX_API_KEY", "CODEX_HOME", "OPENAI_"],
    worker_variables: &[],
};

/// Codex's entry in the list of built-in agents.
pub struct Codex;

impl AgentAdapter for Codex {
    fn facts(&self) -> &AgentFacts {
        &FACTS
    }

    fn choose_settings(&self, request: &SettingsRequest) -> Result<Value> {
        Ok(serde_json::json!(Settings::choose(request)?))
    }

    fn permissions(&self, agent: &Agent) -> Result<Permissions> {
        Ok(Settings::of(agent)?.permissions())
    }

    fn ensure_sandbox(&self, agent: &Agent, env: &Environment) -> Result<()> {
        sandbox::ensure_available(agent, env)
    }

    fn sandbox_warnings(&self, agent: &Agent, own: &OwnSettings) -> Result<Vec<String>> {
        let own = layers::Layers::read(own.home, own.project, own.args);
        Ok(sandbox::warnings(Settings::of(agent)?.sandbox, &own))
    }

    fn argv(&self, invocation: &Invocation) -> Result<Vec<String>> {
        launch::argv(invocation, Settings::of(&invocation.spec.agent)?)
    }

    fn observer(
        &self,
        _: &Spec,
        _: &WorkerDir,
        env: &Environment,
        resume: Option<&Conversation>,
    ) -> Box<dyn Observer> {
        Box::new(observer::CodexObserver::new(env, resume))
    }

    fn transcript_files(&self, conversation: &Conversation) -> Vec<PathBuf> {
        let home = conversation.record.ancestors().nth(FACTS.home.transcript_depth);
        let rollouts = home.map(|home| sessions::rollouts(home, &conversation.id));
        let rollouts = rollouts.filter(|found| !found.is_empty());
        let rollouts = rollouts.unwrap_or_else(|| vec![conversation.clone()]);
        rollouts.into_iter().map(|rollout| rollout.record).collect()
    }

    fn replay(&self, mut lines: Tail, visit: &mut dyn FnMut(Observation)) {
        let mut turns = rollout::Turns::default();
        lines.read(|line| turns.read(line).into_iter().for_each(&mut *visit));
    }

    fn read_steps(&self, transcript: Tail, visit: &mut StepVisitor) {
        history::read(transcript, visit);
    }

    fn read_headless_calls(&self, output: Tail, visit: &mut StepVisitor) {
        history::read_headless(output, visit);
    }

    fn is_from_model(&self, line: &Value) -> bool {
        let item = &line["payload"];
        let is_call = item["type"].as_str().is_some_and(|kind| kind.ends_with("_call"));
        line["type"] == "response_item" && (item["role"] == "assistant" || is_call)
    }

    fn headless_argv(&self, attempt: &Attempt) -> Result<Vec<String>> {
        headless::argv(attempt, Settings::of(attempt.agent)?.sandbox)
    }

    fn headless_report(&self, attempt: &Attempt, output: Tail, _: &Exit) -> Report {
        headless::read(output, attempt.env)
    }

    /// A provider other than OpenAI needs no sign-in.
    fn sign_in(&self, env: &Environment) -> Option<String> {
        match settings::account_setting(&FACTS.home.locate(env), "model_provider") {
            Some(provider) if provider != "openai" => {
                Some(format!("using the provider {provider}"))
            }
            _ => query(FACTS.name, &["login", "status"], env).map(|_| "signed in".into()),
        }
    }

    fn scripted_api(&self) -> Option<&'static dyn ScriptedApi> {
        Some(&scripted::ResponsesApi)
    }

    fn sandbox_remedy(&self, env: &Environment) -> Option<String> {
        let rules = FACTS.home.locate(env).join("rules");
        let quoted = |path: &Path| shell_words(&[path.to_string_lossy()]);
        Some(format!(
            "Codex's sandbox keeps fleet from its state and from tmux. Run this command again \
             outside the sandbox (sandbox_permissions: \"require_escalated\"). To allow fleet for \
             good, the user can run this in a terminal and restart Codex:\n  mkdir -p {} && echo \
             'prefix_rule(pattern=[\"fleet\"], decision=\"allow\")' > {}",
            quoted(&rules),
            quoted(&rules.join("fleet.rules")),
        ))
    }
}
