//! `fleet sync`.

use serde_json::Value;

use crate::support::{World, assert_has, eventually};

const RESOLVE: &str = "echo both > shared; git add shared; git commit -q --no-edit; finish";

fn commit_on_main(world: &World, file: &str) {
    world.sh(&format!("echo main > {file}; git add {file}; git commit -qm 'Add {file}'"));
}

#[track_caller]
fn outcomes(world: &World, args: &[&str], code: i32) -> Vec<Value> {
    let rows = world.json(&[&["sync"], args].concat(), code)["tasks"].take();
    rows.as_array().unwrap().iter().map(|row| row["sync"]["outcome"].clone()).collect()
}

/// The files that `fleet diff` shows for the task.
fn changed(world: &World, name: &str) -> String {
    world.sh(&format!("fleet diff {name} | sed -n 's,^+++ b/,,p' | xargs"))
}

#[test]
fn stacked_tasks_follow_a_merge_a_rebase_and_a_squash() {
    let world = World::new();
    world.built("a", "put a 1; put a 2", &["--scope", "a"]);
    world.built("b", "put b 1", &["--base", "fleet/a", "--scope", "b"]);
    commit_on_main(&world, "one");
    assert_eq!(outcomes(&world, &["a"], 0), ["updated", "updated"]);
    assert_eq!(outcomes(&world, &["a"], 0), ["up_to_date", "up_to_date"]);
    commit_on_main(&world, "two");
    assert_eq!(outcomes(&world, &["a", "--rebase"], 0), ["rebased", "rebased"]);
    assert_eq!(world.sh("git log --format=%s main..fleet/b"), "Write b\nWrite a\nWrite a");
    assert_eq!([changed(&world, "a"), changed(&world, "b")], ["a", "b"]);

    world.row(&["merge", "a", "--verify", "--squash"], 0);
    commit_on_main(&world, "a");
    assert_eq!(outcomes(&world, &["a"], 0), ["landed", "rebased"]);
    assert_eq!(world.sh("git log --format=%s main..fleet/b"), "Write b");
    assert_eq!(changed(&world, "b"), "b");
    world.row(&["merge", "b", "--verify"], 0);
    assert_eq!(world.sh("cat a b"), "main\n1");
}

#[test]
fn a_conflict_goes_to_the_worker_who_only_resolves_and_commits() {
    let world = World::new();
    for name in ["merged", "rebased"] {
        world.built(name, &format!("put shared {name}; put {name} 1"), &[]);
        world.write(format!("again-{name}"), RESOLVE);
    }
    commit_on_main(&world, "shared");
    commit_on_main(&world, "other");
    assert_eq!(world.row(&["sync", "merged"], 0)["sync"]["conflicts"][0], "shared");
    assert_eq!(outcomes(&world, &["rebased", "--rebase"], 0), ["conflicted"]);
    for name in ["merged", "rebased"] {
        assert_eq!(world.row(&["wait", name, "--verify"], 0)["verdict"], "checked");
        assert_has(&world.read(format!("seen/again-{name}-1")), "`shared`");
        assert_eq!(changed(&world, name), format!("{name} shared"));
    }
    assert_eq!(world.sh("git log -1 --format=%s fleet/merged"), "Merge main into fleet/merged");
    assert_eq!(world.sh("git log --format=%s main..fleet/rebased"), "Write rebased\nWrite shared");

    // The resolution is in a merge commit, which a rebase does not copy.
    world.row(&["merge", "merged", "--rebase"], 0);
    assert_eq!(
        world.sh("git log -2 --format=%s; git show HEAD^:shared"),
        "Write merged\nWrite shared\nboth"
    );
}

#[test]
fn a_busy_or_dirty_task_is_refused_and_so_is_one_on_unmerged_work() {
    let world = World::new();
    world.built("a", "put a 1", &[]);
    world.built("b", "put b 1", &["--base", "fleet/a"]);
    world.spawn("busy", "gate never", &[]);
    commit_on_main(&world, "one");
    assert_has(&world.row(&["sync", "busy"], 3)["reason"], "running");
    world.sh_in(&world.worktree("a"), "echo edit >> a");
    assert_has(&world.row(&["sync", "a"], 3)["reason"], "dirty");
    world.row(&["retire", "a", "--abandon"], 0);
    assert_has(&world.row(&["sync", "b", "--rebase"], 3)["reason"], "Write a");
}

#[test]
fn a_commit_that_came_from_a_branch_which_has_dropped_it_does_not_become_the_tasks_own() {
    let world = World::new();
    world.built("a", "put a 1", &[]);
    world.built("b", "put b 1", &["--base", "fleet/a"]);
    commit_on_main(&world, "dropped");
    world.follow_up("b", "git merge -q --no-edit main");
    world.sh("git reset -q --hard HEAD^");
    assert_has(&world.row(&["sync", "b", "--rebase"], 3)["reason"], "Add dropped");
}

#[test]
fn the_checks_of_work_merged_before_a_sync_still_apply() {
    let world = World::new();
    world.built("a", "put a 1", &[]);
    world.built("child", "put child 1", &["--base", "fleet/a", "--check", "test ! -e x"]);
    world.built("other", "put other 1", &["--check", "test ! -e y"]);
    world.json(&["merge", "child", "other"], 0);
    world.json(&["sync", "a", "--rebase"], 0);
    world.follow_up("a", "put x 1; put y 1");
    let reason = world.fleet(&["merge", "a"]).exits(3).stdout;
    assert_has(&reason, "test ! -e x");
    assert_has(&reason, "test ! -e y");
}

#[test]
fn a_remote_base_is_fetched_and_its_rewritten_commits_are_left_out() {
    let world = World::new();
    commit_on_main(&world, "draft");
    world.sh("git clone -q . ../remote; git remote add origin ~/remote; git fetch -q origin");
    world.built("t", "put t 1", &["--base", "origin/main"]);
    world.sh("cd ../remote; git mv draft final; git -c user.name=a -c user.email=a@b commit -q --amend -m Final");
    assert_eq!(world.row(&["sync", "t"], 0)["sync"]["target"], "origin/main");
    assert_eq!(world.files_in("fleet/t"), "README final t");
    assert_eq!(changed(&world, "t"), "t");
    assert_has(&world.sh("git log --format=%s --glob=refs/fleet/rescue"), "Add draft");
}

#[test]
fn a_sync_killed_as_its_branch_moves_is_finished_by_the_next_command() {
    let world = World::new();
    world.built("t", "put t 1", &[]);
    commit_on_main(&world, "one");
    let hold = "touch ~/held; until [ -e ~/gate-go ]; do sleep 0.02; done";
    world.script("app/.git/hooks/post-merge", hold);
    let mut sync = world.start(&["sync", "t", "--rebase"]);
    eventually("the branch has moved", || world.home.join("held").exists());
    sync.kill().and_then(|()| sync.wait()).unwrap();
    world.open_gate("go");
    let main = world.sh("git rev-parse main");
    eventually("the base is recorded", || world.status("t")["base"] == main);
    world.row(&["merge", "t", "--verify"], 0);
    assert_eq!(world.files_in("main"), "README one t");
}
