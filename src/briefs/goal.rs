//! What a goal's seats read.

use minijinja::context;

use super::{pairs, render};
use fleet_model::Spec;
use fleet_model::goal::replies::RetryReason;
use fleet_model::goal::{Goal, GoalMessage, PauseReason, Seat, Sender, listed};

pub fn advise(text: &str, goal: &Goal, spec: &Spec) -> String {
    let values = context! {
        text,
        branch => goal.terms.branch.to_string(),
        seats => listed(&goal.terms.implementers),
        checks => spec.check_commands(),
        rounds => goal.terms.rounds,
        milestone => goal.armed().map(|checkpoint| checkpoint.milestone.clone()),
    };
    render("advise.md", values)
}

/// Everyone's words but fleet's are quoted, so none can pass for a heading.
pub fn mail(seat: &Seat, messages: &[GoalMessage], is_first: bool, is_rebased: bool) -> String {
    let entry = |GoalMessage { from, text, .. }: &GoalMessage| {
        let from = match from {
            Sender::Fleet => from.to_string(),
            Sender::Seat(seat) if !seat.is_advisor() => format!("the seat {seat}"),
            _ => format!("the {from}"),
        };
        (from, text.clone())
    };
    let messages = pairs(messages.iter().map(entry).collect());
    render("mail.md", context! { messages, is_first, is_rebased, is_advisor => seat.is_advisor(), seat => seat.to_string() }).trim_end().into()
}

/// For an implementer that has started.
pub fn instruction(seat: &Seat, messages: &[GoalMessage], is_rebased: bool) -> String {
    render(
        "followup.md",
        context! { text => mail(seat, messages, false, is_rebased), is_of_goal => true },
    )
}

pub struct Observed {
    pub size: String,
    pub checks: Vec<String>,
    /// The end of what the failed ones printed.
    pub output: String,
    pub uncommitted: Option<String>,
    pub review: Option<String>,
    pub repairs: Option<String>,
    pub outcome: String,
}

pub fn observed(
    seat: &Seat,
    Observed { size, checks, output, uncommitted, review, repairs, outcome }: Observed,
) -> String {
    render(
        "observed.md",
        context! { size, checks, output, uncommitted, review, repairs, outcome, seat => seat.to_string() },
    )
    .trim_end()
    .into()
}

pub fn retry_reason(retry_reason: &RetryReason) -> String {
    match retry_reason {
        RetryReason::Malformed(why) => to_advisor("malformed", why),
        RetryReason::Error(error) => to_advisor("error", error),
        RetryReason::Checkpoint(milestone) => to_advisor("checkpoint", milestone),
        RetryReason::NoCheckpoint => to_advisor("no_checkpoint", ""),
        RetryReason::NothingToWaitFor => to_advisor("nothing_to_wait_for", ""),
        RetryReason::NotYet => to_advisor("not_yet", ""),
    }
}

pub fn armed(milestone: &str) -> String {
    to_advisor("armed", milestone)
}

pub fn doubted(seats: &str) -> String {
    to_advisor("doubted", seats)
}

pub fn continued(after: PauseReason) -> String {
    to_advisor("continued", &after.to_string())
}

fn to_advisor(say: &str, text: &str) -> String {
    render("advisor.md", context! { say, text }).trim_end().into()
}
