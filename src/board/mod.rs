//! The terminal dashboard, `fleet board`.
//!
//! The main thread only draws and handles keys. Slow work happens elsewhere: the threads in `feeds`
//! read what is shown, and `actions` runs fleet commands. Their results reach the main thread as a
//! `Message`, as does the user's input.

mod actions;
mod detail;
mod draw;
mod feeds;
mod input;
mod keys;
mod state;
mod terminal;

use std::ops::ControlFlow;
use std::sync::mpsc::{self, Sender};

use crossterm::event::Event;
use fleet_model::Task;
use fleet_process::Process;
use fleet_runners::Focus;

use self::feeds::Feeds;
use self::keys::Effect;
use self::state::{Board, Toast, Update};
use self::terminal::Terminal;
use crate::config::Notify;
use crate::error::{IoContext, Result};
use crate::ledger::Retired;
use crate::ops::context::{Context, View, views_of};
use crate::ops::{inspect, lookup};

/// What the other threads send to the main thread.
enum Message {
    /// All the input that is waiting, so that a held key causes one redraw and not many.
    Input(Vec<Event>),
    /// New data from a feed, or the result of an action.
    Update(Update),
    /// The terminal is gone, or a signal asks the board to end.
    Hangup,
}

/// Shows the board until the user quits. With `global`, it starts with every repository's tasks.
pub fn run(cx: &Context, global: bool, coloured: bool) -> Result<()> {
    let bell_enabled = cx.users_config()?.notify != Notify::Off;
    let current_repo = cx.repo_paths().ok();
    let mut board = Board::new(current_repo, global, load_tasks(cx, global)?);
    let (sender, messages) = mpsc::channel();
    let mut feeds = Feeds::start(cx, board.global, &sender)?;
    let mut terminal = Terminal::enter(coloured).cannot("take over the terminal")?;
    let next_input = input::listen(&sender).cannot("handle signals")?;
    loop {
        terminal.show(|buffer| draw::board(&mut board, buffer)).cannot("draw the board")?;
        feeds.follow(&board);
        // Wait for one message, and then handle those that have queued up before drawing again.
        for message in messages.recv().into_iter().chain(messages.try_iter()) {
            match message {
                Message::Hangup => return Ok(()),
                Message::Update(update) => {
                    board.update(update);
                    if std::mem::take(&mut board.has_new_alert) && bell_enabled {
                        terminal.ring_bell().cannot("ring the bell")?;
                    }
                }
                Message::Input(events) => {
                    if handle_input(cx, &events, &mut board, &mut terminal, &sender).is_break() {
                        return Ok(());
                    }
                    let _ = next_input.send(());
                    // Show the effect of this input before handling any more.
                    break;
                }
            }
        }
    }
}

/// Returns the tasks to show, the most urgent first. With `global`, or outside a repository, these
/// are the tasks of every repository.
pub fn load_tasks(cx: &Context, global: bool) -> Result<Vec<View>> {
    let mut tasks = if global || cx.repo().is_err() {
        lookup::tasks_everywhere(cx, Retired::Exclude)?
    } else {
        lookup::find_tasks(cx, &[], Retired::Exclude)?
    };
    tasks.sort_by_cached_key(|task| (task.urgency(), task.id));
    views_of(cx, tasks)
}

/// Passes each event to the board and carries out its effect. `Break` means that the board closes.
fn handle_input(
    cx: &Context,
    events: &[Event],
    board: &mut Board,
    terminal: &mut Terminal,
    sender: &Sender<Message>,
) -> ControlFlow<()> {
    for event in events {
        match board.on_input(event) {
            None => {}
            Some(Effect::Quit) => return ControlFlow::Break(()),
            Some(Effect::Redraw) => terminal.invalidate(),
            Some(Effect::Start(job)) => actions::start(job, cx.env().clone(), sender.clone()),
            Some(Effect::Jump(task)) => match jump(cx, &task, terminal) {
                // A popup would cover the pane that the user has jumped to.
                Ok(()) if terminal::is_popup(cx.env()) => return ControlFlow::Break(()),
                Ok(()) => {}
                Err(error) => board.toast = Some(Toast::failure(error.message)),
            },
        }
    }
    ControlFlow::Continue(())
}

/// Shows a task's pane. If the board runs outside the pane's runner, this lends the terminal to a
/// client such as `tmux attach` until the user detaches.
fn jump(cx: &Context, task: &Task, terminal: &mut Terminal) -> Result<()> {
    if let Focus::NeedsClient(argv) = inspect::focus(cx, task)? {
        terminal.lend(Process::from_argv(&argv, cx.env())).cannot("attach")?;
    }
    Ok(())
}
