//! Remembers the commit that a task was at when each of its turns ended.

use std::fs;

use fleet_model::text::counted;
use fleet_model::{CommitId, Task, TurnId};
use fleet_process::Environment;

use crate::error::{Code, Error, IoContext, Result};
use crate::git::Repo;
use crate::home::TaskDir;
use crate::ops::context::{Context, View};
use crate::system::files;

/// Records the tip of the task's branch as the result of `turn`.
pub fn remember_turn(env: &Environment, dir: &TaskDir, task: &Task, turn: TurnId) -> Result<()> {
    let Some(tip) = Repo::new(&task.spec.repo, env).resolve(&task.spec.branch.reference())? else {
        return Ok(());
    };
    files::make_parent(&dir.turn_end(turn))?;
    files::replace(&dir.turn_end(turn), &tip.0)
}

/// The commit to compare with for the changes after `turn`, where turn 0 is the task's start. If the
/// task has taken in commits of its target since, the result has those too.
pub fn commit_after_turn(
    cx: &Context,
    View { task, head, .. }: &View,
    turn: TurnId,
) -> Result<CommitId> {
    let (name, repo) = (task.name(), Repo::new(&task.spec.repo, cx.env()));
    let latest = task.session.turn.as_ref();
    let ended = latest.map_or(0, |it| it.id.0 - u32::from(it.end.is_none()));
    if turn.0 > ended {
        let problem = format!("{name} has finished {}", counted(ended as usize, "turn"));
        return Err(
            Error::new(Code::BadInput, problem).hint("name one of those, or 0 for its start")
        );
    }
    let path = cx.ledger.task_dir(task).turn_end(turn);
    let recorded = files::none_if_missing(fs::read_to_string(&path)).at("read", &path)?;
    let commit = match recorded.filter(|id| !id.is_empty()) {
        Some(id) => repo.resolve(&id)?,
        None if turn.0 == 0 => Some(task.spec.first_commit().clone()),
        // The host records the commit just after the turn's end.
        None => head.clone().filter(|_| latest.is_some_and(|it| it.id == turn)),
    };
    let (Some(commit), Some(head)) = (commit, head) else {
        let problem = format!("the commit that {name} was at after turn {turn} is not known");
        return Err(Error::new(Code::BadInput, problem).hint("leave out --since-turn"));
    };
    repo.brought_up_to(&commit, &repo.fork_point(&task.spec, head)?)
}
