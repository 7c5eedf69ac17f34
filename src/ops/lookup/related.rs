//! Finds what belongs to a task: its request, its helper, its goal and its ticket.

use fleet_model::goal::{Goal, Seat};
use fleet_model::{Cursor, Event, HelperJob, MessageId, Number, Role, Task, TaskRequest};

use crate::briefs;
use crate::error::{Code, Error, IoContext, Result};
use crate::ledger::Ledger;
use crate::ops::context::Context;
use crate::ops::recovery;

pub fn request_of(ledger: &Ledger, task: &Task) -> Result<TaskRequest> {
    match task.run.request.map(|cursor| ledger.event(cursor)).transpose()? {
        Some(Event::Planned { order, .. }) => Ok(*order),
        _ => Err(Error::new(Code::Ledger, format!("the order for {} is missing", task.name()))),
    }
}

/// The task whose pane stands for this one now: its aide's, while that is at work.
pub fn visible_task(ledger: &Ledger, task: &Task) -> Result<Task> {
    task.running_helper().map_or(Ok(task.clone()), |helper_job| ledger.task(helper_job.helper))
}

pub fn helper_reply(ledger: &Ledger, end: Cursor) -> Result<Option<String>> {
    match ledger.event(end)? {
        Event::HelperEnded { reply, .. } => Ok(reply),
        _ => Ok(None),
    }
}

/// Adds what each task's reviewers and planners spent to its own.
pub fn with_helper_tokens(cx: &Context, mut tasks: Vec<Task>) -> Result<Vec<Task>> {
    for helper in cx.ledger.tasks(Some(cx.scope()?), true)? {
        let Some(terms) = &helper.spec.helper else { continue };
        let served = tasks.iter_mut().find(|task| task.id == terms.serves);
        served
            .into_iter()
            .for_each(|task| task.accounts.spending.extend(helper.accounts.spending.clone()));
    }
    Ok(tasks)
}

/// The user's own words, in the brief and in each follow-up.
pub fn all_asked(ledger: &Ledger, task: &Task) -> Result<Vec<String>> {
    let words = |message: &MessageId| {
        let path = ledger.task_dir(task).message(*message);
        Ok(briefs::own_words(&std::fs::read_to_string(&path).at("read", &path)?).into())
    };
    [MessageId::BRIEF]
        .iter()
        .chain(&task.messages.followups)
        .filter(|message| **message >= task.messages.asked_from)
        .map(words)
        .collect()
}

/// The latest review that has ended, and the reviewer's whole reply.
pub fn latest_review<'a>(
    ledger: &Ledger,
    task: &'a Task,
) -> Result<Option<(&'a HelperJob, Option<String>)>> {
    let mut reviews =
        task.helpers.latest.iter().chain(&task.helpers.review).filter(|it| it.role == Role::Review);
    let ended = reviews.find_map(|review| Some((review, review.end.as_ref()?.event)));
    ended.map(|(review, end)| Ok((review, helper_reply(ledger, end)?))).transpose()
}

pub fn is_in_live_goal(ledger: &Ledger, task: &Task) -> Result<bool> {
    let advisor = task
        .is_of_goal()
        .then(|| ledger.find(&task.spec.repo.git_dir, Seat::advisor().task_name().as_str()));
    Ok(advisor.transpose()?.flatten().is_some_and(|advisor| advisor.live_goal().is_some()))
}

/// The advisor of the repository's latest goal.
pub fn current_advisor(cx: &Context) -> Result<Task> {
    find_advisor(cx)?.ok_or_else(|| {
        Error::new(Code::NoGoal, "this repository has no goal")
            .hint("start one with `fleet goal start TEXT`")
    })
}

pub fn find_advisor(cx: &Context) -> Result<Option<Task>> {
    let found = cx.ledger.find(&cx.repo()?.git_dir, Seat::advisor().task_name().as_str())?;
    Ok(found
        .filter(|task| task.goal.is_some())
        .map(|task| recovery::recover(cx, task))
        .transpose()?
        .flatten())
}

pub fn goal_of(advisor: &Task) -> &Goal {
    advisor.goal.as_deref().expect("an advisor has a goal")
}

/// The ticket's latest task.
pub fn task_of_ticket(cx: &Context, number: Number) -> Result<Option<Task>> {
    let task = cx.ledger.find(&cx.repo()?.git_dir, number.task_name().as_str())?;
    Ok(task.filter(|task| task.ticket().is_some()))
}
