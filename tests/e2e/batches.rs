//! Tasks that are ready together are tested together, and each still has its own commit and outcome.

use serde_json::{Value, json};

use crate::support::{Text, World, assert_has, eventually};

/// Fails if the checkout has both `poison` and a file that forbids it, and logs each run in a clean checkout.
const CHECK: &str = "case $PWD in */.merging-*) git rev-parse HEAD^{tree} >> ~/runs;; esac
    until [ ! -e ~/hold ]; do touch ~/holding; sleep 0.02; done
    ! { [ -e poison ] && [ -e forbids ]; }";

fn project() -> World {
    let world = World::new();
    world.script("bin/check", CHECK);
    world.configure("checks = ['check']");
    world
}

/// Builds `t0` to `t{count - 1}`, which each add a file of their name, and returns the names.
fn build(world: &World, count: usize) -> Vec<String> {
    let names: Vec<_> = (0..count).map(|number| format!("t{number}")).collect();
    names.iter().for_each(|name| world.built(name, &format!("put {name} x"), &[]));
    names
}

fn merge(world: &World, names: &[String], flags: &[&str], code: i32) -> Vec<Value> {
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    world.json(&[&["merge"], &names[..], flags].concat(), code)["tasks"].as_array().unwrap().clone()
}

fn stages(rows: &[Value]) -> Vec<&str> {
    rows.iter().map(|row| row["merge"]["stage"].as_str().unwrap_or("none")).collect()
}

fn runs(world: &World) -> usize {
    world.read_so_far("runs").lines().count()
}

#[test]
fn tasks_land_with_one_run_and_one_move_and_each_has_its_own_commit() {
    for method in [&[][..], &["--squash"], &["--rebase"]] {
        let world = project();
        let rows = merge(&world, &build(&world, 4), method, 0);
        assert_eq!(runs(&world), 1);
        assert_eq!(world.sh("git rev-parse HEAD^{tree}"), world.read("runs").trim());
        assert_eq!(world.sh("git reflog main | wc -l").trim(), "2");
        for (number, row) in rows.iter().enumerate() {
            let commit = row["merge"]["commit"].as_str().unwrap();
            assert_eq!(
                world.sh(&format!("git diff --name-only {commit}^ {commit}")),
                format!("t{number}")
            );
        }
        // One task's revert leaves the others merged.
        world.sh(&format!("git revert --no-edit -m1 {}", (&rows[1]["merge"]["commit"]).text()));
        assert_eq!(
            ["t0", "t1", "t2"].map(|name| world.status(name)["state"].take()),
            ["merged", "done", "merged"]
        );
    }
}

#[test]
fn the_size_of_a_batch_is_bounded_by_a_flag_or_a_setting() {
    let world = project();
    let names = build(&world, 7);
    world.write("app/.fleet.toml", "merge_batch = 2");
    merge(&world, &names[..4], &[], 0);
    assert_eq!(runs(&world), 2);
    merge(&world, &names[4..], &["--merge-batch", "1"], 0);
    assert_eq!(runs(&world), 5);
    world.write("app/.fleet.toml", "merge_batch = 0");
    assert_has(&world.json(&["spawn", "--prompt", "x"], 1)["error"]["message"], "line 1");
}

#[test]
fn a_task_that_fails_or_conflicts_is_left_out_and_the_others_land() {
    let world = project();
    let mut names = build(&world, 6);
    world.follow_up("t1", "put forbids x");
    world.follow_up("t3", "put poison x");
    world.follow_up("t4", "put t0 other");
    world.built("stacked", "put stacked x", &["--base", "t3"]);
    names.push("stacked".into());
    let rows = merge(&world, &names, &[], 3);
    assert_eq!(
        stages(&rows),
        ["merged", "merged", "merged", "merge_failed", "conflicted", "merged", "none"]
    );
    assert_eq!(rows[3]["merge"]["with"], json!(["t0", "t1", "t2"]));
    assert_eq!(rows[3]["merge"]["target_fails"], false);
    assert_eq!(rows[4]["merge"]["with"], json!(["t0"]));
    assert_has(&rows[6]["reason"], "built on t3");
    assert_eq!(world.files_in("main"), "README forbids t0 t1 t2 t5");
    assert!(rows.iter().all(|row| row["flakes"] == json!([])));
}

#[test]
fn a_task_that_conflicts_only_with_one_that_fails_lands() {
    let world = project();
    world.built("bad", "put poison x; put shared bad", &[]);
    world.built("good", "put shared good", &[]);
    world.built("other", "put other x", &[]);
    world.sh("touch forbids; git add .; git commit -qm Forbid");
    let rows = merge(&world, &["bad", "good", "other"].map(String::from), &[], 3);
    assert_eq!(stages(&rows), ["merge_failed", "merged", "merged"]);
}

#[test]
fn every_members_own_and_hidden_checks_apply_to_the_batch() {
    for flag in ["--check", "--hidden-check"] {
        let world = World::new();
        world.built("a", "put a x", &[flag, "test ! -e b"]);
        world.built("b", "put b x", &[]);
        world.built("c", "put c x", &[]);
        let rows = merge(&world, &["a", "b", "c"].map(String::from), &[], 3);
        assert_eq!(stages(&rows), ["merged", "merge_failed", "merged"]);
    }
}

#[test]
fn a_check_that_names_its_task_runs_for_each() {
    let world = World::new();
    world.configure("checks = ['test ! -e not-$FLEET_TASK']");
    world.built("a", "put not-b x", &[]);
    world.built("b", "put b x", &[]);
    assert_eq!(
        stages(&merge(&world, &["a", "b"].map(String::from), &[], 3)),
        ["merged", "merge_failed"]
    );
}

#[test]
fn no_task_is_blamed_for_a_target_that_fails_by_itself() {
    let world = project();
    build(&world, 2);
    world.sh("touch poison forbids; git add .; git commit -qm Break");
    let rows = world.json(&["run", "--no-review"], 4)["tasks"].take();
    for row in rows.as_array().unwrap() {
        assert_has(&row["reason"], "without it too");
    }
    assert_eq!(world.turns("again t0") + world.turns("again t1"), 0);
    let row = world.row(&["merge", "t0"], 3);
    assert_eq!(
        (&row["merge"]["stage"], &row["merge"]["target_fails"]),
        (&json!("merge_failed"), &json!(true))
    );

    // A run that stays goes on once the target is mended.
    let run = world.start(&["run", "--no-review", "--stay"]);
    eventually("both merges have failed again", || {
        world.fleet(&["events"]).stdout.matches("merge_failed").count() == 5
    });
    world.sh("git rm -q poison; git commit -qm Mend");
    assert!(run.wait_with_output().unwrap().status.success());
}

#[test]
fn a_task_is_blamed_for_a_check_that_it_was_to_make_pass() {
    let world = World::new();
    world.built("t", "put feature x", &["--check", "test -e feature && test ! -e newer"]);
    world.sh("touch newer; git add .; git commit -qm Newer");
    assert_eq!(world.row(&["merge", "t"], 3)["merge"]["target_fails"], false);
}

#[test]
fn a_file_of_the_users_holds_up_only_its_task_and_nothing_is_tested_twice() {
    let world = project();
    let names = build(&world, 3);
    world.write("app/t1", "mine");
    assert_eq!(stages(&merge(&world, &names, &[], 4)), ["merged", "merge_obstructed", "merged"]);
    world.sh("rm t1");
    let before = runs(&world);
    let ran = world.fleet(&["merge", "t1"]).exits(0);
    assert_has(&ran.stderr, "check has passed on the same files");
    assert_eq!(runs(&world), before);
}

#[test]
fn a_follow_up_or_a_moved_target_during_the_checks_has_the_batch_made_again() {
    let world = project();
    build(&world, 3);
    world.write("hold", "");
    let merge = world.start(&["merge", "t0", "t1", "t2"]);
    eventually("the batch is being tested", || world.home.join("holding").exists());
    world.row(&["send", "t1", "gate never"], 0);
    world.sh("touch newer; git add .; git commit -qm Newer; rm ~/hold");
    assert_eq!(merge.wait_with_output().unwrap().status.code(), Some(3));
    assert_eq!(world.files_in("main"), "README newer t0 t2");
    assert_has(&world.read("runs"), &world.sh("git rev-parse HEAD^{tree}"));
}

#[test]
fn a_batch_that_is_killed_while_the_target_moves_is_recorded_before_the_next_merge() {
    let world = World::new();
    world.built("a", "put a x", &[]);
    world.built("b", "put b x", &["--check", "test ! -e c"]);
    world.built("c", "put c x", &[]);
    let hook = "[ $1 = prepared ] && grep -q refs/heads/main || exit 0
        touch ~/moving; until [ -e ~/gate-move ]; do sleep 0.02; done";
    world.script("app/.git/hooks/reference-transaction", hook);
    let mut merge = world.start(&["merge", "a", "b"]);
    eventually("the target is moving", || world.home.join("moving").exists());
    merge.kill().and_then(|()| merge.wait()).unwrap();
    assert_has(&world.status("b")["summary"], "merging");
    world.open_gate("move");
    assert_eq!(world.row(&["merge", "c"], 3)["merge"]["with"], json!(["a", "b"]));
    assert_eq!(["a", "b"].map(|name| world.status(name)["state"].take()), ["merged", "merged"]);
    assert_eq!(world.sh("git status --short"), "");
}

#[test]
fn a_run_merges_what_is_ready_together() {
    let world = project();
    build(&world, 4);
    world.fleet(&["run", "--no-review"]).exits(0);
    assert_eq!((runs(&world), world.files_in("main").as_str()), (1, "README t0 t1 t2 t3"));
}
