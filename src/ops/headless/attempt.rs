//! Runs the agent once, and records that as a turn.

use fleet_process::Process;
use std::fs::File;
use std::time::Duration;

use fleet_model::text::last_lines;
use fleet_model::{Event, MessageId, Meter, TurnEnding, WorkerEvent};
use rustix::process::Signal;

use super::exec::{Execution, WORKER};
use crate::agents::headless::Attempt;
use crate::briefs;
use crate::error::{IoContext, Result};
use crate::ops::worker;
use crate::system::shell::Program;
use crate::system::tail::last_text;
use crate::system::{files, processes};

pub(super) struct Ended {
    pub ending: TurnEnding,
    pub is_transient: bool,
    pub timed_out: bool,
}

impl Execution<'_> {
    pub fn attempt(&mut self) -> Result<Ended> {
        let (cx, spec, turn) = (self.cx, &self.task.spec, self.task.next_turn());
        let artifact = self.artifact.as_ref().map(|it| it.path.as_path());
        let attempt = Attempt {
            agent: &spec.agent,
            env: &worker::worker_environment(cx, &self.task, &self.dir)?,
            dir: &self.dir,
            folder: &spec.folder(),
            more_dirs: &self.run.more_dirs,
            read_only: self.run.read_only,
            prompt: &briefs::headless(&self.run.text, artifact, self.task.session.turn.is_some()),
        };
        let argv = attempt.argv()?;
        let [input, output, errors] = ["in", "out", "err"]
            .map(|stream| cx.ledger.task_dir(&self.task).attempt_log(turn, stream));
        files::write_durably(&input, attempt.prompt)?;
        files::replace(&self.dir.replies(), "")?;
        let command = Process::from_argv(&argv, attempt.env)
            .current_dir(attempt.folder)
            .stdin(File::open(&input).at("read", &input)?);
        let command = processes::bind_to_parent(command, Signal::TERM);
        let program = Program {
            command,
            errors: Some(File::create(&errors).at("write", &errors)?.into()),
            owner: Some(&self.dir.0),
            timeout: self.run.timeout.unwrap_or(Duration::MAX),
        };

        let started = WorkerEvent::TurnStarted { turn, answers: Some(MessageId::BRIEF) };
        cx.ledger.record(self.task.id, Event::Worker(WORKER, started))?;
        self.say(&format!("running {}", spec.agent.name()));
        let (interrupt, was_asked) = (cx.caller.cancellation.defer(), std::cell::Cell::new(false));
        let cancelled = || {
            was_asked.set(self.is_asked_to_end(Duration::ZERO));
            was_asked.get() || interrupt.arrived()
        };
        let code = File::create(&output).and_then(|mut file| program.run(&mut file, &cancelled));
        processes::end_owned_by(&self.dir.0);
        drop(interrupt);
        let code = code.cannot(format_args!("run {}", argv[0]))?;

        let said = last_lines(&last_text(&errors, 4000), 8);
        let report = attempt.read(&output, &said, code)?;
        let ending = match (code, report.ending) {
            (None, _) => TurnEnding::Interrupted,
            (Some(_), Some(ending)) => ending.within_limit(),
            (Some(code), None) => TurnEnding::Error(format!(
                "{} exited with code {code}, and no reply: {said}",
                argv[0]
            )),
        };
        let earlier =
            self.task.accounts.spending.iter().filter(|it| it.profile == spec.agent.profile.name);
        let meter = Meter {
            tokens: earlier.map(|it| it.tokens).chain([report.meter.tokens]).sum(),
            ..report.meter
        };
        let end = [
            WorkerEvent::Measured(meter),
            WorkerEvent::TurnEnded { turn, ending: ending.clone(), background: None },
        ];
        self.task = cx
            .ledger
            .update(self.task.id, |_| Ok(end.map(|event| Event::Worker(WORKER, event)).into()))?;
        Ok(Ended {
            ending,
            is_transient: report.is_transient && code.is_some(),
            timed_out: code.is_none() && !was_asked.get(),
        })
    }
}
