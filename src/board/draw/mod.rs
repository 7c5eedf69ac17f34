//! Draws the board into a buffer: the header, the list of tasks with the detail panel beside or
//! below it, and the footer.

mod diff;
mod footer;
mod header;
mod help;
mod list;
mod panel;
mod profiles;

use std::ops::Range;

use fleet_model::text::{one_line, printable};
use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Position, Rect};
use ratatui::style::{Color, Style};
use ratatui::widgets::{Block, BorderType, Padding};

use self::list::Placement;
use super::state::{Board, Mode, Page};
use crate::display::Tone;

/// The detail panel goes beside the list only if each of them gets at least this many columns.
const NARROWEST_LIST: u16 = 56;
const NARROWEST_DETAIL: u16 = 72;

/// Draws the whole board, and updates `board.viewport`. Returns the cursor's position if the user
/// is typing in a text field.
pub fn board(board: &mut Board, buffer: &mut Buffer) -> Option<Position> {
    board.viewport.targets.clear();
    let footer_height = footer::height(board, buffer.area.width);
    let [header, body, footer] =
        buffer.area.layout(&Layout::vertical([Length(1), Fill(1), Length(footer_height)]));
    header::draw(board, header, buffer);
    if board.page == Page::Profiles {
        profiles::draw(board, body, buffer);
    } else if board.list.is_empty() {
        list::draw(board, Placement::AboveDetail, body, buffer);
    } else if board.is_zoomed {
        panel::draw(board, body, buffer);
    } else {
        list_and_detail(board, body, buffer);
    }
    if matches!(board.mode, Mode::Help) {
        help::draw(board, body, buffer);
    }
    footer::draw(board, footer, buffer)
}

/// Draws the list and the detail panel side by side if there is room, and otherwise stacked.
fn list_and_detail(board: &mut Board, area: Rect, buffer: &mut Buffer) {
    // The width is rounded up, so that the panel does not shift whenever a column's width changes.
    let list_width = list::width(board).max(NARROWEST_LIST).next_multiple_of(8);
    let (placement, layout) = if area.width >= list_width + NARROWEST_DETAIL {
        let width = list_width.max(area.width * 2 / 5);
        (Placement::BesideDetail, Layout::horizontal([Length(width), Fill(1)]))
    } else {
        let height = list::height(board, area.width).min(area.height / 2);
        (Placement::AboveDetail, Layout::vertical([Length(height), Fill(1)]))
    };
    let [list_area, detail_area] = area.layout(&layout);
    list::draw(board, placement, list_area, buffer);
    panel::draw(board, detail_area, buffer);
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

/// Returns the part of the first line of `area` that starts `offset` columns in.
fn part_of_line(area: Rect, offset: usize, width: usize) -> Rect {
    Rect::new(area.x + offset as u16, area.y, width as u16, 1).intersection(area)
}

/// Returns the rounded border that goes round each part of the board.
fn frame() -> Block<'static> {
    Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(Color::DarkGray)
        .title_style(Color::Reset)
        .padding(Padding::horizontal(1))
}

fn tone_style(tone: Option<Tone>) -> Style {
    tone.map_or(Style::new(), |tone| {
        Style::new().fg(match tone {
            Tone::Busy => Color::Cyan,
            Tone::Good => Color::Green,
            Tone::Bad => Color::Red,
            Tone::Attention => Color::Yellow,
        })
    })
}

/// Turns untrusted text into a single line without control characters.
fn safe_line(text: &str) -> String {
    printable(&one_line(text, 2000))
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
