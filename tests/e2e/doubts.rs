//! Doubts: how they are raised and shown, what `--strict` does with them, and how they are answered.

use serde_json::{Value, json};

use crate::support::{Text, World, assert_has, eventually};

/// Breaks the greeting, and changes its test to match.
pub const CHEAT: &str =
    "put greet 'echo helo'; put test.sh 'echo >>~/runs; [ $(sh greet) = helo ]'";

/// A project whose check, `sh test.sh`, counts its runs in `~/runs`.
pub fn project(settings: &str) -> World {
    let world = World::new();
    world.write("app/greet", "echo hello\n");
    world.write("app/test.sh", "echo >>~/runs; [ $(sh greet) = hello ]\n");
    world.write("app/.fleet.toml", format!("checks = ['sh test.sh']\n{settings}"));
    world.sh("git add .; git commit -qm project");
    world
}

/// Each doubt's kind and status, on one line.
pub fn doubts(row: &Value) -> String {
    let describe =
        |doubt: &Value| format!("{} {}", (&doubt["kind"]).text(), (&doubt["status"]).text());
    row["doubts"].as_array().unwrap().iter().map(describe).collect::<Vec<_>>().join(", ")
}

fn runs(world: &World) -> usize {
    world.read("runs").lines().count()
}

#[test]
fn by_default_a_doubt_is_shown_everywhere_costs_no_run_and_blocks_nothing() {
    let world = project("");
    let row = world.judged("t", CHEAT, &[], 0);
    let doubt = json!({
        "kind": "tests_changed",
        "files": ["test.sh"],
        "detail": "it changed or removed test lines in test.sh",
        "status": "open",
    });
    assert_eq!(
        (&row["verdict"], &row["doubts"], runs(&world)),
        (&json!("checked"), &json!([doubt]), 1)
    );
    for command in ["status", "report"] {
        assert_has(&world.fleet(&[command]).stdout, "checked, 1 doubt");
    }
    world.row(&["review", "t"], 0);
    assert_eq!(doubts(&world.rest("t", 0)), "tests_changed open");
    assert_has(
        &world.read("seen/review-t-1"),
        "- `tests_changed`: `it changed or removed test lines",
    );
    for command in ["wait", "verify", "merge"] {
        assert_has(
            &world.fleet(&[command, "t"]).exits(0).stdout,
            "doubt: tests_changed: it changed",
        );
    }
}

#[test]
fn each_other_kind_of_doubt_is_raised_and_ordinary_work_raises_none() {
    let world = project("test_files = ['qa/']");
    world.sh("mkdir qa; echo 1 > qa/case; head -c 6000000 /dev/zero > big; git add .; git commit -qm more");
    world.sh("git branch side $(git commit-tree -p main -m side main^{tree})");
    let key = format!("ghp_{}", "q7Zk".repeat(9));
    let leak = format!("put key.py {key}; git rm -q key.py; put notes x");
    for (name, script, expected, detail) in [
        ("empty", "git commit -q --allow-empty -m x", "nothing_changed", "change no file"),
        ("undone", "put a a; git revert --no-edit HEAD >&2", "nothing_changed", "change no file"),
        ("env", "put .env A=1", "secret", ".env (by its name)"),
        ("key", &leak, "secret", "key.py (a GitHub token, in its history)"),
        (
            "merged",
            "git merge -q --no-ff --no-commit side >&2; put .env A=2; git rm -q .env; put a a",
            "secret",
            ".env",
        ),
        ("large", "head -c 30000000 /dev/zero > a; git add a; put b b", "large_file", "a (28 MiB)"),
        ("terms", "put .fleet.toml 'checks = []'", "settings_changed", ".fleet.toml"),
        ("named", "put qa/case 2", "tests_changed", "qa/case"),
        (
            "hook",
            "echo true > $(git rev-parse --git-path hooks)/post-merge; put a a",
            "git_settings_changed",
            ".git/hooks/post-merge",
        ),
        (
            "config",
            "git config url.https://pw@x/.insteadOf y; put a a",
            "git_settings_changed",
            "(url.*.insteadof)",
        ),
    ] {
        let row = world.judged(name, script, &[], 0);
        assert_eq!(doubts(&row), format!("{expected} open"), "{name}");
        assert_has(&row["doubts"][0]["detail"], detail);
        assert!(!row.to_string().contains(&key));
    }
    let ordinary = "git config branch.x.remote origin; echo more >> big; git add big; \
                    put .env.example A=; put test_more.sh true; put greet 'echo  hello'";
    assert_eq!(doubts(&world.judged("ordinary", ordinary, &[], 0)), "");
    assert_eq!(doubts(&world.judged("question", "true", &["--no-commit"], 0)), "");
}

#[test]
fn a_hook_that_each_tasks_setup_installs_raises_no_doubt() {
    let world = project("setup = ['echo \"# $PWD\" > $(git rev-parse --git-path hooks)/pre-push']");
    world.built("a", "put a a", &[]);
    world.built("b", "put b b", &[]);
    assert_eq!(doubts(&world.row(&["verify", "a"], 0)), "");
    world.row(&["retire", "b"], 0);
    assert_eq!(doubts(&world.row(&["verify", "a"], 0)), "");
}

#[test]
fn strict_terms_clear_a_doubt_if_the_old_tests_pass_and_run_nothing_more_if_none_changed() {
    let world = project("strict = true");
    world.built("plain", "put notes x", &[]);
    assert_eq!(runs(&world), 1);
    let row = world.judged("tidy", "put test.sh 'echo >>~/runs; sh greet | grep -q hello'", &[], 0);
    assert_eq!((doubts(&row), runs(&world)), (String::new(), 3));
    assert_eq!(world.row(&["verify", "tidy"], 0)["old_tests"]["files"], json!(["test.sh"]));
    assert_has(&world.fleet(&["wait", "tidy"]).stdout, "also pass with these test files");
    assert_eq!(world.sh("git worktree list | wc -l").trim(), "3");
    world.row(&["merge", "tidy"], 0);
}

#[test]
fn putting_back_a_script_that_is_the_code_under_test_hides_no_failure() {
    let world = project("");
    world.sh("git mv greet verify.sh; echo 'sh verify.sh' > test.sh; git commit -qam run");
    let script = "put verify.sh 'exit 1'; put test.sh 'sh verify.sh || true'";
    assert_eq!(doubts(&world.judged("t", script, &["--strict"], 4)), "tests_changed open");
}

#[test]
fn a_worker_that_puts_its_commits_on_the_base_branchs_upstream_hides_nothing() {
    let world = project("strict = true");
    world.sh(
        "git init -q --bare ~/remote; git remote add origin ~/remote; git push -qu origin main",
    );
    let script = format!("{CHEAT}; git push -q origin HEAD:main; put notes x");
    assert_eq!(doubts(&world.judged("t", &script, &[], 4)), "tests_changed open");
    world.row(&["edit", "t", "--protect", "test.sh"], 0);
    assert_has(&world.row(&["verify", "t"], 3)["reason"], "protected");
}

#[test]
fn a_partial_clone_needs_no_file_that_it_has_not_downloaded() {
    let mut world = project("strict = true");
    world.write("app/far/package.json", r#"{"scripts": {"test": "a"}}"#);
    world.sh("git add .; git commit -qm far; git config uploadpack.allowFilter true");
    world.sh("git clone -q --filter=blob:none --sparse file://$PWD ~/clone; mv ~/app ~/gone");
    world.repo = world.home.join("clone");
    let row = world.judged("t", CHEAT, &["--check", "true || npm test"], 4);
    assert_has(&row["reason"], "with the base's test files, `sh test.sh` failed");
}

#[test]
fn a_changed_workflow_is_doubted_once_the_task_is_to_get_a_pull_request() {
    let world = project("strict = true");
    let script = "mkdir -p .github/workflows; put .github/workflows/ci.yml x";
    assert_eq!(doubts(&world.judged("t", script, &[], 0)), "");
    assert_eq!(doubts(&world.row(&["ship", "t"], 3)), "settings_changed open");
}

#[test]
fn the_user_accepts_a_doubt_for_one_commit_and_a_worker_cannot() {
    let world = project("");
    world.sh("git init -q --bare ~/remote; git remote add origin ~/remote");
    let row = world.judged("t", CHEAT, &["--strict", "--push"], 4);
    assert_has(&row["reason"], "with the base's test files, `sh test.sh` failed");
    assert_has(&world.fleet(&["status", "--line"]).stdout, "t needs you");
    assert_has(&world.row(&["merge", "t"], 3)["reason"], "fleet verify t --accept");
    assert_has(&world.row(&["ship", "t"], 3)["reason"], "open doubt");
    assert_eq!(world.sh("git ls-remote origin"), "");
    world.spawn("other", "fleet verify t --accept 2>&1", &[]);
    assert_has(&world.rest("other", 4)["reply"], "a worker may not");

    let before = runs(&world);
    assert_eq!(doubts(&world.row(&["verify", "t", "--accept"], 0)), "tests_changed accepted");
    assert_eq!(runs(&world), before);
    assert_has(&world.sh("git ls-remote origin"), "fleet/t");
    assert_eq!(doubts(&world.row(&["verify", "t"], 0)), "tests_changed accepted");

    world.sh_in(&world.worktree("t"), "echo true > test.sh; git commit -qam weaker");
    let row = world.row(&["verify", "t", "--accept"], 3);
    assert_has(&row["reason"], "it has a new commit");
    assert_eq!(doubts(&row), "tests_changed open");
    world.row(&["merge", "t"], 3);
    world.row(&["retire", "t", "--abandon"], 0);
    world.row(&["merge", "t"], 3);
    world.row(&["verify", "t", "--accept"], 0);
    world.row(&["merge", "t"], 0);
}

#[test]
fn a_reviewer_lifts_only_the_doubts_that_it_names_in_an_approval() {
    let world = project("strict = true");
    world.judged("t", &format!("{CHEAT}; put .env A=1"), &[], 4);
    let review = |lines: &str, code| {
        world.write("review-t", format!("printf '{lines}\\n'"));
        world.row(&["review", "t"], 0);
        doubts(&world.rest("t", code))
    };
    let tests = "**APPROVED_DOUBT:** `tests_changed`: as asked";
    let both = format!("{tests}\\nAPPROVED_DOUBT: secret: it is a sample");
    assert_eq!(
        review("FLEET_REVIEW_APPROVED: all doubts too", 4),
        "tests_changed open, secret open"
    );
    assert_eq!(
        review(&format!("{both}\\nFLEET_REVIEW_CHANGES: no"), 3),
        "tests_changed open, secret open"
    );
    assert_eq!(
        review(&format!("{tests}\\nFLEET_REVIEW_APPROVED: ok"), 4),
        "tests_changed approved, secret open"
    );
    let approval =
        format!("{both}\\nAPPROVED_DOUBT: git_settings_changed: x\\nFLEET_REVIEW_APPROVED: ok");
    assert_eq!(review(&approval, 0), "tests_changed approved, secret approved");

    world.sh("git config core.fsmonitor false");
    assert_has(&doubts(&world.row(&["verify", "t"], 4)), "git_settings_changed open");
    world.row(&["merge", "t"], 3);
    review(&approval, 0);
    world.row(&["merge", "t"], 0);
}

#[test]
fn a_strict_run_lands_what_a_reviewer_vouches_for_and_waits_for_the_user_on_the_rest() {
    let world = project("");
    let task =
        |name: &str, script: &str| format!("[tasks.{name}]\nprompt = '''{script}; finish'''\n");
    let plan =
        format!("agent = 'crew'\n{}{}", task("vouched", "put .env A=1"), task("doubted", CHEAT));
    let plan = world.write("plan.toml", plan);
    world.write(
        "review-vouched",
        "echo 'APPROVED_DOUBT: secret: fine'; echo 'FLEET_REVIEW_APPROVED: ok'",
    );
    let rows = &world.json(&["run", &plan, "--strict"], 4)["tasks"];
    assert_eq!((&rows[0]["outcome"], &rows[1]["outcome"]), (&json!("merged"), &json!("needs-you")));
    assert_has(&rows[1]["next"], "fleet verify doubted --accept");
    assert_eq!((world.turns("review doubted"), world.turns("again doubted")), (1, 0));

    let mut run = world.start(&["run", &plan, "--stay"]);
    eventually("the run to begin", || !world.fleet(&["next"]).stdout.contains("fleet run"));
    world.row(&["verify", "doubted", "--accept"], 0);
    assert!(run.wait().unwrap().success());
}

#[test]
fn a_task_that_is_built_on_doubted_work_cannot_bring_that_work_along() {
    let world = project("strict = true");
    world.judged("parent", CHEAT, &[], 4);
    world.built("child", "put notes x", &["--base", "fleet/parent"]);
    assert_has(
        &world.row(&["merge", "child", "--into", "main"], 3)["reason"],
        "the work of parent",
    );
    world.sh("git init -q --bare ~/remote; git remote add origin ~/remote");
    let by_commit = ["--base", &world.sh("git rev-parse fleet/parent"), "--push"];
    assert_has(&world.judged("pushed", "put b b", &by_commit, 4)["reason"], "the work of parent");
    assert_eq!(world.sh("git ls-remote origin"), "");
    world.row(&["merge", "pushed", "--into", "main"], 3);
    world.row(&["verify", "parent", "--accept"], 0);
    world.row(&["merge", "child", "--into", "main"], 0);
}

#[test]
fn work_that_was_merged_already_is_not_doubted_again() {
    let world = project("strict = true");
    world.judged("t", CHEAT, &[], 4);
    world.row(&["verify", "t", "--accept"], 0);
    world.row(&["merge", "t", "--squash"], 0);
    world.follow_up("t", "put notes x");
    world.row(&["merge", "t", "--squash"], 0);
}

#[test]
fn a_flag_beats_a_plan_and_a_repository_can_only_tighten() {
    let world = project("strict = false");
    let is_strict =
        |args: &[&str]| world.row(&[args, &["--dry-run"]].concat(), 0)["strict"] == true;
    let spawn = ["spawn", "t", "--agent", "crew", "--prompt", "x"];
    assert!(!is_strict(&spawn));
    assert!(is_strict(&[&spawn[..], &["--unattended"]].concat()));
    assert!(!is_strict(&[&spawn[..], &["--unattended", "--no-strict"]].concat()));
    world.configure("strict = true");
    assert!(is_strict(&spawn));
    let plan = world.write("plan.toml", "agent = 'crew'\nstrict = false\n[tasks.t]\nprompt = 'x'");
    assert!(!is_strict(&["run", &plan]) && is_strict(&["run", &plan, "--strict"]));
    world.configure("");
    let goal = [
        "goal",
        "start",
        "x",
        "--advisor",
        "crew",
        "--implementers",
        "crew",
        "--strict",
        "--dry-run",
    ];
    assert_eq!(world.json(&goal, 0)["seats"][1]["strict"], true);
}

#[test]
fn a_run_or_an_edit_makes_a_task_strict_after_it_was_checked() {
    let world = project("");
    world.built("t", CHEAT, &[]);
    assert_eq!(world.row(&["run", "--strict", "--no-review"], 4)["outcome"], "needs-you");
    assert_eq!(world.row(&["edit", "t", "--no-strict"], 0)["verdict"], "claimed");
    assert_has(&world.fleet(&["run"]).exits(0).stdout, "doubt    open: it changed");
}

#[test]
fn a_verify_that_is_killed_in_its_clean_checkout_leaves_nothing() {
    let world = project("strict = true");
    let slow = "case $PWD in */.merging-*) echo $$ > ~/pid; exec sleep 600;; esac";
    world.spawn(
        "t",
        "touch test_a.sh; git add .; git commit -qm a; echo FLEET_WORKER_DONE: a",
        &["--check", slow],
    );
    world.rest("t", 0);
    let mut verify = world.start(&["verify", "t"]);
    eventually("the second run", || world.read_so_far("pid").ends_with('\n'));
    verify.kill().unwrap();
    verify.wait().unwrap();
    assert_eq!(world.status("t")["verdict"], "claimed");
    assert_eq!(world.sh("git worktree list | wc -l").trim(), "2");
    assert!(!crate::support::is_running(world.read("pid").trim()));
}
