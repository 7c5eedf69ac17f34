//! The target moves only to a commit that passed every check that applies.

use crate::run::{outcomes, plan};
use crate::support::{Ran, World, assert_has, eventually};

const NO_B: &str = "! test -f b";

/// `a` is merged, and `b`, which began beside it, breaks its check.
fn with_a_merged_and_b_against_it() -> World {
    let world = World::new();
    world.sh("git commit -q --allow-empty -m second");
    world.built("a", "put a x", &["--check", NO_B]);
    world.built("b", "put b x", &[]);
    world.row(&["merge", "a"], 0);
    world
}

#[track_caller]
fn assert_b_is_kept_out(world: &World) {
    assert_has(&world.row(&["merge", "b"], 3)["reason"], NO_B);
    assert!(!world.files_in("main").contains(" b"));
}

#[test]
fn a_task_that_is_sent_back_still_has_to_pass() {
    let world = with_a_merged_and_b_against_it();
    assert_b_is_kept_out(&world);
    assert_has(&world.fleet(&["status", "b"]).stdout, "checked, merge failed");
    assert_eq!(world.status("b")["merge"]["stage"], "merge_failed");
    world.write("again-b", "finish");
    world.row(&["repair", "b"], 0);
    world.row(&["wait", "b", "--verify"], 0);
    assert_b_is_kept_out(&world);
}

#[test]
fn nothing_that_happens_to_the_merged_task_or_to_history_drops_its_check() {
    for meddle in [
        "fleet send a finish; fleet wait a",
        "fleet retire a; fleet spawn a --agent crew --prompt finish",
        "git commit -q --amend -m 'No trailer'",
        "GIT_COMMITTER_DATE=2030-01-01T00:00 git rebase -q --force-rebase --root",
        "git reset -q --hard HEAD^; fleet status; git reset -q --hard ORIG_HEAD",
        "cd $(git worktree list | awk '/fleet.b/ { print $1 }'); git rebase -q main; fleet verify b",
    ] {
        let world = with_a_merged_and_b_against_it();
        world.sh(meddle);
        assert_b_is_kept_out(&world);
    }
}

#[test]
fn a_check_goes_with_its_work_and_does_not_bind_a_task_that_began_later() {
    for release in
        ["git reset -q --hard HEAD^", "git revert --no-edit -m1 HEAD", "fleet edit a --no-checks"]
    {
        let world = with_a_merged_and_b_against_it();
        world.sh(release);
        world.row(&["merge", "b"], 0);
    }
    let world = with_a_merged_and_b_against_it();
    world.built("later", "put b x", &[]);
    world.row(&["merge", "later"], 0);
}

#[test]
fn work_that_comes_along_brings_its_checks() {
    let world = World::new();
    world.built("a", "put a x", &[]);
    world.built("child", "put child x", &["--base", "fleet/a", "--check", NO_B]);
    assert_eq!(world.row(&["merge", "child"], 0)["merge"]["into"], "fleet/a");
    world.sh("touch b; git add b; git commit -qm b");
    world.row(&["verify", "a"], 0);
    assert_has(&world.row(&["merge", "a"], 3)["reason"], NO_B);

    world.built("parent", "put parent x", &["--base", "main^", "--check", NO_B]);
    world.built("on-top", "put top x", &["--base", "fleet/parent"]);
    assert_has(&world.row(&["merge", "on-top", "--into", "main"], 3)["reason"], NO_B);
}

#[test]
fn a_worker_that_merges_itself_is_still_checked() {
    let world = with_a_merged_and_b_against_it();
    world.sh("git merge -q --no-edit fleet/b");
    let row = world.row(&["merge", "b"], 3);
    assert_eq!(row["state"], "done");
    assert_has(&row["reason"], NO_B);

    world.built(
        "fine",
        "put fine x; git -C ~/app merge -q fleet/fine",
        &["--check", "echo ran >> ~/ran"],
    );
    world.row(&["merge", "fine"], 0);
    assert_eq!(world.read("ran"), "ran\nran\n");
}

fn with_checks_on_main_only() -> (World, String) {
    let world = World::new();
    world.write(
        "app/.fleet.toml",
        format!("checks = ['{NO_B}', 'test -e ready -a -e .env']\nsetup = ['touch ready']"),
    );
    world.sh("git branch bare; echo .env > .worktreeinclude; touch .env; printf '.env\\nready' > .git/info/exclude; git add .; git commit -qm config");
    world.write("again-b", "finish");
    let plan = plan(
        &world,
        "",
        &[("a", "gate go; put a x; finish", ""), ("b", "put b x; finish", "after = ['a']")],
    );
    (world, plan)
}

#[test]
fn a_runs_terms_are_fixed_when_it_starts() {
    let (world, plan) = with_checks_on_main_only();
    let run = world.start(&["run", &plan, "--json"]);
    eventually("a is at work", || world.turns("build a") == 1);
    world.sh("git switch -q bare; echo 'not toml' > .fleet.toml");
    world.open_gate("go");
    let ending = Ran::from(run.wait_with_output().unwrap()).exits(4).json();
    assert_eq!(outcomes(&ending), "a merged, b failed");
    assert_has(&ending["tasks"][1]["reason"], NO_B);
}

#[test]
fn a_run_that_is_continued_from_another_branch_keeps_them() {
    let (world, plan) = with_checks_on_main_only();
    let mut run = world.start(&["run", &plan]);
    eventually("a is at work", || world.turns("build a") == 1);
    run.kill().and_then(|()| run.wait()).unwrap();
    world.sh("git switch -q bare; echo .env > .worktreeinclude");
    world.open_gate("go");
    let run = world.fleet(&["run", &plan, "--json"]).exits(4);
    assert_eq!(outcomes(&run.json()), "a merged, b failed");
    assert_has(&run.stderr, "keeps checks that the configuration no longer has");
    world.sh("fleet edit --all --reload");
    world.json(&["run", &plan], 0);
}

#[test]
fn checks_that_are_added_to_a_run_apply_to_tasks_that_have_started() {
    for addition in [
        "fleet run ~/plan.toml --check false",
        "fleet run --check false",
        "echo 'checks = [\"false\"]' > .fleet.toml; fleet run ~/plan.toml",
    ] {
        let world = World::new();
        world.write("again-t", "finish");
        let plan = plan(&world, "checks = ['true']", &[("t", "put t x; finish", "")]);
        // It is checked and approved, and only the user's file is in its way.
        world.sh("echo mine > t");
        world.json(&["run", &plan], 4);
        assert_has(&world.sh(&format!("rm t; {addition} || echo exit $?")), "exit 4");
        assert_eq!(world.files_in("main"), "README");
    }
}
