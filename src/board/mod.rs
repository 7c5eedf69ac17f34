//! The terminal dashboard. This thread only draws and takes keys: whatever could be slow is done by
//! a feed or by another fleet process, and arrives as news.

mod actions;
mod detail;
mod draw;
mod feeds;
mod keys;
mod state;
mod terminal;

use fleet_process::Process;
use std::sync::mpsc;

use crossterm::event::Event;
use fleet_runners::Focus;

use self::feeds::Feeds;
use self::keys::Effect;
use self::state::{Board, Toast, Update};
use self::terminal::Terminal;
use crate::config::Notify;
use crate::error::{IoContext, Result};
use crate::ops::context::{Context, View, views_of};
use crate::ops::{inspect, lookup};
use fleet_model::Task;

enum News {
    /// All that is waiting, so that a held key costs one drawing.
    Input(Vec<Event>),
    Update(Update),
    /// The terminal is gone, or a signal asks the board to end.
    Hangup,
}

/// The tasks in the board's order. Outside a repository, they are those of all.
pub fn survey(cx: &Context, global: bool) -> Result<Vec<View>> {
    let everywhere = global || cx.repo().is_err();
    let mut tasks = if everywhere {
        lookup::tasks_everywhere(&cx, false)?
    } else {
        lookup::find_tasks(&cx, &[], false)?
    };
    tasks.sort_by_cached_key(|task| (task.urgency(), task.id));
    views_of(&cx, tasks)
}

pub fn run(cx: &Context, global: bool, coloured: bool) -> Result<()> {
    let rings = cx.users_config()?.notify != Notify::Off;
    let here = cx.repo_paths().ok();
    let mut board = Board::new(here, global, survey(cx, global)?);
    let (messenger, news) = mpsc::channel();
    let mut feeds = Feeds::start(cx, board.global, &messenger)?;
    let mut terminal = Terminal::enter(coloured).cannot("take over the terminal")?;
    let next_input = terminal::listen(&messenger).cannot("handle signals")?;
    loop {
        terminal.show(|buffer| draw::board(&mut board, buffer)).cannot("draw the board")?;
        feeds.follow(&board);
        for item in news.recv().into_iter().chain(news.try_iter()) {
            match item {
                News::Hangup => return Ok(()),
                News::Update(update) => {
                    board.update(update);
                    if std::mem::take(&mut board.has_new_call) && rings {
                        terminal.ring().cannot("ring the bell")?;
                    }
                }
                News::Input(events) => {
                    for event in &events {
                        match board.on_input(event) {
                            None => {}
                            Some(Effect::Quit) => return Ok(()),
                            Some(Effect::Redraw) => terminal.forget(),
                            Some(Effect::Do(job)) => {
                                actions::start(job, cx.env().clone(), messenger.clone())
                            }
                            Some(Effect::Jump(task)) => match jump(cx, &task, &mut terminal) {
                                Ok(()) if terminal::is_popup(cx.env()) => return Ok(()),
                                Ok(()) => {}
                                Err(error) => board.toast = Some(Toast::failure(error.message)),
                            },
                        }
                    }
                    let _ = next_input.send(());
                    break;
                }
            }
        }
    }
}

/// Where the pane cannot be shown in place, a client has the terminal until the person detaches.
fn jump(cx: &Context, task: &Task, terminal: &mut Terminal) -> Result<()> {
    if let Focus::NeedsClient(argv) = inspect::focus(&cx, task)? {
        terminal.lend(Process::from_argv(&argv, cx.env())).cannot("attach")?;
    }
    Ok(())
}
