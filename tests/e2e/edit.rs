//! `fleet edit`

use serde_json::json;

use crate::run::plan;
use crate::support::{World, assert_has};

#[test]
fn a_typo_in_a_check_can_be_mended() {
    let world = World::new();
    world.write("app/.fleet.toml", "checks = ['test -e README']");
    let reason =
        &world.judged("t", "put t x", &["--check", "tets -e t", "--scope", "*"], 3)["reason"];
    assert_has(reason, "`fleet init`");
    assert_has(reason, "fleet edit t --check");
    let row = world.row(&["edit", "t", "--check", "test -e t"], 0);
    assert_eq!(
        (&row["verdict"], &row["checks"], &row["scope"]),
        (&json!("claimed"), &json!(["test -e README", "test -e t"]), &json!(["*"]))
    );
    assert_has(&world.row(&["merge", "t"], 3)["reason"], "only claimed");
    world.sh("fleet verify t; fleet edit t --scope docs");
    assert_has(&world.row(&["verify", "t"], 3)["reason"], "outside its scope");
    world.sh("fleet edit t --scope '**'; fleet verify t; fleet merge t");
}

#[test]
fn a_task_with_older_terms_than_the_configuration_points_to_reload() {
    let world = World::new();
    world.built("t", "put t x", &[]);
    world.write("app/.fleet.toml", "checks = ['false']\nsetup = ['false']");
    let warning = world.fleet(&["merge", "t"]).exits(0).stderr;
    assert_has(
        &warning,
        "the check `false`, so that does not apply. To apply it: fleet edit t --reload",
    );

    world.fleet(&["spawn", "u", "--agent", "crew", "--prompt", "finish"]);
    assert_eq!(world.rest("u", 4)["state"], "failed");
    world.write("app/.fleet.toml", "setup = ['true']");
    assert_has(&world.fleet(&["resume", "u"]).stderr, "fleet edit u --reload");
    world.rest("u", 4);
    assert_has(&world.fleet(&["edit", "u", "--reload"]).exits(0).stdout, "fleet resume u");
    world.sh("fleet resume u; fleet wait u");
}

#[test]
fn reload_takes_setup_and_checks_from_the_configuration_again() {
    let world = World::new();
    world.write("app/.fleet.toml", "checks = ['false']");
    world.judged("t", "put t x", &["--check", "test -e installed"], 3);
    world.write(
        "app/.fleet.toml",
        "checks = ['true']\nsetup = ['echo ran >> ~/setups; touch installed']",
    );
    assert_eq!(
        world.row(&["edit", "t", "--reload"], 0)["checks"],
        json!(["true", "test -e installed"])
    );
    world.row(&["verify", "t"], 0);
    world.follow_up("t", "put t y");
    assert_eq!(world.read("setups"), "ran\n");
}

#[test]
fn a_failed_setup_can_be_replaced() {
    let world = World::new();
    world.write("app/.fleet.toml", "setup = ['false']");
    world.fleet(&["spawn", "t", "--agent", "crew", "--prompt", "put t x; finish"]);
    world.rest("t", 4);
    world.write("app/.fleet.toml", "setup = ['true']");
    world.sh("fleet edit t --reload; fleet resume t; fleet wait t --verify");
}

#[test]
fn a_run_goes_on_with_a_task_whose_repairs_a_typo_had_spent() {
    let world = World::new();
    world.write("again-t", "finish");
    let plan =
        plan(&world, "review = false", &[("t", "put t x; finish", "checks = ['tets -e t']")]);
    assert_eq!(world.row(&["run", &plan], 4)["outcome"], "failed");
    assert_has(&world.row(&["edit", "t", "--no-checks"], 3)["reason"], "nothing would test");
    world.row(&["edit", "t", "--check", "test -e t"], 0);
    world.row(&["run", &plan], 0);
}

#[test]
fn bad_input_changes_nothing() {
    let world = World::new();
    world.checked("t");
    assert_eq!(world.json(&["edit", "t"], 2)["error"]["code"], "usage");
    for flags in [["--check", " "], ["--scope", "../x"]] {
        assert_eq!(world.json(&["edit", "t", flags[0], flags[1]], 1)["error"]["code"], "bad_input");
    }
    assert_eq!(world.row(&["retire", "t"], 0)["verdict"], "checked");
    assert_has(&world.row(&["edit", "t", "--check", "true"], 3)["reason"], "retired");
}
