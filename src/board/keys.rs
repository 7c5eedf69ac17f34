//! What each key does. No I/O: what must be done outside is returned.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use strum::VariantArray;
use tui_input::Input;
use tui_input::backend::crossterm::to_input_request;

use super::actions::{BoardAction, Job};
use super::state::{Board, Mode, Page, Tab, Toast};
use fleet_model::{Task, TaskId};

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

pub enum Effect {
    Quit,
    Redraw,
    Jump(Box<Task>),
    Do(Job),
}

impl Board {
    pub fn on_input(&mut self, event: &Event) -> Option<Effect> {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => self.on_key(*key),
            Event::Resize(..) => Some(Effect::Redraw),
            // Outside a text field a paste does nothing, or its letters would be commands.
            _ => self.edit(event),
        }
    }

    fn on_key(&mut self, key: KeyEvent) -> Option<Effect> {
        self.toast = None;
        let is_chord = key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT);
        let cancels = key.code == KeyCode::Esc || (is_chord && key.code == KeyCode::Char('c'));
        match (std::mem::take(&mut self.mode), key.code) {
            (Mode::Browsing, KeyCode::Char('c')) if is_chord => Some(Effect::Quit),
            (Mode::Browsing, KeyCode::Char('l')) if is_chord => Some(Effect::Redraw),
            (Mode::Browsing, KeyCode::Char('d')) if is_chord => self.browse(KeyCode::PageDown),
            (Mode::Browsing, KeyCode::Char('u')) if is_chord => self.browse(KeyCode::PageUp),
            (Mode::Browsing, _) if is_chord => None,
            (Mode::Browsing, code) => self.browse(code),
            (Mode::Confirming(id, action), KeyCode::Char('y' | 'Y')) if !is_chord => {
                self.begin(id, action)
            }
            (Mode::Confirming(..) | Mode::Help, _) | (Mode::Filtering, KeyCode::Enter) => None,
            (Mode::Filtering, _) if cancels => self.browse(KeyCode::Esc),
            (Mode::Composing(_), _) if cancels => None,
            (Mode::Composing(id), KeyCode::Enter) => {
                let text = self.drafts.remove(&id)?.to_string();
                (!text.trim().is_empty()).then(|| self.begin(id, BoardAction::Send(text)))?
            }
            (typing, _) => {
                self.mode = typing;
                self.edit(&Event::Key(key))
            }
        }
    }

    fn browse(&mut self, key: KeyCode) -> Option<Effect> {
        let (place, page) =
            (self.place_of_selection(), self.viewport.detail_height.max(2) as isize - 1);
        match key {
            KeyCode::Char('q') => return Some(Effect::Quit),
            KeyCode::Char('?') => self.mode = Mode::Help,
            KeyCode::Char(digit @ '1'..='3') => {
                (self.page, self.is_zoomed) =
                    (Page::VARIANTS[digit as usize - '1' as usize], false);
                self.arrange();
            }
            KeyCode::Down | KeyCode::Char('j') | KeyCode::Up | KeyCode::Char('k')
                if self.page == Page::Profiles =>
            {
                let lines = if matches!(key, KeyCode::Down | KeyCode::Char('j')) { 1 } else { -1 };
                self.viewport.scroll = self.viewport.scroll.saturating_add_signed(lines);
            }
            // No task is in sight there, so no key may act on one.
            _ if self.page == Page::Profiles => {}
            KeyCode::Char('a') => self.global = !self.global || self.here.is_none(),
            KeyCode::Char('/') => (self.mode, self.is_zoomed) = (Mode::Filtering, false),
            KeyCode::Esc if self.is_zoomed => self.is_zoomed = false,
            KeyCode::Esc => {
                self.filter.reset();
                self.arrange();
            }
            KeyCode::Down | KeyCode::Char('j') => self.select(place + 1),
            KeyCode::Up | KeyCode::Char('k') => self.select(place.saturating_sub(1)),
            KeyCode::Home => self.scroll_down(-isize::MAX),
            KeyCode::End => self.scroll_down(isize::MAX),
            KeyCode::Char('g') => self.select(0),
            KeyCode::Char('G') => self.select(usize::MAX),
            KeyCode::Tab | KeyCode::Right | KeyCode::Char('l') => self.turn_tab(1),
            KeyCode::BackTab | KeyCode::Left | KeyCode::Char('h') => {
                self.turn_tab(Tab::VARIANTS.len() - 1)
            }
            KeyCode::PageDown => self.scroll_down(page),
            KeyCode::PageUp => self.scroll_down(-page),
            KeyCode::Char('J') => self.scroll_down(1),
            KeyCode::Char('K') => self.scroll_down(-1),
            KeyCode::Char('z') => self.is_zoomed = !self.is_zoomed,
            key => return self.act(key),
        }
        None
    }

    fn act(&mut self, key: KeyCode) -> Option<Effect> {
        let task = &self.selection()?.task;
        match (key, task.id) {
            (KeyCode::Enter, _) => return Some(Effect::Jump(Box::new(task.clone()))),
            (KeyCode::Char('v'), id) => return self.begin(id, BoardAction::Verify),
            (KeyCode::Char('r'), id) => return self.begin(id, BoardAction::Review),
            (KeyCode::Char('f'), id) => return self.begin(id, BoardAction::Repair),
            (KeyCode::Char('R'), id) => return self.begin(id, BoardAction::Resume),
            (KeyCode::Char('c'), id) if task.is_of_goal() => {
                return self.begin(id, BoardAction::Continue);
            }
            (KeyCode::Char('s'), id) => self.mode = Mode::Composing(id),
            (KeyCode::Char('m'), id) => self.mode = Mode::Confirming(id, BoardAction::Merge),
            (KeyCode::Char('x'), id) => self.mode = Mode::Confirming(id, BoardAction::Retire),
            _ => {}
        }
        None
    }

    fn begin(&mut self, id: TaskId, action: BoardAction) -> Option<Effect> {
        let Some(task @ Task { spec, .. }) = self.find(id).map(|view| &view.task) else {
            self.toast = Some(Toast::failure("that task has been retired meanwhile"));
            return None;
        };
        let is_here = self.here.as_ref().is_some_and(|here| here.git_dir == spec.repo.git_dir);
        let elsewhere = (!is_here).then(|| spec.repo.root.clone());
        let job = Job {
            task: id,
            name: spec.name.clone(),
            elsewhere,
            is_of_goal: task.is_of_goal(),
            action,
        };
        (!self.under_way.contains(&job)).then(|| {
            self.under_way.push(job.clone());
            Effect::Do(job)
        })
    }

    fn turn_tab(&mut self, steps: usize) {
        self.tab = Tab::VARIANTS[(self.tab as usize + steps) % Tab::VARIANTS.len()];
        self.viewport.scroll = 0;
    }

    fn scroll_down(&mut self, lines: isize) {
        let away_from_start = if self.tab.starts_at_end() { -lines } else { lines };
        self.viewport.scroll = self.viewport.scroll.saturating_add_signed(away_from_start);
    }

    fn edit(&mut self, event: &Event) -> Option<Effect> {
        let field = match self.mode {
            Mode::Filtering => &mut self.filter,
            Mode::Composing(id) => self.drafts.entry(id).or_default(),
            _ => return None,
        };
        match event {
            Event::Paste(text) => paste(field, &text.replace("\r\n", "\n").replace('\r', "\n")),
            event => drop(field.handle(to_input_request(event)?)),
        }
        self.arrange();
        None
    }
}

fn paste(field: &mut Input, text: &str) {
    let (old, cursor) = (field.value().chars(), field.cursor());
    let value = old.clone().take(cursor).chain(text.chars()).chain(old.skip(cursor)).collect();
    *field = Input::new(value).with_cursor(cursor + text.chars().count());
}
