//! A private herdr server: the binary that `FLEET_TEST_HERDR` names, or else the stand-in.

#[path = "stand_in.rs"]
pub mod stand_in;

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use stand_in::StandIn;

const CONFIG: &str =
    "onboarding = false\n[update]\nversion_check = false\nmanifest_check = false\n";

pub struct HerdrServer {
    /// Where herdr's client looks by default.
    pub socket: PathBuf,
    home: PathBuf,
    real: Option<Child>,
    stand_in: Option<StandIn>,
}

impl HerdrServer {
    pub fn start(home: &Path) -> Self {
        let socket = home.join(".config/herdr/herdr.sock");
        std::fs::create_dir_all(socket.parent().unwrap()).unwrap();
        std::fs::write(socket.with_file_name("config.toml"), CONFIG).unwrap();
        let mut server = Self { socket, home: home.into(), real: None, stand_in: None };
        server.boot(&[]);
        server
    }

    pub fn restart(&mut self) {
        let workspaces = self.workspaces();
        let restore = |pane: &Value| {
            let workspace =
                workspaces.iter().find(|it| it["workspace_id"] == pane["workspace_id"]).unwrap();
            (pane["pane_id"].as_str().unwrap().into(), workspace["label"].as_str().unwrap().into())
        };
        let restored: Vec<_> = self.panes().iter().map(restore).collect();
        self.stop();
        self.boot(&restored);
    }

    /// Replaces the server under its panes, as `herdr update --handoff` does.
    pub fn hand_off(&mut self) {
        if let Some(stand_in) = &self.stand_in {
            return stand_in.hand_off();
        }
        let before = self.panes()[0]["terminal_id"].take();
        self.call("server.live_handoff", json!({}));
        let (started, list) = (Instant::now(), r#"{"id":"up","method":"pane.list","params":{}}"#);
        while !exchange(&self.socket, list).is_ok_and(|reply| {
            let terminal = &reply["result"]["panes"][0]["terminal_id"];
            terminal.is_string() && *terminal != before
        }) {
            assert!(started.elapsed() < Duration::from_secs(30), "herdr did not hand off");
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    pub fn stop(&mut self) {
        self.stand_in = None;
        if let Some(mut real) = self.real.take() {
            if exchange(
                &self.socket,
                &json!({ "id": "stop", "method": "server.stop", "params": {} }).to_string(),
            )
            .is_err()
            {
                let _ = real.kill();
            }
            real.wait().unwrap();
        }
    }

    #[track_caller]
    pub fn call(&self, method: &str, params: Value) -> Value {
        let mut reply = exchange(
            &self.socket,
            &json!({ "id": "test", "method": method, "params": params }).to_string(),
        )
        .unwrap();
        assert!(reply["error"].is_null(), "{reply}");
        reply["result"].take()
    }

    pub fn workspaces(&self) -> Vec<Value> {
        self.call("workspace.list", json!({}))["workspaces"].as_array().unwrap().clone()
    }

    pub fn panes(&self) -> Vec<Value> {
        self.call("pane.list", json!({}))["panes"].as_array().unwrap().clone()
    }

    fn boot(&mut self, restored: &[(String, String)]) {
        let Some(binary) = std::env::var_os("FLEET_TEST_HERDR") else {
            self.stand_in = Some(StandIn::start(&self.home, &self.socket, restored));
            return;
        };
        let mut herdr = Command::new(binary);
        herdr
            .arg("server")
            .current_dir(&self.home)
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap());
        herdr.envs([
            ("HOME", &self.home),
            ("HERDR_SOCKET_PATH", &self.socket),
            ("HERDR_CONFIG_PATH", &self.socket.with_file_name("config.toml")),
        ]);
        herdr.envs([("SHELL", "/bin/sh"), ("LANG", "C.UTF-8")]);
        self.real = Some(
            herdr.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap(),
        );
        let started = Instant::now();
        while exchange(&self.socket, r#"{"id":"up","method":"pane.list","params":{}}"#).is_err() {
            assert!(started.elapsed() < Duration::from_secs(30), "herdr did not start");
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}

impl Drop for HerdrServer {
    fn drop(&mut self) {
        self.stop();
    }
}

pub fn exchange(socket: &Path, request: &str) -> std::io::Result<Value> {
    let mut stream = UnixStream::connect(socket)?;
    stream.write_all(format!("{}\n", request.trim_end()).as_bytes())?;
    let mut line = String::new();
    BufReader::new(stream).read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}
