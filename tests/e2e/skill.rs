//! The skill is short, names every command that a main agent needs, and its commands work.

use crate::support::{World, assert_has};

const SKILL: &str = include_str!("../../skills/fleet/SKILL.md");
const REFERENCE: &str = include_str!("../../skills/fleet/reference.md");
const NOT_FOR_A_MAIN_AGENT: [&str; 5] = ["reply", "demo", "skill", "completions", "manual"];

#[test]
fn it_is_short_and_covers_every_command_with_flags_that_exist() {
    assert!(SKILL.split_whitespace().count() < 1200);
    let world = World::new();
    world.fleet(&["skill", "install", "--agent", "claude"]).exits(0);
    let pages = world.sh("cat ~/.claude/skills/fleet/*.md");
    assert!(pages.contains(SKILL.trim()) && pages.contains(REFERENCE.trim()));
    for command in world.sh("fleet manual | sed -n 's/^### //p'").lines() {
        assert!(
            pages.contains(&format!("fleet {command}")) != NOT_FOR_A_MAIN_AGENT.contains(&command),
            "{command}"
        );
    }
    for line in pages
        .split(['`', '\n'])
        .filter_map(|span| span.strip_prefix("fleet "))
        .filter(|line| pages.contains(&format!("`fleet {line}`")))
    {
        let words = shlex::split(line).unwrap();
        let words: Vec<_> =
            words.iter().map(|word| if word == "ID" || word == "N" { "1" } else { word }).collect();
        world.fleet(&[&words[..], &["--help"]].concat()).exits(0);
    }
}

#[test]
fn its_examples_run_in_order() {
    let world = World::new().with_agents();
    world.sh("printf 'test:\\n\\ttrue\\n' > Makefile; git add .; git commit -qm make");
    world.configure("agent = 'claude'\n[permissions]\nallow = ['Bash(mkdir *)']");
    let commits = |file: &str| {
        format!(
            "run: mkdir -p docs; echo x > {file}; git add {file}; git commit -qm work\nsay: FLEET_WORKER_DONE: worked"
        )
    };
    world.write("docs.md", commits("docs/guide.md"));
    world.write("schema.md", commits("schema.sql"));
    world.model().on_reading("Add the /health route", &commits("health"));
    world.model().on_reading("Add the order routes", &commits("orders"));
    world.model().on_reading("FLEET_REVIEW_APPROVED", "say: FLEET_REVIEW_APPROVED: fine");

    for block in SKILL.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("toml", plan) => drop(world.write("plan.toml", plan)),
            ("sh", script) => drop(world.sh(&script.replace("/tmp/", "~/"))),
            (language, _) => panic!("no example in {language} can be run"),
        }
    }
    assert_eq!(
        world.sh("git ls-files | xargs"),
        "Makefile README docs/guide.md health orders schema.sql"
    );
    assert_eq!(world.json(&["status"], 0)["tasks"], serde_json::json!([]));
    assert_has(&world.sh("fleet note list"), "v1");
}
