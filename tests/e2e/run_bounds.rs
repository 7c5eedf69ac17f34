//! What `--jobs` bounds: check runs and idle agents.

use serde_json::Value;

use crate::run::{outcomes, plan};
use crate::support::{Agent, Ran, World, assert_has, eventually};

/// A check that notes its start and its end in `~/runs`, and lasts until the gate `checks` opens.
const COUNTED_CHECK: &str = "echo + >> ~/runs; until [ -e ~/gate-checks ]; do sleep 0.02; done; sleep 0.1; echo - >> ~/runs";

/// The highest running total of `changes`.
fn peak(changes: impl Iterator<Item = i32>) -> i32 {
    let totals = changes.scan(0, |total, change| {
        *total += change;
        Some(*total)
    });
    totals.max().unwrap()
}

fn most_check_runs(world: &World) -> i32 {
    peak(world.read("runs").lines().map(|line| if line == "+" { 1 } else { -1 }))
}

/// The most builders that were alive at once, by the ledger.
fn most_workers(world: &World) -> i32 {
    let events = world.fleet(&["events", "--json"]).stdout;
    let change = |line: &str| {
        let event: Value = serde_json::from_str(line).unwrap();
        match event["event"].as_str().unwrap() {
            _ if event["task"].as_str().unwrap().contains('@') => 0,
            "launching" => 1,
            "worker_ended" => -1,
            _ => 0,
        }
    };
    peak(events.lines().map(change))
}

/// A plan's table for a real agent that commits a file of the task's name.
pub fn real_task(name: &str, before_done: &str, more: &str) -> String {
    format!(
        "[tasks.{name}]\nprompt = '''\nrun: echo {name} > {name}.txt\nrun: git add {name}.txt\n\
         run: git commit -qm {name}\n{before_done}\nsay: FLEET_WORKER_DONE: first try of {name}'''\n{more}\n"
    )
}

#[test]
fn verifies_and_merges_together_run_no_more_checks_than_jobs() {
    let world = World::new();
    for name in ["a", "b", "c", "d", "e", "f"] {
        let script = "put $FLEET_TASK x; finish";
        world.row(&["spawn", name, "--agent", "crew", "--prompt", script], 0);
    }
    world.json(&["wait", "--all"], 0);
    world.configure("merge_batch = 1");
    let run = world.start(&["run", "--no-review", "--jobs", "2", "--check", COUNTED_CHECK]);
    eventually("two checks run", || world.read_so_far("runs").lines().count() >= 2);
    world.open_gate("checks");
    Ran::from(run.wait_with_output().unwrap()).exits(0);
    assert_eq!((most_check_runs(&world), world.read("runs").matches('+').count()), (2, 12));
}

#[test]
fn one_job_finishes_a_plan_with_reviews_and_repairs_and_keeps_two_workers_at_most() {
    let world = World::new();
    let script = "put $FLEET_TASK x; finish";
    let tasks = [
        ("a", script, ""),
        ("b", script, "checks = ['test -e mended']"),
        ("c", script, "after = ['a']"),
        ("d", script, "review = false"),
        ("e", script, "review = false"),
        ("f", script, "review = false"),
        ("g", script, "review = false"),
    ];
    let plan = plan(&world, &format!("jobs = 1\nchecks = ['{COUNTED_CHECK}']"), &tasks);
    world.write("again-b", "put mended x; finish");
    world.open_gate("checks");
    assert_eq!(world.json(&["run", &plan], 0)["run"]["repairs"], 1);
    assert_eq!((most_check_runs(&world), most_workers(&world)), (1, 2));
    // A command agent has no conversation to resume, so none was ended before its merge.
    assert_eq!(world.fleet(&["events", "--json"]).stdout.matches("\"launching\"").count(), 7 + 3);
}

fn a_surplus_worker_is_ended_and_gets_its_repair_in_the_same_conversation(agent: Agent) {
    let world = World::new().with_agents();
    let tables = [
        real_task("a", "", ""),
        real_task("b", "", "checks = ['test -e mended']"),
        real_task("c", "", ""),
    ];
    let head = format!("agent = '{}'\nreview = false\nchecks = ['{COUNTED_CHECK}']", agent.name());
    let plan = world.write("plan.toml", format!("{head}\n{}", tables.concat()));
    world.model().on_reading(
        "test -e mended` failed",
        "run: touch mended\nrun: git add mended\nrun: git commit -qm mend\nsay: FLEET_WORKER_DONE: mended",
    );
    let run = world.start(&["run", &plan, "--jobs", "1", "--json"]);

    // The checks of `a` hold its worker, so the other two have to end.
    eventually("b and c are done, and their workers have ended", || {
        let rows = world.json(&["status"], 0)["tasks"].take();
        [1, 2].iter().all(|&index| rows[index]["state"] == "done" && rows[index]["alive"] == false)
    });
    assert_eq!(world.status("a")["alive"], true);
    world.open_gate("checks");
    let ending = Ran::from(run.wait_with_output().unwrap()).exits(0).json();
    assert_eq!(outcomes(&ending), "a merged, b merged, c merged");
    assert_eq!((most_check_runs(&world), most_workers(&world)), (1, 2));
    let last_request = world.model().last_request().to_string();
    assert_has(&last_request, "git commit -qm mend");
    assert_has(&last_request, "first try of b");
}

fn a_prompt_and_a_draft_outlast_the_bound_and_hold_up_nobody(agent: Agent) {
    let world = World::new().with_agents();
    let blocked = "say: FLEET_WORKER_BLOCKED: which port";
    for (name, script) in
        [("asks", "ask: touch ~/approved"), ("draft", blocked), ("x", blocked), ("y", blocked)]
    {
        world.spawn_real(agent, name, script, &[]);
        world.rest(name, 4);
    }
    world.press("draft", &["half a thought"]);
    world.sees("draft", "half a thought");
    world.built("z", "put z x", &["--check", "true"]);
    world.row(&["settle", "z"], 0);

    let ending = world.json(&["run", "--jobs", "1", "--reviewer", "crew"], 4);
    // Of `x` and `y`, the one that has been idle for longer has to go.
    let alive: Vec<_> = (0..3).map(|index| ending["tasks"][index]["alive"] == true).collect();
    assert_eq!(alive, [true, true, false], "{ending}");
    assert_eq!(ending["tasks"][4]["outcome"], "merged");
    assert_eq!(world.status("asks")["state"], "waiting");
    world.sees("draft", "half a thought");
    let sent = world.row(&["send", "x", "say: FLEET_WORKER_DONE: 80"], 0);
    assert_eq!(sent["resumed"], "conversation");
}

#[test]
fn a_flag_beats_the_plan_and_a_repository_can_only_lower_the_jobs() {
    for (config, project, head, flags, jobs) in [
        ("[run]\njobs = 1", "[run]\njobs = 3", "", &[][..], 1),
        ("", "[run]\njobs = 2", "", &[], 2),
        ("[run]\njobs = 1", "", "jobs = 2", &[], 2),
        ("", "", "jobs = 1", &["--jobs", "3"], 3),
    ] {
        let world = World::new();
        world.configure(config);
        world.write("app/.fleet.toml", project);
        let tasks = ["a", "b", "c", "d"].map(|name| (name, "gate never", ""));
        let plan = plan(&world, head, &tasks);
        let mut run = world.start(&[&["run", &plan], flags].concat());
        eventually("the first tasks are at work", || {
            world.read_so_far("log").lines().count() >= jobs
        });
        let rows = world.json(&["status"], 0)["tasks"].take();
        let started = rows.as_array().unwrap().iter().filter(|row| row["state"] != "planned");
        assert_eq!(started.count(), jobs);
        run.kill().unwrap();
        run.wait().unwrap();
    }
}

crate::for_both_agents!(
    a_surplus_worker_is_ended_and_gets_its_repair_in_the_same_conversation,
    a_prompt_and_a_draft_outlast_the_bound_and_hold_up_nobody,
);
