//! A made-up account for Claude Code, and as much of Anthropic's Messages API as a probe needs.

use std::path::Path;

use serde_json::{Value, json};
use uuid::Uuid;

use crate::agents::scripted::{
    Action, Entry, MADE_UP_KEY, MadeUpAccount, ScriptedApi, elements, text_of,
};

/// Claude Code remembers an approved key by this many of its last characters.
const KEY_SUFFIX_LENGTH: usize = 20;

pub struct MessagesApi;

impl ScriptedApi for MessagesApi {
    fn account(&self, agent_home: &Path, url: &str) -> MadeUpAccount {
        let approved = [&MADE_UP_KEY[MADE_UP_KEY.len() - KEY_SUFFIX_LENGTH..]];
        let state = json!({
            "hasCompletedOnboarding": true,
            "customApiKeyResponses": { "approved": approved },
        });
        MadeUpAccount {
            files: vec![(".claude.json".into(), state.to_string())],
            args: Vec::new(),
            variables: vec![
                ("ANTHROPIC_API_KEY".into(), MADE_UP_KEY.into()),
                ("ANTHROPIC_BASE_URL".into(), url.into()),
                ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC".into(), "1".into()),
                ("CLAUDE_CODE_TMPDIR".into(), agent_home.to_string_lossy().into()),
                ("DISABLE_AUTOUPDATER".into(), "1".into()),
            ],
        }
    }

    fn conversation(&self, request: &Value) -> Vec<Entry> {
        let mut entries = Vec::new();
        for message in elements(&request["messages"]).filter(|message| message["role"] == "user") {
            let content = &message["content"];
            entries.extend(content.as_str().map(|text| Entry::Prompt(text.into())));
            entries.extend(elements(content).map(|block| match block["type"].as_str() {
                Some("tool_result") => Entry::ToolResult(text_of(&block["content"])),
                _ => Entry::Prompt(text_of(&block["text"])),
            }));
        }
        entries
    }

    fn events(&self, action: &Action) -> Vec<Value> {
        let id = Uuid::new_v4().simple();
        let (block, delta, stop_reason) = match action {
            Action::Say(text) => (
                json!({ "type": "text", "text": "" }),
                json!({ "type": "text_delta", "text": text }),
                "end_turn",
            ),
            Action::Run(command) | Action::Ask(command) => {
                let (id, input) = (format!("toolu_{id}"), json!({ "command": command }));
                (
                    json!({ "type": "tool_use", "id": id, "name": "Bash", "input": {} }),
                    json!({ "type": "input_json_delta", "partial_json": input.to_string() }),
                    "tool_use",
                )
            }
        };
        let usage = json!({ "input_tokens": 1, "output_tokens": 1 });
        let message = json!({
            "id": format!("msg_{id}"),
            "type": "message",
            "role": "assistant",
            "model": "scripted",
            "content": [],
            "usage": usage,
        });
        let ending = json!({ "stop_reason": stop_reason });
        vec![
            json!({ "type": "message_start", "message": message }),
            json!({ "type": "content_block_start", "index": 0, "content_block": block }),
            json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
            json!({ "type": "content_block_stop", "index": 0 }),
            json!({ "type": "message_delta", "delta": ending, "usage": usage }),
            json!({ "type": "message_stop" }),
        ]
    }
}
