//! One random history. Each file is named for the task that made it, so that any tree shows whose work it has.

use std::time::Duration;

use fastrand::Rng;

use super::rules::{Model, Snapshot, TaskModel};
use crate::support::{Ran, World, eventually};

const STEPS: usize = 14;
const MOST_TASKS: usize = 5;
/// Fails on a file that forbids it, and otherwise records the tree that it passed on. Its build folder makes
/// fleet keep the scratch worktree.
const CHECK: &str = "mkdir -p build; : > build/log; \
    ! ls | grep -q \"forbids-$1$\" && echo $1 $(git rev-parse HEAD^{tree}) >> ~/passed";

pub struct History {
    world: World,
    random: Rng,
    seed: u64,
    model: Model,
    /// The checks in `.fleet.toml` now.
    configured: Vec<String>,
    /// For a failure's report.
    log: Vec<String>,
    counter: usize,
}

impl Drop for History {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- history {}\n{}", self.seed, self.log.join("\n"));
        }
    }
}

impl History {
    pub fn new(seed: u64) -> Self {
        let world = World::new();
        world.script("bin/check", CHECK);
        if seed.is_multiple_of(2) {
            world.configure("pool = 1");
        }
        world.sh("printf '.fleet.toml\\nbuild/\\n' >> .git/info/exclude; git branch side; echo edited >> README; echo mine > notes");
        Self {
            world,
            random: Rng::with_seed(seed),
            seed,
            model: Model::default(),
            configured: Vec::new(),
            log: Vec::new(),
            counter: 0,
        }
    }

    /// Returns what happened, for the tally.
    pub fn play(mut self) -> Vec<&'static str> {
        (0..3).for_each(|_| self.spawn());
        for _ in 0..STEPS {
            let task = self.random.usize(..self.model.tasks.len());
            match self.random.u8(..26) {
                0..=3 if self.model.tasks.len() < MOST_TASKS => self.spawn(),
                0..=5 => self.merge(&[task]),
                6..=9 => self.merge_several(),
                10 => self.run(),
                11 => self.commit_by_hand(task),
                12..=13 => self.follow_up(task),
                14 => self.repair(task),
                15 => self.edit_configuration(),
                16..=19 => self.sync(task),
                _ => self.use_git(),
            }
        }
        self.merge_several();
        (0..self.model.tasks.len()).for_each(|task| self.merge(&[task]));
        std::mem::take(&mut self.model.happened)
    }

    fn note(&mut self, kind: &'static str, detail: String) {
        self.model.happened.push(kind);
        self.log.push(format!("{kind}: {detail}"));
    }

    fn number(&mut self) -> usize {
        self.counter += 1;
        self.counter
    }

    /// A script that adds, rewrites or deletes one of the task's files, and commits.
    fn change(&mut self, name: &str) -> String {
        let number = self.number();
        let own = format!("$(ls | grep ^{name}- | head -1)");
        let edit = match self.random.u8(..8) {
            0..=1 => format!(
                "file={own}; [ -z \"$file\" ] || git rm -q $file; echo {number} > {name}-{number}"
            ),
            2 => format!(
                "file={own}; if [ -n \"$file\" ]; then git rm -q $file; else echo {number} > {name}-{number}; fi"
            ),
            3 => format!("file={own}; echo {number} > ${{file:-{name}-{number}}}"),
            4 => format!(
                "echo {number} > {name}-{number}-forbids-t{}",
                self.random.usize(..MOST_TASKS)
            ),
            _ => format!("echo {number} > {name}-{number}"),
        };
        let script = format!("{edit}; git add -A; git commit -qm 'Change {number}'");
        if self.random.u8(..3) == 0 { format!("{script}; {}", self.change(name)) } else { script }
    }

    fn spawn(&mut self) {
        let name = format!("t{}", self.model.tasks.len());
        let parent = self.random.usize(..2 * MOST_TASKS);
        let parent = (parent < self.model.tasks.len()).then_some(parent);
        let base = parent.map_or_else(
            || ["HEAD", "HEAD", "HEAD", "main", "side"][self.random.usize(..5)].into(),
            |it| format!("fleet/t{it}"),
        );
        let script = format!("{}; finish", self.change(&name));
        self.note(
            if parent.is_some() { "stacked spawns" } else { "spawns" },
            format!("{name} from {base}: {script}"),
        );
        self.world.write(format!("again-{name}"), "finish");
        self.world.write(format!("repair-{name}"), "git merge --abort; finish");
        let check = format!("check {name}");
        self.world.row(
            &[
                "spawn", &name, "--agent", "crew", "--base", &base, "--check", &check, "--prompt",
                &script,
            ],
            0,
        );
        if self.world.worktree(&name).to_string_lossy().contains("/pool-") {
            self.model.happened.push("a spawn took a worktree from the pool");
        }
        if self.random.u8(..4) == 0 && self.world.kill_pool_fillers() > 0 {
            self.model.happened.push("kills while the pool was being filled");
        } else {
            self.world.pool();
        }
        let checks = self.configured.iter().cloned().chain([name.clone()]).collect();
        self.model.tasks.push(TaskModel {
            name: name.clone(),
            parent,
            checks,
            merges_at_spawn: self.model.merges.len(),
            ..TaskModel::default()
        });
        self.verify(&name);
    }

    fn verify(&mut self, name: &str) {
        let ran = self.world.fleet(&["wait", name, "--verify", "--timeout", "90s"]);
        assert!([0, 3, 4].contains(&ran.code), "{}", ran.stderr);
    }

    fn commit_by_hand(&mut self, task: usize) {
        let name = format!("t{task}");
        let script = self.change(&name);
        self.note("commits by hand", format!("{name}: {script}"));
        self.world.sh_in(
            &self.world.worktree(&name),
            &format!("git merge --abort 2>/dev/null || true; {script}"),
        );
        self.world.fleet(&["verify", &name]);
    }

    fn follow_up(&mut self, task: usize) {
        let name = format!("t{task}");
        let script = if self.random.u8(..4) == 0 { "true".into() } else { self.change(&name) };
        self.note("follow-ups", format!("{name}: {script}"));
        self.world.write(
            format!("again-{name}"),
            format!("{script}; echo finish > ~/again-{name}; finish"),
        );
        self.world.row(&["send", &name, "more"], 0);
        self.verify(&name);
    }

    fn repair(&mut self, task: usize) {
        let name = format!("t{task}");
        let ran = self.world.fleet(&["repair", &name]);
        self.note(if ran.code == 0 { "repairs" } else { "repairs that were not due" }, ran.stdout);
        self.verify(&name);
    }

    fn edit_configuration(&mut self) {
        self.configured = Vec::from_iter(self.random.bool().then(|| format!("c{}", self.number())));
        let checks: Vec<_> = self.configured.iter().map(|name| format!("check {name}")).collect();
        self.note("edits of the configuration", format!("{checks:?}"));
        self.world.write("app/.fleet.toml", format!("checks = {checks:?}"));
    }

    fn use_git(&mut self) {
        let number = self.number();
        let has_parent = "git rev-parse -q --verify HEAD^ >/dev/null || exit 0";
        let rebase = format!(
            "GIT_COMMITTER_DATE='{} +0000' git rebase -q --autostash --force-rebase",
            2_000_000_000 + number
        );
        let (kind, script) = match self.random.u8(..10) {
            0..=1 => (
                "the user's commits",
                format!(
                    "echo {number} > user-{number}; git add user-{number}; git commit -qm 'User {number}'"
                ),
            ),
            2..=3 => ("the user's resets", format!("{has_parent}; git reset -q --keep HEAD^")),
            4 => (
                "the user's rebases",
                format!("{rebase} $(git rev-list --max-parents=0 HEAD) || git rebase --abort"),
            ),
            5 => (
                "the user's rebases",
                format!(
                    "git rev-parse -q --verify HEAD~2 || exit 0; {rebase} --onto HEAD~2 HEAD^ || git rebase --abort"
                ),
            ),
            6 => {
                let head = self.world.sh("git rev-parse HEAD");
                let script = match self.model.merges.iter().find(|merge| merge.commit == head) {
                    None => "true".into(),
                    // With a message of the user's own, only its changes show it to be a revert.
                    Some(merge) if number.is_multiple_of(2) => format!(
                        "git diff --quiet HEAD {0} && exit 0; git diff HEAD {0} | git apply --index; git commit -qm Undo",
                        merge.before
                    ),
                    Some(_) => "git revert --no-edit -m1 HEAD || true".into(),
                };
                ("the user's reverts", script)
            }
            _ => (
                "the user's switches",
                format!("git switch -q {}", ["main", "main", "side"][self.random.usize(..3)]),
            ),
        };
        self.note(kind, script.clone());
        self.world.sh(&script);
        self.model.check_states(&self.world);
    }

    fn merge_several(&mut self) {
        let mut tasks: Vec<_> = (0..self.model.tasks.len()).collect();
        self.random.shuffle(&mut tasks);
        self.merge(&tasks);
    }

    fn merge(&mut self, tasks: &[usize]) {
        let mut args = vec!["merge".to_owned()];
        args.extend(tasks.iter().map(|task| format!("t{task}")));
        args.extend(self.method());
        if self.random.u8(..7) == 0 {
            args.extend(["--into".into(), ["main", "side"][self.random.usize(..2)].into()]);
        }
        self.land("merges", args, 150 * tasks.len() as u64);
    }

    fn run(&mut self) {
        let mut args = ["run", "--no-review"].map(String::from).to_vec();
        args.extend(self.method());
        self.land("runs", args, 400);
    }

    fn method(&mut self) -> Option<String> {
        [None, Some("--squash"), Some("--rebase")][self.random.usize(..3)].map(String::from)
    }

    /// A worker that is given a conflict aborts the merge. Now and then the command is killed.
    fn sync(&mut self, task: usize) {
        let names: Vec<_> = self.model.tasks.iter().map(|task| task.name.clone()).collect();
        for name in &names {
            let script = format!("git merge --abort; echo finish > ~/again-{name}; finish");
            self.world.write(format!("again-{name}"), script);
        }
        // Most tasks would be up to date otherwise.
        if self.random.bool() {
            self.use_git();
        }
        let mut args = vec!["--json", "sync", &names[task]];
        args.extend(self.random.bool().then_some("--rebase"));
        let before = self.model.own_files(&self.world);
        let mut command = self.world.start(&args);
        if self.random.u8(..6) == 0 {
            // The instant is the test's input, and no way to wait.
            std::thread::sleep(Duration::from_millis(self.random.u64(..200)));
            command.kill().unwrap();
        }
        let mut ran = Ran::from(command.wait_with_output().unwrap());
        if ran.code == -1 {
            self.note("killed syncs", args.join(" "));
            self.world.fleet(&["wait", "--all", "--timeout", "90s"]);
            ran = self.world.fleet(&args);
        }
        assert!([0, 3].contains(&ran.code), "{}{}", ran.stdout, ran.stderr);
        let mut moved = Vec::new();
        for row in ran.json()["tasks"].as_array().unwrap() {
            let (name, sync) = (row["name"].as_str().unwrap(), &row["sync"]);
            self.note("syncs", format!("{} => {name} {sync} {}", args.join(" "), row["reason"]));
            if sync["outcome"] == "updated" || sync["outcome"] == "rebased" {
                moved.extend(names.iter().position(|known| known == name));
            }
        }
        self.world.fleet(&["wait", "--all", "--verify", "--timeout", "90s"]);
        self.model.check_sync(&self.world, &before, &moved);
    }

    /// Now and then the command is killed, or the user switches branch, at an instant within `span` milliseconds.
    fn land(&mut self, kind: &'static str, args: Vec<String>, span: u64) {
        let args: Vec<_> = args.iter().map(String::as_str).collect();
        let mut before = Snapshot::of(&self.world);
        let mut command = self.world.start(&args);
        let (mischief, instant) =
            (self.random.u8(..8), Duration::from_millis(self.random.u64(..span)));
        if mischief < 2 {
            // The instant is the test's input, and no way to wait.
            std::thread::sleep(instant);
        }
        if mischief == 0 {
            command.kill().unwrap();
        } else if mischief == 1 {
            before.branch = self
                .world
                .sh("git switch -q side 2>/dev/null || true; git symbolic-ref --short HEAD");
            self.note("switches during a merge", before.branch.clone());
        }
        let ran = Ran::from(command.wait_with_output().unwrap());
        self.note(kind, format!("{} => {} {}{}", args.join(" "), ran.code, ran.stdout, ran.stderr));
        assert!([-1, 0, 3, 4].contains(&ran.code));
        if ran.code == -1 {
            self.model.happened.push("kills");
            let is_quiet = || {
                let rows = self.world.json(&["status"], 0)["tasks"].take();
                rows.as_array().unwrap().iter().all(|row| {
                    row["state"] != "running"
                        && !row["summary"].as_str().unwrap().starts_with("merging")
                })
            };
            eventually("what the killed command began is over", is_quiet);
        }
        self.model.check_landing(&self.world, &before, args.contains(&"--into"));
    }
}
