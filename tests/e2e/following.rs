//! fleet goes on following the real agents when they rewind, sleep, queue prompts, leave servers up
//! or keep their record from it.

use serde_json::json;

use crate::support::{Agent, Text, World, assert_has, eventually};

const DONE: &str = "say: FLEET_WORKER_DONE: first";

#[track_caller]
fn answers_a_follow_up(world: &World, word: &str) {
    world.fleet(&["send", "t", &format!("say: FLEET_WORKER_DONE: {word}")]).exits(0);
    assert_eq!(world.rest("t", 0)["summary"], word);
}

/// A world with a step that starts a server, which runs until the gate `server` opens.
fn with_server() -> (World, String) {
    let world = World::new().with_agents();
    world.configure("[permissions]\nallow = ['Bash(sh *)']");
    let server = world.write("server.sh", "until [ -e ~/gate-server ]; do sleep 0.05; done");
    (world, format!("background: sh {server}"))
}

fn a_server_left_up_hides_neither_blocked_nor_done(agent: Agent) {
    let (world, server) = with_server();
    world.spawn_real(agent, "t", &format!("{server}\nsay: FLEET_WORKER_BLOCKED: a key"), &[]);
    assert_eq!(world.rest("t", 4)["state"], "blocked");
    assert!(!world.fleet(&["events"]).stdout.contains("background work"));

    world.fleet(&["send", "t", DONE]).exits(0);
    assert_has(&world.rest("t", 0)["notices"][0], "it has left this running");
    assert_has(&world.fleet(&["next"]).stdout, "fleet settle t");
    world.fleet(&["settle", "t"]).exits(0);
    assert_has(&world.fleet(&["next"]).stdout, "fleet verify t");

    // A resumed Claude Code records that its server was stopped, and takes no turn over that.
    world.fleet(&["resume", "t"]).exits(0);
    world.sees("t", "DONE: first");
    answers_a_follow_up(&world, "resumed");
    assert_eq!(world.status("t")["turn"], 3);
}

fn a_server_and_no_envelope_end_in_a_reminder(agent: Agent) {
    let (world, server) = with_server();
    world.configure("silent_after = '10s'\n[permissions]\nallow = ['Bash(sh *)']");
    world.spawn_real(agent, "t", &format!("{server}\nsay: The server is up."), &[]);
    assert_eq!(world.reaches("t", "stopped")["summary"], "The server is up.");
    assert_has(&world.fleet(&["next"]).stdout, "fleet repair t");
}

fn a_reply_in_several_parts_is_read_whole(agent: Agent) {
    let world = World::new().with_agents();
    world.model().on_prompt("Output token limit hit", "say: Two.\\nFLEET_WORKER_DONE: x");
    let script = match agent {
        Agent::Claude => "truncate: One.",
        Agent::Codex => "say: One. ;; Two.\\nFLEET_WORKER_DONE: x",
    };
    world.spawn_real(agent, "t", script, &[]);
    assert_eq!(world.rest("t", 0)["reply"], "One.\nTwo.\nFLEET_WORKER_DONE: x");
}

crate::for_both_agents!(
    a_server_left_up_hides_neither_blocked_nor_done,
    a_server_and_no_envelope_end_in_a_reminder,
    a_reply_in_several_parts_is_read_whole,
);

#[test]
fn done_stands_when_claude_only_acknowledges_its_background_work() {
    let (world, server) = with_server();
    world.model().on_prompt("<task-notification>", "say: The server has ended.");
    let commit = "run: echo x > x && git add x && git commit -qm x";
    world.spawn_real(Agent::Claude, "t", &format!("{server}\n{commit}\n{DONE}"), &[]);
    world.row(&["wait", "t", "--verify", "--timeout", "90s"], 0);
    world.fleet(&["merge", "t"]).exits(0);
    world.open_gate("server");
    eventually("the second turn has ended", || {
        world.fleet(&["read", "t", "--turn", "2"]).stdout.contains("The server has ended.")
    });
    assert_eq!(world.status("t")["state"], "merged");
    assert_eq!(world.row(&["read", "t"], 0)["reply"], "FLEET_WORKER_DONE: first");
}

#[test]
fn a_server_is_still_known_after_a_turn_that_other_background_work_started() {
    let (world, server) = with_server();
    world.model().on_prompt("<task-notification>", "say: The build has ended.");
    let build = world.write("build.sh", "until [ -e ~/gate-build ]; do sleep 0.05; done");
    world.spawn_real(Agent::Claude, "t", &format!("{server}\nbackground: sh {build}\n{DONE}"), &[]);
    eventually("it has said DONE", || world.status("t")["verdict"] == "claimed");
    world.open_gate("build");
    eventually("it has taken another turn", || world.status("t")["turn"] == 2);
    assert_has(&world.rest("t", 0)["notices"][0], "it has left this running");
}

#[test]
fn a_persons_words_in_a_turn_of_claudes_own_replace_its_done() {
    let (world, server) = with_server();
    let wait = world.write("wait.sh", "until [ -e ~/gate-tool ]; do sleep 0.05; done");
    world.model().on_prompt("<task-notification>", &format!("run: sh {wait}\nsay: Which API?"));
    world.spawn_real(Agent::Claude, "t", &format!("{server}\n{DONE}"), &[]);
    eventually("it has said DONE", || world.status("t")["verdict"] == "claimed");
    world.open_gate("server");
    eventually("it has begun another turn", || world.status("t")["turn"] == 2);
    world.enter("t", "That is wrong");
    eventually("Claude Code has queued the words", || {
        !world.sh("grep -rl 'That is wrong' ~/.claude/projects || true").is_empty()
    });
    world.open_gate("tool");
    assert_eq!(world.rest("t", 4)["state"], "stopped");
}

#[test]
fn a_commit_in_a_turn_of_claudes_own_is_not_taken_for_merged() {
    let (world, server) = with_server();
    let commit = |name| format!("run: echo x > {name} && git add {name} && git commit -qm {name}");
    world.model().on_prompt("<task-notification>", &format!("{}\nsay: Tidied.", commit("late")));
    world.spawn_real(Agent::Claude, "t", &format!("{server}\n{}\n{DONE}", commit("x")), &[]);
    world.row(&["wait", "t", "--verify", "--timeout", "90s"], 0);
    world.fleet(&["merge", "t"]).exits(0);
    world.open_gate("server");
    assert_eq!(world.reaches("t", "done")["verdict"], "claimed");
}

#[test]
fn a_claude_that_has_scheduled_a_wake_up_is_running() {
    let world = World::new().with_agents();
    let sleep =
        json!({ "delaySeconds": 600, "reason": "CI", "prompt": "Look again", "noop": false });
    world.spawn_real(
        Agent::Claude,
        "t",
        &format!("tool: ScheduleWakeup {sleep}\nsay: Later."),
        &[],
    );
    eventually("it sleeps", || (&world.status("t")["summary"]).text().contains("a sleep until"));
    world.json(&["wait", "t", "--timeout", "5s"], 124);
    answers_a_follow_up(&world, "woken");
}

#[test]
fn each_of_claudes_queued_prompts_is_reported_as_it_comes_up() {
    let world = World::new().with_agents();
    let read = |name| format!("Read {}", json!({ "file_path": world.write(name, "text") }));
    let script = format!("tool: {} ;; {}\n{DONE}", read("outside/ONE"), read("outside/TWO"));
    world.spawn_real(Agent::Claude, "t", &script, &[]);
    let mut cursor = "0".to_owned();
    let mut named = Vec::new();
    for _ in 0..2 {
        let waited = world.json(&["wait", "t", "--after", &cursor, "--timeout", "90s"], 4);
        cursor = (&waited["cursor"]).text().into();
        let name =
            if (&waited["tasks"][0]["summary"]).text().contains("/ONE") { "ONE" } else { "TWO" };
        assert_has(&world.fleet(&["read", "t", "--screen"]).stdout, &format!("outside/{name})"));
        named.push(name);
        // Claude Code ignores keys just after it opens a prompt.
        eventually("the prompt is answered", || {
            let is_open = world
                .fleet(&["read", "t", "--screen"])
                .stdout
                .contains(&format!("{} of 2", named.len()));
            if is_open {
                world.press("t", &["1"]);
            }
            !is_open
        });
    }
    named.sort();
    assert_eq!(named, ["ONE", "TWO"]);
    world.reaches("t", "done");
}

#[test]
fn claude_is_followed_when_a_policy_switches_fleets_hooks_off() {
    let world = World::new().with_agents();
    let policy = r#"--managed-settings={"allowManagedHooksOnly":true}"#;
    world.spawn_real(Agent::Claude, "t", DONE, &["--", policy]);
    assert_eq!(world.rest("t", 0)["summary"], "first");
    assert_eq!(world.sh("find ~ -name hooks.jsonl"), "");
    answers_a_follow_up(&world, "second");

    world.enter("t", "/clear");
    eventually("the screen is cleared", || {
        !world.fleet(&["read", "t", "--screen"]).stdout.contains("DONE")
    });
    answers_a_follow_up(&world, "cleared");
    world.fleet(&["settle", "t"]).exits(0);
    world.fleet(&["send", "t", "ask: touch ~/approved"]).exits(0);
    assert_has(&world.reaches("t", "waiting")["summary"], "touch ~/approved");
    assert_eq!(world.status("t")["turn"], 4);
    assert_has(&world.fleet(&["send", "t", "yes"]).stdout, "waits behind a permission prompt");
    assert_eq!(world.row(&["send", "t", "yes"], 0)["waits_behind"]["kind"], "permission");
}

#[test]
fn claudes_transcript_is_followed_when_it_moves() {
    let world = World::new().with_agents();
    world.spawn_real(Agent::Claude, "t", DONE, &[]);
    world.rest("t", 0);
    let before = world.sh("ls ~/.claude/projects/*/*.jsonl");
    let folder = world.worktree("t").join("sub");
    std::fs::create_dir(&folder).unwrap();
    world.enter("t", &format!("/cd {}", folder.display()));
    eventually("the transcript has moved", || !std::path::Path::new(&before).exists());
    world.enter("t", "say: FLEET_WORKER_BLOCKED: moved");
    assert_eq!(world.reaches("t", "blocked")["summary"], "moved");
}

#[test]
fn a_message_is_not_called_undelivered_when_the_record_cannot_be_seen() {
    let mut world = World::new().with_agents();
    world.env.insert("CLAUDE_CODE_SKIP_PROMPT_HISTORY".into(), "1".into());
    world.spawn_real(Agent::Claude, "t", DONE, &[]);
    let row = world.rest("t", 4);
    assert_eq!(world.model().files_asked_for(), [".fleet-brief.md"]);
    for text in [&row["summary"], &row["why"]] {
        assert_has(text, "fleet cannot tell whether .fleet-brief.md arrived");
        assert_has(text, "cannot see the agent's record");
    }
}

#[test]
fn the_question_that_claudes_sandbox_leaves_above_the_prompt_is_mentioned() {
    let world = World::new().with_agents();
    let sandbox = json!({ "enabled": true, "autoAllowBashIfSandboxed": true });
    world.write(".claude/settings.json", json!({ "sandbox": sandbox }).to_string());
    world.spawn_real(
        Agent::Claude,
        "t",
        &format!("run: curl -s http://docs.invalid/\n{DONE}"),
        &[],
    );
    assert_has(&world.rest("t", 0)["notices"][0], "its sandbox blocked docs.invalid:80");
}

#[test]
fn codex_is_followed_through_a_rewind_a_resume_and_a_handover() {
    let world = World::new().with_agents();
    world.configure(&(world.profile(Agent::Codex, "a") + &world.profile(Agent::Codex, "b")));
    world.spawn_real(Agent::Codex, "t", DONE, &["--profile", "a"]);
    world.rest("t", 0);
    answers_a_follow_up(&world, "undone");
    for (key, shown) in [
        ("Escape", "esc again"),
        ("Escape", "Browsing transcript"),
        ("Enter", "› Read .fleet-followup-1"),
    ] {
        world.press("t", &[key]);
        world.sees("t", shown);
    }
    let is_prompt_empty = || world.fleet(&["read", "t", "--screen"]).stdout.contains("Ask Codex");
    eventually("the undone line is back in the prompt", || !is_prompt_empty());
    world.press("t", &["C-u"]);
    eventually("the prompt is cleared", is_prompt_empty);
    answers_a_follow_up(&world, "rewound");
    world.fleet(&["settle", "t"]).exits(0);
    answers_a_follow_up(&world, "resumed");
    world.fleet(&["handover", "t", "--profile", "b"]).exits(0);
    answers_a_follow_up(&world, "moved");

    let remembered = world.model().last_request().to_string();
    let remembers = |word| remembered.contains(&format!("DONE: {word}"));
    assert_eq!(["first", "undone", "rewound", "resumed"].map(remembers), [true, false, true, true]);
    assert_eq!(world.model().files_asked_for().len(), 5);
}

#[test]
fn codexs_plan_menu_is_waiting_from_the_start() {
    let world = World::new().with_agents();
    world.spawn_real(Agent::Codex, "t", DONE, &[]);
    world.rest("t", 0);
    world.enter("t", "/plan");
    world.sees("t", "Plan mode");
    world.fleet(&["send", "t", "say: <proposed_plan>\\n# Steps\\n</proposed_plan>"]).exits(0);
    let row = world.rest("t", 4);
    assert_eq!(row["state"], "waiting");
    assert_has(&row["summary"], "Implement this plan?");
}

#[test]
fn a_second_allowance_does_not_replace_a_codex_accounts_usage() {
    let world = World::new().with_agents();
    world.configure(&world.profile(Agent::Codex, "a"));
    world.spawn_real(Agent::Codex, "t", "allowance: FLEET_WORKER_DONE: x", &["--profile", "a"]);
    world.rest("t", 0);
    world.fleet(&["settle", "t"]).exits(0);
    assert_has(&world.sh("cat ~/a/sessions/*/*/*/*"), "codex_bengalfox");
    assert_eq!(world.json(&["profiles"], 0)["profiles"][0]["five_hour"]["used_percent"], 12.0);
}

#[test]
fn claude_cannot_leave_for_a_worktree_of_its_own() {
    let world = World::new().with_agents();
    let script = format!("tool: EnterWorktree {}\n{DONE}", json!({ "name": "elsewhere" }));
    world.spawn_real(Agent::Claude, "t", &script, &[]);
    world.rest("t", 0);
    assert!(!world.sh("git worktree list").contains("elsewhere"));
    answers_a_follow_up(&world, "still here");
}
