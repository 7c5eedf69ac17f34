//! [`Goal::events_for_reply`].

use super::check;
use crate::goal::replies::ReplyContext;
use crate::goal::*;
use crate::testing::fixtures::*;
use crate::*;

const UNDERSTOOD: GoalEvent = GoalEvent::Heard(ReplyKind::Understood);
const USELESS: GoalEvent = GoalEvent::Heard(ReplyKind::Useless);

fn events(goal: &Goal, ending: TurnEnding, is_outstanding: bool) -> Vec<GoalEvent> {
    let context = ReplyContext {
        is_outstanding,
        evidence: vec!["2 commits".into()],
        now: NOW,
        retry_message: &|reason| format!("{reason:?}"),
    };
    goal.events_for_reply(&ending, context)
}

/// The events for a reply that comes while no implementer is at work.
fn events_when_idle((goal, reply): (Goal, &str)) -> Vec<GoalEvent> {
    events(&goal, TurnEnding::Replied(reply.into()), false)
}

fn goal(history: &[GoalEvent]) -> Goal {
    goal_after(goal_terms(), history)
}

fn armed() -> GoalEvent {
    GoalEvent::Armed("it lexes".into())
}

fn pause(reason: PauseReason, detail: &str) -> Pause {
    Pause::new(reason, detail, vec!["2 commits".into()], NOW)
}

fn asked_again(reason: &str) -> Vec<GoalEvent> {
    vec![USELESS, GoalEvent::to_advisor(reason.into())]
}

fn put_aside() -> Vec<GoalEvent> {
    vec![UNDERSTOOD, GoalEvent::to_advisor_later("NotYet".into())]
}

#[test]
fn each_directive_has_its_events() {
    let unread = || GoalEvent::to_advisor("news".into());
    let escalated = pause(PauseReason::AdvisorEscalated, "which one?");
    let signalled = Pause {
        generation: Some(1),
        evidence: vec!["checkpoint 1: it lexes".into(), "2 commits".into()],
        ..pause(PauseReason::OperatorCheckpoint, "lexed")
    };
    let rows = [
        ("an instruction", (goal(&[]), "Lex"), vec![UNDERSTOOD, instruction("Lex")]),
        ("malformed", (goal(&[]), ""), asked_again("Malformed(\"it was empty\")")),
        (
            "a question",
            (goal(&[]), "ESCALATE: which one?"),
            vec![UNDERSTOOD, GoalEvent::Paused(escalated)],
        ),
        ("WAIT for nothing", (goal(&[]), "WAIT"), asked_again("NothingToWaitFor")),
        ("WAIT, with news", (goal(&[unread()]), "WAIT"), vec![UNDERSTOOD]),
        ("no checkpoint", (goal(&[unread()]), "MILESTONE: lexed"), asked_again("NoCheckpoint")),
        ("MILESTONE, with news", (goal(&[armed(), unread()]), "MILESTONE: lexed"), put_aside()),
        (
            "MILESTONE",
            (goal(&[armed()]), "MILESTONE: lexed"),
            vec![UNDERSTOOD, GoalEvent::Paused(signalled)],
        ),
        ("DONE, while armed", (goal(&[armed()]), "DONE"), asked_again("Checkpoint(\"it lexes\")")),
        ("DONE, with news", (goal(&[unread()]), "DONE"), put_aside()),
        ("DONE", (goal(&[]), "DONE"), vec![GoalEvent::Heard(ReplyKind::Finished)]),
    ];
    check(events_when_idle, rows);
}

#[test]
fn outstanding_work_allows_wait_and_defers_done() {
    let when_busy = |reply: &str| events(&goal(&[]), TurnEnding::Replied(reply.into()), true);
    assert_eq!(when_busy("WAIT"), [UNDERSTOOD]);
    assert_eq!(when_busy("DONE"), put_aside());
}

#[test]
fn the_third_useless_reply_in_a_row_pauses_the_goal() {
    let third_event = |input| events_when_idle(input).get(2).cloned();
    let paused = |last: &str| {
        let detail = format!(
            "the advisor gave 3 answers in a row that could not be acted on; the last: {last}"
        );
        Some(GoalEvent::Paused(pause(PauseReason::AdvisorUnclear, &detail)))
    };
    let twice = || goal(&[USELESS, USELESS]);
    let armed_with_rounds =
        |rounds| goal_after(GoalTerms { rounds, ..goal_terms() }, &[armed(), USELESS, USELESS]);
    let rows = [
        ("the second", (goal(&[USELESS]), ""), None),
        ("not in a row", (goal(&[USELESS, UNDERSTOOD, USELESS]), ""), None),
        ("malformed", (twice(), ""), paused("it was empty")),
        ("WAIT", (twice(), "WAIT"), paused("WAIT, with nothing to wait for")),
        ("MILESTONE", (twice(), "MILESTONE: x"), paused("MILESTONE, with no checkpoint armed")),
        ("DONE", (armed_with_rounds(None), "DONE"), paused("DONE, with a checkpoint armed")),
        ("DONE, with a round limit", (armed_with_rounds(Some(9)), "DONE"), None),
        ("with a round left", (armed_with_rounds(Some(4)), ""), paused("it was empty")),
        ("in the last round", (armed_with_rounds(Some(3)), ""), None),
    ];
    check(third_event, rows);
}

#[test]
fn a_turn_with_no_reply_is_paused_or_retried() {
    let interrupted = pause(PauseReason::TurnIncomplete, "the advisor's turn was interrupted");
    let error = || TurnEnding::Error("500".into());
    let retry = || asked_again("Error(\"500\")");
    let ending = GoalOutcome::TransportFailed.because("the advisor's turns end in errors: 500");
    let rows = [
        ("interrupted", (goal(&[]), TurnEnding::Interrupted), vec![GoalEvent::Paused(interrupted)]),
        ("limited", (goal(&[]), usage_limit()), asked_again("Error(\"limit\")")),
        ("an error", (goal(&[]), error()), retry()),
        (
            "the third error",
            (goal(&[USELESS, USELESS]), error()),
            [retry(), vec![GoalEvent::Ended(ending)]].concat(),
        ),
    ];
    check(|(goal, ending)| events(&goal, ending, false), rows);
}

#[test]
fn an_instruction_that_touches_a_withheld_path_pauses_its_seat() {
    let withheld = || goal(&[said(Sender::Operator, implementer(), "Leave src/lex.rs")]);
    let paused = GoalEvent::Paused(Pause {
        detail: "an instruction touches what the advisor was not told".into(),
        evidence: vec!["message 1 names src/lex.rs".into(), "the instruction: Fix lex.rs".into()],
        ..seat_pause(vec![Cursor(1)])
    });
    let rows = [
        (
            "that file",
            (withheld(), "Fix lex.rs"),
            vec![UNDERSTOOD, instruction("Fix lex.rs"), paused],
        ),
        ("another file", (withheld(), "Fix ast.rs"), vec![UNDERSTOOD, instruction("Fix ast.rs")]),
    ];
    check(events_when_idle, rows);
}
