//! A person in a task's worktree: `fleet path`, `fleet shell`, splits and further panes.

use crate::support::{World, assert_has, eventually};

#[test]
fn a_command_runs_in_the_worktree_with_the_tasks_ports_and_gives_its_exit_code() {
    let world = World::new();
    world.built("t", "put a a", &[]);
    let (worktree, port) = (world.worktree("t"), world.status("t")["port"].clone());
    assert_eq!(world.fleet(&["path", "t"]).exits(0).stdout, format!("{}\n", worktree.display()));
    let ran = world.fleet(&[
        "shell",
        "t",
        "--",
        "sh",
        "-c",
        "echo $(pwd -P) $FLEET_TASK $FLEET_PORT \"$0\"; exit 7",
        "$x y",
    ]);
    assert_eq!(ran.exits(7).stdout, format!("{} t {port} $x y\n", worktree.display()));
    assert_eq!(
        world.fleet(&["shell", "--json", "t", "--", "sh", "-c", "echo x; exit 9"]).exits(9).json()
            ["tasks"][0]["exit_code"],
        9
    );
    assert_has(&world.fleet(&["shell", "t", "--", "npm test"]).exits(127).stderr, "separate words");
    assert_eq!(world.sh("echo 'cat a' | SHELL=sh fleet shell t 2>/dev/null").trim(), "a");

    // The person in the shell is the user, and may do what a worker may not.
    world.fleet(&["shell", "t", "--", "fleet", "merge", "t"]).exits(0);
    world.row(&["retire", "t"], 0);
    assert_has(&world.fleet(&["path", "t"]).exits(1).stderr, "is retired");
}

#[test]
fn a_worker_does_not_become_the_user_by_claiming_a_shell() {
    let world = World::new();
    world.built("other", "put a a", &[]);
    world.spawn("t", "FLEET_ROLE=shell fleet merge other; a=$?; fleet shell other -- true; echo FLEET_WORKER_DONE: $a $?", &[]);
    assert_eq!(world.rest("t", 0)["summary"], "3 3");
}

#[test]
fn a_split_of_a_workers_pane_opens_in_its_worktree() {
    let world = World::with_repo_at("it's #(a) repo");
    world.spawn("t", "echo FLEET_WORKER_DONE: x", &[]);
    world.rest("t", 0);
    let pane = world.pane("t");
    let ask = |pane: &str, format: &str| world.tmux(&["display-message", "-p", "-t", pane, format]);
    assert_eq!(ask(&pane, "#{session_path}"), world.repo.to_str().unwrap());
    // The first folder is what tmux's own keys use, and the second what many people bind them to.
    for (folder, expected) in [
        ("#{session_path}", world.worktree("t")),
        (&ask(&pane, "#{pane_current_path}").replace('#', "##"), world.worktree("t")),
        ("/", "/".into()),
    ] {
        let split = world.tmux(&[
            "split-window",
            "-d",
            "-P",
            "-F",
            "#{pane_id}",
            "-t",
            &pane,
            "-c",
            folder,
        ]);
        world.tmux(&["send-keys", "-t", &split, "pwd -P > ~/where; exit", "Enter"]);
        eventually("the pane has written", || world.read_so_far("where").ends_with('\n'));
        assert_eq!(world.sh("cat ~/where; rm ~/where").trim(), expected.to_str().unwrap());
    }
}

#[test]
fn further_panes_start_after_set_up_and_end_with_the_worker() {
    let world = World::new();
    world.write("app/.fleet.toml", "setup = ['touch ~/ready']\npanes = ['test -e ~/ready && echo $$ $FLEET_PORT $PWD > ~/server; exec sleep 600', 'echo oops; exit 3']");
    let port = world.spawn("t", "echo FLEET_WORKER_DONE: x", &[])["port"].clone();
    world.rest("t", 0);
    let started_server = || {
        eventually("the pane has written", || world.read_so_far("server").ends_with('\n'));
        let line = world.sh("cat ~/server; rm ~/server");
        let (pid, rest) = line.trim().split_once(' ').unwrap();
        assert_eq!(rest, format!("{port} {}", world.worktree("t").display()));
        pid.to_owned()
    };
    let panes = || {
        world
            .try_tmux(&["list-panes", "-a", "-F", "#{pane_id} #{window_name}"])
            .stdout
            .lines()
            .filter(|it| it.contains(" t "))
            .map(|it| it.split(' ').next().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    let has_ended =
        |pid: &str| world.sh(&format!("ps -o stat= -p {pid} | grep -v Z || true")).is_empty();

    let pid = started_server();
    assert_eq!(panes().len(), 3);
    eventually("the failure shows", || {
        world.tmux(&["capture-pane", "-p", "-t", &panes()[2]]).contains("exit code 3")
    });
    world.row(&["settle", "t"], 0);
    eventually("the panes end", || panes().is_empty() && has_ended(&pid));

    world.row(&["resume", "t"], 0);
    let pid = started_server();
    world.kill(&world.host_pid("t"));
    eventually("the worker is gone", || !world.status("t")["alive"].as_bool().unwrap());
    world.row(&["retire", "t", "--abandon"], 0);
    eventually("the panes end", || panes().is_empty() && has_ended(&pid));
    assert_eq!(world.status("t")["state"], "retired");
}
