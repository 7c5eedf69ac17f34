//! A stand-in for herdr 0.8.2, for where herdr cannot be installed. It serves the methods that
//! fleet and its tests use, with the recorded replies' shapes and quirks. tmux provides the terminals.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use fleet_runners::tmux::PrivateServer;
use serde_json::{Value, json};

type Reply = Result<Value, (&'static str, String)>;

pub struct StandIn {
    state: Arc<Mutex<Option<State>>>,
    socket: PathBuf,
}

struct State {
    terminals: PrivateServer,
    home: PathBuf,
    socket: PathBuf,
    panes: Vec<Pane>,
    workspaces: Vec<(String, String)>,
    focused: String,
    unknown_methods: Vec<String>,
}

#[derive(Clone)]
struct Pane {
    id: String,
    terminal_id: String,
    tmux_id: String,
    reported: Value,
    /// Whether the pane has come through a live handoff.
    is_imported: bool,
}

impl StandIn {
    /// `restored` panes come back as herdr's do: a plain shell under the old id and label.
    pub fn start(home: &Path, socket: &Path, restored: &[(String, String)]) -> Self {
        let terminals = home.join(format!("terminals-{}", fastrand::u32(..)));
        let mut state = State {
            terminals: PrivateServer::start(
                terminals,
                &["cat", "-"],
                &fleet_process::Environment::of_this_process(),
            )
            .unwrap(),
            home: home.into(),
            socket: socket.into(),
            panes: Vec::new(),
            workspaces: Vec::new(),
            focused: String::new(),
            unknown_methods: Vec::new(),
        };
        for (id, label) in restored {
            state.workspaces.push((workspace_of(id).into(), label.clone()));
            state.spawn(id, &json!({})).unwrap();
        }
        let (listener, state) =
            (UnixListener::bind(socket).unwrap(), Arc::new(Mutex::new(Some(state))));
        let shared = state.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let mut line = String::new();
                let _ = BufReader::new(&stream).read_line(&mut line);
                let mut state = shared.lock().unwrap();
                let Some(state) = state.as_mut() else { return };
                let _ = writeln!(stream, "{}", state.answer(&line));
            }
        });
        Self { state, socket: socket.into() }
    }

    /// Does what herdr's source does in a live handoff: every process goes on under a new terminal
    /// id, and a shell takes its place when it ends.
    pub fn hand_off(&self) {
        for pane in &mut self.state.lock().unwrap().as_mut().unwrap().panes {
            (pane.terminal_id, pane.is_imported) = (new_terminal_id(), true);
        }
    }

    /// Makes it a herdr from before this method.
    pub fn forget(&self, method: &str) {
        self.state.lock().unwrap().as_mut().unwrap().unknown_methods.push(method.into());
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        let waker = UnixStream::connect(&self.socket);
        let _ = std::fs::remove_file(&self.socket);
        let _ = self.state.lock().map(|mut state| {
            drop(waker);
            state.take()
        });
    }
}

fn new_terminal_id() -> String {
    format!("term_{:x}", fastrand::u64(..))
}

fn workspace_of(pane_id: &str) -> &str {
    pane_id.split(':').next().unwrap()
}

fn invalid(problem: String) -> (&'static str, String) {
    ("invalid_request", format!("invalid request: {problem}"))
}

fn field<'a>(params: &'a Value, name: &str) -> Result<&'a str, (&'static str, String)> {
    params[name].as_str().ok_or_else(|| invalid(format!("missing field `{name}`")))
}

impl State {
    fn answer(&mut self, line: &str) -> Value {
        let request: Value = serde_json::from_str(line).unwrap_or_default();
        let reply = match (&request["id"], request["method"].as_str(), &request["params"]) {
            (Value::String(_), Some(method), params @ Value::Object(_)) => {
                self.serve(method, params)
            }
            _ => Err(invalid("malformed".into())),
        };
        match reply {
            Ok(result) => json!({ "id": request["id"], "result": result }),
            Err((code, message)) => {
                let id = if code == "invalid_request" { &json!("") } else { &request["id"] };
                json!({ "id": id, "error": { "code": code, "message": message } })
            }
        }
    }

    fn serve(&mut self, method: &str, params: &Value) -> Reply {
        // A pane vanishes with its process, and a workspace with its last pane.
        let live = self.tmux(&["list-panes", "-a", "-F", "#{pane_id}"]);
        let ended: Vec<_> =
            self.panes.extract_if(.., |pane| live.lines().all(|id| id != pane.tmux_id)).collect();
        for pane in ended.into_iter().filter(|pane| pane.is_imported) {
            self.spawn(&pane.id, &json!({}))?;
            self.panes.last_mut().unwrap().terminal_id = pane.terminal_id;
        }
        self.workspaces
            .retain(|(id, _)| self.panes.iter().any(|pane| workspace_of(&pane.id) == id));
        let is_known = !self.unknown_methods.iter().any(|unknown| unknown == method);
        match method.split_once('.').unwrap_or((method, "")) {
            ("ping", _) => {
                let capabilities = json!({ "live_handoff": true, "detached_server_daemon": true });
                Ok(
                    json!({ "type": "pong", "version": "0.8.2", "protocol": 20, "capabilities": capabilities }),
                )
            }
            ("layout", "apply") if is_known => self.apply_layout(params),
            ("pane", "list") => Ok(
                json!({ "type": "pane_list", "panes": Vec::from_iter(self.panes.iter().map(|it| self.describe(it))) }),
            ),
            ("pane", verb) if is_known => self.serve_pane(verb, params),
            ("workspace", verb) if is_known => self.serve_workspace(verb, params),
            _ => Err(invalid(format!("unknown variant `{method}`, expected one of `ping`"))),
        }
    }

    fn serve_workspace(&mut self, verb: &str, params: &Value) -> Reply {
        if verb == "list" {
            return Ok(
                json!({ "type": "workspace_list", "workspaces": Vec::from_iter(self.workspaces.iter().map(|(id, _)| self.workspace(id))) }),
            );
        } else if verb == "create" {
            // Ids are issued again, and only the first workspace takes focus.
            let id = (1..)
                .map(|number| format!("w{number}"))
                .find(|id| self.workspaces.iter().all(|(used, _)| used != id))
                .unwrap();
            if self.workspaces.is_empty() || params["focus"] == true {
                self.focused.clone_from(&id);
            }
            self.workspaces.push((id.clone(), params["label"].as_str().unwrap_or_default().into()));
            let pane = self.spawn(&format!("{id}:p1"), &json!({}))?;
            let tab = json!({ "tab_id": format!("{id}:t1"), "workspace_id": id, "number": 1, "label": "1", "focused": false, "pane_count": 1, "agent_status": "unknown" });
            return Ok(
                json!({ "type": "workspace_created", "workspace": self.workspace(&id), "tab": tab, "root_pane": self.describe(&pane) }),
            );
        }
        let id = field(params, "workspace_id")?;
        let found = self.workspaces.iter_mut().find(|(known, _)| known == id);
        let (_, label) =
            found.ok_or(("workspace_not_found", format!("workspace {id} not found")))?;
        match verb {
            "rename" => *label = field(params, "label")?.into(),
            "focus" => self.focused = id.into(),
            "close" => {
                self.panes
                    .iter()
                    .filter(|pane| workspace_of(&pane.id) == id)
                    .for_each(|pane| self.kill(pane));
                return Ok(json!({ "type": "ok" }));
            }
            _ => {}
        }
        Ok(json!({ "type": "workspace_info", "workspace": self.workspace(id) }))
    }

    /// With a tab it replaces that tab, under new ids; with a workspace it adds one.
    fn apply_layout(&mut self, params: &Value) -> Reply {
        field(&params["root"], "type")?;
        let workspace = workspace_of(field(params, "tab_id").or(field(params, "workspace_id"))?);
        let own: Vec<_> =
            self.panes.iter().filter(|pane| workspace_of(&pane.id) == workspace).cloned().collect();
        let number = own
            .iter()
            .filter_map(|pane| pane.id.split_once(":p")?.1.parse::<u32>().ok())
            .max()
            .unwrap_or(0)
            + 1;
        let pane = self.spawn(&format!("{workspace}:p{number}"), &params["root"])?;
        own.iter()
            .filter(|old| params["tab_id"] == old.id.replace(":p", ":t"))
            .for_each(|old| self.kill(old));
        let mut root = json!({ "type": "pane", "pane_id": pane.id, "cwd": self.home, "command": params["root"]["command"] });
        params["root"].get("label").into_iter().for_each(|label| root["label"] = label.clone());
        let layout = json!({ "workspace_id": workspace, "tab_id": pane.id.replace(":p", ":t"), "zoomed": false, "focused_pane_id": pane.id, "root": root });
        Ok(json!({ "type": "layout_apply", "layout": layout }))
    }

    fn serve_pane(&mut self, verb: &str, params: &Value) -> Reply {
        let id = field(params, "pane_id")?;
        let sources = ["visible", "recent", "recent_unwrapped", "detection"];
        if verb == "read" && !sources.contains(&field(params, "source")?) {
            return Err(invalid(format!(
                "unknown variant {}, expected one of `visible`",
                params["source"]
            )));
        }
        let index = self
            .panes
            .iter()
            .position(|pane| pane.id == id)
            .ok_or(("pane_not_found", format!("pane {id} not found")))?;
        let pane = self.panes[index].clone();
        match verb {
            "get" | "focus" => {
                return Ok(json!({ "type": "pane_info", "pane": self.describe(&pane) }));
            }
            "read" => {
                let format = params["format"].as_str().unwrap_or("text");
                let text = self.tmux(&[
                    "capture-pane",
                    if format == "ansi" { "-pe" } else { "-p" },
                    "-t",
                    &pane.tmux_id,
                ]);
                let text = format!("{}\n", text.trim_end())
                    .replace('\n', if format == "ansi" { "\r\n" } else { "\n" });
                let read = json!({ "pane_id": id, "workspace_id": workspace_of(id), "tab_id": id.replace(":p", ":t"), "source": field(params, "source")?, "format": format, "text": text, "revision": 0, "truncated": false });
                return Ok(json!({ "type": "pane_read", "read": read }));
            }
            "send_text" | "send_input" | "send_keys" => {
                self.send(&pane, verb == "send_input", params)?
            }
            "report_agent" => match field(params, "state")? {
                state @ ("idle" | "working" | "blocked" | "unknown") => {
                    self.panes[index].reported["agent_status"] = state.into()
                }
                other => {
                    return Err(invalid(format!(
                        "unknown variant `{other}`, expected one of `idle`"
                    )));
                }
            },
            "report_metadata" => {
                self.panes[index].reported["display_agent"] = params["display_agent"].clone()
            }
            "process_info" => {
                let pid = self.tmux(&["display", "-p", "-t", &pane.tmux_id, "#{pane_pid}"]);
                let pid = pid.trim().parse::<u32>().ok();
                let info = json!({ "pane_id": id, "shell_pid": pid, "foreground_process_group_id": pid, "foreground_processes": [] });
                return Ok(json!({ "type": "pane_process_info", "process_info": info }));
            }
            "close" => {
                self.panes[index].is_imported = false;
                self.kill(&pane);
            }
            _ => {
                return Err(invalid(format!(
                    "unknown variant `pane.{verb}`, expected one of `ping`"
                )));
            }
        }
        Ok(json!({ "type": "ok" }))
    }

    /// Text passes through as it is, an embedded end of paste included.
    fn send(
        &self,
        pane: &Pane,
        bracketed: bool,
        params: &Value,
    ) -> Result<(), (&'static str, String)> {
        let name = |key: &str| match key {
            "enter" | "escape" | "tab" | "space" | "up" | "down" | "left" | "right" => {
                Ok(key.to_owned())
            }
            "backspace" => Ok("BSpace".into()),
            "shift+tab" => Ok("BTab".into()),
            _ => key
                .strip_prefix("ctrl+")
                .map(|letter| format!("C-{letter}"))
                .ok_or(("invalid_key", format!("unsupported key {key}"))),
        };
        let keys = params["keys"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|key| name(key.as_str().unwrap()))
            .collect::<Result<Vec<_>, _>>()?;
        if let Some(text) = params["text"].as_str() {
            self.tmux(&["set-buffer", "--", text]);
            self.tmux(&["paste-buffer", if bracketed { "-dp" } else { "-d" }, "-t", &pane.tmux_id]);
        }
        keys.iter().for_each(|key| drop(self.tmux(&["send-keys", "-t", &pane.tmux_id, key])));
        Ok(())
    }

    fn spawn(&mut self, id: &str, node: &Value) -> Result<Pane, (&'static str, String)> {
        let shell = [json!("sh")];
        let command: Vec<_> = node["command"]
            .as_array()
            .map_or(&shell[..], |it| it)
            .iter()
            .filter_map(Value::as_str)
            .collect();
        if which::which(command[0]).is_err() {
            return Err(("layout_apply_failed", format!("Unable to spawn {}", command[0])));
        }
        let env = [
            format!("HOME={}", self.home.display()),
            format!("PATH={}", std::env::var("PATH").unwrap()),
            format!("HERDR_SOCKET_PATH={}", self.socket.display()),
            format!("HERDR_PANE_ID={id}"),
        ];
        let window = [
            "new-window",
            "-dP",
            "-F",
            "#{pane_id}",
            "env",
            "-i",
            "TERM=xterm-256color",
            "HERDR_ENV=1",
        ];
        let tmux_id = self
            .tmux(&[&window[..], &env.each_ref().map(String::as_str), &command].concat())
            .trim()
            .into();
        let pane = Pane {
            id: id.into(),
            terminal_id: new_terminal_id(),
            tmux_id,
            reported: json!({}),
            is_imported: false,
        };
        self.panes.push(pane.clone());
        Ok(pane)
    }

    fn describe(&self, pane: &Pane) -> Value {
        let mut info = json!({
            "pane_id": pane.id, "terminal_id": pane.terminal_id, "workspace_id": workspace_of(&pane.id), "tab_id": pane.id.replace(":p", ":t"),
            "focused": false, "cwd": self.home, "foreground_cwd": self.home, "agent_status": "unknown", "revision": 0,
            "scroll": { "offset_from_bottom": 0, "max_offset_from_bottom": 0, "viewport_rows": 48 },
        });
        let title = self.tmux(&[
            "display",
            "-p",
            "-t",
            &pane.tmux_id,
            "#{?#{==:#{pane_title},#{host}},,#{pane_title}}",
        ]);
        let title = Some(title.trim_end())
            .filter(|title| !title.is_empty())
            .map(|title| ("terminal_title".to_owned(), title.into()));
        info.as_object_mut()
            .unwrap()
            .extend(pane.reported.as_object().unwrap().clone().into_iter().chain(title));
        info
    }

    fn workspace(&self, id: &str) -> Value {
        let index = self.workspaces.iter().position(|(known, _)| known == id).unwrap();
        let panes = self.panes.iter().filter(|pane| workspace_of(&pane.id) == id).count();
        json!({
            "workspace_id": id, "number": index + 1, "label": self.workspaces[index].1, "focused": self.focused == id,
            "pane_count": panes, "tab_count": panes, "active_tab_id": format!("{id}:t1"), "agent_status": "unknown",
        })
    }

    fn kill(&self, pane: &Pane) {
        self.tmux(&["kill-pane", "-t", &pane.tmux_id]);
    }

    fn tmux(&self, words: &[&str]) -> String {
        self.terminals.run(words).unwrap_or_default()
    }
}
