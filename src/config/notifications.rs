//! Reads the notification settings, even from a `config.toml` that has a mistake.
//!
//! Background processes read these settings, and have nobody to report a mistake to. So a mistake
//! elsewhere in the file must not switch notifications off.

use std::path::Path;

use serde::Deserialize;
use toml::de::{DeTable, ValueDeserializer};

use super::{Config, Notify, Phone, parse};
use crate::system::files;

/// The keys `notify`, `on_event` and `phone` of [`Config`].
pub struct Notifications {
    pub notify: Notify,
    pub on_event: Option<String>,
    /// `None` if a mistake in the file leaves it unknown.
    pub phone: Option<Phone>,
    /// Whether the file has a mistake, which may be a misspelt `on_event`.
    pub has_mistake: bool,
}

impl Notifications {
    /// Reads the settings from the user's file. If the file is invalid, takes whatever can still be
    /// parsed.
    pub fn read(user_file: &Path) -> Self {
        if let Ok(Config { notify, on_event, phone, .. }) = parse::file(user_file) {
            return Self { notify, on_event, phone: Some(phone), has_mistake: false };
        }
        let text = files::read_text(user_file, parse::FILE_LIMIT).unwrap_or_default();
        let (table, _) = DeTable::parse_recoverable(&text);
        let setting = |key: &str| table.get_ref().get(key)?.get_ref().as_str().map(String::from);
        let notify =
            setting("notify").and_then(|name| Notify::deserialize(toml::Value::String(name)).ok());
        let phone = table.get_ref().get("phone").cloned().map(ValueDeserializer::from);
        Self {
            notify: notify.unwrap_or(Notify::Bell),
            on_event: setting("on_event"),
            phone: phone.and_then(|table| Phone::deserialize(table).ok()),
            has_mistake: true,
        }
    }
}
