//! The top line, and the bottom one: keys, an outcome, a question or a text field.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Position, Rect};
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Widget, Wrap};
use strum::VariantArray;
use tui_input::Input;
use unicode_width::UnicodeWidthStr;

use super::flat;
use crate::board::actions::BoardAction;
use crate::board::state::{Board, Mode, Page, Toast, folder_name};
use crate::display;
use fleet_model::text::{cut, printable};

const MARGIN: Margin = Margin::new(1, 0);
const TALLEST_FOOTER: usize = 3;

/// The most useful first: a narrow terminal shows only as many as fit.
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
const LAST_KEYS: &[(&str, &str)] = &[("?", "help"), ("q", "quit")];

pub fn header(board: &Board, area: Rect, buffer: &mut Buffer) {
    let scope = board.here.as_ref().filter(|_| !board.global).map_or("all".into(), folder_name);
    let mut left = Line::from(vec!["fleet ".bold(), cut(&flat(&scope), 20).cyan(), " ".into()]);
    for (number, page) in (1..).zip(Page::VARIANTS) {
        let tab = Span::from(format!(" {number} {page} "));
        left.push_span(if *page == board.page { tab.bold().reversed() } else { tab.dim() });
    }
    let columns = Layout::horizontal([Length(left.width() as u16), Fill(1)]).spacing(2);
    let [of_left, of_tally] = area.inner(MARGIN).layout(&columns);
    left.render(of_left, buffer);
    let tasks: Vec<_> = board.views.iter().map(|view| &view.task).collect();
    let tally = cut(&display::tally(&tasks), of_tally.width.into());
    let has_calls = tasks.iter().any(|task| task.alert().is_some());
    let (calls, rest) =
        tally.split_at(if has_calls { tally.find(" · ").unwrap_or(tally.len()) } else { 0 });
    Line::from(vec![calls.yellow().bold(), rest.into()]).right_aligned().render(of_tally, buffer);
}

pub fn footer_height(board: &Board, width: u16) -> u16 {
    message(board)
        .map_or(1, |text| text.line_count(width.saturating_sub(2)).clamp(1, TALLEST_FOOTER) as u16)
}

pub fn footer(board: &Board, area: Rect, buffer: &mut Buffer) -> Option<Position> {
    let area = area.inner(MARGIN);
    match (&board.mode, message(board)) {
        (Mode::Filtering, _) => return Some(field("Filter:", &board.filter, area, buffer)),
        (Mode::Composing(id), _) => {
            let name =
                board.find(*id).map(|view| cut(&flat(&board.name(view)), 24)).unwrap_or_default();
            let draft = board.drafts.get(id).cloned().unwrap_or_default();
            return Some(field(&format!("Send to {name}:"), &draft, area, buffer));
        }
        (_, Some(message)) => message.render(area, buffer),
        (_, None) => keys(board, area.width.into()).render(area, buffer),
    }
    None
}

fn message(board: &Board) -> Option<Paragraph<'static>> {
    let text = match (&board.mode, &board.toast) {
        (Mode::Filtering | Mode::Composing(_), _) => return None,
        (Mode::Confirming(id, action), _) => {
            let name = flat(&board.name(board.find(*id)?));
            let question = match action {
                BoardAction::Retire => {
                    format!("Retire {name}? Its pane and worktree go; its branch stays.")
                }
                _ => format!("Merge {name}, if the checks pass on the result?"),
            };
            format!("{question} y/n").yellow().bold()
        }
        (_, Some(Toast { text, is_failure: false })) => format!("✓ {}", flat(text)).green(),
        (_, Some(Toast { text, is_failure: true })) => format!("✗ {}", flat(text)).red(),
        (_, None) => format!("✗ not up to date: {}", flat(board.fault.as_ref()?)).red(),
    };
    Some(Paragraph::new(text).wrap(Wrap { trim: true }))
}

fn keys(board: &Board, width: usize) -> Line<'static> {
    let goal = board.selection().and_then(|view| view.task.goal.as_ref());
    let is_paused =
        board.page != Page::Profiles && goal.is_some_and(|goal| !goal.pauses.is_empty());
    let line = |keys: &[(&'static str, &str)]| -> Line<'static> {
        is_paused
            .then_some(&("c", "continue"))
            .into_iter()
            .chain(keys)
            .chain(LAST_KEYS)
            .flat_map(|(key, action)| [key.cyan().bold(), format!(" {action}  ").into()])
            .collect()
    };
    let most =
        if board.page == Page::Profiles || board.list.is_empty() { 0 } else { TASK_KEYS.len() };
    let mut lines = (0..=most).rev().map(|count| line(&TASK_KEYS[..count]));
    lines.find(|line| line.width() <= width + 2).unwrap_or_default()
}

/// Shows the text up to the cursor, as far back as there is room, and then the rest.
fn field(label: &str, input: &Input, area: Rect, buffer: &mut Buffer) -> Position {
    let [of_label, of_text] =
        area.layout(&Layout::horizontal([Length(label.width() as u16), Fill(1)]).spacing(1));
    label.cyan().bold().render(of_label, buffer);
    let room = usize::from(of_text.width);
    let shown = |skip, take| {
        printable(&input.value().chars().skip(skip).take(take).collect::<String>())
            .replace('\n', "↵")
            .replace('\t', " ")
    };
    let mut befores =
        (0..=input.cursor().min(room)).rev().map(|count| shown(input.cursor() - count, count));
    let before = befores.find(|text| text.width() < room).unwrap_or_default();
    let cursor = Position::new(of_text.x + before.width() as u16, of_text.y);
    Line::from(before + &shown(input.cursor(), room)).render(of_text, buffer);
    cursor
}
