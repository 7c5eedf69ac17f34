//! Handles clicks and the wheel by changing the board's state. This file does no I/O.

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::state::{Board, Mode, Page, Tab};

const LINES_PER_NOTCH: isize = 3;

/// Something on the screen that answers to the mouse. Drawing records where each is.
#[derive(Debug, Clone, Copy)]
pub enum Target {
    Page(Page),
    /// The list as a whole.
    List,
    /// A row of the list.
    Task(usize),
    Tab(Tab),
    /// An entry in the diff's list of files.
    File(usize),
    DiffRow(usize),
}

impl Board {
    pub fn on_mouse(&mut self, event: MouseEvent) {
        let position = Position::new(event.column, event.row);
        // What was drawn last is on top.
        let mut targets = self.viewport.targets.iter().rev();
        let target = targets.find(|(area, _)| area.contains(position)).map(|(_, target)| *target);
        match event.kind {
            MouseEventKind::Down(MouseButton::Left) => self.click(target),
            MouseEventKind::ScrollDown => self.turn_wheel(target, 1),
            MouseEventKind::ScrollUp => self.turn_wheel(target, -1),
            _ => {}
        }
    }

    fn click(&mut self, target: Option<Target>) {
        match (&self.mode, target) {
            (Mode::Help, _) => self.mode = Mode::Browsing,
            (Mode::Browsing, Some(Target::Page(page))) => self.show_page(page),
            (Mode::Browsing, Some(Target::Task(row))) => self.select(row),
            (Mode::Browsing, Some(Target::Tab(tab))) => self.show_tab(tab),
            (Mode::Browsing, Some(Target::File(file))) => self.in_review(|it| it.select_file(file)),
            (Mode::Browsing, Some(Target::DiffRow(row))) => self.in_review(|it| it.select(row)),
            _ => {}
        }
    }

    /// `step` is 1 for down, and -1 for up.
    fn turn_wheel(&mut self, target: Option<Target>, step: isize) {
        match (&self.mode, target) {
            (Mode::Help, _) => self.scroll_help(step),
            (Mode::Browsing, Some(Target::List | Target::Task(_))) => {
                self.select(self.selected_row().saturating_add_signed(step));
            }
            // While the user types or is asked, another task must not appear to be the subject.
            (_, Some(Target::List | Target::Task(_))) => {}
            (_, Some(Target::File(_))) => self.in_review(|review| review.step_file(step)),
            _ => self.scroll_down(step * LINES_PER_NOTCH),
        }
    }
}
