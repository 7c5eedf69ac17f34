//! How each event changes a task. One that is late or repeated changes nothing.

use jiff::Timestamp;

use super::envelope::Envelope;
use super::limits::SUMMARY_CHARACTERS;
use super::*;
use crate::text::{last_lines, one_line};

impl Task {
    pub fn new(id: TaskId, spec: Spec, at: Timestamp) -> Self {
        Self {
            fold_version: FOLD_VERSION,
            id,
            spec,
            phase: Phase::Spawning,
            is_set_up: false,
            worker: None,
            conversation: None,
            handover: None,
            carry: None,
            spending: Vec::new(),
            conclusion: None,
            next_message: MessageId(1),
            queue: vec![MessageId::BRIEF],
            offered: None,
            restart_note: None,
            turn: None,
            claimed_at: None,
            verified_at: None,
            evidence: None,
            last_push: None,
            pushed: None,
            followups: Vec::new(),
            order: None,
            draft: None,
            course: None,
            errand: None,
            review: None,
            is_dismissed: false,
            landing: None,
            merges: Vec::new(),
            start: None,
            asked_from: MessageId::BRIEF,
            goal: None,
            post: Default::default(),
            shipment: None,
            pull: None,
            shipped_at: None,
            budget: Budget::default(),
            repairs: 0,
            failure: None,
            flakes: Vec::new(),
            lessons: Vec::new(),
            since: at,
            rested_at: Cursor::default(),
        }
    }

    pub fn planned(id: TaskId, spec: Spec, at: Timestamp) -> Self {
        Self { phase: Phase::Planned, ..Self::new(id, spec, at) }
    }

    pub fn apply(&mut self, event: &Event, cursor: Cursor, at: Timestamp) {
        let outlook = |task: &Self| {
            let aide_asks = task.errand.as_ref().and_then(|errand| errand.asks.clone());
            let pause = task.goal.as_ref().and_then(|goal| goal.pauses.first().cloned());
            (task.state(), (task.dialog().cloned(), aide_asks, pause), task.is_at_rest())
        };
        let before = outlook(self);
        self.change(event, cursor);
        self.keep_goal(event, cursor);
        // One dialog can follow another with no `running` in between.
        let (state, dialog, is_at_rest) = outlook(self);
        let is_another_dialog =
            matches!(state, State::Waiting | State::Blocked) && dialog != before.1;
        if state != before.0 || is_another_dialog || is_at_rest != before.2 {
            self.since = at;
            if is_at_rest {
                self.rested_at = cursor;
            }
            if let Some(worker) = &mut self.worker {
                worker.silence = None;
            }
        }
    }

    fn change(&mut self, event: &Event, cursor: Cursor) {
        match (event, &self.phase) {
            // A retired task's branch can still be merged.
            (Event::Landing(landing), _) => self.land(landing),
            (Event::MergeCalledOff, _) => {
                if !self.is_merged() {
                    self.landing = None;
                }
            }
            (Event::MergeUndone(commit), _) => self.update_merge(commit, None),
            (Event::MergeFound { commit, tip }, _) => self.update_merge(commit, Some(tip)),
            // A merged task's checks bind other tasks, even after it is retired.
            (Event::TermsChanged(terms), _) => self.change_terms(terms, cursor),
            (Event::Moved(repo), _) => self.spec.repo = repo.clone(),
            (Event::Flaked(flake), _) => {
                if !self.flakes.contains(flake) {
                    self.flakes.push(flake.clone());
                }
            }
            // A ticket is owed its notices whatever has become of its task.
            (Event::Posting(posting), _) => self.queue_writes(posting),
            (Event::Posted(write), _) => self.post.outbox.retain(|other| other != write),
            (_, Phase::Retired(_)) => {}
            (Event::Planned { spec, .. }, Phase::Planned) => {
                (self.spec, self.order, self.rested_at) = ((**spec).clone(), Some(cursor), cursor);
                (self.errand, self.draft) = (None, None);
            }
            (Event::Created(spec), Phase::Planned) => {
                (self.spec, self.phase) = ((**spec).clone(), Phase::Spawning);
                self.begin_job(cursor);
            }
            (Event::Created(_), Phase::Spawning) if self.start.is_none() => self.begin_job(cursor),
            (Event::SpawnUndone, Phase::Spawning) if self.order.is_some() => {
                (self.phase, self.worker, self.budget) = (Phase::Planned, None, Budget::default());
                (self.spec.branch, self.spec.worktree, self.spec.port) = Default::default();
            }
            (Event::Planned { .. } | Event::Created(_) | Event::SpawnUndone, _) => {}
            (Event::RetireUndone, Phase::Retiring(_)) => self.phase = Phase::Active,
            (Event::Retired, Phase::Retiring(plan)) => self.phase = Phase::Retired(plan.clone()),
            (Event::RetireUndone | Event::Retired, _) | (_, Phase::Retiring(_)) => {}
            (Event::Retiring(plan), _) => {
                if self.live_worker().is_none() {
                    self.handover = None;
                    self.errand.take_if(|errand| errand.end.is_none());
                    self.phase = Phase::Retiring(plan.clone());
                }
            }
            (&Event::MessageQueued(message), _) => {
                self.followups.extend((message >= self.next_message).then_some(message));
                self.enqueue(message, self.queue.len());
            }
            (&Event::SentBack { repair, message }, _) => {
                if message >= self.next_message {
                    self.spend(repair, message);
                    self.enqueue(message, self.queue.len());
                }
            }
            (&Event::RestartQueued(message), _) => {
                let has_no_turn = self.live_worker().is_none() || self.has_hit_limit();
                if has_no_turn && message >= self.next_message {
                    self.give_up_open_turn();
                    self.enqueue(message, 0);
                    self.restart_note = Some(message);
                }
            }
            (&Event::ReceiptFound(message), _) => {
                if self.live_worker().is_none() && self.offered == Some(message) {
                    self.begin_turn(self.next_turn(), Some(message));
                }
            }
            (&Event::Launching(id), _) => self.launch(id),
            (Event::Worker(id, event), _) => {
                if self.live_worker().is_some_and(|worker| worker.id == *id) {
                    self.follow_worker(event, cursor);
                }
            }
            (Event::HandingOver(profile), _) => self.handover = Some(profile.clone()),
            (Event::HandoverUndone, _) => (self.handover, self.carry) = (None, None),
            (Event::Reassigned { agent, conversation }, _) => {
                // A headless run changes profile between attempts, under one worker.
                if self.live_worker().is_none() || self.spec.headless.is_some() {
                    self.spec.agent = (**agent).clone();
                    self.conversation.clone_from(conversation);
                    self.carry = conversation.as_ref().map(|_| Carry::Unproven);
                }
            }
            (Event::Concluded(conclusion), _) => self.conclusion = Some(conclusion.clone()),
            (Event::Verified(evidence), _) => {
                self.evidence = Some(evidence.clone());
                self.verified_at = Some(cursor);
            }
            (Event::Enrolled(course), _) => self.course = Some((**course).clone()),
            (Event::Delegated(errand), _) => self.delegate(errand),
            (Event::AideAsks { aide, asks }, _) => {
                self.open_errand_of(*aide)
                    .into_iter()
                    .for_each(|errand| errand.asks.clone_from(asks));
            }
            (Event::ErrandEnded { aide, judgement, summary, reply }, _) => {
                let end =
                    ErrandEnd { judgement: *judgement, summary: summary.clone(), event: cursor };
                self.end_errand(*aide, end, reply.as_deref());
            }
            (Event::ErrandUndone(aide), _) => drop(self.errand.take_if(|it| it.aide == *aide)),
            (Event::Dismissed, _) => self.is_dismissed = true,
            (Event::Clearing(base), _) => {
                (self.spec.base, self.budget.conflict) = (base.clone(), ConflictStage::Clearing);
                (self.evidence, self.is_set_up) = (None, false);
            }
            (Event::GaveUp(failure), _) => self.failure = Some(failure.clone()),
            (Event::Retried, _) => self.retry(),
            (Event::TicketReady, _) => self.make_ready(),
            (Event::TicketWithheld(why), _) => {
                self.post.withheld = Some(why.clone());
                self.post.outbox.clear();
            }
            (Event::Shipping(shipment), _) => self.shipment = Some(shipment.clone()),
            (Event::Shipped(pull), _) => self.note_shipped(pull, cursor),
            (Event::PullSeen(pull), _) => self.pull = Some(pull.clone()),
            (Event::MergeRequested(_) | Event::Goal(_), _) => {}
            (Event::Rebased(base), _) => {
                (self.spec.base, self.asked_from) = (base.clone(), self.next_message);
                self.begin_job(cursor);
            }
            (Event::BranchMoved, _) => drop(self.landing.take_if(|it| it.commit().is_some())),
            (Event::SetUpAgain, _) => self.is_set_up = true,
            (Event::Pushed(push), _) => {
                if push.error.is_none() {
                    self.pushed = Some(push.head.clone());
                }
                self.last_push = Some(push.clone());
            }
        }
    }

    fn enqueue(&mut self, message: MessageId, place: usize) {
        if message < self.next_message {
            return;
        }
        self.next_message = MessageId(message.0 + 1);
        self.queue.insert(place, message);
        self.reopen();
        if let Some(worker) = &mut self.worker {
            worker.held = None;
        }
    }

    fn begin_turn(&mut self, id: TurnId, answers: Option<MessageId>) {
        self.turn = Some(Turn { id, answers, end: None });
        self.reopen();
        self.queue.retain(|message| Some(*message) != answers);
        self.offered = self.offered.filter(|message| Some(*message) != answers);
    }

    /// A new worker must not be able to end the turn that an old one left open.
    fn give_up_open_turn(&mut self) {
        if let Some(turn) = self.turn.as_mut().filter(|turn| turn.end.is_none()) {
            let summary = "the worker ended in mid-turn".into();
            turn.end = Some(TurnEnd { outcome: Outcome::Stopped, summary, event: None });
        }
    }

    fn launch(&mut self, id: WorkerId) {
        if self.live_worker().is_some() || id < self.next_worker() {
            return;
        }
        (self.offered, self.handover) = (None, None);
        self.give_up_open_turn();
        self.worker = Some(Worker {
            id,
            life: Life::Launching,
            pane: None,
            took_a_turn: false,
            dialog: None,
            background: None,
            held: None,
            silence: None,
            requests: Vec::new(),
        });
    }

    fn follow_worker(&mut self, event: &WorkerEvent, cursor: Cursor) {
        let (next_turn, was_running) = (self.next_turn(), self.state() == State::Running);
        let Some(worker) = &mut self.worker else { return };
        match event {
            WorkerEvent::PaneOpened(pane) => worker.pane = Some(pane.clone()),
            WorkerEvent::WorkerStarted => {
                self.budget.launches += u32::from(worker.life == Life::Launching);
                worker.life = Life::Alive;
                self.phase = Phase::Active;
            }
            WorkerEvent::ConversationFound(found) => self.conversation = Some(found.clone()),
            WorkerEvent::MessageOffered(message) => {
                if self.queue.contains(message) {
                    self.offered = Some(*message);
                    worker.held = None;
                }
            }
            WorkerEvent::DeliveryHeld(reason) => {
                if !self.queue.is_empty() {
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
                let open = self.turn.as_mut().filter(|open| open.id == *turn && open.end.is_none());
                let Some(open) = open else { return };
                let (outcome, summary) = judge(ending);
                open.end = Some(TurnEnd { outcome, summary, event: Some(cursor) });
                if outcome == Outcome::Done {
                    self.claimed_at = Some(cursor);
                }
                match ending {
                    Ending::Replied(_) => self.carry = None,
                    Ending::Error(_) => self.carry = self.carry.map(|_| Carry::Refused),
                    Ending::Interrupted | Ending::Limited { .. } => {}
                }
                worker.background.clone_from(background);
                worker.dialog = None;
                self.budget.launches = 0;
                if let Ending::Replied(reply) = ending {
                    self.learn_from(reply);
                }
            }
            WorkerEvent::Measured(Meter { tokens, .. }) => {
                let (worker, profile) = (worker.id, self.spec.agent.profile.name.clone());
                self.spending.retain(|it| (it.worker, &it.profile) != (worker, &profile));
                self.spending.push(Spending { worker, profile, tokens: *tokens });
            }
            WorkerEvent::SetUp => self.is_set_up = true,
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
                worker.life = Life::Ended(exit.clone());
                worker.requests.clear();
            }
        }
    }
}

fn judge(ending: &Ending) -> (Outcome, String) {
    let (outcome, summary) = match ending {
        Ending::Replied(reply) => match Envelope::of(reply) {
            Some(Envelope::Done(summary)) => (Outcome::Done, summary.into()),
            Some(Envelope::Blocked(need)) => (Outcome::Blocked, need.into()),
            None if reply.trim().is_empty() => (Outcome::Stopped, "the reply was empty".into()),
            _ => (Outcome::Stopped, last_lines(reply, 1)),
        },
        Ending::Interrupted => (Outcome::Interrupted, "interrupted".into()),
        Ending::Error(message) => (Outcome::Stopped, message.clone()),
        Ending::Limited { message, resets_at, .. } => {
            (Outcome::Limited { resets_at: *resets_at }, message.clone())
        }
    };
    (outcome, one_line(&summary, SUMMARY_CHARACTERS))
}
