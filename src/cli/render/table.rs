//! Lays out text in aligned columns. The last column can be cut to fit the terminal.

use anstyle::{AnsiColor, Style};
use fleet_model::State;
use fleet_model::text::{cut, one_line, printable};
use unicode_width::UnicodeWidthStr;

use super::{raw, wants_colour};
use crate::display::{self, Tone};
use crate::ops::context::View;

/// The spaces between two columns.
const GAP: usize = 2;
const NARROWEST_LAST_COLUMN: usize = 20;

/// One line of text that is safe to print, and its colour. Any string converts into a plain cell.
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
    /// Returns a cell that starts with `prefix`, such as the lines of a tree. The prefix keeps its
    /// spaces and is not made safe to print, so it must be fleet's own text.
    pub fn indented(prefix: &str, text: &str) -> Self {
        Self { text: format!("{prefix}{}", Self::from(text).text), style: Style::new() }
    }

    /// Returns a task's state, in that state's colour.
    pub fn state(state: State) -> Self {
        Self::toned(state.to_string(), Tone::of_state(state))
    }

    /// Returns a task's verdict, in that verdict's colour.
    pub fn verdict(view: &View) -> Self {
        Self::toned(display::verdict(view), Tone::of_verdict(view))
    }

    fn toned(text: String, tone: Option<Tone>) -> Self {
        let colour = tone.map(|tone| match tone {
            Tone::Busy => AnsiColor::Cyan,
            Tone::Good => AnsiColor::Green,
            Tone::Bad => AnsiColor::Red,
            Tone::Attention => AnsiColor::Yellow,
        });
        Self { text, style: Style::new().fg_color(colour.map(Into::into)) }
    }
}

/// What happens to a row that is wider than the terminal.
#[derive(Clone, Copy)]
pub enum LongRows {
    /// Its last column is cut short.
    Cut,
    /// It is printed whole, and the terminal wraps it.
    Wrap,
}

/// Whether a table has colours and bold headings.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Colour {
    On,
    Off,
}

impl Colour {
    /// Returns `On` if colour is wanted.
    pub fn when(is_wanted: bool) -> Self {
        if is_wanted { Self::On } else { Self::Off }
    }
}

/// Prints a table on standard output. Rows are never cut unless that is a terminal.
pub fn print(headings: &[&str], rows: Vec<Vec<Cell>>, long_rows: LongRows) {
    let width = match long_rows {
        LongRows::Cut => terminal_width(),
        LongRows::Wrap => None,
    };
    raw(layout(headings, rows, width, Colour::when(wants_colour())).as_bytes());
}

fn terminal_width() -> Option<usize> {
    let size = rustix::termios::tcgetwinsize(std::io::stdout()).ok()?;
    (size.ws_col > 0).then_some(usize::from(size.ws_col))
}

/// Returns the table as text. With a `width`, the last column is cut to fit it, though never to
/// less than `NARROWEST_LAST_COLUMN`.
pub fn layout(
    headings: &[&str],
    rows: Vec<Vec<Cell>>,
    width: Option<usize>,
    colour: Colour,
) -> String {
    let heading =
        headings.iter().map(|text| Cell { style: Style::new().bold(), ..text.into() }).collect();
    let rows: Vec<Vec<Cell>> = [heading].into_iter().chain(rows).collect();
    // The last column is not padded, so it has no entry here.
    let widths: Vec<_> = (0..headings.len() - 1)
        .map(|column| rows.iter().map(|row| row[column].text.width()).max().unwrap_or(0) + GAP)
        .collect();
    let last_width =
        width.map(|width| width.saturating_sub(widths.iter().sum()).max(NARROWEST_LAST_COLUMN));
    let mut table = String::new();
    for row in &rows {
        for (column, Cell { text, style }) in row.iter().enumerate() {
            let style = if colour == Colour::On { *style } else { Style::new() };
            table += &match widths.get(column) {
                Some(width) => format!("{style}{text}{style:#}{:1$}", "", width - text.width()),
                None => format!("{style}{}{style:#}", cut(text, last_width.unwrap_or(usize::MAX))),
            };
        }
        table.truncate(table.trim_end().len());
        table.push('\n');
    }
    table
}
