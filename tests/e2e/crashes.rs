//! A crash at one chosen instant. The soak chooses them at random.

use crate::support::{Text, World, eventually, is_running};

const STUBBORN: &str = "(trap '' HUP TERM; exec sleep 600) >/dev/null 2>&1 & echo $! > ~/tool";

#[test]
fn a_killed_host_is_lost_and_leaves_no_process() {
    let world = World::new();
    world.tmux(&["new-session", "-d", "cat", ";", "set", "-g", "remain-on-exit", "on"]);
    world.spawn("t", &format!("echo $$ > ~/agent; {STUBBORN}; gate never"), &[]);
    eventually("the tool runs", || world.read_so_far("tool").ends_with('\n'));
    let waiter = world.start(&["wait"]);
    world.kill(&world.host_pid("t"));
    eventually("the agent has ended", || !is_running(&world.read_so_far("agent")));

    assert_eq!(waiter.wait_with_output().unwrap().status.code(), Some(4));
    assert_eq!(world.status("t")["state"], "lost");
    assert!(!is_running(&world.read("tool")));
    assert_eq!(world.tmux(&["list-panes", "-a"]).lines().count(), 1);
}

#[test]
fn a_new_servers_pane_with_the_same_id_is_left_alone() {
    let world = World::new();
    let pane = world.spawn("t", "gate never", &[])["pane"].take();
    world.kill(&world.tmux(&["display", "-p", "#{pid}"]));
    assert_eq!(world.tmux(&["new-session", "-d", "-P", "-F", "#{pane_id}", "cat > ~/typed"]), pane);
    world.reaches("t", "lost");
    world.row(&["keys", "t", "Enter"], 3);
    world.row(&["retire", "t", "--abandon"], 0);
    assert_eq!(world.tmux(&["list-panes", "-a", "-F", "#{pane_id}"]), pane);
    assert_eq!(world.read("typed"), "");
}

#[test]
fn a_reply_that_a_command_agent_gives_as_it_is_ended_does_not_count() {
    let world = World::new();
    let on_term = "echo FLEET_WORKER_DONE: cut short | fleet reply; exit";
    world.spawn("t", &format!("trap '{on_term}' TERM; touch ~/ready; gate never"), &[]);
    eventually("it is at work", || world.home.join("ready").exists());
    assert_ne!(world.row(&["settle", "t", "--force"], 0)["state"], "done");
}

#[test]
fn a_spawn_killed_in_its_checkout_is_undone_by_the_next_command() {
    let world = World::new();
    world.sh("printf '#!/bin/sh\\necho $$ > ~/hook; exec sleep 600' > .git/hooks/post-checkout; chmod +x .git/hooks/post-checkout");
    let mut spawn = world.start(&["spawn", "t", "--agent", "shell", "--prompt", "true"]);
    eventually("the hook runs", || world.read_so_far("hook").ends_with('\n'));
    assert_eq!(world.status("t")["state"], "running");
    spawn.kill().and_then(|()| spawn.wait()).unwrap();
    world.assert_no_trace();
    assert!(!is_running(&world.read("hook")));
}

#[test]
fn a_retire_killed_after_it_moved_the_worktree_is_finished_by_the_next_command() {
    let world = World::new();
    world.sh("echo .env >> .git/info/exclude");
    let worktree = world.checked("t");
    std::fs::write(worktree.join(".env"), "secret").unwrap();
    // Holding the repository's lock stops the retire just short of its end.
    let lock =
        std::fs::File::open(world.sh("ls ~/.local/state/fleet/repos/*.lock | grep -v waiting"))
            .unwrap();
    lock.lock().unwrap();
    let mut retire = world.start(&["retire", "t"]);
    eventually("the worktree has moved", || !worktree.exists());
    retire.kill().and_then(|()| retire.wait()).unwrap();
    lock.unlock().unwrap();

    let row = world.row(&["report"], 0);
    assert_eq!(row["state"], "retired");
    assert_eq!(world.read(format!("{}/.env", (&row["archive"]).text())), "secret");
    assert_eq!(
        world.sh("git worktree list | sed 1d; find ~/.local/share/fleet/worktrees -mindepth 2"),
        ""
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_a_clear_error_and_the_ledger_stays_whole() {
    use crate::support::{WORK, assert_has};

    let world = World::new();
    let script = format!(
        "mount -t tmpfs -o size=2m none ~/.local/state
        fleet spawn t --agent shell --prompt \"gate go; {}\"
        cat /dev/zero > ~/.local/state/filler 2>/dev/null || true
        fleet send t true --json > ~/send || true
        fleet spawn u --agent shell --prompt true --json > ~/spawn || true
        rm ~/.local/state/filler; touch ~/gate-go
        fleet wait --verify --timeout 90s --json > ~/wait
        fleet doctor > ~/doctor
        fleet retire t",
        WORK.replace('$', "\\$")
    );
    let script = world.write("full.sh", script);
    world.sh(&format!("mkdir -p ~/.local/state; unshare --mount --map-root-user sh -e {script}"));
    for refused in ["send", "spawn"] {
        assert_has(&world.read(refused), r#""code":"disk_full""#);
    }
    assert_has(&world.read("wait"), r#""verdict":"checked""#);
    assert_has(&world.read("doctor"), "ok       ledger");
    assert_eq!(world.sh("git branch --format='%(refname:short)' --list 'fleet/*'"), "fleet/t");
}

/// macOS shows fleet no variable of the system's own programs, which removing the variable imitates.
#[test]
fn a_killed_hosts_orphans_are_ended_though_they_do_not_name_their_owner() {
    let world = World::new();
    world.spawn(
        "t",
        &format!("env -u FLEET_OWNER sh -c \"{}\"; gate never", STUBBORN.replace('$', "\\$")),
        &[],
    );
    eventually("the tool runs", || world.read_so_far("tool").ends_with('\n'));
    world.kill(&world.host_pid("t"));
    assert_eq!(world.status("t")["state"], "lost");
    assert!(!is_running(&world.read("tool")));
}
