//! A cut link is not a lost worker.

use serde_json::json;

use super::{count_events, spawn_far, with_big};
use crate::support::{assert_has, eventually};

#[test]
fn the_worker_goes_on_and_each_message_and_event_arrives_once() {
    let (world, big) = with_big("", "");
    spawn_far(&world, "t", "gate 1; put a x; finish first", &[]);
    eventually("it is at work", || big.turns("build t") == 1);
    big.cut();
    // This one is sent into the dead connection.
    world.row(&["send", "t", "put b x; finish second"], 0);
    let row = world.status("t");
    assert_eq!(
        [&row["state"], &row["reachable"], &row["alive"]],
        [&json!("running"), &json!(false), &json!(true)]
    );
    assert_has(&row["summary"], "unreachable");
    world.row(&["send", "t", "put c x; finish third"], 0);
    assert_has(&world.row(&["read", "t"], 0)["why"], "has not reached big");
    assert_eq!(world.json(&["settle", "t", "--force"], 1)["error"]["code"], "unreachable");
    let tries = big.connections();
    for _ in 0..5 {
        assert_eq!(world.json(&["read", "t", "--screen"], 1)["error"]["code"], "unreachable");
    }
    assert!(big.connections() < tries + 5, "each look at the screen has tried to connect");
    big.open_gate("1");
    eventually("it has finished its turn", || {
        big.row(&["status", "--global"], 0)["state"] == "done"
    });

    assert_eq!(world.kill_helpers("link"), 1);
    big.mend();
    let row = world.row(&["wait", "t", "--verify", "--timeout", "90s"], 0);
    assert_eq!(
        [&row["summary"], &row["reachable"], &row["alive"]],
        [&json!("third"), &json!(true), &json!(true)]
    );
    assert_eq!(world.files_in("fleet/t"), "README a b c");
    assert_eq!(big.read("log"), "build t\nagain t\nagain t\n");
    let counts = ["message_queued", "turn_started", "turn_ended"]
        .map(|event| count_events(&world, "t", event));
    assert_eq!(counts, [2, 3, 3]);
}

#[test]
fn a_request_that_arrives_twice_acts_once() {
    let (world, big) = with_big("", "fleet = '~/bin/twice'");
    big.script(
        "bin/twice",
        r#"[ $# = 1 ] || exec fleet "$@"; python3 ~/relay.py twice | fleet serve"#,
    );
    big.write("relay.py", include_str!("relay.py"));
    world.built("t", "put a x", &["--machine", "big", "--check", "echo ran >> ~/ran"]);
    world.follow_up("t", "put b x");
    world.row(&["keys", "t", "q"], 0);
    world.row(&["keys", "t", "z"], 0);
    eventually("each key shows once", || {
        world.fleet(&["read", "t", "--screen"]).stdout.trim_end().ends_with("\nqz")
    });
    assert_eq!(
        (big.read("log").as_str(), big.read("ran").as_str()),
        ("build t\nagain t\n", "ran\nran\n")
    );
}

#[test]
fn only_the_far_fleet_can_say_that_a_worker_is_gone() {
    let (world, big) = with_big("", "");
    world.built("t", "put a x", &["--machine", "big"]);
    world.row(&["send", "t", "gate never"], 0);
    eventually("it is at work", || big.turns("again t") == 1);
    big.tmux(&["kill-server"]);
    assert_has(&world.rest("t", 4)["summary"], "vanished in mid-turn");

    // The machine is installed anew.
    world.kill_helpers("link");
    eventually("nothing serves there", || big.helpers("serve").is_empty());
    big.sh("rm -rf ~/.local");
    big.write("again-t", "test -e a && finish anew");
    world.row(&["resume", "t"], 0);
    let row = world.rest("t", 0);
    assert_eq!(row["summary"], "anew");
    assert_has(&row["notices"][0], "big no longer has it, so it has gone on from its branch");
}

#[test]
fn a_task_on_a_machine_that_is_gone_for_good_can_be_abandoned() {
    let (world, big) = with_big("", "");
    world.built("t", "put a x", &["--machine", "big"]);
    drop(big);
    assert_has(
        &world.row(&["retire", "t", "--abandon"], 3)["reason"],
        "take [machines.big] out of config.toml",
    );
    world.configure("");
    assert_eq!(world.row(&["retire", "t", "--abandon"], 0)["state"], "retired");
    assert_eq!(world.files_in("fleet/t"), "README a");
}
