//! [`Goal::next_move`].

use std::time::Duration;

use super::check;
use crate::goal::*;
use crate::schedule::Step;
use crate::testing::fixtures::*;
use crate::testing::{TaskBuilder, permission};
use crate::*;

const UNDERSTOOD: GoalEvent = GoalEvent::Heard(ReplyKind::Understood);

/// A goal with its advisor's task and its only implementer's task.
struct Scene {
    goal: Goal,
    advisor: TaskBuilder,
    implementer: TaskBuilder,
    action: Action,
    is_under_way: bool,
}

/// A goal after `history`, whose advisor has ended a turn and whose implementer has not started.
fn scene(history: &[GoalEvent]) -> Scene {
    Scene {
        goal: goal_after(goal_terms(), history),
        advisor: TaskBuilder::working().reply("Lex"),
        implementer: TaskBuilder::planned(settings(TaskSource::Goal)),
        action: Action::Nothing,
        is_under_way: false,
    }
}

/// A scene whose implementer has been given an instruction. `more` has cursors from 4.
fn instructed(task: TaskBuilder, action: Action, more: &[GoalEvent]) -> Scene {
    let delivered = GoalEvent::Delivered { seat: implementer(), messages: vec![Cursor(2)] };
    let history = [&[UNDERSTOOD, instruction("Lex"), delivered], more].concat();
    Scene { implementer: task, action, ..scene(&history) }
}

fn at_work(more: &[GoalEvent]) -> Scene {
    instructed(TaskBuilder::working(), Action::Wait, more)
}

impl Scene {
    fn with(mut self, change: impl FnOnce(&mut Goal)) -> Self {
        change(&mut self.goal);
        self
    }

    fn replied(self) -> Self {
        self.with(|goal| goal.advisor = AdvisorState::Replied(Cursor(50)))
    }

    fn next_move(self) -> Action {
        let task =
            self.implementer.in_run(settings(TaskSource::Goal)).named("goal-implementer").task;
        let step = Step::new(&task, self.action, self.is_under_way);
        self.goal.next_move(&self.advisor.task, &[step], NOW)
    }
}

fn news() -> GoalEvent {
    GoalEvent::to_advisor("news".into())
}

fn end(outcome: GoalOutcome, detail: &str) -> Action {
    Action::Goal(GoalMove::End(outcome.because(detail)))
}

fn deliver(seat: Seat, messages: &[i64], is_new_job: bool) -> Action {
    let messages = messages.iter().copied().map(Cursor).collect();
    Action::Goal(GoalMove::Deliver { seat, messages, is_new_job })
}

#[test]
fn the_advisor_is_heard_and_given_its_messages() {
    let hear =
        |is_outstanding| Action::Goal(GoalMove::HandleReply { reply: Cursor(50), is_outstanding });
    let can_wait = || GoalEvent::to_advisor_later("later".into());
    let paused = GoalEvent::Paused(escalation());
    let rows = [
        ("it is thinking", scene(&[news()]), Action::Wait),
        ("it has replied", scene(&[]).replied(), hear(false)),
        ("an implementer works", at_work(&[]).replied(), hear(true)),
        ("an instruction is pending", scene(&[instruction("Lex")]).replied(), hear(true)),
        ("the goal is paused", scene(&[paused]).replied(), Action::Wait),
        ("a message can wait", at_work(&[can_wait()]), Action::Wait),
        ("it has news", at_work(&[can_wait(), news()]), deliver(Seat::advisor(), &[4, 5], true)),
    ];
    check(Scene::next_move, rows);
}

#[test]
fn an_implementer_is_reported_once_per_rest() {
    let (merged, blocked) = (|| TaskBuilder::done().merged(), TaskBuilder::blocked);
    let report = |builder: TaskBuilder, trouble: Option<&str>| {
        let (rest, trouble) = (builder.task.last_rest, trouble.map(String::from));
        Action::Goal(GoalMove::Report { seat: implementer(), rest, trouble })
    };
    let ask = || Action::Ask("a key".into());
    let rest = merged().task.last_rest;
    let reported = GoalEvent::Reported { seat: implementer(), rest, tip: head() };
    let paused = GoalEvent::Paused(escalation());
    let rows = [
        ("working", at_work(&[]), Action::Wait),
        ("being verified", instructed(TaskBuilder::done(), Action::Verify, &[]), Action::Wait),
        ("merged", instructed(merged(), Action::Nothing, &[]), report(merged(), None)),
        (
            "its last action has not returned",
            Scene { is_under_way: true, ..instructed(merged(), Action::Nothing, &[]) },
            Action::Wait,
        ),
        ("blocked", instructed(blocked(), ask(), &[]), report(blocked(), Some("a key"))),
        ("in a pause", instructed(merged(), Action::Nothing, &[paused]), report(merged(), None)),
        (
            "at a permission prompt",
            instructed(TaskBuilder::working().then(permission("rm")), ask(), &[]),
            Action::Wait,
        ),
        (
            "already reported",
            instructed(merged(), Action::Nothing, &[reported, news()]),
            deliver(Seat::advisor(), &[5], true),
        ),
    ];
    check(Scene::next_move, rows);
}

#[test]
fn an_implementer_gets_messages_when_it_can_take_them() {
    let operator = || said(Sender::Operator, implementer(), "Leave lex.rs");
    let pending = || scene(&[UNDERSTOOD, instruction("Lex")]);
    let held = |more: &[GoalEvent]| {
        let paused = GoalEvent::Paused(seat_pause(vec![Cursor(9)]));
        scene(&[&[UNDERSTOOD, instruction("Lex"), paused], more].concat())
    };
    let passed_on = || GoalEvent::PassedOn(Cursor(9));
    let asked = GoalEvent::Delivered { seat: Seat::advisor(), messages: Vec::new() };
    let in_review = TaskBuilder::done().with_helper(Role::Review);
    let instruct = || deliver(implementer(), &[2], true);
    let rows = [
        ("idle", pending(), instruct()),
        ("an action is under way", Scene { is_under_way: true, ..pending() }, Action::Wait),
        ("an instruction in mid-job", at_work(&[instruction("Parse")]), Action::Wait),
        (
            "the operator in mid-job",
            at_work(&[instruction("Parse"), operator()]),
            deliver(implementer(), &[5], false),
        ),
        ("in review", instructed(in_review, Action::Wait, &[operator()]), Action::Wait),
        ("its seat is paused", held(&[]), Action::Wait),
        ("the pause is answered", held(&[GoalEvent::Continued(NOW)]), instruct()),
        ("the advisor is told", held(&[passed_on(), news()]), deliver(Seat::advisor(), &[5], true)),
        ("the advisor reconsiders", held(&[passed_on(), asked]), Action::Wait),
        ("the advisor kept the instruction", held(&[passed_on(), UNDERSTOOD]), instruct()),
        (
            "the advisor replaced the instruction",
            held(&[passed_on(), instruction("Parse")]),
            deliver(implementer(), &[5], true),
        ),
    ];
    check(Scene::next_move, rows);
}

#[test]
fn the_advisors_worker_is_kept_running() {
    let asked = |advisor| Scene { advisor, ..scene(&[]) };
    let lost = || TaskBuilder::started().exit(WorkerExit::Vanished);
    let limited = || TaskBuilder::working().end_turn(usage_limit());
    let failed =
        |why: &str| end(GoalOutcome::TransportFailed, &format!("the advisor cannot go on: {why}"));
    let rows = [
        ("planned", asked(TaskBuilder::planned(plan_settings())), Action::Start),
        ("lost", asked(lost()), Action::Resume),
        ("handing over", asked(lost().record(Event::HandingOver("other".into()))), Action::Wait),
        (
            "lost three times",
            asked(lost().relaunch_and_vanish().relaunch_and_vanish()),
            failed("the worker vanished before it was given .fleet-brief.md"),
        ),
        (
            "cannot start",
            asked(TaskBuilder::started().exit(WorkerExit::Failed("no agent".into()))),
            failed("no agent"),
        ),
        ("waiting out a limit", asked(limited()), Action::Wait),
        (
            "stopped at a limit",
            asked(limited().exit(WorkerExit::Settled)),
            Action::Goal(GoalMove::Pause("limit".into())),
        ),
    ];
    check(Scene::next_move, rows);
}

#[test]
fn each_ending_has_its_cause() {
    let one_round = |goal: &mut Goal| goal.terms.rounds = Some(1);
    let refusing = |seconds| {
        let mut advisor = TaskBuilder::started().then(WorkerEvent::DeliveryHeld("a draft".into()));
        advisor.task.spec.silent_after = Some(Duration::from_secs(seconds));
        Scene { advisor, ..scene(&[]) }
    };
    let finished = GoalEvent::Heard(ReplyKind::Finished);
    let rows = [
        ("DONE", scene(&[finished]), Action::Goal(GoalMove::Conclude)),
        (
            "out of time",
            at_work(&[]).with(|goal| goal.terms.deadline = Some(NOW)),
            end(GoalOutcome::Ceiling, "it reached its time limit"),
        ),
        ("out of rounds, with work in hand", at_work(&[news()]).with(one_round), Action::Wait),
        (
            "out of rounds",
            scene(&[UNDERSTOOD, news()]).with(one_round),
            end(GoalOutcome::Ceiling, "it needs more than its 1 round"),
        ),
        ("a draft, for now", refusing(1), Action::Wait),
        (
            "a draft, for too long",
            refusing(0),
            end(
                GoalOutcome::PeerBusy,
                "t cannot be given its message: .fleet-brief.md is not delivered: a draft",
            ),
        ),
        (
            "a seat is retired",
            Scene { implementer: TaskBuilder::done().retired(), ..scene(&[]) },
            end(GoalOutcome::TransportFailed, "implementer has been retired"),
        ),
        (
            "a seat cannot start",
            Scene { action: Action::Ask("no disk".into()), ..scene(&[]) },
            end(GoalOutcome::TransportFailed, "implementer cannot start: no disk"),
        ),
        (
            "nothing is left to happen",
            scene(&[UNDERSTOOD]),
            end(GoalOutcome::InvariantViolated, "no seat is at work, and no message is on its way"),
        ),
    ];
    check(Scene::next_move, rows);
}
