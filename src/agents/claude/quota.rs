//! Parses the token counts and usage limits that Claude Code reports. Its transcript, status line
//! and headless output use much the same shapes.

use fleet_model::{Tokens, TurnEnding, Usage, Window};
use jiff::Timestamp;
use serde_json::Value;

/// Parses the `usage` object of a message. Tokens that were written to the cache count as input.
pub fn tokens(usage: &Value) -> Tokens {
    let count = |key| usage[key].as_u64().unwrap_or(0);
    Tokens {
        input: count("input_tokens") + count("cache_creation_input_tokens"),
        cached: count("cache_read_input_tokens"),
        output: count("output_tokens"),
    }
}

/// Parses how much of the account's five-hour and weekly limits is used. The status line gives
/// percentages, and headless output gives fractions.
pub fn usage(windows: &Value) -> Usage {
    let parse_window = |window: &Value| {
        let fraction =
            || window["utilization"].as_f64().map(|fraction| (fraction * 1000.0).round() / 10.0);
        Some(Window {
            used_percent: window["used_percentage"].as_f64().or_else(fraction)?,
            resets_at: reset_time(window),
        })
    };
    Usage {
        five_hour: parse_window(&windows["five_hour"]),
        weekly: parse_window(&windows["seven_day"]),
        of_model: None,
    }
}

/// Describes a turn that hit a usage limit: when the limit resets, and which model it applies to if
/// it does not apply to all.
pub fn limit(message: String, details: &Value) -> TurnEnding {
    let model = match details["rateLimitType"].as_str() {
        Some("seven_day_opus") => Some("opus"),
        Some("seven_day_sonnet") => Some("sonnet"),
        Some("seven_day_overage_included") => Some("fable"),
        _ => None,
    };
    TurnEnding::Limited { message, resets_at: reset_time(details), model: model.map(String::from) }
}

fn reset_time(limit_or_window: &Value) -> Option<Timestamp> {
    let seconds = limit_or_window["resetsAt"].as_i64().or(limit_or_window["resets_at"].as_i64())?;
    Timestamp::from_second(seconds).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_weekly_limit_on_one_model_names_that_model() {
        for (kind, expected) in [
            ("five_hour", None),
            ("seven_day", None),
            ("seven_day_opus", Some("opus")),
            ("seven_day_sonnet", Some("sonnet")),
            ("seven_day_overage_included", Some("fable")),
        ] {
            let ending = limit(String::new(), &json!({ "rateLimitType": kind }));
            let TurnEnding::Limited { model, .. } = ending else { panic!("{ending:?}") };
            assert_eq!(model.as_deref(), expected, "{kind}");
        }
    }
}
