//! Where panes go, what they are given, and what text may never do in them.

mod hooks;

use crate::support::{Text, WORK, World, assert_has, eventually, is_running};

#[test]
fn inside_tmux_a_worker_gets_a_window_in_the_callers_session_without_focus() {
    let mut world = World::new();
    world.tmux(&["new-session", "-d", "-s", "other", "cat"]);
    let pane = world.tmux(&[
        "new-session",
        "-d",
        "-s",
        "mine",
        "-n",
        "editor",
        "-P",
        "-F",
        "#{pane_id}",
        "cat",
    ]);
    world.tmux(&["new-session", "-d", "-s", "newest", "cat"]);
    world.env.insert("TMUX".into(), world.tmux(&["display", "-p", "#{socket_path},#{pid},0"]));
    world.env.insert("TMUX_PANE".into(), pane);
    let windows =
        || world.tmux(&["list-windows", "-t", "=mine", "-F", "#{window_active} #{window_name}"]);

    world.spawn("文档", "gate go; echo $TMUX_PANE; echo 'FLEET_WORKER_BLOCKED: x'", &[]);
    assert_eq!(windows(), "1 editor\n0 文档 [running]");
    world.open_gate("go");
    let row = world.rest("文档", 4);
    assert!((&row["reply"]).text().starts_with(&format!("{}\n", (&row["pane"]).text())));
    eventually("the window shows the state", || windows() == "1 editor\n0 文档 [blocked]");
    world.fleet(&["attach", "文档"]).exits(0);
    assert_eq!(windows(), "0 editor\n1 文档 [blocked]");
}

#[test]
fn outside_tmux_workers_share_a_detached_session_that_attach_opens() {
    let world = World::with_repo_at("my.app:1");
    world.spawn("a", "echo first-pane", &[]);
    world.spawn("b", "echo second-pane", &[]);
    assert_has(
        &world.tmux(&["list-sessions", "-F", "#{session_windows} #{session_name}"]),
        "2 fleet-my-app-1-",
    );
    assert_has(&world.fleet(&["attach", "b"]).exits(0).stdout, "attach-session");

    let terminal = |args: &[&str]| world.tmux(&[&["-L", "terminal"], args].concat());
    terminal(&["new-session", "-d", "fleet attach b"]);
    eventually("the pane shows", || terminal(&["capture-pane", "-p"]).contains("second-pane"));
    terminal(&["kill-server"]);
}

#[test]
fn a_worker_gets_the_callers_environment_and_no_secret_is_kept() {
    let mut world = World::new();
    for (name, value) in
        [("SECRET", "s3cr3t-value"), ("CLAUDE_CODE_CHILD_SESSION", "1"), ("GIT_DIR", "/nowhere")]
    {
        world.env.insert(name.into(), value.into());
    }
    world.env.insert("LARGE".into(), "x".repeat(100_000));
    world.spawn(
        "t",
        "echo ${#SECRET} ${#LARGE} $FLEET_TASK $FLEET_ROLE. $CLAUDE_CODE_CHILD_SESSION$GIT_DIR",
        &[],
    );
    assert_eq!(world.rest("t", 4)["reply"], "12 100000 t build.");
    assert!(!world.tmux(&["show-environment", "-g"]).contains("s3cr3t"));
    assert_eq!(world.sh("grep -rlD skip s3cr3t ~/.local || true"), "");
    assert_has(&world.sh("ls -ld ~/.local/state/fleet"), "drwx------");
}

#[test]
fn text_stays_text() {
    let world = World::with_repo_at("a #(touch ~owned) $(touch owned) 'é';");
    let brief = "printf 'FLEET_WORKER_DONE: \\033]2;pwned\\007\\033[2J #(touch owned) $(touch owned)'\n# {{ x }} `y` \"z\" ';--";
    let row = world.spawn("t", brief, &[]);
    assert!(
        world.read(format!("{}/.fleet-brief.md", (&row["worktree"]).text())).starts_with(brief)
    );
    assert_has(&world.rest("t", 0)["summary"], "\x1b]2;pwned");
    for command in [&["status"][..], &["wait"], &["read", "t"], &["events"]] {
        let shown = world.fleet(command).exits(0).stdout;
        assert_has(&shown, "#(touch owned) $(touch owned)");
        assert!(!shown.contains(['\x1b', '\x07']), "{shown:?}");
    }
    assert_eq!(world.sh("find ~ -name owned"), "");
}

#[test]
fn settle_ends_an_idle_worker_and_all_that_it_started() {
    let world = World::new();
    let stubborn = "(trap '' HUP TERM; exec sleep 600) >/dev/null 2>&1 & echo $! > ~/pid";
    world.spawn("t", &format!("{stubborn}; gate go; {WORK}"), &[]);
    assert_has(&world.row(&["settle", "t"], 3)["reason"], "running");
    world.open_gate("go");
    world.rest("t", 0);

    let row = world.row(&["settle", "t"], 0);
    assert_eq!((&row["state"], &row["alive"]), (&"done".into(), &false.into()));
    assert!(!is_running(&world.read("pid")));
    assert_eq!(world.tmux(&["list-panes", "-a"]), "");
    assert!(world.worktree("t").join("t.txt").exists());
    assert_eq!(world.row(&["read", "t"], 0)["reply"], "FLEET_WORKER_DONE: worked");
}

#[test]
fn a_command_agent_that_exits_is_done_or_lost_by_whether_it_replied() {
    let world = World::new();
    world.configure(
        "[agents.once]\ncommand = ['sh', '-c', 'echo FLEET_WORKER_DONE: once | fleet reply']\n\
         [agents.dies]\ncommand = ['sh', '-c', 'echo out of memory; exit 7', '{prompt}']",
    );
    world.fleet(&["spawn", "dies", "--agent", "dies", "--prompt", "x"]).exits(0);
    let row = world.rest("dies", 4);
    assert_eq!(
        [&row["state"], &row["summary"]],
        ["lost", "dies exited with code 7 in mid-turn: out of memory"]
    );

    world.fleet(&["spawn", "once", "--agent", "once", "--prompt", "x"]).exits(0);
    eventually("it has exited", || world.status("once")["alive"] == false);
    assert_eq!(world.rest("once", 0)["summary"], "once");
}

#[test]
fn keys_reach_a_command_agent_whose_reply_is_then_a_persons_turn() {
    let world = World::new();
    world.spawn("t", "true", &[]);
    world.rest("t", 4);
    world.fleet(&["keys", "t", "p", "w", "d", ";", "Enter"]).exits(0);
    eventually("it has replied", || world.status("t")["turn"] == 2);
    let row = world.rest("t", 4);
    assert_eq!(row["reply"], row["worktree"]);
    assert!(row["reply_to"].is_null());
}
