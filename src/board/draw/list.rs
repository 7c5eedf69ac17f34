//! Draws the list of tasks. A task's summary follows its columns, or goes on a second line if there
//! is too little room.

use fleet_model::text::{counted, cut};
use fleet_model::{Branch, Task, TaskName};
use jiff::Timestamp;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::{Paragraph, Widget};

use super::{frame, safe_line, tone_style, visible_rows};
use crate::board::mouse::Target;
use crate::board::state::{Board, ListRow, Page};
use crate::display::{self, Tone};
use crate::ops::context::View;
use crate::ops::worktree::Size;

const HEADINGS: [&str; 9] =
    ["TASK", "STATE", "VERDICT", "AGENT", "PROFILE", "MACHINE", "AGE", "DIFF", "BEHIND"];
const NAME_COLUMN: usize = 0;
const AGENT_COLUMN: usize = 3;
const PROFILE_COLUMN: usize = 4;
const MACHINE_COLUMN: usize = 5;
const AGE_COLUMN: usize = 6;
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

/// The width of each column. A column of width 0 is left out.
type Widths = [usize; HEADINGS.len()];
type Cells = [Line<'static>; HEADINGS.len()];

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
    let lines: usize = rows.map(|row| layout.height(board, board.view(row))).sum();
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
            "No tasks. Press n to start one."
        } else {
            "No task matches; esc shows all."
        };
        return Paragraph::new(why).block(frame).render(area, buffer);
    }
    let frame = frame
        .title_bottom(Line::from(format!(" {} of {count} ", selected + 1).dim()).right_aligned());
    let inner = frame.inner(area);
    let layout = ListLayout::of(board, placement, inner.width.into());
    let height_of = |index: usize| layout.height(board, board.view(&board.list[index]));
    let rows = visible_rows(
        count,
        selected,
        board.viewport.rows.start,
        usize::from(inner.height).saturating_sub(1),
        height_of,
    );
    let mut text = Text::from(layout.headings());
    board.viewport.targets.push((area, Target::List));
    for row in rows.clone() {
        let lines = layout.row(board, row);
        let place = Rect { y: inner.y + text.height() as u16, height: lines.len() as u16, ..area };
        board.viewport.targets.push((place.intersection(area), Target::Task(row)));
        text.extend(lines);
    }
    Paragraph::new(text).block(frame).render(area, buffer);
    board.viewport.rows = rows;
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
    fn height(&self, board: &Board, view: &View) -> usize {
        let is_important = view.task.alert().is_some()
            || !notes(board, view).is_empty()
            || (self.is_plan && dependencies(view).len() > 1);
        let is_cramped = is_important && self.room_for_summary() < ROOM_FOR_A_QUESTION;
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
        let mut summary = notes(board, view);
        summary.push(summary_of(board, view));
        if self.height(board, view) == 1 {
            first.extend(fit(summary, self.room_for_summary()));
            return vec![first];
        }
        // Continue the tree's vertical lines through the second line.
        let indent = format!("  {}  ", row.tree_lines.replace("├─", "│ ").replace("└─", "  "));
        let summary = fit(summary, self.width.saturating_sub(1 + indent.chars().count()));
        vec![first, [bar, indent.dim()].into_iter().chain(summary).collect()]
    }

    /// Returns `marks` followed by the cells, each cut or padded to its column's width.
    fn columns(&self, marks: Vec<Span<'static>>, cells: Cells) -> Line<'static> {
        let mut line = Line::from(marks);
        for (cell, width) in cells.into_iter().zip(self.widths).filter(|(_, width)| *width > 0) {
            let cell = Line::from(fit(cell.spans, width));
            let padding = width.saturating_sub(cell.width()) + GAP;
            line.extend(cell.spans);
            line.push_span(" ".repeat(padding));
        }
        line
    }
}

/// Cuts the spans so that together they take at most `room` columns.
fn fit(spans: Vec<Span<'static>>, mut room: usize) -> Vec<Span<'static>> {
    let cut_span = |span: Span| {
        let span = Span::styled(cut(&span.content, room), span.style);
        room = room.saturating_sub(span.width());
        span
    };
    spans.into_iter().map(cut_span).collect()
}

/// Returns the width of the marks and all columns, with a gap after each column.
fn total_width(widths: &Widths) -> usize {
    MARKS + widths.iter().filter(|width| **width > 0).map(|width| width + GAP).sum::<usize>()
}

/// Returns the columns' widths. A column that is empty in every row is left out. If the others do
/// not fit in `room`, the name, the profile and the machine are narrowed, and the agent and the age go.
fn widths(board: &Board, room: usize) -> Widths {
    let mut widths = Widths::default();
    for row in &board.list {
        for (column, cell) in cells(board, row).iter().enumerate().filter(|(_, it)| it.width() > 0)
        {
            widths[column] = widths[column].max(cell.width()).max(HEADINGS[column].len());
        }
    }
    widths[NAME_COLUMN] = widths[NAME_COLUMN].min(WIDEST_NAME);
    widths[PROFILE_COLUMN] = widths[PROFILE_COLUMN].min(WIDEST_PROFILE);
    for (column, narrowest) in [
        (NAME_COLUMN, 2 * NARROWEST_NAME),
        (PROFILE_COLUMN, NARROWEST_NAME),
        (AGENT_COLUMN, 0),
        (NAME_COLUMN, NARROWEST_NAME),
        (PROFILE_COLUMN, HEADINGS[PROFILE_COLUMN].len()),
        (MACHINE_COLUMN, HEADINGS[MACHINE_COLUMN].len()),
        (AGE_COLUMN, 0),
    ] {
        let excess = total_width(&widths).saturating_sub(room + GAP);
        widths[column] = match narrowest {
            0 if excess > 0 => 0,
            _ => widths[column].saturating_sub(excess).max(narrowest.min(widths[column])),
        };
    }
    widths
}

/// Returns the task's cells under `HEADINGS`.
fn cells(board: &Board, row: &ListRow) -> Cells {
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
    let behind = board.drifts.get(&task.id).map_or(0, |drift| drift.behind);
    [
        vec![row.tree_lines.clone().dim(), safe_line(&board.name(view)).into()].into(),
        Span::styled(task.state().to_string(), tone_style(Tone::of_state(task.state()))).into(),
        Span::styled(display::verdict(view), tone_style(Tone::of_verdict(view))).into(),
        safe_line(task.spec.agent.name()).into(),
        safe_line(if profile.is_default() { "" } else { &profile.0 }).into(),
        if task.is_far() { task.machine().to_string().into() } else { Line::default() },
        if is_recent { "<1m".into() } else { display::age(task.since).into() },
        size.into(),
        if behind > 0 { format!("↓{behind}").into() } else { Line::default() },
    ]
}

/// Returns the tasks that this task waits for in its run.
fn dependencies(view: &View) -> &[TaskName] {
    view.task.dependencies()
}

/// Returns what stands before a task's summary: its predicted conflicts, its unsent comments, and the
/// task that it is stacked on.
fn notes(board: &Board, view: &View) -> Vec<Span<'static>> {
    let conflicts = board.drifts.get(&view.task.id).map_or(&[][..], |drift| &drift.conflicts);
    let conflicts = (!conflicts.is_empty() && view.failed_merge().is_none())
        .then(|| format!("conflicts with {}", cut(&safe_line(&conflicts.join(", ")), 30)).red());
    let unsent = board.comments_of(view.task.id).len();
    let comments = (unsent > 0).then(|| counted(unsent, "unsent comment").yellow());
    let origin = view.task.origin_ref().and_then(Branch::of).filter(|_| !view.task.is_merged());
    let is_parent = |other: &&View| {
        let Task { spec, .. } = &other.task;
        Some(&spec.branch) == origin.as_ref()
            && spec.repo == view.task.spec.repo
            && !other.task.is_merged()
    };
    let parent =
        board.views.iter().find(is_parent).map(|it| format!("on {}", it.task.name()).dim());
    conflicts
        .into_iter()
        .chain(comments)
        .chain(parent)
        .flat_map(|note| [note, " · ".dim()])
        .collect()
}

/// Returns the text that ends a task's row.
fn summary_of(board: &Board, view: &View) -> Span<'static> {
    if let Some(action) = board.running_jobs.iter().find_map(|job| job.action_on(view.task.id)) {
        return action.progress_text().cyan().italic();
    }
    if view.task.alert().is_some() {
        return safe_line(&display::table_summary(view)).yellow();
    }
    // The tree shows a task below only one of its dependencies, so the summary names them all.
    let dependencies = dependencies(view);
    if board.page == Page::Plan && dependencies.len() > 1 {
        let names: Vec<_> = dependencies.iter().map(TaskName::as_str).collect();
        return format!("after {}", names.join(", ")).dim();
    }
    safe_line(&display::table_summary(view)).dim()
}
