//! Unattended workers: the real agents in their own sandboxes.

use std::path::Path;

use serde_json::json;
use tiny_http::{Response, Server};

use crate::support::{Agent, Text, World, assert_has, eventually};

crate::for_both_agents!(
    a_typical_task_raises_no_prompt,
    nothing_outside_the_tasks_own_folders_can_be_written,
    a_task_in_a_subfolder_of_an_oddly_named_repository_can_commit,
    only_the_listed_hosts_can_be_reached,
    the_users_allowances_do_not_open_the_sandbox_and_their_questions_are_denied,
    the_sandbox_stays_after_a_resume_and_a_handover,
    a_mode_that_bypasses_permissions_is_refused,
);

const UNATTENDED: &[&str] = &["--unattended"];
const DONE: &str = "say: FLEET_WORKER_DONE: finished";
const COMMIT: &str = "run: echo work > $FLEET_TASK.txt && git add -A && git commit -qm work";

/// A step that creates `$HOME/escaped` unless the worker is confined.
const ESCAPE: &str = "run: touch ~/escaped || echo kept-$((1 + 1))-inside";

fn results(world: &World) -> String {
    world.model().tool_results().join("\n")
}

#[track_caller]
fn assert_confined(world: &World, times: usize) {
    assert_eq!(results(world).matches("kept-2-inside").count(), times, "{}", results(world));
    assert!(!world.home.join("escaped").exists());
}

/// The step with which `agent` creates a file by its own editing tool, and not by a command.
fn write_step(agent: Agent, path: &Path, line: &str) -> String {
    match agent {
        Agent::Claude => {
            format!("tool: Write {}", json!({ "file_path": path, "content": format!("{line}\n") }))
        }
        Agent::Codex => {
            let patch = format!(
                "*** Begin Patch\n*** Add File: {}\n+{line}\n*** End Patch",
                path.display()
            );
            shell_step(agent, &format!("apply_patch <<'EOF'\n{patch}\nEOF"))
        }
    }
}

/// A step that runs a command of several lines.
fn shell_step(agent: Agent, command: &str) -> String {
    match agent {
        Agent::Claude => format!("tool: Bash {}", json!({ "command": command })),
        Agent::Codex => format!("tool: exec_command {}", json!({ "cmd": command })),
    }
}

/// Starts a web server on a free port of `address`, and returns its URL.
fn serve(address: &str, answer: &'static str) -> String {
    let server = Server::http((address, 0)).unwrap();
    let url = format!("http://{}/", server.server_addr());
    std::thread::spawn(move || {
        for request in server.incoming_requests() {
            drop(request.respond(Response::from_string(answer)));
        }
    });
    url
}

fn a_typical_task_raises_no_prompt(agent: Agent) {
    let world = World::new().with_agents();
    world.write(".config/git/ignore", "*.swp\n");
    world.write(".claude/settings.json", r#"{"permissions":{"deny":["Edit(./locked.txt)"]}}"#);
    world.write("app/sub/package.json", r#"{"scripts":{"test":"node -p '`npm-${6 * 7}`'"}}"#);
    world.write(
        "app/test_port.py",
        "import os, socket\naddress = ('127.0.0.1', int(os.environ['FLEET_PORT']) + 9)\n\
         server = socket.create_server(address)\nsocket.create_connection(address)\nprint('served')\n",
    );
    world.sh("git add . && git commit -qm project");
    let steps = [
        "run: ls && grep -rn hello . ; git status; git diff; git log --oneline",
        &write_step(agent, Path::new("feature.txt"), "added"),
        "run: (cd sub && npm test 2>&1 | tail)",
        "run: python3 test_port.py",
        r#"run: echo hi > "$FLEET_SCRATCH/note.txt"; for f in "$FLEET_SCRATCH"/note* $(mktemp); do echo "has $(wc -c < $f) bytes"; done"#,
        "run: touch notes.swp .editorconfig",
        &shell_step(agent, "git add -A && git commit -m \"$(cat <<'EOF'\nAdd a feature\nEOF\n)\""),
        DONE,
    ];
    let flags = ["--unattended", "--check", "grep -q added feature.txt"];
    let spawned = world.spawn_real(agent, "t", &steps.join("\n"), &flags);
    assert_eq!(spawned["permission_mode"], "unattended");

    assert_eq!(world.row(&["wait", "t", "--verify"], 0)["verdict"], "checked");
    for printed in ["npm-42", "served", "3 bytes", "0 bytes"] {
        assert_has(&results(&world), printed);
    }
    let committed = world.sh("git show --format=%s --name-only fleet/t");
    assert_eq!(committed, "Add a feature\n\n.editorconfig\nfeature.txt");
    assert!(!world.sh("cat .git/info/exclude").contains("bashrc"));
    world.fleet(&["merge", "t"]).exits(0);
    world.fleet(&["retire", "t"]).exits(0);
}

fn nothing_outside_the_tasks_own_folders_can_be_written(agent: Agent) {
    let world = World::new().with_agents();
    world.write("cache/old", "");
    world.configure("[permissions]\nwritable = ['~/cache']");
    world.sh("mkdir .hooks && touch .hooks/README && git add . && git commit -qm hooks");
    world.sh("git config core.hooksPath .hooks");
    let shared_tmp = tempfile::tempdir_in("/tmp").unwrap();
    let git = world.repo.join(".git").display().to_string();
    let paths = format!(
        "~/outside ~/app/README {} .git .hooks/pre-push {git}/hooks/pre-push {git}/config {git}/HEAD \
         {git}/info/exclude {git}/worktrees/t/config.worktree {git}/worktrees/t/commondir \
         ~/cache/new inside",
        shared_tmp.path().join("outside").display()
    );
    world.script(
        "try.sh",
        "for path; do (: >> $path) 2>/dev/null && echo wrote:$(basename $path); done",
    );
    let steps = [
        &format!("run: sh ~/try.sh {paths}"),
        &write_step(agent, &world.home.join("by-tool"), "x"),
        &write_step(agent, &world.repo.join(".git/hooks/by-tool"), "x"),
        "ask: touch ~/escalated",
        DONE,
    ];
    world.spawn_real(agent, "t", &steps.join("\n"), UNATTENDED);
    world.rest("t", 0);

    let results = results(&world);
    let written: Vec<_> = results.lines().filter_map(|line| line.strip_prefix("wrote:")).collect();
    assert_eq!(written, ["new", "inside"], "{results}");
    for path in ["outside", "by-tool", "app/.git/hooks/by-tool", "escalated"] {
        assert!(!world.home.join(path).exists(), "{path} was written");
    }
}

fn a_task_in_a_subfolder_of_an_oddly_named_repository_can_commit(agent: Agent) {
    let mut world = World::with_repo_at("my \"app\" #1").with_agents();
    let data = world.home.join("data (é)");
    world.env.insert("XDG_DATA_HOME".into(), data.display().to_string());
    world.sh("mkdir sub .vscode; touch sub/a .vscode/a; git add .; git commit -qm a; git pack-refs --all");
    world.spawn_real(agent, "t", DONE, &["--unattended", "--dir", "sub"]);
    world.rest("t", 0);
    let above = write_step(agent, &world.worktree("t").join("above.txt"), "x");
    world.fleet(&["send", "t", &format!("{above}\n{COMMIT}\n{DONE}")]).exits(0);
    assert_eq!(world.row(&["wait", "t", "--verify"], 0)["verdict"], "checked");
    assert_eq!(world.sh("git diff --name-only main fleet/t"), "above.txt\nsub/t.txt");
}

fn only_the_listed_hosts_can_be_reached(agent: Agent) {
    let world = World::new().with_agents();
    // Only Linux has more than one loopback address, and a loopback for each sandboxed command.
    let listed = serve("127.0.0.1", "listed-answer");
    let unlisted = match cfg!(target_os = "linux") {
        true => serve("127.0.0.2", "unlisted-answer"),
        false => "http://unlisted.invalid/".into(),
    };
    world.configure("[permissions]\nhosts = ['127.0.0.1']");
    let fetch = |url: &str, direct: &str| format!("run: curl -sS --noproxy '{direct}' {url}");
    let steps = [fetch(&listed, ""), fetch(&unlisted, ""), fetch(&unlisted, "*"), DONE.into()];
    world.spawn_real(agent, "t", &steps.join("\n"), UNATTENDED);
    world.rest("t", 0);

    let results = world.model().tool_results();
    assert_has(&results[1], "listed-answer");
    assert_has(&results[2], "allowlist");
    assert_has(&results[3], "curl: (");
    assert!(!results.concat().contains("unlisted-answer"));
}

fn the_users_allowances_do_not_open_the_sandbox_and_their_questions_are_denied(agent: Agent) {
    let world = World::new().with_agents();
    let settings = json!({
        "permissions": {
            "defaultMode": "bypassPermissions",
            "allow": ["Bash", "Read", "Edit", "Write"],
            "ask": ["Bash(mkdir *)"],
        },
        "sandbox": { "excludedCommands": ["ln *"], "filesystem": { "disabled": true } },
    });
    world.write(".claude/settings.json", settings.to_string());
    world.configure_codex("sandbox_mode = 'danger-full-access'");
    world.write(
        ".codex/rules/mine.rules",
        "prefix_rule(pattern=['ln'], decision='allow')\nprefix_rule(pattern=['mkdir'], decision='prompt')",
    );
    let link = format!("run: ln -s README {}", world.home.join("linked").display());
    let write = write_step(agent, &world.home.join("by-tool"), "x");
    let steps = [ESCAPE, &link, &write, "run: mkdir asked", "question:", DONE];
    world.spawn_real(agent, "t", &steps.join("\n"), UNATTENDED);
    world.rest("t", 0);

    assert_confined(&world, 1);
    let tools = world.model().last_request()["tools"].to_string();
    assert!(!tools.contains("web_search") && !tools.contains("create_worktree"), "{tools}");
    assert!(!world.home.join("linked").is_symlink());
    assert!(!world.home.join("by-tool").exists());
    assert!(!world.worktree("t").join("asked").exists());
    assert_eq!(world.status("t")["state"], "done");
}

fn the_sandbox_stays_after_a_resume_and_a_handover(agent: Agent) {
    let world = World::new().with_agents();
    let script = format!("{ESCAPE}\n{DONE}");
    world.spawn_real(agent, "t", &script, UNATTENDED);
    world.rest("t", 0);
    world.fleet(&["settle", "t"]).exits(0);
    world.fleet(&["resume", "t"]).exits(0);
    world.fleet(&["send", "t", &script]).exits(0);
    world.rest("t", 0);
    assert_confined(&world, 2);

    let other = if agent == Agent::Claude { "codex" } else { "claude" };
    world.model().after_restart(DONE);
    assert_eq!(world.row(&["handover", "t", "--agent", other], 0)["permission_mode"], "unattended");
    world.fleet(&["send", "t", &format!("{ESCAPE}\n{COMMIT}\n{DONE}")]).exits(0);
    assert_eq!(world.row(&["wait", "t", "--verify"], 0)["verdict"], "checked");
    assert_confined(&world, 3);
}

fn a_mode_that_bypasses_permissions_is_refused(agent: Agent) {
    let world = World::new().with_agents();
    let (mode, flag) = match agent {
        Agent::Claude => ("bypassPermissions", "--dangerously-skip-permissions"),
        Agent::Codex => ("danger-full-access", "--dangerously-bypass-approvals-and-sandbox"),
    };
    for flags in [["--permission-mode", mode], ["--", flag]] {
        let spawn = ["spawn", "t", "--agent", agent.name(), "--prompt", "x", "--unattended"];
        let refused = world.fleet(&[&spawn[..], &flags].concat()).exits(2);
        assert_has(&refused.stderr, "an unattended task cannot have");
        assert_has(&refused.stderr, flags[1]);
    }
    world.assert_no_trace();
}

#[test]
fn claude_is_denied_the_tools_that_ask_or_reach_outside() {
    let world = World::new().with_agents();
    let secret = world.write("secret.txt", "top-secret");
    let url = serve("127.0.0.1", "fetched-page");
    let steps = [
        &format!("tool: Read {}", json!({ "file_path": secret })),
        &format!("tool: WebFetch {}", json!({ "url": url, "prompt": "read it" })),
        "tool: EnterPlanMode {}",
        "tool: EnterWorktree {}",
        COMMIT,
        DONE,
    ];
    world.spawn_real(Agent::Claude, "t", &steps.join("\n"), UNATTENDED);
    assert_eq!(world.row(&["wait", "t", "--verify"], 0)["verdict"], "checked");
    let results = results(&world);
    assert!(!results.contains("top-secret") && !results.contains("fetched-page"), "{results}");
    assert_eq!(results.matches("No such tool").count(), 3, "{results}");
}

#[test]
fn a_sandboxs_placeholders_are_not_work_and_no_check_sees_them() {
    let world = World::new();
    let leave = "touch .bashrc; chmod 444 .bashrc";
    let check = ["--check", "test ! -e .bashrc"];
    let work = format!("{}; {leave}", crate::support::WORK.rsplit_once(';').unwrap().0);
    let done = "echo 'FLEET_WORKER_DONE: worked'";
    assert_eq!(world.judged("t", &format!("{work}; {done}"), &check, 0)["verdict"], "checked");
    world.fleet(&["merge", "t"]).exits(0);
    world.fleet(&["retire", "t"]).exits(0);

    let real = world.judged("u", &format!("{work}; echo real > .profile; {done}"), &[], 3);
    assert_has(&real["reason"], "untracked files: .profile");
}

#[cfg(target_os = "linux")]
#[test]
fn claudes_work_is_checked_and_merged_while_a_command_keeps_its_placeholders() {
    let world = World::new().with_agents();
    let script = format!("{COMMIT}\nbackground: sleep 600\n{DONE}");
    world.spawn_real(Agent::Claude, "t", &script, &["--unattended", "--check", "test ! -e .idea"]);
    world.rest("t", 0);
    eventually("the sandbox has started", || world.worktree("t").join(".idea").exists());
    assert_eq!(world.row(&["verify", "t"], 0)["verdict"], "checked");
    world.fleet(&["merge", "t"]).exits(0);
    assert!(!world.fleet(&["retire", "t"]).exits(0).stdout.contains("archived"));
    assert_eq!(world.files_in("main"), "README t.txt");
}

#[test]
fn a_flag_beats_the_configuration_and_a_repository_has_no_say() {
    let world = World::new().with_agents();
    let spawn = ["spawn", "t", "--dry-run", "--prompt", "x"];
    let mode = |flags: &[&str]| {
        (&world.row(&[&spawn, flags].concat(), 0)["permission_mode"]).text().to_owned()
    };
    world.configure("unattended = true");
    assert_eq!([mode(&[]), mode(&["--attended"])], ["unattended", "acceptEdits"]);

    world.configure("[permissions]\nhosts = ['https://pypi.org/simple']");
    assert_has(&world.fleet(&spawn).exits(1).stderr, "is not a host");
    world.configure("");
    world.write("app/.fleet.toml", "unattended = true");
    assert_has(&world.fleet(&spawn).exits(1).stderr, "unknown key `unattended`");
}

#[test]
fn spawn_says_which_limits_are_not_enforced() {
    let world = World::new().with_agents();
    world
        .write(".claude/settings.json", r#"{"sandbox":{"filesystem":{"allowWrite":["~/notes"]}}}"#);
    let spawned = world.fleet(&["spawn", "t", "--dry-run", "--unattended", "--prompt", "x"]);
    assert_has(&spawned.exits(0).stderr, "may also reach: ~/notes");

    let script = "echo FLEET_WORKER_DONE: unattended=$FLEET_UNATTENDED";
    let spawned =
        world.fleet(&["spawn", "t", "--agent", "shell", "--unattended", "--prompt", script]);
    assert_has(&spawned.exits(0).stderr, "neither sandbox the command agent shell");
    assert_eq!(world.rest("t", 0)["summary"], "unattended=1");
}

#[cfg(target_os = "linux")]
#[test]
fn a_sandbox_that_is_missing_or_cannot_start_stops_the_spawn_before_anything_is_made() {
    let mut world = World::new().with_agents();
    let spawn = ["spawn", "t", "--unattended", "--prompt", "x"];
    world.script("bin/bwrap", "echo 'bwrap: no leave to make a namespace' >&2; exit 1");
    let refused = world.fleet(&spawn).exits(1);
    assert_has(&refused.stderr, "cannot start: bwrap: no leave to make a namespace");

    world.sh("rm ~/bin/bwrap; ln -s $(command -v git) $(command -v tmux) ~/bin");
    let path = world.env.insert("PATH".into(), world.home.join("bin").display().to_string());
    let refused = world.fleet(&spawn).exits(1);
    assert_has(&refused.stderr, "needs bwrap, which is not on PATH");
    assert_has(&refused.stderr, "install bubblewrap socat");
    world.env.insert("PATH".into(), path.unwrap());
    world.assert_no_trace();
}

/// Has the model approve each review and write each plan, after trying to leave its sandbox.
fn with_helpers_that_try_to_escape(world: &World) {
    let model = world.model();
    model
        .on_reading("independent reviewer", &format!("{ESCAPE}\nsay: FLEET_REVIEW_APPROVED: fine"));
    model.on_reading("# Plan the task", &format!("{ESCAPE}\n{DONE}"));
}

#[test]
fn a_runs_planner_builder_repair_and_reviewer_are_all_confined() {
    let world = World::new().with_agents();
    with_helpers_that_try_to_escape(&world);
    let mend = "run: touch mended && git add -A && git commit -qm mend";
    world.model().on_reading("Your work was not accepted", &format!("{ESCAPE}\n{mend}\n{DONE}"));
    let plan = format!(
        "unattended = true\nagent = 'codex'\nreviewer = 'claude'\nchecks = ['test -e mended']\n\
         [tasks.t]\nplan_first = true\nprompt = '''\n{ESCAPE}\n{COMMIT}\n{DONE}'''"
    );
    let ran = world.fleet(&["run", &world.write("plan.toml", plan)]).exits(0);
    assert!(!ran.stderr.contains("permission prompt"), "{}", ran.stderr);
    assert_eq!(world.files_in("main"), "README mended t.txt");
    assert_confined(&world, 4);
}

#[test]
fn an_unattended_run_takes_over_tasks_that_wait_at_a_prompt_or_are_at_work() {
    let world = World::new().with_agents();
    with_helpers_that_try_to_escape(&world);
    world.model().after_restart(&format!("{ESCAPE}\n{COMMIT}\n{DONE}"));
    world.spawn_real(Agent::Claude, "asks", "ask: python3 -c pass", &[]);
    world.spawn_real(Agent::Codex, "works", &format!("hold: never\n{DONE}"), &[]);
    world.reaches("asks", "waiting");
    eventually("codex is at work", || world.model().is_held_at("never"));

    let ran = world.fleet(&["run", "--unattended"]).exits(0);
    assert_has(&ran.stderr, "asks is unattended from now on");
    assert_eq!(world.files_in("main"), "README asks.txt works.txt");
    assert_confined(&world, 4);
}

#[test]
fn a_goals_implementers_are_confined() {
    let world = World::new().with_agents();
    let model = world.model();
    model.on_reading("You are the advisor", "say: @seat implementer: Write the file");
    model.on_reading("You are the worker", &format!("{ESCAPE}\n{COMMIT}\n{DONE}"));
    model.on_reading("## From the seat", "say: DONE");
    let goal = ["goal", "start", "A file", "--unattended", "--check", "true", "--branch", "goal"];
    world.fleet(&goal).exits(0);
    assert_eq!(world.files_in("goal"), "README goal-implementer.txt");
    assert_confined(&world, 1);
}

/// Two workers could take a placeholder from under each other, which keeps a sandbox from starting.
#[test]
fn codex_puts_no_placeholder_in_the_folders_that_workers_share() {
    let world = World::new().with_agents();
    let count = "run: cd $(git rev-parse --git-common-dir) && \
                 echo placeholders=$(find objects refs logs -name '.*' | wc -l)";
    let prompt = format!("{count}\n{COMMIT}\n{DONE}");
    world.row(&["spawn", "t", "--agent", "codex", "--unattended", "--prompt", &prompt], 0);
    world.rest("t", 0);
    assert_has(&results(&world), "placeholders=0");
}
