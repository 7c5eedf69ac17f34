//! [`coordinate`] and [`wind_down`].

use crate::schedule::{Bounds, Facts, Step, action_at_limit, coordinate, wind_down};
use crate::testing::fixtures::*;
use crate::testing::{TaskBuilder, permission};
use crate::*;

/// One task of a run, with the action that the task would take if it were alone.
#[derive(Clone)]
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

    fn with_check(mut self) -> Self {
        self.task.spec.acceptance.checks.push("make test".into());
        self
    }

    /// Gives the worker a conversation, which lets it be ended and resumed.
    fn resumable(mut self) -> Self {
        let conversation = Conversation { id: "c".into(), record: "c.jsonl".into() };
        self.task.session.conversation = Some(conversation);
        self
    }

    /// Replaces the task, and keeps its name and action.
    fn being(self, builder: TaskBuilder) -> Self {
        let task = builder.in_run(plan_settings()).named(self.task.name().as_str()).task;
        Self { task, ..self }
    }

    fn settled(self) -> Self {
        self.being(TaskBuilder::done().exit(WorkerExit::Settled))
    }

    fn under_way(self) -> Self {
        Self { is_under_way: true, ..self }
    }
}

const GOES: &str = "goes ahead";
const NO_SLOT: &str = "waits for a free slot";
const NO_CHECKS: &str = "waits for other checks to end";
const NO_WORKER: &str = "waits for an idle worker to end";
const ENDS: &str = "its worker is ended";

/// What the scheduler decides for each entry, with a bound on slots alone.
fn decisions(slots: usize, entries: &[Entry]) -> Vec<String> {
    decide(entries, |steps, facts| coordinate(steps, facts, Bounds::of_slots(slots)))
}

/// What the scheduler decides for each entry, with all the bounds of `--jobs`.
fn with_jobs(jobs: usize, entries: &[Entry]) -> Vec<String> {
    decide(entries, |steps, facts| coordinate(steps, facts, Bounds::of_jobs(jobs)))
}

/// Applies `rule`, given that the task `merged` is merged and the task `draft` holds a draft.
fn decide(entries: &[Entry], rule: impl Fn(&mut [Step], &Facts)) -> Vec<String> {
    let mut steps = Vec::new();
    for Entry { task, action, is_under_way } in entries {
        steps.push(Step::new(task, action.clone(), *is_under_way));
    }
    let [merged, in_use] = ["merged", "draft"].map(|name| [name.parse().unwrap()].into());
    rule(&mut steps, &Facts { merged, in_use, ..Facts::default() });
    let describe = |(step, entry): (Step, &Entry)| match step.action {
        Action::Queue(why) => why,
        Action::Stranded(why) => format!("stranded: {why}"),
        Action::SettleSurplus if !entry.is_under_way => ENDS.into(),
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
fn merges_that_are_due_together_form_one_batch_which_takes_one_run_of_the_checks() {
    let waits = "waits for another merge";
    let merge = |name| entry(name, Action::Merge).settled();
    let mut bounds = Bounds::of_jobs(2);
    bounds.merge_batch = 2.try_into().unwrap();
    let in_twos =
        |entries: &[Entry]| decide(entries, |steps, facts| coordinate(steps, facts, bounds));
    assert_eq!(in_twos(&[merge("a"), merge("b"), merge("c")]), [GOES, GOES, waits]);
    assert_eq!(in_twos(&[merge("a"), entry("b", Action::MergePull)]), [GOES, waits]);
    assert_eq!(in_twos(&[merge("a").under_way(), merge("b")]), [GOES, waits]);
    let verify = entry("c", Action::Verify).with_check();
    assert_eq!(in_twos(&[merge("a").under_way(), merge("b").under_way(), verify]), [GOES; 3]);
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

#[test]
fn verifies_and_merges_share_the_bound_on_check_runs() {
    let verify = |name| entry(name, Action::Verify).settled().with_check();
    let merge = |name| entry(name, Action::Merge).settled();
    let by_hand = TaskBuilder::done().checked().landed(MergeStage::MergeBegun);
    for (description, jobs, entries, expected) in [
        ("verifies", 2, [verify("a"), verify("b"), verify("c")], [GOES, GOES, NO_CHECKS]),
        ("a merge goes first", 2, [verify("a"), verify("b"), merge("c")], [GOES, NO_CHECKS, GOES]),
        (
            "a merge waits for a verify that has begun",
            1,
            [verify("a").under_way(), verify("b"), merge("c")],
            [GOES, NO_CHECKS, NO_CHECKS],
        ),
        (
            "the user's own merge counts",
            2,
            [entry("a", Action::Wait).being(by_hand), verify("b"), verify("c")],
            [GOES, GOES, NO_CHECKS],
        ),
        (
            "these run no checks here",
            1,
            [verify("a"), entry("b", Action::Verify).settled(), entry("c", Action::MergePull)],
            [GOES, GOES, GOES],
        ),
    ] {
        assert_eq!(with_jobs(jobs, &entries), expected, "{description}");
    }
}

#[test]
fn a_review_does_not_wait_for_other_tasks_checks() {
    let verify = |name| entry(name, Action::Verify).settled().with_check();
    let entries = [verify("a").under_way(), verify("b"), entry("c", Action::Review), new("d")];
    assert_eq!(with_jobs(1, &entries), [GOES, NO_CHECKS, GOES, NO_SLOT]);
}

#[test]
fn the_idle_workers_least_likely_to_get_a_repair_are_ended_first() {
    let idle = |name, action| entry(name, action).resumable();
    let entries = [
        idle("a", Action::Repair(Repair::Findings)),
        idle("b", Action::Verify),
        idle("c", Action::Review),
        idle("d", Action::Merge),
        idle("e", Action::Ask("which port".into())),
    ];
    assert_eq!(with_jobs(5, &entries), [GOES, GOES, GOES, GOES, GOES]);
    assert_eq!(with_jobs(4, &entries), [GOES, GOES, GOES, GOES, ENDS]);
    assert_eq!(with_jobs(2, &entries), [GOES, GOES, ENDS, ENDS, ENDS]);
    assert_eq!(with_jobs(1, &entries), [GOES, ENDS, ENDS, ENDS, ENDS]);
}

#[test]
fn a_worker_that_waits_for_a_person_and_cannot_be_ended_holds_up_nobody() {
    let ask = |name| entry(name, Action::Ask("help".into()));
    let at_prompt = TaskBuilder::working().then(permission("rm"));
    let interrupted = TaskBuilder::working().end_turn(TurnEnding::Interrupted);
    let held = TaskBuilder::done().send().then(WorkerEvent::DeliveryHeld("a draft".into()));
    let stacked = entry("f", Action::Merge).after("a").with(|it| it.source = TaskSource::Spawned);
    let entries = [
        ask("a").being(at_prompt).resumable(),
        ask("b").being(interrupted).resumable(),
        ask("c").being(held).resumable(),
        ask("draft").resumable(),
        ask("command-agent"),
        stacked,
        entry("g", Action::AwaitCi).resumable(),
        new("h"),
    ];
    let behind = "waits for a, which it is built on";
    assert_eq!(with_jobs(1, &entries), [GOES, GOES, GOES, GOES, GOES, behind, GOES, GOES]);
}

#[test]
fn no_worker_is_added_while_twice_the_jobs_are_alive() {
    let merging = || entry("a", Action::Merge).under_way();
    let repair = || entry("c", Action::Repair(Repair::Findings));
    for (description, second, third, expected) in [
        (
            "one is to be ended",
            entry("b", Action::AwaitCi).resumable(),
            new("c"),
            [ENDS, NO_WORKER],
        ),
        (
            "one is ending",
            entry("b", Action::SettleSurplus).under_way(),
            new("c"),
            [GOES, NO_WORKER],
        ),
        ("one has ended", entry("b", Action::AwaitCi).settled(), new("c"), [GOES, GOES]),
        ("none can be ended", entry("b", Action::AwaitCi), new("c"), [GOES, NO_WORKER]),
        ("a resume waits too", entry("b", Action::AwaitCi), repair().settled(), [GOES, NO_WORKER]),
        ("a live worker is repaired", entry("b", Action::AwaitCi), repair(), [GOES, GOES]),
        ("a review goes on", entry("b", Action::AwaitCi), entry("c", Action::Review), [GOES, GOES]),
    ] {
        assert_eq!(with_jobs(1, &[merging(), second, third])[1..], expected, "{description}");
    }
}

/// Tries every way in which three started tasks can stand when nothing is under way.
#[test]
fn with_one_job_some_task_can_always_move() {
    let stands = |name| {
        let actions = [
            Action::Verify,
            Action::Review,
            Action::Merge,
            Action::Repair(Repair::Findings),
            Action::Ask("help".into()),
        ];
        let forms: [fn(Entry) -> Entry; 3] = [|it| it, Entry::resumable, Entry::settled];
        let entries =
            actions.map(|it| forms.map(|form| form(entry(name, it.clone())).with_check()));
        entries.into_iter().flatten().collect::<Vec<_>>()
    };
    for a in stands("a") {
        for b in stands("b") {
            for c in stands("draft") {
                let entries = [a.clone(), b.clone(), c, new("d")];
                let decided = with_jobs(1, &entries);
                let moves = |(entry, decision): (&Entry, &String)| {
                    decision == ENDS || (decision == GOES && entry.action.is_actionable())
                };
                assert!(entries.iter().zip(&decided).any(moves), "{decided:?}");
            }
        }
    }
}

#[test]
fn at_a_limit_agents_are_stopped_and_only_what_has_begun_or_tidies_up_goes_on() {
    let at_limit = |entry: Entry| {
        let action = action_at_limit(&entry.task, entry.action);
        let entries = [Entry { action: action.clone(), ..entry }];
        let decided = decide(&entries, |steps, facts| wind_down(steps, facts, RunEnd::TimeLimit));
        (decided[0] == GOES).then_some(action)
    };
    let ask = || Action::Ask("help".into());
    let reviewing = TaskBuilder::done().checked().with_helper(Role::Review);
    let limited = TaskBuilder::working().end_turn(usage_limit());
    let at_prompt = TaskBuilder::working().then(permission("rm"));
    super::check(
        at_limit,
        [
            ("working", entry("a", Action::Wait), Some(Action::Suspend)),
            ("in review", entry("a", Action::Wait).being(reviewing), Some(Action::Suspend)),
            ("waiting for quota", entry("a", Action::Wait).being(limited), Some(Action::Suspend)),
            ("at a prompt", entry("a", ask()).being(at_prompt), Some(ask())),
            ("merging", entry("a", Action::Merge).under_way(), Some(Action::Merge)),
            ("merged", entry("a", Action::Settle), Some(Action::Settle)),
            ("owing its ticket", entry("a", Action::Post), Some(Action::Post)),
            ("planned", new("a"), None),
            ("claimed", entry("a", Action::Verify), None),
            ("rejected", entry("a", Action::Repair(Repair::Findings)), None),
            ("approved", entry("a", Action::Merge), None),
            ("waiting for CI", entry("a", Action::AwaitCi), None),
        ],
    );
}

#[test]
fn each_machine_has_its_own_slots_and_a_new_task_takes_the_one_with_most_room() {
    let machines: Vec<MachineName> = ["local", "big"].map(|name| name.parse().unwrap()).into();
    let anywhere = |name| new(name).with(|settings| settings.machines.clone_from(&machines));
    let only_big = new("e").with(|settings| settings.machines = machines[1..].into());
    let entries = [anywhere("a"), anywhere("b"), anywhere("c"), only_big, anywhere("d"), new("f")];
    let places = |unreachable: &[MachineName]| {
        let mut steps: Vec<_> =
            entries.iter().map(|it| Step::new(&it.task, Action::Start, false)).collect();
        let facts = Facts {
            machines: [(machines[1].clone(), Bounds::of_jobs(3))].into(),
            unreachable: unreachable.iter().cloned().collect(),
            ..Facts::default()
        };
        coordinate(&mut steps, &facts, Bounds::of_jobs(1));
        let place = |step: Step| {
            if step.action == Action::Start { step.machine.to_string() } else { "-".into() }
        };
        steps.into_iter().map(place).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(places(&[]), "big big local big - -");
    assert_eq!(places(&machines[1..]), "local - - big - -");
}
