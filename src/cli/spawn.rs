use serde_json::json;

use super::choices::{AgentArgs, Brief};
use super::render::row::Row;
use super::render::{line, note};
use super::{Exit, Out, Result, profiles};
use crate::config::RunnerChoice;
use crate::ops::context::view_of;
use crate::ops::spawn::{self, SpawnPlan};
use fleet_model::text::shell_words;
use fleet_model::{Spec, State, TaskRequest};

/// Start a worker on a new task, in its own worktree and pane
#[derive(clap::Args)]
pub struct Args {
    /// 1 to 64 letters, digits, '.', '_' or '-'
    name: String,
    #[command(flatten)]
    brief: Brief,
    #[command(flatten)]
    agent: AgentArgs,
    /// The commit to start from [default: HEAD]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// A new branch for the work [default: fleet/NAME]
    #[arg(long)]
    branch: Option<String>,
    /// A shell command that must pass; may be repeated
    #[arg(long = "check", value_name = "CMD")]
    checks: Vec<String>,
    /// Files that may change, from the repository's root, as in 'src/**'; may be repeated
    #[arg(long, value_name = "GLOB")]
    scope: Vec<String>,
    /// The folder in which the worker and its own checks run [default: the repository's root]
    #[arg(long, value_name = "PATH")]
    dir: Option<std::path::PathBuf>,
    /// The task needs no commit
    #[arg(long)]
    no_commit: bool,
    /// Push the branch once it is checked
    #[arg(long)]
    push: bool,
    /// What hosts the pane: tmux, herdr or auto [default: herdr inside herdr, else tmux]
    #[arg(long)]
    runner: Option<RunnerChoice>,
    /// Show what would be done, and do nothing
    #[arg(long)]
    dry_run: bool,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let Self { name, base, branch, checks, scope, no_commit, push, runner, dir, .. } = self;
        let (text, choices) = (self.brief.read()?, self.agent.into());

        let cx = if self.dry_run { out.read_only_context()? } else { out.context()? };
        let runner = runner.map(|choice| choice.resolve(cx.env()));
        let mut plan = spawn::plan_spawn(
            &cx,
            TaskRequest {
                name,
                text,
                choices,
                base,
                branch,
                checks,
                scope,
                no_commit,
                push,
                runner,
                dir,
            },
        )?;
        // The worker may be running by now, so a warning that cannot be had is no error.
        let warn = |plan: &SpawnPlan| {
            spawn::spawn_warnings(&cx, plan)
                .iter()
                .flatten()
                .for_each(|warning| note(&format!("warning: {warning}")))
        };

        if self.dry_run {
            let argv = spawn::preview_command(&cx, &mut plan)?;
            warn(&plan);
            if out.json {
                let row = Row::of(&plan.view())
                    .planned()
                    .with("checks", plan.spec.check_commands())
                    .with("argv", argv)
                    .with(
                        "routing",
                        plan.route.considered.iter().map(profiles::json).collect::<Vec<_>>(),
                    );
                out.document(&json!({ "tasks": [row], "dry_run": true }));
            } else {
                line(&format!(
                    "{}\n  command   {}",
                    describe(&plan.spec, "would start"),
                    shell_words(&argv)
                ));
                for status in &plan.route.considered {
                    line(&format!(
                        "  profile   {}",
                        profiles::explain(status, &plan.spec.agent.profile)
                    ));
                }
            }
            return Ok(Exit::Success);
        }
        let view = view_of(&cx, spawn::spawn(&cx, &mut plan)?)?;
        warn(&plan);
        let (task, name) = (&view.task, view.task.name());
        if out.json {
            out.rows([Row::of(&view)]);
        } else if task.state() == State::Failed {
            line(&format!("{name}: failed: {}", task.summary()));
        } else {
            line(&format!("{}\n  watch     fleet attach {name}", describe(&task.spec, "started")));
        }
        Ok(if task.state() == State::Failed { Exit::Attention } else { Exit::Success })
    }
}

fn describe(spec: &Spec, verb: &str) -> String {
    let Spec { name, agent, branch, runner, .. } = spec;
    let profile = Some(&agent.profile.name).filter(|name| !name.is_default());
    let profile = profile.map(|name| format!(" on the profile {name}")).unwrap_or_default();
    let mode = crate::agents::permission_mode(agent)
        .map(|mode| format!(", permission mode {mode}"))
        .unwrap_or_default();
    format!(
        "{name}: {verb} {}{profile} in {runner}{mode}\n  branch    {branch}, from {}\n  worktree  {}",
        agent.name(),
        spec.base.short(),
        spec.worktree.display(),
    ) + &spec.dir.iter().map(|dir| format!("\n  folder    {}", dir.display())).collect::<String>()
}
