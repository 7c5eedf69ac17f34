//! herdr's protocol: one line of JSON each way, on a connection of its own.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

use crate::{Error, Result, RunnerKind};

const RUNNER: RunnerKind = RunnerKind::Herdr;
const TIMEOUT: Duration = Duration::from_secs(20);
const TRIED_WITH: &str = "0.8.2";

/// Returns the reply's `result`. Callers pick out the fields that they need, so new ones do no harm.
pub fn call(socket: &Path, method: &str, params: Value) -> Result<Value> {
    let mut reply = exchange(socket, method, params).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused => {
            Error::Down { runner: RUNNER, socket: socket.into() }
        }
        io::ErrorKind::PermissionDenied => {
            Error::Denied { runner: RUNNER, detail: error.to_string() }
        }
        _ => failed(format!("{method}, at {}: {error}", socket.display())),
    })?;
    let message = reply["error"]["message"].as_str().unwrap_or_default();
    match reply["error"]["code"].as_str() {
        None => Ok(reply["result"].take()),
        Some("pane_not_found" | "workspace_not_found") => Err(Error::Gone),
        // What a server can do decides, and never its protocol number.
        Some("invalid_request") if message.contains(&format!("unknown variant `{method}`")) => {
            Err(Error::TooOld {
                runner: RUNNER,
                found: format!("without {method}"),
                needed: TRIED_WITH,
            })
        }
        Some(code) => Err(failed(format!("{method}: {message} ({code})"))),
    }
}

fn exchange(socket: &Path, method: &str, params: Value) -> io::Result<Value> {
    let request = format!("{}\n", json!({ "id": "fleet", "method": method, "params": params }));
    let mut stream = UnixStream::connect(socket)?;
    // In one write, and at once: the server sleeps for 100 ms if a request has not fully arrived.
    stream.write_all(request.as_bytes())?;
    stream.set_read_timeout(Some(TIMEOUT))?;
    let mut line = String::new();
    BufReader::new(stream).read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}

pub fn text_at(reply: &Value, pointer: &str) -> Result<String> {
    let text = reply.pointer(pointer).and_then(Value::as_str);
    text.map(String::from).ok_or_else(|| failed(format!("its reply has no {pointer}: {reply}")))
}

fn failed(detail: String) -> Error {
    Error::Failed { runner: RUNNER, detail }
}
