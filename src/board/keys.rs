//! Handles the user's input by changing the board's state. This file does no I/O: anything else
//! that has to happen is returned as an `Effect`.

use std::path::PathBuf;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use fleet_model::{RepoPaths, Task, TaskId};
use strum::VariantArray;
use tui_input::Input;
use tui_input::backend::crossterm::to_input_request;

use super::actions::{BoardAction, Job, Work};
use super::diff::comments::Change;
use super::state::{Board, Mode, Page, Tab, Toast};

/// What the main loop has to do after an input.
pub enum Effect {
    Quit,
    /// Clear the screen and draw everything again.
    Redraw,
    /// Show this task's pane.
    Jump(Box<Task>),
    /// Open a shell in this task's worktree.
    Shell(Box<Task>),
    /// Open the user's editor in this task's worktree, at a file and a line if they are given.
    Edit(Box<Task>, Option<(String, usize)>),
    SaveComments(TaskId, Change),
    /// Run a fleet command in the background.
    Start(Job),
}

impl Board {
    /// Handles a key, the mouse, a paste or a resize. Returns `None` if only the state is affected.
    pub fn on_input(&mut self, event: &Event) -> Option<Effect> {
        self.selects_new_task = false;
        if !matches!(
            event,
            Event::Key(KeyEvent { code: KeyCode::Char('M'), .. }) | Event::Resize(..)
        ) {
            // The key that turns the question down must not let the next `M` through.
            self.has_just_cleared &= matches!(self.mode, Mode::Confirming(..));
        }
        match event {
            Event::Mouse(mouse) => {
                self.on_mouse(*mouse);
                None
            }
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
        // This resets the mode to `Browsing`. Only scrolling the help and typing put it back.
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
            (Mode::Help, key) if let Some(step) = vertical_step(key) => {
                self.mode = Mode::Help;
                self.scroll_help(step);
                None
            }
            (Mode::Confirming(..) | Mode::Help, _) | (Mode::Filtering, KeyCode::Enter) => None,
            (Mode::Filtering, _) if cancels => self.browse(KeyCode::Esc),
            (_, _) if cancels => None,
            (Mode::Commenting, KeyCode::Enter) => self.finish_comment(),
            (Mode::Starting(repo), KeyCode::Enter) => self.start_task(&repo),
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
            self.scroll_down(vertical_step(key)?);
            return None;
        }
        if self.move_in_diff(key) {
            return None;
        }
        let row = self.selected_row();
        // In a diff, the list of files and wrapped lines take up part of the panel.
        let page_lines = match self.review() {
            Some(_) => self.viewport.diff_rows(),
            None => self.viewport.detail_height,
        };
        let page_lines = page_lines.max(2) as isize - 1;
        match key {
            KeyCode::Char('q') => return Some(Effect::Quit),
            KeyCode::Char('?') => self.mode = Mode::Help,
            KeyCode::Char(digit @ '1'..='3') => {
                self.show_page(Page::VARIANTS[digit as usize - '1' as usize]);
            }
            KeyCode::Char('n') => self.begin_task(),
            KeyCode::Char('d') => {
                self.is_zoomed = !(self.is_zoomed && self.tab == Tab::Diff);
                self.show_tab(Tab::Diff);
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

    pub(super) fn scroll_help(&mut self, lines: isize) {
        self.viewport.help_scroll = self.viewport.help_scroll.saturating_add_signed(lines);
    }

    /// Opens the field for a new task's prompt. Outside a repository, the task goes to the
    /// repository of the selected task.
    fn begin_task(&mut self) {
        let selected = self.selection().map(|view| &view.task.spec.repo);
        match self.current_repo.as_ref().or(selected).cloned() {
            Some(repo) => self.mode = Mode::Starting(repo),
            None => {
                self.toast = Some(Toast::hint("To start a task, open the board in a repository."))
            }
        }
    }

    fn start_task(&mut self, repo: &RepoPaths) -> Option<Effect> {
        let prompt = self.prompt_draft.value_and_reset();
        if prompt.trim().is_empty() {
            return None;
        }
        let job = Job { other_repo: self.other_repo(repo), work: Work::Spawn(prompt) };
        self.running_jobs.push(job.clone());
        self.selects_new_task = true;
        Some(Effect::Start(job))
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
            KeyCode::Char('u') => return self.start_job(id, BoardAction::Sync),
            KeyCode::Char('t') => return Some(Effect::Shell(Box::new(task.clone()))),
            KeyCode::Char('e') => {
                let place = self.review().and_then(|review| review.place_to_edit());
                let place = place.map(|(path, line)| (path.into(), line));
                return Some(Effect::Edit(Box::new(task.clone()), place));
            }
            KeyCode::Char('A') => self.ask_to_accept_doubts(),
            KeyCode::Char('S') => return self.send_comments(id),
            KeyCode::Char('D') | KeyCode::Delete => return self.remove_comment(),
            KeyCode::Char('c') if self.tab == Tab::Diff => self.begin_comment(),
            KeyCode::Char('c') if task.belongs_to_goal() => {
                return self.start_job(id, BoardAction::Continue);
            }
            KeyCode::Char('s') => self.mode = Mode::Composing(id),
            KeyCode::Char('m') => self.mode = Mode::Confirming(id, BoardAction::Merge),
            // No question is needed, since only checked work lands and only landed work is deleted.
            // But the selection moves by itself when a task goes, so a second `M` in a row asks.
            KeyCode::Char('M') if self.comments_of(id).is_empty() && !self.has_just_cleared => {
                self.has_just_cleared = true;
                return self.start_job(id, BoardAction::MergeAndClear);
            }
            KeyCode::Char('M') => self.mode = Mode::Confirming(id, BoardAction::MergeAndClear),
            KeyCode::Char('x') => self.mode = Mode::Confirming(id, BoardAction::Retire),
            KeyCode::Char('X') => self.mode = Mode::Confirming(id, BoardAction::RetireAndClear),
            _ => {}
        }
        None
    }

    fn ask_to_accept_doubts(&mut self) {
        let Some(view) = self.selection() else { return };
        match view.head.clone().filter(|head| !view.task.open_doubts_at(Some(head)).is_empty()) {
            Some(head) => self.mode = Mode::Confirming(view.task.id, BoardAction::Accept(head)),
            None => self.toast = Some(Toast::hint("It has no open doubt at its present commit.")),
        }
    }

    /// Records a job as running, and returns the effect that starts it. Returns `None` if the task
    /// is gone or the same job is already running.
    pub(super) fn start_job(&mut self, id: TaskId, action: BoardAction) -> Option<Effect> {
        let Some(view) = self.find(id) else {
            self.toast = Some(Toast::failure("that task has been retired meanwhile"));
            return None;
        };
        if matches!(&action, BoardAction::Accept(shown) if view.head.as_ref() != Some(shown)) {
            self.toast = Some(Toast::failure("not accepted: it has made a new commit meanwhile"));
            return None;
        }
        if self.running_jobs.iter().any(|job| job.action_on(id) == Some(&action)) {
            return None;
        }
        let other_repo = self.other_repo(&view.task.spec.repo);
        let job = Job { other_repo, work: Work::Act(Box::new(view.clone()), action) };
        self.running_jobs.push(job.clone());
        Some(Effect::Start(job))
    }

    /// Returns the repository's root, unless the board was started in that repository.
    pub(super) fn other_repo(&self, repo: &RepoPaths) -> Option<PathBuf> {
        let is_here = self.current_repo.as_ref().is_some_and(|here| here.git_dir == repo.git_dir);
        (!is_here).then(|| repo.root.clone())
    }

    pub(super) fn show_page(&mut self, page: Page) {
        (self.page, self.is_zoomed) = (page, false);
        self.rebuild_list();
    }

    pub(super) fn show_tab(&mut self, tab: Tab) {
        (self.tab, self.viewport.scroll) = (tab, 0);
    }

    /// Moves `steps` tabs to the right, wrapping round.
    fn advance_tab(&mut self, steps: usize) {
        self.show_tab(Tab::VARIANTS[(self.tab as usize + steps) % Tab::VARIANTS.len()]);
    }

    /// Scrolls the detail or the profiles down, or up if `lines` is negative. Drawing limits the
    /// scroll to the text.
    pub(super) fn scroll_down(&mut self, lines: isize) {
        if let Some(review) = self.review_mut() {
            return review.scroll(lines);
        }
        let starts_at_end = self.page != Page::Profiles && self.tab.starts_at_end();
        let away_from_start = if starts_at_end { -lines } else { lines };
        self.viewport.scroll = self.viewport.scroll.saturating_add_signed(away_from_start);
    }

    /// Applies a key or a paste to the text field that is being typed in, if there is one.
    fn edit_field(&mut self, event: &Event) -> Option<Effect> {
        let field = match self.mode {
            Mode::Filtering => &mut self.filter,
            Mode::Composing(id) => self.drafts.entry(id).or_default(),
            Mode::Starting(_) => &mut self.prompt_draft,
            Mode::Commenting => &mut self.comment_draft.as_mut()?.input,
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

/// Returns 1 for a key that means down, and -1 for a key that means up.
fn vertical_step(key: KeyCode) -> Option<isize> {
    match key {
        KeyCode::Down | KeyCode::Char('j') => Some(1),
        KeyCode::Up | KeyCode::Char('k') => Some(-1),
        _ => None,
    }
}

/// Inserts `text` at the field's cursor.
fn paste(field: &mut Input, text: &str) {
    let (old, cursor) = (field.value().chars(), field.cursor());
    let value = old.clone().take(cursor).chain(text.chars()).chain(old.skip(cursor)).collect();
    *field = Input::new(value).with_cursor(cursor + text.chars().count());
}
