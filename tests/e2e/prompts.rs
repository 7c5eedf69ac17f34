//! Follow-ups reach the real agents under each setting that changes their prompt or its keys.

use serde_json::json;

use crate::support::{Agent, World, assert_has};

/// Fails one turn, after which Claude Code shows a hint in its prompt, and then sends a follow-up.
#[track_caller]
fn takes_a_follow_up(world: &World, agent: Agent, flags: &[&str]) {
    world.spawn_real(agent, "t", "fail: 401", flags);
    assert_has(&world.rest("t", 4)["summary"], "sign-in");
    world.fleet(&["send", "t", "say: FLEET_WORKER_DONE: second"]).exits(0);
    assert_eq!(world.rest("t", 0)["summary"], "second");
    assert_eq!(world.model().files_asked_for(), [".fleet-brief.md", ".fleet-followup-1.md"]);
}

fn claude_world() -> World {
    let mut world = World::new().with_agents();
    world.env.insert("CLAUDE_CODE_MAX_RETRIES".into(), "0".into());
    world
}

fn codex_world(settings: &str) -> World {
    let world = World::new().with_agents();
    world.configure_codex(settings);
    let no_retries = "request_max_retries = 0\nstream_max_retries = 0\n";
    world.write(".codex/config.toml", world.read(".codex/config.toml") + no_retries);
    world
}

fn rebind_claudes_enter(world: &World, submit: &str) {
    let chat = json!({ "context": "Chat", "bindings": { "enter": "chat:newline", submit: "chat:submit" } });
    world.write(".claude/keybindings.json", format!("\u{feff}{}", json!({ "bindings": [chat] })));
}

#[test]
fn claudes_prompt_is_found_under_each_setting_for_its_look() {
    let status_line =
        json!({ "type": "command", "command": "echo ────; echo '❯ main'; echo ────" });
    for settings in [
        json!({}),
        json!({ "axScreenReader": true }),
        json!({ "theme": "light-ansi" }),
        json!({ "theme": "dark-daltonized", "editorMode": "vim", "statusLine": status_line }),
        json!({ "tui": "default", "env": { "CLAUDE_CODE_NATIVE_CURSOR": "1" } }),
    ] {
        println!("with {settings}");
        let world = claude_world();
        world.write(".claude/settings.json", settings.to_string());
        takes_a_follow_up(&world, Agent::Claude, &[]);
    }
}

#[test]
fn claudes_prompt_is_found_when_the_caller_has_switched_colours_off() {
    let mut world = claude_world();
    world.env.extend([("FORCE_COLOR".into(), "0".into()), ("NO_COLOR".into(), "1".into())]);
    takes_a_follow_up(&world, Agent::Claude, &[]);
}

#[test]
fn codexs_prompt_is_found_under_each_setting_for_its_look() {
    for settings in [
        "model_reasoning_effort = 'ultra'",
        "[tui]\nalternate_screen = 'never'\nstatus_line = []\nvim_mode_default = true",
        "[tui.keymap.composer]\ntoggle_shortcuts = []",
    ] {
        println!("with {settings}");
        takes_a_follow_up(&codex_world(settings), Agent::Codex, &[]);
    }
}

#[test]
fn the_users_own_submit_key_is_pressed() {
    for key in ["ctrl+enter", "ctrl+x ctrl+s"] {
        let world = claude_world();
        rebind_claudes_enter(&world, key);
        takes_a_follow_up(&world, Agent::Claude, &[]);
    }
    let keymap =
        "[tui.keymap]\ncomposer.submit = ['f5', 'alt-enter']\neditor.insert_newline = 'enter'";
    takes_a_follow_up(&codex_world(keymap), Agent::Codex, &[]);
}

#[test]
fn a_submit_key_that_fleet_cannot_press_or_does_not_know_is_named() {
    let unknown = r#"tui.keymap={composer.submit="alt-enter",editor.insert_newline="enter"}"#;
    for (settings, flags, cause) in [
        ("[tui.keymap.composer]\nsubmit = 'f5'", &[][..], "tui.keymap.composer.submit in"),
        ("", &["--", "-c", unknown], "only added a line break"),
    ] {
        let world = codex_world(settings);
        world.spawn_real(Agent::Codex, "t", "say: FLEET_WORKER_DONE: first", flags);
        world.rest("t", 0);
        world.fleet(&["send", "t", "say: FLEET_WORKER_DONE: second"]).exits(0);
        assert_has(&world.rest("t", 4)["summary"], cause);
        world.press("t", &[if flags.is_empty() { "F5" } else { "M-Enter" }]);
        assert_eq!(world.reaches("t", "done")["summary"], "second");
    }
}
