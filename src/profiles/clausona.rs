//! Reads `clausona list --json`.

use fleet_process::Process;
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;

use super::{has_main_agents_folder, unmeasured};
use crate::agents::environment;
use crate::error::{Code, Error, Result};
use crate::system::shell;
use fleet_model::routing::Candidate;
use fleet_model::{
    Account, AccountId, Limit, Profile, ProfileName, ProfileSource, UNKNOWN_RESET, Usage, Window,
};
use fleet_process::Environment;

/// It may ask the vendors for each account's use.
const TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    name: ProfileName,
    tool: Option<String>,
    kind: Option<String>,
    email: Option<String>,
    org_name: Option<String>,
    config_dir: Option<PathBuf>,
    quota: Option<Quota>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Quota {
    /// Of the reading: an exhausted account is `ok`, at 100.
    state: String,
    fetched_at: i64,
    session: Option<Reading>,
    weekly: Option<Reading>,
    scoped: Option<Reading>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reading {
    used_percent: f64,
    resets_at: Option<Timestamp>,
    label: Option<String>,
}

pub fn list(env: &Environment) -> Result<Vec<Candidate>> {
    let command = Process::new("clausona", env).log_arguments().args(["list", "--json"]);
    let entries: Vec<Entry> = shell::answer_of(command, TIMEOUT)
        .and_then(|printed| serde_json::from_str(&printed).map_err(|error| error.to_string()))
        .map_err(|why| {
            Error::new(Code::NoProfile, format!("cannot list clausona's profiles: {why}"))
                .hint("run `clausona list --json` to see the fault")
        })?;
    Ok(entries.into_iter().filter_map(|entry| entry.into_candidate(env)).collect())
}

impl Entry {
    /// `None` for a tool that fleet does not know.
    fn into_candidate(self, env: &Environment) -> Option<Candidate> {
        let agent = self.tool.or_else(|| Some(self.name.0.split_once(':')?.0.into()))?;
        environment::home_of(&agent)?;
        let is_api = self.kind.as_deref() == Some("api");
        let account = match self.email.filter(|email| !is_api && !email.is_empty()) {
            Some(email) => format!("{agent} {email} {}", self.org_name.unwrap_or_default()),
            None => self.name.0.clone(),
        };
        let profile = Profile {
            account: AccountId(account.trim_end().into()),
            name: self.name,
            agent,
            is_built_in: true,
            source: if is_api { ProfileSource::ClausonaApi } else { ProfileSource::Clausona },
            config_dir: self.config_dir,
            wrapper: Vec::new(),
            // `clausona run` sets an API profile's model itself.
            model: None,
        };
        let quota = self.quota.unwrap_or_default();
        let is_signed_out = matches!(quota.state.as_str(), "expired" | "missing");
        Some(Candidate {
            fault: is_signed_out
                .then(|| format!("clausona says that its sign-in is {}", quota.state)),
            is_main_agents: has_main_agents_folder(&profile, env),
            account: quota.into_account(),
            ..unmeasured(profile)
        })
    }
}

impl Quota {
    /// A reading that failed may carry old figures, so they are left out.
    fn into_account(self) -> Account {
        if self.state != "ok" {
            return Account::default();
        }
        let measured_at = Timestamp::from_millisecond(self.fetched_at).ok();
        let spent = [&self.session, &self.weekly]
            .into_iter()
            .flatten()
            .filter(|it| it.used_percent >= 100.0);
        let until = spent.map(|it| it.resets_at.unwrap_or(Timestamp::now() + UNKNOWN_RESET)).max();
        let window =
            |it: &Reading| Window { used_percent: it.used_percent, resets_at: it.resets_at };
        let usage = Usage {
            five_hour: self.session.as_ref().map(window),
            weekly: self.weekly.as_ref().map(window),
            of_model: self.scoped.and_then(|it| Some((it.label.clone()?, window(&it)))),
        };
        Account {
            usage,
            measured_at,
            limit: until.map(|until| Limit { until, model: None, strikes: 0 }),
        }
    }
}
