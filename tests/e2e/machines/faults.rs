//! A machine that cannot be used says why, and leaves nothing behind.

use serde_json::json;

use super::with_big;
use crate::support::{World, assert_has};

const SPAWN: [&str; 6] = ["spawn", "t", "--machine", "big", "--prompt", "put a x; finish"];

#[test]
fn each_machine_is_described_with_a_remedy_for_each_fault() {
    let (world, big) = with_big("", "");
    let others = "[machines.keyless]\nssh = 'stranger@big'\n[machines.bare]\nssh = 'big'\nfleet = '~/no fleet'";
    world.configure(&(big.table() + others));
    let machines = world.json(&["machines"], 1)["machines"].take();
    let [bare, good, keyless] = &machines.as_array().unwrap()[..] else { panic!("{machines}") };
    assert_eq!(
        (&good["usable"], good["version"].as_str()),
        (&json!(true), Some(&*world.sh("fleet --version")))
    );
    assert!(good["load"].is_number() && good["free_memory_mb"].is_number());
    assert_has(&bare["error"]["message"], "~/no fleet is missing there");
    assert_has(&keyless["error"]["hint"], "add your key to ssh-agent");
    let shown = world.fleet(&["machines", "big"]).exits(0).stdout;
    assert_has(&shown, "warning  claude: not installed");
    assert_has(&shown, "on big: npm install");
}

#[test]
fn fleet_copies_itself_to_a_machine_that_has_another_program_of_that_name() {
    let (world, big) = with_big("", "");
    big.sh("rm ~/bin/fleet");
    big.script("bin/fleet", "echo 'a tool for managing ships'");
    world.built("t", "put a x", &["--machine", "big"]);
    assert_eq!(big.sh("~/.cache/fleet/*/fleet --version"), world.sh("fleet --version"));
}

#[test]
fn a_spawn_that_the_machine_refuses_is_undone() {
    let (world, big) = with_big("", "");
    let refused = |flags: &[&str]| world.json(&[&SPAWN[..], flags].concat(), 1)["error"].take();
    assert_has(&refused(&["--agent", "nobody"])["message"], "on big: there is no agent named");
    assert_eq!(refused(&["--profile", "work"])["code"], "unknown_profile");
    world.assert_no_trace();
    assert_eq!(big.json(&["status", "--global", "--retired"], 0)["tasks"], json!([]));

    let closed = "Host off\nHostName 127.0.0.1\nPort 1\nIdentityAgent none\n";
    world.write(".ssh/config", world.read(".ssh/config") + closed);
    world.configure(&format!("{}[machines.off]\nssh = 'off'", big.table()));
    let off = world.json(&["spawn", "t", "--machine", "off", "--prompt", "x"], 1);
    assert_has(
        &off["error"]["message"],
        "off is unreachable: ssh: connect to host 127.0.0.1 port 1",
    );
    world.assert_no_trace();
    let row = world
        .row(&["spawn", "t", "--machine", "off,big", "--agent", "crew", "--prompt", "finish"], 0);
    assert_eq!(row["machine"], "big");
}

#[test]
fn a_mistake_in_the_settings_is_named() {
    let world = World::new();
    for (table, problem) in [
        ("[machines.big]\njobs = 2", "either `ssh` or `kubernetes`"),
        ("[machines.big]\nssh = '-oProxyCommand=x'", "is no destination"),
        ("[machines.big]\nssh = 'me@big -p 22'", "~/.ssh/config"),
        ("[machines.big]\nssh = 'big'\njobs = 0", "line 3"),
        ("[machines.big]\nshh = 'big'", "the nearest is `ssh`"),
        ("[machines.'a/b']\nssh = 'big'", "cannot name a machine"),
        ("[machines.local]\nssh = 'big'", "means this machine"),
        ("[machines.other]\nssh = 'big'", "there is no machine named big"),
        ("[machines.big]\nkubernetes = { pod = '~/missing.yaml' }", "missing.yaml"),
    ] {
        world.configure(table);
        assert_has(&world.json(&SPAWN, 1)["error"]["message"], problem);
    }
    world.configure("");
    world.write("app/.fleet.toml", "[machines.big]\nssh = 'big'");
    assert_has(&world.json(&SPAWN, 1)["error"]["message"], "unknown key `machines`");
    world.assert_no_trace();
}

#[test]
fn a_cluster_that_does_not_answer_is_unreachable() {
    let mut world = World::new();
    let kubeconfig = json!({
        "current-context": "closed",
        "contexts": [{ "name": "closed", "context": { "cluster": "closed", "user": "me" } }],
        "clusters": [{ "name": "closed", "cluster": { "server": "https://127.0.0.1:1" } }],
        "users": [{ "name": "me", "user": { "token": "made-up" } }],
    });
    let kubeconfig = world.write("kubeconfig", kubeconfig.to_string());
    world.env.insert("KUBECONFIG".into(), kubeconfig);
    world.write("pod.yaml", include_str!("../../../examples/kubernetes/pod.yaml"));
    world.configure("[machines.big]\nkubernetes = { pod = '~/pod.yaml' }");
    assert_has(&world.json(&SPAWN, 1)["error"]["message"], "cannot be reached: Connection refused");
    world.assert_no_trace();
}
