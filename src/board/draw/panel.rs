//! The selected task's detail, under its tabs.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Widget, Wrap};
use strum::VariantArray;

use super::{flat, frame};
use crate::board::state::{Board, Tab};
use crate::display;
use fleet_model::text::cut;

const TALLEST_QUESTION: usize = 3;

pub fn draw(board: &mut Board, area: Rect, buffer: &mut Buffer) {
    let Some(view) = board.selection() else { return };
    let tabs = Tab::VARIANTS.iter().map(|tab| {
        let label = Span::from(format!(" {tab} "));
        if *tab == board.tab { label.bold().reversed() } else { label.dim() }
    });
    let name = format!(" {} ", cut(&flat(&board.name(view)), 30));
    let mut frame = frame().title(name.bold()).title(tabs.collect::<Line>());
    if view.task.spec.has_branch() {
        frame = frame.title_bottom(format!(" {} ", flat(&view.task.spec.branch.0)).dim());
    }
    let inner = frame.inner(area);

    // The list cuts a long question short, and a live pane shows it anyway.
    let is_in_pane = view.task.live_worker().is_some()
        && view.task.silence().is_none()
        && view.task.goal.is_none();
    let repeats_question = view.task.alert().is_some() && !(board.tab == Tab::Pane && is_in_pane);
    let question =
        Paragraph::new(flat(&display::table_summary(view)).yellow()).wrap(Wrap { trim: true });
    let question_height = question.line_count(inner.width).min(TALLEST_QUESTION);
    let question_height = if repeats_question && question_height > 1 { question_height } else { 0 };
    let [of_question, of_text] =
        inner.layout(&Layout::vertical([Length(question_height as u16), Fill(1)]));

    let mut text = board.detail().cloned().unwrap_or_default();
    text.lines.iter_mut().for_each(|line| shorten_rule(line, inner.width.into()));
    let text = Paragraph::new(text).wrap(Wrap { trim: false });
    let (length, height) = (text.line_count(of_text.width), usize::from(of_text.height));
    let hidden = length.saturating_sub(height).min(usize::from(u16::MAX / 2));
    let scroll = board.viewport.scroll.min(hidden);
    let top = if board.tab.starts_at_end() { hidden - scroll } else { scroll };
    if hidden > 0 && (board.tab != Tab::Pane || scroll > 0) {
        let position = format!(" {}–{} of {length} ", top + 1, top + height);
        frame = frame.title_bottom(Line::from(position.dim()).right_aligned());
    }
    frame.render(area, buffer);
    question.render(of_question, buffer);
    text.scroll((top as u16, 0)).render(of_text, buffer);
    (board.viewport.scroll, board.viewport.detail_height) = (scroll, height);
}

/// A pane is often wider than its place here. Its words wrap, but the lines drawn across it need not.
fn shorten_rule(line: &mut Line, width: usize) {
    let mut excess = line.width().saturating_sub(width);
    for span in line.spans.iter_mut().filter(|span| span.content.contains(['─', '╌'])) {
        span.content.to_mut().retain(|c| {
            let is_spare = excess > 0 && matches!(c, '─' | '╌');
            excess -= usize::from(is_spare);
            !is_spare
        });
    }
}
