//! Phrases that several commands, and the board, show.

use jiff::Timestamp;

use crate::ops::accounts::ProfileStatus;
use crate::ops::context::View;
use crate::ops::review::end_of_output;
use crate::system::time::clock;
use fleet_model::text::counted;
use fleet_model::{Agent, CheckResult, Flake, HelperJob, MergeStage, State, Task, Verdict, Window};

/// With what has become of its merge, if that failed.
pub fn verdict(view: &View) -> String {
    let Some(verdict) = view.verdict() else { return "-".into() };
    let has_no_checks =
        verdict == Verdict::Checked && view.evidence().is_some_and(|it| it.checks.is_empty());
    match merge_trouble(&view.task).filter(|_| view.failed_merge().is_some()) {
        Some(trouble) => format!("{verdict}, {trouble}"),
        None if has_no_checks => "checked (no checks)".into(),
        None => verdict.to_string(),
    }
}

fn merge_trouble(task: &Task) -> Option<&'static str> {
    match task.merging.landing.as_ref()?.stage {
        MergeStage::Conflicted { .. } => Some("in conflict"),
        MergeStage::MergeFailed { .. } => Some("merge failed"),
        MergeStage::MergeObstructed(_) => Some("merge blocked"),
        _ => task.is_merge_undone().then_some("merge undone"),
    }
}

/// What to do if a check has failed because something is not installed.
fn setup_advice(view: &View) -> Option<String> {
    let on_merge = match view.failed_merge().map(|landing| &landing.stage) {
        Some(MergeStage::MergeFailed { checks, .. }) => &checks[..],
        _ => &[],
    };
    let mut checks = view.evidence().into_iter().flat_map(|it| &it.checks).chain(on_merge);
    let name = view.task.name();
    (view.refusal.is_none() && checks.any(|check| check.lacks_dependency)).then(|| {
        format!("something that it needs was not found. If the worktree lacks set-up: `fleet init`, then `fleet edit {name} --reload`. For a typo: `fleet edit {name} --check CMD`")
    })
}

/// Why the task was refused, rejected, not merged or not pushed.
pub fn reason(view: &View) -> Option<String> {
    let advice = setup_advice(view).map(|advice| format!("; {advice}")).unwrap_or_default();
    (view.refusal.clone().or_else(|| view.rejection()))
        .or_else(|| view.failed_merge().map(|landing| view.task.describe_landing(landing)))
        .map(|reason| reason + &advice)
        .or_else(|| {
            view.task
                .pr_at(view.head.as_ref())
                .filter(|it| it.needs_repair() || it.needs_person())
                .map(|it| it.describe())
        })
        .or_else(|| view.push_error().map(String::from))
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
    let (head, verdict) = (evidence.head.short(), view.verdict().unwrap_or(Verdict::Checked));
    let mut text = match (view.rejection(), evidence.checks.len()) {
        (Some(why), _) => format!("rejected at {head}: {why}"),
        (None, 0) => format!("{verdict} at {head}, with no check commands to run"),
        (None, count) => format!("{verdict} at {head}: {} passed", counted(count, "check")),
    };
    text += &failures(&evidence.checks);
    text.extend(setup_advice(view).map(|advice| format!("\n  hint: {advice}")));
    if let Some(error) = view.push_error() {
        text += &format!("\n  not pushed: {error}");
    }
    text
}

/// The end of each failed command's output.
pub fn failures(checks: &[CheckResult]) -> String {
    let mut text = String::new();
    for failed in checks.iter().filter(|check| !check.passed()) {
        text += &format!("\n  $ {}\n", failed.command);
        text.extend(end_of_output(failed).lines().map(|line| format!("  {line}\n")));
        text += &format!("  (all of it: {})", failed.log.display());
    }
    text
}

/// How a merge went.
pub fn merge_result(view: &View) -> String {
    let Some(landing) = view.task.merging.landing.as_ref().filter(|_| view.refusal.is_none())
    else {
        return format!("refused: {}", view.refusal.as_deref().unwrap_or_default());
    };
    let name = view.task.name();
    let repair = format!("\n  to send it back: fleet repair {name}");
    let mut text = format!(
        "{}{}",
        if landing.has_failed() { "not merged: " } else { "" },
        view.task.describe_landing(landing)
    );
    text += &match &landing.stage {
        MergeStage::MergeFailed { checks, .. } => failures(checks) + &repair,
        MergeStage::Conflicted { .. } => repair,
        MergeStage::MergeObstructed(_) => {
            format!("\n  once the way is clear: fleet merge {name}")
        }
        _ => String::new(),
    };
    text.extend(setup_advice(view).map(|advice| format!("\n  hint: {advice}")));
    text.extend(view.task.verification.flakes.iter().map(|it| format!("\n  flake: {}", flake(it))));
    text
}

pub fn flake(Flake { command, commit }: &Flake) -> String {
    format!("`{command}` failed and then passed at {}", commit.short())
}

pub fn review(review: &HelperJob, findings: Option<&str>) -> String {
    let Some(end) = &review.end else { return String::new() };
    let heading =
        format!("Review by {} at {}, {}:", review.agent, review.head.short(), end.judgement);
    format!("{heading}\n{}", findings.unwrap_or(&end.summary).trim())
}

pub fn age(since: Timestamp) -> String {
    match Timestamp::now().duration_since(since).as_secs().max(0) {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

pub const PROFILE_HEADINGS: [&str; 7] =
    ["PROFILE", "AGENT", "5 HOURS", "WEEK", "RESETS", "WORKERS", "NOTE"];

pub fn profile(ProfileStatus { candidate, skipped }: &ProfileStatus) -> [String; 7] {
    let now = Timestamp::now();
    let usage = candidate.account.usage.at(now);
    let of_model = usage.of_model.map(|(model, it)| format!("{model} at {:.0}%", it.used_percent));
    let notes: Vec<_> =
        skipped.iter().map(|why| format!("skipped: {why}")).chain(of_model).collect();
    [
        candidate.profile.name.to_string(),
        candidate.profile.agent.clone(),
        gauge(usage.five_hour),
        gauge(usage.weekly),
        candidate.resets_at(now).map_or("-".into(), clock),
        candidate.live.to_string(),
        notes.join("; "),
    ]
}

fn gauge(window: Option<Window>) -> String {
    const GAUGE_WIDTH: usize = 10;
    let Some(Window { used_percent, .. }) = window else { return "unknown".into() };
    let full = ((used_percent / 100.0 * GAUGE_WIDTH as f64).round() as usize).min(GAUGE_WIDTH);
    format!("{}{} {used_percent:.0}%", "█".repeat(full), "░".repeat(GAUGE_WIDTH - full))
}

/// What the table says of a task: for one that is done, above all what is wrong with it.
pub fn table_summary(view: &View) -> String {
    let reason = reason(view).filter(|_| view.task.state() == State::Done);
    match &view.task.remote.pr {
        Some(pull) if reason.is_none() => {
            format!("[{}] {}", pull.short_description(), summary(&view.task))
        }
        _ => reason.unwrap_or_else(|| summary(&view.task)),
    }
}

/// Such as `api needs you · 3 running · 2 done`. It holds nothing that tmux would expand.
pub fn tally(tasks: &[&Task]) -> String {
    let (calling, others): (Vec<&Task>, Vec<_>) = tasks.iter().partition(|it| it.alert().is_some());
    let mut parts = Vec::from_iter(match calling[..] {
        [] => None,
        [task] => Some(format!("{} needs you", task.name())),
        _ => Some(format!("{} need you", calling.len())),
    });
    let mut states: Vec<_> = others
        .iter()
        .map(|task| {
            (
                task.urgency(),
                merge_trouble(task)
                    .filter(|_| task.state() == State::Done)
                    .map_or(task.state().to_string(), String::from),
            )
        })
        .collect();
    states.sort();
    parts.extend(
        states.chunk_by(PartialEq::eq).map(|alike| format!("{} {}", alike.len(), alike[0].1)),
    );
    parts.join(" · ")
}

/// What a colour stands for, in the tables and on the board.
#[derive(Debug, Clone, Copy)]
pub enum Tone {
    Busy,
    Good,
    Bad,
    Wanting,
}

impl Tone {
    pub fn of_state(state: State) -> Option<Self> {
        match state {
            State::Running | State::Reviewing => Some(Self::Busy),
            State::Done | State::Merged => Some(Self::Good),
            State::Lost | State::Failed => Some(Self::Bad),
            state => state.needs_attention().then_some(Self::Wanting),
        }
    }

    pub fn of_verdict(view: &View) -> Option<Self> {
        match view.verdict()? {
            _ if view.failed_merge().is_some() => Some(Self::Bad),
            Verdict::Checked | Verdict::Approved => Some(Self::Good),
            Verdict::Rejected => Some(Self::Bad),
            Verdict::Claimed => None,
        }
    }
}

pub fn next_step_after_pause(pause: &fleet_model::goal::Pause) -> String {
    let other = match pause.withheld.first() {
        Some(message) => format!("fleet goal say --to advisor --again {message}"),
        None => "fleet goal abort".into(),
    };
    format!("fleet goal continue [TEXT], or {other}")
}
