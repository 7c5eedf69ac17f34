//! Runs commands and checks in a checkout, and keeps their output.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use fleet_model::text::{Excerpt, last_characters, last_lines};
use fleet_model::{Check, CheckOutcome, CheckResult, CommitId, Event, Flake, Task, limits};
use fleet_process::Environment;

use crate::error::Result;
use crate::git::{Checkout, UncommittedFiles};
use crate::ops::context::Context;
use crate::ops::worker;
use crate::ops::worktree::{self, Baseline};
use crate::system::shell::Script;
use crate::system::{files, processes, tail};

const OUTPUT_LINES: usize = 30;

const OUTPUT_CHARACTERS: usize = 8000;

/// The exit code with which a shell reports a command that it cannot find.
const NOT_FOUND: i32 = 127;

/// What make, Python, Node and uv print when a program or a package is not installed.
const SIGNS_OF_NO_SETUP: [&str; 6] = [
    ": not found",
    "command not found",
    "Error 127",
    "No module named pytest",
    "Cannot find package",
    "Failed to spawn",
];

/// A checkout that commands run in.
pub struct Shell<'a> {
    pub cx: &'a Context,
    /// Whose commands they are, in progress lines.
    pub label: String,
    pub dir: &'a Path,
    /// Before it is pointed at `dir`.
    pub env: Environment,
    /// Where the output is kept. It also marks the commands' processes.
    pub logs: PathBuf,
    pub scratch: PathBuf,
    pub timeout: Duration,
}

impl Shell<'_> {
    pub fn run(&self, check: &Check) -> Result<CheckResult> {
        // A killed verify may have left its check running.
        processes::end_owned_by(&self.logs);
        files::make_dir(&self.logs)?;
        files::make_dir(&self.scratch)?;
        let dir: PathBuf = self
            .dir
            .components()
            .chain(check.dir.iter().flat_map(|dir| dir.components()))
            .collect();
        // Set-up may have installed something since the last command, so this is done for each.
        let mut env = worker::relocate(self.cx, self.env.clone(), self.dir, &self.scratch)?;
        env.insert("PWD".into(), dir.clone().into());
        self.cx.caller.say(format!("{}: running {}", self.label, check.command));
        let script = Script {
            line: &check.command,
            dir: &dir,
            env: &env,
            owner: &self.logs,
            timeout: self.timeout,
        };
        let (mut output, started) = (Excerpt::new(limits::OUTPUT), Instant::now());
        let interrupt = self.cx.caller.cancellation.defer();
        let code = if files::real_path(&dir).starts_with(self.dir) && dir.is_dir() {
            script.run(&mut output, &|| interrupt.arrived())?
        } else {
            output.push(format!("this commit has no folder {}", dir.display()).as_bytes());
            Some(1)
        };
        processes::end_owned_by(&self.logs);
        drop(interrupt);
        let (millis, output) = (started.elapsed().as_millis() as u64, output.finish());
        let log = self.logs.join(format!("{}.log", files::children(&self.logs).len() + 1));
        files::write_durably(&log, &output)?;
        tracing::info!(task = %self.label, "a command ended with {code:?} in {millis} ms; its output is in {}", log.display());
        let has_sign = || SIGNS_OF_NO_SETUP.iter().any(|sign| end_of(&output).contains(sign));
        Ok(CheckResult {
            command: check.command.clone(),
            outcome: code.map_or(CheckOutcome::TimedOut, CheckOutcome::Exited),
            millis,
            log,
            dir: check.dir.clone(),
            rewrote: Vec::new(),
            lacks_dependency: code
                .is_some_and(|code| code == NOT_FOUND || (code != 0 && has_sign())),
        })
    }

    /// Runs set-up commands until one fails, and returns that one.
    pub fn set_up(&self, lines: &[String]) -> Result<Option<CheckResult>> {
        let results = lines.iter().map(|line| self.run(&Check::at_root(line)));
        results
            .into_iter()
            .find(|result| !result.as_ref().is_ok_and(CheckResult::passed))
            .transpose()
    }

    /// Puts back the tracked files that differ from `commit`. Only for files that hold nobody's work.
    pub fn restore(&self, commit: &CommitId, paths: &[PathBuf]) -> Result<()> {
        self.cx.repo()?.differences_among(self.dir, commit, paths)?.restore(None).map(drop)
    }
}

/// What to do about a check that fails.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnFailure {
    Report,
    /// If it passes the second time, it is a flake.
    RunAgain,
}

pub fn shell_for<'a>(cx: &'a Context, task: &Task, dir: &'a Path) -> Result<Shell<'a>> {
    Ok(Shell {
        cx,
        label: task.name().to_string(),
        dir,
        env: worker::task_environment(cx, task)?,
        logs: cx.ledger.task_dir(task).checks(),
        scratch: cx.ledger.task_dir(task).scratch(),
        timeout: task.spec.acceptance.check_timeout,
    })
}

/// Each check starts with the tracked files as `commit` has them. In the task's own worktree an
/// edit may be somebody's work and cannot be undone, so the checks stop at the first that makes one.
pub fn run_checks(
    cx: &Context,
    task: &Task,
    dir: &Path,
    checks: &[Check],
    commit: &CommitId,
    on_failure: OnFailure,
) -> Result<Vec<CheckResult>> {
    let (shell, mut results) = (shell_for(cx, task, dir)?, Vec::new());
    let earlier = task.evidence_at(Some(commit)).map_or(&[][..], |evidence| &evidence.checks);
    // A scratch worktree and an advisor's are thrown away.
    let (may_hold_work, baseline) =
        (dir == task.spec.worktree && task.goal.is_none(), OnceCell::new());
    let is_nobodys_work = |path: &PathBuf| {
        !may_hold_work
            || baseline.get_or_init(|| Baseline::read(&cx.ledger.task_dir(task))).excuses(dir, path)
    };
    let run =
        |check: &Check, before: &UncommittedFiles| -> Result<(CheckResult, UncommittedFiles)> {
            let mut result = shell.run(check)?;
            // A check that has broken the worktree is dealt with by whoever looks at it next.
            let after = Checkout::new(dir, cx.env()).uncommitted_files().unwrap_or_default();
            result.rewrote = after.changed_since(before);
            let undone: Vec<_> =
                result.rewrote.iter().filter(|path| is_nobodys_work(path)).cloned().collect();
            shell.restore(commit, &undone)?;
            if may_hold_work {
                result.rewrote.retain(|path| !undone.contains(path));
            }
            Ok((result, after))
        };
    for check in checks {
        let before = Checkout::new(dir, cx.env()).uncommitted_files()?;
        let (mut result, after) = run(check, &before)?;
        let is_same = |it: &&CheckResult| (&it.command, &it.dir) == (&check.command, &check.dir);
        let mut has_failed = earlier.iter().filter(is_same).any(|it| !it.passed());
        // One that rewrites files, as a formatter does, has found a real fault.
        let may_be_flaky = !result.passed()
            && result.outcome != CheckOutcome::TimedOut
            && result.rewrote.is_empty();
        if on_failure == OnFailure::RunAgain && may_be_flaky {
            // It must not pass because of what it wrote the first time, such as a missing snapshot.
            let keep_in = worktree::replaced_files(&cx.ledger, task)?;
            for path in after.created_since(&before) {
                files::move_path(&dir.join(&path), &keep_in.join(&path))?;
                files::remove_tree(&dir.join(&path))?;
            }
            (result, has_failed) = (run(check, &before)?.0, true);
        }
        if has_failed && result.passed() {
            let flake = Flake { command: check.command.clone(), commit: commit.clone() };
            cx.ledger.record(task.id, Event::Flaked(flake))?;
        }
        let has_left_edits = may_hold_work && !result.rewrote.is_empty();
        results.push(result);
        if has_left_edits {
            break;
        }
    }
    if !checks.is_empty() {
        worktree::mend_shared_settings(cx, &task.spec.repo)?;
    }
    Ok(results)
}

/// Runs the task's set-up in its own worktree, as its host did. Returns the command that failed.
pub(super) fn set_up_again(cx: &Context, task: &Task) -> Result<Option<CheckResult>> {
    let before = worktree::before_setup(cx, task)?;
    let failure = shell_for(cx, task, &task.spec.worktree)?.set_up(&task.spec.setup)?;
    worktree::after_setup(cx, task, &before).map(|_| failure)
}

pub fn end_of_output(check: &CheckResult) -> String {
    end_of(&tail::last_text(&check.log, 1 << 18))
}

pub fn end_of(output: &str) -> String {
    last_characters(&last_lines(output, OUTPUT_LINES), OUTPUT_CHARACTERS).into()
}
