//! Records that a person has finished a ticket. It is their word, and no evidence.

use super::tickets::{self, READY, TicketQuery};
use super::{Fleet, View};
use crate::error::{Code, Error, Result};

use crate::github::GitHub;
use crate::ledger::TaskEntry;
use fleet_model::text::some_of;
use fleet_model::{Branch, Choices, CommitId, Event, Landing, MergeStage, Number, Phase, Task};

impl Fleet {
    pub fn reconcile(
        &self,
        number: Number,
        commit: Option<&str>,
        into: Option<Branch>,
    ) -> Result<View> {
        super::refuse_workers("reconcile a ticket")?;
        let known =
            self.task_of_ticket(number)?.map(|task| self.recover(task)).transpose()?.flatten();
        let usual = known
            .as_ref()
            .and_then(|task| task.run.settings.as_ref())
            .map(|settings| settings.into.clone());
        let into = into.or(usual).map_or_else(|| self.callers_branch(), Ok)?;
        let task = match known {
            Some(task) if task.is_reconciled() && commit.is_none() => task,
            Some(task) if task.is_merged() && !task.is_reconciled() => {
                return self.refuse(task, "it is merged already");
            }
            Some(task) if let Some(reason) = task.why_not_idle() => {
                return self.refuse(task, reason);
            }
            known => {
                let commit = self.finishing_commit(number, commit, &into)?;
                let task = known.map_or_else(|| self.task_for(number, &into), Ok)?;
                let (task, _lock) = self.lock_task(task.id)?;
                let head = self.view(task.clone())?.head.unwrap_or(commit.clone());
                let events =
                    Landing { head, into, stage: MergeStage::Reconciled(commit) }.into_events();
                let task = self.ledger.update(task.id, |_| Ok(events))?;
                if task.phase == Phase::Planned { self.mark_retired(&task, false)? } else { task }
            }
        };
        self.view(self.update_ticket(&task)?)
    }

    /// The one that was named, else the only one that names the ticket. It has to be in the target.
    fn finishing_commit(
        &self,
        number: Number,
        named: Option<&str>,
        into: &Branch,
    ) -> Result<CommitId> {
        let repo = self.repo()?;
        let tracked = self.github_remote().and_then(|remote| self.tracked_tip(&remote, into));
        let tips: Vec<_> = match (self.tip_of(into), tracked) {
            (Err(error), Err(_)) => return Err(error),
            (local, tracked) => local.into_iter().chain(tracked).collect(),
        };
        let mut found = Vec::new();
        for tip in &tips {
            match named.map(|name| self.callers_checkout()?.base(name)).transpose().map_err(
                |error| Error { message: error.message.replace("the base ", ""), ..error },
            )? {
                Some(named) => {
                    found.extend(repo.is_ancestor(&named.commit, tip)?.then_some(named.commit))
                }
                None => found.extend(repo.commits_naming(number, tip)?),
            }
        }
        found.sort_by(|one, other| one.0.cmp(&other.0));
        found.dedup();
        let problem = match (&found[..], named) {
            ([commit], _) => return Ok(commit.clone()),
            (_, Some(named)) => format!("{named} is not in {into}"),
            ([], None) => format!("no commit in {into} names #{number}"),
            _ => format!(
                "several commits in {into} name #{number}: {}",
                some_of(&found.iter().map(CommitId::short).collect::<Vec<_>>())
            ),
        };
        Err(Error::new(Code::BadInput, problem)
            .hint("give the commit that finished it with --commit, and its branch with --into"))
    }

    /// A ticket that fleet never worked needs a task, to hold the record.
    fn task_for(&self, number: Number, into: &Branch) -> Result<Task> {
        let (github_repo, _) = self.github_repo()?;
        let github = GitHub::reader(&github_repo);
        let wanted = TicketQuery {
            numbers: Vec::new(),
            label: READY.into(),
            all_comments: false,
            choices: Choices::default(),
        };
        let ticket = tickets::ticket_of(&github.issue(number)?, &github, &github.login()?, &wanted);
        let mut item = tickets::item_of(ticket, String::new(), &wanted.choices);
        item.settings.into = into.clone();
        let spec = self.preview_specs(std::slice::from_ref(&item), &self.config()?)?.remove(0);
        let planned = Event::Planned { spec: Box::new(spec.clone()), order: Box::new(item.order) };
        let events = vec![planned, Event::Enrolled(Box::new(item.settings))];
        self.ledger.task(self.ledger.register(vec![(TaskEntry::New(Box::new(spec)), events)])?[0])
    }
}
