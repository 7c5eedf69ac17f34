//! What the board knows, and where the person is in it. No I/O.

use std::collections::{HashMap, HashSet};

use ratatui::text::Text;
use tui_input::Input;

use super::actions::{BoardAction, Job};
use crate::display;
use crate::ops::accounts::ProfileStatus;
use crate::ops::context::View;
use crate::ops::worktree::Size;
use fleet_model::{RepoPaths, TaskId, graph};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, strum::Display, strum::VariantArray)]
pub enum Page {
    #[default]
    Tasks,
    Plan,
    Profiles,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, strum::Display, strum::VariantArray)]
pub enum Tab {
    #[default]
    Pane,
    Reply,
    Diff,
    Checks,
    Findings,
}

impl Tab {
    /// Whether what matters most is at the bottom.
    pub fn starts_at_end(self) -> bool {
        matches!(self, Self::Pane | Self::Checks)
    }
}

/// What keys are taken for. A task is named by its id, since the list moves while one types.
#[derive(Default)]
pub enum Mode {
    #[default]
    Browsing,
    Help,
    Filtering,
    Composing(TaskId),
    Confirming(TaskId, BoardAction),
}

pub struct Toast {
    pub text: String,
    pub is_failure: bool,
}

impl Toast {
    pub fn failure(text: impl Into<String>) -> Self {
        Self { text: text.into(), is_failure: true }
    }
}

pub type Profiles = Result<(Vec<ProfileStatus>, Vec<String>), String>;

pub enum Update {
    Tasks { global: bool, views: Result<Vec<View>, String> },
    Detail(TaskId, Tab, Text<'static>),
    Size(TaskId, Option<Size>),
    Profiles(Profiles),
    Done(Job, Toast),
}

/// One line of the list: the branches of the plan's graph that lead to a task, and its index.
pub struct Listed {
    pub branches: String,
    index: usize,
}

/// What only drawing can know.
#[derive(Default)]
pub struct Viewport {
    pub rows: std::ops::Range<usize>,
    /// How many lines the detail is scrolled from where its tab starts.
    pub scroll: usize,
    pub detail_height: usize,
}

#[derive(Default)]
pub struct Board {
    pub here: Option<RepoPaths>,
    pub global: bool,
    pub page: Page,
    pub tab: Tab,
    pub mode: Mode,
    pub is_zoomed: bool,
    pub filter: Input,
    /// Follow-ups that were begun and are not sent.
    pub drafts: HashMap<TaskId, Input>,
    pub views: Vec<View>,
    pub list: Vec<Listed>,
    /// Where the selection is in the list.
    place: usize,
    selected: Option<TaskId>,
    pub viewport: Viewport,
    detail: Option<(TaskId, Tab, Text<'static>)>,
    pub sizes: HashMap<TaskId, Option<Size>>,
    pub profiles: Option<Profiles>,
    pub under_way: Vec<Job>,
    pub toast: Option<Toast>,
    /// Why the tasks that are shown may be stale.
    pub fault: Option<String>,
    pub has_new_call: bool,
}

impl Board {
    pub fn new(here: Option<RepoPaths>, global: bool, views: Vec<View>) -> Self {
        let mut board = Self { global: global || here.is_none(), here, views, ..Self::default() };
        board.arrange();
        board
    }

    pub fn update(&mut self, update: Update) {
        match update {
            Update::Tasks { global, .. } if global != self.global => {}
            Update::Tasks { views: Err(fault), .. } => self.fault = Some(fault),
            Update::Tasks { views: Ok(views), .. } => {
                let call = |view: &View| Some((view.task.id, view.task.alert()?));
                let heard: HashSet<_> = self.views.iter().filter_map(call).collect();
                self.has_new_call = views.iter().filter_map(call).any(|it| !heard.contains(&it));
                (self.views, self.fault) = (views, None);
                self.arrange();
            }
            Update::Detail(id, tab, text) => self.detail = Some((id, tab, text)),
            Update::Size(id, size) => drop(self.sizes.insert(id, size)),
            Update::Profiles(profiles) => self.profiles = Some(profiles),
            Update::Done(job, toast) => {
                self.under_way.retain(|other| *other != job);
                if let (BoardAction::Send(text), true) = (job.action, toast.is_failure) {
                    self.drafts.entry(job.task).or_insert(text.into());
                }
                self.toast = Some(toast);
            }
        }
    }

    /// Lists the tasks for the page and the filter. The selection stays with its task, else its place.
    pub fn arrange(&mut self) {
        let mut indices: Vec<_> =
            (0..self.views.len()).filter(|&index| self.passes_filter(&self.views[index])).collect();
        self.list = if self.page == Page::Plan {
            indices.sort_by_key(|&index| {
                (self.views[index].task.run.settings.is_none(), self.views[index].task.id)
            });
            let tasks: Vec<_> = indices.iter().map(|&index| &self.views[index].task).collect();
            let outline = graph::outline(&fleet_model::dependency_edges(&tasks));
            outline
                .into_iter()
                .map(|(branches, task)| Listed { branches, index: indices[task] })
                .collect()
        } else {
            indices.into_iter().map(|index| Listed { branches: String::new(), index }).collect()
        };
        let kept = self.list.iter().position(|it| Some(self.view(it).task.id) == self.selected);
        self.select(kept.unwrap_or(self.place));
    }

    fn passes_filter(&self, view: &View) -> bool {
        let mut wanted = self.filter.value().split_whitespace().peekable();
        if wanted.peek().is_none() {
            return true;
        }
        let (state, agent) = (view.task.state().to_string(), display::agent(&view.task.spec.agent));
        let text = [
            self.name(view),
            state,
            display::verdict(view),
            agent,
            display::table_summary(view),
            if view.task.alert().is_some() { "needs you".into() } else { String::new() },
        ]
        .join(" ")
        .to_lowercase();
        wanted.all(|word| text.contains(&word.to_lowercase()))
    }

    pub fn select(&mut self, place: usize) {
        self.place = place.min(self.list.len().saturating_sub(1));
        let selected = self.selection().map(|view| view.task.id);
        if selected != self.selected {
            (self.selected, self.viewport.scroll) = (selected, 0);
        }
    }

    pub fn place_of_selection(&self) -> usize {
        self.place
    }

    pub fn selection(&self) -> Option<&View> {
        self.list.get(self.place).map(|listed| self.view(listed))
    }

    pub fn view(&self, listed: &Listed) -> &View {
        &self.views[listed.index]
    }

    pub fn find(&self, id: TaskId) -> Option<&View> {
        self.views.iter().find(|view| view.task.id == id)
    }

    /// The selected task's tab, once it has been read.
    pub fn detail(&self) -> Option<&Text<'static>> {
        let (id, tab, text) = self.detail.as_ref()?;
        (Some(*id) == self.selected && *tab == self.tab).then_some(text)
    }

    pub fn name(&self, view: &View) -> String {
        match self.global {
            true => format!("{}/{}", folder_name(&view.task.spec.repo), view.task.name()),
            false => view.task.name().to_string(),
        }
    }
}

pub fn folder_name(repo: &RepoPaths) -> String {
    repo.root.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
