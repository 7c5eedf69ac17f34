//! Collects the `LESSON:` lines of the replies for a task.

use super::Task;
use crate::base::{labels, limits};

impl Task {
    /// Keeps the reply's lessons that the task does not have yet, up to [`limits::LESSONS`].
    pub(super) fn record_lessons(&mut self, reply: &str) {
        for lesson in labels::lessons(reply) {
            if self.run.lessons.len() < limits::LESSONS && !self.run.lessons.contains(&lesson) {
                self.run.lessons.push(lesson);
            }
        }
    }
}
