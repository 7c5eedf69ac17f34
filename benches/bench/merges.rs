//! What it costs to land tasks, and to review one.

use crate::arena::{Arena, Tool};
use crate::projects;
use crate::support::{Text, World};
use crate::target;

const TASKS: usize = 16;

/// Counts the runs of a check while 16 checked tasks are merged, of which `bad` fails on the merge.
fn check_runs(bad: Option<usize>) -> f64 {
    let world = World::new();
    world.configure("checks = ['echo >> ~/runs; mkdir -p target; touch target/built; ! test -e poison -a -e newer']");
    world.sh("echo target/ >> .git/info/exclude");
    let names: Vec<_> = (0..TASKS).map(|number| format!("t{number}")).collect();
    for (number, name) in names.iter().enumerate() {
        let file = if bad == Some(number) { "poison" } else { name };
        world.built(name, &format!("put {file} x"), &[]);
    }
    world.sh("touch newer; git add .; git commit -qm Newer; rm ~/runs");
    let merge: Vec<_> = ["merge"].into_iter().chain(names.iter().map(String::as_str)).collect();
    let rows = world.json(&merge, if bad.is_some() { 3 } else { 0 })["tasks"].take();
    for (number, row) in rows.as_array().unwrap().iter().enumerate() {
        assert_eq!(row["state"] == "merged", bad != Some(number));
    }
    world.read("runs").lines().count() as f64
}

pub fn batches() {
    target("check runs to land 16 tasks", check_runs(None), 2.0);
    let worst = [0, 5, 15].map(|bad| check_runs(Some(bad))).into_iter().fold(0.0, f64::max);
    target("the same, if the first, sixth or last fails and the other 15 land", worst, 12.0);
}

pub fn incremental() {
    let mut world = World::new();
    projects::rust(&mut world);
    // Building in the task's own worktree would only make the benchmark longer.
    let check = "case $PWD in */.merging-*) ;; *) exit 0;; esac
        /usr/bin/time -f %e -ao ~/seconds cargo test --offline --locked --quiet --tests --no-run";
    world.script("bin/check", check);
    for name in ["cold", "warm"] {
        let edit = format!("echo 'pub const {name}: u8 = 1;' >> src/lib.rs; git commit -qam Edit");
        world.built(
            name,
            &format!("sed -i /missing_docs/d src/lib.rs; {edit}"),
            &["--check", "check"],
        );
        world.row(&["merge", name], 0);
    }
    let seconds: Vec<f64> = world.read("seconds").lines().map(|it| it.parse().unwrap()).collect();
    println!(
        "`cargo test --no-run` in a merge of {}: first {:.1} s, second {:.1} s",
        projects::RUST,
        seconds[0],
        seconds[1]
    );
    target("second / first", seconds[1] / seconds[0], 0.2);
}

pub fn large_diff() {
    let shapes = [
        ("one file", "seq 6400000 > f"),
        ("50 files", "for n in $(seq 50); do seq ${n}0000000 ${n}0110000 > f$n; done"),
    ];
    for (shape, script) in shapes {
        let world = World::new();
        world.spawn(
            "t",
            &format!("{script}; git add .; git commit -qm Large; echo FLEET_WORKER_DONE: large"),
            &[],
        );
        world.rest("t", 0);
        let commands = "fleet verify t && fleet review t --agent crew && fleet wait t";
        let peak =
            world.sh(&format!("/usr/bin/time -f %M -o ~/peak sh -c '{commands}' >&2; cat ~/peak"));
        assert_eq!((&world.status("t")["verdict"]).text(), "approved");
        let what =
            format!("MB at the peak to verify and review a 50 MB diff in {shape}, git included");
        target(&what, peak.parse::<f64>().unwrap() / 1000.0, 100.0);
    }
}

/// Counts the git and tmux processes that each command starts, by putting a script in front of both.
pub fn processes() {
    let arena = Arena::new(1);
    let world = &arena.world;
    for program in ["git", "tmux"] {
        let real = world.sh(&format!("command -v {program}"));
        let note = format!("[ -n \"$FLEET_TASK\" ] || echo {program} >> ~/started");
        world.script(&format!("bin/{program}"), &format!("{note}; exec {real} \"$@\""));
    }
    let count = |what: &str, act: &dyn Fn()| {
        world.write("started", "");
        act();
        let started = world.read("started");
        println!(
            "{what}: {} git, {} tmux",
            started.matches("git").count(),
            started.matches("tmux").count()
        );
    };
    count("spawn", &|| arena.fill(Tool::Fleet, 0..1));
    world.built("t", "put a x", &["--check", "true"]);
    for command in ["status", "verify t", "merge t", "retire t"] {
        count(command, &|| drop(world.sh(&format!("fleet {command}"))));
    }
}
