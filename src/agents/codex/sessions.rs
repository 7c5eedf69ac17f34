//! Finds a worker's rollouts. Codex cannot be told a session id, and makes a new file at the
//! first prompt after each `/new` or `/clear`.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use serde_json::Value;

use crate::model::{Conversation, limits};

/// A folder's timestamp is too coarse to tell two quick changes apart.
const RECENT: Duration = Duration::from_secs(2);

pub struct Sessions {
    root: PathBuf,
    worktree: PathBuf,
    settled: HashMap<PathBuf, SystemTime>,
    known: HashSet<PathBuf>,
}

impl Sessions {
    /// Rollouts that exist by now are not this worker's.
    pub fn new(home: &Path, worktree: &Path) -> Self {
        let root = home.join("sessions");
        let mut sessions = Self {
            root,
            worktree: worktree.into(),
            settled: HashMap::new(),
            known: HashSet::new(),
        };
        sessions.known = sessions.days().flat_map(|day| files_in(&day)).collect();
        sessions
    }

    /// New conversations that someone began in the worktree, oldest first.
    pub fn discover(&mut self) -> Vec<Conversation> {
        let mut found = Vec::new();
        for day in self.days() {
            let Ok(modified) = fs::metadata(&day).and_then(|it| it.modified()) else { continue };
            if self.settled.get(&day) == Some(&modified) {
                continue;
            }
            let mut all_read = true;
            for path in files_in(&day) {
                if self.known.contains(&path) {
                    continue;
                }
                match meta_of(&path) {
                    Some(meta) => {
                        found.extend(self.conversation(&meta, &path));
                        self.known.insert(path);
                    }
                    None => all_read = false,
                }
            }
            if all_read && modified.elapsed().is_ok_and(|age| age > RECENT) {
                self.settled.insert(day, modified);
            }
        }
        found.sort_by(|one, other| one.id.cmp(&other.id));
        found
    }

    /// Subagents and `codex exec` write rollouts for the same folder.
    fn conversation(&self, meta: &Value, path: &Path) -> Option<Conversation> {
        let here = meta["cwd"].as_str().is_some_and(|cwd| Path::new(cwd) == self.worktree);
        let id = meta["id"]
            .as_str()
            .filter(|_| here && meta["source"] == "cli" && meta["thread_source"] == "user")?;
        Some(Conversation { id: id.into(), record: path.into() })
    }

    /// The folders are named for local days, in whichever zone the agent has.
    fn days(&self) -> impl Iterator<Item = PathBuf> + use<> {
        let root = self.root.clone();
        let today = Timestamp::now().to_zoned_datetime(TimeZone::UTC).date();
        let days = today.saturating_sub(1.day()).series(1.day()).take(3);
        days.map(move |day| root.join(day.strftime("%Y/%m/%d").to_string()))
    }
}

fn files_in(day: &Path) -> Vec<PathBuf> {
    let paths = crate::system::files::children(day).into_iter();
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "jsonl")).collect()
}

/// `None` until the first line is whole.
fn meta_of(path: &Path) -> Option<Value> {
    let mut line = String::new();
    BufReader::new(File::open(path).ok()?)
        .take(limits::RECORD_LINE as u64)
        .read_line(&mut line)
        .ok()?;
    line.ends_with('\n')
        .then(|| serde_json::from_str::<Value>(&line).unwrap_or_default()["payload"].clone())
}
