//! Starts a judge: a fresh agent that chooses among attempts that fleet cannot tell apart.

use fleet_model::{Choices, Finalist, Letter, Role, Task, limits};
use uuid::Uuid;

use super::helper::{HelperRequest, start_helper};
use super::reviewer::with_runs_reviewer;
use crate::briefs::{self, JudgedAttempt};
use crate::error::Result;
use crate::git::Repo;
use crate::ops::accounts::Router;
use crate::ops::context::Context;
use crate::ops::lookup;
use crate::ops::recovery::lock_task;

/// Starts a judge for two or more attempts, each with its commit. The first of them holds the job.
/// `asked` chooses the judge's agent, as it does a reviewer's.
pub fn start_judge(cx: &Context, finalists: &[(&Task, Finalist)], asked: &Choices) -> Result<()> {
    let (holder, lock) = lock_task(cx, finalists[0].0.id)?;
    let repo = Repo::new(&holder.spec.repo, cx.env());
    let mut shuffled: Vec<_> = finalists.iter().collect();
    shuffled.sort_by_cached_key(|_| Uuid::new_v4());
    let mut shown = Vec::new();
    for (index, (task, Finalist { head, .. })) in shuffled.iter().enumerate() {
        let from = repo.fork_point(&task.spec, head)?;
        let diff = repo.diff_excerpt(&from, head, limits::DIFF / finalists.len())?;
        let doubts = task.open_doubts_at(Some(head)).into_iter().map(|it| it.detail.clone());
        shown.push(JudgedAttempt { letter: Letter(index), diff, doubts: doubts.collect() });
    }
    // A follow-up went to one attempt only, so the judge is given the brief that all of them had.
    let brief = lookup::user_messages(&cx.ledger, &holder)?.into_iter().next().unwrap_or_default();
    let asked = with_runs_reviewer(&holder, asked);
    let router =
        Router::for_review(&holder.machine(), cx.users_config()?, &holder.spec, &asked, cx.env())?;
    let request = HelperRequest {
        role: Role::Review,
        spec: &holder.spec,
        head: holder.spec.base.clone(),
        brief: briefs::judge(&brief, shown),
        doubts: Vec::new(),
        finalists: shuffled.into_iter().map(|(_, finalist)| finalist.clone()).collect(),
        time_limit: router.config.review_timeout,
        router,
    };
    start_helper(cx, &holder, request, &lock).map(drop)
}
