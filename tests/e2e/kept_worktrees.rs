//! Scratch worktrees and reviewers' worktrees keep their build folders, and nothing else.

use serde_json::json;

use crate::support::{World, assert_has, eventually};

/// A project whose check runs `script` in a scratch worktree, and does nothing elsewhere.
fn project(settings: &str, script: &str) -> World {
    let world = World::new();
    world.script("bin/check", &format!("case $PWD in */.merging-*) ;; *) exit 0;; esac\n{script}"));
    world.configure(&format!("checks = ['check']\n{settings}"));
    world.sh("printf 'target/\\ndist/\\nnode_modules/\\n*.log\\n' > .gitignore; echo 1 > lock; git add .; git commit -qm Ignore");
    world
}

fn land(world: &World, name: &str, script: &str) {
    world.built(name, script, &[]);
    world.row(&["merge", name], 0);
}

#[test]
fn a_build_is_incremental_and_whatever_else_a_check_leaves_is_gone() {
    let script = "{ ls; cat lock; git status --short; git ls-files -v | grep -v ^H
          [ README -nt target/built ] && echo rebuilding; } | xargs >> ~/saw
        mkdir -p target; touch target/built stray old.log
        git update-index --assume-unchanged lock; echo 2 > lock";
    let world = project("", script);
    land(&world, "a", "put a x");
    land(&world, "b", "put b x");
    assert_eq!(world.read("saw").lines().last(), Some("README a b lock target 1"));
    assert_eq!(world.sh("git worktree list | grep -c merging || true"), "0");

    let disk = |flags: &[&str]| world.fleet(&[&["doctor"], flags].concat()).stdout;
    assert_has(&disk(&[]), "1 kept scratch worktree (1 MB)");
    assert!(!disk(&["--fix"]).contains("belongs to no task"));
    assert!(!disk(&[]).contains("kept scratch"));
}

#[test]
fn a_failure_in_a_kept_worktree_is_confirmed_in_a_fresh_one() {
    let world = project(
        "",
        "echo run >> ~/runs; [ ! -e target/stale ] && [ ! -e bad ] && mkdir -p target && touch target/stale",
    );
    land(&world, "a", "put a x");
    land(&world, "b", "put b x");
    assert_eq!(world.read("runs").lines().count(), 3);
    world.built("c", "put bad x", &[]);
    assert_eq!(world.row(&["merge", "c"], 3)["merge"]["stage"], "merge_failed");
    assert_eq!(world.read("runs").lines().count(), 5);
}

#[test]
fn output_of_a_source_that_has_gone_passes_no_check() {
    let world =
        project("", "mkdir -p dist; [ ! -e source ] || cp source dist/; test -e dist/source");
    land(&world, "a", "put source x");
    world.built("b", "git rm -q source; git commit -qm Remove", &[]);
    assert_eq!(world.row(&["merge", "b"], 3)["merge"]["stage"], "merge_failed");
}

#[test]
fn a_file_that_the_last_use_left_is_in_no_merges_way() {
    let world = project("", "mkdir -p build target; echo built > build/out; [ ! -e bad ]");
    world.built("a", "put shared a; put bad x", &[]);
    world.row(&["merge", "a"], 3);
    land(&world, "b", "put shared b");
    land(&world, "c", "mkdir build; put build/out c");
    assert_eq!(world.sh("cat shared build/out"), "b\nc");
}

#[test]
fn nothing_is_kept_after_a_hidden_check_or_a_kill() {
    let world = project(
        "",
        "ls target >> ~/saw; mkdir -p target; touch target/built; [ ! -e slow ] || { touch ~/slow; sleep 600; }",
    );
    world.built("a", "put a x", &["--hidden-check", "mkdir -p target; touch target/secret"]);
    world.sh("touch newer; git add .; git commit -qm Newer");
    world.row(&["merge", "a"], 0);
    world.built("b", "put slow x", &[]);
    let mut merge = world.start(&["merge", "b"]);
    eventually("the check runs", || world.home.join("slow").exists());
    merge.kill().and_then(|()| merge.wait()).unwrap();
    assert_eq!(world.status("b")["merge"], json!(null));
    land(&world, "c", "put c x");
    assert_eq!(world.read("saw"), "");
}

#[test]
fn set_up_with_inputs_runs_again_only_when_they_differ_for_merges_and_reviewers() {
    let install =
        "echo ${PWD##*/} >> ~/installs; mkdir -p node_modules; touch node_modules/$(cat lock)";
    let world = project(
        &format!("setup = [{{ run = '{install}', inputs = ['lock'] }}]"),
        "ls node_modules > ~/saw",
    );
    for (name, script) in [("a", "put a x"), ("b", "put b x"), ("c", "put lock 2")] {
        world.built(name, script, &[]);
        world.write(
            format!("review-{name}"),
            "ls . node_modules | xargs > ~/reviewed; touch notes; echo FLEET_REVIEW_APPROVED: ok",
        );
        world.row(&["review", name], 0);
        assert_eq!(world.rest(name, 0)["verdict"], "approved");
        eventually("the reviewer is gone", || !world.sh("git worktree list").contains(".review-"));
        world.row(&["merge", name], 0);
    }
    let installs = "a .review-kept-1 .merging-kept-1 b c .review-kept-1 .merging-kept-1";
    assert_eq!(world.sh("xargs < ~/installs"), installs);
    assert_eq!(world.read("saw"), "2\n");
    assert_eq!(world.read("reviewed"), ".: README a b lock node_modules node_modules: 2\n");
}

#[test]
fn verifying_a_commit_again_runs_a_hidden_check_whose_script_has_changed() {
    let world = World::new();
    world.script("bin/hidden", "true");
    world.built("t", "put a x", &["--hidden-check", "hidden"]);
    world.script("bin/hidden", "false");
    assert_eq!(world.row(&["verify", "t"], 3)["verdict"], "rejected");
}
