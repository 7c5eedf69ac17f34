//! `fleet doctor --probe` passes on each pinned agent.

use crate::support::World;

fn probe(agent: &str) {
    let world = World::new().with_more_agents();
    let report = world.json(&["doctor", "--probe", agent], 0)["probes"][0].take();
    assert_eq!(report["outcome"], "works");
    assert_eq!(report["steps"].as_array().unwrap().len(), if agent == "pi" { 6 } else { 7 });
}

for_each_agent!(probe);
