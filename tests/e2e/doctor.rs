mod probe;

use serde_json::Value;

use crate::support::{Text, WORK, World, assert_has, eventually, is_running};

fn about(report: &Value, subject: &str) -> String {
    let findings =
        report["findings"].as_array().unwrap().iter().filter(|it| it["subject"] == subject);
    findings
        .map(|it| {
            format!("{}: {} ({})\n", (&it["status"]).text(), (&it["detail"]).text(), it["remedy"])
        })
        .collect()
}

#[test]
fn it_reports_versions_and_sign_ins() {
    let world = World::new().with_agents();
    let report = world.json(&["doctor"], 0);
    assert!(
        report["findings"].as_array().unwrap().iter().all(|finding| finding["status"] == "ok"),
        "{report}"
    );
    assert_has(&about(&report, "claude"), "2.1.358");

    world.write(".codex/config.toml", "");
    let signed_out = world.sh("cd /; unset ANTHROPIC_API_KEY; fleet doctor");
    assert_has(&signed_out, "not signed in\n         to fix it: claude auth login");
    assert_has(&signed_out, "to fix it: codex login");
}

#[test]
fn it_names_every_problem_at_once() {
    let world = World::new();
    world.configure("pussh = true");
    world.write(
        ".local/state/fleet/ledger.sqlite",
        "not a database, though long enough to be taken for one".repeat(9),
    );
    world.sh("printf '#!/bin/sh\\necho 3.0a' > ~/bin/tmux; chmod +x ~/bin/tmux");
    let report = world.json(&["doctor"], 3);
    world.sh("rm ~/bin/tmux");
    assert_has(&about(&report, "tmux"), "problem: tmux 3.0a is too old");
    assert_has(&about(&report, "configuration"), "the nearest is `push`");
    assert_has(&about(&report, "ledger"), "move it aside");
    assert_has(&about(&report, "claude"), "warning: not installed");
}

#[test]
fn fix_clears_only_what_is_safe() {
    let world = World::new();
    world.sh("echo .env >> .git/info/exclude");
    let archives = [("old", &[][..]), ("given-up", &["--abandon"])].map(|(name, flags)| {
        world.sh_in(&world.checked(name), "touch .env");
        world.home.join((&world.row(&[&["retire", name], flags].concat(), 0)["archive"]).text())
    });
    world.spawn("checking", WORK, &["--check", "echo $$ > ~/check; exec sleep 600"]);
    let mut verify = world.start(&["wait", "--verify"]);
    eventually("the check runs", || world.read_so_far("check").ends_with('\n'));
    verify.kill().and_then(|()| verify.wait()).unwrap();
    world.spawn("gone", "gate never", &[]);
    world.kill(&world.host_pid("gone"));
    let unknown = world.worktree("gone").with_file_name("unknown");
    std::fs::create_dir(&unknown).unwrap();

    assert!(!about(&world.json(&["doctor"], 0), "leftovers").contains("retention"));
    world.configure("retention = '0s'");
    let report = world.json(&["doctor"], 0);
    assert_has(&about(&report, "checking"), "1 program outlived");
    assert_has(&about(&report, "gone"), "fleet resume gone");
    assert_has(&about(&report, "leftovers"), "unknown belongs to no task");
    assert!(is_running(&world.read("check")) && archives[0].exists());

    assert_has(
        &about(&world.json(&["doctor", "--fix"], 0), "leftovers"),
        "fixed: the logs and archives of 2 retired tasks",
    );
    assert!(!is_running(&world.read("check")) && !archives[0].exists());
    assert!(archives[1].join(".env").exists() && unknown.exists());
    assert_has(&world.sh("git for-each-ref refs/fleet/rescue"), "given-up");
    assert_eq!(world.status("checking")["alive"], true);
}

#[test]
fn a_task_whose_repository_is_gone_is_written_off_only_with_its_worktree() {
    let world = World::new();
    let worktree = world.checked("t");
    world.row(&["settle", "t"], 0);
    world.sh("rm -rf .git");
    assert_has(&about(&world.json(&["doctor", "--fix"], 0), "t"), "move it back");
    std::fs::remove_dir_all(worktree).unwrap();
    assert_has(&about(&world.json(&["doctor", "--fix"], 0), "t"), "fixed");
    assert_eq!(world.json(&["status", "--global"], 0)["tasks"], serde_json::json!([]));
}

#[test]
fn a_retention_with_no_unit_deletes_nothing() {
    let world = World::new();
    world.checked("t");
    let archive = world.row(&["retire", "t"], 0)["archive"].take();
    for value in ["0", "'0'", "0.001"] {
        world.configure(&format!("retention = {value}"));
        assert_has(&about(&world.json(&["doctor", "--fix"], 0), "retention"), "no unit");
        assert!(std::path::Path::new(archive.as_str().unwrap()).exists());
    }
}
