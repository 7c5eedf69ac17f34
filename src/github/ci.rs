//! Reads a commit's CI result, and the log of a failed job.
//!
//! GitHub reports CI in three ways: check runs, commit statuses and workflow runs. This file
//! combines them into one [`Ci`].

use anstream::adapter::strip_str;
use fleet_model::text::{last_characters, some_of};
use fleet_model::{Ci, CiFailure, CommitId};
use jiff::Timestamp;
use serde_json::Value;

use super::GitHub;
use crate::error::Result;

/// How much of the end of a failure's report is kept.
const REPORT_CHARACTERS: usize = 2000;
const FAILURES_KEPT: usize = 5;

/// One check run, commit status or workflow run.
struct CiItem {
    outcome: Outcome,
    /// The item's name, and what to report if it has failed.
    details: CiFailure,
}

#[derive(PartialEq)]
enum Outcome {
    Pending,
    Passed,
    Skipped,
    Failed,
    /// It ended without a verdict on the code, for example because it was cancelled.
    Aborted,
}

impl GitHub<'_> {
    /// The combined CI result of a commit. `None` if nothing has reported on the commit, or
    /// everything was skipped.
    pub fn ci(&self, commit: &CommitId) -> Result<Option<Ci>> {
        let list = |path: String, field| {
            self.list::<Value>(&path, Some(field)).map(Option::unwrap_or_default)
        };
        let runs = list(format!("commits/{commit}/check-runs"), "check_runs")?;
        let statuses = list(format!("commits/{commit}/status"), "statuses")?;
        let mut items: Vec<_> =
            runs.iter().map(from_run).chain(statuses.iter().map(from_status)).collect();
        if matches!(combine(&items), None | Some(Ci::Passed)) {
            // Passing check runs are not the whole story. A workflow's later jobs have no check run
            // until they start, and a workflow that cannot start has none at all.
            let workflows = list(format!("actions/runs?head_sha={commit}"), "workflow_runs")?;
            let current = workflows.iter().filter(|run| !is_superseded(run, &workflows));
            items.extend(current.map(from_run));
        }
        Ok(combine(&items))
    }

    /// The log of a GitHub Actions job, without timestamps and colours. It ends at the last error,
    /// since the clean-up steps that follow say nothing about the failure.
    pub fn log(&self, job: u64) -> Result<String> {
        let response = self.get(&format!("actions/jobs/{job}/logs"))?;
        response.ensure_success()?;
        let body = response.body.trim_start_matches('\u{feff}');
        let mut lines: Vec<_> = body.lines().map(without_timestamp).collect();
        if let Some(last_error) = lines.iter().rposition(|line| line.contains("##[error]")) {
            lines.truncate(last_error + 1);
        }
        Ok(strip_str(&lines.join("\n")).to_string())
    }
}

/// Whether a workflow run was cancelled, and the same workflow has a later run.
fn is_superseded(run: &Value, all_runs: &[Value]) -> bool {
    let is_later = |other: &Value| {
        other["workflow_id"] == run["workflow_id"] && other["id"].as_u64() > run["id"].as_u64()
    };
    run["conclusion"] == "cancelled" && all_runs.iter().any(is_later)
}

fn without_timestamp(line: &str) -> &str {
    match line.split_once(' ') {
        Some((first_word, rest)) if first_word.parse::<Timestamp>().is_ok() => rest,
        _ => line,
    }
}

/// The overall result. Failed outranks pending, then come aborted and passed.
fn combine(items: &[CiItem]) -> Option<Ci> {
    let with = |outcome: Outcome| -> Vec<&CiFailure> {
        items.iter().filter(|item| item.outcome == outcome).map(|item| &item.details).collect()
    };
    let failed = with(Outcome::Failed);
    if !failed.is_empty() {
        return Some(Ci::Failed(failed.into_iter().take(FAILURES_KEPT).cloned().collect()));
    }
    if !with(Outcome::Pending).is_empty() {
        return Some(Ci::Pending);
    }
    let aborted: Vec<_> = with(Outcome::Aborted).into_iter().map(|details| &details.name).collect();
    if !aborted.is_empty() {
        return Some(Ci::Stalled(format!("{} did not run to the end", some_of(&aborted))));
    }
    (!with(Outcome::Passed).is_empty()).then_some(Ci::Passed)
}

/// Reads a check run or a workflow run.
fn from_run(run: &Value) -> CiItem {
    let outcome = if run["status"] == "completed" {
        match run["conclusion"].as_str() {
            Some("success") => Outcome::Passed,
            Some("neutral" | "skipped") => Outcome::Skipped,
            Some("failure" | "timed_out") => Outcome::Failed,
            _ => Outcome::Aborted,
        }
    } else {
        Outcome::Pending
    };
    // Only GitHub Actions keeps a log that fleet can fetch, under the check run's id.
    let job = if run["app"]["slug"] == "github-actions" { run["id"].as_u64() } else { None };
    let output = &run["output"];
    let texts = [&output["title"], &output["summary"], &output["text"], &run["html_url"]];
    CiItem { outcome, details: details(&run["name"], job, &texts) }
}

/// Reads a commit status.
fn from_status(status: &Value) -> CiItem {
    let outcome = match status["state"].as_str() {
        Some("success") => Outcome::Passed,
        Some("pending") => Outcome::Pending,
        _ => Outcome::Failed,
    };
    let texts = [&status["description"], &status["target_url"]];
    CiItem { outcome, details: details(&status["context"], None, &texts) }
}

fn details(name: &Value, job: Option<u64>, texts: &[&Value]) -> CiFailure {
    let report = texts.iter().filter_map(|text| text.as_str()).collect::<Vec<_>>().join("\n");
    CiFailure {
        name: name.as_str().unwrap_or("CI").into(),
        job,
        report: last_characters(&report, REPORT_CHARACTERS).into(),
    }
}
