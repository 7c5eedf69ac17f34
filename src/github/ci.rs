//! One result from a commit's check runs, statuses and workflow runs, and the log of a failure.

use serde_json::Value;

use super::GitHub;
use crate::error::Result;
use fleet_model::text::{last_characters, some_of};
use fleet_model::{Ci, CiFailure, CommitId};

const REPORT_CHARACTERS: usize = 2000;
const FAILURES_KEPT: usize = 5;

#[derive(PartialEq)]
enum Outcome {
    Pending,
    Passed,
    Skipped,
    Failed,
    Aborted,
}

impl GitHub<'_> {
    /// `None` if nothing has reported on the commit.
    pub fn ci(&self, commit: &CommitId) -> Result<Option<Ci>> {
        let list = |path: String, field| {
            self.list::<Value>(&path, Some(field)).map(Option::unwrap_or_default)
        };
        let runs = list(format!("commits/{commit}/check-runs"), "check_runs")?;
        let statuses = list(format!("commits/{commit}/status"), "statuses")?;
        let mut results: Vec<_> =
            runs.iter().map(of_run).chain(statuses.iter().map(of_status)).collect();
        if matches!(sum(&results), None | Some(Ci::Passed)) {
            // A workflow's later jobs have no check run until they start, and one that cannot start has none.
            let workflows = list(format!("actions/runs?head_sha={commit}"), "workflow_runs")?;
            let is_superseded = |run: &Value| {
                let is_later = |other: &Value| {
                    other["workflow_id"] == run["workflow_id"]
                        && other["id"].as_u64() > run["id"].as_u64()
                };
                run["conclusion"] == "cancelled" && workflows.iter().any(is_later)
            };
            results.extend(workflows.iter().filter(|run| !is_superseded(run)).map(of_run));
        }
        Ok(sum(&results))
    }

    /// Up to its last error, since the steps that clean up after a job say nothing of it.
    pub fn log(&self, job: u64) -> Result<String> {
        let answer = self.get(&format!("actions/jobs/{job}/logs"))?;
        answer.succeeded()?;
        let mut lines: Vec<_> = answer.body.trim_start_matches('\u{feff}').lines().collect();
        lines.truncate(
            lines
                .iter()
                .rposition(|line| line.contains("##[error]"))
                .map_or(usize::MAX, |last| last + 1),
        );
        let is_time = |(first, _): &(&str, &str)| first.parse::<jiff::Timestamp>().is_ok();
        let undated: Vec<_> = lines
            .iter()
            .map(|line| line.split_once(' ').filter(is_time).map_or(*line, |(_, rest)| rest))
            .collect();
        Ok(anstream::adapter::strip_str(&undated.join("\n")).to_string())
    }
}

fn sum(results: &[(Outcome, CiFailure)]) -> Option<Ci> {
    let those = |wanted: Outcome| {
        results.iter().filter(move |(outcome, _)| *outcome == wanted).map(|(_, it)| it)
    };
    let aborted: Vec<_> = those(Outcome::Aborted).map(|it| &it.name).collect();
    if those(Outcome::Failed).next().is_some() {
        Some(Ci::Failed(those(Outcome::Failed).take(FAILURES_KEPT).cloned().collect()))
    } else if those(Outcome::Pending).next().is_some() {
        Some(Ci::Pending)
    } else if !aborted.is_empty() {
        Some(Ci::Stalled(format!("{} did not run to the end", some_of(&aborted))))
    } else {
        those(Outcome::Passed).next().map(|_| Ci::Passed)
    }
}

fn of_run(run: &Value) -> (Outcome, CiFailure) {
    let outcome = match run["conclusion"].as_str() {
        _ if run["status"] != "completed" => Outcome::Pending,
        Some("success") => Outcome::Passed,
        Some("neutral" | "skipped") => Outcome::Skipped,
        Some("failure" | "timed_out") => Outcome::Failed,
        _ => Outcome::Aborted,
    };
    let job = run["id"].as_u64().filter(|_| run["app"]["slug"] == "github-actions");
    let output = &run["output"];
    (
        outcome,
        failure(
            &run["name"],
            job,
            &[&output["title"], &output["summary"], &output["text"], &run["html_url"]],
        ),
    )
}

fn of_status(status: &Value) -> (Outcome, CiFailure) {
    let outcome = match status["state"].as_str() {
        Some("success") => Outcome::Passed,
        Some("pending") => Outcome::Pending,
        _ => Outcome::Failed,
    };
    (outcome, failure(&status["context"], None, &[&status["description"], &status["target_url"]]))
}

fn failure(name: &Value, job: Option<u64>, texts: &[&Value]) -> CiFailure {
    let report = texts.iter().filter_map(|text| text.as_str()).collect::<Vec<_>>().join("\n");
    CiFailure {
        name: name.as_str().unwrap_or("CI").into(),
        job,
        report: last_characters(&report, REPORT_CHARACTERS).into(),
    }
}
