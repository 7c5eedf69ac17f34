//! `fleet run`: works out a run's tasks from a plan, from tickets or from the tasks already
//! spawned, and drives them until none can make progress.

mod continuation;
mod dry_run;
mod outcome;
mod tickets;

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use fleet_model::schedule::Bounds;
use fleet_model::{Branch, KindName, LandBy, RunLimits, Task, TaskName};

use self::outcome::Reporter;
use self::tickets::TicketArgs;
pub use self::tickets::issue_number;
use super::choices::{Attendance, Machines, Strictness};
use super::exit::Exit;
use super::render::progress::RunDisplay;
use super::render::{Out, warn, warn_all};
use super::{caller, terminal};
use crate::agents;
use crate::config::RunnerChoice;
use crate::config::{self, RunOptions, plan};
use crate::error::{Code, Error, Result};
use crate::home::StateDir;
use crate::ops::context::{self, Context};
use crate::ops::run::{self, Overrides, RunPolicy, RunTasks, WhenStuck};
use crate::ops::tickets::{Selection, update_all_tickets};
use crate::ops::{landing, lookup, spawn};

/// Take many tasks through checks, review, repairs and merge, without your help.
///
/// The tasks come from a plan file, from GitHub or Jira issues, or else are those that you have already
/// spawned. The command keeps running until no task can make progress, and then gives an account of
/// the run. On a terminal it also waits for the tasks that need you.
#[derive(clap::Args)]
pub struct Args {
    /// A plan: a TOML file of tasks and their dependencies [default: the tasks already spawned]
    #[arg(group = "work")]
    plan: Option<PathBuf>,
    #[command(flatten)]
    tickets: TicketArgs,
    /// The kind of work of every task that has not started, from [kinds] in config.toml [default: as triage or the plan says]
    #[arg(long, requires = "work")]
    kind: Option<KindName>,
    /// The program that hosts the panes of the tasks that have not started, as for `spawn`
    #[arg(long, requires = "work")]
    runner: Option<RunnerChoice>,
    /// How finished work reaches the target branch: `merge` for a local merge, or `pr` for a pull
    /// request [default: as the plan says, else merge]
    #[arg(long, value_name = "HOW", value_parser = land_parser(), hide_possible_values = true)]
    land: Option<LandBy>,
    /// Merge each pull request once its CI is green
    #[arg(long)]
    merge: bool,
    /// How many tasks may be at work at once; also how many may be running checks, and how many
    /// idle agents are kept alive [default: 4]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Wait while tasks need you, and go on once you have answered [default: on a terminal, without
    /// --json]
    #[arg(long, overrides_with = "no_stay")]
    stay: bool,
    /// End as soon as every task that is left needs you
    #[arg(long)]
    no_stay: bool,
    /// End the run and stop its agents after N minutes; the same command continues it
    #[arg(long, value_name = "N", value_parser = config::minutes)]
    minutes: Option<Duration>,
    /// End the run and stop its agents once they have used N tokens, counting input, cached input
    /// and output; the same command continues it
    #[arg(long, value_name = "N")]
    max_tokens: Option<NonZeroU64>,
    /// Try this task again, with its repair budget reset; may be repeated
    #[arg(long, value_name = "NAME")]
    retry: Vec<String>,
    /// The branch to merge into [default: as the plan says, else the branch that was checked out
    /// when the run first started]
    #[arg(long, value_name = "BRANCH")]
    into: Option<String>,
    /// Make one commit of each task, instead of a merge commit
    #[arg(long)]
    squash: bool,
    /// Put each task's commits on top of the target, with no merge commit
    #[arg(long, conflicts_with = "squash")]
    rebase: bool,
    /// How many tasks' merges may be tested together; with 1, each is tested alone [default: 16]
    #[arg(long, value_name = "N")]
    merge_batch: Option<NonZeroUsize>,
    /// The agent that reviews each task's work
    #[arg(long, value_name = "AGENT")]
    reviewer: Option<String>,
    /// Skip the review, and merge work once it passes its checks
    #[arg(long, conflicts_with = "reviewer")]
    no_review: bool,
    /// An extra shell command that each task not yet merged must pass; may be repeated
    #[arg(long = "check", value_name = "CMD")]
    checks: Vec<String>,
    #[command(flatten)]
    place: Machines,
    #[command(flatten)]
    attendance: Attendance,
    #[command(flatten)]
    strictness: Strictness,
    /// Change nothing; show the tasks with their dependencies and accounts, and a digest of the
    /// plan for --approval
    #[arg(long)]
    dry_run: bool,
    /// Run only if the plan is unchanged since --dry-run printed this digest
    #[arg(long, value_name = "DIGEST")]
    approval: Option<String>,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let mut caller = caller::this_process()?;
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
            caller::open_context(caller, StateDir::drivers_log)?
        };
        cx.freeze_project_settings()?;
        let lock = if self.dry_run { None } else { Some(context::lock_run(&cx)?) };

        let mut selection = None;
        if let Some(query) = self.tickets.query()? {
            if !self.dry_run {
                update_all_tickets(&cx)?;
            }
            plan = Some(
                selection.insert(Selection::read(&cx, &query)?).plan(&self.tickets.choices())?,
            );
        }
        let options = self
            .options()
            .or(plan.as_ref().map(|plan| plan.options).unwrap_or_default())
            .or(cx.config()?.run);
        let mut run_tasks = match plan {
            Some(plan) => run::tasks_of_plan(&cx, plan, &self.overrides())?,
            None => run::tasks_of_spawned(&cx, &self.overrides())?,
        };
        self.check_approval(&run_tasks)?;
        // Triage comes after these checks, since it spends tokens. The digest is that of the tickets as they were read.
        let mut untriaged = None;
        if let Some(selection) = &mut selection
            && self.tickets.wants_triage(&cx)?
        {
            if self.dry_run {
                untriaged = Some(tickets::preview_triage(&cx, selection)?);
            } else {
                self.tickets.triage(&cx, selection, options.jobs(), out)?;
            }
            let digest = run_tasks.digest;
            run_tasks = run::tasks_of_plan(
                &cx,
                selection.plan(&self.tickets.choices())?,
                &self.overrides(),
            )?;
            run_tasks.digest = digest;
        }
        let left_out = selection.map(|selection| selection.left_out).unwrap_or_default();
        let retried = self.tasks_to_retry(&run_tasks)?;
        print_warnings(&cx, &run_tasks)?;
        warn_of_uncounted_tokens(options, &run_tasks);

        // Only a dry run has no lock.
        let Some(lock) = lock else {
            dry_run::print(&run_tasks, &left_out, untriaged.as_deref(), out);
            return Ok(Exit::Success);
        };
        let ids = run::register(&cx, run_tasks)?;
        for name in &retried {
            landing::retry(&cx, &lookup::find_task(&cx, name.as_str())?)?;
        }
        let policy = self.policy(&cx, options, out)?;
        progress.when_stuck = policy.when_stuck;
        let mut reporter = Reporter { progress, left_out, command: self.continuation(), out };
        let result = run::drive(&cx, &ids, policy, &mut reporter, &lock)?;
        Ok(reporter.finish(&result))
    }

    /// Returns the flags that take precedence over the plan's and the configuration's options.
    fn options(&self) -> RunOptions {
        let Self { jobs, minutes, max_tokens, merge_batch, .. } = *self;
        let stay = (self.stay || self.no_stay).then_some(self.stay);
        RunOptions { jobs, stay, minutes, max_tokens, merge_batch }
    }

    fn policy(&self, cx: &Context, options: RunOptions, out: Out) -> Result<RunPolicy> {
        let mut configured = RunPolicy::configured(cx, Bounds::of_jobs(options.jobs()))?;
        configured.bounds.merge_batch = options.merge_batch.unwrap_or(cx.config()?.merge_batch);
        let stays = options.stay.unwrap_or_else(|| !out.json && terminal::has_person(cx.env()));
        Ok(RunPolicy {
            limits: RunLimits { time: options.minutes, tokens: options.max_tokens.map(u64::from) },
            when_stuck: if stays { WhenStuck::Stay } else { WhenStuck::End },
            merges: self.merge || configured.merges,
            ..configured
        })
    }

    /// Returns the flags that take precedence over the plan's own settings.
    fn overrides(&self) -> Overrides {
        Overrides {
            into: self.into.clone().map(Branch),
            land: self.land,
            squash: self.squash,
            rebase: self.rebase,
            no_review: self.no_review,
            reviewer: self.reviewer.clone(),
            checks: self.checks.clone(),
            unattended: self.attendance.unattended(),
            strict: self.strictness.strict(),
            command: self.continuation(),
            machines: self.place.machines.clone(),
            kind: self.kind.clone(),
            runner: self.runner,
            wants_digest: self.dry_run || self.approval.is_some(),
        }
    }

    /// Fails if `--approval` gives a digest other than the run's.
    fn check_approval(&self, run_tasks: &RunTasks) -> Result<()> {
        if self.approval.as_ref().is_some_and(|approved| *approved != run_tasks.digest) {
            return Err(Error::new(
                Code::PlanChanged,
                "the plan has changed since it was approved",
            )
            .hint("look at it again with --dry-run, which prints its digest"));
        }
        Ok(())
    }

    /// The tasks that `--retry` names. The name of a set of attempts stands for each of them.
    fn tasks_to_retry(&self, run_tasks: &RunTasks) -> Result<Vec<TaskName>> {
        let mut found = Vec::new();
        for name in &self.retry {
            let is_named = |task: &&Task| {
                task.name().as_str() == name
                    || task.spec.attempt_of.as_ref().is_some_and(|set| set.name.as_str() == name)
            };
            let before = found.len();
            found.extend(
                run_tasks
                    .members
                    .iter()
                    .map(|it| &it.task)
                    .filter(is_named)
                    .map(|it| it.name().clone()),
            );
            if found.len() == before {
                let problem = format!("this run has no task named {name:?} to retry");
                return Err(
                    Error::new(Code::UnknownTask, problem).hint("`fleet status` lists them")
                );
            }
        }
        Ok(found)
    }
}

/// Warns of permission prompts and, if any task has yet to start, of the project's settings.
fn print_warnings(cx: &Context, run_tasks: &RunTasks) -> Result<()> {
    warn_all(&run_tasks.warnings);
    if let Some(member) = run_tasks.members.iter().find(|member| !member.task.spec.has_branch()) {
        warn_all(&spawn::project_warnings(cx, &member.task.spec)?);
    }
    Ok(())
}

/// Warns if the run has a token limit, and a builder whose tokens fleet cannot see.
fn warn_of_uncounted_tokens(options: RunOptions, run_tasks: &RunTasks) {
    let mut builders = run_tasks.members.iter().map(|member| &member.task.spec.agent);
    if options.max_tokens.is_some()
        && let Some(agent) =
            builders.find(|agent| !agents::reports_tokens(&agent.kind) && !agent.is_unresolved())
    {
        warn(format!("{} reports no tokens, so the token limit does not count them", agent.name()));
    }
}

fn land_parser() -> impl TypedValueParser<Value = LandBy> {
    PossibleValuesParser::new(["merge", "pr"]).try_map(|how| how.parse::<LandBy>())
}
