//! Finds the lessons that a repository's next brief gets.

use fleet_model::{Lesson, LessonChoice, limits};

use crate::error::Result;
use crate::ops::context::Context;
use crate::ops::recovery;

/// How many tasks are searched, so that a spawn stays quick if most lessons repeat or are dropped.
const TASKS_SEARCHED: usize = 50;

/// The lessons of the most recently merged tasks, newest first. Git is asked whether each merge
/// still stands, also for a retired task.
pub fn lessons(cx: &Context) -> Result<Vec<Lesson>> {
    let git_dir = cx.scope()?;
    let mut choice = LessonChoice::new(&cx.ledger.dropped_lessons(git_dir)?);
    let tasks = cx.ledger.merged_tasks_with_lessons(git_dir, TASKS_SEARCHED)?;
    for batch in tasks.chunks(limits::LESSONS_IN_BRIEF) {
        if choice.is_full() {
            break;
        }
        recovery::confirm_merges(cx, batch.to_vec())?.iter().for_each(|task| choice.offer(task));
    }
    Ok(choice.lessons)
}
