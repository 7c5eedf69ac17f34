//! Runs Claude Code headless, as `claude --print`, and reads the JSON lines that it prints.

use fleet_model::TurnEnding;
use serde_json::{Value, json};

use super::launch::common_argv;
use super::quota;
use super::settings::Settings;
use crate::agents::headless::{Attempt, Report, is_transient_status};
use crate::config::ClaudeMode;
use crate::system::tail::Tail;

/// Builds the command line of one attempt. A read-only attempt gets only the tools that read.
pub fn argv(attempt: &Attempt, Settings { mode, allow }: &Settings) -> Vec<String> {
    let mode = if attempt.read_only { ClaudeMode::DontAsk } else { *mode };
    let mut argv = common_argv(attempt.agent, mode, &json!({ "permissions": { "allow": allow } }));
    argv.extend(["--print", "--output-format=stream-json", "--verbose"].map(String::from));
    if attempt.read_only {
        // The mode alone is not enough, because the account's own allow rules would still apply.
        argv.retain(|word| !word.starts_with("--tools="));
        argv.push("--tools=Read,Grep,Glob".into());
    }
    argv.extend(attempt.extra_dirs.iter().map(|dir| format!("--add-dir={}", dir.display())));
    argv.extend(attempt.agent.extra_args.iter().cloned());
    argv
}

/// Works out how the run ended, and what it used, from its standard output.
pub fn read(mut output: Tail) -> Report {
    let mut report = Report::default();
    let mut limits = Value::Null;
    output.read(|mut record: Value| match record["type"].as_str() {
        Some("rate_limit_event") => limits = record["rate_limit_info"].take(),
        Some("result") => {
            report.meter.tokens = quota::tokens(&record["usage"]);
            report.is_transient = is_transient(&record);
            report.ending = Some(ending(&record, &limits));
        }
        _ => {}
    });
    report.meter.usage = quota::usage(&limits["unifiedWindows"]);
    report
}

/// How the turn ended, according to the `result` record. `limits` is the latest rate limit report.
fn ending(result: &Value, limits: &Value) -> TurnEnding {
    if result["is_error"] != true {
        return TurnEnding::Replied(result["result"].as_str().unwrap_or_default().into());
    }
    let message = error_text(result).to_owned();
    if result["api_error"] == "usage_limit_reached" {
        return quota::limit(message, limits);
    }
    TurnEnding::Error(message)
}

fn is_transient(result: &Value) -> bool {
    if result["terminal_reason"] != "api_error" {
        return false;
    }
    match result["api_error_status"].as_u64() {
        Some(status) => is_transient_status(status),
        // A dropped connection has no HTTP status.
        None => error_text(result).starts_with("API Error"),
    }
}

fn error_text(result: &Value) -> &str {
    result["result"].as_str().or(result["subtype"].as_str()).unwrap_or_default()
}
