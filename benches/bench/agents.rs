//! The real agents, against the scripted model.

use std::io::Write;

use crate::support::{Agent, Text, World, eventually};
use crate::{kilobytes, median, median_millis, now, target};

const ROUNDS: usize = 15;

pub fn latency() {
    for agent in [Agent::Claude, Agent::Codex] {
        let world = World::new().with_agents();
        world.spawn_real(agent, "t", "say: FLEET_WORKER_DONE: ready", &[]);
        world.rest("t", 0);
        let (mut offers, mut receipts, mut wakes) = (Vec::new(), Vec::new(), Vec::new());
        for round in 0..ROUNDS {
            // As a main agent would, it comes back after a pause.
            std::thread::sleep(std::time::Duration::from_millis(500));
            let (gate, sent) = (round.to_string(), now());
            world
                .fleet(&["send", "t", &format!("hold: {gate}\nsay: FLEET_WORKER_DONE: {round}")])
                .exits(0);
            let waiter = world.start(&["wait", "t"]);
            eventually("the model is asked", || world.model().is_held_at(&gate));
            std::thread::sleep(std::time::Duration::from_millis(300 + 7 * round as u64));
            world.open_gate(&gate);
            assert!(waiter.wait_with_output().unwrap().status.success());
            wakes.push(world.model().last_answered().elapsed().as_secs_f64() * 1000.0);
            offers.push(time_of_last(&world, "message_offered") - sent);
            receipts.push(time_of_last(&world, "turn_started") - sent);
        }
        println!(
            "{}, whose host begins to type {:.0} ms after `send` has started:",
            agent.name(),
            median(offers)
        );
        target("ms from the final reply to wait returning", median(wakes), 200.0);
        target("ms from send to the receipt", median(receipts), 200.0);
    }
}

fn time_of_last(world: &World, event: &str) -> f64 {
    let events = world.fleet(&["events", "--json"]).stdout;
    let entry: serde_json::Value =
        serde_json::from_str(events.lines().rfind(|line| line.contains(event)).unwrap()).unwrap();
    (&entry["at"]).text().parse::<jiff::Timestamp>().unwrap().as_microsecond() as f64 / 1000.0
}

/// The transcript is padded with tool results, which the host has to read like any others.
pub fn long_transcript() {
    let [small, large] = [5, 500].map(|megabytes| {
        let world = World::new().with_agents();
        world.spawn_real(Agent::Claude, "t", "say: FLEET_WORKER_DONE: first", &[]);
        world.rest("t", 0);
        let mut transcript = std::fs::File::options().append(true).open(world.sh("ls ~/.claude/projects/*/*.jsonl")).unwrap();
        let padding = serde_json::json!({ "type": "user", "message": { "content": [{ "type": "tool_result", "content": "x".repeat(10_000) }] } });
        transcript.write_all(format!("{padding}\n").repeat(megabytes * 100).as_bytes()).unwrap();
        world.fleet(&["send", "t", "say: FLEET_WORKER_DONE: last"]).exits(0);
        world.rest("t", 0);
        world.sh("sync");

        let millis = median_millis(31, || assert_eq!(world.fleet(&["read", "t"]).stdout, "FLEET_WORKER_DONE: last\n"));
        let memory = world.sh("/usr/bin/time -f %M fleet read t 2>&1 >/dev/null").parse::<f64>().unwrap() / 1000.0;
        let host = kilobytes(&world.host_pid("t"), "status", "VmHWM:") / 1000.0;
        println!("read, {megabytes} MB transcript: {millis:.1} ms, {memory:.1} MB resident; the host's peak was {host:.1} MB");
        (millis, memory)
    });
    target("time, 500 MB / 5 MB", large.0 / small.0, 1.25);
    target("memory, 500 MB / 5 MB", large.1 / small.1, 1.25);
}
