//! The contract of `[phone] command`, and what `needs_you` announces.

use serde_json::{Value, json};

use super::{ASKS, answer_to, ask, log};
use crate::support::{Text, WORK, World, assert_has, eventually, is_running};

fn with_command(lines: &str) -> World {
    let world = World::new();
    world.script("phone", lines);
    world.configure("[phone]\ncommand = '~/phone'");
    world
}

fn sent(world: &World) -> Vec<Value> {
    let text = world.read_so_far("sent");
    let lines = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    lines.map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn the_command_gets_only_a_headline_as_json() {
    let mut world = with_command("cat >> ~/sent");
    world.env.insert("DB_PASSWORD".into(), "opensesame".into());
    let text = "$(touch ~/owned) \"opensesame\" failed\n+ let code = 1;";
    let ran = world.fleet(&["notify", "tell", text, "--json"]).exits(0);
    assert_has(&ran.stderr, "only a headline is sent");
    let (told, headline) = (ran.json(), "$(touch ~/owned) \"[secret]\" failed");
    assert_eq!([&told["state"], &told["channel"]], ["sent", "command"]);
    assert_eq!(
        sent(&world),
        [
            json!({"id": told["id"], "kind": "tell", "title": "fleet: app", "headline": headline, "options": []})
        ]
    );
    assert_eq!(world.sh("cd /; fleet notify tell 'All done' 2>&1"), "sent: All done");
    assert_eq!(log(&world)["messages"][0], told);
    assert_eq!(world.json(&["notify", "log", "--limit", "1"], 0)["messages"][0]["title"], "fleet");
    assert!(!world.home.join("owned").exists());
}

#[test]
fn what_the_command_prints_is_the_answer() {
    let world = with_command("cat >> ~/sent; echo noise >&2; cat ~/answer");
    for (printed, option, text, by) in [
        (" yes\n", json!("Yes"), "yes", json!(null)),
        ("yes, and fleet merge\n", json!(null), "yes, and fleet merge", json!(null)),
        (r#"{"text": "No", "by": "ana"}"#, json!("No"), "No", json!("ana")),
    ] {
        world.write("answer", printed);
        let asked = answer_to(ask(&world, &["Merge?", "--option", "Yes", "--option", "No"]));
        assert_eq!([&asked["option"], &asked["answer"]["by"]], [&option, &by]);
        assert_eq!(asked["text"], text);
    }
    assert_eq!(sent(&world)[0]["options"], json!(["Yes", "No"]));
    assert_has(&world.sh("fleet notify log"), "answer, from ana through command: No");
    assert_eq!(world.fleet(&["notify", "ask", "Merge?"]).exits(0).stdout, "No\n");

    world.write("answer", "");
    assert_has(&world.fleet(&["notify", "ask", "x"]).exits(1).stderr, "without printing an answer");
}

#[test]
fn a_failure_is_shown_and_logged_but_its_output_stays_out_of_a_report() {
    let world = with_command("echo Yes; echo 'bot hush is unknown' >&2; exit 7");
    for verb in ["tell", "ask"] {
        let error = &world.json(&["notify", verb, "x"], 1)["error"];
        assert_eq!(error["message"], "[phone] command exited with code 7\nbot hush is unknown");
    }
    assert_eq!(log(&world)["messages"][1]["state"], "failed");

    world.configure("[phone]\ncommand = '~/phone'\nneeds_you = true");
    world.spawn("api", ASKS, &[]);
    eventually("doctor knows", || world.fleet(&["doctor"]).stdout.contains("bot hush"));
    let report = world.fleet(&["doctor", "--report", "--json"]).json();
    let report = world.read((&report["report"]).text());
    assert_has(&report, "the last announcement failed");
    assert!(!report.contains("hush"), "{report}");
}

#[test]
fn the_command_does_not_outlive_its_question() {
    let world = with_command("echo $$ > ~/new; mv ~/new ~/pid; exec sleep 600");
    for signal in ["TERM", "KILL"] {
        let mut asking = ask(&world, &["x"]);
        eventually("the command runs", || world.home.join("pid").exists());
        let pid = world.sh("cat ~/pid; rm ~/pid");
        assert_eq!(log(&world)["messages"].as_array().unwrap().last().unwrap()["state"], "waiting");
        assert!(is_running(&pid));
        world.sh(&format!("kill -{signal} {}", asking.id()));
        asking.wait().unwrap();
        if signal == "KILL" {
            log(&world);
        }
        eventually("the command has ended", || !is_running(&pid));
    }
    let asked = world.json(&["notify", "ask", "x", "--timeout", "0.2"], 124);
    assert_eq!([&asked["timed_out"], &asked["option"]], [&json!(true), &json!(null)]);
}

#[test]
fn each_occasion_is_announced_once_and_without_the_summary() {
    let world = with_command("cat >> ~/sent");
    world.spawn("unannounced", ASKS, &[]);
    world.rest("unannounced", 4);
    world.configure("notify = 'off'\n[phone]\ncommand = '~/phone'\nneeds_you = true");
    world.checked("docs");
    world.spawn("api", ASKS, &[]);
    world.rest("api", 4);
    for (script, code) in [(ASKS, 4), (WORK, 0), ("echo no envelope", 4)] {
        world.row(&["send", "api", script], 0);
        world.rest("api", code);
    }
    eventually("the last is announced", || world.read_so_far("sent").contains("stopped"));
    let sent = sent(&world);
    assert_eq!(
        sent.iter().map(|it| &it["headline"]).collect::<Vec<_>>(),
        ["api needs you: blocked", "api needs you: blocked", "api needs you: stopped"]
    );
    assert_eq!([&sent[0]["kind"], &sent[0]["title"]], ["needs_you", "fleet: app"]);
    assert!(!world.read("sent").contains("drop_table"));
}

#[test]
fn a_mistake_in_the_configuration_delays_only_what_is_still_needed() {
    let world = with_command("cat >> ~/sent");
    let table = "[phone]\ncommand = '~/phone'\nneeds_you = true";
    for name in ["early", "over", "late"] {
        world.spawn(name, &format!("gate {name}; {ASKS}"), &[]);
    }
    world.configure(&format!("cheks = []\n{table}"));
    world.open_gate("early");
    eventually("it is announced in spite of the mistake", || sent(&world).len() == 1);

    world.configure(&table.replace("command", "comand"));
    for name in ["over", "late"] {
        world.open_gate(name);
        world.rest(name, 4);
    }
    world.row(&["send", "over", WORK], 0);
    world.rest("over", 0);
    world
        .ledger()
        .execute("UPDATE events SET at = '2020-01-01T00:00:00Z' WHERE calls", [])
        .unwrap();
    world.configure(table);
    world.row(&["settle", "over"], 0);
    eventually("the rest is announced", || sent(&world).len() == 2);
    assert_eq!(sent(&world)[1]["headline"], "late needs you: blocked");
}
