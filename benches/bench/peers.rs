//! fleet against the other tools.

use std::process::Stdio;
use std::time::Duration;

use crate::arena::{Arena, Tool};
use crate::{median, median_millis, now, projects, target};

/// The tools take turns, and each round starts with the next.
fn in_turns<const N: usize>(
    tools: [Tool; N],
    rounds: usize,
    mut measure: impl FnMut(Tool, String) -> f64,
) -> [f64; N] {
    let mut samples = tools.map(|_| Vec::new());
    for round in 0..rounds {
        for index in (0..N).map(|place| (place + round) % N) {
            samples[index].push(measure(tools[index], tools[index].task(round)));
        }
    }
    samples.map(median)
}

/// Prints each tool's time from the command to the worker's first instruction, and returns fleet's as a
/// multiple of the floor's.
fn compare_spawns(arena: &Arena, what: &str, rounds: usize) -> f64 {
    let [floor, workmux, fleet] =
        in_turns([Tool::Floor, Tool::Workmux, Tool::Fleet], rounds, |tool, name| {
            // Otherwise one tool pays for writing out the files of the one before.
            arena.world.pool();
            arena.run("sync", &[]);
            let started = now();
            arena.spawn(tool, &name);
            arena.mark("done", &name);
            arena.mark("first", &name) - started
        });
    println!(
        "command to first instruction, {what}: floor {floor:.0} ms, workmux {workmux:.0} ms, fleet {fleet:.0} ms"
    );
    fleet / floor
}

pub fn spawn() {
    for (files, rounds, at_most) in [(1_000, 21, 1.5), (20_000, 9, 0.9)] {
        let ratio = compare_spawns(&Arena::new(files), &format!("{files} files"), rounds);
        target("fleet / floor", ratio, at_most);
    }
}

pub fn pool() {
    let mut arena = Arena::new(20_000);
    arena.add_pool(None);
    target("fleet / floor", compare_spawns(&arena, "20000 files", 9), 0.2);

    let mut arena = Arena::new(1);
    projects::node(&arena.world);
    arena.add_pool(Some("npm ci"));
    target(
        "fleet / floor",
        compare_spawns(&arena, &format!("{} with `npm ci`", projects::NODE), 5),
        0.05,
    );
}

pub fn wake() {
    const ROUNDS: usize = 11;
    let arena = Arena::new(1);
    let mut calls = 0;
    let [workmux, fleet] = in_turns([Tool::Workmux, Tool::Fleet], ROUNDS, |tool, name| {
        let pipe = arena.world.home.join(format!("marks/pipe-{name}"));
        arena.run("mkfifo", &[pipe.to_str().unwrap()]);
        arena.spawn(tool, &name);
        arena.mark("ready", &name);
        let program = if tool == Tool::Fleet { "fleet" } else { "workmux" };
        let mut waiter = arena.world.command(program, &["wait", &name, "--timeout", "20"]);
        let mut waiter = waiter.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        // Spread evenly over two seconds, so that a tool that polls is met at every phase.
        std::thread::sleep(Duration::from_millis(200 + 2000 * (calls / 2) / ROUNDS as u64));
        calls += 1;
        std::fs::write(pipe, "\n").unwrap();
        assert!(waiter.wait().unwrap().success());
        now() - arena.mark("last", &name)
    });
    println!("last instruction to wait returning: workmux {workmux:.0} ms, fleet {fleet:.1} ms");
    target("fleet / workmux", fleet / workmux, 1.0 / 25.0);
}

pub fn status() {
    const WORKERS: usize = 100;
    let arenas = [Tool::Workmux, Tool::Fleet].map(|tool| {
        let arena = Arena::new(1);
        arena.fill(tool, 0..WORKERS);
        arena
    });
    let [workmux, fleet] = in_turns([Tool::Workmux, Tool::Fleet], 11, |tool, _| {
        let (arena, program) =
            if tool == Tool::Fleet { (&arenas[1], "fleet") } else { (&arenas[0], "workmux") };
        median_millis(1, || {
            assert!(
                arena.run(program, &["status", "--json"]).stdout.matches("\"done\"").count()
                    >= WORKERS
            )
        })
    });
    println!("status --json, {WORKERS} live workers: workmux {workmux:.0} ms, fleet {fleet:.1} ms");
    target("fleet / workmux", fleet / workmux, 1.0 / 25.0);
}
