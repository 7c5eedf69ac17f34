//! Runs one git command, and reads its output or its failure.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::time::Duration;

use fleet_model::CommitId;
use fleet_process::{Environment, Process};

use super::{LOCAL_VARIABLES, to_path, to_records, to_text};
use crate::error::{Code, Error, IoContext, Result};

/// Long enough for a hook, or for Git LFS, to fill a very large worktree.
const TIME_LIMIT: Duration = Duration::from_hours(1);

/// A git command that is being put together.
pub(super) struct Git {
    pub process: Process,
}

impl Git {
    /// A command that runs in `dir`, whichever checkout the caller's `GIT_DIR` may name.
    pub fn at(env: &Environment, dir: &Path, args: &[&str]) -> Self {
        let process = Process::frequent("git", env)
            .log_arguments()
            .without_env(LOCAL_VARIABLES)
            // A status that refreshes the index makes a worker's `git add` fail on the lock.
            .env("GIT_OPTIONAL_LOCKS", "0")
            .env("GIT_TERMINAL_PROMPT", "0")
            // `git replace` would let one commit show another's files.
            .env("GIT_NO_REPLACE_OBJECTS", "1");
        Self { process: process.arg("-C").arg(dir).args(args) }
    }

    /// A command that fails unless `dir` is itself a checkout. Otherwise git would search the
    /// parent folders, and act on any repository that it found there.
    pub fn in_checkout(env: &Environment, dir: &Path, args: &[&str]) -> Self {
        Self::at(env, dir, args).env("GIT_CEILING_DIRECTORIES", dir.parent().unwrap_or(dir))
    }

    pub fn args(self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        Self { process: self.process.args(args) }
    }

    pub fn env(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        Self { process: self.process.env(name, value) }
    }

    /// Sets the command's standard input.
    pub fn input(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { process: self.process.input(bytes) }
    }

    /// Sets the standard input to NUL-terminated paths, for `-z --stdin`.
    pub fn input_paths(self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let record = |path: &Path| [path.as_os_str().as_encoded_bytes(), b"\0"].concat();
        self.input(paths.into_iter().flat_map(|path| record(path.as_ref())).collect::<Vec<_>>())
    }

    /// The subcommand, such as `merge`, by which an error names this command.
    pub fn verb(&self) -> String {
        // The first two arguments are `-C <dir>`, and a word with `=` is the value of a `-c`.
        let mut words = self.process.arguments().skip(2).map(OsStr::to_string_lossy);
        words.find(|word| !word.starts_with('-') && !word.contains('=')).unwrap_or_default().into()
    }

    /// Runs the command. Any exit code but the `accepted` ones is an error.
    fn output(self, accepted: &[i32]) -> Result<Output> {
        let verb = self.verb();
        let output = match self.process.output(TIME_LIMIT) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                return Err(Error::new(
                    Code::MissingProgram,
                    "git is not installed, or not on PATH",
                )
                .hint("install git with your package manager"));
            }
            result => result.cannot("run git")?,
        };
        if output.status.code().is_some_and(|code| accepted.contains(&code)) {
            Ok(output)
        } else {
            Err(failure(&verb, &output))
        }
    }

    /// Runs the command, and returns its standard output.
    pub fn bytes(self) -> Result<Vec<u8>> {
        Ok(self.output(&[0])?.stdout)
    }

    /// Runs the command, and discards its output.
    pub fn run(self) -> Result<()> {
        self.bytes().map(drop)
    }

    /// Runs the command with files for its standard input and output, which may be too large for memory.
    pub fn run_between(self, input: File, output: Option<&File>) -> Result<()> {
        let verb = self.verb();
        let sink = output.map_or(Ok(Stdio::null()), |file| file.try_clone().map(Stdio::from));
        let run = |sink| self.process.stdin(input).output_into(sink, TIME_LIMIT);
        let output = sink.and_then(run).cannot("run git")?;
        if output.status.success() { Ok(()) } else { Err(failure(&verb, &output)) }
    }

    /// Runs the command, and returns its output without trailing newlines.
    pub fn text(self) -> Result<String> {
        self.bytes().map(|bytes| to_text(&bytes))
    }

    /// Like [`Self::text`], but returns `None` for exit code 1, which is how git says no.
    pub fn answer(self) -> Result<Option<String>> {
        let output = self.output(&[0, 1])?;
        Ok(output.status.success().then(|| to_text(&output.stdout)))
    }

    /// Runs a command that prints one commit. `None` if it exits with 1.
    pub fn commit(self) -> Result<Option<CommitId>> {
        Ok(self.answer()?.map(CommitId))
    }

    /// Runs a command that prints one commit a line.
    pub fn commits(self) -> Result<Vec<CommitId>> {
        Ok(self.text()?.lines().map(|id| CommitId(id.into())).collect())
    }

    /// Runs a command that prints paths with `-z`.
    pub fn paths(self) -> Result<Vec<PathBuf>> {
        Ok(self.records()?.iter().map(|path| to_path(path)).collect())
    }

    /// Runs a command with `-z`, and splits its output at the NUL bytes.
    pub fn records(self) -> Result<Vec<Vec<u8>>> {
        self.bytes().map(|bytes| to_records(&bytes))
    }

    /// Like [`Self::records`], but exit code 1 is not an error.
    pub fn records_if_any(self) -> Result<Vec<Vec<u8>>> {
        Ok(to_records(&self.output(&[0, 1])?.stdout))
    }
}

/// The error for a `git <verb>` that has failed.
pub(super) fn failure(verb: &str, output: &Output) -> Error {
    let message = to_text(if output.stderr.is_empty() { &output.stdout } else { &output.stderr });
    let code = if message.contains("Read-only file system") {
        Code::Denied
    } else if message.contains("No space left on device") {
        Code::DiskFull
    } else {
        Code::Git
    };
    let message = if message.is_empty() { output.status.to_string() } else { message };
    Error::new(code, format!("git {verb} failed: {message}")).caused_by(GitSaid(message))
}

/// What a failed git command printed. It is the source of the error that [`failure`] makes.
#[derive(Debug)]
struct GitSaid(String);

impl std::fmt::Display for GitSaid {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for GitSaid {}

/// Git's own words, for a caller that puts them into another message. `None` if git did not run.
pub(super) fn what_git_said(error: &Error) -> Option<&str> {
    error.source.as_ref()?.downcast_ref::<GitSaid>().map(|said| said.0.as_str())
}
