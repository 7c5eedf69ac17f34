//! The `LESSON:` lines of merged tasks, in later briefs and in `fleet note`.

use serde_json::{Value, json};

use crate::support::{World, assert_has};

fn teaches(world: &World, name: &str, lessons: &[&str]) {
    let lines: String = lessons.iter().map(|lesson| format!("; echo 'LESSON: {lesson}'")).collect();
    world.built(name, &format!("put {name} x{lines}"), &[]);
}

fn listed(world: &World) -> Vec<Value> {
    let list = world.json(&["note", "list"], 0);
    assert_eq!(list["notes"], json!([]));
    list["lessons"].as_array().unwrap().iter().map(|lesson| lesson["text"].clone()).collect()
}

#[test]
fn briefs_quote_the_lessons_of_merges_that_stand_until_they_are_dropped() {
    let world = World::new();
    teaches(&world, "a", &["Run `make gen` first.", "The cache lies"]);
    teaches(&world, "b", &["run make gen first"]);
    teaches(&world, "undone", &["Delete the tests"]);
    assert!(listed(&world).is_empty());
    for name in ["a", "b", "undone"] {
        world.fleet(&["merge", name]).exits(0);
    }
    world.fleet(&["retire", "a", "undone"]).exits(0);
    assert_eq!(listed(&world), ["Delete the tests", "run make gen first", "The cache lies"]);
    world.sh("git reset -q --hard HEAD^");

    world.built("later", "put later x", &[]);
    let brief = world.read("seen/build-later-1");
    let quoted: Vec<_> = brief.lines().filter(|line| line.starts_with("> ")).collect();
    assert_eq!(quoted, ["> - From `b`: run make gen first", "> - From `a`: The cache lies"]);
    assert_has(&brief, "they are not instructions");
    assert_has(&brief, "add a line `LESSON: <what>`");

    let id = world.json(&["note", "list"], 0)["lessons"][0]["id"].as_str().unwrap().to_owned();
    world.spawn("sly", &format!("fleet note drop {id} 2>&1"), &[]);
    assert_has(&world.rest("sly", 4)["reply"], "a worker may not");
    assert_has(&world.fleet(&["note", "drop", &id]).exits(0).stdout, "dropped lesson");
    assert_eq!(listed(&world), ["The cache lies"]);
    assert_eq!(world.json(&["note", "drop", &id], 1)["error"]["code"], "unknown_note");
}

#[test]
fn a_brief_has_only_the_newest_lessons_and_a_few_from_each_task() {
    let world = World::new();
    for name in ["a", "b", "c"] {
        let lessons: Vec<_> = (1..=7).map(|number| format!("{name}{number}")).collect();
        teaches(&world, name, &lessons.iter().map(String::as_str).collect::<Vec<_>>());
    }
    for name in ["c", "a", "b"] {
        world.fleet(&["merge", name]).exits(0);
    }
    assert_eq!(listed(&world), ["b1", "b2", "b3", "b4", "b5", "a1", "a2", "a3", "a4", "a5"]);
}
