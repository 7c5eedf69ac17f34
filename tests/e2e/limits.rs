//! The limits in docs/limits.md, and files as people save them.

use crate::support::{Text, WORK, World, assert_has};

#[test]
fn an_endless_brief_is_refused() {
    let world = World::new();
    let refused = world.fleet(&["spawn", "t", "--agent", "shell", "--brief", "/dev/zero"]).exits(1);
    assert_has(&refused.stderr, "over the limit of 4 MiB");
    world.assert_no_trace();
}

#[test]
fn a_long_reply_and_long_output_lose_their_middle() {
    let world = World::new();
    world.configure("[agents.loud]\ncommand = ['sh', '-c', '(echo first; yes | head -c 9000000; echo FLEET_WORKER_DONE: last) | fleet reply; cat']");
    let check = "echo first; yes | head -c 9000000; echo last";
    world
        .fleet(&["spawn", "t", "--agent", "loud", "--prompt", "x", "--no-commit", "--check", check])
        .exits(0);
    let row = world.row(&["wait", "--verify"], 0);
    for (text, limit) in [
        ((&row["reply"]).text().to_owned(), 1 << 20),
        (world.read((&row["checks"][0]["log"]).text()), 4 << 20),
    ] {
        assert!(text.starts_with("first\n") && text.trim_end().ends_with("last"));
        assert_eq!(text.matches("[fleet cut ").count(), 1);
        assert!(text.len().abs_diff(limit) < 100, "{}", text.len());
    }
}

#[test]
fn files_saved_on_windows_work_like_clean_ones() {
    let world = World::new();
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let config = ".config/fleet/config.toml";
    world.write(config, windows(&world.read(config)));
    world.write("app/.fleet.toml", windows("checks = ['''\ntest -f README\ntrue\n''']\n"));
    let brief = format!("# é\n{WORK}\n");
    let utf16: Vec<u8> = windows(&brief).encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (name, saved) in [("utf8", windows(&brief).into_bytes()), ("utf16", utf16)] {
        world
            .fleet(&["spawn", name, "--agent", "shell", "--brief", &world.write("brief.md", saved)])
            .exits(0);
        assert_eq!(world.row(&["wait", name, "--verify"], 0)["checks_run"], 1);
        assert!(world.read(world.worktree(name).join(".fleet-brief.md")).starts_with(&brief));
    }
}
