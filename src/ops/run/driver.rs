//! The driver: the loop that carries out each task's next action until nothing more can move.
//!
//! Each action runs on a thread of its own, except that merges share one. A task has one action under
//! way at most. Everything that matters is in the ledger, so a run that was killed continues when it is started again.

use std::collections::HashMap;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use fleet_model::{Action, MachineName, RunEnd, RunUsage, Task, TaskId, TaskName};

use super::actions::carry_out_all;
use super::attempts::{Attempts, RefusedSettles};
use super::github_poller::GithubPoller;
use super::meter::RunMeter;
use super::next::{DriverState, NextAction, RunPolicy, WhenStuck, decide_actions};
use super::obstructed::ObstructedMerges;
use super::reader::Reader;
use super::step_failures;
use crate::error::Result;
use crate::ledger::RECHECK;
use crate::ops::context::{Context, DriverLock, View};
use crate::ops::landing::PrRefresh;
use crate::ops::{landing, lookup, worker};
use crate::system::wake_pipe::wake_all;

/// The longest sleep while nothing is at work. An answer that the ledger records wakes the driver
/// at once, so this only delays noticing a killed host, or what the user has done in git.
const LONGEST_SLEEP: Duration = Duration::from_mins(1);

/// The longest sleep while a merge waits for the user to clean their checkout.
const LONGEST_SLEEP_IF_OBSTRUCTED: Duration = Duration::from_secs(10);

/// Shows a run's progress to the user.
pub trait RunObserver {
    /// Called on each pass of the driver's loop, whether or not anything has changed.
    fn show(&mut self, tasks: &[NextAction]);
    /// Called just before Ctrl-C ends the program.
    fn interrupted(&mut self, result: &RunResult);
}

/// How a run has ended.
pub struct RunResult {
    /// The last decision for each task.
    pub tasks: Vec<NextAction>,
    pub end: RunEnd,
    pub time: Duration,
    pub usage: RunUsage,
}

/// Drives the tasks `ids` until none can move on, or until the run reaches a limit. Ctrl-C ends the
/// program, and leaves the workers running.
pub fn drive(
    cx: &Context,
    ids: &[TaskId],
    policy: RunPolicy,
    observer: &mut dyn RunObserver,
    _held: &DriverLock,
) -> Result<RunResult> {
    cx.freeze_project_settings()?;
    let mut driver = Driver::new(cx, ids, policy)?;
    let wake_pipe = cx.ledger.listen()?;
    let interrupt = cx.caller.cancellation.defer();
    interrupt.wake_on_cancel(&wake_pipe)?;
    thread::scope(|scope| -> Result<()> {
        let mut woken_at = Instant::now();
        loop {
            let passed = driver.pass(scope);
            if passed.is_ok() && !interrupt.is_cancelled() {
                observer.show(&driver.decisions);
                if driver.is_over() {
                    if driver.reader.was_full {
                        return Ok(());
                    }
                    // The run's result has to say how every task stands now.
                    driver.reader.read_all_next();
                    continue;
                }
                if wake_pipe.wait(Some(driver.sleep_time(woken_at.elapsed()))) {
                    woken_at = Instant::now();
                }
            }
            // This comes before any error, because Ctrl-C also ends the git commands of a pass.
            if interrupt.is_cancelled() {
                observer.interrupted(&driver.result(RunEnd::Interrupted));
                // Dropping the guard delivers the signal that it deferred.
                drop(interrupt);
                unreachable!("the signal has ended the program");
            }
            passed?;
        }
    })?;
    for next in &driver.decisions {
        worker::remove_finished_helper(cx, &next.view.task)?;
    }
    driver.meter.update(&cx.ledger, &[])?;
    Ok(driver.result(driver.end()))
}

/// An action's task, and its result. `Ok(Some(_))` is a refusal.
type ActionResult = (Task, Result<Option<String>>);

struct Driver<'a> {
    cx: &'a Context,
    reader: Reader<'a>,
    policy: RunPolicy,
    /// The decisions of the latest pass.
    decisions: Vec<NextAction>,
    under_way: HashMap<TaskId, Action>,
    /// The machines on which each task that has a choice has been started, perhaps in vain.
    tried: HashMap<TaskName, Vec<MachineName>>,
    result_sender: Sender<ActionResult>,
    results: Receiver<ActionResult>,
    attempts: Attempts,
    refused_settles: RefusedSettles,
    obstructed_merges: ObstructedMerges,
    poller: GithubPoller,
    meter: RunMeter,
    /// The limit that the run has reached, if any.
    limit: Option<RunEnd>,
}

impl<'a> Driver<'a> {
    fn new(cx: &'a Context, ids: &'a [TaskId], policy: RunPolicy) -> Result<Self> {
        let tasks = ids.iter().map(|id| cx.ledger.task(*id)).collect::<Result<_>>()?;
        let tasks = landing::refresh_prs(cx, lookup::up_to_date(cx, tasks)?, PrRefresh::All)?;
        tasks.iter().try_for_each(|task| step_failures::reset(&cx.ledger, task))?;
        let (result_sender, results) = mpsc::channel();
        Ok(Self {
            cx,
            reader: Reader::new(cx, ids),
            policy,
            decisions: Vec::new(),
            under_way: HashMap::new(),
            tried: HashMap::new(),
            result_sender,
            results,
            attempts: Attempts::default(),
            refused_settles: RefusedSettles::default(),
            obstructed_merges: ObstructedMerges::default(),
            poller: GithubPoller::every(cx.users_config()?.ship.poll),
            meter: RunMeter::start(&cx.ledger, &tasks)?,
            limit: None,
        })
    }

    /// Decides each task's next action, and starts those that are due.
    fn pass<'scope>(&mut self, scope: &'scope Scope<'scope, '_>) -> Result<()> {
        let cx = self.cx;
        // Collect the results before reading the ledger. In the other order, an action could finish
        // in between, look as if it were still due, and be carried out twice.
        self.collect_results()?;
        self.attempts.renew(&cx.ledger, self.policy.when_stuck)?;
        let mut views = self.reader.read(&self.decisions)?;
        if self.stays() {
            self.retry_obstructed_merges(&mut views)?;
        }
        let tasks: Vec<_> = views.iter().map(|view| &view.task).collect();
        self.watch_limits(&tasks)?;
        self.poller.poll_if_due(&tasks, self.policy, cx);
        let state = DriverState {
            is_alive: true,
            limit: self.limit,
            in_use: self.refused_settles.in_use(),
            tried: self.tried.clone(),
            starting_on: (self.decisions.iter())
                .filter(|next| self.under_way.get(&next.view.task.id) == Some(&Action::Start))
                .map(|next| (next.view.task.id, next.machine.clone()))
                .collect(),
        };
        let overrule = |view: &View, action| match self.under_way.get(&view.task.id) {
            Some(action) => (action.clone(), true),
            None => (self.attempts.overrule(view, action), false),
        };
        let mut decisions = decide_actions(cx, views, self.policy, state, overrule)?;
        step_failures::record(&cx.ledger, &self.attempts, &decisions)?;
        let mut merges = Vec::new();
        for next in decisions.iter_mut().filter(|it| !it.is_under_way && it.action.is_actionable())
        {
            self.note_start(next)?;
            let (task, action) = (next.view.task.clone(), next.action.clone());
            if action == Action::Merge {
                merges.push(task);
            } else {
                self.start(vec![task], action, next.machine.clone(), scope);
            }
        }
        if !merges.is_empty() {
            self.start(merges, Action::Merge, MachineName::local(), scope);
        }
        self.decisions = decisions;
        Ok(())
    }

    fn collect_results(&mut self) -> Result<()> {
        for (task, result) in self.results.try_iter() {
            if self.under_way.remove(&task.id) == Some(Action::SettleSurplus) {
                self.refused_settles.note(task.spec.name, &result);
                continue;
            }
            if matches!(result, Ok(None)) {
                step_failures::reset(&self.cx.ledger, &task)?;
            }
            self.attempts.end(&self.cx.caller, task.id, result);
        }
        Ok(())
    }

    fn watch_limits(&mut self, tasks: &[&Task]) -> Result<()> {
        self.meter.update(&self.cx.ledger, tasks)?;
        if self.limit.is_none() {
            self.limit =
                self.policy.limits.reached(self.meter.elapsed(), self.meter.usage.tokens());
            if let Some(limit) = self.limit {
                self.cx.caller.warn(format!("the run {}, so nothing new starts", limit.describe()));
            }
        }
        Ok(())
    }

    fn retry_obstructed_merges(&mut self, views: &mut [View]) -> Result<()> {
        let tasks = views.iter_mut().map(|view| &mut view.task);
        for task in tasks.filter(|task| !self.under_way.contains_key(&task.id)) {
            if self.obstructed_merges.retry_if_clear(self.cx, task)? {
                self.attempts.forget(task.id);
                *task = self.cx.ledger.task(task.id)?;
            }
        }
        Ok(())
    }

    /// Notes that the task's action is under way.
    fn note_start(&mut self, next: &mut NextAction) -> Result<()> {
        let (task, action) = (&next.view.task, &next.action);
        tracing::info!(
            task = %task.name(),
            "it is {}, so next comes {}", task.state(), <&str>::from(action)
        );
        // Ending a surplus worker is not a step of its task, and never needs the user.
        if *action != Action::SettleSurplus {
            self.attempts.begin(&next.view, action, self.cx.ledger.cursor()?);
        }
        if *action == Action::Start
            && task.run.settings.as_ref().is_some_and(|it| it.machines.len() > 1)
        {
            self.tried.entry(task.name().clone()).or_default().push(next.machine.clone());
        }
        self.under_way.insert(task.id, action.clone());
        next.is_under_way = true;
        Ok(())
    }

    /// Carries out the action for these tasks, on a thread of its own.
    fn start<'scope>(
        &self,
        tasks: Vec<Task>,
        action: Action,
        machine: MachineName,
        scope: &'scope Scope<'scope, '_>,
    ) {
        let open_context = self.cx.opener();
        let result_sender = self.result_sender.clone();
        let waiters = self.cx.ledger.dir.waiters();
        let batch = self.policy.bounds.merge_batch;
        scope.spawn(move || {
            carry_out_all(open_context, tasks, (&action, &machine), batch, |task, result| {
                let _ = result_sender.send((task, result));
                wake_all(&waiters);
            });
        });
    }

    /// Whether the run waits for people now.
    fn stays(&self) -> bool {
        self.policy.when_stuck == WhenStuck::Stay && self.limit.is_none()
    }

    fn needs_person(&self) -> bool {
        self.decisions.iter().any(|next| next.need().is_some())
    }

    fn is_over(&self) -> bool {
        let will_move_on = |next: &NextAction| {
            next.is_under_way || matches!(next.action, Action::Wait | Action::AwaitCi)
        };
        !(self.decisions.iter().any(will_move_on) || (self.stays() && self.needs_person()))
    }

    /// How long to sleep unless woken. `quiet_for` is the time since the last wake-up.
    fn sleep_time(&self, quiet_for: Duration) -> Duration {
        let is_at_work = |next: &NextAction| {
            next.is_under_way || (next.action == Action::Wait && !next.view.task.is_at_rest())
        };
        let time = if self.decisions.iter().any(is_at_work) {
            RECHECK
        } else {
            let is_obstructed = self.decisions.iter().any(|next| next.view.task.is_obstructed());
            let longest = if is_obstructed { LONGEST_SLEEP_IF_OBSTRUCTED } else { LONGEST_SLEEP };
            (quiet_for / 4).min(longest).min(self.poller.time_to_next_poll()).max(RECHECK)
        };
        match self.policy.limits.time {
            Some(limit) if self.limit.is_none() => {
                time.min(limit.saturating_sub(self.meter.elapsed()))
            }
            _ => time,
        }
    }

    /// Why the run is over. A limit is the cause only if the run would otherwise have gone on.
    fn end(&self) -> RunEnd {
        let is_held_back = |next: &NextAction| {
            matches!(next.action, Action::Queue(_)) && next.view.task.awaits_run()
        };
        let would_go_on = self.decisions.iter().any(is_held_back)
            || (self.policy.when_stuck == WhenStuck::Stay && self.needs_person());
        self.limit.filter(|_| would_go_on).unwrap_or(RunEnd::Finished)
    }

    fn result(&self, end: RunEnd) -> RunResult {
        let (tasks, usage) = (self.decisions.clone(), self.meter.usage.clone());
        RunResult { tasks, end, time: self.meter.elapsed(), usage }
    }
}
