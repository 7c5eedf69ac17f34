//! How each event changes a task.
//!
//! Events come from several processes, so an event can be late. An event that no longer fits the
//! task, such as the end of a turn that is not open, is ignored.

use jiff::Timestamp;

use super::{
    AccountUse, Event, FOLD_VERSION, FarState, Helpers, Merging, Messages, Phase, RemoteState,
    RunProgress, Session, Spec, State, Task, Verification,
};
use crate::base::{Cursor, MessageId, TaskId};
use crate::goal::Pause;
use crate::review::HelperResult;
use crate::tickets::TicketSync;
use crate::worker::Dialog;

impl Task {
    /// A task that is being spawned, with its brief queued unless a person is to speak first.
    pub fn new(id: TaskId, spec: Spec, at: Timestamp) -> Self {
        let queue = if spec.is_interactive { Vec::new() } else { vec![MessageId::BRIEF] };
        Self {
            fold_version: FOLD_VERSION,
            id,
            spec,
            phase: Phase::Spawning,
            session: Session::default(),
            messages: Messages { next: MessageId(1), queue, ..Messages::default() },
            accounts: AccountUse::default(),
            verification: Verification::default(),
            helpers: Helpers::default(),
            run: RunProgress::default(),
            merging: Merging::default(),
            remote: RemoteState::default(),
            ticket_sync: TicketSync::default(),
            goal: None,
            picked: None,
            far: FarState::default(),
            since: at,
            last_rest: Cursor::default(),
        }
    }

    /// A task that a run will spawn later.
    pub fn planned(id: TaskId, spec: Spec, at: Timestamp) -> Self {
        Self { phase: Phase::Planned, ..Self::new(id, spec, at) }
    }

    /// Applies the event that the ledger recorded at `cursor` and at the time `at`.
    pub fn apply(&mut self, event: &Event, cursor: Cursor, at: Timestamp) {
        let before = VisibleStatus::of(self);
        if self.phase_accepts(event) {
            self.change(event, cursor);
            self.forget_step_failure_after(event);
        }
        self.update_goal(event, cursor);
        let after = VisibleStatus::of(self);
        if !after.is_change_from(&before) {
            return;
        }
        self.since = at;
        if after.is_at_rest {
            self.last_rest = cursor;
        }
        if let Some(worker) = &mut self.session.worker {
            worker.silence = None;
        }
    }

    /// Whether the task's phase lets the event through. Once a task is being retired, few do.
    fn phase_accepts(&self, event: &Event) -> bool {
        match event {
            // A retired task's branch can still be merged, and that merge can still be undone.
            Event::Landing(_)
            | Event::MergeCalledOff
            | Event::MergeUndone(_)
            | Event::MergeFound { .. } => true,
            Event::DoubtsAccepted(_) | Event::Picked(_) => true,
            // A merged task's checks still run on other tasks' merges after it is retired.
            Event::TermsChanged(_) | Event::Flaked(_) => true,
            // A ticket gets its updates whatever has become of its task.
            Event::Posting(_) | Event::Posted(_) | Event::PostDropped(_) | Event::PostsDeferred => {
                true
            }
            Event::Moved(_) | Event::RetireUndone | Event::Retired => true,
            _ => !matches!(self.phase, Phase::Retiring(_) | Phase::Retired(_)),
        }
    }

    fn change(&mut self, event: &Event, cursor: Cursor) {
        match event {
            Event::Planned { spec, .. } => self.update_plan(spec, cursor),
            Event::Enrolled(settings) => self.run.settings = Some((**settings).clone()),
            Event::Created(spec) => self.begin_spawn(spec, cursor),
            Event::SpawnUndone => self.undo_spawn(),
            Event::Retiring(retirement) => self.begin_retiring(retirement),
            Event::RetireUndone => self.undo_retiring(),
            Event::Retired => self.complete_retiring(),
            Event::TermsChanged(terms) => self.change_terms(terms, cursor),
            Event::Moved(repo) => self.spec.repo = repo.clone(),

            Event::MessageQueued(message) => self.queue_followup(*message),
            Event::RestartQueued(message) => self.queue_restart_note(*message),
            Event::ReceiptFound(message) => self.accept_late_receipt(*message),

            Event::Far(event) => self.apply_far_event(event, cursor),
            Event::Launching(worker) => self.launch(*worker),
            Event::Worker(worker, event) => self.apply_worker_event(*worker, event, cursor),
            Event::SetUpAgain => self.session.is_set_up = true,
            Event::Concluded(result) => self.session.headless_result = Some(result.clone()),

            Event::HandingOver(profile) => self.accounts.handover = Some(profile.clone()),
            Event::HandoverUndone => self.undo_handover(),
            Event::Reassigned { agent, conversation } => {
                self.reassign(agent, conversation.as_ref())
            }

            Event::Verified(evidence) => self.record_evidence(evidence, cursor),
            Event::Flaked(flake) => self.record_flake(flake),
            Event::DoubtsAccepted(accepted) => self.accept_doubts(accepted, cursor),
            Event::Picked(winner) => self.record_pick(winner),

            Event::Delegated(job) => self.begin_helper_job(job),
            Event::HelperAsks { helper, asks } => self.record_helper_dialog(*helper, asks.clone()),
            Event::HelperEnded { helper, judgement, summary, reply } => {
                let result = HelperResult {
                    judgement: *judgement,
                    summary: summary.clone(),
                    event: cursor,
                    approved_doubts: Vec::new(),
                    winner: None,
                };
                self.end_helper_job(*helper, result, reply.as_deref());
            }
            Event::HelperUndone(helper) => self.forget_helper_job(*helper),
            Event::Dismissed => self.helpers.is_dismissed = true,

            Event::SentBack { repair, message } => self.send_back(*repair, *message),
            Event::Escalated { kind, asked } => self.escalate(kind, asked),
            Event::Clearing(base) => self.begin_rebuild(base),
            Event::GaveUp(failure) => self.run.failure = Some(failure.clone()),
            Event::WorkspaceDeleted { reason } => self.lose_workspace(reason),
            Event::Retried => self.retry(),
            Event::StepFailed(reason) => self.record_step_failure(reason, cursor),
            Event::StepReset => self.run.step_failure = None,
            Event::Suspended => self.suspend(),

            Event::Landing(landing) => self.record_landing(landing),
            Event::MergeCalledOff => self.call_off_merge(),
            Event::MergeUndone(commit) => self.mark_merge_undone(commit),
            Event::MergeFound { commit, tip } => self.mark_merge_found(commit, tip),
            Event::Syncing(attempt) => self.merging.sync = Some(attempt.clone()),
            Event::Synced(rewrites) => self.complete_sync(rewrites),
            Event::SyncCalledOff => self.merging.sync = None,
            Event::BranchMoved => self.forget_successful_landing(),
            Event::Rebased(base) => self.rebase(base, cursor),

            Event::Pushed(push) => self.record_push(push),
            Event::Shipping(push) => self.remote.pr_push = Some(push.clone()),
            Event::Shipped(pr) => self.record_shipped(pr, cursor),
            Event::PullSeen(pr) => self.record_snapshot(pr),
            Event::MergeRequested(_) => {}

            Event::Posting(update) => self.queue_ticket_update(update),
            Event::Posted(write) => self.settle_write(write),
            Event::PostDropped(write) => self.drop_write(write),
            Event::PostsDeferred => self.defer_writes(),
            Event::TicketReady => self.mark_ticket_ready(),
            Event::TicketWithheld(why) => self.withhold_ticket(why),

            // `update_goal` applies these, in every phase.
            Event::Goal(_) => {}
        }
    }

    /// Forgets the review, merge attempt and failure of the earlier work, because more is coming.
    pub(super) fn reopen(&mut self) {
        self.helpers.latest = None;
        self.merging.landing = None;
        self.run.failure = None;
        self.run.budget.unclear_reviews = 0;
        self.ticket_sync.is_ready = false;
    }
}

/// The parts of a task whose change `fleet wait` and notifications have to report.
struct VisibleStatus {
    state: State,
    is_at_rest: bool,
    dialog: Option<Dialog>,
    helper_dialog: Option<String>,
    pause: Option<Pause>,
}

impl VisibleStatus {
    fn of(task: &Task) -> Self {
        Self {
            state: task.state(),
            is_at_rest: task.is_at_rest(),
            dialog: task.dialog().cloned(),
            helper_dialog: task.helpers.latest.as_ref().and_then(|job| job.asks.clone()),
            pause: task.goal.as_ref().and_then(|goal| goal.pauses.first().cloned()),
        }
    }

    fn is_change_from(&self, before: &Self) -> bool {
        // A dialog or pause can directly follow another, with no change of state in between.
        let asks_something_else = matches!(self.state, State::Waiting | State::Blocked)
            && (self.dialog != before.dialog
                || self.helper_dialog != before.helper_dialog
                || self.pause != before.pause);
        self.state != before.state || self.is_at_rest != before.is_at_rest || asks_something_else
    }
}
