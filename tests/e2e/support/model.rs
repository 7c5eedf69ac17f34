//! A scripted model on loopback, which speaks the Messages, Responses, Chat Completions and Gemini APIs.
//!
//! Told to read a file, it has the agent read it with a tool. It then follows the lines of that
//! file, or of a typed prompt, one request each:
//!
//! - `run: CMD`, `ask: CMD` (which needs permission), `background: CMD` and `question:` call a tool;
//! - `write: PATH` calls the tool that writes a file, in the last two APIs;
//! - `tool: NAME JSON` calls any tool, or several at once with ` ;; ` between them;
//! - `say: TEXT` ends the turn, and ` ;; ` divides its text into blocks or messages;
//! - `allowance: TEXT` says the same, with the figures of a second Codex allowance;
//! - `fail: [STATUS]`, `overflow:` and `limit: EPOCH [WINDOW]` refuse the request;
//! - `cut: TEXT` breaks the stream off, and `truncate: TEXT` runs out of output tokens;
//! - `hold: GATE` delays the next line until the test opens that gate.
//!
//! The word `tokens=N` in a line sets the input tokens that the model reports with it.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::Value;
use tiny_http::{Header, Request, Server};

use super::chat_api::{self, chat_completions, gemini};
use super::vendor_api::{messages, responses, tool_calls};

const VERBS: &str = "skill run write ask background question tool say allowance fail overflow limit cut truncate hold";

pub struct Model {
    pub url: String,
    server: Arc<Server>,
    log: Arc<Mutex<Log>>,
}

#[derive(Default)]
struct Log {
    files_asked_for: Vec<String>,
    gates_reached: Vec<String>,
    tool_results: Vec<String>,
    requests: Vec<Value>,
    last_answered: Option<Instant>,
    credentials: Vec<String>,
    refusals: Vec<Refusal>,
    /// The script to follow on reading a file that has a certain text in it.
    stand_ins: Vec<(String, String)>,
    cues: Vec<(String, String)>,
    /// The pause before each event of a stream.
    pause: Duration,
}

/// Is given a credential and a request.
type Condition = Box<dyn FnMut(&str, &Value) -> bool + Send>;

/// The model answers with `step` to the requests for which `applies` holds.
struct Refusal {
    applies: Condition,
    step: (String, String),
}

enum Item {
    Prompt(String),
    ToolResult(String),
}

impl Model {
    pub fn start(gates: PathBuf) -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let model = Self {
            url: format!("http://{}", server.server_addr()),
            server: server.clone(),
            log: Arc::default(),
        };
        let log = model.log.clone();
        std::thread::spawn(move || {
            for request in server.incoming_requests() {
                let (log, gates) = (log.clone(), gates.clone());
                std::thread::spawn(move || answer(request, &log, &gates));
            }
        });
        model
    }

    /// The file named by each prompt that reached the model.
    pub fn files_asked_for(&self) -> Vec<String> {
        self.log.lock().unwrap().files_asked_for.clone()
    }

    /// Answers with a step such as `limit: EPOCH`, if `applies` says so of a credential and a request.
    pub fn refuse(&self, step: &str, applies: impl FnMut(&str, &Value) -> bool + Send + 'static) {
        let (verb, text) = step.split_once(':').unwrap();
        let refusal =
            Refusal { applies: Box::new(applies), step: (verb.into(), text.trim().into()) };
        self.log.lock().unwrap().refusals.push(refusal);
    }

    /// Gives one credential the vendor's own limit reply, until that many seconds from now.
    pub fn limit(&self, credential: &str, seconds: i64) -> jiff::Timestamp {
        let reset =
            jiff::Timestamp::from_second(jiff::Timestamp::now().as_second() + seconds).unwrap();
        let ending = credential.to_owned();
        self.refuse(&format!("limit: {}", reset.as_second()), move |used, _| {
            used.ends_with(&ending) && jiff::Timestamp::now() < reset
        });
        reset
    }

    /// Makes the model slow, with this pause before each event of a stream.
    pub fn slow_down(&self, pause: Duration) {
        self.log.lock().unwrap().pause = pause;
    }

    /// The script to follow on reading fleet's note to a restarted worker.
    pub fn after_restart(&self, script: &str) {
        self.on_reading("Some of the work may be done", script);
    }

    /// The script to follow in place of a file that holds `text`. The latest call wins.
    pub fn on_reading(&self, text: &str, script: &str) {
        self.log.lock().unwrap().stand_ins.push((text.into(), script.into()));
    }

    /// Follows `script` after a prompt that has `text` and that the test did not write, such as a hook's.
    pub fn on_prompt(&self, text: &str, script: &str) {
        self.log.lock().unwrap().cues.push((text.into(), script.into()));
    }

    /// The credentials that requests came with, without repeats in a row.
    pub fn credentials(&self) -> Vec<String> {
        let mut credentials = self.log.lock().unwrap().credentials.clone();
        credentials.dedup();
        credentials
    }

    pub fn is_held_at(&self, gate: &str) -> bool {
        self.log.lock().unwrap().gates_reached.iter().any(|reached| reached == gate)
    }

    pub fn tool_results(&self) -> Vec<String> {
        self.log.lock().unwrap().tool_results.clone()
    }

    pub fn last_answered(&self) -> Instant {
        self.log.lock().unwrap().last_answered.unwrap()
    }

    pub fn last_request(&self) -> Value {
        self.log.lock().unwrap().requests.last().unwrap().clone()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn answer(mut request: Request, log: &Mutex<Log>, gates: &Path) {
    let Ok(body) = serde_json::from_reader::<_, Value>(request.as_reader()) else { return };
    let is_claude = request.url().contains("/messages");
    let (is_chat, is_gemini) =
        (request.url().ends_with("/chat/completions"), body["contents"].is_array());
    let is_title_request = body["text"]["format"].is_object()
        || body["output_config"]["format"].is_object()
        || ((is_chat || is_gemini) && !chat_api::is_for_work(&body));
    let (verb, text) = if is_title_request {
        ("say".into(), r#"{"title":"Scripted"}"#.into())
    } else {
        let is_credential = |it: &&Header| {
            ["authorization", "x-api-key", "x-goog-api-key"].iter().any(|name| it.field.equiv(name))
        };
        let credentials = request.headers().iter().filter(is_credential);
        let credential: String =
            credentials.map(|it| it.value.as_str().trim_start_matches("Bearer ")).collect();
        let refusal = {
            let mut log = log.lock().unwrap();
            log.requests.push(body.clone());
            log.credentials.push(credential.clone());
            log.refusals
                .iter_mut()
                .find_map(|it| (it.applies)(&credential, &body).then(|| it.step.clone()))
        };
        refusal.unwrap_or_else(|| next_step(&conversation(&body), log, gates))
    };
    log.lock().unwrap().last_answered = Some(Instant::now());
    let reply = match is_claude {
        true => messages(&verb, &text, body["stream"] == true),
        false if is_chat => chat_completions(&verb, &text, &body),
        false if is_gemini => gemini(&verb, &text, &body, request.url().contains(":stream")),
        false => responses(&verb, &text),
    };
    let pause = log.lock().unwrap().pause;
    let _ = reply.send(request.into_writer(), pause);
}

fn conversation(body: &Value) -> Vec<Item> {
    let mut items = Vec::new();
    for entry in each(&body["messages"]).chain(each(&body["input"])) {
        if entry["type"] == "function_call_output" {
            items.push(Item::ToolResult(text_of(&entry["output"])));
        } else if entry["role"] == "tool" {
            items.push(Item::ToolResult(text_of(&entry["content"])));
        } else if entry["role"] == "user" {
            items.extend(entry["content"].as_str().map(|text| Item::Prompt(text.into())));
            items.extend(each(&entry["content"]).map(|block| {
                match block["type"] == "tool_result" {
                    true => Item::ToolResult(text_of(&block["content"])),
                    false => Item::Prompt(text_of(&block["text"])),
                }
            }));
        }
    }
    let from_user = each(&body["contents"]).filter(|content| content["role"] == "user");
    items.extend(from_user.flat_map(|content| each(&content["parts"])).map(|part| {
        match part.pointer("/functionResponse/response") {
            Some(response) => {
                Item::ToolResult(text_of(&response["output"]).replacen("Output: ", "", 1))
            }
            None => Item::Prompt(text_of(&part["text"])),
        }
    }));
    items
}

/// Takes away what Copilot and Grok put before the user's words.
fn users_words(prompt: &str) -> &str {
    let words = prompt.split_once("</current_datetime>").map_or(prompt, |(_, rest)| rest);
    words.split_once("<user_query>").map_or(words, |(_, rest)| rest).trim()
}

fn next_step(items: &[Item], log: &Mutex<Log>, gates: &Path) -> (String, String) {
    let say = |text: &str| ("say".to_owned(), text.to_owned());
    let mut results = Vec::new();
    for item in items.iter().rev() {
        let prompt = match item {
            Item::Prompt(prompt) => users_words(prompt),
            Item::ToolResult(result) => {
                if results.is_empty() {
                    log.lock().unwrap().tool_results.push(result.clone());
                }
                results.insert(0, result);
                continue;
            }
        };
        let cue = log.lock().unwrap().cues.iter().rfind(|(text, _)| prompt.contains(text)).cloned();
        if let Some((_, script)) = cue {
            return follow(&script, results.len(), log, gates);
        } else if prompt.starts_with("Base directory for this skill") {
            continue;
        } else if let Some((file, _)) =
            prompt.strip_prefix("Read ").and_then(|rest| rest.split_once(" in this folder"))
        {
            let Some(content) = results.first() else {
                log.lock().unwrap().files_asked_for.push(file.into());
                return ("run".into(), format!("cat {file}"));
            };
            let stand_ins = log.lock().unwrap().stand_ins.clone();
            let instead =
                stand_ins.into_iter().rfind(|(text, _)| content.contains(text)).map(|it| it.1);
            return follow(instead.as_ref().unwrap_or(content), results.len() - 1, log, gates);
        } else if prompt.split_once(':').is_some_and(|(verb, _)| is_verb(verb)) {
            return follow(prompt, results.len(), log, gates);
        } else if prompt.contains("<task-notification>") {
            return say("FLEET_WORKER_DONE: background finished");
        } else if prompt.contains("summary") && !prompt.starts_with('<') && !prompt.starts_with('#')
        {
            return say(
                "A summary of the conversation.\nFLEET_WORKER_BLOCKED: quoted in a summary",
            );
        }
    }
    say("I have no script.")
}

fn follow(script: &str, mut done: usize, log: &Mutex<Log>, gates: &Path) -> (String, String) {
    let steps =
        script.lines().filter_map(|line| line.split_once(':')).filter(|(verb, _)| is_verb(verb));
    for (verb, text) in steps.map(|(verb, text)| (verb, text.trim())) {
        match (verb, done) {
            ("hold", 0) => {
                log.lock().unwrap().gates_reached.push(text.into());
                while gates.exists() && !gates.join(format!("gate-{text}")).exists() {
                    std::thread::sleep(Duration::from_millis(10));
                }
            }
            ("hold", _) => {}
            ("say", 0) => return (verb.into(), text.replace("\\n", "\n")),
            (_, 0) => return (verb.into(), text.into()),
            ("tool", _) => done = done.saturating_sub(tool_calls(text).len()),
            _ => done -= 1,
        }
    }
    ("say".into(), "FLEET_WORKER_DONE: the script has ended".into())
}

fn is_verb(word: &str) -> bool {
    VERBS.split(' ').any(|verb| verb == word)
}

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text_of(content: &Value) -> String {
    content
        .as_str()
        .into_iter()
        .chain(each(content).filter_map(|block| block["text"].as_str()))
        .collect()
}
