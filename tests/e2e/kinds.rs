//! `[kinds]`, escalation and `fleet report --by`.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::doubts::{CHEAT, project};
use crate::support::{Agent, World, assert_has};
use crate::tickets::{outcomes, with_tickets};
use crate::triage::teach_triage;

const KINDS: &str = "
    [kinds.docs]
    description = 'Prose only.'
    agent = 'claude'
    model = 'haiku'
    effort = 'low'
    escalate_to = 'hard'
    [kinds.hard]
    description = 'Needs design.'
    agent = 'claude'
    model = 'opus'";

/// The agent, the model and the kind of each row.
fn chosen(rows: &Value) -> Vec<String> {
    let describe =
        |row: &Value| format!("{} {} {}", row["agent"], row["model"], row["kind"]).replace('"', "");
    rows["tasks"].as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn a_kind_supplies_only_what_no_flag_or_key_of_the_task_names() {
    let world = World::new().with_agents();
    world.configure(&format!("agent = 'codex'\n{KINDS}\n{}", world.profile(Agent::Codex, "work")));
    let spawn = |flags: &[&str]| {
        world.json(
            &[&["spawn", "a", "--dry-run", "--prompt", "x", "--kind", "docs"], flags].concat(),
            0,
        )
    };
    assert_eq!(chosen(&spawn(&[])), ["claude haiku docs"]);
    assert_has(&spawn(&[])["tasks"][0]["argv"].to_string(), "--effort=low");
    assert_eq!(chosen(&spawn(&["--model", "sonnet"])), ["claude sonnet docs"]);
    assert_eq!(chosen(&spawn(&["--agent", "codex"])), ["codex null docs"]);
    assert_eq!(chosen(&spawn(&["--profile", "work"])), ["codex null docs"]);

    let plan = "agent = 'codex'\nmodel = 'big'\n[tasks.a]\nprompt = 'x'\n[tasks.b]\nprompt = 'x'\nkind = 'docs'\n\
        [tasks.c]\nprompt = 'x'\nkind = 'docs'\nmodel = 'sonnet'";
    let plan = world.write("plan.toml", plan);
    assert_eq!(
        chosen(&world.json(&["run", &plan, "--dry-run"], 0)),
        ["codex big null", "claude haiku docs", "claude sonnet docs"]
    );
    assert_eq!(
        chosen(&world.json(&["run", &plan, "--dry-run", "--kind", "hard"], 0))[1],
        "claude opus hard"
    );

    let error = world.json(&["spawn", "a", "--prompt", "x", "--kind", "dcos"], 1)["error"].take();
    assert_eq!(
        [&error["message"], &error["hint"]],
        ["there is no kind of work named \"dcos\"", "config.toml has docs, hard"]
    );
    for (keys, problem) in
        [("escalate_to = 'a'", "is not another kind"), ("agent = 'clod'", "neither built in")]
    {
        world.configure(&format!("[kinds.a]\ndescription = 'x'\n{keys}"));
        assert_has(&world.fleet(&["run", &plan, "--dry-run"]).exits(1).stderr, problem);
    }
}

#[test]
fn triage_names_the_kind_and_the_reviewer_stays_the_default_agent() {
    let (world, _github) =
        with_tickets("", &["It is chore work.", "It is other work.", "It is CHORE work."]);
    teach_triage(&world);
    world.write(
        "cheap.sh",
        "echo \"$FLEET_ROLE $FLEET_TASK\" >> ~/by-cheap; exec sh ~/crew.sh \"$1\"",
    );
    world.configure(
        "agent = 'crew'\n[kinds.chore]\ndescription = 'A small thing.'\nagent = 'cheap'\n\
         [agents.cheap]\ncommand = ['sh', '~/cheap.sh', '{prompt}']",
    );
    let ran = world.fleet(&["--json", "run", "--issues", "--triage", "--jobs", "1"]).exits(0);
    assert_eq!(chosen(&ran.json()), ["cheap null chore", "crew null null", "cheap null chore"]);
    assert_eq!(world.read("by-cheap"), "build issue-1\nbuild issue-3\n");
    assert_has(&ran.stderr, "#2: triage named none of your kinds");
    assert_has(&world.read("prompt-triage-issue-1"), "- `chore`: A small thing.");
}

#[test]
fn with_real_agents_a_ticket_is_triaged_read_only_built_cheaply_and_escalated_for_its_last_repair()
{
    let world = World::new().with_agents();
    world.configure(&format!("agent = 'claude'\nchecks = ['test -e right']\n{KINDS}"));
    let github = world.github();
    github.ticket(1, "Write the guide.");
    let model = world.model();
    model.on_prompt(
        "# Triage the ticket",
        "run: touch written\nsay: KIND: docs\\nFLEET_WORKER_DONE: clear",
    );
    let commit = |file: &str| {
        format!(
            "run: touch {file}\nrun: git add {file}\nrun: git commit -qm {file}\nsay: FLEET_WORKER_DONE: did it"
        )
    };
    model.on_reading("Write the guide", &commit("wrong"));
    model.on_reading("FLEET_REVIEW_APPROVED", "say: FLEET_REVIEW_APPROVED: fine");
    model.on_reading("You are taking over from another worker", &commit("right"));
    // The cheap model says that it has made the first repair, and does nothing.
    model.refuse("say: FLEET_WORKER_DONE: did it", |_, request| {
        request["model"].to_string().contains("haiku")
            && request["messages"].to_string().contains("followup-1")
    });
    let models = Arc::new(Mutex::new(Vec::new()));
    let seen = models.clone();
    model.refuse("fail:", move |_, request| {
        let text = request["messages"].to_string();
        let role = ["followup-2", "FLEET_REVIEW_APPROVED", "# Triage", "Ground rules"]
            .into_iter()
            .find(|sign| text.contains(sign));
        seen.lock().unwrap().extend(
            role.map(|role| (role, request["model"].to_string(), text.contains("followup-1"))),
        );
        false
    });

    let report = world.json(&["run", "--issues", "--triage", "--unattended"], 0);
    assert_eq!(outcomes(&report), ["1 merged"]);
    assert_eq!(
        [&report["tasks"][0]["kind"], &report["tasks"][0]["escalated_to"]],
        ["docs", "hard"]
    );
    assert!(!world.repo.join("written").exists());
    let models = models.lock().unwrap().clone();
    let first = |role: &str| models.iter().find(|(seen, ..)| *seen == role).unwrap().clone();
    assert!(
        first("Ground rules").1.contains("haiku") && first("followup-2").1.contains("opus"),
        "{models:?}"
    );
    assert!(first("followup-2").2, "the conversation was not kept");
    assert_eq!(
        first("FLEET_REVIEW_APPROVED").1,
        first("# Triage").1,
        "the reviewer has not the default model"
    );

    let groups = world.json(&["report", "--by", "model"], 0)["groups"].take();
    assert_eq!(
        [&groups[0]["name"], &groups[0]["repairs"], &groups[1]],
        [&json!("haiku"), &json!(2), &Value::Null]
    );
    assert!(groups[0]["tokens"]["output"].as_u64().unwrap() > 0);
}

#[test]
fn the_report_gives_the_share_that_passed_first_time() {
    let world = World::new();
    world.configure("agent = 'crew'\n[kinds.small]\ndescription = 'Small.'\nescalate_to = 'big'\n[kinds.big]\ndescription = 'Big.'\nagent = 'missing'\n[agents.missing]\ncommand = ['no-such-program']");
    let task = |name: &str, keys: &str| {
        format!("[tasks.{name}]\nprompt = 'put {name} x; finish'\n{keys}\n")
    };
    let plan = [
        task("a", "kind = 'small'"),
        task("b", "kind = 'small'\nchecks = ['test -e fix-2']"),
        task("c", "kind = 'small'"),
        task("d", ""),
    ];
    world.write("again-b", "put fix-$nth x; finish");
    world.write(
        "review-c",
        "[ $nth = 1 ] && echo 'FLEET_REVIEW_CHANGES: no' || echo 'FLEET_REVIEW_APPROVED: yes'",
    );
    world.write("again-c", "put more x; finish");
    let plan = world.write("plan.toml", plan.concat());
    let warnings = world.fleet(&["run", &plan, "--dry-run"]).exits(0).stderr;
    let warning = "a last repair will not go to the kind big: no-such-program is not installed";
    assert_eq!(warnings.matches(warning).count(), 1, "{warnings}");
    let ran = world.fleet(&["run", &plan]).exits(0);
    assert_has(
        &ran.stderr,
        "b: its last repair cannot go to the kind big: no-such-program is not installed",
    );
    world.fleet(&["retire", "--all"]).exits(0);
    world.spawn("e", "gate never", &[]);

    let figures = |by: &str| -> Vec<String> {
        let groups = world.json(&["report", "--by", by], 0)["groups"].take();
        let row = |it: &Value| {
            format!(
                "{} {} {} {} {}",
                it["name"], it["tasks"], it["judged"], it["passed_first_time"], it["repairs"]
            )
        };
        groups.as_array().unwrap().iter().map(row).collect()
    };
    assert_eq!(figures("kind"), ["null 2 1 1 0", "\"small\" 3 3 1 3"]);
    assert_eq!(figures("agent"), ["\"crew\" 4 4 2 3", "\"shell\" 1 0 0 0"]);
    assert_has(&world.fleet(&["report", "--by", "kind"]).stdout, "33% (1 of 3)");
}

#[test]
fn work_that_is_held_for_a_doubt_has_passed_first_time_only_if_it_is_accepted_as_it_is() {
    let world = project("strict = true");
    let passed =
        || world.json(&["report", "--by", "agent"], 0)["groups"][0]["passed_first_time"].take();
    for name in ["accepted", "redone"] {
        world.judged(name, CHEAT, &[], 4);
    }
    assert_eq!(passed(), 0);
    world.row(&["verify", "accepted", "--accept"], 0);
    world.follow_up("redone", "git reset -q --hard main; put honest x");
    assert_eq!(passed(), 1);
}
