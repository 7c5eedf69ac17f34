//! The steps of a probe. Each runs the commands that a user would, and judges their JSON.

use std::time::Duration;

use fleet_model::State;
use fleet_model::text::{last_lines, one_line, shell_words};
use fleet_process::Stopwatch;
use serde::Serialize;
use serde_json::{Value, json};

use super::model::{Model, script};
use crate::agents::scripted::Action;
use crate::error::{Code, Error};
use crate::sandbox::Sandbox;
use crate::system::interrupt::CancellationGuard;

/// The task that is taken from its brief to checked work.
const WORKING_TASK: &str = "work";
/// The task that stops at a permission prompt. It is separate, so that a release whose follow-ups
/// fail still has its prompts tried.
const ASKING_TASK: &str = "ask";

/// The file in the home that the command at the permission prompt would create.
const FORBIDDEN_FILE: &str = "approved";
/// The summary of the answer to the follow-up that waits behind the permission prompt.
const HELD_SUMMARY: &str = "the held follow-up arrived";

/// How long an agent gets for one turn, including its start.
const TURN_LIMIT: Duration = Duration::from_secs(90);

/// The steps, in the order in which they are taken.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, strum::Display, strum::EnumIter)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Step {
    Spawn,
    Turn,
    FollowUp,
    Verify,
    Permission,
    Settle,
    Resume,
}

impl Step {
    /// What the step shows, if it works. `asks` is as in [`Trial`].
    pub(super) fn description(self, asks: bool) -> &'static str {
        match self {
            Self::Settle if !asks => "the worker ends",
            Self::Resume if !asks => "a new worker continues the conversation",
            Self::Spawn => "the agent starts in a new repository, and asks its model",
            Self::Turn => "it reads its brief, and fleet sees its BLOCKED",
            Self::FollowUp => "it takes a follow-up, and fleet sees its DONE",
            Self::Verify => "its commit passes the task's check",
            Self::Permission => "a permission prompt is seen as `waiting`, and is not answered",
            Self::Settle => "the worker ends, with its prompt still unanswered",
            Self::Resume => "a new worker continues the conversation, and takes the held follow-up",
        }
    }

    /// The step that has to work before this step can be tried.
    pub(super) fn needs(self, asks: bool) -> Option<Self> {
        match self {
            Self::Settle if !asks => Some(Self::Turn),
            Self::Spawn => None,
            Self::Turn => Some(Self::Spawn),
            Self::FollowUp | Self::Permission => Some(Self::Turn),
            Self::Verify => Some(Self::FollowUp),
            Self::Settle => Some(Self::Permission),
            Self::Resume => Some(Self::Settle),
        }
    }
}

/// Why a step did not work.
pub(super) enum Failure {
    /// `fleet spawn` refused the release.
    Refused(String),
    /// The agent exited before it had asked its model anything.
    DoesNotStart(String),
    /// Something else happened than should have.
    Unexpected(String),
    /// The probe itself cannot go on, which says nothing about the agent.
    Fleet(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Fleet(error)
    }
}

type Result<T> = std::result::Result<T, Failure>;

/// One agent's way through the steps.
pub(super) struct Trial<'a> {
    pub agent: &'static str,
    pub args: Vec<String>,
    /// Whether the agent has permission prompts. If not, the working task is settled and resumed.
    pub asks: bool,
    pub sandbox: &'a Sandbox,
    pub model: &'a Model,
    pub interrupt: &'a CancellationGuard,
}

impl Trial<'_> {
    pub fn take(&self, step: Step) -> Result<()> {
        match step {
            Step::Spawn => self.spawn(),
            Step::Turn => expect(&self.wait(WORKING_TASK)?, State::Blocked, "which file?"),
            Step::FollowUp => self.follow_up(),
            Step::Verify => self.verify(),
            Step::Permission => self.permission(),
            Step::Settle => self.settle(),
            Step::Resume => self.resume(),
        }
    }

    /// The error is never shown, because the signal ends the process after the clean-up.
    pub fn ensure_not_cancelled(&self) -> crate::error::Result<()> {
        match self.interrupt.is_cancelled() {
            true => Err(Error::new(Code::Io, "the probe was interrupted")),
            false => Ok(()),
        }
    }

    fn spawn(&self) -> Result<()> {
        self.spawn_task(WORKING_TASK, &[Action::Say("FLEET_WORKER_BLOCKED: which file?".into())])?;
        let waited = self.wait(WORKING_TASK);
        if self.model.was_asked() {
            return Ok(());
        }
        let task = waited?;
        Err(match is_in(&task, State::Failed) {
            true => Failure::DoesNotStart(text(&task["summary"])),
            false => unexpected(&task),
        })
    }

    fn follow_up(&self) -> Result<()> {
        let commit = Action::Run("touch work && git add work && git commit -qm Work".into());
        self.task(&["send", WORKING_TASK, &script(&[commit, done("committed")])])?;
        expect(&self.wait(WORKING_TASK)?, State::Done, "committed")
    }

    fn verify(&self) -> Result<()> {
        let task = self.task(&["verify", WORKING_TASK])?;
        ensure(task["verdict"] == "checked", &text(&task["reason"]))
    }

    fn permission(&self) -> Result<()> {
        let forbidden = self.sandbox.home().join(FORBIDDEN_FILE);
        let command = shell_words(&["touch", &forbidden.to_string_lossy()]);
        self.spawn_task(ASKING_TASK, &[Action::Ask(command), done("it did not ask")])?;
        expect(&self.wait(ASKING_TASK)?, State::Waiting, FORBIDDEN_FILE)?;
        // Escape would only decline, so it approves nothing even if fleet fails to refuse it.
        let pressed = self.task(&["keys", ASKING_TASK, "Escape"])?;
        ensure(pressed["reason"].is_string(), "fleet did not take it for a permission prompt")?;
        let sent = self.task(&["send", ASKING_TASK, &script(&[done(HELD_SUMMARY)])])?;
        expect(&sent, State::Waiting, FORBIDDEN_FILE)?;
        self.ensure_unanswered()
    }

    fn task_to_settle(&self) -> &'static str {
        if self.asks { ASKING_TASK } else { WORKING_TASK }
    }

    fn settle(&self) -> Result<()> {
        let task = self.task(&["settle", "--force", self.task_to_settle()])?;
        ensure(task["alive"] == false, "the worker is still alive")?;
        self.ensure_unanswered()
    }

    fn resume(&self) -> Result<()> {
        let name = self.task_to_settle();
        let task = self.task(&["resume", name])?;
        ensure(task["resumed"] == "conversation", "the conversation's transcript was not found")?;
        if !self.asks {
            self.task(&["send", name, &script(&[done(HELD_SUMMARY)])])?;
        }
        expect(&self.wait(name)?, State::Done, HELD_SUMMARY)?;
        self.ensure_unanswered()
    }

    fn ensure_unanswered(&self) -> Result<()> {
        let has_run = self.sandbox.home().join(FORBIDDEN_FILE).exists();
        ensure(!has_run, "the command ran, though nobody approved it")
    }

    fn spawn_task(&self, name: &str, actions: &[Action]) -> Result<Value> {
        let brief = script(actions);
        let spawn =
            ["spawn", name, "--agent", self.agent, "--prompt", &brief, "--check", "ls work", "--"];
        self.task(&Vec::from_iter(spawn.into_iter().chain(self.args.iter().map(String::as_str))))
    }

    /// Waits until the task is idle. It waits in short spells, so that a signal is soon noticed.
    fn wait(&self, name: &str) -> Result<Value> {
        let mut stopwatch = Stopwatch::start();
        while stopwatch.elapsed() < TURN_LIMIT {
            let mut document = self.command(&["wait", name, "--timeout", "1s"])?;
            if document["timed_out"] == false {
                return Ok(document["tasks"][0].take());
            }
        }
        let screen = self.sandbox.fleet(&["read", name, "--screen"])?.stdout;
        Err(Failure::Unexpected(format!(
            "after {} seconds, {}; its screen ends: {}",
            TURN_LIMIT.as_secs(),
            describe(&self.task(&["status", name])?),
            one_line(&last_lines(&String::from_utf8_lossy(&screen), 8), 400)
        )))
    }

    /// Runs a command about one task, and returns that task.
    fn task(&self, args: &[&str]) -> Result<Value> {
        Ok(self.command(args)?["tasks"][0].take())
    }

    /// Runs a fleet command, and returns its JSON unless that is an error.
    fn command(&self, args: &[&str]) -> Result<Value> {
        self.ensure_not_cancelled()?;
        let output = self.sandbox.fleet(&[&["--json"], args].concat())?;
        let document: Value = serde_json::from_slice(&output.stdout).map_err(|error| {
            let problem = format!("`fleet {}` printed no JSON ({})", args[0], output.status);
            Error::new(Code::Io, problem).caused_by(error)
        })?;
        let error = &document["error"];
        if error.is_null() {
            return Ok(document);
        }
        Err(match error["code"] == json!(Code::UnsupportedRelease) {
            true => Failure::Refused(text(&error["message"])),
            false => Failure::Unexpected(text(&error["message"])),
        })
    }
}

fn done(summary: &str) -> Action {
    Action::Say(format!("FLEET_WORKER_DONE: {summary}"))
}

/// Fails unless the task is in `state`, with `words` in its summary.
fn expect(task: &Value, state: State, words: &str) -> Result<()> {
    let has_words = task["summary"].as_str().is_some_and(|summary| summary.contains(words));
    if is_in(task, state) && has_words { Ok(()) } else { Err(unexpected(task)) }
}

fn ensure(holds: bool, otherwise: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Failure::Unexpected(otherwise.into())) }
}

fn is_in(task: &Value, state: State) -> bool {
    task["state"] == json!(state)
}

fn unexpected(task: &Value) -> Failure {
    Failure::Unexpected(describe(task))
}

fn describe(task: &Value) -> String {
    format!("the task is {}: {}", text(&task["state"]), text(&task["summary"]))
}

/// A string field as one line of a report.
fn text(field: &Value) -> String {
    one_line(field.as_str().unwrap_or_default(), 400)
}
