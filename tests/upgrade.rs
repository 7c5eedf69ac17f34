//! Upgrades from the real release of format 1 while its workers are at work. `scripts/check-upgrade`
//! builds that release, and runs this.

#![allow(
    clippy::disallowed_methods,
    reason = "this code plays the user, who starts programs and has an environment"
)]

#[path = "e2e/support/mod.rs"]
pub mod support;

use std::path::PathBuf;

use support::{Agent, World, assert_has, eventually};

const COMMIT: &str =
    "run: echo $FLEET_TASK >> work.txt\nrun: git add work.txt\nrun: git commit -qm work";

fn under_release(mut world: World) -> World {
    let release =
        std::env::var_os("FLEET_TEST_RELEASE").expect("run this with scripts/check-upgrade");
    world.install(&PathBuf::from(release));
    world
}

fn upgrade(world: &mut World) {
    world.install(env!("CARGO_BIN_EXE_fleet").as_ref());
}

fn a_worker_of_the_release_goes_on(agent: Agent) {
    let mut world = under_release(World::new().with_agents());
    let script =
        format!("hold: go\n{}\nsay: FLEET_WORKER_DONE: first", COMMIT.replace("$FLEET_TASK", "t"));
    world.spawn_real(agent, "t", &script, &["--check", "test -s work.txt"]);
    eventually("its turn has begun", || world.status("t")["turn"] == 1);
    let host = world.host_pid("t");
    upgrade(&mut world);

    world.row(&["edit", "t", "--check", "grep -q t work.txt"], 0);
    world.open_gate("go");
    let row = world.row(&["wait", "t", "--verify", "--timeout", "90s"], 0);
    assert_eq!([&row["summary"], &row["checks"][0]["command"]], ["first", "grep -q t work.txt"]);
    world.row(&["merge", "t"], 0);
    world.row(&["send", "t", "say: FLEET_WORKER_DONE: second"], 0);
    assert_eq!(world.rest("t", 0)["summary"], "second");
    assert_eq!(world.host_pid("t"), host);

    world.row(&["settle", "t"], 0);
    assert_eq!(
        world.row(&["send", "t", "say: FLEET_WORKER_DONE: third"], 0)["resumed"],
        "conversation"
    );
    assert_eq!(world.rest("t", 0)["summary"], "third");
}

crate::for_both_agents!(a_worker_of_the_release_goes_on);

#[test]
fn checks_of_a_task_that_the_release_merged_still_apply_and_the_release_refuses_the_new_format() {
    let mut world = under_release(World::new());
    world.built("a", "put a x", &["--check", "! test -f b"]);
    world.built("b", "put b x", &[]);
    world.row(&["merge", "a"], 0);
    world.follow_up("a", "true");
    upgrade(&mut world);
    assert_has(&world.row(&["merge", "b"], 3)["reason"], "! test -f b");

    world.json(&["settle", "--all"], 0);
    world.status("a");
    let ledger = "cksum ~/.local/state/fleet/ledger.sqlite";
    let before = world.sh(ledger);
    let world = under_release(world);
    assert_eq!(world.json(&["status"], 1)["error"]["code"], "newer_format");
    assert_eq!(world.sh(ledger), before);
}

#[test]
fn a_run_that_the_release_began_is_continued_under_its_approval() {
    let mut world = under_release(World::new());
    world.write("app/.fleet.toml", "checks = ['test -e README']");
    let tasks = "[tasks.a]\nprompt = 'gate go; put a x; finish'\n[tasks.b]\nprompt = 'put b x; finish'\nafter = ['a']";
    let plan = world
        .write("plan.toml", format!("agent = 'crew'\ninto = 'main'\nchecks = ['true']\n{tasks}"));
    let digest = world.json(&["run", &plan, "--dry-run"], 0)["digest"].take();
    let run = ["run", &plan, "--approval", digest.as_str().unwrap()];
    let mut driver = world.start(&run);
    eventually("a is at work", || world.turns("build a") == 1);
    driver.kill().and_then(|()| driver.wait()).unwrap();
    upgrade(&mut world);
    world.open_gate("go");
    world.json(&run, 0);
    assert_eq!((world.files_in("main"), world.turns("build a")), ("README a b".into(), 1));
}
