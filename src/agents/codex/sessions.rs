//! Finds a thread's rollout, which is `sessions/YYYY/MM/DD/…<thread id>.jsonl` in Codex's home.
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

/// Finds the thread whose id starts with `id_start`. `None` if it has no rollout: Codex writes none
/// before a thread's first prompt, and none at all for a side conversation.
pub fn find(home: &Path, id_start: &str) -> Option<Conversation> {
    candidate_folders(id_start)?
        .flat_map(|day| files::children(&home.join("sessions").join(day)))
        .find_map(|record| {
            let name = record.file_name()?.to_str()?.strip_suffix(".jsonl")?;
            let id = name.get(name.len().checked_sub(ID_LENGTH)?..)?.to_owned();
            id.starts_with(id_start).then_some(Conversation { id, record })
        })
}

/// The folders that may hold the thread's rollout. The first 12 hex digits of an id are its time of
/// creation. The folder is named for that day in an unknown time zone, so the days before and after
/// are included.
fn candidate_folders(id: &str) -> Option<impl Iterator<Item = PathBuf>> {
    let created_at = i64::from_str_radix(id.replace('-', "").get(..12)?, 16).ok()?;
    let day = Timestamp::from_millisecond(created_at).ok()?.to_zoned_datetime(TimeZone::UTC).date();
    let days = day.saturating_sub(1.day()).series(1.day()).take(3);
    Some(days.map(|day| day.strftime("%Y/%m/%d").to_string().into()))
}
