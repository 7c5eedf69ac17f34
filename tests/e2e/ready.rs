//! Worktrees that are ready to run.

use crate::support::{Text, WORK, World, assert_has, eventually, is_running};

#[test]
fn worktreeinclude_brings_the_ignored_files_that_it_names() {
    let world = World::new();
    world.sh("printf '.env*\\nsecrets/\\nbig/\\n' > .gitignore; git add .; git commit -qm ignore");
    world.sh("mkdir -p web secrets big; touch .env web/.env .env.prod secrets/:key big/x notes; chmod 600 .env; ln -s .env .env.link");
    world.write("app/.worktreeinclude", "\u{feff}.env*\r\n!.env.prod\r\nsecrets/\r\nnotes\r\n");
    let worktree = world.checked("t");
    let copied = world.sh_in(
        &worktree,
        "git ls-files -o | grep -v fleet-; ls -l .env | cut -c1-10; readlink .env.link",
    );
    assert_eq!(copied, ".env\n.env.link\nsecrets/:key\nweb/.env\n-rw-------\n.env");
}

#[test]
fn setup_runs_once_in_the_pane_before_the_agent() {
    let world = World::new();
    world.write("app/.fleet.toml", "setup = ['echo installing', 'until [ -e ~/gate-go ]; do sleep 0.02; done; echo ran >> $FLEET_SCRATCH/log']");
    world.spawn("t", "cat $FLEET_SCRATCH/log", &[]);
    world.sees("t", "installing\n");
    assert_eq!(world.status("t")["summary"], "setting up");
    world.open_gate("go");
    assert_eq!(world.rest("t", 4)["reply"], "ran");
    world.fleet(&["settle", "t"]).exits(0);
    world.fleet(&["send", "t", "cat $FLEET_SCRATCH/log"]).exits(0);
    assert_eq!(world.rest("t", 4)["reply"], "ran");
}

#[test]
fn a_failed_setup_fails_the_task_with_its_output_and_resume_tries_again() {
    let world = World::new();
    world.configure("setup = ['cat ~/mended || exit 5', 'touch ~/second']");
    world.fleet(&["spawn", "t", "--agent", "shell", "--prompt", WORK]);
    let row = world.rest("t", 4);
    assert_eq!((&row["state"], &row["turn"]), (&"failed".into(), &0.into()));
    assert_has(&row["summary"], "exited with code 5");
    assert_has(&row["summary"], "No such file");
    assert!(!world.home.join("second").exists());

    world.write("mended", "");
    world.fleet(&["resume", "t"]).exits(0);
    assert_eq!(world.rest("t", 0)["reply_to"], ".fleet-brief.md");
}

#[test]
fn a_hung_setup_yields_to_ctrl_c_and_to_abandon() {
    let world = World::new();
    world.configure("setup = ['echo $$ > ~/$FLEET_TASK; exec sleep 600']");
    for name in ["pressed", "abandoned"] {
        world.spawn(name, WORK, &[]);
        eventually("set-up runs", || world.read_so_far(name).ends_with('\n'));
    }
    world.press("pressed", &["C-c"]);
    assert_has(&world.rest("pressed", 4)["summary"], "was interrupted");
    world.row(&["retire", "abandoned", "--abandon"], 0);
    assert!(!is_running(&world.read("pressed")) && !is_running(&world.read("abandoned")));
}

#[test]
fn each_task_has_its_own_scratch_and_ports_which_its_checks_share() {
    let world = World::new();
    let show = "echo $FLEET_PORT $FLEET_SCRATCH";
    let given = ["a", "b"].map(|name| {
        world.spawn(name, &format!("{show}; {WORK}"), &["--check", show]);
        let row = world.row(&["wait", name, "--verify"], 0);
        let seen = (&row["checks"][0]["output"]).text().to_owned();
        assert!((&row["reply"]).text().starts_with(&format!("{seen}\n")));
        let (port, scratch) = seen.split_once(' ').unwrap();
        (port.parse::<u16>().unwrap(), std::path::PathBuf::from(scratch))
    });
    assert!(given[0].0.abs_diff(given[1].0) >= 10);
    world.row(&["retire", "a"], 0);
    assert!(!given[0].1.exists() && given[1].1.is_dir());
}
