//! Works out the specs of a plan's tasks before any of them starts.

use super::terms::acceptance;
use fleet_model::{Branch, Spec, TaskRequest};

use super::plan::spec_for;
use super::terms::folder_of;
use crate::config::Config;
use crate::config::plan::Item;
use crate::error::Result;
use crate::ops::accounts::{self, Router};
use crate::ops::context::Context;

/// Each item's spec, as far as it can be told now. Git and the agents are asked once for all
/// the items that are alike.
pub fn preview_specs(cx: &Context, items: &[Item], config: &Config) -> Result<Vec<Spec>> {
    let kind = |it: &TaskRequest| (it.choices.clone(), it.base.clone(), it.push, it.runner);
    let mut specs = vec![None; items.len()];
    for (first, item) in items.iter().enumerate() {
        if specs[first].is_some() {
            continue;
        }
        let alike: Vec<_> = (first..items.len())
            .filter(|&it| kind(&items[it].order) == kind(&item.order))
            .collect();
        let resolve = || {
            let router = Router::new(cx.config()?, &item.order.choices, cx.env())?;
            let agents = accounts::preview_routes(cx, &router, alike.len())?;
            Ok((spec_for(cx, &item.order, &router, agents[0].clone())?, agents))
        };
        let (spec, agents) = resolve().map_err(|error| item.blame(error))?;
        for (index, agent) in alike.into_iter().zip(agents) {
            let item = &items[index];
            let acceptance = acceptance(&item.order, config).map_err(|error| item.blame(error))?;
            specs[index] = Some(Spec {
                name: item.name.clone(),
                branch: Branch::default(),
                acceptance,
                dir: folder_of(&item.order).map_err(|error| item.blame(error))?,
                agent,
                ..spec.clone()
            });
        }
    }
    Ok(specs.into_iter().flatten().collect())
}
