//! Reads the profiles of clausona, a separate tool that manages several accounts of Claude Code and
//! Codex, from the output of `clausona list --json`.

use std::path::PathBuf;
use std::time::Duration;

use fleet_model::routing::Candidate;
use fleet_model::{
    Account, AccountId, Limit, Profile, ProfileName, ProfileSource, UNKNOWN_RESET, Usage, Window,
};
use fleet_process::{Environment, Process};
use jiff::Timestamp;
use serde::Deserialize;

use super::{blank_candidate, shares_main_agents_home};
use crate::agents::environment;
use crate::error::{Code, Error, Result};
use crate::system::shell;

/// clausona may ask the vendors for each account's usage, which takes a while.
const TIMEOUT: Duration = Duration::from_secs(20);

/// One profile, as clausona prints it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    name: ProfileName,
    /// The agent's name. If it is missing, it is the part of `name` before the colon.
    tool: Option<String>,
    /// `api` for a profile that uses an API endpoint and not a subscription.
    kind: Option<String>,
    email: Option<String>,
    org_name: Option<String>,
    config_dir: Option<PathBuf>,
    quota: Option<Quota>,
}

/// clausona's latest reading of an account's usage.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Quota {
    /// Whether the reading succeeded, and not whether quota is left: a spent account is `ok` at
    /// 100%.
    state: String,
    /// In milliseconds since the Unix epoch.
    fetched_at: i64,
    /// The five-hour window.
    session: Option<WindowReading>,
    weekly: Option<WindowReading>,
    /// A window that applies only to the model in its `label`.
    scoped: Option<WindowReading>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WindowReading {
    used_percent: f64,
    resets_at: Option<Timestamp>,
    label: Option<String>,
}

/// Runs clausona, and returns its profiles for the agents that fleet knows.
pub fn list(env: &Environment) -> Result<Vec<Candidate>> {
    let command = Process::new("clausona", env).log_arguments().args(["list", "--json"]);
    let entries: Vec<Entry> = shell::answer_of(command, TIMEOUT)
        .and_then(|printed| serde_json::from_str(&printed).map_err(|error| error.to_string()))
        .map_err(|why| {
            Error::new(Code::NoProfile, format!("cannot list clausona's profiles: {why}"))
                .hint("run `clausona list --json` to see what is wrong")
        })?;
    Ok(entries.into_iter().filter_map(|entry| entry.into_candidate(env)).collect())
}

impl Entry {
    /// Converts the entry. `None` if its agent is not one that fleet has built in.
    fn into_candidate(self, env: &Environment) -> Option<Candidate> {
        let agent = self.tool.or_else(|| Some(self.name.0.split_once(':')?.0.into()))?;
        let home = environment::home_of(&agent)?;
        let is_api = self.kind.as_deref() == Some("api");
        // Profiles with the same email and organization are one account, and so share its limits.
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
            config_dir: self.config_dir.filter(|dir| home.needs_variable(dir, env)),
            wrapper: Vec::new(),
            // `clausona run` sets an API profile's model itself.
            model: None,
        };
        let quota = self.quota.unwrap_or_default();
        let sign_in = || format!("clausona says that its sign-in is {}", quota.state);
        Some(Candidate {
            fault: (quota.state == "missing").then(sign_in),
            // clausona also says this while another process renews the token, and after a renewal
            // that failed for a passing reason.
            doubt: (quota.state == "expired").then(sign_in),
            is_main_agents: shares_main_agents_home(&profile, env),
            account: quota.into_account(),
            ..blank_candidate(profile)
        })
    }
}

impl Quota {
    /// Converts the reading. A failed reading may carry stale figures, so it gives an empty
    /// account.
    fn into_account(self) -> Account {
        if self.state != "ok" {
            return Account::default();
        }
        let measured_at = Timestamp::from_millisecond(self.fetched_at).ok();
        let spent = [&self.session, &self.weekly]
            .into_iter()
            .flatten()
            .filter(|reading| reading.used_percent >= 100.0);
        let until = spent
            .map(|reading| reading.resets_at.unwrap_or(Timestamp::now() + UNKNOWN_RESET))
            .max();
        let window = |reading: &WindowReading| Window {
            used_percent: reading.used_percent,
            resets_at: reading.resets_at,
        };
        let usage = Usage {
            five_hour: self.session.as_ref().map(window),
            weekly: self.weekly.as_ref().map(window),
            of_model: self
                .scoped
                .and_then(|reading| Some((reading.label.clone()?, window(&reading)))),
        };
        Account {
            usage,
            measured_at,
            limit: until.map(|until| Limit { until, model: None, strikes: 0 }),
        }
    }
}
