//! The user's tmux hooks, which run after fleet's commands as they do after the user's own.

use crate::support::{Agent, World, eventually};

/// The hooks that follow a command which fleet uses, and those that follow what it causes.
const HOOKS: [&str; 19] = [
    "after-capture-pane",
    "after-copy-mode",
    "after-display-message",
    "after-kill-pane",
    "after-list-panes",
    "after-new-session",
    "after-new-window",
    "after-paste-buffer",
    "after-rename-window",
    "after-select-pane",
    "after-select-window",
    "after-send-keys",
    "after-set-buffer",
    "after-set-option",
    "after-split-window",
    "pane-exited",
    "session-created",
    "window-linked",
    "window-renamed",
];

fn with_hooks(world: World, hooks: &[&str], command: &str) -> World {
    let lines: String =
        hooks.iter().map(|it| format!("set-hook -g {it} {{ {command} }}\n")).collect();
    world.write(".tmux.conf", lines);
    world
}

/// The names of all windows. The tests' own questions must not set off a hook that blocks.
fn windows(world: &World) -> String {
    world.tmux(&["list-windows", "-a", "-F", "#{window_name}"])
}

/// Takes two tasks from spawn to settle. The first creates the session, and the second a window.
#[track_caller]
fn tasks_run_to_their_end(world: &World) {
    for name in ["first", "second"] {
        world.spawn(name, "echo FLEET_WORKER_DONE: one", &[]);
        assert_eq!(world.rest(name, 0)["summary"], "one");
    }
    world.fleet(&["send", "second", "echo FLEET_WORKER_DONE: two"]).exits(0);
    let row = world.rest("second", 0);
    assert_eq!((&row["summary"], &row["turn"]), (&"two".into(), &2.into()));
    assert!(!world.fleet(&["read", "second", "--screen"]).exits(0).stdout.contains("hook"));
    world.fleet(&["attach", "second"]).exits(0);
    eventually("the window shows the state", || windows(world).contains("second [done]"));
    world.fleet(&["settle", "--all"]).exits(0);
    eventually("no label is left", || !windows(world).contains('['));
    // The world lists the panes as it cleans up. The server may have ended with its last pane.
    world.try_tmux(&["set-hook", "-gu", "after-list-panes"]);
}

#[test]
fn hooks_that_fail_print_or_want_a_client_change_nothing() {
    for command in [
        "command-prompt -p name: 'rename-window %%'",
        "run-shell 'echo from a hook; exit 1'",
        "select-window -t no-such-window",
        "display-message -p 'from a hook'",
    ] {
        tasks_run_to_their_end(&with_hooks(World::new(), &HOOKS, command));
    }
}

#[test]
fn hooks_that_never_return_hold_nothing_up() {
    // These two come before the command that fleet waits for, so fleet has to wait for them.
    let is_waited_for = |hook: &&str| ["after-copy-mode", "after-display-message"].contains(hook);
    let hooks: Vec<_> = HOOKS.into_iter().filter(|hook| !is_waited_for(hook)).collect();
    let block = "run-shell 'while [ -e ~/.tmux.conf ]; do sleep 0.2; done'";
    let world = with_hooks(World::new(), &hooks, block);
    tasks_run_to_their_end(&world);
    // This lets the hooks end.
    std::fs::remove_file(world.home.join(".tmux.conf")).unwrap();
}

#[test]
fn a_hook_that_asks_the_attached_user_for_a_name_is_not_waited_for() {
    let world = World::new();
    world.tmux(&["new-session", "-d", "-s", "mine", "-n", "editor", "cat"]);
    let terminal = |args: &[&str]| world.tmux(&[&["-L", "terminal"], args].concat());
    terminal(&["new-session", "-d", "env -u TMUX tmux attach -t mine"]);
    eventually("the user is attached", || !world.tmux(&["list-clients"]).is_empty());
    world.tmux(&["set-hook", "-g", "after-new-session", "command-prompt 'rename-window %%'"]);
    world.tmux(&["set-hook", "-g", "after-new-window", "command-prompt 'rename-window %%'"]);
    tasks_run_to_their_end(&world);
    terminal(&["send-keys", "Escape"]);
    terminal(&["kill-server"]);
    assert_eq!(windows(&world), "editor");
}

#[test]
fn hooks_that_split_or_rename_the_window_leave_no_label_behind() {
    for (hooks, command) in [
        (&["after-new-session", "after-new-window"][..], "split-window cat"),
        (&["window-linked"], "split-window -d cat"),
        (&["after-new-session", "after-new-window"], "rename-window mine ; rename-session work"),
    ] {
        tasks_run_to_their_end(&with_hooks(World::new(), hooks, command));
    }
}

#[test]
fn a_window_that_outlives_a_killed_worker_loses_its_label() {
    let world = World::new();
    world.write(".tmux.conf", "set -g automatic-rename off");
    world.spawn("t", "gate never", &[]);
    world.tmux(&["split-window", "-t", &world.pane("t"), "cat", "-"]);
    assert_eq!(windows(&world), "t [running]");
    world.kill(&world.host_pid("t"));
    world.reaches("t", "lost");
    assert_eq!(windows(&world), "cat");
}

#[test]
fn a_pane_that_is_moved_to_the_users_window_does_not_rename_it() {
    let world = World::new();
    world.tmux(&["new-session", "-d", "-s", "mine", "-n", "editor", "cat"]);
    world.spawn("t", "gate go; echo FLEET_WORKER_DONE: one", &[]);
    world.tmux(&["join-pane", "-s", &world.pane("t"), "-t", "=mine:"]);
    world.open_gate("go");
    world.rest("t", 0);
    world.fleet(&["settle", "t"]).exits(0);
    assert_eq!(windows(&world), "editor");
}

#[test]
fn what_a_hook_types_for_a_shell_does_not_reach_the_agent() {
    let typing = "send-keys 'echo FLEET_WORKER_BLOCKED: typed' Enter";
    let world = with_hooks(World::new(), &["after-new-session", "after-new-window"], typing);
    tasks_run_to_their_end(&world);
}

#[test]
fn a_real_agent_is_followed_under_hooks_that_print_and_fail() {
    let command = "display-message -p 'from a hook' ; select-window -t no-such-window";
    let world = with_hooks(World::new().with_agents(), &HOOKS, command);
    world.spawn_real(Agent::Claude, "t", "say: FLEET_WORKER_DONE: one", &[]);
    world.rest("t", 0);
    world.fleet(&["send", "t", "say: FLEET_WORKER_DONE: two"]).exits(0);
    assert_eq!(world.rest("t", 0)["summary"], "two");
    assert_eq!(world.model().files_asked_for(), [".fleet-brief.md", ".fleet-followup-1.md"]);
    // The world lists the panes as it cleans up.
    world.tmux(&["set-hook", "-gu", "after-list-panes"]);
}
