//! Finds and ends the processes that fleet started, even after they have lost their parent.
//!
//! Each process has an owner, which is a folder of its task. A process id would not do, since after a
//! crash it could belong to anyone. A process counts as an owner's if its environment names that
//! folder, if it is in a process group that is recorded there, or if it descends from such a process.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use sysinfo::{
    Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, Signal, System, UpdateKind,
};

use super::process_groups::{self, Group};

/// The variable in which a process carries its owner.
pub const OWNER_VARIABLE: &str = "FLEET_OWNER";
/// The owner of a process that must never be ended, even if it descends from one that is.
const NOBODY: &str = "nobody";

/// Claude Code needs about 0.1 s to stop its tools and finish its transcript.
const GRACE: Duration = Duration::from_secs(3);
/// A process stuck in the kernel outlasts SIGKILL.
const GIVE_UP: Duration = Duration::from_secs(10);

/// Ends every process whose owner is this folder, or one inside it.
pub fn end_owned_by(owner: &Path) {
    end(owner, None);
}

/// As `end_owned_by`, and also ends every descendant of this process.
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

/// Gives this process, and those that it starts, the lowest priority. On Linux that lowers their priority
/// for the disk too. A refusal is ignored.
pub fn lower_own_priority() {
    let _ = rustix::process::setpriority_process(None, 19);
}

/// The processes that ran at one moment, for asking about several owners.
pub struct Snapshot(System);

impl Snapshot {
    pub fn take() -> Self {
        let mut system = System::new().expect("processes can be listed on Linux and macOS");
        let details =
            ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
        Self(system)
    }

    /// How many processes `end_owned_by` would end.
    pub fn count_owned_by(&self, owner: &Path) -> usize {
        let groups = process_groups::read(&process_groups::files_under(owner));
        self.select(&Ownership { owner, groups, ancestor: None, seen: HashSet::new() }).len()
    }

    fn select(&self, ownership: &Ownership) -> Vec<&Process> {
        let all = self.0.processes();
        let marked: HashSet<_> = all
            .values()
            .filter(|process| ownership.marks(process, &self.0))
            .map(Process::pid)
            .collect();
        let is_ours = |process: &&Process| {
            let lineage = std::iter::successors(Some(*process), |child| all.get(&child.parent()?));
            lineage
                .take(all.len())
                .take_while(|it| owner_of(it) != Some(Path::new(NOBODY)))
                .any(|it| marked.contains(&it.pid()))
        };
        let is_other_and_alive = |process: &&Process| {
            process.pid().as_u32() != std::process::id()
                && process.status() != ProcessStatus::Zombie
        };
        all.values().filter(is_other_and_alive).filter(is_ours).collect()
    }
}

/// What makes a process, and so its descendants, one of those to end.
struct Ownership<'a> {
    owner: &'a Path,
    groups: Vec<Group>,
    ancestor: Option<Pid>,
    /// The id and start time of each process that has been signalled. It stays ours when its parent ends.
    seen: HashSet<(Pid, u64)>,
}

impl Ownership<'_> {
    fn marks(&self, process: &Process, system: &System) -> bool {
        owner_of(process).is_some_and(|dir| dir.starts_with(self.owner))
            || self.ancestor == Some(process.pid())
            || self.seen.contains(&(process.pid(), process.start_time()))
            || self.groups.iter().any(|group| group.contains(process, system))
    }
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

/// Sends SIGTERM, and SIGKILL to whatever outlasts `GRACE`. Returns once all have ended.
fn end(owner: &Path, ancestor: Option<Pid>) {
    let started = Instant::now();
    let group_files = process_groups::files_under(owner);
    let groups = process_groups::read(&group_files);
    let mut ownership = Ownership { owner, groups, ancestor, seen: HashSet::new() };
    let mut pause = Duration::from_millis(2);
    while started.elapsed() < GIVE_UP {
        let snapshot = Snapshot::take();
        let ours = snapshot.select(&ownership);
        if ours.is_empty() {
            // The ids of these groups are now free for other processes to take.
            group_files.iter().for_each(|file| drop(std::fs::remove_file(file)));
            return;
        }
        for process in ours {
            let is_new = ownership.seen.insert((process.pid(), process.start_time()));
            if started.elapsed() > GRACE {
                process.kill_with(Signal::Kill);
            } else if is_new {
                process.kill_with(Signal::Term);
                process.kill_with(Signal::Continue);
            }
        }
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(100));
    }
}

fn owner_of(process: &Process) -> Option<&Path> {
    process.environ().iter().find_map(|entry| {
        let value = entry.as_bytes().strip_prefix(OWNER_VARIABLE.as_bytes())?.strip_prefix(b"=")?;
        Some(Path::new(OsStr::from_bytes(value)))
    })
}
