//! `fleet read --all`, and the agents' own figures for their context and cost.

use serde_json::{Value, json};

use crate::support::{Agent, World, assert_has, eventually};

/// Each entry of the task's conversation, as `kind: text`.
fn conversation(world: &World, name: &str) -> Vec<String> {
    let entries = world.row(&["read", name, "--all"], 0)["conversation"].take();
    let describe = |entry: &Value| {
        format!("{}: {}", entry["kind"].as_str().unwrap(), entry["text"].as_str().unwrap_or("?"))
    };
    entries.as_array().unwrap().iter().map(describe).collect()
}

crate::for_both_agents!(
    the_conversation_and_its_figures_outlast_compaction_handover_and_retirement
);

fn the_conversation_and_its_figures_outlast_compaction_handover_and_retirement(agent: Agent) {
    let world = World::new().with_agents();
    world.configure(&(world.profile(agent, "a") + &world.profile(agent, "b")));
    let status_line = json!({ "statusLine": { "type": "command", "command": "cat >> ~/status" } });
    world.write("a/settings.json", status_line.to_string());
    let brief = "run: echo one\nsay: First. tokens=130000";
    world.spawn_real(agent, "t", brief, &["--profile", "a"]);
    world.rest("t", 4);
    eventually("the context is known", || world.status("t")["context_percent"].as_u64() > Some(0));
    let percent = world.status("t")["context_percent"].take();
    if agent == Agent::Claude {
        eventually("the user's status line has the same figure", || {
            world.read_so_far("status").contains(&format!(r#""used_percentage":{percent},"#))
        });
        println!("{}", world.read("status"));
    } else {
        assert_eq!(percent, 50, "Codex's window has 258,400 tokens");
    }
    let first_cost = world.status("t")["cost_usd"].as_f64();
    assert_eq!(first_cost.is_some_and(|cost| cost > 0.1), agent == Agent::Claude);
    assert_has(&world.fleet(&["report"]).stdout, &format!(" {percent}% "));

    world.enter("t", "/compact");
    eventually("it has compacted", || conversation(&world, "t").concat().contains("compacted"));
    world.fleet(&["send", "t", "say: Second."]).exits(0);
    world.rest("t", 4);
    world.model().after_restart("say: Restarted.");
    world.fleet(&["handover", "t", "--profile", "b"]).exits(0);
    world.fleet(&["send", "t", "say: Third."]).exits(0);
    assert_eq!(world.rest("t", 4)["reply"], "Third.");
    world.enter("t", "say: Typed.");
    eventually("it has answered", || world.row(&["read", "t"], 0)["reply"] == "Typed.");
    let row = world.row(&["retire", "t", "--abandon"], 0);
    assert_eq!(row["context_percent"], 0);
    // Claude Code restores the session's cost when it resumes, and that must not count twice.
    match (first_cost, row["cost_usd"].as_f64()) {
        (Some(first), Some(all)) => assert!(all > first && all < first * 1.5, "{first} {all}"),
        costs => assert_eq!((agent, costs), (Agent::Codex, (None, None))),
    }

    let mut entries = conversation(&world, "t");
    entries.retain(|entry| entry != "typed: /compact");
    let expected = [
        &format!("message: {brief}"),
        "tool_call: cat .fleet-brief.md",
        "tool_call: echo one",
        "reply: First. tokens=130000",
        "notice: the agent compacted its context",
        "message: say: Second.",
        "tool_call: cat .fleet-followup-1.md",
        "reply: Second.",
    ];
    assert_eq!(entries[..expected.len()], expected);
    assert_eq!(
        entries[entries.len() - 3..],
        ["reply: Third.", "typed: say: Typed.", "reply: Typed."]
    );
    assert_eq!(entries.iter().filter(|entry| entry.starts_with("reply: First")).count(), 1);

    world.sh("rm -rf ~/a/projects ~/b/projects ~/a/sessions ~/b/sessions");
    let entries = conversation(&world, "t");
    assert_has(&entries[0], "transcript is gone");
    assert_eq!(entries[1..3], [expected[0], expected[3]]);
}

#[test]
fn a_command_agents_conversation_comes_from_the_ledger_and_stays_text() {
    let world = World::new();
    let brief = r"printf 'reply:\n\033[2J'";
    world.spawn("t", brief, &[]);
    world.rest("t", 4);
    world.enter("t", "echo typed");
    eventually("it has answered", || world.row(&["read", "t"], 0)["reply"] == "typed");
    let expected = format!(
        "asked in .fleet-brief.md:\n    {brief}\nreply:\n    reply:\n    \u{fffd}[2J\n\n\
         typed in the pane; there is no record of the words\nreply:\n    typed"
    );
    assert_eq!(world.fleet(&["read", "t", "--all"]).exits(0).stdout.trim_end(), expected);
    let row = world.status("t");
    assert_eq!([row.get("context_percent"), row.get("cost_usd")], [Some(&json!(null)); 2]);
}
