//! Fits the board's colours to the terminal. The board draws in the terminal's own 16 colours, as
//! they suit a dark background.

use fleet_process::Environment;
use ratatui::buffer::Buffer;
use ratatui::style::Color;
use terminal_colorsaurus::{QueryOptions, ThemeMode};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Palette {
    Dark,
    /// Yellow and cyan are too pale for a light background, so magenta and blue stand in for them.
    Light,
    NoColour,
}

impl Palette {
    /// Asks the terminal for its colours. If it does not say, `COLORFGBG` decides, as in `0;15`.
    pub fn detect(env: &Environment) -> Self {
        let is_light = match terminal_colorsaurus::theme_mode(QueryOptions::default()) {
            Ok(mode) => mode == ThemeMode::Light,
            Err(_) => {
                env.text("COLORFGBG").is_some_and(|it| it.ends_with(";15") || it.ends_with(";7"))
            }
        };
        if is_light { Self::Light } else { Self::Dark }
    }

    pub fn apply(self, picture: &mut Buffer) {
        for cell in &mut picture.content {
            match (self, cell.fg) {
                (Self::NoColour, _) => (cell.fg, cell.bg) = (Color::Reset, Color::Reset),
                // Only a worker's pane has backgrounds, and its text there is its own choice.
                _ if cell.bg != Color::Reset => {}
                (Self::Light, Color::Yellow) => cell.fg = Color::Magenta,
                (Self::Light, Color::Cyan) => cell.fg = Color::Blue,
                _ => {}
            }
        }
    }
}
