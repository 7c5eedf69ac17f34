//! Finds an agent's prompt on the screen, and tells a person's draft from the agent's own hint.
//!
//! Releases and settings change the prompt's symbol, its colours and its footer, so the prompt is
//! found by its place and shape. A wrong reading cannot submit anything, because a line is submitted
//! only once it has been seen alone in the prompt.

use std::ops::Range;

use fleet_model::text::{last_lines, one_line};

use super::{Row, Screen, is_choice, is_rule};

/// A pane with fewer rows than this may have no room to show the prompt.
const SMALL_PANE_ROWS: usize = 10;

/// The most rows that a prompt without a frame is taken to have, and its hints likewise.
const UNFRAMED_ROWS: usize = 4;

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

impl Screen {
    /// Finds a prompt that is drawn as a box. Returns its state and the footer below it, or `None`
    /// if the screen shows no such prompt.
    pub fn prompt_box(&self) -> Option<(Prompt, String)> {
        let read = |rows: Range<usize>| {
            let footer = self.text_of(rows.end + 1..self.rows.len());
            Some((prompt_in(&self.rows[rows])?, footer))
        };
        self.ruled_box().and_then(read).or_else(|| self.shaded_box().and_then(read))
    }

    /// Finds a prompt that is the last thing on the screen, as it is for a screen reader. Returns
    /// its state and the hints above it, or `None` if the screen ends in something else.
    pub fn unframed_prompt(&self) -> Option<(Prompt, String)> {
        let end = self.rows.iter().rposition(|row| !row.text.is_empty())? + 1;
        let mut last_rows = end.saturating_sub(UNFRAMED_ROWS)..end;
        let top = last_rows.rfind(|&index| has_pointer(&self.rows[index]))?;
        let hints = self.text_of(top.saturating_sub(UNFRAMED_ROWS)..top);
        Some((prompt_in(&self.rows[top..end])?, hints))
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

    /// Finds a prompt that is drawn between two horizontal rules, with only a footer below them.
    fn ruled_box(&self) -> Option<Range<usize>> {
        let bottom = self.rows.iter().rposition(|row| is_rule(&row.text))?;
        let top = self.rows[..bottom].iter().rposition(|row| is_rule(&row.text))?;
        let is_footer = |row: &Row| row.text.is_empty() || row.text.starts_with(' ');
        self.rows[bottom + 1..].iter().all(is_footer).then_some(top + 1..bottom)
    }

    /// Finds a prompt that is drawn without rules. Codex shades its prompt instead when it knows
    /// the terminal's colours. The box runs from the last unindented row to the blank row above the
    /// footer. Earlier prompts in the conversation look the same, but their pointer is faint.
    fn shaded_box(&self) -> Option<Range<usize>> {
        let last = self.rows.iter().rposition(|row| !row.text.is_empty())?;
        let bottom = self.rows[..last].iter().rposition(|row| row.text.is_empty())?;
        let top = self.rows[..last]
            .iter()
            .rposition(|row| !row.text.is_empty() && !row.text.starts_with(' '))?;
        let first = &self.rows[top];
        let is_current = first.without_faint.starts_with(|symbol| symbol != ' ');
        (top < bottom && is_current && !is_choice(&first.text)).then_some(top..bottom)
    }

    fn text_of(&self, rows: Range<usize>) -> String {
        let lines: Vec<_> = self.rows[rows].iter().map(|row| row.text.trim()).collect();
        lines.join("\n").trim().into()
    }
}

/// Whether the row starts with a symbol that stands alone, such as `❯`, `›`, `»` or `$`.
fn has_pointer(row: &Row) -> bool {
    let mut characters = row.text.chars();
    characters.next().is_some_and(|first| !first.is_alphanumeric() && !first.is_whitespace())
        && characters.next().is_none_or(char::is_whitespace)
}

/// Reads the rows of a prompt. `None` if they turn out not to be a prompt.
fn prompt_in(rows: &[Row]) -> Option<Prompt> {
    let (first, others) = rows.split_first()?;
    if first.text.starts_with('!') {
        return Some(Prompt::Unavailable("the prompt is in shell mode".into()));
    }
    if !has_pointer(first) {
        return None;
    }
    let mut after_pointer = first.without_faint.chars();
    after_pointer.next();
    let mut typed = vec![after_pointer.as_str().trim()];
    // A hint may wrap, and then has rows with nothing but faint text. A row with no text at all is a
    // line break in a draft.
    let is_typed = |row: &&Row| row.text.is_empty() || !row.without_faint.is_empty();
    typed.extend(others.iter().filter(is_typed).map(|row| row.without_faint.trim()));
    Some(if typed == [""] { Prompt::Empty } else { Prompt::Draft(typed.join("\n")) })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn prompt(inside: &str) -> Option<Prompt> {
        Screen::of(&format!("❯ earlier\n──── t ─\n{inside}\n\x1b[0m────\n  footer"))
            .prompt_box()
            .map(|(prompt, _footer)| prompt)
    }

    fn draft(text: &str) -> Option<Prompt> {
        Some(Prompt::Draft(text.into()))
    }

    #[test]
    fn a_hint_is_not_a_draft_whatever_its_pointer_and_style() {
        for inside in [
            "❯\u{a0}\x1b[7m \x1b[0m",
            "\x1b[1;38;5;141m»\x1b[0m \x1b[2mAsk me anything",
            "> \x1b[38;2;153;153;153mAsk me anything",
            "\x1b[90m❯ Ask me anything",
            "❯\u{a0}\x1b[7mS\x1b[0;2mend a message to try again",
            "❯\u{a0}\x1b[7mS\x1b[0;90mend a message\n  to try again",
        ] {
            assert_eq!(prompt(inside), Some(Prompt::Empty), "{inside}");
        }
    }

    #[test]
    fn a_draft_stays_a_draft_wherever_the_cursor_is() {
        assert_eq!(prompt("❯ \x1b[38;5;2m中\x1b[7mx"), draft("中x"));
        assert_eq!(prompt("❯ \x1b[7mS\x1b[0mend it"), draft("Send it"));
        assert_eq!(prompt("❯ \x1b[7mS\x1b[0m"), draft("S"));
        assert_eq!(prompt("❯ /mo\x1b[7md\x1b[0;2mel"), draft("/mo"));
    }

    #[test]
    fn a_draft_may_start_with_a_blank_row_or_hold_a_rule() {
        assert_eq!(prompt("❯ \n  later"), draft("\nlater"));
        assert_eq!(prompt("❯ \n"), draft("\n"));
        assert_eq!(prompt("❯ a\n  ───\n  ❯"), draft("a\n───\n❯"));
    }

    #[test]
    fn a_screen_readers_prompt_is_the_end_of_the_screen() {
        let prompt = |end: &str| {
            Screen::of(&format!("claude: done\n t\n{end}\n\n")).unframed_prompt().map(|it| it.0)
        };
        assert_eq!(prompt("$"), Some(Prompt::Empty));
        assert_eq!(prompt("$  half\ntyped"), draft("half\ntyped"));
        assert!(matches!(prompt("!"), Some(Prompt::Unavailable(_))));
        assert_eq!(prompt("Showing detailed transcript"), None);
    }
}
