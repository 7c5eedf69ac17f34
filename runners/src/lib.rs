//! Runners host fleet's panes. They know nothing of tasks or agents.

pub mod environment;
pub mod herdr;
mod key;
pub mod tmux;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use key::Key;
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

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum RunnerKind {
    Tmux,
    Herdr,
}

impl RunnerKind {
    /// The runner that the calling process sits in, else tmux.
    pub fn detect() -> Self {
        if herdr::is_inside() { Self::Herdr } else { Self::Tmux }
    }

    pub fn runner(self) -> Box<dyn Runner> {
        match self {
            Self::Tmux => Box::new(tmux::Tmux::from_env()),
            Self::Herdr => Box::new(herdr::Herdr::from_env()),
        }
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
    pub mood: Mood,
}

/// The state, for a runner that has icons.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mood {
    Working,
    NeedsAttention,
    Idle,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pane {
    pub socket: PathBuf,
    pub id: String,
    /// Tells this pane from a later one that is given the same id.
    pub incarnation: String,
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
