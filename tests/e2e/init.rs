//! `fleet init`

use serde_json::json;

use crate::support::{World, assert_has};

fn with_makefile(recipe: &str) -> World {
    let world = World::new();
    world.write("app/Makefile", format!("test:\n\t{recipe}\n"));
    world.write("app/main.sh", "true");
    world.sh(
        "echo '.env*' > .gitignore; touch .env .env.production; git add .; git commit -qm project",
    );
    world
}

#[test]
fn it_proposes_tries_and_writes_only_when_asked() {
    let world = with_makefile("test -e .env && sh main.sh");
    let shown = world.fleet(&["init"]).exits(0);
    assert_has(&shown.stdout, "checks = [\"make test\"]");
    assert_has(&shown.stdout, "the checks fail, as they should");
    assert_eq!(world.sh("git status --short"), "");
    world.assert_no_trace();

    let done = world.json(&["init", "--yes"], 0);
    assert_eq!(
        (&done["warnings"], &done["include"], &done["trial"]["notices_breakage"]),
        (&json!([]), &json!(["/.env"]), &json!(true))
    );
    assert_eq!(world.sh("git status --short"), "?? .fleet.toml\n?? .worktreeinclude");
    world.built("good", "put main.sh :", &[]);
    world.judged("bad", "put main.sh false", &[], 3);
}

#[test]
fn it_warns_of_settings_that_would_not_work() {
    for (recipe, config, warning) in [
        ("false", "", "a check fails on the base"),
        ("sh ~/app/main.sh", "", "still pass when the code is broken"),
        ("sh main.sh; echo x >> README", "", "rewrites README"),
        ("true", "setup = ['exit 7']", "set-up fails on the base"),
        ("true", "checks = []", "there are no checks"),
    ] {
        let world = with_makefile(recipe);
        if !config.is_empty() {
            world.write("app/.fleet.toml", config);
        }
        assert_has(&world.fleet(&["init", "--yes"]).exits(0).stderr, warning);
        assert!(config.is_empty() || world.read("app/.fleet.toml") == config);
        assert_eq!(world.sh("git diff; git worktree list | sed 1d"), "");
    }
}

#[test]
fn it_names_a_manifest_that_it_cannot_read() {
    let world = with_makefile("sh main.sh");
    world.write("app/package.json", r#"{"scripts": {"test": "jest"},}"#);
    let warning = &world.json(&["init"], 0)["warnings"][0];
    assert_has(warning, "package.json is not valid");
    assert_has(warning, "trailing comma at line 1");
}

#[test]
fn on_a_terminal_it_asks_before_it_replaces_a_file() {
    let world = with_makefile("sh main.sh");
    world.write("app/.fleet.toml", "checks = ['sh main.sh']");
    for (answer, kept) in [("n", "sh main.sh"), ("y", "make test")] {
        let window = world.window((120, 50), "fleet init");
        window.shows(&["Replace your .fleet.toml"]).press(&[answer, "Enter"]);
        window.shows(&["Write", "[y/N]"]).press(&["y", "Enter"]).shows(&["ended with 0"]);
        assert_has(&world.read("app/.fleet.toml"), kept);
    }
}

#[test]
fn spawn_says_when_a_project_plainly_needs_setup() {
    let world = World::new();
    let warnings = || {
        world
            .fleet(&["spawn", "t", "--agent", "crew", "--prompt", "x", "--dry-run"])
            .exits(0)
            .stderr
    };
    assert_eq!(warnings(), "");
    world.write("app/package.json", r#"{ "devDependencies": { "jest": "30" } }"#);
    assert_has(&warnings(), "has a package.json but no `setup`");
    world.write("app/.fleet.toml", "setup = []");
    assert_eq!(warnings(), "");
}
