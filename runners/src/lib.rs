//! Runners host fleet's panes. They know nothing of tasks or agents.

pub mod environment;
pub mod herdr;
pub mod tmux;

use std::path::PathBuf;

use fleet_process::Environment;

pub use fleet_model::{Key, Pane, RunnerKind};
pub use tmux::is_in_popup;

/// Every method that takes a [`Pane`] first proves that it is still the one that `open` made,
/// and fails with [`Error::Gone`] otherwise.
pub trait Runner {
    /// The server's version. Fails if `open` could not work, and changes nothing.
    fn version(&self) -> Result<String>;
    /// Runs an exact argv in a new pane, without taking focus.
    fn open(&self, spec: &PaneSpec) -> Result<Pane>;
    fn label(&self, pane: &Pane, label: &Label) -> Result<()>;
    /// Pastes one line and does not submit it.
    fn paste(&self, pane: &Pane, text: &str) -> Result<()>;
    fn press(&self, pane: &Pane, key: Key) -> Result<()>;
    fn capture(&self, pane: &Pane) -> Result<Capture>;
    fn focus(&self, pane: &Pane) -> Result<Focus>;
    /// Succeeds if the pane is already gone.
    fn close(&self, pane: &Pane) -> Result<()>;
}

/// The runner that a caller with this environment is in, else tmux.
pub fn detect(env: &Environment) -> RunnerKind {
    if herdr::is_inside(env) { RunnerKind::Herdr } else { RunnerKind::Tmux }
}

/// A client of the server that a caller with this environment would reach.
pub fn connect(kind: RunnerKind, env: &Environment) -> Box<dyn Runner> {
    match kind {
        RunnerKind::Tmux => Box::new(tmux::Tmux::from_env(env)),
        RunnerKind::Herdr => Box::new(herdr::Herdr::from_env(env)),
    }
}

pub struct PaneSpec {
    /// At least two words: tmux hands a single one to a shell.
    pub argv: Vec<String>,
    /// Where the pane goes when the caller is not inside the runner.
    pub group: String,
    pub label: Label,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Label {
    pub name: String,
    pub account: String,
    /// Whether a runner that is short of room should still show the account.
    pub account_matters: bool,
    pub state: String,
    pub status: PaneStatus,
}

/// The state, for a runner that has icons.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PaneStatus {
    Working,
    NeedsAttention,
    Idle,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Capture {
    /// The visible rows, with SGR escape sequences.
    pub styled: String,
    pub title: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Focus {
    Shown,
    /// The pane is in front, but the caller has to run this client to see it.
    NeedsClient(Vec<String>),
}

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0} is not installed, or not on PATH")]
    Missing(RunnerKind),
    #[error("{runner} {found} is too old: fleet needs {needed} or later")]
    TooOld { runner: RunnerKind, found: String, needed: &'static str },
    #[error("no {runner} server is running at {}", socket.display())]
    Down { runner: RunnerKind, socket: PathBuf },
    #[error("the pane is gone")]
    Gone,
    #[error("{runner} may not be reached from here: {detail}")]
    Denied { runner: RunnerKind, detail: String },
    #[error("{runner} failed: {detail}")]
    Failed { runner: RunnerKind, detail: String },
}
