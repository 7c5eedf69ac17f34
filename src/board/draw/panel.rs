//! Draws the detail panel, which shows one tab of the selected task.

use fleet_model::Task;
use fleet_model::text::cut;
use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Paragraph, Widget, Wrap};
use strum::VariantArray;

use super::{diff, frame, part_of_line, safe_line};
use crate::board::mouse::Target;
use crate::board::state::{Board, Tab};
use crate::display;
use crate::ops::context::View;

const TALLEST_QUESTION: usize = 3;

/// Draws the panel, and records its height and scroll position in `board.viewport`.
pub fn draw(board: &mut Board, area: Rect, buffer: &mut Buffer) {
    let Some(view) = board.selection() else { return };
    let (mut frame, tabs) = titled_frame(board, view, area);
    let inner = frame.inner(area);

    let question =
        Paragraph::new(safe_line(&display::table_summary(view)).yellow()).wrap(Wrap { trim: true });
    // The list cuts a long question short, so the panel repeats one that takes several lines.
    let question_lines = question.line_count(inner.width).min(TALLEST_QUESTION);
    let repeats_question = question_lines > 1 && has_hidden_question(&view.task, board.tab);
    let question_height = if repeats_question { question_lines as u16 } else { 0 };
    let [question_area, text_area] =
        inner.layout(&Layout::vertical([Length(question_height), Fill(1)]));

    question.render(question_area, buffer);
    board.viewport.targets.extend(tabs);
    board.viewport.detail_height = text_area.height.into();

    if let Some(review) = board.review_mut() {
        if let Some(file) = review.file() {
            let position = format!(" file {} of {} ", file + 1, review.patch.files.len());
            frame = frame.title_bottom(Line::from(position.dim()).right_aligned());
        }
        frame.render(area, buffer);
        let targets = diff::draw(review, text_area, buffer);
        board.viewport.targets.extend(targets);
        return;
    }

    let mut text = board.detail().cloned().unwrap_or_default();
    for line in &mut text.lines {
        shorten_rule(line, inner.width.into());
    }
    let text = Paragraph::new(text).wrap(Wrap { trim: false });
    let length = text.line_count(text_area.width);
    let height = usize::from(text_area.height);
    let hidden = length.saturating_sub(height).min(usize::from(u16::MAX / 2));
    let scroll = board.viewport.scroll.min(hidden);
    let top = if board.tab.starts_at_end() { hidden - scroll } else { scroll };
    if hidden > 0 && (board.tab != Tab::Pane || scroll > 0) {
        let position = format!(" {}–{} of {length} ", top + 1, top + height);
        frame = frame.title_bottom(Line::from(position.dim()).right_aligned());
    }

    frame.render(area, buffer);
    text.scroll((top as u16, 0)).render(text_area, buffer);
    board.viewport.scroll = scroll;
}

/// Returns the panel's border, with the task's name and the tabs above and its branch below. Also
/// returns where each tab is.
fn titled_frame(board: &Board, view: &View, area: Rect) -> (Block<'static>, Vec<(Rect, Target)>) {
    let name = format!(" {} ", cut(&safe_line(&board.name(view)), 30));
    let mut title = Line::from(vec![name.bold(), "─".dark_gray()]);
    let mut tabs = Vec::new();
    for tab in Tab::VARIANTS {
        let label = Span::from(format!(" {tab} "));
        // The title starts after the border's corner.
        tabs.push((part_of_line(area, 1 + title.width(), label.width()), Target::Tab(*tab)));
        title.push_span(if *tab == board.tab { label.bold().reversed() } else { label });
    }
    let mut frame = frame().title(title);
    if view.task.spec.has_branch() {
        frame = frame.title_bottom(format!(" {} ", safe_line(&view.task.spec.branch.0)).dim());
    }
    (frame, tabs)
}

/// Whether the task needs the user for a reason that the tab does not show. A live worker's pane
/// shows its question, but not that the worker is silent or that a goal is paused.
fn has_hidden_question(task: &Task, tab: Tab) -> bool {
    let is_in_pane =
        task.live_worker().is_some() && task.silence().is_none() && task.goal.is_none();
    task.alert().is_some() && !(tab == Tab::Pane && is_in_pane)
}

/// Shortens a horizontal rule so that the line fits in `width`. A pane is often wider than the
/// panel, and the rules that an agent draws across the pane would otherwise wrap.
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
