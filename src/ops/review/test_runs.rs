//! Runs the checks with one side's tests on the other side's code. The old tests must pass on the new
//! code, and the new tests should fail on the old code.

use fleet_model::text::some_paths;
use fleet_model::{
    CheckOutcome, CheckResult, Doubt, DoubtKind, Evidence, Task, TestRun, listed_files,
};

use super::clean_checkout::check_in_clean_checkout;
use super::scratch::{CleanRun, Method};
use crate::error::Result;
use crate::git::Repo;
use crate::ops::context::Context;
use crate::ops::doubts::{Examination, TestsFrom};

/// Adds the doubts to evidence that has passed, after any further runs that the task's terms ask for.
pub(super) fn add_doubts(
    cx: &Context,
    task: &Task,
    evidence: &mut Evidence,
    method: Method,
) -> Result<()> {
    let repo = Repo::new(&task.spec.repo, cx.env());
    let examination = Examination::new(cx, task, &repo, &evidence.head)?;
    evidence.doubts = examination.doubts()?;
    let runs = TestRuns { cx, task, repo: &repo, examination: &examination, method };
    let has_checks = !task.spec.checks_with_hidden().is_empty();
    if task.spec.acceptance.is_strict && has_checks && !examination.distances().is_empty() {
        runs.old_tests_on_new_code(evidence)?;
    }
    if task.spec.acceptance.needs_proof {
        runs.new_tests_on_old_code(evidence)?;
    }
    Ok(())
}

struct TestRuns<'a> {
    cx: &'a Context,
    task: &'a Task,
    repo: &'a Repo,
    examination: &'a Examination<'a>,
    method: Method,
}

impl TestRuns<'_> {
    /// Clears the doubt about the tests if the checks pass with the base's test files, and otherwise
    /// raises that doubt or adds to it.
    ///
    /// Usually this is one run. If the work has also changed a script that may be the code under test,
    /// putting that back as well could hide a failure, so each distance gets a run of its own.
    fn old_tests_on_new_code(&self, evidence: &mut Evidence) -> Result<()> {
        let Self { cx, task, repo, examination, method } = *self;
        let files = examination.changed_test_files();
        let mut checks = evidence.checks.clone();
        let mut problem = None;
        for within in examination.distances() {
            let old_tests = examination.combine(TestsFrom::Base { within })?;
            if !repo.have_same_files(&old_tests.commit, &evidence.head)? {
                cx.caller
                    .say(format!("{}: checking again, with the base's test files", task.name()));
                let all = task.spec.checks_with_hidden();
                checks = check_in_clean_checkout(cx, task, &old_tests.commit, &all, method)?
                    .into_results();
            }
            let unplaced = (!old_tests.unplaced.is_empty()).then(|| {
                format!("the old tests in {} cannot be run", some_paths(&old_tests.unplaced))
            });
            let failures = CheckResult::failures(&checks);
            problem = failures.map(|it| format!("with the base's test files, {it}")).or(unplaced);
            if problem.is_some() {
                break;
            }
        }
        let is_about_tests = |doubt: &mut Doubt| doubt.kind == DoubtKind::TestsChanged;
        let raised = evidence.doubts.extract_if(.., is_about_tests).next();
        if let Some(problem) = &problem {
            let change = raised
                .map_or_else(|| format!("it added to {}", some_paths(&files)), |it| it.detail);
            let doubt =
                Doubt::new(DoubtKind::TestsChanged, &files, &format!("{change}; {problem}"));
            evidence.doubts.insert(0, doubt);
        }
        evidence.old_tests =
            Some(TestRun { files: listed_files(&files), checks, is_as_wanted: problem.is_none() });
        Ok(())
    }

    /// Records whether a check fails on the base's code, and raises a doubt if none does.
    fn new_tests_on_old_code(&self, evidence: &mut Evidence) -> Result<()> {
        let Self { cx, task, examination, .. } = *self;
        let files = examination.changed_test_files();
        let new_tests = examination.combine(TestsFrom::Head)?.commit;
        cx.caller.say(format!("{}: checking that its tests fail on the base's code", task.name()));
        let run =
            check_in_clean_checkout(cx, task, &new_tests, &task.spec.checks(), self.method.once())?;
        let problem = match &run {
            CleanRun::SetupFailed(failure) => {
                Some(format!("on the base's code, {}", failure.describe()))
            }
            CleanRun::Ran(results) if results.iter().any(has_failed) => {
                self.why_failure_shows_nothing(evidence)?
            }
            CleanRun::Ran(results) => Some(match CheckResult::failures(results) {
                Some(others) => format!("no test failed on the base's code, although {others}"),
                None if files.is_empty() => {
                    "it changed no test, and the checks pass on the base".into()
                }
                None => "its tests pass on the base's code too".into(),
            }),
        };
        if let Some(problem) = &problem {
            let detail = format!("no check tells this work from none: {problem}");
            evidence.doubts.push(Doubt::new(DoubtKind::NotProven, &files, &detail));
        }
        let checks = run.into_results();
        evidence.proof =
            Some(TestRun { files: listed_files(&files), checks, is_as_wanted: problem.is_none() });
        Ok(())
    }

    /// Why a failure on the base's code shows nothing: the checks fail in any clean checkout, as
    /// they do if the project lacks set-up. `None` if they pass there with the task's code.
    fn why_failure_shows_nothing(&self, evidence: &Evidence) -> Result<Option<String>> {
        let Self { cx, task, .. } = *self;
        cx.caller.say(format!("{}: checking that they pass there on its own code", task.name()));
        let checks = task.spec.checks();
        let run = check_in_clean_checkout(cx, task, &evidence.head, &checks, self.method.once())?;
        let failures = CheckResult::failures(&run.into_results());
        Ok(failures.map(|it| format!("in a clean checkout of its own commit, too, {it}")))
    }
}

/// Whether the check ran to its end and failed, and can have run a test. One that timed out may only
/// have been slow, and a linter may object to the files that fleet has put together.
fn has_failed(result: &CheckResult) -> bool {
    const LINTERS: &str =
        "fmt format clippy lint ruff black flake8 eslint prettier biome vet gofmt";
    let mut words = result.command.split(|c: char| !c.is_alphanumeric());
    let only_lints = words.any(|word| LINTERS.split(' ').any(|linter| linter == word))
        && !result.command.contains("test");
    !result.passed() && result.outcome != CheckOutcome::TimedOut && !only_lints
}
