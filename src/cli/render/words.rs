//! Phrases that several commands print.

use jiff::Timestamp;

use crate::model::{Agent, CheckResult, Task, Verdict};
use crate::ops::View;
use crate::text::{clock, counted, last_characters, last_lines};

const OUTPUT_LINES: usize = 30;
const OUTPUT_CHARACTERS: usize = 8000;

pub fn verdict(view: &View) -> String {
    match (view.verdict(), view.evidence()) {
        (Some(Verdict::Checked), Some(evidence)) if evidence.checks.is_empty() => {
            "checked (no checks)".into()
        }
        (Some(verdict), _) => verdict.to_string(),
        (None, _) => "-".into(),
    }
}

/// Why the task was refused, rejected or not pushed.
pub fn reason(view: &View) -> Option<&str> {
    view.refusal
        .as_deref()
        .or_else(|| view.evidence()?.rejection.as_deref())
        .or_else(|| view.push_error())
}

pub fn agent(agent: &Agent) -> String {
    match &agent.profile.name {
        profile if profile.is_default() => agent.name().into(),
        profile => format!("{} · {profile}", agent.name()),
    }
}

pub fn summary(task: &Task) -> String {
    match task.resets_at() {
        Some(at) => {
            let next = if task.is_at_rest() { "resets at" } else { "goes on by" };
            format!("{next} {}: {}", clock(at), task.summary())
        }
        None => task.summary(),
    }
}

/// The verdict, with the end of each failed check's output.
pub fn verification(view: &View) -> String {
    let Some(evidence) = view.evidence().filter(|_| view.refusal.is_none()) else {
        return format!(
            "not verified: {}",
            view.refusal.as_deref().unwrap_or("its HEAD has moved")
        );
    };
    let head = evidence.head.short();
    let mut text = match (&evidence.rejection, evidence.checks.len()) {
        (Some(why), _) => format!("rejected at {head}: {why}"),
        (None, 0) => format!("checked at {head}, with no check commands to run"),
        (None, count) => format!("checked at {head}: {} passed", counted(count, "check")),
    };
    for failed in evidence.checks.iter().filter(|check| !check.passed()) {
        text += &format!("\n  $ {}\n", failed.command);
        text.extend(end_of_output(failed).lines().map(|line| format!("  {line}\n")));
        text += &format!("  (all of it: {})", failed.log.display());
    }
    if let Some(error) = view.push_error() {
        text += &format!("\n  not pushed: {error}");
    }
    text
}

pub fn end_of_output(check: &CheckResult) -> String {
    let end = last_lines(&std::fs::read_to_string(&check.log).unwrap_or_default(), OUTPUT_LINES);
    last_characters(&end, OUTPUT_CHARACTERS).into()
}

pub fn age(since: Timestamp) -> String {
    match Timestamp::now().duration_since(since).as_secs().max(0) {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}
