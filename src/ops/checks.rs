//! Runs a task's commands in a checkout, and keeps their output.

use std::path::Path;
use std::time::Instant;

use super::Fleet;
use crate::error::Result;
use crate::model::{CheckOutcome, CheckResult, CommitId, Event, Flake, Task, limits};
use crate::system::interrupt::Deferred;
use crate::system::shell::Script;
use crate::system::{files, processes, tail};
use crate::text::{Excerpt, last_characters, last_lines};

const OUTPUT_LINES: usize = 30;
const OUTPUT_CHARACTERS: usize = 8000;

/// The caller holds the task's verify lock.
impl Fleet {
    /// With `second_chance`, a check that fails is run once more. If it passes then, it is a flake.
    pub(super) fn run_checks(
        &self,
        task: &Task,
        dir: &Path,
        lines: &[String],
        commit: &CommitId,
        second_chance: bool,
    ) -> Result<Vec<CheckResult>> {
        let earlier = task.evidence_at(Some(commit)).map_or(&[][..], |evidence| &evidence.checks);
        let run = |line: &String| {
            let mut result = self.run_command(task, dir, line)?;
            let mut has_failed = earlier.iter().any(|it| it.command == *line && !it.passed());
            if second_chance && !result.passed() && result.outcome != CheckOutcome::TimedOut {
                (result, has_failed) = (self.run_command(task, dir, line)?, true);
            }
            if has_failed && result.passed() {
                self.ledger.record(
                    task.id,
                    Event::Flaked(Flake { command: line.clone(), commit: commit.clone() }),
                )?;
            }
            Ok(result)
        };
        lines.iter().map(run).collect()
    }

    pub(super) fn run_command(&self, task: &Task, dir: &Path, line: &str) -> Result<CheckResult> {
        let owner = self.dir(task).checks();
        // A killed verify may have left its check running.
        processes::end_owned_by(&owner);
        files::make_dir(&self.dir(task).scratch())?;
        let mut env = self.task_environment(task)?;
        env.insert("PWD".into(), dir.into());
        self.say(format!("{}: running {line}", task.name()));
        let script = Script {
            line,
            dir,
            env: &env,
            owner: &owner,
            timeout: task.spec.acceptance.check_timeout,
        };
        let (mut output, started) = (Excerpt::new(limits::OUTPUT), Instant::now());
        let interrupt = Deferred::begin();
        let code = script.run(&mut output, &|| interrupt.arrived())?;
        processes::end_owned_by(&owner);
        drop(interrupt);
        let millis = started.elapsed().as_millis() as u64;
        let log = owner.join(format!("{}.log", files::children(&owner).len() + 1));
        files::write_durably(&log, &output.finish())?;
        let outcome = code.map_or(CheckOutcome::TimedOut, CheckOutcome::Exited);
        Ok(CheckResult { command: line.into(), outcome, millis, log })
    }
}

pub fn end_of_output(check: &CheckResult) -> String {
    end_of(&tail::last_text(&check.log, 1 << 18))
}

pub fn end_of(output: &str) -> String {
    last_characters(&last_lines(output, OUTPUT_LINES), OUTPUT_CHARACTERS).into()
}
