//! The driver: the loop that carries out each task's next action until nothing more can move.
//!
//! Each action runs on a thread of its own, and a task has one action under way at most. Everything
//! that matters is in the ledger, so a run that was killed continues when it is started again.

use std::collections::HashMap;
use std::sync::mpsc;
use std::thread;

use fleet_model::{Action, Choices, Task, TaskId};

use super::attempts::Attempts;
use super::next::{NextAction, RunPolicy, decide_actions};
use super::pr_poller::PrPoller;
use super::start::start_planned;
use crate::error::Result;
use crate::ledger::RECHECK;
use crate::log;
use crate::ops::context::{Context, DriverLock, View};
use crate::ops::landing::PrRefresh;
use crate::ops::merge::{self, MergeRequest};
use crate::ops::recovery::RetireMode;
use crate::ops::review::{self, OnFailure};
use crate::ops::worker::{EndWorker, Restart};
use crate::ops::{goal, landing, lookup, retire, tickets, worker};
use crate::system::wake_pipe::wake_all;

/// Shows a run's progress to the user.
pub trait RunObserver {
    /// Called on each pass of the driver's loop, whether or not anything has changed.
    fn show(&mut self, tasks: &[NextAction]);
    /// Called just before Ctrl-C ends the program.
    fn interrupted(&mut self);
}

/// Drives the tasks `ids` until each is finished or cannot move without the user. Returns the last
/// decision for each task. Ctrl-C ends the program, and leaves the workers running.
pub fn drive(
    cx: &Context,
    ids: &[TaskId],
    policy: RunPolicy,
    observer: &mut dyn RunObserver,
    _held: &DriverLock,
) -> Result<Vec<NextAction>> {
    let read_tasks =
        || lookup::up_to_date(cx, ids.iter().map(|id| cx.ledger.task(*id)).collect::<Result<_>>()?);
    cx.freeze_project_settings()?;
    landing::refresh_prs(cx, read_tasks()?, PrRefresh::All)?;
    let mut poller = PrPoller::every(cx.users_config()?.ship.poll);
    let wake_pipe = cx.ledger.listen()?;
    let interrupt = cx.caller.cancellation.defer();
    interrupt.wake_on_cancel(&wake_pipe)?;
    let (result_sender, results) = mpsc::channel();
    let mut under_way: HashMap<TaskId, Action> = HashMap::new();
    let mut attempts = Attempts::default();
    let state = &cx.ledger.dir;
    let last_decisions = thread::scope(|scope| -> Result<Vec<NextAction>> {
        loop {
            if interrupt.is_cancelled() {
                observer.interrupted();
                // Dropping the guard delivers the signal that it deferred.
                drop(interrupt);
                unreachable!("the signal has ended the program");
            }
            // Collect the results before reading the ledger. In the other order, an action could
            // finish in between, look as if it were still due, and be carried out twice.
            for (id, result) in results.try_iter() {
                under_way.remove(&id);
                attempts.end(&cx.caller, id, result);
            }
            let tasks = read_tasks()?;
            poller.poll_if_due(&tasks, cx);
            let mut decisions = decide_actions(cx, tasks, policy, |view, action| match under_way
                .get(&view.task.id)
            {
                Some(action) => (action.clone(), true),
                None => (attempts.overrule(view, action), false),
            })?;
            for next in &mut decisions {
                if next.is_under_way || !next.action.is_actionable() {
                    continue;
                }
                let (task, action) = (next.view.task.clone(), next.action.clone());
                tracing::info!(
                    task = %task.name(),
                    "it is {}, so next comes {}", task.state(), <&str>::from(&action)
                );
                attempts.begin(&next.view, &action);
                under_way.insert(task.id, action.clone());
                next.is_under_way = true;
                let open_context = cx.opener();
                let result_sender = result_sender.clone();
                scope.spawn(move || {
                    let result = open_context().and_then(|cx| carry_out(&cx, &task, &action));
                    log_result(&task, &action, &result);
                    let _ = result_sender.send((task.id, result));
                    wake_all(&state.waiters());
                });
            }
            observer.show(&decisions);
            if !decisions.iter().any(will_move_on) {
                return Ok(decisions);
            }
            wake_pipe.wait(Some(RECHECK));
        }
    })?;
    for next in &last_decisions {
        worker::remove_finished_helper(cx, &next.view.task)?;
    }
    Ok(last_decisions)
}

/// Returns whether the task will change without the user, so that the run has to go on.
fn will_move_on(next: &NextAction) -> bool {
    next.is_under_way || matches!(next.action, Action::Wait | Action::AwaitCi)
}

/// Calls the operation that performs `action`. Returns the reason if the action was refused.
fn carry_out(cx: &Context, task: &Task, action: &Action) -> Result<Option<String>> {
    let view: View = match action {
        Action::Draft => return review::start_planner(cx, task).map(|_| None),
        Action::Start => return start_planned(cx, task).map(|_| None),
        Action::Verify => review::gather_evidence(cx, task, OnFailure::RunAgain)?,
        Action::Review => review::start_review(cx, task, &Choices::default(), None)?,
        Action::Merge => merge::merge_task(cx, task, &MergeRequest::default())?,
        Action::Repair(_) | Action::GiveUp(_) => landing::send_back(cx, task)?.0,
        Action::Ship => landing::ship(cx, task, None)?,
        Action::MergePull => landing::merge_pr(cx, task, false)?,
        Action::Post => return tickets::update_ticket(cx, task).map(|_| None),
        Action::Goal(next) => return goal::make_move(cx, task, next),
        Action::Unpark => tickets::unpark(cx, task)?,
        Action::Resume => worker::resume(cx, task, Restart::KeepConversation)?.0,
        Action::Settle | Action::SettleSurplus => worker::settle(cx, task, EndWorker::IfUnused)?,
        Action::Suspend => worker::suspend(cx, task)?,
        Action::Retire => retire::retire(cx, task, RetireMode::IfSafe)?,
        Action::Wait
        | Action::AwaitCi
        | Action::Queue(_)
        | Action::Stranded(_)
        | Action::Ask(_)
        | Action::Nothing => return Ok(None),
    };
    Ok(view.refusal)
}

/// Logs how an action ended. A refusal's reason is left out, because it may quote the worker.
fn log_result(task: &Task, action: &Action, result: &Result<Option<String>>) {
    let (task, action) = (task.name(), <&str>::from(action));
    match result {
        Ok(None) => tracing::info!(%task, "{action} is finished"),
        Ok(Some(_)) => tracing::warn!(%task, "{action} was refused"),
        Err(error) => tracing::warn!(%task, "{action} failed: {}", log::describe(error)),
    }
}
