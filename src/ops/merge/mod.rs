//! The merge queue: one merge at a time, tested before the target moves.

mod trial;

use super::{Fleet, View};
use crate::error::{Code, Error, Result};
use crate::git::{Checkout, Repo};
use crate::home;
use crate::model::{Branch, CommitId, Event, Landing, Stage, Task};
use crate::system::lock::Lock;
use crate::system::processes;
use crate::text::one_line;
use trial::Trial;

/// How often a merge is made anew because the target moved during its checks.
const TRIES: usize = 3;

impl Fleet {
    pub fn merge(&self, task: &Task, into: Option<&Branch>, squash: bool) -> Result<View> {
        super::refuse_workers("ship or merge work")?;
        let into = self.target_of(task, into)?;
        let waiting = |what| format!("{}: waiting for {what}", task.name());
        let _queue = self
            .lock_or_say(&self.ledger.dir.merge_lock(&task.spec.repo), waiting("another merge"))?;
        let lock = self.lock_or_say(&self.dir(task).verify_lock(), waiting("its verify"))?;
        let view = self.view(self.recover_merge(task, &lock)?)?;
        if view
            .task
            .landing_at(view.head.as_ref())
            .is_some_and(|it| it.commit().is_some() && it.into == into)
        {
            return Ok(view);
        }
        let (Some(head), None) = (&view.head, why_not_merge(&view, &into)) else {
            return Ok(View { refusal: why_not_merge(&view, &into), ..view });
        };
        let task = &view.task;
        let squash = squash || task.course.as_ref().is_some_and(|course| course.squash);
        let record = |stage| {
            let landing = Landing { head: head.clone(), into: into.clone(), stage };
            self.ledger.record(task.id, Event::Landing(landing)).map(|task| task.is_merging())
        };
        let attempt = || {
            for _ in 0..TRIES {
                if !record(Stage::MergeBegun)? {
                    break;
                }
                let tip = self.tip_of(&into)?;
                let stage = Trial { fleet: self, task, head, into: &into, tip: &tip, squash }.run();
                self.discard_scratch(task)?;
                let stage = match stage? {
                    Stage::MergeTested(commit) if record(Stage::MergeTested(commit.clone()))? => {
                        self.advance(&into, &tip, commit, &lock)?
                    }
                    Stage::MergeTested(_) => break,
                    stage => Some(stage),
                };
                match stage {
                    Some(stage) => return record(stage),
                    None => self.say(format!(
                        "{}: {into} has moved, so the merge is made again",
                        task.name()
                    )),
                }
            }
            record(Stage::MergeObstructed(format!("it moved during each of {TRIES} tries")))
        };
        let attempted = attempt();
        let task = self.recover_merge(task, &lock)?;
        match (attempted?, &task.landing) {
            (_, None) => {
                self.refuse(task, "its worker was given more to do, so the merge was called off")
            }
            _ => self.view(task),
        }
    }

    /// The named branch, else its run's, else the one that it came from, else the caller's.
    pub(super) fn target_of(&self, task: &Task, named: Option<&Branch>) -> Result<Branch> {
        let known = named.or(task.course.as_ref().map(|course| &course.into)).cloned();
        let into = match known.or_else(|| Branch::of(task.origin()?)) {
            Some(into) => into,
            None => self.callers_branch()?,
        };
        self.tip_of(&into).map(|_| into)
    }

    pub(super) fn callers_branch(&self) -> Result<Branch> {
        Repo::current_branch(&self.users_checkout()?)?.ok_or_else(|| {
            Error::new(Code::BadInput, "no branch is checked out, so there is none to merge into")
                .hint("name one with --into")
        })
    }

    pub(super) fn tip_of(&self, branch: &Branch) -> Result<CommitId> {
        let repo = self.repo()?;
        let tip =
            if repo.is_valid_branch(branch)? { repo.resolve(&branch.reference())? } else { None };
        tip.ok_or_else(|| {
            Error::new(
                Code::UnknownBase,
                format!("there is no local branch {:?} to merge into", branch.0),
            )
            .hint("see `git branch`, or make it with `git branch NAME`")
        })
    }

    /// Moves the target from `tip`. `None` if it is no longer there.
    fn advance(
        &self,
        into: &Branch,
        tip: &CommitId,
        commit: CommitId,
        lock: &Lock,
    ) -> Result<Option<Stage>> {
        let repo = self.repo()?;
        let checkout = self.lock_repo(&repo.paths()?).and_then(|_lock| repo.checkout_of(into))?;
        if self.tip_of(into)? != *tip {
            return Ok(None);
        } else if repo.is_being_rebased(into) {
            return Ok(Some(Stage::MergeObstructed("it is being rebased".into())));
        }
        let moved = match &checkout {
            Some(dir) => Checkout(dir).fast_forward(&commit, lock.share()?),
            None => repo.move_branch(into, tip, &commit, lock.share()?),
        };
        let now = self.tip_of(into)?;
        Ok(match moved {
            _ if now == commit || repo.is_ancestor(&commit, &now)? => Some(Stage::Merged(commit)),
            Err(error) if now == *tip => {
                let place =
                    checkout.map(|dir| format!("in {}, ", dir.display())).unwrap_or_default();
                Some(Stage::MergeObstructed(one_line(&format!("{place}{error}"), 800)))
            }
            _ => None,
        })
    }

    pub(super) fn recover_merge_if_dead(&self, task: &Task) -> Result<Option<Task>> {
        if !task.is_merging() {
            return Ok(None);
        }
        let lock = Lock::try_acquire(&self.dir(task).verify_lock())?;
        lock.map(|lock| self.recover_merge(task, &lock)).transpose()
    }

    /// Since the caller holds the task's verify lock, a merge that is under way is dead.
    fn recover_merge(&self, task: &Task, _held: &Lock) -> Result<Task> {
        let task = self.ledger.task(task.id)?;
        let Some(landing) = task.landing.as_ref().filter(|it| it.is_under_way()) else {
            return Ok(task);
        };
        processes::end_owned_by(&self.dir(&task).checks());
        self.discard_scratch(&task)?;
        let repo = Repo::from(&task.spec.repo);
        let event = match (&landing.stage, repo.resolve(&landing.into.reference())?) {
            (Stage::MergeTested(commit), Some(tip))
                if repo.is_ancestor(commit, &tip).unwrap_or(false) =>
            {
                Event::Landing(Landing { stage: Stage::Merged(commit.clone()), ..landing.clone() })
            }
            _ => Event::MergeCalledOff,
        };
        self.ledger.record(task.id, event)
    }

    fn discard_scratch(&self, task: &Task) -> Result<()> {
        self.discard_checkout(&task.spec, &home::merge_scratch(&task.spec.worktree, task.id))
    }
}

fn why_not_merge(view: &View, into: &Branch) -> Option<String> {
    let task = &view.task;
    if !task.spec.has_branch() {
        Some("it has no branch".into())
    } else if task.spec.branch == *into {
        Some(format!("{into} is its own branch; name another with --into"))
    } else {
        why_unfinished(view)
    }
}

pub(super) fn why_unfinished(view: &View) -> Option<String> {
    let task = &view.task;
    if task.live_goal().is_some() {
        Some("its goal has not ended".into())
    } else if let (Some(message), None) = (task.queue.first(), task.retirement()) {
        task.why_not_idle().or(Some(format!("{} has not been delivered", message.file_name())))
    } else {
        task.why_not_idle().or_else(|| view.why_unproven())
    }
}
