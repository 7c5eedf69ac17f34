//! Runs one check or set-up command in a checkout, and keeps its output in a log file.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use fleet_model::text::{Excerpt, last_characters, last_lines};
use fleet_model::{Check, CheckOutcome, CheckResult, CommitId, Task, limits};
use fleet_process::Environment;

use crate::error::{IoContext, Result};
use crate::git::Checkout;
use crate::home;
use crate::ops::context::Context;
use crate::ops::worker;
use crate::ops::worktree::Preparation;
use crate::system::shell::Script;
use crate::system::{files, processes, tail};

const OUTPUT_LINES: usize = 30;

const OUTPUT_CHARACTERS: usize = 8000;

/// How many bytes at the end of a log are read to find its last lines.
const LOG_TAIL_BYTES: u64 = 1 << 18;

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

/// A checkout that commands run in, with the settings to run them.
pub struct Shell<'a> {
    pub cx: &'a Context,
    /// The name that starts each progress line, which is usually the task's.
    pub label: String,
    /// The root of the checkout.
    pub dir: &'a Path,
    /// The commands' environment. `run` points a copy of it at `dir` for each command.
    pub env: Environment,
    /// The folder for the commands' output.
    pub logs: PathBuf,
    /// The path that marks the commands' processes, so that any that are left running can be ended.
    pub owner: PathBuf,
    /// The folder for files that pointing the environment at `dir` needs.
    pub scratch: PathBuf,
    /// The time limit for each command.
    pub timeout: Duration,
}

impl Shell<'_> {
    /// Runs one command, and ends any process that the command leaves behind. A command that fails
    /// or times out is a `CheckResult`, not an error.
    pub fn run(&self, check: &Check) -> Result<CheckResult> {
        // A killed verify may have left its check running.
        processes::end_owned_by(&self.owner);
        let is_hidden = check.hidden_as.is_some();
        let logs = if is_hidden { home::hidden_logs(&self.logs) } else { self.logs.clone() };
        files::make_dir(&logs)?;
        files::make_dir(&self.scratch)?;
        self.env.var("FLEET_SCRATCH").map_or(Ok(()), |dir| files::make_dir(Path::new(dir)))?;
        let dir: PathBuf = self
            .dir
            .components()
            .chain(check.dir.iter().flat_map(|dir| dir.components()))
            .collect();
        // This is done for each command, because set-up may have installed something meanwhile.
        let mut env = worker::relocate(self.cx, self.env.clone(), self.dir, &self.scratch)?;
        env.insert("PWD".into(), dir.clone().into());
        // A hidden check must leave nothing where the worker keeps its own temporary files.
        let hidden_scratch =
            is_hidden.then(|| tempfile::tempdir_in(&logs)).transpose().at("write", &logs)?;
        if let Some(folder) = &hidden_scratch {
            env.insert("FLEET_SCRATCH".into(), folder.path().into());
        }
        self.cx.caller.say(format!("{}: running {}", self.label, check.label()));
        let script = Script {
            line: &check.command,
            dir: &dir,
            env: &env,
            owner: &self.owner,
            timeout: self.timeout,
        };
        let mut output = Excerpt::new(limits::OUTPUT);
        let started = Instant::now();
        // Ctrl-C is held back until the command's processes have been ended.
        let interrupt = self.cx.caller.cancellation.defer();
        // A symbolic link must not lead the command out of the checkout.
        let code = if files::real_path(&dir).starts_with(self.dir) && dir.is_dir() {
            script.run(&mut output, &|| interrupt.is_cancelled())?
        } else {
            output.push(format!("this commit has no folder {}", dir.display()).as_bytes());
            Some(1)
        };
        processes::end_owned_by(&self.owner);
        drop((hidden_scratch, interrupt));
        let millis = started.elapsed().as_millis() as u64;
        let output = output.finish();
        let log = logs.join(format!("{}.log", files::children(&logs).len() + 1));
        files::write_durably(&log, &output)?;
        let ending = code.map_or("was cut short".into(), |code| format!("exited with code {code}"));
        tracing::info!(
            task = %self.label,
            "a command {ending} after {millis} ms; its output is in {}",
            log.display()
        );
        Ok(CheckResult {
            command: check.label().into(),
            is_hidden,
            outcome: code.map_or(CheckOutcome::TimedOut, CheckOutcome::Exited),
            millis,
            log,
            dir: check.dir.clone(),
            rewrote: Vec::new(),
            lacks_dependency: code.is_some_and(|code| suggests_missing_dependency(code, &output)),
        })
    }

    /// Runs set-up commands until one fails, and returns that failure. `None` if all succeed. A
    /// command is skipped if it has run in this checkout before, with the same inputs.
    pub fn set_up(&self, lines: &[String]) -> Result<Option<CheckResult>> {
        let checkout = Checkout::new(self.dir, self.cx.env());
        let mut preparation = Preparation::read(self.dir);
        for line in lines {
            if preparation.can_skip(self.dir, line) {
                continue;
            }
            let before = preparation.begin(&checkout, line)?;
            let result = self.run(&Check::at_root(line))?;
            if !result.passed() {
                return Ok(Some(result));
            }
            if let Some(before) = before {
                let store = home::relocation_store(&self.scratch, self.dir);
                preparation.end(&checkout, line, &before, &store)?;
            }
        }
        Ok(None)
    }

    /// Overwrites those of `paths` that differ from `commit`. No copy is kept, so use this only for
    /// files that hold nobody's work.
    pub fn restore(&self, commit: &CommitId, paths: &[PathBuf]) -> Result<()> {
        self.cx.repo()?.differences_among(self.dir, commit, paths)?.restore(None).map(drop)
    }
}

/// A shell that runs the task's commands in `dir`, which is its worktree or a scratch worktree.
pub fn shell_for<'a>(cx: &'a Context, task: &Task, dir: &'a Path) -> Result<Shell<'a>> {
    Ok(Shell {
        cx,
        label: task.name().to_string(),
        dir,
        env: worker::task_environment(cx, task)?,
        logs: cx.ledger.task_dir(task).checks(),
        owner: cx.ledger.task_dir(task).checks(),
        scratch: cx.ledger.task_dir(task).scratch(),
        timeout: task.spec.acceptance.check_timeout,
    })
}

/// The last lines of a check's output, read from its log file. Empty for a hidden check, since
/// whatever fleet prints or sends may reach a worker.
pub fn check_output_tail(check: &CheckResult) -> String {
    if check.is_hidden {
        return String::new();
    }
    output_tail(&tail::last_text(&check.log, LOG_TAIL_BYTES))
}

/// The last lines of `output`, short enough to show to a person or to put in a message.
pub fn output_tail(output: &str) -> String {
    last_characters(&last_lines(output, OUTPUT_LINES), OUTPUT_CHARACTERS).into()
}

/// Whether a command seems to have failed because a program or a package is not installed.
fn suggests_missing_dependency(exit_code: i32, output: &str) -> bool {
    match exit_code {
        0 => false,
        NOT_FOUND => true,
        _ => SIGNS_OF_NO_SETUP.iter().any(|sign| output_tail(output).contains(sign)),
    }
}
