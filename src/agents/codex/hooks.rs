//! Decides whether Codex runs with the user's hooks.
//!
//! A hook may be a guard, so fleet leaves hooks on. But Codex stops at start-up to have a person
//! review any hook that is new or changed, and it runs no such hook until then.

use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::mpsc;

use fleet_model::Agent;
use fleet_model::text::some_of;
use fleet_process::{Environment, Process};
use serde::Deserialize;
use serde_json::{Value, json};

use super::FACTS;
use super::layers::{Layers, SYSTEM_DIR};
use crate::agents::QUERY_TIMEOUT;
use crate::error::{Code, Error, IoContext, Result};

/// One entry of Codex's answer to `hooks/list`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Hook {
    source_path: String,
    enabled: bool,
    trust_status: String,
}

impl Hook {
    fn needs_review(&self) -> bool {
        !matches!(self.trust_status.as_str(), "trusted" | "managed")
    }
}

/// Whether hooks are to be switched off, to spare the review. That is so only if Codex would run
/// none of them anyway. Fails if an unattended agent would have to stop for the review.
///
/// `flags` are those of the launch that decide which hooks there are.
pub fn should_disable(
    agent: &Agent,
    env: &Environment,
    folders: &[PathBuf],
    own: &Layers,
    flags: &[String],
) -> Result<bool> {
    let homes = [FACTS.home.locate(env), SYSTEM_DIR.into()];
    let mut dirs = folders.iter().map(|folder| folder.join(".codex")).chain(homes);
    // Plugins bring hooks too, and are on only with the MCP servers.
    let may_have_hooks = agent.mcp
        || own.each(&["hooks"]).next().is_some()
        || dirs.any(|dir| dir.join("hooks.json").exists());
    let Some(folder) = folders.iter().find(|folder| may_have_hooks && folder.exists()) else {
        return Ok(false);
    };
    let hooks = list(agent, env, folder, flags).cannot("ask codex for its hooks")?;
    let mut unreviewed: Vec<_> =
        hooks.iter().filter(|hook| hook.needs_review()).map(|hook| &hook.source_path[..]).collect();
    unreviewed.dedup();
    let has_active = hooks.iter().any(|hook| hook.enabled && !hook.needs_review());
    if agent.is_unattended && has_active && !unreviewed.is_empty() {
        let problem = format!(
            "codex would stop to have you review new or changed hooks in {}",
            some_of(&unreviewed)
        );
        return Err(Error::new(Code::LaunchFailed, problem)
            .hint("start codex in the repository, and review them; or pass --attended"));
    }
    Ok(!has_active && !unreviewed.is_empty())
}

/// Asks Codex's app server for the hooks that apply in `folder`. The server stops when its input
/// ends, so the input is held open until the answer has come.
fn list(
    agent: &Agent,
    env: &Environment,
    folder: &Path,
    flags: &[String],
) -> io::Result<Vec<Hook>> {
    let mut server = Process::from_argv(&agent.profile.launcher(FACTS.name), env)
        .args(flags)
        .arg("app-server")
        .current_dir(folder)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let (mut input, output) =
        server.stdin.take().zip(server.stdout.take()).expect("both are piped");
    let client = json!({ "name": "fleet", "version": env!("CARGO_PKG_VERSION") });
    let requests = [
        json!({ "id": 1, "method": "initialize", "params": { "clientInfo": client } }),
        json!({ "method": "initialized" }),
        json!({ "id": 2, "method": "hooks/list", "params": { "cwds": [folder] } }),
    ];
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let lines = BufReader::new(output).lines().map_while(io::Result::ok);
        let mut messages = lines.filter_map(|line| serde_json::from_str::<Value>(&line).ok());
        sender.send(messages.find(|message| message["id"] == 2))
    });
    let sent = requests.iter().try_for_each(|request| writeln!(input, "{request}"));
    let answer = receiver.recv_timeout(QUERY_TIMEOUT);
    drop(input);
    if answer.is_err() {
        server.kill()?;
    }
    server.wait()?;
    sent?;
    let answer = answer.ok().flatten().ok_or_else(|| io::Error::other("it gave no answer"))?;
    Ok(Vec::deserialize(&answer["result"]["data"][0]["hooks"])?)
}
