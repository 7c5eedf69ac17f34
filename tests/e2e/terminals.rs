//! tmux servers that are nothing like a fresh one.

use crate::support::{WORK, World, eventually};

#[test]
fn an_old_server_with_its_own_settings_shell_and_environment() {
    let mut world = World::new();
    world.write(
        ".tmux.conf",
        "set -g base-index 7\nset -g pane-base-index 3\nset -g renumber-windows on\nset -g remain-on-exit on\n\
         set -g default-shell /usr/bin/false\nset -g default-command 'exit 1'\nset -g exit-empty off\nset -g destroy-unattached on\n\
         set -g no-such-option on\n",
    );
    world.sh("STALE=server FLEET_HOME=/nowhere CLAUDE_CODE_CHILD_SESSION=1 PATH=$PATH:/old tmux start-server");
    world.env.insert("LANG".into(), "C".into());
    world.env.insert("FRESH".into(), "caller".into());

    world.spawn(
        "tâche",
        &format!("echo \"$FRESH$STALE$CLAUDE_CODE_CHILD_SESSION é\" | tee /dev/tty; {WORK}"),
        &[],
    );
    assert_eq!(world.row(&["wait", "--verify"], 0)["reply"], "caller é\nFLEET_WORKER_DONE: worked");
    assert!(world.fleet(&["read", "tâche", "--screen"]).stdout.contains("caller é"));
    eventually("the window is named", || {
        world.tmux(&["list-windows", "-a", "-F", "#I #W"]) == "7 tâche [done]"
    });
    world.fleet(&["send", "tâche", "echo FLEET_WORKER_DONE: again"]).exits(0);
    assert_eq!(world.rest("tâche", 0)["summary"], "again");
    world.row(&["retire", "--all"], 0);
    assert_eq!(world.tmux(&["list-panes", "-a"]), "");
}

#[test]
fn a_stale_tmux_variable_falls_back_to_a_detached_session() {
    let mut world = World::new();
    let socket = world.tmux(&["new-session", "-d", "-P", "-F", "#{socket_path}", "cat"]);
    world.env.insert("TMUX".into(), format!("{socket},1,9"));
    world.env.insert("TMUX_PANE".into(), "%99".into());
    world.checked("t");
    assert_eq!(world.tmux(&["list-sessions"]).lines().count(), 2);
}

#[test]
fn a_worker_that_inherits_fleet_home_finds_the_same_state() {
    let mut world = World::new();
    world.sh("mkdir ~/moved; mv ~/.config/fleet/config.toml ~/moved");
    world.env.insert("FLEET_HOME".into(), "../moved".into());
    world.spawn("t", "fleet status t | grep -c running", &[]);
    assert_eq!(world.rest("t", 4)["reply"], "1");
    assert!(
        world.worktree("t").starts_with(world.home.join("moved"))
            && !world.home.join(".local").exists()
    );
}
