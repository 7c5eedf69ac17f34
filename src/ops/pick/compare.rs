//! Compares a set's attempts, and records the winner. Each call takes the comparison as far as it can
//! go without waiting, so it is repeated once a judge has replied.

use fleet_model::{AttemptSet, Choices, Event, Finalist, HelperJob, Rank, Task, TaskName, limits};

use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::ledger::TaskEntry;
use crate::ops::context::{Context, View, views_of};
use crate::ops::review::{self, OnFailure};
use crate::ops::{lookup, recovery};
use crate::system::lock::Lock;

/// Where the comparison of a set stands.
#[derive(Debug, Clone, PartialEq)]
pub enum Comparison {
    /// The winner is recorded. The text says why it won.
    Won(TaskName, String),
    /// A judge is at work.
    Judging,
    /// Fleet cannot choose among these attempts, for this reason.
    Tied(Vec<TaskName>, String),
    /// No attempt has passed its checks.
    NonePassed,
}

/// Whether a tie goes to a judge.
#[derive(Clone, Copy)]
pub(super) enum OnTie<'a> {
    /// Start this judge, unless an earlier judge has chosen among the same commits.
    Judge(&'a Choices),
    /// Use only the verdict of a judge that has run already.
    NoNewJudge,
}

/// The attempts of the set with this name, retired ones too, in order.
pub(super) fn attempts_of(cx: &Context, name: &str) -> Result<Vec<Task>> {
    let git_dir = cx.scope()?;
    let is_member =
        |task: &Task| task.spec.attempt_of.as_ref().is_some_and(|it| it.name.as_str() == name);
    let first = cx.ledger.find(git_dir, &format!("{name}-1"))?.filter(is_member);
    let Some(set) = first.and_then(|task| task.spec.attempt_of) else {
        let own_set = cx.ledger.find(git_dir, name)?.and_then(|task| task.spec.attempt_of);
        let hint = match own_set {
            Some(set) => format!("to choose that one: fleet pick {} --winner {name}", set.name),
            None => "start some with `fleet spawn NAME --attempts 3`".into(),
        };
        let problem = format!("this repository has no set of attempts named {name:?}");
        return Err(Error::new(Code::UnknownTask, problem).hint(hint));
    };
    let mut attempts = Vec::new();
    // A plan may have raised the count since. Beyond the count, a retired task may be of an earlier set.
    let all = AttemptSet { count: limits::ATTEMPTS, ..set.clone() };
    for (member, nth) in all.member_names().zip(1..) {
        let is_current = |task: &Task| nth <= set.count || task.retirement().is_none();
        attempts.extend(cx.ledger.find(git_dir, &member)?.filter(is_member).filter(is_current));
    }
    lookup::up_to_date(cx, attempts)
}

/// Takes the next step in comparing the set of this attempt. Returns a refusal if there is none.
pub fn compare_in_run(cx: &Context, attempt: &Task) -> Result<Option<String>> {
    let Some(set) = &attempt.spec.attempt_of else { return Ok(None) };
    Ok(match compare(cx, set.name.as_str(), OnTie::Judge(&Choices::default()))? {
        Comparison::Won(..) | Comparison::Judging => None,
        Comparison::Tied(_, why) => Some(why),
        Comparison::NonePassed => Some("no attempt has passed its checks".into()),
    })
}

pub(super) fn compare(cx: &Context, name: &str, on_tie: OnTie) -> Result<Comparison> {
    let _lock = lock_picks(cx)?;
    let attempts = attempts_of(cx, name)?;
    if let Some(winner) = recorded_winner(&attempts) {
        return Ok(Comparison::Won(winner.clone(), "it was picked earlier".into()));
    }
    if attempts.iter().any(|task| task.judging().is_some_and(|job| job.end.is_none())) {
        return Ok(Comparison::Judging);
    }
    for view in views_of(cx, attempts)? {
        verify_strictly(cx, &view)?;
    }
    let views = views_of(cx, attempts_of(cx, name)?)?;
    let finalists = finalists(cx, &views)?;
    let names: Vec<_> = finalists.iter().map(|(_, finalist)| finalist.name.clone()).collect();
    let is_on_same_commits = |job: &&HelperJob| {
        job.finalists.len() == finalists.len()
            && finalists.iter().all(|(_, finalist)| job.finalists.contains(finalist))
    };
    let mut jobs = views.iter().filter_map(|view| view.task.judging());
    let verdict = jobs.find(is_on_same_commits).and_then(|job| job.end.as_ref());
    let (winner, why) = match (&names[..], verdict, on_tie) {
        ([], ..) => return Ok(Comparison::NonePassed),
        ([only], ..) => (only, "no other attempt ranks as high".to_owned()),
        (_, Some(end), _) if let Some(winner) = &end.winner => {
            (winner, format!("the judge chose it: {}", end.summary))
        }
        (_, _, OnTie::Judge(asked)) => {
            return review::start_judge(cx, &finalists, asked).map(|()| Comparison::Judging);
        }
        (_, Some(end), _) => {
            return Ok(Comparison::Tied(names, format!("the judge chose none: {}", end.summary)));
        }
        (_, None, _) => return Ok(Comparison::Tied(names, "no judge has compared them".into())),
    };
    record_winner(cx, views.iter().map(|view| &view.task), winner)?;
    Ok(Comparison::Won(winner.clone(), why))
}

/// The set's winner. `None` if it has none, or if an attempt has started again since the pick.
pub(super) fn recorded_winner(attempts: &[Task]) -> Option<&TaskName> {
    let winners: Option<Vec<_>> = attempts.iter().map(|task| task.picked.as_ref()).collect();
    winners?.pop()
}

/// Records the winner on every attempt, in one transaction.
pub(super) fn record_winner<'a>(
    cx: &Context,
    attempts: impl IntoIterator<Item = &'a Task>,
    winner: &TaskName,
) -> Result<()> {
    let entry = |task: &Task| (TaskEntry::Known(task.id), vec![Event::Picked(winner.clone())]);
    cx.ledger.register(attempts.into_iter().map(entry).collect()).map(drop)
}

/// Keeps two commands from choosing different winners.
pub(super) fn lock_picks(cx: &Context) -> Result<Lock> {
    cx.caller
        .lock_with_notice(&cx.ledger.dir.pick_lock(&cx.repo_paths()?), "waiting for another pick")
}

/// Verifies an attempt that is finished, unless it has been verified under strict terms already.
fn verify_strictly(cx: &Context, View { task, head, .. }: &View) -> Result<()> {
    if !task.is_finished() || task.retirement().is_some() || task.is_merged() {
        return Ok(());
    }
    let mut task = task.clone();
    if !task.spec.acceptance.is_strict {
        let (current, _lock) = recovery::lock_task(cx, task.id)?;
        let mut terms = current.spec.terms();
        terms.acceptance.is_strict = true;
        task = cx.ledger.record(task.id, Event::TermsChanged(terms))?;
    }
    if task.needs_verification(head.as_ref()) {
        review::gather_evidence(cx, &task, OnFailure::RunAgain)?;
    }
    Ok(())
}

/// The attempts that share the best rank. Of attempts with identical files, only the first is kept.
fn finalists<'a>(cx: &Context, views: &'a [View]) -> Result<Vec<(&'a Task, Finalist)>> {
    let rank = |view: &View| view.task.rank_at(view.head.as_ref());
    let best = views.iter().map(rank).min().filter(|best| *best != Rank::Out);
    let mut finalists: Vec<(_, Finalist)> = Vec::new();
    for View { task, head, .. } in views.iter().filter(|view| Some(rank(view)) == best) {
        let Some(head) = head else { continue };
        let repo = Repo::new(&task.spec.repo, cx.env());
        let mut is_new = best != Some(Rank::Merged) || finalists.is_empty();
        for (_, other) in &finalists {
            is_new &= !repo.have_same_files(&other.head, head)?;
        }
        if is_new {
            finalists.push((task, Finalist { name: task.name().clone(), head: head.clone() }));
        }
    }
    Ok(finalists)
}
