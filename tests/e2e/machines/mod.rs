//! Workers on other machines, over a real sshd.

mod commands;
mod faults;
mod outages;
mod plans;
mod trust;

use serde_json::Value;

use crate::support::sshd::Host;
use crate::support::{World, eventually};

/// A world with the far machine `big`. `settings` go into config.toml, and `keys` into the machine's table.
fn with_big(settings: &str, keys: &str) -> (World, Host) {
    let world = World::new();
    let big = Host::new(&world, "big", World::new());
    world.configure(&format!("{settings}\n{}{keys}", big.table()));
    (world, big)
}

/// Spawns the crew agent on `big`.
#[track_caller]
fn spawn_far(world: &World, name: &str, script: &str, flags: &[&str]) -> Value {
    world.row(
        &[&["spawn", name, "--machine", "big", "--agent", "crew", "--prompt", script], flags]
            .concat(),
        0,
    )
}

#[track_caller]
fn becomes_unreachable(world: &World, name: &str) {
    eventually(&format!("{name} is unreachable"), || world.status(name)["reachable"] == false);
}

fn count_events(world: &World, task: &str, event: &str) -> usize {
    let events = world.fleet(&["events", "--json"]).stdout;
    let events = events.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    events.filter(|entry| entry["task"] == task && entry["event"] == event).count()
}
