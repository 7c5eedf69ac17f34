//! Runs Claude Code headless, as `claude --print`, and reads the JSON lines that it prints.

use fleet_model::TurnEnding;
use serde_json::{Value, json};

use super::launch::{READING_TOOLS, common_argv, settings_flag, small_tool_set};
use super::layers::SettingsArgument;
use super::quota;
use super::settings::Settings;
use crate::agents::headless::{Attempt, Report, is_transient_status};
use crate::config::ClaudeMode;
use crate::error::Result;
use crate::system::tail::Tail;

/// Builds the command line of one attempt. A read-only attempt gets only the tools that read.
pub fn argv(attempt: &Attempt, Settings { mode, allow }: &Settings) -> Result<Vec<String>> {
    let Attempt { agent, dir, folder, .. } = attempt;
    let mut argv = if attempt.read_only {
        common_argv(agent, ClaudeMode::DontAsk, Some(READING_TOOLS))
    } else {
        common_argv(agent, *mode, small_tool_set(agent))
    };
    let argument = SettingsArgument::take(&agent.extra_args, &[folder.into()])?;
    argv.push(settings_flag(&argument, json!({ "permissions": { "allow": allow } }), dir)?);
    argv.extend(["--print", "--output-format=stream-json", "--verbose"].map(String::from));
    argv.extend(attempt.extra_dirs.iter().map(|dir| format!("--add-dir={}", dir.display())));
    argv.extend(argument.other_args);
    Ok(argv)
}

/// Works out how the run ended, and what it used, from its standard output.
pub fn read(mut output: Tail) -> Report {
    let mut report = Report::default();
    let mut limits = Value::Null;
    output.read(|mut record: Value| match record["type"].as_str() {
        Some("rate_limit_event") => limits = record["rate_limit_info"].take(),
        Some("result") => {
            report.meter.tokens = quota::tokens(&record["usage"]);
            report.meter.cost_usd = record["total_cost_usd"].as_f64();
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
