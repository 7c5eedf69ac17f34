//! The only git. Everything goes through the git command, which alone handles every kind of
//! repository and runs its filters and hooks.

mod advance;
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
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use crate::error::{Code, Context, Error, Result};
pub use advance::{Advance, Advanced};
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
    let mut waited = crate::system::stopwatch::Stopwatch::start();
    loop {
        let result = attempt();
        if result.is_some() || waited.elapsed() > LOCK_PATIENCE {
            return result;
        }
        std::thread::sleep(std::time::Duration::from_millis(25));
    }
}

struct Git {
    command: Command,
    input: Option<Vec<u8>>,
}

impl Git {
    fn at(dir: &Path, args: &[&str]) -> Self {
        let mut command = Command::new("git");
        for name in LOCAL_VARIABLES {
            command.env_remove(name);
        }
        // A status that refreshes the index makes a worker's `git add` fail on the lock.
        command.env("GIT_OPTIONAL_LOCKS", "0").env("GIT_TERMINAL_PROMPT", "0");
        // `git replace` would let one commit show another's files.
        command.env("GIT_NO_REPLACE_OBJECTS", "1");
        command.arg("-C").arg(dir).args(args).stdin(Stdio::null());
        Self { command, input: None }
    }

    /// For a folder that must itself be a checkout, and never stand for one around it.
    fn in_checkout(dir: &Path, args: &[&str]) -> Self {
        Self::at(dir, args).env("GIT_CEILING_DIRECTORIES", dir.parent().unwrap_or(dir))
    }

    fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.input = Some(bytes.into());
        self.command.stdin(Stdio::piped());
        self
    }

    /// For `-z --stdin`.
    fn input_paths(self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let record = |path: &Path| [path.as_os_str().as_encoded_bytes(), b"\0"].concat();
        self.input(paths.into_iter().flat_map(|path| record(path.as_ref())).collect::<Vec<_>>())
    }

    fn output(&mut self) -> Result<Output> {
        let spawned = self.command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        if spawned.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::NotFound) {
            return Err(Error::new(Code::MissingProgram, "git is not installed, or not on PATH")
                .hint("install git with your package manager"));
        }
        let mut child = spawned.cannot("run git")?;
        std::thread::scope(|scope| {
            if let (Some(mut stdin), Some(input)) = (child.stdin.take(), &self.input) {
                scope.spawn(move || stdin.write_all(input));
            }
            child.wait_with_output().cannot("run git")
        })
    }

    fn bytes(mut self) -> Result<Vec<u8>> {
        let output = self.output()?;
        if output.status.success() { Ok(output.stdout) } else { Err(self.failure(&output)) }
    }

    fn run(self) -> Result<()> {
        self.bytes().map(drop)
    }

    fn text(self) -> Result<String> {
        self.bytes().map(|bytes| to_text(&bytes))
    }

    /// `None` for exit code 1, which is how git says no.
    fn answer(mut self) -> Result<Option<String>> {
        let output = self.output()?;
        match output.status.code() {
            Some(0) => Ok(Some(to_text(&output.stdout))),
            Some(1) => Ok(None),
            _ => Err(self.failure(&output)),
        }
    }

    fn commit(self) -> Result<Option<CommitId>> {
        Ok(self.answer()?.map(CommitId))
    }

    fn commits(self) -> Result<Vec<CommitId>> {
        Ok(self.text()?.lines().map(|id| CommitId(id.into())).collect())
    }

    /// The paths of `-z` output.
    fn paths(self) -> Result<Vec<PathBuf>> {
        Ok(self.records()?.iter().map(|path| to_path(path)).collect())
    }

    /// The records of `-z` output.
    fn records(self) -> Result<Vec<Vec<u8>>> {
        self.bytes().map(|bytes| to_records(&bytes))
    }

    /// For a command that exits 1 when it has nothing to list.
    fn records_if_any(mut self) -> Result<Vec<Vec<u8>>> {
        let output = self.output()?;
        if matches!(output.status.code(), Some(0 | 1)) {
            Ok(to_records(&output.stdout))
        } else {
            Err(self.failure(&output))
        }
    }

    fn failure(&self, output: &Output) -> Error {
        let said = to_text(if output.stderr.is_empty() { &output.stdout } else { &output.stderr });
        let code = if said.contains("Read-only file system") {
            Code::Denied
        } else if said.contains("No space left on device") {
            Code::DiskFull
        } else {
            Code::Git
        };
        let mut words = self.command.get_args().skip(2).map(OsStr::to_string_lossy);
        let verb =
            words.find(|word| !word.starts_with('-') && !word.contains('=')).unwrap_or_default();
        let said = if said.is_empty() { output.status.to_string() } else { said };
        Error::new(code, format!("git {verb} failed: {said}"))
    }
}

pub fn version() -> Result<String> {
    Git::at(Path::new("/"), &["--version"]).text()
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
