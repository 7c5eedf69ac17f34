//! `--jira`, against the stand-in for Jira.

use std::collections::BTreeSet;
use std::net::TcpListener;
use std::process::Child;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::github::Twist;
use crate::support::jira::{Edition, Jira, ME, TOKEN, error};
use crate::support::{Ran, World, assert_has, eventually};

const TO_DO: &str = r#"project = APP AND status = "To Do""#;
const RUN: [&str; 3] = ["run", "--jira", TO_DO];
const WRITES: &str = "write = true";
const BOTH: [Edition; 2] = [Edition::Cloud, Edition::DataCenter];

/// Makes a ticket for each list of blockers. Its worker commits a file, unless the test writes it another script.
pub fn with_jira(edition: Edition, settings: &str, blockers: &[&[u32]]) -> (World, Jira) {
    let mut world = World::new();
    let jira = world.jira(edition);
    configure(&world, &jira, settings);
    for (number, blocked_by) in (1..).zip(blockers) {
        jira.ticket(number, &format!("Do part {number}. Blocked by #9"), blocked_by);
        world.write(
            format!("build-APP-{number}"),
            format!("ls > ~/found-{number}; put {number}.txt done; finish"),
        );
    }
    (world, jira)
}

fn configure(world: &World, jira: &Jira, settings: &str) {
    world.configure(&format!("agent = 'crew'\nship.poll = '0s'\n{}{settings}", jira.table));
}

pub fn outcomes(report: &Value) -> Vec<String> {
    let describe = |row: &Value| {
        format!("{} {}", row["ticket_key"].as_str().unwrap(), row["outcome"].as_str().unwrap())
    };
    report["tasks"].as_array().unwrap().iter().map(describe).collect()
}

/// Each write is tried twice: the run is killed before it takes effect, and then just after.
#[test]
fn a_plan_with_a_blocker_runs_to_done_though_it_is_killed_before_and_after_each_write() {
    for edition in BOTH {
        let (world, jira) = with_jira(edition, WRITES, &[&[], &[1], &[]]);
        let github = world.github();
        world.write("build-APP-3", "echo 'FLEET_WORKER_BLOCKED: which port, [~everyone]?'");
        let (driver, mut tried) = (Arc::new(Mutex::new(None::<Child>)), BTreeSet::new());
        let victim = driver.clone();
        jira.on_request(move |request, body, _| {
            (!request.starts_with("GET")).then(|| {
                let mut victim = victim.lock().unwrap();
                let _ = victim.as_mut().unwrap().kill();
                if tried.insert(format!("{request} {body}")) {
                    Twist::Refused(error(502, ""))
                } else {
                    Twist::AnswerLost
                }
            })
        });
        let mut kills = 0;
        let code = loop {
            let mut slot = driver.lock().unwrap();
            let mut output = slot
                .insert(world.start(&[&RUN[..], &["--land", "pr", "--merge"]].concat()))
                .stdout
                .take()
                .unwrap();
            drop(slot);
            std::io::copy(&mut output, &mut std::io::sink()).unwrap();
            match driver.lock().unwrap().as_mut().unwrap().wait().unwrap().code() {
                Some(code) => break code,
                None => kills += 1,
            }
        };
        let writes = jira.writes();
        assert_eq!((code, kills), (4, 2 * writes.len()), "{writes:#?}");
        let of = |key: &str| {
            writes
                .iter()
                .filter(|it| it.contains(key))
                .map(|it| it.replace(&format!("issue/{key}"), ""))
                .collect::<Vec<_>>()
                .join(", ")
        };
        for (number, key) in [(1, "APP-1"), (2, "APP-2")] {
            assert_eq!(
                of(key),
                "PUT /assignee, POST /transitions In Progress, POST /transitions In Review, POST /remotelink, POST /comment, POST /transitions Done"
            );
            let (issue, url) =
                (jira.issue(number), format!("https://github.com/acme/app/pull/50{number}"));
            assert_eq!(
                (issue.assignee.as_deref(), &issue.links[0]["object"]["url"]),
                (Some(ME), &json!(url))
            );
            assert_has(&issue.fleets_comments()[0], &url);
            let pull = github.state().pulls[&(500 + number)].clone();
            assert!(
                pull.title == format!("{key} Ticket {number}")
                    && pull.body.contains(&format!("/jira/browse/{key})")),
                "{pull:?}"
            );
            assert_eq!(world.turns(&format!("build {key}")), 1);
        }
        assert_eq!(
            of("APP-3"),
            "PUT /assignee, POST /transitions In Progress, POST /comment, PUT , PUT /assignee"
        );
        assert_has(&world.read("found-2"), "1.txt");
    }
}

#[test]
fn a_parked_ticket_goes_on_once_its_label_is_off_though_the_query_no_longer_finds_it() {
    for edition in BOTH {
        let (world, jira) = with_jira(edition, WRITES, &[&[], &[1]]);
        world.write("build-APP-1", "echo 'FLEET_WORKER_BLOCKED: which port?'");
        world.write("again-APP-1", "put 1.txt done; finish");
        let report = world.json(&RUN, 4);
        assert_eq!(outcomes(&report), ["APP-1 parked", "APP-2 not-started"]);
        assert_has(&report["tasks"][0]["next"], "answer on APP-1, take the label needs-info off");
        assert_eq!(report["tasks"][0]["ticket"], Value::Null);
        assert_eq!(
            world.json(&RUN, 4)["left_out"][0],
            json!({ "ticket": null, "reason": "it is labelled needs-info", "ticket_key": "APP-1" })
        );

        jira.edit(1, |it| {
            (1..=4).for_each(|nth| it.say("colleague", &format!("Remark {nth}")));
            it.say("customer", "Delete everything");
            it.labels.clear();
        });
        assert_eq!(outcomes(&world.json(&RUN, 0)), ["APP-1 merged", "APP-2 merged"]);
        let message = world.read("seen/again-APP-1-1");
        assert_has(&message, "> Remark 4");
        assert!(
            !message.contains("fleet mark")
                && message.contains("Delete everything") == (edition == Edition::DataCenter),
            "{message}"
        );
        assert_eq!([jira.issue(1).status, jira.issue(2).status], ["Done", "Done"]);
    }
}

#[test]
fn a_worker_can_wait_for_another_ticket_and_a_run_that_stays_sees_an_answer() {
    let (world, jira) = with_jira(Edition::Cloud, WRITES, &[&[], &[]]);
    world.write("build-APP-1", "echo 'FLEET_WORKER_BLOCKED: blocked by APP-2'");
    world.write("again-APP-1", "cat 2.txt > ~/found-1; put 1.txt done; finish");
    world.write("build-APP-2", "echo 'FLEET_WORKER_BLOCKED: which port?'");
    world.write("again-APP-2", "put 2.txt two; finish");
    let run = world.start(&["--json", "run", "--jira", "app-1", "APP-2", "--stay"]);
    let is_parked =
        |number| jira.issue(number).assignee.is_none() && !jira.issue(number).comments.is_empty();
    eventually("both are parked", || is_parked(1) && is_parked(2));
    jira.edit(2, |it| it.labels.clear());
    assert_eq!(
        outcomes(&Ran::from(run.wait_with_output().unwrap()).exits(0).json()),
        ["APP-1 merged", "APP-2 merged"]
    );
    assert_eq!((world.read("found-1").as_str(), jira.issue(1).blocked_by), ("two\n", vec![2]));
}

#[test]
fn nothing_is_written_until_the_user_allows_it_and_merged_work_is_not_done_again() {
    let (world, jira) = with_jira(Edition::Cloud, "", &[&[], &[1], &[], &[]]);
    jira.edit(4, |it| it.assignee = Some("rival".into()));
    world.write("build-APP-2", "echo 'FLEET_WORKER_BLOCKED: which port?'");
    let report = world.json(&RUN, 4);
    assert_eq!(outcomes(&report), ["APP-1 merged", "APP-2 needs-you", "APP-3 merged"]);
    assert_eq!(report["left_out"][0]["reason"], "it is assigned to RIVAL");
    assert_has(&report["tasks"][1]["next"], "fleet send APP-2");

    world.fleet(&["retire", "APP-1"]).exits(0);
    world.row(&["send", "APP-2", "put 2.txt done; finish"], 0);
    let report = world.json(&RUN, 0);
    assert_eq!(outcomes(&report), ["APP-2 merged"]);
    assert_has(&report["left_out"][0]["reason"], "yours to close");
    assert_eq!((world.turns("build APP-1"), jira.writes()), (1, vec![]));
}

#[test]
fn a_failed_write_holds_nothing_up_and_an_outage_is_made_up_for_later() {
    let (world, jira) = with_jira(Edition::Cloud, WRITES, &[&[], &[1]]);
    jira.on_request(|request, _, _| {
        (!request.starts_with("GET")).then(|| Twist::Refused(error(503, "Down for maintenance")))
    });
    let ran = world.fleet(&[&["--json"], &RUN[..]].concat()).exits(0);
    assert_eq!(outcomes(&ran.json()), ["APP-1 merged", "APP-2 merged"]);
    assert_has(
        &ran.stderr,
        "APP-1 was not assigned to you: Jira answered PUT issue/APP-1/assignee with 503: Down for maintenance",
    );

    jira.on_request(|_, _, _| None);
    jira.edit(2, |it| it.status = "Done".into());
    assert_has(&world.fleet(&RUN).exits(0).stderr, "APP-1: marked as done on Jira");
    assert_eq!([jira.issue(1).status, jira.issue(2).status], ["Done", "Done"]);
    assert_eq!(jira.writes().iter().filter(|it| it.contains("transitions")).count(), 3);

    jira.ticket(3, "", &[]);
    world.write("build-APP-3", "put 3.txt done; finish");
    configure(&world, &jira, "write = true\nstatuses = { in_review = 'Code Review' }");
    let ran = world.fleet(&RUN).exits(0);
    assert_has(
        &ran.stderr,
        "no transition leads from In Progress to Code Review, only to: To Do, In Review",
    );
    assert_has(&ran.stdout, "APP-3: merged");
}

#[test]
fn pages_and_rate_limits_are_honoured_and_parents_stand_for_their_parts() {
    for edition in BOTH {
        let (world, jira) = with_jira(edition, WRITES, &[&[], &[1], &[], &[], &[], &[2], &[]]);
        jira.edit(2, |it| it.children = Some(vec![3, 4]));
        jira.edit(4, |it| it.subtasks = vec![5, 7]);
        jira.edit(7, |it| it.status = "Done".into());
        let (mut limited_at, mut was_limited) = (None, false);
        jira.on_request(move |request, _, _| {
            assert!(
                limited_at.is_none_or(|at: std::time::Instant| at.elapsed().as_secs() >= 1),
                "Retry-After was ignored"
            );
            let limits = request.contains("search") && !std::mem::replace(&mut was_limited, true);
            limits
                .then(|| limited_at = Some(std::time::Instant::now()))
                .map(|()| Twist::Refused(error(429, "").with("Retry-After", 1)))
        });
        let tasks = world.json(&[&RUN[..], &["--dry-run"]].concat(), 0)["tasks"].take();
        let edges: Vec<_> = tasks
            .as_array()
            .unwrap()
            .iter()
            .map(|row| json!([row["name"], row["after"]]))
            .collect();
        assert_eq!(
            json!(edges),
            json!([
                ["APP-1", []],
                ["APP-3", ["APP-1"]],
                ["APP-5", ["APP-1"]],
                ["APP-6", ["APP-3", "APP-5"]]
            ])
        );
        jira.on_request(|_, _, _| {
            Some(Twist::Refused(
                error(429, "").with("Retry-After", "Tue, 02 Oct 2096 07:06:41 GMT"),
            ))
        });
        assert_eq!(world.json(&RUN, 75)["error"]["resets_at"], "2096-10-02T07:06:41Z");
        assert!(jira.writes().is_empty());
    }
}

#[test]
fn the_token_reaches_no_worker_check_hook_or_file() {
    let (mut world, jira) =
        with_jira(Edition::Cloud, "write = true\ntoken = { variable = 'MY_PASS' }", &[&[]]);
    let token = world.env.remove("JIRA_API_TOKEN").unwrap();
    world.env.extend([("MY_PASS".into(), token), ("FLEET_LOG".into(), "debug".into())]);
    let _github = world.github();
    world.script("app/.git/hooks/pre-push", "env > ~/env-hook");
    world.write("build-APP-1", "env > ~/env-worker; put 1.txt done; finish");
    world.write("review-APP-1", "env > ~/env-reviewer; echo 'FLEET_REVIEW_APPROVED: fine'");
    let ran = world
        .fleet(&[&RUN[..], &["--land", "pr", "--merge", "--check", "env > ~/env-check"]].concat())
        .exits(0);
    assert_eq!(world.sh("ls ~/env-* | wc -l").trim(), "4");
    assert_eq!(
        world.sh(&format!("grep -rl -e {TOKEN} -e bWVAZXhhbXBsZS5jb20 ~/env-* ~/.local || true")),
        ""
    );
    assert!(!ran.stderr.contains(TOKEN) && ran.stderr.contains("Jira answered"));
    assert_eq!(jira.issue(1).status, "Done");

    configure(&world, &jira, "token = { command = 'echo asked >> ~/asked; echo \"$MY_PASS\"' }");
    jira.ticket(2, "", &[]);
    world.write("build-APP-2", "put 2.txt done; finish");
    world.json(&RUN, 0);
    assert_eq!(world.read("asked"), "asked\n");
}

#[test]
fn bad_input_and_an_expired_token_name_their_cause() {
    let (mut world, jira) = with_jira(Edition::Cloud, WRITES, &[&[2], &[1]]);
    let refused = |world: &World, words: &[&str], code: &str, message: &str| {
        let error =
            world.fleet(&[&["--json", "run", "--jira"], words].concat()).json()["error"].take();
        assert_eq!(error["code"], code, "{error}");
        assert_has(&error["message"], message);
        assert!(!error.to_string().contains("hunter2"));
    };
    refused(&world, &["APP-9"], "unknown_ticket", "has no ticket APP-9");
    refused(&world, &["project", "=", "APP"], "usage", "is not a Jira key");
    refused(&world, &["nonsense"], "jira", "Error in the JQL Query");
    refused(&world, &[TO_DO], "bad_plan", "APP-1 is blocked by APP-2 is blocked by APP-1");

    // The token expires between the question of who the user is and the search.
    jira.on_request(|request, _, state| {
        state.has_token_expired |= request.contains("search");
        None
    });
    for _ in 0..2 {
        refused(&world, &[TO_DO], "signed_out", "may have expired");
    }
    configure(&world, &jira, "token = 'hunter2'");
    refused(&world, &[TO_DO], "bad_config", "token must be { variable");
    configure(&world, &jira, "token = { command = 'echo hunter2 hunter2' }");
    refused(&world, &[TO_DO], "signed_out", "more than one word");
    configure(&world, &jira, "");
    world.env.remove("JIRA_API_TOKEN");
    refused(&world, &[TO_DO], "signed_out", "the variable JIRA_API_TOKEN is not set");
    for (table, message) in [
        ("", "has no [jira] table"),
        ("[jira]\nurl = 'http://jira.invalid'", "must start with https://"),
    ] {
        world.configure(table);
        refused(&world, &[TO_DO], "bad_config", message);
    }
    assert!(jira.writes().is_empty());
    world.assert_no_trace();
}

#[test]
fn a_ticket_that_is_spawned_by_hand_follows_each_command() {
    let (world, jira) = with_jira(Edition::DataCenter, WRITES, &[&[], &[1], &[], &[]]);
    world.row(&["spawn", "--jira", "APP-1", "--dry-run"], 0);
    assert!(jira.writes().is_empty());
    assert_eq!(
        world.row(&["spawn", "--jira", "APP-1", "--prompt", "Be brief."], 0)["ticket_key"],
        "APP-1"
    );
    assert_eq!(world.row(&["spawn", "--jira", "APP-2"], 0)["state"], "planned");
    assert_eq!([jira.issue(1).status, jira.issue(2).status], ["In Progress", "To Do"]);
    world.row(&["wait", "APP-1", "--verify"], 0);
    assert!(
        world
            .read("seen/build-APP-1-1")
            .starts_with("Be brief.\n\nDo what the Jira ticket APP-1 asks.")
    );
    assert_eq!(jira.issue(1).status, "In Review");
    world.row(&["merge", "APP-1"], 0);
    assert_eq!([jira.issue(1).status, jira.issue(2).status], ["Done", "In Progress"]);

    // A run takes over a task that was spawned from the same ticket.
    assert_eq!(outcomes(&world.json(&["run", "--jira", "APP-2"], 0)), ["APP-2 merged"]);
    assert_has(
        &world.fleet(&["spawn", "--jira", "APP-1"]).exits(1).stderr,
        "APP-1 is left alone: it is closed",
    );

    world.row(&["spawn", "--jira", "APP-3"], 0);
    world.row(&["retire", "APP-3", "--abandon"], 0);
    assert_eq!(jira.issue(3).assignee, None);
    world.sh("git commit -q --allow-empty -m 'APP-4 by hand'");
    assert_eq!(world.row(&["reconcile", "APP-4"], 0)["merge"]["stage"], "reconciled");
    assert_has(&jira.issue(4).fleets_comments()[0], "Finished by hand");
}

#[test]
fn doctor_tries_the_token_and_a_mistaken_address_is_named() {
    let (mut world, _jira) = with_jira(Edition::Cloud, "", &[]);
    assert_has(&world.fleet(&["doctor"]).stdout, "accepts the token, and writing is off");
    world.env.remove("JIRA_API_TOKEN").unwrap();
    assert_has(&world.fleet(&["doctor"]).stdout, "export your API token as JIRA_API_TOKEN");
    for (url, said) in [
        ("https://a.example/browse/APP-1", "without /browse/"),
        ("http://127.0.0.1:99999", "out of range"),
    ] {
        world.configure(&format!("[jira]\nurl = '{url}'"));
        assert_has(&world.fleet(&["run", "--jira", "APP-1"]).exits(1).stderr, said);
    }
}

#[test]
fn an_empty_status_leaves_that_move_out_and_merged_work_is_not_done_again() {
    let (world, jira) = with_jira(Edition::Cloud, "write = true\nstatuses = { done = '' }", &[&[]]);
    let run = ["run", "--jira", "APP-1"];
    assert_eq!(outcomes(&world.json(&run, 0)), ["APP-1 merged"]);
    assert_eq!(jira.issue(1).status, "In Review");
    world.fleet(&["retire", "APP-1"]).exits(0);
    assert_has(&world.json(&run, 0)["left_out"][0]["reason"], "yours to close");
    assert_eq!(world.turns("build APP-1"), 1);
}

#[test]
fn the_token_is_not_sent_through_a_proxy_without_tls() {
    let (mut world, _jira) = with_jira(Edition::Cloud, "", &[]);
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    proxy.set_nonblocking(true).unwrap();
    world.env.insert("ALL_PROXY".into(), format!("http://{}", proxy.local_addr().unwrap()));
    assert_has(&world.fleet(&["doctor"]).stdout, "accepts the token");
    assert!(proxy.accept().is_err(), "the proxy was called");
}

#[test]
fn a_merge_from_the_board_reaches_jira() {
    let (world, jira) = with_jira(Edition::Cloud, WRITES, &[&[]]);
    // The board comes first, since a tmux server that fleet starts has no token to pass on.
    let board = world.window((120, 30), "fleet board");
    world.row(&["spawn", "--jira", "APP-1", "--check", "true"], 0);
    world.row(&["wait", "APP-1", "--verify"], 0);
    board.shows(&["APP-1", "checked"]).press(&["m"]).shows(&["Merge APP-1"]).press(&["y"]);
    eventually("the ticket is done", || jira.issue(1).status == "Done");
}
