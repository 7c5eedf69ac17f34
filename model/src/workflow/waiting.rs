//! When `wait` returns, and with which tasks.

use crate::base::Cursor;
use crate::task::{State, Task};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Until {
    Any,
    All,
}

/// Whether the task came to its present rest, or fell silent, after the caller last heard.
pub fn is_news(task: &Task, after: Cursor) -> bool {
    (task.is_at_rest() || task.silence().is_some()) && task.rested_at > after
}

/// `more_will_start` stands for the planned tasks of a live run, which are not at rest.
pub fn is_over(tasks: &[Task], until: Until, after: Cursor, more_will_start: bool) -> bool {
    let mut news = tasks.iter().filter(|task| is_news(task, after));
    let worth_returning = match until {
        Until::Any => news.next().is_some(),
        Until::All => news.any(|task| task.state() == State::Waiting || task.silence().is_some()),
    };
    worth_returning || !(more_will_start || tasks.iter().any(|task| holds_up(task, after)))
}

/// A dialog or a held message that the caller knows of will pass once the person acts.
fn holds_up(task: &Task, after: Cursor) -> bool {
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
        assert!(is_over(&tasks, Until::Any, START, false));
        assert!(!is_over(&tasks, Until::All, START, false));
        assert!(!is_over(&tasks, Until::Any, tasks[1].rested_at, false));
    }

    #[test]
    fn a_prompt_is_heard_once_and_can_be_waited_through() {
        let asking = TaskBuilder::working().then(permission("rm x"));
        let heard = asking.cursor;
        assert!(is_over(
            &[asking.task.clone(), TaskBuilder::working().task],
            Until::All,
            START,
            false
        ));
        for until in [Until::Any, Until::All] {
            assert!(!is_over(std::slice::from_ref(&asking.task), until, heard, false));
        }
        assert!(is_news(&asking.clone().then(permission("rm y")).task, heard));
        assert!(is_news(&asking.then(DialogClosed).reply("Done?").task, heard));
    }

    #[test]
    fn it_returns_when_nothing_could_change() {
        let done = TaskBuilder::working().reply("FLEET_WORKER_DONE: x");
        assert!(!is_news(&done.task, done.cursor));
        assert!(is_over(std::slice::from_ref(&done.task), Until::Any, done.cursor, false));
        assert!(is_over(&[], Until::All, START, false));

        let held = done.send().then(DeliveryHeld("a draft".into()));
        assert!(is_over(std::slice::from_ref(&held.task), Until::All, START, false));
        assert!(!is_over(&[held.task], Until::All, held.cursor, false));
    }
}
