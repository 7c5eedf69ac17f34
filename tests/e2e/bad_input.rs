//! Each mistake gets a clear error with a hint, and leaves nothing behind.

use crate::support::{World, assert_has};

#[track_caller]
fn fails(world: &World, args: &[&str], code: &str, cause: &str) {
    let error = &world.json(args, if code == "usage" { 2 } else { 1 })["error"];
    assert_eq!(error["code"], code, "{error}");
    assert_has(&error["message"], cause);
    assert!(error["hint"].is_string(), "{error}");
}

fn spawn<'a>(name: &'a str, flags: &[&'a str]) -> Vec<&'a str> {
    [&["spawn", name, "--agent", "shell", "--prompt", "true"], flags].concat()
}

#[test]
fn outside_a_repository_or_before_its_first_commit() {
    let world = World::new();
    world.sh("rm -rf .git");
    fails(&world, &spawn("t", &[]), "not_a_repository", "no repository");
    fails(&world, &["status"], "not_a_repository", "no repository");
    world.sh("git init -q");
    fails(&world, &spawn("t", &[]), "no_commits", "no commit");
    world.assert_no_trace();
}

#[test]
fn names_briefs_and_flags() {
    let world = World::new();
    for name in ["", "a b", "feature/x", "#(touch x)", "a..b", &"n".repeat(65)] {
        fails(&world, &spawn(name, &[]), "invalid_name", "cannot name a task");
    }
    let blank = world.write("blank.md", " \r\n");
    let binary = world.write("binary.md", b"\xff\x00\x80");
    for (brief, cause) in [
        ("missing.md", "No such file"),
        (&blank, "is empty"),
        (&binary, "not UTF-8"),
        (".", "directory"),
    ] {
        fails(&world, &["spawn", "t", "--agent", "shell", "--brief", brief], "bad_input", cause);
    }
    fails(&world, &["spawn", "t", "--prompt", ""], "bad_input", "is empty");
    fails(
        &world,
        &["spawn", "t", "--prompt", "x", "--agent", "nobody"],
        "bad_input",
        "no agent named",
    );
    fails(&world, &spawn("t", &["--base", "nowhere"]), "unknown_base", "nowhere");
    fails(&world, &spawn("t", &["--base=--all"]), "unknown_base", "--all");
    fails(&world, &spawn("t", &["--branch", "main"]), "branch_in_use", "main");
    fails(&world, &spawn("t", &["--branch", "a b"]), "bad_input", "branch name");
    fails(&world, &spawn("t", &["--branch", "main/x"]), "git", "main");
    fails(&world, &spawn("t", &["--check", " "]), "bad_input", "never fail");
    fails(&world, &spawn("t", &["--scope", "../x"]), "bad_input", "not inside");
    fails(&world, &spawn("t", &["--push"]), "bad_input", "no remote");
    fails(&world, &["spawn", "t"], "usage", "--brief");
    fails(&world, &["spawn", "t", "--prompt", "x", "--permission-mode", "yolo"], "usage", "yolo");
    fails(&world, &["retire", "--abandon"], "usage", "NAME");
    fails(&world, &["wait", "--timeout", "soon"], "usage", "length of time");
    fails(&world, &["wait", "nobody"], "unknown_task", "nobody");
    fails(&world, &["reply"], "not_a_worker", "command agent");
    world.assert_no_trace();
}

#[test]
fn a_name_in_use() {
    let world = World::new();
    world.spawn("t", "true", &[]);
    fails(&world, &spawn("t", &[]), "name_in_use", "exists");
    assert_eq!(world.sh("git branch --list 'fleet/*' | wc -l").trim(), "1");
}

#[test]
fn a_missing_tmux_or_agent() {
    let mut world = World::new();
    let path = world.env["PATH"].clone();
    world.sh("mkdir ~/few; ln -s $(command -v git) $(command -v sh) ~/few");
    world.env.insert("PATH".into(), world.home.join("few").display().to_string());
    fails(&world, &spawn("t", &[]), "missing_program", "tmux is not installed");
    fails(&world, &["spawn", "t", "--prompt", "x"], "missing_program", "neither claude nor codex");
    fails(
        &world,
        &["spawn", "t", "--prompt", "x", "--agent", "codex"],
        "missing_program",
        "codex is not",
    );
    world.env.insert("PATH".into(), path);
    world.assert_no_trace();
}

#[test]
fn a_pane_that_cannot_open_undoes_the_spawn() {
    let world = World::new();
    world.sh("printf '#!/bin/sh\\ncase $* in *version*) echo 3.4; exit 0;; esac; echo no more ptys >&2; exit 1' > ~/bin/tmux; chmod +x ~/bin/tmux");
    assert_has(&world.fleet(&spawn("t", &[])).exits(1).stderr, "no more ptys");
    world.sh("rm ~/bin/tmux");
    world.assert_no_trace();
    assert_eq!(world.spawn("t", "true", &[])["branch"], "fleet/t");
}

#[test]
fn an_unknown_key_is_named_with_its_file_line_and_nearest_key() {
    let world = World::new();
    world.configure("push = false\nchekcs = []");
    fails(
        &world,
        &spawn("t", &[]),
        "bad_config",
        "config.toml, line 2: unknown key `chekcs`; the nearest is `checks`",
    );
    world.configure("");
    world.write("app/.fleet.toml", "\n\n[permissions]\nclaude = 'bypassPermissions'");
    fails(&world, &spawn("t", &[]), "bad_config", ".fleet.toml, line 3: unknown key `permissions`");
    for (text, hint) in
        [("agent = 'codex'", "move it to your own config.toml"), ("agnet = 1", "the keys allowed")]
    {
        world.write("app/.fleet.toml", text);
        assert_has(&world.json(&spawn("t", &[]), 1)["error"]["hint"], hint);
    }
    world.assert_no_trace();
}

#[test]
fn a_newer_ledger_is_refused_untouched() {
    let world = World::new();
    world.fleet(&["status"]).exits(0);
    let ledger = world.home.join(".local/state/fleet/ledger.sqlite");
    rusqlite::Connection::open(&ledger).unwrap().pragma_update(None, "user_version", 999).unwrap();
    let before = std::fs::read(&ledger).unwrap();
    fails(&world, &spawn("t", &[]), "newer_format", "format 999");
    assert_eq!(std::fs::read(&ledger).unwrap(), before);
}
