//! Agents that the user describes, and the shipped descriptions against stand-ins.

use serde_json::json;

use crate::support::{World, assert_has};

/// The program that the manual's example describes.
const NOTEBOOK: &str = r#"
[ "$1" = --session ] && mkdir -p ~/.notebook && record=~/.notebook/$2.jsonl
log() { printf '%s\n' "$1" >> "$record"; }
while printf 'notebook> ' && read -r line; do
    log "{\"role\": \"user\", \"text\": \"$line\"}"
    file=$(echo "$line" | grep -o '\.fleet-[a-z0-9-]*\.md')
    case $(head -1 "$file") in
        ask) printf 'Run `make`? [y/n] '; read -r answer; log "{\"role\": \"model\", \"text\": \"FLEET_WORKER_DONE: $answer\"}" ;;
        fail) log '{"role": "error", "text": "Out of credit. Try again in 2h"}' ;;
        *) log "{\"role\": \"model\", \"text\": \"FLEET_WORKER_DONE: $(wc -l < "$record") lines\"}" ;;
    esac
done"#;

#[test]
fn the_manuals_example_is_a_full_worker() {
    let world = World::new();
    let manual = include_str!("../../../docs/describing-agents.md");
    let example = manual.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    world.configure(&format!("on_limit = 'stop'\n{example}"));
    world.script("bin/notebook", NOTEBOOK);
    world.row(&["spawn", "t", "--agent", "notebook", "--prompt", "hello"], 0);
    assert_eq!(world.rest("t", 0)["summary"], "1 lines");

    // The task keeps its description.
    world.configure("");
    world.row(&["settle", "t"], 0);
    assert_eq!(world.row(&["resume", "t"], 0)["resumed"], "conversation");
    world.row(&["send", "t", "ask"], 0);
    assert_has(&world.rest("t", 4)["summary"], "Run `make`?");
    world.row(&["keys", "t", "y", "Enter"], 3);
    world.tmux(&["send-keys", "-t", &world.pane("t"), "n", "Enter"]);
    assert_eq!(world.reaches("t", "done")["summary"], "n");

    world.row(&["send", "t", "fail"], 0);
    let row = world.rest("t", 4);
    assert!(row["state"] == "limited" && row["resets_at"].is_string(), "{row}");
}

#[test]
fn a_mistake_in_a_description_is_named() {
    let world = World::new();
    for (keys, problem) in [
        ("", "needs either `command` or `acp`"),
        ("command = ['a']\nacp = ['a']", "needs either"),
        ("command = ['a']\ninbox = true", "needs a `record`"),
        ("command = ['a']\nrecord = 'r'", "needs `inbox` or `screen.prompt`"),
        ("command = ['a']\nrecrod = 'r'", "the nearest is `record`"),
        ("acp = ['a']\nargs.always = ['{sesion}']", "has {sesion}, which is none of session"),
        ("command = ['a']\nrecord = 'r'\nscreen.prompt = '>'", "needs a group `draft`"),
        (
            "command = ['a']\nrecord = 'r'\ninbox = true\nrules = [{ event = 'prompt' }, { event = 'reply' }]",
            "a rule for `end`",
        ),
        ("acp = ['a']\nlimits = ['(']", "line 3: regex parse error"),
        ("command = ['a']\nrules = [{ event = 'reply', has = ['text'] }]", "is not a JSON pointer"),
        ("command = ['a']\nrules = [{ event = 'said' }]", "unknown variant `said`"),
    ] {
        world.configure(&format!("[agents.mine]\n{keys}"));
        assert_has(
            &world.json(&["spawn", "--agent", "mine", "--prompt", "x"], 1)["error"]["message"],
            problem,
        );
    }
}

#[test]
fn what_an_agent_cannot_do_is_refused_before_anything_is_made() {
    let world = World::new();
    world.configure("[agents.server]\nacp = ['true']\n[profiles.second]\nagent = 'agy'\nconfig_dir = '~/second'");
    for (flags, problem) in [
        (&["--agent", "gemini", "--unattended"][..], "no way to confine"),
        (&["--agent", "server", "--unattended"], "no way to confine"),
        (&["--agent", "server", "--model", "m"], "cannot pass --model"),
        (
            &["--agent", "server", "--permission-mode", "read-only"],
            "cannot keep server from changing files",
        ),
        (&["--agent", "pi", "--permission-mode", "yolo"], "no permission mode"),
        (&["--agent", "agy", "--profile", "default"], "cannot follow agy in a pane"),
        (&["--profile", "second"], "one account at a time"),
    ] {
        let ran = world.fleet(&[&["spawn", "t", "--prompt", "x"], flags].concat());
        assert_ne!(ran.code, 0, "{flags:?}");
        assert_has(&ran.stderr, problem);
        world.assert_no_trace();
    }
}

#[test]
fn a_command_agent_keeps_its_meaning_although_fleet_now_knows_its_name() {
    let world = World::new();
    world.configure(&format!(
        "[agents.gemini]\ncommand = ['sh', '{}/crew.sh', '{{prompt}}']",
        world.home.display()
    ));
    world.row(&["spawn", "t", "--agent", "gemini", "--prompt", "finish"], 0);
    assert_eq!(world.rest("t", 0)["permission_mode"], json!(null));
}

#[test]
fn an_acp_server_that_ends_at_once_says_why() {
    let world = World::new();
    world.configure("[agents.server]\nacp = ['sh', '-c', 'echo no such flag >&2']");
    world.row(&["spawn", "t", "--agent", "server", "--prompt", "x"], 0);
    assert_has(&world.rest("t", 4)["summary"], "no such flag");
}

#[test]
fn agy_has_not_succeeded_if_it_printed_nothing() {
    let world = World::new();
    world.configure("on_limit = 'stop'");
    world.sh("rm ~/bin/agy");
    world.script(
        "bin/agy",
        r#"while [ $# -gt 0 ] && [ "$1" != -p ]; do shift; done; eval "$(echo "$2" | head -1)""#,
    );
    let exec = |script: &str, code| {
        world.fleet(&["--json", "exec", "--agent", "agy", "--prompt", script]).exits(code).stdout
    };
    let limit = "Individual quota reached. Resets in 3h32m48s.";
    let log = world.write(".gemini/antigravity-cli/cli.log", format!("{limit}\n"));
    assert_has(&exec("echo an answer", 0), "an answer");
    assert_has(
        &exec(&format!("echo RESOURCE_EXHAUSTED >> {log}"), 4),
        "exited with code 0, and no reply",
    );
    assert_has(&exec(&format!("echo '{limit}' >> {log}"), 75), "limited");
}

#[test]
fn an_unattended_run_is_refused_at_once_if_its_reviewer_cannot_be_confined() {
    let world = World::new();
    let plan = world.write(
        "plan.toml",
        "agent = 'crew'\nreviewer = 'pi'\n[tasks.t]\nprompt = 'put a x; finish'",
    );
    assert_has(&world.fleet(&["run", &plan, "--unattended"]).stderr, "no way to confine");
    world.assert_no_trace();
}
