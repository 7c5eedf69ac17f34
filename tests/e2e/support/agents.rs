//! Gives a world the pinned Claude Code and Codex, a made-up key, and the scripted model.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::World;
use super::model::Model;

const KEY: &str = "sk-ant-made-up-00000000000000000000";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Agent {
    Claude,
    Codex,
}

impl Agent {
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
        }
    }
}

impl World {
    /// Neither agent has trusted the repository.
    pub fn with_agents(mut self) -> Self {
        let installed = std::env::var_os("FLEET_TEST_AGENTS").map(PathBuf::from);
        let installed =
            installed.expect("FLEET_TEST_AGENTS is unset: run the tests with scripts/test");
        for agent in ["claude", "codex"] {
            let link = self.home.join("bin").join(agent);
            fs::remove_file(&link).unwrap();
            std::os::unix::fs::symlink(installed.join(agent).canonicalize().unwrap(), link)
                .unwrap();
        }
        let model = Model::start(self.home.clone());
        fs::create_dir(self.home.join("tmp")).unwrap();
        for (name, value) in [
            ("CLAUDE_CONFIG_DIR", self.home.join(".claude").to_str().unwrap()),
            ("CLAUDE_CODE_TMPDIR", self.home.join("tmp").to_str().unwrap()),
            ("ANTHROPIC_BASE_URL", &model.url),
            ("ANTHROPIC_API_KEY", KEY),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("DISABLE_AUTOUPDATER", "1"),
            ("SCRIPTED_KEY", KEY),
            ("SHELL", "/bin/bash"),
        ] {
            self.env.insert(name.into(), value.into());
        }
        let approved = [&KEY[KEY.len() - 20..]];
        let onboarded = json!({ "hasCompletedOnboarding": true, "customApiKeyResponses": { "approved": approved } });
        self.write(".claude/.claude.json", onboarded.to_string());
        self.model = Some(model);
        self.configure_codex("");
        self
    }

    /// Usage limits exist only for a subscription.
    pub fn with_claude_subscription(mut self) -> Self {
        self.env.remove("ANTHROPIC_API_KEY");
        self.env.insert("CLAUDE_CODE_OAUTH_TOKEN".into(), "sk-ant-oat01-made-up".into());
        self
    }

    pub fn configure_codex(&self, settings: &str) {
        let provider = format!(
            "[model_providers.scripted]\nname = 'scripted'\nbase_url = '{}/v1'\nenv_key = 'SCRIPTED_KEY'\nwire_api = 'responses'",
            self.model().url
        );
        self.write(
            ".codex/config.toml",
            format!("model_provider = 'scripted'\n{settings}\n{provider}\n"),
        );
    }

    /// The settings of a profile with its own folder, and a made-up credential that ends in its name.
    pub fn profile(&self, agent: Agent, name: &str) -> String {
        let env = match agent {
            Agent::Claude => {
                self.write(format!("{name}/.claude.json"), r#"{"hasCompletedOnboarding":true}"#);
                let url = &self.model().url;
                format!(
                    "CLAUDE_CODE_OAUTH_TOKEN = 'sk-ant-oat01-{name}', ANTHROPIC_BASE_URL = '{url}', CLAUDE_CODE_MAX_RETRIES = 0"
                )
            }
            Agent::Codex => {
                let no_retries = "request_max_retries = 0\nstream_max_retries = 0\n";
                self.write(
                    format!("{name}/config.toml"),
                    self.read(".codex/config.toml") + no_retries,
                );
                format!("SCRIPTED_KEY = 'key-{name}'")
            }
        };
        format!(
            "[profiles.{name}]\nagent = '{}'\nconfig_dir = '~/{name}'\nenv = {{ {env} }}\n",
            agent.name()
        )
    }

    pub fn model(&self) -> &Model {
        self.model.as_ref().unwrap()
    }

    /// Spawns a real agent, whose model follows `script`.
    #[track_caller]
    pub fn spawn_real(&self, agent: Agent, name: &str, script: &str, flags: &[&str]) -> Value {
        self.row(
            &[&["spawn", name, "--agent", agent.name(), "--prompt", script], flags].concat(),
            0,
        )
    }
}
