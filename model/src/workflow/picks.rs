//! Decides when the attempts of a set are ready to be compared.

use std::collections::HashSet;

use super::Action;
use super::schedule::Step;
use crate::base::TaskName;
use crate::task::{State, Task};

/// Leaves one [`Action::Pick`] for each set whose attempts have all come to an end, and queues the
/// others.
pub(super) fn hold_back_picks(steps: &mut [Step]) {
    let mut taken: HashSet<_> = steps
        .iter()
        .filter(|step| delays_pick(step))
        .filter_map(|step| set_of(step.task))
        .collect();
    for step in steps.iter_mut().filter(|step| step.action == Action::Pick && !step.is_under_way) {
        if let Some(set) = set_of(step.task)
            && !taken.insert(set)
        {
            step.action = Action::Queue(format!("waits for the other attempts at {set}"));
        }
    }
}

/// The attempts that have failed, but whose set can still get a winner.
pub(super) fn failed_in_live_sets<'a>(steps: &[Step<'a>]) -> Vec<&'a TaskName> {
    let tasks = steps.iter().map(|step| step.task);
    let (out, live): (Vec<_>, Vec<_>) =
        tasks.partition(|task| matches!(task.state(), State::Failed | State::Retired));
    let live_sets: HashSet<_> = live.into_iter().filter_map(set_of).collect();
    let is_in_live_set = |task: &&Task| set_of(task).is_some_and(|set| live_sets.contains(set));
    out.into_iter().filter(is_in_live_set).map(Task::name).collect()
}

/// The name of the task's set, if that set has no winner yet.
fn set_of(task: &Task) -> Option<&TaskName> {
    task.spec.attempt_of.as_ref().filter(|_| task.awaits_pick()).map(|set| &set.name)
}

/// An attempt that is blocked or has failed delays nothing, and loses. One that waits at a prompt is
/// still at work.
fn delays_pick(step: &Step) -> bool {
    match step.action {
        _ if step.is_under_way => true,
        Action::Ask(_) => step.task.state() == State::Waiting || step.task.judging().is_some(),
        Action::Pick | Action::Nothing => false,
        _ => true,
    }
}
