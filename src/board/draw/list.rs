//! The list of tasks. What a task asks or says follows its columns, or has a line of its own.

use jiff::Timestamp;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::{Paragraph, Widget};

use super::{coloured, flat, frame};
use crate::board::state::{Board, Listed, Page};
use crate::display::{self, Tone};
use crate::ops::context::View;
use crate::ops::worktree::Size;
use fleet_model::text::cut;

const HEADINGS: [&str; 6] = ["TASK", "STATE", "VERDICT", "PROFILE", "AGE", "DIFF"];
const GAP: usize = 2;
/// The selection's bar, and the mark of a task that needs the person.
const MARKS: usize = 3;
/// The frame and its padding.
const SIDES: usize = 4;
const ROOM_FOR_A_QUESTION: usize = 50;
const NARROWEST_NAME: usize = 12;
const WIDEST_NAME: usize = 44;
const WIDEST_PROFILE: usize = 18;

type Widths = [usize; HEADINGS.len()];

/// What the columns need, without the summaries.
pub fn width(board: &Board) -> u16 {
    (extent(&widths(board, usize::from(u16::MAX))) + SIDES - GAP) as u16
}

/// What the whole list needs above the detail.
pub fn height(board: &Board, width: u16) -> u16 {
    let shape = Shape::of(board, false, usize::from(width).saturating_sub(SIDES));
    board.list.iter().take(500).map(|listed| shape.height(board.view(listed))).sum::<usize>() as u16
        + 3
}

pub fn draw(board: &mut Board, is_beside: bool, area: Rect, buffer: &mut Buffer) {
    let (count, place) = (board.list.len(), board.place_of_selection());
    let mut frame = frame().title(format!(" {} ", board.page).bold());
    if !board.filter.value().is_empty() {
        frame = frame.title(format!(" /{} ", flat(board.filter.value())).yellow());
    }
    if count == 0 {
        let why = match board.views.is_empty() {
            true => "No tasks. Start one with `fleet spawn NAME --prompt TEXT`.",
            false => "No task matches; esc shows all.",
        };
        return Paragraph::new(why.dim()).block(frame).render(area, buffer);
    }
    let frame =
        frame.title_bottom(Line::from(format!(" {} of {count} ", place + 1).dim()).right_aligned());
    let inner = frame.inner(area);
    let shape = Shape::of(board, is_beside, inner.width.into());
    let height_of = |place: usize| shape.height(board.view(&board.list[place]));
    let rows = window(
        count,
        place,
        board.viewport.rows.start,
        usize::from(inner.height).saturating_sub(1),
        height_of,
    );
    let mut text = Text::from(shape.headings());
    text.extend(rows.clone().flat_map(|row| shape.row(board, row)));
    Paragraph::new(text).block(frame).render(area, buffer);
    board.viewport.rows = rows;
}

/// The rows in sight: they include `selected`, fill the room, and move no further than they must.
fn window(
    count: usize,
    selected: usize,
    first: usize,
    room: usize,
    height: impl Fn(usize) -> usize,
) -> std::ops::Range<usize> {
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

struct Shape {
    widths: Widths,
    width: usize,
    is_beside: bool,
    is_plan: bool,
}

impl Shape {
    fn of(board: &Board, is_beside: bool, width: usize) -> Self {
        Self { widths: widths(board, width), width, is_beside, is_plan: board.page == Page::Plan }
    }

    fn room_for_summary(&self) -> usize {
        self.width.saturating_sub(extent(&self.widths))
    }

    fn height(&self, view: &View) -> usize {
        let is_cramped = self.room_for_summary() < ROOM_FOR_A_QUESTION
            && (view.task.alert().is_some() || (self.is_plan && after(view).len() > 1));
        if self.is_beside || is_cramped { 2 } else { 1 }
    }

    fn headings(&self) -> Line<'static> {
        let mut line = self.columns(vec![" ".repeat(MARKS).into()], HEADINGS.map(Line::from));
        if !self.is_beside {
            line.push_span(cut("SUMMARY", self.room_for_summary()));
        }
        line.dim()
    }

    fn row(&self, board: &Board, place: usize) -> Vec<Line<'static>> {
        let (listed, is_selected) = (&board.list[place], place == board.place_of_selection());
        let (view, bar) = (board.view(listed), if is_selected { "▌".cyan() } else { " ".into() });
        let mut cells = cells(board, listed);
        if is_selected {
            cells[0]
                .spans
                .last_mut()
                .into_iter()
                .for_each(|name| name.style = Style::new().bold().cyan());
        }
        let mark = if view.task.alert().is_some() { "● ".yellow() } else { "  ".into() };
        let mut first = self.columns(vec![bar.clone(), mark], cells);
        let (summary, style) = summary(board, view);
        if self.height(view) == 1 {
            first.push_span(Span::styled(cut(&summary, self.room_for_summary()), style));
            return vec![first];
        }
        let indent = format!("  {}  ", listed.branches.replace("├─", "│ ").replace("└─", "  "));
        let summary = cut(&summary, self.width.saturating_sub(1 + indent.chars().count()));
        vec![first, Line::from(vec![bar, indent.dim(), Span::styled(summary, style)])]
    }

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

fn extent(widths: &Widths) -> usize {
    MARKS + widths.iter().map(|width| width + GAP).sum::<usize>()
}

/// Where they do not all fit, the name gives way first, and then the profile.
fn widths(board: &Board, room: usize) -> Widths {
    let mut widths = HEADINGS.map(str::len);
    for listed in &board.list {
        for (width, cell) in widths.iter_mut().zip(cells(board, listed)) {
            *width = cell.width().max(*width);
        }
    }
    (widths[0], widths[3]) = (widths[0].min(WIDEST_NAME), widths[3].min(WIDEST_PROFILE));
    for (column, narrowest) in
        [(0, 2 * NARROWEST_NAME), (3, NARROWEST_NAME), (0, NARROWEST_NAME), (3, HEADINGS[3].len())]
    {
        let excess = extent(&widths).saturating_sub(room + GAP);
        widths[column] = widths[column].saturating_sub(excess).max(narrowest.min(widths[column]));
    }
    widths
}

fn cells(board: &Board, listed: &Listed) -> [Line<'static>; 6] {
    let view @ View { task, .. } = board.view(listed);
    let profile = &task.spec.agent.profile.name;
    // Seconds would have the board draw itself anew all the time.
    let is_recent = Timestamp::now().duration_since(task.since).as_secs() < 60;
    let size = match board.sizes.get(&task.id) {
        Some(Some(Size { added, removed, .. })) if added + removed > 0 => {
            vec![format!("+{added}").green(), format!(" -{removed}").red()]
        }
        _ => vec!["-".into()],
    };
    [
        vec![listed.branches.clone().dim(), flat(&board.name(view)).into()].into(),
        Span::styled(task.state().to_string(), coloured(Tone::of_state(task.state()))).into(),
        Span::styled(display::verdict(view), coloured(Tone::of_verdict(view))).into(),
        flat(if profile.is_default() { task.spec.agent.name() } else { &profile.0 }).into(),
        if is_recent { "<1m".into() } else { display::age(task.since).into() },
        size.into(),
    ]
}

fn after(view: &View) -> &[fleet_model::TaskName] {
    view.task.run.settings.as_ref().map_or(&[], |settings| &settings.after)
}

/// In the graph a task hangs below only one of those it waits for, so the summary names them all.
fn summary(board: &Board, view: &View) -> (String, Style) {
    let after = after(view);
    match board.under_way.iter().find(|job| job.task == view.task.id) {
        Some(job) => (job.action.while_under_way().into(), Style::new().cyan().italic()),
        None if view.task.alert().is_some() => {
            (flat(&display::table_summary(view)), Style::new().yellow())
        }
        None if board.page == Page::Plan && after.len() > 1 => {
            let names: Vec<_> = after.iter().map(|name| name.as_str()).collect();
            (format!("after {}", names.join(", ")), Style::new().dim())
        }
        None => (flat(&display::table_summary(view)), Style::new().dim()),
    }
}

#[cfg(test)]
mod tests {
    use super::window;

    #[test]
    fn the_window_follows_the_selection_and_no_further() {
        assert_eq!(window(200, 3, 0, 10, |_| 1), 0..10);
        assert_eq!(window(200, 10, 0, 10, |_| 1), 1..11);
        assert_eq!(window(200, 50, 120, 10, |_| 2), 50..55);
        assert_eq!(window(12, 11, 8, 10, |_| 1), 2..12);
        assert_eq!(window(3, 1, 0, 0, |_| 2), 1..2);
    }
}
