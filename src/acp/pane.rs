//! The terminal of an ACP worker: the conversation scrolls by, and the last line takes what a person types.

use std::io::{self, Write};
use std::sync::mpsc::Sender;
use std::thread;

use crossterm::event::{self, EnableBracketedPaste, Event, KeyCode, KeyModifiers};
use crossterm::terminal;
use fleet_model::text::{last_characters, printable};

use super::Input;
use crate::error::{IoContext, Result};

const CLEAR_LINE: &str = "\r\x1b[2K";

/// What the last line is for.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Stage {
    #[default]
    Starting,
    Idle,
    Working,
    /// A permission request with this many options is showing.
    Choosing(usize),
}

#[derive(Debug, PartialEq, Eq)]
pub enum Typed {
    Message(String),
    /// The index of a permission request's option.
    Choice(usize),
    Interrupt,
    Quit,
}

#[derive(Default)]
pub struct Pane {
    is_present: bool,
    stage: Stage,
    draft: String,
    /// What has been typed at a permission request. It is apart from the draft, which must never answer one.
    choice: String,
    /// The start of a line that the agent is still writing.
    unfinished: String,
    last_line: Option<String>,
}

impl Pane {
    /// Stands in for a terminal in a headless run, and shows nothing.
    pub fn absent() -> Self {
        Self::default()
    }

    pub fn open(inputs: Sender<Input>) -> Result<Self> {
        terminal::enable_raw_mode().cannot("use the terminal")?;
        crossterm::execute!(io::stdout(), EnableBracketedPaste).cannot("use the terminal")?;
        thread::spawn(move || {
            while let Ok(event) = event::read() {
                let _ = inputs.send(Input::Terminal(event));
            }
        });
        let mut pane = Self::default();
        pane.is_present = true;
        pane.say("Enter sends a message, Escape interrupts, and Ctrl-D quits.");
        Ok(pane)
    }

    pub fn is_present(&self) -> bool {
        self.is_present
    }

    /// Shows a part of the agent's text, as far as its lines are whole.
    pub fn stream(&mut self, text: &str) {
        self.unfinished += text;
        if let Some(end) = self.unfinished.rfind('\n') {
            let whole: String = self.unfinished.drain(..=end).collect();
            self.print_lines(&whole);
        }
    }

    /// Finishes the agent's line, and shows `text` after it.
    pub fn say(&mut self, text: &str) {
        let unfinished = std::mem::take(&mut self.unfinished);
        self.print_lines(&unfinished);
        self.print_lines(text);
    }

    fn print_lines(&mut self, text: &str) {
        for line in text.lines() {
            self.print(&format!("{CLEAR_LINE}{}\r\n", printable(line)));
            self.last_line = None;
        }
    }

    fn print(&self, text: &str) {
        if self.is_present {
            let _ = io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush());
        }
    }

    /// Draws the last line, if it has changed.
    pub fn draw(&mut self, stage: Stage) {
        if std::mem::replace(&mut self.stage, stage) != stage {
            self.choice.clear();
        }
        let (label, typed) = match stage {
            Stage::Starting => ("starting > ".into(), &self.draft),
            Stage::Idle => ("> ".into(), &self.draft),
            Stage::Working => ("working > ".into(), &self.draft),
            Stage::Choosing(count) => (format!("type 1 to {count}, then Enter: "), &self.choice),
        };
        // A character takes at most two columns, and the line must not wrap.
        let columns = terminal::size().map_or(80, |(columns, _)| usize::from(columns));
        let room = columns.saturating_sub(label.len() + 1) / if typed.is_ascii() { 1 } else { 2 };
        let line = label + &printable(last_characters(typed, room)).replace(['\n', '\t'], " ");
        if self.last_line.as_ref() != Some(&line) {
            self.print(&format!("{CLEAR_LINE}{line}"));
            self.last_line = Some(line);
        }
    }

    /// Takes in a key or a paste. Only an option's number, typed by itself and followed by Enter, answers a request.
    pub fn take(&mut self, event: Event) -> Option<Typed> {
        let is_choosing = matches!(self.stage, Stage::Choosing(_));
        let key = match event {
            Event::Key(key) => key,
            Event::Paste(text) => {
                self.draft += &text.replace('\r', "\n");
                return None;
            }
            _ => return None,
        };
        let typed = if is_choosing { &mut self.choice } else { &mut self.draft };
        match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Esc, _) | (KeyCode::Char('c'), true) => return Some(Typed::Interrupt),
            (KeyCode::Char('d'), true) if typed.is_empty() => return Some(Typed::Quit),
            (KeyCode::Char('u'), true) => typed.clear(),
            (KeyCode::Char(character), false) => typed.push(character),
            (KeyCode::Backspace, _) => drop(typed.pop()),
            (KeyCode::Enter, _) if is_choosing => {
                return std::mem::take(typed)
                    .parse::<usize>()
                    .ok()?
                    .checked_sub(1)
                    .map(Typed::Choice);
            }
            (KeyCode::Enter, _) if !typed.trim().is_empty() => {
                return Some(Typed::Message(std::mem::take(typed)));
            }
            _ => {}
        }
        None
    }
}

impl Drop for Pane {
    fn drop(&mut self) {
        if self.is_present {
            self.print(CLEAR_LINE);
            let _ = terminal::disable_raw_mode();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn type_in(pane: &mut Pane, keys: &str) -> Vec<Typed> {
        let code = |key| if key == '\n' { KeyCode::Enter } else { KeyCode::Char(key) };
        keys.chars().filter_map(|key| pane.take(Event::Key(code(key).into()))).collect()
    }

    #[test]
    fn only_a_number_that_is_typed_at_the_request_answers_it() {
        let mut pane = Pane::absent();
        type_in(&mut pane, "1");
        pane.draw(Stage::Choosing(2));
        assert_eq!(type_in(&mut pane, "\nstep 1\n0\n"), []);
        pane.take(Event::Paste("1".into()));
        assert_eq!(type_in(&mut pane, "\n2\n"), [Typed::Choice(1)]);
        pane.draw(Stage::Idle);
        assert_eq!(type_in(&mut pane, "\n"), [Typed::Message("11".into())]);
    }
}
