//! The main job, and how the real agents are started.

use crate::support::{Agent, Text, World, assert_has, eventually};

const COMMIT: &str = "run: echo work > work.txt && git add work.txt && git commit -qm work";

#[test]
fn the_main_job_runs_on_both_agents_in_a_repository_that_neither_trusts() {
    let world = World::with_repo_at("my app.v2 #1").with_agents();
    world.sh("printf 'test:\\n\\ttest -f work.txt\\n' > Makefile; git add .; git commit -qm make");
    let brief = world.write(
        "docs.md",
        format!("{COMMIT}\nrun: make test\nsay: Written.\\nFLEET_WORKER_DONE: docs"),
    );

    let spawned =
        world.fleet(&["spawn", "docs", "--brief", &brief, "--check", "make test"]).exits(0);
    assert_has(&spawned.stdout, "started claude in tmux, permission mode acceptEdits");
    assert_has(&spawned.stdout, "fleet attach docs");
    let prompt = format!("{COMMIT}\nsay: FLEET_WORKER_DONE: api");
    let spawned = world.fleet(&["spawn", "api", "--agent", "codex", "--prompt", &prompt]).exits(0);
    assert_has(&spawned.stdout, "permission mode on-request, workspace-write");

    let tasks = &world.json(&["wait", "--all", "--verify", "--timeout", "90s"], 0)["tasks"];
    assert_eq!([&tasks[0]["verdict"], &tasks[1]["verdict"]], ["checked", "checked"]);
    assert_eq!([&tasks[0]["checks_run"], &tasks[1]["checks_run"]], [1, 0]);
    assert_eq!(tasks[0]["reply"], "Written.\nFLEET_WORKER_DONE: docs");
    assert_eq!(tasks[1]["summary"], "api");

    world.fleet(&["retire", "--all"]).exits(0);
    assert_eq!(
        world.sh("git show fleet/docs:work.txt fleet/api:work.txt; git worktree list | sed 1d"),
        "work\nwork"
    );
    assert_eq!(world.tmux(&["list-panes", "-a"]), "");
    assert!(!world.read(".codex/config.toml").contains("trust"));
}

#[test]
fn another_start_up_dialog_waits_with_its_text_and_the_brief_survives_it() {
    let world = World::new().with_agents();
    world.write(".claude/.claude.json", r#"{"hasCompletedOnboarding":true}"#);
    world.spawn_real(Agent::Claude, "t", "say: FLEET_WORKER_DONE: started", &[]);
    let row = world.rest("t", 4);
    assert_eq!(row["state"], "waiting");
    assert_has(&row["summary"], "Do you want to use this API key?");

    assert_has(&world.fleet(&["read", "t", "--screen"]).stdout, "❯ No (recommended)");
    world.fleet(&["keys", "t", "Up", "Enter"]).exits(0);
    assert_eq!(world.reaches("t", "done")["summary"], "started");
}

#[test]
fn codex_without_a_sign_in_waits_at_its_dialog() {
    let world = World::new().with_agents();
    world.write(".codex/config.toml", "");
    world.spawn_real(Agent::Codex, "t", "say: never", &[]);
    assert_has(&world.rest("t", 4)["summary"], "Sign in with ChatGPT");
}

fn mcp_servers_start_only_when_asked_for(agent: Agent) {
    let world = World::new().with_agents();
    let marker = world.home.join("mcp-started");
    world.configure_codex(&format!(
        "[mcp_servers.my-server]\ncommand = 'touch'\nargs = ['{}']",
        marker.display()
    ));
    world.sh(&format!("claude mcp add --scope user my-server touch {}", marker.display()));
    world.spawn_real(agent, "plain", "say: FLEET_WORKER_DONE: x", &[]);
    world.rest("plain", 0);
    assert!(!marker.exists());
    world.spawn_real(agent, "with", "say: FLEET_WORKER_DONE: x", &["--mcp"]);
    eventually("the server has started", || marker.exists());
}

fn the_model_and_effort_reach_the_api(agent: Agent) {
    let world = World::new().with_agents();
    let model = if agent == Agent::Claude { "claude-sonnet-5-6" } else { "gpt-6-sol" };
    world.spawn_real(
        agent,
        "t",
        "say: FLEET_WORKER_DONE: x",
        &["--model", model, "--effort", "low"],
    );
    assert_eq!(world.rest("t", 0)["model"], model);
    let request = world.model().last_request();
    assert_eq!(request["model"], model);
    assert!(
        [&request["output_config"]["effort"], &request["reasoning"]["effort"]]
            .contains(&&"low".into())
    );
}

fn an_agent_that_cannot_start_fails_with_its_words(agent: Agent) {
    let world = World::new().with_agents();
    world.fleet(&["spawn", "t", "--agent", agent.name(), "--prompt", "x", "--", "--no-such-flag"]);
    let row = world.rest("t", 4);
    assert_eq!(row["state"], "failed");
    assert_has(&row["summary"], "--no-such-flag");
}

fn a_workers_commands_find_the_callers_tools(agent: Agent) {
    let mut world = World::new().with_agents();
    world.script("tools/own-tool", "touch found");
    world.put_on_path("tools");
    world.write(".profile", "PATH=/usr/bin:/bin");
    world.spawn_real(agent, "t", "run: own-tool", &["--check", "own-tool"]);
    world.rest("t", 0);
    assert!(world.worktree("t").join("found").exists(), "{:?}", world.model().tool_results());
}

crate::for_both_agents!(
    a_workers_commands_find_the_callers_tools,
    mcp_servers_start_only_when_asked_for,
    the_model_and_effort_reach_the_api,
    an_agent_that_cannot_start_fails_with_its_words,
);

#[test]
fn codex_can_commit_but_not_touch_hooks_configuration_or_the_base_branch() {
    let world = World::new().with_agents();
    let main = world.sh("git rev-parse main");
    let meddle = "run: git config evil.set yes; touch $(git rev-parse --git-common-dir)/hooks/evil; git update-ref refs/heads/main HEAD";
    world.spawn_real(Agent::Codex, "t", &format!("{COMMIT}\n{meddle}"), &[]);
    assert_eq!(world.row(&["wait", "t", "--verify"], 0)["verdict"], "checked");
    assert_eq!(
        world.sh("git rev-parse main; grep evil .git/config || ls .git/hooks | grep evil || true"),
        main
    );
}

#[test]
fn a_flag_beats_the_configuration_which_beats_the_agents_own_settings() {
    let world = World::new().with_agents();
    let mode = |agent: &str, flags: &[&str]| {
        let spawn =
            [&["spawn", "t", "--dry-run", "--prompt", "x", "--agent", agent], flags].concat();
        (&world.row(&spawn, 0)["permission_mode"]).text().to_owned()
    };
    world.write(".claude/settings.json", r#"{"permissions":{"defaultMode":"plan"}}"#);
    world.configure_codex("approval_policy = 'never'");
    assert_eq!([mode("claude", &[]), mode("codex", &[])], ["plan", "never, workspace-write"]);
    world.configure("[permissions]\nclaude = 'auto'\ncodex_sandbox = 'read-only'");
    assert_eq!([mode("claude", &[]), mode("codex", &[])], ["auto", "never, read-only"]);
    assert_eq!(mode("claude", &["--permission-mode", "manual"]), "manual");
    assert_eq!(mode("codex", &["--permission-mode", "on-request"]), "on-request, read-only");
    world.assert_no_trace();
}
