use crate::support::{World, assert_has, eventually};

#[test]
fn the_demo_tells_its_story_and_cleans_up() {
    let world = World::new();
    let story = world.fleet(&["demo"]).exits(0).stdout;
    for moment in [
        "scripted",
        "port: blocked",
        "greeting: rejected",
        "expected hello, got helo",
        "port: retired",
        "doubt: tests_changed: it changed or removed test lines in test.sh",
        "greeting: refused: it has an open doubt",
        "└─ usage",
        "farewell: sending it back: the reviewer asks for changes",
        "usage: merged into main",
    ] {
        assert_has(&story, moment);
    }
    let scratch = story.split_whitespace().find(|word| word.contains("/fleet-demo-")).unwrap();
    assert!(!std::path::Path::new(scratch.split_once("/worktrees/").unwrap().0).exists());
    assert!(!world.home.join(".local").exists());
}

#[test]
fn on_a_terminal_it_shows_the_panes_and_goes_on_after_a_detach() {
    let world = World::new();
    world.tmux(&["new-session", "-d", "-x", "200", "-y", "50", "fleet demo; echo exit $?; cat"]);
    let shows = |text: &str| world.tmux(&["capture-pane", "-p", "-S", "-200"]).contains(text);
    eventually("a worker's pane shows", || {
        shows("scripted agent for 'docs'") && shows("$ fleet spawn docs")
    });
    world.tmux(&["send-keys", "C-b", "d"]);
    eventually("the demo has ended", || shows("exit 0"));
}
