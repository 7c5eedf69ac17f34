//! Asks each built-in agent for its version and its sign-in. No model is called.

use std::process::{Command, Output, Stdio};

use serde_json::Value;

use super::{claude, codex};
use crate::system::Environment;

pub struct Installation {
    pub program: &'static str,
    pub package: &'static str,
    pub tested_with: &'static str,
    pub version: Option<String>,
    pub sign_in: SignIn,
}

pub enum SignIn {
    Present(String),
    Missing { remedy: &'static str },
}

pub fn installed(env: &Environment) -> [Installation; 2] {
    let version = |program| {
        ask(program, &["--version"]).map(|it| String::from_utf8_lossy(&it.stdout).trim().to_owned())
    };
    [
        Installation {
            program: claude::PROGRAM,
            package: "@anthropic-ai/claude-code",
            tested_with: "2.1.358",
            version: version(claude::PROGRAM),
            sign_in: claude_sign_in()
                .map_or(SignIn::Missing { remedy: "claude auth login" }, SignIn::Present),
        },
        Installation {
            program: codex::PROGRAM,
            package: "@openai/codex",
            tested_with: "0.177.3",
            version: version(codex::PROGRAM),
            sign_in: codex_sign_in(env)
                .map_or(SignIn::Missing { remedy: "codex login" }, SignIn::Present),
        },
    ]
}

fn claude_sign_in() -> Option<String> {
    let status: Value =
        serde_json::from_slice(&ask(claude::PROGRAM, &["auth", "status"])?.stdout).ok()?;
    (status["loggedIn"] == true).then(|| {
        format!("signed in by {}", status["authMethod"].as_str().unwrap_or("its own means"))
    })
}

/// Another provider needs no sign-in.
fn codex_sign_in(env: &Environment) -> Option<String> {
    let provider = codex::own_setting(&codex::HOME.locate(env), "model_provider")
        .filter(|name| name != "openai");
    (provider.map(|name| format!("using the provider {name}")))
        .or_else(|| ask(codex::PROGRAM, &["login", "status"]).map(|_| "signed in".into()))
}

fn ask(program: &str, args: &[&str]) -> Option<Output> {
    Command::new(program)
        .args(args)
        .stdin(Stdio::null())
        .output()
        .ok()
        .filter(|output| output.status.success())
}
