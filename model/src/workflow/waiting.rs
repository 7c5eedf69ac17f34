//! Decides when `fleet wait` returns, and which tasks it reports.

use crate::base::Cursor;
use crate::task::{State, Task};

/// How many of the tasks `fleet wait` waits for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Until {
    /// Return when any task comes to rest.
    Any,
    /// Return when all tasks are at rest, or sooner if a task opens a dialog or goes silent.
    All,
}

/// Whether the task came to rest or went silent after the event `after`, which is the last event
/// that the caller has been told of.
pub fn is_news(task: &Task, after: Cursor) -> bool {
    (task.is_at_rest() || task.silence().is_some()) && task.last_rest > after
}

/// Whether `fleet wait` should return, because it has something to report or because nothing could
/// change any more. `more_will_start` says that a live run has planned tasks still to start.
pub fn should_return(tasks: &[Task], until: Until, after: Cursor, more_will_start: bool) -> bool {
    let mut news = tasks.iter().filter(|task| is_news(task, after));
    let worth_returning = match until {
        Until::Any => news.next().is_some(),
        Until::All => news.any(|task| task.state() == State::Waiting || task.silence().is_some()),
    };
    let more_may_happen =
        more_will_start || tasks.iter().any(|task| is_worth_waiting_for(task, after));
    worth_returning || !more_may_happen
}

/// Whether the task may still produce news. That includes a task whose dialog or held message has
/// already been reported, since the task goes on once the user deals with that.
fn is_worth_waiting_for(task: &Task, after: Cursor) -> bool {
    let awaits_person = task.state() == State::Waiting
        || (task.live_worker().is_some() && !task.messages.queue.is_empty());
    !task.is_at_rest() || (awaits_person && !is_news(task, after))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::WorkerEvent::{DeliveryHeld, DialogClosed};
    use crate::testing::{TaskBuilder, permission};

    const START: Cursor = Cursor(0);

    #[test]
    fn any_returns_at_the_first_rest_and_all_at_the_last() {
        let tasks = [
            TaskBuilder::working().task,
            TaskBuilder::working().reply("FLEET_WORKER_DONE: x").task,
        ];
        assert!(should_return(&tasks, Until::Any, START, false));
        assert!(!should_return(&tasks, Until::All, START, false));
        assert!(!should_return(&tasks, Until::Any, tasks[1].last_rest, false));
    }

    #[test]
    fn a_prompt_is_reported_once_and_can_be_waited_through() {
        let asking = TaskBuilder::working().then(permission("rm x"));
        let reported = asking.cursor;
        assert!(should_return(
            &[asking.task.clone(), TaskBuilder::working().task],
            Until::All,
            START,
            false
        ));
        for until in [Until::Any, Until::All] {
            assert!(!should_return(std::slice::from_ref(&asking.task), until, reported, false));
        }
        assert!(is_news(&asking.clone().then(permission("rm y")).task, reported));
        assert!(is_news(&asking.then(DialogClosed).reply("Done?").task, reported));
    }

    #[test]
    fn wait_returns_when_nothing_could_change() {
        let done = TaskBuilder::working().reply("FLEET_WORKER_DONE: x");
        assert!(!is_news(&done.task, done.cursor));
        assert!(should_return(std::slice::from_ref(&done.task), Until::Any, done.cursor, false));
        assert!(should_return(&[], Until::All, START, false));

        let held = done.send().then(DeliveryHeld("a draft".into()));
        assert!(should_return(std::slice::from_ref(&held.task), Until::All, START, false));
        assert!(!should_return(&[held.task], Until::All, held.cursor, false));
    }
}
