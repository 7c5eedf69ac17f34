//! Draws the list of keys that `?` opens.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::Length;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Text};
use ratatui::widgets::{Clear, Paragraph, Widget};

use crate::board::keys::HELP;

/// Draws the list in the middle of `area`, on top of whatever is there.
pub fn draw(area: Rect, buffer: &mut Buffer) {
    let line = |(keys, action): &(&str, &'static str)| {
        Line::from(vec![format!("{keys:<11}").cyan().bold(), (*action).into()])
    };
    let text: Text = HELP.iter().map(line).collect();
    let area = area.centered(Length(text.width() as u16 + 4), Length(text.height() as u16 + 2));
    Clear.render(area, buffer);
    Paragraph::new(text).block(super::frame().title(" Keys ".bold())).render(area, buffer);
}
