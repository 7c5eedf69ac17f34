//! `fleet spawn`: creates a task and starts its worker.

use std::path::PathBuf;

use fleet_model::text::{counted, shell_words};
use fleet_model::{Choices, Safeguards, Spec, State, TaskRequest, add_new};
use serde_json::json;

use super::choices::{AgentArgs, Attendance, Brief, Strictness};
use super::render::row::Row;
use super::render::{line, warn_all};
use super::{Exit, Out, Result, profiles};
use crate::config::RunnerChoice;
use crate::error::Error;
use crate::ops::context::{Context, View, view_of};
use crate::ops::spawn::{self, SpawnPlan};
use crate::{agents, display};

/// Start an agent on a new task, in its own worktree and terminal pane
#[derive(clap::Args)]
pub struct Args {
    /// A name for the new task: 1 to 64 letters, digits, '.', '_' or '-'
    name: String,
    #[command(flatten)]
    brief: Brief,
    #[command(flatten)]
    agent: AgentArgs,
    #[command(flatten)]
    attendance: Attendance,
    /// The commit to start from [default: HEAD]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// The name of the new branch for the work [default: fleet/NAME]
    #[arg(long)]
    branch: Option<String>,
    /// A shell command that the finished work must pass; may be repeated
    #[arg(long = "check", value_name = "CMD")]
    checks: Vec<String>,
    /// The files that the task may change, as a glob from the repository's root, such as 'src/**';
    /// may be repeated
    #[arg(long, value_name = "GLOB")]
    scope: Vec<String>,
    /// The files that the task may not change, as a glob like those of --scope; may be repeated
    #[arg(long, value_name = "GLOB")]
    protect: Vec<String>,
    /// A check whose text and output are kept from the worker; may be repeated
    #[arg(long = "hidden-check", value_name = "CMD")]
    hidden_checks: Vec<String>,
    /// Require that the task's new or changed tests fail on the base's code
    #[arg(long)]
    prove: bool,
    #[command(flatten)]
    strictness: Strictness,
    /// Start N strict tasks, NAME-1 to NAME-N, on the same brief, for `fleet pick NAME` to choose
    /// from. --agent may then list several agents, such as claude,codex
    #[arg(long, value_name = "N", conflicts_with = "no_strict")]
    attempts: Option<u32>,
    /// The folder in which the worker and the --check commands run [default: the repository's root]
    #[arg(long, value_name = "PATH")]
    dir: Option<PathBuf>,
    /// Accept the task as done without a commit, as for a question or an investigation
    #[arg(long)]
    no_commit: bool,
    /// Push the branch once the work has passed its checks
    #[arg(long)]
    push: bool,
    /// The program that hosts the pane: tmux, herdr or auto [default: herdr if you are inside
    /// herdr, else tmux]
    #[arg(long)]
    runner: Option<RunnerChoice>,
    /// Show what would be done, and do nothing
    #[arg(long)]
    dry_run: bool,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let text = self.brief.read()?;
        let cx = if self.dry_run { out.read_only_context()? } else { out.context()? };
        let request = TaskRequest {
            name: self.name,
            text,
            choices: Choices { unattended: self.attendance.unattended(), ..self.agent.into() },
            base: self.base,
            branch: self.branch,
            checks: self.checks,
            scope: self.scope,
            no_commit: self.no_commit,
            push: self.push,
            runner: self.runner.map(|choice| choice.resolve(cx.env())),
            dir: self.dir,
            safeguards: Safeguards {
                strict: self.strictness.strict(),
                protect: self.protect,
                hidden_checks: self.hidden_checks,
                prove: self.prove,
            },
            attempt_of: None,
        };
        let plans = match self.attempts {
            Some(count) => spawn::plan_attempts(&cx, &request, count)?,
            None => vec![spawn::plan_spawn(&cx, request)?],
        };
        if self.dry_run { preview(&cx, plans, out) } else { start(&cx, plans, out) }
    }
}

/// Carries out the plans, and says where each worker is.
fn start(cx: &Context, mut plans: Vec<SpawnPlan>, out: Out) -> Result<Exit> {
    let mut views = Vec::new();
    for plan in &mut plans {
        let task = spawn::spawn(cx, plan).map_err(|error| match views.len() {
            0 => error,
            count => Error {
                message: format!(
                    "after {} had started: {}",
                    counted(count, "attempt"),
                    error.message
                ),
                ..error
            },
        })?;
        views.push(view_of(cx, task)?);
    }
    print_warnings(cx, &plans);
    let has_failed = |view: &View| view.task.state() == State::Failed;
    let exit = if views.iter().any(has_failed) { Exit::Attention } else { Exit::Success };
    if out.json {
        out.rows(views.iter().map(Row::of));
        return Ok(exit);
    }
    for view @ View { task, .. } in &views {
        if has_failed(view) {
            line(&format!("{}: failed: {}", task.name(), task.summary()));
        } else {
            line(&describe(&task.spec, "started"));
            line(&format!("  watch     fleet attach {}", task.name()));
        }
    }
    if let Some(set) = &plans[0].spec.attempt_of {
        line(&format!("To wait for them and keep the best: fleet pick {}", set.name));
    }
    Ok(exit)
}

/// Prints the plans for `--dry-run`, with each agent's command line and how its profile was chosen.
fn preview(cx: &Context, mut plans: Vec<SpawnPlan>, out: Out) -> Result<Exit> {
    let commands = plans.iter_mut().map(|plan| spawn::preview_command(cx, plan));
    let commands = commands.collect::<Result<Vec<_>>>()?;
    print_warnings(cx, &plans);
    if out.json {
        let row = |(plan, argv): (&SpawnPlan, _)| {
            let routing: Vec<_> = plan.route.considered.iter().map(profiles::json).collect();
            Row::of(&plan.view())
                .planned()
                .with("checks", plan.spec.check_commands())
                .with("argv", argv)
                .with("routing", routing)
        };
        let rows: Vec<_> = plans.iter().zip(commands).map(row).collect();
        out.document(&json!({ "tasks": rows, "dry_run": true }));
        return Ok(Exit::Success);
    }
    for (plan, argv) in plans.iter().zip(commands) {
        line(&describe(&plan.spec, "would start"));
        line(&format!("  command   {}", shell_words(&argv)));
        for status in &plan.route.considered {
            line(&format!("  profile   {}", profiles::explain(status, &plan.spec.agent.profile)));
        }
    }
    Ok(Exit::Success)
}

/// Ignores a failure to work out the warnings, because the worker may already be running.
fn print_warnings(cx: &Context, plans: &[SpawnPlan]) {
    let mut warnings = Vec::new();
    for plan in plans {
        add_new(&mut warnings, spawn::spawn_warnings(cx, plan).unwrap_or_default());
    }
    warn_all(&warnings);
}

/// Says which agent works where. `verb` is "started" or "would start".
fn describe(spec: &Spec, verb: &str) -> String {
    let Spec { name, agent, branch, runner, .. } = spec;
    let mut text = format!("{name}: {verb} {}", agent.name());
    if !agent.profile.name.is_default() {
        text += &format!(" on the profile {}", agent.profile.name);
    }
    text += &format!(" in {runner}");
    if let Some(mode) = agents::permission_mode(agent) {
        text += &format!(", permission mode {mode}");
    }
    text += &format!("\n  branch    {branch}, from {}", spec.base.short());
    text += &format!("\n  worktree  {}", spec.worktree.display());
    if let safeguards @ [_, ..] = &display::safeguards(&spec.acceptance)[..] {
        text += &format!("\n  terms     {}", safeguards.join(", "));
    }
    if let Some(dir) = &spec.dir {
        text += &format!("\n  folder    {}", dir.display());
    }
    text
}
