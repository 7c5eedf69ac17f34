//! Draws the footer: a notice or a question, a text field, and the key hints. Each has lines of its
//! own, so a notice never hides the hints.

use fleet_model::text::{counted, cut, printable};
use fleet_model::{Doubt, State};
use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Position, Rect};
use ratatui::style::Stylize;
use ratatui::text::{Line, Text};
use ratatui::widgets::{Paragraph, Widget, Wrap};
use tui_input::Input;
use unicode_width::UnicodeWidthStr;

use super::diff::keep_end;
use super::safe_line;
use crate::board::actions::{BoardAction, Work};
use crate::board::state::{Board, Mode, Page, Tab, Toast, ToastKind, folder_name};
use crate::ops::context::View;

const TALLEST_NOTICE: usize = 3;

/// A key and what it does.
type Hint = (&'static str, &'static str);

/// The most useful hints come first, because a narrow terminal drops the last.
const TASK_KEYS: &[Hint] = &[
    ("n", "new"),
    ("enter", "jump"),
    ("d", "diff"),
    ("s", "send"),
    ("m", "merge"),
    ("x", "retire"),
    ("tab", "detail"),
    ("M", "merge and retire"),
    ("t", "shell"),
    ("e", "editor"),
    ("v", "verify"),
    ("r", "review"),
    ("/", "filter"),
    ("z", "zoom"),
    ("a", "all repositories"),
];
/// The hints that end the footer, unless the user is typing or is being asked.
const LAST_KEYS: &[Hint] = &[("?", "help"), ("q", "quit")];

/// Returns how many lines the footer needs.
pub fn height(board: &Board, width: u16) -> u16 {
    message_height(board, width.saturating_sub(2)) + u16::from(field(board).is_some()) + 1
}

/// Draws the footer. Returns the cursor's position if it has a text field.
pub fn draw(board: &Board, area: Rect, buffer: &mut Buffer) -> Option<Position> {
    let field = field(board);
    let layout = Layout::vertical([Fill(1), Length(field.is_some().into()), Length(1)]);
    let [message_area, field_area, keys_area] = area.inner(Margin::new(1, 0)).layout(&layout);
    if let Some(message) = message(board) {
        message.render(message_area, buffer);
    }
    keys(board, keys_area.width.into()).render(keys_area, buffer);
    field.map(|(label, input)| draw_field(&label, &input, field_area, buffer))
}

/// A question is never cut, because the user has to see what they agree to.
fn message_height(board: &Board, width: u16) -> u16 {
    let most = if matches!(board.mode, Mode::Confirming(..)) { 100 } else { TALLEST_NOTICE };
    message(board).map_or(0, |text| text.line_count(width).min(most) as u16)
}

/// Returns the question, toast or error to show, if there is one.
fn message(board: &Board) -> Option<Paragraph<'static>> {
    let is_spawning = board.running_jobs.iter().any(|job| matches!(job.work, Work::Spawn(_)));
    let text: Text = match (&board.mode, &board.toast, &board.load_error) {
        (Mode::Confirming(id, action), ..) => question(board, board.find(*id)?, action),
        (_, Some(Toast { text, kind, .. }), _) => match kind {
            ToastKind::Success => format!("✓ {}", safe_line(text)).green().into(),
            ToastKind::Hint => safe_line(text).into(),
            ToastKind::Attention => format!("● {}", safe_line(text)).yellow().into(),
            ToastKind::Failure => format!("✗ {}", safe_line(text)).red().into(),
        },
        (_, None, Some(error)) => format!("✗ not up to date: {}", safe_line(error)).red().into(),
        _ if is_spawning => "Starting a task…".cyan().italic().into(),
        _ => return None,
    };
    Some(Paragraph::new(text).wrap(Wrap { trim: true }))
}

fn question(board: &Board, view: &View, action: &BoardAction) -> Text<'static> {
    let name = safe_line(&board.name(view));
    let question = match action {
        BoardAction::Accept(head) => {
            format!("Accept these doubts about {name} at {}?", head.short())
        }
        BoardAction::Retire => {
            format!("Retire {name}? Its pane and worktree go; its branch stays.")
        }
        BoardAction::RetireAndClear => {
            format!("Retire {name}, and delete its branch if its work is merged?")
        }
        BoardAction::MergeAndClear => format!("Merge {name}, retire it and delete its branch?"),
        _ => format!("Merge {name}, if the checks pass on the result?"),
    };
    let mut text = Text::from(format!("{question} y/n").yellow().bold());
    let unsent = board.comments_of(view.task.id).len();
    if let BoardAction::Accept(head) = action {
        let doubts = view.task.open_doubts_at(Some(head)).into_iter();
        text.extend(doubts.map(|Doubt { kind, detail, .. }| {
            Line::from(vec![format!("{kind}: ").bold(), safe_line(detail).into()])
        }));
    } else if unsent > 0 {
        text.push_line(format!("You have not sent it your {}.", counted(unsent, "comment")));
    }
    text
}

/// Returns the label and the contents of the field that the user is typing in, if there is one.
fn field(board: &Board) -> Option<(String, Input)> {
    let short = |text: &str| cut(&safe_line(text), 24);
    Some(match &board.mode {
        Mode::Filtering => ("Filter:".into(), board.filter.clone()),
        Mode::Composing(id) => {
            let name = board.find(*id).map(|view| board.name(view)).unwrap_or_default();
            (
                format!("Send to {}:", short(&name)),
                board.drafts.get(id).cloned().unwrap_or_default(),
            )
        }
        Mode::Starting(repo) => {
            (format!("New task in {}:", short(&folder_name(repo))), board.prompt_draft.clone())
        }
        Mode::Commenting => {
            let draft = board.comment_draft.as_ref()?;
            let path = keep_end(&safe_line(&draft.anchor.path), 20);
            (format!("Comment on {path}:{}:", draft.anchor.number), draft.input.clone())
        }
        Mode::Browsing | Mode::Help | Mode::Confirming(..) => return None,
    })
}

/// Returns as many key hints as fit in `width`.
fn keys(board: &Board, width: usize) -> Line<'static> {
    let (hints, last): (Vec<Hint>, &[Hint]) = match board.mode {
        Mode::Browsing => (browsing_keys(board), LAST_KEYS),
        Mode::Help => (vec![("esc", "close")], &[]),
        Mode::Confirming(..) => (vec![("y", "yes"), ("n", "no")], &[]),
        Mode::Filtering => (vec![("enter", "keep"), ("esc", "show all")], &[]),
        Mode::Composing(_) => (vec![("enter", "send"), ("esc", "back")], &[]),
        Mode::Starting(_) => (vec![("enter", "start"), ("esc", "back")], &[]),
        Mode::Commenting => (vec![("enter", "save"), ("esc", "back")], &[]),
    };
    let line_with = |count: usize| -> Line<'static> {
        let shown = hints[..count].iter().chain(last);
        shown.flat_map(|(key, action)| [key.cyan().bold(), format!(" {action}  ").into()]).collect()
    };
    // The two spaces after the last hint do not have to fit.
    let mut longest_first = (0..=hints.len()).rev().map(line_with);
    longest_first.find(|line| line.width() <= width + 2).unwrap_or_default()
}

/// Returns the hints for what is on the screen, starting with those that only sometimes apply.
fn browsing_keys(board: &Board) -> Vec<Hint> {
    if board.page == Page::Profiles {
        return Vec::new();
    }
    let Some(View { task, head, .. }) = board.selection() else { return vec![("n", "new task")] };
    let is_diff = board.tab == Tab::Diff;
    let is_on_comment = board.review().is_some_and(|it| !it.comments_in(it.cursor).is_empty());
    let is_paused = task.goal.as_ref().is_some_and(|goal| !goal.pauses.is_empty());
    let is_behind = board.drifts.get(&task.id).is_some_and(|drift| drift.behind > 0);
    let is_held = task.why_held_at(head.as_ref()).is_some() && !task.is_merged();
    let occasional = [
        (!board.comments_of(task.id).is_empty(), ("S", "send comments")),
        (is_diff, ("c", if is_on_comment { "edit" } else { "comment" })),
        (is_on_comment, ("D", "delete")),
        (is_diff, (if board.is_zoomed { "j k" } else { "J K" }, "line")),
        (is_diff, ("] [", "file")),
        (board.is_zoomed, ("esc", "back")),
        (is_paused && !is_diff, ("c", "continue")),
        (is_held, ("A", "accept doubts")),
        (is_behind && task.state() == State::Done, ("u", "sync")),
    ];
    let occasional = occasional.into_iter().filter_map(|(applies, hint)| applies.then_some(hint));
    occasional.chain(TASK_KEYS.iter().copied()).collect()
}

/// Draws a labelled text field, and returns the cursor's position. A long text is scrolled to show
/// as much as fits before the cursor.
fn draw_field(label: &str, input: &Input, area: Rect, buffer: &mut Buffer) -> Position {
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
