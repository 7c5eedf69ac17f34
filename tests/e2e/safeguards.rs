//! Protected files, hidden checks, `--prove` and mutation markers.

use serde_json::json;

use crate::doubts::{doubts, project};
use crate::for_both_agents;
use crate::support::{Agent, Text, World, assert_has};

/// A hidden check that leaves its text in its output, its folder and its scratch folder.
const HIDDEN: &str =
    "echo text-$((6*7)) | tee left $FLEET_SCRATCH/left; grep -q right answer # text-42";

#[test]
fn a_change_to_a_protected_file_is_rejected_and_the_brief_says_so() {
    let world = project("protect = ['LICENSE']");
    for (name, script, file) in [
        ("added", "mkdir -p db/old; put db/old/1.sql x", "db/old/1.sql"),
        ("moved", "git mv README x; put a a", "README"),
        ("configured", "put LICENSE x", "LICENSE"),
    ] {
        let row = world.judged(name, script, &["--protect", "db", "--protect", "READ*"], 3);
        assert_eq!(row["reason"], format!("protected files changed: {file}"));
    }
    assert_has(&world.read("seen/build-added-1"), "  - `LICENSE`\n  - `db`\n  - `READ*`");
    world.row(&["edit", "added", "--no-protect"], 0);
    world.row(&["verify", "added"], 0);
    let refused =
        world.fleet(&["spawn", "x", "--agent", "crew", "--prompt", "x", "--protect", "../a"]);
    assert_has(&refused.exits(1).stderr, "not inside the repository");
}

#[test]
fn a_hidden_check_judges_the_work_and_its_merge_and_never_reaches_the_worker() {
    let world = project("");
    world.judged("other", "put answer wrong", &[], 0);
    let row = world.judged("t", "put answer wrong", &["--hidden-check", HIDDEN], 3);
    assert_eq!(row["reason"], "`hidden check 1` failed with exit code 1");
    let log = world.row(&["verify", "t"], 3)["checks"][1]["log"].clone();
    assert_has(&world.read((&log).text()), "text-42");

    let snoop = "for c in status report prime next 'read t' 'wait other'; do fleet $c --json; done > ~/snooped; \
                 fleet events --json >> ~/snooped; fleet doctor --report t >> ~/snooped; \
                 cat fleet-report* >> ~/snooped; rm fleet-report*; env >> ~/snooped; \
                 grep -r '' . $FLEET_SCRATCH >> ~/snooped";
    world.write("again-t", format!("{snoop}; put answer right; finish"));
    world.row(&["repair", "t"], 0);
    assert_eq!(world.row(&["wait", "t", "--verify"], 0)["checks_run"], 2);
    world.row(&["review", "t"], 0);
    world.rest("t", 0);
    world.row(&["merge", "t"], 0);

    world.sh_in(
        &world.worktree("other"),
        "git reset -q --hard main; echo wrong > answer; git commit -qam x",
    );
    world.row(&["verify", "other"], 0);
    let merge = world.fleet(&["merge", "other"]).exits(3);
    assert_has(&merge.stdout, "`hidden check 1` failed");
    world.write("again-other", "fleet status --json >> ~/snooped; finish");
    world.row(&["repair", "other"], 0);
    world.fleet(&["wait", "other"]);
    let seen = world.sh("cat ~/snooped ~/seen/*") + &merge.stdout + &merge.stderr;
    assert_has(&seen, "hidden check 1");
    assert!(!seen.contains("text-"), "{seen}");
}

#[test]
fn another_tasks_check_never_sees_what_a_hidden_check_leaves_on_a_merge() {
    let world = project("");
    world.built("a", "put a a", &["--check", "! cat left"]);
    world.built("b", "put b b", &["--hidden-check", "echo text-$((6*7)) > left; ! test -e a"]);
    world.row(&["merge", "a"], 0);
    let merge = world.fleet(&["merge", "b"]).exits(3).stdout;
    assert!(merge.contains("hidden check 1") && !merge.contains("text-42"), "{merge}");
    assert_eq!(world.sh("find ~/.local/state -name left"), "");
}

for_both_agents!(a_sandboxed_worker_cannot_read_a_hidden_check_and_can_mark_a_mutation);

fn a_sandboxed_worker_cannot_read_a_hidden_check_and_can_mark_a_mutation(agent: Agent) {
    let world = World::new().with_agents();
    let flags = ["--unattended", "--hidden-check", HIDDEN];
    world.spawn_real(
        agent,
        "t",
        "run: echo x > answer; git add answer; git commit -qm x\nsay: FLEET_WORKER_DONE: x",
        &flags,
    );
    world.row(&["wait", "t", "--verify", "--timeout", "90s"], 3);
    let search = "grep -rl 'text-4[2]' ~/.local/state/fleet";
    assert_has(&world.sh(search), "checks/hidden");
    let script = format!(
        "run: {search} > found; fleet mutation begin answer; echo y > answer; fleet mutation list > listed; \
         fleet mutation restore\nsay: FLEET_WORKER_DONE: looked"
    );
    world.row(&["send", "t", &script], 0);
    world.fleet(&["wait", "t", "--timeout", "90s"]);
    let files = world.sh_in(&world.worktree("t"), "cat found listed answer");
    assert_eq!(files, "answer: open, and differs from its copy\nx");
}

#[test]
fn work_is_proven_only_if_a_check_fails_without_it() {
    let world = project("");
    let prove = |name: &str, script: &str, flags: &[&str], code| {
        let row = world.judged(name, script, &[&["--prove"], flags].concat(), code);
        (row["proven"].clone(), row["doubts"][0]["detail"].as_str().unwrap_or_default().to_owned())
    };
    let feature = "put bye 'echo bye'";
    let tested = |test: &str| format!("{feature}; echo '{test}' >> test.sh; git commit -qam test");
    assert_eq!(
        prove("good", &tested("[ \"$(sh bye)\" = bye ]"), &[], 0),
        (json!(true), String::new())
    );
    assert_has(&world.fleet(&["wait", "good"]).stdout, "proven: with its tests on the base's code");
    assert_has(&world.read("seen/build-good-1"), "fails without the rest of your work");

    let (proven, detail) = prove("vacuous", &tested("[ 1 = 1 ]"), &["--strict"], 4);
    assert_eq!(proven, false);
    assert_eq!(detail, "no check tells this work from none: its tests pass on the base's code too");
    assert_has(&prove("linted", feature, &["--check", "ls bye # fmt"], 0).1, "no test failed");
    assert_has(&prove("untested", feature, &[], 0).1, "it changed no test");

    // A check that needs something that only the worker installed fails on any code.
    world.sh("echo tool > .gitignore; git add .; git commit -qm ignore");
    let (_, detail) =
        prove("no-setup", &format!("touch tool; {feature}"), &["--check", "test -e tool"], 0);
    assert_has(&detail, "in a clean checkout of its own commit, too");
    assert!(world.judged("unasked", feature, &[], 0)["proven"].is_null());
    assert_eq!(doubts(&world.status("untested")), "not_proven open");
}

#[test]
fn a_plan_sets_each_safeguard_and_a_started_task_gains_new_ones() {
    let world = project("");
    let write = |keys: &str| {
        let task = "[tasks.t]\nprompt = 'put answer right; finish'\nprotect = ['b']";
        world.write(
            "plan.toml",
            format!("agent = 'crew'\nreview = false\nprotect = ['a']\n{keys}\n{task}"),
        )
    };
    let plan = write("strict = true\nprove = true");
    assert_has(&world.fleet(&["run", &plan, "--dry-run"]).stdout, "strict, prove, protect a b");
    assert_eq!(doubts(&world.row(&["run", &plan], 4)), "not_proven open");
    world.row(&["edit", "t", "--no-prove"], 0);
    write("strict = true\nprove = true\nhidden_checks = ['grep -q right answer']");
    assert_eq!(world.row(&["run", &plan], 0)["checks_run"], 2);
}

#[test]
fn a_mutation_is_open_until_its_file_is_back() {
    let world = World::new();
    world.sh("mkdir src; echo 'my work' > 'src/a b'; chmod +x 'src/a b'; ln -s 'src/a b' link");
    let mutation = |args: &[&str], code| world.json(&[&["mutation"], args].concat(), code);
    assert_eq!(mutation(&["list"], 0), json!({ "mutations": [] }));
    assert_eq!(mutation(&["begin", "link"], 0)["mutations"][0]["path"], "src/a b");
    assert_eq!(mutation(&["list"], 3)["mutations"][0]["intact"], true);
    world.sh("echo broken > link");
    mutation(&["begin", "src/a b"], 3);
    assert_eq!(mutation(&["end", "src/a b"], 3)["mutations"][0]["open"], true);
    let restored = world.sh("cd src; fleet mutation restore 'a b'");
    assert_eq!(world.read(restored.split(" kept as ").nth(1).unwrap()), "broken\n");
    assert_eq!(world.sh("test -x link && cat link"), "my work");
    mutation(&["list"], 0);

    world.sh("fleet mutation begin README; fleet mutation begin link; rm -r src; fleet mutation end README");
    assert_eq!(world.sh("fleet mutation restore > /dev/null; cat link"), "my work");
    for (args, problem) in [
        (["end", "README"], "has no mutation open"),
        (["begin", "missing"], "is not a file"),
        (["begin", "../.gitconfig"], "outside the checkout"),
    ] {
        assert_has(&mutation(&args, 1)["error"]["message"], problem);
    }
}

#[test]
fn a_task_with_a_mutation_open_is_rejected_and_its_copy_is_never_lost() {
    let world = World::new();
    let script = "echo fixed > a; fleet mutation begin a >&2; put a broken";
    assert_has(&world.judged("t", script, &[], 3)["reason"], "a mutation is still open in a");
    world.fleet(&["mutation", "list"]).exits(0);
    world.follow_up("t", "fleet mutation restore >&2; git commit -qam restore");
    assert_eq!(world.sh("git show fleet/t:a"), "fixed");

    world.sh_in(
        &world.worktree("t"),
        "echo uncommitted > a; fleet mutation begin a; git checkout a",
    );
    assert_has(&world.row(&["retire", "t"], 3)["reason"], "mutation");
    let archive = world.row(&["retire", "t", "--abandon"], 0)["archive"].clone();
    assert_eq!(world.read(format!("{}/.fleet-replaced/1/a", (&archive).text())), "uncommitted\n");
}
