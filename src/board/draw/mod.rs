//! Draws the board into a buffer: a bar, the list with the detail beside or below it, and a bar.

mod bars;
mod help;
mod list;
mod panel;
mod profiles;

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Position};
use ratatui::style::{Color, Style};
use ratatui::widgets::{Block, BorderType, Padding};

use super::state::{Board, Mode, Page};
use crate::display::Tone;
use fleet_model::text::{one_line, printable};

/// Where both have this much room, the detail is beside the list.
const NARROWEST_LIST: u16 = 56;
const NARROWEST_DETAIL: u16 = 72;

/// Returns where the cursor belongs, if text is being typed.
pub fn board(board: &mut Board, buffer: &mut Buffer) -> Option<Position> {
    let footer_height = bars::footer_height(board, buffer.area.width);
    let [header, body, footer] =
        buffer.area.layout(&Layout::vertical([Length(1), Fill(1), Length(footer_height)]));
    bars::header(board, header, buffer);
    if board.page == Page::Profiles {
        profiles::draw(board, body, buffer);
    } else if board.list.is_empty() {
        list::draw(board, false, body, buffer);
    } else if board.is_zoomed {
        panel::draw(board, body, buffer);
    } else {
        // In steps, so that the parts do not shift whenever a column changes.
        let needed = list::width(board).max(NARROWEST_LIST).next_multiple_of(8);
        let is_wide = body.width >= needed + NARROWEST_DETAIL;
        let layout = match is_wide {
            true => Layout::horizontal([Length(needed.max(body.width * 2 / 5)), Fill(1)]),
            false => Layout::vertical([
                Length(list::height(board, body.width).min(body.height / 2)),
                Fill(1),
            ]),
        };
        let [tasks, detail] = body.layout(&layout);
        list::draw(board, is_wide, tasks, buffer);
        panel::draw(board, detail, buffer);
    }
    if matches!(board.mode, Mode::Help) {
        help::draw(body, buffer);
    }
    bars::footer(board, footer, buffer)
}

fn frame() -> Block<'static> {
    Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(Color::DarkGray)
        .title_style(Color::Reset)
        .padding(Padding::horizontal(1))
}

fn coloured(tone: Option<Tone>) -> Style {
    tone.map_or(Style::new(), |tone| {
        Style::new().fg(match tone {
            Tone::Busy => Color::Cyan,
            Tone::Good => Color::Green,
            Tone::Bad => Color::Red,
            Tone::Wanting => Color::Yellow,
        })
    })
}

/// Anyone's text, as one line that is only text.
fn flat(text: &str) -> String {
    printable(&one_line(text, 2000))
}
