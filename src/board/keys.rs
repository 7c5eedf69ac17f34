//! Handles the user's input by changing the board's state. This file does no I/O: anything else
//! that has to happen is returned as an `Effect`.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use fleet_model::{Task, TaskId};
use strum::VariantArray;
use tui_input::Input;
use tui_input::backend::crossterm::to_input_request;

use super::actions::{BoardAction, Job};
use super::state::{Board, Mode, Page, Tab, Toast};

/// The keys and their meanings, as `?` shows them.
pub const HELP: &[(&str, &str)] = &[
    ("j k ↓ ↑", "select a task; g and G: the first, the last"),
    ("enter", "jump to its pane"),
    ("tab → ←", "its pane, reply, diff, checks or findings"),
    ("pgdn pgup", "scroll those, as do ctrl-d and ctrl-u; J and K: by a line"),
    ("home end", "their top, their bottom"),
    ("z", "give them the whole screen"),
    ("s", "send it a follow-up"),
    ("v", "verify: run its checks"),
    ("r", "have it reviewed"),
    ("f", "send it back to fix what failed"),
    ("R", "resume its worker"),
    ("c", "continue its goal from a pause"),
    ("m", "merge it (asks first)"),
    ("x", "retire it (asks first)"),
    ("1 2 3", "the tasks, the plan's graph, the profiles"),
    ("a", "all repositories, or this one"),
    ("/", "filter, as in /needs you; esc shows all again"),
    ("q", "quit; what you started goes on"),
];

/// What the main loop has to do after an input.
pub enum Effect {
    Quit,
    /// Clear the screen and draw everything again.
    Redraw,
    /// Show this task's pane.
    Jump(Box<Task>),
    /// Run a fleet command in the background.
    Start(Job),
}

impl Board {
    /// Handles a key, a paste or a resize. Returns `None` if only the board's state is affected.
    pub fn on_input(&mut self, event: &Event) -> Option<Effect> {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => self.on_key(*key),
            Event::Resize(..) => Some(Effect::Redraw),
            // A paste counts only in a text field. Elsewhere its letters would act as commands.
            _ => self.edit_field(event),
        }
    }

    fn on_key(&mut self, key: KeyEvent) -> Option<Effect> {
        self.toast = None;
        let ctrl_or_alt = key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT);
        let cancels = key.code == KeyCode::Esc || (ctrl_or_alt && key.code == KeyCode::Char('c'));
        // This resets the mode to `Browsing`. Only the last arm, for typing, puts it back.
        match (std::mem::take(&mut self.mode), key.code) {
            (Mode::Browsing, KeyCode::Char('c')) if ctrl_or_alt => Some(Effect::Quit),
            (Mode::Browsing, KeyCode::Char('l')) if ctrl_or_alt => Some(Effect::Redraw),
            (Mode::Browsing, KeyCode::Char('d')) if ctrl_or_alt => self.browse(KeyCode::PageDown),
            (Mode::Browsing, KeyCode::Char('u')) if ctrl_or_alt => self.browse(KeyCode::PageUp),
            (Mode::Browsing, _) if ctrl_or_alt => None,
            (Mode::Browsing, code) => self.browse(code),
            (Mode::Confirming(id, action), KeyCode::Char('y' | 'Y')) if !ctrl_or_alt => {
                self.start_job(id, action)
            }
            (Mode::Confirming(..) | Mode::Help, _) | (Mode::Filtering, KeyCode::Enter) => None,
            (Mode::Filtering, _) if cancels => self.browse(KeyCode::Esc),
            (Mode::Composing(_), _) if cancels => None,
            (Mode::Composing(id), KeyCode::Enter) => {
                let text = self.drafts.remove(&id)?.to_string();
                if text.trim().is_empty() {
                    return None;
                }
                self.start_job(id, BoardAction::Send(text))
            }
            (typing, _) => {
                self.mode = typing;
                self.edit_field(&Event::Key(key))
            }
        }
    }

    /// Handles a key while the user is not typing, confirming or reading the help.
    fn browse(&mut self, key: KeyCode) -> Option<Effect> {
        if self.page == Page::Profiles && !matches!(key, KeyCode::Char('q' | '?' | '1'..='3')) {
            // This page shows no task, so no key may act on one.
            self.scroll_profiles(key);
            return None;
        }
        let row = self.selected_row();
        let page_lines = self.viewport.detail_height.max(2) as isize - 1;
        match key {
            KeyCode::Char('q') => return Some(Effect::Quit),
            KeyCode::Char('?') => self.mode = Mode::Help,
            KeyCode::Char(digit @ '1'..='3') => {
                self.page = Page::VARIANTS[digit as usize - '1' as usize];
                self.is_zoomed = false;
                self.rebuild_list();
            }
            KeyCode::Char('a') => self.global = !self.global || self.current_repo.is_none(),
            KeyCode::Char('/') => {
                self.mode = Mode::Filtering;
                self.is_zoomed = false;
            }
            KeyCode::Esc if self.is_zoomed => self.is_zoomed = false,
            KeyCode::Esc => {
                self.filter.reset();
                self.rebuild_list();
            }
            KeyCode::Down | KeyCode::Char('j') => self.select(row + 1),
            KeyCode::Up | KeyCode::Char('k') => self.select(row.saturating_sub(1)),
            KeyCode::Home => self.scroll_down(-isize::MAX),
            KeyCode::End => self.scroll_down(isize::MAX),
            KeyCode::Char('g') => self.select(0),
            KeyCode::Char('G') => self.select(usize::MAX),
            KeyCode::Tab | KeyCode::Right | KeyCode::Char('l') => self.advance_tab(1),
            KeyCode::BackTab | KeyCode::Left | KeyCode::Char('h') => {
                self.advance_tab(Tab::VARIANTS.len() - 1)
            }
            KeyCode::PageDown => self.scroll_down(page_lines),
            KeyCode::PageUp => self.scroll_down(-page_lines),
            KeyCode::Char('J') => self.scroll_down(1),
            KeyCode::Char('K') => self.scroll_down(-1),
            KeyCode::Char('z') => self.is_zoomed = !self.is_zoomed,
            key => return self.act_on_selection(key),
        }
        None
    }

    fn scroll_profiles(&mut self, key: KeyCode) {
        let lines = match key {
            KeyCode::Down | KeyCode::Char('j') => 1,
            KeyCode::Up | KeyCode::Char('k') => -1,
            _ => return,
        };
        self.viewport.scroll = self.viewport.scroll.saturating_add_signed(lines);
    }

    /// Handles the keys that act on the selected task.
    fn act_on_selection(&mut self, key: KeyCode) -> Option<Effect> {
        let task = &self.selection()?.task;
        let id = task.id;
        match key {
            KeyCode::Enter => return Some(Effect::Jump(Box::new(task.clone()))),
            KeyCode::Char('v') => return self.start_job(id, BoardAction::Verify),
            KeyCode::Char('r') => return self.start_job(id, BoardAction::Review),
            KeyCode::Char('f') => return self.start_job(id, BoardAction::Repair),
            KeyCode::Char('R') => return self.start_job(id, BoardAction::Resume),
            KeyCode::Char('c') if task.belongs_to_goal() => {
                return self.start_job(id, BoardAction::Continue);
            }
            KeyCode::Char('s') => self.mode = Mode::Composing(id),
            KeyCode::Char('m') => self.mode = Mode::Confirming(id, BoardAction::Merge),
            KeyCode::Char('x') => self.mode = Mode::Confirming(id, BoardAction::Retire),
            _ => {}
        }
        None
    }

    /// Records a job as running, and returns the effect that starts it. Returns `None` if the task
    /// is gone or the same job is already running.
    fn start_job(&mut self, id: TaskId, action: BoardAction) -> Option<Effect> {
        let Some(task @ Task { spec, .. }) = self.find(id).map(|view| &view.task) else {
            self.toast = Some(Toast::failure("that task has been retired meanwhile"));
            return None;
        };
        let is_here =
            self.current_repo.as_ref().is_some_and(|here| here.git_dir == spec.repo.git_dir);
        let other_repo = (!is_here).then(|| spec.repo.root.clone());
        let job = Job {
            task: id,
            name: spec.name.clone(),
            other_repo,
            is_of_goal: task.belongs_to_goal(),
            action,
        };
        if self.running_jobs.contains(&job) {
            return None;
        }
        self.running_jobs.push(job.clone());
        Some(Effect::Start(job))
    }

    /// Moves `steps` tabs to the right, wrapping round.
    fn advance_tab(&mut self, steps: usize) {
        self.tab = Tab::VARIANTS[(self.tab as usize + steps) % Tab::VARIANTS.len()];
        self.viewport.scroll = 0;
    }

    /// Scrolls the detail down, or up if `lines` is negative. Drawing limits the scroll to the
    /// text.
    fn scroll_down(&mut self, lines: isize) {
        let away_from_start = if self.tab.starts_at_end() { -lines } else { lines };
        self.viewport.scroll = self.viewport.scroll.saturating_add_signed(away_from_start);
    }

    /// Applies a key or a paste to the text field that is being typed in, if there is one.
    fn edit_field(&mut self, event: &Event) -> Option<Effect> {
        let field = match self.mode {
            Mode::Filtering => &mut self.filter,
            Mode::Composing(id) => self.drafts.entry(id).or_default(),
            _ => return None,
        };
        match event {
            Event::Paste(text) => paste(field, &text.replace("\r\n", "\n").replace('\r', "\n")),
            event => drop(field.handle(to_input_request(event)?)),
        }
        self.rebuild_list();
        None
    }
}

/// Inserts `text` at the field's cursor.
fn paste(field: &mut Input, text: &str) {
    let (old, cursor) = (field.value().chars(), field.cursor());
    let value = old.clone().take(cursor).chain(text.chars()).chain(old.skip(cursor)).collect();
    *field = Input::new(value).with_cursor(cursor + text.chars().count());
}
