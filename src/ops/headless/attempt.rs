//! Runs a headless agent once, and records that in the ledger as one turn.

use std::cell::Cell;
use std::fs::File;
use std::time::Duration;

use fleet_model::text::last_lines;
use fleet_model::{Event, MessageId, Meter, TurnEnding, TurnId, WorkerEvent, total_cost};
use fleet_process::Process;
use rustix::process::Signal;

use super::execution::{Execution, WORKER};
use crate::agents::{self, headless::Attempt};
use crate::briefs;
use crate::error::{IoContext, Result};
use crate::ops::worker;
use crate::system::shell::TimedRun;
use crate::system::tail::last_text;
use crate::system::{files, processes};

/// How one attempt ended.
pub(super) struct AttemptEnd {
    pub ending: TurnEnding,
    /// Whether the agent reported a fault that may pass, so that a retry is worthwhile.
    pub is_transient: bool,
    pub timed_out: bool,
}

impl Execution<'_> {
    /// Runs the agent until it exits, times out or is asked to end. The prompt and the agent's
    /// output are kept as files in the task's folder.
    pub fn attempt(&mut self) -> Result<AttemptEnd> {
        let (cx, spec, turn) = (self.cx, &self.task.spec, self.task.next_turn());
        let artifact = self.artifact.as_ref().map(|artifact| artifact.path.as_path());
        let attempt = Attempt {
            agent: &spec.agent,
            env: &worker::worker_environment(cx, &self.task, &self.dir)?,
            dir: &self.dir,
            folder: &spec.folder(),
            extra_dirs: &self.options.more_dirs,
            read_only: self.options.read_only,
            prompt: &briefs::headless(
                &self.options.text,
                artifact,
                self.task.session.turn.is_some(),
            ),
        };
        let argv = attempt.argv()?;
        let env = agents::with_launch_variables(&spec.agent, &self.dir, attempt.env.clone())?;
        let [input, output, errors] = ["in", "out", "err"]
            .map(|stream| cx.ledger.task_dir(&self.task).attempt_log(turn, stream));
        files::write_durably(&input, attempt.prompt)?;
        files::replace(&self.dir.replies(), "")?;
        let command = Process::from_argv(&argv, &env)
            .current_dir(attempt.folder)
            .stdin(File::open(&input).at("read", &input)?);
        let command = processes::bind_to_parent(command, Signal::TERM);
        let run = TimedRun::new(command, self.options.timeout.unwrap_or(Duration::MAX))
            .stderr(File::create(&errors).at("write", &errors)?)
            .owned_by(&self.dir.0);

        let started = WorkerEvent::TurnStarted {
            turn,
            answers: Some(MessageId::BRIEF),
            is_unprompted: false,
        };
        cx.ledger.record(self.task.id, Event::Worker(WORKER, started))?;
        self.say(&format!("running {}", spec.agent.name()));
        // Ctrl-C takes effect only when `interrupt` is dropped, after the agent's
        // programs are ended.
        let interrupt = cx.caller.cancellation.defer();
        let was_settled = Cell::new(false);
        let cancelled = || {
            was_settled.set(self.is_asked_to_end(Duration::ZERO));
            was_settled.get() || interrupt.is_cancelled()
        };
        // There is no exit code if the agent was cancelled or timed out.
        let code = File::create(&output).and_then(|mut file| run.run_unless(&cancelled, &mut file));
        processes::end_owned_by(&self.dir.0);
        drop(interrupt);
        let code = code.cannot(format_args!("run {}", argv[0]))?;

        let stderr_tail = last_lines(&last_text(&errors, 4000), 8);
        let report = attempt.read(&output, &stderr_tail, code)?;
        let ending = match (code, report.ending) {
            (None, _) => TurnEnding::Interrupted,
            (Some(_), Some(ending)) => ending.within_limit(),
            (Some(code), None) => TurnEnding::Error(format!(
                "{} exited with code {code}, and no reply: {stderr_tail}",
                argv[0]
            )),
        };
        self.record_turn_end(turn, ending.clone(), report.meter)?;
        Ok(AttemptEnd {
            ending,
            is_transient: report.is_transient && code.is_some(),
            timed_out: code.is_none() && !was_settled.get(),
        })
    }

    /// Records the end of the turn, and its token use. The ledger keeps a running total for each
    /// profile, so the tokens of this profile's earlier attempts are added.
    fn record_turn_end(&mut self, turn: TurnId, ending: TurnEnding, meter: Meter) -> Result<()> {
        let profile = &self.task.spec.agent.profile.name;
        let earlier = self.task.accounts.spending.iter().filter(|spent| spent.profile == *profile);
        let tokens = earlier.clone().map(|spent| spent.tokens).chain([meter.tokens]).sum();
        let cost_usd = total_cost(earlier.filter_map(|spent| spent.cost_usd).chain(meter.cost_usd));
        let events = [
            WorkerEvent::Measured(Meter { tokens, cost_usd, ..meter }),
            WorkerEvent::TurnEnded { turn, ending, background: None },
        ];
        let events = events.map(|event| Event::Worker(WORKER, event));
        self.task = self.cx.ledger.update(self.task.id, |_| Ok(events.into()))?;
        Ok(())
    }
}
