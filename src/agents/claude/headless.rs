//! `claude --print`

use super::settings::Settings;
use crate::config::ClaudeMode;
use serde_json::{Value, json};

use super::launch::common_argv;
use super::quota;
use crate::agents::headless::{Attempt, Report, is_transient_status};
use crate::system::tail::Tail;
use fleet_model::TurnEnding;

pub fn argv(attempt: &Attempt, Settings { mode, allow }: &Settings) -> Vec<String> {
    let mode = if attempt.read_only { ClaudeMode::DontAsk } else { *mode };
    let mut argv = common_argv(attempt.agent, mode, &json!({ "permissions": { "allow": allow } }));
    argv.extend(["--print", "--output-format=stream-json", "--verbose"].map(String::from));
    if attempt.read_only {
        // A mode alone would leave in force whatever the account's own rules allow.
        argv.retain(|word| !word.starts_with("--tools="));
        argv.push("--tools=Read,Grep,Glob".into());
    }
    argv.extend(attempt.more_dirs.iter().map(|dir| format!("--add-dir={}", dir.display())));
    argv.extend(attempt.agent.extra_args.iter().cloned());
    argv
}

pub fn read(mut output: Tail) -> Report {
    let (mut report, mut limits) = (Report::default(), Value::Null);
    output.read(|mut record: Value| match record["type"].as_str() {
        Some("rate_limit_event") => limits = record["rate_limit_info"].take(),
        Some("result") => {
            let text = record["result"].as_str().or(record["subtype"].as_str()).unwrap_or_default();
            report.meter.tokens = quota::tokens(&record["usage"]);
            // A dropped connection has no status.
            report.is_transient = record["terminal_reason"] == "api_error"
                && record["api_error_status"]
                    .as_u64()
                    .map_or(text.starts_with("API Error"), is_transient_status);
            report.ending = Some(match record["is_error"] == true {
                true if record["api_error"] == "usage_limit_reached" => {
                    quota::limit(text.into(), &limits)
                }
                true => TurnEnding::Error(text.into()),
                false => TurnEnding::Replied(record["result"].as_str().unwrap_or_default().into()),
            });
        }
        _ => {}
    });
    report.meter.usage = quota::usage(&limits["unifiedWindows"]);
    report
}
