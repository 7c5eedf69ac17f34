//! `fleet merge` with `--verify`, `--rebase` and a message of the user's.

use crate::support::{WORK, World, assert_has};

const TWO_COMMITS: &str = "echo 1 > one; git add one; git commit -qm 'Add one' -m 'It is needed.' \
    --author 'Ann <ann@example.com>'; put two 2";

#[test]
fn verify_checks_a_claimed_task_and_merges_it_only_if_it_passes() {
    let world = World::new();
    world.spawn("good", WORK, &["--check", "true"]);
    world.spawn("bad", WORK, &["--check", "echo broken; false"]);
    world.json(&["wait", "--all"], 0);
    let ran = world.fleet(&["merge", "good", "bad", "--verify"]).exits(3);
    assert_has(&ran.stdout, "good: merged into main");
    assert_has(&ran.stdout, "bad: not merged: rejected");
    assert_has(&ran.stdout, "broken");
    assert_eq!(world.files_in("main"), "README good.txt");
}

#[test]
fn a_rebase_keeps_each_commit_and_is_seen_to_be_undone() {
    let world = World::new();
    world.built("t", TWO_COMMITS, &["--check", "git rev-parse HEAD > ~/tested"]);
    world.sh("touch mine; git add mine; git commit -qm mine");
    world.row(&["merge", "t", "--rebase"], 0);
    assert_eq!(world.sh("git log --format=%s"), "Write two\nAdd one\nmine\nstart");
    assert_eq!(
        world.sh("git log -1 --format='%an %b' HEAD^").trim(),
        "Ann It is needed.\n\nFleet-Task: t"
    );
    assert_eq!(world.read("tested").trim(), world.sh("git rev-parse main"));

    world.sh("git rebase -q --force-rebase --committer-date-is-author-date HEAD~3");
    assert_eq!(world.status("t")["state"], "merged");
    world.sh("git reset -q --hard HEAD^");
    assert_eq!(world.status("t")["state"], "done");
    world.row(&["merge", "t", "--rebase"], 0);
    assert_eq!(world.sh("git log --format=%s"), "Write two\nAdd one\nmine\nstart");

    world.follow_up("t", "put two 3; put three 3");
    world.row(&["merge", "t", "--rebase"], 0);
    assert_eq!(world.sh("git log --format=%s -3"), "Write three\nWrite two\nWrite two");
    world.sh("git revert --no-edit HEAD^");
    assert_eq!(world.status("t")["state"], "done");
    world.row(&["merge", "t", "--rebase"], 0);
    assert_eq!(world.sh("cat one two three"), "1\n3\n3");
    world.sh("git rm -q three; echo 2 > two; git commit -qam Undo");
    assert_eq!(world.status("t")["state"], "done");
}

#[test]
fn a_squash_has_the_commits_messages_or_the_users() {
    let mut world = World::new();
    world.built("a", TWO_COMMITS, &[]);
    world.row(&["merge", "a", "--squash"], 0);
    let message = |world: &World| world.sh("git log -1 --format=%B").trim().to_owned();
    assert_eq!(message(&world), "Add one\n\nIt is needed.\n\n* Write two\n\nFleet-Task: a");

    world.follow_up("a", "put three 3");
    world.sh("git config core.editor 'cp /dev/null'");
    assert_has(&world.fleet(&["merge", "a", "--edit"]).exits(1).stderr, "message is empty");
    assert_eq!(world.status("a")["verdict"], "checked");
    world.script("tools/editor", r#"text=$(sed 's/$(x)/the rest/' "$1"); echo "$text" > "$1""#);
    world.put_on_path("tools");
    world.sh("git config core.editor editor");
    world.row(&["merge", "a", "--squash", "-m", "Add $(x)", "--edit"], 0);
    assert_eq!(message(&world), "Add the rest\n\nFleet-Task: a");
}
