//! The rules for a task on a far machine, as its home sees it.

use crate::testing::TaskBuilder;
use crate::*;

fn far(event: FarEvent) -> Event {
    Event::Far(event)
}

/// The task of `builder`, as if it ran in a pod.
fn in_pod(mut builder: TaskBuilder) -> TaskBuilder {
    let (machine, key) = ("big".parse().unwrap(), FarKey("key".into()));
    builder.task.spec.placement =
        Some(Placement { machine, key, clone: "app".into(), is_pod: true });
    builder.task.far.copy = Some(FarCopy { worktree: "/far".into(), port: None });
    builder
}

fn deliver() -> FarRequest {
    FarRequest::Deliver { text: "more".into(), repair: Some(Repair::Findings) }
}

fn last_request(builder: &TaskBuilder) -> Cursor {
    builder.task.far.pending.last().unwrap().id
}

/// Records what home makes of an event of the copy.
fn mirror(builder: TaskBuilder, event: Event) -> TaskBuilder {
    let events = builder.task.mirrored(event, |_| Some(deliver()));
    events.into_iter().fold(builder, TaskBuilder::record)
}

#[test]
fn a_message_on_its_way_keeps_the_last_reply_from_passing_for_its_answer() {
    let sent = in_pod(TaskBuilder::done()).record(far(FarEvent::Requested(deliver())));
    assert_eq!((sent.task.state(), sent.task.answer().is_ok()), (State::Running, false));

    let (request, message) = (last_request(&sent), sent.task.messages.next);
    let begun = || far(FarEvent::Begun { request, message: Some(message) });
    let queued = [begun(), begun(), Event::MessageQueued(message)].into_iter().fold(sent, mirror);
    assert_eq!((&queued.task.messages.queue[..], queued.task.run.repairs), (&[message][..], 1));
}

#[test]
fn nothing_overtakes_a_message() {
    let requests =
        [FarRequest::Press(Vec::new()), deliver(), deliver(), FarRequest::Remove { head: None }];
    let asked = requests
        .map(FarEvent::Requested)
        .map(far)
        .into_iter()
        .fold(in_pod(TaskBuilder::done()), TaskBuilder::record);
    let kinds: Vec<_> = asked.task.sendable_requests().iter().map(|request| request.kind).collect();
    assert_eq!(kinds, [RequestKind::Other, RequestKind::Message]);
}

#[test]
fn evidence_counts_only_as_the_answer_to_a_request_under_the_same_terms() {
    let evidence = Evidence::new(CommitId("a".repeat(40)), None);
    let asked = in_pod(TaskBuilder::done())
        .record(far(FarEvent::Requested(FarRequest::Verify { runs_failures_again: false })));
    let answer = FarAnswer::Verified(Box::new(evidence.clone()));
    let answered =
        far(FarEvent::Answered { request: last_request(&asked), answer, warnings: Vec::new() });
    let has_evidence = |builder: TaskBuilder| builder.task.verification.evidence.is_some();

    assert!(has_evidence(mirror(asked.clone(), answered.clone())));
    assert!(!has_evidence(mirror(asked.clone(), Event::Verified(evidence))));
    let terms = asked.task.spec.terms();
    assert!(!has_evidence(mirror(asked.record(Event::TermsChanged(terms)), answered)));
}

#[test]
fn a_copy_cannot_change_the_terms_the_repository_or_the_life_cycle() {
    let task = in_pod(TaskBuilder::done()).task;
    for event in [
        Event::TermsChanged(task.spec.terms()),
        Event::Moved(task.spec.repo.clone()),
        Event::Created(Box::new(task.spec.clone())),
        Event::Rebased(CommitId("a".repeat(40))),
        Event::Retired,
        far(FarEvent::Requested(FarRequest::Start)),
        far(FarEvent::Removed { rescue_refs: vec!["refs/heads/main".into()] }),
    ] {
        assert_eq!(task.mirrored(event.clone(), |_| None), [], "{event:?}");
    }
}

#[test]
fn a_run_waits_for_a_silent_machine_and_gives_a_merged_tasks_pod_back() {
    let action = |builder: &TaskBuilder| builder.task.own_action(None, AfterMerge::Keep);
    let silent = in_pod(TaskBuilder::done()).record(far(FarEvent::Unreachable("silent".into())));
    assert_eq!((silent.task.state(), action(&silent)), (State::Done, Action::Wait));
    assert_eq!(action(&silent.record(far(FarEvent::Reachable))), Action::Verify);

    let ended = Event::Worker(WorkerId(1), WorkerEvent::WorkerEnded(WorkerExit::Settled));
    let merged = in_pod(TaskBuilder::done().checked().merged()).record(ended);
    assert_eq!(action(&merged), Action::Settle);
    let removed = merged.record(far(FarEvent::Removed { rescue_refs: Vec::new() }));
    assert_eq!((action(&removed), removed.task.wants_copy()), (Action::Nothing, false));
}
