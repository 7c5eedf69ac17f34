//! Runs the task's set-up commands in the pane, before the agent.

use std::io::{self, Write};

use super::Host;
use super::signals::Signals;
use crate::error::Result;
use crate::system::files;
use crate::system::shell::Script;
use fleet_model::text::{Excerpt, last_characters, last_lines, printable};
use fleet_model::{HostRequest, WorkerEvent, WorkerExit, limits};
use fleet_process::Environment;

/// Leaves room in a summary for the command and the log's path.
const OUTPUT_IN_SUMMARY: usize = 600;

impl Host<'_> {
    /// Returns why the agent is not to be started.
    pub(super) fn set_up(
        &mut self,
        env: &Environment,
        signals: &Signals,
    ) -> Result<Option<WorkerExit>> {
        let spec = self.task.spec.clone();
        if !self.task.needs_setup() {
            return Ok(None);
        }
        let log = self.ledger.dir.task(self.task.id).setup_log();
        let mut output = Tee(Excerpt::new(limits::OUTPUT));
        let (mut failure, mut cut_short) = (None, None);
        self.policy.before_setup(&self.task)?;
        for line in &spec.setup {
            let _ = writeln!(output, "$ {}", printable(line));
            let script = Script {
                line,
                dir: &spec.worktree,
                env,
                owner: &self.dir.0,
                timeout: spec.acceptance.check_timeout,
            };
            let cancelled = || signals.hung_up() || signals.interrupted() || self.is_asked_to_end();
            let how = match script.run(&mut output, &cancelled)? {
                Some(0) => continue,
                Some(code) => format!("exited with code {code}"),
                None if signals.hung_up() || self.is_asked_to_end() => {
                    cut_short = Some(if signals.hung_up() {
                        WorkerExit::Vanished
                    } else {
                        WorkerExit::Settled
                    });
                    break;
                }
                None if cancelled() => "was interrupted".into(),
                None => "timed out".into(),
            };
            tracing::warn!("a set-up command {how}; its output is in {}", log.display());
            failure = Some(format!("set-up `{line}` {how}"));
            break;
        }
        let news = self.policy.after_setup(&self.task);
        if cut_short.is_some() {
            return Ok(cut_short);
        } else if let Some(news) = news?.filter(|_| failure.is_none()) {
            let _ = writeln!(output, "{}", printable(&news));
        }
        let output = output.0.finish();
        files::write_durably(&log, &output)?;
        if failure.is_none() {
            self.note(WorkerEvent::SetUp);
        }
        let end = last_lines(&output, 20);
        let end = last_characters(&end, OUTPUT_IN_SUMMARY);
        Ok(failure.map(|what| {
            WorkerExit::Failed(format!("{what}: {end} (all of it: {})", log.display()))
        }))
    }

    fn is_asked_to_end(&self) -> bool {
        let task = self.ledger.task(self.task.id).ok();
        let mut requests =
            task.iter().flat_map(|task| task.live_worker()).flat_map(|worker| &worker.requests);
        requests.any(|(_, request)| *request == HostRequest::Settle { force: true })
            || task.as_ref().is_some_and(|task| task.is_finished_helper(jiff::Timestamp::now()))
    }
}

/// Shows the output in the pane, and keeps it.
struct Tee(Excerpt);

impl Write for Tee {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // A closed pane is noticed by its signal.
        let _ = io::stderr().write_all(bytes);
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
