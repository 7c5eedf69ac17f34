//! [`Task::due_notice`].

use super::check;
use crate::TicketNotice::{Claim, Close, Failure, Park, Reconciliation, Release};
use crate::testing::TaskBuilder;
use crate::testing::fixtures::*;
use crate::*;

#[test]
fn each_notice_is_due_once_per_occasion() {
    let claimed = |builder: TaskBuilder| builder.in_run(ticket_settings()).posted(Claim);
    let done = || claimed(TaskBuilder::done());
    let blocked = || claimed(TaskBuilder::blocked());
    let block = |builder: TaskBuilder| builder.reply("FLEET_WORKER_BLOCKED: more");
    let reconciled = || done().landed(MergeStage::Reconciled(commit("by-hand")));
    let failed = || done().failed().posted(Failure);
    let rows = [
        ("no ticket", TaskBuilder::done().merged(), None),
        ("working", claimed(TaskBuilder::working()), None),
        ("done", done(), None),
        ("merged", done().merged(), Some(Close)),
        ("merged and retired", done().merged().retired(), Some(Close)),
        ("closed", done().merged().posted(Close), None),
        ("blocked once closed", block(done().merged().posted(Close).send().take_message()), None),
        ("reconciled", reconciled(), Some(Reconciliation)),
        ("reconciled and posted", reconciled().posted(Reconciliation), None),
        ("failed", done().failed(), Some(Failure)),
        ("failure posted", failed(), None),
        ("failed again", failed().record(Event::Retried).failed(), Some(Failure)),
        ("blocked", blocked(), Some(Park)),
        ("parked", blocked().posted(Park), None),
        ("blocked again", block(blocked().posted(Park).send().take_message()), Some(Park)),
        ("claimed again", blocked().posted(Park).record(Event::TicketReady).posted(Claim), None),
        ("blocked, but verified", blocked().checked(), None),
        ("blocked in a conflict repair", block(done().sent_back(Repair::Conflict)), None),
        ("retired while claimed", done().retired(), Some(Release)),
        ("retired after a failure", failed().retired(), Some(Release)),
        ("retired while parked", blocked().posted(Park).retired(), None),
        ("retired unclaimed", TaskBuilder::done().in_run(ticket_settings()).retired(), None),
        ("released", done().retired().posted(Release), None),
    ];
    check(|builder: TaskBuilder| builder.task.due_notice(), rows);
}
