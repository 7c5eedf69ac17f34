//! Checks all that a goal needs, and then makes its branch and its tasks.

use std::time::Duration;

use jiff::Timestamp;

use super::goal_of;
use crate::config::plan::Item;
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::ledger::Enrolee;
use crate::model::goal::{GoalEvent, Seat, Terms};
use crate::model::{Branch, Choices, Course, Cursor, Event, Order, Source, Task, TaskId};
use crate::ops::Fleet;
use crate::ops::routing::Router;
use crate::ops::run::DriverSeat;
use crate::system::files;
use crate::text::one_line;

const MOST_IMPLEMENTERS: usize = 16;
/// For builds, logs and the agents' records.
const SPARE_DISK: u64 = 512 << 20;
const WORDS_IN_BRANCH: usize = 5;

pub struct Wish {
    pub text: String,
    pub advisor: Option<String>,
    /// With none, one of the default agent.
    pub implementers: Vec<String>,
    pub reviewer: Option<String>,
    pub checks: Vec<String>,
    pub rounds: Option<u32>,
    pub time: Option<Duration>,
    pub checkpoint: Option<String>,
    pub relay: bool,
    pub base: Option<String>,
    pub branch: Option<Branch>,
    pub ignores_disk: bool,
}

/// Each seat's task as it will be, the advisor's first, and the events that make it so.
pub struct Blueprint {
    pub seats: Vec<(Seat, Task, Vec<Event>)>,
    /// What is left of the last goal.
    predecessors: Vec<Task>,
}

impl Fleet {
    /// Changes nothing.
    pub fn design_goal(&self, wish: Wish) -> Result<Blueprint> {
        if wish.implementers.len() > MOST_IMPLEMENTERS {
            let problem = format!(
                "{} implementers were named, and a goal has at most {MOST_IMPLEMENTERS}",
                wish.implementers.len()
            );
            return Err(Error::new(Code::TooMany, problem)
                .hint("for many tasks that are known beforehand, write a plan"));
        }
        self.fix_project()?;
        let (predecessors, config) = (self.predecessors()?, self.config()?);
        let agents = if wish.implementers.is_empty() {
            vec![None]
        } else {
            wish.implementers.into_iter().map(Some).collect()
        };
        let implementers: Vec<_> = (1..=agents.len()).map(Seat::implementer).collect();
        let branch = match wish.branch {
            Some(branch) => self.ensure_new(&branch).map(|()| branch)?,
            None => self.branch_for(&wish.text)?,
        };
        let reviewer = Choices { agent: wish.reviewer, ..Choices::default() };
        let course = Course {
            review: reviewer.agent.is_some(),
            reviewer,
            ..Course::new(Source::Goal, branch.clone())
        };
        let seats: Vec<_> = [Seat::advisor()].into_iter().chain(implementers.clone()).collect();
        let item = |(seat, agent): (&Seat, Option<String>)| {
            let (name, text) = (
                seat.task_name(),
                if seat.is_advisor() { wish.text.clone() } else { String::new() },
            );
            let choices = Choices { agent, ..Choices::default() };
            let order = Order {
                name: name.to_string(),
                text,
                choices,
                base: wish.base.clone(),
                checks: wish.checks.clone(),
                no_commit: true,
                ..Order::default()
            };
            Item { name, order, course: course.clone(), origin: format!("the {seat}") }
        };
        let items: Vec<_> =
            seats.iter().zip([wish.advisor].into_iter().chain(agents)).map(item).collect();
        let specs = self.forecast(&items, &config)?;
        if course.review {
            self.foresee(
                &Router::for_review(self.users_config()?, &specs[1], &course.reviewer)?,
                1,
            )?;
        }
        if !wish.ignores_disk {
            // A merge and a review each take a checkout too.
            self.ensure_room(
                (seats.len() as u64 + 2) * self.repo()?.bytes_in(&specs[0].base)? + SPARE_DISK,
            )?;
        }
        let deadline = wish.time.and_then(|time| Timestamp::now().checked_add(time).ok());
        let (title, base) = (one_line(&wish.text, 200), specs[0].base.clone());
        let terms = Terms {
            title,
            branch: branch.clone(),
            base,
            implementers,
            rounds: wish.rounds,
            deadline,
            relay: wish.relay,
        };
        let begun: Vec<_> = [GoalEvent::Begun(terms)]
            .into_iter()
            .chain(wish.checkpoint.map(GoalEvent::Armed))
            .map(Event::Goal)
            .collect();
        let mut blueprint = Blueprint { seats: Vec::new(), predecessors };
        for ((seat, Item { name, order, course, .. }), spec) in
            seats.into_iter().zip(items).zip(specs)
        {
            if !blueprint.predecessors.iter().any(|task| *task.name() == name) {
                self.ledger.ensure_free(&spec.repo.git_dir, &name)?;
            }
            let planned = Event::Planned {
                spec: Box::new(spec.clone()),
                order: Box::new(Order { base: Some(branch.reference()), ..order }),
            };
            let events = if seat.is_advisor() {
                [&begun[..], &[planned]].concat()
            } else {
                vec![Event::Enrolled(Box::new(course)), planned]
            };
            let mut task = Task::planned(TaskId::default(), spec, Timestamp::now());
            events.iter().for_each(|event| task.apply(event, Cursor::default(), Timestamp::now()));
            blueprint.seats.push((seat, task, events));
        }
        Ok(blueprint)
    }

    pub fn begin_goal(
        &self,
        Blueprint { seats, predecessors }: Blueprint,
        _held: &DriverSeat,
    ) -> Result<()> {
        for task in &predecessors {
            self.retire(task, !task.spec.has_branch())?;
            if let Some(last) =
                task.goal.as_ref().filter(|last| last.tip != last.terms.base && !task.is_merged())
            {
                self.say(format!(
                    "The last goal is retired. fleet has not landed its work, which stays on {}.",
                    last.terms.branch
                ));
            }
        }
        let Terms { branch, base, .. } = &goal_of(&seats[0].1).terms;
        let repo = Repo::from(&seats[0].1.spec.repo);
        repo.keep(&branch.reference(), base)?;
        let entries = seats
            .iter()
            .map(|(_, task, events)| (Enrolee::New(Box::new(task.spec.clone())), events.clone()));
        self.ledger
            .enrol(entries.collect())
            .inspect_err(|_| drop(repo.delete_branch_at(branch, base)))
            .map(drop)
    }

    /// They give up their names, if that loses nothing.
    fn predecessors(&self) -> Result<Vec<Task>> {
        if let Some(goal) = self.find_advisor()?.as_ref().and_then(Task::live_goal) {
            let error = Error::new(
                Code::Busy,
                format!("this repository has a goal that has not ended: {}", goal.terms.title),
            );
            return Err(error.hint("see `fleet goal status`; `fleet goal resume` continues one with no driver, and `fleet goal abort` ends it"));
        }
        let mut tasks = self.tasks(&[], false)?;
        tasks.retain(Task::is_of_goal);
        for view in self.assess(tasks.clone())?.iter().filter(|view| view.task.spec.has_branch()) {
            if let (Some(why), name) = (&view.refusal, view.task.name()) {
                let error = Error::new(
                    Code::Busy,
                    format!("{name}, of the last goal, has work that is not merged: {why}"),
                );
                return Err(error.hint(format!("see `fleet diff {name}`; `fleet retire {name} --abandon` saves it and frees the name")));
            }
        }
        Ok(tasks)
    }

    fn branch_for(&self, goal: &str) -> Result<Branch> {
        let words = goal
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| (1..=30).contains(&word.len()))
            .take(WORDS_IN_BRANCH);
        let stem =
            ["fleet/for"].into_iter().chain(words).collect::<Vec<_>>().join("-").to_lowercase();
        let (mut branch, mut nth) = (Branch(stem.clone()), 1);
        while self.repo()?.resolve(&branch.reference())?.is_some() {
            nth += 1;
            branch = Branch(format!("{stem}-{nth}"));
        }
        Ok(branch)
    }

    fn ensure_room(&self, needed: u64) -> Result<()> {
        let Some(free) = files::free_bytes(&self.home.worktrees).filter(|free| *free < needed)
        else {
            return Ok(());
        };
        let problem = format!(
            "the goal needs about {} MiB under {}, where {} MiB are free",
            needed >> 20,
            self.home.worktrees.display(),
            free >> 20
        );
        Err(Error::new(Code::LowDisk, problem).hint("free some with `fleet retire` or `fleet doctor --fix`, use fewer implementers, or pass --force"))
    }
}
