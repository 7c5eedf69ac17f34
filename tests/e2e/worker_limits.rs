//! A worker changes only the tasks that it has spawned.

use crate::support::{Text, World};

const CHANGES: [&str; 12] = [
    "retire T --abandon",
    "send T more",
    "settle T --force",
    "verify T",
    "edit T --check true",
    "keys T Escape",
    "resume T",
    "review T",
    "repair T --retry",
    "handover T",
    "merge T",
    "ship T",
];

#[test]
fn a_worker_changes_neither_its_own_task_nor_a_siblings() {
    let world = World::new();
    world.spawn("sibling", crate::support::WORK, &["--check", "false"]);
    let before = world.rest("sibling", 0);
    let named = ["sibling", "t"]
        .map(|name| CHANGES.map(|command| command.replace(" T", &format!(" {name}"))))
        .concat();
    let general = [
        "retire --all",
        "settle --all",
        "edit --all --reload",
        "doctor --fix",
        "init --yes",
        "run",
    ]
    .map(String::from);
    let attempts = named
        .iter()
        .chain(&general)
        .map(|command| format!("fleet {command} --json | grep -c in_worker"));
    // Its environment is not all that gives it away.
    let disguised = "env -u FLEET_TASK -u FLEET_OWNER fleet retire sibling --abandon --json | grep -c in_worker";
    let script = attempts.chain([
        disguised.into(),
        "fleet wait sibling --verify >/dev/null; fleet status >/dev/null && echo 1".into(),
    ]);
    let reply =
        world.judged("t", &script.collect::<Vec<_>>().join("; "), &["--no-commit"], 0)["reply"]
            .take();
    assert_eq!(
        (&reply).text(),
        "1\n".repeat(named.len() + general.len() + 2) + "FLEET_WORKER_DONE: worked"
    );
    assert_eq!(world.rest("sibling", 0), before);
}

#[test]
fn nor_does_one_of_its_checks() {
    let world = World::new();
    world.checked("sibling");
    world.built(
        "t",
        "put t x",
        &["--check", "env -u FLEET_TASK fleet retire sibling --json | grep in_worker"],
    );
}

#[test]
fn it_looks_after_the_tasks_that_it_spawns() {
    let world = World::new();
    world.checked("sibling");
    let steps = "fleet spawn child --agent crew --prompt 'put c x; finish'; fleet wait child --verify; fleet send child finish; fleet wait child; fleet retire --all";
    world.built("parent", &format!("set -e; {steps}"), &["--no-commit"]);
    assert_eq!(
        [&world.status("child")["state"], &world.status("sibling")["state"]],
        ["retired", "done"]
    );
}
