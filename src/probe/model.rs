//! A scripted model on loopback. Told to read one of fleet's messages, it has the agent print the
//! file, and then takes the actions that the file lists, one for each request.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use fleet_model::text::one_line;
use regex::Regex;
use serde_json::{Value, json};
use tiny_http::{Header, Request, Response, Server};

use crate::agents::scripted::{Action, Entry, ScriptedApi};
use crate::error::{IoContext, Result};

/// What comes before each action in a message.
const ACTION_PREFIX: &str = "Scripted action: ";

static MESSAGE_FILE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"Read (\.fleet-[\w-]+\.md)").expect("the pattern is valid"));

/// A running model. Dropping this stops it.
pub struct Model {
    server: Arc<Server>,
    was_asked: Arc<AtomicBool>,
}

impl Model {
    /// Listens on a free port, and answers in the format of `api`.
    pub fn start(api: &'static dyn ScriptedApi) -> Result<Self> {
        let server = Server::http("127.0.0.1:0").map_err(std::io::Error::other);
        let server = Arc::new(server.cannot("listen on loopback")?);
        let model = Self { server: server.clone(), was_asked: Arc::default() };
        let was_asked = model.was_asked.clone();
        std::thread::spawn(move || {
            for request in server.incoming_requests() {
                answer(request, api, &was_asked);
            }
        });
        Ok(model)
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.server.server_addr())
    }

    /// Whether a prompt has reached the model, which proves that the agent has started.
    pub fn was_asked(&self) -> bool {
        self.was_asked.load(Ordering::SeqCst)
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

/// The text of a message that makes the model take `actions`.
pub fn script(actions: &[Action]) -> String {
    actions.iter().map(|action| format!("{ACTION_PREFIX}{}\n", json!(action))).collect()
}

/// A failure to respond is ignored, because it means that the agent has gone away.
fn answer(mut request: Request, api: &dyn ScriptedApi, was_asked: &AtomicBool) {
    // The model is also the agent's proxy, and refuses whatever is meant for another host.
    let is_for_model = request.url().starts_with('/');
    let body = is_for_model.then(|| serde_json::from_reader::<_, Value>(request.as_reader()).ok());
    let Some(body) = body.flatten() else {
        let _ = request.respond(Response::empty(403));
        return;
    };
    let conversation = api.conversation(&body);
    was_asked.fetch_or(!conversation.is_empty(), Ordering::SeqCst);
    // A request for structured output is the agent's own, for the conversation's title.
    let wants_title =
        body["text"]["format"].is_object() || body["output_config"]["format"].is_object();
    let action = match wants_title {
        true => Action::Say(json!({ "title": "Probe" }).to_string()),
        false => next_action(&conversation),
    };
    let stream: String = api
        .events(&action)
        .iter()
        .map(|event| match (event["type"].as_str(), event.as_str()) {
            (Some(name), _) => format!("event: {name}\ndata: {event}\n\n"),
            (None, Some(text)) => format!("data: {text}\n\n"),
            (None, None) => format!("data: {event}\n\n"),
        })
        .collect();
    let header = Header::from_bytes("content-type", "text/event-stream").expect("it is ASCII");
    let _ = request.respond(Response::from_data(stream).with_header(header));
}

/// Decides what to do next, from the last message that was announced and the tool results since.
fn next_action(conversation: &[Entry]) -> Action {
    let (mut file, mut results) = (None, Vec::new());
    for entry in conversation {
        match entry {
            Entry::ToolResult(result) => results.push(result),
            Entry::Prompt(prompt) => {
                if let Some(found) = MESSAGE_FILE.captures(prompt) {
                    (file, results) = (Some(found[1].to_owned()), Vec::new());
                }
            }
        }
    }
    let Some(file) = file else { return Action::Say("No message was announced.".into()) };
    let Some(text) = results.first() else { return Action::Run(format!("cat {file}")) };
    let mut actions = text
        .lines()
        .filter_map(|line| serde_json::from_str(line.split_once(ACTION_PREFIX)?.1).ok());
    actions.nth(results.len() - 1).unwrap_or_else(|| {
        Action::Say(format!("`cat {file}` gave no further action: {}", one_line(text, 300)))
    })
}

#[cfg(test)]
mod tests {
    use fleet_model::MessageId;

    use super::*;
    use crate::briefs;

    #[test]
    fn the_model_reads_the_last_message_and_takes_its_actions_in_turn() {
        let actions = [Action::Run("true".into()), Action::Say("Two\nlines".into())];
        let mut conversation = vec![
            Entry::ToolResult("from an earlier turn".into()),
            Entry::Prompt(briefs::line(MessageId::BRIEF)),
        ];
        assert_eq!(next_action(&conversation), Action::Run("cat .fleet-brief.md".into()));
        conversation.push(Entry::ToolResult(format!("# Task\n{}", script(&actions))));
        assert_eq!(next_action(&conversation), actions[0]);
        conversation.push(Entry::ToolResult(String::new()));
        conversation.push(Entry::Prompt("A reminder from the agent".into()));
        assert_eq!(next_action(&conversation), actions[1]);
    }

    #[test]
    fn a_tool_that_fails_is_quoted() {
        let conversation =
            [Entry::Prompt(briefs::line(MessageId::BRIEF)), Entry::ToolResult("no bwrap".into())];
        assert!(
            matches!(next_action(&conversation), Action::Say(text) if text.ends_with("no bwrap"))
        );
    }
}
