use std::time::Duration;

use serde_json::json;

use super::render::line;
use super::render::row::Row;
use super::{Exit, Out, Result};
use crate::display;
use crate::ops::context::View;
use crate::ops::inspect::{self, WaitOptions};
use crate::ops::worker::{self, Reply};
use fleet_model::waiting::Until;
use fleet_model::{Cursor, State};

/// Wait until a task is at rest, and print its reply
#[derive(clap::Args)]
pub struct Args {
    /// [default: all that are not merged or retired]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Wait for all of them, or until one is waiting at a dialog
    #[arg(long)]
    all: bool,
    /// Pass over what an earlier wait, which printed this cursor, has reported
    #[arg(long, value_name = "CURSOR")]
    after: Option<Cursor>,
    /// Verify those that are done
    #[arg(long)]
    verify: bool,
    /// Give up, with exit code 124, after a time such as 90s or 20m
    #[arg(long, value_name = "TIME", value_parser = crate::config::duration)]
    timeout: Option<Duration>,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let cx = out.context()?;
        let rests = inspect::wait_for_tasks(
            &cx,
            &WaitOptions {
                names: &self.names,
                until: if self.all { Until::All } else { Until::Any },
                after: self.after.unwrap_or_default(),
                verify: self.verify,
                timeout: self.timeout,
            },
        )?;
        let replies = rests
            .views
            .iter()
            .map(|view| worker::latest_reply(&cx.ledger, &view.task))
            .collect::<Result<Vec<_>>>()?;
        let rested = rests.views.iter().zip(&replies);
        if out.json {
            let rows: Vec<_> = rested
                .map(|(view, reply)| Row::of(view).with_reply(reply).with_checks(view))
                .collect();
            out.document(&json!({ "tasks": rows, "cursor": rests.cursor.to_string(), "timed_out": rests.timed_out }));
        } else {
            rested.for_each(|(view, reply)| line(&describe(view, reply)));
            if rests.timed_out {
                line("Timed out.");
            } else if rests.views.is_empty() {
                line("Nothing is running, and there is nothing new.");
            }
            line(&format!("next: {}", self.next_command(rests.cursor)));
        }
        let by_state = |view: &View| match view.task.needs_attention() {
            true => Exit::Attention,
            false => Exit::by_verdict(view),
        };
        Ok(if rests.timed_out { Exit::TimedOut } else { Exit::worst(&rests.views, by_state) })
    }

    fn next_command(&self, cursor: Cursor) -> String {
        let mut words = vec!["fleet wait".to_owned()];
        words.extend(self.names.iter().cloned());
        words.extend(self.all.then(|| "--all".into()));
        words.extend(self.verify.then(|| "--verify".into()));
        words.extend(self.timeout.map(|timeout| format!("--timeout {}s", timeout.as_secs_f64())));
        words.push(format!("--after {cursor}"));
        words.join(" ")
    }
}

fn describe(view: &View, reply: &Reply) -> String {
    let (task, name) = (&view.task, view.task.name());
    let mut text = format!("{name}: {}: {}\n", task.state(), display::summary(task));
    // A reply of one line is all in the summary.
    if let Ok(reply) = &reply.text
        && reply.trim().contains('\n')
    {
        text.extend(reply.trim().lines().map(|line| format!("  | {line}\n")));
    }
    if let Some((review, findings)) =
        reply.review.as_ref().filter(|(it, _)| Some(&it.head) == view.head.as_ref())
    {
        text.extend(
            display::review(review, findings.as_deref())
                .lines()
                .map(|line| format!("  > {line}\n")),
        );
    }
    if let Some(screen) = &reply.silent_screen {
        text.extend(
            screen.lines().filter(|line| !line.is_empty()).map(|line| format!("  | {line}\n")),
        );
        text +=
            &format!("  to look: fleet attach {name}; to end it: fleet settle {name} --force\n");
    } else if task.state() == State::Waiting {
        text += &format!("  to answer it: fleet attach {name}\n");
    } else if task.goal.is_some() {
        text += &format!("  next: {}\n", super::next::next_step(task));
    } else if view.evidence().is_some() || view.refusal.is_some() {
        text += &format!("{name}: {}\n", display::verification(view));
    } else if task.state() == State::Done && task.spec.headless.is_none() {
        text += &format!("  only claimed; to check it: fleet verify {name}\n");
    }
    text
}
