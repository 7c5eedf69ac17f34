//! Collects the `LESSON:` lines of the replies for a task, and chooses those that later briefs get.

use std::collections::HashSet;
use std::fmt;
use std::str::FromStr;

use serde::{Serialize, Serializer};

use super::Task;
use crate::base::{TaskId, TaskName, labels, limits};

/// A lesson of a merged task. Users' scripts depend on its JSON form.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Lesson {
    pub id: LessonId,
    pub text: String,
    pub task: TaskName,
}

/// Identifies a lesson by its task and its place among that task's lessons, as in `L12.1`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LessonId {
    pub task: TaskId,
    number: usize,
}

impl fmt::Display for LessonId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "L{}.{}", self.task, self.number)
    }
}

impl Serialize for LessonId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl FromStr for LessonId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let (task, number) = text.strip_prefix(['L', 'l'])?.split_once('.')?;
            Some(Self { task: task.parse().ok()?, number: number.parse().ok()? })
        };
        parse().ok_or_else(|| format!("{text:?} is not the id of a lesson, such as L12.1"))
    }
}

/// Chooses the lessons for a brief, from tasks that are offered in order of preference.
pub struct LessonChoice {
    pub lessons: Vec<Lesson>,
    /// The words of every lesson that is chosen or dropped.
    seen: HashSet<String>,
}

impl LessonChoice {
    /// `dropped` has the texts that the user has dropped, which stay out whoever says them again.
    pub fn new(dropped: &[String]) -> Self {
        Self { lessons: Vec::new(), seen: dropped.iter().map(|text| words(text)).collect() }
    }

    pub fn is_full(&self) -> bool {
        self.lessons.len() >= limits::LESSONS_IN_BRIEF
    }

    /// Takes the task's new lessons, if the task is merged and there is room.
    pub fn offer(&mut self, task: &Task) {
        if !task.is_merged() {
            return;
        }
        let room = limits::LESSONS_IN_BRIEF - self.lessons.len();
        let new = (1..).zip(&task.run.lessons).filter(|(_, text)| self.seen.insert(words(text)));
        for (number, text) in new.take(room.min(limits::LESSONS_FROM_ONE_TASK)) {
            let id = LessonId { task: task.id, number };
            self.lessons.push(Lesson { id, text: text.clone(), task: task.name().clone() });
        }
    }
}

/// A lesson without what does not tell it from another: case, backticks and the closing stop.
fn words(lesson: &str) -> String {
    lesson.to_lowercase().replace('`', "").trim_end_matches(['.', '!', ' ']).into()
}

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
