//! Generates random histories of a task, in which events are repeated, late and missing.
//!
//! The generators match on every kind of event, so a new kind does not compile until it is handled.

use proptest::prelude::*;
use proptest::sample::select;
use strum::VariantArray;

use super::fixtures::*;
use super::{TaskBuilder, permission, profile, spec};
use crate::goal::{Goal, GoalEvent, GoalEventKind, GoalOutcome, Pause, ReplyKind, Seat, Sender};
use crate::*;

/// A task, and the events that are then applied to it in order.
#[derive(Debug, Clone)]
pub struct History {
    /// The task before the first of `events`.
    pub start: TaskBuilder,
    pub events: Vec<Event>,
}

/// A history concentrates on one subject, so that it gets far enough into that subject's rules.
#[derive(Debug, Clone, Copy, strum::VariantArray)]
enum Subject {
    Turns,
    Merges,
    Reviews,
    PullRequests,
    Tickets,
    Goals,
    Spawning,
    Retiring,
}

/// The kind of an event, including the kind of a worker's or a goal's event inside it.
#[derive(Debug, Clone, Copy)]
enum Kind {
    Task(EventKind),
    Worker(WorkerEventKind),
    Goal(GoalEventKind),
}

pub fn histories() -> impl Strategy<Value = History> {
    let histories = Subject::VARIANTS.iter().map(|subject| histories_about(*subject));
    prop::strategy::Union::new(histories)
}

fn histories_about(subject: Subject) -> impl Strategy<Value = History> {
    // An event is delivered once for each of its delays, so no delays means that it is lost.
    let delay = prop_oneof![4 => Just(0), 1 => 0..40_usize];
    let delays = prop_oneof![8 => Just(vec![0]), 3 => prop::collection::vec(delay, 0..3)];
    let step = (select(subject.kinds()), any::<usize>(), delays);
    prop::collection::vec(step, 1..120).prop_map(move |steps| {
        let mut orderly = subject.start();
        let mut deliveries = Vec::new();
        for (position, (kind, choice, delays)) in steps.into_iter().enumerate() {
            let event = plausible_event(&orderly.task, kind, choice);
            deliveries.extend(delays.iter().map(|delay| (position + delay, event.clone())));
            orderly = orderly.record(event);
        }
        deliveries.sort_by_key(|(position, _)| *position);
        let events = deliveries.into_iter().map(|(_, event)| event).collect();
        History { start: subject.start(), events }
    })
}

impl Subject {
    fn start(self) -> TaskBuilder {
        let done = || TaskBuilder::working().reply("FLEET_WORKER_DONE: turn 1");
        match self {
            Self::Turns => TaskBuilder::started(),
            Self::Merges | Self::Reviews | Self::PullRequests => done(),
            Self::Tickets => TaskBuilder::working().in_run(ticket_settings()),
            Self::Goals => {
                TaskBuilder::working().record(Event::Goal(GoalEvent::Begun(goal_terms())))
            }
            Self::Spawning => TaskBuilder::planned(plan_settings()),
            Self::Retiring => done().in_run(ticket_settings()).posted(TicketNotice::Claim),
        }
    }

    /// The kinds to draw from: every kind once, and this subject's own kinds many times.
    fn kinds(self) -> Vec<Kind> {
        use EventKind as E;
        use GoalEventKind as G;
        use WorkerEventKind as W;
        let (of_task, of_worker, of_goal): (&[E], &[W], &[G]) = match self {
            Self::Turns => (
                &[E::MessageQueued, E::Launching, E::RestartQueued, E::ReceiptFound],
                &[W::TurnStarted, W::TurnEnded, W::MessageOffered, W::DialogOpened, W::WorkerEnded],
                &[],
            ),
            Self::Merges => {
                (&[E::Landing, E::Landing, E::Verified, E::MergeUndone], &[W::TurnEnded], &[])
            }
            Self::Reviews => (&[E::Verified, E::Delegated, E::HelperEnded], &[W::TurnEnded], &[]),
            Self::PullRequests => {
                (&[E::Verified, E::Enrolled, E::Shipping, E::Shipped, E::PullSeen], &[], &[])
            }
            Self::Retiring => (&[E::Retiring, E::RetireUndone, E::Retired], &[W::WorkerEnded], &[]),
            Self::Tickets => (&[E::Posting, E::Posted, E::Landing], &[W::TurnEnded], &[]),
            Self::Goals => {
                (&[], &[], &[G::Said, G::Delivered, G::Heard, G::Paused, G::Continued, G::PassedOn])
            }
            Self::Spawning => {
                (&[E::Created, E::Launching, E::SpawnUndone], &[W::WorkerStarted], &[])
            }
        };
        let wrap = |of_task: &[E], of_worker: &[W], of_goal: &[G]| -> Vec<Kind> {
            let of_task = of_task.iter().copied().map(Kind::Task);
            let of_worker = of_worker.iter().copied().map(Kind::Worker);
            of_task.chain(of_worker).chain(of_goal.iter().copied().map(Kind::Goal)).collect()
        };
        let mut kinds = wrap(of_task, of_worker, of_goal).repeat(16);
        kinds.extend(wrap(E::VARIANTS, W::VARIANTS, G::VARIANTS));
        kinds
    }
}

fn pick<T: Clone>(choice: usize, options: &[T]) -> T {
    options[choice % options.len()].clone()
}

/// An event of this kind that fits the task. `choice` selects among several such events.
fn plausible_event(task: &Task, kind: Kind, choice: usize) -> Event {
    match kind {
        Kind::Task(kind) => task_event(task, kind, choice),
        Kind::Worker(kind) => {
            let worker = task.session.worker.as_ref().map(|worker| worker.id).unwrap_or_default();
            Event::Worker(worker, worker_event(task, kind, choice))
        }
        Kind::Goal(kind) => {
            let new_goal = Goal::new(goal_terms());
            Event::Goal(goal_event(task.goal.as_deref().unwrap_or(&new_goal), kind, choice))
        }
    }
}

fn task_event(task: &Task, kind: EventKind, choice: usize) -> Event {
    use EventKind as Of;
    let message = task.messages.next;
    let head = commit(pick(choice / 100, &["a", "a", "a", "b"]));
    let helper = task.helpers.latest.as_ref().map(|job| job.helper).unwrap_or_default();
    let error = pick(choice, &[None, None, Some("no".to_owned())]);
    match kind {
        Of::Worker => {
            plausible_event(task, Kind::Worker(pick(choice, WorkerEventKind::VARIANTS)), 0)
        }
        Of::Goal => plausible_event(task, Kind::Goal(pick(choice, GoalEventKind::VARIANTS)), 0),
        Of::Planned => Event::Planned { spec: Box::new(spec("t")), request: Box::default() },
        Of::Enrolled => {
            let unreviewed = RunSettings { review: false, ..ticket_settings() };
            let by_pr = RunSettings { land: LandBy::Pr, plan_first: true, ..plan_settings() };
            let unreviewed_pr = RunSettings { review: false, ..by_pr.clone() };
            let goal = settings(TaskSource::Goal);
            let options =
                [ticket_settings(), jira_settings(), unreviewed, by_pr, unreviewed_pr, goal];
            Event::Enrolled(Box::new(pick(choice, &options)))
        }
        Of::Created => Event::Created(Box::new(spec("t"))),
        Of::SpawnUndone => Event::SpawnUndone,
        Of::MessageQueued => Event::MessageQueued(message),
        Of::RestartQueued => Event::RestartQueued(message),
        Of::ReceiptFound => Event::ReceiptFound(task.messages.offered.unwrap_or_default()),
        Of::Launching => Event::Launching(task.next_worker()),
        Of::HandingOver => Event::HandingOver("other".into()),
        Of::HandoverUndone => Event::HandoverUndone,
        Of::Reassigned => Event::Reassigned {
            agent: Box::new(Agent { profile: profile("other"), ..task.spec.agent.clone() }),
            conversation: pick(choice, &[Some(conversation()), None]),
        },
        Of::Concluded => Event::Concluded(HeadlessResult {
            outcome: pick(choice, &[HeadlessOutcome::Succeeded, HeadlessOutcome::Limited]),
            summary: "concluded".into(),
            resets_at: None,
        }),
        Of::Verified => {
            let doubts = pick(choice / 2, &[Vec::new(), vec![doubt()]]);
            Event::Verified(Evidence { doubts, ..Evidence::new(head, error) })
        }
        Of::DoubtsAccepted => Event::DoubtsAccepted(AcceptedDoubts { head, doubts: vec![doubt()] }),
        Of::Picked => Event::Picked(task.name().clone()),
        Of::Flaked => Event::Flaked(Flake { command: "test".into(), commit: head }),
        Of::Pushed => Event::Pushed(Push { head, error }),
        Of::Delegated => {
            let role = pick(choice, &[Role::Review, Role::Review, Role::Plan]);
            Event::Delegated(helper_job(TaskId(helper.0 + 1), role, head))
        }
        Of::HelperAsks => Event::HelperAsks { helper, asks: error },
        Of::HelperEnded => Event::HelperEnded {
            helper,
            judgement: pick(
                choice,
                &[Judgement::Approved, Judgement::Rejected, Judgement::Inconclusive],
            ),
            summary: "judged".into(),
            reply: Some("LESSON: run the tests".into()),
        },
        Of::HelperUndone => Event::HelperUndone(helper),
        Of::Dismissed => Event::Dismissed,
        Of::Far => Event::Far(FarEvent::Unreachable("it is silent".into())),
        Of::Landing => Event::Landing(next_landing(task, head, choice)),
        Of::MergeCalledOff => Event::MergeCalledOff,
        Of::Syncing => Event::Syncing(crate::SyncAttempt {
            from: head,
            tip: commit("tip"),
            to: pick(choice, &[None, Some(commit("synced"))]),
            originals: None,
        }),
        Of::Synced => Event::Synced(crate::Rewrites::default()),
        Of::SyncCalledOff => Event::SyncCalledOff,
        Of::Clearing => Event::Clearing(commit("tip")),
        Of::SentBack => {
            let repairs = [Repair::Reminder, Repair::Findings, Repair::Conflict, Repair::Rebuild];
            Event::SentBack { repair: pick(choice, &repairs), message }
        }
        Of::GaveUp => {
            let is_conflict = pick(choice, &[false, true]);
            Event::GaveUp(Failure { reason: "gave up".into(), is_conflict })
        }
        Of::Retried => Event::Retried,
        Of::StepFailed => Event::StepFailed("the disk is full".into()),
        Of::StepReset => Event::StepReset,
        Of::Suspended => Event::Suspended,
        Of::Posting => Event::Posting(TicketUpdate {
            notice: task.due_notice().unwrap_or(TicketNotice::Claim),
            writes: vec![pick(
                choice,
                &[
                    TicketWrite::Assign,
                    TicketWrite::Close,
                    TicketWrite::AddBlocker(TicketId::Issue(IssueNumber(3))),
                ],
            )],
        }),
        Of::Posted => {
            Event::Posted(task.ticket_sync.outbox.first().cloned().unwrap_or(TicketWrite::Assign))
        }
        Of::PostDropped => Event::PostDropped(
            task.ticket_sync.outbox.first().cloned().unwrap_or(TicketWrite::Assign),
        ),
        Of::PostsDeferred => Event::PostsDeferred,
        Of::WorkspaceDeleted => Event::WorkspaceDeleted { reason: "deleted".into() },
        Of::Escalated => Event::Escalated { kind: KindName("hard".into()), asked: Box::default() },
        Of::TicketReady => Event::TicketReady,
        Of::TicketWithheld => Event::TicketWithheld("taken".into()),
        Of::Shipping => Event::Shipping(pr_push(head)),
        Of::Shipped => Event::Shipped(any_pr(head, choice)),
        Of::PullSeen => Event::PullSeen(any_pr(head, choice)),
        Of::MergeRequested => Event::MergeRequested(head),
        Of::Rebased => Event::Rebased(head),
        Of::Retiring => Event::Retiring(retirement()),
        Of::RetireUndone => Event::RetireUndone,
        Of::Retired => Event::Retired,
        Of::TermsChanged => {
            let mut terms = task.spec.terms();
            terms.acceptance.checks.push("lint".into());
            terms.acceptance.is_strict = true;
            terms.setup = pick(choice, &[Vec::new(), vec!["install".into()]]);
            Event::TermsChanged(terms)
        }
        Of::SetUpAgain => Event::SetUpAgain,
        Of::MergeUndone => Event::MergeUndone(commit("merge")),
        Of::MergeFound => Event::MergeFound { commit: commit("merge"), tip: commit("tip") },
        Of::BranchMoved => Event::BranchMoved,
        Of::Moved => Event::Moved(RepoPaths { git_dir: "/new/.git".into(), root: "/new".into() }),
    }
}

/// Continues the merge that is under way, or else begins a merge of `head`.
fn next_landing(task: &Task, head: CommitId, choice: usize) -> Landing {
    let Some(landing) = task.merging.landing.as_ref().filter(|it| it.is_under_way()) else {
        return Landing::new(head, target(), MergeStage::MergeBegun);
    };
    let stages = [
        MergeStage::MergeTested(commit("merge")),
        MergeStage::Merged(commit("merge")),
        MergeStage::Merged(commit("other")),
        MergeStage::Reconciled(commit("by-hand")),
        conflict(),
        MergeStage::MergeFailed {
            checks: Vec::new(),
            with: Vec::new(),
            failing_tip: None,
            fault: None,
        },
        MergeStage::MergeObstructed("dirty".into()),
    ];
    Landing { stage: pick(choice, &stages), ..landing.clone() }
}

fn any_pr(head: CommitId, choice: usize) -> PrSnapshot {
    let statuses = [PrStatus::Open, PrStatus::Open, PrStatus::Conflicted, PrStatus::Closed];
    let results = [Ci::Pending, Ci::Passed, Ci::Failed(Vec::new())];
    pr_snapshot(head, pick(choice, &statuses), pick(choice, &results))
}

fn conversation() -> Conversation {
    Conversation { id: "c".into(), record: "/c".into() }
}

fn worker_event(task: &Task, kind: WorkerEventKind, choice: usize) -> WorkerEvent {
    use WorkerEventKind as Of;
    let queued = task.messages.queue.first().copied();
    match kind {
        Of::PaneOpened => WorkerEvent::PaneOpened(Pane {
            terminal: None,
            socket: "/socket".into(),
            id: "%1".into(),
            incarnation: "1".into(),
            process: None,
        }),
        Of::WorkerStarted => WorkerEvent::WorkerStarted,
        Of::SetUp => WorkerEvent::SetUp,
        Of::ConversationFound => WorkerEvent::ConversationFound(conversation()),
        Of::MessageOffered => WorkerEvent::MessageOffered(queued.unwrap_or_default()),
        Of::DeliveryHeld => WorkerEvent::DeliveryHeld("a draft".into()),
        Of::ReceiptMissing => WorkerEvent::ReceiptMissing("no record".into()),
        Of::TurnStarted if choice.is_multiple_of(7) => WorkerEvent::TurnStarted {
            turn: task.next_turn(),
            answers: task.session.turn.as_ref().and_then(|turn| turn.answers),
            is_unprompted: true,
        },
        Of::TurnStarted => WorkerEvent::TurnStarted {
            turn: task.next_turn(),
            answers: pick(choice, &[queued, queued, queued, None]),
            is_unprompted: false,
        },
        Of::BackgroundLeftRunning => WorkerEvent::BackgroundLeftRunning,
        Of::TurnEnded => turn_end(task, choice),
        Of::BackgroundEnded => WorkerEvent::BackgroundEnded,
        Of::Measured => WorkerEvent::Measured(Meter::default()),
        Of::WentSilent => WorkerEvent::WentSilent { screen: String::new() },
        Of::SilenceEnded => WorkerEvent::SilenceEnded,
        Of::Noticed => WorkerEvent::Noticed("a host was blocked".into()),
        Of::DialogOpened => permission("rm -r"),
        Of::DialogClosed => WorkerEvent::DialogClosed,
        Of::Requested => WorkerEvent::Requested(HostRequest::Press(Key::Enter)),
        Of::Answered => {
            let request = task.live_worker().and_then(|worker| worker.requests.first());
            let request = request.map(|(cursor, _)| *cursor).unwrap_or_default();
            WorkerEvent::Answered { request, refusal: None }
        }
        Of::WorkerEnded => {
            let quit = WorkerExit::Quit { how: "exited".into(), last_output: String::new() };
            let failed = WorkerExit::Failed("no agent".into());
            let exits = [WorkerExit::Settled, WorkerExit::Vanished, quit, failed];
            WorkerEvent::WorkerEnded(pick(choice, &exits))
        }
    }
}

/// Ends the latest turn. A reply names its own turn, so that a misplaced reply can be detected.
fn turn_end(task: &Task, choice: usize) -> WorkerEvent {
    let turn = task.session.turn.as_ref().map(|turn| turn.id).unwrap_or_default();
    let reply = |word| TurnEnding::Replied(format!("FLEET_WORKER_{word}: turn {turn}"));
    let endings = [
        reply("DONE"),
        reply("DONE"),
        reply("DONE"),
        reply("BLOCKED"),
        reply("BLOCKED"),
        TurnEnding::Replied("no envelope".into()),
        TurnEnding::Interrupted,
        TurnEnding::Error("refused".into()),
        TurnEnding::Failed { message: "overloaded".into(), cause: ErrorCause::Server },
        usage_limit(),
    ];
    let background = choice.is_multiple_of(10).then(|| "a server".into());
    WorkerEvent::TurnEnded { turn, ending: pick(choice, &endings), background }
}

fn goal_event(goal: &Goal, kind: GoalEventKind, choice: usize) -> GoalEvent {
    use GoalEventKind as Of;
    let seat = pick(choice, &goal.seats());
    let withheld = goal.withheld.first().map(|it| it.message).unwrap_or_default();
    match kind {
        Of::Begun => GoalEvent::Begun(goal_terms()),
        Of::Said => {
            let from =
                pick(choice, &[Sender::Operator, Sender::Fleet, Sender::Seat(Seat::advisor())]);
            said(from, seat, "See src/lex.rs")
        }
        Of::Delivered => {
            let messages = goal.pending_for(&seat).map(|pending| pending.message).take(1).collect();
            GoalEvent::Delivered { seat, messages }
        }
        Of::Heard => {
            let kinds = [ReplyKind::Understood, ReplyKind::Useless, ReplyKind::Finished];
            GoalEvent::Heard(pick(choice, &kinds))
        }
        Of::Reported => GoalEvent::Reported { seat: implementer(), rest: Cursor(1), tip: head() },
        Of::PassedOn => GoalEvent::PassedOn(withheld),
        Of::Armed => GoalEvent::Armed("it lexes".into()),
        Of::Paused => {
            let at_checkpoint = Pause {
                generation: goal.armed_checkpoint().map(|it| it.generation),
                ..escalation()
            };
            GoalEvent::Paused(pick(choice, &[at_checkpoint, seat_pause(vec![withheld])]))
        }
        Of::Continued => GoalEvent::Continued(NOW),
        Of::Abandoned => GoalEvent::Abandoned,
        Of::Resumed => GoalEvent::Resumed,
        Of::Ended => GoalEvent::Ended(
            pick(choice, &[GoalOutcome::Done, GoalOutcome::Aborted]).because("over"),
        ),
    }
}
