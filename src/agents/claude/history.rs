//! Finds the steps of a conversation in Claude Code's transcript.
//!
//! Unlike `transcript`, which has hooks and a status file beside it, this has only the transcript. So
//! it also gives a reply whose turn has no recorded end.

use fleet_model::TurnEnding;
use jiff::Timestamp;

use super::transcript::{Record, blocks, text_of};
use crate::agents::history::{Step, StepVisitor};
use crate::system::tail::Tail;

/// Passes each step in a transcript, or in a headless run's output, to `visit`.
pub fn read(mut lines: Tail, visit: &mut StepVisitor) {
    let mut reply = PendingReply::default();
    lines.read(|record: Record| {
        if record.is_sidechain {
            return;
        }
        if record.kind == "assistant" && !record.is_api_error_message {
            return read_response(&record, &mut reply, visit);
        }
        let step = step_in(&record);
        if step.is_some() || record.subtype == "turn_duration" {
            reply.finish(visit);
        }
        if let Some(step) = step {
            visit(record.timestamp, step);
        }
    });
    reply.finish(visit);
}

/// What the model has said since its last tool call. It is the reply unless another call follows.
#[derive(Default)]
struct PendingReply {
    blocks: Vec<String>,
    at: Option<Timestamp>,
}

impl PendingReply {
    fn finish(&mut self, visit: &mut StepVisitor) {
        if !self.blocks.is_empty() {
            let text = std::mem::take(&mut self.blocks).join("\n");
            visit(self.at, Step::End(TurnEnding::Replied(text)));
        }
    }
}

fn read_response(record: &Record, reply: &mut PendingReply, visit: &mut StepVisitor) {
    if record.is_aborted_mid_stream || record.message.model == "<synthetic>" {
        return;
    }
    for block in blocks(&record.message.content) {
        if block["type"] == "tool_use" {
            reply.blocks.clear();
            let tool = block["name"].as_str().unwrap_or_default();
            visit(record.timestamp, Step::tool_call(tool, &block["input"]));
        } else if let Some(text) = block["text"].as_str().filter(|text| !text.is_empty()) {
            reply.blocks.push(text.into());
            reply.at = record.timestamp;
        }
    }
}

/// The step in a record that is not a response of the model.
fn step_in(record: &Record) -> Option<Step> {
    match record.kind.as_str() {
        "assistant" => Some(Step::End(TurnEnding::Error(text_of(&record.message.content)))),
        "system" if record.subtype == "compact_boundary" => Some(Step::Compaction),
        "attachment" if record.attachment.kind == "queued_command" => {
            let text = text_of(&record.attachment.prompt);
            (!text.starts_with("<task-notification>")).then_some(Step::Prompt(text))
        }
        "user" if !record.is_meta && !record.is_compact_summary => {
            let text = text_of(&record.message.content);
            if record.origin.is_null() && text.starts_with("[Request interrupted by user") {
                return Some(Step::End(TurnEnding::Interrupted));
            }
            let is_typed = record.origin["kind"] == "human";
            typed_command(&text).or(is_typed.then_some(text)).map(Step::Prompt)
        }
        _ => None,
    }
}

/// The slash command or `!` command that `text` records, as the person typed it.
fn typed_command(text: &str) -> Option<String> {
    let inside = |tag: &str| {
        let (_, rest) = text.split_once(&format!("<{tag}>"))?;
        Some(rest.split_once(&format!("</{tag}>"))?.0)
    };
    if text.starts_with("<bash-input>") {
        return Some(format!("!{}", inside("bash-input")?));
    }
    let name = inside("command-name").filter(|_| text.starts_with("<command-"))?;
    Some(format!("{name} {}", inside("command-args").unwrap_or_default()).trim_end().into())
}
