use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::json;

use crate::cli::exit::Exit;
use crate::cli::message;
use crate::cli::render::row::Row;
use crate::cli::render::table::{self, Cell};
use crate::cli::render::{Out, line, note};
use crate::error::Result;
use crate::ops::context::{self, View};
use crate::ops::goal::{self, GoalOptions, GoalPlan};
use crate::ops::lookup::goal_of;
use fleet_model::Branch;

#[derive(clap::Args)]
pub struct Args {
    /// The goal, which only the advisor is given
    #[arg(required_unless_present = "file", conflicts_with = "file")]
    text: Option<String>,
    /// A file that holds the goal
    #[arg(long)]
    file: Option<PathBuf>,
    /// The advisor's agent [default: the usual one]
    #[arg(long, value_name = "AGENT")]
    advisor: Option<String>,
    /// An agent for each implementer, such as claude,codex [default: one, of the usual agent]
    #[arg(long, value_name = "AGENTS", value_delimiter = ',')]
    implementers: Vec<String>,
    /// Have this agent review each piece of work before it is merged
    #[arg(long, value_name = "AGENT")]
    reviewer: Option<String>,
    /// A command that each piece of work, each merge and the end result must pass (repeatable)
    #[arg(long = "check", value_name = "CMD")]
    checks: Vec<String>,
    /// End as `ceiling` if the advisor needs more replies than this
    #[arg(long, value_name = "N")]
    rounds: Option<NonZeroU32>,
    /// End as `ceiling` after this long, not counting pauses
    #[arg(long, value_name = "N", value_parser = minutes)]
    minutes: Option<Duration>,
    /// Pause once the advisor says that this is so, and refuse DONE until then
    #[arg(long, value_name = "TEXT")]
    checkpoint: Option<String>,
    /// End as `escalated` at the first pause
    #[arg(long)]
    relay: bool,
    /// The commit to start from [default: HEAD]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// A new branch for the work [default: fleet/for- and the goal's first words]
    #[arg(long)]
    branch: Option<String>,
    /// Start even if the disk looks too full
    #[arg(long)]
    force: bool,
    /// Show the seats, and start nothing
    #[arg(long)]
    dry_run: bool,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let request = GoalOptions {
            text: message::read("goal", self.text, self.file.as_deref())?,
            advisor: self.advisor,
            implementers: self.implementers.iter().map(|agent| agent.trim().into()).collect(),
            reviewer: self.reviewer,
            checks: self.checks,
            rounds: self.rounds.map(NonZeroU32::get),
            time: self.minutes,
            checkpoint: self.checkpoint.map(super::milestone).transpose()?,
            relay: self.relay,
            base: self.base,
            branch: self.branch.map(Branch),
            ignores_disk: self.force,
        };
        let cx = if self.dry_run { out.read_only_context()? } else { super::drivers_context()? };
        // Before the seat is taken: with that held, a goal whose driver has died would look alive.
        let goal_plan = goal::plan_goal(&cx, request)?;
        warn(&goal_plan);
        if self.dry_run {
            print_dry_run(&goal_plan, out);
            return Ok(Exit::Success);
        }
        let (seat, branch) =
            (context::lock_goal(&cx)?, goal_of(&goal_plan.seats[0].1).terms.branch.clone());
        goal::begin_goal(&cx, goal_plan, &seat)?;
        note(&format!(
            "The work goes to {branch}. From any shell: fleet board, or fleet goal status"
        ));
        super::direct(&cx, &seat, out)
    }
}

fn minutes(text: &str) -> std::result::Result<Duration, String> {
    let time = text
        .parse::<f64>()
        .ok()
        .and_then(|minutes| Duration::try_from_secs_f64(minutes * 60.0).ok());
    time.filter(|time| !time.is_zero()).ok_or("give a number of minutes above 0".into())
}

fn warn(GoalPlan { seats, .. }: &GoalPlan) {
    let mut warnings = Vec::new();
    fleet_model::add_new(
        &mut warnings,
        seats.iter().filter_map(|(_, task, _)| crate::agents::prompt_warning(&task.spec.agent)),
    );
    warnings.iter().for_each(|warning| note(&format!("warning: {warning}")));
    if seats[1..].iter().all(|(_, task, _)| task.spec.checks().is_empty() && !task.wants_review()) {
        note(
            "warning: with neither --check nor --reviewer, nothing but the advisor tests the work",
        );
    }
}

fn print_dry_run(GoalPlan { seats, .. }: &GoalPlan, out: Out) {
    let (goal, checks) = (goal_of(&seats[0].1), seats[0].1.spec.check_commands());
    let terms = &goal.terms;
    if out.json {
        let row = |(seat, task, _): &(_, fleet_model::Task, _)| {
            Row::of(&View { task: task.clone(), head: None, refusal: None })
                .planned()
                .with("id", seat)
        };
        let seats: Vec<_> = seats.iter().map(row).collect();
        return out.document(&json!({
            "dry_run": true, "goal": terms.title, "branch": terms.branch, "base": terms.base, "checks": checks,
            "max_rounds": terms.rounds, "deadline": terms.deadline, "relay": terms.relay, "checkpoint": goal.checkpoint, "seats": seats,
        }));
    }
    let cells = |(seat, task, _): &(fleet_model::goal::Seat, fleet_model::Task, _)| {
        let agent = &task.spec.agent;
        [
            seat.to_string(),
            agent.name().into(),
            agent.profile.name.to_string(),
            crate::agents::permission_mode(agent).unwrap_or("-".into()),
        ]
        .map(Cell::from)
        .into()
    };
    table::print(
        &["SEAT", "AGENT", "PROFILE", "PERMISSIONS"],
        seats.iter().map(cells).collect(),
        false,
    );
    line(&format!("\nbranch      {}, from {}", terms.branch, terms.base.short()));
    checks.iter().for_each(|check| line(&format!("check       {check}")));
    super::status::terms(goal).iter().for_each(|term| line(term));
}
