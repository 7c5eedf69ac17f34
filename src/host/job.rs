//! Job control: the agent runs as the terminal's foreground job, as it would under a shell.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::{self, Pid, Signal, WaitOptions};

use super::launch::Launch;
use crate::system::processes;
use fleet_model::Spec;

pub struct Job {
    leader: Pid,
}

impl Job {
    pub fn start(Launch { argv, env, .. }: &Launch, spec: &Spec) -> io::Result<Self> {
        // Tools start sessions of their own. As their reaper, the host can still find them.
        #[cfg(target_os = "linux")]
        process::set_child_subreaper(Some(process::getpid()))?;

        let mut command = Command::new(&argv[0]);
        command.args(&argv[1..]).current_dir(spec.folder()).env_clear().envs(env).process_group(0);
        // The built-in agents stop their tools on SIGTERM. Any other program might ignore it.
        let if_host_dies = if spec.agent.kind.is_built_in() { Signal::TERM } else { Signal::KILL };
        processes::bind_to_parent(&mut command, if_host_dies);
        // SAFETY: the closure makes only system calls, which are safe between fork and exec.
        unsafe {
            command.pre_exec(move || {
                libc::signal(libc::SIGTTOU, libc::SIG_IGN);
                libc::tcsetpgrp(libc::STDIN_FILENO, libc::getpid());
                libc::signal(libc::SIGTTOU, libc::SIG_DFL);
                Ok(())
            });
        }
        let child = command.spawn()?;
        Ok(Self { leader: Pid::from_child(&child) })
    }

    /// How the agent ended, if it has.
    pub fn reap(&self) -> Option<String> {
        let mut how = None;
        while let Ok(Some((pid, status))) =
            process::wait(WaitOptions::NOHANG | WaitOptions::UNTRACED)
        {
            if pid != self.leader {
                continue;
            }
            // After Ctrl-Z there is no shell to type `fg` into.
            if status.stopped() {
                let _ = process::kill_process_group(self.leader, Signal::CONT);
            }
            let exited = status.exit_status().map(|code| format!("exited with code {code}"));
            how = exited.or(status
                .terminating_signal()
                .map(|signal| format!("was killed by signal {signal}")));
        }
        how
    }
}
