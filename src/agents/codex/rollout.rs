//! Reads Codex's rollout into turns.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::agents::Observation;
use fleet_model::text::counted;
use fleet_model::{Meter, Tokens, TurnEnding, Usage, Window};

#[derive(Debug, Deserialize)]
pub struct Record {
    pub timestamp: Option<Timestamp>,
    #[serde(rename = "type")]
    kind: String,
    pub payload: Value,
}

#[derive(Debug, Default)]
pub struct Turns {
    /// Also true during `/compact`, which Codex counts as a turn and fleet does not.
    pub busy: bool,
    open: bool,
    /// Calls with no output yet, by id, each with its tool's name.
    calls: BTreeMap<String, String>,
    /// Commands that outlived their call. One can be reported finished before it is listed.
    started: BTreeSet<String>,
    finished: BTreeSet<String>,
    awaits_background: bool,
    resets_at: Option<Timestamp>,
    /// A plan or a review is its turn's reply, though Codex does not repeat it at the end.
    document: String,
    pub meter: Meter,
    /// The thread's total at the last count, since a count can be repeated.
    counted: Value,
}

impl Turns {
    /// For another thread of the same worker.
    pub fn after(earlier: &Self) -> Self {
        Self { meter: earlier.meter.clone(), ..Self::default() }
    }

    pub fn has_unanswered_call(&self) -> bool {
        !self.calls.is_empty()
    }

    pub fn only_asks_questions(&self) -> bool {
        self.has_unanswered_call() && self.calls.values().all(|tool| tool == "request_user_input")
    }

    pub fn read(&mut self, Record { kind, payload, .. }: Record) -> Vec<Observation> {
        let text = |key| payload[key].as_str().unwrap_or_default().to_owned();
        match (kind.as_str(), payload["type"].as_str().unwrap_or_default()) {
            ("event_msg", "task_started") => self.busy = true,
            ("event_msg", "item_completed") => return self.read_item(&payload["item"]),
            ("event_msg", "token_count") => self.count(&payload["info"], &payload["rate_limits"]),
            ("event_msg", "task_complete") => return self.end(self.ending(&payload)),
            ("event_msg", "turn_aborted") => return self.end(TurnEnding::Interrupted),
            ("response_item", "function_call" | "custom_tool_call") => {
                self.calls.insert(text("call_id"), text("name"));
                return self.ensure_open();
            }
            ("response_item", "function_call_output" | "custom_tool_call_output") => {
                self.calls.remove(&text("call_id"));
            }
            ("world_state", _) => {
                let sessions = payload["state"]["command_sessions"]["sessions"].as_object();
                for (id, session) in sessions.into_iter().flatten() {
                    if session["status"] == "Running" {
                        self.started.insert(id.clone());
                    } else if session.is_null() || session["status"].is_string() {
                        self.started.remove(id);
                    }
                }
            }
            _ => {}
        }
        Vec::new()
    }

    fn count(&mut self, info: &Value, limits: &Value) {
        if !info.is_null() && self.counted != info["total_token_usage"] {
            self.counted = info["total_token_usage"].clone();
            let [input, cached, output] = ["input_tokens", "cached_input_tokens", "output_tokens"]
                .map(|key| info["last_token_usage"][key].as_u64().unwrap_or(0));
            self.meter.tokens =
                self.meter.tokens + Tokens { input: input.saturating_sub(cached), cached, output };
        }
        let usage = usage(limits);
        // The limit ends when the last of the spent windows resets.
        let windows = [usage.five_hour, usage.weekly].into_iter().flatten();
        self.resets_at =
            windows.filter(|it| it.used_percent >= 100.0).filter_map(|it| it.resets_at).max();
        if usage != Usage::default() {
            self.meter.usage = usage;
        }
    }

    fn read_item(&mut self, item: &Value) -> Vec<Observation> {
        match item["type"].as_str() {
            Some("UserMessage") => {
                let parts = item["content"].as_array().into_iter().flatten();
                let text = parts.filter_map(|part| part["text"].as_str()).collect();
                vec![Observation::Prompted {
                    text,
                    mid_turn: std::mem::replace(&mut self.open, true),
                }]
            }
            Some("AgentMessage") => self.ensure_open(),
            Some("Plan" | "ExitedReviewMode") => {
                let text =
                    item["text"].as_str().or(item["review_output"]["overall_explanation"].as_str());
                self.document = text.unwrap_or_default().into();
                Vec::new()
            }
            Some("CommandExecution") => {
                self.finished.extend(item["process_id"].as_str().map(String::from));
                let was_last = self.awaits_background && self.background().is_none();
                self.awaits_background &= !was_last;
                Vec::from_iter(was_last.then_some(Observation::BackgroundEnded))
            }
            _ => Vec::new(),
        }
    }

    fn ensure_open(&mut self) -> Vec<Observation> {
        let opens = self.busy && !std::mem::replace(&mut self.open, true);
        Vec::from_iter(opens.then_some(Observation::Continued))
    }

    fn background(&self) -> Option<String> {
        let running = self.started.difference(&self.finished).count();
        (running > 0).then(|| counted(running, "background terminal"))
    }

    fn ending(&self, complete: &Value) -> TurnEnding {
        let error = &complete["error"];
        let message = error["message"].as_str().unwrap_or("the request failed").to_owned();
        if error.is_null() {
            TurnEnding::Replied(
                complete["last_agent_message"].as_str().unwrap_or(&self.document).into(),
            )
        } else if error["codex_error_info"] == "usage_limit_exceeded" {
            TurnEnding::Limited { message, resets_at: self.resets_at, model: None }
        } else {
            TurnEnding::Error(message)
        }
    }

    fn end(&mut self, ending: TurnEnding) -> Vec<Observation> {
        self.busy = false;
        self.calls.clear();
        self.document.clear();
        self.resets_at = None;
        // Codex uses process ids again.
        self.started = &self.started - &std::mem::take(&mut self.finished);
        if !std::mem::take(&mut self.open) {
            return Vec::new();
        }
        let background = self.background().filter(|_| matches!(ending, TurnEnding::Replied(_)));
        self.awaits_background = background.is_some();
        vec![Observation::Ended { ending, background }]
    }
}

/// A window is known by its length, since either can come first.
fn usage(limits: &Value) -> Usage {
    let window = |is_long: bool| {
        let mut windows = [&limits["primary"], &limits["secondary"]].into_iter();
        let it = windows.find(|it| {
            it.is_object() && (it["window_minutes"].as_u64() > Some(24 * 60)) == is_long
        })?;
        let resets_at = it["resets_at"].as_i64().and_then(|at| Timestamp::from_second(at).ok());
        Some(Window { used_percent: it["used_percent"].as_f64()?, resets_at })
    };
    Usage { five_hour: window(false), weekly: window(true), of_model: None }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agents::fixture;

    fn endings(name: &str) -> Vec<TurnEnding> {
        let mut turns = Turns::default();
        let text = fixture(&format!("codex/{name}.jsonl"));
        let seen: Vec<_> =
            text.lines().flat_map(|line| turns.read(serde_json::from_str(line).unwrap())).collect();
        let ending = |pair: &[Observation]| match pair {
            [
                Observation::Prompted { mid_turn: false, .. },
                Observation::Ended { ending, background: None },
            ] => ending.clone(),
            other => panic!("not a prompt and its end: {other:?}"),
        };
        seen.chunks(2).map(ending).collect()
    }

    #[test]
    fn each_turn_has_its_ending_and_a_compaction_is_no_turn() {
        let endings = endings("rollout-approve-interrupt-deny-empty-limit-compact");
        let done = TurnEnding::Replied("All finished.\nFLEET_WORKER_DONE: added hello.txt".into());
        assert_eq!(
            endings[..4],
            [
                done,
                TurnEnding::Interrupted,
                TurnEnding::Interrupted,
                TurnEnding::Replied(String::new())
            ]
        );
        assert!(matches!(endings[4..], [TurnEnding::Limited { .. }]));
    }

    #[test]
    fn a_usage_limit_resets_with_the_window_that_is_spent() {
        let [TurnEnding::Limited { resets_at, .. }] = endings("rollout-usage-limit")[..] else {
            panic!()
        };
        assert_eq!(resets_at.unwrap().as_second(), 1_798_219_754);
    }
}
