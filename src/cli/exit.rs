//! fleet's exit codes, and which of them an error or a task's condition leads to.

use fleet_model::Verdict;

use crate::error::Code;
use crate::ops::context::View;

/// The exit codes as `--help` and the manual list them.
pub const HELP: &str = "Exit codes: 0 success, 1 error, 2 wrong usage, \
    3 refused or a check failed, 4 a task needs attention, \
    5 a run reached its limit, 75 no account has quota, 124 timed out.";

/// An exit code. If several apply, as with several tasks, the highest is used.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Success = 0,
    Error = 1,
    Usage = 2,
    /// fleet declined to act, or a check or review rejected the work.
    Refused = 3,
    /// A task needs the user.
    Attention = 4,
    /// A run has ended at its time limit or its token limit, and can be continued.
    RunLimit = 5,
    /// Every usable account is at a usage limit.
    NoQuota = 75,
    TimedOut = 124,
    /// `fleet shell` found the program, and could not run it.
    NotExecutable = 126,
    /// `fleet shell` did not find the program.
    NotFound = 127,
}

impl Exit {
    /// Returns the exit code for a command that failed with this kind of error.
    pub fn by_code(code: Code) -> Self {
        match code {
            Code::Usage => Self::Usage,
            Code::Busy | Code::NotPaused | Code::LowDisk | Code::PlanChanged | Code::InWorker => {
                Self::Refused
            }
            Code::NoQuota | Code::RateLimited => Self::NoQuota,
            Code::TimedOut => Self::TimedOut,
            _ => Self::Error,
        }
    }

    /// Returns the highest code that `exit_of` gives any task, or `Success` if there are no tasks.
    pub fn worst(views: &[View], exit_of: impl Fn(&View) -> Self) -> Self {
        views.iter().map(exit_of).max().unwrap_or(Self::Success)
    }

    /// Returns `Refused` if the operation was refused for this task, and otherwise `Success`.
    pub fn by_refusal(view: &View) -> Self {
        if view.refusal.is_some() { Self::Refused } else { Self::Success }
    }

    /// Returns the exit code for a command that checks or lands this task's work.
    pub fn by_verdict(view: &View) -> Self {
        if view.refusal.is_some() || view.verdict() == Some(Verdict::Rejected) {
            return Self::Refused;
        }
        if view.task.is_obstructed() && !view.task.has_failing_target() {
            return Self::Attention;
        }
        let pr_awaits_repair = view.pr_to_repair().is_some() && view.task.run.failure.is_none();
        if view.failed_merge().is_some() || pr_awaits_repair {
            return Self::Refused;
        }
        let is_held = view.why_held().is_some() && !view.task.is_merged();
        if view.push_error().is_some() || is_held { Self::Attention } else { Self::Success }
    }
}
