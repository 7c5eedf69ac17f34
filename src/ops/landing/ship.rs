//! Pushes checked work, opens its pull request, and merges that when asked.

use fleet_model::text::{counted, one_line};
use fleet_model::{
    Action, Branch, Ci, CiFailure, CommitId, Event, GithubRepo, PrPush, PrSnapshot, PrStatus, Task,
};
use fleet_process::Environment;
use jiff::Timestamp;

use super::pull_requests::{age_of, fetch_snapshot, land_if_merged, record_snapshot, refresh_prs};
use super::remote::{find_github_repo, lock_github, tracked_tip};
use super::repair::send_back;
use crate::briefs::tracker;
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::github::GitHub;
use crate::ops::context::{Context, View, refuse, refuse_workers, view_of};
use crate::ops::{merge, review, worker};
use crate::system::lock::Lock;

/// Just after a push, one quick check may be all there is to see.
const FOR_CHECKS_TO_APPEAR: std::time::Duration = std::time::Duration::from_secs(10);

pub struct ShipOptions {
    pub into: Option<Branch>,
    pub waits: bool,
    pub merges: bool,
    pub squash: bool,
}

pub enum Shipped {
    /// Or refused, or merged: the view says.
    AsItStands,
    SentBack(String),
}

/// All that `fleet ship` does. A run takes the same steps one at a time.
pub fn ship_and_follow(cx: &Context, task: &Task, asked: &ShipOptions) -> Result<(View, Shipped)> {
    refuse_workers(&cx.caller, "ship or merge work")?;
    let terms = cx.users_config()?.ship;
    let mut view = ship(cx, task, asked.into.as_ref())?;
    let pull_of = |view: &View| {
        view.task.pr_at(view.head.as_ref()).filter(|_| view.refusal.is_none()).cloned()
    };
    if let Some(pull) = pull_of(&view).filter(|pull| asked.waits && pull.is_pending()) {
        cx.caller.say(format!("{}: waiting for CI on {}", task.name(), pull.url));
    }
    while asked.waits && pull_of(&view).is_some_and(|pull| pull.is_pending()) {
        std::thread::sleep(terms.poll);
        view = view_of(cx, refresh_prs(cx, vec![cx.ledger.task(task.id)?], true)?.remove(0))?;
    }
    let Some(pull) = pull_of(&view) else { return Ok((view, Shipped::AsItStands)) };
    if pull.needs_repair()
        && matches!(
            view.task.own_action(view.head.as_ref(), false),
            Action::Repair(_) | Action::GiveUp(_)
        )
    {
        let (view, repair) = send_back(cx, &view.task)?;
        return Ok((
            view,
            repair.map_or(Shipped::AsItStands, |_| Shipped::SentBack(pull.describe())),
        ));
    } else if asked.merges || (terms.merges_by_itself() && pull.is_green()) {
        view = merge_pr(cx, &view.task, asked.squash)?;
    }
    Ok((view, Shipped::AsItStands))
}

pub fn ship(cx: &Context, task: &Task, into: Option<&Branch>) -> Result<View> {
    let _unchanging = cx.caller.lock_with_notice(
        &cx.ledger.task_dir(task).verify_lock(),
        format!("{}: waiting for its verify", task.name()),
    )?;
    let view = view_of(cx, cx.ledger.task(task.id)?)?;
    let task = &view.task;
    if task.is_merged() && task.remote.pr.is_some() {
        return Ok(view);
    }
    let (Some(head), None) = (&view.head, why_not_ship(&view)) else {
        return Ok(View { refusal: why_not_ship(&view), ..view });
    };
    let (github_repo, into) = pr_destination(cx, task, into)?;
    if into == task.spec.branch {
        return refuse(
            cx,
            view.task,
            format!("{into} is its own branch; name another with --into"),
        );
    }
    let known_tip = tracked_tip(cx, &github_repo.remote, &into).unwrap_or(task.spec.base.clone());
    if let Some(refusal) = merge::why_submodules_would_break(cx, task, head, &known_tip)? {
        return refuse(cx, view.task, refusal);
    }
    let lock = lock_github(&cx.ledger, task)?;
    // CI that is run again gets its whole time again.
    let same = task
        .remote
        .pr_push
        .clone()
        .filter(|_| {
            task.remote.pr.as_ref().is_none_or(|pull| matches!(pull.ci, Ci::Pending | Ci::Passed))
        })
        .filter(|last| (&last.head, &last.into, &last.github_repo) == (head, &into, &github_repo));
    let pr_push =
        same.unwrap_or(PrPush { github_repo, into, head: head.clone(), at: Timestamp::now() });
    let mut task = cx.ledger.update(task.id, |now| {
        Ok(Vec::from_iter(
            (now.remote.pr_push.as_ref() != Some(&pr_push))
                .then(|| Event::Shipping(pr_push.clone())),
        ))
    })?;
    let github = GitHub::writer(&pr_push.github_repo, &lock, cx.env());
    let existing = github.pull_of(&task.spec.branch, head)?;
    // A new one would leave behind the reviews of the one that a person closed.
    if let (None, Some(last)) = (&existing, &task.remote.pr)
        && github.pull(last.number)?.was_turned_down()
    {
        let closed = PrSnapshot { shipped: head.clone(), status: PrStatus::Closed, ..last.clone() };
        return view_of(cx, cx.ledger.record(task.id, Event::Shipped(closed))?);
    }
    let is_there = existing
        .as_ref()
        .is_some_and(|pull| pull.head() == head || task.remote.pushed.as_ref() == Some(head));
    if !is_there {
        warn_of_others_commits(cx, &task, &pr_push)?;
        task = review::push_branch(cx, &task, &pr_push.github_repo.remote, head.clone())?;
        if let Some(error) = task.push_error_at(Some(head)).map(String::from) {
            return refuse(cx, task, error);
        }
    }
    let account = tracker::account(&task);
    let number = match existing {
        Some(pull) => github.update_account(&pull, &account).map(|()| pull.number)?,
        None => {
            github
                .open_pull(
                    &task.spec.branch,
                    &pr_push.into,
                    &title(cx.env(), &task, head)?,
                    &account,
                )?
                .number
        }
    };
    let pull =
        fetch_snapshot(cx.env(), &github, &task, &pr_push, number, &cx.users_config()?.ship)?;
    crate::system::files::replace(&cx.ledger.task_dir(&task).pr_polled(), "")?;
    view_of(cx, land_if_merged(cx, cx.ledger.record(task.id, Event::Shipped(pull))?)?)
}

/// Looks once more, and has GitHub merge only the commit that was verified.
pub fn merge_pr(cx: &Context, task: &Task, squash: bool) -> Result<View> {
    let _unchanging = Lock::acquire(&cx.ledger.task_dir(task).verify_lock())?;
    let view = view_of(cx, cx.ledger.task(task.id)?)?;
    let (task, refusal) = (&view.task, why_not_ship(&view));
    let (Some(old), Some(pr_push), None) =
        (task.pr_at(view.head.as_ref()), &task.remote.pr_push, &refusal)
    else {
        return Ok(View {
            refusal: refusal.or(Some("its HEAD has not been shipped".into())),
            ..view
        });
    };
    let (lock, terms) = (lock_github(&cx.ledger, task)?, cx.users_config()?.ship);
    let github = GitHub::writer(&pr_push.github_repo, &lock, cx.env());
    let look = || fetch_snapshot(cx.env(), &github, task, pr_push, old.number, &terms);
    std::thread::sleep(FOR_CHECKS_TO_APPEAR.min(terms.poll).saturating_sub(age_of(pr_push)));
    let pull = look()?;
    if !pull.is_green() {
        let view = view_of(cx, record_snapshot(cx, task, pull.clone())?)?;
        let advice = if pull.is_pending() { "; --wait waits for it" } else { "" };
        return Ok(View {
            refusal: (!view.task.is_merged())
                .then(|| format!("not merged: {}{advice}", pull.describe())),
            ..view
        });
    }
    let merged = match github.objection_to(pull.number)? {
        Some(objection) => Err(objection),
        None => {
            cx.ledger.record(task.id, Event::MergeRequested(pull.shipped.clone()))?;
            github.merge_pull(
                pull.number,
                &pull.shipped,
                squash || task.run.settings.as_ref().is_some_and(|it| it.squash),
            )?
        }
    };
    match merged {
        Ok(commit) => view_of(
            cx,
            record_snapshot(cx, task, PrSnapshot { status: PrStatus::Merged(commit), ..pull })?,
        ),
        Err(why) => refuse(
            cx,
            record_snapshot(cx, task, look()?)?,
            format!("the pull request #{} is not merged: {why}", pull.number),
        ),
    }
}

/// Each failure's name, and the end of its log.
pub(super) fn ci_logs(env: &Environment, task: &Task) -> Vec<(String, String)> {
    let (Some(PrSnapshot { ci: Ci::Failed(failures), .. }), Some(pr_push)) =
        (&task.remote.pr, &task.remote.pr_push)
    else {
        return Vec::new();
    };
    let log = |CiFailure { name, job, report }: &CiFailure| {
        let log = match job.map(|job| GitHub::reader(&pr_push.github_repo, env).log(job)) {
            Some(Ok(log)) => review::end_of(&log),
            Some(Err(error)) => format!("{report}\nIts log could not be read: {error}"),
            None => report.clone(),
        };
        (one_line(name, 200), log)
    };
    failures.iter().map(log).collect()
}

fn pr_destination(
    cx: &Context,
    task: &Task,
    named: Option<&Branch>,
) -> Result<(GithubRepo, Branch)> {
    let (github_repo, default) = find_github_repo(cx)?;
    let on_remote = task
        .origin()
        .and_then(|base| base.strip_prefix(&Branch::default().on(&github_repo.remote)));
    let from = merge::live_origin(cx, task)?.or(on_remote.map(|name| Branch(name.into())));
    let earlier =
        task.remote.pr_push.as_ref().filter(|_| task.remote.pr.is_some()).map(|it| &it.into);
    let into = named
        .or(earlier)
        .or(task.run.settings.as_ref().map(|it| &it.into))
        .cloned()
        .or(from)
        .unwrap_or(default.clone());
    if !cx.repo()?.is_valid_branch(&into)?
        || cx.repo()?.remote_tip(&github_repo.remote, &into)?.is_none()
    {
        let error = Error::new(
            Code::UnknownBase,
            format!(
                "{} has no branch {:?} for the pull request to go into",
                github_repo.remote, into.0
            ),
        );
        return Err(
            error.hint(format!("push that branch, or name another, as in --into {default}"))
        );
    } else if task.spec.branch == default {
        return Err(Error::new(
            Code::BadInput,
            format!("its branch is {default}, which fleet never pushes"),
        ));
    }
    Ok((github_repo, into))
}

fn warn_of_others_commits(
    cx: &Context,
    task: &Task,
    PrPush { github_repo, into, .. }: &PrPush,
) -> Result<()> {
    let Ok(tip) = tracked_tip(cx, &github_repo.remote, into) else { return Ok(()) };
    if let count @ 1.. = cx.repo()?.subjects(&tip, &task.spec.base)?.len() {
        let commits = counted(count, "commit");
        cx.caller.warn(format!("{}: it starts from {commits} that {}/{into} lacks, so they are in the pull request too", task.name(), github_repo.remote));
    }
    Ok(())
}

fn why_not_ship(view: &View) -> Option<String> {
    match worker::why_unreachable(&view.task) {
        _ if view.task.is_merged() => Some("it is merged already".into()),
        Some(reason) => Some(reason.into()),
        None => merge::why_unfinished(view),
    }
}

fn title(env: &Environment, task: &Task, head: &CommitId) -> Result<String> {
    let repo = Repo::new(&task.spec.repo, env);
    let first = repo.subjects(&repo.fork_point(&task.spec, head)?, head)?.into_iter().next();
    let title = task
        .ticket()
        .map(|ticket| ticket.title.clone())
        .or(first)
        .filter(|title| !title.trim().is_empty());
    Ok(one_line(&fleet_model::text::plain(&title.unwrap_or(task.name().to_string())), 200))
}
