//! fleet's own format for an agent's record, and the rules that read any other format into it.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::config::agent::{EventKind, Rule};

/// The variable that names the file to which an agent appends these events, one to a line.
pub const EVENTS_VARIABLE: &str = "FLEET_EVENTS";
/// The variable that names the file in which a message appears. The agent deletes the file and submits its text.
pub const INBOX_VARIABLE: &str = "FLEET_INBOX";
/// The variable that has the id of the conversation to continue. It is unset for a new one.
pub const SESSION_VARIABLE: &str = "FLEET_SESSION";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub event: EventKind,
    /// Of the events of one kind with the same id, only the first counts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<Value>,
    pub at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub text: String,
    /// A tool's arguments.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub input: Value,
    /// The folder that a conversation was begun in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<PathBuf>,
    /// An error's HTTP status.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u64>,
    /// An error with this time is a usage limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resets_at: Option<Timestamp>,
    /// These include the cached tokens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cached_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_tokens: Option<u64>,
}

impl Event {
    /// An event that happens now.
    pub fn new(event: EventKind, text: impl Into<String>) -> Self {
        Self {
            event,
            id: None,
            at: Some(Timestamp::now()),
            text: text.into(),
            input: Value::Null,
            folder: None,
            status: None,
            resets_at: None,
            input_tokens: None,
            cached_tokens: None,
            output_tokens: None,
        }
    }
}

/// The events that one line of a record amounts to. Every rule that matches gives one.
pub fn events_in(line: Value, rules: &[Rule]) -> Vec<Event> {
    if rules.is_empty() {
        return Vec::from_iter(serde_json::from_value(line).ok());
    }
    rules.iter().filter_map(|rule| apply(rule, &line)).collect()
}

fn apply(rule: &Rule, line: &Value) -> Option<Event> {
    let matches = rule.when.iter().all(|(place, value)| place.find(line) == Some(value))
        && rule.has.iter().all(|place| place.find(line).is_some())
        && rule.lacks.iter().all(|place| place.find(line).is_none());
    if !matches {
        return None;
    }
    let found = rule.fields.iter().filter_map(|(field, place)| Some((field, place.find(line)?)));
    let mut fields = json!(std::collections::BTreeMap::from_iter(found));
    fields["event"] = json!(rule.event);
    let event: Event = serde_json::from_value(fields).ok()?;
    rule.skip.as_ref().is_none_or(|skip| !skip.0.is_match(&event.text)).then_some(event)
}
