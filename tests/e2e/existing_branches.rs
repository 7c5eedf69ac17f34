//! Tasks on branches that were there before them: `spawn --on` and `spawn --pr`.

use crate::support::github::Pull;
use crate::support::{World, assert_has};
use crate::tickets::with_tickets;

/// Makes the branch `alice`, with a commit that adds the file `hers`, and then moves `main` on.
const ALICE: &str = "git switch -qc alice; echo 1 > hers; git add hers; git commit -qm Hers; \
    git switch -q main; git commit -q --allow-empty -m Later";

#[test]
fn a_task_adds_to_a_local_branch_and_answers_only_for_its_own_changes() {
    let world = World::new();
    world.sh(ALICE);
    let flags = ["--on", "alice", "--scope", "mine", "--protect", "hers"];
    assert_has(
        &world.judged("t", "true", &flags, 3)["reason"],
        "no commit beyond where the branch was",
    );
    assert_has(
        &world.json(&["spawn", "u", "--prompt", "x", "--on", "alice"], 1)["error"]["message"],
        "the task t",
    );
    world.follow_up("t", "put mine 1");
    assert_eq!(world.row(&["verify", "t"], 0)["branch"], "alice");
    world.row(&["merge", "t"], 0);
    assert_eq!(world.sh("cat hers mine"), "1\n1\n".trim_end());
    world.row(&["retire", "t"], 0);
    world.sh("git rev-parse alice");
}

#[test]
fn a_branch_that_only_the_remote_has_is_fetched_and_followed() {
    let world = World::new();
    world.sh(&format!(
        "git clone -q . ~/up; git remote add origin ~/up; cd ~/up; {ALICE}; git branch bob alice"
    ));
    world.built("t", "test -e hers && put mine 1", &["--on", "alice"]);
    assert_eq!(world.sh("git rev-parse --abbrev-ref alice@{upstream}").trim(), "origin/alice");
    world.row(&["merge", "t"], 0);
    assert_has(&world.files_in("main"), "hers");

    world.sh("git fetch -q");
    assert_eq!(
        world.spawn("u", "true", &["--base", "bob"])["base"],
        world.sh("git rev-parse origin/bob").trim()
    );
    for (branch, problem) in
        [("nobody", "no branch"), ("a b", "no branch"), ("main", "is checked out in")]
    {
        assert_has(
            &world.json(&["spawn", "v", "--prompt", "x", "--on", branch], 1)["error"]["message"],
            problem,
        );
    }
}

#[test]
fn the_users_own_worktree_is_adopted_and_outlives_the_task() {
    let world = World::new();
    world.write("app/.fleet.toml", "setup = ['echo overwritten > secret.env']");
    world.sh(&format!(
        "echo '*.env' >> .git/info/exclude; {ALICE}; git worktree add -q ~/mine alice"
    ));
    world.sh("cd ~/mine; echo key > secret.env; echo idea > notes; echo 2 > hers");
    assert_has(
        &world.json(&["spawn", "t", "--prompt", "x", "--on", "alice"], 1)["error"]["hint"],
        "commit or stash",
    );
    world.sh("git -C ~/mine checkout -q hers");

    let is_intact = || {
        assert_eq!(world.sh("cd ~/mine; cat secret.env notes; git branch --show-current; ls -A | grep -c fleet || true").trim(), "key\nidea\nalice\n0");
    };
    world.built("t", "put mine 1", &["--on", "alice", "--check", "test -e hers"]);
    assert_eq!(world.worktree("t"), world.home.join("mine"));
    world.row(&["merge", "t"], 0);
    world.row(&["retire", "t"], 0);
    is_intact();

    world.spawn("u", "echo half > done; gate never", &["--on", "alice"]);
    crate::support::eventually("the worker has written", || world.home.join("mine/done").exists());
    world.row(&["retire", "u", "--abandon"], 0);
    is_intact();
    assert_eq!(world.read("mine/done"), "half\n");

    // The spawn fails after the task has been recorded, and is undone.
    world.sh("mkdir ~/mine/.fleet-brief.md; touch ~/mine/.fleet-brief.md/x");
    world.json(&["spawn", "v", "--agent", "shell", "--prompt", "x", "--on", "alice"], 1);
    assert_eq!(world.read("mine/secret.env"), "key\n");
}

#[test]
fn a_failed_spawn_keeps_the_branch() {
    let world = World::new();
    world.sh(ALICE);
    world.script("app/.git/hooks/post-checkout", "exit 1");
    world.json(&["spawn", "t", "--agent", "shell", "--prompt", "x", "--on", "alice"], 1);
    assert_has(&world.files_in("alice"), "hers");
}

#[test]
fn a_conflict_that_outlasts_its_repair_never_resets_the_branch() {
    let world = World::new();
    world.sh(ALICE);
    world.built("t", "put shared theirs", &["--on", "alice"]);
    world.sh("echo ours > shared; git add shared; git commit -qm Ours");
    world.write("repair-t", "echo 'FLEET_WORKER_BLOCKED: too hard'");
    world.fleet(&["run", "--no-review", "--check", "true"]).exits(4);
    assert_has(&world.status("t")["summary"], "after a repair, too hard");
    assert_has(&world.files_in("alice"), "hers");
}

#[test]
fn a_pull_requests_branch_is_worked_on_and_shipped_back_to_it() {
    let (world, github) = with_tickets("", &[]);
    world.sh(&format!("{ALICE}; git push -q origin alice alice:refs/pull/8/head; git branch -qD alice; git branch -qrD origin/alice"));
    let pull = Pull { branch: "alice".into(), base: "main".into(), ..Pull::default() };
    github.state().pulls.extend([
        (7, pull.clone()),
        (8, Pull { is_from_fork: true, branch: "main".into(), ..pull.clone() }),
        (9, Pull { is_closed: true, ..pull }),
    ]);
    world.built("t", "test -e hers && put mine 1", &["--pr", "7"]);
    assert_eq!(world.row(&["ship", "t"], 0)["pull_request"]["number"], 7);
    assert_eq!(github.state().git("git show alice:mine").unwrap(), "1");

    let ran = world.fleet(&["spawn", "u", "--prompt", "true", "--pr", "8"]).exits(0);
    assert_has(&ran.stderr, "comes from a fork");
    assert_has(&world.files_in("pr-8"), "hers");
    for number in ["9", "10"] {
        assert_has(
            &world.json(&["spawn", "v", "--prompt", "x", "--pr", number], 1)["error"]["message"],
            "no open pull request",
        );
    }
}
