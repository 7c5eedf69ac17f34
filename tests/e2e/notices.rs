//! How a person who is not looking hears that a task needs them.

use serde_json::Value;

use crate::support::{WORK, World, assert_has, eventually};

const ASKS: &str = "echo 'FLEET_WORKER_BLOCKED: $(touch ~/owned) <b>which</b> port?'";

#[test]
fn on_event_gets_every_event_in_order_and_holds_nothing_up() {
    let world = World::new();
    world.configure("on_event = 'until [ -e ~/gate-hook ]; do sleep 0.02; done; cat >> ~/heard; echo broken; exit 7'");
    world.checked("docs");
    world.spawn("api", ASKS, &[]);
    world.rest("api", 4);
    world.fleet(&["retire", "docs"]).exits(0);
    assert_eq!(world.read_so_far("heard"), "");

    world.open_gate("hook");
    let events = world.fleet(&["events", "--json"]).stdout;
    eventually("it has heard them all", || world.read_so_far("heard") == events);
    let events = events.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let calls: Vec<_> = events.filter(|event| event["needs_you"] == true).collect();
    assert_eq!(
        calls.iter().map(|it| [&it["task"], &it["state"]]).collect::<Vec<_>>(),
        [["api", "blocked"]]
    );
    assert_has(&world.fleet(&["doctor"]).stdout, "exited with code 7: broken");
    assert!(!world.home.join("owned").exists());
}

#[test]
fn the_pane_rings_only_for_a_task_that_needs_the_person_unless_that_is_off() {
    let world = World::new();
    let has_rung = |name| {
        world.tmux(&["display", "-p", "-t", &world.pane(name), "#{window_bell_flag}"]) == "1"
    };
    world.checked("docs");
    world.spawn("api", ASKS, &[]);
    eventually("it has rung", || has_rung("api"));
    assert!(!has_rung("docs"));
    world.configure("notify = 'off'");
    world.spawn("quiet", ASKS, &[]);
    world.rest("quiet", 4);
    // A later turn shows that the host is past the moment to ring.
    world.fleet(&["send", "quiet", WORK]).exits(0);
    world.rest("quiet", 0);
    assert!(!has_rung("quiet"));
}

#[test]
fn a_desktop_notification_has_the_question_as_text() {
    let world = World::new();
    world.configure("notify = 'desktop'");
    for stand_in in ["notify-send", "osascript"] {
        world.write(format!("bin/{stand_in}"), "#!/bin/sh\necho \"$*\" >> ~/notified");
        world.sh(&format!("chmod +x ~/bin/{stand_in}"));
    }
    world.checked("docs");
    world.spawn("api", ASKS, &[]);
    eventually("it is told", || world.read_so_far("notified").contains("port?"));
    assert_has(&world.read("notified"), "fleet: api needs you blocked: $(touch ~/owned)");
    assert_eq!(world.read("notified").matches("needs you").count(), 1);
}

#[test]
fn the_status_line_counts_and_attach_goes_round_those_that_need_the_person() {
    let world = World::new();
    assert_eq!(world.sh("fleet status --line; cd /; fleet status --line"), "");
    world.checked("docs");
    assert_has(&world.fleet(&["attach"]).exits(0).stdout, "No task needs you.");
    world.spawn("busy", "gate never", &[]);
    world.spawn("one", ASKS, &[]);
    world.rest("one", 4);
    assert_eq!(world.sh("fleet status --line"), "one needs you · 1 running · 1 done");
    world.spawn("two", ASKS, &[]);
    world.rest("two", 4);
    assert_eq!(world.sh("cd /; fleet status --line --global"), "2 need you · 1 running · 1 done");

    for name in ["one", "two", "one"] {
        assert_eq!(world.row(&["attach"], 0)["name"], name);
        assert_eq!(world.tmux(&["display", "-p", "#{pane_id}"]), world.pane(name));
    }
    world.fleet(&["settle", "one", "two"]).exits(0);
    assert_has(&world.fleet(&["attach"]).exits(4).stdout, "one: blocked, with no pane");
}

#[test]
fn a_mistake_in_the_configuration_loses_no_event() {
    let world = World::new();
    let hook = "on_event = 'cat >> ~/heard'";
    world.configure(hook);
    world.spawn("t", "gate 1; echo one", &[]);
    let has_heard_all = || world.read_so_far("heard") == world.fleet(&["events", "--json"]).stdout;
    world.configure(&format!("{hook}\ncheks = [unclosed"));
    world.open_gate("1");
    world.rest("t", 4);
    eventually("it hears in spite of the mistake", has_heard_all);

    world.configure(&hook.replace("on_event", "on_evnet"));
    world.row(&["settle", "t"], 0);
    world.configure(hook);
    world.row(&["retire", "t", "--abandon"], 0);
    eventually("it has heard what it missed", has_heard_all);
}
