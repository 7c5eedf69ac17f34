//! One plan and one merge queue, across machines.

use super::{becomes_unreachable, count_events, with_big};
use crate::support::sshd::Host;
use crate::support::{World, eventually};

const REAL_AND_LAST: &str = "
[tasks.claude]
agent = 'claude'
machine = 'real'
args = ['--allowedTools', 'Bash']
prompt = '''hold: 1
run: echo x > claude && git add claude && git commit -qm Claude
say: FLEET_WORKER_DONE: real'''

[tasks.last]
machine = 'big'
after = ['claude', 't0']
prompt = 'test -e claude -a -e t0 && put last x; finish'
";

#[test]
fn a_plan_across_three_machines_merges_although_links_are_cut_and_the_driver_is_killed() {
    let world = World::new();
    let big = Host::new(&world, "big", World::new());
    let real = Host::new(&world, "real", World::new().with_agents());
    world.configure(&format!("{}jobs = 2\n{}jobs = 1", big.table(), real.table()));
    let mut plan = "agent = 'crew'\nreviewer = 'crew'\nmachine = ['local', 'big']\n".to_owned();
    for number in 0..6 {
        // Its first turn is rejected, so that each task gets a second message.
        let (script, check) =
            (format!("gate 1; put t{number} x; finish"), format!("test -e t{number}-mended"));
        plan += &format!("[tasks.t{number}]\nprompt = '{script}'\nchecks = ['{check}']\n");
        for machine in [&world, &big] {
            machine.write(format!("again-t{number}"), format!("put t{number}-mended x; finish"));
        }
    }
    let plan = world.write("plan.toml", plan + REAL_AND_LAST);
    let run = ["run", &plan, "--jobs", "1"];
    let mut driver = world.start(&run);
    let started = |machine: &World| machine.read_so_far("log").lines().count();
    eventually("every slot is taken", || {
        (started(&world), started(&big)) == (1, 2) && real.model().is_held_at("1")
    });

    big.cut();
    real.cut();
    for machine in [&world, &big, &real] {
        machine.open_gate("1");
    }
    becomes_unreachable(&world, "claude");
    eventually("Claude Code has gone on", || {
        real.row(&["status", "--global"], 0)["state"] == "done"
    });
    driver.kill().and_then(|()| driver.wait()).unwrap();
    big.mend();
    real.mend();

    let rows = world.json(&run, 0)["tasks"].take();
    assert!(rows.as_array().unwrap().iter().all(|row| row["state"] == "merged"), "{rows}");
    assert_eq!(world.files_in("main").split(' ').count(), 15);
    for name in (0..6).map(|number| format!("t{number}")) {
        let turns = |role: &str| {
            world.turns(&format!("{role} {name}")) + big.turns(&format!("{role} {name}"))
        };
        assert_eq!(
            [turns("build"), turns("again"), count_events(&world, &name, "sent_back")],
            [1; 3],
            "{name}"
        );
    }
    assert_eq!((count_events(&world, "claude", "turn_ended"), real.turns("review claude")), (1, 1));
    assert_eq!(world.status("claude")["agent"], "claude");
}

#[test]
fn a_conflict_is_resolved_there_and_a_rebuild_keeps_the_old_work() {
    let (world, big) = with_big("", "");
    for name in ["solved", "rebuilt"] {
        world.built(name, &format!("put README {name}"), &["--machine", "big"]);
    }
    world.sh("echo mine > README; git commit -qam Mine");
    big.write("repair-solved", "grep -q '<<<<' README && put README both; finish");
    big.write("repair-rebuilt", "echo FLEET_WORKER_BLOCKED: too hard");
    big.write("again-rebuilt", "put other x; finish");
    world.json(&["run"], 0);
    assert_eq!(world.sh("git show main:README main:other"), "both\nx");
    let saved =
        world.sh("git for-each-ref --format='%(refname)' 'refs/fleet/rescue/rebuilt/*/branch'");
    assert_eq!(world.sh(&format!("git show {saved}:README")), "rebuilt");
}

#[test]
fn a_goals_implementer_works_there_and_its_advisor_here() {
    let (world, big) = with_big("agent = 'crew'", "");
    world.write(
        "advise-goal-advisor",
        "case $nth in 1 | 2) echo '@seat implementer: Go on.';; *) echo DONE;; esac",
    );
    big.write("build-goal-implementer", "put a x; finish");
    big.write("again-goal-implementer", "put b x; finish");
    let status = world.json(
        &["goal", "start", "Build.", "--machine", "big", "--branch", "goal", "--check", "true"],
        0,
    );
    assert_eq!(status["outcome"]["reason"], "done");
    assert_eq!(world.files_in("goal"), "README a b");
    assert_eq!((big.turns("again goal-implementer"), world.turns("advise goal-advisor")), (1, 3));
}
