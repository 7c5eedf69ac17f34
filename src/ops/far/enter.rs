//! Gives a person's terminal to a far task's pane, or to a command in its worktree. That takes a connection of
//! its own, which may ask for a password.

use fleet_model::Task;

use crate::config::Access;
use crate::error::{Code, Error, Result};
use crate::machines::kubernetes::{Cluster, PodOwner};
use crate::machines::protocol::{Address, Job, Purpose};
use crate::machines::{bootstrap, ssh};
use crate::ops::context::Context;

/// The `ssh` or `kubectl` command line that does `job` for the task's copy.
pub fn command_line(
    cx: &Context,
    task: &Task,
    job: impl FnOnce(Address) -> Job,
    has_terminal: bool,
) -> Result<Vec<String>> {
    let (name, config) = (task.name(), cx.users_config()?);
    let Some(address) = Address::of(task).filter(|_| task.far.copy.is_some()) else {
        let problem = format!("{name} has no worktree on {} now", task.machine());
        return Err(Error::new(Code::NoWorker, problem).hint(format!("see `fleet status {name}`")));
    };
    let machine = config.machine(&task.machine())?;
    let pod = PodOwner::of(task);
    let purpose = Purpose { pod: pod.as_ref().map(|pod| pod.key.clone()), job: job(address) };
    let command = bootstrap::command(machine, &purpose)?;
    match (&machine.access, pod) {
        (Access::Ssh(destination), None) => {
            Ok(ssh::argv(destination, &command, &[if has_terminal { "-t" } else { "-T" }]))
        }
        (Access::Kubernetes(settings), Some(pod)) => {
            let cluster = Cluster::new(settings, cx.ledger.id()?, cx.env())?;
            Ok(cluster.kubectl_exec(settings, &pod, has_terminal, command))
        }
        _ => Err(crate::machines::changed_kind_error(&task.machine())),
    }
}
