//! Signed commits from inside the real agents' sandboxes, with real gpg and ssh keys.

use std::process::{Child, Stdio};

use crate::support::{Agent, World, assert_has, eventually};

crate::for_both_agents!(
    an_unattended_worker_signs_with_gpg,
    an_unattended_worker_signs_with_a_key_in_ssh_agent,
);

/// Makes a commit with an awkward message, amends it, and makes another.
const WORK: &str = "run: echo a > a && git add -A && git commit -qm 'Añadir' -m 'gpgsig no' && \
                    git commit -q --amend --no-edit --date='2001-02-03 04:05 +0530' && \
                    git commit -q --allow-empty -m again\n\
                    say: FLEET_WORKER_DONE: signed";

/// A key's agent, which is ended with the test.
struct KeyAgent(Child);

impl Drop for KeyAgent {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

/// A world that signs with a gpg key. Dropping it ends the agent that gpg has started.
struct GpgWorld(World);

impl GpgWorld {
    fn new() -> Self {
        let world = Self(World::new().with_agents());
        world
            .0
            .sh("gpg -q --batch --passphrase '' --quick-gen-key 'Test <test@example.com>' ed25519");
        world.0.sh("git config --global commit.gpgSign true");
        world
    }
}

impl Drop for GpgWorld {
    fn drop(&mut self) {
        self.0.command("gpgconf", &["--kill", "gpg-agent"]).status().unwrap();
    }
}

/// A world that signs with an ssh key, which has the passphrase `secret`.
fn with_locked_ssh_key() -> World {
    let world = World::new().with_agents();
    world.sh("ssh-keygen -q -t ed25519 -N secret -f ~/key
        echo test@example.com $(cat ~/key.pub) > ~/signers
        git config commit.gpgSign true; git config gpg.format ssh
        git config user.signingKey ~/key; git config gpg.ssh.allowedSignersFile ~/signers");
    world
}

#[track_caller]
fn assert_signs(world: &World, agent: Agent, flags: &[&str]) {
    world.spawn_real(agent, "t", WORK, flags);
    assert_eq!(world.row(&["wait", "t", "--verify"], 0)["verdict"], "checked");
    assert_eq!(world.sh("git log --format='%G? %s' main..fleet/t"), "G again\nG Añadir");
}

fn an_unattended_worker_signs_with_gpg(agent: Agent) {
    assert_signs(&GpgWorld::new().0, agent, &["--unattended"]);
}

fn an_unattended_worker_signs_with_a_key_in_ssh_agent(agent: Agent) {
    let mut world = with_locked_ssh_key();
    let socket = world.home.join("agent.sock");
    let mut start = world.command("ssh-agent", &["-D", "-a", socket.to_str().unwrap()]);
    let _agent = KeyAgent(start.stdout(Stdio::null()).spawn().unwrap());
    eventually("ssh-agent listens", || socket.exists());
    world.env.insert("SSH_AUTH_SOCK".into(), socket.display().to_string());
    let askpass = world.script("askpass", "echo secret");
    world.sh(&format!("SSH_ASKPASS={askpass} SSH_ASKPASS_REQUIRE=force ssh-add -q ~/key"));
    assert_signs(&world, agent, &["--unattended"]);
}

#[test]
fn codex_signs_in_its_default_mode_without_asking() {
    assert_signs(&GpgWorld::new().0, Agent::Codex, &[]);
}

#[test]
fn nothing_but_a_commit_is_signed() {
    let GpgWorld(world) = &GpgWorld::new();
    let script = "run: git tag -s -m release v1\nsay: FLEET_WORKER_DONE: tried";
    world.spawn_real(Agent::Codex, "t", script, &["--unattended"]);
    world.rest("t", 0);
    assert_has(&world.model().tool_results()[1], "fleet signs only ordinary commits");
}

#[test]
fn spawn_says_why_a_locked_key_cannot_sign() {
    let world = with_locked_ssh_key();
    let spawn = ["spawn", "t", "--agent", "codex", "--prompt", "say: FLEET_WORKER_DONE: x"];
    let refused = world.fleet(&[&spawn[..], &["--unattended"]].concat()).exits(1);
    assert_has(&refused.stderr, "cannot be signed without you");
    assert_has(&refused.stderr, "passphrase");
    world.assert_no_trace();
    assert_has(&world.fleet(&spawn).exits(0).stderr, "warning: commit.gpgSign is on");
}

#[test]
fn gpg_asks_for_a_passphrase_in_the_workers_own_terminal() {
    let mut world = World::new();
    world.env.insert("GPG_TTY".into(), "/dev/callers".into());
    world.spawn("t", "echo FLEET_WORKER_DONE: $GPG_TTY", &[]);
    let terminal = world.tmux(&["display-message", "-p", "-t", &world.pane("t"), "#{pane_tty}"]);
    assert_eq!(world.rest("t", 0)["summary"], terminal.trim());
}
