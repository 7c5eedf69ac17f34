//! How well `fleet run` fills its slots, and how fast it reads a large plan.

use std::time::Instant;

use crate::support::World;
use crate::{median_millis, target};

const JOBS: usize = 4;

struct Job {
    seconds: f64,
    after: Vec<usize>,
}

/// Lengths of 2 to 10 seconds. Each task after the first eight waits for one or two earlier ones.
fn uneven(count: usize) -> Vec<Job> {
    let mut random = fastrand::Rng::with_seed(1);
    let job = |index: usize| {
        let edges = if index < 8 { 0 } else { random.usize(1..=2) };
        let after = (0..edges).map(|_| random.usize(..index)).collect();
        Job { seconds: f64::from(random.u32(20..=100)) / 10.0, after }
    };
    (0..count).map(job).collect()
}

fn write_plan(world: &World, jobs: &[Job]) -> String {
    let table = |(index, Job { seconds, after }): (usize, &Job)| {
        let after: Vec<_> = after.iter().map(|other| format!("t{other}")).collect();
        format!(
            "[tasks.t{index}]\nprompt = 'sleep {seconds}; put t{index} x; finish'\nafter = {after:?}\n"
        )
    };
    let tables: String = jobs.iter().enumerate().map(table).collect();
    world.write("plan.toml", format!("agent = 'crew'\nchecks = ['test -e README']\n{tables}"))
}

/// No schedule can be shorter than the longest chain, or than the work shared evenly.
fn ideal_seconds(jobs: &[Job]) -> f64 {
    let mut ends: Vec<f64> = Vec::new();
    for job in jobs {
        ends.push(job.after.iter().map(|&other| ends[other]).fold(0.0, f64::max) + job.seconds);
    }
    ends.into_iter().fold(jobs.iter().map(|job| job.seconds).sum::<f64>() / JOBS as f64, f64::max)
}

pub fn schedule() {
    let (world, jobs) = (World::new(), uneven(30));
    let (plan, started) = (write_plan(&world, &jobs), Instant::now());
    world.fleet(&["run", &plan, "--jobs", &JOBS.to_string()]).exits(0);
    let (seconds, ideal) = (started.elapsed().as_secs_f64(), ideal_seconds(&jobs));
    println!(
        "30 tasks built, checked, reviewed and merged: {seconds:.1} s; no schedule can beat {ideal:.1} s"
    );
    target("run / ideal", seconds / ideal, 1.15);
}

pub fn planning() {
    let world = World::new();
    let [few, many, dry] = [500, 5000, 1000].map(|count| {
        let plan = write_plan(&world, &uneven(count));
        median_millis(9, || drop(world.fleet(&["run", &plan, "--dry-run"]).exits(0)))
    });
    println!("--dry-run: 500 tasks {few:.0} ms, 5,000 tasks {many:.0} ms");
    target("5,000 / 500", many / few, 12.0);
    target("ms for --dry-run of 1,000 tasks", dry, 1000.0);
    let plan = write_plan(&world, &uneven(1000));

    let started = Instant::now();
    let mut run = world.start(&["run", &plan]);
    crate::support::eventually("a worker has its brief", || !world.read_so_far("log").is_empty());
    target(
        "ms from `fleet run` to the first worker",
        started.elapsed().as_secs_f64() * 1000.0,
        1000.0,
    );
    run.kill().and_then(|()| run.wait()).unwrap();
    target(
        "ms for `fleet next`",
        median_millis(5, || drop(world.fleet(&["next"]).exits(0))),
        1000.0,
    );
}

/// The processor time of `fleet run` and of all that it starts, apart from the panes.
pub fn driver() {
    let [few, many] = [20, 200].map(|count| {
        let (world, mut jobs) = (World::new(), uneven(count));
        jobs.iter_mut().for_each(|job| job.seconds = 0.0);
        let plan = write_plan(&world, &jobs);
        let times = world
            .sh(&format!("/usr/bin/time -f '%U %S' -o ~/times fleet run {plan} >&2; cat ~/times"));
        times.split(' ').map(|seconds| seconds.parse::<f64>().unwrap()).sum::<f64>()
    });
    println!(
        "processor time to build, check, review and merge: 20 tasks {few:.1} s, 200 tasks {many:.1} s"
    );
    target("200 / 20", many / few, 12.0);
}
