//! Headless runs.

use crate::support::{Agent, Ran, Text, World, assert_has, eventually, is_running};

const WRITE: &str = "run: echo fresh > out.txt\nsay: written";

fn two_accounts(agent: Agent) -> World {
    let world = World::new().with_agents();
    world.configure(&(world.profile(agent, "a") + &world.profile(agent, "b")));
    world
}

fn exec<'a>(prompt: &'a str, flags: &[&'a str]) -> Vec<&'a str> {
    [&["exec", "--profile", "a", "--prompt", prompt], flags].concat()
}

fn it_reroutes_at_a_limit_and_produces_its_artifact(agent: Agent) {
    let world = two_accounts(agent);
    let reset = world.model().limit("-a", 7200);
    let stuck = world.row(&exec(WRITE, &["--no-reroute"]), 75);
    assert_eq!([&stuck["state"], &stuck["resets_at"]], ["limited", &reset.to_string()]);

    let row = world.row(&exec(WRITE, &["--artifact", "out.txt", "--name", "job"]), 0);
    assert_eq!([&row["state"], &row["profile"], &row["reply"]], ["done", "b", "written"]);
    assert_eq!(world.read("app/out.txt"), "fresh\n");
    assert_eq!(world.rest("job", 0)["reply"], "written");
    assert_eq!(world.row(&["report", "job"], 0)["tokens_by_profile"]["b"]["output"], 20);
    assert_eq!(world.json(&["profiles"], 0)["profiles"][1]["five_hour"]["used_percent"], 12.0);

    world.model().limit("-b", 3600);
    world.row(&exec(WRITE, &[]), 75);
    world.json(&["exec", "--agent", agent.name(), "--prompt", WRITE], 75);
}

fn a_stale_artifact_or_an_empty_reply_is_a_failure(agent: Agent) {
    let world = two_accounts(agent);
    world.write("app/out.txt", "stale");
    let row = world.row(&exec("say: I wrote it.", &["--artifact", "out.txt"]), 4);
    assert_eq!([&row["state"], &row["reply"]], ["failed", "I wrote it."]);
    assert_has(&row["summary"], "is stale");
    assert_has(&world.row(&exec("say:", &[]), 4)["summary"], "empty");
    assert_eq!(world.fleet(&exec("say: forty-two", &[])).exits(0).stdout, "forty-two\n");
}

fn it_retries_a_server_error_but_not_a_refused_key(agent: Agent) {
    let world = two_accounts(agent);
    let mut failures = 0..2;
    world.model().refuse("fail: 500", move |_, _| failures.next().is_some());
    let row = world.row(&exec("say: at last", &["--retry-delay", "0.01"]), 0);
    assert_eq!((&row["turn"], &row["profile"]), (&3.into(), &"a".into()));
    let row = world.row(&exec("fail: 401", &["--retry-delay", "0.01"]), 4);
    assert_eq!((&row["turn"], &row["profile"]), (&1.into(), &"a".into()));
    assert_eq!(
        world.row(&exec("fail: 500", &["--retry-delay", "0.01", "--retries", "1"]), 4)["turn"],
        2
    );
}

fn it_can_wait_for_the_reset(agent: Agent) {
    let world = two_accounts(agent);
    let mut first = 0..1;
    world.model().refuse("limit: +4", move |_, _| first.next().is_some());
    let row = world.row(&exec("say: later", &["--wait-for-reset", "1m"]), 0);
    assert_eq!((&row["turn"], &row["profile"]), (&2.into(), &"a".into()));
}

crate::for_both_agents!(
    it_reroutes_at_a_limit_and_produces_its_artifact,
    a_stale_artifact_or_an_empty_reply_is_a_failure,
    it_retries_a_server_error_but_not_a_refused_key,
    it_can_wait_for_the_reset,
);

#[test]
fn fanout_keeps_each_answer_and_writes_nothing_else() {
    let world = World::new().with_agents();
    let profiles =
        [(Agent::Claude, "a"), (Agent::Codex, "b"), (Agent::Codex, "c"), (Agent::Claude, "d")];
    world.configure(&profiles.map(|(agent, name)| world.profile(agent, name)).concat());
    world.model().limit("-c", 7200);
    world.model().refuse("say:", |credential, _| credential.ends_with("-d"));
    world.write("out/c.md", "an earlier answer");
    let prompt = "hold: all\nrun: touch written\nsay: my view";
    let mut args = vec!["fanout", "--json", "--out", "../out", "--prompt", prompt];
    args.extend(profiles.iter().flat_map(|(_, name)| ["--profile", name]));
    let fanout = world.start(&args);
    eventually("all are asked at once", || {
        let used = world.model().credentials();
        ["-a", "-b", "-c", "-d"].iter().all(|end| used.iter().any(|it| it.ends_with(end)))
    });
    world.open_gate("all");
    let legs = Ran::from(fanout.wait_with_output().unwrap()).exits(4).json()["tasks"].take();
    assert_eq!(
        [0, 1, 2, 3].map(|leg| &legs[leg]["outcome"]),
        ["captured", "captured", "limited", "empty"]
    );
    assert_eq!(
        ["a", "b", "c", "d"].map(|name| world.read(format!("out/{name}.md"))),
        ["my view\n", "my view\n", "", ""]
    );
    assert_eq!(world.sh("git status --porcelain"), "");
}

fn with_script_agent() -> World {
    let world = World::new();
    world.configure("agent = 'script'\n[agents.script]\ncommand = ['sh']");
    world
}

const LINGER: &str = "echo $$ > ~/pid; until [ -e ~/gate-go ]; do sleep 0.02; done; echo finished";

fn start_lingering(world: &World, flags: &[&str]) -> (std::process::Child, String) {
    world.write("pid", "");
    let run = world.start(&[&["exec", "--prompt", LINGER], flags].concat());
    eventually("the agent runs", || world.read_so_far("pid").ends_with('\n'));
    (run, world.read("pid"))
}

#[test]
fn a_killed_run_is_lost_and_its_agent_ended() {
    let world = with_script_agent();
    let (mut run, agent) = start_lingering(&world, &["--name", "job"]);
    assert_eq!(world.status("job")["state"], "running");
    world.row(&["retire", "job"], 3);
    run.kill().and_then(|()| run.wait()).unwrap();
    assert_eq!(world.rest("job", 4)["state"], "lost");
    assert!(!is_running(&agent));
}

#[test]
fn a_run_ends_at_its_timeout_or_when_it_is_settled() {
    let world = with_script_agent();
    assert_eq!(
        world.row(&["exec", "--prompt", LINGER, "--timeout", "0.2"], 124)["outcome"],
        "timed_out"
    );
    let (run, agent) = start_lingering(&world, &["--name", "job"]);
    world.row(&["settle", "job", "--force"], 0);
    assert!(!is_running(&agent));
    assert_has(&Ran::from(run.wait_with_output().unwrap()).exits(4).stderr, "ended from outside");
}

#[test]
fn queue_waits_for_the_profile_to_be_free() {
    let world = with_script_agent();
    let (first, _) = start_lingering(&world, &[]);
    world.json(&["exec", "--queue", "--timeout", "0.1", "--prompt", "echo never"], 124);
    let mut second = world.start(&["exec", "--queue", "--prompt", "ls ~/gate-go"]);
    let mut progress =
        std::io::BufRead::lines(std::io::BufReader::new(second.stderr.take().unwrap()));
    assert_has(&progress.next().unwrap().unwrap(), "waiting for a profile");
    world.open_gate("go");
    for run in [first, second] {
        Ran::from(run.wait_with_output().unwrap()).exits(0);
    }
}

#[test]
fn no_command_on_a_run_touches_the_users_folder_in_a_repository_or_outside() {
    let mut world = with_script_agent();
    world.write("plain/README", "hello\n");
    for folder in ["app", "plain"] {
        world.repo = world.home.join(folder);
        let row = world.row(&["exec", "--name", "job", "--prompt", "pwd | fleet reply"], 0);
        assert_eq!((&row["reply"]).text(), world.repo.to_str().unwrap());
        assert!(row["branch"].is_null() && row["runner"].is_null());
        world.row(&["wait", "--verify"], 0);
        for command in [
            &["send", "job", "x"][..],
            &["resume", "job"],
            &["handover", "job"],
            &["keys", "job", "y"],
        ] {
            world.row(command, 3);
        }
        assert_eq!(world.row(&["retire", "job", "--abandon"], 0)["state"], "retired");
        assert_eq!(world.sh("cat *"), "hello");
    }
}
