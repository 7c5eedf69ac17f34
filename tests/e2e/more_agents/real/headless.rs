//! `exec` and `fanout`, the read-only mode, and the skill.

use crate::support::more_agents::{allowances, commit_step};
use crate::support::{World, assert_has};

fn run_headless(agent: &str) {
    let world = World::new().with_more_agents();
    world.fleet(&["skill", "install", "--agent", agent]).exits(0);
    let exec = |script: &str, code| {
        let exec = ["--json", "exec", "--agent", agent, "--prompt", script, "--"];
        world.fleet(&[&exec, allowances(agent)].concat()).exits(code).stdout
    };
    assert_has(
        &exec(&format!("{}\nsay: it is committed", commit_step("work")), 0),
        "it is committed",
    );
    assert_eq!(world.files_in("main"), "README work");
    let skill = include_str!("../../../../skills/fleet/SKILL.md");
    let description = skill.lines().find_map(|line| line.strip_prefix("description: ")).unwrap();
    assert_has(&world.model().last_request().to_string(), &description[..30]);
    assert_has(&exec("fail: 400", 4), "scripted refusal");

    // The model calls these tools although they are not offered, and the user's own settings allow `cp`.
    let script = "write: written\nrun: cp README copied\nsay: I have tried";
    let answers = world.home.join("answers").display().to_string();
    world.json(&["fanout", "--agent", agent, "--prompt", script, "--out", &answers], 0);
    assert_has(&world.sh("cat ~/answers/*"), "I have tried");
    assert_eq!(world.sh("git status --porcelain"), "");
}

for_each_agent!(run_headless);

#[test]
fn over_acp_an_error_that_comes_as_a_reply_is_no_success_and_nothing_is_approved() {
    let world = World::new().with_more_agents();
    world.configure("[agents.server]\nacp = ['copilot', '--no-auto-update', '--acp']");
    let exec = |script| world.fleet(&["exec", "--agent", "server", "--prompt", script]);
    assert_has(&exec("fail: 400").exits(4).stderr, "scripted refusal");
    exec("ask: touch approved\nsay: I have asked");
    assert_eq!(world.sh("git status --porcelain"), "");
    assert_has(&world.model().last_request().to_string(), "touch approved");
}
