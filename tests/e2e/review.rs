use serde_json::json;

use crate::for_both_agents;
use crate::support::{Agent, Text, World, assert_has, eventually};

fn assert_no_reviewer_is_left(world: &World) {
    assert_eq!(world.sh("git worktree list | wc -l").trim(), "2");
    assert!(!world.tmux(&["list-windows", "-a"]).contains("@review"));
}

#[test]
fn a_reviewer_gets_the_brief_the_diff_and_the_checks_but_not_the_reply() {
    let world = World::new();
    world.built(
        "t",
        "put a.txt marker-$((6*7)); echo boast-$((7*7))",
        &["--check", "test -e a.txt"],
    );
    world.fleet(&["send", "t", "finish # and keep it short"]).exits(0);
    world.row(&["wait", "t", "--verify"], 0);
    world.write("review-t", "gate go; pwd > ~/where; git rev-parse HEAD > ~/at; echo junk > a.txt; echo 'ADVISORY: rename it'; echo 'FLEET_REVIEW_APPROVED: fine'");
    assert_eq!(world.row(&["review", "t"], 0)["state"], "reviewing");
    assert_eq!(world.row(&["status"], 0)["state"], "reviewing");
    world.json(&["wait", "t", "--timeout", "0"], 124);
    for refused in ["merge", "retire", "verify", "settle"] {
        assert_has(&world.row(&[refused, "t"], 3)["reason"], "reviewing");
    }
    world.open_gate("go");
    let row = world.rest("t", 0);
    assert_eq!((&row["state"], &row["verdict"]), (&json!("done"), &json!("approved")));
    assert_has(&row["findings"], "ADVISORY: rename it");
    assert_has(&world.fleet(&["read", "t"]).stdout, "ADVISORY: rename it");

    let brief = world.read("seen/review-t-1");
    for part in ["> put a.txt", "keep it short", "+marker-42", "`test -e a.txt` passed"] {
        assert_has(&brief, part);
    }
    assert!(!brief.contains("boast-49") && !brief.contains("FLEET_WORKER_DONE"), "{brief}");
    assert_eq!(world.read("at").trim(), row["head"]);
    assert_ne!(world.read("where").trim(), row["worktree"]);
    assert_no_reviewer_is_left(&world);

    world.sh_in(&world.worktree("t"), "git diff --quiet; git commit -qm more --allow-empty");
    assert_eq!(world.status("t")["verdict"], "claimed");
    assert_has(&world.row(&["review", "t"], 3)["reason"], "only claimed");
}

#[test]
fn a_rejection_stands_until_a_new_commit_or_another_verdict() {
    let world = World::new();
    world.built("t", "put a.txt a", &[]);
    let review = |script: &str, code| {
        world.write("review-t", script);
        world.row(&["review", "t"], 0);
        world.rest("t", code)
    };
    let row = review("echo 'BLOCKING: it leaks'; echo 'FLEET_REVIEW_APPROVED: fine'", 3);
    assert_eq!(row["verdict"], "rejected");
    assert_has(&row["reason"], "it leaks");
    assert_eq!(world.row(&["verify", "t"], 3)["verdict"], "rejected");
    world.row(&["merge", "t"], 3);
    world.row(&["retire", "t"], 3);
    assert_eq!(review("echo 'Looks good to me'", 4)["verdict"], "rejected");
    assert_eq!(review("echo 'FLEET_REVIEW_APPROVED: fine'", 0)["verdict"], "approved");
    assert_eq!(review("finish", 4)["verdict"], "checked");
}

#[test]
fn a_late_dead_or_superseded_reviewer_approves_nothing() {
    let world = World::new();
    world.built("t", "put a.txt a", &[]);
    world.write("review-t", "echo $PPID > ~/host; gate $nth; echo 'FLEET_REVIEW_APPROVED: fine'");
    let review = |flags: &[&str]| world.row(&[&["review", "t"], flags].concat(), 0);
    let comes_to_nothing = |why: &str| {
        let row = world.rest("t", 4);
        assert_eq!((&row["state"], &row["verdict"]), (&json!("done"), &json!("checked")));
        assert_has(&row["summary"], why);
        assert_no_reviewer_is_left(&world);
    };
    let begin = || {
        world.write("host", "");
        review(&[]);
        eventually("the reviewer runs", || world.read_so_far("host").ends_with('\n'));
    };
    begin();
    world.kill(&world.read("host"));
    comes_to_nothing("vanished");

    begin();
    begin();
    world.open_gate("2");
    eventually("the first has been sent away", || {
        world.sh("git worktree list | wc -l").trim() == "3"
    });
    assert_eq!(world.status("t")["state"], "reviewing");
    world.fleet(&["send", "t", "finish"]).exits(0);
    world.open_gate("3");
    assert_eq!(world.rest("t", 0)["verdict"], "checked");

    // With no command running, the reviewer's own host ends it.
    review(&["--timeout", "1s"]);
    eventually("every reviewer has gone", || {
        world.sh("git worktree list | wc -l").trim() == "2"
            && !world.tmux(&["list-windows", "-a"]).contains("@review")
    });
    comes_to_nothing("deadline");
}

#[test]
fn the_reviewer_is_on_a_third_profile_where_there_is_one() {
    let world = World::new();
    world.configure("[profiles.a]\nagent = 'crew'\nenv = { WHO = 'a' }\n[profiles.b]\nagent = 'crew'\nenv = { WHO = 'b' }");
    world.built("t", "put a.txt a", &["--profile", "a"]);
    world.row(&["settle", "t"], 0);
    world.write("review-t", r#"echo "FLEET_REVIEW_APPROVED: by $WHO""#);
    for (flags, who) in [(&[][..], "b"), (&["--profile", "a"], "a")] {
        world.row(&[&["review", "t"], flags].concat(), 0);
        let review = &world.rest("t", 0)["review"];
        assert_eq!(
            (review["profile"].as_str(), (&review["summary"]).text()),
            (Some(who), &*format!("by {who}"))
        );
    }
}

for_both_agents!(a_reviewers_permission_prompt_is_the_persons);

fn a_reviewers_permission_prompt_is_the_persons(agent: Agent) {
    let world = World::new().with_agents();
    world.checked("t");
    world.model().on_reading(
        "independent reviewer",
        "ask: touch ~/outside\nsay: BLOCKING: no\\nFLEET_REVIEW_CHANGES: no",
    );
    world.row(&["review", "t", "--agent", agent.name()], 0);
    let row = world.rest("t", 4);
    assert_eq!(row["state"], "waiting");
    assert_has(&row["summary"], "its reviewer asks");
    assert_has(&world.row(&["read", "t", "--screen"], 0)["screen"], "outside");
    assert_has(&world.row(&["keys", "t", "Enter"], 3)["reason"], "only the user may answer");
    let windows = world.tmux(&["list-panes", "-a", "-F", "#{pane_id} #{window_name}"]);
    let pane =
        windows.lines().find(|line| line.contains("@review")).unwrap().split(' ').next().unwrap();
    eventually("the person's answer is taken", || {
        world.tmux(&["send-keys", "-t", pane, "Enter"]);
        world.home.join("outside").exists()
    });
    world.reaches("t", "done");
    assert_eq!(world.rest("t", 3)["verdict"], "rejected");
    assert!(world.row(&["report", "t"], 0)["tokens"]["output"].as_u64().unwrap() > 0);
}
