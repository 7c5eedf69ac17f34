//! Draws the board's top line.

use fleet_model::text::cut;
use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;
use strum::VariantArray;

use super::{part_of_line, safe_line};
use crate::board::mouse::Target;
use crate::board::state::{Board, Page, folder_name};
use crate::display;

const MARGIN: Margin = Margin::new(1, 0);

/// Draws the repository and the pages on the left, and the tally on the right.
pub fn draw(board: &mut Board, area: Rect, buffer: &mut Buffer) {
    let scope = match &board.current_repo {
        Some(repo) if !board.global => folder_name(repo),
        _ => "all".into(),
    };
    let mut title =
        Line::from(vec!["fleet ".bold(), cut(&safe_line(&scope), 20).cyan(), " ".into()]);
    for (number, page) in (1..).zip(Page::VARIANTS) {
        let tab = Span::from(format!(" {number} {page} "));
        let place = part_of_line(area.inner(MARGIN), title.width(), tab.width());
        board.viewport.targets.push((place, Target::Page(*page)));
        title.push_span(if *page == board.page { tab.bold().reversed() } else { tab });
    }
    let columns = Layout::horizontal([Length(title.width() as u16), Fill(1)]).spacing(2);
    let [title_area, tally_area] = area.inner(MARGIN).layout(&columns);
    title.render(title_area, buffer);
    draw_tally(board, tally_area, buffer);
}

/// Draws the tally. If tasks need the user, its first part says so and is highlighted.
fn draw_tally(board: &Board, area: Rect, buffer: &mut Buffer) {
    let tasks: Vec<_> = board.views.iter().map(|view| &view.task).collect();
    let tally = cut(&display::tally(&tasks), area.width.into());
    let highlighted = if tasks.iter().any(|task| task.alert().is_some()) {
        tally.find(display::TALLY_SEPARATOR).unwrap_or(tally.len())
    } else {
        0
    };
    let (alerts, rest) = tally.split_at(highlighted);
    Line::from(vec![alerts.yellow().bold(), rest.into()]).right_aligned().render(area, buffer);
}
