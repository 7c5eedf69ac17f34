//! The short ways to start a task: with no name, with no brief, with files, and after another task.

use serde_json::json;

use crate::support::{Agent, Text, World, assert_has};

#[test]
fn a_name_is_made_up_that_no_task_or_branch_has() {
    let world = World::new();
    world.sh("git branch fleet/echo-hello-2");
    let name = |command| {
        world.row(&[command, "--agent", "shell", "--prompt", "echo the Hello"], 0)["name"].clone()
    };
    assert_eq!([name("spawn"), name("new")], ["echo-hello", "echo-hello-3"]);
    assert_eq!(world.status("echo-hello-3")["branch"], "fleet/echo-hello-3");
}

#[test]
fn on_a_terminal_the_brief_is_written_in_the_editor_and_survives_a_failed_spawn() {
    let world = World::new();
    let error = world.json(&["spawn", "t"], 2);
    assert_has(&error["error"]["hint"], "--prompt");

    world.script("editor", "echo 'echo FLEET_WORKER_DONE: typed' > \"$2\"");
    let spawn = |flags| {
        format!("TMPDIR=$HOME EDITOR='sh ~/editor --wait' fleet spawn --agent shell {flags}")
    };
    world
        .window((200, 24), &spawn("--base nowhere"))
        .shows(&["Your brief is kept"])
        .shows(&["ended with 1"]);
    assert_has(&world.sh("cat ~/fleet-brief-*.md"), "typed");
    world.window((200, 24), &spawn("t")).shows(&["t: started"]).shows(&["ended with 0"]);
    assert_eq!(world.rest("t", 0)["summary"], "typed");
    world
        .window((200, 24), "EDITOR=true fleet spawn u")
        .shows(&["is empty"])
        .shows(&["ended with 1"]);
}

#[test]
fn an_interactive_task_waits_for_a_person_and_its_work_lands() {
    let world = World::new();
    world.configure("agents.quiet.command = ['sh', '-c', 'cat']");
    let row = world.row(&["spawn", "--interactive", "--agent", "quiet"], 0);
    assert_eq!(
        (&row["name"], &row["queued"], &row["turn"]),
        (&json!("chat"), &json!(0), &json!(0))
    );
    assert_has(&world.reaches("chat", "stopped")["summary"], "talk to it");
    world.row(&["settle", "chat"], 0);
    assert_eq!(world.row(&["resume", "chat"], 0)["queued"], 0);
    world.sh_in(&world.worktree("chat"), "echo a > a; git add a; git commit -qm a");
    world.row(&["merge", "chat"], 3);
    world.row(&["merge", "chat", "--verify"], 0);
    assert_has(&world.files_in("main"), "a");
    world.row(&["rm", "chat"], 0);
}

#[test]
fn attached_files_are_copied_named_in_the_brief_and_never_committed() {
    let world = World::new();
    let [one, other] = ["a/my log.txt", "b/my log.txt"].map(|path| world.write(path, path));
    let script = r#"cat "$FLEET_SCRATCH"/attachments/* > ~/read; cp .fleet-brief.md ~/brief; git status --porcelain > ~/status; echo FLEET_WORKER_DONE: x
---"#;
    world.spawn("t", script, &["--attach", &one, "--attach", &other]);
    world.rest("t", 0);
    assert_eq!(world.read("read"), "b/my log.txta/my log.txt");
    assert_has(&world.read("brief"), "attachments/2-my log.txt`");
    assert_eq!(world.read("status"), "");

    world.sh("truncate -s 51M ~/large");
    for (path, problem) in
        [("~/missing", "No such file"), ("~/a", "not a file"), ("~/large", "50 MiB")]
    {
        let error = world.json(&["spawn", "u", "--prompt", "x", "--attach", path], 1);
        assert_has(&error["error"]["message"], problem);
    }
}

#[test]
fn a_task_starts_after_the_tasks_that_it_names_are_merged_and_has_their_work() {
    let world = World::new();
    world.built("a", "put a a", &[]);
    world.built("b", "put b b", &[]);
    let file = world.write("note", "kept");
    let script =
        "cat a b $FLEET_SCRATCH/attachments/note > ~/saw; echo FLEET_WORKER_DONE: saw\n---";
    let row = world.spawn("c", script, &["--after", "a", "--after", "b", "--attach", &file]);
    assert_eq!(((&row["state"]).text(), (&row["summary"]).text()), ("planned", "after a, b"));
    world.sh("rm ~/note");

    world.row(&["merge", "a"], 0);
    assert_has(&world.row(&["resume", "c"], 3)["reason"], "waits for b");
    assert_has(&world.row(&["send", "c", "x"], 3)["reason"], "starts once");
    assert!(!world.fleet(&["wait"]).exits(0).stdout.contains("c: planned"));
    assert_has(&world.fleet(&["merge", "b"]).exits(0).stderr, "c: started");
    world.rest("c", 0);
    assert_eq!(world.read("saw"), "a\nb\nkept");

    assert_ne!(world.spawn("d", "true", &["--after", "a"])["state"], "planned");
    world.row(&["retire", "d", "--abandon"], 0);
    for (earlier, problem) in [("d", "without being merged"), ("nobody", "nobody")] {
        let error = world.json(&["spawn", "e", "--prompt", "x", "--after", earlier], 1);
        assert_has(&error["error"]["message"], problem);
    }
}

#[test]
fn a_run_starts_and_lands_a_task_that_waits() {
    let world = World::new();
    world.built("a", "put a a", &[]);
    world.row(
        &[
            "spawn",
            "b",
            "--agent",
            "crew",
            "--after",
            "a",
            "--prompt",
            "test -e a && put b b && finish",
        ],
        0,
    );
    world.fleet(&["run", "--no-review", "--check", "true"]).exits(0);
    assert_eq!(world.sh("git show main:b").trim(), "b");
}

#[test]
fn any_command_runs_in_the_folder_that_is_named() {
    let world = World::new();
    world.spawn("t", "true", &[]);
    let repo = world.repo.display();
    assert_has(&world.sh(&format!("cd /; fleet -C '{repo}' ls")), "t ");
    assert_has(&world.sh(&format!("cd /; fleet path t -C '{repo}'")), "/t");
    assert_has(&world.json(&["-C", "/nowhere", "status"], 1)["error"]["message"], "/nowhere");
}

#[test]
fn a_word_that_is_no_command_leads_to_a_visible_one() {
    let world = World::new();
    for (word, tip) in [
        ("kill", "settle NAME --force"),
        ("stop", "fleet settle"),
        ("logs", "read NAME --all"),
        ("stauts", "fleet status"),
    ] {
        assert_has(&world.fleet(&[word]).exits(2).stderr, tip);
        assert_has(&world.json(&[word], 2)["error"]["hint"], tip);
    }
    for (word, hidden) in
        [("hots", "host"), ("hok", "hook"), ("plugn", "plugin"), ("signe", "signer")]
    {
        assert!(!world.fleet(&[word]).exits(2).stderr.contains(hidden), "{word}");
    }
    assert_has(&world.fleet(&["goal", "stat"]).exits(2).stderr, "status");
}

#[test]
fn claude_reads_an_attached_file_without_a_prompt() {
    let world = World::new().with_agents();
    let file = world.write("Desktop/error.log", "the-attached-words");
    let copy = world.home.join(".local/state/fleet/tasks/1/scratch/attachments/error.log");
    let script =
        format!("tool: Read {}\nsay: FLEET_WORKER_DONE: read", json!({ "file_path": copy }));
    world.spawn_real(
        Agent::Claude,
        "t",
        &script,
        &["--attach", &file, "--permission-mode", "default"],
    );
    assert_eq!(world.rest("t", 0)["summary"], "read");
    assert_has(&world.model().tool_results().concat(), "the-attached-words");
}

#[test]
fn a_real_agent_with_no_brief_is_talked_to_and_takes_a_follow_up() {
    let world = World::new().with_agents();
    for agent in [Agent::Claude, Agent::Codex] {
        let name = agent.name();
        world.row(&["spawn", name, "--interactive", "--agent", name], 0);
        assert_has(&world.reaches(name, "stopped")["summary"], "talk to it");
        world.row(&["send", name, "say: FLEET_WORKER_DONE: heard"], 0);
        assert_eq!(world.rest(name, 0)["summary"], "heard");
    }
}
