//! Reads back what was said and done in a conversation, for `fleet read --all`.

use fleet_model::text::one_line;
use fleet_model::{Conversation, TurnEnding, limits};
use jiff::Timestamp;
use serde_json::Value;

use super::AgentAdapter;
use crate::system::tail::Tail;

/// The longest description of a tool call.
const CALL_CHARACTERS: usize = 200;

/// The arguments that best say what a tool call does, the most telling first.
const TELLING_ARGUMENTS: [&str; 10] = [
    "command",
    "cmd",
    "file_path",
    "notebook_path",
    "pattern",
    "path",
    "url",
    "query",
    "skill",
    "description",
];

/// One step of a conversation, as its transcript has it.
#[derive(Debug, PartialEq)]
pub enum Step {
    /// A prompt from fleet or from a person.
    Prompt(String),
    ToolCall {
        tool: String,
        /// What the call does, in one line.
        summary: String,
    },
    End(TurnEnding),
    Compaction,
}

/// Is given each step in order, with its time if the transcript has that.
pub type StepVisitor<'a> = dyn FnMut(Option<Timestamp>, Step) + 'a;

impl Step {
    /// A call of `tool`, whose `input` is an object of arguments or a text.
    pub(super) fn tool_call(tool: &str, input: &Value) -> Self {
        let telling = TELLING_ARGUMENTS.iter().find_map(|name| input.get(name)).unwrap_or(input);
        let summary = match telling {
            Value::Null => String::new(),
            Value::String(text) => one_line(text, CALL_CHARACTERS),
            other => one_line(&other.to_string(), CALL_CHARACTERS),
        };
        Self::ToolCall { tool: one_line(tool, CALL_CHARACTERS), summary }
    }
}

/// Passes each step of the conversation to `visit`, holding one line of the transcript at a time.
pub fn read(adapter: &dyn AgentAdapter, conversation: &Conversation, visit: &mut StepVisitor) {
    for file in adapter.transcript_files(conversation) {
        adapter.read_steps(Tail::from_start(file, limits::RECORD_LINE), visit);
    }
}
