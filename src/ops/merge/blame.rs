//! Finds out whether a merge failed because its target fails the checks even without the task.

use fleet_model::{Check, CheckResult, CommitId};

use super::trial::Trial;
use crate::error::Result;
use crate::ops::review::{self, CleanRun, Method, OnFailure};

impl Trial<'_> {
    /// Whether every failure among the merge's `results` is the target's own.
    ///
    /// A task is often meant to make a failing check pass. So it is not enough that the target fails a
    /// check: the check must also belong to work that the target has, or have passed where the task began.
    pub fn is_target_at_fault(&self, results: &[CheckResult]) -> Result<bool> {
        let base = self.attempt.task.job_start().base;
        if *self.tip == base {
            return Ok(false);
        }
        let mut failures: Vec<_> = results.iter().filter(|result| !result.passed()).collect();
        let on_tip = self.run_up_to(&failures, self.tip)?.into_results();
        let fails_on_tip = |failure: &&CheckResult| {
            on_tip.iter().any(|result| is_same_command(result, failure) && !result.passed())
        };
        if !failures.iter().all(fails_on_tip) {
            return Ok(false);
        }
        failures.retain(|failure| {
            !self.plan.checks_of_target.iter().any(|it| is_result_of(it, failure))
        });
        if failures.is_empty() {
            return Ok(true);
        }
        let CleanRun::Ran(on_base) = self.run_up_to(&failures, &base)? else { return Ok(false) };
        let is_failure_too = |result: &CheckResult| {
            !result.passed() && failures.iter().any(|failure| is_same_command(result, failure))
        };
        Ok(!on_base.iter().any(is_failure_too))
    }

    /// Runs the set-up on `commit`, and the merge's checks up to the last that is among `failures`. The
    /// earlier ones may build what that one tests.
    fn run_up_to(&self, failures: &[&CheckResult], commit: &CommitId) -> Result<CleanRun> {
        let (cx, task) = (self.attempt.cx, &self.attempt.task);
        let checks = &self.plan.checks;
        let last =
            checks.iter().rposition(|check| failures.iter().any(|it| is_result_of(check, it)));
        cx.caller.say(format!("{}: checking {} without it", task.name(), commit.short()));
        let needed = &checks[..last.map_or(0, |index| index + 1)];
        review::check_in_clean_checkout(cx, task, commit, needed, Method::new(OnFailure::Report))
    }
}

fn is_result_of(check: &Check, result: &CheckResult) -> bool {
    result.command == check.label() && result.dir == check.dir
}

fn is_same_command(one: &CheckResult, other: &CheckResult) -> bool {
    one.command == other.command && one.dir == other.dir
}
