//! The agent that a task runs, and what the user asked of it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{AccountId, Profile, ProfileName, ProfileSource};

/// What the user asked for about a task's agent. `None` leaves the choice to fleet.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Choices {
    pub agent: Option<String>,
    pub profile: Option<ProfileName>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub permission_mode: Option<String>,
    /// Whether the agent may start its MCP servers.
    pub mcp: bool,
    /// The arguments after `--`, which go to the agent as they are.
    pub extra_args: Vec<String>,
    /// Whether the agent runs in its sandbox, and is denied whatever it would have asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unattended: Option<bool>,
}

impl Choices {
    /// The choices that still apply if the task runs on `agent`. One agent's model, mode and
    /// arguments mean nothing to another.
    pub fn for_agent(&self, agent: &str) -> Self {
        match &self.agent {
            Some(asked) if asked != agent => {
                Self { mcp: self.mcp, unattended: self.unattended, ..Self::default() }
            }
            _ => self.clone(),
        }
    }
}

/// The agent as it is launched: the user's [`Choices`], resolved for one profile.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Agent {
    pub kind: AgentKind,
    pub profile: Profile,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub mcp: bool,
    pub extra_args: Vec<String>,
    /// Whether it may only read, whatever its settings say. That holds for a goal's advisor.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_read_only: bool,
    /// Whether it runs in its sandbox and never asks, whatever its settings say.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unattended: bool,
}

impl Agent {
    pub fn name(&self) -> &str {
        &self.profile.agent
    }

    /// Stands for the agent that a far machine has yet to resolve from these choices.
    pub fn unresolved(asked: &Choices) -> Self {
        let name = asked.agent.clone().unwrap_or("an agent".into());
        let profile = Profile {
            name: asked.profile.clone().unwrap_or(ProfileName::DEFAULT.into()),
            agent: name,
            is_built_in: false,
            account: AccountId(String::new()),
            source: ProfileSource::Caller,
            config_dir: None,
            wrapper: Vec::new(),
            model: None,
        };
        Self {
            kind: AgentKind::Command { argv: Vec::new() },
            profile,
            model: asked.model.clone(),
            effort: asked.effort.clone(),
            mcp: asked.mcp,
            extra_args: asked.extra_args.clone(),
            is_read_only: false,
            is_unattended: asked.unattended == Some(true),
        }
    }

    /// Whether this is an [`Agent::unresolved`].
    pub fn is_unresolved(&self) -> bool {
        self.profile.account.0.is_empty()
    }
}

/// Whether fleet has an adapter for an agent, or knows only its command line. An agent that the user has described in
/// full has an adapter, and so counts as built in.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentKind {
    Command {
        argv: Vec<String>,
    },
    #[serde(untagged)]
    BuiltIn(BuiltInSettings),
}

impl AgentKind {
    /// Whether the agent keeps a record of its turns, and can stop at a permission prompt.
    pub fn is_built_in(&self) -> bool {
        matches!(self, Self::BuiltIn(_))
    }
}

/// A built-in agent's settings, which only its own adapter can read. They are stored as
/// `{"claude": {…}}`, with the agent's name as the only key.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "BTreeMap<String, Value>", into = "BTreeMap<String, Value>")]
pub struct BuiltInSettings {
    pub agent: String,
    pub settings: Value,
}

impl TryFrom<BTreeMap<String, Value>> for BuiltInSettings {
    type Error = &'static str;

    fn try_from(mut stored: BTreeMap<String, Value>) -> Result<Self, Self::Error> {
        match stored.pop_first() {
            Some((agent, settings)) if stored.is_empty() => Ok(Self { agent, settings }),
            _ => Err("the settings do not name exactly one agent"),
        }
    }
}

impl From<BuiltInSettings> for BTreeMap<String, Value> {
    fn from(BuiltInSettings { agent, settings }: BuiltInSettings) -> Self {
        Self::from([(agent, settings)])
    }
}

/// What a task does when its account reaches a usage limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnLimit {
    /// Move to another profile, or else wait for the reset.
    Handover,
    Wait,
    /// Come to rest as `limited`.
    Stop,
}
