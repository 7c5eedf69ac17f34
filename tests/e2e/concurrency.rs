use std::collections::HashSet;
use std::process::Child;

use crate::support::{Ran, WORK, World, eventually};

fn finish(children: Vec<Child>) -> Vec<Ran> {
    children.into_iter().map(|child| child.wait_with_output().unwrap().into()).collect()
}

#[test]
fn thirty_two_spawns_at_once_from_a_remote_tracking_base_all_succeed() {
    let world = World::new();
    world
        .sh("git clone -q --bare . ~/remote.git; git remote add origin ~/remote.git; git fetch -q");
    let names: Vec<_> = (0..32).map(|number| format!("t{number}")).collect();
    let spawn = |name: &String| {
        world.start(&["spawn", name, "--agent", "shell", "--prompt", WORK, "--base", "origin/main"])
    };
    finish(names.iter().map(spawn).collect()).into_iter().for_each(|ran| drop(ran.exits(0)));

    let tasks = world.json(&["wait", "--all", "--verify", "--timeout", "90s"], 0)["tasks"].take();
    let ports: HashSet<_> =
        tasks.as_array().unwrap().iter().map(|row| row["port"].as_u64()).collect();
    assert_eq!(ports.len(), 32);
    assert_eq!(world.sh("git for-each-ref --format='%(upstream)' refs/heads"), "");
    assert_eq!(world.tmux(&["list-sessions", "-F", "#{session_windows}"]), "32");

    let retires =
        names.iter().flat_map(|name| [world.start(&["retire", name]), world.start(&["report"])]);
    finish(retires.collect()).into_iter().for_each(|ran| drop(ran.exits(0)));
    assert_eq!(world.sh("git worktree list | sed 1d"), "");
}

#[test]
fn eight_spawns_at_once_of_one_name_give_one_task() {
    let world = World::new();
    let spawns = (0..8)
        .map(|_| world.start(&["spawn", "t", "--agent", "shell", "--prompt", WORK, "--json"]));
    let (won, lost): (Vec<_>, Vec<_>) =
        finish(spawns.collect()).into_iter().partition(|ran| ran.code == 0);
    assert_eq!(won.len(), 1);
    assert!(lost.iter().all(|ran| ran.json()["error"]["code"] == "name_in_use"));
    assert_eq!(world.rest("t", 0)["branch"], "fleet/t");
    assert_eq!(
        world.sh("git branch --list 'fleet/*'; git worktree list | sed 1d").lines().count(),
        2
    );
}

#[test]
fn sends_at_once_are_each_delivered_once() {
    let world = World::new();
    world.spawn("t", "true", &[]);
    let sends =
        (0..10).map(|number| world.start(&["send", "t", &format!("echo {number} >> ~/got")]));
    finish(sends.collect()).into_iter().for_each(|ran| drop(ran.exits(0)));
    assert_eq!(world.rest("t", 4)["turn"], 11);
    assert_eq!(world.sh("sort ~/got | tr -d '\\n'"), "0123456789");
}

#[test]
fn commands_work_from_any_worktree_or_subfolder() {
    let world = World::new();
    let worktree = world.checked("t");
    world.sh("mkdir -p deep/er; git worktree add -q ~/mine");
    for dir in [
        worktree.clone(),
        world.repo.join("deep/er"),
        world.repo.join(".git"),
        world.home.join("mine"),
    ] {
        assert_eq!(world.sh_in(&dir, "fleet read t"), "FLEET_WORKER_DONE: worked");
    }
    world.sh_in(&worktree, "fleet retire t");
    assert!(!worktree.exists());
}

#[test]
fn watching_never_writes_a_workers_index() {
    let world = World::new();
    let worktree = world.checked("t");
    // With a stale timestamp, a plain `git status` or `git diff` would lock the index to refresh it.
    world.sh_in(&worktree, "touch -t 200101010000 README");
    let index = || std::fs::read(world.repo.join(".git/worktrees/t/index")).unwrap();
    let before = index();
    for command in
        [&["status"][..], &["diff", "t"], &["report"], &["retire"], &["verify", "t"], &["wait"]]
    {
        world.fleet(command).exits(0);
    }
    assert_eq!(index(), before);
    eventually("git itself refreshes it", || {
        world.sh_in(&worktree, "git status -s").is_empty() && index() != before
    });
}
