//! Writes one step of the scripted model as Anthropic's Messages API or OpenAI's Responses API would.

use std::io::{self, Write};
use std::time::Duration;

use serde_json::{Value, json};

/// An HTTP response, whose body is sent a piece at a time.
pub struct Reply {
    status: u16,
    headers: Vec<(&'static str, String)>,
    pieces: Vec<String>,
}

impl Reply {
    /// Sends the reply, with a `pause` before each piece of its body.
    pub fn send(self, mut client: impl Write, pause: Duration) -> io::Result<()> {
        write!(client, "HTTP/1.1 {} Scripted\r\ntransfer-encoding: chunked\r\n", self.status)?;
        for (name, value) in &self.headers {
            write!(client, "{name}: {value}\r\n")?;
        }
        write!(client, "\r\n")?;
        for piece in &self.pieces {
            std::thread::sleep(pause);
            write!(client, "{:x}\r\n{piece}\r\n", piece.len())?;
            client.flush()?;
        }
        write!(client, "0\r\n\r\n")?;
        client.flush()
    }

    pub(super) fn refusal(status: u16, body: &Value) -> Self {
        let headers = vec![("content-type", "application/json".into())];
        Self { status, headers, pieces: vec![body.to_string()] }
    }

    /// A stream of events that have no names.
    pub(super) fn data(events: &[String]) -> Self {
        let pieces = events.iter().map(|event| format!("data: {event}\n\n")).collect();
        Self { status: 200, headers: vec![("content-type", "text/event-stream".into())], pieces }
    }

    fn stream(events: &[Value]) -> Self {
        let piece = |event: &Value| {
            format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap())
        };
        let reset = (jiff::Timestamp::now().as_second() / 3600 * 3600 + 7200).to_string();
        Self { status: 200, headers: Vec::new(), pieces: events.iter().map(piece).collect() }.with(
            &[
                ("content-type", "text/event-stream"),
                ("anthropic-ratelimit-unified-status", "allowed"),
                ("anthropic-ratelimit-unified-5h-utilization", "0.12"),
                ("anthropic-ratelimit-unified-5h-reset", &reset),
                ("x-codex-primary-used-percent", "12"),
                ("x-codex-primary-window-minutes", "300"),
                ("x-codex-primary-reset-at", &reset),
            ],
        )
    }

    pub(super) fn with(mut self, headers: &[(&'static str, &str)]) -> Self {
        self.headers.extend(headers.iter().map(|(name, value)| (*name, value.to_string())));
        self
    }
}

/// The size of the request that the reply to a step reports: 100, unless the step has `tokens=N`.
fn input_tokens(text: &str) -> u64 {
    let mut words = text.split_whitespace();
    words.find_map(|word| word.strip_prefix("tokens=")?.parse().ok()).unwrap_or(100)
}

/// The reply that Claude Code gets for a step.
pub fn messages(verb: &str, text: &str, is_streamed: bool) -> Reply {
    let error =
        |kind, message| json!({ "type": "error", "error": { "type": kind, "message": message } });
    let calls = match verb {
        "fail" => {
            let status = text.parse().unwrap_or(400);
            let kind = match status {
                401 => "authentication_error",
                529 => "overloaded_error",
                500.. => "api_error",
                _ => "invalid_request_error",
            };
            return Reply::refusal(status, &error(kind, "scripted refusal"));
        }
        "overflow" => {
            let message = "prompt is too long: 250000 tokens > 200000 maximum";
            return Reply::refusal(400, &error("invalid_request_error", message));
        }
        "limit" => {
            let (reset, window) = text.split_once(' ').unwrap_or((text, "five_hour"));
            return Reply::refusal(429, &error("rate_limit_error", "scripted refusal")).with(&[
                ("anthropic-ratelimit-unified-status", "rejected"),
                ("anthropic-ratelimit-unified-reset", &epoch_of(reset)),
                ("anthropic-ratelimit-unified-representative-claim", window),
            ]);
        }
        "run" | "ask" => vec![("Bash", json!({ "command": text }))],
        "background" => vec![(
            "Bash",
            json!({ "command": text, "description": "A long build", "run_in_background": true }),
        )],
        "question" => vec![("AskUserQuestion", question())],
        "skill" => vec![("Skill", json!({ "skill": text }))],
        "tool" => tool_calls(text),
        _ => Vec::new(),
    };
    let stop_reason = match verb {
        "truncate" => "max_tokens",
        _ if calls.is_empty() => "end_turn",
        _ => "tool_use",
    };
    let call = |(name, input)| json!({ "type": "tool_use", "id": new_id("toolu"), "name": name, "input": input });
    let blocks: Vec<_> = if calls.is_empty() {
        final_texts(text).map(|text| json!({ "type": "text", "text": text })).collect()
    } else {
        calls.into_iter().map(call).collect()
    };
    let usage = json!({ "input_tokens": input_tokens(text), "output_tokens": 10 });
    let mut message = json!({ "id": new_id("msg"), "type": "message", "role": "assistant", "model": "scripted", "content": [], "usage": usage });
    // After a cut stream, Claude Code asks again without streaming.
    if !is_streamed && verb != "cut" {
        message["content"] = blocks.into();
        message["stop_reason"] = stop_reason.into();
        return Reply::refusal(200, &message);
    }
    let mut events = vec![json!({ "type": "message_start", "message": message })];
    for (index, mut block) in blocks.into_iter().enumerate() {
        let delta = if block["type"] == "text" {
            json!({ "type": "text_delta", "text": std::mem::replace(&mut block["text"], json!("")) })
        } else {
            let input = std::mem::replace(&mut block["input"], json!({}));
            json!({ "type": "input_json_delta", "partial_json": input.to_string() })
        };
        events.extend([
            json!({ "type": "content_block_start", "index": index, "content_block": block }),
            json!({ "type": "content_block_delta", "index": index, "delta": delta }),
            json!({ "type": "content_block_stop", "index": index }),
        ]);
    }
    if verb == "cut" {
        return Reply::stream(&events[..events.len() - 1]);
    }
    events.extend([
        json!({ "type": "message_delta", "delta": { "stop_reason": stop_reason }, "usage": usage }),
        json!({ "type": "message_stop" }),
    ]);
    Reply::stream(&events)
}

/// The reply that Codex gets for a step.
pub fn responses(verb: &str, text: &str) -> Reply {
    let id = new_id("resp");
    let mut events = vec![json!({ "type": "response.created", "response": { "id": id } })];
    let calls = match verb {
        "fail" => {
            let error = json!({ "error": { "message": "scripted refusal" } });
            return Reply::refusal(text.parse().unwrap_or(400), &error);
        }
        "overflow" => {
            let error = json!({ "code": "context_length_exceeded", "message": "scripted refusal" });
            events.push(
                json!({ "type": "response.failed", "response": { "id": id, "error": error } }),
            );
            return Reply::stream(&events);
        }
        "limit" => {
            let (reset, minutes) = text.split_once(' ').map_or((text, "300"), |it| (it.0, "10080"));
            let reset = &epoch_of(reset);
            let error = json!({ "error": { "type": "usage_limit_reached", "resets_at": reset.parse::<u64>().unwrap() } });
            return Reply::refusal(429, &error).with(&[
                ("x-codex-primary-used-percent", "100"),
                ("x-codex-primary-window-minutes", minutes),
                ("x-codex-primary-reset-at", reset),
            ]);
        }
        "run" => vec![("exec_command", json!({ "cmd": text, "yield_time_ms": 30_000 }))],
        "ask" => vec![(
            "exec_command",
            json!({ "cmd": text, "sandbox_permissions": "require_escalated", "justification": "May I?" }),
        )],
        "background" => vec![("exec_command", json!({ "cmd": text, "yield_time_ms": 250 }))],
        "question" => {
            let mut asked = question();
            asked["questions"][0]["id"] = "database".into();
            vec![("request_user_input", asked)]
        }
        "tool" => tool_calls(text),
        _ => Vec::new(),
    };
    let say = |text| json!({ "type": "message", "role": "assistant", "id": new_id("msg"), "phase": "final_answer", "content": [{ "type": "output_text", "text": text }] });
    let call = |(name, arguments): (&str, Value)| json!({ "type": "function_call", "call_id": new_id("call"), "name": name, "arguments": arguments.to_string() });
    let items: Vec<_> = if calls.is_empty() {
        final_texts(text).map(say).collect()
    } else {
        calls.into_iter().map(call).collect()
    };
    if verb == "cut" {
        return Reply::stream(&events);
    }
    events
        .extend(items.iter().map(|it| json!({ "type": "response.output_item.done", "item": it })));
    let input = input_tokens(text);
    let usage = json!({ "input_tokens": input, "output_tokens": 10, "total_tokens": input + 10 });
    events.push(json!({ "type": "response.completed", "response": { "id": id, "usage": usage } }));
    let reply = Reply::stream(&events);
    if verb != "allowance" {
        return reply;
    }
    reply.with(&[
        ("x-codex-bengalfox-primary-used-percent", "0"),
        ("x-codex-bengalfox-primary-window-minutes", "300"),
        ("x-codex-bengalfox-limit-name", "Spark"),
    ])
}

/// Parses `NAME JSON`, or several of those with ` ;; ` between them.
pub fn tool_calls(text: &str) -> Vec<(&str, Value)> {
    let calls = text.split(" ;; ").map(|call| call.split_once(' ').unwrap());
    calls.map(|(name, input)| (name, serde_json::from_str(input).unwrap())).collect()
}

fn final_texts(text: &str) -> impl Iterator<Item = &str> {
    text.split(" ;; ")
}

fn question() -> Value {
    let options = [
        json!({ "label": "SQLite", "description": "A file" }),
        json!({ "label": "Postgres", "description": "A server" }),
    ];
    json!({ "questions": [{ "question": "Which database?", "header": "Database", "multiSelect": false, "options": options }] })
}

fn new_id(prefix: &str) -> String {
    format!("{prefix}_{}", uuid::Uuid::new_v4().simple())
}

/// The time of a reset, which a step gives in seconds since the epoch, or as `+N` seconds after the request.
fn epoch_of(reset: &str) -> String {
    match reset.strip_prefix('+') {
        Some(seconds) => {
            (jiff::Timestamp::now().as_second() + seconds.parse::<i64>().unwrap()).to_string()
        }
        None => reset.into(),
    }
}
