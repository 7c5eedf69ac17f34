//! Measures fleet beside workmux and bare git and tmux. Run it through `scripts/bench`;
//! docs/performance.md has the method. It reads /proc, so it needs Linux.

#![allow(
    clippy::disallowed_methods,
    reason = "this code plays the user, who starts programs and has an environment"
)]

#[path = "../../tests/e2e/support/mod.rs"]
pub mod support;

mod agents;
mod arena;
mod far;
mod merges;
mod peers;
mod plans;
mod projects;
mod scale;

use std::time::{Instant, SystemTime};

fn main() {
    let sections: [(&str, fn()); 18] = [
        ("spawn", peers::spawn),
        ("pool", peers::pool),
        ("wake", peers::wake),
        ("status", peers::status),
        ("agents", agents::latency),
        ("idle", scale::idle),
        ("growth", scale::growth),
        ("transcript", agents::long_transcript),
        ("schedule", plans::schedule),
        ("planning", plans::planning),
        ("driver", plans::driver),
        ("batches", merges::batches),
        ("incremental", merges::incremental),
        ("diff", merges::large_diff),
        ("processes", merges::processes),
        ("thousand", scale::thousand),
        ("far", far::real),
        ("simulated", far::simulated),
    ];
    let wanted: Vec<_> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let is_known = |name: &String| sections.iter().any(|(known, _)| known == name);
    assert!(wanted.iter().all(is_known), "the sections are {:?}", sections.map(|(name, _)| name));
    for (name, run) in sections {
        if wanted.is_empty() || wanted.iter().any(|it| it == name) {
            println!("\n## {name}");
            run();
        }
    }
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// Milliseconds since the epoch, to compare with another process's clock.
fn now() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64() * 1000.0
}

fn median_millis(rounds: usize, mut act: impl FnMut()) -> f64 {
    let time = |_| {
        let started = Instant::now();
        act();
        started.elapsed().as_secs_f64() * 1000.0
    };
    median((0..rounds).map(time).collect())
}

fn target(what: &str, measured: f64, at_most: f64) {
    let outcome = if measured <= at_most { "met" } else { "MISSED" };
    println!("  {what}: {measured:.3}, against at most {at_most:.3}: {outcome}");
}

/// A figure in kB from a file such as /proc/PID/status.
fn kilobytes(pid: &str, file: &str, field: &str) -> f64 {
    let text = std::fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap();
    text.lines()
        .find_map(|line| line.strip_prefix(field)?.split_whitespace().next()?.parse().ok())
        .unwrap()
}

/// Each process's own time to the nanosecond, and that of the children it has waited for.
fn cpu_seconds(pids: &[String]) -> f64 {
    let field =
        |text: &str, index| text.split_whitespace().nth(index).unwrap().parse::<f64>().unwrap();
    let of = |pid: &String| {
        let threads = std::fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
        let times =
            threads.filter_map(|it| std::fs::read_to_string(it.path().join("schedstat")).ok());
        let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
        times.map(|time| field(&time, 0)).sum::<f64>() / 1e9
            + (field(&stat, 15) + field(&stat, 16)) / 100.0
    };
    pids.iter().map(of).sum()
}
