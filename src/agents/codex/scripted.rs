//! A made-up account for Codex, and as much of OpenAI's Responses API as a probe needs.

use std::path::Path;

use serde_json::{Value, json};
use uuid::Uuid;

use crate::agents::scripted::{
    Action, Entry, MADE_UP_KEY, MadeUpAccount, ScriptedApi, elements, text_of,
};

const KEY_VARIABLE: &str = "FLEET_PROBE_KEY";

pub struct ResponsesApi;

impl ScriptedApi for ResponsesApi {
    fn account(&self, _: &Path, url: &str) -> MadeUpAccount {
        let base_url = format!("{url}/v1");
        let config = toml::toml! {
            model_provider = "scripted"

            [model_providers.scripted]
            name = "scripted"
            base_url = base_url
            env_key = KEY_VARIABLE
            wire_api = "responses"
        };
        MadeUpAccount {
            files: vec![("config.toml".into(), config.to_string())],
            args: Vec::new(),
            variables: vec![(KEY_VARIABLE.into(), MADE_UP_KEY.into())],
        }
    }

    fn conversation(&self, request: &Value) -> Vec<Entry> {
        let entry = |item: &Value| {
            if item["type"] == "function_call_output" {
                return Some(Entry::ToolResult(text_of(&item["output"])));
            }
            (item["role"] == "user").then(|| Entry::Prompt(text_of(&item["content"])))
        };
        elements(&request["input"]).filter_map(entry).collect()
    }

    fn events(&self, action: &Action) -> Vec<Value> {
        let id = Uuid::new_v4().simple().to_string();
        let command_call = |arguments: Value| {
            json!({
                "type": "function_call",
                "call_id": format!("call_{id}"),
                "name": "exec_command",
                "arguments": arguments.to_string(),
            })
        };
        let item = match action {
            // A command that outlasts `yield_time_ms` would become background work.
            Action::Run(command) => {
                command_call(json!({ "cmd": command, "yield_time_ms": 30_000 }))
            }
            Action::Ask(command) => command_call(json!({
                "cmd": command,
                "sandbox_permissions": "require_escalated",
                "justification": "It writes outside the worktree.",
            })),
            Action::Say(text) => json!({
                "type": "message",
                "role": "assistant",
                "id": format!("msg_{id}"),
                "content": [{ "type": "output_text", "text": text }],
            }),
        };
        let usage = json!({ "input_tokens": 1, "output_tokens": 1, "total_tokens": 2 });
        vec![
            json!({ "type": "response.created", "response": { "id": id } }),
            json!({ "type": "response.output_item.done", "item": item }),
            json!({ "type": "response.completed", "response": { "id": id, "usage": usage } }),
        ]
    }
}
