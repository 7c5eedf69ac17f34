//! Draws the list of keys that `?` opens, in two columns if they fit.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::Length;
use ratatui::layout::{Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::{Line, Text};
use ratatui::widgets::{Clear, Paragraph, Widget};
use unicode_width::UnicodeWidthStr;

use crate::board::state::Board;

/// A heading, and its keys with their meanings.
type Section = (&'static str, &'static [(&'static str, &'static str)]);

const LOOK: Section = (
    "Look around",
    &[
        ("j k g G", "next, previous, first, last"),
        ("tab → ←", "pane, reply, diff, checks…"),
        ("pgdn pgup", "scroll; also ctrl-d, ctrl-u"),
        ("J K", "by a line; home, end: all"),
        ("z", "zoom; esc goes back"),
        ("1 2 3", "tasks, plan, profiles"),
        ("a", "all repositories, or this"),
        ("/", "filter, as in /needs you"),
        ("q", "quit; the work goes on"),
    ],
);
const DIFF: Section = (
    "Review the diff",
    &[
        ("d", "open it; j k select a line"),
        ("} {", "next change, previous"),
        ("] [", "next file, previous"),
        ("c", "comment, or edit a comment"),
        ("C D", "next comment; delete it"),
        ("S", "send all as one follow-up"),
    ],
);
const ACT: Section = (
    "Act on a task",
    &[
        ("n", "start a new one"),
        ("enter", "jump to its pane"),
        ("t", "open a shell there"),
        ("e", "open your editor there"),
        ("s", "send it a follow-up"),
        ("v", "verify: run its checks"),
        ("A", "accept its doubts (asks)"),
        ("r", "have it reviewed"),
        ("f", "send it back to be fixed"),
        ("u", "sync it with its target"),
        ("R", "resume its worker"),
        ("c", "continue its paused goal"),
        ("m", "verify and merge (asks)"),
        ("M", "merge and clear, at once"),
        ("x", "retire it (asks)"),
        ("X", "and delete branch (asks)"),
    ],
);
const GAP: u16 = 3;
/// The width of the frame and its padding.
const SIDES: u16 = 4;

/// Draws the list in the middle of `area`, on top of whatever is there, and limits
/// `board.viewport.help_scroll` to the list's length.
pub fn draw(board: &mut Board, area: Rect, buffer: &mut Buffer) {
    let width_of = |columns: &[Text]| {
        columns.iter().map(|text| text.width() as u16 + GAP).sum::<u16>() - GAP + SIDES
    };
    let mut columns = vec![column(&[LOOK, DIFF]), column(&[ACT])];
    if width_of(&columns) > area.width {
        columns = vec![column(&[LOOK, DIFF, ACT])];
    }
    let length = columns.iter().map(Text::height).max().unwrap_or(0);
    let area = area.centered(Length(width_of(&columns)), Length(length as u16 + 2));
    let mut frame = super::frame().title(" Keys ".bold());
    let inner = frame.inner(area);
    let hidden = length.saturating_sub(inner.height.into());
    if hidden > 0 {
        frame = frame.title_bottom(Line::from(" j k scroll ").right_aligned());
    }
    let scroll = board.viewport.help_scroll.min(hidden);
    board.viewport.help_scroll = scroll;

    Clear.render(area, buffer);
    frame.render(area, buffer);
    let widths = columns.iter().map(|text| Length(text.width() as u16));
    let areas = Layout::horizontal(widths).spacing(GAP).split(inner);
    for (text, area) in columns.into_iter().zip(areas.iter()) {
        Paragraph::new(text).scroll((scroll as u16, 0)).render(*area, buffer);
    }
}

fn column(sections: &[Section]) -> Text<'static> {
    let entries = sections.iter().flat_map(|(_, entries)| *entries);
    let width = entries.map(|(keys, _)| keys.width()).max().unwrap_or(0) + 2;
    let mut text = Text::default();
    for (heading, entries) in sections {
        text.extend((!text.lines.is_empty()).then(Line::default));
        text.push_line(heading.bold());
        text.extend(entries.iter().map(|(keys, action)| {
            Line::from(vec![format!("{keys:<width$}").cyan().bold(), (*action).into()])
        }));
    }
    text
}
