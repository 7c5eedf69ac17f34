//! What is known of an account's quota. Its JSON form is part of the state format.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// How long a limit is believed when the vendor names no reset.
pub const UNKNOWN_RESET: Duration = Duration::from_mins(15);

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Window {
    pub used_percent: f64,
    pub resets_at: Option<Timestamp>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub five_hour: Option<Window>,
    pub weekly: Option<Window>,
    /// A window that counts one model only, with that model's display name.
    pub of_model: Option<(String, Window)>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens {
    /// Without those read from the cache.
    pub input: u64,
    pub cached: u64,
    pub output: u64,
}

/// What one worker has spent so far, and what it last learned of its account.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Meter {
    pub tokens: Tokens,
    pub usage: Usage,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Limit {
    pub until: Timestamp,
    /// The model that it holds for, if not for all.
    pub model: Option<String>,
    /// How often in a row the account has refused work after its limit should have ended.
    pub strikes: u32,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Account {
    pub usage: Usage,
    pub measured_at: Option<Timestamp>,
    pub limit: Option<Limit>,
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

impl Usage {
    /// Without the windows that have reset since they were read.
    pub fn at(&self, now: Timestamp) -> Self {
        let holds = |window: &Window| window.resets_at.is_none_or(|reset| reset > now);
        Self {
            five_hour: self.five_hour.filter(holds),
            weekly: self.weekly.filter(holds),
            of_model: self.of_model.clone().filter(|(_, window)| holds(window)),
        }
    }

    /// The fullest window that work on this model counts against.
    pub fn used_percent(&self, model: Option<&str>) -> Option<f64> {
        let of_model = self.of_model.as_ref().filter(|(label, _)| is_named(model, label));
        let windows = [self.five_hour, self.weekly, of_model.map(|(_, window)| *window)];
        windows.into_iter().flatten().map(|window| window.used_percent).reduce(f64::max)
    }

    pub(crate) fn or(self, older: Self) -> Self {
        Self {
            five_hour: self.five_hour.or(older.five_hour),
            weekly: self.weekly.or(older.weekly),
            of_model: self.of_model.or(older.of_model),
        }
    }
}

/// A label is a display name, as `Opus` is for `claude-opus-5`.
fn is_named(model: Option<&str>, label: &str) -> bool {
    let pending_messages =
        |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    model.is_some_and(|model| pending_messages(model).contains(&pending_messages(label)))
}

impl Limit {
    /// An agent's default model may be any, so it is taken to be the limited one.
    pub(crate) fn holds_for(&self, model: Option<&str>) -> bool {
        self.model.as_ref().is_none_or(|label| model.is_none() || is_named(model, label))
    }
}

impl Account {
    pub fn limited_until(&self, model: Option<&str>, now: Timestamp) -> Option<Timestamp> {
        let limit = self.limit.as_ref().filter(|limit| limit.holds_for(model))?;
        (limit.until > now).then_some(limit.until)
    }

    /// The pause grows, so that a reset which is always in the past cannot make a hot loop.
    pub(crate) fn refused(
        &mut self,
        resets_at: Option<Timestamp>,
        model: &Option<String>,
        at: Timestamp,
    ) {
        let strikes =
            self.limit.as_ref().map_or(0, |last| last.strikes + u32::from(last.until <= at));
        let pause = Duration::from_secs(2_u64.saturating_pow(strikes + 1)).min(UNKNOWN_RESET);
        let until = resets_at.unwrap_or(at + UNKNOWN_RESET).max(at + pause);
        self.limit = Some(Limit { until, model: model.clone(), strikes });
    }

    /// With another source's reading of the same account. The newer figures win.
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
