//! Reads what the detail panel shows for one tab of one task, as styled text that is safe to draw.

use ansi_to_tui::IntoText;
use fleet_model::CheckResult;
use fleet_model::text::printable;
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Text};

use super::state::Tab;
use crate::display;
use crate::error::{IoContext, Result};
use crate::ledger::Ledger;
use crate::ops::context::{Context, View};
use crate::ops::{lookup, review, worker, worktree};

/// Longer texts are cut, so that drawing stays fast.
const MOST_LINES: usize = 2000;
const MOST_BYTES: usize = 200_000;

/// Returns the tab's text. If it cannot be read, the text is the error's message.
pub fn read(cx: &Context, view: &View, tab: Tab) -> Text<'static> {
    let text = match tab {
        Tab::Pane => pane(cx, view),
        Tab::Reply => reply(&cx.ledger, view),
        Tab::Diff => diff(cx, view),
        Tab::Checks => Ok(checks(view)),
        Tab::Findings => findings(&cx.ledger, view),
    };
    text.unwrap_or_else(|error| remark(&error.message))
}

/// Captures the task's pane with its colours. Agents leave most of a tall pane empty, so this trims
/// trailing spaces and reduces each run of blank lines to one.
fn pane(cx: &Context, view: &View) -> Result<Text<'static>> {
    let capture = worker::capture(cx.env(), &lookup::visible_task(&cx.ledger, &view.task)?)?;
    let mut text =
        capture.styled.into_text().map_err(std::io::Error::other).cannot("read the pane")?;
    for span in text.lines.iter_mut().flat_map(|line| &mut line.spans) {
        span.content = drawable(&span.content).into();
    }
    for line in &mut text.lines {
        while line.spans.pop_if(|span| span.content.trim().is_empty()).is_some() {}
        if let Some(span) = line.spans.last_mut() {
            span.content = span.content.trim_end().to_owned().into();
        }
    }
    let is_blank = |line: &Line| line.spans.is_empty();
    text.lines.dedup_by(|one, other| is_blank(one) && is_blank(other));
    text.lines.pop_if(|line| is_blank(line));
    Ok(text)
}

fn reply(ledger: &Ledger, view: &View) -> Result<Text<'static>> {
    Ok(match worker::latest_reply(ledger, &view.task)?.text {
        Ok(reply) => lines(&reply, "read", |_| Style::new()),
        Err(why) => remark(&format!("No reply: {why}.")),
    })
}

/// Returns the task's untracked files, the summary of its changes, and the coloured patch.
fn diff(cx: &Context, view: &View) -> Result<Text<'static>> {
    let worktree::Diff { patch, untracked } =
        worktree::diff(cx.env(), &cx.ledger.dir, view, &["--stat=70", "--patch"])?;
    let untracked = untracked.iter().map(|path| format!("untracked: {}\n", path.display()));
    let text: String = untracked.chain([String::from_utf8_lossy(&patch).into_owned()]).collect();
    let mut in_hunk = false;
    let style = |line: &str| {
        in_hunk = line.starts_with("@@") || (in_hunk && !line.starts_with("diff "));
        match (in_hunk, line.chars().next()) {
            // A `diff --git` line or an `untracked:` line.
            (false, Some('d' | 'u')) => Style::new().bold(),
            // A line of the summary.
            (false, Some(' ')) => Style::new(),
            (false, _) => Style::new().dim(),
            (true, Some('@')) => Style::new().cyan(),
            (true, Some('+')) => Style::new().green(),
            (true, Some('-')) => Style::new().red(),
            (true, _) => Style::new(),
        }
    };
    Ok(if text.is_empty() { remark("No changes.") } else { lines(&text, "diff", style) })
}

/// Returns the verdict, each check's result and any merge's result. Failed checks come after passed
/// checks, because this tab opens at the bottom.
fn checks(view: &View) -> Text<'static> {
    let Some(evidence) = view.evidence() else {
        let commands =
            view.task.spec.check_commands().into_iter().map(|command| format!("\n  $ {command}"));
        return remark(&format!(
            "Not verified at its HEAD; v does that.{}",
            commands.collect::<String>()
        ));
    };
    let verification = display::verification(view);
    let headline = verification.lines().next().unwrap_or_default();
    let mut text = lines(headline, "verify", |_| Style::new().bold());
    text.extend(lines(
        display::assurances_and_doubts(view).trim_start_matches('\n'),
        "verify",
        |_| Style::new().yellow(),
    ));
    let (passed, failed): (Vec<_>, Vec<_>) =
        evidence.checks.iter().partition(|check| check.passed());
    text.extend(passed.into_iter().chain(failed).flat_map(check_result));
    if view.task.landing_at(view.head.as_ref()).is_some() {
        text.extend(lines(&format!("\n{}", display::merge_result(view)), "status", |_| {
            Style::new()
        }));
    }
    text
}

fn check_result(check: &CheckResult) -> Text<'static> {
    let (mark, style) =
        if check.passed() { ('✓', Style::new().green()) } else { ('✗', Style::new().red()) };
    let heading =
        format!("\n{mark} {} after {:.1} s", check.describe(), check.millis as f64 / 1000.0);
    let mut text = lines(&heading, "verify", |_| style);
    let output = anstream::adapter::strip_str(&review::check_output_tail(check)).to_string();
    text.extend(lines(&output, "verify", |_| Style::new()));
    text
}

fn findings(ledger: &Ledger, view: &View) -> Result<Text<'static>> {
    Ok(match lookup::latest_review(ledger, &view.task)? {
        Some((review, findings)) => {
            lines(&display::review(review, findings.as_deref()), "read", |_| Style::new())
        }
        None => remark("No review has ended; r starts one."),
    })
}

/// Returns a dimmed message, for a tab that has nothing else to show.
fn remark(text: &str) -> Text<'static> {
    lines(text, "status", |_| Style::new().dim())
}

/// Splits `text` into drawable lines, each styled by `style`. If the text is too long, it is cut,
/// and a last line says that `fleet <command>` shows the rest.
fn lines(text: &str, command: &str, mut style: impl FnMut(&str) -> Style) -> Text<'static> {
    let kept = &text[..text.floor_char_boundary(MOST_BYTES)];
    let mut all = kept.lines();
    let mut shown: Text = all
        .by_ref()
        .take(MOST_LINES)
        .map(|line| Line::styled(drawable(line), style(line)))
        .collect();
    if kept.len() < text.len() || all.next().is_some() {
        shown.push_line(format!("… `fleet {command}` shows the rest").dim());
    }
    shown
}

/// Replaces control characters and tabs, which would corrupt the screen.
fn drawable(text: &str) -> String {
    printable(text).replace('\t', "    ")
}
