//! The four promises, over histories whose events are repeated, late and missing.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::{TaskBuilder, permission, profile};
use crate::accounts::Agent;
use crate::base::{CommitId, Cursor, Key};
use crate::review::{Evidence, Verdict};
use crate::task::{Event, Phase, Retirement, State, Task};
use crate::worker::{Conversation, TurnEnd, TurnEnding, TurnOutcome, WorkerEvent, WorkerExit};
use crate::workflow::waiting;

/// The event that would be next in an orderly history. Each reply names its own turn.
fn plausible(task: &Task, choice: u8) -> Event {
    let worker = task.session.worker.as_ref().map(|worker| worker.id).unwrap_or_default();
    let turn = task.session.turn.as_ref().map(|turn| turn.id).unwrap_or_default();
    let next = task.messages.queue.first().copied();
    let end = |ending, background: Option<&str>| WorkerEvent::TurnEnded {
        turn,
        ending,
        background: background.map(String::from),
    };
    let reply = |envelope| TurnEnding::Replied(format!("FLEET_WORKER_{envelope}: turn {turn}"));
    let evidence = |head: &str, rejection: Option<&str>| {
        Event::Verified(Evidence {
            head: CommitId(head.into()),
            rejection: rejection.map(String::from),
            checks: Vec::new(),
        })
    };
    let of_worker = match choice {
        0..=2 => return Event::MessageQueued(task.messages.next),
        3 => return Event::RestartQueued(task.messages.next),
        4 => return Event::ReceiptFound(next.unwrap_or_default()),
        5..=7 => return Event::Launching(task.next_worker()),
        8 => return evidence("a", None),
        9 => return evidence("a", Some("no")),
        10 => return evidence("b", None),
        11 => {
            return Event::Retiring(Retirement {
                head: None,
                keep: Vec::new(),
                rescue_refs: Vec::new(),
                abandoned: false,
            });
        }
        12..=13 => return Event::RetireUndone,
        14 => return Event::Retired,
        41 => return Event::HandingOver("other".into()),
        42 => return Event::HandoverUndone,
        43 => {
            let agent = Box::new(Agent { profile: profile("other"), ..task.spec.agent.clone() });
            let conversation = Some(Conversation { id: "c".into(), record: "/c".into() });
            return Event::Reassigned { agent, conversation };
        }
        44 => end(TurnEnding::Error("refused".into()), None),
        15..=16 => WorkerEvent::WorkerStarted,
        17..=18 => WorkerEvent::MessageOffered(next.unwrap_or_default()),
        19..=23 => WorkerEvent::TurnStarted { turn: task.next_turn(), answers: next },
        24 => WorkerEvent::TurnStarted { turn: task.next_turn(), answers: None },
        25..=28 => end(reply("DONE"), None),
        29 => end(reply("DONE"), Some("a server")),
        30 => end(reply("BLOCKED"), None),
        31 => end(TurnEnding::Interrupted, None),
        32 => {
            end(TurnEnding::Limited { message: "limit".into(), resets_at: None, model: None }, None)
        }
        33 => WorkerEvent::BackgroundEnded,
        34..=35 => permission("rm -r"),
        36 => WorkerEvent::DialogClosed,
        37 => WorkerEvent::DeliveryHeld("a draft".into()),
        38 => WorkerEvent::WentSilent { screen: String::new() },
        39 => WorkerEvent::WorkerEnded(WorkerExit::Settled),
        _ => WorkerEvent::WorkerEnded(WorkerExit::Vanished),
    };
    Event::Worker(worker, of_worker)
}

fn disorderly_history() -> impl Strategy<Value = Vec<Event>> {
    // Each event is given zero, one or two places, at or after its own.
    let delay = prop_oneof![4 => Just(0), 1 => 0..40_usize];
    let delays = prop_oneof![8 => Just(vec![0]), 3 => prop::collection::vec(delay, 0..3)];
    prop::collection::vec((0..45_u8, delays), 1..120).prop_map(|steps| {
        let mut orderly = TaskBuilder::started();
        let mut placed = Vec::new();
        for (place, (choice, delays)) in steps.into_iter().enumerate() {
            let event = plausible(&orderly.task, choice);
            placed.extend(delays.iter().map(|delay| (place + delay, event.clone())));
            orderly = orderly.record(event);
        }
        placed.sort_by_key(|(place, _)| *place);
        placed.into_iter().map(|(_, event)| event).collect()
    })
}

fn every_turn_is_accounted_for(before: &Task, event: &Event, after: &Task) {
    let receipt = match event {
        Event::Worker(_, WorkerEvent::TurnStarted { answers, .. }) => *answers,
        Event::ReceiptFound(message) => Some(*message),
        _ => None,
    };
    for message in
        before.messages.queue.iter().filter(|message| !after.messages.queue.contains(message))
    {
        assert_eq!(Some(*message), receipt, "a message left the queue with no receipt");
        assert_eq!(after.open_turn().unwrap().answers, receipt);
    }
    for message in
        after.messages.queue.iter().filter(|message| !before.messages.queue.contains(message))
    {
        assert!(*message >= before.messages.next, "a message was queued a second time");
    }
    assert!(after.messages.queue.len() <= before.messages.queue.len() + 1);
    if let Ok(TurnEnd { outcome: TurnOutcome::Done | TurnOutcome::Blocked, summary, .. }) =
        after.answer()
    {
        assert!(
            after.messages.queue.is_empty(),
            "a reply was reported with a later message waiting"
        );
        assert_eq!(
            *summary,
            format!("turn {}", after.session.turn.as_ref().unwrap().id),
            "a reply went to another turn"
        );
    }
    if after.state() == State::Done {
        assert_eq!(after.answer().unwrap().outcome, TurnOutcome::Done);
    }
    assert!(
        after.is_at_rest() || after.live_worker().is_some() || after.accounts.handover.is_some(),
        "running, with nothing to change that"
    );
}

fn done_is_a_claim(history: &[Event], task: &Task) {
    for head in ["a", "b", "c"].map(|id| CommitId(id.into())) {
        let passed = |event: &Event| matches!(event, Event::Verified(it) if it.head == head && it.rejection.is_none());
        if task.verdict_at(Some(&head)) == Some(Verdict::Checked) {
            let recorded =
                task.verification.verified_at.unwrap().0 - TaskBuilder::started().cursor.0 - 1;
            assert!(passed(&history[recorded as usize]), "checked, on no evidence for this commit");
        }
    }
}

fn no_work_is_lost(before: &Task, after: &Task) {
    assert_ne!(after.phase, Phase::Spawning, "a task that had a worker could be undone");
    if matches!(after.phase, Phase::Retiring(_) | Phase::Retired(_)) {
        assert!(after.live_worker().is_none(), "a worktree is removed under its worker");
    }
    if after.retirement().is_some() {
        assert!(
            matches!(before.phase, Phase::Retiring(_) | Phase::Retired(_)),
            "retired with no plan for its files"
        );
    }
    if let (Some(old), Some(new)) = (before.live_worker(), after.live_worker()) {
        assert_eq!(old.id, new.id, "two workers share a worktree");
        assert_eq!(before.spec.agent, after.spec.agent, "a live worker changed its account");
    }
}

fn a_permission_prompt_is_the_persons(before: &Task, event: &Event, after: &Task) {
    let from_worker = |kinds: fn(&WorkerEvent) -> bool| matches!(event, Event::Worker(id, it) if kinds(it) && before.live_worker().is_some_and(|worker| worker.id == *id));
    let opens = from_worker(|it| matches!(it, WorkerEvent::DialogOpened(_)));
    let may_close = from_worker(|it| {
        matches!(
            it,
            WorkerEvent::DialogClosed | WorkerEvent::TurnEnded { .. } | WorkerEvent::WorkerEnded(_)
        )
    });
    if opens || (before.dialog().is_some() && !may_close) {
        assert!(after.state() == State::Waiting || after.accounts.handover.is_some());
        assert!(!after.is_between_turns(), "a message could be typed into the prompt");
        assert!(
            [Key::Enter, Key::Char('y'), Key::Escape]
                .iter()
                .all(|key| after.why_not_press(*key, false).is_some())
        );
    }
}

proptest! {
    #![proptest_config(Config { cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_promises_hold_after_every_event(history in disorderly_history()) {
        let mut builder = TaskBuilder::started();
        for event in &history {
            let before = builder.task.clone();
            builder = builder.record(event.clone());
            let after = &builder.task;
            every_turn_is_accounted_for(&before, event, after);
            done_is_a_claim(&history, after);
            no_work_is_lost(&before, after);
            a_permission_prompt_is_the_persons(&before, event, after);

            if (after.state() != before.state() || !before.is_at_rest()) && after.is_at_rest() {
                assert!(waiting::is_news(after, Cursor(builder.cursor.0 - 1)), "a waiter would miss this rest");
            }
            let mut repeated = builder.clone().record(event.clone()).task;
repeated.verification.verified_at = after.verification.verified_at;
            assert_eq!(repeated, *after, "a repeat changed the task");
        }
    }
}
