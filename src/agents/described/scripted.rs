//! Stands in for a shipped agent's account and model in `fleet doctor --probe`.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::agents::scripted::{
    Action, Entry, MADE_UP_KEY, MadeUpAccount, ScriptedApi, elements, text_of,
};

/// The `[about.probe]` table. In its texts, `{url}` is the model's address and `{key}` a made-up key.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Probe {
    api: Api,
    shell_tool: String,
    /// The files in the agent's home folder. They let it commit, and have it ask before it creates `approved`.
    files: BTreeMap<String, String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    #[serde(default)]
    args: Vec<String>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Api {
    ChatCompletions,
    Gemini,
}

impl ScriptedApi for Probe {
    fn account(&self, agent_home: &Path, url: &str) -> MadeUpAccount {
        let fill = |texts: &BTreeMap<String, String>| {
            let filled = |text: &String| {
                let home = agent_home.to_string_lossy();
                text.replace("{url}", url).replace("{key}", MADE_UP_KEY).replace("{home}", &home)
            };
            texts.iter().map(|(name, text)| (name.clone(), filled(text))).collect()
        };
        MadeUpAccount {
            files: fill(&self.files),
            variables: fill(&self.env),
            args: self.args.clone(),
        }
    }

    fn conversation(&self, request: &Value) -> Vec<Entry> {
        // A request that offers no shell is the agent's own, such as for a title.
        if !request["tools"].to_string().contains(&json!(self.shell_tool).to_string()) {
            return Vec::new();
        }
        let message = |message: &Value| match message["role"].as_str()? {
            "user" => Some(Entry::Prompt(text_of(&message["content"]))),
            "tool" => Some(Entry::ToolResult(text_of(&message["content"]))),
            _ => None,
        };
        let part = |part: &Value| match part.pointer("/functionResponse/response") {
            Some(response) => Entry::ToolResult(text_of(&response["output"])),
            None => Entry::Prompt(text_of(&part["text"])),
        };
        let from_user = elements(&request["contents"]).filter(|content| content["role"] == "user");
        let parts = from_user.flat_map(|content| elements(&content["parts"])).map(part);
        elements(&request["messages"]).filter_map(message).chain(parts).collect()
    }

    fn events(&self, action: &Action) -> Vec<Value> {
        let (name, id) = (&self.shell_tool, Uuid::new_v4().simple().to_string());
        let args = |command| json!({ "command": command, "description": "Scripted" });
        match self.api {
            Api::Gemini => {
                let part = match action {
                    Action::Say(text) => json!({ "text": text }),
                    Action::Run(it) | Action::Ask(it) => {
                        json!({ "functionCall": { "name": name, "args": args(it) } })
                    }
                };
                let content = json!({ "role": "model", "parts": [part] });
                vec![
                    json!({ "candidates": [{ "index": 0, "content": content, "finishReason": "STOP" }] }),
                ]
            }
            Api::ChatCompletions => {
                let (delta, finish) = match action {
                    Action::Say(text) => (json!({ "role": "assistant", "content": text }), "stop"),
                    Action::Run(it) | Action::Ask(it) => {
                        let function = json!({ "name": name, "arguments": args(it).to_string() });
                        let call = json!({ "index": 0, "id": id, "type": "function", "function": function });
                        (json!({ "role": "assistant", "tool_calls": [call] }), "tool_calls")
                    }
                };
                let chunk = |delta, finish| {
                    let choice = json!({ "index": 0, "delta": delta, "finish_reason": finish });
                    json!({ "id": id, "object": "chat.completion.chunk", "created": 0, "model": "scripted", "choices": [choice] })
                };
                vec![chunk(delta, None), chunk(json!({}), Some(finish)), json!("[DONE]")]
            }
        }
    }
}
