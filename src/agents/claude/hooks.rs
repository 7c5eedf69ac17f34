//! The payloads of the hooks that fleet gives Claude Code.
//!
//! Each hook runs `fleet hook`, which appends the payload to a file in the worker's folder and
//! wakes the host. The observer parses that file into these types.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

/// One payload. The variants have Claude Code's names for its hook events.
#[derive(Debug, Deserialize)]
#[serde(tag = "hook_event_name")]
pub enum Hook {
    /// A conversation has started. `source` says how, such as `startup`, `clear` or `resume`.
    SessionStart {
        session_id: String,
        transcript_path: PathBuf,
        source: String,
    },
    UserPromptSubmit,
    /// A dialog is about to ask for permission to use a tool, or to ask the user a question.
    PermissionRequest(ToolRequest),
    /// A turn has ended with a reply.
    Stop(Stop),
    /// A turn has ended with an error.
    StopFailure(Stop),
}

/// What a hook says about a turn that has ended.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Stop {
    /// The id that the turn's prompt has in the transcript.
    pub prompt_id: Option<String>,
    /// The last block of the reply. The transcript is preferred, because it has all the blocks.
    pub last_assistant_message: Option<String>,
    background_tasks: Vec<Value>,
}

impl Stop {
    /// Names the tasks that the turn left running, in a list for the user. `None` if there are
    /// none.
    pub fn background(&self) -> Option<String> {
        let name = |task: &Value| {
            let named =
                ["description", "command", "type"].iter().find_map(|key| task[key].as_str());
            named.unwrap_or("a task").to_owned()
        };
        let names: Vec<_> = self.background_tasks.iter().map(name).collect();
        (!names.is_empty()).then(|| names.join(", "))
    }
}

/// The tool call that a dialog is about.
#[derive(Debug, Deserialize)]
pub struct ToolRequest {
    tool_name: String,
    #[serde(default)]
    tool_input: Value,
}

impl ToolRequest {
    /// Whether the agent is asking the user a question, as opposed to asking for permission.
    pub fn is_question(&self) -> bool {
        self.tool_name == "AskUserQuestion"
    }

    /// Says what is being asked, for the task's summary.
    pub fn describe(&self) -> String {
        let input = &self.tool_input;
        if self.is_question() {
            return elements(&input["questions"])
                .map(describe_question)
                .collect::<Vec<_>>()
                .join(" ");
        }
        let subject = ["command", "file_path", "url"].iter().find_map(|key| input[key].as_str());
        format!(
            "permission for {}: {}",
            self.tool_name,
            subject.map_or_else(|| input.to_string(), String::from)
        )
    }
}

/// The question, followed by its numbered options.
fn describe_question(question: &Value) -> String {
    let labels = elements(&question["options"]).filter_map(|option| option["label"].as_str());
    let options: Vec<_> =
        labels.zip(1..).map(|(label, number)| format!("{number}. {label}")).collect();
    format!("{} {}", question["question"].as_str().unwrap_or_default(), options.join(" "))
}

fn elements(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
