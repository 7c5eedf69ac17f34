//! Carries out `fleet pick`: waits for the attempts and for any judge, and retires the losers.

use std::time::{Duration, Instant};

use fleet_model::text::some_of;
use fleet_model::{Choices, State, Task};

use super::compare::{
    Comparison, OnTie, attempts_of, compare, lock_picks, record_winner, recorded_winner,
};
use crate::error::{Code, Error, Result};
use crate::ledger::RECHECK;
use crate::ops::context::{Context, View, identify_caller, view_of, worker_forbidden_error};
use crate::ops::recovery::RetireMode;
use crate::ops::{retire, worker};

/// The options of `fleet pick`.
pub struct PickRequest {
    /// The name of the set.
    pub name: String,
    /// The attempt that the user has chosen, by its name or its number.
    pub winner: Option<String>,
    /// The agent that decides a tie. `None` leaves a tie to the user.
    pub judge: Option<Choices>,
    /// How long to wait for the attempts and the judge.
    pub timeout: Option<Duration>,
}

pub struct PickResult {
    /// Never [`Comparison::Judging`].
    pub comparison: Comparison,
    /// Every attempt, as it is now. A loser that could not be retired has a refusal.
    pub attempts: Vec<View>,
}

pub fn pick(cx: &Context, request: &PickRequest) -> Result<PickResult> {
    let caller = identify_caller(cx);
    if !attempts_of(cx, &request.name)?.iter().all(|task| caller.may_change(task)) {
        return Err(worker_forbidden_error("pick among attempts that it did not spawn"));
    }
    let comparison = match &request.winner {
        Some(winner) => record_users_choice(cx, &request.name, winner)?,
        None => compare_to_the_end(cx, request)?,
    };
    let mut attempts = Vec::new();
    for task in attempts_of(cx, &request.name)? {
        worker::remove_finished_helper(cx, &task)?;
        let has_lost = task.has_lost_pick();
        attempts.push(if has_lost {
            retire::retire(cx, &task, RetireMode::Abandon)?
        } else {
            view_of(cx, task)?
        });
    }
    Ok(PickResult { comparison, attempts })
}

fn record_users_choice(cx: &Context, set: &str, chosen: &str) -> Result<Comparison> {
    let _lock = lock_picks(cx)?;
    let attempts = attempts_of(cx, set)?;
    let numbered = format!("{set}-{chosen}");
    let is_chosen = |task: &&Task| [chosen, &numbered].contains(&task.name().as_str());
    let Some(winner) = attempts.iter().find(is_chosen) else {
        let names: Vec<_> = attempts.iter().map(|task| task.name().as_str()).collect();
        return Err(Error::new(
            Code::UnknownTask,
            format!("{chosen:?} is not an attempt at {set}"),
        )
        .hint(format!("name one of {}", some_of(&names))));
    };
    let name = winner.name();
    if recorded_winner(&attempts) != Some(name) {
        if winner.retirement().is_some() {
            let hint =
                format!("to go on from its work: fleet spawn NAME --base {}", winner.spec.branch);
            return Err(Error::new(Code::BadInput, format!("{name} is retired")).hint(hint));
        }
        record_winner(cx, &attempts, name)?;
    }
    Ok(Comparison::Won(name.clone(), "you chose it".into()))
}

/// Starts at most one judge, so that a judge with no verdict leaves the choice to the user.
fn compare_to_the_end(cx: &Context, request: &PickRequest) -> Result<Comparison> {
    let started = Instant::now();
    let mut on_tie = request.judge.as_ref().map_or(OnTie::NoNewJudge, OnTie::Judge);
    loop {
        await_attempts(cx, request, started)?;
        match compare(cx, &request.name, on_tie) {
            Ok(Comparison::Judging) => on_tie = OnTie::NoNewJudge,
            Err(error) if matches!(error.code, Code::NoQuota | Code::NoProfile) => {
                cx.caller.warn(format!("no judge can start: {error}"));
                on_tie = OnTie::NoNewJudge;
            }
            result => return result,
        }
    }
}

/// Returns once no attempt is at work. One that is silent is not waited for.
fn await_attempts(cx: &Context, request: &PickRequest, started: Instant) -> Result<()> {
    let wake_pipe = cx.ledger.listen()?;
    let mut last_said = String::new();
    loop {
        let attempts = attempts_of(cx, &request.name)?;
        let is_at_work = |task: &&Task| {
            let is_busy = !task.is_at_rest() || task.state() == State::Waiting;
            is_busy && task.silence().is_none() && task.picked.is_none()
        };
        let describe = |task: &Task| match (task.state(), task.judging()) {
            (State::Waiting, _) => format!("you to answer in `fleet attach {}`", task.name()),
            (_, Some(job)) => format!("a judge, {}", job.agent),
            (_, None) => task.name().to_string(),
        };
        let awaited: Vec<_> = attempts.iter().filter(is_at_work).map(describe).collect();
        if awaited.is_empty() {
            return Ok(());
        }
        let waiting = format!("waiting for {}", some_of(&awaited));
        let time_left = request.timeout.map(|timeout| timeout.saturating_sub(started.elapsed()));
        if time_left == Some(Duration::ZERO) {
            return Err(Error::new(Code::TimedOut, format!("the time ran out while {waiting}"))
                .hint("run the command again; nothing has been retired"));
        }
        if waiting != last_said {
            cx.caller.say(format!("{}: {waiting}", request.name));
            last_said = waiting;
        }
        wake_pipe.wait(Some(time_left.map_or(RECHECK, |left| left.min(RECHECK))));
    }
}
