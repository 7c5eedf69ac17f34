//! Shows times in the user's time zone.

/// A time within the week, in the user's zone.
pub fn clock(at: jiff::Timestamp) -> String {
    at.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%a %H:%M %Z").to_string()
}
