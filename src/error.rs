//! The one error type: a stable code, the cause, and what to try next.

use std::fmt::Display;
use std::io;
use std::path::Path;

use serde::Serialize;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, Serialize)]
pub struct Error {
    pub code: Code,
    pub message: String,
    pub hint: Option<String>,
    /// With `NoQuota`, the earliest reset.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resets_at: Option<jiff::Timestamp>,
    /// The lower-level error that this one was made from. Only the log shows it.
    #[serde(skip)]
    pub source: Option<Box<dyn std::error::Error + Send + Sync>>,
}

/// Scripts match on these names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    Usage,
    NotARepository,
    NoCommits,
    UnknownBase,
    UnknownTask,
    UnknownProfile,
    UnknownNote,
    UnknownTicket,
    NoGoal,
    UnknownSeat,
    NotPaused,
    LowDisk,
    /// No profile may be used, for another reason than its limit.
    NoProfile,
    NoQuota,
    TimedOut,
    /// Another `fleet run` drives this repository.
    Busy,
    BadPlan,
    PlanChanged,
    InvalidName,
    NameInUse,
    BranchInUse,
    BadInput,
    BadConfig,
    MissingProgram,
    NoWorker,
    NotAWorker,
    /// Only the person or the main agent may do this.
    InWorker,
    LaunchFailed,
    TooMany,
    /// The system would not let fleet at its state, the repository or the runner.
    Denied,
    DiskFull,
    NewerFormat,
    Ledger,
    Git,
    NotGithub,
    SignedOut,
    RateLimited,
    /// GitHub gave no answer, or a server's error.
    Unreachable,
    Github,
    Runner,
    Io,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        let hint = match code {
            Code::DiskFull => Some("free some space, then run the command again".into()),
            _ => None,
        };
        Self { code, message: message.into(), hint, resets_at: None, source: None }
    }

    pub fn caused_by(mut self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        self.source = Some(Box::new(source));
        self
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.source.as_deref().map(|source| source as _)
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

pub trait IoContext<T> {
    /// Completes the sentence "cannot …".
    fn cannot(self, action: impl Display) -> Result<T>;

    fn at(self, verb: &str, path: &Path) -> Result<T>
    where
        Self: Sized,
    {
        self.cannot(format_args!("{verb} {}", path.display()))
    }
}

impl<T, E: Into<io::Error>> IoContext<T> for std::result::Result<T, E> {
    fn cannot(self, action: impl Display) -> Result<T> {
        self.map_err(|error| {
            let error = error.into();
            let code = match error.kind() {
                io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => Code::Denied,
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Code::DiskFull,
                _ => Code::Io,
            };
            Error::new(code, format!("cannot {action}: {error}")).caused_by(error)
        })
    }
}

impl From<fleet_runners::Error> for Error {
    fn from(error: fleet_runners::Error) -> Self {
        use fleet_runners::Error::*;
        let message = error.to_string();
        let converted = match &error {
            Missing(runner) => Self::new(Code::MissingProgram, message)
                .hint(format!("install {runner} with your package manager")),
            TooOld { runner, .. } => Self::new(Code::MissingProgram, message)
                .hint(format!("upgrade {runner}, and restart its server")),
            Down { runner, .. } => Self::new(Code::Runner, message)
                .hint(format!("start {runner}; a new task can also use another --runner")),
            Gone => Self::new(Code::NoWorker, message).hint("see `fleet status`"),
            Denied { .. } => Self::new(Code::Denied, message),
            Failed { .. } => Self::new(Code::Runner, message),
        };
        converted.caused_by(error)
    }
}
