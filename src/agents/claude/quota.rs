//! Claude Code's accounts of tokens and limits, which its transcript and its headless output share.

use jiff::Timestamp;
use serde_json::Value;

use fleet_model::{Tokens, TurnEnding, Usage, Window};

pub fn tokens(usage: &Value) -> Tokens {
    let count = |key| usage[key].as_u64().unwrap_or(0);
    Tokens {
        input: count("input_tokens") + count("cache_creation_input_tokens"),
        cached: count("cache_read_input_tokens"),
        output: count("output_tokens"),
    }
}

/// The status line gives percentages, and headless output gives fractions.
pub fn usage(windows: &Value) -> Usage {
    let window = |it: &Value| {
        let fraction =
            || it["utilization"].as_f64().map(|fraction| (fraction * 1000.0).round() / 10.0);
        Some(Window {
            used_percent: it["used_percentage"].as_f64().or_else(fraction)?,
            resets_at: reset(it),
        })
    };
    Usage {
        five_hour: window(&windows["five_hour"]),
        weekly: window(&windows["seven_day"]),
        of_model: None,
    }
}

pub fn limit(message: String, details: &Value) -> TurnEnding {
    let kind = details["rateLimitType"].as_str().unwrap_or_default();
    let model = kind.strip_prefix("seven_day_").filter(|model| ["opus", "sonnet"].contains(model));
    TurnEnding::Limited { message, resets_at: reset(details), model: model.map(String::from) }
}

fn reset(of: &Value) -> Option<Timestamp> {
    Timestamp::from_second(of["resetsAt"].as_i64().or(of["resets_at"].as_i64())?).ok()
}
