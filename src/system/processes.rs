//! Ends the processes that fleet started, wherever they have wandered.
//!
//! Each carries its owner's folder in its environment. That proves it ours even after a crash,
//! when a recorded pid could belong to anyone.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use sysinfo::{
    Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, Signal, System, UpdateKind,
};

pub const OWNER_VARIABLE: &str = "FLEET_OWNER";
const NOBODY: &str = "nobody";

/// Claude Code needs about 0.1 s to stop its tools and finish its transcript.
const GRACE: Duration = Duration::from_secs(3);
/// A process stuck in the kernel outlasts SIGKILL.
const GIVE_UP: Duration = Duration::from_secs(10);

/// Ends every process whose owner is this folder, or one inside it.
pub fn end_owned_by(owner: &Path) {
    end(owner, None);
}

/// Also ends those that have cleared their environment.
pub fn end_with_descendants(owner: &Path) {
    end(owner, Some(Pid::from_u32(std::process::id())));
}

/// Has the kernel signal the command when the thread that starts it ends, where it can do that.
pub fn bind_to_parent(
    process: fleet_process::Process,
    signal: rustix::process::Signal,
) -> fleet_process::Process {
    #[cfg(target_os = "linux")]
    let prepare = move || Ok(rustix::process::set_parent_process_death_signal(Some(signal))?);
    #[cfg(not(target_os = "linux"))]
    let prepare = move || {
        let _ = signal;
        Ok(())
    };
    // SAFETY: the closure makes at most one system call, which is safe between fork and exec.
    unsafe { process.before_exec(prepare) }
}

/// Starts a process that belongs to nobody: it has no terminal, and outlives whoever started it.
pub fn detach(process: fleet_process::Process) -> std::io::Result<()> {
    let process = process.env(OWNER_VARIABLE, NOBODY).stdout(Stdio::null()).stderr(Stdio::null());
    // SAFETY: the closure makes only system calls, which are safe between fork and exec.
    let process = unsafe {
        process.before_exec(|| match libc::fork() {
            -1 => Err(std::io::Error::last_os_error()),
            0 => Ok(rustix::process::setsid().map(drop)?),
            _ => libc::_exit(0),
        })
    };
    process.spawn()?.wait().map(drop)
}

/// The owner of each process that has one.
pub fn owners() -> Vec<PathBuf> {
    snapshot().processes().values().filter_map(owner_of).map(PathBuf::from).collect()
}

/// The command lines of this process's parent, grandparent and so on, each with its owner.
pub fn ancestors() -> Vec<(Vec<std::ffi::OsString>, Option<PathBuf>)> {
    let mut system = System::new().expect("processes can be listed on Linux and macOS");
    let details = ProcessRefreshKind::nothing().without_tasks();
    let details = details.with_cmd(UpdateKind::Always).with_environ(UpdateKind::Always);
    let (mut next, mut found) =
        (Some(Pid::from_u32(std::os::unix::process::parent_id())), Vec::new());
    while let Some(pid) = next.filter(|pid| system.process(*pid).is_none()) {
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, details);
        let Some(process) = system.process(pid) else { break };
        found.push((process.cmd().to_vec(), owner_of(process).map(PathBuf::from)));
        next = process.parent();
    }
    found
}

fn end(owner: &Path, ancestor: Option<Pid>) {
    let started = Instant::now();
    let mut asked = HashSet::new();
    let mut pause = Duration::from_millis(2);
    while started.elapsed() < GIVE_UP {
        let system = snapshot();
        let mut ours = select(&system, owner, ancestor).peekable();
        if ours.peek().is_none() {
            return;
        }
        for process in ours {
            if started.elapsed() > GRACE {
                process.kill_with(Signal::Kill);
            } else if asked.insert(process.pid()) {
                process.kill_with(Signal::Term);
                process.kill_with(Signal::Continue);
            }
        }
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(100));
    }
}

fn snapshot() -> System {
    let mut system = System::new().expect("processes can be listed on Linux and macOS");
    let details = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
    system
}

fn select<'a>(
    system: &'a System,
    owner: &'a Path,
    ancestor: Option<Pid>,
) -> impl Iterator<Item = &'a Process> {
    let descends = move |process: &Process| {
        std::iter::successors(process.parent(), |pid| system.process(*pid)?.parent())
            .take(system.processes().len())
            .any(|pid| Some(pid) == ancestor)
    };
    system.processes().values().filter(move |process| {
        process.pid().as_u32() != std::process::id()
            && process.status() != ProcessStatus::Zombie
            && owner_of(process) != Some(Path::new(NOBODY))
            && (owner_of(process).is_some_and(|dir| dir.starts_with(owner)) || descends(process))
    })
}

fn owner_of(process: &Process) -> Option<&Path> {
    process.environ().iter().find_map(|entry| {
        let value = entry.as_bytes().strip_prefix(OWNER_VARIABLE.as_bytes())?.strip_prefix(b"=")?;
        Some(Path::new(OsStr::from_bytes(value)))
    })
}
