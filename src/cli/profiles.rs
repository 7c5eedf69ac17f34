use jiff::Timestamp;
use serde_json::{Value, json};

use super::render::line;
use super::render::table::{self, Cell};
use super::{Exit, Out, Result};
use crate::model::Profile;
use crate::model::routing::Candidate;
use crate::ops::routing::Standing;
use crate::text::counted;
use crate::words;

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
        let cells = |standing| words::profile(standing).map(Cell::from).into();
        table::print(&words::PROFILE_HEADINGS, standings.iter().map(cells).collect(), false);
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
        "resets_at": candidate.resets_at(now),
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
