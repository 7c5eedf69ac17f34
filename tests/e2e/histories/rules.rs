//! The rules that a history is held to. They look only at git and at what the checks recorded, and
//! never at how fleet came to its answers.

use std::collections::{BTreeMap, BTreeSet};

use crate::support::{Text, World};

const TARGETS: [&str; 2] = ["main", "side"];

#[derive(Default)]
pub struct Model {
    pub tasks: Vec<TaskModel>,
    pub merges: Vec<MergeModel>,
    pub happened: Vec<&'static str>,
}

#[derive(Default)]
pub struct TaskModel {
    pub name: String,
    pub parent: Option<usize>,
    /// The names of the checks that it was spawned with.
    pub checks: Vec<String>,
    pub merges_at_spawn: usize,
    /// Whether `--into` has let another task's merge bring some version of its files.
    pub came_along: bool,
}

/// One task's merge by fleet.
pub struct MergeModel {
    task: usize,
    into: &'static str,
    /// The target's commit before the move, and after it.
    pub before: String,
    pub commit: String,
    /// The task's files that the merge added or changed.
    brought: Files,
}

/// Each file's name, and its blob.
pub type Files = BTreeMap<String, String>;

/// The user's checkout and the targets, before a command.
pub struct Snapshot {
    pub branch: String,
    own_edits: String,
    tips: Vec<String>,
}

impl Snapshot {
    pub fn of(world: &World) -> Self {
        let printed = world.sh("git symbolic-ref --short HEAD; git rev-parse main side; git status --short; cat README notes; ls .git | grep lock || true");
        let mut lines = printed.lines().map(String::from);
        Self {
            branch: lines.next().unwrap(),
            tips: lines.by_ref().take(2).collect(),
            own_edits: lines.collect::<Vec<_>>().join("\n"),
        }
    }
}

fn files(world: &World, commit: &str) -> Files {
    let listed = world.sh(&format!("git ls-tree --format='%(path) %(objectname)' {commit}"));
    listed
        .lines()
        .map(|line| line.split_once(' ').unwrap())
        .map(|(path, blob)| (path.into(), blob.into()))
        .collect()
}

fn owned_by(files: &Files, name: &str) -> Files {
    files
        .iter()
        .filter(|(path, _)| path.starts_with(&format!("{name}-")))
        .map(|(path, blob)| (path.clone(), blob.clone()))
        .collect()
}

impl Model {
    /// After a command that may have merged. `is_target_named` allows other people's commits.
    pub fn check_landing(&mut self, world: &World, before: &Snapshot, is_target_named: bool) {
        let after = Snapshot::of(world);
        assert_eq!(
            (&after.branch, &after.own_edits),
            (&before.branch, &before.own_edits),
            "the user's checkout has changed"
        );
        for ((into, old), new) in TARGETS
            .into_iter()
            .zip(&before.tips)
            .zip(&after.tips)
            .filter(|((_, old), new)| old != new)
        {
            let format = "%H %T %(trailers:key=Fleet-Task,valueonly,separator=%x20) %P";
            let mut previous = old.clone();
            let log = world
                .sh(&format!("git log --first-parent --reverse --format='{format}' {old}..{new}"));
            let commits: Vec<Vec<_>> = log.lines().map(|line| line.split(' ').collect()).collect();
            let tips = world.sh(&format!("git rev-list --walk-reflogs {into} --"));
            // A rebase moves the target by several commits of one task at once.
            for merged in commits.chunk_by(|one, next| one[2] == next[2]) {
                let [commit, tree, name, ..] = merged[merged.len() - 1][..] else {
                    panic!("{log}")
                };
                let parent = merged[0][3];
                // In a batch, the target passes over this commit. The one that it stops at has to pass.
                let mut later = commits.iter().skip_while(|it| it[0] != commit);
                let tested = later.find(|it| tips.contains(it[0])).unwrap()[1];
                self.happened.extend((tested != tree).then_some("a task landed inside a batch"));
                self.happened.extend((merged.len() > 1).then_some("a rebase had several commits"));
                assert_eq!(parent, previous, "{into} has lost a commit");
                let task = self
                    .tasks
                    .iter()
                    .position(|task| task.name == name)
                    .expect("a commit that is no task's merge");
                let (was, now) = (files(world, parent), files(world, commit));
                self.check_that_it_passed(world, task, into, &was, tested);
                self.check_what_it_brought(world, task, &was, &now, is_target_named);
                let mut brought = owned_by(&now, name);
                brought.retain(|path, blob| was.get(path) != Some(blob));
                self.merges.push(MergeModel {
                    task,
                    into,
                    before: previous,
                    commit: commit.into(),
                    brought,
                });
                self.happened.push("a target moved");
                previous = commit.into();
            }
            assert_eq!(previous, *new, "{into} has moved back");
        }
        self.check_states(world);
    }

    /// The new tree has passed the task's checks, and those of each task that was merged since it began.
    fn check_that_it_passed(
        &mut self,
        world: &World,
        task: usize,
        into: &str,
        target: &Files,
        tree: &str,
    ) {
        let is_still_there = |merge: &&MergeModel| {
            let is_there = |(path, blob)| target.get(path) == Some(blob);
            merge.into == into
                && !merge.brought.is_empty()
                && merge.brought.iter().all(is_there)
                && !self.tasks[merge.task].came_along
        };
        let beside = self.merges[self.tasks[task].merges_at_spawn..]
            .iter()
            .filter(is_still_there)
            .map(|merge| merge.task);
        let judges: BTreeSet<_> = beside.chain([task]).collect();
        let passed = world.read_so_far("passed");
        for check in judges.iter().flat_map(|task| &self.tasks[*task].checks) {
            assert!(
                passed.contains(&format!("{check} {tree}")),
                "t{task} was merged into {into} without the check {check}"
            );
        }
        self.happened
            .extend((judges.len() > 1).then_some("a merge had to pass another task's check"));
    }

    /// The merge has changed only the task's own files, and has made them what they are on its branch.
    fn check_what_it_brought(
        &mut self,
        world: &World,
        task: usize,
        was: &Files,
        now: &Files,
        is_target_named: bool,
    ) {
        let name = self.tasks[task].name.clone();
        let changed: BTreeSet<_> =
            was.keys().chain(now.keys()).filter(|path| was.get(*path) != now.get(*path)).collect();
        for path in changed.into_iter().filter(|path| !path.starts_with(&format!("{name}-"))) {
            let owner =
                self.tasks.iter().position(|task| path.starts_with(&format!("{}-", task.name)));
            // A task that was merged into this one's branch has become part of its work.
            let mut ancestors = std::iter::successors(owner, |it| self.tasks[*it].parent);
            assert!(
                is_target_named || ancestors.any(|it| it == task),
                "merging {name} changed {path}"
            );
            owner.into_iter().for_each(|owner| self.tasks[owner].came_along = true);
        }
        if !self.tasks[task].came_along {
            assert_eq!(
                owned_by(now, &name),
                owned_by(&files(world, &format!("fleet/{name}")), &name),
                "the merge of {name}"
            );
        }
    }

    /// Each task's own files, as its branch has them.
    pub fn own_files(&self, world: &World) -> Vec<Files> {
        let own =
            |task: &TaskModel| owned_by(&files(world, &format!("fleet/{}", task.name)), &task.name);
        self.tasks.iter().map(own).collect()
    }

    /// A sync has changed no task's own files. `moved` are the tasks whose branches it has moved, and
    /// their diffs have only their own files and those of tasks that were merged into them.
    pub fn check_sync(&mut self, world: &World, before: &[Files], moved: &[usize]) {
        for ((task, was), now) in self.tasks.iter().zip(before).zip(self.own_files(world)) {
            assert!(task.came_along || *was == now, "the sync changed the work of {}", task.name);
        }
        for &task in moved.iter().filter(|_| self.tasks.iter().all(|task| !task.came_along)) {
            let diff = world.sh(&format!("fleet diff t{task} | sed -n 's,^diff --git a/,,p'"));
            for path in diff.lines() {
                let owner =
                    self.tasks.iter().position(|task| path.starts_with(&format!("{}-", task.name)));
                let mut ancestors = std::iter::successors(owner, |it| self.tasks[*it].parent);
                assert!(ancestors.any(|it| it == task), "the diff of t{task} has {path}");
            }
        }
        self.happened.extend(moved.iter().map(|_| "a sync moved a branch"));
        self.check_states(world);
    }

    /// Each task that fleet calls merged has its files in that target.
    pub fn check_states(&mut self, world: &World) {
        let rows = world.json(&["status"], 0)["tasks"].take();
        for (row, task) in rows.as_array().unwrap().iter().zip(&self.tasks) {
            if row["state"] == "merged" && !task.came_along {
                // Format 1 has the target only in the summary.
                let into = row["summary"].as_str().unwrap().split([' ', ',']).nth(2).unwrap();
                let (target, own) = (files(world, into), files(world, (&row["head"]).text()));
                assert_eq!(
                    owned_by(&target, &task.name),
                    owned_by(&own, &task.name),
                    "{} is called merged into {into}",
                    task.name
                );
            }
            self.happened.extend(
                (row["merge"]["stage"] == "merge_undone")
                    .then_some("a merge was seen to be undone"),
            );
        }
    }
}
