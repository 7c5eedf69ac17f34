//! Reads Claude Code's transcript into turns.

use serde::Deserialize;
use serde_json::Value;

use super::quota;
use crate::agents::Observation;
use fleet_model::{Tokens, TurnEnding};

/// Only the fields that fleet reads. A record of another shape is passed over.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    #[serde(rename = "type")]
    kind: String,
    subtype: String,
    message: Message,
    prompt_id: Option<String>,
    origin: Value,
    attachment: Attachment,
    is_sidechain: bool,
    is_meta: bool,
    is_compact_summary: bool,
    is_aborted_mid_stream: bool,
    is_api_error_message: bool,
    api_error: Value,
    quota_limits: Value,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Message {
    id: String,
    model: String,
    content: Value,
    usage: Value,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Attachment {
    #[serde(rename = "type")]
    kind: String,
    prompt: Value,
}

#[derive(Debug, Default)]
pub struct Turns {
    open: Option<OpenTurn>,
    /// A hook has ended the turn, and the transcript has yet to catch up.
    ahead_of_transcript: bool,
    earlier_tokens: Tokens,
    /// Each block of a message is a record, and repeats the message's count.
    last_message: (String, Tokens),
}

#[derive(Debug, Default)]
struct OpenTurn {
    prompt_id: Option<String>,
    message_id: String,
    blocks: Vec<String>,
}

impl Turns {
    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    pub fn prompt_id(&self) -> Option<&str> {
        self.open.as_ref()?.prompt_id.as_deref()
    }

    pub fn tokens(&self) -> Tokens {
        self.earlier_tokens + self.last_message.1
    }

    /// Ends the turn on other evidence. If that is only a guess, a later record opens it again.
    pub fn close(&mut self, certain: bool) {
        self.open = None;
        self.ahead_of_transcript = certain;
    }

    pub fn read(&mut self, record: Record) -> Vec<Observation> {
        match (record.kind.as_str(), record.subtype.as_str()) {
            _ if record.is_sidechain => Vec::new(),
            ("user", _) => Vec::from_iter(self.read_user(record)),
            ("assistant", _) => self.read_assistant(record),
            ("attachment", _) if record.attachment.kind == "queued_command" && self.is_open() => {
                vec![Observation::Prompted {
                    text: text_of(&record.attachment.prompt),
                    mid_turn: true,
                }]
            }
            ("system", "turn_duration") => {
                let reply =
                    self.open.as_ref().map(|turn| turn.blocks.join("\n")).unwrap_or_default();
                Vec::from_iter(self.end(TurnEnding::Replied(reply)))
            }
            _ => Vec::new(),
        }
    }

    fn read_user(&mut self, record: Record) -> Option<Observation> {
        let text = text_of(&record.message.content);
        let started = match record.origin["kind"].as_str() {
            None if text.starts_with("[Request interrupted by user") => {
                return self.end(TurnEnding::Interrupted);
            }
            // Tool results, slash commands and their output have no origin.
            None => return None,
            Some(_) if record.is_compact_summary => return None,
            Some("human") if record.is_meta => return None,
            Some("human") => Observation::Prompted { text, mid_turn: false },
            Some(_) => Observation::Continued,
        };
        self.open = Some(OpenTurn { prompt_id: record.prompt_id, ..OpenTurn::default() });
        self.ahead_of_transcript = false;
        Some(started)
    }

    fn read_assistant(&mut self, record: Record) -> Vec<Observation> {
        let Message { id, model, content, usage } = &record.message;
        if self.last_message.0 != *id {
            self.earlier_tokens = self.tokens();
        }
        self.last_message = (id.clone(), quota::tokens(usage));
        if record.is_api_error_message {
            let message = text_of(content);
            let limited = record.api_error == "usage_limit_reached";
            let ending = if limited {
                quota::limit(message, &record.quota_limits)
            } else {
                TurnEnding::Error(message)
            };
            return Vec::from_iter(self.end(ending));
        }
        if record.is_aborted_mid_stream {
            return Vec::from_iter(self.end(TurnEnding::Interrupted));
        }
        if model == "<synthetic>" || self.ahead_of_transcript {
            return Vec::new();
        }
        let started = self.open.is_none().then_some(Observation::Continued);
        let turn = self.open.get_or_insert_default();
        let calls_tool = blocks(content).any(|block| block["type"] == "tool_use");
        if turn.message_id != *id || calls_tool {
            turn.message_id.clone_from(id);
            turn.blocks.clear();
        }
        turn.blocks.extend(Some(text_of(content)).filter(|text| !calls_tool && !text.is_empty()));
        Vec::from_iter(started)
    }

    fn end(&mut self, ending: TurnEnding) -> Option<Observation> {
        self.ahead_of_transcript = false;
        self.open.take().map(|_| Observation::Ended { ending, background: None })
    }
}

fn blocks(content: &Value) -> impl Iterator<Item = &Value> {
    content.as_array().into_iter().flatten()
}

fn text_of(content: &Value) -> String {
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
            .flat_map(|it| turns.read(it))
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
