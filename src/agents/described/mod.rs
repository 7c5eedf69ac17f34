//! The adapter for every agent that is described by data: those in `shipped`, and those in the user's config.toml.
//!
//! `launch` starts such an agent. `event` reads its record, `turns` makes turns of that, and `screen` reads its
//! pane. `observer` combines those for a worker, with `later_record` to follow a new conversation, and
//! `headless` does so for a run without a terminal.

pub mod event;
mod headless;
mod later_record;
mod launch;
mod observer;
mod screen;
mod scripted;
pub mod shipped;
mod turns;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex, PoisonError};

use fleet_model::{Agent, Conversation, Spec};
use fleet_process::Environment;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::event::events_in;
use self::launch::Request;
use self::shipped::About;
use self::turns::Turns;
use super::adapter::{
    AgentAdapter, AgentFacts, ConversationPlace, OwnSettings, Permissions, SettingsRequest,
    stored_settings, unknown_mode,
};
use super::headless::{Attempt, Exit, Report};
use super::history::{Step, StepVisitor};
use super::scripted::ScriptedApi;
use super::{Invocation, Observation, Observer};
use crate::config::agent::{AgentDefinition, Asks, EventKind, Mode, Pattern};
use crate::error::{Code, Error, Result};
use crate::home::WorkerDir;
use crate::system::tail::Tail;

/// The mode that leaves an agent to its own settings.
const DEFAULT: &str = "default";
/// The mode of reviewers, planners, advisors and `fanout`.
const READ_ONLY: &str = "read-only";
/// The last line of the pane that `fleet acp` draws, while it is idle.
const ACP_PROMPT: &str = r"\n> ?(?<draft>[^\n]*)\s*\z";

pub struct Described {
    facts: AgentFacts,
    pub definition: AgentDefinition,
    /// `None` for an agent that the user has described.
    pub about: Option<&'static About>,
}

/// What a task stores of a described agent.
#[derive(Serialize, Deserialize)]
struct Settings {
    mode: String,
    /// Only the user's own description is stored. A shipped one improves with each release of fleet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    definition: Option<AgentDefinition>,
}

/// The adapter for the user's own description. Each one that a process meets is kept until it ends.
pub fn from_definition(name: &str, definition: &AgentDefinition) -> &'static Described {
    static KNOWN: LazyLock<Mutex<HashMap<String, &'static Described>>> =
        LazyLock::new(Mutex::default);
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    known
        .entry(json!([name, definition]).to_string())
        .or_insert_with(|| Box::leak(Box::new(Described::new(name, definition.clone(), None))))
}

/// The adapter for a task whose stored settings have a description. `None` if they have none.
pub fn from_stored(name: &str, settings: &Value) -> Option<&'static Described> {
    Some(from_definition(name, &AgentDefinition::deserialize(settings.get("definition")?).ok()?))
}

impl Described {
    fn new(name: &str, mut definition: AgentDefinition, about: Option<&'static About>) -> Self {
        definition.modes.entry(DEFAULT.into()).or_default();
        if !definition.acp.is_empty() {
            definition.screen.prompt = Pattern::try_from(ACP_PROMPT.to_owned()).ok();
        }
        Self { facts: shipped::facts_of(name, &definition, about), definition, about }
    }

    fn record(&self) -> &str {
        self.definition.record.as_deref().unwrap_or("{events}")
    }

    fn has_inbox(&self) -> bool {
        self.definition.inbox || !self.definition.acp.is_empty()
    }

    /// Whether the record says when the agent can take a message. Otherwise its prompt does, by showing.
    fn says_when_ready(&self) -> bool {
        self.has_inbox() || self.definition.rules.iter().any(|rule| rule.event == EventKind::Ready)
    }

    fn mode(&self, name: &str) -> Result<&Mode> {
        let modes = &self.definition.modes;
        modes.get(name).ok_or_else(|| match name {
            READ_ONLY => {
                let agent = self.facts.name;
                Error::new(Code::Usage, format!("fleet cannot keep {agent} from changing files"))
                    .hint(format!("use another agent, or add [agents.{agent}.modes.{READ_ONLY}]"))
            }
            _ => unknown_mode(name, &modes.keys().map(String::as_str).collect::<Vec<_>>()),
        })
    }

    /// If not, it may still be a reviewer or a planner, whose checkout is thrown away.
    pub fn can_be_read_only(&self) -> bool {
        self.definition.modes.contains_key(READ_ONLY)
    }

    pub fn reports_tokens(&self) -> bool {
        let AgentDefinition { record, rules, .. } = &self.definition;
        record.is_some()
            && (rules.is_empty() || rules.iter().any(|it| it.event == EventKind::Tokens))
    }

    /// When a worker with the agent's own settings asks for permission.
    pub fn asks_by_default(&self) -> Asks {
        self.definition.modes[DEFAULT].asks
    }

    fn mode_of(&self, agent: &Agent) -> Result<String> {
        let stored = stored_settings::<Settings>(agent)?.mode;
        Ok(if agent.is_read_only { READ_ONLY.into() } else { stored })
    }

    /// Fails for an agent that runs only headless.
    pub fn ensure_pane(&self) -> Result<()> {
        if self.definition.has_pane() {
            return Ok(());
        }
        let problem = format!("fleet cannot follow {} in a pane", self.facts.name);
        Err(Error::new(Code::Usage, problem).hint("use it with `fleet exec` or `fleet fanout`"))
    }

    fn ensure_takes(&self, flag: &str, value: Option<&str>, args: &[String]) -> Result<()> {
        if value.is_none() || !args.is_empty() {
            return Ok(());
        }
        let problem = format!("fleet cannot pass {flag} on to {}", self.facts.name);
        Err(Error::new(Code::Usage, problem).hint("give it its own arguments after `--`"))
    }

    /// Passes each event of a whole record to `visit`, with what was observed at it.
    fn read_whole(
        &self,
        mut record: Tail,
        mut visit: impl FnMut(&event::Event, Vec<Observation>),
    ) -> Turns {
        let mut turns = Turns::default();
        record.read(|line| {
            for event in events_in(line, &self.definition.rules) {
                if turns.is_new(&event) {
                    visit(&event, turns.take(event.clone(), &self.definition.limits));
                }
            }
        });
        turns
    }
}

impl AgentAdapter for Described {
    fn facts(&self) -> &AgentFacts {
        &self.facts
    }

    fn described(&self) -> Option<&Described> {
        Some(self)
    }

    fn choose_settings(&self, request: &SettingsRequest) -> Result<Value> {
        let (name, args) = (self.facts.name, &self.definition.args);
        self.ensure_takes("--model", request.model, &args.model)?;
        self.ensure_takes("--effort", request.effort, &args.effort)?;
        if request.profile.config_dir.is_some() && self.facts.home.variable.is_empty() {
            let problem =
                format!("{name} has one account at a time, so a profile cannot give it a folder");
            return Err(
                Error::new(Code::BadConfig, problem).hint("take `config_dir` out of the profile")
            );
        }
        let configured = request.config.permissions.modes.get(name).map(String::as_str);
        let mode = request.mode.or(configured).unwrap_or(DEFAULT);
        self.mode(mode)?;
        let definition = self.about.is_none().then(|| self.definition.clone());
        Ok(json!(Settings { mode: mode.into(), definition }))
    }

    fn permissions(&self, agent: &Agent) -> Result<Permissions> {
        let mode = self.mode_of(agent)?;
        Ok(Permissions { can_ask: self.mode(&mode)?.asks != Asks::Never, mode })
    }

    fn lax_permissions(&self, agent: &Agent) -> Option<String> {
        let (name, mode) =
            (self.facts.name, self.mode_of(agent).ok().filter(|it| it != READ_ONLY)?);
        match self.mode(&mode).ok()?.asks {
            Asks::Usually => None,
            Asks::Rarely => Some(format!(
                "{name} changes files without asking for permission, and may run commands too, \
                 unless its own settings say otherwise"
            )),
            Asks::Never => Some(format!(
                "{name} never asks for permission, so it runs any command with your rights"
            )),
        }
    }

    fn ensure_sandbox(&self, _: &Agent, _: &Environment) -> Result<()> {
        let problem = format!(
            "{} cannot be unattended: fleet has no way to confine its commands to the worktree",
            self.facts.name
        );
        Err(Error::new(Code::Usage, problem).hint("use claude or codex, or leave out --unattended"))
    }

    fn sandbox_warnings(&self, agent: &Agent, _: &OwnSettings) -> Result<Vec<String>> {
        self.ensure_sandbox(agent, &Environment::default()).map(|()| Vec::new())
    }

    fn takes_first_line(&self, is_resumed: bool) -> bool {
        !self.definition.args.prompt.is_empty()
            && (!is_resumed || self.definition.resume_takes_prompt)
    }

    fn argv(&self, invocation: &Invocation) -> Result<Vec<String>> {
        self.ensure_pane()?;
        let Invocation { spec, dir, env, resume, first_line, .. } = *invocation;
        let is_read_only = spec.helper.is_some() && self.can_be_read_only();
        self.prepare(&Request {
            agent: &spec.agent,
            mode: &if is_read_only { READ_ONLY.into() } else { self.mode_of(&spec.agent)? },
            prompt: first_line,
            folders: &invocation.extra_writable_dirs(),
            is_headless: false,
            dir,
            env,
            resume,
        })
    }

    fn add_variables(&self, dir: &WorkerDir, env: &mut Environment) -> Result<()> {
        self.set_variables(dir, env)
    }

    fn observer(
        &'static self,
        spec: &Spec,
        dir: &WorkerDir,
        env: &Environment,
        resume: Option<&Conversation>,
    ) -> Box<dyn Observer> {
        Box::new(observer::DescribedObserver::new(self, &spec.folder(), dir, env, resume))
    }

    fn conversation_place(&self) -> ConversationPlace {
        if self.definition.portable { ConversationPlace::Task } else { ConversationPlace::Account }
    }

    fn transcript_files(&self, conversation: &Conversation) -> Vec<PathBuf> {
        vec![conversation.record.clone()]
    }

    fn replay(&self, transcript: Tail, visit: &mut dyn FnMut(Observation)) {
        self.read_whole(transcript, |_, observations| {
            observations.into_iter().for_each(&mut *visit)
        });
    }

    fn read_steps(&self, transcript: Tail, visit: &mut StepVisitor) {
        let step = |observation| match observation {
            Observation::Prompted { text, .. } => Some(Step::Prompt(text)),
            Observation::Ended { ending, .. } => Some(Step::End(ending)),
            _ => None,
        };
        let mut turns = self.read_whole(transcript, |event, observations| {
            observations.into_iter().filter_map(step).for_each(|it| visit(event.at, it));
            if event.event == EventKind::Tool {
                visit(event.at, Step::tool_call(&event.text, &event.input));
            }
        });
        turns.end_if_replied().and_then(step).into_iter().for_each(|it| visit(None, it));
    }

    fn headless_argv(&self, attempt: &Attempt) -> Result<Vec<String>> {
        if self.definition.args.headless.is_none() && self.definition.acp.is_empty() {
            let name = self.facts.name;
            return Err(Error::new(Code::Usage, format!("{name} cannot run without a terminal"))
                .hint(format!("add `args.headless` to [agents.{name}]")));
        }
        let Attempt { agent, dir, env, .. } = *attempt;
        self.prepare(&Request {
            mode: &if attempt.read_only { READ_ONLY.into() } else { self.mode_of(agent)? },
            resume: None,
            prompt: Some(attempt.prompt),
            folders: attempt.extra_dirs,
            is_headless: true,
            agent,
            dir,
            env,
        })
    }

    fn headless_report(&self, attempt: &Attempt, output: Tail, exit: &Exit) -> Report {
        self.report(attempt, output.path(), exit)
    }

    fn scripted_api(&'static self) -> Option<&'static dyn ScriptedApi> {
        Some(self.about?.probe.as_ref()?)
    }

    fn sign_in(&self, _: &Environment) -> Option<String> {
        Some("its sign-in is not examined".into())
    }
}
