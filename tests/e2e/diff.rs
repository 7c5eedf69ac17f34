//! `fleet diff`, and how far a task is behind its target.

use serde_json::json;

use crate::support::{World, assert_has};

#[test]
fn new_files_are_shown_without_touching_the_index_and_paths_narrow_it() {
    let world = World::new();
    world.built("t", "mkdir src; put src/a committed", &[]);
    let worktree = world.worktree("t");
    world.sh_in(&worktree, "echo fresh > 'src/new *'; echo edited >> README; git init -q nested");
    let before = world.sh_in(&worktree, "git status --porcelain");
    let all = world.fleet(&["diff", "t"]).exits(0).stdout;
    assert!(["+committed", "+fresh", "+edited"].iter().all(|line| all.contains(line)), "{all}");
    assert!(!all.contains("fleet-brief"));
    let some = world.fleet(&["diff", "t", "src"]).exits(0).stdout;
    assert!(some.contains("+fresh") && !some.contains("+edited"), "{some}");
    assert_eq!(world.sh_in(&worktree, "git status --porcelain"), before);
    world.sh("fleet diff t | git apply; test -e 'src/new *'");
}

#[test]
fn the_changes_since_a_turn_leave_out_what_came_from_the_target() {
    let world = World::new();
    world.built("t", "put first 1", &[]);
    world.sh("echo 1 > theirs; git add theirs; git commit -qm Theirs");
    world.follow_up("t", "git merge -q --no-edit main; put second 2");
    let since = |turn| {
        world
            .sh(&format!("fleet diff t --since-turn {turn} | sed -n 's,^+++ b/,,p' | xargs"))
            .trim()
            .to_owned()
    };
    assert_eq!([since(0), since(1), since(2)], ["first second", "second", ""]);
    assert_has(
        &world.fleet(&["diff", "t", "--since-turn", "3"]).exits(1).stderr,
        "has finished 2 turns",
    );
}

#[test]
fn a_terminal_gets_gits_pager_and_colours_and_none_of_the_files_escapes() {
    let world = World::new();
    world.built("t", r"printf 'x\033]0;title\007\n' > a; git add a; git commit -qm a", &[]);
    world.sh("git config core.pager 'cat > ~/paged'; git config color.diff.new blue");
    world.window((80, 24), "fleet diff t").shows(&["ended with 0"]);
    let paged = world.read("paged");
    assert!(paged.contains("\x1b[34m+x") && !paged.contains("\x1b]"), "{paged:?}");
    world.window((80, 24), "fleet diff t --no-pager").shows(&["+++ b/a"]);
    world.window((80, 24), "GIT_PAGER=no-such-pager fleet diff t").shows(&["+++ b/a"]);
}

#[test]
fn a_row_counts_the_commits_that_its_target_has_and_it_lacks() {
    let world = World::new();
    let commit = || world.sh("git commit -q --allow-empty -m More");
    world.built("old", "put a a", &[]);
    commit();
    world.built("newer", "put b b", &[]);
    world.built("stacked", "put c c", &["--base", "fleet/newer"]);
    commit();
    let behind = |name| world.status(name)["behind"].clone();
    assert_eq!([behind("old"), behind("newer"), behind("stacked")], [2, 1, 0]);
    world.follow_up("old", "git merge -q --no-edit main~1");
    assert_eq!(behind("old"), 1);
    world.row(&["merge", "newer"], 0);
    assert_eq!([behind("newer"), behind("old")], [json!(null), json!(3)]);
}
