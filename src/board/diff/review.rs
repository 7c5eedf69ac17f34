//! The diff that the user is reading: its rows, the cursor, and where each comment belongs. This file
//! does no I/O.

use fleet_model::TaskId;

use super::comments::{Anchor, Comment};
use super::patch::{LineKind, Patch, PatchLine};

/// The rows are the outdated comments, followed by the lines of the patch.
pub struct Review {
    pub task: TaskId,
    pub patch: Patch,
    /// The comments whose lines are no longer in the patch.
    outdated: Vec<Comment>,
    /// The other comments, each with the index of its line.
    placed: Vec<(usize, Comment)>,
    /// The selected row.
    pub cursor: usize,
    /// The first row on the screen. Drawing adjusts it to keep the cursor in view.
    pub top: usize,
}

pub enum Row<'a> {
    Outdated(&'a Comment),
    /// An index in the patch's lines.
    Line(usize),
}

impl Review {
    /// Opens a patch with the cursor on its first change.
    pub fn new(task: TaskId, patch: Patch, comments: &[Comment]) -> Self {
        let cursor = patch.lines.iter().position(PatchLine::is_change).unwrap_or(0);
        let mut review =
            Self { task, patch, outdated: Vec::new(), placed: Vec::new(), cursor, top: 0 };
        review.place(comments);
        review
    }

    /// Takes a newer patch. The cursor stays with its line, at the same height on the screen.
    pub fn replace_patch(&mut self, patch: Patch, comments: &[Comment]) {
        if self.patch.lines.is_empty() {
            *self = Self::new(self.task, patch, comments);
            return;
        }
        let moved = self.anchor().and_then(|anchor| anchor.find_in(&patch));
        self.patch = patch;
        if let Some(index) = moved {
            let steps = (self.outdated.len() + index) as isize - self.cursor as isize;
            self.scroll(steps);
        }
        self.place(comments);
    }

    /// Finds the line of each comment.
    pub fn place(&mut self, comments: &[Comment]) {
        let line = self.cursor.checked_sub(self.outdated.len());
        (self.outdated, self.placed) = Default::default();
        for comment in comments.iter().cloned() {
            match comment.anchor.find_in(&self.patch) {
                Some(index) => self.placed.push((index, comment)),
                None => self.outdated.push(comment),
            }
        }
        self.select(line.map_or(self.cursor, |line| self.outdated.len() + line));
    }

    pub fn row_count(&self) -> usize {
        self.outdated.len() + self.patch.lines.len()
    }

    pub fn row(&self, row: usize) -> Row<'_> {
        self.outdated.get(row).map_or_else(|| Row::Line(row - self.outdated.len()), Row::Outdated)
    }

    /// Returns the comments that are drawn in this row.
    pub fn comments_in(&self, row: usize) -> Vec<&Comment> {
        match self.row(row) {
            Row::Outdated(comment) => vec![comment],
            Row::Line(index) => {
                self.placed.iter().filter(|(line, _)| *line == index).map(|(_, it)| it).collect()
            }
        }
    }

    pub fn has_comments_in_file(&self, file: usize) -> bool {
        self.placed.iter().any(|(line, _)| self.patch.lines[*line].file == file)
    }

    /// Returns the line under the cursor. `None` on a heading.
    pub fn anchor(&self) -> Option<Anchor> {
        match self.row(self.cursor) {
            Row::Outdated(comment) => Some(comment.anchor.clone()),
            Row::Line(index) => Anchor::at(&self.patch, index),
        }
    }

    /// Returns the index of the file that the cursor is in.
    pub fn file(&self) -> Option<usize> {
        Some(self.patch.lines.get(self.cursor.checked_sub(self.outdated.len())?)?.file)
    }

    /// Returns the path of the cursor's file, and the nearest line that the file still has.
    pub fn place_to_edit(&self) -> Option<(&str, usize)> {
        let file = &self.patch.files[self.file()?];
        let (above, below) = self.patch.lines[file.lines.clone()]
            .split_at(self.cursor - self.outdated.len() - file.lines.start);
        let nearest = below
            .iter()
            .chain(above.iter().rev())
            .find(|line| matches!(line.kind, LineKind::Added | LineKind::Unchanged));
        Some((&file.path, nearest.map_or(1, |line| line.number)))
    }

    /// Puts the cursor on a row, or on the last row if `row` is past the end.
    pub fn select(&mut self, row: usize) {
        self.cursor = row.min(self.row_count().saturating_sub(1));
    }

    pub fn move_cursor(&mut self, rows: isize) {
        self.select(self.cursor.saturating_add_signed(rows));
    }

    /// Moves the screen and the cursor together.
    pub fn scroll(&mut self, rows: isize) {
        self.top = self.top.saturating_add_signed(rows);
        self.move_cursor(rows);
    }

    /// Scrolls to a file's heading, and puts the cursor on its first change.
    pub fn select_file(&mut self, file: usize) {
        let Some(file) = self.patch.files.get(file) else { return };
        let is_change = |index: &usize| self.patch.lines[*index].is_change();
        let first_change = file.lines.clone().find(is_change).unwrap_or(file.lines.start);
        self.top = self.outdated.len() + file.lines.start;
        self.cursor = self.outdated.len() + first_change;
    }

    /// Goes to the next file, or to the previous file if `step` is -1.
    pub fn step_file(&mut self, step: isize) {
        self.select_file(self.file().map_or(0, |file| file.saturating_add_signed(step)));
    }

    pub fn select_next_change(&mut self) {
        let next = self.starts_of_changes().find(|row| *row > self.cursor);
        self.cursor = next.unwrap_or(self.cursor);
    }

    pub fn select_previous_change(&mut self) {
        let previous = self.starts_of_changes().rfind(|row| *row < self.cursor);
        self.cursor = previous.unwrap_or(self.cursor);
    }

    /// Returns the first row of each run of added or removed lines.
    fn starts_of_changes(&self) -> impl DoubleEndedIterator<Item = usize> {
        let pairs = self.patch.lines.windows(2).enumerate();
        pairs
            .filter(|(_, pair)| !pair[0].is_change() && pair[1].is_change())
            .map(|(index, _)| self.outdated.len() + index + 1)
    }

    /// Goes to the next comment, and from the last to the first.
    pub fn select_next_comment(&mut self) {
        let placed = self.placed.iter().map(|(line, _)| self.outdated.len() + line);
        let rows = (0..self.outdated.len()).chain(placed);
        self.cursor = rows.min_by_key(|row| (*row <= self.cursor, *row)).unwrap_or(self.cursor);
    }
}
