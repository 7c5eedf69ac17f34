//! `fleet notify` and `[phone]`: reaching a person who is away.

mod command;
// scripts/test leaves this module out, by its name, where the server cannot be installed.
mod ntfy;

use std::process::Child;

use serde_json::Value;

use crate::support::{Ran, World, assert_has};

/// A worker's question that quotes code, which must stay on the machine.
const ASKS: &str = "echo 'FLEET_WORKER_BLOCKED: is drop_table(users) right?'";

/// Starts `fleet notify ask --json`.
fn ask(world: &World, args: &[&str]) -> Child {
    world.start(&[&["--json", "notify", "ask"], args, &["--timeout", "90s"]].concat())
}

#[track_caller]
fn answer_to(ask: Child) -> Value {
    Ran::from(ask.wait_with_output().unwrap()).exits(0).json()
}

fn log(world: &World) -> Value {
    world.json(&["notify", "log"], 0)
}

#[test]
fn it_is_off_until_the_user_sets_it_and_a_repository_cannot() {
    let world = World::new();
    for verb in ["tell", "ask"] {
        assert_eq!(world.json(&["notify", verb, "x"], 1)["error"]["code"], "no_phone");
    }
    assert_eq!(log(&world)["messages"], serde_json::json!([]));

    world.write("app/.fleet.toml", "[phone]\ncommand = 'touch ~/sent'");
    assert_eq!(world.json(&["notify", "tell", "x"], 1)["error"]["code"], "no_phone");
    let spawn = world.fleet(&["spawn", "a", "--agent", "shell", "--prompt", "true"]).exits(1);
    assert_has(&spawn.stderr, "unknown key `phone`");
    assert!(!world.home.join("sent").exists());
}

#[test]
fn a_mistake_in_the_table_is_named_and_no_value_is_quoted() {
    let world = World::new();
    for (table, problem) in [
        ("ntfy = 'hush'", "must be a topic's URL"),
        ("ntfy = 'http://me:hush@127.0.0.1/t'", "may have no password"),
        ("ntfy = 'http://127.0.0.1/t?auth=hush'", "may have no password"),
        ("ntfy = 'http://127.0.0.1/hush.hush'", "up to 64 letters"),
        ("ntfy = 'http://127.0.0.1/t'\ntoken = 'hush'", "token must be { command"),
        ("ntfy = 'http://127.0.0.1/hush'\ncommand = 'true'", "not both"),
        ("command = 'true'\nneed_you = true", "the nearest is `needs_you`"),
    ] {
        world.configure(&format!("[phone]\n{table}"));
        let ran = world.fleet(&["notify", "tell", "x"]).exits(1);
        assert_has(&ran.stderr, problem);
        assert!(!ran.stderr.contains("hush"), "{}", ran.stderr);
    }
}

#[test]
fn bad_text_and_options_are_refused_before_anything_is_sent() {
    let mut world = World::new();
    world.env.insert("DB_PASSWORD".into(), "opensesame".into());
    world.configure("[phone]\ncommand = 'touch ~/sent'");
    for (args, problem) in [
        (&["tell", " \n"][..], "the text is empty"),
        (&["ask", "x", "--option", "Yes", "--option", "yes"], "option 2 repeats"),
        (&["ask", "x", "--option", "opensesame"], "option 1 has a secret"),
        (&["ask", "x", "--timeout", "0"], "no time to ask"),
    ] {
        assert_has(&world.fleet(&[&["notify"], args].concat()).exits(2).stderr, problem);
    }
    assert!(!world.home.join("sent").exists());
}

#[test]
fn a_worker_may_neither_send_nor_read() {
    let world = World::new();
    world.configure("[phone]\ncommand = 'touch ~/sent'");
    let script = "unset FLEET_TASK; for verb in 'tell x' 'ask x' log; do \
                  fleet notify $verb 2>> ~/refusals; echo $? >> ~/codes; done";
    world.spawn("api", script, &[]);
    world.rest("api", 4);
    assert_eq!(world.read("codes"), "3\n3\n3\n");
    assert_eq!(world.read("refusals").matches("a worker may not").count(), 3);
    assert!(!world.home.join("sent").exists());
}
