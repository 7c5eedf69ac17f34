//! Job control: the agent runs as the terminal's foreground job, as it would under a shell.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::process::Stdio;

use fleet_model::Spec;
use fleet_process::Process;
use rustix::process::{self, Pid, Signal, WaitOptions};
use rustix::termios::{self, QueueSelector};

use super::launch::Launch;
use crate::system::{process_groups, processes};

/// The agent's process.
pub struct Job {
    leader: Pid,
    /// Dropping this reaps an agent that has ended, which would hide its end from `reap`.
    _child: fleet_process::Running,
}

impl Job {
    pub fn start(launch: &Launch, spec: &Spec, owner: &Path) -> io::Result<Self> {
        // Tools start sessions of their own. As their reaper, the host can still find them.
        #[cfg(target_os = "linux")]
        process::set_child_subreaper(Some(process::getpid()))?;

        // A tmux hook may have typed a line into the new pane for a shell. The agent would take it
        // for a prompt, or for the answer to a dialog.
        let _ = termios::tcflush(io::stdin(), QueueSelector::IFlush);

        // gpg asks for a passphrase in this terminal. The caller's would be the main agent's.
        let mut env = launch.env.clone();
        if let Ok(terminal) = termios::ttyname(io::stdin(), Vec::new()) {
            env.insert("GPG_TTY".into(), OsString::from_vec(terminal.into_bytes()));
        }
        if let Some(argv) = &launch.companion {
            let companion = Process::from_argv(argv, &env)
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .own_group();
            processes::bind_to_parent(companion, Signal::KILL).spawn()?;
        }

        let command = Process::from_argv(&launch.argv, &env)
            .current_dir(spec.folder())
            .stdin(Stdio::inherit())
            .own_group();
        // The built-in agents stop their tools on SIGTERM. Any other program might ignore it.
        let if_host_dies = if spec.agent.kind.is_built_in() { Signal::TERM } else { Signal::KILL };
        let command = processes::bind_to_parent(command, if_host_dies);
        // SAFETY: the closure makes only system calls, which are safe between fork and exec.
        let command = unsafe {
            command.before_exec(move || {
                libc::signal(libc::SIGTTOU, libc::SIG_IGN);
                libc::tcsetpgrp(libc::STDIN_FILENO, libc::getpid());
                libc::signal(libc::SIGTTOU, libc::SIG_DFL);
                Ok(())
            })
        };
        let child = command.spawn()?;
        process_groups::record(owner, Pid::from_child(&child));
        Ok(Self { leader: Pid::from_child(&child), _child: child })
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
