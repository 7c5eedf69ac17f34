//! How the events of a task's worker change the task.

use super::{CarriedConversation, Phase, State, Task, TokenUse};
use crate::accounts::Meter;
use crate::base::envelope::Envelope;
use crate::base::limits::SUMMARY_CHARACTERS;
use crate::base::text::{last_lines, one_line};
use crate::base::{Cursor, MessageId, TurnId, WorkerId};
use crate::worker::{Turn, TurnEnd, TurnEnding, TurnOutcome, Worker, WorkerEvent, WorkerStatus};

impl Task {
    pub(super) fn enqueue(&mut self, message: MessageId, place: usize) {
        if message < self.messages.next {
            return;
        }
        self.messages.next = MessageId(message.0 + 1);
        self.messages.queue.insert(place, message);
        self.reopen();
        if let Some(worker) = &mut self.session.worker {
            worker.held = None;
        }
    }

    pub(super) fn begin_turn(&mut self, id: TurnId, answers: Option<MessageId>) {
        self.session.turn = Some(Turn { id, answers, end: None });
        self.reopen();
        self.messages.queue.retain(|message| Some(*message) != answers);
        self.messages.offered = self.messages.offered.filter(|message| Some(*message) != answers);
    }

    /// A new worker must not be able to end the turn that an old one left open.
    pub(super) fn give_up_open_turn(&mut self) {
        if let Some(turn) = self.session.turn.as_mut().filter(|turn| turn.end.is_none()) {
            let summary = "the worker ended in mid-turn".into();
            turn.end = Some(TurnEnd { outcome: TurnOutcome::Stopped, summary, event: None });
        }
    }

    pub(super) fn launch(&mut self, id: WorkerId) {
        if self.live_worker().is_some() || id < self.next_worker() {
            return;
        }
        (self.messages.offered, self.accounts.handover) = (None, None);
        self.give_up_open_turn();
        self.session.worker = Some(Worker {
            id,
            life: WorkerStatus::Launching,
            pane: None,
            took_a_turn: false,
            dialog: None,
            background: None,
            held: None,
            silence: None,
            requests: Vec::new(),
        });
    }

    pub(super) fn follow_worker(&mut self, event: &WorkerEvent, cursor: Cursor) {
        let (next_turn, was_running) = (self.next_turn(), self.state() == State::Running);
        let Some(worker) = &mut self.session.worker else { return };
        match event {
            WorkerEvent::PaneOpened(pane) => worker.pane = Some(pane.clone()),
            WorkerEvent::WorkerStarted => {
                self.run.budget.launches += u32::from(worker.life == WorkerStatus::Launching);
                worker.life = WorkerStatus::Alive;
                self.phase = Phase::Active;
            }
            WorkerEvent::ConversationFound(found) => {
                self.session.conversation = Some(found.clone())
            }
            WorkerEvent::MessageOffered(message) => {
                if self.messages.queue.contains(message) {
                    self.messages.offered = Some(*message);
                    worker.held = None;
                }
            }
            WorkerEvent::DeliveryHeld(reason) => {
                if !self.messages.queue.is_empty() {
                    worker.held = Some(reason.clone());
                }
            }
            &WorkerEvent::TurnStarted { turn, answers } => {
                if turn < next_turn {
                    return;
                }
                worker.took_a_turn = true;
                worker.background = None;
                worker.held = None;
                self.begin_turn(turn, answers);
            }
            WorkerEvent::TurnEnded { turn, ending, background } => {
                let open = self
                    .session
                    .turn
                    .as_mut()
                    .filter(|open| open.id == *turn && open.end.is_none());
                let Some(open) = open else { return };
                let (outcome, summary) = judge(ending);
                open.end = Some(TurnEnd { outcome, summary, event: Some(cursor) });
                if outcome == TurnOutcome::Done {
                    self.verification.claimed_at = Some(cursor);
                }
                match ending {
                    TurnEnding::Replied(_) => self.accounts.carry = None,
                    TurnEnding::Error(_) => {
                        self.accounts.carry =
                            self.accounts.carry.map(|_| CarriedConversation::Refused)
                    }
                    TurnEnding::Interrupted | TurnEnding::Limited { .. } => {}
                }
                worker.background.clone_from(background);
                worker.dialog = None;
                self.run.budget.launches = 0;
                if let TurnEnding::Replied(reply) = ending {
                    self.learn_from(reply);
                }
            }
            WorkerEvent::Measured(Meter { tokens, .. }) => {
                let (worker, profile) = (worker.id, self.spec.agent.profile.name.clone());
                self.accounts.spending.retain(|it| (it.worker, &it.profile) != (worker, &profile));
                self.accounts.spending.push(TokenUse { worker, profile, tokens: *tokens });
            }
            WorkerEvent::SetUp => self.session.is_set_up = true,
            WorkerEvent::WentSilent { .. } => {
                if was_running && worker.silence.is_none() {
                    worker.silence = Some(cursor);
                    self.rested_at = cursor;
                }
            }
            WorkerEvent::SilenceEnded => worker.silence = None,
            WorkerEvent::BackgroundEnded => worker.background = None,
            WorkerEvent::DialogOpened(dialog) => worker.dialog = Some(dialog.clone()),
            WorkerEvent::DialogClosed => worker.dialog = None,
            WorkerEvent::Requested(request) => worker.requests.push((cursor, request.clone())),
            WorkerEvent::Answered { request, .. } => {
                worker.requests.retain(|(id, _)| id != request)
            }
            WorkerEvent::WorkerEnded(exit) => {
                worker.life = WorkerStatus::Ended(exit.clone());
                worker.requests.clear();
            }
        }
    }
}

fn judge(ending: &TurnEnding) -> (TurnOutcome, String) {
    let (outcome, summary) = match ending {
        TurnEnding::Replied(reply) => match Envelope::of(reply) {
            Some(Envelope::Done(summary)) => (TurnOutcome::Done, summary.into()),
            Some(Envelope::Blocked(need)) => (TurnOutcome::Blocked, need.into()),
            None if reply.trim().is_empty() => (TurnOutcome::Stopped, "the reply was empty".into()),
            _ => (TurnOutcome::Stopped, last_lines(reply, 1)),
        },
        TurnEnding::Interrupted => (TurnOutcome::Interrupted, "interrupted".into()),
        TurnEnding::Error(message) => (TurnOutcome::Stopped, message.clone()),
        TurnEnding::Limited { message, resets_at, .. } => {
            (TurnOutcome::Limited { resets_at: *resets_at }, message.clone())
        }
    };
    (outcome, one_line(&summary, SUMMARY_CHARACTERS))
}
