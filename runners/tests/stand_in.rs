//! Holds the stand-in to exchanges that were recorded from herdr 0.8.2.

#![allow(
    clippy::disallowed_methods,
    reason = "this code plays the user, who starts programs and has an environment"
)]

#[path = "support/herdr.rs"]
pub mod herdr;

use fleet_runners::herdr::Herdr;
use fleet_runners::{Error, Runner};
use herdr::exchange;
use herdr::stand_in::StandIn;
use serde_json::{Value, json};

const NOT_SERVED: [&str; 3] = ["events.", "agent.", "notification."];

/// A reply without what varies: its keys and types, and the words that a client acts on.
fn shape(value: &Value, key: &str) -> Value {
    match value {
        Value::Object(fields) => {
            fields.iter().map(|(key, value)| (key.clone(), shape(value, key))).collect()
        }
        Value::String(_) if matches!(key, "id" | "type" | "code" | "workspace_id") => value.clone(),
        Value::String(_) => json!("text"),
        Value::Number(_) => json!("number"),
        Value::Bool(_) => json!("boolean"),
        Value::Array(_) => json!("list"),
        Value::Null => Value::Null,
    }
}

#[test]
fn its_replies_have_the_recorded_shapes() {
    let home = tempfile::tempdir_in("/tmp").unwrap();
    let socket = home.path().join("socket");
    let _server = StandIn::start(home.path(), &socket, &[]);
    let mut compared = 0;
    let recordings = [
        include_str!("recordings/01-protocol.jsonl"),
        include_str!("recordings/02-launch-and-panes.jsonl"),
    ];
    for line in recordings.iter().flat_map(|recording| recording.lines()) {
        // The recorded program printed its arguments, and left at the first Enter.
        let line = line
            .replace(r#"["dump","#, r#"["sh","-c","read line","#)
            .replace(r#"["dump", "#, r#"["sh","-c","read line","#);
        let recorded: Value = serde_json::from_str(&line).unwrap();
        let request = recorded["raw_request"]
            .as_str()
            .map_or_else(|| recorded["request"].to_string(), String::from);
        if recorded["response"].is_null()
            || NOT_SERVED.iter().any(|method| request.contains(method))
        {
            continue;
        }
        let expected = shape(&recorded["response"], "");
        let reply = || shape(&exchange(&socket, &request).unwrap(), "");
        // An exit takes a moment to show.
        let attempts = if recorded["note"] == "after exit" { 2000 } else { 1 };
        let actual = std::iter::repeat_with(reply)
            .take(attempts)
            .find(|actual| *actual == expected)
            .unwrap_or_else(reply);
        assert_eq!(actual, expected, "{request}");
        compared += 1;
    }
    assert_eq!(compared, 25);
}

#[test]
fn a_herdr_that_cannot_run_an_argv_is_too_old() {
    let home = tempfile::tempdir_in("/tmp").unwrap();
    let socket = home.path().join("socket");
    let server = StandIn::start(home.path(), &socket, &[]);
    assert_eq!(Herdr::at(socket.clone()).version().unwrap(), "0.8.2");
    server.forget("layout.apply");
    assert!(matches!(Herdr::at(socket).version(), Err(Error::TooOld { .. })));
}
