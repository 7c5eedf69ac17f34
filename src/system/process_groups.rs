//! Remembers the process groups that fleet has started for an owner.
//!
//! A process normally names its owner in its environment. But macOS hides the environment of its own
//! programs, such as `/bin/sh` and `/bin/sleep`, and any program can clear its own. Such a process is
//! still found by its group.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use rustix::process::Pid;
use serde::{Deserialize, Serialize};
use sysinfo::{Process, System};

use super::files;

/// In the owner's folder, with one line of JSON for each group.
const FILE: &str = ".process-groups";
/// The system's idea of when a process or the machine started may be off by this many seconds.
const CLOCK_SLACK: u64 = 3;

/// A group's id can be used again, so the other fields tell this group from a later one.
#[derive(Serialize, Deserialize)]
pub(super) struct Group {
    id: i32,
    session: i32,
    /// In seconds since 1970, as is `booted_at`.
    started_at: u64,
    booted_at: u64,
}

/// Records the group of a child that this process has just started as a group's leader. If that
/// cannot be written, as on a full disk, the group is found by its environment alone.
pub fn record(owner: &Path, leader: Pid) {
    let Ok(booted_at) = System::boot_time() else { return };
    let group = Group {
        id: leader.as_raw_pid(),
        // The child is in this process's session, and may have ended already.
        session: group_and_session(std::process::id()).1,
        started_at: jiff::Timestamp::now().as_second().unsigned_abs(),
        booted_at,
    };
    let line = format!("{}\n", serde_json::json!(group));
    let file = File::options().create(true).append(true).open(owner.join(FILE));
    let _ = file.and_then(|mut file| file.write_all(line.as_bytes()));
}

/// The files that list the groups of `owner` and of the owners inside it. The deepest of those is a
/// worker's folder, two levels below its task's.
pub(super) fn files_under(owner: &Path) -> Vec<PathBuf> {
    let children = files::children(owner);
    let grandchildren: Vec<_> = children.iter().flat_map(|child| files::children(child)).collect();
    let folders = [owner.to_owned()].into_iter().chain(children).chain(grandchildren);
    folders.map(|folder| folder.join(FILE)).filter(|file| file.exists()).collect()
}

/// The groups in these files that were started since the machine last booted.
pub(super) fn read(files: &[PathBuf]) -> Vec<Group> {
    let text: String = files.iter().filter_map(|file| std::fs::read_to_string(file).ok()).collect();
    let groups = text.lines().filter_map(|line| serde_json::from_str::<Group>(line).ok());
    let is_of_this_boot = |group: &Group| {
        System::boot_time().is_ok_and(|boot| group.booted_at.abs_diff(boot) <= CLOCK_SLACK)
    };
    groups.filter(is_of_this_boot).collect()
}

impl Group {
    pub fn contains(&self, process: &Process, system: &System) -> bool {
        let is_member = group_and_session(process.pid().as_u32()) == (self.id, self.session);
        let leader = system.process(sysinfo::Pid::from_u32(self.id.cast_unsigned()));
        let has_other_leader = leader
            .is_some_and(|leader| leader.start_time().abs_diff(self.started_at) > CLOCK_SLACK);
        is_member && !has_other_leader && process.start_time() + CLOCK_SLACK >= self.started_at
    }
}

/// Both are -1 for a process that has ended. rustix has these calls too, but it panics on the 0 that
/// they give for a kernel thread, or for a group whose leader is outside the container.
fn group_and_session(pid: u32) -> (i32, i32) {
    // SAFETY: both calls take and return only numbers.
    unsafe { (libc::getpgid(pid.cast_signed()), libc::getsid(pid.cast_signed())) }
}
