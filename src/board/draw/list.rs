//! Draws the list of tasks. A task's summary follows its columns, or goes on a second line if there
//! is too little room.

use std::ops::Range;

use fleet_model::TaskName;
use fleet_model::text::cut;
use jiff::Timestamp;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::{Paragraph, Widget};

use super::{frame, safe_line, tone_style};
use crate::board::state::{Board, ListRow, Page};
use crate::display::{self, Tone};
use crate::ops::context::View;
use crate::ops::worktree::Size;

const HEADINGS: [&str; 6] = ["TASK", "STATE", "VERDICT", "PROFILE", "AGE", "DIFF"];
const NAME_COLUMN: usize = 0;
const PROFILE_COLUMN: usize = 3;
const GAP: usize = 2;
/// The width before the first column, for the selection's bar and the dot of a task that needs the
/// user.
const MARKS: usize = 3;
/// The width of the frame and its padding.
const SIDES: usize = 4;
/// The height of the frame and the headings.
const FRAME_AND_HEADINGS: u16 = 3;
/// With less room than this after the columns, an important summary gets a line of its own.
const ROOM_FOR_A_QUESTION: usize = 50;
const NARROWEST_NAME: usize = 12;
const WIDEST_NAME: usize = 44;
const WIDEST_PROFILE: usize = 18;

type Widths = [usize; HEADINGS.len()];

/// Where the list is in relation to the detail panel.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    /// The list has the board's whole width.
    AboveDetail,
    /// The list is narrow, so every summary goes on a second line.
    BesideDetail,
}

/// Returns the width that the list needs for its columns, without the summaries.
pub fn width(board: &Board) -> u16 {
    (total_width(&widths(board, usize::from(u16::MAX))) + SIDES - GAP) as u16
}

/// Returns the height that the whole list needs when it is above the detail panel.
pub fn height(board: &Board, width: u16) -> u16 {
    let inner_width = usize::from(width).saturating_sub(SIDES);
    let layout = ListLayout::of(board, Placement::AboveDetail, inner_width);
    // No terminal shows more tasks than this, and the limit keeps the sum within a `u16`.
    let rows = board.list.iter().take(500);
    let lines: usize = rows.map(|row| layout.height(board.view(row))).sum();
    lines as u16 + FRAME_AND_HEADINGS
}

/// Draws the list, and records which rows are visible in `board.viewport`.
pub fn draw(board: &mut Board, placement: Placement, area: Rect, buffer: &mut Buffer) {
    let count = board.list.len();
    let selected = board.selected_row();
    let mut frame = frame().title(format!(" {} ", board.page).bold());
    if !board.filter.value().is_empty() {
        frame = frame.title(format!(" /{} ", safe_line(board.filter.value())).yellow());
    }
    if count == 0 {
        let why = if board.views.is_empty() {
            "No tasks. Start one with `fleet spawn NAME --prompt TEXT`."
        } else {
            "No task matches; esc shows all."
        };
        return Paragraph::new(why.dim()).block(frame).render(area, buffer);
    }
    let frame = frame
        .title_bottom(Line::from(format!(" {} of {count} ", selected + 1).dim()).right_aligned());
    let inner = frame.inner(area);
    let layout = ListLayout::of(board, placement, inner.width.into());
    let height_of = |index: usize| layout.height(board.view(&board.list[index]));
    let rows = visible_rows(
        count,
        selected,
        board.viewport.rows.start,
        usize::from(inner.height).saturating_sub(1),
        height_of,
    );
    let mut text = Text::from(layout.headings());
    text.extend(rows.clone().flat_map(|row| layout.row(board, row)));
    Paragraph::new(text).block(frame).render(area, buffer);
    board.viewport.rows = rows;
}

/// Returns which of `count` rows to show in `room` lines. The rows include `selected`, fill the
/// room, and scroll as little as possible from `first`, the top row of the previous drawing.
fn visible_rows(
    count: usize,
    selected: usize,
    first: usize,
    room: usize,
    height: impl Fn(usize) -> usize,
) -> Range<usize> {
    // Counts how many of these rows fit, taken in order. One row is always shown.
    let fitting = |rows: &mut dyn Iterator<Item = usize>| {
        let ends = rows.scan(0, |used, row| {
            *used += height(row);
            Some(*used)
        });
        ends.take_while(|used| *used <= room).count().max(1)
    };
    let first_to_end_with = |last: usize| last + 1 - fitting(&mut (0..=last).rev());
    let first =
        first.min(first_to_end_with(count - 1)).clamp(first_to_end_with(selected), selected);
    first..first + fitting(&mut (first..count))
}

/// The measurements that all rows of the list share.
struct ListLayout {
    widths: Widths,
    /// The width inside the frame.
    width: usize,
    placement: Placement,
    /// Whether the Plan page is shown.
    is_plan: bool,
}

impl ListLayout {
    fn of(board: &Board, placement: Placement, width: usize) -> Self {
        Self { widths: widths(board, width), width, placement, is_plan: board.page == Page::Plan }
    }

    fn room_for_summary(&self) -> usize {
        self.width.saturating_sub(total_width(&self.widths))
    }

    /// Returns 2 if the task's summary goes on a line of its own, and otherwise 1.
    fn height(&self, view: &View) -> usize {
        let is_cramped = self.room_for_summary() < ROOM_FOR_A_QUESTION
            && (view.task.alert().is_some() || (self.is_plan && dependencies(view).len() > 1));
        if self.placement == Placement::BesideDetail || is_cramped { 2 } else { 1 }
    }

    fn headings(&self) -> Line<'static> {
        let mut line = self.columns(vec![" ".repeat(MARKS).into()], HEADINGS.map(Line::from));
        if self.placement == Placement::AboveDetail {
            line.push_span(cut("SUMMARY", self.room_for_summary()));
        }
        line.dim()
    }

    /// Returns the one or two lines of the task at `index` in the list.
    fn row(&self, board: &Board, index: usize) -> Vec<Line<'static>> {
        let row = &board.list[index];
        let view = board.view(row);
        let is_selected = index == board.selected_row();
        let bar = if is_selected { "▌".cyan() } else { " ".into() };
        let mut cells = cells(board, row);
        if is_selected && let Some(name) = cells[NAME_COLUMN].spans.last_mut() {
            name.style = Style::new().bold().cyan();
        }
        let mark = if view.task.alert().is_some() { "● ".yellow() } else { "  ".into() };
        let mut first = self.columns(vec![bar.clone(), mark], cells);
        let (summary, style) = summary(board, view);
        if self.height(view) == 1 {
            first.push_span(Span::styled(cut(&summary, self.room_for_summary()), style));
            return vec![first];
        }
        // Continue the tree's vertical lines through the second line.
        let indent = format!("  {}  ", row.tree_lines.replace("├─", "│ ").replace("└─", "  "));
        let summary = cut(&summary, self.width.saturating_sub(1 + indent.chars().count()));
        vec![first, Line::from(vec![bar, indent.dim(), Span::styled(summary, style)])]
    }

    /// Returns `marks` followed by the cells, each cut or padded to its column's width.
    fn columns(&self, marks: Vec<Span<'static>>, cells: [Line<'static>; 6]) -> Line<'static> {
        let mut line = Line::from(marks);
        for (cell, width) in cells.into_iter().zip(self.widths) {
            let mut room = width;
            for span in cell.spans {
                let span = Span::styled(cut(&span.content, room), span.style);
                room = room.saturating_sub(span.width());
                line.push_span(span);
            }
            line.push_span(" ".repeat(room + GAP));
        }
        line
    }
}

/// Returns the width of the marks and all columns, with a gap after each column.
fn total_width(widths: &Widths) -> usize {
    MARKS + widths.iter().map(|width| width + GAP).sum::<usize>()
}

/// Returns the columns' widths. If the columns do not fit in `room`, the name and the profile are
/// narrowed in turn, the name first.
fn widths(board: &Board, room: usize) -> Widths {
    let mut widths = HEADINGS.map(str::len);
    for row in &board.list {
        for (width, cell) in widths.iter_mut().zip(cells(board, row)) {
            *width = cell.width().max(*width);
        }
    }
    widths[NAME_COLUMN] = widths[NAME_COLUMN].min(WIDEST_NAME);
    widths[PROFILE_COLUMN] = widths[PROFILE_COLUMN].min(WIDEST_PROFILE);
    for (column, narrowest) in [
        (NAME_COLUMN, 2 * NARROWEST_NAME),
        (PROFILE_COLUMN, NARROWEST_NAME),
        (NAME_COLUMN, NARROWEST_NAME),
        (PROFILE_COLUMN, HEADINGS[PROFILE_COLUMN].len()),
    ] {
        let excess = total_width(&widths).saturating_sub(room + GAP);
        widths[column] = widths[column].saturating_sub(excess).max(narrowest.min(widths[column]));
    }
    widths
}

/// Returns the task's cells under `HEADINGS`.
fn cells(board: &Board, row: &ListRow) -> [Line<'static>; 6] {
    let view @ View { task, .. } = board.view(row);
    let profile = &task.spec.agent.profile.name;
    // An age in seconds would change the picture every second, so it is shown as "<1m".
    let is_recent = Timestamp::now().duration_since(task.since).as_secs() < 60;
    let size = match board.sizes.get(&task.id) {
        Some(Some(Size { added, removed, .. })) if added + removed > 0 => {
            vec![format!("+{added}").green(), format!(" -{removed}").red()]
        }
        _ => vec!["-".into()],
    };
    [
        vec![row.tree_lines.clone().dim(), safe_line(&board.name(view)).into()].into(),
        Span::styled(task.state().to_string(), tone_style(Tone::of_state(task.state()))).into(),
        Span::styled(display::verdict(view), tone_style(Tone::of_verdict(view))).into(),
        safe_line(if profile.is_default() { task.spec.agent.name() } else { &profile.0 }).into(),
        if is_recent { "<1m".into() } else { display::age(task.since).into() },
        size.into(),
    ]
}

/// Returns the tasks that this task waits for in its run.
fn dependencies(view: &View) -> &[TaskName] {
    view.task.dependencies()
}

/// Returns the text that follows a task's columns, and its style.
fn summary(board: &Board, view: &View) -> (String, Style) {
    if let Some(job) = board.running_jobs.iter().find(|job| job.task == view.task.id) {
        return (job.action.progress_text().into(), Style::new().cyan().italic());
    }
    if view.task.alert().is_some() {
        return (safe_line(&display::table_summary(view)), Style::new().yellow());
    }
    // The tree shows a task below only one of its dependencies, so the summary names them all.
    let dependencies = dependencies(view);
    if board.page == Page::Plan && dependencies.len() > 1 {
        let names: Vec<_> = dependencies.iter().map(TaskName::as_str).collect();
        return (format!("after {}", names.join(", ")), Style::new().dim());
    }
    (safe_line(&display::table_summary(view)), Style::new().dim())
}

#[cfg(test)]
mod tests {
    use super::visible_rows;

    #[test]
    fn the_window_follows_the_selection_and_no_further() {
        assert_eq!(visible_rows(200, 3, 0, 10, |_| 1), 0..10);
        assert_eq!(visible_rows(200, 10, 0, 10, |_| 1), 1..11);
        assert_eq!(visible_rows(200, 50, 120, 10, |_| 2), 50..55);
        assert_eq!(visible_rows(12, 11, 8, 10, |_| 1), 2..12);
        assert_eq!(visible_rows(3, 1, 0, 0, |_| 2), 1..2);
    }
}
