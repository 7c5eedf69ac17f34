//! The only git. Everything goes through the git command, which alone handles every kind of
//! repository and runs its filters and hooks.

mod advance;
mod command;
mod history;
mod hooks;
mod ignores;
mod include;
mod inspect;
mod merge;
mod own_work;
mod presence;
mod pristine;
mod remote;
mod repo;
mod rescue;
mod reverts;
mod stand_in;
mod strip;
mod submodules;
mod user_checkout;
mod worktrees;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use fleet_process::Environment;

use crate::error::Result;
pub use advance::{Advance, Advanced};
use command::Git;
use fleet_model::CommitId;
pub use hooks::SharedSettings;
pub use ignores::IgnoreSource;
pub use inspect::{Inspection, UncommittedFiles};
pub use own_work::Range;
pub use presence::Presence;
pub use repo::Repo;
pub use user_checkout::UserCheckout;
pub use worktrees::Checkout;

/// Set inside git's hooks and aliases, where they would aim every command at one checkout.
pub const LOCAL_VARIABLES: &[&str] = &[
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_WORK_TREE",
];

const SUBMODULE_MODE: &str = "160000";
/// How long another git command may hold a lock that fleet needs, as an editor's does now and then.
const LOCK_PATIENCE: std::time::Duration = std::time::Duration::from_secs(10);

/// One path in which two trees differ.
#[derive(PartialEq, Eq, Hash)]
struct Change {
    path: PathBuf,
    is_added: bool,
    new_mode: String,
    new_object: String,
}

impl Change {
    fn is_submodule(&self) -> bool {
        self.new_mode == SUBMODULE_MODE
    }
}

/// Tries until there is a result, or `LOCK_PATIENCE` is spent.
fn patiently<T>(mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let mut waited = fleet_process::Stopwatch::start();
    loop {
        let result = attempt();
        if result.is_some() || waited.elapsed() > LOCK_PATIENCE {
            return result;
        }
        std::thread::sleep(std::time::Duration::from_millis(25));
    }
}

pub fn version(env: &Environment) -> Result<String> {
    Git::at(env, Path::new("/"), &["--version"]).text()
}

/// The pairs of a raw `-z` diff with no renames.
fn to_changes(records: &[Vec<u8>]) -> Vec<Change> {
    let change = |pair: &[Vec<u8>]| {
        let fields = to_text(&pair[0]);
        let [old_mode, new_mode, _, new_object, _] = fields.split(' ').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        Some(Change {
            path: to_path(&pair[1]),
            is_added: old_mode == ":000000",
            new_mode: new_mode.into(),
            new_object: new_object.into(),
        })
    };
    records.chunks_exact(2).filter_map(change).collect()
}

/// For `--stdin`.
fn lines<'a>(commits: impl IntoIterator<Item = &'a CommitId>, prefix: &str) -> String {
    commits.into_iter().map(|commit| format!("{prefix}{commit}\n")).collect()
}

fn to_records(bytes: &[u8]) -> Vec<Vec<u8>> {
    bytes.split(|byte| *byte == 0).filter(|record| !record.is_empty()).map(Vec::from).collect()
}

fn to_text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\n').into()
}

fn to_path(bytes: &[u8]) -> PathBuf {
    <OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into()
}
