//! fleet on herdr: the real one if `FLEET_TEST_HERDR` names it, else the stand-in.

#[path = "../../runners/tests/support/herdr.rs"]
pub mod server;

use serde_json::{Value, json};
use server::HerdrServer;

use crate::support::{Agent, Text, WORK, World, assert_has, eventually};

/// A herdr with one workspace of the user's, which the caller is inside.
fn inside_herdr(world: &mut World) -> HerdrServer {
    let herdr = HerdrServer::start(&world.home);
    let mine = herdr.call("workspace.create", json!({ "label": "mine" }));
    world.env.insert("HERDR_ENV".into(), "1".into());
    world.env.insert("HERDR_SOCKET_PATH".into(), herdr.socket.display().to_string());
    world.env.insert("HERDR_PANE_ID".into(), (&mine["root_pane"]["pane_id"]).text().into());
    herdr
}

/// Each workspace's label, with a star on the one in focus.
fn sidebar(herdr: &HerdrServer) -> Vec<String> {
    let entry = |it: &Value| {
        format!("{}{}", (&it["label"]).text(), if it["focused"] == true { "*" } else { "" })
    };
    herdr.workspaces().iter().map(entry).collect()
}

#[test]
fn the_main_job_runs_on_both_agents_by_default_inside_herdr() {
    let mut world = World::new().with_agents();
    let herdr = inside_herdr(&mut world);
    let script = "run: echo work > work.txt && git add work.txt && git commit -qm work\nsay: FLEET_WORKER_DONE: first";
    for agent in [Agent::Claude, Agent::Codex] {
        assert_eq!(
            world.spawn_real(agent, agent.name(), script, &["--check", "test -f work.txt"])["runner"],
            "herdr"
        );
    }
    let tasks = world.json(&["wait", "--all", "--verify", "--timeout", "60s"], 0)["tasks"].take();
    assert_eq!([&tasks[0]["verdict"], &tasks[1]["verdict"]], ["checked", "checked"]);
    assert_eq!(sidebar(&herdr), ["mine*", "claude · default", "codex · default"]);
    world.fleet(&["retire", "--all"]).exits(0);
    assert_eq!(sidebar(&herdr), ["mine*"]);
    assert_eq!(world.tmux(&["list-panes", "-a"]), "");
}

fn a_follow_up_waits_out_a_permission_prompt_and_a_draft(agent: Agent) {
    let mut world = World::new().with_agents();
    let herdr = inside_herdr(&mut world);
    let pane =
        world.spawn_real(agent, "t", "ask: touch ~/approved\nsay: Approved.", &[])["pane"].take();
    assert_has(&world.rest("t", 4)["summary"], "touch ~/approved");
    world.fleet(&["send", "t", "say: FLEET_WORKER_DONE: second"]).exits(0);
    world.row(&["keys", "t", "Enter"], 3);
    assert!(!world.home.join("approved").exists());
    herdr.call("pane.send_keys", json!({ "pane_id": pane, "keys": ["enter"] }));
    assert_eq!(world.reaches("t", "done")["summary"], "second");

    herdr.call("pane.send_input", json!({ "pane_id": pane, "text": "half-typed" }));
    eventually("the draft shows", || {
        world.fleet(&["read", "t", "--screen"]).stdout.contains("half-typed")
    });
    world.fleet(&["send", "t", "say: FLEET_WORKER_DONE: third"]).exits(0);
    assert_has(&world.rest("t", 4)["summary"], "draft: half-typed");
    world.fleet(&["keys", "t", "C-u"]).exits(0);
    assert_eq!(world.reaches("t", "done")["summary"], "third");
    assert_eq!(world.model().files_asked_for().len(), 3);
}

fn after_a_restart_the_task_is_lost_and_resumes_beside_the_restored_shell(agent: Agent) {
    let mut world = World::new().with_agents();
    let mut herdr = inside_herdr(&mut world);
    let old_pane =
        world.spawn_real(agent, "t", "say: The password is tangerine.", &[])["pane"].take();
    world.rest("t", 4);
    world.fleet(&["send", "t", "hold: forever"]).exits(0);
    eventually("the turn is under way", || {
        world.model().is_held_at("forever") && world.status("t")["turn"] == 2
    });
    herdr.restart();
    assert_eq!(world.rest("t", 4)["state"], "lost");

    assert_ne!(world.row(&["resume"], 0)["pane"], old_pane);
    world.rest("t", 0);
    assert_has(&world.model().last_request().to_string(), "The password is tangerine.");
    world.row(&["retire", "t", "--abandon"], 0);
    let shell = herdr.call("pane.read", json!({ "pane_id": old_pane, "source": "visible" }));
    assert!((&shell["read"]["text"]).text().trim().len() <= 1, "{shell}");
}

crate::for_both_agents!(
    a_follow_up_waits_out_a_permission_prompt_and_a_draft,
    after_a_restart_the_task_is_lost_and_resumes_beside_the_restored_shell,
);

#[test]
fn the_sidebar_has_the_state_and_attach_focuses_the_workspace() {
    let mut world = World::new();
    let herdr = inside_herdr(&mut world);
    let pane = world.spawn(
        "t",
        "gate go; echo \"FLEET_WORKER_BLOCKED: [$HERDR_ENV] [$HERDR_PANE_ID]\"",
        &[],
    )["pane"]
        .take();
    let shows = |status: &str, state: &str| {
        let info = &herdr.call("pane.get", json!({ "pane_id": pane }))["pane"];
        info["agent_status"] == status && info["display_agent"] == state
    };
    eventually("it shows as working", || shows("working", "running"));
    world.open_gate("go");
    eventually("it shows as blocked", || shows("blocked", "blocked"));
    // With a pane id, herdr's hook would have herdr resume the agent by itself, on the default account.
    assert_eq!(world.status("t")["summary"], "[1] []");
    world.fleet(&["attach", "t"]).exits(0);
    assert_eq!(sidebar(&herdr), ["mine", "t · default*"]);
}

#[test]
fn a_worker_is_still_reached_after_a_live_handoff() {
    let mut world = World::new();
    let mut herdr = inside_herdr(&mut world);
    world.spawn("t", "echo FLEET_WORKER_DONE: before", &[]);
    world.rest("t", 0);
    herdr.hand_off();
    world.fleet(&["send", "t", "echo FLEET_WORKER_DONE: after"]).exits(0);
    assert_eq!(world.rest("t", 0)["summary"], "after");
    world.fleet(&["attach", "t"]).exits(0);
    assert_eq!(sidebar(&herdr), ["mine", "t · default*"]);
    world.row(&["settle", "t"], 0);
    eventually("its workspace has closed", || herdr.workspaces().len() == 1);
}

#[test]
fn one_repository_has_tasks_on_both_runners_and_each_is_closed_alone() {
    let world = World::new();
    let herdr = HerdrServer::start(&world.home);
    for (name, runner) in [("a", "herdr"), ("b", "herdr"), ("c", "auto")] {
        world.spawn(name, WORK, &["--runner", runner]);
    }
    let tasks = world.json(&["wait", "--all", "--verify"], 0)["tasks"].take();
    assert_eq!([0, 1, 2].map(|index| &tasks[index]["runner"]), ["herdr", "herdr", "tmux"]);
    assert_has(&world.fleet(&["attach", "a"]).exits(0).stdout, "herdr.sock");

    world.row(&["retire", "a"], 0);
    assert_eq!(herdr.workspaces().len(), 1);
    world.row(&["settle", "b"], 0);
    assert_eq!(world.row(&["send", "b", "echo FLEET_WORKER_DONE: back"], 0)["runner"], "herdr");
    assert_eq!(world.rest("b", 0)["summary"], "back");
    world.json(&["retire", "--all"], 0);
    assert_eq!((herdr.workspaces().len(), world.tmux(&["list-panes", "-a"])), (0, String::new()));
}

#[test]
fn a_server_that_is_down_is_named_and_leaves_nothing_behind() {
    let mut world = World::new();
    world.env.insert("HERDR_SESSION".into(), "work".into());
    let error = &world
        .json(&["spawn", "t", "--agent", "shell", "--prompt", "x", "--runner", "herdr"], 1)["error"];
    assert_has(&error["message"], ".config/herdr/sessions/work/herdr.sock");
    assert_has(&error["hint"], "start herdr");
    world.assert_no_trace();
}
