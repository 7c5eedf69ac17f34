//! Profiles, which say how to start an agent on a particular account or endpoint.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// One account or endpoint of an agent. Its environment variables may be secret, so they are not
/// stored here, but read from the configuration at each launch.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub name: ProfileName,
    /// The name of the agent, such as `claude`.
    pub agent: String,
    /// Whether the agent is Claude Code or Codex, and not a command from the configuration.
    pub is_built_in: bool,
    pub account: AccountId,
    pub source: ProfileSource,
    /// The value of the variable that names the agent's home folder. `None` unsets the variable.
    pub config_dir: Option<PathBuf>,
    /// A command, with its arguments, that is put before the agent's program.
    pub wrapper: Vec<String>,
    /// The model to use if the task names none. `None` leaves the choice to the agent.
    pub model: Option<String>,
}

impl Profile {
    /// The command line that starts `program` on this profile.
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

/// Where a profile is defined.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ProfileSource {
    /// The sign-in that the caller's environment already has.
    Caller,
    /// fleet's configuration.
    Config,
    /// The account switcher clausona.
    Clausona,
    /// A clausona profile that uses an API endpoint instead of a sign-in.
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

text! {
    /// The name by which the user refers to a profile.
    ProfileName
}

text! {
    /// Identifies a vendor account. Profiles with the same account share its quota and its limits.
    AccountId
}

impl ProfileName {
    /// The name of the profile for the caller's own sign-in.
    pub const DEFAULT: &str = "default";

    pub fn is_default(&self) -> bool {
        self.0 == Self::DEFAULT
    }
}
