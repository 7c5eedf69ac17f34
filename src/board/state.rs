//! The board's state: the data that it shows, and what the user has selected or typed. This file
//! does no I/O.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::time::{Duration, Instant};

use fleet_model::{RepoPaths, TaskId, dependency_edges, graph};
use ratatui::layout::Rect;
use ratatui::text::Text;
use tui_input::Input;

use super::actions::{BoardAction, Job, Work};
use super::diff::comments::{Anchor, Comment};
use super::diff::patch::Patch;
use super::diff::review::Review;
use super::drift::Drift;
use super::mouse::Target;
use super::outcome::Outcome;
use crate::display;
use crate::ops::accounts::ProfileStatus;
use crate::ops::context::View;
use crate::ops::worktree::Size;

/// How long a toast stays that asks nothing of the user.
const TOAST_TIME: Duration = Duration::from_secs(5);

/// The board's pages, which the keys 1 to 3 select.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, strum::Display, strum::VariantArray)]
pub enum Page {
    /// The tasks, the most urgent first.
    #[default]
    Tasks,
    /// The tasks as a tree of dependencies.
    Plan,
    /// The accounts and their usage.
    Profiles,
}

/// What the detail panel shows of the selected task.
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
    /// Whether the tab opens scrolled to the bottom, because its most important lines are there.
    pub fn starts_at_end(self) -> bool {
        matches!(self, Self::Pane | Self::Checks)
    }
}

/// How the next key is interpreted. A mode holds a task's id and not its row, because the list can
/// be reordered while the user types.
#[derive(Default)]
pub enum Mode {
    #[default]
    Browsing,
    Help,
    /// The user is typing in the filter.
    Filtering,
    /// The user is typing a follow-up for this task.
    Composing(TaskId),
    /// The user is typing the prompt of a new task in this repository.
    Starting(RepoPaths),
    /// The user is typing in `Board::comment_draft`.
    Commenting,
    /// The board is asking whether to take this action.
    Confirming(TaskId, BoardAction),
}

/// A comment that the user has begun to type, and not saved.
pub struct CommentDraft {
    pub task: TaskId,
    pub anchor: Anchor,
    /// The comment that is being edited, if this is not a new one.
    pub replaces: Option<Comment>,
    pub input: Input,
}

/// A message above the key hints. The next key removes it.
pub struct Toast {
    pub text: String,
    pub kind: ToastKind,
    since: Instant,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ToastKind {
    Success,
    /// Says why a key did nothing.
    Hint,
    /// The action was carried out, and has left something for the user to do.
    Attention,
    Failure,
}

impl Toast {
    pub fn new(kind: ToastKind, text: impl Into<String>) -> Self {
        Self { text: text.into(), kind, since: Instant::now() }
    }

    pub fn hint(text: impl Into<String>) -> Self {
        Self::new(ToastKind::Hint, text)
    }

    pub fn failure(text: impl Into<String>) -> Self {
        Self::new(ToastKind::Failure, text)
    }

    /// Whether the toast should go without a key. Bad news stays until the user is back.
    pub fn has_expired(&self) -> bool {
        matches!(self.kind, ToastKind::Success | ToastKind::Hint)
            && self.since.elapsed() > TOAST_TIME
    }
}

/// The profiles and the user's rules for choosing among them, or why they could not be read.
pub type Profiles = Result<(Vec<ProfileStatus>, Vec<String>), String>;

/// New data for the board, from a feed or an action.
pub enum Update {
    /// The tasks, or why they could not be read. `global` says which set of tasks was read.
    Tasks {
        global: bool,
        views: Result<Vec<View>, String>,
    },
    Detail(TaskId, Tab, Text<'static>),
    Patch(TaskId, Patch),
    Drift(TaskId, Drift),
    /// A task's unsent comments.
    Comments(TaskId, Vec<Comment>),
    /// The size of a task's changes. `None` if it could not be measured.
    Size(TaskId, Option<Size>),
    Profiles(Profiles),
    /// A job has ended, with this result.
    Done(Job, Outcome),
}

/// One task in the list.
pub struct ListRow {
    /// The lines of the dependency tree that are drawn before the name. Empty except on the Plan
    /// page.
    pub tree_lines: String,
    /// The task's index in `Board::views`.
    index: usize,
}

/// The part of the state that depends on the terminal's size, and that drawing therefore updates.
#[derive(Default)]
pub struct Viewport {
    /// The rows of the list that are on the screen.
    pub rows: Range<usize>,
    /// How many lines the detail is scrolled away from where its tab opens, which may be the
    /// bottom.
    pub scroll: usize,
    pub detail_height: usize,
    pub help_scroll: usize,
    /// What answers to the mouse, in the order in which it was drawn.
    pub targets: Vec<(Rect, Target)>,
}

impl Viewport {
    /// Returns how many rows of the diff are on the screen.
    pub fn diff_rows(&self) -> usize {
        let rows = self.targets.iter().filter_map(|(_, target)| match target {
            Target::DiffRow(row) => Some(row),
            _ => None,
        });
        rows.collect::<HashSet<_>>().len()
    }
}

/// Everything that is needed to draw the board.
#[derive(Default)]
pub struct Board {
    /// The repository that the board was started in. `None` outside a repository.
    pub current_repo: Option<RepoPaths>,
    /// Whether the tasks of every repository are shown.
    pub global: bool,
    pub page: Page,
    pub tab: Tab,
    pub mode: Mode,
    /// Whether the detail panel fills the screen.
    pub is_zoomed: bool,
    pub filter: Input,
    /// The follow-ups that the user has begun to type and not sent.
    pub drafts: HashMap<TaskId, Input>,
    /// The prompt of a new task, as far as the user has typed it.
    pub prompt_draft: Input,
    pub comment_draft: Option<CommentDraft>,
    /// Each task's unsent comments.
    comments: HashMap<TaskId, Vec<Comment>>,
    /// Whether to select the task that is being started. Any further input cancels that.
    pub selects_new_task: bool,
    /// Whether the user has done nothing since they merged and retired a task with one key.
    pub has_just_cleared: bool,
    /// All tasks, whether or not they pass the filter.
    pub views: Vec<View>,
    /// The tasks that pass the filter, in the order of the current page.
    pub list: Vec<ListRow>,
    /// The selected row of `list`.
    row: usize,
    /// The task in that row, which the selection follows when the list is reordered.
    selected: Option<TaskId>,
    pub viewport: Viewport,
    /// The detail that was read last, which may belong to an earlier selection.
    detail: Option<(TaskId, Tab, Text<'static>)>,
    /// The diff that was read last, which may belong to an earlier selection.
    review: Option<Review>,
    pub drifts: HashMap<TaskId, Drift>,
    pub sizes: HashMap<TaskId, Option<Size>>,
    /// `None` until the profiles have been read.
    pub profiles: Option<Profiles>,
    pub running_jobs: Vec<Job>,
    pub toast: Option<Toast>,
    /// Why the latest reading of the tasks failed. The tasks shown are then out of date.
    pub load_error: Option<String>,
    /// Whether the latest update had a new reason for a task to need the user.
    pub has_new_alert: bool,
}

impl Board {
    /// Returns a board with the first task selected. Outside a repository, the board is always
    /// global.
    pub fn new(current_repo: Option<RepoPaths>, global: bool, views: Vec<View>) -> Self {
        let mut board = Self {
            global: global || current_repo.is_none(),
            current_repo,
            views,
            ..Self::default()
        };
        board.rebuild_list();
        board
    }

    /// Takes in new data.
    pub fn update(&mut self, update: Update) {
        match update {
            // These tasks were read before the user switched between one repository and all.
            Update::Tasks { global, .. } if global != self.global => {}
            Update::Tasks { views: Err(error), .. } => self.load_error = Some(error),
            Update::Tasks { views: Ok(views), .. } => {
                let alert = |view: &View| Some((view.task.id, view.task.alert()?));
                let known: HashSet<_> = self.views.iter().filter_map(alert).collect();
                self.has_new_alert =
                    views.iter().filter_map(alert).any(|alert| !known.contains(&alert));
                self.views = views;
                self.load_error = None;
                self.rebuild_list();
            }
            Update::Detail(id, tab, text) => self.detail = Some((id, tab, text)),
            Update::Patch(id, patch) => {
                self.detail = None;
                let comments = self.comments.get(&id).map_or(&[][..], Vec::as_slice);
                match &mut self.review {
                    Some(review) if review.task == id => review.replace_patch(patch, comments),
                    other => *other = Some(Review::new(id, patch, comments)),
                }
            }
            Update::Comments(id, comments) => {
                if let Some(review) = self.review.as_mut().filter(|review| review.task == id) {
                    review.place(&comments);
                }
                self.comments.insert(id, comments);
            }
            Update::Drift(id, drift) => {
                self.drifts.insert(id, drift);
            }
            Update::Size(id, size) => {
                self.sizes.insert(id, size);
            }
            Update::Profiles(profiles) => self.profiles = Some(profiles),
            Update::Done(job, outcome) => self.finish_job(job, outcome),
        }
    }

    fn finish_job(&mut self, job: Job, Outcome { toast, started }: Outcome) {
        self.running_jobs.retain(|other| *other != job);
        // Text that could not be used is kept, so that the user need not retype it.
        match job.work {
            _ if toast.kind != ToastKind::Failure => {}
            Work::Act(view, BoardAction::Send(text)) => {
                restore(self.drafts.entry(view.task.id).or_default(), &text);
            }
            Work::Spawn(prompt) => restore(&mut self.prompt_draft, &prompt),
            Work::Act(..) => {}
        }
        if let Some(name) = started.filter(|_| self.selects_new_task) {
            let named = self.views.iter().filter(|view| *view.task.name() == name);
            let newest = named.map(|view| view.task.id).max();
            if let Some(row) = self.list.iter().position(|it| Some(self.view(it).task.id) == newest)
            {
                self.select(row);
            }
        }
        self.toast = Some(toast);
    }

    /// Rebuilds `list` for the current page and filter. The selection follows its task, or stays in
    /// the same row if that task is no longer listed.
    pub fn rebuild_list(&mut self) {
        let indices: Vec<_> =
            (0..self.views.len()).filter(|&index| self.passes_filter(&self.views[index])).collect();
        self.list = if self.page == Page::Plan {
            self.tree_rows(indices)
        } else {
            indices.into_iter().map(|index| ListRow { tree_lines: String::new(), index }).collect()
        };
        let kept = self.list.iter().position(|row| Some(self.view(row).task.id) == self.selected);
        self.select(kept.unwrap_or(self.row));
    }

    /// Arranges the tasks at these indices as a tree of dependencies, a run's tasks first.
    fn tree_rows(&self, mut indices: Vec<usize>) -> Vec<ListRow> {
        indices.sort_by_key(|&index| {
            let task = &self.views[index].task;
            (task.run.settings.is_none(), task.id)
        });
        let tasks: Vec<_> = indices.iter().map(|&index| &self.views[index].task).collect();
        graph::outline(&dependency_edges(&tasks))
            .into_iter()
            .map(|(tree_lines, position)| ListRow { tree_lines, index: indices[position] })
            .collect()
    }

    /// Whether every word of the filter occurs in the task's description, ignoring case.
    fn passes_filter(&self, view: &View) -> bool {
        let mut wanted = self.filter.value().split_whitespace().peekable();
        if wanted.peek().is_none() {
            return true;
        }
        let text = [
            self.name(view),
            view.task.state().to_string(),
            display::verdict(view),
            display::worker(&view.task),
            display::table_summary(view),
            if view.task.alert().is_some() { "needs you".into() } else { String::new() },
        ]
        .join(" ")
        .to_lowercase();
        wanted.all(|word| text.contains(&word.to_lowercase()))
    }

    /// Selects a row, or the last row if `row` is past the end. A change of task resets the
    /// scrolling.
    pub fn select(&mut self, row: usize) {
        self.row = row.min(self.list.len().saturating_sub(1));
        let selected = self.selection().map(|view| view.task.id);
        if selected != self.selected {
            (self.selected, self.viewport.scroll) = (selected, 0);
        }
    }

    /// Returns the index in `list` of the selected row.
    pub fn selected_row(&self) -> usize {
        self.row
    }

    /// Returns the selected task, or `None` if the list is empty.
    pub fn selection(&self) -> Option<&View> {
        self.list.get(self.row).map(|row| self.view(row))
    }

    /// Returns the task in a row of the list.
    pub fn view(&self, row: &ListRow) -> &View {
        &self.views[row.index]
    }

    /// Returns the task with this id, or `None` if the board no longer has it.
    pub fn find(&self, id: TaskId) -> Option<&View> {
        self.views.iter().find(|view| view.task.id == id)
    }

    /// Returns the text of the selected task's current tab, or `None` if that has not been read
    /// yet.
    pub fn detail(&self) -> Option<&Text<'static>> {
        let (id, tab, text) = self.detail.as_ref()?;
        (Some(*id) == self.selected && *tab == self.tab).then_some(text)
    }

    /// Returns the diff on the screen. `None` on another tab, and until the diff has been read.
    pub fn review(&self) -> Option<&Review> {
        let is_shown =
            self.page != Page::Profiles && self.tab == Tab::Diff && self.detail().is_none();
        self.review.as_ref().filter(|review| is_shown && Some(review.task) == self.selected)
    }

    pub fn review_mut(&mut self) -> Option<&mut Review> {
        self.review()?;
        self.review.as_mut()
    }

    pub fn comments_of(&self, id: TaskId) -> &[Comment] {
        self.comments.get(&id).map_or(&[], Vec::as_slice)
    }

    /// Returns the task's name, with its repository's in front if all repositories are shown.
    pub fn name(&self, view: &View) -> String {
        if self.global {
            format!("{}/{}", folder_name(&view.task.spec.repo), view.task.name())
        } else {
            view.task.name().to_string()
        }
    }
}

/// Puts text back in a field, before whatever the user has typed there since.
fn restore(field: &mut Input, text: &str) {
    *field = format!("{text} {}", field.value()).trim_end().into();
}

/// Returns the name of the repository's root folder, which the board uses as the repository's name.
pub fn folder_name(repo: &RepoPaths) -> String {
    repo.root.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
