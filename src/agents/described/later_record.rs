//! Finds the record of a conversation that a person has begun in the pane, as with `/clear`. Without that, a message
//! would get no receipt there, and be sent again.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use fleet_model::limits::RECORD_LINE;
use jiff::Timestamp;

use super::event::events_in;
use super::launch::{Values, find_files};
use crate::config::agent::{AgentDefinition, EventKind};
use crate::system::files;
use crate::system::tail::Tail;

const SEARCH_EVERY: Duration = Duration::from_millis(500);

pub struct LaterRecords {
    /// The folder that the worker runs in.
    folder: PathBuf,
    /// A conversation from before this time is not the pane's. One that began during a turn is a tool's.
    idle_since: Timestamp,
    searched_at: Instant,
    passed_over: HashSet<PathBuf>,
}

impl LaterRecords {
    pub fn new(folder: &Path) -> Self {
        Self {
            folder: files::real_path(folder),
            idle_since: Timestamp::now(),
            searched_at: Instant::now(),
            passed_over: HashSet::new(),
        }
    }

    pub fn note_turn(&mut self) {
        self.idle_since = Timestamp::now();
    }

    /// The record that has taken the place of `current`, once it has a prompt.
    pub fn find(
        &mut self,
        definition: &AgentDefinition,
        values: &Values,
        current: &Path,
    ) -> Option<PathBuf> {
        let template = definition
            .later_records
            .as_ref()
            .filter(|_| self.searched_at.elapsed() > SEARCH_EVERY)?;
        self.searched_at = Instant::now();
        let values = values.with("record_folder", &current.parent()?.to_string_lossy());
        let mut found = find_files(template, &values)?;
        found.retain(|(changed, path)| {
            Timestamp::try_from(*changed).is_ok_and(|at| at >= self.idle_since)
                && path != current
                && !self.passed_over.contains(path)
        });
        found.into_iter().map(|(_, path)| path).find(|path| self.is_in_use(definition, path))
    }

    fn is_in_use(&mut self, definition: &AgentDefinition, path: &Path) -> bool {
        let (mut start, mut has_prompt) = (None, false);
        Tail::from_start(path.into(), RECORD_LINE).read(|line| {
            for event in events_in(line, &definition.rules) {
                has_prompt |= event.event == EventKind::Prompt;
                if event.event == EventKind::Session {
                    start.get_or_insert(event);
                }
            }
        });
        let Some(start) = start else { return false };
        let is_own = start.at.is_some_and(|at| at >= self.idle_since)
            && start.folder.is_none_or(|folder| files::real_path(&folder) == self.folder);
        if !is_own {
            self.passed_over.insert(path.into());
        }
        is_own && has_prompt
    }
}
