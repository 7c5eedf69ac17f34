//! Bringing workers back.

use crate::support::{Agent, Ran, Text, WORK, World, assert_has, eventually};

fn a_killed_tmux_server_costs_neither_the_conversation_nor_the_queue(agent: Agent) {
    let world = World::new().with_agents();
    world.spawn_real(agent, "t", "say: The password is tangerine.", &[]);
    world.rest("t", 4);
    world.fleet(&["send", "t", "hold: forever\nsay: never"]).exits(0);
    eventually("the model is asked", || world.model().is_held_at("forever"));
    eventually("the turn is on record", || world.status("t")["turn"] == 2);
    world.fleet(&["send", "t", "say: FLEET_WORKER_DONE: queued"]).exits(0);

    world.kill(&world.tmux(&["display", "-p", "#{pid}"]));
    let lost = world.rest("t", 4);
    assert_eq!((&lost["state"], &lost["queued"]), (&"lost".into(), &1.into()));

    // The recorded account is used, whatever the caller's is now.
    let elsewhere = "CLAUDE_CONFIG_DIR=~/other CODEX_HOME=~/other fleet resume --json";
    assert_has(&world.sh(elsewhere), r#""resumed":"conversation""#);
    assert_eq!(world.rest("t", 0)["summary"], "queued");
    assert_has(&world.model().last_request().to_string(), "The password is tangerine.");
    let files =
        [".fleet-brief.md", ".fleet-followup-1.md", ".fleet-followup-3.md", ".fleet-followup-2.md"];
    assert_eq!(world.model().files_asked_for(), files);
    assert_has(
        &world.read(world.worktree("t").join(files[2])),
        "The work in hand was `.fleet-followup-1.md`",
    );
}

fn a_settled_worker_comes_back_idle_or_by_a_send(agent: Agent) {
    let world = World::new().with_agents();
    world.spawn_real(agent, "t", "say: FLEET_WORKER_DONE: tangerine", &[]);
    world.rest("t", 0);
    world.fleet(&["settle", "t"]).exits(0);
    let row = world.row(&["resume", "t"], 0);
    assert_eq!((&row["state"], &row["alive"]), (&"done".into(), &true.into()));
    world.fleet(&["send", "t", "say: FLEET_WORKER_DONE: second"]).exits(0);
    assert_eq!(world.rest("t", 0)["summary"], "second");

    world.fleet(&["settle", "t"]).exits(0);
    assert_eq!(
        world.row(&["send", "t", "say: FLEET_WORKER_DONE: third"], 0)["resumed"],
        "conversation"
    );
    let row = world.rest("t", 0);
    assert_eq!((&row["summary"], &row["turn"]), (&"third".into(), &3.into()));
    assert_has(&world.model().last_request().to_string(), "DONE: tangerine");
}

fn without_its_record_a_worker_starts_afresh_and_says_so(agent: Agent) {
    let world = World::new().with_agents();
    world.spawn_real(agent, "t", "say: FLEET_WORKER_DONE: tangerine", &[]);
    world.rest("t", 0);
    world.fleet(&["settle", "t"]).exits(0);
    world.sh("rm -rf ~/.claude/projects ~/.codex/sessions");
    assert_has(&world.fleet(&["resume", "t"]).exits(0).stdout, "afresh from the brief");
    assert_eq!(world.rest("t", 0)["reply_to"], ".fleet-followup-1.md");
    assert_has(world.model().tool_results().last().unwrap(), ".fleet-brief.md");
}

fn a_message_whose_receipt_died_with_the_host_is_not_sent_again(agent: Agent) {
    let world = World::new().with_agents();
    world.spawn_real(agent, "t", "say: FLEET_WORKER_DONE: first", &[]);
    world.rest("t", 0);
    // The ledger refuses the receipt, as if the host had died just before it.
    let ledger =
        rusqlite::Connection::open(world.home.join(".local/state/fleet/ledger.sqlite")).unwrap();
    let refuse = "CREATE TRIGGER refuse BEFORE INSERT ON events WHEN NEW.kind = 'turn_started' BEGIN SELECT RAISE(FAIL, 'no'); END";
    ledger.execute_batch(refuse).unwrap();
    world.fleet(&["send", "t", "hold: forever"]).exits(0);
    eventually("the model is asked", || world.model().is_held_at("forever"));
    world.kill(&world.host_pid("t"));
    ledger.execute_batch("DROP TRIGGER refuse").unwrap();
    assert_eq!(world.rest("t", 4)["queued"], 1);

    world.fleet(&["resume"]).exits(0);
    world.rest("t", 0);
    assert_eq!(
        world.model().files_asked_for(),
        [".fleet-brief.md", ".fleet-followup-1.md", ".fleet-followup-2.md"]
    );
}

crate::for_both_agents!(
    a_killed_tmux_server_costs_neither_the_conversation_nor_the_queue,
    a_settled_worker_comes_back_idle_or_by_a_send,
    without_its_record_a_worker_starts_afresh_and_says_so,
    a_message_whose_receipt_died_with_the_host_is_not_sent_again,
);

#[test]
fn several_resumes_at_once_start_one_worker() {
    let world = World::new();
    world.spawn("t", WORK, &[]);
    world.rest("t", 0);
    world.fleet(&["settle", "t"]).exits(0);
    let resumes = [(); 4].map(|()| world.start(&["resume", "t", "--json"]));
    let rows = resumes.map(|resume| {
        Ran::from(resume.wait_with_output().unwrap()).exits(0).json()["tasks"][0].take()
    });
    assert_eq!(rows.iter().filter(|row| !row["resumed"].is_null()).count(), 1);
    assert_eq!(world.tmux(&["list-panes", "-a", "-F", "#{pane_id}"]), (&rows[0]["pane"]).text());
}

#[test]
fn a_retired_task_takes_neither_a_resume_nor_a_message() {
    let world = World::new();
    world.checked("t");
    world.row(&["retire", "t"], 0);
    assert_has(&world.row(&["resume", "t"], 3)["reason"], "retired");
    assert_has(&world.row(&["send", "t", "more"], 3)["reason"], "retired");
}

#[test]
fn a_silent_worker_wakes_wait_once_with_its_screen() {
    let world = World::new();
    world.configure("silent_after = '1s'");
    world.spawn("t", &format!("echo Continue? >&2; gate go; {WORK}"), &[]);
    let heard = world.json(&["wait", "--all"], 4);
    let row = &heard["tasks"][0];
    assert_eq!((&row["state"], &row["silent"]), (&"running".into(), &true.into()));
    assert_has(&row["screen"], "Continue?");

    let cursor = (&heard["cursor"]).text().to_owned();
    world.json(&["wait", "--after", &cursor, "--timeout", "2s"], 124);
    world.open_gate("go");
    assert_eq!(world.row(&["wait", "--after", &cursor], 0)["silent"], false);
}

#[test]
fn a_real_agents_spinner_is_no_sign_of_life() {
    let world = World::new().with_agents();
    world.configure("silent_after = '2s'");
    world.spawn_real(Agent::Claude, "t", "hold: forever", &[]);
    eventually("the model is asked", || world.model().is_held_at("forever"));
    assert_eq!(world.rest("t", 4)["silent"], true);
}

#[test]
fn answering_a_task_that_has_no_worker_raises_no_alert() {
    let world = World::new();
    world.spawn("t", "echo FLEET_WORKER_BLOCKED: which", &[]);
    world.rest("t", 4);
    world.row(&["settle", "t"], 0);
    let alerts = || world.sh("fleet events --json").matches(r#""needs_you":true"#).count();
    let before = alerts();
    world.row(&["send", "t", "echo FLEET_WORKER_DONE: answered"], 0);
    world.rest("t", 0);
    assert_eq!((before, alerts()), (1, 1));
}
