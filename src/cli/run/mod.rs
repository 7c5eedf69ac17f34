mod outcome;

use crate::home::StateDir;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};

use self::outcome::{conclude, print_dry_run};
use super::exit::Exit;
use super::render::progress::RunDisplay;
use super::render::{Out, note};
use crate::config::plan;
use crate::error::{Code, Error, Result};
use crate::ops::context::{self};
use crate::ops::run::{self, Overrides};
use crate::ops::tickets::{self, TicketQuery};
use crate::ops::{landing, lookup, spawn};
use fleet_model::{Branch, Choices, LandBy, Number, schedule};

/// Take a plan, or the tasks already spawned, through checks and review to a merged branch
#[derive(clap::Args)]
pub struct Args {
    /// A TOML file of tasks [default: the tasks in the table]
    #[arg(group = "work")]
    plan: Option<PathBuf>,
    /// Work these GitHub tickets; with no number, all that have the label
    #[arg(long, value_name = "N", num_args = 0.., value_parser = ticket_number, group = "work")]
    issues: Option<Vec<Number>>,
    /// The label of tickets that are ready
    #[arg(long, requires = "issues", default_value = tickets::READY, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    label: String,
    /// Give workers everyone's comments, not only the author's and collaborators'
    #[arg(long, requires = "issues")]
    all_comments: bool,
    /// The agent that works the tickets
    #[arg(long, requires = "issues")]
    agent: Option<String>,
    /// How work lands: a local `merge`, or a `pr` [default: the plan's, else merge]
    #[arg(long, value_name = "HOW", value_parser = PossibleValuesParser::new(["merge", "pr"]).try_map(|how| how.parse::<LandBy>()), hide_possible_values = true)]
    land: Option<LandBy>,
    /// Merge each pull request once its CI is green
    #[arg(long)]
    merge: bool,
    /// How many tasks may be at work at once
    #[arg(long, value_name = "N", default_value_t = NonZeroUsize::new(schedule::DEFAULT_JOBS).unwrap())]
    jobs: NonZeroUsize,
    /// Give a task a new repair budget; may be repeated
    #[arg(long, value_name = "NAME")]
    retry: Vec<String>,
    /// The branch to merge into [default: the plan's, else the one checked out at the first run]
    #[arg(long, value_name = "BRANCH")]
    into: Option<String>,
    /// Make one commit of each task, in place of a merge commit
    #[arg(long)]
    squash: bool,
    /// The agent that reviews
    #[arg(long, value_name = "AGENT")]
    reviewer: Option<String>,
    /// Merge on the checks alone
    #[arg(long, conflicts_with = "reviewer")]
    no_review: bool,
    /// One more check for each task that is not merged yet; may be repeated
    #[arg(long = "check", value_name = "CMD")]
    checks: Vec<String>,
    /// Draw the graph with each task's profile, print the plan's digest, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Run only if the plan still has the digest that --dry-run printed
    #[arg(long, value_name = "DIGEST")]
    approval: Option<String>,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let mut caller = super::caller::this_process()?;
        context::refuse_workers(&caller, "drive a run")?;
        let mut plan =
            self.plan.as_deref().map(|path| plan::read(path, &caller.env)).transpose()?;
        let mut progress = RunDisplay::new(&caller.env);
        if progress.is_live {
            caller.progress = progress.warning_sink();
        }
        let cx = if self.dry_run {
            out.read_only_context()?
        } else {
            super::caller::open_context(caller, StateDir::drivers_log)?
        };
        cx.freeze_project_settings()?;
        let seat = (!self.dry_run).then(|| context::lock_run(&cx)).transpose()?;
        let Self { squash, no_review, reviewer, checks, .. } = self;
        let overrides = Overrides {
            into: self.into.map(Branch),
            land: self.land,
            squash,
            no_review,
            reviewer,
            checks,
        };
        let mut left_out = Vec::new();
        if let Some(numbers) = self.issues {
            seat.iter().try_for_each(|_| tickets::update_all_tickets(&cx))?;
            let choices = Choices { agent: self.agent, ..Choices::default() };
            let found = tickets::plan_of_tickets(
                &cx,
                &TicketQuery {
                    numbers,
                    label: self.label,
                    all_comments: self.all_comments,
                    choices,
                },
            )?;
            (plan, left_out) = (Some(found.0), found.1);
        }
        let run_tasks = match plan {
            Some(plan) => run::tasks_of_plan(&cx, plan, &overrides)?,
            None => run::tasks_of_spawned(&cx, &overrides)?,
        };
        if self.approval.is_some_and(|approved| approved != run_tasks.digest) {
            return Err(Error::new(
                Code::PlanChanged,
                "the plan has changed since it was approved",
            )
            .hint("look at it again with --dry-run, which prints its digest"));
        }
        if let Some(name) = self
            .retry
            .iter()
            .find(|name| !run_tasks.members.iter().any(|it| it.task.name().as_str() == *name))
        {
            return Err(Error::new(
                Code::UnknownTask,
                format!("this run has no task named {name:?} to retry"),
            )
            .hint("`fleet status` lists them"));
        }
        run_tasks.prompt_warnings.iter().for_each(|warning| note(&format!("warning: {warning}")));
        if let Some(member) = run_tasks.members.iter().find(|it| !it.task.spec.has_branch()) {
            spawn::project_warnings(&cx, &member.task.spec)?
                .iter()
                .for_each(|warning| note(&format!("warning: {warning}")));
        }
        let Some(seat) = seat else {
            print_dry_run(&run_tasks, &left_out, out);
            return Ok(Exit::Success);
        };
        let ids = run::register(&cx, run_tasks)?;
        self.retry
            .iter()
            .try_for_each(|name| landing::retry(&cx, &lookup::find_task(&cx, name)?))?;
        let ending = run::drive(
            &cx,
            &ids,
            run::run_policy(&cx, self.jobs.get(), self.merge)?,
            &mut progress,
            &seat,
        )?;
        progress.clear();
        Ok(conclude(&ending, &left_out, out))
    }
}

pub fn ticket_number(text: &str) -> std::result::Result<Number, String> {
    text.trim_start_matches('#').parse().map_err(|_| "a ticket is a number, such as 12".into())
}
