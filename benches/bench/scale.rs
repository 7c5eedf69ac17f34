//! What many workers cost.

use std::time::{Duration, Instant};

use crate::arena::{Arena, Tool};
use crate::support::{Agent, World, is_running};
use crate::{cpu_seconds, kilobytes, median_millis, target};

const WATCH_FOR: Duration = Duration::from_secs(15);
const REAL_WORKERS: usize = 5;
/// A host stays alert for some seconds after its last turn.
const COOL_DOWN: Duration = Duration::from_secs(12);

pub fn idle() {
    let arena = Arena::new(1);
    arena.fill(Tool::Fleet, 0..100);
    let real = [Agent::Claude, Agent::Codex].map(|agent| {
        let world = World::new().with_agents();
        for name in (0..REAL_WORKERS).map(|number| format!("t{number}")) {
            world.spawn_real(agent, &name, "say: FLEET_WORKER_DONE: idle", &[]);
            world.rest(&name, 0);
        }
        world
    });
    let mut follower = arena.world.start(&["events", "--follow", "--after", "999999"]);
    std::thread::sleep(COOL_DOWN);

    let groups = [("command agent", &arena.world), ("Claude Code", &real[0]), ("Codex", &real[1])]
        .map(|(name, world)| (name, hosts(world)));
    let watcher = [follower.id().to_string()];
    let spent = |groups: &[(&str, Vec<String>); 3]| {
        [&groups[0].1, &groups[1].1, &groups[2].1, &watcher[..]].map(cpu_seconds)
    };
    let (before, started) = (spent(&groups), Instant::now());
    std::thread::sleep(WATCH_FOR);
    let after = spent(&groups);
    let percent =
        |index: usize| (after[index] - before[index]) / started.elapsed().as_secs_f64() * 100.0;
    println!("`events --follow` on 100 workers: {:.3}% of a core", percent(3));
    for (index, (name, hosts)) in groups.iter().enumerate() {
        let per_hundred = percent(index) * 100.0 / hosts.len() as f64;
        let largest =
            hosts.iter().map(|pid| kilobytes(pid, "smaps_rollup", "Pss:")).fold(0.0, f64::max);
        println!("{} idle hosts, {name}: {:.3}% of a core", hosts.len(), percent(index));
        target("% of a core for 100, with the follower", per_hundred + percent(3), 1.0);
        target("MB of proportional set size, the largest host", largest / 1000.0, 5.0);
    }
    follower.kill().and_then(|()| follower.wait()).unwrap();
}

fn hosts(world: &World) -> Vec<String> {
    let panes = world.tmux(&["list-panes", "-a", "-F", "#{pane_pid} #{pane_start_command}"]);
    panes
        .lines()
        .filter(|line| line.contains(" host "))
        .map(|line| line.split(' ').next().unwrap().into())
        .collect()
}

/// The time of `status --json`, which has to show this many live workers.
fn status_millis(arena: &Arena, workers: usize) -> f64 {
    median_millis(21, || {
        let table = arena.run("fleet", &["status", "--json"]).stdout;
        assert_eq!(table.matches(r#""alive":true"#).count(), workers);
    })
}

pub fn thousand() {
    let arena = Arena::new(1);
    arena.fill(Tool::Fleet, 0..300);
    std::thread::sleep(COOL_DOWN);
    let few = status_millis(&arena, 300);
    arena.fill(Tool::Fleet, 300..1000);
    std::thread::sleep(COOL_DOWN);
    let many = status_millis(&arena, 1000);
    println!("status --json: 300 live workers {few:.1} ms, 1,000 live workers {many:.1} ms");
    target("1,000 / 300", many / few, 4.0);

    // Each host searches all processes for its own as it ends, so this takes longer than a test would wait.
    let (hosts, started) = (hosts(&arena.world), Instant::now());
    arena.world.tmux(&["kill-server"]);
    while hosts.iter().any(|pid| is_running(pid)) {
        assert!(started.elapsed() < Duration::from_mins(10), "a host does not end");
        std::thread::sleep(Duration::from_secs(1));
    }
    println!(
        "with their tmux server killed, all hosts have ended after {:.0} s",
        started.elapsed().as_secs_f64()
    );
}

pub fn growth() {
    let arena = Arena::new(1);
    let status = |workers| status_millis(&arena, workers);
    arena.fill(Tool::Fleet, 0..100);
    let hundred = status(100);
    add_retired_tasks(&arena.world, 10_000);
    let with_history = status(100);
    arena.fill(Tool::Fleet, 100..300);
    let three_hundred = status(300);
    println!(
        "status --json: 100 workers {hundred:.1} ms, with 10,000 retired tasks {with_history:.1} ms, 300 workers {three_hundred:.1} ms"
    );
    target("with retired tasks / without", with_history / hundred, 1.15);
    target("300 workers / 100", three_hundred / hundred, 3.0);

    (0..300).for_each(|number| {
        drop(arena.run("fleet", &["send", &Tool::Fleet.task(number), "Go on."]))
    });
    crate::support::eventually("every worker has its follow-up", || {
        arena.run("fleet", &["status", "--json"]).stdout.matches(r#""turn":2"#).count() == 300
    });
    let open_files = hosts(&arena.world)
        .into_iter()
        .flat_map(|pid| std::fs::read_dir(format!("/proc/{pid}/fd")).unwrap());
    let is_inotify = |file: &std::fs::DirEntry| {
        file.path().read_link().is_ok_and(|it| it.to_string_lossy().contains("inotify"))
    };
    let watches = open_files.flatten().filter(is_inotify).count();
    println!("300 workers each took a follow-up; their hosts hold {watches} inotify instances");
}

/// Copies of one task that was really retired, with its events.
fn add_retired_tasks(world: &World, count: usize) {
    world.checked("old");
    world.row(&["retire", "old"], 0);
    let ledger =
        rusqlite::Connection::open(world.home.join(".local/state/fleet/ledger.sqlite")).unwrap();
    ledger
        .execute_batch(&format!(
            "CREATE TEMP TABLE copies AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count}) SELECT i + 1000 AS i FROM n;
             INSERT INTO tasks SELECT i, git_dir, name || i, port, 1, json_set(folded, '$.id', i) FROM tasks, copies WHERE name = 'old';
             INSERT INTO events SELECT NULL, at, i, git_dir, root, name || i, kind, state, summary, calls, body FROM events, copies WHERE name = 'old';"
        ))
        .unwrap();
    assert_eq!(
        world.json(&["status", "--retired"], 0)["tasks"].as_array().unwrap().len(),
        101 + count
    );
}
