//! `[ship]`: how pull requests are followed, and whether fleet may merge them.

use std::time::Duration;

use serde::Deserialize;

use super::{Consent, parse};

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ship {
    merge: Consent,
    #[serde(deserialize_with = "parse::duration_field")]
    pub poll: Duration,
    #[serde(deserialize_with = "parse::duration_field")]
    pub ci_timeout: Duration,
}

impl Default for Ship {
    fn default() -> Self {
        Self {
            merge: Consent::Ask,
            poll: Duration::from_mins(1),
            ci_timeout: Duration::from_hours(3),
        }
    }
}

impl Ship {
    pub fn merges_by_itself(&self) -> bool {
        self.merge == Consent::Auto
    }
}
