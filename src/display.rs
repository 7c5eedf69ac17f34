//! Describes tasks and profiles in words, for the output that several commands and the board share.
//! Nothing here prints.

use std::collections::BTreeMap;

use fleet_model::goal::Pause;
use fleet_model::text::counted;
use fleet_model::{
    Acceptance, Agent, CheckResult, Doubt, DoubtStatus, Evidence, Flake, HelperJob, MergeStage,
    State, Task, Verdict, Window,
};
use jiff::Timestamp;

use crate::ops::accounts::ProfileStatus;
use crate::ops::context::View;
use crate::ops::review::check_output_tail;
use crate::system::time::weekday_and_time;

/// Returns the text of the VERDICT column, as in `checked, in conflict`. `-` means no verdict.
pub fn verdict(view: &View) -> String {
    let Some(verdict) = view.verdict() else { return "-".into() };
    if view.failed_merge().is_some()
        && let Some(trouble) = merge_trouble(&view.task)
    {
        return format!("{verdict}, {trouble}");
    }
    let has_no_checks = view.evidence().is_some_and(|evidence| evidence.checks.is_empty());
    let no_checks = if verdict == Verdict::Checked && has_no_checks { " (no checks)" } else { "" };
    match view.task.open_doubts_at(view.head.as_ref()).len() {
        0 => format!("{verdict}{no_checks}"),
        count => format!("{verdict}{no_checks}, {}", counted(count, "doubt")),
    }
}

/// Lists the doubts about the task's commit. Each line starts with a line break.
pub fn doubts(view: &View) -> String {
    let line = |(Doubt { kind, detail, .. }, status): (&Doubt, _)| match status {
        DoubtStatus::Open => format!("\n  doubt: {kind}: {detail}"),
        answered => format!("\n  {answered} doubt: {kind}: {detail}"),
    };
    view.task.doubts_at(view.head.as_ref()).into_iter().map(line).collect()
}

/// Lists what the further runs of the checks have shown, and the doubts. Each line starts with a line
/// break.
pub fn assurances_and_doubts(view: &View) -> String {
    let assurances = view.evidence().map(Evidence::assurances).unwrap_or_default();
    assurances.iter().map(|line| format!("\n  {line}")).collect::<String>() + &doubts(view)
}

/// Names each safeguard among a task's terms, as in `strict` or `2 hidden checks`.
pub fn safeguards(acceptance: &Acceptance) -> Vec<String> {
    let Acceptance { is_strict, protected, hidden_checks, needs_proof, .. } = acceptance;
    let named = [
        (!hidden_checks.is_empty()).then(|| counted(hidden_checks.len(), "hidden check")),
        is_strict.then(|| "strict".into()),
        needs_proof.then(|| "prove".into()),
        (!protected.is_empty()).then(|| format!("protect {}", protected.join(" "))),
    ];
    named.into_iter().flatten().collect()
}

/// Says in two words what went wrong with the task's latest merge. `None` if nothing did.
fn merge_trouble(task: &Task) -> Option<&'static str> {
    match task.merging.landing.as_ref()?.stage {
        MergeStage::Conflicted { .. } => Some("in conflict"),
        MergeStage::MergeFailed { .. } => Some("merge failed"),
        MergeStage::MergeObstructed(_) => Some("merge blocked"),
        _ => task.is_merge_undone().then_some("merge undone"),
    }
}

/// Says what to do if a check failed because something is not installed. `None` if no check did, or
/// if the operation was refused.
fn setup_advice(view: &View) -> Option<String> {
    let on_task = view.evidence().map_or(&[][..], |evidence| &evidence.checks);
    let on_merge = match view.failed_merge().map(|landing| &landing.stage) {
        Some(MergeStage::MergeFailed { checks, .. }) => &checks[..],
        _ => &[],
    };
    let lacks_dependency = on_task.iter().chain(on_merge).any(|check| check.lacks_dependency);
    if view.refusal.is_some() || !lacks_dependency {
        return None;
    }
    let name = view.task.name();
    Some(format!(
        "something that it needs was not found. If the worktree lacks set-up: `fleet init`, \
         then `fleet edit {name} --reload`. For a typo: `fleet edit {name} --check CMD`"
    ))
}

/// Says why the task was refused, rejected, not merged, held up in its pull request or by a doubt, or
/// not pushed. `None` if nothing is wrong.
pub fn reason(view: &View) -> Option<String> {
    let failure = view
        .refusal
        .clone()
        .or_else(|| view.rejection())
        .or_else(|| view.failed_merge().map(|landing| view.task.describe_landing(landing)));
    if let Some(failure) = failure {
        return Some(match setup_advice(view) {
            Some(advice) => format!("{failure}; {advice}"),
            None => failure,
        });
    }
    if let Some(pr) = view.task.pr_at(view.head.as_ref())
        && (pr.needs_repair() || pr.needs_person())
    {
        return Some(pr.describe());
    }
    let held = view.task.why_held_at(view.head.as_ref()).filter(|_| !view.task.is_merged());
    held.or(view.push_error().map(String::from))
}

/// Returns the agent's name, followed by its profile unless that is the default: `claude · work`.
fn agent(agent: &Agent) -> String {
    match &agent.profile.name {
        profile if profile.is_default() => agent.name().into(),
        profile => format!("{} · {profile}", agent.name()),
    }
}

/// As [`agent`], followed by the machine if that is a far one: `claude on big`.
pub fn worker(task: &Task) -> String {
    let agent = agent(&task.spec.agent);
    if task.is_far() { format!("{agent} on {}", task.machine()) } else { agent }
}

/// Returns the task's summary. At a usage limit, it starts with the time at which the limit resets.
pub fn summary(task: &Task) -> String {
    match task.resets_at() {
        Some(at) => {
            let next = if task.is_at_rest() { "resets at" } else { "goes on by" };
            format!("{next} {}: {}", weekday_and_time(at), task.summary())
        }
        None => task.summary(),
    }
}

/// Describes the result of verifying a task, with the end of each failed check's output.
pub fn verification(view: &View) -> String {
    if let Some(refusal) = &view.refusal {
        return format!("not verified: {refusal}");
    }
    let Some(evidence) = view.evidence() else { return "not verified: its HEAD has moved".into() };
    let head = evidence.head.short();
    let verdict = view.verdict().unwrap_or(Verdict::Checked);
    let mut text = match (view.rejection(), evidence.checks.len()) {
        (Some(why), _) => format!("rejected at {head}: {why}"),
        (None, 0) => format!("{verdict} at {head}, with no check commands to run"),
        (None, count) => format!("{verdict} at {head}: {} passed", counted(count, "check")),
    };
    text += &failures(&evidence.checks);
    text += &assurances_and_doubts(view);
    if view.why_held().is_some() && !view.task.is_merged() {
        let name = view.task.name();
        text += &failures(evidence.old_tests.as_ref().map_or(&[], |run| &run.checks));
        text += &format!(
            "\n  it cannot land with a doubt open; see `fleet diff {name}`\
             \n  to have it corrected: fleet send {name} TEXT\
             \n  to give it up: fleet retire {name} --abandon\
             \n  if it is as you want it: fleet verify {name} --accept"
        );
    }
    if let Some(advice) = setup_advice(view) {
        text += &format!("\n  hint: {advice}");
    }
    if let Some(error) = view.push_error() {
        text += &format!("\n  not pushed: {error}");
    }
    text
}

/// Lists each failed command with the end of its output and the path of its log. The text starts
/// with a newline, and is empty if all passed.
pub fn failures(checks: &[CheckResult]) -> String {
    let mut text = String::new();
    for failed in checks.iter().filter(|check| !check.passed()) {
        text += &format!("\n  $ {}\n", failed.command);
        text.extend(check_output_tail(failed).lines().map(|line| format!("  {line}\n")));
        text += &format!("  (full log: {})", failed.log.display());
    }
    text
}

/// Describes the result of merging a task, with what to do next if the merge failed.
pub fn merge_result(view: &View) -> String {
    let (None, Some(landing)) = (&view.refusal, &view.task.merging.landing) else {
        return format!("refused: {}", view.refusal.as_deref().unwrap_or_default());
    };
    let name = view.task.name();
    let repair = format!("\n  to send it back: fleet repair {name}");
    let retry = format!("\n  after you have fixed that: fleet merge {name}");
    let mut text = format!(
        "{}{}",
        if landing.has_failed() { "not merged: " } else { "" },
        view.task.describe_landing(landing)
    );
    text += &match &landing.stage {
        MergeStage::MergeFailed { checks, failing_tip: Some(_), .. } => {
            failures(checks) + &retry + &repair
        }
        MergeStage::MergeFailed { checks, .. } => failures(checks) + &repair,
        MergeStage::Conflicted { .. } => repair,
        MergeStage::MergeObstructed(_) => retry,
        _ => String::new(),
    };
    if let Some(advice) = setup_advice(view) {
        text += &format!("\n  hint: {advice}");
    }
    text += &doubts(view);
    for flaky in &view.task.verification.flakes {
        text += &format!("\n  flake: {}", flake(flaky));
    }
    text
}

/// Describes a check that failed and then passed on the same commit.
pub fn flake(Flake { command, commit }: &Flake) -> String {
    format!("`{command}` failed and then passed at {}", commit.short())
}

/// Returns a review's heading and findings, or its summary if there are no findings. Empty if the
/// review has not ended.
pub fn review(review: &HelperJob, findings: Option<&str>) -> String {
    let Some(end) = &review.end else { return String::new() };
    let heading =
        format!("Review by {} at {}, {}:", review.agent, review.head.short(), end.judgement);
    format!("{heading}\n{}", findings.unwrap_or(&end.summary).trim())
}

/// Returns the time since `since` in one unit, such as `45s` or `3h`. Days are used from 48 hours.
pub fn age(since: Timestamp) -> String {
    match Timestamp::now().duration_since(since).as_secs().max(0) {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// The headings of the columns that `profile_row` returns.
pub const PROFILE_HEADINGS: [&str; 7] =
    ["PROFILE", "AGENT", "5 HOURS", "WEEK", "RESETS", "WORKERS", "NOTE"];

/// Returns a profile's row under `PROFILE_HEADINGS`.
pub fn profile_row(ProfileStatus { candidate, skipped }: &ProfileStatus) -> [String; 7] {
    let now = Timestamp::now();
    let usage = candidate.account.usage.at(now);
    let of_model =
        usage.of_model.map(|(model, window)| format!("{model} at {:.0}%", window.used_percent));
    let notes: Vec<_> =
        skipped.iter().map(|why| format!("skipped: {why}")).chain(of_model).collect();
    [
        candidate.profile.name.to_string(),
        candidate.profile.agent.clone(),
        gauge(usage.five_hour),
        gauge(usage.weekly),
        candidate.resets_at(now).map_or("-".into(), weekday_and_time),
        candidate.live.to_string(),
        notes.join("; "),
    ]
}

/// Draws how much of a usage window is used, as in `███░░░░░░░ 30%`.
fn gauge(window: Option<Window>) -> String {
    const GAUGE_WIDTH: usize = 10;
    let Some(Window { used_percent, .. }) = window else { return "unknown".into() };
    let full = ((used_percent / 100.0 * GAUGE_WIDTH as f64).round() as usize).min(GAUGE_WIDTH);
    format!("{}{} {used_percent:.0}%", "█".repeat(full), "░".repeat(GAUGE_WIDTH - full))
}

/// Returns the text of the SUMMARY column. For a task that is done, anything wrong with its work
/// takes the place of the worker's own summary.
pub fn table_summary(view: &View) -> String {
    if view.task.state() == State::Done
        && let Some(reason) = reason(view)
    {
        return reason;
    }
    match &view.task.remote.pr {
        Some(pr) => format!("[{}] {}", pr.short_description(), summary(&view.task)),
        None => summary(&view.task),
    }
}

/// What stands between the parts of a `tally`.
pub const TALLY_SEPARATOR: &str = " · ";

/// Counts the tasks by state, the most urgent first: `api needs you · 3 running · 2 done`. The text
/// holds nothing that tmux would expand, so it is safe in a status bar.
pub fn tally(tasks: &[&Task]) -> String {
    let (needing_user, others): (Vec<&Task>, Vec<_>) =
        tasks.iter().partition(|task| task.alert().is_some());
    let mut parts = match needing_user[..] {
        [] => Vec::new(),
        [task] => vec![format!("{} needs you", task.name())],
        _ => vec![format!("{} need you", needing_user.len())],
    };
    let mut counts = BTreeMap::<_, usize>::new();
    for task in others {
        *counts.entry((task.urgency(), tally_label(task))).or_default() += 1;
    }
    parts.extend(counts.iter().map(|((_, label), count)| format!("{count} {label}")));
    parts.join(TALLY_SEPARATOR)
}

fn tally_label(task: &Task) -> String {
    match (task.state(), merge_trouble(task)) {
        (State::Done, Some(trouble)) => trouble.into(),
        (state, _) => state.to_string(),
    }
}

/// The meaning of a colour. The tables and the board each map it to their own colour type.
#[derive(Debug, Clone, Copy)]
pub enum Tone {
    Busy,
    Good,
    Bad,
    Attention,
}

impl Tone {
    /// Returns the tone of a state, or `None` if it is not coloured.
    pub fn of_state(state: State) -> Option<Self> {
        match state {
            State::Running | State::Reviewing => Some(Self::Busy),
            State::Done | State::Merged => Some(Self::Good),
            State::Lost | State::Failed => Some(Self::Bad),
            state => state.needs_attention().then_some(Self::Attention),
        }
    }

    /// Returns the tone of the task's verdict, or `None` if there is no verdict or only a claim.
    pub fn of_verdict(view: &View) -> Option<Self> {
        let verdict = view.verdict()?;
        if view.failed_merge().is_some() {
            return Some(Self::Bad);
        }
        match verdict {
            Verdict::Checked | Verdict::Approved
                if !view.task.open_doubts_at(view.head.as_ref()).is_empty() =>
            {
                Some(Self::Attention)
            }
            Verdict::Checked | Verdict::Approved => Some(Self::Good),
            Verdict::Rejected => Some(Self::Bad),
            Verdict::Claimed => None,
        }
    }
}

/// Names the two commands with which the user can answer a goal's pause.
pub fn next_step_after_pause(pause: &Pause) -> String {
    let other = match pause.withheld.first() {
        Some(message) => format!("fleet goal say --to advisor --again {message}"),
        None => "fleet goal abort".into(),
    };
    format!("fleet goal continue [TEXT], or {other}")
}
