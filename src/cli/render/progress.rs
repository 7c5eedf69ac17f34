//! A run's progress: a table that redraws itself on a terminal, and plain lines elsewhere.

use crate::ops::context::Progress;
use fleet_process::Environment;
use std::collections::HashMap;
use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, Mutex, PoisonError};

use super::note;
use super::table::{self, Cell};
use crate::display;
use crate::ops::run::{Next, RunObserver};
use fleet_model::goal::AdvisorState;
use fleet_model::{Action, TaskId};

pub struct RunDisplay {
    pub is_live: bool,
    told: HashMap<TaskId, String>,
    drawn: String,
    way_back: &'static str,
    /// Warnings from the run's threads, which wait here until they can be printed above the live table.
    warnings: Arc<Mutex<Vec<String>>>,
}

impl RunDisplay {
    pub fn new(env: &Environment) -> Self {
        let is_live =
            io::stderr().is_terminal() && env.var("TERM").is_some_and(|term| term != "dumb");
        Self {
            is_live,
            told: HashMap::new(),
            drawn: String::new(),
            way_back: "the same command",
            warnings: Arc::default(),
        }
    }

    /// As lines, which stay, since a goal's history matters.
    pub fn of_goal() -> Self {
        Self {
            is_live: false,
            told: HashMap::new(),
            drawn: String::new(),
            way_back: "`fleet goal resume`",
            warnings: Arc::default(),
        }
    }

    /// Where progress goes under a live table. The table shows everything but the warnings itself.
    pub fn warning_sink(&self) -> Arc<dyn Fn(Progress) + Send + Sync> {
        let warnings = self.warnings.clone();
        Arc::new(move |progress| {
            if matches!(progress, Progress::Warning(_)) {
                warnings.lock().unwrap_or_else(PoisonError::into_inner).push(progress.to_string());
            }
        })
    }

    pub fn clear(&mut self) {
        self.print_warnings();
        self.redraw(String::new());
    }

    fn print_warnings(&mut self) {
        let warnings =
            std::mem::take(&mut *self.warnings.lock().unwrap_or_else(PoisonError::into_inner));
        if !warnings.is_empty() {
            self.redraw(String::new());
            warnings.iter().for_each(|warning| note(warning));
        }
    }

    fn redraw(&mut self, text: String) {
        if text != self.drawn {
            let up = "\x1b[A".repeat(self.drawn.lines().count());
            // With wrapping off, each line takes one row whatever the terminal's width.
            let _ = write!(io::stderr(), "\r{up}\x1b[J\x1b[?7l{text}\x1b[?7h");
            self.drawn = text;
        }
    }

    fn draw(&mut self, all: &[Next]) {
        self.print_warnings();
        let size = rustix::termios::tcgetwinsize(io::stderr()).ok().filter(|size| size.ws_row > 0);
        let (height, width) =
            size.map_or((24, 80), |size| (usize::from(size.ws_row), usize::from(size.ws_col)));
        let mut shown: Vec<_> = all.iter().collect();
        if shown.len() + 4 > height {
            shown.sort_by_key(|next| {
                (next.view.task.is_merged(), matches!(next.action, Action::Queue(_)))
            });
            shown.truncate(height.saturating_sub(4));
        }
        let cells = |next: &&Next| {
            let task = &next.view.task;
            vec![
                task.name().as_str().into(),
                Cell::state(task.state()),
                Cell::verdict(&next.view),
                display::age(task.since).into(),
                doing(next).into(),
            ]
        };
        let coloured = anstream::AutoStream::choice(&io::stderr()) != anstream::ColorChoice::Never;
        let table = table::layout(
            &["TASK", "STATE", "VERDICT", "FOR", "NOW"],
            shown.iter().map(cells).collect(),
            Some(width),
            coloured,
        );
        let merged = all.iter().filter(|next| next.view.task.is_merged()).count();
        self.redraw(format!(
            "{table}{merged} of {} merged. Ctrl-C leaves the workers running.\n",
            all.len()
        ));
    }
}

/// For a run that ends in an error, or never draws its table.
impl Drop for RunDisplay {
    fn drop(&mut self) {
        self.print_warnings();
    }
}

impl RunObserver for RunDisplay {
    fn show(&mut self, all: &[Next]) {
        if self.is_live {
            return self.draw(all);
        }
        // A goal's ending is its command's result.
        let is_told_later =
            |next: &Next| next.view.task.goal.as_ref().is_some_and(|goal| !goal.is_live());
        for next in all
            .iter()
            .filter(|next| !matches!(next.action, Action::Queue(_)) && !is_told_later(next))
        {
            let task = &next.view.task;
            let news = format!("{}: {}", task.name(), doing(next));
            if self.told.insert(task.id, news.clone()).as_ref() != Some(&news) {
                note(&news);
            }
        }
    }

    fn interrupted(&mut self) {
        self.print_warnings();
        note(&format!("\nInterrupted. The workers keep running; {} continues.", self.way_back));
    }
}

fn doing(Next { view, action, .. }: &Next) -> String {
    match action {
        _ if let Some(pause) = view.task.goal.as_ref().and_then(|goal| goal.pauses.first()) => {
            format!(
                "paused, {}\n  next: {}",
                pause.describe(),
                display::next_step_after_pause(pause)
            )
        }
        Action::Ask(_) if view.task.is_left_to_advisor() => {
            format!("{}: {}", view.task.state(), view.task.summary())
        }
        _ if let Some(goal) = view.task.live_goal().filter(|_| !view.task.is_at_rest()) => {
            format!(
                "round {}",
                goal.rounds
                    + u32::from(matches!(
                        goal.advisor,
                        AdvisorState::Asked | AdvisorState::Replied(_)
                    ))
            )
        }
        Action::Draft | Action::Start => "starting".into(),
        Action::Verify => "running its checks".into(),
        Action::Merge if !view.task.is_merged() => "merging".into(),
        Action::Review => "starting a reviewer".into(),
        Action::Repair(repair) => match display::reason(view) {
            Some(why) => format!("sending it back: {why}"),
            None => format!("sending it back: {repair}"),
        },
        Action::Resume | Action::Unpark => "resuming".into(),
        Action::Ship => "shipping".into(),
        Action::MergePull if !view.task.is_merged() => "merging its pull request".into(),
        Action::AwaitCi if let Some(pull) = &view.task.remote.pr => pull.describe(),
        Action::Queue(why) | Action::Stranded(why) => why.clone(),
        Action::Ask(why) => format!("needs you: {why}"),
        _ => display::summary(&view.task),
    }
}
