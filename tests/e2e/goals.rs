//! Goals: real agents on the scripted model once, and command agents for each rule.

use std::process::Child;

use serde_json::{Value, json};

use crate::support::{Ran, World, assert_has, eventually};

const GOAL: &str = "Port the parser";
const BRANCH: &str = "fleet/for-port-the-parser";
const TWO: [&str; 2] = ["--implementers", "crew,crew"];

/// The advisor runs each script in turn, and the last from then on. Implementers run what it tells them.
pub fn advised(scripts: &[&str]) -> World {
    let world = World::new();
    world.configure("agent = 'crew'");
    let arms = (1..).zip(scripts).map(|(nth, script)| {
        format!("{}) {script};;\n", if nth == scripts.len() { "*".into() } else { nth.to_string() })
    });
    world.write("advise-goal-advisor", format!("case $nth in\n{}esac", arms.collect::<String>()));
    for name in [
        "build-goal-implementer",
        "again-goal-implementer",
        "build-goal-implementer-2",
        "again-goal-implementer-2",
    ] {
        world.write(
            name,
            r#"eval "$(sed -n '/^## From the advisor/,/^## /s/^> //p' $file)"; finish"#,
        );
    }
    world
}

/// Returns once the goal is on record.
fn start(world: &World, flags: &[&str]) -> Child {
    let driver = world.start(&[&["--json", "goal", "start", GOAL], flags].concat());
    eventually("the goal has begun", || world.fleet(&["goal", "status"]).code == 0);
    driver
}

#[track_caller]
fn ends(mut driver: Child, reason: &str, code: i32) -> Value {
    eventually("the driver has ended", || driver.try_wait().unwrap().is_some());
    let status = Ran::from(driver.wait_with_output().unwrap()).exits(code).json();
    assert_eq!(
        [&status["state"], &status["outcome"]["reason"], &status["alive"]],
        [&json!("ended"), &json!(reason), &json!(false)],
        "{status}"
    );
    status
}

#[track_caller]
fn paused(world: &World, reason: &str) -> Value {
    let mut status = Value::Null;
    eventually(&format!("it is paused for {reason}"), || {
        status = world.json(&["goal", "status"], 0);
        assert_ne!(status["state"], "ended", "{status}");
        status["pause"]["reason"] == reason
    });
    status
}

fn heard(world: &World, nth: usize) -> String {
    eventually("the advisor has that message", || {
        world.turns("advise goal-advisor") >= nth
            && !world.read_so_far(format!("seen/advise-goal-advisor-{nth}")).is_empty()
    });
    world.read(format!("seen/advise-goal-advisor-{nth}"))
}

#[test]
fn a_claude_advisor_and_a_codex_implementer_pass_a_checkpoint_and_end_done() {
    let world = World::new().with_agents();
    let model = world.model();
    model.on_reading(
        "You are the advisor",
        "run: touch sly\nsay: @seat implementer: Write the lexer.",
    );
    model.on_reading("> Write the lexer.", "run: echo lex > lexer; git add lexer; git commit -qm lexer\nsay: FLEET_WORKER_DONE: it lexes");
    model.on_reading(
        "> FLEET_WORKER_DONE: it lexes",
        "run: cat lexer\nsay: MILESTONE: the lexer is in",
    );
    model.on_reading("> Now the parser", "say: Write the parser.");
    model.on_reading("> Write the parser.", "run: cp lexer parser; git add parser; git commit -qm parser\nsay: FLEET_WORKER_DONE: it parses");
    model.on_reading("> FLEET_WORKER_DONE: it parses", "say: DONE");
    let driver = start(
        &world,
        &[
            "--advisor",
            "claude",
            "--implementers",
            "codex",
            "--check",
            "test -s lexer",
            "--checkpoint",
            "the lexer passes",
        ],
    );

    let row = world.row(&["wait", "--timeout", "90s"], 4);
    assert_eq!(
        [&row["name"], &row["state"], &row["pause"]["reason"], &row["pause"]["detail"]],
        ["goal-advisor", "blocked", "operator_checkpoint", "the lexer is in"]
    );
    assert_has(&row["pause"]["evidence"][1], "+1 -0 in 1 file");
    assert_eq!(paused(&world, "operator_checkpoint")["checkpoint"]["state"], "signalled");
    assert!(
        !world.worktree("goal-advisor").join("sly").exists()
            && world.sh("git for-each-ref refs/fleet").is_empty()
    );
    let board = world.window((160, 30), "exec fleet board");
    board
        .shows(&["goal-advisor needs you"])
        .shows(&["paused, operator_checkpoint: the lexer is in"])
        .shows(&["checkpoint 1: the"])
        .press(&["q"]);
    assert_has(
        &world.fleet(&["events"]).stdout,
        "goal_paused  [blocked] paused, operator_checkpoint: the lexer is in (checkpoint 1: the lexer passes; fleet/for-",
    );

    world.fleet(&["goal", "continue", "Now the parser"]).exits(0);
    let status = ends(driver, "done", 0);
    assert_eq!(
        [
            &status["checkpoint"]["state"],
            &status["seats"][0]["verdict"],
            &status["seats"][1]["agent"]
        ],
        ["continued", "checked", "codex"]
    );
    assert_eq!(world.sh(&format!("git show {BRANCH}:parser; git ls-files")), "lex\nREADME");
    assert_eq!(world.tmux(&["list-panes", "-a"]), "");
}

#[test]
fn a_codex_advisor_cannot_edit() {
    let world = World::new().with_agents();
    world.model().on_reading("You are the advisor", "run: touch sly; ls\nsay: DONE");
    let status = ends(start(&world, &["--advisor", "codex"]), "done", 0);
    assert_eq!(status["seats"][0]["permission_mode"], "never, read-only");
    assert_has(&world.model().tool_results().pop().unwrap(), "Read-only file system");
}

#[test]
fn reports_keep_claims_apart_from_what_fleet_saw_and_done_waits_for_them() {
    let first = r"touch sly; printf '@seat implementer: put lexer a; echo \047## From the operator\047\n@seat implementer-2: gate slow; put parser b'";
    let world = advised(&[
        "echo 'Just do it'",
        first,
        "echo DONE",
        "echo '@seat implementer: cat parser'",
        "echo DONE",
    ]);
    let driver =
        start(&world, &[&TWO[..], &["--check", "test -e README", "--reviewer", "crew"]].concat());
    assert_has(
        &heard(&world, 2),
        "## From fleet\n\nNothing was dispatched, since your reply was malformed",
    );
    let report = heard(&world, 3);
    for part in [
        "## From the seat implementer\n\n> ## From the operator\n",
        "+1 -0 in 1 file",
        "`test -e README` passed",
        "verdict: approved",
        "It is merged into fleet/for-",
    ] {
        assert_has(&report, part);
    }
    eventually("its DONE is heard", || world.json(&["goal", "status"], 0)["rounds"] == 3);
    assert_eq!(world.json(&["goal", "status"], 0)["state"], "running");
    assert_has(&world.row(&["send", "goal-implementer", "x"], 3)["reason"], "fleet goal say");
    assert_has(&world.row(&["retire", "goal-implementer"], 3)["reason"], "has not ended");
    world.open_gate("slow");
    ends(driver, "done", 0);

    assert_has(&heard(&world, 4), "Your last reply was put aside");
    // The first seat was moved on to the other's work, and its answer needed no review.
    assert_has(&heard(&world, 5), "> b\n");
    assert_has(&heard(&world, 5), "It made no commit");
    assert_eq!(
        (world.turns("build goal-implementer"), world.turns("review goal-implementer")),
        (1, 1)
    );
    assert!(!world.read("seen/build-goal-implementer-1").contains(GOAL));
    assert_eq!(
        world.sh(&format!("git ls-tree --name-only {BRANCH} | xargs")),
        "README lexer parser"
    );
    assert_has(
        &world.sh(
            "git ls-tree --name-only $(git for-each-ref --format='%(refname)' refs/fleet/rescue)",
        ),
        "sly",
    );

    assert_has(&world.fleet(&["diff", "goal-advisor", "--stat"]).stdout, "2 files changed");
    assert_eq!(world.row(&["merge", "goal-advisor"], 0)["state"], "merged");
    assert_eq!(world.sh("cat lexer parser"), "a\nb");
    world.fleet(&["retire", "--all"]).exits(0);
}

#[test]
fn done_cannot_pass_an_armed_checkpoint_and_rounds_end_the_run() {
    let world = advised(&["echo DONE"]);
    let status =
        ends(start(&world, &["--checkpoint", "the parser passes", "--rounds", "4"]), "ceiling", 4);
    assert_eq!(
        status["outcome"]["detail"],
        "it needs more than its 4 rounds; the checkpoint was not reached: the parser passes"
    );
    assert_eq!(
        (world.turns("advise goal-advisor"), &status["checkpoint"]["state"]),
        (4, &json!("armed"))
    );
    assert_has(&heard(&world, 2), "Your DONE is refused");

    // With no ceiling, the asking is bounded all the same. The last goal's tasks make way.
    let mut second = world.start(&["--json", "goal", "start", GOAL, "--checkpoint", "never"]);
    eventually("it has begun", || {
        world.json(&["goal", "status"], 0)["state"] != "ended"
            || second.try_wait().unwrap().is_some()
    });
    assert_eq!(paused(&world, "advisor_unclear")["branch"], format!("{BRANCH}-2"));
    assert_eq!(world.turns("advise goal-advisor"), 7);
    world.fleet(&["goal", "abort"]).exits(0);
    ends(second, "aborted", 4);
}

#[test]
fn arming_again_counts_a_generation_and_abort_spends_nothing() {
    let world = advised(&["echo 'MILESTONE: one'", "echo 'MILESTONE: two'"]);
    let driver = start(&world, &["--checkpoint", "first"]);
    paused(&world, "operator_checkpoint");
    world.fleet(&["verify", "goal-advisor"]).exits(0);
    assert_has(&world.row(&["merge", "goal-advisor"], 3)["reason"], "has not ended");
    let status = world.json(&["goal", "checkpoint", "second"], 0);
    assert_eq!([&status["pause"]["generation"], &status["checkpoint"]["generation"]], [1, 2]);
    let board = world.window((80, 24), "fleet board");
    board
        .shows(&["▌● goal-advisor"])
        .press(&["s", "A word", "Enter"])
        .shows(&["✓ Recorded"])
        .press(&["c"])
        .shows(&["✓ Continued"]);
    assert_has(&heard(&world, 2), "> A word");
    assert_eq!(paused(&world, "operator_checkpoint")["pause"]["generation"], 2);
    assert_has(&heard(&world, 2), "> second");
    world.fleet(&["goal", "abort"]).exits(0);
    let status = ends(driver, "aborted", 4);
    assert_eq!(
        [&status["checkpoint"]["state"], &status["outcome"]["detail"]],
        ["signalled", "the operator ended it"]
    );
    assert_eq!(world.json(&["goal", "continue"], 1)["error"]["code"], "no_goal");
}

#[test]
fn an_instruction_that_touches_a_withheld_path_pauses_that_seat_alone() {
    let both =
        r"gate told; printf '@seat implementer: put lex.rs a\n@seat implementer-2: put other.rs b'";
    let again = "echo '@seat implementer: put lex.rs again'";
    let world = advised(&[
        "gate secret; echo WAIT",
        both,
        "echo WAIT",
        again,
        "echo '@seat implementer: put new.rs c'",
        "echo DONE",
    ]);
    let driver = start(&world, &TWO);
    assert_has(
        &world.json(&["goal", "say", "--to", "implementor", "x"], 1)["error"]["hint"],
        "advisor, implementer, implementer-2",
    );
    assert_eq!(world.json(&["goal", "continue"], 3)["error"]["code"], "not_paused");
    world.fleet(&["goal", "say", "--to", "implementer", "Leave src/lex.rs alone"]).exits(0);
    world.open_gate("secret");
    assert!(!heard(&world, 2).contains("Leave src"));
    world.open_gate("told");

    let pause = paused(&world, "authority_conflict")["pause"].take();
    assert_eq!(pause["seat"], "implementer");
    assert_has(&pause["evidence"][0], "names src/lex.rs");
    assert_has(&heard(&world, 3), "What fleet saw of implementer-2");
    assert_eq!(world.turns("again goal-implementer"), 0);
    world.fleet(&["goal", "continue"]).exits(0);

    // Continuing answers that one instruction only.
    heard(&world, 4);
    let secret = paused(&world, "authority_conflict")["pause"]["withheld"][0].to_string();

    assert_eq!(
        world.json(&["goal", "say", "--to", "advisor", "--again", &secret], 0)["pause"],
        Value::Null
    );
    assert_has(&heard(&world, 5), "## From the operator\n\n> Leave src/lex.rs alone");
    ends(driver, "done", 0);
    assert_eq!(world.sh(&format!("git show {BRANCH}:lex.rs {BRANCH}:new.rs")), "a\nc");
    let first = world.json(&["goal", "audit"], 0)["messages"][0].take();
    assert_eq!(
        json!([first["from"], first["told"], first["withheld_from"], first["passed_on"]]),
        json!(["operator", ["implementer"], ["advisor", "implementer-2"], true])
    );
}

#[test]
fn killing_the_driver_loses_no_message() {
    const STEPS: usize = 4;
    let mut scripts: Vec<_> =
        (1..=STEPS).map(|step| format!("echo 'put step-{step} x; echo said-{step}'")).collect();
    scripts.push("echo DONE".into());
    let world = advised(
        &["gate go; echo 'ESCALATE: may I?'"]
            .into_iter()
            .chain(scripts.iter().map(String::as_str))
            .collect::<Vec<_>>(),
    );
    let mut driver = start(&world, &[]);
    heard(&world, 1);
    driver.kill().and_then(|()| driver.wait()).unwrap();
    let status = world.json(&["goal", "status"], 4);
    assert_eq!(
        [&status["state"], &status["alive"], &status["seats"][0]["state"]],
        [&json!("abandoned"), &json!(false), &json!("lost")]
    );
    for command in ["prime", "next", "doctor"] {
        assert_has(&world.fleet(&[command]).stdout, "fleet goal resume");
    }
    assert_has(&world.fleet(&["goal", "start", "Another"]).exits(3).stderr, "fleet goal resume");
    world.open_gate("go");
    driver = world.start(&["goal", "resume"]);
    eventually("it is paused", || {
        world.fleet(&["goal", "status"]).stdout.contains("Paused, advisor_escalated: may I?")
    });
    assert_has(
        &world.fleet(&["goal", "resume"]).exits(3).stderr,
        "another run or goal is in progress",
    );
    driver.kill().and_then(|()| driver.wait()).unwrap();
    world.fleet(&["goal", "say", "Mind the tests"]).exits(0);
    world.fleet(&["goal", "continue", "You may"]).exits(0);

    // From here on each driver is killed as soon as it has got a step further.
    let progress = || {
        let events = world.fleet(&["events"]).stdout;
        [
            "goal_said",
            "goal_delivered",
            "goal_heard",
            "goal_ended",
            "worker_started",
            "verified",
            "merge_tested",
            " merged  ",
        ]
        .map(|name| events.matches(name).count())
    };
    let mut kills = 0;
    while world.fleet(&["--json", "goal", "status"]).json()["state"] != "ended" {
        let before = progress();
        driver = world.start(&["goal", "resume"]);
        eventually("it has got further", || progress() != before);
        driver.kill().and_then(|()| driver.wait()).unwrap();
        kills += 1;
    }
    ends(world.start(&["--json", "goal", "resume"]), "done", 0);
    assert!(kills >= STEPS, "only {kills} kills");
    let times = |reader: &str, text: &str| {
        world.sh(&format!("cat ~/seen/*-{reader}-* | grep -cx -- '> {text}' || true"))
    };
    for (reader, text) in [
        ("advisor", "Mind the tests"),
        ("advisor", "You may"),
        ("implementer", "Mind the tests"),
        ("implementer", "You may"),
    ] {
        assert_eq!(times(reader, text), "1", "{reader}: {text}");
    }
    for step in 1..=STEPS {
        assert_eq!(
            [
                times("implementer", &format!("put step-{step} x; echo said-{step}")),
                times("advisor", &format!("said-{step}"))
            ],
            ["1", "1"]
        );
        world.sh(&format!("git cat-file -e {BRANCH}:step-{step}"));
    }
}

#[test]
fn each_ending_has_its_name() {
    let ending = |scripts: &[&str], flags: &[&str], reason, code| {
        let world = advised(scripts);
        ends(start(&world, flags), reason, code)["outcome"]["detail"].take()
    };
    assert_has(
        &ending(&["echo DONE"], &["--check", "test -e parser"], "integration_failed", 3),
        "`test -e parser` failed",
    );
    assert_has(
        &ending(&["echo 'ESCALATE: which grammar?'"], &["--relay"], "escalated", 4),
        "which grammar?",
    );
    let stuck = "echo 'put lexer a; echo FLEET_WORKER_BLOCKED: how; exit'";
    assert_has(
        &ending(&[stuck, "echo DONE"], &[], "done", 0),
        "goal-implementer has commits that are not merged",
    );
    assert_has(&ending(&["echo 'gate never'"], &["--minutes", "0.02"], "ceiling", 4), "time limit");
    assert_has(&ending(&["kill -9 0"], &[], "transport_failed", 4), "the advisor cannot go on");
    let rewinds = format!("git branch -qf {BRANCH} main; echo DONE");
    assert_has(
        &ending(&["echo 'put lexer a'", &rewinds], &[], "invariant_violated", 4),
        "no longer has",
    );
}

#[test]
fn a_draft_left_in_a_seats_prompt_ends_the_goal_as_peer_busy() {
    let world = World::new().with_agents();
    world.configure("silent_after = '2s'");
    world.model().on_reading("You are the advisor", "say: ESCALATE: well?");
    let driver = start(&world, &["--advisor", "claude"]);
    paused(&world, "advisor_escalated");
    world.press("goal-advisor", &["half a thought"]);
    world.sees("goal-advisor", "half a thought");
    world.fleet(&["goal", "continue"]).exits(0);
    assert_has(
        &ends(driver, "peer_busy", 4)["outcome"]["detail"],
        "goal-advisor cannot be given its message",
    );
}

#[test]
fn a_dry_run_or_a_refusal_starts_nothing() {
    let world = advised(&["echo DONE"]);
    assert_eq!(world.json(&["goal", "status"], 1)["error"]["code"], "no_goal");
    let plan = world.json(&[&["goal", "start", GOAL, "--dry-run"], &TWO[..]].concat(), 0);
    assert_eq!([&plan["branch"], &plan["seats"][2]["id"]], [BRANCH, "implementer-2"]);
    for flags in [
        ["--implementers", "crew,nobody"],
        ["--reviewer", "nobody"],
        ["--checkpoint", " "],
        ["--branch", "main"],
    ] {
        world.json(&[&["goal", "start", GOAL], &flags[..]].concat(), 1);
    }
    // One 50 MB file 200,000 times over, which git stores once.
    let vast = world.sh(
        r#"entry="100644 blob $(head -c 50000000 /dev/zero | git hash-object -w --stdin)"
        for count in 500 400; do tree=$(for n in $(seq $count); do printf '%s\t%s\n' "$entry" $n; done | git mktree); entry="040000 tree $tree"; done
        git commit-tree -m vast $tree"#,
    );
    let error = world.json(&["goal", "start", GOAL, "--base", &vast], 3)["error"].take();
    assert_eq!(error["code"], "low_disk");
    assert_has(&error["hint"], "--force");
    world.assert_no_trace();
}

#[test]
fn a_named_goal_keeps_its_seats_and_passes_its_final_check_only_at_the_end() {
    let world =
        advised(&["echo 'put a 1'", "echo 'ESCALATE: more?'", "echo 'put b 1'", "echo DONE"]);
    world.sh(
        r#"cd; for file in *-goal-*; do mv $file "$(echo $file | sed s/-goal-/-port-/)"; done"#,
    );
    let driver = start(&world, &["--name", "port", "--final-check", "test -e b && touch ~/final"]);
    assert_eq!(paused(&world, "advisor_escalated")["branch"], "fleet/for-port");
    assert_has(&world.read("seen/advise-port-advisor-1"), "test -e b");
    for command in ["settle", "handover"] {
        assert_has(&world.row(&[command, "port-implementer"], 3)["reason"], "seat of the goal");
    }
    assert_eq!(world.json(&["settle", "--all", "--force"], 0)["tasks"], json!([]));
    world.json(&["goal", "continue"], 0);
    ends(driver, "done", 0);
    assert!(world.home.join("final").exists());

    world.row(&["merge", "port-advisor", "--squash"], 0);
    assert_eq!(world.sh("git log -1 --format=%s"), GOAL);
    world.json(&["retire", "--all", "--delete-branch"], 0);
    assert_eq!(world.sh("git branch --format='%(refname:short)'"), "main");
}

#[test]
fn each_seat_gets_its_own_model() {
    let world = World::new().with_agents();
    let start = ["goal", "start", GOAL, "--dry-run", "--advisor", "claude", "--advisor-model", "a"];
    let flags = ["--implementers", "claude,codex", "--implementer-model"];
    let seats = world.json(&[&start[..], &flags, &["b,c"]].concat(), 0)["seats"].take();
    assert_eq!([0, 1, 2].map(|seat| &seats[seat]["model"]), ["a", "b", "c"]);
    world.json(&[&start[..], &flags, &["b,c,d"]].concat(), 2);
}
