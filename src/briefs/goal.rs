//! Renders the texts for a goal's participants: the advisor and the implementers.

use fleet_model::Spec;
use fleet_model::goal::replies::RetryReason;
use fleet_model::goal::{Goal, GoalMessage, PauseReason, Seat, Sender, list_seats};
use minijinja::context;

use super::{pairs, render};

/// Returns the advisor's brief, for the goal that `text` states.
pub fn advisor_brief(text: &str, goal: &Goal, spec: &Spec) -> String {
    let final_checks = goal.terms.final_checks.clone();
    let mut checks = spec.check_commands();
    checks.retain(|check| !final_checks.contains(check));
    let values = context! {
        text,
        branch => goal.terms.branch.to_string(),
        seats => list_seats(&goal.terms.implementers),
        checks,
        final_checks,
        rounds => goal.terms.rounds,
        milestone => goal.armed_checkpoint().map(|checkpoint| checkpoint.milestone.clone()),
    };
    render("advise.md", values)
}

/// What a participant is told before its messages.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Preface {
    Nothing,
    /// For an implementer's first instruction.
    Introduction,
    /// The implementer's branch now has all the merged work.
    Rebased,
}

/// Returns a participant's unread messages as one text, each under a heading with its sender. All
/// but fleet's own messages are quoted, so that none can fake such a heading.
pub fn mail(seat: &Seat, messages: &[GoalMessage], preface: Preface) -> String {
    let entry = |GoalMessage { from, text, .. }: &GoalMessage| {
        let sender = match from {
            Sender::Fleet => from.to_string(),
            Sender::Seat(seat) if !seat.is_advisor() => format!("the seat {seat}"),
            _ => format!("the {from}"),
        };
        (sender, text.clone())
    };
    let values = context! {
            messages => pairs(messages.iter().map(entry).collect()),
            is_first => preface == Preface::Introduction,
    is_rebased => preface == Preface::Rebased,
            is_advisor => seat.is_advisor(),
            seat => seat.to_string(),
        };
    render("mail.md", values).trim_end().into()
}

/// Returns `mail` as a follow-up, for an implementer that has already started.
pub fn instruction(seat: &Seat, messages: &[GoalMessage], preface: Preface) -> String {
    render("followup.md", context! { text => mail(seat, messages, preface), is_of_goal => true })
}

/// What fleet itself found out about an implementer's work, as opposed to what the implementer
/// says.
pub struct Observed {
    /// The size of the changes.
    pub size: String,
    /// The result of each check.
    pub checks: Vec<String>,
    /// What each open doubt is about.
    pub doubts: Vec<String>,
    /// The end of the failed checks' output.
    pub output: String,
    /// What is uncommitted in the worktree. `None` if nothing is known to be.
    pub uncommitted: Option<String>,
    /// The reviewer's verdict and summary. `None` if there was no review.
    pub review: Option<String>,
    /// How often the work was sent back, such as "2 times". `None` if it never was.
    pub repairs: Option<String>,
    /// What became of the work, in a sentence.
    pub outcome: String,
}

/// Returns fleet's report to the advisor on the work of the implementer `seat`.
pub fn observed(seat: &Seat, observed: Observed) -> String {
    let Observed { size, checks, doubts, output, uncommitted, review, repairs, outcome } = observed;
    let seat = seat.to_string();
    let values =
        context! { size, checks, doubts, output, uncommitted, review, repairs, outcome, seat };
    render("observed.md", values).trim_end().into()
}

/// Tells the advisor why its reply was not acted on, and that it has to reply again.
pub fn retry_reason(reason: &RetryReason) -> String {
    match reason {
        RetryReason::Malformed(why) => to_advisor("malformed", why),
        RetryReason::Error(error) => to_advisor("error", error),
        RetryReason::Checkpoint(milestone) => to_advisor("checkpoint", milestone),
        RetryReason::NoCheckpoint => to_advisor("no_checkpoint", ""),
        RetryReason::NothingToWaitFor => to_advisor("nothing_to_wait_for", ""),
        RetryReason::NotYet => to_advisor("not_yet", ""),
    }
}

/// Tells the advisor that the user has set a checkpoint with the condition `milestone`.
pub fn checkpoint_set(milestone: &str) -> String {
    to_advisor("armed", milestone)
}

/// Tells the advisor that its instructions to `seats` were held back, because it gave them without
/// having seen a private message of the user's.
pub fn instructions_held_back(seats: &str) -> String {
    to_advisor("doubted", seats)
}

/// Tells the advisor that the user has ended a pause.
pub fn continued(after: PauseReason) -> String {
    to_advisor("continued", &after.to_string())
}

/// Renders one of the short notices in advisor.md. `say` selects the notice, and `text` fills it
/// in.
fn to_advisor(say: &str, text: &str) -> String {
    render("advisor.md", context! { say, text }).trim_end().into()
}
