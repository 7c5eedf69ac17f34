//! The server's process, and the lines of JSON-RPC that go to it and come from it.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{ChildStdin, Stdio};
use std::sync::mpsc::Sender;
use std::thread;

use agent_client_protocol_schema::v1::{Error as RpcError, RequestId};
use fleet_model::text::{Excerpt, last_lines};
use fleet_process::{Environment, Process, Running};
use rustix::process::Signal;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Input;
use crate::error::{IoContext, Result};
use crate::system::processes;

const COMPLAINT_KEPT: usize = 4000;
/// How long the last words of a server that has ended are waited for. A tool of its may hold the stream open.
const AWAIT_COMPLAINT: std::time::Duration = std::time::Duration::from_secs(1);

pub enum Incoming {
    Request {
        id: RequestId,
        method: String,
        params: Value,
    },
    Notification {
        method: String,
        params: Value,
    },
    Response(std::result::Result<Value, RpcError>),
    /// The server has closed its output. This is the end of its standard error.
    Ended(String),
}

#[derive(Deserialize)]
struct Line {
    id: Option<RequestId>,
    method: Option<String>,
    #[serde(default)]
    params: Value,
    #[serde(default)]
    result: Value,
    error: Option<RpcError>,
}

impl Line {
    fn into_incoming(self) -> Option<Incoming> {
        let Self { id, method, params, result, error } = self;
        match (id, method) {
            (Some(id), Some(method)) => Some(Incoming::Request { id, method, params }),
            (None, Some(method)) => Some(Incoming::Notification { method, params }),
            (Some(_), None) => Some(Incoming::Response(error.map_or(Ok(result), Err))),
            (None, None) => None,
        }
    }
}

/// Only one request of fleet's is open at a time, so a response is always to the last.
pub struct Server {
    input: ChildStdin,
    requests: u64,
    _process: Running,
}

impl Server {
    pub fn start(argv: &[String], env: &Environment, inputs: Sender<Input>) -> Result<Self> {
        let command = Process::from_argv(argv, env).stdin(Stdio::piped());
        let command = command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let started = processes::bind_to_parent(command, Signal::TERM).spawn();
        let mut process = started.cannot(format_args!("start {}", argv[0]))?;
        let (Some(input), Some(output), Some(mut errors)) =
            (process.stdin.take(), process.stdout.take(), process.stderr.take())
        else {
            unreachable!("all three streams are piped")
        };
        let (complain, complaint) = std::sync::mpsc::channel();
        thread::spawn(move || {
            let mut excerpt = Excerpt::new(COMPLAINT_KEPT);
            let _ = io::copy(&mut errors, &mut excerpt);
            let _ = complain.send(last_lines(&excerpt.finish(), 4));
        });
        thread::spawn(move || {
            // Some servers print a banner among their messages.
            let lines = BufReader::new(output).split(b'\n').map_while(io::Result::ok);
            let messages =
                lines.filter_map(|it| serde_json::from_slice::<Line>(&it).ok()?.into_incoming());
            messages.for_each(|message| drop(inputs.send(Input::Server(message))));
            let complaint = complaint.recv_timeout(AWAIT_COMPLAINT).unwrap_or_default();
            let _ = inputs.send(Input::Server(Incoming::Ended(complaint)));
        });
        Ok(Self { input, requests: 0, _process: process })
    }

    pub fn request(&mut self, method: &str, params: impl Serialize) {
        self.requests += 1;
        self.send(json!({ "id": self.requests, "method": method, "params": params }));
    }

    pub fn notify(&mut self, method: &str, params: impl Serialize) {
        self.send(json!({ "method": method, "params": params }));
    }

    pub fn respond(&mut self, id: &RequestId, result: std::result::Result<Value, RpcError>) {
        self.send(match result {
            Ok(result) => json!({ "id": id, "result": result }),
            Err(error) => json!({ "id": id, "error": error }),
        });
    }

    /// A failure is ignored, since [`Incoming::Ended`] follows it and says more.
    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        let _ = self.input.write_all(format!("{message}\n").as_bytes());
    }
}
