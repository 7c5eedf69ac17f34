//! What a run has used, the limits on that, and the ways in which a run ends.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use serde::Serialize;

use crate::accounts::{ProfileName, Tokens};
use crate::base::{TaskId, WorkerId};
use crate::task::{Task, TokenUse};

/// Why a run has ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RunEnd {
    /// No task could make progress.
    Finished,
    TimeLimit,
    TokenLimit,
    /// Ctrl-C or another signal ended the run.
    Interrupted,
}

impl RunEnd {
    /// Completes a sentence that begins with "the run".
    pub fn describe(self) -> &'static str {
        match self {
            Self::Finished => "finished",
            Self::TimeLimit => "reached its time limit",
            Self::TokenLimit => "reached its token limit",
            Self::Interrupted => "was interrupted",
        }
    }
}

/// How much one `fleet run` command may use. `None` means no limit.
#[derive(Debug, Clone, Copy, Default)]
pub struct RunLimits {
    pub time: Option<Duration>,
    /// A limit on the sum of input, cached input and output tokens.
    pub tokens: Option<u64>,
}

impl RunLimits {
    /// The limit that a run has reached, if any.
    pub fn reached(self, elapsed: Duration, used: Tokens) -> Option<RunEnd> {
        if self.tokens.is_some_and(|limit| sum_of(used) >= limit) {
            return Some(RunEnd::TokenLimit);
        }
        self.time.is_some_and(|limit| elapsed >= limit).then_some(RunEnd::TimeLimit)
    }
}

/// The number that a token limit applies to.
pub fn sum_of(Tokens { input, cached, output }: Tokens) -> u64 {
    input.saturating_add(cached).saturating_add(output)
}

/// The account that tokens were spent on. Each agent has a profile of the default name, so the
/// profile alone does not identify the account.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Payer {
    pub agent: String,
    pub profile: ProfileName,
}

/// The tokens and repairs that tasks have used since a run began.
#[derive(Debug, Clone, Default)]
pub struct RunUsage {
    tokens: HashMap<(TaskId, WorkerId, ProfileName), (Payer, Reading<Tokens>)>,
    repairs: HashMap<TaskId, Reading<u32>>,
}

/// A running total, as it was when the run began and as it is now.
#[derive(Debug, Clone, Copy, Default)]
struct Reading<T> {
    at_start: T,
    now: T,
}

impl RunUsage {
    /// Takes note of the totals of a task, or of a reviewer's or planner's own task.
    pub fn update(&mut self, task: &Task) {
        self.repairs.entry(task.id).or_default().now = task.run.repairs;
        for TokenUse { worker, profile, tokens, .. } in &task.accounts.spending {
            let payer = || Payer { agent: task.spec.agent.name().into(), profile: profile.clone() };
            let entry = self.tokens.entry((task.id, *worker, profile.clone()));
            entry.or_insert_with(|| (payer(), Reading::default())).1.now = *tokens;
        }
    }

    /// Leaves out everything that has been noted so far, since it was used before the run.
    pub fn start_counting(&mut self) {
        self.tokens.values_mut().for_each(|(_, reading)| reading.at_start = reading.now);
        self.repairs.values_mut().for_each(|reading| reading.at_start = reading.now);
    }

    pub fn tokens_by_payer(&self) -> BTreeMap<&Payer, Tokens> {
        let mut sums = BTreeMap::<_, Tokens>::new();
        for (payer, Reading { at_start, now }) in self.tokens.values() {
            let used = Tokens {
                input: now.input.saturating_sub(at_start.input),
                cached: now.cached.saturating_sub(at_start.cached),
                output: now.output.saturating_sub(at_start.output),
            };
            if used != Tokens::default() {
                let sum = sums.entry(payer).or_default();
                *sum = *sum + used;
            }
        }
        sums
    }

    pub fn tokens(&self) -> Tokens {
        self.tokens_by_payer().into_values().sum()
    }

    pub fn repairs(&self) -> u32 {
        self.repairs.values().map(|it| it.now.saturating_sub(it.at_start)).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::TaskBuilder;
    use crate::{Meter, Repair, WorkerEvent};

    fn tokens(each: u64) -> Tokens {
        Tokens { input: each, cached: each, output: each }
    }

    fn measured(builder: TaskBuilder, each: u64) -> TaskBuilder {
        builder.then(WorkerEvent::Measured(Meter { tokens: tokens(each), ..Meter::default() }))
    }

    #[test]
    fn only_what_was_used_since_the_start_counts_and_only_once() {
        let before = measured(TaskBuilder::done().repaired(Repair::Findings), 100);
        let mut usage = RunUsage::default();
        usage.update(&before.task);
        usage.start_counting();
        assert!(usage.tokens_by_payer().is_empty());

        let later = measured(before.sent_back(Repair::Findings), 130).task;
        let reviewer = Task { id: TaskId(2), ..measured(TaskBuilder::working(), 5).task };
        for task in [&later, &reviewer, &later] {
            usage.update(task);
        }
        assert_eq!((usage.tokens(), usage.repairs()), (tokens(35), 1));
    }

    #[test]
    fn a_limit_is_reached_at_its_value() {
        let limits = RunLimits { time: Some(Duration::from_secs(60)), tokens: Some(30) };
        let reached = |seconds, each| limits.reached(Duration::from_secs(seconds), tokens(each));
        assert_eq!(
            [reached(59, 9), reached(60, 9), reached(59, 10)],
            [None, Some(RunEnd::TimeLimit), Some(RunEnd::TokenLimit)]
        );
        assert_eq!(RunLimits::default().reached(Duration::MAX, tokens(u64::MAX)), None);
    }
}
