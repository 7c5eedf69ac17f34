//! Keeps track of a session's transcript, which is `projects/FOLDER/SESSION.jsonl` in Claude Code's
//! home. The file moves to another folder when Claude Code changes its working directory.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use fleet_model::limits::RECORD_LINE;
use jiff::Timestamp;

use super::FACTS;
use super::transcript::Record;
use crate::system::files;
use crate::system::tail::Tail;

/// How often to search for a transcript that is not where it was said to be.
const SEARCH_INTERVAL: Duration = Duration::from_millis(500);

/// The transcript that is being followed.
pub struct TranscriptFile {
    lines: Tail,
    /// Records that are older than this are history, and are skipped.
    since: Option<Timestamp>,
    searched_at: Instant,
}

impl TranscriptFile {
    /// Follows the records from the time `since`, or all of them.
    pub fn since(path: PathBuf, since: Option<Timestamp>) -> Self {
        Self { lines: Tail::from_start(path, RECORD_LINE), since, searched_at: Instant::now() }
    }

    /// Follows only the records that are yet to be written.
    pub fn from_end(path: PathBuf) -> Self {
        Self { lines: Tail::from_end(path, RECORD_LINE), since: None, searched_at: Instant::now() }
    }

    pub fn path(&self) -> &Path {
        self.lines.path()
    }

    /// Calls `visit` with each new record.
    pub fn read(&mut self, mut visit: impl FnMut(Record)) {
        self.lines.read(|record: Record| {
            if record.timestamp.is_none() || record.timestamp >= self.since {
                visit(record);
            }
        });
    }

    /// Finds the transcript again if it has moved. Returns whether it had.
    pub fn follow_move(&mut self, home: &Path, session_id: &str) -> bool {
        if self.searched_at.elapsed() < SEARCH_INTERVAL || self.path().exists() {
            return false;
        }
        self.searched_at = Instant::now();
        find(home, session_id).map(|path| self.lines.follow_move(path)).is_some()
    }
}

/// Searches every project's folder for a session's transcript. There is none before the session's
/// first prompt.
pub fn find(home: &Path, session_id: &str) -> Option<PathBuf> {
    let projects = files::children(&home.join(FACTS.home.transcripts_dir));
    projects.iter().map(|dir| dir.join(format!("{session_id}.jsonl"))).find(|path| path.exists())
}
