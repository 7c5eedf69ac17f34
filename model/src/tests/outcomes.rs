//! [`outcome_of`] and [`need_of`].

use super::check;
use crate::testing::fixtures::*;
use crate::testing::{TaskBuilder, permission};
use crate::*;

#[test]
fn each_way_to_end_has_its_outcome_and_reason() {
    let outcome = |(builder, action): (TaskBuilder, Action)| {
        let (outcome, reason) = outcome_of(&builder.task, Some(&head()), &action, RunEnd::Finished);
        format!("{outcome}: {reason}")
    };
    let ask = || Action::Ask("asked".into());
    let queue = || Action::Queue("queued".into());
    let stranded = || Action::Stranded("no base".into());
    let done = TaskBuilder::done;
    let planned = || TaskBuilder::planned(plan_settings());
    let parked = || TaskBuilder::blocked().in_run(ticket_settings()).posted(TicketNotice::Park);
    let ready = || parked().record(Event::TicketReady);
    let conflicted = Event::GaveUp(Failure { reason: "twice".into(), is_conflict: true });
    let rows = [
        ("merged", (done().merged(), Action::Nothing), "merged: merged into main at merge"),
        (
            "merged and retired",
            (done().merged().retired(), Action::Nothing),
            "merged: merged into main at merge",
        ),
        (
            "ticket not updated",
            (done().in_run(ticket_settings()).merged(), ask()),
            "needs-you: it is merged, but its ticket could not be updated: asked",
        ),
        ("conflicted", (done().record(conflicted), Action::Nothing), "conflicted: twice"),
        ("failed", (done().failed(), Action::Nothing), "failed: gave up"),
        (
            "retired",
            (done().retired(), Action::Nothing),
            "failed: it was retired without being merged",
        ),
        ("parked", (parked(), ask()), "parked: a key"),
        ("parked and queued", (ready(), queue()), "parked: queued"),
        ("parked and stranded", (ready(), stranded()), "parked: no base"),
        ("cannot be unparked", (ready(), ask()), "needs-you: asked"),
        ("green", (done().shipped(PrStatus::Open, Ci::Passed), ask()), "shipped: asked"),
        ("closed", (done().shipped(PrStatus::Closed, Ci::Passed), ask()), "needs-you: asked"),
        ("stranded", (planned(), stranded()), "stranded: no base"),
        ("queued before its start", (planned(), queue()), "not-started: queued"),
        ("queued later", (done(), queue()), "needs-you: queued"),
        ("no action", (done(), Action::Nothing), "needs-you: built"),
    ];
    check(outcome, rows.map(|(description, input, text)| (description, input, text.to_owned())));
}

#[test]
fn a_run_that_is_cut_short_blames_no_task_that_was_on_its_way() {
    let outcome = |(builder, action): (TaskBuilder, Action)| {
        let (outcome, reason) =
            outcome_of(&builder.task, Some(&head()), &action, RunEnd::Interrupted);
        format!("{outcome}: {reason}")
    };
    let queue = || Action::Queue("queued".into());
    let rows = [
        ("working", (TaskBuilder::working(), Action::Wait), "unfinished: running: working"),
        ("in its checks", (TaskBuilder::done(), Action::Verify), "unfinished: done: built"),
        ("queued", (TaskBuilder::done(), queue()), "unfinished: queued"),
        ("planned", (TaskBuilder::planned(plan_settings()), queue()), "not-started: queued"),
        ("asking", (TaskBuilder::blocked(), Action::Ask("why".into())), "needs-you: why"),
        ("failed", (TaskBuilder::done().failed(), Action::Settle), "failed: gave up"),
    ];
    check(outcome, rows.map(|(description, input, text)| (description, input, text.to_owned())));
}

#[test]
fn a_run_stays_only_for_what_a_person_can_answer() {
    let stays = |builder: TaskBuilder| {
        let action = builder.task.own_action(Some(&head()), AfterMerge::Keep);
        need_of(&builder.task, Some(&head()), &action).is_some()
    };
    let approved = || TaskBuilder::done().checked().reviewed(Judgement::Approved);
    let obstructed = approved().landed(MergeStage::MergeObstructed("your edits".into()));
    let parked = || {
        let blocked = TaskBuilder::blocked().in_run(ticket_settings());
        blocked.posted(TicketNotice::Park).exit(WorkerExit::Settled)
    };
    check(
        stays,
        [
            ("at a prompt", TaskBuilder::working().then(permission("rm")), true),
            ("blocked", TaskBuilder::blocked(), true),
            ("failed", TaskBuilder::done().failed(), true),
            ("obstructed", obstructed, true),
            ("parked", parked(), true),
            ("parked, and closed", parked().record(Event::TicketWithheld("closed".into())), false),
            ("failed, and retired", TaskBuilder::done().failed().retired(), false),
            ("merged", approved().merged(), false),
            ("working", TaskBuilder::working(), false),
            ("planned", TaskBuilder::planned(plan_settings()), false),
        ],
    );
}
