//! Reads what the detail panel shows for one tab of one task, as styled text that is safe to draw.

use std::fs;
use std::path::Path;

use ansi_to_tui::IntoText;
use fleet_model::CheckResult;
use fleet_model::text::printable;
use fleet_process::Environment;
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Text};

use super::diff::patch::Patch;
use super::diff::syntax;
use super::state::Tab;
use crate::display;
use crate::error::{IoContext, Result};
use crate::home::StateDir;
use crate::ledger::Ledger;
use crate::ops::context::{Context, View};
use crate::ops::{far, lookup, review, worker, worktree};

/// Longer texts are cut, so that drawing stays fast.
const MOST_LINES: usize = 2000;
const MOST_BYTES: usize = 200_000;

/// A larger file is not read for the sake of its syntax colours.
const LARGEST_SOURCE: u64 = 1 << 20;

/// What was read for a tab.
#[derive(Clone, PartialEq)]
pub enum Detail {
    Text(Text<'static>),
    /// The output of `git diff`.
    Patch(Vec<u8>),
}

/// Reads the tab. If it cannot be read, the result is the text of the error.
pub fn read(cx: &Context, view: &View, tab: Tab) -> Detail {
    let detail = match tab {
        Tab::Pane => pane(cx, view).map(Detail::Text),
        Tab::Reply => reply(&cx.ledger, view).map(Detail::Text),
        Tab::Diff => {
            // The last snapshot is better than nothing while the machine is unreachable.
            if view.task.is_reachable() {
                let _ = far::refresh_snapshot(cx, &view.task);
            }
            patch(cx.env(), &cx.ledger.dir, view).map(Detail::Patch)
        }
        Tab::Checks => Ok(Detail::Text(checks(view))),
        Tab::Findings => findings(&cx.ledger, view).map(Detail::Text),
    };
    detail.unwrap_or_else(|error| Detail::Text(remark(&error.message)))
}

/// Captures the task's pane with its colours. Agents leave most of a tall pane empty, so this trims
/// trailing spaces and reduces each run of blank lines to one.
fn pane(cx: &Context, view: &View) -> Result<Text<'static>> {
    let capture = worker::capture(cx, &lookup::visible_task(&cx.ledger, &view.task)?)?;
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

/// Returns the output of `git diff` for the task's changes.
pub fn patch(env: &Environment, dir: &StateDir, view: &View) -> Result<Vec<u8>> {
    Ok(worktree::diff(env, dir, view, &["--patch"])?.patch)
}

/// Parses the output of `git diff`, and colours it with the help of the worktree's files.
pub fn coloured_patch(output: &[u8], worktree: &Path) -> Patch {
    let mut patch = Patch::parse(output);
    syntax::colour(&mut patch, |path| {
        let path = worktree.join(path);
        let metadata = path.symlink_metadata().ok()?;
        (metadata.is_file() && metadata.len() <= LARGEST_SOURCE)
            .then(|| fs::read_to_string(path).ok())?
    });
    patch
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

/// Returns a message, for a tab that has nothing else to show.
fn remark(text: &str) -> Text<'static> {
    lines(text, "status", |_| Style::new().italic())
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
