//! Pushes checked work, opens its pull request, and merges that when asked.

use jiff::Timestamp;

use super::{Fleet, View, checks, pull};
use crate::briefs::tracker;
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::github::GitHub;
use crate::model::{
    Action, Branch, Ci, CiFailure, CommitId, Event, Hub, Pull, PullStatus, Shipment, Task,
};
use crate::system::lock::Lock;
use crate::text::{counted, one_line};

/// Just after a push, one quick check may be all there is to see.
const FOR_CHECKS_TO_APPEAR: std::time::Duration = std::time::Duration::from_secs(10);

pub struct Shipping {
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

impl Fleet {
    /// All that `fleet ship` does. A run takes the same steps one at a time.
    pub fn see_through(&self, task: &Task, asked: &Shipping) -> Result<(View, Shipped)> {
        super::refuse_workers("ship or merge work")?;
        let terms = self.users_config()?.ship;
        let mut view = self.ship(task, asked.into.as_ref())?;
        let pull_of = |view: &View| {
            view.task.pull_at(view.head.as_ref()).filter(|_| view.refusal.is_none()).cloned()
        };
        if let Some(pull) = pull_of(&view).filter(|pull| asked.waits && pull.is_pending()) {
            self.say(format!("{}: waiting for CI on {}", task.name(), pull.url));
        }
        while asked.waits && pull_of(&view).is_some_and(|pull| pull.is_pending()) {
            std::thread::sleep(terms.poll);
            view =
                self.view(self.look_at_pulls(vec![self.ledger.task(task.id)?], true)?.remove(0))?;
        }
        let Some(pull) = pull_of(&view) else { return Ok((view, Shipped::AsItStands)) };
        if pull.is_setback()
            && matches!(
                view.task.own_action(view.head.as_ref(), false),
                Action::Repair(_) | Action::GiveUp(_)
            )
        {
            let (view, repair) = self.repair(&view.task)?;
            return Ok((
                view,
                repair.map_or(Shipped::AsItStands, |_| Shipped::SentBack(pull.describe())),
            ));
        } else if asked.merges || (terms.merges_by_itself() && pull.is_green()) {
            view = self.merge_pull(&view.task, asked.squash)?;
        }
        Ok((view, Shipped::AsItStands))
    }

    pub(super) fn ship(&self, task: &Task, into: Option<&Branch>) -> Result<View> {
        let _unchanging = self.lock_or_say(
            &self.dir(task).verify_lock(),
            format!("{}: waiting for its verify", task.name()),
        )?;
        let view = self.view(self.ledger.task(task.id)?)?;
        let task = &view.task;
        if task.is_merged() && task.pull.is_some() {
            return Ok(view);
        }
        let (Some(head), None) = (&view.head, why_not_ship(&view)) else {
            return Ok(View { refusal: why_not_ship(&view), ..view });
        };
        let (hub, into) = self.destination(task, into)?;
        if into == task.spec.branch {
            return self
                .refuse(view.task, format!("{into} is its own branch; name another with --into"));
        }
        let known_tip = self.tracked_tip(&hub.remote, &into).unwrap_or(task.spec.base.clone());
        if let Some(refusal) = self.why_submodules_would_break(task, head, &known_tip)? {
            return self.refuse(view.task, refusal);
        }
        let lock = self.lock_github(task)?;
        // CI that is run again gets its whole time again.
        let same = task
            .shipment
            .clone()
            .filter(|_| {
                task.pull.as_ref().is_none_or(|pull| matches!(pull.ci, Ci::Pending | Ci::Passed))
            })
            .filter(|last| (&last.head, &last.into, &last.hub) == (head, &into, &hub));
        let shipment =
            same.unwrap_or(Shipment { hub, into, head: head.clone(), at: Timestamp::now() });
        let mut task = self.ledger.update(task.id, |now| {
            Ok(Vec::from_iter(
                (now.shipment.as_ref() != Some(&shipment))
                    .then(|| Event::Shipping(shipment.clone())),
            ))
        })?;
        let github = GitHub::writer(&shipment.hub, &lock);
        let existing = github.pull_of(&task.spec.branch, head)?;
        // A new one would leave behind the reviews of the one that a person closed.
        if let (None, Some(last)) = (&existing, &task.pull)
            && github.pull(last.number)?.was_turned_down()
        {
            let closed = Pull { shipped: head.clone(), status: PullStatus::Closed, ..last.clone() };
            return self.view(self.ledger.record(task.id, Event::Shipped(closed))?);
        }
        let is_there = existing
            .as_ref()
            .is_some_and(|pull| pull.head() == head || task.pushed.as_ref() == Some(head));
        if !is_there {
            self.warn_of_others_commits(&task, &shipment)?;
            task = self.push(&task, &shipment.hub.remote, head.clone())?;
            if let Some(error) = task.push_error_at(Some(head)).map(String::from) {
                return self.refuse(task, error);
            }
        }
        let account = tracker::account(&task);
        let number = match existing {
            Some(pull) => github.update_account(&pull, &account).map(|()| pull.number)?,
            None => {
                github
                    .open_pull(&task.spec.branch, &shipment.into, &title(&task, head)?, &account)?
                    .number
            }
        };
        let pull = pull::see(&github, &task, &shipment, number, &self.users_config()?.ship)?;
        crate::system::files::replace(&self.dir(&task).pull_seen(), "")?;
        self.view(self.land_if_merged(self.ledger.record(task.id, Event::Shipped(pull))?)?)
    }

    /// Looks once more, and has GitHub merge only the commit that was verified.
    pub(super) fn merge_pull(&self, task: &Task, squash: bool) -> Result<View> {
        let _unchanging = Lock::acquire(&self.dir(task).verify_lock())?;
        let view = self.view(self.ledger.task(task.id)?)?;
        let (task, refusal) = (&view.task, why_not_ship(&view));
        let (Some(old), Some(shipment), None) =
            (task.pull_at(view.head.as_ref()), &task.shipment, &refusal)
        else {
            return Ok(View {
                refusal: refusal.or(Some("its HEAD has not been shipped".into())),
                ..view
            });
        };
        let (lock, terms) = (self.lock_github(task)?, self.users_config()?.ship);
        let github = GitHub::writer(&shipment.hub, &lock);
        let look = || pull::see(&github, task, shipment, old.number, &terms);
        std::thread::sleep(
            FOR_CHECKS_TO_APPEAR.min(terms.poll).saturating_sub(pull::age_of(shipment)),
        );
        let pull = look()?;
        if !pull.is_green() {
            let view = self.view(self.record_sight(task, pull.clone())?)?;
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
                self.ledger.record(task.id, Event::MergeRequested(pull.shipped.clone()))?;
                github.merge_pull(
                    pull.number,
                    &pull.shipped,
                    squash || task.course.as_ref().is_some_and(|it| it.squash),
                )?
            }
        };
        match merged {
            Ok(commit) => self.view(
                self.record_sight(task, Pull { status: PullStatus::Merged(commit), ..pull })?,
            ),
            Err(why) => self.refuse(
                self.record_sight(task, look()?)?,
                format!("the pull request #{} is not merged: {why}", pull.number),
            ),
        }
    }

    /// Each failure's name, and the end of its log.
    pub(super) fn ci_logs(&self, task: &Task) -> Vec<(String, String)> {
        let (Some(Pull { ci: Ci::Failed(failures), .. }), Some(shipment)) =
            (&task.pull, &task.shipment)
        else {
            return Vec::new();
        };
        let log = |CiFailure { name, job, report }: &CiFailure| {
            let log = match job.map(|job| GitHub::reader(&shipment.hub).log(job)) {
                Some(Ok(log)) => checks::end_of(&log),
                Some(Err(error)) => format!("{report}\nIts log could not be read: {error}"),
                None => report.clone(),
            };
            (one_line(name, 200), log)
        };
        failures.iter().map(log).collect()
    }

    fn destination(&self, task: &Task, named: Option<&Branch>) -> Result<(Hub, Branch)> {
        let (hub, default) = self.hub()?;
        let on_remote =
            task.origin().and_then(|base| base.strip_prefix(&Branch::default().on(&hub.remote)));
        let from = self.live_origin(task)?.or(on_remote.map(|name| Branch(name.into())));
        let earlier = task.shipment.as_ref().filter(|_| task.pull.is_some()).map(|it| &it.into);
        let into = named
            .or(earlier)
            .or(task.course.as_ref().map(|it| &it.into))
            .cloned()
            .or(from)
            .unwrap_or(default.clone());
        if !self.repo()?.is_valid_branch(&into)?
            || self.repo()?.remote_tip(&hub.remote, &into)?.is_none()
        {
            let error = Error::new(
                Code::UnknownBase,
                format!(
                    "{} has no branch {:?} for the pull request to go into",
                    hub.remote, into.0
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
        Ok((hub, into))
    }

    fn warn_of_others_commits(
        &self,
        task: &Task,
        Shipment { hub, into, .. }: &Shipment,
    ) -> Result<()> {
        let Ok(tip) = self.tracked_tip(&hub.remote, into) else { return Ok(()) };
        if let count @ 1.. = self.repo()?.subjects(&tip, &task.spec.base)?.len() {
            let commits = counted(count, "commit");
            self.say(format!("warning: {}: it starts from {commits} that {}/{into} lacks, so they are in the pull request too", task.name(), hub.remote));
        }
        Ok(())
    }
}

fn why_not_ship(view: &View) -> Option<String> {
    match super::resume::why_unreachable(&view.task) {
        _ if view.task.is_merged() => Some("it is merged already".into()),
        Some(reason) => Some(reason.into()),
        None => super::merge::why_unfinished(view),
    }
}

fn title(task: &Task, head: &CommitId) -> Result<String> {
    let repo = Repo::from(&task.spec.repo);
    let first = repo.subjects(&repo.fork_point(&task.spec, head)?, head)?.into_iter().next();
    let title = task
        .ticket()
        .map(|ticket| ticket.title.clone())
        .or(first)
        .filter(|title| !title.trim().is_empty());
    Ok(one_line(&crate::text::plain(&title.unwrap_or(task.name().to_string())), 200))
}
