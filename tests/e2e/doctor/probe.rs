//! `fleet doctor --probe`, and what `spawn` and `run` make of an agent's release.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;

use serde_json::Value;

use crate::support::{Text, World, assert_has, eventually, is_running};

const SUGGESTION: &str = "`fleet doctor --probe` shows what works";

/// Installs a stand-in for an agent, which prints `version` when asked, and otherwise runs `work`.
fn install(world: &World, agent: &str, version: &str, work: &str) {
    std::fs::remove_file(world.home.join("bin").join(agent)).unwrap();
    let (asked, version) = (world.home.join("asked"), world.write("version", version));
    let answer = format!("echo >> {}; exec cat {version}", asked.display());
    world.script(
        &format!("bin/{agent}"),
        &format!(
            "case \"$*\" in --version) {answer};; *'mcp list'*) echo '[]'; exit;; esac\n{work}"
        ),
    );
}

fn spawn<'a>(name: &'a str, agent: &'a str) -> [&'a str; 6] {
    ["spawn", name, "--agent", agent, "--prompt", "Work"]
}

fn statuses(probe: &Value) -> Vec<&str> {
    probe["steps"].as_array().unwrap().iter().map(|step| step["status"].as_str().unwrap()).collect()
}

#[test]
fn the_pinned_agents_pass_without_the_users_model_settings_or_tmux() {
    let world = World::new().with_agents();
    let listing = "find ~/.claude ~/.codex ~/.config -type f -exec cksum {} +";
    let before = world.sh(listing);
    let report = world.json(&["doctor", "--probe"], 0);
    for (index, agent) in ["claude", "codex"].into_iter().enumerate() {
        let probe = &report["probes"][index];
        assert_eq!([&probe["agent"], &probe["outcome"]], [agent, "works"]);
        assert_eq!(statuses(probe), ["ok"; 7]);
    }
    assert!(world.model().credentials().is_empty());
    assert_eq!(world.sh(listing), before);
    world.assert_no_trace();
    let findings = world.fleet(&["doctor"]).stdout;
    assert_eq!(findings.matches("it passed `fleet doctor --probe`").count(), 2, "{findings}");
}

#[test]
fn a_release_that_did_not_start_in_its_probe_is_refused_until_it_is_replaced() {
    let mut world = World::new();
    world.env.insert("ANTHROPIC_API_KEY".into(), "the-users-own".into());
    let seen = world.home.join("seen");
    let quit = format!("env > {}; echo 'unknown option --name'; exit 2", seen.display());
    install(&world, "claude", "9.0.0 (Claude Code)", &quit);
    let printed = world.fleet(&["doctor", "--probe", "claude"]).exits(3).stdout;
    assert_has(&printed, "claude 9.0.0, against a scripted model:\nfailed   spawn: ");
    assert_has(&printed, "skipped  resume");
    assert!(!world.read("seen").contains("the-users-own"));

    let error = &world.json(&spawn("t", "claude"), 1)["error"];
    assert_eq!(error["code"], "unsupported_release");
    assert_has(&error["message"], "unknown option --name");
    assert_has(&error["hint"], "npm install -g @anthropic-ai/claude-code");
    assert_has(&world.fleet(&["doctor"]).stdout, "fleet cannot start claude 9.0.0");
    world.assert_no_trace();

    install(&world, "claude", "9.0.1 (Claude Code)", "exec cat");
    world.fleet(&spawn("t", "claude")).exits(0);
}

#[test]
fn a_codex_that_is_too_old_is_refused_before_anything_is_made() {
    let world = World::new();
    install(&world, "codex", "codex-cli 0.155.1", "exec cat");
    let plan = |agent: &str| {
        let task = format!("[tasks.a]\nprompt = 'Work'\nagent = '{agent}'");
        world.write(format!("{agent}.toml"), task)
    };
    world.configure("reviewer = 'codex'");
    for command in [&spawn("t", "codex")[..], &["run", &plan("codex")], &["run", &plan("shell")]] {
        let printed = world.fleet(command).exits(1).stderr;
        assert_has(&printed, "fleet cannot start codex 0.155.1: it lacks --no-daemon");
        assert_has(&printed, "upgrade it: npm install -g @openai/codex");
        world.assert_no_trace();
    }
    let probe = &world.json(&["doctor", "--probe", "codex"], 3)["probes"][0];
    assert_eq!(probe["outcome"], "refused");
    assert_has(&probe["reason"], "--no-daemon");

    // Like a version manager's shim, the program's file stays the same through this upgrade.
    world.fleet(&spawn("t", "codex")).exits(1);
    world.write("version", "codex-cli 0.156.0");
    world.fleet(&spawn("t", "codex")).exits(0);
}

#[test]
fn the_probe_is_suggested_once_for_each_release_and_the_version_is_asked_once() {
    let world = World::new();
    let suggests = |name| world.fleet(&spawn(name, "claude")).exits(0).stderr.contains(SUGGESTION);
    install(&world, "claude", "9.0.0 (Claude Code)", "exec cat");
    assert_eq!(["a", "b"].map(suggests), [true, false]);
    assert_eq!(world.read("asked"), "\n");
    install(&world, "claude", "9.0.1 (Claude Code)", "exec cat");
    world.fleet(&[&spawn("c", "claude")[..], &["--dry-run"]].concat()).exits(0);
    assert_eq!(["c", "d"].map(suggests), [true, false]);
}

#[test]
fn a_run_suggests_the_probe_once_for_all_its_tasks() {
    let world = World::new();
    install(&world, "claude", "9.0.0 (Claude Code)", "exit 1");
    let tasks = "[tasks.a]\nprompt = 'Work'\n[tasks.b]\nprompt = 'Work'";
    let plan = world.write("plan.toml", format!("agent = 'claude'\n{tasks}"));
    let printed = world.fleet(&["run", &plan]).stderr;
    assert_eq!(printed.matches(SUGGESTION).count(), 1, "{printed}");
}

#[test]
fn a_program_whose_release_is_unknown_is_started() {
    let world = World::new();
    install(&world, "codex", "my-wrapper 0.1.0", "exec cat");
    for name in ["a", "b"] {
        assert!(!world.fleet(&spawn(name, "codex")).exits(0).stderr.contains(SUGGESTION));
    }
    assert_eq!(world.read("asked"), "\n");

    // A profile's wrapper may run another copy than the one on PATH.
    install(&world, "codex", "codex-cli 0.100.0", "exec cat");
    world.configure("[profiles.boxed]\nagent = 'codex'\nwrapper = ['env']");
    world.fleet(&["spawn", "c", "--profile", "boxed", "--prompt", "Work"]).exits(0);
}

#[test]
fn an_interrupted_probe_leaves_nothing_behind() {
    let world = World::new();
    let seen = world.home.join("seen");
    let hang = format!("echo \"$$ $HOME $TMUX\" > {}; exec sleep 600", seen.display());
    install(&world, "claude", "9.0.0 (Claude Code)", &hang);
    let mut probe = world.start(&["doctor", "--probe", "claude"]);
    eventually("the agent runs", || world.read_so_far("seen").ends_with('\n'));
    world.sh(&format!("kill -INT {}", probe.id()));
    assert_eq!(probe.wait().unwrap().signal(), Some(libc::SIGINT));

    let seen = world.read("seen");
    let [agent, home, tmux] = seen.split(' ').collect::<Vec<_>>()[..] else { panic!("{seen}") };
    assert!(!is_running(agent) && !Path::new(home).exists(), "{seen}");
    eventually("its tmux server has ended", || !is_running(tmux.split(',').nth(1).unwrap()));
    assert_has(&world.fleet(&spawn("t", "claude")).exits(0).stderr, SUGGESTION);
}

#[test]
fn an_agent_that_is_not_built_in_cannot_be_probed() {
    let error = &World::new().json(&["doctor", "--probe", "shell"], 2)["error"];
    assert_eq!(
        (&error["hint"]).text(),
        "use one of claude, codex, pi, copilot, opencode, gemini, grok, agy"
    );
}
