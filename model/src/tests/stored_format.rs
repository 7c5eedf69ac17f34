//! The JSON form of a [`Task`], which ledgers store and older hosts read.

use crate::Task;
use crate::testing::TaskBuilder;

/// A key may be added here, but never renamed or removed.
const STORED_KEYS: &str = "
    fold_version id spec phase is_set_up worker conversation handover carry spending conclusion
    next_message queue offered restart_note turn claimed_at verified_at evidence last_push
    pushed followups order draft course errand review is_dismissed landing merges start
    sync rewrites
    asked_from goal post shipment pull shipped_at budget repairs failure flakes lessons since
    rested_at errors unfinished picked accepted
";

#[test]
fn a_task_has_exactly_the_stored_keys() {
    let json = serde_json::to_value(TaskBuilder::done().task).unwrap();
    let mut keys: Vec<_> = json.as_object().unwrap().keys().collect();
    let mut expected: Vec<_> = STORED_KEYS.split_whitespace().collect();
    keys.sort();
    expected.sort();
    assert_eq!(keys, expected);
}

/// Two flattened groups with a field of the same name would write that key twice, which fails here.
#[test]
fn a_task_is_read_back_as_it_was_written() {
    let task = TaskBuilder::done().checked().merged().task;
    let json = serde_json::to_string(&task).unwrap();
    assert_eq!(serde_json::from_str::<Task>(&json).unwrap(), task);
}
