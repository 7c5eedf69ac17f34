//! Draws the board's header and footer. The footer shows the keys, a message, a question or a text
//! field.

use fleet_model::text::{cut, printable};
use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Position, Rect};
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Widget, Wrap};
use strum::VariantArray;
use tui_input::Input;
use unicode_width::UnicodeWidthStr;

use super::safe_line;
use crate::board::actions::BoardAction;
use crate::board::state::{Board, Mode, Page, Toast, folder_name};
use crate::display;

const MARGIN: Margin = Margin::new(1, 0);
const TALLEST_FOOTER: usize = 3;

/// The footer's key hints. The most useful come first, because a narrow terminal drops the last.
const TASK_KEYS: &[(&str, &str)] = &[
    ("enter", "jump"),
    ("tab", "detail"),
    ("s", "send"),
    ("v", "verify"),
    ("r", "review"),
    ("m", "merge"),
    ("x", "retire"),
    ("/", "filter"),
    ("z", "zoom"),
    ("a", "all repositories"),
];
/// The hints that always end the footer.
const LAST_KEYS: &[(&str, &str)] = &[("?", "help"), ("q", "quit")];

/// Draws the top line: the repository and the pages on the left, and the tally on the right.
pub fn header(board: &Board, area: Rect, buffer: &mut Buffer) {
    let scope = match &board.current_repo {
        Some(repo) if !board.global => folder_name(repo),
        _ => "all".into(),
    };
    let mut title =
        Line::from(vec!["fleet ".bold(), cut(&safe_line(&scope), 20).cyan(), " ".into()]);
    for (number, page) in (1..).zip(Page::VARIANTS) {
        let tab = Span::from(format!(" {number} {page} "));
        title.push_span(if *page == board.page { tab.bold().reversed() } else { tab.dim() });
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

/// Returns how many lines the footer needs, which is more than one only for a long message.
pub fn footer_height(board: &Board, width: u16) -> u16 {
    message(board)
        .map_or(1, |text| text.line_count(width.saturating_sub(2)).clamp(1, TALLEST_FOOTER) as u16)
}

/// Draws the footer. Returns the cursor's position if the footer is a text field.
pub fn footer(board: &Board, area: Rect, buffer: &mut Buffer) -> Option<Position> {
    let area = area.inner(MARGIN);
    match (&board.mode, message(board)) {
        (Mode::Filtering, _) => return Some(field("Filter:", &board.filter, area, buffer)),
        (Mode::Composing(id), _) => {
            let name = board
                .find(*id)
                .map(|view| cut(&safe_line(&board.name(view)), 24))
                .unwrap_or_default();
            let draft = board.drafts.get(id).cloned().unwrap_or_default();
            return Some(field(&format!("Send to {name}:"), &draft, area, buffer));
        }
        (_, Some(message)) => message.render(area, buffer),
        (_, None) => keys(board, area.width.into()).render(area, buffer),
    }
    None
}

/// Returns the question, toast or error for the footer. `None` if there is none, or the user is
/// typing.
fn message(board: &Board) -> Option<Paragraph<'static>> {
    let text = match (&board.mode, &board.toast) {
        (Mode::Filtering | Mode::Composing(_), _) => return None,
        (Mode::Confirming(id, action), _) => {
            let name = safe_line(&board.name(board.find(*id)?));
            let question = match action {
                BoardAction::Retire => {
                    format!("Retire {name}? Its pane and worktree go; its branch stays.")
                }
                _ => format!("Merge {name}, if the checks pass on the result?"),
            };
            format!("{question} y/n").yellow().bold()
        }
        (_, Some(Toast { text, is_failure: false })) => format!("✓ {}", safe_line(text)).green(),
        (_, Some(Toast { text, is_failure: true })) => format!("✗ {}", safe_line(text)).red(),
        (_, None) => format!("✗ not up to date: {}", safe_line(board.load_error.as_ref()?)).red(),
    };
    Some(Paragraph::new(text).wrap(Wrap { trim: true }))
}

/// Returns as many key hints as fit in `width`.
fn keys(board: &Board, width: usize) -> Line<'static> {
    let shows_tasks = board.page != Page::Profiles && !board.list.is_empty();
    let goal = board.selection().and_then(|view| view.task.goal.as_ref());
    let is_paused = shows_tasks && goal.is_some_and(|goal| !goal.pauses.is_empty());
    let first_keys: &[_] = if is_paused { &[("c", "continue")] } else { &[] };
    let line_with = |task_keys: usize| -> Line<'static> {
        first_keys
            .iter()
            .chain(&TASK_KEYS[..task_keys])
            .chain(LAST_KEYS)
            .flat_map(|(key, action)| [key.cyan().bold(), format!(" {action}  ").into()])
            .collect()
    };
    let most = if shows_tasks { TASK_KEYS.len() } else { 0 };
    // The two spaces after the last hint do not have to fit.
    (0..=most).rev().map(line_with).find(|line| line.width() <= width + 2).unwrap_or_default()
}

/// Draws a labelled text field, and returns the cursor's position. A long text is scrolled to show
/// as much as fits before the cursor.
fn field(label: &str, input: &Input, area: Rect, buffer: &mut Buffer) -> Position {
    let [label_area, text_area] =
        area.layout(&Layout::horizontal([Length(label.width() as u16), Fill(1)]).spacing(1));
    label.cyan().bold().render(label_area, buffer);
    let room = usize::from(text_area.width);
    let shown = |skip, take| {
        printable(&input.value().chars().skip(skip).take(take).collect::<String>())
            .replace('\n', "↵")
            .replace('\t', " ")
    };
    let mut longest_first =
        (0..=input.cursor().min(room)).rev().map(|count| shown(input.cursor() - count, count));
    let before = longest_first.find(|text| text.width() < room).unwrap_or_default();
    let cursor = Position::new(text_area.x + before.width() as u16, text_area.y);
    Line::from(before + &shown(input.cursor(), room)).render(text_area, buffer);
    cursor
}
