//! Finds a thread's rollout. Codex cannot be told a thread's id, but its title shows the start of it.

use std::path::{Path, PathBuf};

use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

use crate::agents::Screen;
use crate::system::files;
use fleet_model::Conversation;

const ID_LENGTH: usize = 36;

/// The title is `Ready | 01a2aeee-bb28-7c93-a06e-f744f...`.
pub fn thread_in_title(screen: &Screen) -> Option<&str> {
    let id = screen.title.rsplit_once(" | ")?.1.trim_end_matches(['.', '…']);
    (id.len() >= 18 && id.chars().all(|c| c.is_ascii_hexdigit() || c == '-')).then_some(id)
}

/// `None` until the thread's first prompt, and always for a side conversation.
pub fn find(home: &Path, id_start: &str) -> Option<Conversation> {
    days_around(id_start)?
        .flat_map(|day| files::children(&home.join("sessions").join(day)))
        .find_map(|record| {
            let name = record.file_name()?.to_str()?.strip_suffix(".jsonl")?;
            let id = name.get(name.len().checked_sub(ID_LENGTH)?..)?.to_owned();
            id.starts_with(id_start).then_some(Conversation { id, record })
        })
}

/// An id starts with the time that it was made. Its folder is named for that day in some time zone.
fn days_around(id: &str) -> Option<impl Iterator<Item = PathBuf>> {
    let made = i64::from_str_radix(id.replace('-', "").get(..12)?, 16).ok()?;
    let day = Timestamp::from_millisecond(made).ok()?.to_zoned_datetime(TimeZone::UTC).date();
    let days = day.saturating_sub(1.day()).series(1.day()).take(3);
    Some(days.map(|day| day.strftime("%Y/%m/%d").to_string().into()))
}
