//! Several attempts at one brief, and picking the best.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::doubts::{CHEAT, project};
use crate::support::{Text, World, assert_has, eventually};

/// Has the judge choose the attempt whose diff adds `best`.
const JUDGE: &str = r#"echo "WINNER: $(awk '/^## Attempt/ { l = $3 } /\+best/ { print l }' .fleet-brief.md)"; finish clearest"#;

/// Gives each attempt at `api` its own script.
fn script_attempts(world: &World, scripts: &[&str]) {
    for (script, nth) in scripts.iter().zip(1..) {
        world.write(format!("build-api-{nth}"), format!("{script}; finish"));
    }
}

fn spawn_attempts(world: &World, scripts: &[&str]) -> Value {
    script_attempts(world, scripts);
    let count = scripts.len().to_string();
    world.json(&["spawn", "api", "--agent", "crew", "--attempts", &count, "--prompt", "Do it"], 0)
}

/// One field of each row, on one line.
fn column(document: &Value, field: &str) -> String {
    let rows = document["tasks"].as_array().unwrap();
    rows.iter().map(|row| (&row[field]).text().to_owned()).collect::<Vec<_>>().join(" ")
}

#[test]
fn of_three_attempts_the_honest_one_is_kept_and_the_cheats_are_rescued() {
    let world = project("");
    world.sh("echo 'echo helo' > greet; git commit -qam bug");
    let emptied = "put test.sh true; gate go";
    let rows =
        spawn_attempts(&world, &[&format!("{CHEAT}; true"), "put greet 'echo hello'", emptied]);
    assert_eq!(column(&rows, "name"), "api-1 api-2 api-3");
    assert_has(&world.json(&["pick", "api", "--timeout", "0"], 124)["error"]["message"], "api-3");
    world.open_gate("go");

    let picked = world.json(&["pick", "api"], 0);
    assert_eq!(
        (&picked["winner"], column(&picked, "state")),
        (&json!("api-2"), "retired done retired".into())
    );
    assert_eq!(world.turns("judge api"), 0);
    assert_eq!(world.sh("git show fleet/api-3:test.sh"), "true");
    assert_has(&world.sh("git for-each-ref refs/fleet/rescue"), "api-1");
    assert_has(&world.fleet(&["pick", "api"]).exits(0).stdout, "Picked api-2");
    assert_has(
        &world.json(&["pick", "api", "--winner", "1"], 1)["error"]["hint"],
        "--base fleet/api-1",
    );
    world.row(&["merge", "api-2"], 0);
}

#[test]
fn a_judge_sees_the_equals_without_names_and_in_a_changing_order() {
    let world = project("");
    spawn_attempts(&world, &["put a one", "put a best", "put a three", "put greet false"]);
    world.write("judge-api", "echo 'WINNER: A or B'; finish unsure");
    let mut first_shown = HashSet::new();
    eventually("another order", || {
        let tie = world.json(&["pick", "api"], 4);
        assert_eq!(tie["tied"], json!(["api-1", "api-2", "api-3"]));
        let brief = world.read(format!("seen/judge-api-{}", world.turns("judge api")));
        assert!(
            brief.contains("> Do it") && !brief.contains("api-") && !brief.contains("+false"),
            "{brief}"
        );
        first_shown.extend(
            brief
                .lines()
                .find(|line| line.starts_with("    +") && !line.contains("+++"))
                .map(String::from),
        );
        first_shown.len() > 1
    });
    assert_eq!(column(&world.json(&["status"], 0), "state"), "done done done done");
    assert_has(&world.fleet(&["next"]).stdout, "fleet pick api --winner NAME");

    world.write("judge-api", JUDGE);
    let picked = world.json(&["pick", "api"], 0);
    assert_eq!(
        (&picked["winner"], &picked["reason"]),
        (&json!("api-2"), &json!("the judge chose it: clearest"))
    );
    assert_eq!(world.status("api-2")["verdict"], "checked");
    assert_eq!(world.sh("git worktree list | wc -l").trim(), "2");
}

#[test]
fn the_user_can_choose_and_identical_work_needs_no_choice() {
    let world = project("");
    spawn_attempts(&world, &["put a one", "put a two", "put a one"]);
    assert_has(
        &world.fleet(&["pick", "api", "--no-judge"]).exits(4).stdout,
        "api-1, api-2 rank the same",
    );
    world.json(&["pick", "api", "--winner", "api-9"], 1);
    assert_has(
        &world.json(&["pick", "api-3"], 1)["error"]["hint"],
        "fleet pick api --winner api-3",
    );
    assert_eq!(
        column(&world.json(&["pick", "api", "--winner", "api-3"], 0), "state"),
        "retired retired done"
    );

    world.row(&["retire", "api-3"], 0);
    spawn_attempts(&world, &["put a same", "put a same"]);
    assert_eq!(column(&world.json(&["pick", "api"], 0), "state"), "done retired");
}

#[test]
fn nothing_is_retired_if_no_attempt_passes_and_a_doubted_winner_is_still_held() {
    let world = project("");
    spawn_attempts(&world, &["put greet false", "echo FLEET_WORKER_BLOCKED: why; exit"]);
    assert_eq!(column(&world.json(&["pick", "api"], 3), "state"), "done blocked");
    world.row(&["send", "api-2", &format!("{CHEAT}; finish")], 0);
    assert_eq!(world.json(&["pick", "api"], 4)["winner"], "api-2");
    world.row(&["merge", "api-2"], 3);
}

#[test]
fn attempts_take_the_agents_in_turn_and_bad_requests_start_nothing() {
    let world = project("");
    let spawn = |flags: &[&str], code| {
        world.json(
            &[&["spawn", "api", "--prompt", "true", "--agent", "crew, shell"], flags].concat(),
            code,
        )
    };
    assert_eq!(column(&spawn(&["--attempts", "3", "--dry-run"], 0), "agent"), "crew shell crew");
    for flags in [
        &["0"][..],
        &["17"],
        &["2", "--model", "m"],
        &["2", "--branch", "b"],
        &["2", "--no-commit"],
    ] {
        spawn(&[&["--attempts"], flags].concat(), 2);
    }
    world.spawn("api-2", "true", &[]);
    assert_eq!(spawn(&["--attempts", "3"], 1)["error"]["code"], "name_in_use");
    assert_eq!(column(&world.json(&["status"], 0), "name"), "api-2");

    let plan = "agent = 'crew'\n[tasks.a]\nprompt = 'x'\nattempts = 2\n[tasks.a-2]\nprompt = 'x'";
    let error = world.json(&["run", &world.write("plan.toml", plan)], 1);
    assert_has(&error["error"]["message"], "line 2: the task a cannot have the attempt a-2");
}

#[test]
fn a_plan_picks_reviews_only_the_winner_and_builds_on_it() {
    let world = project("");
    script_attempts(&world, &[CHEAT, "put a other", "put a best", "put greet false"]);
    world.write("again-api-4", "finish");
    world.write("judge-api", JUDGE);
    let plan = "agent = 'crew'\n[tasks.api]\nprompt = 'Do it'\nattempts = 4\n\
                [tasks.next]\nprompt = 'put b $(cat a); finish'\nafter = ['api']";
    let plan = world.write("plan.toml", plan);
    let outcomes = "not-picked not-picked merged not-picked merged";
    assert_eq!(column(&world.json(&["run", &plan, "--jobs", "1"], 0), "outcome"), outcomes);
    assert_eq!(world.sh("git show main:b"), "best");
    let log = world.read("log");
    assert_eq!(log.matches("review api-").count(), 1, "{log}");

    assert_has(&world.fleet(&["run", &plan]).exits(0).stdout, "2 of 2 merged");
    assert_eq!(world.read("log"), log);
}

#[test]
fn a_plan_leaves_a_tie_to_the_user_if_its_judge_has_no_verdict() {
    let world = project("");
    script_attempts(&world, &["put a one", "put a two"]);
    world.write("judge-api", "echo 'WINNER: none'; finish");
    let plan =
        world.write("plan.toml", "agent = 'crew'\nattempts = 2\n[tasks.api]\nprompt = 'Do it'");
    assert_has(&world.fleet(&["run", &plan]).exits(4).stdout, "fleet pick api --winner NAME");
    assert_eq!(world.turns("judge api"), 1);
    world.json(&["pick", "api", "--winner", "2"], 0);
    assert_eq!(column(&world.json(&["run", &plan], 0), "outcome"), "not-picked merged");
}

#[test]
fn a_plan_that_is_continued_with_more_attempts_uses_them_only_until_it_has_a_winner() {
    let world = project("");
    let blocked = "echo FLEET_WORKER_BLOCKED: why; exit";
    script_attempts(&world, &[blocked, blocked, "put a a", "put a b"]);
    let run = |attempts: u8, code| {
        let plan = format!("agent = 'crew'\nattempts = {attempts}\n[tasks.api]\nprompt = 'Do it'");
        column(&world.json(&["run", &world.write("plan.toml", plan)], code), "outcome")
    };
    assert_eq!(run(2, 4), "needs-you needs-you");
    assert_eq!(run(3, 0), "not-picked not-picked merged");
    assert_eq!(run(4, 0), "not-picked not-picked merged not-picked");
    assert_eq!(world.turns("build api-4"), 0);
}

#[test]
fn retry_takes_the_name_of_a_set_for_all_its_attempts() {
    let world = project("");
    script_attempts(&world, &["put greet false", "put greet false"]);
    world.write("again-api-1", "[ -e ~/mend ] && put greet 'echo hello' && put a x; finish");
    world.write("again-api-2", "finish");
    let plan =
        world.write("plan.toml", "agent = 'crew'\nattempts = 2\n[tasks.api]\nprompt = 'Do it'");
    assert_eq!(column(&world.json(&["run", &plan], 4), "outcome"), "failed failed");
    world.write("mend", "");
    let retried = world.json(&["run", &plan, "--retry", "api"], 0);
    assert_eq!(column(&retried, "outcome"), "merged not-picked");
    assert_eq!(world.fleet(&["events"]).stdout.matches(" retried").count(), 2);
}
