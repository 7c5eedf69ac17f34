//! One account or endpoint of an agent. Its variables may be secret, so they are not here: they
//! are read from the configuration at each launch.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub name: ProfileName,
    pub agent: String,
    pub is_built_in: bool,
    pub account: AccountId,
    pub source: ProfileSource,
    /// The value of the agent's home variable. `None` unsets it.
    pub config_dir: Option<PathBuf>,
    pub wrapper: Vec<String>,
    pub model: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ProfileSource {
    /// The caller's own sign-in.
    Caller,
    Config,
    Clausona,
    ClausonaApi,
}

macro_rules! text {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub String);

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.into())
            }
        }
    };
}

text!(ProfileName);

text! {
    /// Profiles with the same one share a limit.
    AccountId
}

impl ProfileName {
    pub const DEFAULT: &str = "default";

    pub fn is_default(&self) -> bool {
        self.0 == Self::DEFAULT
    }
}

impl Profile {
    /// The words that start `program` on this profile.
    pub fn launcher(&self, program: &str) -> Vec<String> {
        match self.source {
            ProfileSource::Clausona | ProfileSource::ClausonaApi => {
                ["clausona", "run", &self.name.0, "--"].map(String::from).into()
            }
            ProfileSource::Caller | ProfileSource::Config => {
                self.wrapper.iter().cloned().chain([program.into()]).collect()
            }
        }
    }
}
