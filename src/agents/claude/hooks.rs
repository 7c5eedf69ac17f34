//! The payloads of the hooks that fleet gives Claude Code.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

#[derive(Debug, Deserialize)]
#[serde(tag = "hook_event_name")]
pub enum Hook {
    SessionStart { session_id: String, transcript_path: PathBuf, source: String },
    UserPromptSubmit,
    PermissionRequest(ToolRequest),
    Stop(Stop),
    StopFailure(Stop),
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Stop {
    pub prompt_id: Option<String>,
    /// Only the last block of the reply.
    pub last_assistant_message: Option<String>,
    background_tasks: Vec<Value>,
}

impl Stop {
    pub fn background(&self) -> Option<String> {
        let name = |task: &'_ Value| {
            let named =
                ["description", "command", "type"].iter().find_map(|key| task[key].as_str());
            named.unwrap_or("a task").to_owned()
        };
        let names: Vec<_> = self.background_tasks.iter().map(name).collect();
        (!names.is_empty()).then(|| names.join(", "))
    }
}

#[derive(Debug, Deserialize)]
pub struct ToolRequest {
    tool_name: String,
    #[serde(default)]
    tool_input: Value,
}

impl ToolRequest {
    pub fn is_question(&self) -> bool {
        self.tool_name == "AskUserQuestion"
    }

    pub fn describe(&self) -> String {
        let input = &self.tool_input;
        if self.is_question() {
            return each(&input["questions"]).map(describe_question).collect::<Vec<_>>().join(" ");
        }
        let subject = ["command", "file_path", "url"].iter().find_map(|key| input[key].as_str());
        format!(
            "permission for {}: {}",
            self.tool_name,
            subject.map_or_else(|| input.to_string(), String::from)
        )
    }
}

fn describe_question(question: &Value) -> String {
    let labels = each(&question["options"]).filter_map(|option| option["label"].as_str());
    let options: Vec<_> =
        labels.zip(1..).map(|(label, number)| format!("{number}. {label}")).collect();
    format!("{} {}", question["question"].as_str().unwrap_or_default(), options.join(" "))
}

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
