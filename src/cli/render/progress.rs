//! Shows the progress of `fleet run` and `fleet goal` on standard error: as a table that redraws
//! itself on a terminal, and otherwise as plain lines.

use std::collections::HashMap;
use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, Mutex, PoisonError};

use fleet_model::goal::AdvisorState;
use fleet_model::{Action, Repair, TaskId};
use fleet_process::Environment;

use super::note;
use super::table::{self, Cell, Colour};
use crate::cli::advice;
use crate::display;
use crate::ops::context::Progress;
use crate::ops::run::{NextAction, RunObserver, RunResult, WhenStuck};

/// The rows that the live table leaves free for its headings, its last line and the cursor.
const RESERVED_ROWS: usize = 4;

/// The progress display of one run or goal.
pub struct RunDisplay {
    /// Whether progress is shown as a live table, as opposed to lines.
    pub is_live: bool,
    /// A run that stays says what each task needs, since it does not end with that news.
    pub when_stuck: WhenStuck,
    /// What was last said of each task's need, so that each need is said once.
    last_needs: HashMap<TaskId, String>,
    /// The line last printed for each task, so that only changes are printed.
    last_lines: HashMap<TaskId, String>,
    /// The live table that is on the screen now.
    drawn: String,
    /// How the message after Ctrl-C names the command that continues the work.
    resume_command: &'static str,
    /// Warnings from the run's threads, held here until they can be printed above the live table.
    warnings: Arc<Mutex<Vec<String>>>,
}

impl RunDisplay {
    /// Returns the display for a run, which is live if standard error is a capable terminal.
    pub fn new(env: &Environment) -> Self {
        let is_live =
            io::stderr().is_terminal() && env.var("TERM").is_some_and(|term| term != "dumb");
        Self {
            is_live,
            when_stuck: WhenStuck::End,
            last_needs: HashMap::new(),
            last_lines: HashMap::new(),
            drawn: String::new(),
            resume_command: "the same command",
            warnings: Arc::default(),
        }
    }

    /// Returns the display for a goal. It always prints lines, so that the goal's history stays on
    /// the screen.
    pub fn for_goal() -> Self {
        Self {
            is_live: false,
            when_stuck: WhenStuck::End,
            last_needs: HashMap::new(),
            last_lines: HashMap::new(),
            drawn: String::new(),
            resume_command: "`fleet goal resume`",
            warnings: Arc::default(),
        }
    }

    /// Returns the `Caller::progress` callback to use with a live table. It keeps the warnings and
    /// drops other progress, which the table already shows.
    pub fn warning_sink(&self) -> Arc<dyn Fn(Progress) + Send + Sync> {
        let warnings = self.warnings.clone();
        Arc::new(move |progress| {
            if matches!(progress, Progress::Warning(_)) {
                warnings.lock().unwrap_or_else(PoisonError::into_inner).push(progress.to_string());
            }
        })
    }

    /// Prints any held warnings, and erases the live table.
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

    /// Says what the task needs from a person and how to answer, unless that has been said. Returns
    /// whether the task has such a need in a run that stays.
    fn announce_need(&mut self, next: &NextAction) -> bool {
        let task = &next.view.task;
        let Some(need) = next.need().filter(|_| self.when_stuck == WhenStuck::Stay) else {
            if !task.is_at_rest() {
                self.last_needs.remove(&task.id);
            }
            return false;
        };
        let step = advice::next_step_during_run(task);
        let text = format!("{}: needs you: {need}\n  next: {step}", task.name());
        if self.last_needs.insert(task.id, text.clone()).as_ref() != Some(&text) {
            self.last_lines.remove(&task.id);
            self.redraw(String::new());
            note(&text);
        }
        true
    }

    /// Replaces the table on the screen with `text`.
    fn redraw(&mut self, text: String) {
        if text != self.drawn {
            let up = "\x1b[A".repeat(self.drawn.lines().count());
            // Move up, and write with line wrapping turned off. Each line then takes one row, so the
            // next redraw knows how far to move up. The rows are erased one by one, because tmux
            // copies a screen that is erased whole into its history.
            let rows: String = text.lines().map(|line| format!("\x1b[2K{line}\n")).collect();
            let _ = write!(io::stderr(), "\r{up}\x1b[?7l{rows}\x1b[?7h\x1b[J");
            self.drawn = text;
        }
    }

    fn draw_table(&mut self, all: &[NextAction]) {
        self.print_warnings();
        let size = rustix::termios::tcgetwinsize(io::stderr()).ok().filter(|size| size.ws_row > 0);
        let (height, width) =
            size.map_or((24, 80), |size| (usize::from(size.ws_row), usize::from(size.ws_col)));
        let mut shown: Vec<_> = all.iter().collect();
        if shown.len() + RESERVED_ROWS > height {
            // Not all tasks fit. Leave out merged tasks first, and then queued tasks.
            shown.sort_by_key(|next| {
                (next.view.task.is_merged(), matches!(next.action, Action::Queue(_)))
            });
            shown.truncate(height.saturating_sub(RESERVED_ROWS));
        }
        let cells = |next: &&NextAction| {
            let task = &next.view.task;
            vec![
                task.name().as_str().into(),
                Cell::state(task.state()),
                Cell::verdict(&next.view),
                display::age(task.since).into(),
                activity(next).into(),
            ]
        };
        let coloured = anstream::AutoStream::choice(&io::stderr()) != anstream::ColorChoice::Never;
        let table = table::layout(
            &["TASK", "STATE", "VERDICT", "FOR", "NOW"],
            shown.iter().map(cells).collect(),
            Some(width),
            Colour::when(coloured),
        );
        let merged = all.iter().filter(|next| next.view.task.is_merged()).count();
        let is_waiting =
            self.when_stuck == WhenStuck::Stay && all.iter().any(|next| next.need().is_some());
        let waiting = if is_waiting { ", and waiting for you" } else { "" };
        self.redraw(format!(
            "{table}{merged} of {} merged{waiting}. Ctrl-C leaves the workers running.\n",
            all.iter().filter(|next| !next.view.task.has_lost_pick()).count()
        ));
    }
}

/// Prints the warnings that are still held if a run ends in an error or never draws its table.
impl Drop for RunDisplay {
    fn drop(&mut self) {
        self.print_warnings();
    }
}

impl RunObserver for RunDisplay {
    fn show(&mut self, all: &[NextAction]) {
        for next in all {
            if self.announce_need(next) || self.is_live {
                continue;
            }
            let task = &next.view.task;
            // The goal's command prints the ending itself, as its result.
            let is_ended_goal = task.goal.as_ref().is_some_and(|goal| !goal.is_live());
            if is_ended_goal || matches!(next.action, Action::Queue(_) | Action::SettleSurplus) {
                continue;
            }
            let text = format!("{}: {}", task.name(), activity(next));
            if self.last_lines.insert(task.id, text.clone()).as_ref() != Some(&text) {
                note(&text);
            }
        }
        if self.is_live {
            self.draw_table(all);
        }
    }

    fn interrupted(&mut self, _: &RunResult) {
        self.print_warnings();
        note(&format!(
            "\nInterrupted. The workers keep running; {} continues.",
            self.resume_command
        ));
    }
}

/// Says what the run is doing with a task at the moment.
fn activity(NextAction { view, action, .. }: &NextAction) -> String {
    let task = &view.task;
    if let Some(pause) = task.goal.as_ref().and_then(|goal| goal.pauses.first()) {
        let next = display::next_step_after_pause(pause);
        return format!("paused, {}\n  next: {next}", pause.describe());
    }
    if matches!(action, Action::Ask(_)) && task.is_left_to_advisor() {
        return format!("{}: {}", task.state(), task.summary());
    }
    if let Some(goal) = task.live_goal()
        && !task.is_at_rest()
    {
        // `rounds` does not yet count the round that is in progress.
        let in_progress = matches!(goal.advisor, AdvisorState::Asked | AdvisorState::Replied(_));
        return format!("round {}", goal.rounds + u32::from(in_progress));
    }
    match action {
        Action::Draft | Action::Start => "starting".into(),
        Action::Verify => "running its checks".into(),
        Action::Merge if !task.is_merged() => "merging".into(),
        Action::Pick if task.awaits_pick() => "comparing the attempts".into(),
        Action::Discard => "retiring, since another attempt was picked".into(),
        Action::Review => "starting a reviewer".into(),
        Action::Repair(Repair::Reminder) => "reminding it to say DONE or BLOCKED".into(),
        Action::Repair(_) => match display::reason(view) {
            Some(why) => format!("sending it back: {why}"),
            None => "sending it back".into(),
        },
        Action::Resume | Action::Unpark => "resuming".into(),
        Action::Ship => "shipping".into(),
        Action::Suspend => "stopping its agent".into(),
        Action::MergePull if !task.is_merged() => "merging its pull request".into(),
        Action::AwaitCi if let Some(pr) = &task.remote.pr => pr.describe(),
        Action::Queue(why) | Action::Stranded(why) => why.clone(),
        Action::Ask(why) if task.is_merged() && !task.needs_ticket_update() => {
            format!("not cleaned up: {why}")
        }
        Action::Ask(why) => format!("needs you: {why}"),
        _ => display::summary(task),
    }
}
