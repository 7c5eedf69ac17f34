//! Aligned columns. On a terminal, the last is cut to fit.

use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

use crate::display::{self, Tone};
use crate::ops::context::View;
use fleet_model::State;
use fleet_model::text::{cut, one_line, printable};

const GAP: usize = 2;
const NARROWEST_LAST_COLUMN: usize = 20;

pub struct Cell {
    text: String,
    style: Style,
}

impl<T: AsRef<str>> From<T> for Cell {
    fn from(text: T) -> Self {
        Self { text: printable(&one_line(text.as_ref(), usize::MAX)), style: Style::new() }
    }
}

impl Cell {
    /// `lines` are fleet's own, and keep their spaces.
    pub fn indented(lines: &str, text: &str) -> Self {
        Self { text: format!("{lines}{}", Self::from(text).text), style: Style::new() }
    }

    pub fn state(state: State) -> Self {
        Self::toned(state.to_string(), Tone::of_state(state))
    }

    pub fn verdict(view: &View) -> Self {
        Self::toned(display::verdict(view), Tone::of_verdict(view))
    }

    fn toned(text: String, tone: Option<Tone>) -> Self {
        let colour = tone.map(|tone| match tone {
            Tone::Busy => AnsiColor::Cyan,
            Tone::Good => AnsiColor::Green,
            Tone::Bad => AnsiColor::Red,
            Tone::Wanting => AnsiColor::Yellow,
        });
        Self { text, style: Style::new().fg_color(colour.map(Into::into)) }
    }
}

/// With `cut_to_fit`, no row wraps on a terminal.
pub fn print(headings: &[&str], rows: Vec<Vec<Cell>>, cut_to_fit: bool) {
    let terminal = rustix::termios::tcgetwinsize(std::io::stdout()).ok();
    let width =
        terminal.map(|size| usize::from(size.ws_col)).filter(|width| cut_to_fit && *width > 0);
    super::raw(layout(headings, rows, width, super::wants_colour()).as_bytes());
}

pub fn layout(
    headings: &[&str],
    rows: Vec<Vec<Cell>>,
    width: Option<usize>,
    coloured: bool,
) -> String {
    let heading =
        headings.iter().map(|text| Cell { style: Style::new().bold(), ..text.into() }).collect();
    let rows: Vec<Vec<Cell>> = [heading].into_iter().chain(rows).collect();
    let widths: Vec<_> = (0..headings.len() - 1)
        .map(|column| rows.iter().map(|row| row[column].text.width()).max().unwrap_or(0) + GAP)
        .collect();
    let room =
        width.map(|width| width.saturating_sub(widths.iter().sum()).max(NARROWEST_LAST_COLUMN));
    let mut table = String::new();
    for row in &rows {
        for (column, Cell { text, style }) in row.iter().enumerate() {
            let style = if coloured { *style } else { Style::new() };
            table += &match widths.get(column) {
                Some(width) => format!("{style}{text}{style:#}{:1$}", "", width - text.width()),
                None => format!("{style}{}{style:#}", cut(text, room.unwrap_or(usize::MAX))),
            };
        }
        table.truncate(table.trim_end().len());
        table.push('\n');
    }
    table
}
