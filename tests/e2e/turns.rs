//! Every way that a turn can go, and follow-ups, on the real agents.

use crate::support::{Agent, Text, World, assert_has, eventually};

const DONE: &str = "say: FLEET_WORKER_DONE: first";
const ASK: &str = "ask: touch ~/approved";

fn started(agent: Agent, script: &str) -> World {
    let world = World::new().with_agents();
    world.spawn_real(agent, "t", script, &[]);
    world
}

#[track_caller]
fn answers_a_follow_up(world: &World, word: &str) {
    world.fleet(&["send", "t", &format!("say: FLEET_WORKER_DONE: {word}")]).exits(0);
    assert_eq!(world.rest("t", 0)["reply"], format!("FLEET_WORKER_DONE: {word}"));
}

fn twenty_follow_ups_are_each_delivered_once_and_rightly_answered(agent: Agent) {
    let world = started(agent, DONE);
    world.rest("t", 0);
    let mut expected = vec![".fleet-brief.md".to_owned()];
    for number in 1..=25 {
        let sent =
            world.row(&["send", "t", &format!("say: FLEET_WORKER_DONE: answer {number}")], 0);
        assert_eq!(sent["state"], "running");
        expected.push(format!(".fleet-followup-{number}.md"));
        // The last five pile up in the queue.
        if number <= 20 || number == 25 {
            let row = world.rest("t", 0);
            assert_eq!(row["reply"], format!("FLEET_WORKER_DONE: answer {number}"));
            assert_eq!(row["reply_to"], expected[number]);
            assert_eq!(row["turn"], number + 1);
        }
    }
    assert_eq!(world.model().files_asked_for(), expected);
    assert_eq!(
        world.row(&["read", "t", "--turn", "23"], 0)["reply"],
        "FLEET_WORKER_DONE: answer 22"
    );
}

fn a_follow_up_at_a_permission_prompt_approves_nothing_and_arrives_later(agent: Agent) {
    let world = started(agent, &format!("{ASK}\n{DONE}"));
    let asked = world.json(&["wait", "t", "--timeout", "90s"], 4);
    assert_eq!(asked["tasks"][0]["state"], "waiting");
    assert_has(&asked["tasks"][0]["summary"], "touch ~/approved");

    let sent = world.row(&["send", "t", "say: FLEET_WORKER_DONE: second"], 0);
    assert_eq!((&sent["state"], &sent["queued"]), (&"waiting".into(), &1.into()));
    for key in ["Enter", "y", "1", "Escape"] {
        assert_has(&world.row(&["keys", "t", key], 3)["reason"], "only the user may answer");
    }
    assert_has(&world.row(&["settle", "t"], 3)["reason"], "waiting");
    let cursor = (&asked["cursor"]).text().to_owned();
    world.json(&["wait", "t", "--after", &cursor, "--timeout", "2s"], 124);
    assert!(!world.home.join("approved").exists());
    assert_eq!(world.model().files_asked_for(), [".fleet-brief.md"]);

    world.press("t", &["Enter"]);
    assert_eq!(
        world.row(&["wait", "t", "--after", &cursor, "--timeout", "90s"], 0)["summary"],
        "second"
    );
    assert!(world.home.join("approved").exists());
    assert_eq!(world.row(&["read", "t", "--turn", "1"], 0)["reply"], "FLEET_WORKER_DONE: first");
}

fn a_denied_permission_stops_the_turn(agent: Agent) {
    let world = started(agent, &format!("{ASK}\n{DONE}"));
    world.rest("t", 4);
    world.press("t", &["Escape"]);
    assert_eq!(world.reaches("t", "stopped")["verdict"], serde_json::Value::Null);
    assert!(!world.home.join("approved").exists());
    answers_a_follow_up(&world, "again");
}

fn an_interrupt_stops_the_turn(agent: Agent) {
    let world = started(agent, &format!("hold: reply\n{DONE}"));
    eventually("the model is asked", || world.model().is_held_at("reply"));
    assert_has(&world.row(&["keys", "t", "Enter"], 3)["reason"], "running");
    world.fleet(&["keys", "t", "Escape"]).exits(0);
    let row = world.rest("t", 4);
    assert_eq!([&row["state"], &row["summary"]], ["stopped", "interrupted"]);
    assert!(row["reply"].is_null());
    answers_a_follow_up(&world, "again");
}

fn a_question_dialog_waits_and_takes_keys(agent: Agent) {
    let world = started(agent, DONE);
    world.rest("t", 0);
    if agent == Agent::Codex {
        // Codex asks only in plan mode.
        world.enter("t", "/plan");
        world.sees("t", "Plan mode");
    }
    world.fleet(&["send", "t", "question:\nsay: FLEET_WORKER_DONE: answered"]).exits(0);
    let row = world.rest("t", 4);
    assert_eq!(row["state"], "waiting");
    assert_has(&row["summary"], "Which database?");
    assert_has(&row["summary"], "2. Postgres");
    world.fleet(&["keys", "t", "Down", "Enter"]).exits(0);
    assert_eq!(world.reaches("t", "done")["summary"], "answered");
    assert_has(world.model().tool_results().last().unwrap(), "Postgres");
}

fn done_waits_for_background_work(agent: Agent) {
    let world = World::new().with_agents();
    world.configure("[permissions]\nallow = ['Bash(sh *)']");
    let build = world.write("build.sh", "until [ -e ~/gate-build ]; do sleep 0.05; done");
    world.spawn_real(agent, "t", &format!("background: sh {build}\n{DONE}"), &[]);
    eventually("the turn has ended", || {
        (&world.status("t")["summary"]).text().starts_with("background work")
    });
    world.json(&["wait", "t", "--timeout", "3s"], 124);
    world.open_gate("build");
    let row = world.rest("t", 0);
    // Claude Code takes another turn when the work ends.
    assert_eq!(
        row["summary"],
        if agent == Agent::Claude { "background finished" } else { "first" }
    );
    assert_eq!(row["reply_to"], ".fleet-brief.md");
}

fn an_api_error_stops_and_a_usage_limit_has_its_reset(agent: Agent) {
    let world = World::new().with_agents().with_claude_subscription();
    world.configure("on_limit = 'stop'");
    world.spawn_real(agent, "t", "fail:", &[]);
    let row = world.rest("t", 4);
    assert_eq!(row["state"], "stopped");
    assert_has(&row["summary"], "scripted refusal");

    let reset = jiff::Timestamp::from_second(jiff::Timestamp::now().as_second() + 7200).unwrap();
    world.fleet(&["send", "t", &format!("limit: {}", reset.as_second())]).exits(0);
    let row = world.rest("t", 4);
    assert_eq!([&row["state"], &row["resets_at"]], ["limited", &reset.to_string()]);
    answers_a_follow_up(&world, "again");
}

fn compact_and_clear_keep_the_state_and_the_thread_of_turns(agent: Agent) {
    let world = started(agent, DONE);
    let before = world.rest("t", 0);
    world.enter("t", "/compact");
    world.sees("t", if agent == Agent::Claude { "Compacted" } else { "Context compacted" });
    let mut after = world.rest("t", 0);
    // Compacting costs tokens, and frees the context.
    for figure in ["context_percent", "cost_usd"] {
        after[figure] = before[figure].clone();
    }
    assert_eq!(after, before);
    answers_a_follow_up(&world, "compacted");
    assert_eq!(world.status("t")["turn"], 2);

    world.enter("t", "/clear");
    eventually("the screen is cleared", || {
        !world.fleet(&["read", "t", "--screen"]).stdout.contains("DONE")
    });
    assert_eq!(world.status("t")["state"], "done");
    answers_a_follow_up(&world, "cleared");
    assert!(!world.model().last_request().to_string().contains("DONE: compacted"));
}

fn a_persons_turn_is_followed_and_their_exit_is_seen(agent: Agent) {
    let world = started(agent, DONE);
    world.rest("t", 0);
    world.enter("t", "say: FLEET_WORKER_BLOCKED: typed");
    assert_eq!(world.reaches("t", "blocked")["turn"], 2);
    assert!(world.row(&["read", "t"], 0)["reply_to"].is_null());

    world.enter("t", if agent == Agent::Claude { "/exit" } else { "/quit" });
    eventually("the worker has ended", || world.status("t")["alive"] == false);
    assert_eq!(world.status("t")["state"], "blocked");
    eventually("the pane has closed", || world.tmux(&["list-panes", "-a"]).is_empty());
}

fn a_pane_closed_in_mid_turn_is_lost(agent: Agent) {
    let world = started(agent, &format!("hold: reply\n{DONE}"));
    eventually("the model is asked", || world.model().is_held_at("reply"));
    world.tmux(&["kill-pane", "-t", &world.pane("t")]);
    let row = world.rest("t", 4);
    assert_eq!((&row["state"], &row["alive"]), (&"lost".into(), &false.into()));
}

fn a_prompt_in_use_holds_the_message_until_it_is_free(agent: Agent) {
    let world = World::new().with_agents();
    // As under an attached terminal, which tells its colours. Codex then draws its prompt differently.
    world.write(".tmux.conf", "set -g window-style 'fg=#eeeeee,bg=#101010'");
    world.spawn_real(agent, "t", DONE, &[]);
    world.rest("t", 0);
    assert_eq!(
        world.fleet(&["read", "t", "--screen"]).stdout.contains("───"),
        agent == Agent::Claude
    );
    let search = if agent == Agent::Claude { "Filter history" } else { "reverse-i-search" };
    for (number, (open, shown, close, reason)) in [
        ("half-typed", "half-typed", "C-u", "draft: half-typed"),
        ("!", "hell mode", "BSpace", "shell mode"),
        ("C-r", search, "Escape", "other than the prompt"),
    ]
    .into_iter()
    .enumerate()
    {
        world.press("t", &[open]);
        world.sees("t", shown);
        world.fleet(&["send", "t", &format!("say: FLEET_WORKER_DONE: after {open}")]).exits(0);
        let row = world.rest("t", 4);
        assert_eq!((&row["state"], &row["queued"]), (&"stopped".into(), &1.into()));
        assert_has(&row["summary"], reason);
        assert!(row["reply"].is_null());
        assert_eq!(world.model().files_asked_for().len(), number + 1);

        world.press("t", &[close]);
        assert_eq!(world.reaches("t", "done")["summary"], format!("after {open}"));
    }
}

fn a_menu_that_a_person_opens_is_waiting(agent: Agent) {
    let world = started(agent, DONE);
    world.rest("t", 0);
    world.enter("t", "/model");
    world.reaches("t", "waiting");
    world.fleet(&["send", "t", "say: FLEET_WORKER_DONE: after the menu"]).exits(0);
    world.fleet(&["keys", "t", "Escape"]).exits(0);
    assert_eq!(world.reaches("t", "done")["summary"], "after the menu");
}

fn suspending_resizing_and_scrolling_never_hang_the_pane(agent: Agent) {
    let world = started(agent, DONE);
    world.rest("t", 0);
    world.press("t", &["C-z"]);
    answers_a_follow_up(&world, "suspended");
    world.tmux(&["resize-window", "-t", &world.pane("t"), "-x", "50", "-y", "20"]);
    answers_a_follow_up(&world, "resized");
    world.tmux(&["copy-mode", "-t", &world.pane("t")]);
    answers_a_follow_up(&world, "scrolled");

    world.fleet(&["send", "t", "hold: reply\nsay: never"]).exits(0);
    eventually("the model is asked", || world.model().is_held_at("reply"));
    world.press("t", &["C-c"]);
    let row = world.rest("t", 4);
    assert_eq!((&row["summary"], &row["alive"]), (&"interrupted".into(), &true.into()));
}

crate::for_both_agents!(
    twenty_follow_ups_are_each_delivered_once_and_rightly_answered,
    a_follow_up_at_a_permission_prompt_approves_nothing_and_arrives_later,
    a_denied_permission_stops_the_turn,
    an_interrupt_stops_the_turn,
    a_question_dialog_waits_and_takes_keys,
    done_waits_for_background_work,
    an_api_error_stops_and_a_usage_limit_has_its_reset,
    compact_and_clear_keep_the_state_and_the_thread_of_turns,
    a_persons_turn_is_followed_and_their_exit_is_seen,
    a_pane_closed_in_mid_turn_is_lost,
    a_prompt_in_use_holds_the_message_until_it_is_free,
    a_menu_that_a_person_opens_is_waiting,
    suspending_resizing_and_scrolling_never_hang_the_pane,
);

#[test]
fn codex_is_followed_back_to_an_earlier_conversation() {
    let world = started(Agent::Codex, DONE);
    world.rest("t", 0);
    world.enter("t", "/clear");
    eventually("the screen is cleared", || {
        !world.fleet(&["read", "t", "--screen"]).stdout.contains("DONE")
    });
    answers_a_follow_up(&world, "second thread");
    let first = world.sh("ls ~/.codex/sessions/*/*/* | head -n 1 | sed 's/.jsonl//' | tail -c 37");
    world.enter("t", &format!("/resume {first}"));
    world.sees("t", "DONE: first");
    answers_a_follow_up(&world, "back");
    assert_eq!(world.status("t")["turn"], 3);
    assert_eq!(world.model().files_asked_for().len(), 3);
}

#[test]
fn a_permission_prompt_in_codexs_side_conversation_is_the_persons_too() {
    let world = started(Agent::Codex, DONE);
    world.rest("t", 0);
    world.enter("t", "/side");
    world.sees("t", "Ask a follow-up question");
    world.enter("t", ASK);
    world.sees("t", "Yes, proceed");
    world.row(&["keys", "t", "Enter"], 3);
    assert_eq!(world.status("t")["state"], "waiting");
    assert!(!world.home.join("approved").exists());
}

#[test]
fn claudes_trust_question_is_answered_when_the_path_wraps() {
    let world = World::with_repo_at(&"a-long-folder/".repeat(14)).with_agents();
    world.spawn_real(Agent::Claude, "t", DONE, &[]);
    world.rest("t", 0);
}

#[test]
fn esc_before_claudes_first_byte_is_an_interrupt_too() {
    let world = started(Agent::Claude, DONE);
    world.rest("t", 0);
    world.enter("t", "hold: first-byte");
    eventually("the model is asked", || world.model().is_held_at("first-byte"));
    world.reaches("t", "running");
    world.press("t", &["Escape"]);
    assert_eq!(world.rest("t", 4)["summary"], "interrupted");
}

#[test]
fn a_users_stop_hook_can_keep_claudes_turn_going() {
    let world = World::new().with_agents();
    let block_once = r#"grep -q '"stop_hook_active":true' || echo '{"decision":"block","reason":"Go on"}'; until [ -e ~/gate-hook ]; do touch ~/in-hook; sleep 0.05; done"#;
    let settings = serde_json::json!({ "hooks": { "Stop": [{ "hooks": [{ "type": "command", "command": block_once }] }] } });
    world.write(".claude/settings.json", settings.to_string());
    world.spawn_real(Agent::Claude, "t", DONE, &[]);
    eventually("the hook runs", || world.home.join("in-hook").exists());
    world.json(&["wait", "t", "--timeout", "3s"], 124);
    world.open_gate("hook");
    assert_eq!(world.rest("t", 0)["turn"], 1);
}
