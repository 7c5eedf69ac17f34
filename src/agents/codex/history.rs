//! Finds the steps of a conversation in Codex's rollout.

use serde_json::Value;

use super::rollout::{Record, Turns};
use crate::agents::Observation;
use crate::agents::history::{Step, StepVisitor};
use crate::system::tail::Tail;

/// Passes each step in a rollout to `visit`.
pub fn read(mut lines: Tail, visit: &mut StepVisitor) {
    let mut turns = Turns::default();
    lines.read(|record: Record| {
        let at = record.timestamp;
        if record.kind == "compacted" {
            visit(at, Step::Compaction);
        } else if record.kind == "response_item"
            && let Some(call) = tool_call(&record.payload)
        {
            visit(at, call);
        }
        for observation in turns.read(record) {
            match observation {
                Observation::Prompted { text, .. } => visit(at, Step::Prompt(text)),
                Observation::Ended { ending, .. } => visit(at, Step::End(ending)),
                _ => {}
            }
        }
    });
}

/// The tool call in an item of the model's response. A tool that is built into the model, such as
/// the web search, has no name but the item's type.
fn tool_call(item: &Value) -> Option<Step> {
    let kind = item["type"].as_str()?.strip_suffix("_call")?;
    let arguments = item["arguments"].as_str().and_then(|json| serde_json::from_str(json).ok());
    let other_input = ["input", "action", "arguments"].iter().find_map(|name| item.get(name));
    let input = arguments.as_ref().or(other_input).unwrap_or(&Value::Null);
    Some(Step::tool_call(item["name"].as_str().unwrap_or(kind), input))
}

/// Passes each tool call in the output of `codex exec` to `visit`.
pub fn read_headless(mut output: Tail, visit: &mut StepVisitor) {
    output.read(|line: Value| {
        let item = &line["item"];
        if line["type"] == "item.completed"
            && let Some(
                kind @ ("command_execution" | "file_change" | "mcp_tool_call" | "web_search"),
            ) = item["type"].as_str()
        {
            visit(None, Step::tool_call(kind, item.get("changes").unwrap_or(item)));
        }
    });
}
