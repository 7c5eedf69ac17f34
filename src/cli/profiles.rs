//! `fleet profiles`: shows the accounts. `spawn --dry-run` also describes them with this file.

use fleet_model::Profile;
use fleet_model::routing::Candidate;
use fleet_model::text::counted;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::render::line;
use super::render::table::{self, Cell, LongRows};
use super::{Exit, Out, Result};
use crate::display;
use crate::ops::accounts::{self, ProfileStatus};

/// Show each account's quota use and workers, and why fleet would skip it
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let cx = out.context()?;
        let (statuses, rules) = accounts::list_profiles(&cx)?;
        if out.json {
            let profiles: Vec<_> = statuses.iter().map(json).collect();
            out.document(&json!({ "profiles": profiles, "routing": rules }));
            return Ok(Exit::Success);
        }
        let cells = |status| display::profile_row(status).map(Cell::from).into();
        let rows = statuses.iter().map(cells).collect();
        table::print(&display::PROFILE_HEADINGS, rows, LongRows::Wrap);
        if !rules.is_empty() {
            line("\nThe user's rules for choosing:");
            for rule in &rules {
                line(&format!("- {rule}"));
            }
        }
        Ok(Exit::Success)
    }
}

/// Returns a profile's entry in JSON output.
pub fn json(ProfileStatus { candidate, skipped }: &ProfileStatus) -> Value {
    let Candidate { profile, account, .. } = candidate;
    let now = Timestamp::now();
    let usage = account.usage.at(now);
    let of_model = usage.of_model.map(|(model, window)| {
        json!({
            "model": model,
            "used_percent": window.used_percent,
            "resets_at": window.resets_at,
        })
    });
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
        "resets_at": candidate.resets_at(now),
        "workers": candidate.live,
        "skipped": skipped,
    })
}

/// Says why a dry run chose this profile, or why it chose `chosen` instead.
pub fn explain(ProfileStatus { candidate, skipped }: &ProfileStatus, chosen: &Profile) -> String {
    let used = candidate.account.usage.at(Timestamp::now()).used_percent(None);
    let used = used.map_or("use unknown".into(), |used| format!("{used:.0}% used"));
    let decision = if candidate.profile == *chosen {
        "chosen".into()
    } else if let Some(why) = skipped {
        format!("skipped, since {why}")
    } else {
        "another has at least as much quota for each worker".into()
    };
    format!(
        "{} ({used}, {}): {decision}",
        candidate.profile.name,
        counted(candidate.live, "worker")
    )
}
