//! Carries out each task's next action until nothing more can move.
//!
//! The driver keeps nothing that matters in memory, so a run that was killed simply continues.

use std::collections::HashMap;
use std::sync::mpsc;

use fleet_model::{Action, Choices, Task, TaskId};

use super::attempts::Attempts;
use super::next::{Next, RunPolicy, decide_actions};
use super::pr_poller::PrPoller;
use super::start::start_planned;
use crate::error::Result;
use crate::ledger::RECHECK;
use crate::ops::context::{Context, RunLock, View};
use crate::ops::merge::{self, MergeRequest};
use crate::ops::review::{self, OnFailure};
use crate::ops::{goal, landing, lookup, retire, tickets, worker};

pub trait RunObserver {
    fn show(&mut self, tasks: &[Next]);
    /// Ctrl-C is about to end the program.
    fn interrupted(&mut self);
}

pub fn drive(
    cx: &Context,
    ids: &[TaskId],
    policy: RunPolicy,
    observer: &mut dyn RunObserver,
    _held: &RunLock,
) -> Result<Vec<Next>> {
    let members =
        || lookup::up_to_date(cx, ids.iter().map(|id| cx.ledger.task(*id)).collect::<Result<_>>()?);
    cx.freeze_project_settings()?;
    landing::refresh_prs(cx, members()?, true)?;
    let mut poller = PrPoller::every(cx.users_config()?.ship.poll);
    let wake_pipe = cx.ledger.listen()?;
    let interrupt = cx.caller.cancellation.defer();
    interrupt.wake_on_cancel(&wake_pipe)?;
    let (finished, results) = mpsc::channel();
    let mut under_way: HashMap<TaskId, Action> = HashMap::new();
    let mut attempts = Attempts::default();
    let state = &cx.ledger.dir;
    let last = std::thread::scope(|threads| {
        loop {
            if interrupt.arrived() {
                observer.interrupted();
                drop(interrupt);
                unreachable!("the signal has ended the program");
            }
            // Before the ledger is read, or a finished action could be taken for one still due.
            for (id, result) in results.try_iter() {
                under_way.remove(&id);
                attempts.end(&cx.caller, id, result);
            }
            let tasks = members()?;
            poller.poll_if_due(&tasks, cx);
            let mut all = decide_actions(cx, tasks, policy, |view, action| {
                match under_way.get(&view.task.id) {
                    Some(action) => (action.clone(), true),
                    None => (attempts.overrule(view, action), false),
                }
            })?;
            for next in all.iter_mut().filter(|it| it.action.is_for_fleet() && !it.is_under_way) {
                let (task, action, finished) =
                    (next.view.task.clone(), next.action.clone(), finished.clone());
                tracing::info!(task = %task.name(), "it is {}, so next comes {}", task.state(), <&str>::from(&action));
                attempts.begin(&next.view, &action);
                under_way.insert(task.id, action.clone());
                next.is_under_way = true;
                let open = cx.opener();
                threads.spawn(move || {
                    let result = open().and_then(|cx| carry_out(&cx, &task, &action));
                    log_result(&task, &action, &result);
                    let _ = finished.send((task.id, result));
                    crate::system::wake_pipe::wake_all(&state.waiters());
                });
            }
            observer.show(&all);
            if !all.iter().any(|next| {
                next.is_under_way || matches!(next.action, Action::Wait | Action::AwaitCi)
            }) {
                return Ok(all);
            }
            wake_pipe.wait(Some(RECHECK));
        }
    });
    last.and_then(|all: Vec<Next>| {
        all.iter()
            .try_for_each(|it| worker::remove_finished_helper(cx, &it.view.task))
            .map(|()| all)
    })
}

/// Returns the reason if the action was refused.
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
        Action::Direct(next) => return goal::make_move(cx, task, next),
        Action::Unpark => tickets::unpark(cx, task)?,
        Action::Resume => worker::resume(cx, task, false)?.0,
        Action::Settle => worker::settle(cx, task, false)?,
        Action::Retire => retire::retire(cx, task, false)?,
        Action::Wait
        | Action::AwaitCi
        | Action::Queue(_)
        | Action::Stranded(_)
        | Action::Ask(_)
        | Action::Nothing => return Ok(None),
    };
    Ok(view.refusal)
}

/// A refusal may quote the worker, so the log has only the fact of it.
fn log_result(task: &Task, action: &Action, result: &Result<Option<String>>) {
    let (task, action) = (task.name(), <&str>::from(action));
    match result {
        Ok(None) => tracing::info!(%task, "{action} is finished"),
        Ok(Some(_)) => tracing::warn!(%task, "{action} was refused"),
        Err(error) => tracing::warn!(%task, "{action} failed: {}", crate::log::describe(error)),
    }
}
