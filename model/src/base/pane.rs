//! Identifies a pane of a terminal multiplexer.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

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

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pane {
    pub socket: PathBuf,
    pub id: String,
    /// Tells this pane from a later one that is given the same id.
    pub incarnation: String,
}
