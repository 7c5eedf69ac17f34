//! `merged` is a fact about git, and a merge brings only the task's own work.

use crate::goals::advised;
use crate::run::{outcomes, plan};
use crate::support::{World, assert_has};

#[test]
fn work_that_the_user_takes_out_is_not_merged_and_can_be_merged_again() {
    for (flags, undo) in [
        ("", "git reset -q --hard HEAD^"),
        (
            "--squash",
            "git reset -q --hard HEAD^; git reflog expire --expire=now --all; git gc -q --prune=now",
        ),
        ("", "git revert --no-edit -m1 HEAD"),
        ("--squash", "git revert --no-edit HEAD"),
        ("", "git revert -n -m1 HEAD; git commit -qm 'Back it out'"),
        ("", "git revert --no-edit fleet/a"),
        ("--squash", "git rm -q a; git commit -qm 'Not wanted'"),
    ] {
        let world = World::new();
        world.built("a", "put a x", &[]);
        for _ in 0..2 {
            world.sh(&format!("fleet merge a {flags}"));
            assert_eq!(world.files_in("main"), "README a", "{undo}");
            world.sh(undo);
            let row = world.status("a");
            assert_eq!([&row["state"], &row["merge"]["stage"]], ["done", "merge_undone"], "{undo}");
            assert_has(&row["reason"], "main no longer has its work");
        }
    }
}

#[test]
fn a_revert_is_seen_whatever_else_has_happened_to_its_files() {
    let world = World::new();
    world.sh("seq 20 > list; git add .; git commit -qm list");
    world.built("a", "put list \"$(seq 21)\"", &[]);
    world.sh("fleet merge a; merge=$(git rev-parse HEAD); seq 0 21 > list; git commit -qam top; git revert -n -m1 $merge; git commit -qm undo");
    assert_eq!(world.status("a")["state"], "done");
    world.sh("seq 0 19 > list; git commit -qam bottom");
    assert_eq!(world.status("a")["state"], "done");
    world.sh("git revert --no-edit HEAD HEAD^");
    assert_eq!(world.status("a")["state"], "merged");
}

#[test]
fn work_that_a_later_task_removes_stays_merged() {
    let world = World::new();
    world.built("a", "put scaffold x", &[]);
    world.sh("fleet merge a");
    world.built("b", "git rm -q scaffold; put b x", &[]);
    world.sh("fleet merge b; GIT_COMMITTER_DATE='2000000000 +0000' git rebase -qf $(git rev-list --max-parents=0 HEAD)");
    assert_eq!([&world.status("a")["state"], &world.status("b")["state"]], ["merged"; 2]);
    assert_has(&world.fleet(&["merge", "a"]).exits(0).stderr, "merged already");
}

#[test]
fn sending_a_reverted_task_back_keeps_its_work() {
    let world = World::new();
    world.built("a", "put a x", &["--check", "test ! -e old -o -e glue"]);
    world.sh(
        "fleet merge a; git revert --no-edit -m1 HEAD; touch old; git add .; git commit -qm old",
    );
    world.row(&["merge", "a"], 3);
    world.write("again-a", "put glue x; finish");
    world.sh("fleet repair a; fleet wait a --verify; fleet merge a");
    assert_eq!(world.files_in("main"), "README a glue old");
}

#[test]
fn a_task_is_said_to_be_built_on_work_that_was_reverted() {
    let world = World::new();
    world.built("a", "put a x", &[]);
    world.built("b", "put b x", &["--base", "fleet/a"]);
    world.sh("fleet merge a; git revert --no-edit -m1 HEAD");
    assert_has(&world.fleet(&["merge", "b"]).exits(0).stderr, "it is built on a, whose work main");
    assert_eq!(world.files_in("main"), "README b");
}

#[test]
fn a_merge_after_only_the_earlier_work_was_dropped_brings_that_back() {
    let world = World::new();
    world.built("a", "put first x", &[]);
    world.sh("fleet merge a --squash");
    world.follow_up("a", "put second x; put temporary x");
    world.sh("fleet merge a --squash; git rebase -q --onto HEAD~2 HEAD^; fleet merge a --squash; git reset -q --hard HEAD^");
    world.follow_up("a", "git rm -q temporary; put second y");
    world.row(&["merge", "a"], 0);
    assert_eq!(world.sh("ls | xargs; cat second"), "README first second\ny");
}

#[test]
fn a_rebase_that_drops_what_a_merge_brought_back_undoes_that_merge() {
    let world = World::new();
    world.built("a", "put first x", &[]);
    world.sh("fleet merge a; git revert --no-edit -m1 HEAD");
    world.follow_up("a", "put second x");
    world.sh("fleet merge a; git rebase -qf $(git rev-list --max-parents=0 HEAD)");
    assert_eq!(world.files_in("main"), "README second");
    assert_eq!(world.status("a")["state"], "done");
    world.row(&["merge", "a"], 0);
    assert_eq!(world.files_in("main"), "README first second");
}

#[test]
fn kept_lines_that_the_task_has_since_removed_go_too() {
    let world = World::new();
    world.sh("seq 20 > list; git add .; git commit -qm list");
    world.built("a", "put list \"$(seq 21)\"; put list \"$(seq 20)\"; put new x", &[]);
    world.sh("fleet merge a; git reset -q --hard HEAD^; git cherry-pick fleet/a~2; seq 0 21 > list; git commit -qam top");
    world.row(&["merge", "a"], 0);
    assert_eq!(world.sh("cat list"), world.sh("seq 0 20"));
}

#[test]
fn work_that_is_rebased_or_changed_later_stays_merged() {
    for flags in ["", "--squash"] {
        let world = World::new();
        world.built("a", "put a 1; put a 2", &[]);
        world.sh(&format!("fleet merge a {flags}; echo 3 > a; git commit -qam later"));
        world.sh("git switch -qc upstream $(git rev-list --max-parents=0 HEAD); touch theirs; git add .; git commit -qm theirs; git switch -q main; git rebase -q upstream");
        assert_eq!(world.row(&["merge", "a"], 0)["state"], "merged");
        assert_eq!(world.sh("cat a; git log -1 --format=%s"), "3\nlater");
    }
}

#[test]
fn a_commit_after_the_merge_is_not_merged() {
    let world = World::new();
    world.built("a", "put a x", &[]);
    world.row(&["merge", "a"], 0);
    world.sh_in(&world.worktree("a"), "git merge -q main");
    assert_eq!(world.status("a")["state"], "merged");
    world.sh_in(&world.worktree("a"), "echo y > a; git commit -qam more");
    let row = world.status("a");
    assert_eq!([&row["state"], &row["verdict"]], ["done", "claimed"]);
}

#[test]
fn nor_is_one_that_was_made_while_the_merge_was_reverted() {
    let world = World::new();
    world.built("a", "put a x", &[]);
    world.sh("fleet merge a --squash; git revert --no-edit HEAD; fleet status");
    world.sh_in(&world.worktree("a"), "echo y > a; git commit -qam more");
    world.sh("git reset -q --hard HEAD^");
    assert_eq!(world.status("a")["state"], "done");
}

#[test]
fn dropping_a_commit_that_only_deleted_the_tasks_own_file_undoes_its_merge() {
    let world = World::new();
    world.built("a", "put a x; put temporary x; git rm -q temporary; git commit -qm tidy", &[]);
    world.sh("fleet merge a; GIT_COMMITTER_DATE='2000000000 +0000' git rebase -qf $(git rev-list --max-parents=0 HEAD); git reset -q --hard HEAD^");
    assert_eq!(world.status("a")["state"], "done");
    world.row(&["merge", "a"], 0);
    assert_eq!(world.files_in("main"), "README a");
}

#[test]
fn a_run_does_not_build_on_work_that_has_gone() {
    let world = World::new();
    let first = ("a", "put a x; finish", "");
    world.json(&["run", &plan(&world, "", &[first])], 0);
    world.sh("git reset -q --hard HEAD^");
    let plan = plan(
        &world,
        "",
        &[first, ("b", "cp a b; git add b; git commit -qm b; finish", "after = ['a']")],
    );
    assert_eq!(outcomes(&world.json(&["run", &plan], 0)), "a merged, b merged");
    assert_eq!((world.files_in("main"), world.turns("build a")), ("README a b".into(), 1));
}

#[test]
fn commits_without_their_changes_are_not_merged() {
    let world = World::new();
    world.built("a", "put a x", &[]);
    world.sh("git merge -q -s ours --no-edit fleet/a");
    assert_has(&world.row(&["merge", "a"], 3)["reason"], "none of its changes");
}

#[test]
fn a_second_merge_after_a_squash_brings_just_what_is_new() {
    for second in [&["merge", "a", "--squash"][..], &["merge", "a"]] {
        let world = World::new();
        world.built("a", "put kept 1; put temporary x", &[]);
        world.row(&["merge", "a", "--squash"], 0);
        world.follow_up("a", "git rm -q temporary; put kept 2");
        world.row(second, 0);
        assert_eq!(
            world.sh("ls | xargs; cat kept; git log --format=%an | sort -u"),
            "README kept\n2\nTest"
        );
    }
}

#[test]
fn a_merge_after_only_the_later_work_was_taken_out_deletes_what_that_deleted() {
    let rebase =
        "GIT_COMMITTER_DATE='2000000000 +0000' git rebase -qf $(git rev-list --max-parents=0 HEAD)";
    for (first, second) in [
        ("true", format!("fleet merge a; {rebase}; git reset -q --hard HEAD^")),
        ("fleet merge a --squash", "fleet merge a --squash; git revert --no-edit HEAD".into()),
        ("fleet merge a --squash", "fleet merge a --squash; git reset -q --hard HEAD^".into()),
    ] {
        let world = World::new();
        world.built("a", "put temporary x", &[]);
        world.sh(first);
        world.follow_up("a", "git rm -q temporary; put new x");
        world.sh(&second);
        assert_eq!(world.files_in("main"), "README temporary", "{second}");
        world.row(&["merge", "a"], 0);
        assert_eq!(world.files_in("main"), "README new", "{second}");
    }
}

#[test]
fn sending_a_squashed_task_back_does_not_bring_back_what_it_deleted() {
    let world = World::new();
    world.built("a", "put temporary x", &["--check", "test ! -e old -o -e glue"]);
    world.row(&["merge", "a", "--squash"], 0);
    world.follow_up("a", "git rm -q temporary; put new x");
    world.sh("touch old; git add .; git commit -qm old");
    world.row(&["merge", "a", "--squash"], 3);
    world.write("again-a", "put glue x; finish");
    world.sh("fleet repair a; fleet wait a --verify; fleet merge a");
    assert_eq!(world.sh("ls | xargs; git log --format=%an | sort -u"), "README glue new old\nTest");
}

#[test]
fn a_stacked_task_follows_its_parent() {
    for command in [
        "fleet merge a b c",
        "fleet merge c b a",
        "fleet merge a b c --squash",
        "fleet merge a --squash; fleet retire a; git branch -D fleet/a; fleet merge b; fleet merge c",
        "fleet run",
    ] {
        let world = World::new();
        world.built("a", "put a 1; put temporary x", &[]);
        world.built("b", "git rm -q temporary; put a 2; put b x", &["--base", "fleet/a"]);
        world.built("c", "put c x", &["--base", "fleet/b"]);
        world.sh(command);
        assert_eq!(world.sh("ls | xargs; cat a"), "README a b c\n2", "{command}");
    }
}

#[test]
fn a_stacked_task_waits_for_a_parent_that_does_not_land() {
    let world = World::new();
    world.built("a", "put same a", &[]);
    world.built("b", "put b x", &["--base", "fleet/a"]);
    world.sh("echo mine > same; git add .; git commit -qm mine");
    assert_has(
        &world.json(&["merge", "a", "b"], 3)["tasks"][1]["reason"],
        "built on a, which was not merged",
    );
    assert_has(&world.fleet(&["status", "a"]).stdout, "checked, in conflict");
    assert_eq!(world.fleet(&["status", "--line"]).stdout, "1 in conflict · 1 done\n");
    world.row(&["retire", "a", "--abandon"], 0);
    assert_has(&world.row(&["merge", "b"], 3)["reason"], "Write same");
}

fn with_alices_branch() -> World {
    let world = World::new();
    world.sh("git switch -qc alice; touch hers; git add .; git commit -qm 'Her draft'; git switch -q main");
    world.sh("git clone -q --bare . ~/remote; git remote add origin ~/remote; git fetch -q; git branch -qD alice");
    world
}

#[test]
fn other_peoples_commits_come_along_only_when_the_target_is_named() {
    let world = with_alices_branch();
    world.built("based", "put based x", &["--base", "origin/alice"]);
    world.built("merges", "put merges x; git merge -q --no-edit origin/alice", &[]);
    world.built("rebases", "put rebases x; git rebase -q origin/alice", &[]);
    for name in ["based", "merges", "rebases"] {
        for flags in [&[][..], &["--squash"]] {
            let reason = &world.row(&[&["merge", name], flags].concat(), 3)["reason"];
            assert_has(reason, "1 commit that main lacks");
            assert_has(reason, "Her draft");
        }
    }
    assert_eq!(world.files_in("main"), "README");
    assert_has(&world.fleet(&["merge", "based", "--into", "main"]).exits(0).stderr, "Her draft");
    world.json(&["merge", "merges", "rebases"], 0);
}

#[test]
fn nor_does_a_run_bring_them_unless_its_target_is_named() {
    let world = with_alices_branch();
    let task = [("t", "put t x; finish", "base = 'origin/alice'")];
    assert_has(&world.row(&["run", &plan(&world, "", &task)], 4)["reason"], "Her draft");
    world.json(&["run", &plan(&world, "into = 'main'", &task)], 0);
}

#[test]
fn a_commit_that_the_user_has_dropped_stays_dropped() {
    let world = World::new();
    world.built("earlier", "put earlier x", &[]);
    world.sh("touch secret; git add .; git commit -qm 'Add a secret'");
    world.built("later", "put later x", &[]);
    world.follow_up("earlier", "git merge -q --no-edit main");
    world.sh("git reset -q --hard HEAD^");
    for name in ["earlier", "later"] {
        assert_has(&world.row(&["merge", name], 3)["reason"], "Add a secret");
    }
}

#[test]
fn a_rebased_target_a_backup_and_a_workers_own_side_branch_are_no_reason_to_refuse() {
    let world = World::new();
    world.sh("touch mine; git add .; git commit -qm mine");
    world.built("t", "git switch -qc side; put side x; git switch -q fleet/t; put t x; git merge -q --no-edit side", &[]);
    world.sh("git branch backup fleet/t; git switch -qc upstream HEAD^; touch theirs; git add .; git commit -qm theirs; git switch -q main; git rebase -q upstream");
    world.row(&["merge", "t"], 0);
    assert_eq!(world.files_in("main"), "README mine side t theirs");
}

#[test]
fn a_submodule_commit_has_to_be_published_first() {
    let world = World::new();
    world.sh(
        "git clone -q --bare . ~/lib; git submodule -q add ~/lib lib; git commit -qm submodule",
    );
    world.built("t", "git submodule -q update --init; git -C lib commit -q --allow-empty -m own; git commit -qam bump", &[]);
    assert_has(&world.row(&["merge", "t"], 3)["reason"], "`git submodule update` would fail");
    // By its address, so that no remote-tracking branch shows it.
    world.sh_in(&world.worktree("t"), "git -C lib push -q ~/lib HEAD:refs/heads/next");
    world.row(&["merge", "t"], 0);
    world.sh("git submodule -q update");
}

#[test]
fn a_goal_that_changed_nothing_says_so() {
    let world = advised(&["echo DONE"]);
    let ending = world.fleet(&["goal", "start", "Look around", "--check", "true"]).exits(0).stdout;
    assert_has(&ending, "nothing was changed");
    assert!(!ending.contains("fleet merge"), "{ending}");
}

#[test]
fn a_workers_terminal_escapes_stay_out_of_the_merge_message() {
    let world = World::new();
    let script = r"put t x; printf 'FLEET_WORKER_DONE: \033[31mred\033[0m \033]0;title\007alert\n'";
    world.row(&["spawn", "t", "--agent", "crew", "--prompt", script], 0);
    world.sh("fleet wait --verify; fleet merge t");
    assert_has(&world.sh("git log -1 --format=%b"), "Its worker said: red alert\n");
}
