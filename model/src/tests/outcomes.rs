//! [`outcome_of`].

use super::check;
use crate::testing::TaskBuilder;
use crate::testing::fixtures::*;
use crate::*;

#[test]
fn each_way_to_end_has_its_outcome_and_reason() {
    let outcome = |(builder, action): (TaskBuilder, Action)| {
        let (outcome, reason) = outcome_of(&builder.task, Some(&head()), &action);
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
