//! Reads the shapes that both agents draw: the prompt, and dialogs.

use std::num::NonZeroU16;
use std::ops::Range;

use fleet_runners::Capture;

/// What marks the prompt, and the highlighted choice of a dialog.
const POINTERS: [char; 3] = ['❯', '›', '>'];

const CRAMPED_ROWS: usize = 10;

#[derive(Debug, Default)]
pub struct Screen {
    pub title: String,
    rows: Vec<Row>,
}

#[derive(Debug, Default)]
struct Row {
    text: String,
    /// Without what is dim, as placeholders and suggestions are.
    solid: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Prompt {
    Empty,
    Draft(String),
    /// What would take a paste in the prompt's place.
    Unavailable(String),
}

impl From<Capture> for Screen {
    fn from(capture: Capture) -> Self {
        let size = |count: usize| NonZeroU16::MIN.saturating_add(count.min(2000) as u16);
        let lines = capture.styled.lines();
        let width = lines.clone().map(unicode_width::UnicodeWidthStr::width).max().unwrap_or(0);
        // One row is reused, so styles carry over from line to line as they do in the capture.
        let mut terminal = vt100::Parser::new(size(1), size(width), 0);
        let rows = lines.map(|line| {
            terminal.process(b"\x1b[H\x1b[2J");
            terminal.process(line.as_bytes());
            let mut row = Row::default();
            let cells = (0..).map_while(|column| terminal.screen().cell(0, column));
            for cell in cells.filter(|cell| !cell.is_wide_continuation()) {
                let text = if cell.has_contents() { cell.contents() } else { " " };
                row.text += text;
                row.solid += if cell.dim() { " " } else { text };
            }
            Row { text: row.text.trim_end().into(), solid: row.solid.trim_end().into() }
        });
        Self { title: capture.title, rows: rows.collect() }
    }
}

impl Screen {
    pub fn lines(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.rows.iter().map(|row| row.text.as_str())
    }

    pub fn text(&self) -> String {
        self.lines().collect::<Vec<_>>().join("\n").trim_end().into()
    }

    /// The prompt, and the footer below it.
    pub fn prompt_box(&self, pointer: char) -> Option<(Prompt, String)> {
        let read = |rows: Range<usize>| {
            let footer: Vec<_> = self.lines().skip(rows.end + 1).map(str::trim).collect();
            Some((prompt_in(&self.rows[rows], pointer)?, footer.join("\n").trim().into()))
        };
        self.ruled_box().and_then(read).or_else(|| self.shaded_box().and_then(read))
    }

    /// The rows between the last two rules.
    fn ruled_box(&self) -> Option<Range<usize>> {
        let bottom = self.rows.iter().rposition(|row| is_rule(&row.text))?;
        let top = self.rows[..bottom].iter().rposition(|row| is_rule(&row.text))?;
        let is_footer = |row: &Row| row.text.is_empty() || row.text.starts_with(' ');
        self.rows[bottom + 1..].iter().all(is_footer).then_some(top + 1..bottom)
    }

    /// Where Codex knows the terminal's colours, it shades the prompt and draws no rules. The box
    /// runs from the last unindented row to the blank one above the footer. Earlier prompts look
    /// the same, but their pointer is dim.
    fn shaded_box(&self) -> Option<Range<usize>> {
        let last = self.rows.iter().rposition(|row| !row.text.is_empty())?;
        let bottom = self.rows[..last].iter().rposition(|row| row.text.is_empty())?;
        let top = self.rows[..last]
            .iter()
            .rposition(|row| !row.text.is_empty() && !row.text.starts_with(' '))?;
        let first = &self.rows[top];
        (top < bottom && first.solid.starts_with(['›', '!']) && !is_choice(&first.text))
            .then_some(top..bottom)
    }

    pub fn no_prompt(&self) -> Prompt {
        let words = self.text().replace('─', "");
        let last = fleet_model::text::one_line(&fleet_model::text::last_lines(&words, 2), 200);
        let cramped =
            if self.rows.len() < CRAMPED_ROWS { ", perhaps because it is too small" } else { "" };
        Prompt::Unavailable(format!(
            "the pane shows something other than the prompt{cramped}: {last}"
        ))
    }

    /// The indented block at the foot of the screen, without its decoration.
    pub fn dialog_text(&self) -> String {
        let belongs =
            |line: &&str| line.is_empty() || line.starts_with([' ', '╌']) || is_choice(line);
        let from_foot = self.lines().rev().skip_while(|line| line.is_empty() || is_rule(line));
        let worded = from_foot
            .take_while(|line| belongs(line) && !line.trim_start().starts_with('▸'))
            .filter(|line| line.contains(char::is_alphanumeric));
        let mut lines: Vec<_> = worded.map(str::trim).collect();
        lines.reverse();
        if lines.is_empty() {
            fleet_model::text::last_lines(&self.text(), 10)
        } else {
            lines.join("\n")
        }
    }

    /// Whether the last lines say how to confirm a choice.
    pub fn is_menu(&self) -> bool {
        let foot = fleet_model::text::last_lines(&self.text(), 2).to_lowercase();
        let verbs = ["confirm", "continue", "select"];
        foot.lines()
            .any(|line| line.contains("enter") && verbs.iter().any(|verb| line.contains(verb)))
    }

    pub fn highlighted(&self) -> Option<&str> {
        self.lines().rev().find_map(|line| line.trim_start().strip_prefix(POINTERS)).map(str::trim)
    }
}

fn prompt_in(rows: &[Row], pointer: char) -> Option<Prompt> {
    let first = &rows.first()?.text;
    if first.starts_with('!') {
        return Some(Prompt::Unavailable("the prompt is in shell mode".into()));
    }
    let typed: Vec<_> =
        rows.iter().map(|row| row.solid.trim_start_matches(pointer).trim()).collect();
    // A draft may be nothing but line breaks.
    first
        .starts_with(pointer)
        .then(|| if typed == [""] { Prompt::Empty } else { Prompt::Draft(typed.join("\n")) })
}

/// Claude Code writes the session's name into a rule. Text in the prompt is indented.
fn is_rule(line: &str) -> bool {
    line.starts_with('─') && line.ends_with('─')
}

fn is_choice(line: &str) -> bool {
    let numbered = line.strip_prefix(POINTERS).and_then(|rest| rest.trim_start().split_once(". "));
    numbered.is_some_and(|(number, _)| number.parse::<u8>().is_ok())
}

#[cfg(test)]
impl Screen {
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
            .map(|it| it.0)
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
