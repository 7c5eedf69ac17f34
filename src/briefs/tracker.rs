//! Renders the texts that involve GitHub: a ticket as a worker's instructions, and the pull request
//! descriptions and ticket comments that fleet posts.

use fleet_model::text::{counted, one_line, printable};
use fleet_model::{
    Doubt, DoubtStatus, Evidence, IssueNumber, Judgement, Task, TicketNotice, limits,
};
use minijinja::{Value, context};

use super::{pairs, render};
use crate::github::{Comment, Issue};

/// Returns an issue and its comments as instructions for a worker.
///
/// Only comments by the issue's author and by collaborators are included, unless `all_comments` is
/// set. `is_update` means that the worker has seen the ticket before and asked a question.
pub fn ticket(issue: &Issue, comments: &[Comment], all_comments: bool, is_update: bool) -> String {
    let included: Vec<_> = comments
        .iter()
        .filter(|comment| all_comments || comment.is_trusted_on(issue))
        .map(|comment| {
            let heading = format!("{}, {:.10}", comment.author(), comment.created_at);
            (heading, comment.text().into())
        })
        .collect();
    let left_out = comments.len() - included.len();
    let values = context! {
        is_update,
        text => format!("# {}\n\n{}", issue.title, issue.body()),
        left_out => (left_out > 0).then(|| counted(left_out, "comment")),
        number => issue.number.0,
        author => issue.author(),
        comments => pairs(included),
    };
    render("ticket.md", values).trim_end().into()
}

/// Returns the description of a task's pull request. It keeps what fleet checked apart from what
/// the worker claims.
pub fn pr_description(task: &Task) -> String {
    render(
        "account.md",
        context! { closes => task.ticket().map(|ticket| ticket.number.0), ..evidence(task) },
    )
}

/// Returns the comment that fleet posts on a task's ticket. `blockers` are the tickets that block
/// it.
pub fn notice(task: &Task, notice: TicketNotice, blockers: &[IssueNumber]) -> String {
    let landing = task.merging.landing.as_ref();
    let values = context! {
        notice => format!("{notice:?}"),
        into => landing.map(|landing| landing.into.to_string()),
        commit => landing.and_then(|landing| landing.commit()).map(ToString::to_string),
        pull => task.remote.pr.as_ref().filter(|pr| !pr.is_open()).map(|pr| pr.number.0),
        branch => task.spec.branch.to_string(),
        summary => task.summary(),
        label => task.ticket().map(|ticket| ticket.label.clone()),
        blockers => blockers.iter().map(|number| number.0).collect::<Vec<_>>(),
        ..evidence(task)
    };
    render("notice.md", values)
}

/// Returns the template variables that say how far the work is proven: the checked commit, its
/// checks, its doubts and the reviewer who approved it, along with the worker's own claim.
fn evidence(task: &Task) -> Value {
    let passed =
        task.verification.evidence.as_ref().filter(|evidence| evidence.rejection.is_none());
    let head = passed.map(|evidence| &evidence.head);
    let approval =
        task.review_at(head).filter(|review| review.judgement() == Some(Judgement::Approved));
    let checks = passed.map_or(&[][..], |evidence| &evidence.checks);
    let doubt = |(doubt, status): (&Doubt, _)| {
        let status = match status {
            DoubtStatus::Open => "still open",
            DoubtStatus::Approved => "approved by the reviewer",
            DoubtStatus::Accepted => "accepted by the user",
        };
        (status.into(), doubt.detail.clone())
    };
    context! {
        doubts => pairs(task.doubts_at(head).into_iter().map(doubt).collect()),
        assurances => passed.map(Evidence::assurances).unwrap_or_default(),
        head => head.map(ToString::to_string),
        checks => checks.iter().map(|check| check.command.clone()).collect::<Vec<_>>(),
        reviewer => approval.map(|review| review.agent.clone()),
        claim => task.last_end().map(|end| end.summary.clone()).unwrap_or_default(),
    }
}

/// The `fence` filter: puts text in a Markdown code block. GitHub ignores `@name` and `closes #1`
/// there, so a worker's words cannot notify anyone or close a ticket.
pub(super) fn fence(text: &str) -> String {
    let ticks = ticks_around(text, 3);
    format!("{ticks}text\n{}\n{ticks}", printable(text))
}

/// The `code` filter: like `fence`, but shortens the text to one line of inline code.
pub(super) fn code(text: &str) -> String {
    let ticks = ticks_around(text, 1);
    let space = if text.contains('`') { " " } else { "" };
    format!(
        "{ticks}{space}{}{space}{ticks}",
        printable(&one_line(text, limits::SUMMARY_CHARACTERS))
    )
}

/// Returns at least `fewest` backticks, and more than any run of them in `text`, so that the text
/// cannot close the code early.
fn ticks_around(text: &str, fewest: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(fewest.max(longest + 1))
}
