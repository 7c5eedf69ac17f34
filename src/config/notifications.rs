//! Reads the notification settings, even from a `config.toml` that has a mistake.
//!
//! Background processes read these settings, and have nobody to report a mistake to. So a mistake
//! elsewhere in the file must not switch notifications off.

use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use toml::de::{DeTable, ValueDeserializer};

use super::{Config, Notify, Phone, parse};
use crate::system::files;

/// How long a file may stay empty while a program saves it.
const SAVING_TIME: Duration = Duration::from_secs(5);

/// The keys `notify`, `on_event` and `phone` of [`Config`].
pub struct Notifications {
    pub notify: Notify,
    pub on_event: Option<String>,
    /// `None` if a mistake in the file leaves it unknown.
    pub phone: Option<Phone>,
    /// Whether an `on_event` may be missing here: the file has a mistake, which may be a misspelling
    /// of that key, or is just being saved.
    pub is_incomplete: bool,
}

impl Notifications {
    /// Reads the settings from the user's file. If the file is invalid, takes whatever can still be
    /// parsed.
    pub fn read(user_file: &Path) -> Self {
        let text = match user_file.exists() {
            true => files::read_text(user_file, parse::FILE_LIMIT).ok(),
            false => Some(String::new()),
        };
        // Many programs save a file by emptying it first.
        let text = text.filter(|text| !(text.is_empty() && was_just_changed(user_file)));
        if let Some(Ok(Config { notify, on_event, phone, .. })) =
            text.as_deref().map(toml::from_str)
        {
            return Self { notify, on_event, phone: Some(phone), is_incomplete: false };
        }
        let text = text.unwrap_or_default();
        let (table, _) = DeTable::parse_recoverable(&text);
        let setting = |key: &str| table.get_ref().get(key)?.get_ref().as_str().map(String::from);
        let notify =
            setting("notify").and_then(|name| Notify::deserialize(toml::Value::String(name)).ok());
        let phone = table.get_ref().get("phone").cloned().map(ValueDeserializer::from);
        Self {
            notify: notify.unwrap_or(Notify::Bell),
            on_event: setting("on_event"),
            phone: phone.and_then(|table| Phone::deserialize(table).ok()),
            is_incomplete: true,
        }
    }
}

fn was_just_changed(file: &Path) -> bool {
    let changed = file.metadata().and_then(|metadata| metadata.modified());
    changed.is_ok_and(|at| at.elapsed().is_ok_and(|age| age < SAVING_TIME))
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn a_file_that_has_just_been_emptied_may_yet_get_its_settings_back() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("config.toml");
        assert!(!Notifications::read(&path).is_incomplete);

        let file = File::create(&path).unwrap();
        let settings = Notifications::read(&path);
        assert!(settings.is_incomplete && settings.phone.is_none());

        file.set_modified(SystemTime::now() - 2 * SAVING_TIME).unwrap();
        assert!(!Notifications::read(&path).is_incomplete);
    }
}
