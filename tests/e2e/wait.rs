//! Cursors, exit codes and the shape of the JSON.

use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use crate::support::{Ran, Text, WORK, World, assert_has};

fn names(document: &Value) -> Vec<&str> {
    document["tasks"].as_array().unwrap().iter().map(|row| row["name"].as_str().unwrap()).collect()
}

#[test]
fn a_cursor_hears_each_rest_once_whoever_else_waits() {
    let world = World::new();
    assert_eq!(world.json(&["wait"], 0)["tasks"], json!([]));
    world.spawn("quick", WORK, &[]);
    world.spawn("slow", "gate go; echo 'FLEET_WORKER_BLOCKED: a key'", &[]);
    let first = world.json(&["wait"], 0);
    assert_eq!(names(&first), ["quick"]);
    assert_eq!(names(&world.json(&["wait", "--all", "--timeout", "0.2"], 124)), ["quick"]);

    let after = (&first["cursor"]).text().to_owned();
    let mut killed = world.start(&["wait", "--after", &after]);
    let waiters = [(); 2].map(|()| world.start(&["wait", "--after", &after]));
    killed.kill().and_then(|()| killed.wait()).unwrap();
    world.open_gate("go");
    for waiter in waiters {
        let heard = Ran::from(waiter.wait_with_output().unwrap()).exits(4).stdout;
        assert!(heard.starts_with("slow: blocked: a key\n") && !heard.contains("quick"), "{heard}");
        let next = heard.lines().last().unwrap().strip_prefix("next: ").unwrap();
        assert_has(&world.sh(next), "nothing new");
    }
}

#[test]
fn after_send_no_wait_returns_the_earlier_reply() {
    let world = World::new();
    world.spawn("t", WORK, &[]);
    world.rest("t", 0);
    let file = world.write("next.md", "gate go; echo 'Which one?'");
    assert_eq!(world.row(&["send", "t", "--file", &file], 0)["state"], "running");
    world.json(&["wait", "t", "--timeout", "0"], 124);
    let unread = world.row(&["read", "t"], 0);
    assert!(unread["reply"].is_null() && unread["why"].is_string());

    world.open_gate("go");
    let row = world.rest("t", 4);
    assert_eq!(
        [&row["state"], &row["summary"], &row["reply"]],
        ["stopped", "Which one?", "Which one?"]
    );
}

#[test]
fn a_follow_up_survives_the_worker_cleaning_its_tree() {
    let world = World::new();
    world.spawn("t", "gate go; git clean -qfdx", &[]);
    world.fleet(&["send", "t", WORK]).exits(0);
    world.open_gate("go");
    assert_eq!(world.rest("t", 0)["summary"], "worked");
}

#[test]
fn a_row_has_every_field_of_the_contract() {
    let world = World::new();
    world.spawn("t", WORK, &[]);
    let mut row = world.rest("t", 0);
    assert_eq!(row["base"], world.sh("git rev-parse main"));
    assert_eq!(row["head"], world.sh("git rev-parse fleet/t"));
    assert_eq!(row["repo"], world.repo.to_str().unwrap());
    (&row["since"]).text().parse::<jiff::Timestamp>().unwrap();
    assert!(
        (&row["worktree"])
            .text()
            .starts_with(world.home.join(".local/share/fleet").to_str().unwrap())
    );
    for varying in ["base", "head", "repo", "since", "worktree", "port"] {
        row.as_object_mut().unwrap().remove(varying);
    }
    let expected = json!({
        "name": "t", "state": "done", "verdict": "claimed", "checks_run": 0, "summary": "worked",
        "alive": true, "silent": false, "turn": 1, "queued": 0, "agent": "shell", "profile": "default", "model": null,
        "permission_mode": null, "runner": "tmux", "pane": "%0", "branch": "fleet/t", "resets_at": null,
        "reply": "FLEET_WORKER_DONE: worked", "why": null, "reply_to": ".fleet-brief.md", "checks": [],
        "doubts": [], "proven": null, "strict": false, "behind": 0, "machine": "local", "reachable": true,
        "context_percent": null, "cost_usd": null, "review": null, "findings": null, "flakes": [], "ticket": null, "pull_request": null,
    });
    assert_eq!(row, expected);
    assert_eq!(world.fleet(&["--json"]).json(), world.fleet(&["status", "--json"]).json());
}

#[test]
fn tasks_belong_to_their_repository() {
    let world = World::new();
    world.spawn("t", "true", &[]);
    world.sh("git clone -q . ~/other; cd ~/other; fleet spawn t --agent shell --prompt true");
    assert_eq!(names(&world.json(&["status"], 0)), ["t"]);
    assert_eq!(names(&world.json(&["status", "--global"], 0)), ["t", "t"]);
}

#[test]
fn events_can_be_followed() {
    let world = World::new();
    let mut follower = world.start(&["events", "--follow", "--json"]);
    world.spawn("t", WORK, &[]);
    let lines = BufReader::new(follower.stdout.take().unwrap()).lines();
    let events = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let story: Vec<_> = events
        .take(6)
        .map(|it| format!("{} {}", (&it["event"]).text(), (&it["state"]).text()))
        .collect();
    follower.kill().and_then(|()| follower.wait()).unwrap();
    assert_eq!(
        [&story[0], &story[4], &story[5]],
        ["created running", "turn_started running", "turn_ended done"]
    );
}

#[test]
fn spawn_warns_of_a_base_that_is_dirty_or_behind() {
    let world = World::new();
    world.sh("git clone -q . ~/up; git -C ~/up commit -q --allow-empty -m newer; git remote add origin ~/up");
    world.sh("git fetch -q; git branch -qu origin/main; echo edit >> README");
    let warnings =
        world.fleet(&["spawn", "t", "--agent", "shell", "--prompt", "true"]).exits(0).stderr;
    assert_has(&warnings, "uncommitted changes");
    assert_has(&warnings, "1 commit behind");
}
