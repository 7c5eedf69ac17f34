use crate::error::Code;
use crate::ops::context::View;
use fleet_model::Verdict;

pub const HELP: &str = "Exit codes: 0 success, 1 error, 2 wrong usage, 3 refused or a check failed, \
                        4 a task needs attention, 75 no account has quota, 124 timed out.";

/// Where several apply, the highest wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Success = 0,
    Error = 1,
    Usage = 2,
    Refused = 3,
    Attention = 4,
    NoQuota = 75,
    TimedOut = 124,
}

impl Exit {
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

    pub fn worst(views: &[View], of: impl Fn(&View) -> Self) -> Self {
        views.iter().map(of).max().unwrap_or(Self::Success)
    }

    pub fn by_refusal(view: &View) -> Self {
        if view.refusal.is_some() { Self::Refused } else { Self::Success }
    }

    pub fn by_verdict(view: &View) -> Self {
        match view.verdict() {
            _ if view.refusal.is_some() => Self::Refused,
            Some(Verdict::Rejected) => Self::Refused,
            _ if view.task.is_obstructed() => Self::Attention,
            _ if view.failed_merge().is_some()
                || (view.pr_to_repair().is_some() && view.task.run.failure.is_none()) =>
            {
                Self::Refused
            }
            _ if view.push_error().is_some() => Self::Attention,
            _ => Self::Success,
        }
    }
}
