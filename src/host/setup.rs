//! Runs the task's set-up commands in the pane, before the agent starts.

use std::io::{self, Write};
use std::path::Path;

use fleet_model::text::{Excerpt, last_characters, last_lines, printable};
use fleet_model::{HostRequest, WorkerEvent, WorkerExit, limits};
use fleet_process::Environment;
use jiff::Timestamp;

use super::Host;
use super::signals::Signals;
use crate::error::Result;
use crate::system::files;
use crate::system::shell::Script;

/// How many characters of a failed command's output go into the task's summary. This leaves room
/// for the command and the log's path.
const OUTPUT_IN_SUMMARY: usize = 600;

enum SetupOutcome {
    Succeeded,
    /// Says which command failed, and how.
    Failed(String),
    /// The pane was closed, or the worker was told to end.
    Cancelled(WorkerExit),
}

impl Host<'_> {
    /// Runs set-up, if the task still needs it. Returns the worker's exit if set-up failed or was
    /// cancelled, and `None` if the agent can start.
    pub(super) fn set_up(
        &mut self,
        env: &Environment,
        signals: &Signals,
    ) -> Result<Option<WorkerExit>> {
        if !self.task.needs_setup() {
            return Ok(None);
        }
        let log = self.ledger.dir.task(self.task.id).setup_log();
        let mut output = Tee(Excerpt::new(limits::OUTPUT));
        self.policy.before_setup(&self.task)?;
        let outcome = self.run_setup_commands(env, signals, &mut output, &log)?;
        // The policy tidies up whatever the outcome. After a cancellation, its error is ignored.
        let notice = self.policy.after_setup(&self.task);

        match outcome {
            SetupOutcome::Cancelled(exit) => Ok(Some(exit)),
            SetupOutcome::Succeeded => {
                if let Some(notice) = notice? {
                    let _ = writeln!(output, "{}", printable(&notice));
                }
                files::write_durably(&log, &output.finish())?;
                self.record(WorkerEvent::SetUp);
                Ok(None)
            }
            SetupOutcome::Failed(failure) => {
                notice?;
                let output = output.finish();
                files::write_durably(&log, &output)?;
                let end = last_lines(&output, 20);
                let end = last_characters(&end, OUTPUT_IN_SUMMARY);
                let summary = format!("{failure}: {end} (full log: {})", log.display());
                Ok(Some(WorkerExit::Failed(summary)))
            }
        }
    }

    /// Runs the commands in order, and stops at the first that does not succeed. `log` is where
    /// the caller will save `output`.
    fn run_setup_commands(
        &mut self,
        env: &Environment,
        signals: &Signals,
        output: &mut Tee,
        log: &Path,
    ) -> Result<SetupOutcome> {
        let spec = &self.task.spec;
        for line in &spec.setup {
            let _ = writeln!(output, "$ {}", printable(line));
            if !self.policy.before_command(&self.task, line)? {
                let _ = writeln!(output, "It has run here already, and its inputs are the same.");
                continue;
            }
            let script = Script {
                line,
                dir: &spec.worktree,
                env,
                owner: &self.dir.0,
                timeout: spec.acceptance.check_timeout,
            };
            let cancelled = || signals.hung_up() || signals.interrupted() || self.is_asked_to_end();
            let how = match script.run(output, &cancelled)? {
                Some(0) => {
                    self.policy.after_command(&self.ledger.dir, &self.task, line)?;
                    continue;
                }
                Some(code) => format!("exited with code {code}"),
                None if signals.hung_up() || self.is_asked_to_end() => {
                    let exit =
                        if signals.hung_up() { WorkerExit::Vanished } else { WorkerExit::Settled };
                    return Ok(SetupOutcome::Cancelled(exit));
                }
                None if cancelled() => "was interrupted".into(),
                None => "timed out".into(),
            };
            tracing::warn!("a set-up command {how}; its output is in {}", log.display());
            return Ok(SetupOutcome::Failed(format!("set-up `{line}` {how}")));
        }
        Ok(SetupOutcome::Succeeded)
    }

    /// Whether someone has forced a settle, or this is a helper that is dismissed or out of time.
    /// The task is read afresh, because the main loop is not yet running to keep it up to date.
    fn is_asked_to_end(&self) -> bool {
        let Ok(task) = self.ledger.task(self.task.id) else { return false };
        let is_forced = task.live_worker().is_some_and(|worker| {
            worker
                .requests
                .iter()
                .any(|(_, request)| matches!(request, HostRequest::Settle { force: true, .. }))
        });
        is_forced || task.is_finished_helper(Timestamp::now())
    }
}

/// A writer that shows set-up's output in the pane, and keeps an excerpt of it for the log.
struct Tee(Excerpt);

impl Tee {
    /// Returns the excerpt.
    fn finish(self) -> String {
        self.0.finish()
    }
}

impl Write for Tee {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // A failure is ignored, because the host learns of a closed pane from SIGHUP.
        let _ = io::stderr().write_all(bytes);
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
