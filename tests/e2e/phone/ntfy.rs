//! `[phone] ntfy`, against the real server.

use std::io::{BufRead, BufReader};
use std::process::Child;

use serde_json::{Value, json};

use super::{ASKS, answer_to, ask, log};
use crate::support::ntfy::{Ntfy, TOPIC, free_address};
use crate::support::{Ran, Text, World, assert_has, eventually};

const YES_OR_NO: [&str; 4] = ["--option", "Yes", "--option", "No"];

fn with_server(settings: &str) -> (World, Ntfy) {
    let world = World::new();
    let ntfy = Ntfy::open(&world, settings);
    world.configure(&ntfy.table());
    (world, ntfy)
}

fn ask_yes_or_no(world: &World, text: &str) -> Child {
    ask(world, &[&[text][..], &YES_OR_NO].concat())
}

/// The `#bcdf` with which the question tells the person to start a reply.
fn address(question: &Value) -> &str {
    question["message"].as_str().unwrap().rsplit(' ').next().unwrap()
}

fn doctor(world: &World) -> Value {
    let findings = world.fleet(&["doctor", "--json"]).json()["findings"].take();
    findings.as_array().unwrap().iter().find(|it| it["subject"] == "phone").unwrap().clone()
}

/// Reads the command's progress up to a line that has `part` in it.
#[track_caller]
fn await_progress(command: &mut Child, part: &str) {
    let mut lines = BufReader::new(command.stderr.as_mut().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains(part)), "it never said {part:?}");
}

#[test]
fn tell_sends_a_headline_and_doctor_sends_nothing() {
    let (world, ntfy) = with_server("");
    let finding = doctor(&world);
    assert_eq!(finding["status"], "ok");
    assert_has(&finding["detail"], "ntfy at 127.0.0.1:");
    world.fleet(&["notify", "tell", "Größe \"12\" ✓\n+ let code = 1;"]).exits(0);
    let [told] = &ntfy.messages()[..] else { panic!("{:?}", ntfy.messages()) };
    assert_eq!([&told["title"], &told["message"]], ["fleet: app", "Größe \"12\" ✓"]);
}

#[test]
fn any_label_is_a_button_and_more_than_three_take_further_notifications() {
    let (world, ntfy) = with_server("");
    let labels = ["Yes, \"all\"; x=1", "it's \\ 好 🚀", "=?UTF-8?Q?a=22b?=", "--force"];
    let options = labels.iter().flat_map(|label| ["--option", label]);
    let asking = ask(&world, &["Which?"].into_iter().chain(options).collect::<Vec<_>>());
    eventually("both parts are there", || ntfy.messages().len() == 2);
    let parts = ntfy.messages();
    let buttons = parts.iter().flat_map(|part| part["actions"].as_array().unwrap());
    let shown: Vec<_> = buttons.map(|it| (&it["label"]).text().replace('\u{2060}', "")).collect();
    assert_eq!(shown, labels);
    assert_eq!(parts[1]["title"], "fleet: app (2 of 2)");

    ntfy.tap(&parts[1], "--force");
    let asked = answer_to(asking);
    assert_eq!([&asked["option"], &asked["text"]], [&json!("--force"), &json!(null)]);
    assert_eq!([&asked["answer"]["channel"], &asked["answer"]["how"]], ["ntfy", "button"]);
    assert_eq!([&asked["answer"]["late"], &asked["timed_out"]], [false, false]);
}

#[test]
fn an_answer_counts_only_for_its_own_question_and_only_once() {
    let (world, ntfy) = with_server("");
    let first = ask_yes_or_no(&world, "First?");
    let first_question = ntfy.shows("First?");
    let second = ask_yes_or_no(&world, "Second?");
    let second_question = ntfy.shows("Second?");

    ntfy.say("yes");
    assert_has(&ntfy.shows("That answered nothing")["message"], address(&first_question));
    ntfy.tap(&second_question, "No");
    assert_eq!(answer_to(second)["option"], "No");
    ntfy.tap(&second_question, "Yes");
    ntfy.say(&format!("{} only the docs", address(&first_question)));
    let asked = answer_to(first);
    assert_eq!([&asked["option"], &asked["text"]], [&json!(null), &json!("only the docs")]);

    // The same question again gets none of the earlier answers.
    let again = [&["notify", "ask", "Second?", "--timeout", "1s"][..], &YES_OR_NO].concat();
    assert_eq!(world.json(&again, 124)["state"], "unanswered");
    let log = log(&world);
    let second = &log["messages"][1];
    assert_eq!([&second["option"], &second["not_counted"][0]["option"]], ["No", "Yes"]);
    assert_eq!(log["messages"][2]["state"], "unanswered");
    assert_eq!(log["unmatched"].as_array().unwrap().len(), 1);
    assert_eq!(json!(ntfy.messages()).to_string().matches("That answered nothing").count(), 1);
}

#[test]
fn only_the_persons_later_words_answer_and_they_stay_words() {
    let (world, ntfy) = with_server("");
    ntfy.say("No");
    let asking = ask_yes_or_no(&world, "Merge?");
    let question = ntfy.shows("Merge?");
    world.fleet(&["notify", "tell", "No"]).exits(0);
    world.fleet(&["notify", "tell", &format!("{} No", address(&question))]).exits(0);
    ntfy.publish(&format!("{TOPIC}?title=Backup"), "No");
    for guess in ["No", &format!("{} No", &address(&question)[1..])] {
        ntfy.publish(&format!("{TOPIC}-answers"), guess);
    }
    let words = "$(touch ~/owned); fleet retire --all\n\x1b[2J";
    ntfy.say(words);
    let asked = answer_to(asking);
    assert_eq!([&asked["option"], &asked["text"]], [&json!(null), &json!(words)]);
    assert!(!world.sh("fleet notify log").contains('\x1b') && !world.home.join("owned").exists());

    let asking = ask_yes_or_no(&world, "Push?");
    ntfy.shows("Push?");
    ntfy.say("yes");
    let asked = answer_to(asking);
    assert_eq!([&asked["option"], &asked["text"]], ["Yes", "yes"]);
}

#[test]
fn two_machines_can_share_a_topic() {
    let (world, ntfy) = with_server("");
    let other = World::new();
    other.configure(&ntfy.table());
    let (here, there) = (ask_yes_or_no(&world, "Here?"), ask_yes_or_no(&other, "There?"));
    let (_, question) = (ntfy.shows("Here?"), ntfy.shows("There?"));
    ntfy.say("for whom");
    ntfy.tap(&question, "No");
    assert_eq!(answer_to(there)["option"], "No");
    ntfy.say("for you");
    assert_eq!(answer_to(here)["text"], "for you");
}

#[test]
fn an_answer_after_a_timeout_or_a_kill_is_logged_as_late() {
    let (world, mut ntfy) = with_server("");
    let asked = world.json(&["notify", "ask", "Port?", "--timeout", "0"], 124);
    assert_eq!([&asked["timed_out"], &asked["text"]], [&json!(true), &json!(null)]);
    let mut asking = ask_yes_or_no(&world, "Merge?");
    await_progress(&mut asking, "waiting for the answer");
    assert_eq!(log(&world)["messages"][1]["state"], "waiting");
    asking.kill().unwrap();
    asking.wait().unwrap();
    assert_eq!(log(&world)["messages"][1]["state"], "unanswered");

    ntfy.tap(&ntfy.shows("Merge?"), "Yes");
    ntfy.say(&format!("{} 8080", address(&ntfy.shows("Port?"))));
    let text = world.sh("fleet notify log");
    assert_has(&text, "late answer, in words through ntfy: 8080");
    assert_has(&text, "late answer, by button through ntfy: Yes");
    assert_eq!(world.sh("fleet notify log"), text);

    ntfy.stop();
    let log = log(&world);
    assert_has(&log["fetch_error"], "cannot reach ntfy");
    assert_eq!(log["messages"][1]["answer"]["late"], true);
}

#[test]
fn an_answer_survives_a_lost_connection() {
    let (world, mut ntfy) = with_server("");
    let mut asking = ask_yes_or_no(&world, "Merge?");
    await_progress(&mut asking, "waiting for the answer");
    ntfy.stop();
    await_progress(&mut asking, "fleet keeps trying");
    // While the command is suspended, the answer can only reach it from the server's cache.
    world.sh(&format!("kill -STOP {}", asking.id()));
    ntfy.start();
    ntfy.tap(&ntfy.shows("Merge?"), "No");
    world.sh(&format!("kill -CONT {}", asking.id()));
    assert_eq!(answer_to(asking)["option"], "No");
}

#[test]
fn a_server_that_is_down_is_tried_again() {
    let (world, mut ntfy) = with_server("");
    ntfy.stop();
    assert_eq!(world.json(&["notify", "ask", "Lost?"], 1)["error"]["code"], "unreachable");
    assert_eq!(log(&world)["messages"][0]["state"], "failed");
    assert_eq!(doctor(&world)["status"], "warning");

    world.configure(&format!("{}needs_you = true", ntfy.table()));
    world.spawn("api", ASKS, &[]);
    eventually("the announcement has failed", || log(&world)["messages"][1]["state"] == "failed");
    ntfy.start();
    eventually("it has been sent", || log(&world)["messages"][1]["state"] == "sent");
    let [announced] = &ntfy.messages()[..] else { panic!("{:?}", ntfy.messages()) };
    assert_eq!(announced["message"], "api needs you: blocked");
}

#[test]
fn ten_questions_at_once_fit_in_the_default_rate_limit() {
    let (world, ntfy) = with_server("visitor-request-limit-burst: 60");
    let labels: Vec<_> = (0..10).map(|number| format!("label {number}")).collect();
    let mut asks: Vec<_> = labels.iter().map(|it| ask(&world, &["x", "--option", it])).collect();
    asks.iter_mut().for_each(|asking| await_progress(asking, "waiting for the answer"));
    for question in ntfy.messages().iter().rev() {
        ntfy.tap(question, (&question["actions"][0]["label"]).text());
    }
    assert_eq!(
        asks.into_iter().map(|it| answer_to(it)["option"].take()).collect::<Vec<_>>(),
        labels
    );
}

#[test]
fn a_rate_limit_is_named() {
    let limit = "visitor-request-limit-burst: 5\nvisitor-request-limit-replenish: 1h";
    let (world, _ntfy) = with_server(limit);
    let mut tries = (0..6).map(|_| world.fleet(&["notify", "tell", "x"]));
    let limited = tries.find(|ran| ran.code != 0).unwrap().exits(75);
    assert_has(&limited.stderr, "trying again");
    assert_has(&limited.stderr, "answered 429: limit reached");
}

#[test]
fn a_private_topic_works_and_its_token_and_name_stay_secret() {
    let mut world = World::new();
    world.env.insert("FLEET_LOG".into(), "debug".into());
    let ntfy = Ntfy::private(&world);
    let token = ntfy.token.clone().unwrap();
    let mut shown = String::new();
    for (setting, problem) in [
        ("", "answered 403"),
        ("token = { command = 'sed s/tk_./tk__/ ~/token' }", "answered 401"),
        ("token = { command = 'cat ~/token; cat ~/token >&2; exit 3' }", "exited with code 3"),
    ] {
        world.configure(&format!("[phone]\nntfy = '{}/{TOPIC}'\n{setting}", ntfy.url));
        for verb in ["tell", "ask"] {
            let ran = world.fleet(&["notify", verb, "x"]).exits(1);
            assert_has(&ran.stderr, problem);
            shown += &ran.stderr;
        }
        assert_has(&doctor(&world)["detail"], problem);
    }

    // Until the second topic is opened, a button would fail, so the options have to be typed.
    world.configure(&ntfy.table());
    assert_has(&doctor(&world)["remedy"], "ntfy access everyone TOPIC-answers write-only");
    let asking = ask_yes_or_no(&world, &format!("Is {token} yours?"));
    let question = ntfy.shows("Is [secret] yours?\nOptions: Yes / No");
    assert!(question["actions"].is_null());
    ntfy.say("no");
    let ran = Ran::from(asking.wait_with_output().unwrap()).exits(0);
    assert_eq!(ran.json()["option"], "No");
    assert_has(&ran.stderr, "the options have to be typed");
    shown += &ran.stderr;

    ntfy.admin(&["access", "me", &format!("{TOPIC}-answers"), "read-only"]);
    assert_eq!(doctor(&world)["status"], "warning");
    world.fleet(&["notify", "ask", "Push?", "--option", "Yes", "--timeout", "0"]).exits(124);
    assert!(ntfy.shows("Push?")["actions"].is_null());
    ntfy.admin(&["access", "everyone", &format!("{TOPIC}-answers"), "write-only"]);
    assert_eq!(doctor(&world)["status"], "ok");
    let asking = ask_yes_or_no(&world, "Merge?");
    let question = ntfy.shows("Merge?");
    assert!(!world.sh("ps -A -ww -o args").contains(&token));
    ntfy.tap(&question, "Yes");
    assert_eq!(answer_to(asking)["option"], "Yes");

    shown += &world.sh("fleet notify log; fleet doctor --report || true; cat fleet-report-*");
    shown += &world.sh("find ~/.local/state -type f -exec cat {} + | LC_ALL=C tr -cd '[:print:]'");
    assert!(!shown.contains(&token[4..]) && !shown.contains(TOPIC));
    assert!(!json!(ntfy.messages()).to_string().contains(&token));
}

#[test]
fn a_token_that_is_revoked_during_the_wait_ends_it() {
    let world = World::new();
    let mut ntfy = Ntfy::private(&world);
    world.configure(&ntfy.table());
    let mut asking = ask(&world, &["Port?"]);
    await_progress(&mut asking, "waiting for the answer");
    ntfy.stop();
    ntfy.admin(&["token", "remove", "me", ntfy.token.as_ref().unwrap()]);
    ntfy.start();
    let ran = Ran::from(asking.wait_with_output().unwrap()).exits(1);
    assert_eq!(ran.json()["error"]["code"], "phone_denied");
}

#[test]
fn https_needs_a_certificate_that_the_system_trusts() {
    let mut world = World::new();
    world.sh_in(
        &world.home,
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=ca -keyout ca.key -out ca.pem
         openssl req -newkey rsa:2048 -nodes -subj /CN=ntfy -keyout key.pem -out request.pem
         echo subjectAltName=IP:127.0.0.1 > names
         openssl x509 -req -in request.pem -CA ca.pem -CAkey ca.key -set_serial 1 \
             -extfile names -out cert.pem",
    );
    let address = free_address();
    let settings = format!("listen-https: {address}\nkey-file: ../key.pem\ncert-file: ../cert.pem");
    let ntfy = Ntfy::open(&world, &settings);
    world.configure(&format!("[phone]\nntfy = 'https://{address}/{TOPIC}'"));
    eventually("it is refused", || (&doctor(&world)["detail"]).text().contains("certificate"));

    world.env.insert("SSL_CERT_FILE".into(), world.home.join("ca.pem").display().to_string());
    let asking = ask(&world, &["Port?"]);
    ntfy.shows("Port?");
    ntfy.say("8080");
    assert_eq!(answer_to(asking)["text"], "8080");
}

#[test]
fn a_permission_prompt_is_announced_and_no_reply_answers_it() {
    let world = World::new().with_agents();
    let ntfy = Ntfy::open(&world, "");
    world.configure(&format!("{}needs_you = true", ntfy.table()));
    let prompt = "run: python3 -c 'open(\"allowed\", \"w\")'";
    world.row(&["spawn", "api", "--agent", "claude", "--prompt", prompt], 0);
    let announced = ntfy.shows("api needs you");
    assert_eq!(announced["message"], "api needs you: a prompt is waiting in its pane");
    assert!(announced["actions"].is_null());

    let id = log(&world)["messages"][0]["id"].take();
    for words in ["Yes", "1", &format!("#{} Yes", (&id).text())] {
        ntfy.say(words);
    }
    assert_eq!(log(&world)["unmatched"].as_array().unwrap().len(), 3);
    assert_eq!(world.status("api")["state"], "waiting");
    assert!(!world.worktree("api").join("allowed").exists());
}
