//! `sessions/<pid>.json`: the only sign that a prompt was answered, or Esc pressed early.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::Deserialize;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    session_id: String,
    started_at: i64,
    pub status: Phase,
    pub waiting_for: Option<String>,
    status_updated_at: Option<i64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    Idle,
    /// Between turns, with a background shell.
    Shell,
    Waiting,
    #[serde(other)]
    Busy,
}

pub struct StatusFile {
    dir: PathBuf,
    launched: Timestamp,
    path: Option<PathBuf>,
    pub current: Option<Status>,
    changed: Instant,
}

impl StatusFile {
    pub fn new(home: &Path) -> Self {
        let dir = home.join("sessions");
        Self { dir, launched: Timestamp::now(), path: None, current: None, changed: Instant::now() }
    }

    /// Finds the file by session, since under a wrapper the pid in its name is not our child's.
    pub fn refresh(&mut self, session: &str) {
        if self.path.is_none() {
            // A killed Claude Code leaves a file with the same session.
            let since = self.launched.as_millisecond() - 1000;
            let mut files = crate::system::files::children(&self.dir).into_iter();
            self.path = files.find(|path| {
                path.extension().is_some_and(|extension| extension == "json")
                    && read(path)
                        .is_some_and(|it| it.session_id == session && it.started_at >= since)
            });
        }
        // A file caught half-written changes nothing.
        if let Some(status) = self.path.as_deref().and_then(read)
            && self.current.as_ref() != Some(&status)
        {
            (self.current, self.changed) = (Some(status), Instant::now());
        }
    }

    pub fn phase(&self) -> Option<Phase> {
        self.current.as_ref().map(|status| status.status)
    }

    pub fn is_between_turns(&self) -> bool {
        matches!(self.phase(), Some(Phase::Idle | Phase::Shell))
    }

    pub fn unchanged_for(&self) -> Duration {
        self.changed.elapsed()
    }
}

fn read(path: &Path) -> Option<Status> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}
