//! The profiles' gauges, and the user's rules for choosing among them.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::{Paragraph, Widget, Wrap};
use unicode_width::UnicodeWidthStr;

use super::{coloured, flat, frame};
use crate::board::state::Board;
use crate::display::{self, PROFILE_HEADINGS, Tone};
use crate::ops::accounts::ProfileStatus;

const GAUGES: [usize; 2] = [2, 3];

pub fn draw(board: &mut Board, area: Rect, buffer: &mut Buffer) {
    let text = match &board.profiles {
        None => "Reading…".dim().into(),
        Some(Err(fault)) => flat(fault).red().into(),
        Some(Ok((statuses, rules))) => {
            let mut text = table(statuses, area.width);
            text.extend(
                rules
                    .first()
                    .map(|_| [Line::default(), "Your rules for choosing".bold().into()])
                    .into_iter()
                    .flatten(),
            );
            text.extend(rules.iter().map(|rule| format!("- {}", flat(rule))));
            text
        }
    };
    let frame = frame().title(" Profiles ".bold());
    let (inner, text) = (frame.inner(area), Paragraph::new(text).wrap(Wrap { trim: false }));
    board.viewport.scroll =
        board.viewport.scroll.min(text.line_count(inner.width).saturating_sub(inner.height.into()));
    text.scroll((board.viewport.scroll as u16, 0)).block(frame).render(area, buffer);
}

/// The last column, the note, goes below its row.
fn table(statuses: &[ProfileStatus], width: u16) -> Text<'static> {
    let mut rows: Vec<_> =
        statuses.iter().map(|it| display::profile(it).map(|cell| flat(&cell))).collect();
    let widest = |column: usize| {
        rows.iter().map(|row| row[column].width()).fold(PROFILE_HEADINGS[column].len(), usize::max)
    };
    let room = usize::from(width)
        .saturating_sub(4 + (1..6).map(|column| widest(column) + 2).sum::<usize>());
    rows.iter_mut().for_each(|row| {
        row[0] = fleet_model::text::cut(&row[0], room.max(PROFILE_HEADINGS[0].len()))
    });
    let [headings @ .., _] = PROFILE_HEADINGS;
    let padded = |column: usize, cell: &str| {
        let widest =
            rows.iter().map(|row| row[column].width()).fold(headings[column].len(), usize::max);
        let padding = if column + 1 == headings.len() { 0 } else { widest + 2 - cell.width() };
        Span::from(format!("{cell}{}", " ".repeat(padding)))
    };
    let mut text = Text::from(
        (0..).zip(headings).map(|(column, it)| padded(column, it)).collect::<Line>().dim(),
    );
    for (status, [cells @ .., note]) in statuses.iter().zip(&rows) {
        let tone = if status.skipped.is_some() { Tone::Wanting } else { Tone::Good };
        let styled = |(column, cell): (usize, &String)| {
            padded(column, cell).style(coloured(GAUGES.contains(&column).then_some(tone)))
        };
        text.push_line(cells.iter().enumerate().map(styled).collect::<Line>());
        text.extend((!note.is_empty()).then(|| format!("  {note}").yellow()));
    }
    text
}
