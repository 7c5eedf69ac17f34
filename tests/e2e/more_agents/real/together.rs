//! Agents of several vendors on one plan or one task.

use serde_json::json;

use crate::support::more_agents::{allowances, commit_step};
use crate::support::{World, assert_has};

#[test]
fn each_of_six_agents_builds_a_task_that_the_next_reviews() {
    let world = World::new().with_more_agents();
    let agents = ["claude", "codex", "pi", "copilot", "opencode", "gemini"];
    let pairs = || agents.iter().zip(agents.iter().cycle().skip(1));
    let task = |(builder, reviewer): (&&str, &&str)| {
        let (prompt, args) =
            (commit_step(builder) + "\nsay: FLEET_WORKER_DONE: built", allowances(builder));
        let who = format!("agent = '{builder}'\nreviewer = '{reviewer}'\nargs = {}", json!(args));
        format!(
            "[tasks.{builder}]\n{who}\nprompt = {}\nchecks = ['test -e {builder}']\n",
            json!(prompt)
        )
    };
    world.model().on_reading("FLEET_REVIEW_APPROVED", "say: FLEET_REVIEW_APPROVED: fine");
    world.json(
        &["run", &world.write("plan.toml", pairs().map(task).collect::<String>()), "--jobs", "2"],
        0,
    );
    assert_eq!(world.files_in("main"), "README claude codex copilot gemini opencode pi");
    for (builder, reviewer) in pairs() {
        let row = world.rest(builder, 0);
        assert_eq!([&row["agent"], &row["review"]["agent"]], [builder, reviewer]);
        assert_eq!(row["alive"], false, "{builder} was not settled");
    }
}

#[test]
fn a_task_moves_to_another_account_at_a_limit_and_to_another_vendor_on_request() {
    let world = World::new().with_more_agents();
    let profile = |name: &str| {
        world.sign_in("pi", name, &format!("key-{name}"));
        format!(
            "[profiles.{name}]\nagent = 'pi'\nconfig_dir = '~/{name}'\nenv = {{ PI_OFFLINE = '1' }}\n"
        )
    };
    world.configure(&(profile("one") + &profile("two")));
    let brief = "say: FLEET_WORKER_BLOCKED: which colour?";
    let spawned = world.fleet(&["spawn", "t", "--agent", "pi", "--prompt", brief]).exits(0);
    assert_has(&spawned.stderr, "pi never asks for permission");
    assert_eq!(world.rest("t", 4)["profile"], "one");

    world.model().limit("key-one", 7200);
    world.model().after_restart("say: FLEET_WORKER_DONE: moved");
    world.row(&["send", "t", "say: FLEET_WORKER_DONE: moved"], 0);
    assert_eq!(world.rest("t", 0)["profile"], "two");
    assert_has(&world.model().last_request().to_string(), "which colour?");

    world.row(&["handover", "t", "--agent", "gemini"], 0);
    world.row(&["send", "t", "say: FLEET_WORKER_DONE: another vendor"], 0);
    let row = world.rest("t", 0);
    assert_eq!([&row["agent"], &row["summary"]], ["gemini", "another vendor"]);
}
