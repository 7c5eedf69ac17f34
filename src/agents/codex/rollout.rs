//! Reads Codex's rollout (its transcript, one JSON record a line), and works out where turns start
//! and end, what they used, and what they left running. tests/fixtures/codex has examples.

use std::collections::{BTreeMap, BTreeSet};

use fleet_model::text::counted;
use fleet_model::{ErrorCause, Meter, Tokens, TurnEnding, Usage, Window, context_percent};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::agents::Observation;

/// One line of the rollout.
#[derive(Debug, Deserialize)]
pub struct Record {
    pub timestamp: Option<Timestamp>,
    #[serde(rename = "type")]
    pub kind: String,
    pub payload: Value,
}

/// The state of a thread, as of the records that have been read so far.
#[derive(Debug, Default)]
pub struct Turns {
    /// Whether Codex is in a turn by its own definition. That includes `/compact`, which fleet does
    /// not count as a turn.
    pub is_busy: bool,
    /// Whether fleet has reported the start of a turn, and not yet its end.
    is_open: bool,
    /// The tool calls that have no output yet, as a map from the call's id to the tool's name.
    pending_calls: BTreeMap<String, String>,
    /// The process ids of commands that outlived their tool call.
    started_commands: BTreeSet<String>,
    /// The process ids of commands that have ended. This is a set of its own, because a command can
    /// be reported as finished before it is listed as running.
    finished_commands: BTreeSet<String>,
    /// Whether the last turn left commands running whose end has not been reported yet.
    awaits_background: bool,
    /// When the account can be used again, if the latest token count showed a limit as spent.
    resets_at: Option<Timestamp>,
    /// The text of a plan or review. It serves as the reply, because Codex does not repeat it at
    /// the end of the turn.
    document: String,
    /// The final messages since the last tool call or prompt. The end of a turn repeats only the last.
    final_messages: Vec<String>,
    /// Whether the latest turn has proposed a plan, after which Codex opens a menu.
    pub has_plan: bool,
    pub meter: Meter,
    /// The thread's total at the last token count, by which a repeated count is recognized.
    last_total: Value,
}

impl Turns {
    /// A fresh state for another thread of the same worker. Only the meter carries over.
    pub fn for_next_thread(earlier: &Self) -> Self {
        Self { meter: earlier.meter.clone(), ..Self::default() }
    }

    /// Whether a tool call is still waiting for its output, and so might be asking for permission.
    pub fn has_unanswered_call(&self) -> bool {
        !self.pending_calls.is_empty()
    }

    /// Whether some tool calls are pending, and all of them are questions to the user.
    pub fn only_asks_questions(&self) -> bool {
        self.has_unanswered_call()
            && self.pending_calls.values().all(|tool| tool == "request_user_input")
    }

    /// Takes in the next record, and returns what it shows.
    pub fn read(&mut self, Record { kind, payload, .. }: Record) -> Vec<Observation> {
        let text = |key| payload[key].as_str().unwrap_or_default().to_owned();
        match (kind.as_str(), payload["type"].as_str().unwrap_or_default()) {
            ("event_msg", "task_started") => (self.is_busy, self.has_plan) = (true, false),
            ("event_msg", "item_completed") => return self.read_completed_item(&payload["item"]),
            ("event_msg", "token_count") => {
                self.read_token_count(&payload["info"], &payload["rate_limits"])
            }
            ("event_msg", "task_complete") => return self.end(self.ending(&payload)),
            ("event_msg", "turn_aborted") => return self.end(TurnEnding::Interrupted),
            ("response_item", "function_call" | "custom_tool_call") => {
                self.pending_calls.insert(text("call_id"), text("name"));
                self.final_messages.clear();
                return self.open_if_busy();
            }
            ("response_item", "function_call_output" | "custom_tool_call_output") => {
                self.pending_calls.remove(&text("call_id"));
            }
            ("world_state", _) => {
                self.read_commands(&payload["state"]["command_sessions"]["sessions"]);
            }
            _ => {}
        }
        Vec::new()
    }

    /// Takes in a report of which commands are running, by process id.
    fn read_commands(&mut self, sessions: &Value) {
        for (id, session) in sessions.as_object().into_iter().flatten() {
            if session["status"] == "Running" {
                self.started_commands.insert(id.clone());
            } else if session.is_null() || session["status"].is_string() {
                self.started_commands.remove(id);
            }
        }
    }

    /// Adds the last request's tokens to the meter, and updates the context's fill and the account's
    /// usage.
    fn read_token_count(&mut self, info: &Value, limits: &Value) {
        if !info.is_null() && self.last_total != info["total_token_usage"] {
            self.last_total = info["total_token_usage"].clone();
            let [input, cached, output] = ["input_tokens", "cached_input_tokens", "output_tokens"]
                .map(|key| info["last_token_usage"][key].as_u64().unwrap_or(0));
            self.meter.tokens =
                self.meter.tokens + Tokens { input: input.saturating_sub(cached), cached, output };
        }
        // A compaction changes this count, and leaves the thread's total as it was.
        if let Some(tokens) = info["last_token_usage"]["total_tokens"].as_u64() {
            let window = info["model_context_window"].as_u64().unwrap_or(0);
            self.meter.context_percent = context_percent(tokens, window);
        }
        let usage = usage(limits);
        // The limit ends when the last of the spent windows resets.
        self.resets_at = [usage.five_hour, usage.weekly]
            .into_iter()
            .flatten()
            .filter(|window| window.used_percent >= 100.0)
            .filter_map(|window| window.resets_at)
            .max();
        // Some plans have a second allowance for one model, which says nothing of the account's own.
        let is_of_account = limits["limit_id"].as_str().is_none_or(|id| id == "codex");
        if is_of_account && usage != Usage::default() {
            self.meter.usage = usage;
        }
    }

    fn read_completed_item(&mut self, item: &Value) -> Vec<Observation> {
        match item["type"].as_str() {
            Some("UserMessage") => {
                self.final_messages.clear();
                let mid_turn = self.is_open;
                self.is_open = true;
                vec![Observation::Prompted { text: text_of(item), mid_turn }]
            }
            Some("AgentMessage") => {
                if item["phase"] == "final_answer" {
                    self.final_messages.push(text_of(item));
                } else {
                    self.final_messages.clear();
                }
                self.open_if_busy()
            }
            Some("Plan" | "ExitedReviewMode") => {
                let text =
                    item["text"].as_str().or(item["review_output"]["overall_explanation"].as_str());
                self.document = text.unwrap_or_default().into();
                self.has_plan = item["type"] == "Plan";
                Vec::new()
            }
            Some("CommandExecution") => {
                if let Some(id) = item["process_id"].as_str() {
                    self.finished_commands.insert(id.into());
                }
                if !self.awaits_background || self.background().is_some() {
                    return Vec::new();
                }
                self.awaits_background = false;
                vec![Observation::BackgroundEnded]
            }
            _ => Vec::new(),
        }
    }

    /// Opens a turn if the model is at work though no prompt has started one.
    fn open_if_busy(&mut self) -> Vec<Observation> {
        if !self.is_busy || self.is_open {
            return Vec::new();
        }
        self.is_open = true;
        vec![Observation::Continued]
    }

    /// Says how many commands are still running, for the user. `None` if there are none.
    fn background(&self) -> Option<String> {
        let running = self.started_commands.difference(&self.finished_commands).count();
        (running > 0).then(|| counted(running, "background terminal"))
    }

    /// How a turn ended, according to the payload of its `task_complete` record.
    fn ending(&self, complete: &Value) -> TurnEnding {
        let error = &complete["error"];
        let message = error["message"].as_str().unwrap_or("the request failed").to_owned();
        if error.is_null() && self.final_messages.len() > 1 {
            TurnEnding::Replied(self.final_messages.join("\n"))
        } else if error.is_null() {
            TurnEnding::Replied(
                complete["last_agent_message"].as_str().unwrap_or(&self.document).into(),
            )
        } else if error["codex_error_info"] == "usage_limit_exceeded" {
            TurnEnding::Limited { message, resets_at: self.resets_at, model: None }
        } else {
            TurnEnding::Failed { cause: cause_of(&error["codex_error_info"], &message), message }
        }
    }

    /// Clears the state of Codex's turn, and reports the end if fleet had reported a start.
    fn end(&mut self, ending: TurnEnding) -> Vec<Observation> {
        self.is_busy = false;
        self.pending_calls.clear();
        self.document.clear();
        self.final_messages.clear();
        self.resets_at = None;
        // Finished commands are forgotten, because Codex reuses process ids.
        self.started_commands =
            &self.started_commands - &std::mem::take(&mut self.finished_commands);
        if !std::mem::take(&mut self.is_open) {
            return Vec::new();
        }
        let has_replied = matches!(ending, TurnEnding::Replied(_));
        let background = if has_replied { self.background() } else { None };
        self.awaits_background = background.is_some();
        vec![Observation::Ended { ending, background }]
    }
}

fn text_of(message: &Value) -> String {
    let parts = message["content"].as_array().into_iter().flatten();
    parts.filter_map(|part| part["text"].as_str()).collect()
}

/// Why a request failed. `info` is a word, or for an HTTP request an object with its status, which
/// is null if the server never answered.
fn cause_of(info: &Value, message: &str) -> ErrorCause {
    let mut details = info.as_object().into_iter().flat_map(|info| info.values());
    if let Some(status) = details.find_map(|details| details.get("http_status_code")) {
        return status.as_u64().map_or(ErrorCause::Server, ErrorCause::of_status);
    }
    match info.as_str().unwrap_or_default() {
        "internal_server_error" | "server_overloaded" | "rate_limit_exceeded" => ErrorCause::Server,
        "unauthorized" => ErrorCause::SignIn,
        "context_window_exceeded" => ErrorCause::ContextFull,
        _ if message.starts_with("stream disconnected") || message.contains("timed out") => {
            ErrorCause::Server
        }
        _ => ErrorCause::Other,
    }
}

/// Parses the account's usage. Codex reports two windows in either order, so the weekly window is
/// recognized by being longer than a day.
fn usage(limits: &Value) -> Usage {
    let windows = || {
        [&limits["primary"], &limits["secondary"]].into_iter().filter(|window| window.is_object())
    };
    let is_weekly = |window: &Value| window["window_minutes"].as_u64() > Some(24 * 60);
    Usage {
        five_hour: windows().find(|window| !is_weekly(window)).and_then(parse_window),
        weekly: windows().find(|window| is_weekly(window)).and_then(parse_window),
        of_model: None,
    }
}

fn parse_window(window: &Value) -> Option<Window> {
    let resets_at = window["resets_at"].as_i64().and_then(|at| Timestamp::from_second(at).ok());
    Some(Window { used_percent: window["used_percent"].as_f64()?, resets_at })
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
