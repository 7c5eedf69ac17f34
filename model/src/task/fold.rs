//! How each event changes a task. One that is late or repeated changes nothing.

use jiff::Timestamp;

use super::{
    AccountUse, CarriedConversation, ConflictStage, Event, FOLD_VERSION, Helpers, Merging,
    Messages, Phase, RemoteState, RepairBudget, RunProgress, Session, Spec, State, Task,
    Verification,
};
use crate::base::{Cursor, MessageId, TaskId};
use crate::review::HelperResult;
use crate::tickets::TicketSync;

impl Task {
    pub fn new(id: TaskId, spec: Spec, at: Timestamp) -> Self {
        Self {
            fold_version: FOLD_VERSION,
            id,
            spec,
            phase: Phase::Spawning,
            session: Session::default(),
            messages: Messages {
                next: MessageId(1),
                queue: vec![MessageId::BRIEF],
                ..Messages::default()
            },
            accounts: AccountUse::default(),
            verification: Verification::default(),
            helpers: Helpers::default(),
            run: RunProgress::default(),
            merging: Merging::default(),
            remote: RemoteState::default(),
            ticket_sync: TicketSync::default(),
            goal: None,
            since: at,
            rested_at: Cursor::default(),
        }
    }

    pub fn planned(id: TaskId, spec: Spec, at: Timestamp) -> Self {
        Self { phase: Phase::Planned, ..Self::new(id, spec, at) }
    }

    pub fn apply(&mut self, event: &Event, cursor: Cursor, at: Timestamp) {
        let outlook = |task: &Self| {
            let helper_asks =
                task.helpers.latest.as_ref().and_then(|helper_job| helper_job.asks.clone());
            let pause = task.goal.as_ref().and_then(|goal| goal.pauses.first().cloned());
            (task.state(), (task.dialog().cloned(), helper_asks, pause), task.is_at_rest())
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
            if let Some(worker) = &mut self.session.worker {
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
                    self.merging.landing = None;
                }
            }
            (Event::MergeUndone(commit), _) => self.update_merge(commit, None),
            (Event::MergeFound { commit, tip }, _) => self.update_merge(commit, Some(tip)),
            // A merged task's checks bind other tasks, even after it is retired.
            (Event::TermsChanged(terms), _) => self.change_terms(terms, cursor),
            (Event::Moved(repo), _) => self.spec.repo = repo.clone(),
            (Event::Flaked(flake), _) => {
                if !self.verification.flakes.contains(flake) {
                    self.verification.flakes.push(flake.clone());
                }
            }
            // A ticket is owed its notices whatever has become of its task.
            (Event::Posting(posting), _) => self.queue_writes(posting),
            (Event::Posted(write), _) => self.ticket_sync.outbox.retain(|other| other != write),
            (_, Phase::Retired(_)) => {}
            (Event::Planned { spec, .. }, Phase::Planned) => {
                (self.spec, self.run.request, self.rested_at) =
                    ((**spec).clone(), Some(cursor), cursor);
                (self.helpers.latest, self.helpers.draft) = (None, None);
            }
            (Event::Created(spec), Phase::Planned) => {
                (self.spec, self.phase) = ((**spec).clone(), Phase::Spawning);
                self.begin_job(cursor);
            }
            (Event::Created(_), Phase::Spawning) if self.merging.start.is_none() => {
                self.begin_job(cursor)
            }
            (Event::SpawnUndone, Phase::Spawning) if self.run.request.is_some() => {
                (self.phase, self.session.worker, self.run.budget) =
                    (Phase::Planned, None, RepairBudget::default());
                (self.spec.branch, self.spec.worktree, self.spec.port) = Default::default();
            }
            (Event::Planned { .. } | Event::Created(_) | Event::SpawnUndone, _) => {}
            (Event::RetireUndone, Phase::Retiring(_)) => self.phase = Phase::Active,
            (Event::Retired, Phase::Retiring(plan)) => self.phase = Phase::Retired(plan.clone()),
            (Event::RetireUndone | Event::Retired, _) | (_, Phase::Retiring(_)) => {}
            (Event::Retiring(plan), _) => {
                if self.live_worker().is_none() {
                    self.accounts.handover = None;
                    self.helpers.latest.take_if(|helper_job| helper_job.end.is_none());
                    self.phase = Phase::Retiring(plan.clone());
                }
            }
            (&Event::MessageQueued(message), _) => {
                self.messages.followups.extend((message >= self.messages.next).then_some(message));
                self.enqueue(message, self.messages.queue.len());
            }
            (&Event::SentBack { repair, message }, _) => {
                if message >= self.messages.next {
                    self.spend(repair, message);
                    self.enqueue(message, self.messages.queue.len());
                }
            }
            (&Event::RestartQueued(message), _) => {
                let has_no_turn = self.live_worker().is_none() || self.has_hit_limit();
                if has_no_turn && message >= self.messages.next {
                    self.give_up_open_turn();
                    self.enqueue(message, 0);
                    self.messages.restart_note = Some(message);
                }
            }
            (&Event::ReceiptFound(message), _) => {
                if self.live_worker().is_none() && self.messages.offered == Some(message) {
                    self.begin_turn(self.next_turn(), Some(message));
                }
            }
            (&Event::Launching(id), _) => self.launch(id),
            (Event::Worker(id, event), _) => {
                if self.live_worker().is_some_and(|worker| worker.id == *id) {
                    self.follow_worker(event, cursor);
                }
            }
            (Event::HandingOver(profile), _) => self.accounts.handover = Some(profile.clone()),
            (Event::HandoverUndone, _) => {
                (self.accounts.handover, self.accounts.carry) = (None, None)
            }
            (Event::Reassigned { agent, conversation }, _) => {
                // A headless run changes profile between attempts, under one worker.
                if self.live_worker().is_none() || self.spec.headless.is_some() {
                    self.spec.agent = (**agent).clone();
                    self.session.conversation.clone_from(conversation);
                    self.accounts.carry =
                        conversation.as_ref().map(|_| CarriedConversation::Unproven);
                }
            }
            (Event::Concluded(conclusion), _) => {
                self.session.headless_result = Some(conclusion.clone())
            }
            (Event::Verified(evidence), _) => {
                self.verification.evidence = Some(evidence.clone());
                self.verification.verified_at = Some(cursor);
            }
            (Event::Enrolled(settings), _) => self.run.settings = Some((**settings).clone()),
            (Event::Delegated(helper_job), _) => self.delegate(helper_job),
            (Event::HelperAsks { helper, asks }, _) => {
                self.open_job_of(*helper)
                    .into_iter()
                    .for_each(|helper_job| helper_job.asks.clone_from(asks));
            }
            (Event::HelperEnded { helper, judgement, summary, reply }, _) => {
                let end =
                    HelperResult { judgement: *judgement, summary: summary.clone(), event: cursor };
                self.end_helper_job(*helper, end, reply.as_deref());
            }
            (Event::HelperUndone(helper), _) => {
                drop(self.helpers.latest.take_if(|it| it.helper == *helper))
            }
            (Event::Dismissed, _) => self.helpers.is_dismissed = true,
            (Event::Clearing(base), _) => {
                (self.spec.base, self.run.budget.conflict) =
                    (base.clone(), ConflictStage::Clearing);
                (self.verification.evidence, self.session.is_set_up) = (None, false);
            }
            (Event::GaveUp(failure), _) => self.run.failure = Some(failure.clone()),
            (Event::Retried, _) => self.retry(),
            (Event::TicketReady, _) => self.make_ready(),
            (Event::TicketWithheld(why), _) => {
                self.ticket_sync.withheld = Some(why.clone());
                self.ticket_sync.outbox.clear();
            }
            (Event::Shipping(pr_push), _) => self.remote.pr_push = Some(pr_push.clone()),
            (Event::Shipped(pull), _) => self.note_shipped(pull, cursor),
            (Event::PullSeen(pull), _) => self.remote.pr = Some(pull.clone()),
            (Event::MergeRequested(_) | Event::Goal(_), _) => {}
            (Event::Rebased(base), _) => {
                (self.spec.base, self.messages.asked_from) = (base.clone(), self.messages.next);
                self.begin_job(cursor);
            }
            (Event::BranchMoved, _) => {
                drop(self.merging.landing.take_if(|it| it.commit().is_some()))
            }
            (Event::SetUpAgain, _) => self.session.is_set_up = true,
            (Event::Pushed(push), _) => {
                if push.error.is_none() {
                    self.remote.pushed = Some(push.head.clone());
                }
                self.remote.last_push = Some(push.clone());
            }
        }
    }

    /// More work is coming, so what was under way or concluded for the last of it is void.
    pub(crate) fn reopen(&mut self) {
        (self.helpers.latest, self.merging.landing, self.run.failure) = (None, None, None);
        self.ticket_sync.is_ready = false;
        self.run.budget.unclear_reviews = 0;
    }
}
