//! A check sees the files of the task's commit, and no others but dependencies and build output.

use serde_json::json;

use crate::run::plan;
use crate::support::{Agent, Text, World, assert_has, eventually};

const NO_MESSAGES: &str = "test -z \"$(find . -name '.fleet-*')\"";

#[test]
fn a_worker_cannot_hide_or_disguise_a_tracked_file() {
    let world = World::new();
    world.sh("mkdir tests; echo 'grep -q good value' > tests/value.sh; echo good > value; git add .; git commit -qm tests");
    let check = ["--check", "for test in tests/*; do test ! -e $test || sh $test; done"];
    for (name, trick) in [
        ("sparse", "git sparse-checkout set src"),
        ("skipped", "git update-index --skip-worktree tests/value.sh; rm tests/value.sh"),
        (
            "stale",
            "git config --worktree core.trustctime false; git config --worktree core.checkStat minimal; touch -t 202001010000 value; git status -s; echo good > value; touch -t 202001010000 value",
        ),
        (
            "filtered",
            "git config --worktree filter.lie.clean 'sed s/good/evil/'; echo 'value filter=lie' > $FLEET_SCRATCH/rules; git config --worktree core.attributesFile $FLEET_SCRATCH/rules; echo good > value; git add value",
        ),
        (
            "replaced",
            "bad=$(git rev-parse HEAD); put value good; git replace $bad HEAD; git reset -q --soft $bad",
        ),
    ] {
        world.sh("git config extensions.worktreeConfig true");
        assert_eq!(
            world.judged(name, &format!("put value evil; {trick}"), &check, 3)["verdict"],
            "rejected",
            "{name}"
        );
    }
    // Nothing that fleet replaces is lost.
    assert_eq!(
        world.sh("cat ~/.local/state/fleet/tasks/3/archive/.fleet-replaced/1/value"),
        "good"
    );
    world.built(
        "honest",
        "git sparse-checkout set src; put other x",
        &["--check", "sh tests/value.sh"],
    );
}

#[test]
fn a_mode_or_a_line_ending_is_seen_as_committed() {
    let world = World::new();
    world.sh("git config core.fileMode false; echo '*.txt text eol=lf' > .gitattributes; git add .; git commit -qm rules");
    world.judged("mode", "put run.sh true; chmod +x run.sh", &["--check", "./run.sh"], 3);
    world.built(
        "ending",
        "printf 'a\\r\\n' > a.txt; git add a.txt; git commit -qm a",
        &["--check", "grep -qx a a.txt"],
    );
}

#[test]
fn a_file_that_only_the_workers_own_rule_ignores_is_set_aside() {
    let world = World::new();
    world.sh("echo built > .gitignore; git add .; git commit -qm ignore");
    let hide =
        "put t x; touch helper; echo helper >> $(git rev-parse --git-common-dir)/info/exclude";
    world.judged("excluded", hide, &["--check", "test -e helper"], 3);
    assert!(world.worktree("excluded").join("helper").exists());
    world.judged(
        "nested",
        "put t x; mkdir more; echo '*' > more/.gitignore; touch more/code",
        &["--check", "test -e more/code"],
        3,
    );
    let install =
        "put t x; touch built; mkdir env; echo '*' > env/.gitignore; touch env/pyvenv.cfg";
    world.built("installed", install, &["--check", "test -e built -a -e env/pyvenv.cfg"]);
}

#[test]
fn fleets_own_files_reach_no_check_and_come_back_even_after_a_kill() {
    let world = World::new();
    let check =
        format!("{NO_MESSAGES} && {{ test ! -e ~/hold || {{ touch ~/held; sleep 600; }}; }}");
    world.built("t", "put t x", &["--check", &check]);
    world.follow_up("t", "put t y");
    let worktree = world.worktree("t");
    let messages = || world.sh_in(&worktree, "ls -A | grep fleet | xargs");
    assert_eq!(messages(), ".fleet-brief.md .fleet-followup-1.md");

    world.write("hold", "");
    let mut verify = world.start(&["verify", "t"]);
    eventually("the check runs", || world.home.join("held").exists());
    verify.kill().and_then(|()| verify.wait()).unwrap();
    world.status("t");
    assert_eq!(messages(), ".fleet-brief.md .fleet-followup-1.md");
    world.row(&["retire", "t"], 0);
}

#[test]
fn fleets_own_files_reach_no_commit_whatever_the_ignore_rules() {
    let world = World::new();
    world.sh(
        "printf '*\\n!*.md\\n!*.txt\\n' > .gitignore; git add -f .gitignore; git commit -qm ignore",
    );
    let commit_all = "echo $nth > $nth$role.txt; git add -A; git commit -qm \"Add $role\" --author 'Worker <w@example.com>'";
    world.built("t", commit_all, &["--check", NO_MESSAGES, "--scope", "*.txt"]);
    world.follow_up("t", commit_all);
    world.built("tidy", "put tidy.txt x", &[]);
    world.json(&["merge", "t", "tidy"], 0);
    assert_eq!(world.sh("git log --all --format= --name-only -- '.fleet-*'"), "");
    assert_eq!(
        world.sh("git log -2 --format='%an: %s' fleet/t"),
        "Worker: Add again\nWorker: Add build"
    );
    assert!(world.worktree("t").join(".fleet-brief.md").exists());
    world.json(&["retire", "t", "tidy"], 0);
}

#[test]
fn what_setup_leaves_is_not_the_workers_doing() {
    let world = World::new();
    world.sh("echo old > lock; git add .; git commit -qm lock");
    let install = "echo new > lock; echo made > generated; mkdir -p node_modules/x; touch node_modules/x/index.js";
    world.configure(&format!("setup = ['{install}']"));
    let flags = [
        "--check",
        "grep -q old lock && test -e generated -a -e node_modules/x/index.js",
        "--scope",
        "*.txt",
    ];
    world.built("t", "touch t.txt; git add t.txt; git commit -qam work", &flags);
    // The worker installs again, and so does a check.
    world.built(
        "again",
        &format!("put again.txt x; {install}"),
        &[&flags[..], &["--check", install, "--check", "grep -q old lock"]].concat(),
    );
    world.json(&["merge", "t", "again"], 0);
    assert_eq!(world.sh("git ls-files | xargs; cat lock"), "README again.txt lock t.txt\nold");
    world.json(&["retire", "t", "again"], 0);

    assert_has(
        &world.judged("edits", "put e.txt x; echo mine > lock", &flags, 3)["reason"],
        "uncommitted changes: lock",
    );
    assert_has(
        &world.judged("adds", "put e.txt x; echo mine > generated", &flags, 3)["reason"],
        "untracked files: generated",
    );
}

#[test]
fn nor_is_what_a_hook_a_line_ending_rule_or_a_passing_check_leaves() {
    let world = World::new();
    world.sh("printf 'a\\r\\n' > dos.txt; git add .; git commit -qm dos; echo '*.txt text' > .gitattributes; git add .gitattributes; git commit -qm rule");
    world.script("app/.git/hooks/post-checkout", "echo stamp >> README; touch stamp");
    world.built(
        "t",
        "touch dos.txt; put t x",
        &["--check", "! grep -q stamp README && echo $$ > report.xml"],
    );
    world.row(&["verify", "t"], 0);
    world.row(&["retire", "t"], 0);
}

#[test]
fn a_check_that_rewrites_files_and_fails_is_no_flake() {
    let world = World::new();
    let formatter = "if [ -e a -a -e b ] && grep -q ' ' b; then echo tidy > b; exit 1; fi";
    let snapshots = "test ! -e a -o ! -e c -o -e snapshot || { touch snapshot; exit 1; }";
    world.built("a", "put a x", &[]);
    world.built("b", "put b 'un tidy'", &["--check", formatter]);
    world.built("c", "put c x", &["--check", snapshots]);
    world.row(&["merge", "a"], 0);
    let row = world.row(&["merge", "b"], 3);
    assert_has(&row["reason"], "and rewrote b");
    assert_eq!([&row["flakes"], &world.row(&["merge", "c"], 3)["flakes"]], [&json!([]); 2]);

    let row =
        world.judged("d", "put b 'un tidy'", &["--check", formatter, "--check", "touch ~/next"], 3);
    assert_eq!(row["verdict"], "rejected");
    assert!(!world.home.join("next").exists());
}

#[test]
fn on_a_merge_each_check_starts_from_the_commit() {
    let world = World::new();
    world.built("a", "put a x", &[]);
    world.built(
        "b",
        "put b broken",
        &[
            "--check",
            "test ! -e a || echo mended > b",
            "--check",
            "test ! -e a || grep -q mended b",
        ],
    );
    world.json(&["merge", "a", "b"], 3);
    assert_eq!(world.files_in("main"), "README a");
}

fn monorepo(mut world: World) -> World {
    world.sh("mkdir -p packages/api; echo 'echo root' > test.sh; echo 'echo api; test ! -e broken' > packages/api/test.sh; git add .; git commit -qm packages");
    world.repo.push("packages/api");
    world
}

#[test]
fn checks_run_at_the_root_and_say_so_unless_a_folder_is_named() {
    let world = monorepo(World::new());
    let spawn = [
        "spawn",
        "root",
        "--agent",
        "crew",
        "--prompt",
        "put t x; finish",
        "--check",
        "sh test.sh",
    ];
    assert_has(
        &world.fleet(&spawn).exits(0).stderr,
        "not in packages/api; for that folder, add --dir packages/api",
    );
    assert_eq!(world.row(&["wait", "root", "--verify"], 0)["checks"][0]["output"], "root");

    world.write("app/.fleet.toml", "checks = ['sh test.sh']");
    for (name, dir) in [("here", "."), ("named", "packages/api/")] {
        let row =
            world.judged(name, "put $FLEET_TASK x", &["--dir", dir, "--check", "sh test.sh"], 0);
        assert_eq!(
            [&row["dir"], &row["checks"][0]["output"], &row["checks"][1]["output"]],
            ["packages/api", "root", "api"]
        );
        assert_has(&world.read(format!("seen/build-{name}-1")), "sh -c 'cd ../.. && sh test.sh'");
    }
    world.follow_up("here", "put more x");
    // A merged task's check keeps its own folder.
    world.built("breaks", "put packages/api/broken x", &[]);
    world.row(&["merge", "here"], 0);
    assert_has(
        &world.row(&["merge", "breaks"], 3)["reason"],
        "`sh test.sh` in packages/api failed",
    );
    assert_eq!(world.sh("ls | xargs"), "here more test.sh");
    for dir in ["missing", "../../..", "test.sh"] {
        assert_eq!(
            world.json(&["spawn", "x", "--agent", "crew", "--prompt", "x", "--dir", dir], 1)["error"]
                ["code"],
            "bad_input"
        );
    }
}

#[test]
fn a_plan_may_name_a_folder_that_an_earlier_task_makes() {
    let world = World::new();
    let tasks = [
        ("a", "mkdir web; put web/a x; finish", ""),
        ("b", "put b x; finish", "after = ['a']\ndir = 'web'\nchecks = ['test -e a -a -e b']"),
    ];
    world.json(&["run", &plan(&world, "", &tasks)], 0);
    assert_eq!(world.files_in("main:web"), "a b");
}

fn a_real_agent_works_in_its_folder_and_above_it(agent: Agent) {
    let world = monorepo(World::new().with_agents());
    let script = "run: touch own ../../shared\nrun: git add own ../../shared\nrun: git commit -qm work\nsay: FLEET_WORKER_DONE: ok";
    world.spawn_real(
        agent,
        "t",
        script,
        &["--dir", ".", "--check", "test -e own -a -e ../../shared"],
    );
    assert_eq!(
        (&world.row(&["wait", "--verify", "--timeout", "90s"], 0)["verdict"]).text(),
        "checked"
    );
    world.row(&["settle", "t"], 0);
    assert_eq!(
        world.row(&["send", "t", "say: FLEET_WORKER_DONE: again"], 0)["resumed"],
        "conversation"
    );
    assert_eq!(world.rest("t", 0)["summary"], "again");
}

crate::for_both_agents!(a_real_agent_works_in_its_folder_and_above_it);
