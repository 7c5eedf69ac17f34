//! Prints how each task of a run has ended, and works out the run's exit code.

use fleet_model::{TaskOutcome, outcome_of};
use serde_json::json;

use crate::cli::advice;
use crate::cli::exit::Exit;
use crate::cli::render::row::Row;
use crate::cli::render::{Out, line, note};
use crate::display;
use crate::ops::context::View;
use crate::ops::run::NextAction;
use crate::ops::tickets::LeftOut;

/// Prints the result of a run. Returns `Success` only if every task was merged, and no ticket that
/// the user still has to do was left out.
pub fn print(tasks: &[NextAction], left_out: &[LeftOut], out: Out) -> Exit {
    let results: Vec<_> = tasks.iter().map(TaskResult::of).collect();
    if out.json {
        let rows: Vec<_> = results.iter().map(TaskResult::json_row).collect();
        out.document(&json!({ "tasks": rows, "left_out": left_out }));
    } else if results.is_empty() && left_out.is_empty() {
        note(
            "Nothing to do. Name a plan, label some tickets for --issues, \
             or start tasks with `fleet spawn`.",
        );
    } else {
        print_left_out(left_out);
        results.iter().for_each(TaskResult::print);
    }
    let all_merged = results.iter().all(|result| result.outcome == TaskOutcome::Merged);
    let tickets_remain = left_out.iter().any(|ticket| ticket.is_owed);
    if all_merged && !tickets_remain { Exit::Success } else { Exit::Attention }
}

/// Prints the tickets that the run does not work on, each with the reason.
pub fn print_left_out(left_out: &[LeftOut]) {
    for LeftOut { ticket, reason, .. } in left_out {
        line(&format!("#{ticket}: left out: {reason}"));
    }
}

/// How one task ended, and why.
struct TaskResult<'a> {
    view: &'a View,
    outcome: TaskOutcome,
    reason: String,
}

impl<'a> TaskResult<'a> {
    fn of(NextAction { view, action, .. }: &'a NextAction) -> Self {
        let (outcome, reason) = outcome_of(&view.task, view.head.as_ref(), action);
        Self { view, outcome, reason }
    }

    fn json_row(&self) -> Row {
        let task = &self.view.task;
        Row::of(self.view)
            .with_reason(&self.reason)
            .with_run_settings(task)
            .with_landing()
            .with("outcome", self.outcome)
            .with("repairs", task.run.repairs)
            .with("lessons", &task.run.lessons)
    }

    fn print(&self) {
        let task = &self.view.task;
        let (name, reason) = (task.name(), &self.reason);
        // A merged task's reason says how it was merged, so it needs no outcome before it.
        match self.outcome {
            TaskOutcome::Merged => line(&format!("{name}: {reason}")),
            outcome => line(&format!("{name}: {outcome}: {reason}")),
        }
        if task.run.repairs > 0 {
            line(&format!("  repairs  {}", task.run.repairs));
        }
        for flake in &task.verification.flakes {
            line(&format!("  flake    {}", display::flake(flake)));
        }
        for lesson in &task.run.lessons {
            line(&format!("  lesson   {lesson}"));
        }
        if self.has_next_step() {
            line(&format!("  next     {}", advice::next_step(task)));
        }
    }

    /// Whether the user can do something about this task itself.
    fn has_next_step(&self) -> bool {
        let awaits_user = matches!(
            self.outcome,
            TaskOutcome::Failed
                | TaskOutcome::Conflicted
                | TaskOutcome::NeedsYou
                | TaskOutcome::Parked
                | TaskOutcome::Shipped
        );
        awaits_user && self.view.task.retirement().is_none()
    }
}
