//! Gives a world the pinned pi, Copilot, OpenCode, Gemini and Grok, on the scripted model.

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use super::World;

pub const MORE_AGENTS: [&str; 5] = ["pi", "copilot", "opencode", "gemini", "grok"];

/// pi has no permission prompts of its own, so this stands in for a user's extension that adds them.
const PI_GUARD: &str = r#"export default (pi) => pi.on("tool_call", async ({ input }, context) => {
    const isFine = !input.command?.includes("approved") || await context.ui.confirm("Allow?", input.command)
    return isFine ? undefined : { block: true }
})"#;

impl World {
    /// Each agent may read and commit, and has to ask before it creates a file named `approved`.
    pub fn with_more_agents(mut self) -> Self {
        self = self.with_agents();
        let variable = |name| {
            std::env::var_os(name).map(PathBuf::from).expect("run the tests with scripts/test")
        };
        let installed = variable("FLEET_TEST_MORE_AGENTS");
        for agent in MORE_AGENTS {
            let link = self.home.join("bin").join(agent);
            fs::remove_file(&link).unwrap();
            std::os::unix::fs::symlink(installed.join(agent).canonicalize().unwrap(), link)
                .unwrap();
            self.sign_in(agent, "", "made-up");
        }
        std::os::unix::fs::symlink(variable("FLEET_TEST_NODE"), self.home.join("bin/node"))
            .unwrap();
        let url = self.model().url.clone();
        for (name, value) in [
            ("PI_OFFLINE", "1"),
            ("COPILOT_OFFLINE", "true"),
            ("COPILOT_MODEL", "scripted"),
            ("COPILOT_PROVIDER_BASE_URL", &format!("{url}/v1")),
            ("COPILOT_PROVIDER_API_KEY", "made-up"),
            ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
            ("npm_config_offline", "true"),
            ("GEMINI_API_KEY", "made-up"),
            ("GEMINI_MODEL", "gemini-2.5-flash"),
            ("GOOGLE_GEMINI_BASE_URL", &url),
        ] {
            self.env.insert(name.into(), value.into());
        }
        self.env.insert(
            "COPILOT_PKG_CACHE_HOME".into(),
            installed.join("../../copilot").display().to_string(),
        );
        self
    }

    /// Writes the agent's settings, with this key where they hold one. An empty `folder` is the agent's usual one.
    pub fn sign_in(&self, agent: &str, folder: &str, key: &str) {
        let url = format!("{}/v1", self.model().url);
        let write = |usual: &str, file: &str, text: &str| {
            self.write(
                PathBuf::from(if folder.is_empty() { usual } else { folder }).join(file),
                text,
            );
        };
        match agent {
            "pi" => {
                let provider = json!({ "baseUrl": url, "api": "openai-completions", "apiKey": key, "models": [{ "id": "scripted" }] });
                write(
                    ".pi/agent",
                    "models.json",
                    &json!({ "providers": { "scripted": provider } }).to_string(),
                );
                write(
                    ".pi/agent",
                    "settings.json",
                    r#"{"defaultProvider": "scripted", "defaultModel": "scripted"}"#,
                );
                write(".pi/agent", "extensions/guard.js", PI_GUARD);
            }
            "opencode" => {
                let options = json!({ "baseURL": url, "apiKey": key });
                let provider = json!({ "npm": "@ai-sdk/openai-compatible", "models": { "scripted": {} }, "options": options });
                let permission = json!({ "bash": { "*": "allow", "*approved*": "ask" } });
                let config = json!({ "model": "scripted/scripted", "provider": { "scripted": provider }, "permission": permission });
                write(".config/opencode", "opencode.json", &config.to_string());
                // With these, OpenCode does not try to install its library for plugins.
                let package = json!({ "dependencies": { "@opencode-ai/plugin": "*" } });
                write(".config/opencode", "package.json", &package.to_string());
                write(
                    ".config/opencode",
                    "package-lock.json",
                    &json!({ "packages": { "": package } }).to_string(),
                );
                write(".config/opencode", "node_modules/.keep", "");
            }
            "gemini" => {
                let settings = json!({
                "security": { "auth": { "selectedType": "gemini-api-key" } },
                "general": { "enableAutoUpdate": false, "enableAutoUpdateNotification": false },
                "privacy": { "usageStatisticsEnabled": false },
                });
                let rule = "toolName = 'run_shell_command'\ncommandPrefix = ['cat', 'git', 'cp']\ndecision = 'allow'";
                write(
                    "",
                    ".gemini/policies/mine.toml",
                    &format!("[[rule]]\n{rule}\npriority = 999"),
                );
                write("", ".gemini/settings.json", &settings.to_string());
            }
            "grok" => {
                let model = format!(
                    "model.scripted = {{ model = 'scripted', base_url = '{url}', api_key = '{key}' }}"
                );
                let rules = "permission = { allow = ['Bash(cat *)', 'Bash(git *)', 'Bash(cp *)'], ask = ['Bash(*approved*)'] }";
                write(
                    ".grok",
                    "config.toml",
                    &format!("models.default = 'scripted'\n{model}\n{rules}\n"),
                );
            }
            _ => {}
        }
    }
}

/// The arguments with which an agent may run the commands of [`commit_step`], if its settings cannot say so.
pub fn allowances(agent: &str) -> &'static [&'static str] {
    match agent {
        "claude" => &["--allowedTools", "Bash(cp *)"],
        "copilot" => &["--allow-tool=shell(git:*),shell(cp)"],
        _ => &[],
    }
}

/// The step of a script that commits a new file.
pub fn commit_step(file: &str) -> String {
    format!("run: cp README {file} && git add {file} && git commit -qm Work")
}
