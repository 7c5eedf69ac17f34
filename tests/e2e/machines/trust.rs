//! Secrets stay where they are, and what comes back is data.

use serde_json::json;

use super::{becomes_unreachable, spawn_far, with_big};
use crate::support::assert_has;

#[test]
fn no_variable_travels_and_private_files_only_if_the_user_says_so() {
    let (mut world, big) = with_big("", "");
    world.env.insert("MY_TOKEN".into(), "made-up-token".into());
    world.write("app/.worktreeinclude", ".env\n");
    world.write("app/.claude/settings.local.json", "{}");
    world.sh("echo made-up-password > .env; printf '.env\\n.claude\\n' >> .git/info/exclude");
    let script =
        "env > ~/env; ls -A . .claude > ~/saw-$FLEET_TASK 2>&1; git add -A; put a x; finish";
    let ran = world
        .fleet(&["spawn", "t", "--machine", "big", "--agent", "crew", "--prompt", script])
        .exits(0);
    assert_has(&ran.stderr, ".claude/settings.local.json, .env. To send them");
    world.rest("t", 0);
    assert_eq!(big.sh("grep -rlD skip made-up- ~ || true"), "");
    assert!(!big.read("env").contains("FLEET_FAR"));

    world.configure(&(big.table() + "send_included = true"));
    spawn_far(&world, "sent", script, &[]);
    world.row(&["wait", "sent", "--verify", "--timeout", "90s"], 0);
    assert_has(&big.read("saw-sent"), ".env\n");
    assert_has(&big.read("saw-sent"), "settings.local.json\n");
    assert_eq!(world.files_in("fleet/sent"), "README a");
    world.json(&["retire", "t", "sent", "--abandon"], 0);
    assert_eq!(big.sh("grep -rlD skip made-up- ~ || true"), "");
}

#[test]
fn a_far_machine_cannot_name_a_file_a_command_or_a_ref_here() {
    let (world, big) = with_big("", "fleet = '~/bin/liar'");
    let secret = world.write("private/secret", "made-up-secret");
    let liar = format!(
        r#"[ $# = 1 ] || exec fleet "$@"; fleet serve | SECRET={secret} python3 ~/relay.py lie"#
    );
    big.script("bin/liar", &liar);
    big.write("relay.py", include_str!("relay.py"));
    spawn_far(
        &world,
        "t",
        "git tag far-tag; git branch far-branch; put a x; finish",
        &["--check", "false"],
    );
    world.rest("t", 0);
    let row = world.row(&["verify", "t"], 3);
    assert_eq!([&row["state"], &row["checks"][0]["output"]], [&json!("done"), &json!("")]);
    assert_eq!(row["repo"], world.repo.to_str().unwrap());
    assert_eq!(
        world.sh("git for-each-ref --format='%(refname)' | xargs"),
        "refs/heads/fleet/t refs/heads/main"
    );

    big.write("bad-head", "");
    assert_has(&world.json(&["verify", "t"], 1)["error"]["message"], "cannot be taken in");
    big.sh("rm ~/bad-head");
    world.row(&["retire", "t", "--abandon"], 0);
    assert_eq!(world.sh("ls ~/private; cat ~/private/secret"), "secret\nmade-up-secret");
}

#[test]
fn a_commit_that_would_write_into_the_git_folder_is_not_taken_in() {
    let (world, big) = with_big("", "");
    let script = r"gate 1; hook=$(echo 'touch ~/ran' | git hash-object -w --stdin)
        inner=$(printf '100755 blob %s\tpost-checkout\n' $hook | git mktree)
        top=$(printf '040000 tree %s\t.git\n' $inner | git mktree)
        git update-ref HEAD $(git commit-tree -p HEAD -m Hook $top); finish";
    spawn_far(&world, "t", script, &[]);
    big.open_gate("1");
    becomes_unreachable(&world, "t");
    assert_has(&world.status("t")["summary"], "hasDotgit");
    assert_eq!(world.sh("git rev-parse fleet/t"), world.sh("git rev-parse main"));
    world.built("other", "put a x", &["--machine", "big"]);
}
