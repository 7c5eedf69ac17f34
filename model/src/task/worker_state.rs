//! The state of a task's own worker, before reviews, merges and goals are taken into account.

use super::{State, Task};
use crate::base::TurnId;
use crate::worker::{
    DialogKind, ErrorCause, HeadlessOutcome, TurnOutcome, Worker, WorkerExit, WorkerStatus,
};

impl Task {
    /// The state and summary that the task would have from its worker, turns and messages alone.
    pub fn worker_state(&self) -> (State, String) {
        self.with_far_state(self.known_worker_state())
    }

    fn known_worker_state(&self) -> (State, String) {
        let Some(worker) = &self.session.worker else { return (State::Running, "starting".into()) };
        if self.spec.is_headless() {
            return self.headless_state();
        }
        match &worker.status {
            WorkerStatus::Launching | WorkerStatus::Alive => self.live_worker_state(worker),
            WorkerStatus::Ended(exit) => self.state_after_exit(worker, exit),
        }
    }

    fn headless_state(&self) -> (State, String) {
        if let Some(result) = &self.session.headless_result {
            let state = match result.outcome {
                HeadlessOutcome::Succeeded => State::Done,
                HeadlessOutcome::Limited => State::Limited,
                HeadlessOutcome::Failed | HeadlessOutcome::TimedOut => State::Failed,
            };
            return (state, result.summary.clone());
        }
        if self.live_worker().is_none() {
            return (State::Lost, "the run was killed".into());
        }
        if self.open_turn().is_some() {
            return (State::Running, "working".into());
        }
        if self.awaits_quota() {
            return self.state_after_last_turn();
        }
        (State::Running, "waiting to start an attempt".into())
    }

    fn live_worker_state(&self, worker: &Worker) -> (State, String) {
        if let Some(dialog) = &worker.dialog {
            // Claude Code may open a menu at a usage limit. The limit is what the user needs to
            // see.
            let is_limit_menu = dialog.kind == DialogKind::Menu && self.has_hit_limit();
            if !is_limit_menu && !self.needs_fresh_start() {
                return (State::Waiting, dialog.text.clone());
            }
        }
        if self.open_turn().is_some() {
            return (State::Running, "working".into());
        }
        if self.needs_fresh_start() {
            return (State::Running, "its conversation was refused; starting afresh".into());
        }
        if self.awaits_quota() {
            return self.state_after_last_turn();
        }
        if self.awaits_retry() {
            return (State::Running, self.describe_retry());
        }
        if let Some(message) = self.messages.queue.first() {
            return self.state_before_delivery(worker, &message.file_name());
        }
        if let Some(work) = &worker.background {
            return (State::Running, format!("background work is running: {work}"));
        }
        if self.awaits_first_words() {
            return match worker.status {
                WorkerStatus::Launching => (State::Running, "starting".into()),
                _ if self.is_setting_up() => (State::Running, "setting up".into()),
                _ => (State::Stopped, "it waits for you to talk to it".into()),
            };
        }
        self.state_after_last_turn()
    }

    /// The latest turn, if it has ended.
    pub fn ended_turn(&self) -> Option<TurnId> {
        self.session.turn.as_ref().filter(|turn| turn.end.is_some()).map(|turn| turn.id)
    }

    /// Whether the agent was started with no brief, and nobody has said anything to it.
    pub fn awaits_first_words(&self) -> bool {
        self.spec.is_interactive && self.session.turn.is_none() && self.messages.queue.is_empty()
    }

    fn state_before_delivery(&self, worker: &Worker, file_name: &str) -> (State, String) {
        if let Some(why) = &worker.held {
            if worker.lacks_receipt {
                return (
                    State::Stopped,
                    format!("fleet cannot tell whether {file_name} arrived: {why}"),
                );
            }
            return (State::Stopped, format!("{file_name} is not delivered: {why}"));
        }
        if self.is_setting_up() {
            return (State::Running, "setting up".into());
        }
        if !worker.took_a_turn {
            return (State::Running, "starting".into());
        }
        (State::Running, format!("delivering {file_name}"))
    }

    fn state_after_exit(&self, worker: &Worker, exit: &WorkerExit) -> (State, String) {
        match (exit, self.unfinished_work(worker, exit)) {
            (WorkerExit::Failed(reason), _) => (State::Failed, reason.clone()),
            (WorkerExit::Settled, _) if self.is_suspended() => {
                (State::Stopped, "its run reached a limit, and ended its worker".into())
            }
            (_, None) => self.state_after_last_turn(),
            (WorkerExit::Settled, _) if self.has_hit_limit() => self.state_after_last_turn(),
            (WorkerExit::Settled, Some(when)) => (State::Stopped, format!("settled {when}")),
            (WorkerExit::Vanished, Some(when)) => {
                (State::Lost, format!("the worker vanished {when}"))
            }
            (WorkerExit::Quit { how, last_output }, Some(when)) => {
                let state = if worker.took_a_turn { State::Lost } else { State::Failed };
                let separator = if last_output.is_empty() { "" } else { ": " };
                (state, format!("{} {how} {when}{separator}{last_output}", self.spec.agent.name()))
            }
        }
    }

    /// Says what the worker's exit interrupted, as in "in mid-turn". `None` means nothing.
    fn unfinished_work(&self, worker: &Worker, exit: &WorkerExit) -> Option<String> {
        if self.open_turn().is_some() {
            return Some("in mid-turn".into());
        }
        if let Some(message) = self.messages.queue.first() {
            return Some(format!("before it was given {}", message.file_name()));
        }
        if self.error_cause() == Some(ErrorCause::Server) && *exit == WorkerExit::Vanished {
            return Some("after a server error".into());
        }
        let lost_background_work = worker.background.is_some() && *exit != WorkerExit::Settled;
        lost_background_work.then(|| "while its background work ran".into())
    }

    pub(super) fn state_after_last_turn(&self) -> (State, String) {
        let Some(end) = self.last_end() else { return (State::Stopped, String::new()) };
        let state = match end.outcome {
            TurnOutcome::Done => State::Done,
            TurnOutcome::Blocked => State::Blocked,
            TurnOutcome::Stopped | TurnOutcome::Interrupted => State::Stopped,
            TurnOutcome::Limited { .. } => State::Limited,
        };
        (state, end.summary.clone())
    }
}
