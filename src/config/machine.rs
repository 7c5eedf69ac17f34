//! The `[machines.NAME]` tables of `config.toml`, and the key `machine` of a plan.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use fleet_model::MachineName;
use fleet_model::schedule::DEFAULT_JOBS;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use super::Config;
use crate::error::{Code, Error, Result};

/// Another machine that tasks can run on.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "MachineTable")]
pub struct Machine {
    pub access: Access,
    /// How many tasks may be at work there at once.
    pub jobs: usize,
    /// The path of fleet there. With `None`, it is looked for, and copied if it is missing.
    pub fleet: Option<String>,
    /// Whether the files that git does not track, but that a new worktree gets, may go there.
    pub sends_included: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Access {
    /// A destination, as the user's `ssh` takes it.
    Ssh(String),
    Kubernetes(Kubernetes),
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Kubernetes {
    /// With `None`, the kubeconfig's current context.
    pub context: Option<String>,
    /// With `None`, the context's namespace.
    pub namespace: Option<String>,
    /// The file with the template of each task's pod.
    pub pod: PathBuf,
}

/// The table as it is written.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct MachineTable {
    ssh: Option<String>,
    kubernetes: Option<Kubernetes>,
    jobs: Option<NonZeroUsize>,
    fleet: Option<String>,
    #[serde(default)]
    send_included: bool,
}

impl TryFrom<MachineTable> for Machine {
    type Error = String;

    fn try_from(table: MachineTable) -> std::result::Result<Self, String> {
        let access = match (table.ssh, table.kubernetes) {
            (Some(destination), None) => Access::Ssh(checked_destination(destination)?),
            (None, Some(cluster)) => Access::Kubernetes(cluster),
            _ => return Err("a machine needs either `ssh` or `kubernetes`".into()),
        };
        let jobs = table.jobs.map_or(DEFAULT_JOBS, usize::from);
        let fleet = table.fleet.filter(|path| !path.is_empty());
        Ok(Self { access, jobs, fleet, sends_included: table.send_included })
    }
}

fn checked_destination(text: String) -> std::result::Result<String, String> {
    let destination = text.trim();
    if destination.is_empty()
        || destination.starts_with('-')
        || destination.contains(char::is_whitespace)
    {
        return Err(format!(
            "{text:?} is no destination for ssh: write host, user@host or ssh://user@host:port, \
             and put any options in ~/.ssh/config"
        ));
    }
    Ok(destination.into())
}

impl Config {
    /// The far machine of this name. The error suggests the names that there are.
    pub fn machine(&self, name: &MachineName) -> Result<&Machine> {
        self.machines.get(name).ok_or_else(|| {
            let known: Vec<_> = self.machines.keys().map(MachineName::as_str).collect();
            let hint = match known[..] {
                [] => format!("define it under [machines.{name}] in config.toml"),
                _ => format!("config.toml has {}, and `local` is this one", known.join(", ")),
            };
            Error::new(Code::UnknownMachine, format!("there is no machine named {name}")).hint(hint)
        })
    }
}

/// Deserializes one name, several with commas between them, or a list of names.
pub fn names_field<'de, D: Deserializer<'de>>(
    field: D,
) -> std::result::Result<Vec<MachineName>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "a machine's name, or a list of names")]
    enum Names {
        Text(String),
        List(Vec<String>),
    }
    let text = match Names::deserialize(field)? {
        Names::Text(text) => text,
        Names::List(names) => names.join(","),
    };
    text.split(',').map(|name| name.trim().parse().map_err(D::Error::custom)).collect()
}
