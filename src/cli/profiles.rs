use jiff::Timestamp;
use serde_json::{Value, json};

use super::render::line;
use super::render::table::{self, Cell};
use super::{Exit, Out, Result};
use crate::display;
use crate::ops::accounts::{self, ProfileStatus};
use fleet_model::Profile;
use fleet_model::routing::Candidate;
use fleet_model::text::counted;

/// Show each account's use, its workers, and why it would be skipped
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
        let cells = |status| display::profile(status).map(Cell::from).into();
        table::print(&display::PROFILE_HEADINGS, statuses.iter().map(cells).collect(), false);
        if !rules.is_empty() {
            line("\nThe user's rules for choosing:");
            rules.iter().for_each(|rule| line(&format!("- {rule}")));
        }
        Ok(Exit::Success)
    }
}

pub fn json(ProfileStatus { candidate, skipped }: &ProfileStatus) -> Value {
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
        "resets_at": candidate.resets_at(now),
        "workers": candidate.live,
        "skipped": skipped,
    })
}

/// Why a dry run took this profile, or did not.
pub fn explain(ProfileStatus { candidate, skipped }: &ProfileStatus, chosen: &Profile) -> String {
    let used = candidate.account.usage.at(Timestamp::now()).used_percent(None);
    let used = used.map_or("use unknown".into(), |used| format!("{used:.0}% used"));
    let outcome = match skipped {
        _ if candidate.profile == *chosen => "chosen".into(),
        Some(why) => format!("skipped, since {why}"),
        None => "no more room for each worker".into(),
    };
    format!("{} ({used}, {}): {outcome}", candidate.profile.name, counted(candidate.live, "worker"))
}
