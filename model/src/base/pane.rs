//! Identifies a pane of a terminal multiplexer.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The terminal multiplexer that provides the workers' panes.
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

/// The address of the terminal pane that a worker runs in.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pane {
    /// The socket of the multiplexer's server.
    pub socket: PathBuf,
    /// The multiplexer's own id for the pane.
    pub id: String,
    /// Distinguishes this pane from a later pane that is given the same id.
    pub incarnation: String,
    /// The pane's process, for a multiplexer that can change `incarnation` under a live pane.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub process: Option<PaneProcess>,
}

/// A process, with the start time that tells it from a later process of the same id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct PaneProcess {
    pub pid: u32,
    /// In seconds since 1970.
    pub started_at: u64,
}
