//! What a person does in the pane, or has left undone.

use crate::support::{World, assert_has, eventually};

fn clear_conversation(agent: &str) {
    let world = World::new().with_more_agents();
    world.row(
        &["spawn", "t", "--agent", agent, "--prompt", "say: FLEET_WORKER_BLOCKED: which colour?"],
        0,
    );
    world.rest("t", 4);
    let (pane, screen) = (world.pane("t"), || world.fleet(&["read", "t", "--screen"]).stdout);
    world.tmux(&["send-keys", "-t", &pane, "-l", "/clear"]);
    eventually("the command is typed", || screen().contains(" /clear"));
    eventually("the conversation is gone", || {
        world.tmux(&["send-keys", "-t", &pane, "Enter"]);
        !screen().contains("which colour?")
    });
    world.row(&["send", "t", "say: FLEET_WORKER_DONE: in the new one"], 0);
    assert_eq!(world.rest("t", 0)["summary"], "in the new one");
}

for_each_agent!(clear_conversation: copilot, gemini);

#[test]
fn an_agent_that_is_not_signed_in_says_so() {
    let mut world = World::new().with_more_agents();
    world.env.retain(|name, _| {
        !name.ends_with("_KEY")
            && !["COPILOT_OFFLINE", "COPILOT_PROVIDER_BASE_URL"].contains(&name.as_str())
    });
    world.sh("rm -r ~/.pi");
    for (agent, words) in [("pi", "No API key found"), ("copilot", "/login")] {
        world.row(&["spawn", agent, "--agent", agent, "--prompt", "x"], 0);
        assert_has(&world.reaches(agent, "waiting")["summary"], words);
    }
}
