//! Draws the Profiles page: each account's usage, and the user's rules for choosing an account.

use fleet_model::text::cut;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::{Paragraph, Widget, Wrap};
use unicode_width::UnicodeWidthStr;

use super::{frame, safe_line, tone_style};
use crate::board::state::Board;
use crate::display::{self, PROFILE_HEADINGS, Tone};
use crate::ops::accounts::ProfileStatus;

/// The columns that hold usage gauges, which are coloured.
const GAUGES: [usize; 2] = [2, 3];
/// The number of columns drawn side by side. The last column, the note, goes below its row.
const COLUMNS: usize = PROFILE_HEADINGS.len() - 1;
const GAP: usize = 2;
/// The width of the frame and its padding.
const SIDES: usize = 4;

type Row = [String; PROFILE_HEADINGS.len()];

/// Draws the page, and limits `board.viewport.scroll` to the length of its text.
pub fn draw(board: &mut Board, area: Rect, buffer: &mut Buffer) {
    let text = match &board.profiles {
        None => "Reading…".dim().into(),
        Some(Err(error)) => safe_line(error).red().into(),
        Some(Ok((statuses, rules))) => {
            let mut text = table(statuses, area.width);
            if !rules.is_empty() {
                text.push_line(Line::default());
                text.push_line("Your rules for choosing".bold());
                text.extend(rules.iter().map(|rule| format!("- {}", safe_line(rule))));
            }
            text
        }
    };
    let frame = frame().title(" Profiles ".bold());
    let inner = frame.inner(area);
    let text = Paragraph::new(text).wrap(Wrap { trim: false });
    let hidden = text.line_count(inner.width).saturating_sub(inner.height.into());
    board.viewport.scroll = board.viewport.scroll.min(hidden);
    text.scroll((board.viewport.scroll as u16, 0)).block(frame).render(area, buffer);
}

/// Returns the table of profiles. The profiles' names are cut so that the other columns fit.
fn table(statuses: &[ProfileStatus], width: u16) -> Text<'static> {
    let mut rows: Vec<Row> = statuses
        .iter()
        .map(|status| display::profile_row(status).map(|cell| safe_line(&cell)))
        .collect();
    let other_columns: usize = (1..COLUMNS).map(|column| column_width(&rows, column) + GAP).sum();
    let name_width =
        usize::from(width).saturating_sub(SIDES + other_columns).max(PROFILE_HEADINGS[0].len());
    for row in &mut rows {
        row[0] = cut(&row[0], name_width);
    }

    let padded = |column: usize, cell: &str| {
        let is_last = column + 1 == COLUMNS;
        let padding = if is_last { 0 } else { column_width(&rows, column) + GAP - cell.width() };
        Span::from(format!("{cell}{}", " ".repeat(padding)))
    };
    let headings: Line =
        (0..COLUMNS).map(|column| padded(column, PROFILE_HEADINGS[column])).collect();
    let mut text = Text::from(headings.dim());
    for (status, [cells @ .., note]) in statuses.iter().zip(&rows) {
        let tone = if status.skipped.is_some() { Tone::Attention } else { Tone::Good };
        let styled = |(column, cell): (usize, &String)| {
            padded(column, cell).style(tone_style(GAUGES.contains(&column).then_some(tone)))
        };
        text.push_line(cells.iter().enumerate().map(styled).collect::<Line>());
        if !note.is_empty() {
            text.push_line(format!("  {note}").yellow());
        }
    }
    text
}

fn column_width(rows: &[Row], column: usize) -> usize {
    rows.iter().map(|row| row[column].width()).fold(PROFILE_HEADINGS[column].len(), usize::max)
}
