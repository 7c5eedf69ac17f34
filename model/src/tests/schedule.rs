//! [`coordinate`].

use crate::schedule::{Step, coordinate};
use crate::testing::TaskBuilder;
use crate::testing::fixtures::*;
use crate::*;

/// One task of a run, with the action that the task would take if it were alone.
struct Entry {
    task: Task,
    action: Action,
    is_under_way: bool,
}

fn entry(name: &str, action: Action) -> Entry {
    let builder = match action {
        Action::Start => TaskBuilder::planned(plan_settings()),
        Action::Wait => TaskBuilder::working(),
        Action::Nothing => TaskBuilder::done().failed(),
        _ => TaskBuilder::done(),
    };
    Entry { task: builder.in_run(plan_settings()).named(name).task, action, is_under_way: false }
}

fn new(name: &str) -> Entry {
    entry(name, Action::Start)
}

impl Entry {
    fn with(mut self, change: impl FnOnce(&mut RunSettings)) -> Self {
        change(self.task.run.settings.as_mut().unwrap());
        self
    }

    fn after(self, name: &str) -> Self {
        self.with(|settings| settings.after.push(name.parse().unwrap()))
    }

    fn solo(self) -> Self {
        self.with(|settings| settings.solo = true)
    }

    fn under_way(self) -> Self {
        Self { is_under_way: true, ..self }
    }
}

const GOES: &str = "goes ahead";
const NO_SLOT: &str = "waits for a free slot";

/// What the scheduler decides for each entry, given that the task named `merged` is merged.
fn decisions(jobs: usize, entries: &[Entry]) -> Vec<String> {
    let mut steps = Vec::new();
    for Entry { task, action, is_under_way } in entries {
        steps.push(Step { task, action: action.clone(), is_under_way: *is_under_way });
    }
    coordinate(&mut steps, &["merged".parse().unwrap()].into(), jobs);
    let describe = |(step, entry): (Step, &Entry)| match step.action {
        Action::Queue(why) => why,
        Action::Stranded(why) => format!("stranded: {why}"),
        action => {
            assert_eq!(action, entry.action);
            GOES.into()
        }
    };
    steps.into_iter().zip(entries).map(describe).collect()
}

#[test]
fn what_takes_a_slot() {
    let no_review = |settings: &mut RunSettings| settings.review = false;
    for (description, other, expected) in [
        ("starting", new("a").under_way(), NO_SLOT),
        ("working", entry("a", Action::Wait), NO_SLOT),
        ("verifying before a review", entry("a", Action::Verify), NO_SLOT),
        ("verifying with no review", entry("a", Action::Verify).with(no_review), GOES),
        ("merging", entry("a", Action::Merge).under_way(), GOES),
        ("waiting for CI", entry("a", Action::AwaitCi), GOES),
        ("waiting for a person", entry("a", Action::Ask("help".into())), GOES),
    ] {
        assert_eq!(decisions(1, &[other, new("b")]), [GOES, expected], "{description}");
    }
}

#[test]
fn begun_work_gets_a_slot_first_and_then_the_longest_chain() {
    let entries = [new("a"), new("b").with(|it| it.chain = 2), entry("c", Action::Review)];
    assert_eq!(decisions(1, &entries), [NO_SLOT, NO_SLOT, GOES]);
    assert_eq!(decisions(2, &entries), [NO_SLOT, GOES, GOES]);
    assert_eq!(decisions(3, &entries), [GOES, GOES, GOES]);
}

#[test]
fn only_a_new_task_waits_for_its_dependencies() {
    let entries = [
        new("a").after("merged"),
        new("b").after("a").after("merged"),
        entry("c", Action::Review).after("a"),
    ];
    assert_eq!(decisions(4, &entries), [GOES, "waits for a", GOES]);
}

#[test]
fn a_failed_or_missing_dependency_strands_everything_behind_it() {
    let stranded = "stranded: it depends on a, which was not merged";
    let entries = [entry("a", Action::Nothing), new("b").after("a"), new("c").after("b"), new("d")];
    assert_eq!(decisions(1, &entries), [GOES, stranded, stranded, GOES]);
    assert_eq!(decisions(1, &entries[1..]), [stranded, stranded, GOES]);
}

#[test]
fn one_merge_runs_at_a_time() {
    let waits = "waits for another merge";
    let merge = |name| entry(name, Action::Merge);
    assert_eq!(decisions(0, &[merge("a"), entry("b", Action::MergePull)]), [GOES, waits]);
    assert_eq!(decisions(0, &[merge("a"), merge("b").under_way()]), [waits, GOES]);
}

#[test]
fn a_stacked_task_merges_after_the_task_below_it() {
    let stacked = entry("b", Action::Merge).after("a").with(|it| it.source = TaskSource::Spawned);
    assert_eq!(
        decisions(1, &[stacked, entry("a", Action::Merge)]),
        ["waits for a, which it is built on", GOES]
    );
}

#[test]
fn a_solo_task_runs_alone() {
    let (alone, behind) = ("waits to run alone", "waits for s, which runs alone");
    let solo = || new("s").solo();
    assert_eq!(decisions(4, &[solo(), new("a")]), [GOES, behind]);
    assert_eq!(decisions(0, &[solo(), new("a")]), [NO_SLOT, behind]);
    assert_eq!(decisions(4, &[new("a"), solo(), new("b")]), [GOES, alone, behind]);
    assert_eq!(decisions(4, &[entry("a", Action::AwaitCi), solo()]), [GOES, alone]);
    assert_eq!(decisions(4, &[entry("a", Action::Settle), solo()]), [GOES, GOES]);
    assert_eq!(decisions(4, &[new("a"), entry("s", Action::Wait).solo()]), [behind, GOES]);
    assert_eq!(decisions(4, &[solo().after("a"), new("a")]), ["waits for a", GOES]);
}
