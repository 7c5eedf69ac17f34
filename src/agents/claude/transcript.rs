//! Reads Claude Code's transcript, one JSON record a line, and works out where turns start and end.
//!
//! A `user` record with an origin starts a turn, `assistant` records build up the reply, and a
//! `turn_duration` record ends the turn. An error or an interrupt ends it early.
//! tests/fixtures/claude has examples.

use fleet_model::{Tokens, TurnEnding};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::{errors, quota};
use crate::agents::Observation;

/// One line of the transcript, with only the fields that fleet reads. A line of another shape is
/// skipped.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    #[serde(rename = "type")]
    pub(super) kind: String,
    pub(super) subtype: String,
    pub timestamp: Option<Timestamp>,
    pub(super) message: Message,
    prompt_id: Option<String>,
    /// Who started a turn: its `kind` is `human` for a prompt that was typed.
    pub(super) origin: Value,
    /// `scheduled` for a prompt that the agent scheduled for itself, which has no `origin`.
    turn_origin: Value,
    pub(super) attachment: Attachment,
    /// Whether the record belongs to a subagent.
    pub(super) is_sidechain: bool,
    pub(super) is_meta: bool,
    pub(super) is_compact_summary: bool,
    pub(super) is_aborted_mid_stream: bool,
    pub(super) is_api_error_message: bool,
    api_error: Value,
    api_error_status: Value,
    /// Claude Code's word for the kind of error.
    error: Value,
    quota_limits: Value,
    session_id: Option<String>,
    #[serde(rename = "totalCostUSD")]
    total_cost_usd: Option<f64>,
}

impl Record {
    /// The session's id and its cost so far, if this is the record in which Claude Code saves them.
    pub fn saved_cost(&self) -> Option<(&str, f64)> {
        self.session_id.as_deref().zip(self.total_cost_usd).filter(|_| self.kind == "cost-state")
    }

    /// The size of the context as of this record, if the record tells. A compaction counts as
    /// emptying the context, until the next response gives the new size.
    pub fn tokens_in_context(&self) -> Option<u64> {
        match (self.kind.as_str(), self.subtype.as_str()) {
            _ if self.is_sidechain => None,
            ("system", "compact_boundary") => Some(0),
            ("assistant", _) => {
                let Tokens { input, cached, .. } = quota::tokens(&self.message.usage);
                // A message that Claude Code wrote itself has counts of zero.
                Some(input.saturating_add(cached)).filter(|tokens| *tokens > 0)
            }
            _ => None,
        }
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Message {
    id: String,
    pub(super) model: String,
    pub(super) content: Value,
    usage: Value,
    stop_reason: Value,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Attachment {
    #[serde(rename = "type")]
    pub(super) kind: String,
    pub(super) prompt: Value,
}

/// The state of a conversation, as of the records that have been read so far.
#[derive(Debug, Default)]
pub struct Turns {
    open: Option<OpenTurn>,
    /// Whether a hook has ended a turn whose remaining records are still to come. Those records
    /// must not open a new turn.
    ahead_of_transcript: bool,
    /// The prompt id of the latest notice that may start a turn. A notice does not always get an
    /// answer, so its turn opens only when the model's message comes.
    notice_id: Option<String>,
    /// The tokens of all messages before the last.
    earlier_tokens: Tokens,
    /// Each block of a message is a record of its own that repeats the message's token count. So
    /// the last message is counted separately, and each of its records replaces that count.
    last_message_id: String,
    last_message_tokens: Tokens,
}

#[derive(Debug, Default)]
struct OpenTurn {
    prompt_id: Option<String>,
    message_id: String,
    /// The text blocks of the message `message_id` since its last tool call. They become the reply.
    blocks: Vec<String>,
    /// Whether that message ran out of output tokens, so that the next message continues it.
    is_truncated: bool,
    /// Whether the latest message was broken off, by a person or by a lost connection.
    is_aborted: bool,
}

impl Turns {
    /// Whether a turn has started and not yet ended.
    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    /// The id of the prompt that started the open turn, if both exist.
    pub fn prompt_id(&self) -> Option<&str> {
        self.open.as_ref()?.prompt_id.as_deref()
    }

    /// The tokens that all the messages so far have used.
    pub fn tokens(&self) -> Tokens {
        self.earlier_tokens + self.last_message_tokens
    }

    /// Ends the open turn because a hook says that it has ended. Its late records are ignored.
    pub fn close_ahead_of_transcript(&mut self) {
        self.open = None;
        self.ahead_of_transcript = true;
    }

    /// Ends the open turn on a guess. If the model goes on after all, a turn opens again.
    pub fn close_tentatively(&mut self) {
        self.open = None;
        self.ahead_of_transcript = false;
    }

    /// Takes in the next record, and returns what it shows.
    pub fn read(&mut self, record: Record) -> Vec<Observation> {
        if record.is_sidechain {
            return Vec::new();
        }
        match (record.kind.as_str(), record.subtype.as_str()) {
            ("user", _) => Vec::from_iter(self.read_user(record)),
            ("assistant", _) => self.read_assistant(record),
            // A prompt that was submitted while the agent was working.
            ("attachment", _) if record.attachment.kind == "queued_command" && self.is_open() => {
                vec![Observation::Prompted {
                    text: text_of(&record.attachment.prompt),
                    mid_turn: true,
                }]
            }
            ("system", "turn_duration") => {
                let ending = match &self.open {
                    Some(turn) if !turn.is_aborted => TurnEnding::Replied(turn.blocks.join("\n")),
                    _ => TurnEnding::Interrupted,
                };
                Vec::from_iter(self.end(ending))
            }
            _ => Vec::new(),
        }
    }

    fn read_user(&mut self, record: Record) -> Option<Observation> {
        let text = text_of(&record.message.content);
        let is_scheduled = record.turn_origin == "scheduled";
        match record.origin["kind"].as_str() {
            None if text.starts_with("[Request interrupted by user") => {
                self.end(TurnEnding::Interrupted)
            }
            // Tool results, slash commands and their output have no origin.
            None if !is_scheduled => blocks(&record.message.content).find_map(sandbox_question),
            _ if record.is_compact_summary => None,
            Some("human") if record.is_meta => None,
            Some("human") => {
                self.open = Some(OpenTurn { prompt_id: record.prompt_id, ..OpenTurn::default() });
                (self.ahead_of_transcript, self.notice_id) = (false, None);
                Some(Observation::Prompted { text, mid_turn: false })
            }
            // The notice comes from something other than a person, such as a finished background task.
            _ => {
                (self.ahead_of_transcript, self.notice_id) = (false, record.prompt_id);
                None
            }
        }
    }

    /// Opens a turn that no prompt has started, unless a turn is open.
    fn open_by_itself(&mut self) -> Option<Observation> {
        let prompt_id = self.notice_id.take();
        if self.is_open() {
            return None;
        }
        self.open = Some(OpenTurn { prompt_id, ..OpenTurn::default() });
        Some(Observation::Continued)
    }

    fn read_assistant(&mut self, record: Record) -> Vec<Observation> {
        let Message { id, model, content, usage, stop_reason } = &record.message;
        if self.last_message_id != *id {
            self.earlier_tokens = self.tokens();
        }
        self.last_message_id.clone_from(id);
        self.last_message_tokens = quota::tokens(usage);
        if record.is_api_error_message {
            let message = text_of(content);
            // Older releases mark a usage limit only by giving its details.
            let limited = record.api_error == "usage_limit_reached"
                || record.quota_limits["status"] == "rejected";
            let ending = if limited {
                quota::limit(message, &record.quota_limits)
            } else {
                let kind = record.error.as_str().unwrap_or_default();
                errors::failure(message, kind, record.api_error_status.as_u64())
            };
            let started = if self.notice_id.is_some() { self.open_by_itself() } else { None };
            return started.into_iter().chain(self.end(ending)).collect();
        }
        // The next record says whether a person or a lost connection broke the message off.
        if let Some(turn) = &mut self.open {
            turn.is_aborted = record.is_aborted_mid_stream;
        }
        if record.is_aborted_mid_stream {
            return Vec::new();
        }
        // A synthetic message was written by Claude Code itself, and not by the model.
        if model == "<synthetic>" || self.ahead_of_transcript {
            return Vec::new();
        }
        let started = self.open_by_itself();
        let turn = self.open.get_or_insert_default();
        let calls_tool = blocks(content).any(|block| block["type"] == "tool_use");
        // The reply is only the last message with any that it continues, and only what follows its
        // last tool call.
        if (turn.message_id != *id && !turn.is_truncated) || calls_tool {
            turn.blocks.clear();
        }
        turn.message_id.clone_from(id);
        turn.is_truncated = stop_reason == "max_tokens";
        let text = text_of(content);
        if !calls_tool && !text.is_empty() {
            turn.blocks.push(text);
        }
        Vec::from_iter(started)
    }

    /// Ends the open turn. `None` if no turn is open, as when a hook has already ended it.
    fn end(&mut self, ending: TurnEnding) -> Option<Observation> {
        self.ahead_of_transcript = false;
        self.open.take().map(|_| Observation::Ended { ending, background: None })
    }
}

/// The notice for a tool's result which says that the sandbox blocked a host, and is going to ask the
/// user about it. That question stands above the prompt, and holds nothing up.
fn sandbox_question(result: &Value) -> Option<Observation> {
    let text = text_of(&result["content"]);
    let (_, violations) = text.split_once("<sandbox_violations>")?;
    let line = violations.lines().find(|line| line.contains("The user is asked"))?;
    let host = line.strip_prefix("deny network-outbound ")?.split(' ').next()?;
    Some(Observation::Notice(format!(
        "its sandbox blocked {host}, and asks in the pane whether to allow it"
    )))
}

pub(super) fn blocks(content: &Value) -> impl Iterator<Item = &Value> {
    content.as_array().into_iter().flatten()
}

/// The text of a message's content, which is either a string or a list of blocks.
pub(super) fn text_of(content: &Value) -> String {
    let texts = blocks(content)
        .filter(|block| block["type"] == "text")
        .filter_map(|block| block["text"].as_str());
    content.as_str().into_iter().chain(texts).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agents::Observation::{Continued, Prompted};
    use crate::agents::fixture;

    fn replay(name: &str) -> Vec<Observation> {
        let mut turns = Turns::default();
        let text = fixture(&format!("claude/{name}.jsonl"));
        text.lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .flat_map(|record| turns.read(record))
            .collect()
    }

    fn prompted(text: &str) -> Observation {
        Prompted { text: text.into(), mid_turn: false }
    }

    fn ended(ending: TurnEnding) -> Observation {
        Observation::Ended { ending, background: None }
    }

    fn replied(text: &str) -> Observation {
        ended(TurnEnding::Replied(text.into()))
    }

    #[test]
    fn the_reply_is_every_block_of_the_last_message_and_a_compaction_is_no_turn() {
        assert_eq!(
            replay("compacted"),
            [prompted("[[two]] go"), replied("First block.\nFLEET_WORKER_DONE: second block")]
        );
    }

    #[test]
    fn an_interrupted_reply_is_not_one() {
        let expected =
            [prompted("[[slow]] go"), ended(TurnEnding::Interrupted), prompted("[[wait]] go")];
        assert_eq!(replay("interrupted"), expected);
        assert_eq!(
            replay("permission-denied"),
            [prompted("[[perm]] go"), ended(TurnEnding::Interrupted)]
        );
    }

    #[test]
    fn background_work_starts_a_turn_of_its_own() {
        assert_eq!(replay("background-task")[2..], [Continued, replied("ok")]);
    }

    #[test]
    fn a_message_in_mid_turn_joins_it() {
        let joined = Prompted { text: "third message".into(), mid_turn: true };
        assert_eq!(
            replay("message-absorbed-mid-turn"),
            [prompted("[[tool]] go"), joined, replied("ok")]
        );
    }

    #[test]
    fn a_usage_limit_has_its_reset_time() {
        let limit = TurnEnding::Limited {
            message: "You've hit your limit · resets 7pm (UTC)".into(),
            resets_at: Some(jiff::Timestamp::from_second(1_798_225_200).unwrap()),
            model: None,
        };
        assert_eq!(replay("usage-limit")[1..], [ended(limit)]);
    }
}
