//! How a run ends at a limit or an interrupt, what it reports, and how it is continued.

use serde_json::{Value, json};

use crate::run::{outcomes, plan};
use crate::run_bounds::real_task;
use crate::support::{Agent, Ran, Text, World, assert_has, eventually};
use crate::tickets::with_tickets;

fn total(tokens: &Value) -> u64 {
    ["input", "cached", "output"].iter().map(|kind| tokens[kind].as_u64().unwrap()).sum()
}

#[test]
fn a_time_limit_stops_builders_and_reviewers_at_no_cost_however_often_it_is_reached() {
    let world = World::new();
    let builds = "echo begun > draft; gate go";
    for (name, script) in [("builds", builds), ("reviewed", "put r x; finish")] {
        world.row(&["spawn", name, "--agent", "crew", "--prompt", script], 0);
    }
    world.write("again-builds", "gate go; git add draft; git commit -qm draft; finish");
    world.write("review-reviewed", "gate go; echo FLEET_REVIEW_APPROVED: fine");
    world.row(&["wait", "reviewed", "--verify"], 0);

    // More often than a worker may be launched, or a reviewer may give no verdict.
    for round in 1..=4 {
        if round > 1 {
            world.row(&["resume", "builds"], 0);
        }
        world.row(&["review", "reviewed"], 0);
        eventually("both are at work", || {
            world.turns("review reviewed") == round
                && world.turns("again builds") == round - 1
                && world.worktree("builds").join("draft").exists()
        });
        let ending = world.json(&["run", "--minutes", "0.00001"], 5);
        assert_eq!(outcomes(&ending), "builds unfinished, reviewed unfinished");
        assert_eq!(ending["run"]["ended"], "time_limit");
        assert_eq!(ending["tasks"][0]["alive"], false);
        // Only the idle builder of `reviewed` is left.
        assert_eq!(world.tmux(&["list-panes", "-a"]).lines().count(), 1);
    }
    assert!(!world.fleet(&["events", "--json"]).stdout.contains("\"needs_you\":true"));
    world.open_gate("go");
    let ending = world.json(&["run"], 0);
    assert_eq!((&ending["run"]["repairs"], world.read("app/draft")), (&json!(0), "begun\n".into()));
}

#[test]
fn a_time_limit_ends_a_run_that_stays_and_lets_a_running_check_finish() {
    let world = World::new();
    let check = "until [ -e ~/gate-go ]; do sleep 0.02; done";
    world.judged("asks", "echo FLEET_WORKER_BLOCKED: which port; exit", &[], 4);
    let ending = world.json(&["run", "--stay", "--minutes", "0.005"], 5);
    assert_eq!(outcomes(&ending), "asks needs-you");

    world.spawn("t", crate::support::WORK, &["--check", check]);
    world.rest("t", 0);
    let window = world.window((120, 40), "fleet run --minutes 0.1");
    window.shows(&["running its checks"]).shows(&["the run reached its time limit"]);
    world.open_gate("go");
    window.shows(&["t: unfinished: the run reached its time limit before its review"]);
    window.shows(&["next", "fleet run --minutes 0.1"]).shows(&["ended with 5"]);
    assert_eq!((&world.status("t")["verdict"], world.turns("review t")), (&json!("checked"), 0));
}

fn a_token_limit_counts_every_agent_and_the_same_command_finishes_the_plan(agent: Agent) {
    let world = World::new().with_agents();
    let task = "prompt = 'say: FLEET_WORKER_DONE: looked'\nno_commit = true";
    let tables = format!("[tasks.a]\n{task}\nplan_first = true\n[tasks.b]\n{task}\nafter = ['a']");
    let head = format!("agent = '{0}'\nreviewer = '{0}'\nmax_tokens = 1", agent.name());
    let plan = world.write("plan.toml", format!("{head}\n{tables}"));
    world.model().on_reading("independent reviewer", "say: FLEET_REVIEW_APPROVED: sound");
    world.model().on_reading("# Plan the task", "say: Look.\\nFLEET_WORKER_DONE: planned");
    world.model().after_restart("say: FLEET_WORKER_DONE: went on");

    let mut runs = Vec::new();
    loop {
        let ran = world.fleet(&["run", &plan, "--json"]);
        if ran.code == 0 {
            break;
        }
        let run = ran.exits(5).json()["run"].take();
        let account =
            json!({ "agent": agent.name(), "profile": "default", "tokens": run["tokens"] });
        assert_eq!((&run["ended"], &run["accounts"]), (&json!("token_limit"), &json!([account])));
        runs.push(total(&run["tokens"]));
        assert!(runs.len() < 20, "the plan makes no progress");
    }
    // Each run ends after the first agent that it starts: a planner, two builders, two reviewers.
    assert!(runs.len() >= 5, "{runs:?}");
    let reported = total(&world.json(&["report"], 0)["tokens_by_profile"]["default"]);
    assert_eq!(runs.iter().sum::<u64>(), reported);
}

#[test]
fn a_ticket_stays_claimed_at_a_limit_and_is_closed_by_the_next_run() {
    let (world, github) = with_tickets("", &["One"]);
    world.write("build-issue-1", "gate never");
    world.write("again-issue-1", "put 1.txt done; finish");
    let mut first = world.start(&["run", "--issues"]);
    eventually("it is at work", || world.turns("build issue-1") == 1);
    first.kill().unwrap();
    first.wait().unwrap();
    assert_eq!(world.json(&["status"], 0)["stopped_runs"][0]["command"], "fleet run --issues");

    let writes = github.writes();
    let ending = world.json(&["run", "--issues", "1", "--minutes", "0.00001"], 5);
    assert_eq!(outcomes(&ending), "issue-1 unfinished");
    assert_eq!(ending["run"]["command"], "fleet run --issues 1 --minutes 0.00001");
    assert_eq!(github.writes(), writes);
    world.json(&["run", "--issues"], 0);
    assert!(!github.issue(1).is_open);
}

fn a_token_limit_stops_a_turn_which_goes_on_in_the_same_conversation(agent: Agent) {
    let world = World::new().with_agents();
    let task = real_task("t", "hold: never", "checks = ['true']\nreview = false");
    let plan = world.write("plan.toml", format!("agent = '{}'\n{task}", agent.name()));
    let ran = world.fleet(&["run", &plan, "--max-tokens", "200"]).exits(5);
    assert_has(&ran.stdout, "t: unfinished: the run reached its token limit before its worker");
    assert_has(&ran.stdout, &format!(" on {}: ", agent.name()));
    assert_has(&ran.stdout, &format!("  next     fleet run {plan} --max-tokens 200\n"));
    assert_eq!(world.tmux(&["list-panes", "-a"]), "");

    world.model().after_restart("say: FLEET_WORKER_DONE: went on");
    assert_eq!(world.json(&["run", &plan], 0)["tasks"][0]["repairs"], 0);
    assert_has(&world.model().last_request().to_string(), "git commit -qm t");
    assert_eq!(world.model().files_asked_for(), [".fleet-brief.md", ".fleet-followup-1.md"]);
}

#[test]
fn an_interrupted_run_gives_its_account_and_status_and_next_say_how_to_continue() {
    let world = World::new();
    let tasks = [
        ("a", "put a x; finish", ""),
        ("b", "gate go; put b x; finish", "after = ['a']"),
        ("c", "put c x; finish", "after = ['b']"),
    ];
    let plan = plan(&world, "", &tasks);
    let flags = ["--no-review", "--check", "test -e README", "--jobs=2", "--retry", "a", "--json"];
    let run = world.start(&[&["run", "../plan.toml"][..], &flags].concat());
    eventually("b is at work", || world.turns("build b") == 1);
    assert_eq!(world.json(&["status"], 0)["stopped_runs"], Value::Null);
    world.sh(&format!("kill -INT {}", run.id()));
    let ending = Ran::from(run.wait_with_output().unwrap()).exits(-1).json();
    assert_eq!(outcomes(&ending), "a merged, b unfinished, c not-started");
    let command = format!("fleet run {plan} --jobs 2 --check 'test -e README' --no-review");
    assert_eq!([&ending["run"]["ended"], &ending["run"]["command"]], ["interrupted", &command]);

    let stopped = json!([{ "repo": world.repo, "command": command, "tasks": ["b", "c"] }]);
    for args in [&["status"][..], &["status", "--global"], &["next"]] {
        assert_eq!(world.json(args, 0)["stopped_runs"], stopped);
    }
    for verb in ["status", "next", "prime"] {
        let advice = format!("No run is driving b, c. To continue: {command}\n");
        assert_has(&world.fleet(&[verb]).stdout, &advice);
    }
    world.open_gate("go");
    world.sh(&format!("mkdir deep; cd deep; {}", (&stopped[0]["command"]).text()));
    assert_eq!((world.turns("review c"), world.files_in("main")), (0, "README a b c".into()));
    assert!(!world.fleet(&["status"]).stdout.contains("No run"));
}

#[test]
fn a_limit_that_is_not_a_positive_number_is_refused_with_its_place() {
    let world = World::new();
    for flags in [["--minutes", "0"], ["--minutes", "NaN"], ["--max-tokens", "0"]] {
        world.fleet(&[&["run"][..], &flags].concat()).exits(2);
    }
    let bad_plan = plan(&world, "minutes = '8h'", &[("t", "finish", "")]);
    let refused = world.fleet(&["run", &bad_plan]).exits(1).stderr;
    assert_has(&refused, "line 2: give a number of minutes above 0");
    let plan = plan(&world, "max_tokens = 5", &[("t", "finish", "")]);
    assert_has(&world.fleet(&["run", &plan, "--dry-run"]).stderr, "crew reports no tokens");
    world.configure("[run]\nmax_token = 5");
    assert_has(&world.fleet(&["run", &plan]).exits(1).stderr, "the nearest is `max_tokens`");
}

crate::for_both_agents!(
    a_token_limit_counts_every_agent_and_the_same_command_finishes_the_plan,
    a_token_limit_stops_a_turn_which_goes_on_in_the_same_conversation,
);
