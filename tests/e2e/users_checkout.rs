//! The user's checkout, hooks and repository are safe, wherever they are.

use crate::support::{Text, World, assert_has, eventually};

const STATE: &str = "git symbolic-ref HEAD; git rev-parse HEAD; git status --short --ignored; cat README; ls .git | grep -e lock -e fleet || true";

#[test]
fn a_merge_that_cannot_be_written_in_full_is_rolled_back() {
    let world = World::new();
    world.sh("echo old > old; echo old > replaced; echo 'z* filter=disk' > .gitattributes; git add .; git commit -qm more");
    world.built("t", "git rm -q old replaced; mkdir replaced new; put replaced/x x; put new/a x; put README new; put z x", &[]);
    // As on a full disk, the last file cannot be written in the checkout.
    world.sh(r#"git config filter.disk.smudge '[ "$PWD" != ~/app ] && cat'; git config filter.disk.clean cat; git config filter.disk.required true"#);
    world.sh("echo mine > notes; git add notes; touch loose");
    let before = world.sh(STATE);
    assert_has(&world.row(&["merge", "t"], 4)["reason"], "your files are as they were");
    assert_eq!(world.sh(STATE), before);
    assert!(!world.repo.join("new").exists());

    world.sh("git config filter.disk.smudge cat");
    world.row(&["merge", "t"], 0);
    assert_eq!(
        world.sh("git status --short; git diff --name-only ORIG_HEAD HEAD -- z"),
        "A  notes\n?? loose\nz"
    );
}

#[test]
fn a_fast_forward_that_is_killed_is_rolled_back() {
    let world = World::new();
    world.sh("echo 'z filter=slow' > .gitattributes; git add .; git commit -qm more");
    world.built("t", "put README new; put a x; put z x", &[]);
    let kill_group = r#"[ "$PWD" != ~/app ] || ! rm ~/once || kill -9 0; cat"#;
    world.sh(&format!("touch ~/once; git config filter.slow.smudge '{kill_group}'; git config filter.slow.clean cat"));
    let before = world.sh(STATE);
    world.row(&["merge", "t"], 4);
    assert_eq!(world.sh(STATE), before);
    world.row(&["merge", "t"], 0);
}

#[test]
fn a_switch_at_any_moment_leaves_the_other_branch_alone() {
    for switch in ["switch -q other", "switch -qc fresh"] {
        let mut world = World::new();
        world.sh("git branch other");
        let git = world.sh("command -v git");
        // The nth git command after the checks is preceded by the user's switch.
        world.script("spy/git", &format!(
            "if [ -e ~/left ]; then n=$(cat ~/left); echo $((n - 1)) > ~/left; [ $n != 0 ] || env -u GIT_DIR -u GIT_WORK_TREE -u GIT_INDEX_FILE {git} -C ~/app {switch} 2>/dev/null; fi\nexec {git} \"$@\""
        ));
        world.put_on_path("spy");
        world.built("t", "put t x", &["--check", "test ! -e ~/nth || cp ~/nth ~/left"]);
        for nth in 0.. {
            world.write("nth", nth.to_string());
            // Otherwise the check would be skipped, since it has passed on the same files.
            world.sh("rm -rf ~/.local/state/fleet/repos/*.checks");
            world.row(&["merge", "t"], 0);
            let is_past_the_end = world.sh("cat ~/left; rm ~/left").parse::<i32>().unwrap() >= 0;
            let others = world.sh("git for-each-ref --format='%(subject)' refs/heads/other refs/heads/fresh --no-contains main^2");
            assert_eq!(
                (world.files_in("main"), world.files_in("other")),
                ("README t".into(), "README".into()),
                "{nth} {others}"
            );
            assert_eq!(world.sh("git status --short"), "", "{nth}");
            world.sh("git switch -q main; git reset -q --hard HEAD^; git branch -qD fresh 2>/dev/null || true");
            if is_past_the_end {
                assert!(nth > 5);
                break;
            }
        }
    }
}

#[test]
fn a_lock_that_is_held_for_a_moment_is_waited_for() {
    let world = World::new();
    world.built("t", "put t x", &[]);
    world.sh("touch .git/index.lock .git/refs/heads/main.lock");
    let merge = world.start(&["merge", "t"]);
    eventually("the merge is tested", || world.fleet(&["events"]).stdout.contains("merge_tested"));
    world.sh("rm .git/index.lock");
    eventually("fleet has the index", || {
        world.read_so_far("app/.git/index.lock").contains("fleet")
    });
    world.sh("rm .git/refs/heads/main.lock");
    assert!(merge.wait_with_output().unwrap().status.success());
}

#[test]
fn setup_leaves_no_hook_or_setting_pointing_into_a_worktree() {
    let world = World::new();
    world.script("app/.git/hooks/pre-commit", "echo mine");
    world.sh("git config merge.tool mine");
    let install = world.script("install", r#"hooks=$(git rev-parse --git-path hooks)
        for name in pre-commit pre-push; do printf '#!/bin/sh\ntest -e %s/README\n' $PWD > $hooks/$name; chmod +x $hooks/$name; done
        ln -sf $PWD/README $hooks/commit-msg; git config merge.tool $PWD/tool; git config diff.tool $PWD/tool"#);
    world.configure(&format!("setup = ['{install}']"));
    let users = "tail -1 .git/hooks/pre-commit; git config merge.tool";
    world.built("t", "put t x", &["--check", "true"]);
    assert_eq!(world.sh(users), "echo mine\nmine");
    world.row(&["merge", "t"], 0);
    assert_eq!(
        world.sh(&format!("{users}; grep -rl merging .git/hooks .git/config || true")),
        "echo mine\nmine"
    );
    world.sh("fleet spawn u --agent crew --prompt finish; fleet wait u; fleet retire t; fleet retire u --abandon");
    assert_eq!(
        world.sh(&format!("{users}; ls .git/hooks | grep -v sample; git config diff.tool || true")),
        "echo mine\nmine\npre-commit"
    );
}

#[test]
fn hooks_that_git_does_not_track_guard_workers_and_fleets_push() {
    let world = World::new();
    world.sh("git clone -q --bare . ~/remote; git remote add origin ~/remote");
    world.write("app/.husky/pre-commit", "test ! -e forbidden");
    world.write("app/.husky/pre-push", "echo not today; exit 1");
    for hook in ["pre-commit", "pre-push"] {
        world.script(&format!("app/.husky/_/{hook}"), &format!("sh .husky/{hook}"));
    }
    world.sh("echo '*' > .husky/_/.gitignore; git add .; git commit -qm husky; git config core.hooksPath .husky/_");
    assert_has(&world.judged("stopped", "put forbidden x", &[], 3)["reason"], "no commit");
    assert_has(
        &world.judged("pushes", "put t x; rm -r .husky/_", &["--push"], 4)["reason"],
        "not today",
    );
    assert_eq!(world.sh("git -C ~/remote branch --list 'fleet/*'"), "");
}

#[test]
fn the_git_directory_may_be_anywhere() {
    for layout in [
        "git init -q --separate-git-dir ~/store/app.git",
        "git init -q --separate-git-dir ~/store/.app",
        "git init -q --separate-git-dir ~/store/.git",
        "mv .git ~/store/real; ln -s ~/store/real .git",
        "mv .git ~/store/named",
        "mv .git ~/store/named; git --git-dir ~/store/named config core.bare true",
    ] {
        let mut world = World::new();
        world.sh(&format!("mkdir ~/store; {layout}"));
        if layout.contains("named") {
            world
                .env
                .insert("GIT_DIR".into(), world.home.join("store/named").display().to_string());
            world.env.insert("GIT_WORK_TREE".into(), world.repo.display().to_string());
        }
        world.write("app/.fleet.toml", "checks = ['test -e README']");
        world.built("a", "put a x", &[]);
        world.built("b", "put b x", &[]);
        let row = world.row(&["merge", "a"], 0);
        assert_eq!(
            ((&row["repo"]).text(), row["checks_run"].as_u64()),
            (world.repo.to_str().unwrap(), Some(1)),
            "{layout}"
        );
        // From a linked worktree, git itself may not know where the main checkout is.
        world.sh_in(&world.worktree("a"), "unset GIT_DIR GIT_WORK_TREE; fleet merge b");
        assert_eq!(
            world.sh("ls | xargs; git status --short; ls ~/store | grep -x '[ab]' || true"),
            "README a b\n?? .fleet.toml",
            "{layout}"
        );
        world.json(&["retire", "a", "b"], 0);
    }
}

#[test]
fn a_moved_repository_keeps_its_tasks_and_a_copy_gets_none() {
    for repair in ["git worktree repair 2>/dev/null; git init -q ~/app", "true"] {
        let mut world = World::new();
        world.built("old", "put old x", &[]);
        world.built("a", "put a x", &["--check", "! test -f b"]);
        world.built("b", "put b x", &[]);
        world.sh("fleet retire old; fleet merge a; fleet note add 'Keep it'; cp -R ~/app ~/copy");
        assert_eq!(world.sh("cd ~/copy; fleet status --line"), "");

        world.sh(&format!("mv ~/app ~/moved; cd ~/moved; {repair}"));
        world.repo = world.home.join("moved");
        assert_eq!(world.json(&["status", "--retired"], 0)["tasks"].as_array().unwrap().len(), 3);
        assert_eq!(world.status("a")["repo"], world.repo.to_str().unwrap());
        assert_has(&world.fleet(&["note", "list"]).stdout, "Keep it");
        assert_has(&world.row(&["merge", "b"], 3)["reason"], "! test -f b");
        world.follow_up("b", "git mv b c; git commit -qm c");
        world.sh("fleet merge b; fleet retire --all");
        assert_eq!(world.sh("ls | xargs; git worktree list | sed 1d"), "README a c");
    }
}

#[test]
fn a_partial_clone_is_not_downloaded_to_size_a_goal() {
    let mut world = World::new();
    world.sh("mkdir far; seq 3 > far/away; git add .; git commit -qm far; git config uploadpack.allowFilter true");
    world.sh("git clone -q --filter=blob:none --sparse file://$PWD ~/partial");
    world.repo = world.home.join("partial");
    world.json(
        &["goal", "start", "Look", "--advisor", "crew", "--implementers", "crew", "--dry-run"],
        0,
    );
    assert_eq!(world.sh("git rev-list --objects --missing=print HEAD | grep -c '^?'"), "1");
}
