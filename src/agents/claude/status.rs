//! Reads `sessions/<pid>.json` in Claude Code's home, in which a running Claude Code says whether
//! it is idle, busy or waiting at a dialog.
//!
//! This file is the only sign that someone has answered a permission prompt, or has pressed Esc
//! before the model began to respond.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use fleet_model::DialogKind;
use jiff::Timestamp;
use serde::Deserialize;

use crate::system::files;

/// The contents of the status file.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub session_id: String,
    /// The folder that Claude Code runs in.
    #[serde(default)]
    cwd: PathBuf,
    /// When the process started, in milliseconds since the Unix epoch.
    started_at: i64,
    #[serde(rename = "status")]
    pub phase: Phase,
    /// Claude Code's words for the kind of dialog, such as `input needed`.
    waiting_for: Option<String>,
    /// Only compared, so that a change is noticed even if the phase has returned to what it was.
    status_updated_at: Option<i64>,
}

/// What Claude Code says that it is doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    Idle,
    /// Between turns, with a shell command still running in the background.
    Shell,
    /// A dialog is open.
    Waiting,
    #[serde(other)]
    Busy,
}

/// Follows the status file of one launch.
pub struct StatusFile {
    dir: PathBuf,
    /// The real path of the folder that the agent is started in.
    folder: PathBuf,
    launched_at: Timestamp,
    /// `None` until the file has been found.
    path: Option<PathBuf>,
    /// The last status that could be read.
    pub current: Option<Status>,
    changed_at: Instant,
}

impl StatusFile {
    /// Prepares to find the file in the given home of Claude Code, for an agent that will run in
    /// `folder`. Call this before the agent starts.
    pub fn new(home: &Path, folder: &Path) -> Self {
        Self {
            dir: home.join("sessions"),
            folder: files::real_path(folder),
            launched_at: Timestamp::now(),
            path: None,
            current: None,
            changed_at: Instant::now(),
        }
    }

    /// Reads the status again, after finding the file if that has not been done yet. `session_id`
    /// is `None` if no hook has given it.
    pub fn refresh(&mut self, session_id: Option<&str>) {
        if self.path.is_none() {
            self.path = self.find(session_id);
        }
        // A half-written file does not parse, so the last status stays.
        if let Some(status) = self.path.as_deref().and_then(read)
            && self.current.as_ref() != Some(&status)
        {
            (self.current, self.changed_at) = (Some(status), Instant::now());
        }
    }

    /// Finds the file by its session id, or else by its folder. The pid in its name is of no use,
    /// because under a wrapper Claude Code is not the host's own child.
    fn find(&self, session_id: Option<&str>) -> Option<PathBuf> {
        // A Claude Code that was killed earlier leaves a file with the same session id.
        let earliest_start = self.launched_at.as_millisecond() - 1000;
        let is_this_launch = |status: Status| {
            status.started_at >= earliest_start
                && session_id.map_or(status.cwd == self.folder, |id| status.session_id == id)
        };
        files::children(&self.dir).into_iter().find(|path| {
            path.extension().is_some_and(|extension| extension == "json")
                && read(path).is_some_and(is_this_launch)
        })
    }

    /// The kind of the dialog that is open. `None` if there is no dialog.
    pub fn dialog_kind(&self) -> Option<DialogKind> {
        let status = self.current.as_ref().filter(|status| status.phase == Phase::Waiting)?;
        Some(match status.waiting_for.as_deref() {
            Some("input needed") => DialogKind::Question,
            Some("dialog open") => DialogKind::Menu,
            _ => DialogKind::Permission,
        })
    }

    /// The current phase. `None` until the file has been read.
    pub fn phase(&self) -> Option<Phase> {
        self.current.as_ref().map(|status| status.phase)
    }

    /// Whether the agent is neither working nor waiting at a dialog.
    pub fn is_between_turns(&self) -> bool {
        matches!(self.phase(), Some(Phase::Idle | Phase::Shell))
    }

    /// How long ago a change of status was last seen.
    pub fn unchanged_for(&self) -> Duration {
        self.changed_at.elapsed()
    }
}

fn read(path: &Path) -> Option<Status> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}
