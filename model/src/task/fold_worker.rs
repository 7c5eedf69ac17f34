//! How the events of a task's worker change the task.

use super::{CarriedConversation, ErrorCounts, Phase, State, Task, TokenUse};
use crate::accounts::Meter;
use crate::base::envelope::Envelope;
use crate::base::limits::SUMMARY_CHARACTERS;
use crate::base::text::{last_lines, one_line};
use crate::base::{Cursor, MessageId, TurnId, WorkerId};
use crate::worker::{
    ErrorCause, Turn, TurnEnd, TurnEnding, TurnOutcome, Worker, WorkerEvent, WorkerStatus,
};

impl Task {
    /// Records a new worker, unless a worker is still live or `id` has been used before.
    pub(super) fn launch(&mut self, id: WorkerId) {
        if self.live_worker().is_some() || id < self.next_worker() {
            return;
        }
        self.messages.offered = None;
        self.accounts.handover = None;
        self.run.is_resume_due = false;
        self.session.errors = ErrorCounts::default();
        self.abandon_open_turn();
        self.session.worker = Some(Worker {
            id,
            status: WorkerStatus::Launching,
            pane: None,
            took_a_turn: false,
            dialog: None,
            background: None,
            held: None,
            lacks_receipt: false,
            notice: None,
            left_running: None,
            silence: None,
            requests: Vec::new(),
        });
    }

    /// Applies an event of the worker `id`. Events of any worker but the live worker are ignored.
    pub(super) fn apply_worker_event(&mut self, id: WorkerId, event: &WorkerEvent, cursor: Cursor) {
        if self.live_worker().is_none_or(|worker| worker.id != id) {
            return;
        }
        let next_turn = self.next_turn();
        let is_running = self.state() == State::Running;
        let is_open = |turn: TurnId| {
            self.session.turn.as_ref().is_some_and(|open| open.id == turn && open.end.is_none())
        };
        let Some(worker) = &mut self.session.worker else { return };
        match event {
            WorkerEvent::PaneOpened(pane) => worker.pane = Some(pane.clone()),
            WorkerEvent::WorkerStarted => {
                if worker.status == WorkerStatus::Launching {
                    self.run.budget.launches += 1;
                }
                worker.status = WorkerStatus::Alive;
                self.phase = Phase::Active;
            }
            WorkerEvent::SetUp => self.session.is_set_up = true,
            WorkerEvent::ConversationFound(found) => {
                self.session.conversation = Some(found.clone());
            }
            WorkerEvent::MessageOffered(message) => {
                if self.messages.queue.contains(message) {
                    self.messages.offered = Some(*message);
                    worker.held = None;
                }
            }
            WorkerEvent::DeliveryHeld(reason) | WorkerEvent::ReceiptMissing(reason) => {
                if !self.messages.queue.is_empty() {
                    worker.held = Some(reason.clone());
                    worker.lacks_receipt = matches!(event, WorkerEvent::ReceiptMissing(_));
                }
            }
            WorkerEvent::TurnStarted { turn, answers, is_unprompted } => {
                if *turn >= next_turn {
                    worker.took_a_turn = true;
                    worker.notice = None;
                    worker.background = None;
                    worker.held = None;
                    if *is_unprompted {
                        self.begin_unprompted_turn(*turn, *answers);
                    } else {
                        self.begin_turn(*turn, *answers);
                    }
                }
            }
            WorkerEvent::TurnEnded { turn, ending, background } => {
                if is_open(*turn) {
                    worker.dialog = None;
                    self.end_open_turn(ending, background.clone(), cursor);
                }
            }
            WorkerEvent::BackgroundEnded => (worker.background, worker.left_running) = (None, None),
            WorkerEvent::BackgroundLeftRunning => worker.stop_waiting_for_background(),
            WorkerEvent::Measured(meter) => self.record_meter(id, meter),
            WorkerEvent::WentSilent { .. } => {
                if is_running && worker.silence.is_none() {
                    worker.silence = Some(cursor);
                    self.last_rest = cursor;
                }
            }
            WorkerEvent::SilenceEnded => worker.silence = None,
            WorkerEvent::Noticed(text) => worker.notice = Some(one_line(text, SUMMARY_CHARACTERS)),
            WorkerEvent::DialogOpened(dialog) => worker.dialog = Some(dialog.clone()),
            WorkerEvent::DialogClosed => worker.dialog = None,
            WorkerEvent::Requested(request) => worker.requests.push((cursor, request.clone())),
            WorkerEvent::Answered { request, .. } => {
                worker.requests.retain(|(made_at, _)| made_at != request);
            }
            WorkerEvent::WorkerEnded(exit) => {
                worker.status = WorkerStatus::Ended(exit.clone());
                worker.requests.clear();
            }
        }
    }

    /// Opens a turn, which is the receipt for the message that the turn `answers`.
    pub(super) fn begin_turn(&mut self, id: TurnId, answers: Option<MessageId>) {
        self.session.turn = Some(Turn { id, answers, end: None, earlier_result: None });
        self.reopen();
        // New work has retries of its own.
        if answers != self.messages.restart_note {
            self.session.errors = ErrorCounts::default();
        }
        if let Some(received) = answers {
            self.messages.queue.retain(|message| *message != received);
            self.messages.offered.take_if(|message| *message == received);
        }
    }

    /// Opens a turn that the agent began by itself. After DONE or BLOCKED, such a turn usually only
    /// acknowledges a notice, so the task's review and merge go on meanwhile.
    fn begin_unprompted_turn(&mut self, id: TurnId, answers: Option<MessageId>) {
        let has_result =
            |end: &&TurnEnd| matches!(end.outcome, TurnOutcome::Done | TurnOutcome::Blocked);
        match self.last_end().filter(has_result).cloned() {
            None => self.begin_turn(id, answers),
            earlier_result => {
                self.session.turn = Some(Turn { id, answers, end: None, earlier_result })
            }
        }
    }

    fn end_open_turn(&mut self, ending: &TurnEnding, background: Option<String>, cursor: Cursor) {
        let Some(turn) = &mut self.session.turn else { return };
        let (outcome, summary) = outcome_and_summary(ending);
        let earlier_result = turn.earlier_result.take();
        let lacks_envelope =
            outcome == TurnOutcome::Stopped && matches!(ending, TurnEnding::Replied(_));
        let result_stands = lacks_envelope && earlier_result.is_some();
        let replaces_result = earlier_result.is_some() && !result_stands;
        let error = match ending {
            TurnEnding::Failed { cause, .. } => Some(*cause),
            _ => None,
        };
        let own_end = TurnEnd { outcome, summary, event: Some(cursor), error };
        let end = turn.end.insert(earlier_result.filter(|_| result_stands).unwrap_or(own_end));
        if let Some(worker) = &mut self.session.worker {
            (worker.background, worker.left_running) = (background, None);
            // Nothing that a blocked worker has left running can unblock it.
            if end.outcome == TurnOutcome::Blocked {
                worker.stop_waiting_for_background();
            }
        }
        self.session.errors.count(error);
        if replaces_result {
            self.reopen();
        }
        if outcome == TurnOutcome::Done {
            self.verification.claimed_at = Some(cursor);
        }
        self.run.budget.launches = 0;
        match ending {
            TurnEnding::Replied(reply) => {
                self.accounts.carry = None;
                self.run.is_resume_due = false;
                self.record_lessons(reply);
            }
            TurnEnding::Error(_) | TurnEnding::Failed { .. } => {
                // A server's failure says nothing about a carried conversation.
                if self.accounts.carry.is_some() && error != Some(ErrorCause::Server) {
                    self.accounts.carry = Some(CarriedConversation::Refused);
                }
            }
            TurnEnding::Interrupted | TurnEnding::Limited { .. } => {}
        }
    }

    /// Closes the turn that an earlier worker left open, so that a new worker cannot end that turn.
    pub(super) fn abandon_open_turn(&mut self) {
        if let Some(turn) = self.session.turn.as_mut().filter(|turn| turn.end.is_none()) {
            let summary = "the worker ended in mid-turn".into();
            turn.end =
                Some(TurnEnd { outcome: TurnOutcome::Stopped, summary, event: None, error: None });
            turn.earlier_result = None;
        }
    }

    /// Replaces the worker's running totals for the current profile.
    fn record_meter(&mut self, worker: WorkerId, meter: &Meter) {
        let Meter { tokens, context_percent, cost_usd, .. } = *meter;
        self.session.context_percent = context_percent;
        let profile = self.spec.agent.profile.name.clone();
        self.accounts.spending.retain(|used| !(used.worker == worker && used.profile == profile));
        self.accounts.spending.push(TokenUse { worker, profile, tokens, cost_usd });
    }
}

impl Worker {
    fn stop_waiting_for_background(&mut self) {
        self.left_running = self.background.take().or(self.left_running.take());
    }
}

fn outcome_and_summary(ending: &TurnEnding) -> (TurnOutcome, String) {
    let (outcome, summary) = match ending {
        TurnEnding::Replied(reply) => match Envelope::of(reply) {
            Some(Envelope::Done(summary)) => (TurnOutcome::Done, summary.into()),
            Some(Envelope::Blocked(need)) => (TurnOutcome::Blocked, need.into()),
            None if reply.trim().is_empty() => (TurnOutcome::Stopped, "the reply was empty".into()),
            _ => (TurnOutcome::Stopped, last_lines(reply, 1)),
        },
        TurnEnding::Interrupted => (TurnOutcome::Interrupted, "interrupted".into()),
        TurnEnding::Error(message) => (TurnOutcome::Stopped, message.clone()),
        TurnEnding::Failed { message, cause } => (TurnOutcome::Stopped, cause.describe(message)),
        TurnEnding::Limited { message, resets_at, .. } => {
            (TurnOutcome::Limited { resets_at: *resets_at }, message.clone())
        }
    };
    (outcome, one_line(&summary, SUMMARY_CHARACTERS))
}
