//! One workspace for each pane. herdr's own worktree commands are not used: closing the workspace
//! that they group others under would close those too.

mod socket;

use std::path::PathBuf;

use fleet_process::Environment;
use serde_json::{Value, json};

use crate::{Capture, Error, Focus, Key, Label, Pane, PaneSpec, PaneStatus, Result, Runner};
use socket::{call, text_at};

const SOURCE: &str = "fleet";

pub struct Herdr {
    socket: PathBuf,
    /// Whether the caller is in one of herdr's panes.
    is_inside: bool,
}

pub fn is_inside(env: &Environment) -> bool {
    env.var("HERDR_ENV").is_some_and(|value| value == "1")
}

impl Herdr {
    pub fn at(socket: PathBuf) -> Self {
        Self { socket, is_inside: false }
    }

    /// Finds the socket as herdr's own client does.
    pub fn from_env(env: &Environment) -> Self {
        let variable = |name| env.var(name).map(PathBuf::from);
        let socket = variable("HERDR_SOCKET_PATH").unwrap_or_else(|| {
            let config = variable("XDG_CONFIG_HOME")
                .unwrap_or_else(|| variable("HOME").unwrap_or_default().join(".config"));
            let session = variable("HERDR_SESSION")
                .filter(|name| !name.as_os_str().is_empty() && name.as_os_str() != "default");
            let session = session.map(|name| PathBuf::from("sessions").join(name));
            config.join("herdr").join(session.unwrap_or_default()).join("herdr.sock")
        });
        Self { socket: std::path::absolute(&socket).unwrap_or(socket), is_inside: is_inside(env) }
    }

    /// Replaces the shell that a workspace starts with.
    fn run_in(&self, created: &Value, spec: &PaneSpec) -> Result<Pane> {
        let root = json!({ "type": "pane", "command": spec.argv, "label": spec.label.name });
        let layout =
            json!({ "tab_id": text_at(created, "/tab/tab_id")?, "focus": false, "root": root });
        let id = text_at(&call(&self.socket, "layout.apply", layout)?, "/layout/root/pane_id")?;
        let incarnation = text_at(
            &call(&self.socket, "pane.get", json!({ "pane_id": id }))?,
            "/pane/terminal_id",
        )?;
        Ok(Pane { socket: self.socket.clone(), id, incarnation })
    }
}

impl Runner for Herdr {
    fn version(&self) -> Result<String> {
        let version = text_at(&call(&self.socket, "ping", json!({}))?, "/version")?;
        // A server that knows the method complains of its missing parameters instead.
        match call(&self.socket, "layout.apply", json!({})) {
            Err(Error::TooOld { runner, needed, .. }) => {
                Err(Error::TooOld { runner, found: version, needed })
            }
            _ => Ok(version),
        }
    }

    fn open(&self, spec: &PaneSpec) -> Result<Pane> {
        let created = call(
            &self.socket,
            "workspace.create",
            json!({ "label": title(&spec.label), "focus": false }),
        )?;
        let workspace = text_at(&created, "/workspace/workspace_id")?;
        self.run_in(&created, spec).inspect_err(|_| {
            drop(call(&self.socket, "workspace.close", json!({ "workspace_id": workspace })))
        })
    }

    /// The state is reported and not put in the workspace's name, which would outlive a restart.
    fn label(&self, pane: &Pane, label: &Label) -> Result<()> {
        let found = Found::ours(pane)?;
        // A pane that a person has moved is in a workspace of theirs.
        if found.info["pane_id"] == pane.id {
            call(
                &pane.socket,
                "workspace.rename",
                json!({ "workspace_id": found.info["workspace_id"], "label": title(label) }),
            )?;
        }
        let state = match label.status {
            PaneStatus::Working => "working",
            PaneStatus::NeedsAttention => "blocked",
            PaneStatus::Idle => "idle",
        };
        found.call(
            "pane.report_agent",
            json!({ "source": SOURCE, "agent": SOURCE, "state": state }),
        )?;
        found
            .call("pane.report_metadata", json!({ "source": SOURCE, "display_agent": label.state }))
            .map(drop)
    }

    fn paste(&self, pane: &Pane, text: &str) -> Result<()> {
        // Without its escape character, an embedded `ESC[201~` cannot end the paste.
        Found::ours(pane)?
            .call("pane.send_input", json!({ "text": text.replace(char::is_control, " ") }))
            .map(drop)
    }

    fn press(&self, pane: &Pane, key: Key) -> Result<()> {
        let found = Found::ours(pane)?;
        let name = match key {
            Key::Char(character) => {
                return found.call("pane.send_text", json!({ "text": character })).map(drop);
            }
            Key::Ctrl(letter) => format!("ctrl+{letter}"),
            Key::BackTab => "shift+tab".into(),
            Key::Backspace => "backspace".into(),
            named => named.to_string().to_lowercase(),
        };
        found.call("pane.send_keys", json!({ "keys": [name] })).map(drop)
    }

    fn capture(&self, pane: &Pane) -> Result<Capture> {
        let found = Found::ours(pane)?;
        // The other sources may scroll the agent to read it.
        let read = found.call(
            "pane.read",
            json!({ "source": "visible", "format": "ansi", "strip_ansi": false }),
        )?;
        let title = found.info["terminal_title"].as_str().unwrap_or_default().into();
        Ok(Capture { styled: text_at(&read, "/read/text")?, title })
    }

    fn focus(&self, pane: &Pane) -> Result<Focus> {
        let found = Found::ours(pane)?;
        call(
            &pane.socket,
            "workspace.focus",
            json!({ "workspace_id": found.info["workspace_id"] }),
        )?;
        found.call("pane.focus", json!({}))?;
        if self.is_inside && self.socket == pane.socket {
            return Ok(Focus::Shown);
        }
        Ok(Focus::NeedsClient(vec![
            "env".into(),
            format!("HERDR_SOCKET_PATH={}", pane.socket.display()),
            "herdr".into(),
        ]))
    }

    /// The workspace goes with its last pane, so one that a person has added to stays.
    fn close(&self, pane: &Pane) -> Result<()> {
        match Found::ours(pane).and_then(|found| found.call("pane.close", json!({}))) {
            Ok(_) | Err(Error::Gone) => Ok(()),
            Err(error) => Err(error),
        }
    }
}

fn title(label: &Label) -> String {
    format!("{} · {}", label.name, label.account)
}

/// A pane that has just been seen to be ours.
struct Found<'a> {
    pane: &'a Pane,
    info: Value,
}

impl<'a> Found<'a> {
    /// After a restart the same id holds a plain shell, with another terminal id.
    fn ours(pane: &'a Pane) -> Result<Self> {
        match call(&pane.socket, "pane.get", json!({ "pane_id": pane.id })) {
            Ok(mut reply) if reply["pane"]["terminal_id"] == pane.incarnation => {
                Ok(Self { pane, info: reply["pane"].take() })
            }
            Ok(_) | Err(Error::Down { .. }) => Err(Error::Gone),
            Err(error) => Err(error),
        }
    }

    fn call(&self, method: &str, mut params: Value) -> Result<Value> {
        params["pane_id"] = self.info["pane_id"].clone();
        call(&self.pane.socket, method, params)
    }
}
