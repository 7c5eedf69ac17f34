//! Which branch a task's work goes to.

use crate::error::{Code, Error, Result};
use crate::ops::Fleet;
use fleet_model::{Branch, CommitId, Task, TaskId};

impl Fleet {
    /// The named branch, else its run's, else the one that it came from, else the caller's.
    pub(in crate::ops) fn target_of(&self, task: &Task, named: Option<&Branch>) -> Result<Branch> {
        let known = named.or(task.run.settings.as_ref().map(|settings| &settings.into)).cloned();
        let into = match known.map_or_else(|| self.live_origin(task), |into| Ok(Some(into)))? {
            Some(into) => into,
            None => self.callers_branch()?,
        };
        self.tip_of(&into).map(|_| into)
    }

    /// The local branch that a task came from. If that is the branch of a task which has been merged
    /// or retired, nothing more will come of it, so the task follows that one.
    pub(in crate::ops) fn live_origin(&self, task: &Task) -> Result<Option<Branch>> {
        let Some(parent) = self.parent_of(task)? else {
            return Ok(task.origin().and_then(Branch::of));
        };
        match parent.merging.merges.last() {
            Some(merge) if !merge.is_undone => self.onward_from(merge.into.clone(), &parent),
            None if parent.retirement().is_none() => Ok(Some(parent.spec.branch)),
            _ => self.target_of(&parent, None).map(Some),
        }
    }

    /// Where work that `task` merged into a branch has gone since, if that was its parent's.
    fn onward_from(&self, into: Branch, task: &Task) -> Result<Option<Branch>> {
        match self.parent_of(task)? {
            Some(parent) if parent.spec.branch == into => self.live_origin(task),
            _ => Ok(Some(into)),
        }
    }

    /// The task from whose branch this one was spawned.
    pub(in crate::ops) fn parent_of(&self, task: &Task) -> Result<Option<Task>> {
        let Some(origin) = task.origin().and_then(Branch::of).filter(|_| !task.is_implementer())
        else {
            return Ok(None);
        };
        self.ledger.owner_of(&task.spec.repo.git_dir, &origin, task.id)
    }

    /// The same order, except that a task comes after its parent. Each comes with its parent's id.
    pub(super) fn parents_first(&self, tasks: Vec<Task>) -> Result<Vec<(Task, Option<TaskId>)>> {
        let with_parent =
            |task: Task| self.parent_of(&task).map(|parent| (task, parent.map(|it| it.id)));
        let mut waiting = tasks.into_iter().map(with_parent).collect::<Result<Vec<_>>>()?;
        let mut ordered = Vec::new();
        // A parent is older than its children, so one of them is always free to go.
        while let Some(next) = waiting
            .iter()
            .position(|(_, parent)| !waiting.iter().any(|(other, _)| Some(other.id) == *parent))
        {
            ordered.push(waiting.remove(next));
        }
        Ok(ordered)
    }

    pub(in crate::ops) fn callers_branch(&self) -> Result<Branch> {
        self.users_checkout()?.current_branch()?.ok_or_else(|| {
            Error::new(Code::BadInput, "no branch is checked out, so there is none to merge into")
                .hint("name one with --into")
        })
    }

    pub(in crate::ops) fn tip_of(&self, branch: &Branch) -> Result<CommitId> {
        let repo = self.repo()?;
        let tip =
            if repo.is_valid_branch(branch)? { repo.resolve(&branch.reference())? } else { None };
        tip.ok_or_else(|| {
            Error::new(
                Code::UnknownBase,
                format!("there is no local branch {:?} to merge into", branch.0),
            )
            .hint("name another with --into, or make it with `git branch NAME`")
        })
    }
}
