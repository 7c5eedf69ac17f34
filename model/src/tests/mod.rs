//! Tables of examples for the main rules, and tests of the crate as a whole.

mod advisor_replies;
mod far;
mod goal_moves;
mod module_order;
mod outcomes;
mod own_action;
mod schedule;
mod stored_format;
mod ticket_notices;

use std::fmt::Debug;

/// Checks a table whose rows are a description, an input and the expected result.
#[track_caller]
fn check<I, O: Debug + PartialEq>(
    rule: impl Fn(I) -> O,
    rows: impl IntoIterator<Item = (&'static str, I, O)>,
) {
    for (description, input, expected) in rows {
        assert_eq!(rule(input), expected, "{description}");
    }
}
