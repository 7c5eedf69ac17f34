//! Which tasks a run has, and what the ledger must record for that. Every mistake is found here,
//! before anything is written.

use std::collections::HashSet;

use jiff::Timestamp;

use crate::config::Config;
use crate::config::plan::{Item, Plan};
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::ledger::Enrolee;
use crate::model::*;
use crate::ops::Fleet;
use crate::ops::routing::Router;
use crate::ops::spawn::acceptance;
use crate::text::digest;

/// The flags, which beat the plan.
#[derive(Default)]
pub struct Overrides {
    pub into: Option<Branch>,
    pub land: Option<Land>,
    pub squash: bool,
    pub no_review: bool,
    pub reviewer: Option<String>,
    pub checks: Vec<String>,
}

impl Overrides {
    fn apply(&self, course: &mut Course) {
        course.into = self.into.clone().unwrap_or(course.into.clone());
        course.land = self.land.unwrap_or(course.land);
        course.squash |= self.squash;
        course.review &= !self.no_review;
        if self.reviewer.is_some() {
            course.reviewer = Choices { agent: self.reviewer.clone(), ..Choices::default() };
        }
    }
}

#[derive(Default)]
pub struct Roster {
    pub members: Vec<Member>,
    /// Of everything that decides what the workers are told, and how their work is judged.
    pub digest: String,
    /// The agents that can stop at a permission prompt.
    pub may_ask: Vec<AgentKind>,
    /// Planned by an earlier run of this plan, and no longer in it.
    dropped: Vec<Task>,
}

pub struct Member {
    /// As it will be once it is enrolled.
    pub task: Task,
    is_new: bool,
    events: Vec<Event>,
}

impl Member {
    fn of(mut task: Task, is_new: bool, events: Vec<Event>) -> Self {
        events.iter().for_each(|event| task.apply(event, Cursor::default(), Timestamp::now()));
        Self { task, is_new, events }
    }
}

impl Fleet {
    pub fn roster_of_spawned(&self, overrides: &Overrides) -> Result<Roster> {
        let mut tasks = self.tasks(&[], false)?;
        tasks.retain(|task| task.spec.headless.is_none() && !task.is_of_goal());
        let mut members = Vec::new();
        for task in tasks {
            let into = self.target_of(&task, overrides.into.as_ref())?;
            let mut course =
                task.course.clone().unwrap_or_else(|| Course::new(Source::Spawned, into));
            overrides.apply(&mut course);
            let events = Vec::from_iter(enrolment(&task, course));
            members.push(Member::of(task, false, events));
        }
        let terms: Vec<_> = members.iter().map(|it| (it.task.name(), &it.task.course)).collect();
        if overrides.land == Some(Land::Pr) {
            self.hub()?;
        }
        let digest = digest(&serde_json::json!(terms).to_string());
        self.vet(Roster { digest, members, ..Roster::default() })
    }

    pub fn roster_of_plan(
        &self,
        Plan { into, mut items }: Plan,
        overrides: &Overrides,
    ) -> Result<Roster> {
        let (git_dir, config) = (&self.repo()?.git_dir, self.config()?);
        let source = items.first().map(|item| item.course.source.clone());
        let mut earlier = self.ledger.tasks(Some(git_dir), true)?;
        earlier.retain(|task| {
            task.course
                .as_ref()
                .zip(source.as_ref())
                .is_some_and(|(it, source)| it.source.is_beside(source))
        });
        // Once all of a plan is merged, the same file may be used for another branch.
        let is_unfinished =
            earlier.iter().any(|task| task.retirement().is_none() && !task.is_merged());
        let first_runs =
            earlier.iter().rev().filter(|task| is_unfinished || is_among(task, &items));
        let into = match overrides
            .into
            .clone()
            .or(into)
            .or(first_runs.filter_map(|it| it.course.as_ref()).map(|it| it.into.clone()).next())
        {
            Some(into) => into,
            None => self.callers_branch()?,
        };
        let land = overrides.land.or(items.first().map(|item| item.course.land));
        let (tip, base) =
            match land.filter(|land| *land == Land::Pr).map(|_| self.hub()).transpose()? {
                Some((hub, _)) => (self.tracked_tip(&hub.remote, &into)?, into.on(&hub.remote)),
                None => (self.tip_of(&into)?, into.reference()),
            };
        for Item { order, course, .. } in &mut items {
            course.into = into.clone();
            overrides.apply(course);
            order.checks.extend(overrides.checks.iter().cloned());
            order.base.get_or_insert_with(|| base.clone());
        }
        let specs = self.forecast(&items, &config)?;
        let terms: Vec<_> = items
            .iter()
            .map(|it| (&it.order, Course { source: Source::Spawned, ..it.course.clone() }))
            .collect();
        let digest = digest(&serde_json::json!([terms, config.checks, config.setup]).to_string());

        let names: HashSet<_> = items.iter().map(|item| item.name.clone()).collect();
        earlier.retain(|task| task.phase == Phase::Planned && !names.contains(task.name()));
        let members =
            items.into_iter().zip(specs).map(|(item, spec)| self.member(item, spec, &tip));
        self.vet(Roster {
            digest,
            members: members.collect::<Result<_>>()?,
            dropped: earlier,
            ..Roster::default()
        })
    }

    /// Each item's spec, as far as it can be told now. Git and the agents are asked once for all
    /// the items that are alike.
    pub(in crate::ops) fn forecast(&self, items: &[Item], config: &Config) -> Result<Vec<Spec>> {
        let kind = |it: &Order| (it.choices.clone(), it.base.clone(), it.push, it.runner);
        let mut specs = vec![None; items.len()];
        for (first, item) in items.iter().enumerate() {
            if specs[first].is_some() {
                continue;
            }
            let alike: Vec<_> = (first..items.len())
                .filter(|&it| kind(&items[it].order) == kind(&item.order))
                .collect();
            let resolve = || {
                let router = Router::new(self.config()?, &item.order.choices)?;
                let agents = self.foresee(&router, alike.len())?;
                Ok((self.specify(&item.order, &router, agents[0].clone())?, agents))
            };
            let (spec, agents) = resolve().map_err(|error| item.blame(error))?;
            for (index, agent) in alike.into_iter().zip(agents) {
                let item = &items[index];
                let acceptance =
                    acceptance(&item.order, config).map_err(|error| item.blame(error))?;
                specs[index] = Some(Spec {
                    name: item.name.clone(),
                    branch: Branch::default(),
                    acceptance,
                    agent,
                    ..spec.clone()
                });
            }
        }
        Ok(specs.into_iter().flatten().collect())
    }

    fn member(&self, item: Item, spec: Spec, tip: &CommitId) -> Result<Member> {
        let planned =
            Event::Planned { spec: Box::new(spec.clone()), order: Box::new(item.order.clone()) };
        let fresh = || {
            let mut branch = item.order.branch.iter().map(|name| Branch(name.clone()));
            branch
                .try_for_each(|branch| self.ensure_new(&branch))
                .map_err(|error| item.blame(error))?;
            let task = Task::planned(TaskId::default(), spec.clone(), Timestamp::now());
            Ok(Member::of(
                task,
                true,
                vec![planned.clone(), Event::Enrolled(Box::new(item.course.clone()))],
            ))
        };
        let Some(task) = self.ledger.find(&spec.repo.git_dir, item.name.as_str())? else {
            return fresh();
        };
        let is_same =
            task.course.as_ref().is_some_and(|it| it.source.is_same_task(&item.course.source));
        let mut events = Vec::from_iter(enrolment(&task, item.course.clone()));
        if let Some(retirement) = task.retirement() {
            let work = task
                .landing
                .as_ref()
                .and_then(Landing::commit)
                .or(retirement.head.as_ref().filter(|_| !retirement.abandoned));
            // A ticket that is open and ready after it was closed is wanted again.
            let is_reopened = task.ticket().is_some() && task.is_merged() && !task.owes_post();
            let is_merged_elsewhere = task.is_merged() && task.pull.is_some();
            let has_landed = |work: &&CommitId| {
                is_same
                    && !is_reopened
                    && (is_merged_elsewhere
                        || Repo::from(&spec.repo).is_ancestor(work, tip).unwrap_or(false))
            };
            let Some(work) = work.filter(has_landed) else { return fresh() };
            let by_hand = Landing {
                head: work.clone(),
                into: item.course.into.clone(),
                stage: Stage::Merged(tip.clone()),
            };
            events = if task.is_merged() { Vec::new() } else { by_hand.into_events() };
        } else if task.phase == Phase::Planned {
            if self.order_of(&task)? != item.order {
                events.insert(0, planned);
            }
        } else if !is_same {
            let (name, state) = (task.name(), task.state());
            let error = Error::new(
                Code::NameInUse,
                format!("a task of that name is {state}, from another brief"),
            );
            return Err(item.blame(error.hint(format!(
                "rename one of them, or retire the old one with `fleet retire {name}`"
            ))));
        }
        let is_held = task.is_parked() || task.post.withheld.is_some();
        events.extend((is_held && !task.owes_post()).then_some(Event::TicketReady));
        Ok(Member::of(task, false, events))
    }

    fn vet(&self, mut roster: Roster) -> Result<Roster> {
        let (mut reviewers, mut agents) = (Vec::new(), Vec::new());
        for Member { task, .. } in roster.members.iter().filter(|it| !it.task.is_merged()) {
            let Some(course) = &task.course else { continue };
            if !course.review && task.spec.acceptance.checks.is_empty() {
                return Err(Error::new(
                    Code::BadPlan,
                    format!(
                        "{} has neither checks nor a review, so nothing would test its work",
                        task.name()
                    ),
                )
                .hint("give it a check, or leave the review on"));
            }
            agents.push(task.spec.agent.kind.clone());
            let reviewer = (&course.reviewer, &task.spec.asked);
            if course.review && !reviewers.contains(&reviewer) {
                reviewers.push(reviewer);
                let router =
                    Router::for_review(self.users_config()?, &task.spec, &course.reviewer)?;
                agents.extend(self.foresee(&router, 1)?.into_iter().map(|agent| agent.kind));
            }
        }
        for kind in agents.into_iter().filter(AgentKind::can_stop_to_ask) {
            if !roster.may_ask.iter().any(|known| known.permission_mode() == kind.permission_mode())
            {
                roster.may_ask.push(kind);
            }
        }
        Ok(roster)
    }

    pub fn enrol(&self, roster: Roster) -> Result<Vec<TaskId>> {
        roster.dropped.iter().try_for_each(|task| self.retire(task, true).map(drop))?;
        let entry = |Member { task, is_new, mut events }| {
            // The person may have cleared the way since.
            events.extend(task.is_obstructed().then_some(Event::MergeCalledOff));
            (
                if is_new { Enrolee::New(Box::new(task.spec)) } else { Enrolee::Known(task.id) },
                events,
            )
        };
        self.ledger.enrol(roster.members.into_iter().map(entry).collect())
    }
}

fn enrolment(task: &Task, course: Course) -> Option<Event> {
    (task.course.as_ref() != Some(&course)).then(|| Event::Enrolled(Box::new(course)))
}

fn is_among(task: &Task, items: &[Item]) -> bool {
    let is_same = |item: &Item| {
        task.course.as_ref().is_some_and(|it| it.source.is_same_task(&item.course.source))
    };
    items.iter().any(|item| item.name == *task.name() && is_same(item))
}
