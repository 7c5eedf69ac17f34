//! Parses a capture of a pane, and finds the dialogs that both built-in agents draw there. `prompt`
//! finds their prompt.
//!
//! fleet reads the screen to avoid typing at a bad moment, and to report dialogs. Turns start and
//! end by the agent's transcript, never by the screen. tests/fixtures has examples of real screens.

mod prompt;

use std::num::NonZeroU16;

use fleet_model::text::last_lines;
use fleet_runners::Capture;
pub use prompt::Prompt;
use unicode_width::UnicodeWidthStr;
use vt100::{Cell, Color};

/// The characters that mark the highlighted choice of a dialog.
const POINTERS: [char; 4] = ['❯', '›', '»', '>'];

/// The visible text of a pane at one moment.
#[derive(Debug, Default)]
pub struct Screen {
    /// The terminal title that the agent has set.
    pub title: String,
    rows: Vec<Row>,
}

#[derive(Debug, Default)]
struct Row {
    text: String,
    /// The same text, with spaces for faint characters. Agents show hints and suggestions faintly.
    without_faint: String,
}

impl From<Capture> for Screen {
    fn from(capture: Capture) -> Self {
        let size = |count: usize| NonZeroU16::MIN.saturating_add(count.min(2000) as u16);
        let lines = capture.styled.lines();
        let width = lines.clone().map(UnicodeWidthStr::width).max().unwrap_or(0);
        // A terminal emulator interprets the escape sequences. Its single row is cleared and reused
        // for each line, so that styles carry over from line to line as they do in the capture.
        let mut terminal = vt100::Parser::new(size(1), size(width), 0);
        let rows = lines.map(|line| {
            terminal.process(b"\x1b[H\x1b[2J");
            terminal.process(line.as_bytes());
            let cells = (0..).map_while(|column| terminal.screen().cell(0, column));
            Row::of(&cells.filter(|cell| !cell.is_wide_continuation()).collect::<Vec<_>>())
        });
        Self { title: capture.title, rows: rows.collect() }
    }
}

impl Row {
    fn of(cells: &[&Cell]) -> Self {
        let mut row = Self::default();
        for (index, cell) in cells.iter().enumerate() {
            let text = if cell.has_contents() { cell.contents() } else { " " };
            // An agent that draws its own cursor shows the first letter of a hint in inverse video.
            let starts_hint =
                cell.inverse() && cells.get(index + 1).is_some_and(|next| is_faint(next));
            row.text += text;
            row.without_faint += if is_faint(cell) || starts_hint { " " } else { text };
        }
        Self {
            text: row.text.trim_end().into(),
            without_faint: row.without_faint.trim_end().into(),
        }
    }
}

/// Whether a character is dim or grey. Which of the two a hint is depends on the user's theme.
fn is_faint(cell: &Cell) -> bool {
    let is_grey = match cell.fgcolor() {
        Color::Default => false,
        Color::Idx(index) => matches!(index, 8 | 238..=250),
        Color::Rgb(red, green, blue) => red == green && green == blue && (64..=192).contains(&red),
    };
    cell.has_contents() && (cell.dim() || is_grey)
}

impl Screen {
    /// The rows from top to bottom, without styles or trailing spaces.
    pub fn lines(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.rows.iter().map(|row| row.text.as_str())
    }

    /// The whole screen as plain text.
    pub fn text(&self) -> String {
        self.lines().collect::<Vec<_>>().join("\n").trim_end().into()
    }

    /// The same text without the lines of boxes, for quoting it in a summary.
    pub fn words(&self) -> String {
        self.text().replace(is_frame, "")
    }

    /// The text of a dialog: the indented block at the bottom of the screen, without its
    /// decoration. If there is no such block, this returns the screen's last lines.
    pub fn dialog_text(&self) -> String {
        let is_in_dialog = |line: &str| {
            let fits = line.is_empty() || line.starts_with([' ', '╌']) || is_choice(line);
            fits && !line.trim_start().starts_with('▸')
        };
        let mut lines: Vec<_> = self
            .lines()
            .rev()
            .skip_while(|line| line.is_empty() || is_rule(line))
            .take_while(|line| is_in_dialog(line))
            .filter(|line| line.contains(char::is_alphanumeric))
            .map(str::trim)
            .collect();
        if lines.is_empty() {
            return last_lines(&self.text(), 10);
        }
        lines.reverse();
        lines.join("\n")
    }

    /// Whether the screen ends in a hint such as "Enter to confirm", as a menu does.
    pub fn is_menu(&self) -> bool {
        let footer = last_lines(&self.text(), 2).to_lowercase();
        let verbs = ["confirm", "continue", "select"];
        footer
            .lines()
            .any(|line| line.contains("enter") && verbs.iter().any(|verb| line.contains(verb)))
    }

    /// The text of a menu's selected choice, which is the last row that starts with a pointer.
    pub fn highlighted(&self) -> Option<&str> {
        self.lines().rev().find_map(|line| line.trim_start().strip_prefix(POINTERS)).map(str::trim)
    }
}

/// The letters and digits of a dialog's text. They stay the same when the highlight moves or the
/// pane is resized.
pub fn gist(text: &str) -> String {
    text.replace(|character: char| !character.is_alphanumeric(), "")
}

/// Whether the line is a horizontal rule. Only its ends are tested, because Claude Code writes the
/// session's name into the middle. A rule that is typed into the prompt is indented, so it fails.
fn is_rule(line: &str) -> bool {
    ['─', '━', '═'].into_iter().any(|dash| line.starts_with(dash) && line.ends_with(dash))
}

/// Whether the line is the selected choice of a numbered menu, such as `› 1. Yes`.
fn is_choice(line: &str) -> bool {
    let numbered = line.strip_prefix(POINTERS).and_then(|rest| rest.trim_start().split_once(". "));
    numbered.is_some_and(|(number, _)| number.parse::<u8>().is_ok())
}

/// Whether this is one of Unicode's box-drawing characters or block elements.
pub fn is_frame(character: char) -> bool {
    ('\u{2500}'..='\u{259f}').contains(&character)
}

#[cfg(test)]
impl Screen {
    /// Parses text as if it had been captured from a pane with no title.
    pub fn of(styled: &str) -> Self {
        Capture { styled: styled.into(), title: String::new() }.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agents::fixture;

    #[test]
    fn recorded_start_up_dialogs_are_menus_with_their_text() {
        for (name, heading) in [
            ("claude/dialog-api-key.txt", "Detected a custom API key"),
            ("claude/dialog-bypass.txt", "WARNING: Claude Code running in Bypass"),
            ("claude/dialog-theme.txt", "Choose the text style"),
            ("codex/screen-login.txt", "Welcome to Codex"),
            ("codex/screen-model-notice.txt", "Meet GPT-6 Sol"),
            ("codex/screen-update.txt", "Update available"),
        ] {
            let screen = Screen::of(&fixture(name));
            assert!(screen.is_menu(), "{name}");
            assert!(screen.dialog_text().contains(heading), "{name}: {}", screen.dialog_text());
        }
        assert!(!Screen::of(&fixture("codex/screen-idle.txt")).is_menu());
    }
}
