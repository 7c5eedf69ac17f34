//! Turns that fail, on the real agents: server errors, cut streams, sign-ins and full contexts.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::support::{Agent, Text, World, assert_has, eventually};

const FINISH: &str =
    "run: echo x > x.txt && git add x.txt && git commit -qm x\nsay: FLEET_WORKER_DONE: finished";

/// A world whose agents give up on a failed request at once, and whose model answers with `step`
/// until the returned flag is cleared.
fn failing(agent: Agent, step: &str) -> (World, Arc<AtomicBool>) {
    let world = World::new().with_agents();
    world.configure(&world.profile(agent, "a"));
    world.model().after_restart(FINISH);
    let is_failing = Arc::new(AtomicBool::new(true));
    let flag = is_failing.clone();
    world.model().refuse(step, move |_, _| flag.load(Ordering::SeqCst));
    (world, is_failing)
}

fn summary(world: &World) -> String {
    (&world.status("t")["summary"]).text().into()
}

fn a_run_retries_a_server_error_and_a_cut_stream_without_a_repair(agent: Agent) {
    for step in ["fail: 529", "cut: FLEET_WORKER_DONE: half"] {
        let (world, is_failing) = failing(agent, step);
        let plan = world.write(
            "plan.toml",
            "review = false\nchecks = ['test -f x.txt']\nprofile = 'a'\n[tasks.t]\nprompt = 'x'",
        );
        let run = world.start(&["run", &plan]);
        eventually("the second retry is due", || {
            world.fleet(&["status", "--json"]).stdout.contains("retry 2 of")
        });
        is_failing.store(false, Ordering::SeqCst);
        assert!(run.wait_with_output().unwrap().status.success());
        assert_eq!(world.files_in("main"), world.files_in("fleet/t"));
        assert!(!world.fleet(&["events"]).stdout.contains("sent_back"));
        // However many retries there were, the last note names the brief and not another note.
        assert_has(&world.model().last_request().to_string(), "work in hand was `.fleet-brief.md`");
    }
}

fn a_lasting_server_error_stops_a_watched_task_which_still_takes_messages(agent: Agent) {
    let (world, is_failing) = failing(agent, "fail: 500");
    world.spawn_real(agent, "t", "x", &["--profile", "a"]);
    let row = world.rest("t", 4);
    assert_eq!((&row["state"], &row["turn"]), (&"stopped".into(), &4.into()));
    assert_has(&row["summary"], "a server or connection error");
    assert_has(&world.fleet(&["next"]).stdout, "fleet resume t");
    assert_has(&world.row(&["repair", "t"], 3)["reason"], "no repair is due");

    is_failing.store(false, Ordering::SeqCst);
    world.fleet(&["send", "t", "say: FLEET_WORKER_DONE: went on"]).exits(0);
    assert_eq!(world.rest("t", 0)["summary"], "went on");
}

fn a_sign_in_and_a_full_context_are_named_with_their_remedy(agent: Agent) {
    for (step, name, advice, remedy) in [
        ("fail: 401", "its sign-in has expired", "again, and fleet resume t", &["resume", "t"][..]),
        (
            "overflow:",
            "its context is full",
            "fleet resume t --afresh",
            &["resume", "t", "--afresh"],
        ),
    ] {
        let (world, is_failing) = failing(agent, step);
        world.spawn_real(agent, "t", "x", &["--profile", "a"]);
        assert_eq!(world.rest("t", 4)["turn"], 1);
        assert_has(&summary(&world), name);
        assert_has(&world.fleet(&["next"]).stdout, advice);

        is_failing.store(false, Ordering::SeqCst);
        let old_host = world.host_pid("t");
        world.fleet(remedy).exits(0);
        assert_eq!(world.rest("t", 0)["summary"], "finished");
        assert_ne!(world.host_pid("t"), old_host);
    }
}

fn a_worker_goes_on_after_a_weekly_limit(agent: Agent) {
    let in_five_days = jiff::Timestamp::now().as_second() + 5 * 86_400;
    let (world, is_failing) = failing(agent, &format!("limit: {in_five_days} seven_day"));
    world.spawn_real(agent, "t", "x", &["--profile", "a"]);
    world.reaches("t", "limited");
    if agent == Agent::Claude {
        world.sees("t", "What do you want to do?");
    }
    is_failing.store(false, Ordering::SeqCst);
    world.fleet(&["resume", "t"]).exits(0);
    assert_eq!(world.rest("t", 0)["summary"], "finished");
}

crate::for_both_agents!(
    a_run_retries_a_server_error_and_a_cut_stream_without_a_repair,
    a_lasting_server_error_stops_a_watched_task_which_still_takes_messages,
    a_sign_in_and_a_full_context_are_named_with_their_remedy,
    a_worker_goes_on_after_a_weekly_limit,
);
