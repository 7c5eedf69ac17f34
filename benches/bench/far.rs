//! What tasks on a far machine cost this one, over a real sshd on loopback.

use std::time::{Duration, Instant};

use crate::support::sshd::Host;
use crate::support::{World, eventually};
use crate::{cpu_seconds, kilobytes, median, median_millis, now, target};

const IDLE_TASKS: usize = 100;
const SIMULATED_TASKS: usize = 10_000;

fn spawn(world: &World, name: &str) {
    world.row(&["spawn", name, "--machine", "big", "--agent", "crew", "--prompt", "finish"], 0);
    world.rest(name, 0);
}

/// The link and its ssh, which are all that runs on this machine for far tasks.
fn link_processes(world: &World) -> Vec<String> {
    let [link] = &world.helpers("link")[..] else { panic!("there is not one link") };
    let children = world.sh(&format!("ps -o pid= --ppid {link}"));
    children.split_whitespace().chain([link.as_str()]).map(String::from).collect()
}

fn megabytes(pids: &[String]) -> f64 {
    pids.iter().map(|pid| kilobytes(pid, "smaps_rollup", "Pss:")).sum::<f64>() / 1000.0
}

pub fn real() {
    let world = World::new();
    let big = Host::new(&world, "big", World::new());
    world.configure(&big.table());
    spawn(&world, "t");
    big.sh("mkfifo ~/pipe");
    for (turn, work) in [("no commit", "true"), ("a commit", "put a $nth")] {
        let wake = |round: usize| {
            big.write(
                "again-t",
                format!(
                    "{work}; echo > ~/ready-$nth; read _ < ~/pipe; date +%s.%N > ~/last; finish"
                ),
            );
            let nth = big.turns("again t") + 1;
            world.row(&["send", "t", &round.to_string()], 0);
            let waiter = world.start(&["wait", "t"]);
            eventually("it is ready", || big.home.join(format!("ready-{nth}")).exists());
            std::thread::sleep(Duration::from_millis(300));
            big.write("pipe", "\n");
            assert!(waiter.wait_with_output().unwrap().status.success());
            now() - big.read("last").trim().parse::<f64>().unwrap() * 1000.0
        };
        let what =
            format!("ms from the last instruction to wait returning, after a turn with {turn}");
        target(&what, median((0..15).map(wake).collect()), 50.0);
    }
    (1..IDLE_TASKS).for_each(|number| spawn(&world, &format!("t{number}")));
    let total = megabytes(&link_processes(&world));
    println!("the link and its ssh, with {IDLE_TASKS} idle tasks: {total:.1} MB");
    target("MB for each", total / IDLE_TASKS as f64, 2.0);
    target("connections to the host", big.connections() as f64, 1.0);
}

/// The home side is all real. The far side is a script that speaks the protocol for copies of one real task.
pub fn simulated() {
    let world = World::new();
    let big = Host::new(&world, "big", World::new());
    world.configure(&big.table());
    spawn(&world, "t");
    big.write("simulator.py", include_str!("simulator.py"));
    big.script(
        "bin/simulator",
        r#"[ $# = 1 ] || exec fleet "$@"; exec python3 ~/simulator.py $(fleet serve --protocol)"#,
    );
    world.configure(&(big.table() + "fleet = '~/bin/simulator'"));
    world.kill_helpers("link");
    let copies = format!(
        "CREATE TEMP TABLE copies AS WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < {SIMULATED_TASKS}) SELECT i FROM n;
         INSERT INTO tasks SELECT i, git_dir, name || i, NULL, 0, json_set(folded, '$.id', i, '$.spec.name', name || i) FROM tasks, copies;
         INSERT INTO mirrors SELECT i, mirrored FROM mirrors, copies;"
    );
    world.ledger().execute_batch(&copies).unwrap();

    let started = Instant::now();
    world.status("t");
    eventually("all are watched", || big.read_so_far("watched") == SIMULATED_TASKS.to_string());
    eventually("the link has caught up", || {
        world.read_so_far(".local/state/fleet/machines/big/status.json").contains("caught_up")
    });
    println!(
        "to connect and catch up with {SIMULATED_TASKS} tasks: {:.1} s",
        started.elapsed().as_secs_f64()
    );

    let link = link_processes(&world);
    let (before, started) = (cpu_seconds(&link), Instant::now());
    std::thread::sleep(Duration::from_secs(10));
    let share = (cpu_seconds(&link) - before) / started.elapsed().as_secs_f64() * 100.0;
    println!("idle: {share:.2}% of a core, and {:.0} MB", megabytes(&link));

    let ledger = world.ledger();
    let count = "SELECT count(*) FROM events WHERE kind = 'turn_ended'";
    let started = Instant::now();
    big.write("go", "");
    while ledger.query_row(count, [], |row| row.get::<_, i64>(0)).unwrap() <= SIMULATED_TASKS as i64
    {
        assert!(
            started.elapsed() < Duration::from_mins(10),
            "the link has stopped taking turns in"
        );
        std::thread::sleep(Duration::from_millis(500));
    }
    let rate = SIMULATED_TASKS as f64 / started.elapsed().as_secs_f64();
    println!("one turn of every task, with no commit: {rate:.0} turns a second");
    let status = |words: &[&str]| median_millis(3, || drop(world.fleet(words).exits(0)));
    println!(
        "status --json: {:.0} ms for all, {:.0} ms for one",
        status(&["status", "--json"]),
        status(&["status", "t", "--json"])
    );
}
