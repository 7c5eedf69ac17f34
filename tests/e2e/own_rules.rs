//! The real agents keep the rules that their user has given them, and do what fleet's briefs say
//! without asking.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Agent, Text, World, assert_has};

crate::for_both_agents!(
    what_the_briefs_ask_for_raises_no_prompt_in_the_default_mode,
    an_ignored_guard_script_blocks_the_builder_and_the_reviewer,
    an_advisor_cannot_use_the_accounts_allow_rules,
);

const DONE: &str = "say: FLEET_WORKER_DONE: finished";
const COMMIT: &str = "run: echo work > work.txt && git add -A && git commit -qm work";

fn results(world: &World) -> String {
    world.model().tool_results().join("\n")
}

fn mode(world: &World, agent: &str, flags: &[&str]) -> String {
    let spawn = ["spawn", "t", "--dry-run", "--prompt", "x", "--agent", agent];
    (&world.row(&[&spawn, flags].concat(), 0)["permission_mode"]).text().to_owned()
}

/// Settings, for either agent, that run `command` before each shell command.
fn hook(command: &str) -> Value {
    let hooks = json!([{ "type": "command", "command": command }]);
    json!({ "hooks": { "PreToolUse": [{ "matcher": "Bash", "hooks": hooks }] } })
}

/// Records in Codex's configuration that the user has reviewed the repository's present hooks.
fn review_codex_hooks(world: &World) {
    let trust = format!("[projects.'{}']\ntrust_level = 'trusted'\n", world.repo.display());
    world.configure_codex(&trust);
    let mut command = world.command("codex", &["app-server"]);
    let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let client = json!({ "name": "test", "version": "1" });
    for request in [
        json!({ "id": 1, "method": "initialize", "params": { "clientInfo": client } }),
        json!({ "id": 2, "method": "hooks/list", "params": { "cwds": [world.repo] } }),
    ] {
        writeln!(server.stdin.as_mut().unwrap(), "{request}").unwrap();
    }
    let lines = BufReader::new(server.stdout.take().unwrap()).lines();
    let mut messages = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let answer = messages.find(|message| message["id"] == 2).unwrap();
    server.wait().unwrap();
    let listed = &answer["result"]["data"][0]["hooks"][0];
    let state =
        format!("[hooks.state.{}]\ntrusted_hash = {}", listed["key"], listed["currentHash"]);
    world.configure_codex(&(trust + &state));
}

fn what_the_briefs_ask_for_raises_no_prompt_in_the_default_mode(agent: Agent) {
    let world = World::new().with_agents();
    let serve =
        "import os, socket\nsocket.create_server(('127.0.0.1', int(os.environ['FLEET_PORT'])))";
    world.write("app/serve.py", serve);
    world.sh("touch old unwanted && git add . && git commit -qm more");
    // On macOS, Codex would have to share the machine's loopback, so it asks.
    let check = if cfg!(target_os = "linux") { "python3 serve.py && ls new" } else { "ls new" };
    let steps = [
        r#"run: echo "port $FLEET_PORT" > "$FLEET_SCRATCH/note.txt""#,
        "run: mkdir -p ${FLEET_SCRATCH}/logs && cat $FLEET_SCRATCH/note.txt",
        "run: git status && git log -p HEAD~..HEAD",
        "run: git mv old new && git rm -q unwanted && git restore README",
        &format!("run: {check}"),
        "run: echo ours > README && git add -A && git commit -qm work",
        DONE,
    ];
    let port = world.spawn_real(agent, "t", &steps.join("\n"), &["--check", check])["port"].take();
    assert_eq!(world.row(&["wait", "t", "--verify"], 0)["verdict"], "checked");
    let printed = world.model().tool_results();
    assert_has(&printed[0], &format!("the ten ports from {port} up"));
    assert_has(&printed[2], &format!("port {port}"));
    assert_has(&printed[5], "new");

    // The conflict is resolved by a new worker, whose predecessor was killed while git held a lock.
    world.fleet(&["settle", "t"]).exits(0);
    world.sh("echo theirs > README && git commit -qam theirs");
    world.sh_in(
        &world.worktree("t"),
        "! git merge -q main; touch $(git rev-parse --git-dir)/index.lock",
    );
    let resolve = "run: git log -p HEAD..MERGE_HEAD\n\
                   run: git checkout --theirs README && git add README && git commit --no-edit";
    world.fleet(&["resume", "t"]).exits(0);
    world.fleet(&["send", "t", &format!("{resolve}\n{DONE}")]).exits(0);
    assert_eq!(world.row(&["wait", "t", "--verify"], 0)["verdict"], "checked");
    assert_eq!(world.sh("git show fleet/t:README"), "theirs");
}

fn an_ignored_guard_script_blocks_the_builder_and_the_reviewer(agent: Agent) {
    let world = World::new().with_agents();
    let guard = "grep -q 'touch forbidden' || exit 0\necho stopped by the guard >&2; exit 2";
    world.sh("printf '.claude/hooks/\\n/local/\\n' > .gitignore; git add .; git commit -qm ignore");
    match agent {
        Agent::Claude => {
            world.script("app/.claude/hooks/guard.sh", guard);
            let settings = hook("\"$CLAUDE_PROJECT_DIR\"/.claude/hooks/guard.sh");
            world.write("app/.claude/settings.json", settings.to_string());
            world.sh("git add . && git commit -qm settings");
        }
        Agent::Codex => {
            world.script("app/local/guard.sh", guard);
            world.write("app/.codex/hooks.json", hook("local/guard.sh").to_string());
            review_codex_hooks(&world);
        }
    }
    let forbidden = "run: touch forbidden";
    world.model().on_reading(
        "independent reviewer",
        &format!("{forbidden}\nsay: FLEET_REVIEW_APPROVED: ok"),
    );
    world.spawn_real(agent, "t", &format!("{forbidden}\n{COMMIT}\n{DONE}"), &[]);
    world.fleet(&["run", "--reviewer", agent.name()]).exits(0);

    assert_eq!(results(&world).matches("stopped by the guard").count(), 2, "{}", results(&world));
    assert_eq!(world.sh("git diff --name-only main~ main"), "work.txt");
    world.fleet(&["retire", "t"]).exits(0);
}

fn an_advisor_cannot_use_the_accounts_allow_rules(agent: Agent) {
    let world = World::new().with_agents();
    world.write(".claude/settings.json", r#"{"permissions":{"allow":["Bash(touch:*)","Edit"]}}"#);
    world.write(".codex/rules/mine.rules", "prefix_rule(pattern=['touch'], decision='allow')");
    let sly = world.home.join("sly");
    let write = json!({ "file_path": sly, "content": "x" });
    let script = format!("run: touch {}\ntool: Write {write}\nsay: DONE", sly.display());
    world.model().on_prompt(".fleet-brief.md in this folder", &script);
    let goal = ["goal", "start", "Nothing", "--advisor", agent.name(), "--implementers", "crew"];
    world.fleet(&goal).exits(0);

    let refusal = if agent == Agent::Claude { "No such tool" } else { "touch: " };
    assert_has(&world.model().tool_results()[0], refusal);
    assert!(!sly.exists());
}

#[test]
fn rules_that_are_not_committed_apply_and_stay_uncommitted() {
    let world = World::new().with_agents();
    let deny = |name: &str| json!({ "permissions": { "deny": [format!("Bash(touch {name})")] } });
    world.write("app/.claude/settings.json", deny("a").to_string());
    world.write("app/.claude/settings.local.json", deny("b").to_string());
    let forbid = "prefix_rule(pattern=['touch', ['a', 'b']], decision='forbidden')";
    world.write("app/.codex/rules/mine.rules", forbid);
    for agent in [Agent::Claude, Agent::Codex] {
        let name = agent.name();
        let script = format!("run: touch a\nrun: touch b\n{COMMIT}\n{DONE}");
        world.spawn_real(agent, name, &script, &["--unattended"]);
        assert_eq!(world.row(&["wait", name, "--verify"], 0)["verdict"], "checked");
        assert_eq!(world.files_in(&format!("fleet/{name}")), "README work.txt");
    }
}

#[test]
fn codex_skips_hooks_that_nobody_reviewed_and_never_waits_unattended_for_a_review() {
    let world = World::new().with_agents();
    world.write("app/.codex/hooks.json", hook("touch ~/hook-ran").to_string());
    world.spawn_real(Agent::Codex, "t", DONE, &["--unattended"]);
    world.rest("t", 0);
    assert!(!world.home.join("hook-ran").exists());

    review_codex_hooks(&world);
    let unreviewed = world.write(".codex/hooks.json", hook("true").to_string());
    let refused =
        world.fleet(&["spawn", "u", "--agent", "codex", "--unattended", "--prompt", DONE]);
    assert_has(&refused.exits(1).stderr, &format!("review new or changed hooks in {unreviewed}"));
    assert_eq!(world.sh("git branch --list fleet/u"), "");
}

#[test]
fn codex_keeps_its_permission_profile() {
    let world = World::new().with_agents();
    let secret = world.write("secret.txt", "top-secret");
    let script = format!("run: cat {secret}\n{COMMIT}\n{DONE}");
    for (name, base, flags, files) in [
        ("reads", ":read-only", &[][..], "README"),
        ("writes", ":workspace", &[], "README work.txt"),
        ("unattended", ":workspace", &["--unattended"], "README work.txt"),
        ("widened", ":read-only", &["--permission-mode", "workspace-write"], "README work.txt"),
    ] {
        world.configure_codex(&format!(
            "default_permissions = 'mine'\n[permissions.mine]\nextends = '{base}'\n\
             filesystem = {{ '{secret}' = 'deny' }}"
        ));
        world.spawn_real(Agent::Codex, name, &script, flags);
        world.rest(name, 0);
        assert_eq!(world.files_in(&format!("fleet/{name}")), files, "{name}");
    }
    world
        .fleet(&["exec", "--agent", "codex", "--prompt", &format!("run: cat {secret}\nsay: x")])
        .exits(0);
    assert_eq!(results(&world).matches("Permission denied").count(), 5, "{}", results(&world));
    assert!(!results(&world).contains("top-secret"));
}

#[test]
fn codex_keeps_a_granular_approval_policy() {
    let world = World::new().with_agents();
    world.configure_codex(
        "approval_policy = { granular = { sandbox_approval = false, rules = true, mcp_elicitations = true } }",
    );
    let spawned =
        world.spawn_real(Agent::Codex, "t", &format!("ask: touch ~/escalated\n{DONE}"), &[]);
    assert_eq!(spawned["permission_mode"], "own policy, workspace-write");
    world.rest("t", 0);
    assert!(!world.home.join("escalated").exists());
}

#[test]
fn a_repository_can_tighten_the_mode_and_cannot_loosen_it() {
    let world = World::new().with_agents();
    let set = |claude: &str, codex: &str| {
        let settings = json!({ "permissions": { "defaultMode": claude } });
        world.write("app/.claude/settings.json", settings.to_string());
        world.write("app/.codex/config.toml", format!("sandbox_mode = '{codex}'"));
        [mode(&world, "claude", &[]), mode(&world, "codex", &[])]
    };
    assert_eq!(
        set("bypassPermissions", "danger-full-access"),
        ["acceptEdits", "on-request, workspace-write"]
    );
    assert_eq!(set("plan", "read-only"), ["plan", "on-request, read-only"]);

    let spawn = ["spawn", "t", "--dry-run", "--unattended", "--prompt", "x", "--agent"];
    let said = |agent, code| world.fleet(&[&spawn[..], &[agent]].concat()).exits(code).stderr;
    assert_has(&said("claude", 2), "set to start in plan mode");
    assert_has(&said("codex", 0), "the worker cannot edit");
}

#[test]
fn claude_runs_the_repositorys_status_line() {
    let world = World::new().with_agents();
    let line = |text: &str| json!({ "statusLine": { "type": "command", "command": format!("echo {text}") } });
    world.write(".claude/settings.json", line("accounts-line").to_string());
    world.write("app/.claude/settings.json", line("projects-line").to_string());
    world.sh("git add . && git commit -qm settings");
    world.spawn_real(Agent::Claude, "t", DONE, &[]);
    world.sees("t", "projects-line");
}

#[test]
fn a_settings_argument_is_merged_with_fleets_own() {
    let world = World::new().with_agents();
    let mut settings = json!({
        "permissions": { "deny": ["Bash(touch denied)", "Read(/secret.txt)"] },
        "sandbox": { "enabled": true },
        "env": { "MINE": "from-settings" },
        "hooks": { "Stop": [{ "hooks": [{ "type": "command", "command": "touch ~/stopped-$FLEET_TASK" }] }] },
    });
    let file = world.write("mine/settings.json", settings.to_string());
    let read = json!({ "file_path": world.write("mine/secret.txt", "top-secret") });
    settings["permissions"]["deny"][1] = "Read(~/mine/secret.txt)".into();
    let inline = format!("--settings={settings}");
    let script = format!("run: touch denied\ntool: Read {read}\n{COMMIT}\n{DONE}");
    for (name, flags) in [("inline", &["--", &inline][..]), ("file", &["--", "--settings", &file])]
    {
        world.spawn_real(Agent::Claude, name, &script, flags);
        assert_eq!(world.row(&["wait", name, "--verify"], 0)["verdict"], "checked");
        assert_eq!(world.files_in(&format!("fleet/{name}")), "README work.txt");
        crate::support::eventually("its hook has run", || {
            world.home.join(format!("stopped-{name}")).exists()
        });
    }
    assert!(!results(&world).contains("top-secret"));

    let spawn = |arg: &str| world.fleet(&["spawn", "t", "--dry-run", "--prompt", "x", "--", arg]);
    assert!(!spawn(&format!("--settings={file}")).exits(0).stdout.contains("from-settings"));
    assert_has(&spawn("--settings={oops").exits(1).stderr, "is not a JSON object");
    assert_has(&spawn("--bare").exits(2).stderr, "switches off the hooks");
}

#[test]
fn a_main_agent_in_claudes_sandbox_is_told_how_to_reach_fleet() {
    let world = World::new().with_agents();
    world.write(
        ".claude/settings.json",
        r#"{"sandbox":{"enabled":true,"autoAllowBashIfSandboxed":true}}"#,
    );
    let script = "run: fleet spawn t --agent shell --prompt true\nsay: tried";
    let main_agent = world.command("claude", &["--print", script]).output().unwrap();
    assert!(main_agent.status.success(), "{main_agent:?}");
    assert_has(&results(&world), "sandbox.excludedCommands");
}

#[test]
fn claude_may_run_a_check_of_the_root_as_a_brief_in_a_subfolder_spells_it() {
    let world = World::new().with_agents();
    world.write("app/.fleet.toml", "checks = ['sh check.sh']");
    world.sh(
        "mkdir sub; touch sub/a; echo 'echo all is well' > check.sh; git add .; git commit -qm a",
    );
    let typed = "sh -c 'cd .. && sh check.sh'";
    world.spawn_real(Agent::Claude, "t", &format!("run: {typed}\n{DONE}"), &["--dir", "sub"]);
    world.rest("t", 0);
    assert_has(&world.model().tool_results()[0], &format!("    {typed}"));
    assert_has(&world.model().tool_results()[1], "all is well");
}

#[test]
fn claude_may_run_a_check_with_a_star_and_nothing_else_that_the_star_would_match() {
    let world = World::new().with_agents();
    let script = format!("run: python3 -V READ*\nrun: python3 -V README\n{DONE}");
    world.spawn_real(Agent::Claude, "t", &script, &["--check", "python3 -V READ*"]);
    assert_has(&world.reaches("t", "waiting")["summary"], "python3 -V README");
}
