//! Plays seeded random histories of tasks, merges, kills and the user's own git commands, and holds
//! what fleet did against a model of its rules. docs/reliability.md has the method.

mod history;
mod rules;

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use history::History;

const AT_ONCE: usize = 3;

#[test]
fn no_history_breaks_a_rule_of_merging() {
    let setting =
        |name, default| std::env::var(name).map_or(default, |value| value.parse::<u64>().unwrap());
    let (count, first) = (setting("FLEET_HISTORIES", 12), setting("FLEET_HISTORIES_SEED", 1));
    let (next, tally, failed) =
        (AtomicU64::new(first), Mutex::new(BTreeMap::new()), Mutex::new(Vec::new()));
    let play = || {
        for seed in std::iter::repeat_with(|| next.fetch_add(1, Ordering::SeqCst))
            .take_while(|seed| *seed < first + count)
        {
            match std::thread::spawn(move || History::new(seed).play()).join() {
                Ok(happened) => happened
                    .into_iter()
                    .for_each(|what| *tally.lock().unwrap().entry(what).or_insert(0) += 1),
                Err(_) => failed.lock().unwrap().push(seed),
            }
        }
    };
    std::thread::scope(|scope| drop([(); AT_ONCE].map(|()| scope.spawn(play))));
    let (tally, failed) = (tally.into_inner().unwrap(), failed.into_inner().unwrap());
    println!("\n{count} histories, from seed {first}");
    tally.iter().for_each(|(what, count)| println!("{count:>7}  {what}"));
    assert!(
        failed.is_empty(),
        "to see one again: FLEET_HISTORIES=1 FLEET_HISTORIES_SEED=N, for N in {failed:?}"
    );
    assert!(count < 10 || tally.contains_key("a target moved"), "no history merged anything");
}
