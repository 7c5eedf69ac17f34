//! What a release has stored opens whole, and damage to one task stays with that task.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use crate::run::{outcomes, plan};
use crate::support::{Ran, Text, WORK, World, assert_has, eventually};

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/state-1");
const EVERYTHING: [&str; 3] = ["status", "--global", "--retired"];

fn with_state_of_format_1() -> World {
    let world = World::new();
    world.sh(&format!("mkdir -p ~/.local/state; cp -R '{FIXTURE}/state' ~/.local/state/fleet"));
    world
}

fn printed_by_release(file: &str) -> String {
    std::fs::read_to_string(Path::new(FIXTURE).join(file)).unwrap()
}

fn format_of(world: &World) -> i64 {
    world.ledger().pragma_query_value(None, "user_version", |row| row.get(0)).unwrap()
}

/// A later release may add fields, and nothing else.
#[track_caller]
fn assert_keeps(now: &Value, released: &Value, place: &str) {
    match released {
        Value::Object(fields) => fields.iter().for_each(|(name, value)| {
            assert_keeps(
                now.get(name).unwrap_or_else(|| panic!("{place}.{name} is gone")),
                value,
                &format!("{place}.{name}"),
            )
        }),
        Value::Array(items) => {
            assert_eq!(now.as_array().unwrap().len(), items.len(), "{place}");
            items.iter().enumerate().for_each(|(index, item)| {
                assert_keeps(&now[index], item, &format!("{place}[{index}]"))
            });
        }
        _ => assert_eq!(now, released, "{place}"),
    }
}

fn rows_in_ledger(world: &World) -> Value {
    let ledger = world.ledger();
    let mut rows = ledger.prepare("SELECT folded FROM tasks ORDER BY id").unwrap();
    let rows = rows.query_map([], |row| row.get::<_, String>(0)).unwrap();
    rows.map(|row| serde_json::from_str::<Value>(&row.unwrap()).unwrap()).collect()
}

#[test]
fn state_of_format_1_opens_whole() {
    let world = with_state_of_format_1();
    let stored = rows_in_ledger(&world);
    assert_eq!(format_of(&world), 1);

    let events = world.fleet(&["events", "--global", "--json"]).exits(0).stdout;
    assert_eq!(events, printed_by_release("events.jsonl"));
    let kinds: BTreeSet<_> = events
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["event"].to_string())
        .collect();
    assert_eq!(kinds.len(), 73);

    let released: Value = serde_json::from_str(&printed_by_release("status.json")).unwrap();
    assert_keeps(&world.json(&EVERYTHING, 0), &released, "status");
    // The upgrade has folded every event again, and has come to the rows that the release had.
    let rebuilt = rows_in_ledger(&world);
    assert_keeps(&rebuilt, &stored, "rows");
    assert!(
        rebuilt
            .as_array()
            .unwrap()
            .iter()
            .all(|row| row["fold_version"] == fleet_model::FOLD_VERSION)
    );
    assert_eq!(format_of(&world), 2);
    let count = |table| {
        world
            .ledger()
            .query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get::<_, i64>(0))
            .unwrap()
    };
    assert!(count("notes") == 2 && count("accounts") > 0);
    world.checked("new");
}

#[test]
fn rows_of_format_1_are_rebuilt_from_its_events_alone() {
    let world = with_state_of_format_1();
    // Only its row ever held the spec of the ticket that was reconciled without being worked.
    let with_spec = "SELECT task FROM events WHERE kind IN ('created', 'planned')";
    world
        .ledger()
        .execute(&format!("UPDATE tasks SET folded = '' WHERE id IN ({with_spec})"), [])
        .unwrap();
    let mut released: Value = serde_json::from_str(&printed_by_release("status.json")).unwrap();
    for planned in
        released["tasks"].as_array_mut().unwrap().iter_mut().filter(|row| row["state"] == "planned")
    {
        planned.as_object_mut().unwrap().remove("since");
    }
    assert_keeps(&world.json(&EVERYTHING, 0), &released, "status");
}

#[test]
fn a_damaged_row_is_rebuilt_and_doctor_finds_a_wrong_one() {
    let world = World::new();
    world.checked("t");
    let before = world.status("t");
    world.ledger().execute("UPDATE tasks SET folded = json_remove(folded, '$.queue')", []).unwrap();
    assert_eq!(world.status("t"), before);
    assert_has(&world.fleet(&["doctor", "--fix"]).stdout, "fixed    ledger: the rows of t");

    world
        .ledger()
        .execute("UPDATE tasks SET folded = json_remove(folded, '$.evidence')", [])
        .unwrap();
    assert_eq!(world.status("t")["verdict"], "claimed");
    world.fleet(&["doctor", "--fix"]);
    assert_eq!(world.status("t"), before);
}

#[test]
fn an_unreadable_task_is_reported_and_holds_up_no_other() {
    let world = World::new();
    let worktree = world.checked("broken");
    world.checked("fine");
    world.ledger().execute_batch("UPDATE tasks SET folded = '{' WHERE name = 'broken'; UPDATE events SET body = '?' WHERE name = 'broken'").unwrap();

    let status = world.fleet(&["status", "--json"]).exits(0);
    assert_has(&status.stderr, "the task broken cannot be read");
    assert_eq!(
        (&status.json()["tasks"][0]["name"], &status.json()["unreadable"][0]["name"]),
        (&json!("fine"), &json!("broken"))
    );
    assert_has(
        &world.json(&["verify", "broken"], 1)["error"]["hint"],
        "fleet retire broken --abandon",
    );
    assert_has(&world.fleet(&["doctor"]).stdout, "the task broken cannot be read");
    world.checked("another");
    world.json(&["merge", "fine", "another"], 0);
    world.json(&["exec", "--agent", "shell", "--prompt", "x", "--timeout", "0"], 124);

    world.fleet(&["retire", "broken", "--abandon"]).exits(0);
    assert!(worktree.join("broken.txt").exists());
    assert_eq!(world.spawn("broken", WORK, &[])["branch"], "fleet/broken-2");
}

#[test]
fn the_format_stays_while_an_older_host_lives() {
    let world = World::new();
    world.spawn("old", WORK, &[]);
    world.rest("old", 0);
    // This is how a worker of format 1 looks. tests/upgrade.rs has a real one.
    world.sh("rm ~/.local/state/fleet/tasks/1/workers/1/format");
    world.ledger().execute_batch("DROP INDEX merges; PRAGMA user_version = 1").unwrap();
    world.row(&["verify", "old"], 0);
    world.row(&["merge", "old"], 0);
    world.checked("new");
    assert_eq!(format_of(&world), 1);
    world.row(&["settle", "old"], 0);
    assert_eq!(world.status("new")["alive"], true);
    assert_eq!(format_of(&world), 2);
}

#[test]
fn a_run_goes_on_when_the_program_is_replaced() {
    let mut world = World::new();
    let build = world.program.clone();
    world.install(&build);
    let plan = plan(
        &world,
        "",
        &[("a", "gate go; put a x; finish", ""), ("b", "put b x; finish", "after = ['a']")],
    );
    let run = world.start(&["run", &plan, "--json"]);
    eventually("a is at work", || world.turns("build a") == 1);
    world.install(&build);
    world.open_gate("go");
    assert_eq!(
        outcomes(&Ran::from(run.wait_with_output().unwrap()).exits(0).json()),
        "a merged, b merged"
    );
}

#[test]
fn a_run_goes_on_when_a_package_manager_deletes_its_version() {
    let mut world = World::new();
    let install = |version| {
        format!(
            "mkdir ~/{version}; cp '{}' ~/{version}/fleet; ln -sf ~/{version}/fleet ~/bin/fleet",
            world.program.display()
        )
    };
    let (first, second) = (install("v1"), install("v2"));
    world.sh(&first);
    world.program = world.home.join("bin/fleet");
    let plan = plan(
        &world,
        "",
        &[("a", "gate go; put a x; finish", ""), ("b", "put b x; finish", "after = ['a']")],
    );
    let run = world.start(&["run", &plan, "--json"]);
    eventually("a is at work", || world.turns("build a") == 1);
    world.sh(&format!("{second}; rm -r ~/v1"));
    world.open_gate("go");
    let ending = Ran::from(run.wait_with_output().unwrap()).exits(0).json();
    assert_eq!((&ending["tasks"][1]["outcome"]).text(), "merged");
}
