//! Installs the skill that teaches a main agent to drive fleet.

use std::fs;
use std::path::PathBuf;

use fleet_process::Environment;

use crate::agents;
use crate::error::{IoContext, Result};

const SKILL: &str = include_str!("../../../skills/fleet/SKILL.md");

/// The page that the skill links to, which an agent reads only when it needs to.
const REFERENCE: &str = include_str!("../../../skills/fleet/reference.md");

/// Writes the skill into each agent's configuration folder, or only into that of the agent
/// `only_for`. Returns the path of each `SKILL.md`.
pub fn install_skill(env: &Environment, only_for: Option<&str>) -> Result<Vec<PathBuf>> {
    let mut written = Vec::new();
    for (agent, home) in agents::environment::homes(env) {
        if only_for.is_some_and(|only| only != agent) {
            continue;
        }
        let folder = home.join("skills/fleet");
        let file = folder.join("SKILL.md");
        fs::create_dir_all(&folder).and_then(|()| fs::write(&file, SKILL)).at("write", &file)?;
        let reference = folder.join("reference.md");
        fs::write(&reference, REFERENCE).at("write", &reference)?;
        written.push(file);
    }
    Ok(written)
}
