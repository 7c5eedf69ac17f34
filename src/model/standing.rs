//! Where a task stands. The state is never stored: it follows from the facts.

use fleet_runners::Key;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::limits::SUMMARY_CHARACTERS;
use super::*;
use crate::text::one_line;

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum State {
    Planned,
    Running,
    Waiting,
    Stopped,
    Blocked,
    Done,
    Limited,
    Lost,
    Failed,
    Retired,
}

impl State {
    pub fn is_at_rest(self) -> bool {
        self != Self::Running
    }

    pub fn needs_attention(self) -> bool {
        !matches!(self, Self::Planned | Self::Running | Self::Done | Self::Retired)
    }
}

impl Task {
    pub fn state(&self) -> State {
        self.standing().0
    }

    pub fn summary(&self) -> String {
        let silent = if self.silence().is_some() { "silent, with no sign of life: " } else { "" };
        one_line(&format!("{silent}{}", self.standing().1), SUMMARY_CHARACTERS)
    }

    pub fn needs_attention(&self) -> bool {
        self.state().needs_attention() || self.silence().is_some()
    }

    pub fn resets_at(&self) -> Option<Timestamp> {
        match (self.state(), self.last_end()?.outcome) {
            (State::Limited, Outcome::Limited { resets_at }) => resets_at,
            _ => None,
        }
    }

    fn standing(&self) -> (State, String) {
        if let Some(retirement) = self.retirement() {
            let summary =
                if retirement.abandoned { "abandoned".into() } else { self.by_last_turn().1 };
            return (State::Retired, summary);
        }
        match &self.worker {
            None => (State::Running, "starting".into()),
            Some(worker) => match &worker.life {
                Life::Ended(exit) => self.after_exit(worker, exit),
                Life::Launching | Life::Alive => self.under(worker),
            },
        }
    }

    fn under(&self, worker: &Worker) -> (State, String) {
        let limited = self.by_last_turn().0 == State::Limited;
        // Claude Code may offer a menu at a limit; the limit is the news.
        let dialog = worker.dialog.as_ref().filter(|it| !(limited && it.kind == DialogKind::Menu));
        if let Some(dialog) = dialog {
            return (State::Waiting, dialog.text.clone());
        }
        if self.open_turn().is_some() {
            return (State::Running, "working".into());
        }
        match (self.queue.first().map(|next| next.file_name()), &worker.held, &worker.background) {
            (Some(next), Some(why), _) => {
                (State::Stopped, format!("{next} is not delivered: {why}"))
            }
            (Some(_), None, _) if self.needs_setup() => (State::Running, "setting up".into()),
            (Some(_), None, _) if !worker.took_a_turn => (State::Running, "starting".into()),
            (Some(next), None, _) => (State::Running, format!("delivering {next}")),
            (None, _, Some(work)) => {
                (State::Running, format!("background work is running: {work}"))
            }
            (None, _, None) => self.by_last_turn(),
        }
    }

    fn after_exit(&self, worker: &Worker, exit: &Exit) -> (State, String) {
        let unfinished = if self.open_turn().is_some() {
            Some("in mid-turn".into())
        } else if let Some(next) = self.queue.first() {
            Some(format!("before it was given {}", next.file_name()))
        } else if worker.background.is_some() && *exit != Exit::Settled {
            Some("while its background work ran".into())
        } else {
            None
        };
        match (exit, unfinished) {
            (Exit::Failed(reason), _) => (State::Failed, reason.clone()),
            (_, None) => self.by_last_turn(),
            (Exit::Settled, Some(when)) => (State::Stopped, format!("settled {when}")),
            (Exit::Vanished, Some(when)) => (State::Lost, format!("the worker vanished {when}")),
            (Exit::Quit { how, last_output }, Some(when)) => {
                let state = if worker.took_a_turn { State::Lost } else { State::Failed };
                let output = if last_output.is_empty() { "" } else { ": " };
                (state, format!("{} {how} {when}{output}{last_output}", self.spec.agent.name))
            }
        }
    }

    fn by_last_turn(&self) -> (State, String) {
        let Some(end) = self.last_end() else { return (State::Stopped, String::new()) };
        let state = match end.outcome {
            Outcome::Done => State::Done,
            Outcome::Blocked => State::Blocked,
            Outcome::Stopped => State::Stopped,
            Outcome::Limited { .. } => State::Limited,
        };
        (state, end.summary.clone())
    }

    /// The end of the turn that answers the last thing said to the worker, or why there is none.
    pub fn answer(&self) -> Result<&TurnEnd, String> {
        if let Some(next) = self.queue.last() {
            return Err(format!("{} has not reached the worker yet", next.file_name()));
        }
        self.last_end().ok_or_else(|| match self.live_worker() {
            Some(_) => "the turn has not ended".into(),
            None => "the worker ended in mid-turn".into(),
        })
    }

    /// Why the worker may not be ended without `--force`.
    pub fn why_not_idle(&self) -> Option<String> {
        let (state, summary) = self.standing();
        matches!(state, State::Running | State::Waiting)
            .then(|| format!("it is {state} ({})", one_line(&summary, 200)))
    }

    /// Why this key might answer a permission prompt. The host may know that the agent is busy
    /// before any turn is on record.
    pub fn why_not_press(&self, key: Key, agent_is_busy: bool) -> Option<String> {
        let interrupts = matches!(key, Key::Escape | Key::Ctrl('c'));
        let could_ask =
            self.spec.agent.kind.is_built_in() && (agent_is_busy || self.state() == State::Running);
        match self.dialog() {
            Some(Dialog { kind: DialogKind::Permission, text }) => {
                Some(format!("a permission prompt is the person's to answer: {text}"))
            }
            None if could_ask && !interrupts => Some(
                "it is running, so a permission prompt could open under the key; \
                 only Escape and C-c are sent now"
                    .into(),
            ),
            _ => None,
        }
    }
}
