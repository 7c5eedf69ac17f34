//! The real agents as the main agent, which calls fleet through its shell tool.

use crate::support::{Agent, Ran, World, assert_has};

const BRIEF: &str = "run: env > env.txt; git add env.txt; git commit -qm env\nsay: FLEET_WORKER_DONE: from a worker";

fn script(world: &World) -> String {
    world.configure("[permissions]\nallow = ['Bash(env *)', 'Bash(env)']");
    let brief = world.write("brief.md", BRIEF);
    format!(
        "run: fleet spawn t --brief {brief}\nrun: fleet wait --all --verify --timeout 25s\nrun: fleet retire --all\nsay: Finished."
    )
}

/// Codex calls fleet from a login shell, which finds it by the user's profile.
fn world_with_a_profile() -> World {
    let world = World::new().with_agents();
    world.write(".profile", format!("PATH='{}'\n", world.env["PATH"]));
    world
}

#[track_caller]
fn assert_the_job_was_done(world: &World, caller: Agent) {
    let row = world.status("t");
    assert_eq!(
        [&row["state"], &row["verdict"], &row["agent"]],
        ["retired", "checked", caller.name()]
    );
    assert_eq!(row["summary"], "from a worker");
}

#[test]
fn claude_calls_fleet_and_finds_its_skill() {
    let world = World::new().with_agents();
    world.fleet(&["skill", "install"]).exits(0);
    let mut claude = world.command(
        "claude",
        &[
            "-p",
            "--permission-mode=acceptEdits",
            "--allowedTools=Bash(fleet *)",
            "--",
            &script(&world),
        ],
    );
    assert_has(&Ran::from(claude.output().unwrap()).exits(0).stdout, "Finished.");
    assert_the_job_was_done(&world, Agent::Claude);
    assert_has(
        &world.model().last_request().to_string(),
        "fleet: Hand coding tasks to worker agents",
    );
}

#[test]
fn codex_is_told_the_remedy_for_its_sandbox_and_the_remedy_works() {
    let world = world_with_a_profile();
    world.fleet(&["skill", "install"]).exits(0);
    let codex = |script: &str| {
        let mut codex = world.command("codex", &["exec", "--sandbox=workspace-write", script]);
        Ran::from(codex.output().unwrap()).exits(0);
        world.model().tool_results().pop().unwrap()
    };
    // First with no state folder, then with a ledger that it can see but not write.
    assert_has(&codex("run: fleet spawn t --prompt x"), "Codex's sandbox keeps fleet from");
    world.fleet(&["status"]).exits(0);
    let refusal = codex("run: fleet spawn t --prompt x");
    assert_has(&refusal, "require_escalated");
    world.assert_no_trace();

    world.sh(refusal.lines().find(|line| line.contains("prefix_rule")).unwrap());
    codex(&script(&world));
    assert_the_job_was_done(&world, Agent::Codex);
    assert_has(&world.model().last_request().to_string(), "fleet/SKILL.md");
}

#[test]
fn codex_with_writable_state_is_still_told_about_tmux() {
    let world = world_with_a_profile();
    world.tmux(&["new-session", "-d", "cat"]);
    world.fleet(&["status"]).exits(0);
    let state = format!("--add-dir={}/.local", world.home.display());
    let mut codex = world.command(
        "codex",
        &["exec", "--sandbox=workspace-write", &state, "run: fleet spawn t --prompt x"],
    );
    Ran::from(codex.output().unwrap()).exits(0);
    let refusal = world.model().tool_results().pop().unwrap();
    assert_has(&refusal, "tmux may not be reached");
    assert_has(&refusal, "prefix_rule");
}
