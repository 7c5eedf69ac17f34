//! The settings of a whole run: the `[run]` table of `config.toml`, and the same keys in a plan.

use std::num::{NonZeroU64, NonZeroUsize};
use std::time::Duration;

use fleet_model::schedule::DEFAULT_JOBS;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

/// How much a run may do at once, and when it ends. `None` leaves a setting to the next source.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RunOptions {
    pub jobs: Option<NonZeroUsize>,
    /// Whether the run waits while tasks need a person.
    pub stay: Option<bool>,
    #[serde(deserialize_with = "minutes_field")]
    pub minutes: Option<Duration>,
    pub max_tokens: Option<NonZeroU64>,
    /// The configuration has this at its top level, since `fleet merge` uses it too.
    #[serde(skip)]
    pub merge_batch: Option<NonZeroUsize>,
}

impl RunOptions {
    /// Takes each setting that is unset here from `weaker`.
    pub fn or(self, weaker: Self) -> Self {
        Self {
            jobs: self.jobs.or(weaker.jobs),
            stay: self.stay.or(weaker.stay),
            minutes: self.minutes.or(weaker.minutes),
            max_tokens: self.max_tokens.or(weaker.max_tokens),
            merge_batch: self.merge_batch.or(weaker.merge_batch),
        }
    }

    pub fn jobs(self) -> usize {
        self.jobs.map_or(DEFAULT_JOBS, NonZeroUsize::get)
    }
}

/// The `[run]` table of `.fleet.toml`.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ProjectRunOptions {
    jobs: Option<NonZeroUsize>,
}

impl ProjectRunOptions {
    /// A repository may lower the user's number of jobs. Raising it would spend the user's quota.
    pub fn tighten(self, users: RunOptions) -> RunOptions {
        let jobs = self.jobs.filter(|jobs| jobs.get() < users.jobs());
        RunOptions { jobs: jobs.or(users.jobs), ..users }
    }
}

/// Parses a number of minutes, which may have a fraction. `Err` is a message for the user.
pub fn minutes(text: &str) -> Result<Duration, String> {
    let number = text.parse::<f64>().ok();
    let time = number.and_then(|minutes| Duration::try_from_secs_f64(minutes * 60.0).ok());
    time.filter(|time| !time.is_zero()).ok_or("give a number of minutes above 0".into())
}

pub(super) fn minutes_field<'de, D: Deserializer<'de>>(
    field: D,
) -> Result<Option<Duration>, D::Error> {
    minutes(&toml::Value::deserialize(field)?.to_string()).map(Some).map_err(D::Error::custom)
}
