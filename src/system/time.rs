//! Shows times in the user's time zone.

use jiff::Timestamp;
use jiff::tz::TimeZone;

/// Formats a time like `Tue 14:30 CET`. It has no date, so it suits only times within a week.
pub fn weekday_and_time(at: Timestamp) -> String {
    at.to_zoned_datetime(TimeZone::system()).strftime("%a %H:%M %Z").to_string()
}
