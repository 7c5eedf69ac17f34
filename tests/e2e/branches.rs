//! `--delete-branch`, and the branches that `doctor` lists.

use crate::support::{World, assert_has};

fn branches(world: &World) -> String {
    world.sh("git branch --format='%(refname:short)' | xargs")
}

#[test]
fn a_merged_branch_goes_and_the_task_stacked_on_it_can_still_be_merged() {
    let world = World::new();
    world.built("a", "put a 1; put a 2", &[]);
    world.built("b", "put b 1", &["--base", "fleet/a"]);
    world.built("c", "put c 1", &["--base", "fleet/b"]);
    let row = world.row(&["merge", "a", "--squash", "--retire", "--delete-branch"], 0);
    assert_eq!(row["state"], "retired");
    assert_eq!(row["branches"][0]["deleted"], true);
    world.row(&["merge", "c", "--squash", "--retire"], 0);
    world.row(&["merge", "b", "--verify", "--rebase", "--retire", "--delete-branch"], 0);
    assert_eq!(world.files_in("main"), "README a b c");

    world.sh("echo 2 > c; git commit -qam Later");
    let doctor = world.fleet(&["doctor"]).stdout;
    assert_has(&doctor, "fleet/c");
    assert_has(&doctor, "fleet retire --delete-branch");
    world.row(&["retire", "--delete-branch"], 0);
    assert_eq!(branches(&world), "main");
}

#[test]
fn a_branch_with_the_only_copy_of_some_work_stays_until_that_is_rescued() {
    let world = World::new();
    for name in ["reset", "later", "used", "unmerged"] {
        world.built(name, &format!("put {name} 1"), &[]);
    }
    world.built("child", "put child 1", &["--base", "fleet/unmerged"]);
    world.json(&["merge", "used", "later", "reset", "--squash", "--retire"], 0);
    world.sh("git reset -q --hard HEAD^; git switch -q fleet/later; touch more; git add more; git commit -qm More; git switch -q fleet/used");
    for (name, why) in [
        ("reset", "lacks its work"),
        ("later", "lacks its work"),
        ("used", "checked out"),
        ("unmerged", "child is built on it"),
    ] {
        let row = world.row(&["retire", name, "--delete-branch"], 3);
        assert_has(&row["branches"][0]["reason"], why);
    }
    world.sh("git switch -q main");
    world.json(
        &["retire", "reset", "later", "unmerged", "child", "--abandon", "--delete-branch"],
        0,
    );
    world.json(&["retire", "--all", "--delete-branch"], 0);
    assert_eq!(branches(&world), "main");
    let saved = world.sh("git log --format=%s --glob=refs/fleet/rescue");
    for subject in ["Write reset", "More", "Write unmerged", "Write child"] {
        assert_has(&saved, subject);
    }
}

#[test]
fn a_branch_of_the_users_is_synced_and_goes_only_if_its_task_is_named() {
    let world = World::new();
    world.sh(
        "git switch -qc mine; touch mine; git add mine; git commit -qm Mine; git switch -q main",
    );
    world.built("t", "put t 1", &["--on", "mine", "--scope", "t"]);
    world.sh("touch new; git add new; git commit -qm New");
    world.row(&["sync", "t", "--rebase"], 0);
    world.row(&["merge", "t", "--verify", "--rebase"], 0);
    assert_eq!(world.sh("git log --format=%s"), "Write t\nMine\nNew\nstart");
    world.row(&["retire", "--all", "--delete-branch"], 0);
    assert_eq!(branches(&world), "main mine");
    world.row(&["retire", "t", "--delete-branch"], 0);
    assert_eq!(branches(&world), "main");
}
