//! The debug log, and the report that `doctor` makes from it.

use crate::support::{Agent, Text, World, assert_has, eventually};

/// Stands for the text of a brief or a follow-up, which no log may hold.
const PRIVATE: &str = "tangerine";

fn report(world: &World, name: &str) -> String {
    let document = world.json(&["doctor", "--report", name], 0);
    let text = world.read((&document["report"]).text());
    assert!(!text.contains(PRIVATE), "{text}");
    assert!(!text.contains(world.home.to_str().unwrap()), "{text}");
    text
}

fn latest_warning(report: &str) -> String {
    report.lines().find(|line| line.starts_with("latest warning: ")).expect(report).into()
}

#[test]
fn debug_shows_each_subprocess_and_decision_but_no_brief() {
    let mut world = World::new();
    world.env.insert("FLEET_LOG".into(), "debug".into());
    let brief = format!("echo {PRIVATE}; put t x; finish");
    let spawn = world.fleet(&["spawn", "t", "--agent", "crew", "--prompt", &brief]).exits(0);
    for part in
        ["ran git ", " worktree add ", " ms, exit status: 0", "ran tmux ", "recording created"]
    {
        assert_has(&spawn.stderr, part);
    }
    assert!(!spawn.stderr.contains(PRIVATE) && !spawn.stdout.contains("DEBUG"));
    world.rest("t", 0);
    assert_has(&report(&world, "t"), "recording turn_ended; the task is done");

    world.env.insert("FLEET_LOG".into(), "loud".into());
    assert_has(&world.fleet(&["status"]).exits(0).stderr, "FLEET_LOG is \"loud\"");
    world.env.remove("FLEET_LOG");
    assert_eq!(world.fleet(&["status"]).exits(0).stderr, "");
}

#[test]
fn the_logs_of_a_host_and_a_driver_outlive_retire_until_the_retention() {
    let world = World::new();
    world.built("t", "put t x", &["--check", "true"]);
    world.sh("fleet run --no-review; fleet retire t");
    let text = report(&world, "t");
    assert_has(&text, "worker 1 ends, as fleet asked");
    assert_has(&text, "so next comes merge");

    world.configure("retention = '0s'");
    world.fleet(&["doctor", "--fix"]).exits(0);
    assert_eq!(world.sh("find ~/.local/state/fleet -name '*.log'"), "");
}

#[test]
fn a_report_explains_a_hand_over_that_failed_at_a_usage_limit() {
    let world = World::new().with_agents();
    let spare = "[profiles.spare]\nagent = 'claude'\n\
                 env.ANTHROPIC_AUTH_TOKEN = { command = 'echo hunter2-hunter2; exit 7' }\n";
    world.configure(&(world.profile(Agent::Claude, "a") + spare));
    world.spawn_real(Agent::Claude, "t", &format!("say: {PRIVATE}"), &["--profile", "a"]);
    world.rest("t", 4);
    world.model().limit("-a", 7200);
    world.fleet(&["send", "t", &format!("say: more {PRIVATE}")]).exits(0);
    eventually("the host has given up", || report(&world, "t").contains("cannot hand over"));

    let text = report(&world, "t");
    assert_has(&text, "state: limited");
    assert_has(&text, "the profile a is at its usage limit until");
    assert_has(
        &latest_warning(&text),
        "the profile spare cannot set ANTHROPIC_AUTH_TOKEN: its command failed: it exited with code 7",
    );
    assert!(!text.contains("hunter2"), "{text}");
    assert!(!text.contains(&world.model().credentials()[0]), "{text}");
}

#[test]
fn a_report_explains_a_hand_over_that_was_asked_for_and_failed() {
    let world = World::new();
    world.configure("[profiles.spare]\nagent = 'crew'\nenv.KEY = { variable = 'NOT_SET' }");
    world.row(&["spawn", "t", "--agent", "crew", "--profile", "default", "--prompt", "finish"], 0);
    world.fleet(&["handover", "t", "--profile", "spare"]).exits(1);
    let cause =
        "cannot hand over: the profile spare cannot set KEY: the variable NOT_SET is not set";
    let text = report(&world, "t");
    assert_has(&latest_warning(&text), cause);
    assert_has(&text, "`fleet handover` failed");
}

#[test]
fn a_report_explains_an_undelivered_message() {
    let world = World::new().with_agents();
    world.spawn_real(Agent::Claude, "t", &format!("say: {PRIVATE}"), &[]);
    world.rest("t", 4);
    world.press("t", &[&format!("half-{PRIVATE}")]);
    world.sees("t", "half-");
    world.fleet(&["send", "t", &format!("say: more {PRIVATE}")]).exits(0);
    world.rest("t", 4);

    let text = report(&world, "t");
    assert_has(
        &text,
        "undelivered messages: 1; .fleet-followup-1.md waits because something is in the way in the pane",
    );
    assert_has(
        &latest_warning(&text),
        ".fleet-followup-1.md is not delivered: someone has left a draft",
    );
}

#[test]
fn a_secret_in_an_error_is_kept_out_of_the_log() {
    let mut world = World::new();
    world.env.insert("DEPLOY_TOKEN".into(), "hunter2-hunter2".into());
    world.script("app/.git/hooks/post-checkout", "echo \"cannot use $DEPLOY_TOKEN\" >&2; exit 1");
    let failed = world.fleet(&["spawn", "t", "--agent", "crew", "--prompt", "finish"]).exits(1);
    assert_has(&failed.stderr, "cannot use hunter2");
    assert_has(&world.read(".local/state/fleet/logs/commands.log"), "cannot use [secret]");
}

#[test]
fn a_report_is_written_outside_a_repository_and_with_a_damaged_ledger() {
    let world = World::new();
    world
        .write(".local/state/fleet/ledger.sqlite", "this is no database, though it is long enough");
    world.sh("cd; fleet doctor --report || test $? = 3");
    assert_has(&world.sh("cat ~/fleet-report-*.txt"), "problem ledger");
}
