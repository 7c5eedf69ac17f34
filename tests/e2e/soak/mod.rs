//! Kills commands, hosts, agents and the tmux server at random while tasks live their lives, and
//! then compares what fleet said with what the workers really did. docs/reliability.md has the method.

mod life;

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use fastrand::Rng;
use life::Life;

use crate::support::World;

const LIVES_AT_ONCE: usize = 4;
const MERGED_TOGETHER: usize = 4;
const SETUP: &str = "pool = 2\n\
    setup = [{ run = 'mkdir -p node_modules; sleep 0.05; touch node_modules/installed', inputs = ['README'] }]";
const FAULTS: [&str; 9] = [
    "work lost",
    "false done",
    "false merges",
    "workers without set-up",
    "messages lost",
    "messages doubled",
    "stuck tasks",
    "leftover processes",
    "leftover worktrees and panes",
];

#[derive(Default)]
pub struct Tally(Mutex<BTreeMap<&'static str, u64>>);

impl Tally {
    fn count(&self, what: &'static str) {
        *self.0.lock().unwrap().entry(what).or_default() += 1;
    }

    fn fault(&self, what: &'static str, detail: impl std::fmt::Display) {
        assert!(FAULTS.contains(&what));
        eprintln!("{what}: {detail}");
        self.count(what);
    }
}

#[test]
fn nothing_is_lost_whatever_is_killed() {
    let setting =
        |name, default| std::env::var(name).map_or(default, |value| value.parse::<u64>().unwrap());
    let (lives, seed) = (setting("FLEET_SOAK_TASKS", 12), setting("FLEET_SOAK_SEED", 1));
    let world = World::new();
    let agent = world.write("soak-agent.sh", include_str!("agent.sh"));
    world.configure(&format!("{SETUP}\n[agents.soak]\ncommand = ['sh', '{agent}', '{{prompt}}']"));
    world.sh("mkdir ~/logs; printf '*.ignored\\nnode_modules/\\n' >> .git/info/exclude; git branch landed");

    let (tally, next, over) = (Tally::default(), AtomicU64::new(0), AtomicBool::new(false));
    let unmerged = Mutex::new(Vec::new());
    let live = || {
        for number in std::iter::repeat_with(|| next.fetch_add(1, Ordering::SeqCst))
            .take_while(|it| *it < lives)
        {
            let life = || Life::new(&world, &tally, number, Rng::with_seed(seed << 32 | number));
            let checked = life().run();
            tally.count("task lifetimes");
            let mut waiting = unmerged.lock().unwrap();
            waiting.extend(checked);
            if waiting.len() == MERGED_TOGETHER {
                let names = std::mem::take(&mut *waiting);
                drop(waiting);
                life().merge(&names);
            }
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(|| wreak_havoc(&world, &tally, Rng::with_seed(seed), &over));
        let outcomes = [(); LIVES_AT_ONCE].map(|()| scope.spawn(live)).map(|thread| thread.join());
        over.store(true, Ordering::SeqCst);
        assert!(outcomes.iter().all(Result::is_ok));
    });
    let passed = world.read("passed");
    for tree in world.sh("git log --walk-reflogs --format=%T landed | sed '$d'").lines() {
        if !passed.contains(tree) {
            tally.fault("false merges", format!("the target moved to the untested tree {tree}"));
        }
    }
    world.pool();
    world.fleet(&["doctor", "--fix"]);
    count_leftovers(&world, &tally);

    let mut tally = tally.0.into_inner().unwrap();
    let faults = FAULTS.map(|fault| (fault, tally.remove(fault).unwrap_or(0)));
    println!("\nsoak, seed {seed}");
    tally
        .iter()
        .map(|(what, count)| (*what, *count))
        .chain(faults)
        .for_each(|(what, count)| println!("{count:>7}  {what}"));
    assert!(tally.keys().any(|what| what.starts_with("killed")));
    assert_eq!(faults.map(|(_, count)| count), [0; FAULTS.len()]);
}

/// Every pid here comes from this world's own tmux server.
fn wreak_havoc(world: &World, tally: &Tally, mut rng: Rng, over: &AtomicBool) {
    while !over.load(Ordering::SeqCst) {
        std::thread::sleep(Duration::from_millis(rng.u64(20..500)));
        if rng.u8(..10) == 0 && world.kill_pool_fillers() > 0 {
            tally.count("killed: fillers of the pool");
        }
        // The server may be dying from the last round's kill.
        let panes = world.try_tmux(&["list-panes", "-a", "-F", "#{pid} #{pane_pid}"]).stdout;
        let panes: Vec<_> = panes.lines().filter_map(|line| line.split_once(' ')).collect();
        let Some((server, host)) = rng.choice(panes) else { continue };
        let (what, victim) = match rng.u8(..10) {
            0 => ("killed: tmux servers", server.into()),
            1..=5 => ("killed: hosts", host.into()),
            _ => {
                let children = world.sh(&format!("ps -A -o ppid=,pid=,args= | awk '$1 == {host} && /soak-agent/ {{ print $2; exit }}'"));
                ("killed: agents", children)
            }
        };
        let pid = victim.parse().ok().and_then(rustix::process::Pid::from_raw);
        if pid.is_some_and(|pid| {
            rustix::process::kill_process(pid, rustix::process::Signal::KILL).is_ok()
        }) {
            tally.count(what);
        }
    }
}

fn count_leftovers(world: &World, tally: &Tally) {
    use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

    let places = "git worktree list | sed 1d; find ~/.local/share/fleet/worktrees -mindepth 2 -maxdepth 2; tmux list-panes -a 2>/dev/null || true";
    world.sh(places).lines().for_each(|place| tally.fault("leftover worktrees and panes", place));
    let mut system = System::new().unwrap();
    let details = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
    let home = format!("HOME={}", world.home.display());
    for process in system.processes().values().filter(|it| it.status() != ProcessStatus::Zombie) {
        // The server is the user's, and leaves by itself after its last pane.
        if process.environ().iter().any(|entry| *entry == *home)
            && !process.name().to_string_lossy().starts_with("tmux")
        {
            tally.fault("leftover processes", process.name().display());
        }
    }
}
