//! Aligned columns. On a terminal, the last is cut to fit.

use anstyle::{AnsiColor, Style};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::model::{State, Verdict};
use crate::ops::View;
use crate::text::{one_line, printable};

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
    pub fn state(state: State) -> Self {
        let colour = match state {
            State::Running => Some(AnsiColor::Cyan),
            State::Done => Some(AnsiColor::Green),
            State::Lost | State::Failed => Some(AnsiColor::Red),
            state => state.needs_attention().then_some(AnsiColor::Yellow),
        };
        Self { text: state.to_string(), style: Style::new().fg_color(colour.map(Into::into)) }
    }

    pub fn verdict(view: &View) -> Self {
        let colour = match view.verdict() {
            Some(Verdict::Checked) => Some(AnsiColor::Green),
            Some(Verdict::Rejected) => Some(AnsiColor::Red),
            Some(Verdict::Claimed) | None => None,
        };
        Self {
            text: super::words::verdict(view),
            style: Style::new().fg_color(colour.map(Into::into)),
        }
    }
}

/// With `cut_to_fit`, no row wraps on a terminal.
pub fn print(headings: &[&str], rows: Vec<Vec<Cell>>, cut_to_fit: bool) {
    let heading =
        headings.iter().map(|text| Cell { style: Style::new().bold(), ..text.into() }).collect();
    let rows: Vec<Vec<Cell>> = [heading].into_iter().chain(rows).collect();
    let widths: Vec<_> = (0..headings.len() - 1)
        .map(|column| rows.iter().map(|row| row[column].text.width()).max().unwrap_or(0) + GAP)
        .collect();
    let terminal = rustix::termios::tcgetwinsize(std::io::stdout())
        .ok()
        .filter(|size| cut_to_fit && size.ws_col > 0);
    let room = terminal.map(|size| {
        usize::from(size.ws_col).saturating_sub(widths.iter().sum()).max(NARROWEST_LAST_COLUMN)
    });

    let coloured = super::wants_colour();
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
    super::raw(table.as_bytes());
}

fn cut(text: &str, room: usize) -> String {
    if text.width() <= room {
        return text.into();
    }
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used < room
    };
    text.chars().take_while(fits).chain(['…']).collect()
}
