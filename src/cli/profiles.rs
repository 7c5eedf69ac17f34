use jiff::Timestamp;
use serde_json::{Value, json};

use super::render::line;
use super::render::table::{self, Cell};
use super::{Exit, Out, Result};
use crate::model::routing::Candidate;
use crate::model::{Profile, Window};
use crate::ops::routing::Standing;
use crate::text::{clock, counted};

const GAUGE_WIDTH: usize = 10;

/// Show each account's use, its workers, and why it would be skipped
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let (standings, rules) = out.fleet()?.profiles()?;
        if out.json {
            let profiles: Vec<_> = standings.iter().map(json).collect();
            out.document(&json!({ "profiles": profiles, "routing": rules }));
            return Ok(Exit::Success);
        }
        let headings = ["PROFILE", "AGENT", "5 HOURS", "WEEK", "RESETS", "WORKERS", "NOTE"];
        table::print(&headings, standings.iter().map(cells).collect(), false);
        if !rules.is_empty() {
            line("\nThe user's rules for choosing:");
            rules.iter().for_each(|rule| line(&format!("- {rule}")));
        }
        Ok(Exit::Success)
    }
}

pub fn json(Standing { candidate, skipped }: &Standing) -> Value {
    let Candidate { profile, account, .. } = candidate;
    let (now, usage) = (Timestamp::now(), account.usage.at(Timestamp::now()));
    let of_model = usage.of_model.map(|(model, it)| json!({ "model": model, "used_percent": it.used_percent, "resets_at": it.resets_at }));
    json!({
        "name": profile.name,
        "agent": profile.agent,
        "account": profile.account,
        "source": profile.source,
        "model": profile.model,
        "five_hour": usage.five_hour,
        "weekly": usage.weekly,
        "one_model": of_model,
        "measured_at": account.measured_at,
        "limited": account.limited_until(profile.model.as_deref(), now).is_some(),
        "resets_at": resets_at(candidate),
        "workers": candidate.live,
        "skipped": skipped,
    })
}

/// Why a dry run took this profile, or did not.
pub fn explain(Standing { candidate, skipped }: &Standing, chosen: &Profile) -> String {
    let used = candidate.account.usage.at(Timestamp::now()).used_percent(None);
    let used = used.map_or("use unknown".into(), |used| format!("{used:.0}% used"));
    let fate = match skipped {
        _ if candidate.profile == *chosen => "chosen".into(),
        Some(why) => format!("skipped, since {why}"),
        None => "no more room for each worker".into(),
    };
    format!("{} ({used}, {}): {fate}", candidate.profile.name, counted(candidate.live, "worker"))
}

fn cells(Standing { candidate, skipped }: &Standing) -> Vec<Cell> {
    let usage = candidate.account.usage.at(Timestamp::now());
    let of_model = usage.of_model.map(|(model, it)| format!("{model} at {:.0}%", it.used_percent));
    let notes: Vec<_> =
        skipped.iter().map(|why| format!("skipped: {why}")).chain(of_model).collect();
    vec![
        candidate.profile.name.0.as_str().into(),
        candidate.profile.agent.as_str().into(),
        gauge(usage.five_hour).into(),
        gauge(usage.weekly).into(),
        resets_at(candidate).map_or("-".into(), clock).into(),
        candidate.live.to_string().into(),
        notes.join("; ").into(),
    ]
}

/// When its limit ends, or else when its fuller window resets.
fn resets_at(Candidate { account, profile, .. }: &Candidate) -> Option<Timestamp> {
    let usage = account.usage.at(Timestamp::now());
    let fuller = [usage.five_hour, usage.weekly]
        .into_iter()
        .flatten()
        .max_by(|a, b| a.used_percent.total_cmp(&b.used_percent));
    account
        .limited_until(profile.model.as_deref(), Timestamp::now())
        .or(fuller.and_then(|it| it.resets_at))
}

fn gauge(window: Option<Window>) -> String {
    let Some(Window { used_percent, .. }) = window else { return "unknown".into() };
    let full = ((used_percent / 100.0 * GAUGE_WIDTH as f64).round() as usize).min(GAUGE_WIDTH);
    format!("{}{} {used_percent:.0}%", "█".repeat(full), "░".repeat(GAUGE_WIDTH - full))
}
