//! Finds a thread's rollout, which is `sessions/YYYY/MM/DD/rollout-TIME-THREAD.jsonl` in Codex's home.
//! When a person rewinds the thread, it keeps its id and goes on in a new file, whose name ends in
//! `THREAD_ROLLOUT.jsonl`. That file refers to the earlier files for the turns that were kept.
//!
//! fleet cannot choose the id of a new thread, but Codex shows the start of the id in the pane's
//! title.

use std::path::{Path, PathBuf};

use fleet_model::Conversation;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

use crate::agents::Screen;
use crate::system::files;

/// A thread's id is a UUID.
const ID_LENGTH: usize = 36;

/// The start of the thread's id, from a title such as `Ready | 01a2aeee-bb28-7c93-a06e-f744f...`.
/// `None` if the title has no id, or too little of it.
pub fn thread_in_title(screen: &Screen) -> Option<&str> {
    let id = screen.title.rsplit_once(" | ")?.1.trim_end_matches(['.', '…']);
    (id.len() >= 18 && id.chars().all(|c| c.is_ascii_hexdigit() || c == '-')).then_some(id)
}

/// Finds the thread whose id starts with `id_start`, with its latest rollout. `None` if it has no
/// rollout: Codex writes none before a thread's first prompt, and none at all for a side
/// conversation.
pub fn find(home: &Path, id_start: &str) -> Option<Conversation> {
    rollouts(home, id_start).pop()
}

/// Lists every rollout of the thread whose id starts with `id_start`, oldest first.
pub fn rollouts(home: &Path, id_start: &str) -> Vec<Conversation> {
    let folders = candidate_folders(id_start).into_iter().flatten();
    let mut found: Vec<_> = folders
        .flat_map(|day| files::children(&home.join("sessions").join(day)))
        .filter_map(|record| {
            let (id, rollout_id) =
                ids_in_name(&record).filter(|(id, _)| id.starts_with(id_start))?;
            Some((rollout_id, Conversation { id, record }))
        })
        .collect();
    // An id starts with its time of creation.
    found.sort_by(|(one, _), (other, _)| one.cmp(other));
    found.into_iter().map(|(_, conversation)| conversation).collect()
}

/// The ids of a rollout's thread and of the rollout itself, which are the same until a rewind.
fn ids_in_name(record: &Path) -> Option<(String, String)> {
    let name = record.file_name()?.to_str()?.strip_suffix(".jsonl")?;
    let (start, rollout_id) =
        name.split_once('_').map_or((name, None), |(start, id)| (start, Some(id)));
    let id = start.get(start.len().checked_sub(ID_LENGTH)?..)?;
    Some((id.into(), rollout_id.unwrap_or(id).into()))
}

/// The folders that may hold the thread's rollouts, which are those from the day of its creation to
/// today. The first 12 hex digits of an id are its time of creation. A folder is named for a day in
/// an unknown time zone, so one more day is included at each end.
fn candidate_folders(id: &str) -> Option<impl Iterator<Item = PathBuf>> {
    let day_of = |time: Timestamp| time.to_zoned_datetime(TimeZone::UTC).date();
    let created_at = i64::from_str_radix(id.replace('-', "").get(..12)?, 16).ok()?;
    let first = day_of(Timestamp::from_millisecond(created_at).ok()?);
    let last = day_of(Timestamp::now()).max(first).saturating_add(1.day());
    let days = first.saturating_sub(1.day()).series(1.day()).take_while(move |day| *day <= last);
    Some(days.map(|day| day.strftime("%Y/%m/%d").to_string().into()))
}
