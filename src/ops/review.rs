//! Has a fresh agent judge a checked commit.

use std::time::Duration;

use super::helper_job::HelperRequest;
use super::routing::Router;
use super::{Fleet, View};
use crate::briefs;
use crate::error::{Context, Result};
use crate::git::Repo;
use fleet_model::text::Excerpt;
use fleet_model::{Choices, Evidence, HelperJob, MessageId, Role, RunSettings, Task, limits};

impl Fleet {
    /// Returns once the reviewer has started.
    pub fn review(&self, task: &Task, asked: &Choices, time: Option<Duration>) -> Result<View> {
        let (task, lock) = self.lock_task(task.id)?;
        let view = self.view(task)?;
        let task = &view.task;
        let is_busy = task.running_helper().is_none() && task.why_not_idle().is_some();
        let evidence = match view.evidence().filter(|it| it.rejection.is_none()) {
            _ if task.retirement().is_some() || task.is_merged() || is_busy => {
                Err(format!("it is {}", task.state()))
            }
            _ if task.is_merging() => Err("it is being merged".into()),
            evidence => evidence.ok_or_else(|| view.why_unproven().unwrap_or_default()),
        };
        let evidence = match evidence {
            Ok(evidence) => evidence,
            Err(reason) => return self.refuse(task.clone(), reason),
        };
        let is_open = asked.agent.is_none() && asked.profile.is_none();
        let asked = match task.run.settings.as_ref().filter(|_| is_open) {
            Some(RunSettings { reviewer: Choices { agent, profile, .. }, .. }) => {
                Choices { agent: agent.clone(), profile: profile.clone(), ..asked.clone() }
            }
            None => asked.clone(),
        };
        let router = Router::for_review(self.users_config()?, &task.spec, &asked)?;
        let request = HelperRequest {
            role: Role::Review,
            spec: &task.spec,
            head: evidence.head.clone(),
            brief: self.review_brief(task, evidence)?,
            time: time.unwrap_or(router.config.review_timeout),
            router,
        };
        self.view(self.start_helper(task, request, &lock)?)
    }

    /// The builder's replies, and what earlier reviewers found, are left out on purpose.
    fn review_brief(&self, task: &Task, evidence: &Evidence) -> Result<String> {
        let asked = self.all_asked(task)?;
        let repo = Repo::from(&task.spec.repo);
        let from = repo.fork_point(&task.spec, &evidence.head)?;
        let mut diff = Excerpt::new(limits::DIFF);
        diff.push(&repo.diff(&from, &evidence.head, &["--stat", "--patch"])?);
        Ok(briefs::review(&task.spec, asked, evidence, &from, &diff.finish()))
    }

    /// The user's own words, in the brief and in each follow-up.
    pub(super) fn all_asked(&self, task: &Task) -> Result<Vec<String>> {
        let words = |message: &MessageId| {
            let path = self.task_dir(task).message(*message);
            Ok(briefs::own_words(&std::fs::read_to_string(&path).at("read", &path)?).into())
        };
        [MessageId::BRIEF]
            .iter()
            .chain(&task.messages.followups)
            .filter(|message| **message >= task.messages.asked_from)
            .map(words)
            .collect()
    }

    /// The latest review that has ended, and the reviewer's whole reply.
    pub fn findings<'a>(&self, task: &'a Task) -> Result<Option<(&'a HelperJob, Option<String>)>> {
        let mut reviews = task
            .helpers
            .latest
            .iter()
            .chain(&task.helpers.review)
            .filter(|it| it.role == Role::Review);
        let ended = reviews.find_map(|review| Some((review, review.end.as_ref()?.event)));
        ended.map(|(review, end)| Ok((review, self.helper_reply(end)?))).transpose()
    }
}
