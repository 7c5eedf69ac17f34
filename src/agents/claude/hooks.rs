//! The payloads of the hooks that fleet gives Claude Code.
//!
//! Each hook runs `fleet hook`, which appends the payload to a file in the worker's folder and
//! wakes the host. The observer parses that file into these types.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::agents::screen::gist;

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
    /// Claude Code's word for what went wrong, in a StopFailure hook.
    pub error: String,
    /// Set if the turn was a subagent's.
    pub agent_id: Option<String>,
    background_tasks: Vec<Value>,
    /// The prompts that the agent has scheduled for itself.
    session_crons: Vec<Value>,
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

    /// When the agent next wakes itself. A recurring job does not count, since it never ends.
    pub fn next_wake_up(&self) -> Option<Timestamp> {
        let single = self.session_crons.iter().filter(|job| job["recurring"] != true);
        Timestamp::from_millisecond(single.filter_map(|job| job["next_fire_at"].as_i64()).min()?)
            .ok()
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
        if self.tool_name == "ExitPlanMode" {
            let plan = input["plan"].as_str().unwrap_or("the plan is empty");
            return format!("approval to leave plan mode: {plan}");
        }
        let subject = ["command", "file_path", "url"].iter().find_map(|key| input[key].as_str());
        format!(
            "permission for {}: {}",
            self.tool_name,
            subject.map_or_else(|| input.to_string(), String::from)
        )
    }

    /// Whether a dialog with this text could be about this request.
    pub fn is_shown_in(&self, dialog: &str) -> bool {
        let input = &self.tool_input;
        if let Some(command) = input["command"].as_str() {
            return fills_lines_of(dialog, command);
        }
        // A dialog may shorten a file's path, down to its name.
        let file_name = input["file_path"].as_str().and_then(|path| path.rsplit('/').next());
        file_name.or(input["url"].as_str()).is_some_and(|name| gist(dialog).contains(&gist(name)))
    }
}

/// Whether some run of whole lines of `dialog` is `command`, apart from wrapping and decoration.
fn fills_lines_of(dialog: &str, command: &str) -> bool {
    let command = gist(command);
    let lines: Vec<_> = dialog.lines().map(gist).collect();
    (0..lines.len()).any(|first| {
        let mut rest = Some(command.as_str());
        lines[first..].iter().any(|line| {
            rest = rest.and_then(|rest| rest.strip_prefix(line));
            rest == Some("")
        })
    })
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
