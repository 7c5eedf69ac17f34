//! Installs the skill that teaches a main agent to drive fleet.

use std::fs;
use std::path::PathBuf;

use fleet_process::Environment;

use crate::agents;
use crate::error::{IoContext, Result};

const SKILL: &str = include_str!("../../../skills/fleet/SKILL.md");

/// Returns the files written.
pub fn install(env: &Environment, only_for: Option<&str>) -> Result<Vec<PathBuf>> {
    let homes = agents::environment::homes(env);
    let wanted = homes.into_iter().filter(|(agent, _)| only_for.is_none_or(|only| only == *agent));
    wanted
        .map(|(_, home)| {
            let folder = home.join("skills/fleet");
            let file = folder.join("SKILL.md");
            fs::create_dir_all(&folder)
                .and_then(|()| fs::write(&file, SKILL))
                .at("write", &file)?;
            Ok(file)
        })
        .collect()
}
