//! Records that the user accepts the doubts about a task's commit.

use fleet_model::{AcceptedDoubts, Event, Evidence, Task};

use super::checks::OnFailure;
use super::verify::{gather_evidence, push_if_due};
use crate::error::Result;
use crate::ops::context::{Context, View, refuse, refuse_workers, view_of};

/// Accepts the doubts about the task's HEAD, after verifying it if that is due.
///
/// If the doubts that the user may have seen were about another commit, the new commit is only
/// verified, and the view has a refusal.
pub fn accept_doubts(cx: &Context, task: &Task) -> Result<View> {
    refuse_workers(&cx.caller, "accept a doubt")?;
    let mut view = view_of(cx, task.clone())?;
    let has_moved = task.verification.evidence.is_some() && view.evidence().is_none();
    if task.needs_verification(view.head.as_ref()) {
        view = gather_evidence(cx, task, OnFailure::Report)?;
    }
    let is_doubted = |evidence: &&Evidence| !evidence.doubts.is_empty();
    let (Some(evidence), None) = (view.evidence().filter(is_doubted), &view.refusal) else {
        return Ok(view);
    };
    if has_moved {
        let reason = format!(
            "it has a new commit, {}, so its doubts are new; to accept those, run this again",
            evidence.head.short()
        );
        return refuse(cx, view.task, reason);
    }
    let accepted = AcceptedDoubts { head: evidence.head.clone(), doubts: evidence.doubts.clone() };
    let task = cx.ledger.record(task.id, Event::DoubtsAccepted(accepted))?;
    view_of(cx, push_if_due(cx, task, &evidence.head)?)
}
