//! The two hidden commands at the ends of a connection between machines: `fleet link` and `fleet serve`.

use std::io;

use fleet_model::{MachineName, Task};
use fleet_process::Process;
use fleet_runners::Focus;

use super::render::line;
use super::{Exit, Out, Result, caller, shell};
use crate::error::{Code, Error, IoContext};
use crate::home::StateDir;
use crate::log;
use crate::machines::bootstrap;
use crate::machines::protocol::{self, Address, Job};
use crate::ops::context::{Caller, Context};
use crate::ops::{inspect, link, serve};

/// Connect to a far machine for as long as a task needs it
#[derive(clap::Args)]
pub struct Link {
    /// The machine's name in config.toml
    machine: MachineName,
}

impl Link {
    pub fn run(self) -> Result<Exit> {
        let this = caller::this_process()?;
        let cx = Context::open(Caller::unattended(this.folder, this.env))?;
        log::set_file(cx.ledger.dir.link(&self.machine).log(), cx.env());
        link::run(&cx, &self.machine).map(|()| Exit::Success)
    }
}

/// Run the tasks of the machine that has started this command
#[derive(clap::Args)]
pub struct Serve {
    /// Print the version of the protocol, and do nothing else
    #[arg(long)]
    protocol: bool,
}

impl Serve {
    pub fn run(self, out: Out) -> Result<Exit> {
        if self.protocol {
            line(&protocol::VERSION.to_string());
            return Ok(Exit::Success);
        }
        let Caller { folder, mut env, .. } = caller::this_process()?;
        let purpose = bootstrap::take_purpose(&mut env)?;
        if let Some(key) = &purpose.pod {
            serve::keep_apart(&mut env, key)?;
        }
        let caller = Caller::unattended(folder, env);
        match purpose.job {
            Job::Link => {
                let cx = caller::open_context(caller, StateDir::commands_log)?;
                serve::serve(&cx, purpose.pod.is_some(), io::stdin(), io::stdout())?;
                Ok(Exit::Success)
            }
            Job::Attach(address) => {
                let (cx, task) = open_copy(&caller, &address)?;
                let Focus::NeedsClient(argv) = inspect::focus(&cx, &task)? else {
                    return Ok(Exit::Success);
                };
                drop(cx);
                Err(Process::from_argv(&argv, &caller.env).exec()).cannot("attach")
            }
            Job::Shell(address, command) => {
                let (cx, task) = open_copy(&caller, &address)?;
                let process =
                    shell::process_for(&cx, &task, command.into_iter().map(Into::into).collect())?;
                drop(cx);
                Ok(shell::report_failure(&process.program().to_owned(), &process.exec(), out))
            }
        }
    }
}

fn open_copy(caller: &Caller, address: &Address) -> Result<(Context, Task)> {
    let cx = serve::context_for(caller, address)?;
    let missing =
        || Error::new(Code::UnknownTask, format!("this machine no longer has {}", address.name));
    serve::find_copy(&cx, address)?.ok_or_else(missing).map(|task| (cx, task))
}
