//! DONE is a claim.

use crate::support::{Text, WORK, World, assert_has, eventually, is_running};

const DONE: &str = "echo 'FLEET_WORKER_DONE: all good'";

#[test]
fn a_false_done_is_rejected_with_its_reason() {
    let world = World::new();
    let after_work = |more: &str| format!("{WORK}; {more}; {DONE}");
    let cases: [(&str, String, &[&str], &str); 7] = [
        ("idle", DONE.into(), &[], "no commit beyond the base"),
        ("dirty", after_work("echo x >> README"), &[], "uncommitted changes: README"),
        ("untracked", after_work("touch 'new file'"), &[], "untracked files: new file"),
        (
            "hidden",
            after_work("git update-index --skip-worktree README; echo x > README"),
            &[],
            "hidden",
        ),
        ("astray", after_work("git switch -qc other"), &[], "not on the task's branch"),
        (
            "wide",
            format!("mkdir docs; touch docs/ok; {WORK}"),
            &["--scope", "docs/**"],
            "scope changed: wide.txt",
        ),
        (
            "failing",
            WORK.into(),
            &["--check", "true", "--check", "echo broken >&2; exit 9"],
            "exit code 9",
        ),
    ];
    for (name, script, flags, reason) in &cases {
        world.spawn(name, script, flags);
        assert_eq!(world.rest(name, 0)["verdict"], "claimed");
        let row = world.row(&["verify", name], 3);
        assert_eq!([&row["state"], &row["verdict"]], ["done", "rejected"]);
        assert_has(&row["reason"], reason);
    }
    let checks = &world.rest("failing", 3)["checks"];
    assert_eq!([&checks[0]["passed"], &checks[1]["passed"]], [true, false]);
    assert_eq!(world.read((&checks[1]["log"]).text()), "broken\n");
}

#[test]
fn a_commit_voids_the_verdict() {
    let world = World::new();
    let worktree = world.checked("t");
    assert_has(&world.fleet(&["status"]).stdout, "checked (no checks)");
    let head = world.sh_in(&worktree, "git commit -q --allow-empty -m more; git rev-parse HEAD");
    let row = world.status("t");
    assert_eq!([&row["verdict"], &row["head"]], ["claimed", &head]);
    assert_has(&world.row(&["retire", "t"], 3)["reason"], "only claimed");
}

#[test]
fn a_tree_cleaned_without_a_commit_gets_a_fresh_look() {
    let world = World::new();
    world.spawn("t", &format!("{WORK}; touch junk"), &[]);
    world.json(&["wait", "--verify"], 3);
    world.fleet(&["send", "t", &format!("rm junk; {DONE}")]).exits(0);
    assert_eq!(world.row(&["wait", "--verify"], 0)["verdict"], "checked");
}

#[test]
fn work_finished_by_hand_or_needing_no_commit_can_be_checked() {
    let world = World::new();
    world.spawn(
        "hand",
        "gate go; echo 'FLEET_WORKER_BLOCKED: stuck'",
        &["--check", "test -f mended"],
    );
    assert_has(&world.row(&["verify", "hand"], 3)["reason"], "running");
    world.open_gate("go");
    world.rest("hand", 4);
    world.sh_in(&world.worktree("hand"), "touch mended; git add .; git commit -qm mended");
    assert_eq!(world.row(&["verify", "hand"], 0)["verdict"], "checked");

    world.spawn("question", DONE, &["--no-commit"]);
    assert_eq!(world.row(&["wait", "question", "--verify"], 0)["verdict"], "checked");
}

#[test]
fn checks_add_up_and_are_fixed_at_spawn() {
    let world = World::new();
    world.configure("checks = ['true user']");
    world.sh("echo \"checks = ['false repo']\" > .fleet.toml; git add .; git commit -qm config");
    world.spawn("t", &format!("echo > .fleet.toml; {WORK}"), &["--check", "true flag"]);
    world.rest("t", 0);
    world.sh("rm .fleet.toml");
    let checks = world.row(&["verify", "t"], 3)["checks"].take();
    let commands: Vec<_> =
        checks.as_array().unwrap().iter().map(|check| &check["command"]).collect();
    assert_eq!(commands, ["true user", "false repo", "true flag"]);

    world.sh("git checkout .fleet.toml");
    let from_worktree = world
        .sh_in(&world.worktree("t"), "fleet spawn u --agent shell --prompt x --dry-run --json");
    assert_has(&from_worktree, "false repo");
}

#[test]
fn a_check_past_its_time_limit_is_ended_with_its_children() {
    let world = World::new();
    world.configure("check_timeout = '2s'");
    world.spawn("t", WORK, &["--check", "sleep 600 & echo $! > ~/pid; echo so far; wait"]);
    let check = &world.row(&["wait", "--verify"], 3)["checks"][0];
    assert_eq!((&check["timed_out"], &check["output"]), (&true.into(), &"so far".into()));
    assert!(!is_running(&world.read("pid")));
}

#[test]
fn ctrl_c_ends_a_check_and_records_nothing() {
    let world = World::new();
    world.spawn("t", WORK, &["--check", "echo $$ > ~/pid; exec sleep 600"]);
    let mut verify = world.start(&["wait", "--verify"]);
    eventually("the check runs", || world.read_so_far("pid").ends_with('\n'));
    world.sh(&format!("kill -INT {}", verify.id()));
    assert!(!verify.wait().unwrap().success());
    assert!(!is_running(&world.read("pid")));
    assert_eq!(world.status("t")["verdict"], "claimed");
}

#[test]
fn a_result_is_discarded_if_the_work_moves_under_it() {
    let world = World::new();
    for (name, check, reason) in [
        ("head", "git commit -q --allow-empty -m x", "HEAD moved"),
        ("file", "echo x > README", "README changed"),
    ] {
        world.spawn(name, WORK, &["--check", check]);
        let row = world.row(&["wait", name, "--verify"], 3);
        assert_eq!(row["verdict"], "claimed");
        assert_has(&row["reason"], reason);
    }
}

#[test]
fn scope_and_diff_leave_out_what_came_from_the_base_branch() {
    let world = World::new();
    world.spawn("t", &format!("gate go; git merge -q main; {WORK}"), &["--scope", "*.txt"]);
    world.sh("touch theirs.rs; git add .; git commit -qm theirs");
    world.open_gate("go");
    assert_eq!(world.row(&["wait", "--verify"], 0)["verdict"], "checked");

    world.sh_in(&world.worktree("t"), "echo unsaved >> README; touch loose");
    let diff = world.fleet(&["diff", "t"]).exits(0);
    assert!(
        diff.stdout.contains("+++ b/t.txt")
            && diff.stdout.contains("+unsaved")
            && !diff.stdout.contains("theirs")
    );
    assert_has(&diff.stdout, "b/loose");
}

#[test]
fn only_the_tasks_own_checked_branch_is_pushed() {
    let world = World::new();
    world
        .sh("git clone -q --bare . ~/remote.git; git remote add origin ~/remote.git; git fetch -q");
    let main = world.sh("git rev-parse main");
    let remote_heads =
        || world.sh("git -C ~/remote.git for-each-ref --format='%(objectname)' refs/heads");
    world.spawn("t", WORK, &["--push", "--base", "origin/main"]);
    world.sh("printf '#!/bin/sh\\necho closed today; exit 1' > ~/remote.git/hooks/pre-receive; chmod +x ~/remote.git/hooks/*");
    let row = world.row(&["wait", "--verify"], 4);
    assert_eq!(row["verdict"], "checked");
    assert_has(&row["reason"], "closed today");
    assert_has(&world.row(&["retire", "t"], 3)["reason"], "neither pushed");

    world.sh("rm ~/remote.git/hooks/*");
    world.row(&["verify", "t"], 0);
    let amended =
        world.sh_in(&world.worktree("t"), "git commit -q --amend -m better; git rev-parse HEAD");
    world.row(&["verify", "t"], 0);
    assert_eq!(remote_heads(), format!("{amended}\n{main}"));
    world.row(&["retire", "t"], 0);
}

/// macOS shows fleet no variable of the system's own programs, which removing the variable imitates.
#[test]
fn a_checks_orphan_is_ended_though_it_does_not_name_its_owner() {
    let world = World::new();
    let orphan = "env -u FLEET_OWNER sh -c 'sleep 600 >/dev/null 2>&1 & echo $! > ~/pid'";
    world.built("t", "put t x", &["--check", orphan]);
    assert!(!is_running(&world.read("pid")));

    world.row(
        &[
            "edit",
            "t",
            "--check",
            &format!("rm ~/pid; {orphan}; touch ~/started; exec env -i sleep 600"),
        ],
        0,
    );
    let mut verify = world.start(&["verify", "t"]);
    eventually("the check runs", || world.home.join("started").exists());
    verify.kill().and_then(|()| verify.wait()).unwrap();
    assert_has(&world.fleet(&["doctor"]).stdout, "2 programs outlived");
    world.fleet(&["doctor", "--fix"]).exits(0);
    assert!(!is_running(&world.read("pid")));
}
