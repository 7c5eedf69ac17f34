//! herdr's protocol. Each call opens a new connection to a Unix socket, sends one line of JSON, and
//! reads one line back.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

use crate::{Error, Result, RunnerKind};

const RUNNER: RunnerKind = RunnerKind::Herdr;
const TIMEOUT: Duration = Duration::from_secs(20);
/// The version that an error recommends when the server lacks a method.
const TESTED_VERSION: &str = "0.8.2";

/// Calls a method, and returns the reply's `result`. The result stays untyped, and callers pick out
/// the fields that they need, so a newer server's extra fields do no harm.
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
        // A server is too old if it lacks a method that fleet calls, whatever its protocol number.
        Some("invalid_request") if message.contains(&format!("unknown variant `{method}`")) => {
            Err(Error::TooOld {
                runner: RUNNER,
                found: format!("without {method}"),
                needed: TESTED_VERSION,
            })
        }
        Some(code) => Err(failed(format!("{method}: {message} ({code})"))),
    }
}

fn exchange(socket: &Path, method: &str, params: Value) -> io::Result<Value> {
    let request = format!("{}\n", json!({ "id": "fleet", "method": method, "params": params }));
    let mut stream = UnixStream::connect(socket)?;
    // The request is built before connecting and sent in one write, because the server sleeps for
    // 100 ms if a request has not fully arrived.
    stream.write_all(request.as_bytes())?;
    stream.set_read_timeout(Some(TIMEOUT))?;
    let mut line = String::new();
    BufReader::new(stream).read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}

/// The string at a JSON pointer such as `/pane/terminal_id`. Fails if there is no string there.
pub fn text_at(reply: &Value, pointer: &str) -> Result<String> {
    let text = reply.pointer(pointer).and_then(Value::as_str);
    text.map(String::from).ok_or_else(|| failed(format!("its reply has no {pointer}: {reply}")))
}

fn failed(detail: String) -> Error {
    Error::Failed { runner: RUNNER, detail }
}
