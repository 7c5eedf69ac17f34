//! Routing, a profile's environment, and a stand-in for clausona.

use serde_json::{Value, json};

use crate::support::{Agent, Ran, Text, WORK, World, assert_has, eventually};

fn shell_profiles(names: &[&str]) -> String {
    names.iter().map(|name| format!("[profiles.{name}]\nagent = 'shell'\n")).collect()
}

fn spread_of_nine(world: &World, agent: &str, prompt: &str) -> String {
    let spawns: Vec<_> = (0..9)
        .map(|number| {
            world.start(&[
                "spawn",
                &format!("t{number}"),
                "--agent",
                agent,
                "--prompt",
                prompt,
                "--json",
            ])
        })
        .collect();
    let profile = |spawn: std::process::Child| {
        (&Ran::from(spawn.wait_with_output().unwrap()).exits(0).json()["tasks"][0]["profile"])
            .text()
            .to_owned()
    };
    let mut profiles: Vec<_> = spawns.into_iter().map(profile).collect();
    profiles.sort();
    profiles.concat()
}

#[test]
fn nine_spawns_at_once_give_three_to_each_of_three_profiles() {
    let world = World::new().with_agents();
    world.configure(&["a", "b", "c"].map(|name| world.profile(Agent::Codex, name)).concat());
    assert_eq!(spread_of_nine(&world, "codex", "say: FLEET_WORKER_DONE: ok"), "aaabbbccc");
    world.json(&["wait", "--all", "--timeout", "90s"], 0);
    let mut used = world.model().credentials();
    used.sort();
    used.dedup();
    assert_eq!(used, ["key-a", "key-b", "key-c"]);
}

#[test]
fn profiles_of_one_account_count_as_one() {
    let world = World::new();
    world.configure(&format!("{}account = 'a'\n", shell_profiles(&["a", "c", "b"])));
    assert_eq!(spread_of_nine(&world, "shell", WORK), "aaaaacccc");
}

#[test]
fn a_limit_holds_for_the_account_in_every_repository() {
    let mut world = World::new().with_agents();
    let twin = world.profile(Agent::Codex, "twin") + "account = 'a'\n";
    world.configure(&format!("on_limit = 'stop'\n{}{twin}", world.profile(Agent::Codex, "a")));
    let reset = world.model().limit("-a", 7200);
    world.spawn_real(Agent::Codex, "t", "say: never", &[]);
    world.rest("t", 4);

    world.sh("git clone -q . ../other");
    world.repo = world.home.join("other");
    let spawn = ["spawn", "u", "--agent", "codex", "--prompt", "say: x"];
    let error = world.json(&spawn, 75)["error"].take();
    assert_eq!([&error["code"], &error["resets_at"]], ["no_quota", &reset.to_string()]);
    assert_eq!(world.json(&["status"], 0)["tasks"], json!([]));
    let named = world.fleet(&[&spawn[..], &["--profile", "twin"]].concat()).exits(0);
    assert_has(&named.stderr, "warning: using the profile twin, though it is limited until");
}

#[test]
fn a_profile_replaces_the_callers_account_and_its_secrets_stay_in_memory() {
    let mut world = World::new();
    world.configure(
        "[profiles.work]\nagent = 'shell'\nwrapper = ['env', 'WRAPPED=yes']\n\
         git = { name = 'Work', email = 'work@example.com' }\n\
         env = { ONE = { variable = 'SOURCE' }, TWO = { command = 'echo hush-$((1 + 1))' }, PLAIN = 'hush-3', GONE = false }\n\
         [profiles.other]\nagent = 'shell'\nenv = { KEY = { variable = 'OTHERS' } }",
    );
    for (name, value) in
        [("SOURCE", "hush-1"), ("GONE", "x"), ("OTHERS", "x"), ("ANTHROPIC_API_KEY", "x")]
    {
        world.env.insert(name.into(), value.into());
    }
    let tell = "echo $ONE $TWO $PLAIN $WRAPPED $GONE$SOURCE$OTHERS$ANTHROPIC_API_KEY > ~/seen";
    let dry =
        world.fleet(&["spawn", "t", "--profile", "work", "--prompt", "x", "--dry-run"]).exits(0);
    world.row(&["spawn", "t", "--profile", "work", "--prompt", &format!("{tell}; {WORK}")], 0);
    world.rest("t", 0);
    assert_eq!(world.read("seen"), "hush-1 hush-2 hush-3 yes\n");
    assert_eq!(world.sh("git log -1 --format='%an %ce' fleet/t"), "Work work@example.com");
    assert_eq!(world.sh("grep -rl hush- ~/.local || true"), "");
    assert!(!(dry.stdout + &world.fleet(&["profiles", "--json"]).stdout).contains("hush"));
}

#[test]
fn a_profile_that_cannot_work_is_refused_with_its_cause() {
    let world = World::new();
    for (settings, flags, cause) in [
        ("", &["--profile", "nope"][..], "no profile named"),
        ("[profiles.p]\nagent = 'clade'", &[], "\"clade\", which is not claude"),
        ("[profiles.p]\nagent = 'shell'\nconfigdir = '/x'", &[], "nearest is `config_dir`"),
        ("[profiles.p]\nagent = 'shell'\nconfig_dir = 'here'", &[], "must start with /"),
        (
            "[profiles.p]\nagent = 'shell'\nenv = { K = ['hush'] }",
            &[],
            "line 3: a variable is a text",
        ),
        (
            "[profiles.p]\nagent = 'shell'\nenv = { K = { variable = 'UNSET' } }",
            &[],
            "UNSET is not set",
        ),
        (
            "[profiles.p]\nagent = 'shell'\nenv = { K = { command = 'echo hush; echo hush >&2; exit 7' } }",
            &[],
            "code 7",
        ),
        ("workers = ['q']\n[profiles.p]\nagent = 'shell'", &[], "`workers` does not list it"),
        ("max_usage = 0.9", &[], "not a percentage"),
    ] {
        world.configure(settings);
        let refused = world
            .fleet(&[&["spawn", "t", "--agent", "shell", "--prompt", "x"], flags].concat())
            .exits(1);
        assert_has(&refused.stderr, cause);
        assert!(!refused.stderr.contains("hush"));
        world.assert_no_trace();
    }
}

#[test]
fn the_callers_provider_and_credential_store_do_not_reach_a_named_profile() {
    let mut world = World::new().with_agents();
    for provider in ["MANTLE", "ANTHROPIC_AWS", "ANTHROPIC_GOOGLE_CLOUD", "GATEWAY"] {
        world.env.insert(format!("CLAUDE_CODE_USE_{provider}"), "1".into());
    }
    world.env.insert("CLAUDE_SECURESTORAGE_CONFIG_DIR".into(), world.home.display().to_string());
    world.env.insert("CLAUDE_CODE_USE_NATIVE_FILE_SEARCH".into(), "1".into());
    let tell =
        world.script("tell", "env | grep -E '^CLAUDE_(CODE_USE|SECURE)' > ~/seen; exec \"$@\"");
    world.configure(&format!("{}wrapper = ['{tell}']", world.profile(Agent::Claude, "a")));
    world.spawn_real(Agent::Claude, "t", "say: FLEET_WORKER_DONE: ok", &[]);
    world.rest("t", 0);
    assert_eq!(world.read("seen"), "CLAUDE_CODE_USE_NATIVE_FILE_SEARCH=1\n");
    assert_eq!(world.model().credentials(), ["sk-ant-oat01-a"]);
}

#[test]
fn a_profile_on_the_default_folder_is_the_users_usual_sign_in() {
    let mut world = World::new().with_agents();
    let profile = world.profile(Agent::Claude, "main").replace("~/main", "~/.claude");
    world.configure(&profile);
    let is_started = |world: &World, name| {
        world.spawn_real(Agent::Claude, name, "say: FLEET_WORKER_DONE: started", &[]);
        assert_eq!(world.rest(name, 0)["profile"], "main");
    };
    // This user names the default folder themselves, so their state is inside it.
    is_started(&world, "named");
    world.fleet(&["settle", "named"]).exits(0);

    world.env.remove("CLAUDE_CONFIG_DIR");
    world.sh("mv ~/.claude/.claude.json ~/.claude.json");
    is_started(&world, "usual");
}

#[test]
fn a_weekly_limit_on_fable_leaves_the_other_models_open() {
    let world = World::new().with_agents().with_claude_subscription();
    world.configure("on_limit = 'stop'");
    let reset = jiff::Timestamp::now().as_second() + 5 * 86_400;
    let script = format!("limit: {reset} seven_day_overage_included");
    world.spawn_real(Agent::Claude, "t", &script, &["--model", "fable"]);
    let spawn = |model| {
        world.fleet(&[
            "spawn",
            "u",
            "--agent",
            "claude",
            "--model",
            model,
            "--prompt",
            "x",
            "--dry-run",
        ])
    };
    eventually("the limit is recorded", || spawn("fable").code == 75);
    spawn("sonnet").exits(0);
}

/// It lists what `~/clausona.json` holds, and runs Claude Code with the profile's folder and token.
fn with_clausona(world: &World, profiles: &Value) {
    world.write("clausona.json", profiles.to_string());
    let script = "#!/bin/sh\necho \"$1\" >>~/clausona.log\n[ $1 = list ] && exec cat ~/clausona.json\nname=${2#*:}; shift 3\n\
                  ANTHROPIC_BASE_URL=$MODEL_URL CLAUDE_CONFIG_DIR=~/$name CLAUDE_CODE_OAUTH_TOKEN=sk-ant-oat01-$name claude \"$@\"";
    world.sh(&format!("chmod +x {}", world.write("bin/clausona", script)));
}

fn subscription(world: &World, name: &str, session: f64, opus: f64) -> Value {
    let window = |used| json!({ "usedPercent": used, "resetsAt": "2099-01-01T00:00:00.000Z", "label": "Opus" });
    let quota = json!({ "state": "ok", "fetchedAt": 1, "session": window(session), "weekly": { "usedPercent": 5, "resetsAt": null }, "scoped": window(opus) });
    json!({ "name": format!("claude:{name}"), "tool": "claude", "configDir": world.home.join(name), "quota": quota, "newField": 1 })
}

#[test]
fn clausonas_profiles_are_routed_by_its_readings_and_its_settings() {
    let mut world = World::new();
    let profiles = json!([
        subscription(&world, ".claude", 0.0, 0.0),
        subscription(&world, "roomy", 10.0, 95.0),
        subscription(&world, "half", 50.0, 0.0),
        subscription(&world, "spent", 100.0, 0.0),
        { "name": "claude:out", "quota": { "state": "expired" } },
        { "name": "claude:glm", "tool": "claude", "kind": "api", "model": "glm-5" },
        { "name": "other:tool", "tool": "other" },
    ]);
    with_clausona(&world, &profiles);
    world.env.insert("CLAUDECODE".into(), "1".into());
    let dry = |flags: &[&str]| {
        world.fleet(&[&["spawn", "t", "--prompt", "x", "--dry-run"], flags].concat()).exits(0)
    };
    assert_has(&dry(&[]).stdout, "default (use unknown, 0 workers): chosen");
    assert_eq!(world.read_so_far("clausona.log"), "");
    assert_has(&dry(&["--profile", "claude:glm"]).stdout, "--tools=Bash,");

    let workers = ["claude:.claude", "claude:roomy", "claude:half", "claude:spent", "claude:out"];
    let settings = json!({ "workers": workers, "routing": "glm never edits src/", "maxUsage": 40, "permissions": { "claude": "plan" }, "theirs": 1 });
    world.write(".clausona/fleet.json", settings.to_string());
    let said = dry(&[]).stdout;
    for part in [
        "clausona run 'claude:roomy' -- --permission-mode=plan",
        "claude:roomy (10% used, 0 workers): chosen",
        "it is the main agent's own",
        "it is at 50%, and max_usage is 40%",
        "it is limited until",
        "its sign-in is expired",
        "`workers` does not list it",
    ] {
        assert_has(&said, part);
    }
    let table = world.fleet(&["profiles"]).exits(0).stdout;
    for part in ["█████░░░░░ 50%", "unknown", "Opus at 95%", "- glm never edits src/"]
    {
        assert_has(&table, part);
    }

    world.configure("max_usage = 90");
    assert_has(&dry(&["--model", "claude-opus-5"]).stdout, "on the profile claude:half");
    world.configure("workers = ['claude:half']");
    assert_has(&dry(&[]).stderr, "warning: using the profile claude:half, though it is at 50%");
    world.configure("workers = ['claude:spent']");
    world.fleet(&["spawn", "t", "--prompt", "x"]).exits(75);
}

#[test]
fn a_sign_in_that_clausona_calls_expired_is_a_last_resort() {
    let world = World::new();
    let in_state =
        |state: &str| json!({ "name": format!("claude:{state}"), "quota": { "state": state } });
    let profiles =
        [in_state("missing"), in_state("expired"), subscription(&world, "full", 95.0, 0.0)];
    with_clausona(&world, &json!(profiles));
    let spawn = |workers: &str| {
        world.configure(&format!("workers = [{workers}]"));
        world.fleet(&["spawn", "t", "--agent", "claude", "--prompt", "x", "--dry-run"])
    };
    assert_has(
        &spawn("'claude:expired', 'claude:full'").exits(0).stdout,
        "the profile claude:full",
    );
    assert_has(
        &spawn("'claude:missing', 'claude:expired'").exits(0).stderr,
        "using the profile claude:expired, though clausona says that its sign-in is expired",
    );
    assert_has(&spawn("'claude:missing'").exits(1).stderr, "its sign-in is missing");
}

#[test]
fn an_approval_policy_that_codex_has_retired_becomes_one_that_is_no_looser() {
    let world = World::new().with_agents();
    with_clausona(&world, &json!([]));
    for (policy, mode) in
        [("untrusted", "on-request, read-only"), ("on-failure", "on-request, workspace-write")]
    {
        let permissions = json!({ "codex": policy, "codexSandbox": "workspace-write" });
        world.write(".clausona/fleet.json", json!({ "permissions": permissions }).to_string());
        let spawn = ["spawn", "t", "--agent", "codex", "--prompt", "x", "--dry-run"];
        assert_eq!(world.row(&spawn, 0)["permission_mode"], mode);
        world.fleet(&["profiles"]).exits(0);
    }
}

#[test]
fn a_real_agent_is_launched_and_handed_over_through_clausona() {
    let mut world = World::new().with_agents();
    world.env.insert("MODEL_URL".into(), world.model().url.clone());
    let profiles = [("a", 1.0), ("b", 2.0)].map(|(name, used)| {
        world.profile(Agent::Claude, name);
        subscription(&world, name, used * 10.0, 0.0)
    });
    with_clausona(&world, &json!(profiles));
    world.configure("workers = ['claude:a', 'claude:b']");
    world.model().limit("-a", 7200);
    assert_eq!(world.spawn_real(Agent::Claude, "t", "say: never", &[])["profile"], "claude:a");
    assert_eq!(world.rest("t", 0)["profile"], "claude:b");
    assert_eq!(world.model().credentials(), ["sk-ant-oat01-a", "sk-ant-oat01-b"]);
}
