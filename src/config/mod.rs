//! The user's `config.toml` and the repository's `.fleet.toml`.

pub mod clausona;
mod notifications;
mod parse;
mod permissions;
pub mod plan;
mod profile;
mod project;
mod ship;

use fleet_process::Environment;
use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use fleet_runners::RunnerKind;
use serde::Deserialize;

use crate::error::{Code, Error, Result};
use fleet_model::{OnLimit, ProfileName};
pub use notifications::Notifications;
pub use parse::duration;
pub use permissions::{ClaudeMode, CodexApproval, CodexSandbox, Permissions};
pub use profile::{ProfileConfig, Setting};
pub use project::{CONFIG_FILE, INCLUDE_FILE, Project};
pub use ship::Ship;

const DISPOSABLE: &[&str] = &[
    "node_modules/",
    "target/",
    "build/",
    "dist/",
    ".venv/",
    "venv/",
    "__pycache__/",
    "*.pyc",
    ".pytest_cache/",
    ".mypy_cache/",
    ".ruff_cache/",
    ".tox/",
    "*.egg-info/",
    ".gradle/",
    ".next/",
    ".nuxt/",
    ".turbo/",
    ".parcel-cache/",
    "_build/",
    "coverage/",
    ".coverage",
    ".DS_Store",
    ".husky/_/",
];

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub agent: Option<String>,
    pub runner: RunnerChoice,
    retire: Option<Consent>,
    pub push: bool,
    pub remote: Option<String>,
    pub base: Option<String>,
    pub checks: Vec<String>,
    #[serde(deserialize_with = "parse::duration_field")]
    pub check_timeout: Duration,
    #[serde(deserialize_with = "parse::duration_field")]
    pub silent_after: Duration,
    /// `None` for a number with no unit, which is too easily meant as days to be taken as seconds.
    #[serde(deserialize_with = "parse::duration_with_unit_field")]
    pub retention: Option<Duration>,
    #[serde(deserialize_with = "parse::duration_field")]
    pub review_timeout: Duration,
    pub reviewer: Option<String>,
    pub setup: Vec<String>,
    pub generated: Vec<Generated>,
    pub disposable: Vec<String>,
    pub permissions: Permissions,
    pub ship: Ship,
    pub agents: BTreeMap<String, CommandAgent>,
    pub profiles: BTreeMap<ProfileName, ProfileConfig>,
    pub workers: Option<Vec<ProfileName>>,
    routing: Option<Rules>,
    #[serde(deserialize_with = "parse::percent_field")]
    max_usage: Option<f64>,
    pub on_limit: OnLimit,
    pub notify: Notify,
    pub on_event: Option<String>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            agent: None,
            runner: RunnerChoice::Auto,
            retire: None,
            push: false,
            remote: None,
            base: None,
            checks: Vec::new(),
            check_timeout: Duration::from_mins(30),
            silent_after: Duration::from_mins(15),
            retention: Some(Duration::from_hours(30 * 24)),
            review_timeout: Duration::from_hours(1),
            reviewer: None,
            setup: Vec::new(),
            generated: Vec::new(),
            disposable: DISPOSABLE.iter().copied().map(String::from).collect(),
            permissions: Permissions::default(),
            ship: Ship::default(),
            agents: BTreeMap::new(),
            profiles: BTreeMap::new(),
            workers: None,
            routing: None,
            max_usage: None,
            on_limit: OnLimit::Handover,
            notify: Notify::Bell,
            on_event: None,
        }
    }
}

/// How the person learns that a task needs them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Notify {
    Off,
    Bell,
    /// With the bell.
    Desktop,
}

/// The user's own words, for a main agent to follow.
#[derive(Deserialize)]
#[serde(untagged, expecting = "a text, or a list of texts")]
enum Rules {
    One(String),
    Several(Vec<String>),
}

/// Files that a command writes, so that a conflict in them needs no judgement.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Generated {
    pub files: Vec<String>,
    pub command: String,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CommandAgent {
    #[serde(deserialize_with = "parse::argv_field")]
    pub command: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Consent {
    Ask,
    Auto,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum RunnerChoice {
    Auto,
    Named(RunnerKind),
}

impl RunnerChoice {
    pub fn resolve(self, env: &Environment) -> RunnerKind {
        match self {
            Self::Auto => fleet_runners::detect(env),
            Self::Named(kind) => kind,
        }
    }
}

impl std::str::FromStr for RunnerChoice {
    type Err = String;

    fn from_str(name: &str) -> std::result::Result<Self, String> {
        use strum::VariantNames;
        match name {
            "auto" => Ok(Self::Auto),
            _ => name.parse().map(Self::Named).map_err(|_| {
                format!("unknown runner {name:?}: use auto, {}", RunnerKind::VARIANTS.join(", "))
            }),
        }
    }
}

impl TryFrom<String> for RunnerChoice {
    type Error = String;

    fn try_from(name: String) -> std::result::Result<Self, String> {
        name.parse()
    }
}

impl Config {
    /// The user's own settings. [`Project::apply`] adds a repository's.
    pub fn load(user_file: &Path, env: &Environment, built_in_agents: &[&str]) -> Result<Self> {
        let mut config: Self = parse::file(user_file)?;
        config.check_profiles(built_in_agents).map_err(|problem| {
            Error::new(Code::BadConfig, format!("{}: {problem}", user_file.display()))
                .hint("correct that profile, then run the command again")
        })?;
        config.expand_home(env);
        clausona::fill_gaps(&mut config, env)?;
        Ok(config)
    }

    pub fn retires_by_itself(&self) -> bool {
        self.retire == Some(Consent::Auto)
    }

    pub fn max_usage(&self) -> f64 {
        self.max_usage.unwrap_or(90.0)
    }

    pub fn routing(&self) -> &[String] {
        match &self.routing {
            Some(Rules::One(rule)) => std::slice::from_ref(rule),
            Some(Rules::Several(rules)) => rules,
            None => &[],
        }
    }

    /// No shell sees these paths and commands, so `~/` is expanded here.
    fn expand_home(&mut self, env: &Environment) {
        for dir in self.profiles.values_mut().filter_map(|profile| profile.config_dir.as_mut()) {
            *dir = env.expand_home(dir).components().collect();
        }
        let wrappers = self.profiles.values_mut().flat_map(|profile| &mut profile.wrapper);
        let commands = self.agents.values_mut().flat_map(|agent| &mut agent.command);
        for word in wrappers.chain(commands).filter(|word| word.starts_with("~/")) {
            *word = env.expand_home(Path::new(word)).to_string_lossy().into_owned();
        }
    }

    fn check_profiles(&self, built_in_agents: &[&str]) -> std::result::Result<(), String> {
        for (name, ProfileConfig { agent, env, .. }) in &self.profiles {
            if !self.agents.contains_key(agent) && !built_in_agents.contains(&agent.as_str()) {
                return Err(format!(
                    "the profile {name} has the agent {agent:?}, which is not {} or one under [agents]",
                    built_in_agents.join(", ")
                ));
            } else if let Some(bad) =
                env.keys().find(|it| it.is_empty() || it.contains(['=', '\0']))
            {
                return Err(format!(
                    "the profile {name} sets {bad:?}, which cannot name a variable"
                ));
            }
        }
        Ok(())
    }
}
