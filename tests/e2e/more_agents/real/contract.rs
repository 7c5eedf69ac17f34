//! One life that every agent has to get through, whether in its own interface or over ACP.

use serde_json::json;

use crate::support::more_agents::{allowances, commit_step};
use crate::support::{World, assert_has, eventually};

const ACP_SERVERS: &str = "
[agents.gemini_acp]
acp = ['gemini', '--acp', '--skip-trust']";

fn live(agent: &str) {
    let world = World::new().with_more_agents();
    let world = if agent == "claude" { world.with_claude_subscription() } else { world };
    world.configure(&format!("on_limit = 'stop'\n{ACP_SERVERS}"));
    let is_over_acp = agent == "grok" || agent.ends_with("_acp");
    let answers = |script: &str, summary: &str| {
        world.row(&["send", "t", &format!("{script}\nsay: FLEET_WORKER_DONE: {summary}")], 0);
        assert_eq!(world.rest("t", 0)["summary"], summary);
    };

    let brief = "say: FLEET_WORKER_BLOCKED: which colour?";
    let spawn =
        ["spawn", "t", "--agent", agent, "--prompt", brief, "--check", "test -e work", "--"];
    world.row(&[&spawn, allowances(agent)].concat(), 0);
    let row = world.rest("t", 4);
    assert_eq!((&row["state"], &row["summary"]), (&json!("blocked"), &json!("which colour?")));

    answers(&commit_step("work"), "committed");
    world.row(&["verify", "t"], 0);
    assert_eq!(world.row(&["read", "t"], 0)["reply_to"], ".fleet-followup-1.md");
    assert_has(&world.fleet(&["read", "t", "--all"]).stdout, "cp README work");

    world.row(&["send", "t", "hold: never"], 0);
    eventually("the model is asked", || world.model().is_held_at("never"));
    let escapes = if ["copilot", "opencode"].contains(&agent) { 2 } else { 1 };
    world.row(&[&["keys", "t"][..], &vec!["Escape"; escapes]].concat(), 0);
    assert_has(&world.rest("t", 4)["summary"], "interrupted");

    world.row(&["send", "t", "fail: 400"], 0);
    assert_has(&world.rest("t", 4)["summary"], "scripted refusal");
    answers("", "after the error");

    assert_eq!(world.row(&["settle", "t"], 0)["alive"], false);
    assert_eq!(world.row(&["resume", "t"], 0)["resumed"], "conversation");
    answers("", "after the resume");
    assert_has(&world.model().last_request().to_string(), "which colour?");

    let approved = world.home.join("approved");
    world.row(
        &[
            "send",
            "t",
            &format!("ask: touch {}\nsay: FLEET_WORKER_DONE: allowed", approved.display()),
        ],
        0,
    );
    assert_eq!(world.rest("t", 4)["state"], "waiting");
    assert_eq!(world.row(&["send", "t", "say: FLEET_WORKER_DONE: it was held"], 0)["queued"], 1);
    assert_has(&world.row(&["keys", "t", "Enter"], 3)["reason"], "only the user may answer");
    assert_eq!((&world.status("t")["state"], approved.exists()), (&json!("waiting"), false));
    // The person says yes, to as many prompts as the command takes.
    let yes: &[&str] = if is_over_acp { &["1", "Enter"] } else { &["Enter"] };
    eventually("the command has run", || {
        if world.status("t")["state"] == "waiting" {
            world.tmux(&[&["send-keys", "-t", &world.pane("t")], yes].concat());
        }
        approved.exists()
    });
    eventually("the held message is answered", || world.status("t")["summary"] == "it was held");

    // Over ACP, a server that is told how long to wait does so in silence.
    if is_over_acp {
        world.model().refuse("limit: untimed", |_, _| true);
    } else {
        world.model().limit("", 7200);
    }
    world.row(&["send", "t", "say: FLEET_WORKER_DONE: too early"], 0);
    assert_eq!(world.rest("t", 4)["state"], "limited");
    let asked = world.model().files_asked_for();
    assert!(asked.windows(2).all(|pair| pair[0] != pair[1]), "a message arrived twice: {asked:?}");
}

for_each_agent!(live: claude, codex, pi, copilot, opencode, gemini, grok, gemini_acp);
