//! Parses a capture of a pane, and finds what both built-in agents draw there: the prompt and
//! dialogs.
//!
//! fleet reads the screen to avoid typing at a bad moment, and to report dialogs. Turns start and
//! end by the agent's transcript, never by the screen. tests/fixtures has examples of real screens.

use std::num::NonZeroU16;
use std::ops::Range;

use fleet_model::text::{last_lines, one_line};
use fleet_runners::Capture;
use unicode_width::UnicodeWidthStr;

/// The characters that mark the prompt, and the highlighted choice of a dialog.
const POINTERS: [char; 3] = ['❯', '›', '>'];

/// A pane with fewer rows than this may have no room to show the prompt.
const SMALL_PANE_ROWS: usize = 10;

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
    /// The same text, with spaces for dim characters. Agents dim placeholders and suggestions.
    undimmed: String,
}

/// The state of the box in which an agent takes its input.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Prompt {
    /// The prompt is ready for a line.
    Empty,
    /// The prompt holds this text, which has not been submitted.
    Draft(String),
    /// A paste would not reach the prompt. The text tells the user what the pane shows instead.
    Unavailable(String),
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
            let mut row = Row::default();
            let cells = (0..).map_while(|column| terminal.screen().cell(0, column));
            for cell in cells.filter(|cell| !cell.is_wide_continuation()) {
                let text = if cell.has_contents() { cell.contents() } else { " " };
                row.text += text;
                row.undimmed += if cell.dim() { " " } else { text };
            }
            Row { text: row.text.trim_end().into(), undimmed: row.undimmed.trim_end().into() }
        });
        Self { title: capture.title, rows: rows.collect() }
    }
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

    /// Finds the prompt, which starts with `pointer`. Returns its state and the footer below it, or
    /// `None` if the screen shows no prompt.
    pub fn prompt_box(&self, pointer: char) -> Option<(Prompt, String)> {
        let read = |rows: Range<usize>| {
            let footer: Vec<_> = self.lines().skip(rows.end + 1).map(str::trim).collect();
            Some((prompt_in(&self.rows[rows], pointer)?, footer.join("\n").trim().into()))
        };
        self.ruled_box().and_then(read).or_else(|| self.shaded_box().and_then(read))
    }

    /// Finds a prompt that is drawn between two horizontal rules, with only a footer below them.
    fn ruled_box(&self) -> Option<Range<usize>> {
        let bottom = self.rows.iter().rposition(|row| is_rule(&row.text))?;
        let top = self.rows[..bottom].iter().rposition(|row| is_rule(&row.text))?;
        let is_footer = |row: &Row| row.text.is_empty() || row.text.starts_with(' ');
        self.rows[bottom + 1..].iter().all(is_footer).then_some(top + 1..bottom)
    }

    /// Finds a prompt that is drawn without rules. Codex shades its prompt instead when it knows
    /// the terminal's colours. The box runs from the last unindented row to the blank row above the
    /// footer. Earlier prompts in the conversation look the same, but their pointer is dim.
    fn shaded_box(&self) -> Option<Range<usize>> {
        let last = self.rows.iter().rposition(|row| !row.text.is_empty())?;
        let bottom = self.rows[..last].iter().rposition(|row| row.text.is_empty())?;
        let top = self.rows[..last]
            .iter()
            .rposition(|row| !row.text.is_empty() && !row.text.starts_with(' '))?;
        let first = &self.rows[top];
        (top < bottom && first.undimmed.starts_with(['›', '!']) && !is_choice(&first.text))
            .then_some(top..bottom)
    }

    /// Returns [`Prompt::Unavailable`], with a message that quotes the end of the screen.
    pub fn no_prompt(&self) -> Prompt {
        let without_rules = self.text().replace('─', "");
        let last = one_line(&last_lines(&without_rules, 2), 200);
        let is_small = self.rows.len() < SMALL_PANE_ROWS;
        let guess = if is_small { ", perhaps because it is too small" } else { "" };
        Prompt::Unavailable(format!(
            "the pane shows something other than the prompt{guess}: {last}"
        ))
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

/// Reads the rows of a prompt box. `None` if they turn out not to be a prompt.
fn prompt_in(rows: &[Row], pointer: char) -> Option<Prompt> {
    let first = &rows.first()?.text;
    if first.starts_with('!') {
        return Some(Prompt::Unavailable("the prompt is in shell mode".into()));
    }
    if !first.starts_with(pointer) {
        return None;
    }
    let typed: Vec<_> =
        rows.iter().map(|row| row.undimmed.trim_start_matches(pointer).trim()).collect();
    // Only a single blank row is empty. Several blank rows are a draft made of line breaks.
    Some(if typed == [""] { Prompt::Empty } else { Prompt::Draft(typed.join("\n")) })
}

/// Whether the line is a horizontal rule. Only its ends are tested, because Claude Code writes the
/// session's name into the middle. A rule that is typed into the prompt is indented, so it fails.
fn is_rule(line: &str) -> bool {
    line.starts_with('─') && line.ends_with('─')
}

/// Whether the line is the selected choice of a numbered menu, such as `› 1. Yes`.
fn is_choice(line: &str) -> bool {
    let numbered = line.strip_prefix(POINTERS).and_then(|rest| rest.trim_start().split_once(". "));
    numbered.is_some_and(|(number, _)| number.parse::<u8>().is_ok())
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

    fn prompt(inside: &str) -> Option<Prompt> {
        Screen::of(&format!("❯ earlier\n──── t ─\n{inside}\n────\n  footer"))
            .prompt_box('❯')
            .map(|(prompt, _footer)| prompt)
    }

    #[test]
    fn a_placeholder_is_not_a_draft() {
        assert_eq!(prompt("❯\u{a0}\x1b[7m \x1b[0m"), Some(Prompt::Empty));
        assert_eq!(prompt("❯ \x1b[2mAsk me anything\x1b[0m"), Some(Prompt::Empty));
        assert_eq!(prompt("❯ \x1b[38;5;2m中\x1b[7mx\x1b[0m"), Some(Prompt::Draft("中x".into())));
    }

    #[test]
    fn a_draft_may_start_with_a_blank_row_or_hold_a_rule() {
        assert_eq!(prompt("❯ \n  later"), Some(Prompt::Draft("\nlater".into())));
        assert_eq!(prompt("❯ \n"), Some(Prompt::Draft("\n".into())));
        assert_eq!(prompt("❯ a\n  ───\n  ❯"), Some(Prompt::Draft("a\n───\n❯".into())));
    }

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
