//! A night in small: twelve tasks on the real agents, unattended, with a model that misbehaves.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::time::Duration;

use serde_json::Value;

use crate::support::{Agent, Text, World};

const TASKS: usize = 12;
const COMMIT: &str =
    "run: echo $FLEET_TASK > $FLEET_TASK.txt; git add -A; git commit -qm $FLEET_TASK";
const SERVE: &str = "background: python3 -m http.server --bind 127.0.0.1 $FLEET_PORT";
const DONE: &str = "say: FLEET_WORKER_DONE: wrote the file";
const APPROVE: &str = "say: FLEET_REVIEW_APPROVED: the file is there";

/// The check needs the task's port, so it fails if a worker's server is still up.
const CHECK: &str = r#"python3 -c \"import os, socket; socket.create_server(('127.0.0.1', int(os.environ['FLEET_PORT'])))\" && test -s $FLEET_TASK.txt"#;

/// The tasks alternate between the agents, and every third leaves a server up. The last four each build on an earlier task.
fn plan() -> String {
    let task = |number: usize| {
        let agent = [Agent::Claude, Agent::Codex][number % 2].name();
        let after = if number >= 8 { format!("'t{}'", number - 7) } else { String::new() };
        let serve = if number.is_multiple_of(3) { SERVE } else { "" };
        format!(
            "[tasks.t{number}]\nagent = '{agent}'\nafter = [{after}]\nprompt = '''\n{serve}\n{COMMIT}\n{DONE}'''\n"
        )
    };
    format!("checks = [\"{CHECK}\"]\n{}", (0..TASKS).map(task).collect::<String>())
}

/// Makes the model slow, and has it fail some requests. Each agent's first account reaches its weekly
/// limit, which resets in five days.
fn misbehave(world: &World) {
    let model = world.model();
    model.slow_down(Duration::from_millis(150));
    let in_five_days = jiff::Timestamp::now().as_second() + 5 * 86_400;
    for account in ["-claude1", "-codex1"] {
        let mut requests = 0;
        model.refuse(&format!("limit: {in_five_days} seven_day"), move |credential, _| {
            let is_account = credential.ends_with(account);
            requests += usize::from(is_account);
            is_account && requests > 8
        });
    }
    let mut requests = 0;
    model.refuse("fail: 529", move |_, _| {
        requests += 1;
        requests % 17 == 3
    });
    // Claude Code repeats a cut request once, without streaming. That fails too.
    let mut streams = 0;
    model.refuse("cut: FLEET_WORKER_DONE: cut off", move |_, request| {
        streams += usize::from(request["stream"] == true);
        request["stream"] != true || streams % 23 == 7
    });
}

/// Each line that reached an agent, by the agents' own records: the worktree and the line, with the id
/// of each time that it arrived. A record that a hand-over copied keeps its id.
fn deliveries(world: &World) -> BTreeMap<(String, String), BTreeSet<String>> {
    let mut found: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for file in world.sh("find ~/claude?/projects ~/codex?/sessions -name '*.jsonl'").lines() {
        let mut folder = String::new();
        for line in fs::read_to_string(file).unwrap().lines() {
            let record: Value = serde_json::from_str(line).unwrap();
            let item = &record["payload"]["item"];
            if let Some(cwd) = record["cwd"].as_str().or(record["payload"]["cwd"].as_str()) {
                folder = cwd.into();
            }
            // Reviewers use the same few folders one after another, each in a conversation of its own.
            if folder.contains("/.review-") && !folder.ends_with(".jsonl") {
                folder += &file[file.rfind('/').unwrap()..];
            }
            let (id, prompt) = if record["origin"]["kind"] == "human" {
                (&record["uuid"], &record["message"]["content"])
            } else if item["type"] == "UserMessage" {
                (&item["id"], &item["content"][0]["text"])
            } else {
                continue;
            };
            found
                .entry((folder.clone(), prompt.text().into()))
                .or_default()
                .insert(id.text().into());
        }
    }
    found
}

#[test]
fn twelve_tasks_merge_with_no_person_and_no_doubled_message() {
    let world = World::new().with_agents();
    let accounts = [
        (Agent::Claude, "claude1"),
        (Agent::Claude, "claude2"),
        (Agent::Codex, "codex1"),
        (Agent::Codex, "codex2"),
    ];
    world.configure(&accounts.map(|(agent, name)| world.profile(agent, name)).concat());
    let model = world.model();
    // The latest rule that fits a message wins.
    model.after_restart(&format!("{COMMIT}\n{DONE}"));
    model.on_reading("End your reply in the way", APPROVE);
    model.on_reading("FLEET_REVIEW_APPROVED", APPROVE);
    misbehave(&world);

    let plan = world.write("plan.toml", plan());
    let run = world.json(&["run", &plan, "--unattended", "--jobs", "4", "--minutes", "12"], 0);

    let states: Vec<_> = run["tasks"].as_array().unwrap().iter().map(|row| &row["state"]).collect();
    assert_eq!(states, ["merged"; TASKS]);
    let files = world.files_in("main");
    assert!((0..TASKS).all(|number| files.contains(&format!("t{number}.txt"))), "{files}");

    let deliveries = deliveries(&world);
    assert!(deliveries.len() > 2 * TASKS, "{deliveries:?}");
    let doubled: Vec<_> = deliveries.iter().filter(|(_, arrivals)| arrivals.len() > 1).collect();
    assert!(doubled.is_empty(), "{doubled:?}");

    // Each kind of trouble did happen, and none took a repair or a person.
    let events = world.fleet(&["events", "--json"]).stdout;
    for trouble in [
        "529",
        "is due after a server or connection error",
        "handing_over",
        "background_left_running",
    ] {
        assert!(events.contains(trouble), "no event has {trouble:?}");
    }
    assert!(events.contains("stream disconnected") || events.contains("malformed response"));
    for help in ["sent_back", r#""needs_you":true"#] {
        assert_eq!(events.lines().find(|line| line.contains(help)), None);
    }
}
