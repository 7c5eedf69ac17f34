//! `fleet spawn`: creates a task and starts its worker.

use std::path::PathBuf;

use fleet_model::text::shell_words;
use fleet_model::{Choices, Spec, State, TaskRequest};
use serde_json::json;

use super::choices::{AgentArgs, Attendance, Brief};
use super::render::row::Row;
use super::render::{line, warn_all};
use super::{Exit, Out, Result, profiles};
use crate::agents;
use crate::config::RunnerChoice;
use crate::ops::context::{Context, view_of};
use crate::ops::spawn::{self, SpawnPlan};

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
        };
        let plan = spawn::plan_spawn(&cx, request)?;
        if self.dry_run { preview(&cx, plan, out) } else { start(&cx, plan, out) }
    }
}

/// Carries out the plan, and says where the worker is.
fn start(cx: &Context, mut plan: SpawnPlan, out: Out) -> Result<Exit> {
    let view = view_of(cx, spawn::spawn(cx, &mut plan)?)?;
    print_warnings(cx, &plan);
    let (task, name) = (&view.task, view.task.name());
    let has_failed = task.state() == State::Failed;
    if out.json {
        out.rows([Row::of(&view)]);
    } else if has_failed {
        line(&format!("{name}: failed: {}", task.summary()));
    } else {
        line(&describe(&task.spec, "started"));
        line(&format!("  watch     fleet attach {name}"));
    }
    Ok(if has_failed { Exit::Attention } else { Exit::Success })
}

/// Prints the plan for `--dry-run`, with the agent's command line and how the profile was chosen.
fn preview(cx: &Context, mut plan: SpawnPlan, out: Out) -> Result<Exit> {
    let argv = spawn::preview_command(cx, &mut plan)?;
    print_warnings(cx, &plan);
    if out.json {
        let routing: Vec<_> = plan.route.considered.iter().map(profiles::json).collect();
        let row = Row::of(&plan.view())
            .planned()
            .with("checks", plan.spec.check_commands())
            .with("argv", argv)
            .with("routing", routing);
        out.document(&json!({ "tasks": [row], "dry_run": true }));
        return Ok(Exit::Success);
    }
    line(&describe(&plan.spec, "would start"));
    line(&format!("  command   {}", shell_words(&argv)));
    for status in &plan.route.considered {
        line(&format!("  profile   {}", profiles::explain(status, &plan.spec.agent.profile)));
    }
    Ok(Exit::Success)
}

/// Ignores a failure to work out the warnings, because the worker may already be running.
fn print_warnings(cx: &Context, plan: &SpawnPlan) {
    warn_all(&spawn::spawn_warnings(cx, plan).unwrap_or_default());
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
    if let Some(dir) = &spec.dir {
        text += &format!("\n  folder    {}", dir.display());
    }
    text
}
