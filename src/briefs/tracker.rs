//! Texts that come from GitHub, or go to it.

use minijinja::context;

use super::{pairs, render};
use crate::github::{Comment, Issue};
use fleet_model::text::{counted, one_line, printable};
use fleet_model::{Judgement, Number, Task, TicketNotice};

pub fn ticket(issue: &Issue, comments: &[Comment], all_comments: bool, is_update: bool) -> String {
    let kept = comments.iter().filter(|comment| all_comments || comment.is_trusted_on(issue));
    let kept: Vec<_> = kept
        .map(|it| (format!("{}, {:.10}", it.author(), it.created_at), it.text().into()))
        .collect();
    let left_out = Some(comments.len() - kept.len())
        .filter(|count| *count > 0)
        .map(|count| counted(count, "comment"));
    let text = format!("# {}\n\n{}", issue.title, issue.body());
    let values = context! { is_update, text, left_out, number => issue.number.0, author => issue.author(), comments => pairs(kept) };
    render("ticket.md", values).trim_end().into()
}

/// For a pull request: what was checked, apart from what was claimed.
pub fn account(task: &Task) -> String {
    render(
        "account.md",
        context! { closes => task.ticket().map(|ticket| ticket.number.0), ..evidence(task) },
    )
}

pub fn notice(task: &Task, notice: TicketNotice, blockers: &[Number]) -> String {
    let landing = task.merging.landing.as_ref();
    let values = context! {
        notice => format!("{notice:?}"),
        into => landing.map(|it| it.into.to_string()),
        commit => landing.and_then(|it| it.commit()).map(ToString::to_string),
        pull => task.remote.pr.as_ref().filter(|pull| !pull.is_open()).map(|pull| pull.number.0),
        branch => task.spec.branch.to_string(),
        summary => task.summary(),
        label => task.ticket().map(|ticket| ticket.label.clone()),
        blockers => blockers.iter().map(|number| number.0).collect::<Vec<_>>(),
        ..evidence(task)
    };
    render("notice.md", values)
}

fn evidence(task: &Task) -> minijinja::Value {
    let evidence =
        task.verification.evidence.as_ref().filter(|evidence| evidence.rejection.is_none());
    let review = task
        .review_at(evidence.map(|it| &it.head))
        .filter(|it| it.judgement() == Some(Judgement::Approved));
    context! {
        head => evidence.map(|it| it.head.to_string()),
        checks => evidence.iter().flat_map(|it| &it.checks).map(|check| check.command.clone()).collect::<Vec<_>>(),
        reviewer => review.map(|it| it.agent.clone()),
        claim => task.last_end().map(|end| end.summary.clone()).unwrap_or_default(),
    }
}

/// As code, a worker's words mention nobody and close no ticket.
pub(super) fn fence(text: &str) -> String {
    let ticks = ticks_around(text, 3);
    format!("{ticks}text\n{}\n{ticks}", printable(text))
}

pub(super) fn code(text: &str) -> String {
    let (ticks, space) = (ticks_around(text, 1), if text.contains('`') { " " } else { "" });
    format!("{ticks}{space}{}{space}{ticks}", printable(&one_line(text, 300)))
}

fn ticks_around(text: &str, fewest: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(fewest.max(longest + 1))
}
