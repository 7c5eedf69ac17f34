//! What fleet knows of an account's quota. The JSON form of these types is part of the stored
//! format.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// How long a usage limit is assumed to last when the vendor gives no reset time.
pub const UNKNOWN_RESET: Duration = Duration::from_mins(15);

/// The use of a quota that the vendor resets periodically.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Window {
    pub used_percent: f64,
    /// `None` means that the vendor gave no reset time.
    pub resets_at: Option<Timestamp>,
}

/// An account's quota windows. A window is `None` if fleet has no reading of it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub five_hour: Option<Window>,
    pub weekly: Option<Window>,
    /// A window that counts one model only, with that model's display name.
    pub of_model: Option<(String, Window)>,
}

impl Usage {
    /// The readings that are still valid at `now`, without the windows that have reset by then.
    pub fn at(&self, now: Timestamp) -> Self {
        let is_current = |window: &Window| window.resets_at.is_none_or(|reset| reset > now);
        Self {
            five_hour: self.five_hour.filter(is_current),
            weekly: self.weekly.filter(is_current),
            of_model: self.of_model.clone().filter(|(_, window)| is_current(window)),
        }
    }

    /// The use of the fullest window that work on `model` counts against. `None` means that there
    /// is no reading of any such window.
    pub fn used_percent(&self, model: Option<&str>) -> Option<f64> {
        let of_model = self.of_model.as_ref().filter(|(label, _)| matches_label(model, label));
        let windows = [self.five_hour, self.weekly, of_model.map(|(_, window)| *window)];
        windows.into_iter().flatten().map(|window| window.used_percent).reduce(f64::max)
    }

    /// Fills in the windows that this reading lacks from an older reading.
    pub(crate) fn or(self, older: Self) -> Self {
        Self {
            five_hour: self.five_hour.or(older.five_hour),
            weekly: self.weekly.or(older.weekly),
            of_model: self.of_model.or(older.of_model),
        }
    }
}

/// Whether `label` is the display name of `model`, as `Opus` is of `claude-opus-5`.
fn matches_label(model: Option<&str>, label: &str) -> bool {
    let normalize = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    model.is_some_and(|model| normalize(model).contains(&normalize(label)))
}

/// Counts of a model's tokens.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens {
    /// Input tokens that were not read from the cache.
    pub input: u64,
    /// Input tokens that were read from the cache.
    pub cached: u64,
    pub output: u64,
}

impl std::ops::Add for Tokens {
    type Output = Self;

    fn add(self, more: Self) -> Self {
        Self {
            input: self.input.saturating_add(more.input),
            cached: self.cached.saturating_add(more.cached),
            output: self.output.saturating_add(more.output),
        }
    }
}

impl std::iter::Sum for Tokens {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| sum + part)
    }
}

/// The tokens that one worker has used so far, and its latest reading of the account's quota.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Meter {
    pub tokens: Tokens,
    pub usage: Usage,
    /// How full the model's context is. `None` means that the agent has not said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context_percent: Option<u8>,
    /// What the worker has cost so far, by the agent's own figure. `None` means that it gives none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
}

/// The share of a context `window` that `tokens` fill. `None` for a window of no size.
pub fn context_percent(tokens: u64, window: u64) -> Option<u8> {
    (window > 0).then(|| (tokens as f64 * 100.0 / window as f64).round().min(100.0) as u8)
}

/// Adds costs up, to a millionth of a dollar. `None` if there are no costs.
pub fn total_cost(costs: impl IntoIterator<Item = f64>) -> Option<f64> {
    costs.into_iter().reduce(|sum, cost| sum + cost).map(|sum| (sum * 1e6).round() / 1e6)
}

/// A usage limit that an account has hit.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Limit {
    pub until: Timestamp,
    /// The display name of the limited model. `None` means that every model is limited.
    pub model: Option<String>,
    /// How many times in a row the account has refused work after its limit should have ended.
    pub strikes: u32,
}

impl Limit {
    /// Whether the limit stops work on `model`. `None` stands for the agent's default model, which
    /// fleet does not know and so assumes to be limited.
    pub(crate) fn applies_to(&self, model: Option<&str>) -> bool {
        self.model.as_ref().is_none_or(|label| model.is_none() || matches_label(model, label))
    }
}

/// The quota and the usage limit of one vendor account, as fleet last saw them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Account {
    pub usage: Usage,
    /// When `usage` was read. `None` means never.
    pub measured_at: Option<Timestamp>,
    /// The latest usage limit, which may have ended.
    pub limit: Option<Limit>,
}

impl Account {
    /// When the limit on `model` ends. `None` means that the model is not limited at `now`.
    pub fn limited_until(&self, model: Option<&str>, now: Timestamp) -> Option<Timestamp> {
        let limit = self.limit.as_ref().filter(|limit| limit.applies_to(model))?;
        (limit.until > now).then_some(limit.until)
    }

    /// Records that the account refused work at a usage limit. The shortest wait doubles with each
    /// strike, so that a reset time which is always in the past cannot cause a tight retry loop.
    pub(crate) fn record_refusal(
        &mut self,
        resets_at: Option<Timestamp>,
        model: Option<&str>,
        at: Timestamp,
    ) {
        let strikes =
            self.limit.as_ref().map_or(0, |last| last.strikes + u32::from(last.until <= at));
        let pause = Duration::from_secs(2_u64.saturating_pow(strikes + 1)).min(UNKNOWN_RESET);
        let until = resets_at.unwrap_or(at + UNKNOWN_RESET).max(at + pause);
        self.limit = Some(Limit { until, model: model.map(String::from), strikes });
    }

    /// Combines two readings of the same account, keeping the newer usage and the later limit.
    pub fn merged(self, other: Self) -> Self {
        let (newer, older) =
            if other.measured_at > self.measured_at { (other, self) } else { (self, other) };
        let limits = newer.limit.into_iter().chain(older.limit);
        Self {
            usage: newer.usage.or(older.usage),
            measured_at: newer.measured_at,
            limit: limits.max_by_key(|limit| limit.until),
        }
    }
}
