//! Usage limits, with the real agents and a model that refuses one credential.

use crate::support::{Agent, Text, World, assert_has, eventually};

const FINISH: &str = "run: echo x > done.txt && git add done.txt && git commit -qm done\nsay: FLEET_WORKER_DONE: finished";

/// Each agent holds a lock for as long as any of its processes lives.
const ALONE: &str = r#"exec 9>~/agent.lock; flock -n 9 || echo "$*" >>~/overlap; exec "$@""#;

fn two_accounts(first: Agent, second: Agent, settings: &str) -> World {
    let world = World::new().with_agents();
    let wrapper = format!("wrapper = ['sh', '{}']\n", world.write("alone.sh", ALONE));
    let [a, b] =
        [(first, "a"), (second, "b")].map(|(agent, name)| world.profile(agent, name) + &wrapper);
    world.configure(&format!("{settings}\n{a}{b}"));
    world.model().after_restart(FINISH);
    world
}

/// The worker has a first turn on `a`, and is refused in its second.
fn hits_its_limit(world: &World, agent: Agent) {
    world.spawn_real(
        agent,
        "t",
        "say: The password is tangerine.",
        &["--profile", "a", "--check", "test -f done.txt"],
    );
    world.rest("t", 4);
    world.model().limit("-a", 7200);
    world.fleet(&["send", "t", "say: never"]).exits(0);
}

fn ends_done_on_the_other(first: Agent, second: Agent) -> World {
    let world = two_accounts(first, second, "");
    hits_its_limit(&world, first);
    // No command runs until the work is there.
    eventually("the work is committed", || world.sh("git log --format=%s fleet/t -1") == "done");
    let row = world.row(&["wait", "t", "--verify", "--timeout", "90s"], 0);
    assert_eq!(
        [&row["state"], &row["verdict"], &row["profile"], &row["agent"]],
        ["done", "checked", "b", second.name()]
    );
    assert_eq!(row["checks_run"], 1);
    assert_eq!(world.read_so_far("overlap"), "");
    assert_eq!(
        world.model().credentials().iter().map(|it| &it[it.len() - 2..]).collect::<String>(),
        "-a-b"
    );
    eventually("only the new pane is left", || {
        world.tmux(&["list-panes", "-a", "-F", "#W"]) == "t · b [done]"
    });
    assert_eq!(world.model().last_request().to_string().contains("tangerine"), first == second);
    world
}

fn a_limit_moves_the_task_with_its_conversation(agent: Agent) {
    let world = ends_done_on_the_other(agent, agent);
    let profiles = world.json(&["profiles"], 0)["profiles"].take();
    assert_eq!([&profiles[0]["limited"], &profiles[1]["limited"]], [true, false]);
    eventually("the record has shown the use", || {
        world.json(&["profiles"], 0)["profiles"][1]["five_hour"]["used_percent"] == 12.0
    });
    // Two requests on the first account, and three on the second.
    let report = world.json(&["report"], 0);
    assert_eq!(report["tasks"][0]["tokens"]["output"], 50);
    assert_eq!(
        [&report["tokens_by_profile"]["a"]["input"], &report["tokens_by_profile"]["b"]["input"]],
        [200, 300]
    );
}

#[test]
fn a_limit_moves_a_task_from_claude_to_codex_with_a_note() {
    let world = ends_done_on_the_other(Agent::Claude, Agent::Codex);
    let note = world.read(world.worktree("t").join(".fleet-followup-2.md"));
    for part in [".fleet-brief.md", "The work in hand was `.fleet-followup-1.md`", "git status"] {
        assert_has(&note, part);
    }
}

fn with_one_profile_it_goes_on_after_the_reset(agent: Agent) {
    let world = World::new().with_agents();
    world.configure(&world.profile(agent, "a"));
    world.model().after_restart(FINISH);
    world.spawn_real(agent, "t", "say: ready", &[]);
    let pane = world.rest("t", 4)["pane"].take();
    let reset = world.model().limit("-a", 8);
    world.fleet(&["send", "t", "say: never"]).exits(0);
    world.fleet(&["send", "t", "say: FLEET_WORKER_DONE: queued"]).exits(0);

    let row = world.rest("t", 0);
    assert_eq!((&row["summary"], &row["pane"], &row["turn"]), (&"queued".into(), &pane, &4.into()));
    assert!(jiff::Timestamp::now() >= reset);
    assert_has(&world.fleet(&["events"]).stdout, "[limited]");
    assert_eq!(world.sh("git log --format=%s fleet/t -1"), "done");
}

fn a_conversation_that_is_refused_gives_way_to_the_brief(agent: Agent) {
    let world = two_accounts(agent, agent, "");
    world.model().refuse("fail:", |credential, request| {
        credential.ends_with("-b") && request.to_string().contains("tangerine")
    });
    hits_its_limit(&world, agent);
    let row = world.rest("t", 0);
    assert_eq!([&row["summary"], &row["profile"]], ["finished", "b"]);
    assert_eq!(world.read_so_far("overlap"), "");
}

fn an_authentication_error_or_talk_of_limits_moves_nothing(agent: Agent) {
    let world = two_accounts(agent, agent, "");
    world.spawn_real(
        agent,
        "t",
        "say: You've hit your usage limit. Try again at 5:29 PM.",
        &["--profile", "a"],
    );
    assert_eq!(world.rest("t", 4)["state"], "stopped");
    world.fleet(&["send", "t", "fail: 401"]).exits(0);
    let row = world.rest("t", 4);
    assert_eq!([&row["state"], &row["profile"]], ["stopped", "a"]);
    assert_eq!(world.model().credentials().len(), 1);
}

fn by_hand_it_moves_there_and_back(agent: Agent) {
    let world = two_accounts(agent, agent, "on_limit = 'stop'");
    hits_its_limit(&world, agent);
    assert_eq!(world.rest("t", 4)["state"], "limited");
    assert_eq!(world.row(&["handover", "t"], 0)["resumed"], "conversation");
    assert_eq!(world.rest("t", 0)["profile"], "b");

    let refused = world.json(&["handover", "t"], 75);
    assert!(
        (&refused["error"]["resets_at"]).text().parse::<jiff::Timestamp>().unwrap()
            > jiff::Timestamp::now()
    );
    assert_has(&world.row(&["handover", "t", "--profile", "b"], 3)["reason"], "already");
    assert_eq!(world.status("t")["alive"], true);

    // The first account is topped up, which fleet cannot know.
    world.configure(
        &(world.profile(agent, "a").replace("-a'", "-topped-up'") + &world.profile(agent, "b")),
    );
    assert_has(
        &world.fleet(&["handover", "t", "--profile", "a"]).exits(0).stderr,
        "it is limited until",
    );
    world.fleet(&["send", "t", "say: FLEET_WORKER_DONE: back"]).exits(0);
    assert_eq!(world.rest("t", 0)["summary"], "back");
    assert_has(&world.model().last_request().to_string(), "DONE: finished");
    assert_eq!(world.json(&["profiles"], 0)["profiles"][0]["limited"], false);
}

crate::for_both_agents!(
    a_limit_moves_the_task_with_its_conversation,
    with_one_profile_it_goes_on_after_the_reset,
    a_conversation_that_is_refused_gives_way_to_the_brief,
    an_authentication_error_or_talk_of_limits_moves_nothing,
    by_hand_it_moves_there_and_back,
);

/// Runs `script` in place of an agent that is to resume a conversation, and hits the first limit.
fn hands_over_to(script: &str) -> World {
    let world = two_accounts(Agent::Claude, Agent::Claude, "");
    world.write("alone.sh", format!(r#"case "$*" in *--resume=*) {script} ;; esac; exec "$@""#));
    hits_its_limit(&world, Agent::Claude);
    world
}

#[track_caller]
fn finishes_from_the_brief(world: &World) {
    let row = world.rest("t", 0);
    assert_eq!([&row["summary"], &row["profile"]], ["finished", "b"]);
    let note = world.read(world.worktree("t").join(".fleet-followup-2.md"));
    assert_has(&note, "`.fleet-brief.md`");
    assert_has(&note, "The work in hand was `.fleet-followup-1.md`");
    assert!(!note.contains("still to be sent"), "{note}");
}

/// A stand-in for a dialog, which records any key that is pressed.
fn dialog(question: &str) -> String {
    let rule = "─".repeat(100);
    let menu = format!(
        r"{rule}\n {question}\n\n ❯ 1. Yes\n   2. No\n\n Enter to confirm · Esc to cancel\n"
    );
    format!("stty -icanon; printf '{menu}'; exec cat > ~/pressed")
}

#[test]
fn an_agent_that_quits_over_the_conversation_is_started_afresh() {
    finishes_from_the_brief(&hands_over_to("exit 1"));
}

#[test]
fn a_question_about_the_account_is_not_answered_and_gives_way_to_the_brief() {
    let world = hands_over_to(&dialog("This session belongs to another account. Continue?"));
    finishes_from_the_brief(&world);
    assert_eq!(world.read("pressed"), "");
}

#[test]
fn an_agent_that_sends_nothing_of_the_conversation_is_started_afresh() {
    // The real agent resumes without its last argument, which is the first prompt.
    let without_prompt =
        r#"n=$#; for word; do shift; n=$((n - 1)); [ $n = 0 ] || set -- "$@" "$word"; done"#;
    finishes_from_the_brief(&hands_over_to(without_prompt));
}

#[test]
fn a_dialog_that_a_new_conversation_would_show_too_waits_for_the_user() {
    let world = hands_over_to(&dialog("Use the dark theme?"));
    let row = world.rest("t", 4);
    assert_eq!([&row["state"], &row["profile"]], ["waiting", "b"]);
    assert_eq!(world.read("pressed"), "");
}

#[test]
fn waiting_is_no_rest_until_the_host_is_gone() {
    let world = two_accounts(Agent::Codex, Agent::Codex, "on_limit = 'wait'");
    hits_its_limit(&world, Agent::Codex);
    world.reaches("t", "limited");
    world.json(&["wait", "--timeout", "1s"], 124);
    world.kill(&world.host_pid("t"));
    let row = world.rest("t", 4);
    assert_eq!([&row["state"], &row["profile"]], ["limited", "a"]);
    assert_eq!(world.row(&["resume"], 0)["resumed"], "conversation");
}

#[test]
fn the_accounts_own_status_line_still_runs() {
    let world = World::new().with_agents();
    world.write(
        ".claude/settings.json",
        r#"{"statusLine":{"type":"command","command":"grep -c session_id | sed s/^/mine-/"}}"#,
    );
    world.spawn_real(Agent::Claude, "t", "say: FLEET_WORKER_DONE: one", &[]);
    world.rest("t", 0);
    world.sees("t", "mine-1");
    world.fleet(&["send", "t", "say: FLEET_WORKER_DONE: two"]).exits(0);
    assert_eq!(world.rest("t", 0)["summary"], "two");
}
