//! Carries out `fleet machines`: asks every far machine at once how it stands.

use std::thread;

use fleet_model::MachineName;

use crate::config::Machine;
use crate::error::{Code, Error, Result};
use crate::ledger::Retired;
use crate::machines::protocol::{Description, Query, Reply};
use crate::ops::context::Context;
use crate::ops::far;

pub struct MachineReport {
    pub name: MachineName,
    pub settings: Machine,
    /// How many tasks of this ledger's have a worker there.
    pub workers: usize,
    pub description: Result<Description>,
}

/// Reports on the named machines, or with no names on all.
pub fn survey(cx: &Context, names: &[MachineName]) -> Result<Vec<MachineReport>> {
    let mut config = cx.users_config()?;
    names.iter().try_for_each(|name| config.machine(name).map(drop))?;
    config.machines.retain(|name, _| names.is_empty() || names.contains(name));
    let ask = |name: &MachineName| {
        let (open_context, name) = (cx.opener(), name.clone());
        thread::spawn(move || match far::query(&open_context()?, &name, &Query::Describe)? {
            Reply::Description(description) => Ok(description),
            _ => Err(Error::new(Code::Machine, "it has answered another question")),
        })
    };
    let asked: Vec<_> = config.machines.keys().map(ask).collect();
    let descriptions: Vec<_> = asked
        .into_iter()
        .map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        .collect();
    let tasks = cx.ledger.tasks(None, Retired::Exclude)?;
    let report = |((name, settings), description): ((MachineName, Machine), _)| {
        let workers =
            tasks.iter().filter(|it| it.machine() == name && it.live_worker().is_some()).count();
        MachineReport { name, settings, workers, description }
    };
    Ok(config.machines.into_iter().zip(descriptions).map(report).collect())
}
