//! Repositories that are nothing like a fixture.

use crate::support::{Agent, Text, WORK, World, assert_has};

/// From spawn to retire, with the worker's script run before its commit.
#[track_caller]
fn lives_a_whole_life(world: &World, script: &str) {
    world.spawn(
        "t",
        &format!("set -e; {script}; {WORK}"),
        &["--check", "test -f t.txt", "--scope", "**"],
    );
    assert_eq!(world.row(&["wait", "--verify", "--timeout", "90s"], 0)["verdict"], "checked");
    assert_has(&world.fleet(&["diff", "t"]).exits(0).stdout, "t.txt");
    world.row(&["retire", "t"], 0);
    assert_eq!(world.sh("git show fleet/t:t.txt"), "t");

    world.spawn("u", "echo loose > loose", &[]);
    world.rest("u", 4);
    let rescued = world.row(&["retire", "u", "--abandon"], 0)["rescue_refs"][0].take();
    assert_eq!(world.sh(&format!("git diff --name-only fleet/u {}", (&rescued).text())), "loose");
}

fn dot_bare(mut world: World) -> World {
    world.sh("git clone -q --bare . ~/project/.bare; cd ~/project; echo 'gitdir: ./.bare' > .git; git worktree add -q main");
    world.repo = world.home.join("project/main");
    world
}

#[test]
fn a_bare_repository() {
    let mut world = World::new();
    world.sh("git clone -q --bare . ~/bare.git");
    world.repo = world.home.join("bare.git");
    lives_a_whole_life(&world, "test -f README");
}

#[test]
fn a_dot_bare_layout_from_a_worktree_and_from_its_top() {
    let world = dot_bare(World::new());
    lives_a_whole_life(&world, "test -f README");
    let mut world = dot_bare(World::new());
    world.repo.pop();
    lives_a_whole_life(&world, "test -f README");
}

#[test]
fn inside_a_submodule() {
    let mut world = World::new();
    world.sh("git init -q ~/outer; cd ~/outer; git submodule -q add ~/app inner");
    world.repo = world.home.join("outer/inner");
    lives_a_whole_life(&world, "test -f README");
    assert_eq!(world.status("t")["repo"], world.repo.to_str().unwrap());
}

#[test]
fn with_submodules_filled_by_setup() {
    let world = World::new();
    world.sh("git clone -q . ~/lib; git submodule -q add ~/lib lib; git commit -qm submodule");
    let dry_run = world.fleet(&["spawn", "t", "--agent", "shell", "--prompt", "x", "--dry-run"]);
    assert_has(&dry_run.stderr, "submodules start empty");
    world.configure("setup = ['git submodule update --init --recursive']");
    lives_a_whole_life(&world, "test -f lib/README");
}

#[test]
fn lfs_and_another_required_filter() {
    let world = World::new();
    world.sh(
        "git lfs install; git lfs track '*.bin'; echo large > a.bin
        git config filter.caps.clean 'tr A-Z a-z'; git config filter.caps.smudge 'tr a-z A-Z'; git config filter.caps.required true
        echo '*.caps filter=caps' >> .gitattributes; echo LOUD > a.caps; git add .; git commit -qm filters",
    );
    lives_a_whole_life(&world, "grep -q large a.bin; grep -q LOUD a.caps; echo more > b.bin");
    assert_has(&world.sh("git show fleet/t:b.bin"), "git-lfs");
}

#[test]
fn a_sparse_checkout_with_a_sparse_index() {
    let world = World::new();
    world.sh("mkdir in out; touch in/a out/b; git add .; git commit -qm more; git sparse-checkout set --sparse-index in");
    lives_a_whole_life(&world, "test -f in/a; test ! -e out");
    assert_eq!(world.sh("git ls-tree -r --name-only fleet/t out"), "out/b");
}

#[test]
fn reftable_sha256_and_a_split_index() {
    for init in
        ["--ref-format=reftable", "--object-format=sha256", "; git config core.splitIndex true"]
    {
        let world = World::new();
        world.sh(&format!("rm -rf .git; git init -q {init}; git add .; git commit -qm start"));
        lives_a_whole_life(&world, "test -f README");
    }
}

#[test]
fn a_detached_head_reached_through_symlinks() {
    let mut world = World::with_repo_at("real/C#Sharp 项目");
    world.sh("git switch -q --detach; ln -s ~/real ~/link; mkdir ~/disk; ln -s ~/disk ~/.local");
    world.repo = world.home.join("link/C#Sharp 项目");
    lives_a_whole_life(&world, "test -f README");
}

#[test]
fn a_post_checkout_hook_runs_as_under_git_and_its_failure_undoes_the_spawn() {
    let world = World::new();
    world.sh("printf '#!/bin/sh\\necho $# $3 $(ls) > ~/hook; echo no tools here >&2; test -e ~/mended' > .git/hooks/post-checkout; chmod +x .git/hooks/post-checkout");
    let failed = world.fleet(&["spawn", "t", "--agent", "shell", "--prompt", "x"]).exits(1);
    assert_has(&failed.stderr, "post-checkout hook failed: no tools here");
    assert_eq!(world.read("hook"), "3 1 README\n");
    world.assert_no_trace();
    world.write("mended", "");
    lives_a_whole_life(&world, "true");
}

#[test]
fn checkout_is_parallel_unless_the_user_has_chosen() {
    let world = World::new();
    world.sh("echo '* filter=spy' > .git/info/attributes; git config filter.spy.smudge 'git config checkout.workers >> ~/workers; cat'");
    world.spawn("default", "true", &[]);
    world.sh("git config checkout.workers 1");
    world.spawn("chosen", "true", &[]);
    assert_eq!(world.read("workers"), "4\n1\n");
}

#[test]
fn landed_work_is_retired_after_its_remote_branch_is_gone() {
    let world = World::new();
    world.sh("git clone -q --bare . ~/remote.git; git remote add upstream ~/remote.git; git fetch -q; git branch -qu upstream/main");
    world.configure("push = true");
    let edit_later = "echo later > $name.txt; git commit -qam later";
    for (name, land) in [
        ("merged", "git merge -q --no-ff --no-edit fleet/$name".into()),
        ("rebased", format!("git cherry-pick main..fleet/$name; {edit_later}")),
        (
            "squashed",
            "git merge -q --squash fleet/$name; touch extra; git add .; git commit -qm squashed"
                .into(),
        ),
        (
            "squashed-and-edited",
            format!("git merge -q --squash fleet/$name; git commit -qm squashed; {edit_later}"),
        ),
    ] {
        world.spawn(name, &format!("touch {name}.1; git add .; git commit -qm one; {WORK}"), &[]);
        world.row(&["wait", name, "--verify"], 0);
        world.sh(&format!(
            "git push -q upstream :fleet/{name}; git commit -q --allow-empty -m meanwhile"
        ));
        assert_has(
            &world.row(&["retire", name], 3)["reason"],
            "neither pushed to upstream nor in the base",
        );
        world.sh(&format!("name={name}; {land}"));
        world.row(&["retire", name], 0);
    }
}

fn a_real_agent_commits_in_a_bare_reftable_layout_and_has_its_scratch(agent: Agent) {
    let mut world = World::new().with_agents();
    world.sh("git clone -q --bare --ref-format=reftable . ~/project/.bare");
    world.sh("cd ~/project; echo 'gitdir: ./.bare' > .git; git worktree add -q main");
    world.repo = world.home.join("project/main");
    let scratch = world.home.join(".local/state/fleet/tasks/1/scratch/note");
    let script = format!(
        "run: touch {}\nrun: touch work && git add work && git commit -qm work",
        scratch.display()
    );
    world.spawn_real(agent, "t", &script, &["--check", "test -f $FLEET_SCRATCH/note"]);
    assert_eq!(world.row(&["wait", "--verify", "--timeout", "90s"], 0)["verdict"], "checked");
}

crate::for_both_agents!(a_real_agent_commits_in_a_bare_reftable_layout_and_has_its_scratch);
