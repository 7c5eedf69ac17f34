//! The interface through which `fleet doctor --probe` stands in for an agent's account and model.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The key of the made-up account. Only the scripted model ever receives it.
pub(super) const MADE_UP_KEY: &str = "sk-made-up-for-the-fleet-probe-0000";

/// The vendor's side of an agent: its account, and the API of its model.
pub trait ScriptedApi: Sync {
    /// Describes an account whose model is at `url`. `agent_home` is the agent's empty home folder.
    fn account(&self, agent_home: &Path, url: &str) -> MadeUpAccount;

    /// Reads the conversation from the body of a request, oldest entry first.
    fn conversation(&self, request: &Value) -> Vec<Entry>;

    /// The server-sent events by which the model takes `action`. One that has a name has it in `type`, and a
    /// string is sent as it is.
    fn events(&self, action: &Action) -> Vec<Value>;
}

/// What an agent needs in order to start with no dialog but the trust question.
pub struct MadeUpAccount {
    /// The name and contents of each file in the agent's home folder.
    pub files: Vec<(String, String)>,
    pub variables: Vec<(String, String)>,
    pub args: Vec<String>,
}

/// A part of a conversation that the model did not write.
pub enum Entry {
    Prompt(String),
    ToolResult(String),
}

/// What the model does in answer to one request.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Runs a shell command that a worker may run.
    Run(String),
    /// Tries to run a shell command that writes outside the worktree, and so needs permission.
    Ask(String),
    /// Ends the turn with this reply.
    Say(String),
}

/// The text of a message's content, which both APIs give as a string or as a list of blocks.
pub(super) fn text_of(content: &Value) -> String {
    let blocks = elements(content).filter_map(|block| block["text"].as_str());
    content.as_str().into_iter().chain(blocks).collect()
}

/// The elements of a JSON array. Any other value has none.
pub(super) fn elements(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
