//! Scripts that were written for a release keep working. The snapshot has the exit code of each command
//! below, and the name and type of each field that it printed, as the release gave them.
//!
//! To add a command, record the snapshot again from the release:
//! `FLEET_TEST_PROGRAM=RELEASE FLEET_RECORD=1 scripts/test --test e2e compatibility`

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;

use crate::goals::advised;
use crate::run::plan;
use crate::support::World;
use crate::tickets::with_tickets;

/// The fields whose values are names that scripts match on.
const NAMES: [&str; 10] =
    ["state", "verdict", "outcome", "stage", "code", "action", "repair", "resumed", "ci", "digest"];

/// One line for each command's exit code, and one for each of its fields.
#[derive(Default)]
struct Contract(Vec<(String, BTreeSet<String>)>);

impl Contract {
    fn run(&mut self, world: &World, args: &[&str]) {
        let ran = world.fleet(&[&["--json"], args].concat());
        let mut facts = BTreeSet::from([format!("exit={}", ran.code)]);
        for document in ran.stdout.lines() {
            describe(&serde_json::from_str(document).unwrap(), "", &mut facts);
        }
        let command = args.join(" ").replace(world.home.to_str().unwrap(), "~");
        self.0.push((format!("{}. fleet {command}", self.0.len() + 1), facts));
    }

    fn all(&mut self, world: &World, commands: &[&str]) {
        for command in commands {
            let words = shlex::split(command).unwrap();
            self.run(world, &words.iter().map(String::as_str).collect::<Vec<_>>());
        }
    }

    #[track_caller]
    fn compare(self, name: &str) {
        let path = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join(format!("tests/fixtures/interface-1/{name}.txt"));
        if std::env::var_os("FLEET_RECORD").is_some() {
            let entry = |(command, facts): &(_, BTreeSet<_>)| {
                format!("{command}\n{}\n", Vec::from_iter(facts.iter().cloned()).join(" "))
            };
            std::fs::write(&path, self.0.iter().map(entry).collect::<String>()).unwrap();
        }
        let snapshot = std::fs::read_to_string(path).unwrap();
        let lines: Vec<_> = snapshot.lines().collect();
        assert_eq!(lines.len(), self.0.len() * 2);
        for (released, (command, facts)) in lines.chunks(2).zip(&self.0) {
            assert_eq!(released[0], command);
            let lost: Vec<_> =
                released[1].split(' ').filter(|fact| !facts.contains(*fact)).collect();
            assert!(lost.is_empty(), "{command} no longer gives {lost:?}; it gives {facts:?}");
        }
    }
}

fn describe(value: &Value, path: &str, facts: &mut BTreeSet<String>) {
    let fact = match value {
        Value::Object(fields) => {
            return fields
                .iter()
                .for_each(|(name, value)| describe(value, &format!("{path}.{name}"), facts));
        }
        Value::Array(items) if !items.is_empty() => {
            return items.iter().for_each(|item| describe(item, &format!("{path}[]"), facts));
        }
        Value::Array(_) => "[]".into(),
        Value::String(name) if NAMES.iter().any(|field| path.ends_with(&format!(".{field}"))) => {
            name.clone()
        }
        Value::String(_) => "text".into(),
        Value::Number(_) => "number".into(),
        Value::Bool(_) => "bool".into(),
        Value::Null => "null".into(),
    };
    facts.insert(format!("{}={fact}", path.trim_start_matches('.')));
}

#[test]
fn commands_about_tasks() {
    let (world, mut contract) = (World::new(), Contract::default());
    world.configure(
        "agent = 'crew'\n[profiles.one]\nagent = 'crew'\n[profiles.two]\nagent = 'crew'",
    );
    world.write("again-bad", "finish");
    contract.all(
        &world,
        &[
            "status",
            "spawn a --prompt 'gate a; put same a; finish' --check 'test -f same' --dry-run",
            "spawn a --prompt 'gate a; put same a; finish' --check 'test -f same' --profile one",
            "spawn a --prompt again",
            "spawn 'no name' --prompt x",
            "spawn b --prompt x --base nowhere",
            "spawn",
            "read missing",
        ],
    );
    crate::support::eventually("a is at work", || world.status("a")["turn"] == 1);
    contract.all(
        &world,
        &[
            "wait a --timeout 0",
            "verify a",
            "settle a",
            "keys a Escape",
            "read a --screen",
            "attach a",
        ],
    );
    world.open_gate("a");
    contract
        .all(&world, &["wait a", "merge a", "retire a", "verify a", "read a", "diff a", "next"]);
    world.built("b", "put same b", &[]);
    world.built("c", "put c c", &["--check", "test ! -f same"]);
    world.judged("bad", "put bad x", &["--check", "echo no; exit 9"], 3);
    world.judged("asks", "echo FLEET_WORKER_BLOCKED: which; exit", &[], 4);
    contract.all(
        &world,
        &[
            "wait asks",
            "verify bad",
            "status --overlaps",
            "status --line",
            "board",
            "review a --profile two",
            "wait a",
            "merge a",
            "merge b",
            "merge c",
            "merge a --into nowhere",
            "next",
            "prime",
            "repair a",
            "note add 'Keep it' --task a",
            "note list",
            "note drop 1",
            "note drop 9",
            "settle a",
            "profiles",
            "retire",
            "retire a",
            "retire b --abandon",
            "report",
            "send a more",
            "resume a",
            "events",
        ],
    );
    contract.compare("tasks");
}

#[test]
fn runs_goals_and_headless_runs() {
    let (world, mut contract) = (advised(&["echo DONE"]), Contract::default());
    world.configure("agent = 'crew'\n[agents.echo]\ncommand = ['echo', 'hi']\n[agents.broken]\ncommand = ['false']\n[profiles.e]\nagent = 'echo'");
    let tasks = [
        ("a", "put a x; echo 'LESSON: x'; finish", ""),
        ("b", "echo FLEET_WORKER_BLOCKED: which", "after = ['a']"),
        ("c", "finish", "after = ['b']"),
    ];
    let plan = plan(&world, "into = 'main'\nchecks = ['true']", &tasks);
    contract.run(&world, &["run", &plan, "--dry-run"]);
    contract.run(&world, &["run", &plan, "--approval", "wrong"]);
    contract.run(&world, &["run", &plan]);
    contract.all(
        &world,
        &[
            "run missing.toml",
            "goal status",
            "goal start Port --dry-run",
            "goal start Port --check true",
            "goal status",
            "goal audit",
            "goal continue",
            "exec --agent echo --prompt x",
            "exec --agent broken --prompt x --retries 0",
            "fanout --prompt x --profile e --out ../answers",
            "doctor",
        ],
    );
    contract.compare("runs");
}

#[test]
fn tickets_and_pull_requests() {
    let ((world, github), mut contract) =
        (with_tickets("", &["put one x; finish"]), Contract::default());
    contract.all(&world, &["run --issues --dry-run", "run --issues", "reconcile 1"]);
    github.state().ci.clear();
    world.built("api", "put port 80", &[]);
    contract.all(&world, &["ship api", "status api", "ship api --merge"]);
    contract.compare("github");
}
