//! `fleet goal start`: creates a goal's branch and tasks, and then drives the goal.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use fleet_model::goal::Seat;
use fleet_model::{Branch, Task, TaskName, add_new};
use serde_json::{Value, json};

use super::seat_args::SeatArgs;
use super::status;
use crate::agents;
use crate::cli::choices::{Attendance, Machines, Strictness};
use crate::cli::exit::Exit;
use crate::cli::message;
use crate::cli::render::row::Row;
use crate::cli::render::table::{self, Cell, LongRows};
use crate::cli::render::{Out, line, note, warn, warn_all};
use crate::error::Result;
use crate::ops::accounts;
use crate::ops::context::{self, Context, View};
use crate::ops::goal::{self, GoalOptions, GoalPlan};
use crate::ops::lookup::goal_of;

/// The arguments of `fleet goal start`. Its help text is on `super::Args::Start`.
#[derive(clap::Args)]
pub struct Args {
    /// What you want achieved. Only the advisor is given this text
    #[arg(required_unless_present = "file", conflicts_with = "file")]
    text: Option<String>,
    /// A file that holds the goal
    #[arg(long)]
    file: Option<PathBuf>,
    /// A name for the goal. Its tasks are then NAME-advisor and so on, and its branch is
    /// fleet/for-NAME
    #[arg(long)]
    name: Option<TaskName>,
    #[command(flatten)]
    seats: SeatArgs,
    /// A shell command that each piece of work, each merge and the end result must pass; may be
    /// repeated
    #[arg(long = "check", value_name = "CMD")]
    checks: Vec<String>,
    /// A shell command that only the end result must pass; may be repeated
    #[arg(long = "final-check", value_name = "CMD")]
    final_checks: Vec<String>,
    /// Stop the goal if the advisor needs more than N replies. Its outcome is then `ceiling`, which
    /// means that it reached a limit
    #[arg(long, value_name = "N")]
    rounds: Option<NonZeroU32>,
    /// Stop the goal after N minutes, not counting pauses. Its outcome is then `ceiling`
    #[arg(long, value_name = "N", value_parser = crate::config::minutes)]
    minutes: Option<Duration>,
    /// Pause for you once the advisor says that this condition is met. The advisor cannot declare
    /// the goal done before that
    #[arg(long, value_name = "TEXT")]
    checkpoint: Option<String>,
    /// End the goal at its first pause, instead of waiting for you. Its outcome is then `escalated`
    #[arg(long)]
    relay: bool,
    /// The commit to start from [default: HEAD]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// The name of the new branch for the work [default: fleet/for- and the goal's first words]
    #[arg(long)]
    branch: Option<String>,
    #[command(flatten)]
    place: Machines,
    #[command(flatten)]
    attendance: Attendance,
    #[command(flatten)]
    strictness: Strictness,
    /// Start even if the disk looks too full
    #[arg(long)]
    force: bool,
    /// List the advisor and the implementers, and start nothing
    #[arg(long)]
    dry_run: bool,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let options = GoalOptions {
            text: message::read("goal", self.text, self.file.as_deref())?,
            name: self.name,
            advisor: self.seats.advisor(),
            implementers: self.seats.implementers()?,
            reviewer: self.seats.reviewer(),
            final_checks: self.final_checks,
            checks: self.checks,
            rounds: self.rounds.map(NonZeroU32::get),
            time: self.minutes,
            checkpoint: self.checkpoint.map(super::checkpoint_text).transpose()?,
            relay: self.relay,
            base: self.base,
            branch: self.branch.map(Branch),
            unattended: self.attendance.unattended(),
            strict: self.strictness.strict(),
            machines: self.place.machines,
            ignores_disk: self.force,
        };
        let cx = if self.dry_run { out.read_only_context()? } else { super::driver_context()? };
        // Plan before taking the goal's lock. While this process holds the lock, an earlier goal
        // whose driver has died would look alive.
        let plan = goal::plan_goal(&cx, options)?;
        print_warnings(&cx, &plan)?;
        if self.dry_run {
            print_dry_run(&plan, out);
            return Ok(Exit::Success);
        }
        let lock = context::lock_goal(&cx)?;
        let branch = goal_of(advisor(&plan)).terms.branch.clone();
        goal::begin_goal(&cx, plan, &lock)?;
        note(&format!(
            "The work goes to {branch}. From any shell: fleet board, or fleet goal status"
        ));
        super::drive(&cx, &lock, out)
    }
}

/// Returns the advisor's task, which is the plan's first seat and holds the goal.
fn advisor(plan: &GoalPlan) -> &Task {
    &plan.seats[0].1
}

/// Warns of agents that may stop at a permission prompt, of gaps in their sandboxes, and of work
/// that nothing would test.
fn print_warnings(cx: &Context, GoalPlan { seats, .. }: &GoalPlan) -> Result<()> {
    let mut warnings = Vec::new();
    for (_, Task { spec, .. }, _) in seats {
        add_new(&mut warnings, agents::prompt_warning(&spec.agent));
        add_new(&mut warnings, accounts::sandbox_warnings(cx, spec, &spec.agent)?);
    }
    warn_all(&warnings);
    let implementers = &seats[1..];
    if seats[0].1.spec.checks().is_empty()
        && implementers.iter().all(|(_, task, _)| !task.wants_review())
    {
        warn("with neither --check nor --reviewer, nothing but the advisor tests the work");
    }
    Ok(())
}

fn print_dry_run(plan: &GoalPlan, out: Out) {
    if out.json {
        return out.document(&dry_run_json(plan));
    }
    let cells = |(seat, task, _): &(Seat, Task, _)| {
        let agent = &task.spec.agent;
        let permissions = agents::permission_mode(agent).unwrap_or("-".into());
        [seat.to_string(), agent.name().into(), agent.profile.name.to_string(), permissions]
            .map(Cell::from)
            .into()
    };
    let rows = plan.seats.iter().map(cells).collect();
    table::print(&["SEAT", "AGENT", "PROFILE", "PERMISSIONS"], rows, LongRows::Wrap);

    let goal = goal_of(advisor(plan));
    line(&format!("\nbranch      {}, from {}", goal.terms.branch, goal.terms.base.short()));
    for check in advisor(plan).spec.check_commands() {
        let label = if goal.terms.final_checks.contains(&check) { "final check" } else { "check" };
        line(&format!("{label:<12}{check}"));
    }
    status::print_limits(goal);
}

fn dry_run_json(plan: &GoalPlan) -> Value {
    let goal = goal_of(advisor(plan));
    let row = |(seat, task, _): &(Seat, Task, _)| {
        Row::of(&View { task: task.clone(), head: None, refusal: None }).planned().with("id", seat)
    };
    json!({
        "dry_run": true,
        "goal": goal.terms.title,
        "branch": goal.terms.branch,
        "base": goal.terms.base,
        "checks": advisor(plan).spec.check_commands(),
        "final_checks": goal.terms.final_checks,
        "max_rounds": goal.terms.rounds,
        "deadline": goal.terms.deadline,
        "relay": goal.terms.relay,
        "checkpoint": goal.checkpoint,
        "seats": plan.seats.iter().map(row).collect::<Vec<_>>(),
    })
}
