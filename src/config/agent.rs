//! One `[agents.NAME]` table. With only a `command`, it is a command agent. The other keys describe an agent
//! that fleet can follow as it does a built-in one, and docs/describing-agents.md explains each.
//!
//! A task stores its agent's description, so these types have to go on reading what they once wrote.

use std::collections::BTreeMap;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

const PLACEHOLDERS: [&str; 11] = [
    "session",
    "short_session",
    "home",
    "files",
    "records",
    "events",
    "record_folder",
    "model",
    "effort",
    "folder",
    "prompt",
];

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AgentDefinition {
    /// The program and its first arguments.
    #[serde(deserialize_with = "super::parse::argv_field", skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    /// In place of `command`: a server of the Agent Client Protocol.
    #[serde(deserialize_with = "super::parse::argv_field", skip_serializing_if = "Vec::is_empty")]
    pub acp: Vec<String>,
    /// The file of JSON lines in which the agent records its conversation. A `*` stands for any part of a name.
    pub record: Option<String>,
    /// The files among which the record of a conversation appears that a person begins in the pane.
    pub later_records: Option<String>,
    /// How to read the record. With no rules, it is in fleet's own format.
    pub rules: Vec<Rule>,
    /// Whether the agent takes its messages from the file `FLEET_INBOX`, so that nothing is typed.
    pub inbox: bool,
    /// Whether a reply ends its turn once the screen is no longer busy, since the record marks no end.
    pub ends_when_idle: bool,
    /// Whether a resumed agent may be given `args.prompt`.
    pub resume_takes_prompt: bool,
    /// Whether the conversation is kept under `{records}`, where any account can continue it.
    pub portable: bool,
    /// A file in which a headless run that printed nothing may have left the reason.
    pub log: Option<String>,
    /// Further patterns for the errors that mean a usage limit. A group `wait` is the time until it ends.
    pub limits: Vec<Pattern>,
    pub home: Option<Home>,
    pub args: Arguments,
    pub modes: BTreeMap<String, Mode>,
    pub env: BTreeMap<String, String>,
    /// Variables that hold JSON, which is added to whatever the caller has there.
    pub json_env: BTreeMap<String, Value>,
    /// The files to write into `{files}` for each launch.
    pub files: BTreeMap<String, String>,
    pub screen: ScreenPatterns,
}

impl AgentDefinition {
    /// Whether fleet knows more of the agent than its command line.
    pub fn is_described(&self) -> bool {
        self.has_pane() || self.args.headless.is_some()
    }

    /// Whether a described agent can be a worker, as opposed to only running headless.
    pub fn has_pane(&self) -> bool {
        self.record.is_some() || !self.acp.is_empty()
    }

    /// The program and its first arguments. It is never empty once [`Self::check`] has passed.
    pub fn argv(&self) -> &[String] {
        if self.acp.is_empty() { &self.command } else { &self.acp }
    }

    /// The words of the command line, in which `~/` stands for the home folder.
    pub fn words_mut(&mut self) -> impl Iterator<Item = &mut String> {
        self.command.iter_mut().chain(&mut self.acp)
    }

    /// `Err` says which keys do not go together.
    pub fn check(&self) -> Result<(), String> {
        if self.is_command_agent() {
            return Ok(());
        }
        self.check_keys()?;
        let templates =
            serde_json::json!([self.args, self.record, self.later_records, self.log]).to_string();
        let placeholder = Regex::new(r"[^$]\{(\w+)\}").expect("the pattern is valid");
        match placeholder.captures_iter(&templates).find(|it| !PLACEHOLDERS.contains(&&it[1])) {
            Some(found) => {
                Err(format!("has {{{}}}, which is none of {}", &found[1], PLACEHOLDERS.join(", ")))
            }
            None => Ok(()),
        }
    }

    fn is_command_agent(&self) -> bool {
        let only_command = Self { command: self.command.clone(), ..Self::default() };
        !self.command.is_empty() && serde_json::json!(self) == serde_json::json!(only_command)
    }

    fn check_keys(&self) -> Result<(), &'static str> {
        let has_rule =
            |event| self.rules.is_empty() || self.rules.iter().any(|it| it.event == event);
        let has_draft =
            |prompt: &Pattern| prompt.0.capture_names().any(|name| name == Some("draft"));
        if self.command.is_empty() == self.acp.is_empty() {
            Err("needs either `command` or `acp`")
        } else if !self.is_described() {
            Err("needs a `record`, without which only its `command` counts")
        } else if !self.acp.is_empty() && (self.record.is_some() || !self.rules.is_empty()) {
            Err("has `acp`, so it takes no `record` and no `rules`")
        } else if self.record.is_some() && !self.inbox && self.screen.prompt.is_none() {
            Err(
                "needs `inbox` or `screen.prompt`, since fleet types only into a prompt that it can see",
            )
        } else if !self.screen.prompt.as_ref().is_none_or(has_draft) {
            Err("needs a group `draft` in `screen.prompt`")
        } else if !has_rule(EventKind::Prompt) || !has_rule(EventKind::Reply) {
            Err("needs a rule for `prompt` and one for `reply`")
        } else if !has_rule(EventKind::End) && !self.ends_when_idle {
            Err("needs a rule for `end`, or `ends_when_idle`")
        } else if self.ends_when_idle && self.screen.busy.is_none() {
            Err("needs `screen.busy` for `ends_when_idle`")
        } else if self.files.keys().any(|name| name.contains('/') || name.starts_with('.')) {
            Err("has a name in `files` that is not a plain file name")
        } else {
            Ok(())
        }
    }
}

/// The folder with an account's settings and sign-in.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Home {
    /// The variable that chooses another folder. With `None`, the agent has only one account.
    pub variable: Option<String>,
    /// The usual folder, from the user's home folder.
    pub default: String,
}

/// The arguments for each occasion, in the order in which they follow the command.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Arguments {
    /// `None` for an agent that cannot run without a terminal.
    pub headless: Option<Vec<String>>,
    pub always: Vec<String>,
    pub new: Vec<String>,
    pub resume: Vec<String>,
    pub model: Vec<String>,
    pub effort: Vec<String>,
    /// These are repeated for each folder of `--add-dir`.
    pub add_dir: Vec<String>,
    /// These are repeated for each folder of a task's that is outside the one where its worker runs.
    pub task_dir: Vec<String>,
    pub no_mcp: Vec<String>,
    /// These follow the user's own arguments and those of the mode.
    pub last: Vec<String>,
    pub prompt: Vec<String>,
}

/// One value of `--permission-mode`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Mode {
    pub args: Vec<String>,
    pub json_env: BTreeMap<String, Value>,
    pub asks: Asks,
}

/// When an agent asks for permission before it changes something.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Asks {
    #[default]
    Usually,
    /// Only for a few actions, unless the user's settings add more.
    Rarely,
    Never,
}

/// Turns the lines that it matches into one of fleet's events. Each key of `when`, each item of `has` and `lacks`,
/// and each value of `fields` is a JSON pointer into the line.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub event: EventKind,
    #[serde(default)]
    pub when: BTreeMap<Pointer, Value>,
    #[serde(default)]
    pub has: Vec<Pointer>,
    #[serde(default)]
    pub lacks: Vec<Pointer>,
    #[serde(default)]
    pub fields: BTreeMap<Field, Pointer>,
    /// The rule does not apply if the event's text matches this.
    pub skip: Option<Pattern>,
}

/// What a line of a record can say.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EventKind {
    Ready,
    Session,
    Prompt,
    Reply,
    Tool,
    Permission,
    Question,
    Answered,
    Tokens,
    Notice,
    End,
    Interrupt,
    Error,
}

/// The fields of an event that a rule can fill.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Field {
    Id,
    At,
    Text,
    Input,
    Folder,
    Status,
    ResetsAt,
    InputTokens,
    CachedTokens,
    OutputTokens,
}

/// Patterns for a pane. Each is matched against the terminal's title, a line break, and the screen's text.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ScreenPatterns {
    /// Matches while the prompt shows. Its group `draft` is what has been typed there.
    pub prompt: Option<Pattern>,
    pub busy: Option<Pattern>,
    /// How many milliseconds a pasted line has to stand before Enter submits it.
    pub pause_ms: u64,
    /// The first of these that matches counts.
    pub dialogs: Vec<DialogPattern>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DialogPattern {
    pub kind: DialogPurpose,
    /// Its group `text` is what the dialog asks, and its group `key` is the key that stops at a limit.
    pub shows: Pattern,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DialogPurpose {
    Permission,
    Question,
    /// Before its first prompt, the agent asks whether it may work in the worktree. fleet presses Enter.
    Trust,
    /// Before its first prompt, the agent says that it is not signed in.
    SignIn,
    /// At a usage limit, the agent asks whether to go on trying. fleet tells it to stop.
    Limit,
}

impl DialogPurpose {
    /// Whether such a dialog can show only before the first prompt.
    pub fn is_for_start(self) -> bool {
        matches!(self, Self::Trust | Self::SignIn)
    }
}

/// A regular expression.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pattern(pub Regex);

impl TryFrom<String> for Pattern {
    type Error = regex::Error;

    fn try_from(text: String) -> Result<Self, regex::Error> {
        Regex::new(&text).map(Self)
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.0.as_str().into()
    }
}

/// A JSON pointer, such as `/data/content`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Pointer(String);

impl Pointer {
    /// The value at this place in `line`. A null counts as none.
    pub fn find<'a>(&self, line: &'a Value) -> Option<&'a Value> {
        line.pointer(&self.0).filter(|value| !value.is_null())
    }
}

impl TryFrom<String> for Pointer {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.starts_with('/') {
            return Ok(Self(text));
        }
        Err(format!("{text:?} is not a JSON pointer, such as \"/data/content\""))
    }
}
