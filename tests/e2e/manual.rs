//! Help, man pages and completions.

use crate::support::{World, assert_has};

#[test]
fn help_groups_the_commands_and_each_has_examples_and_a_man_page() {
    let world = World::new();
    assert_has(&world.fleet(&["--help"]).exits(0).stdout, "in order of use:\n  init ");
    assert_has(&world.fleet(&["merge", "--help"]).exits(0).stdout, "Examples:\n  fleet merge ");
    world.sh("fleet manual --man ~/man");
    assert_has(&world.read("man/fleet.1"), r"fleet\-spawn(1)");
    assert_has(&world.read("man/fleet-note-add.1"), r"\-\-task");
    assert!(!world.home.join("man/fleet-host.1").exists());
}

#[test]
fn bash_completes_commands_flags_and_task_names() {
    let world = World::new();
    world.checked("parser");
    world.write("bashrc", "PS1='$ '; source <(fleet completions bash)");
    let shell = world.window((80, 24), "bash --rcfile ~/bashrc");
    shell.shows(&["$"]).press(&["fleet mer", "Tab"]).shows(&["fleet merge"]);
    shell
        .press(&["--squ", "Tab"])
        .shows(&["merge --squash"])
        .press(&["pa", "Tab"])
        .shows(&["--squash parser"]);
}
